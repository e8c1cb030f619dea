"""Evenly spaced values, rounded as NumPy rounds them, and the window functions."""

import operator
from collections.abc import Sequence

import numpy as np

from docc.errors import CompileError
from docc.library import arrays
from docc.library.axes import moved
from docc.library.context import Context
from docc.library.conversions import (
    as_axis,
    as_flag,
    as_int,
    as_type,
    checked_int,
    convert,
    convert_for_store,
    promote,
)
from docc.library.creation import check_placement, operand
from docc.library.routines import routine
from docc.library.slicing import range_length
from docc.library.table import composite, primitive
from docc.library.ufuncs import scalar_operation
from docc.library.values import NdArray, Value, describe, shape_of
from docc.sdfg import ops
from docc.sdfg.expr import ONE, ZERO, Const, Expr, const
from docc.sdfg.types import FLOAT, FLOAT16, FLOAT32, INT, INT64, MAX_EXTENT, ScalarType

_FIFTY, _TEN = const(50), const(10.0)


def calculate(name: str, *args: Expr) -> Expr:
    """A ufunc on scalars of the type that it returns."""
    return scalar_operation(name, args, args[0].type)


def stepped(start: Expr, step: Expr, position: Expr) -> Expr:
    """`position * step + start` in the type of `start`, with the product rounded on its own."""
    type = start.type
    distance = calculate("multiply", ops.cast(position, type), step)
    if type.kind != "f":
        return calculate("add", distance, start)
    # A multiply-add takes in the zero, and so cannot take in the start.
    rounded = calculate("add", distance, ops.number(0, type))
    if start is ops.number(0, type):
        return rounded
    if isinstance(start, Const) and start.value:
        return calculate("add", rounded, start)
    # That zero would turn a start of -0.0 into 0.0.
    at_start = calculate("add", calculate("multiply", ops.number(0, type), step), start)
    return ops.select(ops.equal(position, 0), at_start, calculate("add", rounded, start))


def as_scalar(b: Context, value: Value) -> Expr:
    if isinstance(value, NdArray) and not value.rank:
        return b.define(value.first)
    if not isinstance(value, Expr):
        b.fail(ValueError if isinstance(value, NdArray) else TypeError, "a bound must be a number")
    return value


def count_steps(b: Context, start: Expr, stop: Expr, step: Expr) -> Expr:
    """How many values a range with these bounds has."""
    weak = all(bound.type.weak for bound in (start, stop, step))
    b.check(ops.truth(step), ZeroDivisionError if weak else ValueError, "the step is zero")
    if all(bound.type.kind in "bi" for bound in (start, stop, step)):
        start, stop, step = (ops.cast(bound, INT) for bound in (start, stop, step))
        distance = checked_int(b, "subtract", [stop, start])
        b.assume(ops.less(0, step))
        length: Expr = b.branch(
            ops.less(0, step),
            lambda: range_length(b, distance, step),
            lambda: range_length(b, -distance, -step),
        )
        length = b.compact(b.simplify(length))
        b.learn(ops.less_equal(0, length))
        return length
    span = b.call(operator.sub, stop, start)
    ratio = b.compact(ops.cast(b.call(operator.truediv, span, step), FLOAT))
    modest = ops.less(calculate("absolute", ratio), const(float(MAX_EXTENT)))
    b.check(modest, ValueError, "cannot compute the length of the range")
    count = ops.maximum(ops.cast(calculate("ceil", ratio), INT), 0)
    if isinstance(ratio, Const) and ratio.value:
        return count
    # A quotient can underflow to zero although the start lies before the stop.
    rises = [ops.less(const(0.0), ops.cast(value, FLOAT)) for value in (span, step)]
    ahead = ops.all_of([ops.truth(span), ops.equal(*rises)])
    return b.define(ops.maximum(count, ops.cast(ahead, INT)), "count")


@primitive(
    np.arange,
    samples=[
        "np.arange(n)",
        "np.arange(n, -7, -2, np.int8)",
        "np.arange(0, s, 0.1)",
        "np.arange(stop=j[1], dtype=np.float32)",
        "np.arange(f[0], 4)",
        "np.arange(-3, 3, 0.5, dtype=int)",
    ],
)
def arange(
    b: Context,
    start: Value = None,
    stop: Value = None,
    step: Value = None,
    dtype: Value = None,
    *,
    device: Value = None,
    like: Value = None,
) -> NdArray:
    check_placement(b, device, like)
    if stop is None:
        start, stop = None, start
    bounds = ZERO if start is None else start, stop, ONE if step is None else step
    start, stop, step = (as_scalar(b, bound) for bound in bounds)
    natural = promote(INT64, start.type.strong, stop.type.strong, step.type.strong)
    type = natural if dtype is None else as_type(b, dtype)
    if natural.kind == "c" or type.kind == "b":
        kind = describe(natural.dtype.type if natural.kind == "c" else bool)
        raise CompileError(f"arange() of {kind} is not supported", "Convert a range of numbers.")
    length = count_steps(b, start, stop, step)

    def stored(value: Expr, position: int) -> Expr:
        """NumPy converts the first two values, where it has them, and continues from those."""
        if not type.is_integer or (value.type.is_integer and type is INT64):
            return b.compact(ops.cast(value, type))
        result: Expr = b.branch(
            ops.less(position, length),
            lambda: convert_for_store(b, value, type),
            lambda: ops.number(0, type),
        )
        return result

    first = stored(start, 0)
    if natural is INT64 and type.is_integer:
        if type is not INT64:
            stored(ops.cast(start, INT) + ops.cast(step, INT), 1)
        start, step = ops.cast(start, INT), ops.cast(step, INT)
        return arrays.tabulate(b, (length,), lambda at: ops.cast(start + at[0] * step, type))
    second = stored(b.call(operator.add, start, step), 1)
    working = FLOAT32 if type is FLOAT16 else type
    first, second = ops.cast(first, working), ops.cast(second, working)
    delta = b.compact(calculate("subtract", second, first))

    def element(at: Sequence[Expr]) -> Expr:
        if natural is INT64 and (start, step) == (ZERO, ONE):
            return ops.cast(at[0], type)
        later = ops.select(ops.equal(at[0], 1), second, stepped(first, delta, at[0]))
        return ops.cast(ops.select(ops.equal(at[0], 0), first, later), type)

    return arrays.tabulate(b, (length,), element)


def _in_type(b: Context, value: Expr | NdArray, type: ScalarType) -> Expr | NdArray:
    return b.compact(convert(b, value, type)) if isinstance(value, Expr) else value


@primitive(
    np.linspace,
    samples=[
        "np.linspace(0, s)",
        "np.linspace(-1, 1, n, endpoint=False, retstep=True)",
        "np.linspace(x, y, n, axis=-1)",
        "np.linspace(-7, 3, 8, dtype=int)",
        "np.linspace(f[0], 2, n)",
        "np.linspace(z[0], 1j, 4)",
        "np.linspace(2, 3, 1)",
    ],
)
def linspace(
    b: Context,
    start: Value,
    stop: Value,
    num: Value = _FIFTY,
    endpoint: Value = True,
    retstep: Value = False,
    dtype: Value = None,
    axis: Value = ZERO,
    *,
    device: Value = None,
) -> Value:
    check_placement(b, device)
    count = as_int(b, num)
    b.check(ops.less_equal(0, count), ValueError, "the number of samples, {}, is negative", count)
    closed = as_flag(b, endpoint, "endpoint")
    ends = [operand(b, start), operand(b, stop)]
    working = promote(FLOAT, *(end.type for end in ends)).strong
    type = working if dtype is None else as_type(b, dtype)
    low, high = (_in_type(b, end, working) for end in ends)
    gaps = count - closed
    span = b.call(np.subtract, high, low, dtype=working.dtype)
    step = b.call(np.divide, span, ops.maximum(gaps, 1))
    shape = shape_of(step)
    readers = [arrays.reader(b, value, shape) for value in (low, step, high)]

    def element(at: Sequence[Expr]) -> Expr:
        first, distance, last = (ops.cast(read(at[1:]), working) for read in readers)
        value = stepped(first, distance, at[0])
        if closed:
            value = ops.select(ops.equal(at[0], ops.maximum(gaps, 1)), last, value)
        return ops.cast(calculate("floor", value) if type.is_integer else value, type)

    result = arrays.tabulate(b, (count, *shape), element)
    if place := as_axis(b, axis, result.rank):
        result = moved(result, [0], [place])
    if not as_flag(b, retstep, "retstep"):
        return result
    return result, b.branch(ops.less(0, gaps), lambda: step, lambda: const(np.nan))


@primitive(
    np.logspace,
    samples=["np.logspace(0, s, n)", "np.logspace(x, 2, 4, False, 2, np.float32, axis=1)"],
)
def logspace(
    b: Context,
    start: Value,
    stop: Value,
    num: Value = _FIFTY,
    endpoint: Value = True,
    base: Value = _TEN,
    dtype: Value = None,
    axis: Value = ZERO,
) -> Value:
    if shape_of(operand(b, base)):
        raise CompileError("logspace() takes one base", "Write base ** np.linspace(...).")
    result = b.call(np.power, base, linspace(b, start, stop, num, endpoint, axis=axis))
    return b.call(np.asarray, result, dtype)


@composite(
    np.geomspace,
    samples=["np.geomspace(1, 1000, n)", "np.geomspace(-y, -s, 4, False, np.float32, 1)"],
)
def geomspace(
    start: Value,
    stop: Value,
    num: Value = 50,
    endpoint: Value = True,
    dtype: Value = None,
    axis: Value = 0,
) -> Value:
    working = np.result_type(np.asarray(start), np.asarray(stop), 1.0, np.zeros((), dtype))
    first, last = np.asarray(start, working), np.asarray(stop, working)
    if np.any(first == 0) or np.any(last == 0):
        raise ValueError("a geometric sequence cannot include zero")
    direction = np.sign(first)
    first, last = first / direction, last / direction
    values = 10.0 ** np.linspace(np.log10(first), np.log10(last), num, endpoint)
    if num > 0:
        values[0] = first
    if endpoint and num > 1:
        values[-1] = last
    return np.asarray(np.moveaxis(values * direction, 0, axis), dtype)


def _window(length: Value, shape: Value) -> Value:
    """A function of the positions from -1 to 1; a window of one point is 1."""
    values = shape(np.arange(1.0 - length, length, 2) / max(length - 1, 1))
    if length == 1:
        values[:] = 1.0
    return values


@composite(np.hanning, samples=["np.hanning(n + 5)", "np.hanning(1)", "np.hanning(0)"])
def hanning(M: Value) -> Value:
    return _window(M, lambda u: 0.5 + 0.5 * np.cos(np.pi * u))


@composite(np.hamming, samples=["np.hamming(n + 5)"])
def hamming(M: Value) -> Value:
    return _window(M, lambda u: 0.54 + 0.46 * np.cos(np.pi * u))


@composite(np.blackman, samples=["np.blackman(n + 5)"])
def blackman(M: Value) -> Value:
    return _window(M, lambda u: 0.42 + 0.5 * np.cos(np.pi * u) + 0.08 * np.cos(2.0 * np.pi * u))


@composite(np.bartlett, samples=["np.bartlett(n + 5)"])
def bartlett(M: Value) -> Value:
    return _window(M, lambda u: 1.0 - np.abs(u))


routine("numpy:kaiser", "np.kaiser(n + 5, s)")

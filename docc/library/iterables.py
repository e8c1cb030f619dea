"""What a `for` loop can run over."""

from collections.abc import Callable
from dataclasses import dataclass

from docc.errors import CompileError
from docc.library import indexing
from docc.library.context import Context
from docc.library.conversions import as_int, checked_int, in_64_bits
from docc.library.table import primitive
from docc.library.values import NdArray, RangeValue, Value, describe, items_of, python_type
from docc.markers import prange
from docc.sdfg import ops
from docc.sdfg.expr import ONE, ZERO, Expr, const


@dataclass(frozen=True, eq=False)
class Items:
    """An iterable whose length is known when the loop starts."""

    length: Expr
    #: Emits what is needed to get the item at a position.
    item: Callable[[Expr], Value]
    #: Whether its items may differ in type, so that a loop over it is unrolled.
    unrolled: bool = False


def length_of_range(b: Context, values: RangeValue) -> Expr:
    distance = checked_int(b, "subtract", [values.stop, values.start])
    forward = ops.floor_divide(distance - 1, values.step) + 1
    backward = ops.floor_divide(-distance - 1, -values.step) + 1
    length = ops.select(ops.less(0, values.step), forward, backward)
    return b.compact(b.simplify(ops.maximum(length, 0)))


def items(b: Context, value: Value) -> Items:
    if isinstance(value, Items):
        return value
    if isinstance(value, RangeValue):
        return Items(length_of_range(b, value), lambda at: value.start + at * value.step)
    if isinstance(value, NdArray):
        if not value.rank:
            b.fail(TypeError, "iteration over a 0-d array")
        return Items(value.shape[0], lambda at: indexing.read(b, value, at))
    fixed = list(value) if isinstance(value, str | dict) else items_of(value)
    if fixed is not None:
        members = fixed
        return Items(const(len(members)), lambda at: members[b.constant(at, "a position")], True)
    if isinstance(value, Expr) or value is None:
        b.fail(TypeError, f"'{python_type(value).__name__}' object is not iterable")
    raise CompileError(
        f"iterating over {describe(value)} is not supported",
        "Iterate over a range, an array or a tuple.",
    )


@primitive(range, samples=["len(range(2, n, 3))", "len(range(n, -5, -2))"])
def range_function(
    b: Context, first: Value, second: Value = None, step: Value = ONE, /
) -> RangeValue:
    bounds = (ZERO, first, step) if second is None else (first, second, step)
    values = RangeValue(*(b.simplify(in_64_bits(b, as_int(b, bound))) for bound in bounds))
    b.check(ops.not_equal(values.step, 0), ValueError, "range() arg 3 must not be zero")
    b.assume(ops.less(0, values.step))
    return values


@primitive(prange)
def prange_function(b: Context, *bounds: Value) -> RangeValue:
    values = b.call(range, *bounds)
    return RangeValue(values.start, values.stop, values.step, independent=True)


@primitive(len, samples=["len(m)", "len(m.shape)"])
def length(b: Context, value: Value, /) -> Expr:
    if isinstance(value, Items | Expr) or (isinstance(value, NdArray) and not value.rank):
        b.fail(TypeError, "len() of unsized object")
    return b.simplify(items(b, value).length)


@primitive(enumerate, samples=["tuple(enumerate((s, n), 1))"])
def enumerate_function(b: Context, iterable: Value, start: Value = ZERO) -> Items:
    inner, first = items(b, iterable), as_int(b, start)
    return Items(
        inner.length,
        lambda at: (checked_int(b, "add", [first, at]), inner.item(at)),
        inner.unrolled,
    )


@primitive(zip, samples=["tuple(zip((s, n), (1, 2, 3)))"])
def zip_function(b: Context, *iterables: Value, strict: Value = False) -> Items:
    parts = [items(b, iterable) for iterable in iterables]
    shortest = parts[0].length if parts else ZERO
    for part in parts[1:]:
        if b.constant(strict, "strict"):
            b.check(
                ops.equal(shortest, part.length), ValueError, "zip() arguments differ in length"
            )
        elif not b.proves(ops.equal(shortest, part.length)):
            shortest = b.simplify(ops.minimum(shortest, part.length))
    return Items(
        shortest,
        lambda at: tuple(part.item(at) for part in parts),
        any(part.unrolled for part in parts),
    )


@primitive(reversed, samples=["tuple(reversed((s, n)))"])
def reversed_function(b: Context, sequence: Value, /) -> Items | RangeValue:
    if isinstance(sequence, RangeValue) and sequence.step is ONE:
        start, stop = (
            checked_int(b, "subtract", [end, ONE]) for end in (sequence.stop, sequence.start)
        )
        return RangeValue(start, stop, -ONE)
    inner = items(b, sequence)
    return Items(inner.length, lambda at: inner.item(inner.length - 1 - at), inner.unrolled)

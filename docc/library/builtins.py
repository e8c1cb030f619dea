"""Python's built-in functions and scalar constructors."""

from functools import partial

import numpy as np

from docc import callbacks
from docc.library import hashing, numbers, operators
from docc.library.context import Context
from docc.library.conversions import as_int, convert_for_store, literal, truncate
from docc.library.creation import as_array
from docc.library.table import method, primitive
from docc.library.values import HashedDict, NdArray, Value, items_of, lift, python_type
from docc.sdfg import ops
from docc.sdfg.expr import ZERO, Expr, const
from docc.sdfg.types import FLOAT, INT, TYPES, ScalarType

_NO_DEFAULT = object()


def _number(b: Context, value: Value, target: type) -> Expr:
    """The argument of `int()` or `float()`."""
    if isinstance(value, NdArray):
        if value.rank:
            b.fail(TypeError, "only 0-dimensional arrays can be converted to Python scalars")
        return b.define(value.first)
    if isinstance(value, Expr):
        if value.type.weak and value.type.kind not in "bif":
            b.fail(TypeError, f"{target.__name__}() argument must be a real number")
        return ops.cast(value, value.type.real)
    try:
        return const(target(b.constant(value, "this argument")))
    except (TypeError, ValueError) as error:
        b.fail(type(error), literal(str(error)))


@primitive(int, samples=["int(-s)", "int(k[0])", "int(True)"])
def int_function(b: Context, value: Value = ZERO, /) -> Expr:
    number = _number(b, value, int)
    if number.type.kind == "f":
        return truncate(b, number)
    return ops.cast(number, INT) if number.type.kind == "b" else as_int(b, number)


@primitive(float, samples=["float(n)", "float(x[0])", "float('inf')"])
def float_function(b: Context, value: Value = ZERO, /) -> Expr:
    return ops.cast(_number(b, value, float), FLOAT)


def _numpy_scalar(type: ScalarType, b: Context, value: Value = ZERO, /) -> Expr | NdArray:
    if isinstance(value, Expr):
        return convert_for_store(b, value, type) if value.type.weak else ops.cast(value, type)
    array = as_array(b, value, type)
    return array if array.rank else b.define(array.first)


for _type in TYPES.values():
    if not _type.weak:
        primitive(_type.dtype.type, samples=[f"np.{_type.name}(n)"])(partial(_numpy_scalar, _type))


def _extreme(
    beats: str,
    b: Context,
    first: Value,
    /,
    *others: Value,
    key: Value = None,
    default: Value = _NO_DEFAULT,
) -> Value:
    """`min` or `max`: the earliest among equals, and a NaN only where it comes first."""
    defaults = () if default is _NO_DEFAULT else (default,)
    if others and defaults:
        b.fail(TypeError, "Cannot specify a default with multiple positional arguments")
    iterable = (first, *others) if others else first
    iterable = hashing.in_any_order(b, iterable) if key is None else iterable
    if isinstance(iterable, NdArray) and key is None and not defaults:
        return b.call(_extreme_of_items, first, lift(beats == "less"))
    candidates = items_of(iterable)
    if not candidates or key is not None:
        return b.call(_extreme_by_key, iterable, numbers.OPERATORS[beats], key, defaults)
    best = candidates[0]
    for candidate in candidates[1:]:
        best = _better(beats, b, best, candidate)
    return best


def _better(beats: str, b: Context, best: Value, candidate: Value) -> Value:
    if all(
        isinstance(v, Expr) and v.type is best.type and v.type.is_integer for v in (best, candidate)
    ):
        name = "minimum" if beats == "less" else "maximum"
        return b.compact(b.simplify(ops.apply(name, [best, candidate], best.type)))
    wins = operators.truth(b, operators.apply(beats, b, candidate, best))
    return b.branch(wins, lambda: candidate, lambda: best)


def _extreme_by_key(values: Value, beats: Value, key: Value, defaults: Value) -> Value:
    best = None
    for value in values:
        score = value if key is None else key(value)
        if best is None or beats(score, best[0]):
            best = score, value
    if best is not None:
        return best[1]
    if defaults:
        return defaults[0]
    raise ValueError("min() or max() of an empty sequence")


def _extreme_of_items(values: Value, smallest: Value) -> Value:
    if len(values) == 0:
        raise ValueError("min() or max() of an empty sequence")
    best = values[0]
    for value in values[1:]:
        best = min(best, value) if smallest else max(best, value)
    return best


primitive(
    min,
    samples=[
        "min(n, 2)",
        "min(x)",
        "min((s, 0.1, 7.0))",
        "min(k, key=abs)",
        "min(x[:0], default=None)",
    ],
)(partial(_extreme, "less"))
primitive(
    max, samples=["max(n, 2)", "max(x)", "max(x[0], x[1])", "max((v, i) for i, v in enumerate(k))"]
)(partial(_extreme, "greater"))


@primitive(tuple, samples=["tuple([n, s])"])
def tuple_function(b: Context, iterable: Value = (), /) -> tuple[Value, ...]:
    return tuple(b.sequence(iterable))


@primitive(str, samples=["str(n) + '!'", "str(np.dtype('f4')).upper()"])
def str_function(b: Context, value: Value = "", /) -> Value:
    return operators.text(b, str, value)


@primitive(method("format", str), samples=["'{:.2f} {}'.format(s, 'm')", "'%d of %s' % (n, s)"])
def format_method(b: Context, template: Value, /, *values: Value) -> Value:
    return operators.text(b, callbacks.formatted, template, *values)


@primitive(slice, samples=["x[slice(1, None, 2)]"])
def slice_function(b: Context, *parts: Value) -> slice:
    return slice(*parts)


@primitive(isinstance, samples=["isinstance(n, int)", "isinstance(x, (float, np.ndarray))"])
def isinstance_function(b: Context, value: Value, classes: Value, /) -> Expr:
    return const(issubclass(python_type(value), b.constant(classes, "a class")))


@primitive(type, samples=["type(s) is float"])
def type_function(b: Context, value: Value, /) -> type:
    return dict if python_type(value) is HashedDict else python_type(value)


@primitive(np.dtype, samples=["np.dtype('f4')"])
def dtype_function(b: Context, dtype: Value) -> Value:
    return np.dtype(b.constant(dtype, "dtype"))

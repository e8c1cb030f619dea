"""NumPy's universal functions, on arrays and on scalars."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from docc.library import arrays
from docc.library.context import Context
from docc.library.conversions import (
    as_type,
    convert,
    in_64_bits,
    literal,
    promote,
    shape_item,
    supported,
)
from docc.library.creation import as_order, operand
from docc.library.folding import fold
from docc.library.shapes import is_contiguous
from docc.library.table import primitive
from docc.library.values import NdArray, Shape, Value, python_type, shape_of
from docc.library.versions import numpy_is_at_least
from docc.sdfg import ops
from docc.sdfg.expr import FALSE, TRUE, Const, Expr, const, is_op
from docc.sdfg.ranges import within
from docc.sdfg.types import BOOL, FLOAT16, FLOAT32, FLOAT64, INT, INT64, PY_BOOL, UINT64, ScalarType

#: Those that the runtime headers implement under the same name, with a sample's operands.
_DIRECT = {
    "x, y": "add subtract multiply divide floor_divide remainder fmod power minimum maximum fmin "
    "fmax arctan2 hypot copysign nextafter logaddexp logaddexp2 heaviside",
    "k, j": "bitwise_and bitwise_or bitwise_xor left_shift right_shift gcd lcm",
    "k": "invert bitwise_count",
    "x": "negative absolute sign reciprocal conjugate sqrt cbrt exp exp2 expm1 log log2 log10 "
    "log1p sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh floor ceil "
    "trunc rint isnan isinf isfinite signbit spacing",
    "x, k": "ldexp",
}
_COMPARISONS = {
    "less": ("less", False),
    "less_equal": ("less_equal", False),
    "greater": ("less", True),
    "greater_equal": ("less_equal", True),
    "equal": ("equal", False),
    "not_equal": ("not_equal", False),
}


def _flag(value: Expr) -> Expr:
    return ops.cast(ops.truth(value), BOOL)


def _scaled(factor: float) -> Callable[[Expr], Expr]:
    return lambda x: ops.apply("multiply", [x, ops.number(factor, x.type)], x.type)


def _logical(name: str) -> Callable[[Expr, Expr], Expr]:
    return lambda x, y: ops.apply(name, [_flag(x), _flag(y)], BOOL)


#: Those that are spelled with others.
_DERIVED: dict[str, Callable[..., Expr]] = {
    "positive": lambda x: x,
    "square": lambda x: ops.apply("multiply", [x, x], x.type),
    "fabs": lambda x: ops.apply("absolute", [x], x.type),
    "float_power": lambda x, y: scalar_operation("power", [x, y], x.type),
    "deg2rad": _scaled(np.pi / 180),
    "radians": _scaled(np.pi / 180),
    "rad2deg": _scaled(180 / np.pi),
    "degrees": _scaled(180 / np.pi),
    "logical_and": _logical("bitwise_and"),
    "logical_or": _logical("bitwise_or"),
    "logical_xor": _logical("bitwise_xor"),
    "logical_not": lambda x: ops.negate(ops.truth(x)),
}
_KEEPS_INTEGERS = ("floor", "ceil", "trunc", "conjugate")


def scalar_operation(name: str, args: Sequence[Expr], result: ScalarType) -> Expr:
    """A ufunc on scalars that have the types of one of its loops."""
    first = args[0]
    if first.type is FLOAT16 and name not in ("nextafter", "spacing"):
        # NumPy has no half arithmetic: it computes in float32 and rounds after each operation.
        wide = [ops.cast(arg, FLOAT32) if arg.type is FLOAT16 else arg for arg in args]
        return ops.cast(
            scalar_operation(name, wide, FLOAT32 if result is FLOAT16 else result), result
        )
    if name in _COMPARISONS:
        relation, swapped = _COMPARISONS[name]
        return ops.cast(_compare(relation, *(args[::-1] if swapped else args)), result)
    if name in _DERIVED:
        return ops.cast(_DERIVED[name](*args), result)
    if name == "invert" and result is BOOL:
        return ops.cast(ops.negate(ops.truth(first)), BOOL)
    if name in _KEEPS_INTEGERS and first.type.kind in "biu":
        return first
    if name == "power" and isinstance(args[1], Const) and args[1].value in (1, 2):
        return first if args[1].value == 1 else ops.apply("multiply", [first, first], result)
    return ops.apply(name, args, result)


def _compare(relation: str, left: Expr, right: Expr) -> Expr:
    if left.type is right.type:
        return ops.compare(relation, left, right)
    # Signed against uint64, which no one type holds: a negative value is below all the others.
    signed = left if right.type is UINT64 else right
    below = relation == "not_equal" or (relation != "equal" and signed is left)
    unsigned = ops.compare(relation, ops.cast(left, UINT64), ops.cast(right, UINT64))
    return ops.select(ops.less(signed, ops.number(0, signed.type)), const(below), unsigned)


def resolve_loop(
    b: Context,
    ufunc: np.ufunc,
    inputs: Sequence[Expr | NdArray],
    outputs: Sequence[NdArray | None],
    dtype: Value = None,
    casting: str = "same_kind",
) -> list[ScalarType]:
    """The types of the inputs and outputs of the loop that NumPy would run."""
    given: list[Any] = [
        python_type(value) if value.type.weak and value.type is not PY_BOOL else value.type.dtype
        for value in inputs
    ]
    if ufunc.__name__ in _COMPARISONS and given == [int, int]:
        given = [INT64.dtype] * 2
    given += [None if out is None else out.type.dtype for out in outputs]
    options: dict[str, Any] = {"casting": casting}
    if dtype is not None:
        options["signature"] = (None,) * ufunc.nin + (as_type(b, dtype).dtype,) * ufunc.nout
    try:
        return [supported(found) for found in ufunc.resolve_dtypes(tuple(given), **options)]
    except TypeError as error:
        b.fail(TypeError, literal(str(error)))


def _is_beyond(value: Expr | NdArray, other: Expr | NdArray) -> bool:
    """Whether an int constant lies outside both 64 bits and the type that it is compared with."""
    if not isinstance(value, Const) or value.type is not INT or not other.type.is_integer:
        return False
    return not within(value.range, INT.limits) and not within(value.range, other.type.limits)


def _exact_comparison(inputs: Sequence[Expr | NdArray], loop: list[ScalarType]) -> list[ScalarType]:
    """Comparisons of integers are exact: a Python int need not fit the other operand's type."""
    if not all(value.type.is_integer for value in inputs):
        return loop
    if any(_is_beyond(value, other) for value, other in (inputs, inputs[::-1])):
        return [FLOAT64, FLOAT64, BOOL]
    if UINT64 not in loop and all(isinstance(value, Expr) for value in inputs):
        return [INT, INT, BOOL]  # which lets range facts see it
    for place, value in enumerate(inputs):
        if isinstance(value, Expr) and not within(value.range, loop[place].limits):
            return [UINT64 if other.type is UINT64 else INT64 for other in inputs] + [BOOL]
    return loop


def _check_exponent(
    b: Context, base: Expr | NdArray, exponent: Expr | NdArray, where: Expr | NdArray
) -> None:
    """Only an exponent that is used must not be negative."""
    if exponent.type.kind != "i" or (isinstance(exponent, Expr) and exponent.range[0] >= 0):
        return
    zero, shapes = ops.number(0, exponent.type), [shape_of(exponent), shape_of(where)]
    empty = [ops.equal(n, 0) for n in arrays.broadcast_shapes(b, [shape_of(base), *shapes])]
    if where is not TRUE or isinstance(exponent, NdArray):
        shape = arrays.broadcast_shapes(b, shapes)
        read, mask = (arrays.reader(b, value, shape) for value in (exponent, where))
        exponent = fold(b, shape, read, "minimum", zero, where=mask)
    message = "Integers to negative integer powers are not allowed."
    b.check(ops.any_of([ops.less_equal(zero, exponent), *empty]), ValueError, message)


def apply_ufunc(
    ufunc: np.ufunc,
    b: Context,
    *args: Value,
    out: Value = None,
    where: Value = TRUE,
    dtype: Value = None,
    casting: Value = "same_kind",
    order: Value = "K",
    subok: Value = True,
) -> Expr | NdArray:
    name = ufunc.__name__
    if not ufunc.nin <= len(args) <= ufunc.nin + (out is None):
        b.fail(TypeError, f"{name}() takes {ufunc.nin} inputs and one output")
    inputs = [operand(b, value) for value in args[: ufunc.nin]]
    out = args[ufunc.nin] if len(args) > ufunc.nin else out
    out = out[0] if isinstance(out, tuple) and len(out) == 1 else out
    out, keep_0d = (None, True) if out is Ellipsis else (out, False)
    mask = operand(b, where)
    if isinstance(mask, Expr):
        mask = ops.truth(mask)
    elif mask.type.kind != "b":
        b.fail(TypeError, f"Cannot cast 'where' from {mask.type} to bool")
    if out is not None and not isinstance(out, NdArray):
        b.fail(TypeError, "return arrays must be of ArrayType")
    if out is not None:
        b.check(out.writeable, ValueError, "output array is read-only")

    loop = resolve_loop(b, ufunc, inputs, [out], dtype, b.constant(casting, "casting"))
    if name in _COMPARISONS:
        loop = _exact_comparison(inputs, loop)
        inputs = [
            const(math.inf if value.value > 0 else -math.inf)
            if isinstance(value, Const) and _is_beyond(value, other)
            else value
            for value, other in (inputs, inputs[::-1])
        ]
    if name.startswith("logical_"):
        loop = [value.type for value in inputs] + [BOOL]
    inputs = [
        b.compact(convert(b, value, type)) if isinstance(value, Expr) else value
        for value, type in zip(inputs, loop, strict=False)
    ]
    if name == "power" and loop[0].is_integer:
        _check_exponent(b, inputs[0], inputs[1], mask)
    is_root = _is_square_root(*inputs) if name == "power" else FALSE

    def operation(*values: Expr) -> Expr:
        converted = [ops.cast(value, type) for value, type in zip(values, loop, strict=False)]
        result = scalar_operation(name, converted, loop[-1])
        if is_root is FALSE:
            return result
        return ops.select(is_root, scalar_operation("sqrt", converted[:1], loop[-1]), result)

    if out is not None:
        return _apply_into(b, operation, inputs, mask, out)
    if mask is TRUE and order == "K":
        return arrays.map_elements(b, operation, *inputs, keep_0d=keep_0d)
    shape = arrays.broadcast_shapes(b, [shape_of(value) for value in (*inputs, mask)])
    out = arrays.allocate(b, shape, loop[-1], _layout(b, order, [*inputs, mask], shape))
    _apply_into(b, operation, inputs, mask, out)
    return out if shape or keep_0d else b.define(out.first)


def _layout(
    b: Context, order: Value, operands: Sequence[Expr | NdArray], shape: Shape
) -> list[int]:
    letter = str(b.constant(order, "order") or "K").upper()
    if letter == "K":
        return arrays.result_order(b, operands, shape)
    if letter == "A":
        given = [value for value in operands if isinstance(value, NdArray)]
        letter = "F" if all(is_contiguous(b, array, "F") for array in given) else "C"
    return as_order(b, letter, len(shape))


def _is_square_root(base: Expr | NdArray, exponent: Expr | NdArray) -> Expr:
    """NumPy takes `array ** 0.5` as a square root, which differs from `pow` at -inf and -0."""
    if isinstance(base, Expr) or isinstance(exponent, NdArray) or exponent.type.kind not in "fc":
        return FALSE
    if is_op(exponent, "cast") and exponent.args[0].type.kind in "biu":
        return FALSE
    return scalar_operation("equal", [exponent, ops.number(0.5, exponent.type)], PY_BOOL)


def _apply_into(
    b: Context,
    operation: Callable[..., Expr],
    inputs: Sequence[Expr | NdArray],
    where: Expr | NdArray,
    out: NdArray,
) -> NdArray:
    for shape in map(shape_of, (*inputs, where)):
        if len(shape) > out.rank:
            message = "non-broadcastable output operand with shape {} doesn't match the shape {}"
            b.fail(ValueError, message, shape_item(out.shape), shape_item(shape))
        arrays.check_broadcasts_to(b, shape, out.shape)
    readers = [arrays.reader(b, value, out.shape) for value in inputs]
    if where is not FALSE:
        mask = arrays.reader(b, where, out.shape)
        arrays.fill(b, out, lambda at: operation(*(read(at) for read in readers)), mask)
    return out


def _register(name: str, operands: str) -> None:
    ufunc = getattr(np, name)
    samples = [f"np.{name}({operands})"]
    primitive(ufunc, samples=samples)(partial(apply_ufunc, ufunc))


for _operands, _names in _DIRECT.items():
    for _name in _names.split():
        _register(_name, _operands)
for _name in (*_COMPARISONS, *_DERIVED):
    _register(_name, "x" if getattr(np, _name).nin == 1 else "x, y")


@primitive(
    np.where, samples=["np.where(x > 0, x, 0)", "np.where(m > 0, k[0], 1.5)", "np.where(m > 0)"]
)
def where_function(b: Context, condition: Value, *choices: Value) -> Value:
    if not choices:
        return b.call(np.nonzero, condition)
    if len(choices) != 2:
        b.fail(ValueError, "either both or neither of x and y should be given")
    values = [operand(b, choice) for choice in choices]
    type = promote(*(value.type for value in values)).strong
    for value in values:
        if type.is_integer and isinstance(value, Const) and not within(value.range, UINT64.limits):
            in_64_bits(b, value)
    if numpy_is_at_least(2, 5):  # Earlier releases let a Python int wrap.
        values = [convert(b, v, type) if isinstance(v, Expr) else v for v in values]

    def choose(flag: Expr, then: Expr, otherwise: Expr) -> Expr:
        return ops.select(ops.truth(flag), ops.cast(then, type), ops.cast(otherwise, type))

    return arrays.map_elements(b, choose, operand(b, condition), *values, keep_0d=True)

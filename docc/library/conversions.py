"""Turning values into the types, indices, axes and shapes that operations need."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.exceptions import AxisError

from docc.errors import CompileError, Limitation
from docc.library.context import Context
from docc.library.values import NdArray, Shape, Value, describe, items_of, python_type
from docc.sdfg import ops
from docc.sdfg.expr import Const, Expr, Op, const
from docc.sdfg.nodes import Pack
from docc.sdfg.ranges import within
from docc.sdfg.types import (
    FLOAT,
    INT,
    INT_MAX,
    PY_BOOL,
    PYTHON_TYPES,
    UINT64,
    ScalarType,
    scalar_type,
)

TOO_LARGE = Limitation("Python int too large: docc's ints have 64 bits")


def as_type(b: Context, dtype: Value) -> ScalarType:
    """The type that a `dtype` argument names."""
    try:
        return supported(np.dtype(b.constant(dtype, "dtype")))
    except TypeError:
        b.fail(TypeError, literal(f"data type {describe(dtype)} not understood"))


def supported(dtype: np.dtype[Any]) -> ScalarType:
    try:
        return scalar_type(dtype)
    except KeyError:
        raise CompileError(
            f"dtype {dtype} is not supported", "Use a bool, integer, float or complex dtype."
        ) from None


def literal(text: str) -> str:
    """Text as a message template with no fields."""
    return text.replace("{", "{{").replace("}", "}}")


def shape_item(shape: Shape) -> Pack:
    return Pack("tuple", shape)


def promote(*types: ScalarType) -> ScalarType:
    """NumPy's `result_type`, under which Python scalars are weak."""
    if all(type.weak for type in types):
        return max(types, key=list(PYTHON_TYPES.values()).index)
    samples = [type.dtype.type(0).item() if type.weak else type.dtype for type in types]
    return scalar_type(np.result_type(*samples))


def in_64_bits(b: Context, value: Expr) -> Expr:
    """Only a constant can be a Python int that is too large."""
    if isinstance(value, Const) and not within(value.range, value.type.limits):
        b.fail(OverflowError, TOO_LARGE)
    return value


def convert(b: Context, value: Expr, type: ScalarType) -> Expr:
    """A scalar operand in the type of its operation. A Python int must fit."""
    if value.type is INT and type.is_integer:
        low, high = type.limits
        if isinstance(value, Const):
            fits: Expr = const(low <= value.value <= high)
        else:
            above = ops.less_equal(int(low), value) if low > INT.limits[0] else const(True)
            below = ops.less_equal(value, int(high)) if high < INT_MAX else const(True)
            fits = ops.all_of([above, below])
        if isinstance(value, Const) and fits is const(False):
            b.fail(OverflowError, f"Python integer {value.value} out of bounds for {type}")
        b.check(fits, OverflowError, f"Python integer {{}} out of bounds for {type}", value)
    return ops.cast(value, type)


def convert_for_store(b: Context, value: Expr, type: ScalarType) -> Expr:
    """A scalar as `array[i] = value` converts it."""
    if value.type.weak and value.type.kind == "c" and type.kind not in "cb":
        b.fail(TypeError, f"a complex number cannot be converted to {type}")
    # NumPy sends its own scalars through a Python int only on their way to a signed type.
    if type.is_integer and value.type is not type and (value.type.weak or type.kind == "i"):
        if value.type.kind == "f":
            if type is UINT64:
                _check_finite(b, value)
                inside = [ops.less(const(-1.0), value), ops.less(value, const(2.0**64))]
                b.check(ops.all_of(inside), OverflowError, "{} is out of bounds for uint64", value)
                return ops.cast(value, type)
            value = truncate(b, value)
        elif value.type.is_integer:
            value = as_int(b, value)
    return convert(b, value, type)


def _check_finite(b: Context, value: Expr) -> None:
    b.check(ops.equal(value, value), ValueError, "cannot convert float NaN to integer")
    size = ops.apply("absolute", [value], FLOAT)
    b.check(
        ops.less(size, const(math.inf)), OverflowError, "cannot convert float infinity to integer"
    )


def truncate(b: Context, value: Expr) -> Expr:
    """`int(value)` for a float."""
    wide = b.compact(ops.cast(value, FLOAT))
    if isinstance(wide, Const) and math.isfinite(wide.value):
        return const(int(wide.value))
    inside = ops.less(ops.apply("absolute", [wide], FLOAT), const(2.0**63))

    def outside() -> None:
        _check_finite(b, wide)
        b.check(ops.equal(wide, const(-(2.0**63))), OverflowError, TOO_LARGE)

    b.branch(inside, lambda: None, outside)  # one test on the usual path
    return ops.cast(wide, INT)


def as_int(b: Context, value: Value, exception: type[Exception] = TypeError) -> Expr:
    """`operator.index(value)`."""
    if isinstance(value, NdArray) and value.rank == 0 and value.type.is_integer:
        value = b.define(value.first)
    if not isinstance(value, Expr) or not (value.type.is_integer or value.type is PY_BOOL):
        name = python_type(value).__name__
        b.fail(exception, f"'{name}' object cannot be interpreted as an integer")
    if value.type is UINT64:
        b.check(ops.less_equal(value, ops.number(INT_MAX, UINT64)), OverflowError, TOO_LARGE)
    return ops.cast(value, INT)


def as_ints(b: Context, value: Value) -> list[Expr]:
    """An int, or a sequence of them."""
    many = items_of(value) is not None or (isinstance(value, NdArray) and value.rank == 1)
    return [in_64_bits(b, as_int(b, item)) for item in (b.sequence(value) if many else [value])]


def as_axis(b: Context, axis: Value, rank: int) -> int:
    number = b.constant(as_int(b, axis), "axis")
    if not -rank <= number < rank:
        b.fail(AxisError, f"axis {number} is out of bounds for array of dimension {rank}")
    return int(number % rank)


def as_axes(b: Context, axis: Value, rank: int) -> list[int]:
    """The axes that an `axis` argument names; None names all."""
    if axis is None:
        return list(range(rank))
    axes = [as_axis(b, item, rank) for item in as_ints(b, axis)]
    if len(set(axes)) < len(axes):
        b.fail(ValueError, "duplicate value in 'axis'")
    return axes


def as_flag(b: Context, value: Value, what: str) -> bool:
    return bool(b.constant(value, what))


def checked_int(b: Context, name: str, operands: Sequence[Expr]) -> Expr:
    """Arithmetic on Python ints that raises where the result would need more than 64 bits."""
    for operand in operands:
        in_64_bits(b, operand)
    result = ops.apply(name, operands, INT)
    exact_range = name in ("add", "subtract", "multiply")
    if not (exact_range and b.fits(result)):
        b.check(Op(f"{name}_fits", operands, PY_BOOL), OverflowError, TOO_LARGE)
    return b.compact(result)

"""Arithmetic on Python's own numbers, which raises where NumPy's only warns."""

import math
import operator
from collections.abc import Callable
from typing import Any

from docc.errors import Limitation
from docc.library.context import Context
from docc.library.conversions import TOO_LARGE, checked_int, in_64_bits, literal, promote
from docc.library.ufuncs import scalar_operation
from docc.sdfg import ops
from docc.sdfg.expr import ONE, ZERO, Const, Expr, Op, const
from docc.sdfg.ranges import within
from docc.sdfg.types import COMPLEX, FLOAT, INT, INT_MIN, PY_BOOL

#: By the name of the ufunc for each operator.
OPERATORS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "power": operator.pow,
    "left_shift": operator.lshift,
    "right_shift": operator.rshift,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "less": operator.lt,
    "less_equal": operator.le,
    "equal": operator.eq,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "not_equal": operator.ne,
    "negative": operator.neg,
    "positive": operator.pos,
    "invert": operator.invert,
    "absolute": operator.abs,
    "matmul": operator.matmul,
}
COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
_DIVISIONS = ("divide", "floor_divide", "remainder")
_EXACT_IN_FLOAT = (-(2**53), 2**53)
_MAX_FOLDED_BITS = 4096


def apply(b: Context, name: str, *operands: Expr) -> Expr:
    """An operator on Python scalars."""
    values = [operand.value for operand in operands if isinstance(operand, Const)]
    if len(values) == len(operands):
        return _fold(b, name, values)
    try:  # Python itself knows which types an operator takes.
        OPERATORS[name](*(ops.number(1, operand.type).value for operand in operands))
    except TypeError as error:
        b.fail(TypeError, literal(str(error)))
    if name in COMPARISONS:
        return _compare(b, name, *operands)
    type = promote(*(operand.type for operand in operands))
    if type is PY_BOOL and not name.startswith("bitwise"):
        type = INT
    args = [ops.cast(operand, type) for operand in operands]
    if name in _DIVISIONS:
        b.check(ops.truth(args[1]), ZeroDivisionError, "division by zero")
    if type is INT:
        return _integer(b, name, args)
    if name == "divide" and type is COMPLEX:
        return _complex_quotient(b, *map(b.compact, args))
    if name == "power":
        return _power(b, args[0], args[1], whole_exponent=operands[1].type.kind in "bi")
    return b.compact(scalar_operation(name, args, type.real if name == "absolute" else type))


def _complex_quotient(b: Context, top: Expr, bottom: Expr) -> Expr:
    """Smith's method. NumPy multiplies by a reciprocal, which overflows for a tiny divisor."""

    def op(name: str, *args: Expr) -> Expr:
        return ops.apply(name, args, FLOAT)

    p, q, r, s = (op(part, z) for z in (top, bottom) for part in ("real", "imag"))
    flat = b.define(ops.less_equal(op("absolute", s), op("absolute", r)))
    large, small = ops.select(flat, r, s), ops.select(flat, s, r)
    ratio = b.define(op("divide", small, large))
    divisor = b.define(op("add", large, op("multiply", small, ratio)))
    scaled_p, scaled_q = op("multiply", p, ratio), op("multiply", q, ratio)
    real = ops.select(flat, op("add", p, scaled_q), op("add", scaled_p, q))
    imaginary = ops.select(flat, op("subtract", q, scaled_p), op("subtract", scaled_q, p))
    parts = [op("divide", part, divisor) for part in (real, imaginary)]
    return b.define(ops.apply("make_complex", parts, COMPLEX))


def _fold(b: Context, name: str, values: list[Any]) -> Expr:
    grows = name in ("power", "left_shift") and all(isinstance(value, int) for value in values)
    if grows and abs(values[0]) > (name == "power") and values[1] > _MAX_FOLDED_BITS:
        b.fail(OverflowError, TOO_LARGE)
    try:
        return const(OPERATORS[name](*values))
    except (ArithmeticError, TypeError, ValueError) as error:
        b.fail(type(error), literal(str(error)))


def _compare(b: Context, name: str, left: Expr, right: Expr) -> Expr:
    type = promote(left.type, right.type)
    whole, other = (left, right) if left.type is INT else (right, left)
    if type is FLOAT and whole.type is INT and not within(whole.range, _EXACT_IN_FLOAT):
        small = isinstance(other, Const) and abs(other.value) < _EXACT_IN_FLOAT[1]
        if isinstance(whole, Const) and float(whole.value) == whole.value:
            small = True
        if not small:  # Python compares an int with a float exactly.
            difference = Op("exact_difference", [in_64_bits(b, whole), other], FLOAT)
            left, right = (difference, const(0.0)) if whole is left else (const(0.0), difference)
    return scalar_operation(name, [ops.cast(left, type), ops.cast(right, type)], PY_BOOL)


def _integer(b: Context, name: str, args: list[Expr]) -> Expr:
    first, second = args[0], args[-1]
    if name == "divide":
        return ops.apply(name, [ops.cast(arg, FLOAT) for arg in args], FLOAT)
    if name == "bitwise_and" and const(2**64 - 1) in args:
        value = first if isinstance(second, Const) else second
        b.check(ops.less_equal(0, value), OverflowError, TOO_LARGE)
        return value
    for arg in args:
        in_64_bits(b, arg)
    if name in ("add", "subtract", "multiply"):
        return checked_int(b, name, args)
    if name in ("left_shift", "right_shift"):
        b.check(ops.less_equal(0, second), ValueError, "negative shift count")
        if isinstance(second, Const) and second.value < 63:
            return _integer(
                b,
                "multiply" if name == "left_shift" else "floor_divide",
                [first, const(2**second.value)],
            )
    match name:
        case "positive":
            return first
        case "negative":
            return checked_int(b, "subtract", [ZERO, first])
        case "invert":
            return -first - 1
        case "absolute":
            return b.simplify(ops.maximum(first, checked_int(b, "subtract", [ZERO, first])))
        case "power":
            return _integer_power(b, first, second)
        case "left_shift":
            return checked_int(b, name, args)
        case "floor_divide" if not b.proves(ops.less_equal(0, second)) and not b.fits(-first):
            fits = ops.any_of([ops.not_equal(first, INT_MIN), ops.not_equal(second, -1)])
            b.check(fits, OverflowError, TOO_LARGE)
    return b.compact(ops.apply(name, args, INT))


def _integer_power(b: Context, base: Expr, exponent: Expr) -> Expr:
    if b.is_negative(exponent):
        return _power(b, ops.cast(base, FLOAT), ops.cast(exponent, FLOAT), whole_exponent=True)
    if isinstance(exponent, Const) and exponent.value <= 4:
        result: Expr = ONE
        for _ in range(exponent.value):
            result = checked_int(b, "multiply", [result, base])
        return result
    message = "a computed exponent of an int must not be negative; write float(base) ** exponent"
    b.check(ops.less_equal(0, exponent), ValueError, Limitation(message))
    result = checked_int(b, "power", [base, exponent])
    if b.proves(ops.less_equal(0, base)):
        b.learn(ops.less_equal(0, result))
    return result


def _power(b: Context, base: Expr, exponent: Expr, whole_exponent: bool) -> Expr:
    base, exponent, type = b.compact(base), b.compact(exponent), base.type
    if type is COMPLEX:
        real, imaginary = (ops.apply(part, [exponent], FLOAT) for part in ("real", "imag"))
        pole = ops.any_of([ops.less(real, const(0.0)), ops.truth(imaginary)])
    else:
        pole = ops.all_of([ops.less(exponent, const(0.0)), ops.less(const(-math.inf), exponent)])
    message = "0.0 cannot be raised to a negative or complex power"
    b.check(ops.any_of([ops.truth(base), ops.negate(pole)]), ZeroDivisionError, message)
    if type is FLOAT and not whole_exponent:
        fractional = ops.less(ops.apply("floor", [exponent], FLOAT), exponent)
        negative = [ops.less(base, const(0.0)), ops.less(const(-math.inf), base)]
        message = (
            "a negative float to a fractional power is complex; write complex(base) ** exponent"
        )
        b.check(ops.negate(ops.all_of([*negative, fractional])), ValueError, Limitation(message))
    result = b.define(scalar_operation("power", [base, exponent], type))
    finite = [
        Op("isfinite", [value], PY_BOOL)
        for value in (base, exponent)
        if not isinstance(value, Const) or not math.isfinite(abs(value.value))
    ]
    overflows = ops.all_of([Op("isinf", [result], PY_BOOL), *finite])
    b.check(ops.negate(overflows), OverflowError, "Numerical result out of range")
    return result

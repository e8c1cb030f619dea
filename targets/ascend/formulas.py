"""The operations that the device lacks, in terms of those that it has.

Each keeps NumPy's NaNs, infinities and signs of zero.
"""

import math
from collections.abc import Callable
from functools import partial

from docc.sdfg import ops
from docc.sdfg.expr import Const, Expr, Op
from docc.sdfg.types import PY_BOOL, ScalarType

_LARGEST_HALF = 65504


def _apply(name: str, *operands: Expr | float) -> Expr:
    """Without simplifying, as that might lead back to the operation that is being replaced."""
    type = next(operand.type for operand in operands if isinstance(operand, Expr))
    args = [x if isinstance(x, Expr) else ops.number(x, type) for x in operands]
    return Op(name, args, PY_BOOL if name in ops.COMPARISONS else type)


def _where(condition: Expr, then: Expr | float, otherwise: Expr | float) -> Expr:
    choice = _apply("select", then, otherwise)  # gives both one type
    return Op("select", [condition, *choice.args], choice.type)


def _is_nan(x: Expr) -> Expr:
    return _apply("not", _apply("equal", x, x))


def _is_finite(x: Expr) -> Expr:
    return _apply("less", _apply("absolute", x), math.inf)


def _sign(x: Expr) -> Expr:
    zero_or_nan = _apply("absolute", x)
    return _where(_apply("less", 0, x), 1, _where(_apply("less", x, 0), -1, zero_or_nan))


def _log1p(x: Expr) -> Expr:
    """The quotient makes up for the rounding of the sum."""
    total = _apply("add", x, 1)
    ratio = _apply("divide", x, _apply("subtract", total, 1))
    value = _apply("multiply", _apply("log", total), ratio)
    return _where(_apply("or", _apply("equal", total, 1), _apply("equal", x, math.inf)), x, value)


def _expm1(x: Expr) -> Expr:
    power = _apply("exp", x)
    plain = _apply("subtract", power, 1)
    near_zero = _apply("multiply", plain, _apply("divide", x, _apply("log", power)))
    value = _where(_apply("less", _apply("absolute", x), 1), near_zero, plain)
    return _where(_apply("equal", power, 1), x, value)


def _logaddexp(a: Expr, b: Expr) -> Expr:
    distance = _apply("negative", _apply("absolute", _apply("subtract", a, b)))
    apart = _apply("add", _apply("maximum", a, b), _log1p(_apply("exp", distance)))
    return _where(_apply("equal", a, b), _apply("add", a, math.log(2)), apart)


def _ratio(small: Expr, large: Expr) -> Expr:
    """Scaled, as A5 would flush two subnormals and divide zero by zero."""
    scale = _where(_apply("less", large, 1), ops.number(2.0**64, large.type), 1)
    return _apply("divide", _apply("multiply", small, scale), _apply("multiply", large, scale))


def _hypot(a: Expr, b: Expr) -> Expr:
    sizes = _apply("absolute", a), _apply("absolute", b)
    large, small = _apply("maximum", *sizes), _apply("minimum", *sizes)
    ratio = _ratio(small, large)
    root = _apply("sqrt", _apply("add", _apply("multiply", ratio, ratio), 1))
    value = _where(_apply("equal", large, 0), 0, _apply("multiply", large, root))
    return _where(_apply("or", *(_apply("equal", x, math.inf) for x in sizes)), math.inf, value)


def _ignoring_nan(name: str) -> Callable[[Expr, Expr], Expr]:
    return lambda a, b: _where(_is_nan(b), a, _where(_is_nan(a), b, _apply(name, a, b)))


def _up_to(limit: float, name: str, x: Expr, beyond: Expr | float = math.nan) -> Expr:
    """A function of the library, whose result is undefined for larger operands."""
    valid = _apply("less_equal", _apply("absolute", x), limit)
    return _where(valid, _apply(f"{name}_in_range", _where(valid, x, 1)), beyond)


def _log_of_twice(x: Expr) -> Expr:
    return _apply("add", _apply("log", _apply("absolute", x)), math.log(2))


def _arcsinh(x: Expr) -> Expr:
    return _up_to(_LARGEST_HALF, "arcsinh", x, _apply("multiply", _sign(x), _log_of_twice(x)))


def _arccosh(x: Expr) -> Expr:
    value = _up_to(_LARGEST_HALF, "arccosh", _apply("maximum", x, 1), _log_of_twice(x))
    return _where(_apply("less", x, 1), math.nan, value)


def _arctanh(x: Expr) -> Expr:
    return _apply("multiply", _apply("subtract", _log1p(x), _log1p(_apply("negative", x))), 0.5)


def _tanh(x: Expr) -> Expr:
    """The library's (e^2x - 1) / (e^2x + 1) cancels near zero. A Padé approximant does not."""
    square = _apply("multiply", x, x)
    above = _apply("multiply", _apply("add", square, 22.5), square)
    below = _apply("add", _apply("multiply", _apply("add", square, 28), square), 63)
    loss = _apply("multiply", _apply("divide", above, below), -14 / 15)
    near = _apply("multiply", x, _apply("add", loss, 1))
    power = _apply("exp", _apply("add", x, x))
    far = _apply("add", _apply("divide", -2, _apply("add", power, 1)), 1)
    return _where(_apply("less", square, 0.8), near, far)


def _sinh(x: Expr) -> Expr:
    """Near zero, where the library's difference of exponentials cancels, Taylor's series."""
    square = _apply("multiply", x, x)
    series: Expr | float = 1 / math.factorial(9)
    for order in (7, 5, 3, 1):
        series = _apply("add", _apply("multiply", square, series), 1 / math.factorial(order))
    near = _apply("multiply", x, series)
    return _where(_apply("less", square, 1), near, _apply("sinh_in_range", x))


def _signbit(x: Expr) -> Expr:
    return _apply("less", _apply("copysign", 1, x), 0)


def _arctan2(y: Expr, x: Expr) -> Expr:
    up, across = _apply("absolute", y), _apply("absolute", x)
    ratio = _ratio(_apply("minimum", up, across), _apply("maximum", up, across))
    diagonal = _where(_apply("equal", up, 0), up, 1)  # for two zeros or two infinities
    angle = _apply("arctan", _where(_apply("equal", up, across), diagonal, ratio))
    angle = _where(_apply("less", across, up), _apply("subtract", math.pi / 2, angle), angle)
    return _apply("copysign", _where(_signbit(x), _apply("subtract", math.pi, angle), angle), y)


def _exponent(divisor: Expr) -> int | None:
    """The k of a constant 2 ** k, unless that is negative."""
    if not isinstance(divisor, Const):
        return None
    fraction, exponent = math.frexp(divisor.value)
    return exponent - 1 if fraction == 0.5 and 2 ** (exponent - 1) == divisor.value >= 1 else None


def _fmod(a: Expr, b: Expr) -> Expr | None:
    """This is the library's formula, which is off by as much as b unless the quotient is exact."""
    if (exponent := _exponent(b)) is None:
        return None
    whole = _apply("multiply", _apply("trunc", _apply("multiply", a, 2.0**-exponent)), b)
    return _apply("copysign", _apply("subtract", a, whole), a)


def _remainder(a: Expr, b: Expr) -> Expr | None:
    if (rest := _fmod(a, b)) is None:
        return None
    return _where(_apply("less", rest, 0), _apply("add", rest, b), _apply("absolute", rest))


def _by_power_of_two(name: str, operand: Callable[[int], int], a: Expr, b: Expr) -> Expr | None:
    return None if (exponent := _exponent(b)) is None else _apply(name, a, operand(exponent))


def _shift(name: str, a: Expr, bits: Expr) -> Expr | None:
    """The instruction takes one count for all elements, and no more than their width."""
    low, high = bits.range
    return _apply(f"{name}_in_range", a, bits) if 0 <= low == high < 8 * a.type.size else None


def _exclusive_or(a: Expr, b: Expr) -> Expr:
    both = _apply("invert", _apply("bitwise_and", a, b))
    return _apply("bitwise_and", _apply("bitwise_or", a, b), both)


_Formulas = dict[str, Callable[..., Expr | None]]
_OF_FLOATS: _Formulas = {
    "negative": lambda x: _apply("multiply", x, -1),
    "reciprocal": lambda x: _apply("divide", 1, x),
    "conjugate": lambda x: x,
    "isnan": _is_nan,
    "isinf": lambda x: _apply("equal", _apply("absolute", x), math.inf),
    "isfinite": _is_finite,
    "sign": _sign,
    "heaviside": lambda x, y: _where(_apply("equal", x, 0), y, _apply("maximum", _sign(x), 0)),
    "log2": lambda x: _apply("divide", _apply("log", x), math.log(2)),
    "log10": lambda x: _apply("divide", _apply("log", x), math.log(10)),
    "exp2": lambda x: _apply("power", 2, x),
    "log1p": _log1p,
    "expm1": _expm1,
    "logaddexp": _logaddexp,
    "hypot": _hypot,
    "fmin": _ignoring_nan("minimum"),
    "fmax": _ignoring_nan("maximum"),
    **{name: partial(_up_to, _LARGEST_HALF, name) for name in ("sin", "cos", "tan")},
    **{name: partial(_up_to, 1, name) for name in ("arcsin", "arccos")},
    "arcsinh": _arcsinh,
    "arccosh": _arccosh,
    "arctanh": _arctanh,
    "arctan2": _arctan2,
    "tanh": _tanh,
    "sinh": _sinh,
    "signbit": _signbit,
    "fmod": _fmod,
    "remainder": _remainder,
}
_OF_INTEGERS: _Formulas = {
    "negative": _OF_FLOATS["negative"],
    "absolute": lambda x: _apply("maximum", x, _apply("negative", x)),
    "sign": lambda x: _apply("maximum", _apply("minimum", x, 1), -1),
    "bitwise_xor": _exclusive_or,
    "floor_divide": partial(_by_power_of_two, "right_shift", lambda exponent: exponent),
    "remainder": partial(_by_power_of_two, "bitwise_and", lambda exponent: 2**exponent - 1),
    **{name: partial(_shift, name) for name in ("left_shift", "right_shift")},
}
_OF_TRUTHS: _Formulas = {
    "bitwise_xor": _exclusive_or,
    "not_equal": _exclusive_or,
    "equal": lambda a, b: _apply("not", _exclusive_or(a, b)),
    "less": lambda a, b: _apply("and", _apply("not", a), b),
    "less_equal": lambda a, b: _apply("or", _apply("not", a), b),
    "maximum": lambda a, b: _apply("or", a, b),
    "minimum": lambda a, b: _apply("and", a, b),
    "select": lambda c, a, b: _apply("or", _apply("and", c, a), _apply("and", _apply("not", c), b)),
}
_BY_KIND = {"f": _OF_FLOATS, "i": _OF_INTEGERS, "b": _OF_TRUTHS}


def expanded(operation: Op) -> Expr | None:
    """What stands for an operation; None if it has no formula."""
    name, args = operation.name, operation.args
    formula = _BY_KIND.get(args[-1].type.kind, {}).get(name)
    return formula(*args) if formula else None


def within_integers(value: Expr, bits: int) -> Expr:
    """The device saturates and makes NaN zero. NumPy gives the most negative integer."""
    limit = 2.0 ** (bits - 1)
    return _where(_apply("less", _apply("absolute", value), limit), value, -limit)


def wrapped(value: Expr, type: ScalarType) -> Expr:
    """An integer within the range of a shorter type. NumPy wraps, where the device saturates."""
    low, high = type.limits
    if not low:
        return _apply("bitwise_and", value, high)
    return _apply("add", _apply("bitwise_and", _apply("add", value, -low), high - low), low)

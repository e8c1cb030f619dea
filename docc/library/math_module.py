"""The `math` and `cmath` modules, which raise where NumPy's functions give NaN or infinity."""

import cmath
import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from docc.library import host
from docc.library.context import Context
from docc.library.conversions import TOO_LARGE, as_int, in_64_bits, literal, truncate
from docc.library.table import composite, primitive, register
from docc.library.values import NdArray, Value, lift, python_type
from docc.sdfg import ops
from docc.sdfg.expr import ONE, ZERO, Const, Expr, Op, const
from docc.sdfg.types import COMPLEX, FLOAT, HANDLE, INT, PY_BOOL, ScalarType

_DOMAIN, _RANGE = "math domain error", "math range error"
_NOUGHT, _UNIT, _INFINITY = const(0.0), const(1.0), const(math.inf)


def as_number(b: Context, value: Value, type: ScalarType = FLOAT) -> Expr:
    """An argument as a Python float or complex."""
    if isinstance(value, NdArray) and not value.rank:
        value = b.define(value.first)
    if (
        not isinstance(value, Expr)
        or value.type is HANDLE
        or (value.type is COMPLEX and type is FLOAT)
    ):
        b.fail(TypeError, f"must be real number, not {python_type(value).__name__}")
    if isinstance(value, Const) and value.type is INT:
        return ops.cast(_folded(b, float, value), type)
    return b.compact(ops.cast(value, type))


def _folded(b: Context, function: Callable[..., Any], *args: Const) -> Any:
    try:
        return lift(function(*(arg.scalar for arg in args)))
    except (ArithmeticError, TypeError, ValueError) as error:
        b.fail(type(error), literal(str(error)))


def _entry(function: Callable[..., Any], *samples: str) -> Callable[[Callable[..., Value]], None]:
    """Register a function that Python itself evaluates where its arguments are constants."""

    def add(implementation: Callable[..., Value]) -> None:
        def apply(b: Context, *args: Value) -> Value:
            if all(isinstance(arg, Const) for arg in args):
                return _folded(b, function, *args)
            try:  # Python knows how many arguments it takes.
                function(*[1] * len(args))
            except TypeError as error:
                b.fail(TypeError, literal(str(error)))
            except (ValueError, ArithmeticError):
                pass
            return implementation(b, *args)

        primitive(function, samples=samples)(apply)

    return add


def _real(name: str, *args: Expr) -> Expr:
    return ops.apply(name, args, FLOAT)


def _is(name: str, value: Expr) -> Expr:
    if isinstance(value, Const):
        return const(getattr(cmath, name)(value.value))
    return Op(name, [value], PY_BOOL)


def _refuse_if(b: Context, *conditions: Expr, error: type[Exception] = ValueError) -> None:
    message = _DOMAIN if error is ValueError else _RANGE
    b.check(ops.negate(ops.all_of(conditions)), error, message)


def _in_range(b: Context, result: Expr, *args: Expr) -> Expr:
    result = b.define(result)
    _refuse_if(b, _is("isinf", result), *(_is("isfinite", x) for x in args), error=OverflowError)
    return result


def _is_pole_of_gamma(x: Expr) -> Expr:
    return ops.all_of([ops.less_equal(x, _NOUGHT), ops.equal(_real("floor", x), x)])


#: For each function of one float, the arguments that are outside its domain.
_OUTSIDE: dict[str, Callable[[Expr], Expr]] = {
    **dict.fromkeys(("sin", "cos", "tan"), partial(_is, "isinf")),
    **dict.fromkeys(("asin", "acos"), lambda x: ops.less(_UNIT, _real("absolute", x))),
    **dict.fromkeys(("log", "log2", "log10"), lambda x: ops.less_equal(x, _NOUGHT)),
    "sqrt": lambda x: ops.less(x, _NOUGHT),
    "log1p": lambda x: ops.less_equal(x, const(-1.0)),
    "acosh": lambda x: ops.less(x, _UNIT),
    "atanh": lambda x: ops.less_equal(_UNIT, _real("absolute", x)),
    "gamma": _is_pole_of_gamma,
    "lgamma": lambda x: ops.all_of([_is_pole_of_gamma(x), _is("isfinite", x)]),
}
_MAY_OVERFLOW = ("exp", "exp2", "expm1", "sinh", "cosh", "gamma", "lgamma")
_TOTAL = ("atan", "asinh", "tanh", "cbrt", "erf", "erfc", "fabs")
_INVERSES = ("asin", "acos", "atan", "asinh", "acosh", "atanh")
_OPERATIONS = {
    **{name: f"arc{name[1:]}" for name in _INVERSES},
    **{"fabs": "absolute", "gamma": "python::gamma", "lgamma": "python::lgamma"},
}


def _unary(name: str, b: Context, value: Value) -> Expr:
    x = as_number(b, value)
    if name in _OUTSIDE:
        _refuse_if(b, _OUTSIDE[name](x))
    result = _real(_OPERATIONS.get(name, name), x)
    return _in_range(b, result, x) if name in _MAY_OVERFLOW else b.compact(result)


def _sample(module: str, name: str, argument: str) -> str:
    return f"{module}.{name}({argument})"


for _name in dict.fromkeys((*_OUTSIDE, *_MAY_OVERFLOW, *_TOTAL)):
    if _name != "log":
        _argument = "s" if _name == "acosh" else "s / 2"
        _entry(getattr(math, _name), _sample("math", _name, _argument))(partial(_unary, _name))


@_entry(math.log, "math.log(s)", "math.log(y[0], n)")
def _log(b: Context, x: Value, base: Value = None) -> Expr:
    result = _unary("log", b, x)
    if base is None:
        return result
    divisor = b.compact(_unary("log", b, base))
    b.check(ops.truth(divisor), ZeroDivisionError, "float division by zero")
    return _real("divide", result, divisor)


def _scaled(factor: float, b: Context, x: Value) -> Expr:
    return _real("multiply", as_number(b, x), const(factor))


_entry(math.degrees, "math.degrees(s)")(partial(_scaled, 180 / math.pi))
_entry(math.radians, "math.radians(s)")(partial(_scaled, math.pi / 180))


def to_whole(name: str, b: Context, value: Value) -> Expr:
    """Round to a Python int by the given operation."""
    if isinstance(value, Expr) and value.type.kind in "biu":
        return ops.cast(value, INT) if value.type.weak else _through_float(name, b, value)
    return _through_float(name, b, value)


def _through_float(name: str, b: Context, value: Value) -> Expr:
    return truncate(b, b.define(_real(name, as_number(b, value))))


def _truncated(b: Context, value: Value) -> Expr:
    if not hasattr(python_type(value), "__trunc__"):
        b.fail(TypeError, f"type {python_type(value).__name__} doesn't define __trunc__ method")
    return to_whole("trunc", b, value)


_entry(math.floor, "math.floor(-s)", "math.floor(n)")(partial(to_whole, "floor"))
_entry(math.ceil, "math.ceil(x[0])", "math.ceil(k[0])")(partial(to_whole, "ceil"))
_entry(math.trunc, "math.trunc(-s)")(_truncated)


def _test(name: str, type: ScalarType, b: Context, value: Value) -> Expr:
    return _is(name, as_number(b, value, type))


for _name in ("isnan", "isinf", "isfinite"):
    _entry(getattr(math, _name), _sample("math", _name, "s"))(partial(_test, _name, FLOAT))
    _entry(getattr(cmath, _name), _sample("cmath", _name, "z[0]"))(partial(_test, _name, COMPLEX))


def _binary(name: str, b: Context, x: Value, y: Value) -> Expr:
    return b.compact(_real(name, as_number(b, x), as_number(b, y)))


_entry(math.atan2, "math.atan2(s, -n)")(partial(_binary, "arctan2"))
_entry(math.copysign, "math.copysign(n, -s)")(partial(_binary, "copysign"))
_entry(math.nextafter, "math.nextafter(s, n) - s")(partial(_binary, "nextafter"))


def _modulo(name: str, b: Context, left: Value, right: Value) -> Expr:
    x, y = as_number(b, left), as_number(b, right)
    undefined = ops.any_of([_is("isinf", x), ops.equal(y, _NOUGHT)])
    _refuse_if(b, undefined, ops.equal(x, x), ops.equal(y, y))
    return _real(name, x, y)


_entry(math.fmod, "math.fmod(-n, 2)")(partial(_modulo, "fmod"))
_entry(math.remainder, "math.remainder(n, 2)")(partial(_modulo, "python::remainder"))


@_entry(math.pow, "math.pow(s, n)", "math.pow(n, -s)")
def _pow(b: Context, base: Value, exponent: Value) -> Expr:
    x, y = as_number(b, base), as_number(b, exponent)
    whole = isinstance(exponent, Expr) and exponent.type.kind in "biu"
    if not whole:
        _refuse_if(b, ops.less(x, _NOUGHT), _is("isfinite", x), ops.less(_real("floor", y), y))
    _refuse_if(b, ops.equal(x, _NOUGHT), ops.less(y, _NOUGHT), _is("isfinite", y))
    return _in_range(b, _real("power", x, y), x, y)


@_entry(math.hypot, "math.hypot(s, n)", "math.hypot(-s)", "math.hypot(s, n, x[0])")
def _hypot(b: Context, *coordinates: Value) -> Expr:
    sizes = [_real("absolute", as_number(b, value)) for value in coordinates]
    return b.compact(reduce(partial(_real, "hypot"), sizes))


@_entry(math.ldexp, "math.ldexp(s, n)")
def _ldexp(b: Context, value: Value, exponent: Value) -> Expr:
    x = as_number(b, value)
    if not issubclass(python_type(exponent), int):
        b.fail(TypeError, "Expected an int as second argument to ldexp.")
    return _in_range(b, _real("ldexp", x, in_64_bits(b, as_int(b, exponent))), x)


@_entry(math.frexp, "math.frexp(s * 9)")
def _frexp(b: Context, value: Value) -> tuple[Expr, Expr]:
    x = as_number(b, value)
    exponent = b.define(Op("python::exponent", [x], INT))
    return _real("ldexp", x, -exponent), exponent


@_entry(math.modf, "math.modf(-s)")
def _modf(b: Context, value: Value) -> tuple[Expr, Expr]:
    x = as_number(b, value)
    whole = _real("trunc", x)
    fraction = ops.select(_is("isinf", x), _NOUGHT, _real("subtract", x, whole))
    return _real("copysign", fraction, x), whole


@_entry(math.ulp, "math.ulp(s) * 2**52")
def _ulp(b: Context, value: Value) -> Expr:
    x = b.define(_real("absolute", as_number(b, value)))
    above = b.define(_real("nextafter", x, _INFINITY))
    gaps = _real("subtract", x, _real("nextafter", x, _NOUGHT)), _real("subtract", above, x)
    return ops.select(_is("isfinite", x), ops.select(_is("isinf", above), *gaps), x)


def _natural(b: Context, value: Value) -> Expr:
    number = in_64_bits(b, as_int(b, value))
    b.check(ops.less_equal(0, number), ValueError, "the argument must not be negative")
    return number


def _count(b: Context, name: str, *args: Expr) -> Expr:
    """An operation on ints whose result is negative only where it has overflowed."""
    result = b.define(Op(name, args, INT))
    b.check(ops.less_equal(0, result), OverflowError, TOO_LARGE)
    return result


@_entry(math.isqrt, "math.isqrt(n * 27)")
def _isqrt(b: Context, n: Value) -> Expr:
    return _count(b, "python::isqrt", _natural(b, n))


def _perm(b: Context, n: Value, k: Value = None) -> Expr:
    return _count(b, "python::perm", _natural(b, n), _natural(b, n if k is None else k))


_entry(math.perm, "math.perm(n + 4, 2)")(_perm)
_entry(math.factorial, "math.factorial(n)")(_perm)


@_entry(math.comb, "math.comb(n * 20, 29)", "math.comb(n, 4)")
def _comb(b: Context, n: Value, k: Value) -> Expr:
    return _count(b, "python::comb", _natural(b, n), _natural(b, k))


@_entry(math.gcd, "math.gcd(n * 4, -18, k[3])")
def _gcd(b: Context, *integers: Value) -> Expr:
    result: Expr = ZERO
    for value in integers:
        result = _count(b, "gcd", result, in_64_bits(b, as_int(b, value)))
    return result


def _least_multiple(one: Value, other: Value) -> Value:
    return abs(one // math.gcd(one, other) * other) if one and other else 0


@_entry(math.lcm, "math.lcm(n * 4, -18)")
def _lcm(b: Context, *integers: Value) -> Value:
    return reduce(partial(b.call, _least_multiple), [as_int(b, value) for value in integers], ONE)


def _close(x: Value, y: Value, rel_tol: Value, abs_tol: Value) -> Value:
    if rel_tol < 0 or abs_tol < 0:
        raise ValueError("tolerances must be non-negative")
    if x == y or cmath.isinf(x) or cmath.isinf(y):
        return x == y
    gap = abs(x - y)
    return gap <= rel_tol * abs(x) or gap <= rel_tol * abs(y) or gap <= abs_tol


def _isclose(
    type: ScalarType,
    context: Context,
    /,
    a: Value,
    b: Value,
    *,
    rel_tol: Value = 1e-9,
    abs_tol: Value = 0.0,
) -> Value:
    tolerances = [as_number(context, lift(value)) for value in (rel_tol, abs_tol)]
    return context.call(_close, *(as_number(context, v, type) for v in (a, b)), *tolerances)


primitive(math.isclose, samples=["math.isclose(s, 1.4, abs_tol=0.2)", "math.isclose(s, n)"])(
    partial(_isclose, FLOAT)
)
primitive(cmath.isclose, samples=["cmath.isclose(z[0], z[1], rel_tol=s)"])(
    partial(_isclose, COMPLEX)
)


@composite(math.prod, samples=["math.prod(m.shape)", "math.prod(x, start=n)"])
def prod(iterable: Value, /, *, start: Value = 1) -> Value:
    for item in iterable:
        start = start * item
    return start


@composite(math.dist, samples=["math.dist(x, y)", "math.dist((s, 1), (n, 2))"])
def dist(p: Value, q: Value, /) -> Value:
    if len(p) != len(q):
        raise ValueError("both points must have the same number of dimensions")
    length = 0.0
    for one, other in zip(p, q, strict=False):
        length = math.hypot(length, float(one) - float(other))
    return length


def fsum(b: Context, iterable: Value, /) -> Value:
    items = iterable if isinstance(iterable, NdArray) else b.call(list, iterable)
    return host.call(b, math.fsum, [items], {}, [FLOAT])[0]


register("host", [math.fsum], ["math.fsum(x)", "math.fsum((1e100, s, -1e100))"])(fsum)


def _on_complex(name: str, b: Context, value: Value) -> Expr:
    z = as_number(b, value, COMPLEX)
    result = b.define(ops.apply(_OPERATIONS.get(name, name), [z], COMPLEX))
    parts = [_real(part, z) for part in ("real", "imag")]
    if name in ("log", "log10", "atan", "atanh"):
        _refuse_if(b, _is("isinf", result), _is("isfinite", z))
    elif name in ("exp", "sin", "cos", "tan", "sinh", "cosh", "tanh"):
        _refuse_if(b, _is("isnan", result), *(ops.equal(part, part) for part in parts))
        _refuse_if(b, _is("isinf", result), _is("isfinite", z), error=OverflowError)
    return result


for _name in (*_INVERSES, "sqrt", "exp", "log10", "sin", "cos", "tan", "sinh", "cosh", "tanh"):
    _entry(getattr(cmath, _name), _sample("cmath", _name, "z[0]"))(partial(_on_complex, _name))


@_entry(cmath.log, "cmath.log(-s)", "cmath.log(z[0], n)")
def _complex_log(b: Context, z: Value, base: Value = None) -> Expr:
    if base is None:
        return _on_complex("log", b, z)
    result = _on_complex("log", b, z)
    divisor = b.define(ops.apply("log", [as_number(b, base, COMPLEX)], COMPLEX))
    _refuse_if(b, ops.negate(ops.truth(divisor)))
    return ops.apply("divide", [result, divisor], COMPLEX)


def _phase(b: Context, value: Value) -> Expr:
    z = as_number(b, value, COMPLEX)
    return _real("arctan2", _real("imag", z), _real("real", z))


_entry(cmath.phase, "cmath.phase(z[0])")(_phase)


@_entry(cmath.polar, "cmath.polar(z[0])")
def _polar(b: Context, value: Value) -> tuple[Expr, Expr]:
    z = as_number(b, value, COMPLEX)
    return _in_range(b, _real("absolute", z), z), _phase(b, z)


@_entry(cmath.rect, "cmath.rect(n, s)")
def _rect(b: Context, radius: Value, angle: Value) -> Expr:
    r, phi = as_number(b, radius), as_number(b, angle)
    _refuse_if(b, _is("isinf", phi), ops.less(_NOUGHT, _real("absolute", r)))
    # A radius of zero or infinity must not be multiplied into NaN.
    at_origin = ops.all_of([ops.equal(r, _NOUGHT), ops.negate(_is("isfinite", phi))])
    unbounded = ops.all_of([_is("isinf", r), _is("isnan", phi)])
    real, imaginary = (_real("multiply", r, _real(name, phi)) for name in ("cos", "sin"))
    flat = ops.all_of([ops.equal(phi, _NOUGHT), ops.negate(_is("isfinite", r))])
    on_axis = _real("multiply", _real("copysign", _UNIT, r), phi)
    parts = [
        ops.select(ops.any_of([at_origin, unbounded]), _real("absolute", r), real),
        ops.select(at_origin, _NOUGHT, ops.select(flat, on_axis, imaginary)),
    ]
    return b.define(Op("make_complex", parts, COMPLEX))

"""The built-ins and methods that work on single numbers."""

import operator
from functools import partial

import numpy as np

from docc.errors import CompileError
from docc.library.context import Context
from docc.library.conversions import as_int, in_64_bits, literal
from docc.library.math_module import as_number, to_whole
from docc.library.table import composite, method, primitive
from docc.library.values import NdArray, Value, lift, python_type
from docc.sdfg import ops
from docc.sdfg.expr import ZERO, Const, Expr, Op, const, product
from docc.sdfg.types import COMPLEX, FLOAT, INT, PY_BOOL, TYPES

_PYTHON_TYPE = {"b": PY_BOOL, "i": INT, "u": INT, "f": FLOAT, "c": COMPLEX}


def _to_multiple(number: Value, unit: Value) -> Value:
    """The nearest multiple of an even unit; the even one in a tie."""
    count, rest = divmod(number, unit)
    return (count + (rest > unit // 2 or (rest == unit // 2 and count % 2 == 1))) * unit


@primitive(round, samples=["round(s)", "round(x[0], 2)", "round(s / 7, n)", "round(n * 5, -1)"])
def round_function(b: Context, number: Value, ndigits: Value = None) -> Value:
    if not isinstance(number, Expr) or not hasattr(python_type(number), "__round__"):
        b.fail(TypeError, f"type {python_type(number).__name__} doesn't define __round__ method")
    if ndigits is None:
        return as_int(b, number) if number.type.is_integer else to_whole("rint", b, number)
    digits = in_64_bits(b, as_int(b, ndigits))
    if not number.type.weak:
        return b.call(np.round, number, digits)
    if number.type is FLOAT:
        if isinstance(number, Const) and isinstance(digits, Const):
            return const(round(number.value, digits.value))
        result = b.define(Op("python::round", [number, digits], FLOAT))
        kept = [Op("isfinite", [result], PY_BOOL), ops.negate(Op("isfinite", [number], PY_BOOL))]
        b.check(ops.any_of(kept), OverflowError, "rounded value too large to represent")
        return result
    places = b.constant(digits, "ndigits")
    whole = ops.cast(number, INT)
    return whole if places >= 0 else b.call(_to_multiple, whole, 10 ** min(-places, 20))


@composite(divmod, samples=["divmod(-7, n)", "divmod(s, 0.4)", "divmod(k, 3)"])
def divmod_function(x: Value, y: Value, /) -> Value:
    return x // y, x % y


@primitive(pow, samples=["pow(s, 2)", "pow(n, 10**12, 10**18 + 9)", "pow(n, -1, -7)"])
def pow_function(b: Context, base: Value, exp: Value, mod: Value = None) -> Value:
    if mod is None:
        return b.call(operator.pow, base, exp)
    if not all(issubclass(python_type(value), int) for value in (base, exp, mod)):
        b.fail(TypeError, "pow() 3rd argument not allowed unless all arguments are integers")
    base, exp, mod = (in_64_bits(b, as_int(b, value)) for value in (base, exp, mod))
    b.check(ops.not_equal(mod, 0), ValueError, "pow() 3rd argument cannot be 0")
    invertible = ops.any_of([ops.less_equal(0, exp), ops.equal(Op("gcd", [base, mod], INT), 1)])
    b.check(invertible, ValueError, "base is not invertible for the given modulus")
    return b.define(Op("python::power_modulo", [base, exp, mod], INT))


@primitive(complex, samples=["complex(s, n)", "complex(z[0], z[1])", "complex(n)", "complex('2j')"])
def complex_function(b: Context, real: Value = ZERO, imag: Value = None) -> Value:
    if isinstance(real, str) and imag is None:
        try:
            return const(complex(real))
        except ValueError as error:
            b.fail(ValueError, literal(str(error)))
    first = as_number(b, real, COMPLEX)
    if imag is None:
        return first
    second = as_number(b, imag, COMPLEX)

    def part(name: str, given: Value, number: Expr) -> Expr:
        plain = name == "real" and given.type.kind != "c"
        return as_number(b, given) if plain else ops.apply(name, [number], FLOAT)

    x, y = part("real", real, first), part("real", imag, second)
    if imag.type.kind == "c":
        x = ops.apply("subtract", [x, part("imag", imag, second)], FLOAT)
    if real.type.kind == "c":
        y = ops.apply("add", [y, part("imag", real, first)], FLOAT)
    if isinstance(x, Const) and isinstance(y, Const):
        return const(complex(x.value, y.value))
    return b.compact(Op("make_complex", [x, y], COMPLEX))


def to_python(b: Context, value: Expr) -> Expr:
    """`value.item()`."""
    return (
        as_int(b, value)
        if value.type.is_integer
        else ops.cast(value, _PYTHON_TYPE[value.type.kind])
    )


@primitive(method("item"), samples=["x[:1].item()", "k[0].item()", "m.item(1, 2)", "m.T.item(7)"])
def item(b: Context, a: Expr | NdArray, *index: Value) -> Expr:
    if len(index) == 1 and isinstance(index[0], tuple):
        index = index[0]
    if isinstance(a, Expr) and not index:
        return to_python(b, a)
    array: NdArray = b.call(np.asarray, a)
    if not index:
        message = "can only convert an array of size 1 to a Python scalar"
        b.check(ops.equal(product(array.shape), 1), ValueError, message)
        return to_python(b, b.define(array.first))
    if len(index) == 1 and array.rank != 1:
        array = b.call(method("reshape"), array, -1)
    if len(index) != array.rank:
        b.fail(ValueError, "incorrect number of indices for array")
    return to_python(b, b.call(operator.getitem, array, tuple(as_int(b, i) for i in index)))


@primitive(method("bit_length", int), method("bit_length", bool), samples=["(-n).bit_length()"])
def bit_length(b: Context, number: Expr, /) -> Expr:
    if isinstance(number, Const):
        return const(number.value.bit_length())
    length = b.define(Op("python::bit_length", [ops.cast(number, INT)], INT))
    b.learn(ops.all_of([ops.less_equal(0, length), ops.less_equal(length, 64)]))
    return length


@primitive(method("bit_count"), samples=["(-n).bit_count()", "k[0].bit_count()"])
def bit_count(b: Context, number: Expr, /) -> Expr:
    if isinstance(number, Const):
        return const(number.value.bit_count())
    whole = ops.cast(number, INT) if number.type.weak else number
    return ops.cast(Op("bitwise_count", [whole], TYPES["uint8"]), INT)


@composite(method("is_integer"), samples=["s.is_integer()", "(x[0] * 0).is_integer()"])
def is_integer(number: Value, /) -> Value:
    return abs(float(number)) < np.inf and float(number) % 1.0 == 0.0


def _conjugate(b: Context, number: Expr, /) -> Expr:
    if number.type is COMPLEX:
        return ops.apply("conjugate", [number], COMPLEX)
    return ops.cast(number, INT) if number.type is PY_BOOL else number


primitive(
    *(method("conjugate", kind) for kind in (bool, int, float, complex)),
    samples=["complex(z[0]).conjugate()", "n.conjugate()"],
)(_conjugate)


@primitive(operator.index, samples=["operator.index(k[0])"])
def index_function(b: Context, value: Value, /) -> Expr:
    return as_int(b, value)


@composite(operator.not_, samples=["operator.not_(n)"])
def not_function(value: Value, /) -> Value:
    return not value


def _on_constants(function: Value, b: Context, *args: Value, **keywords: Value) -> Value:
    """A function without effects, which Python evaluates while compiling."""
    what = f"an argument of {function.__name__}()"
    given = [b.constant(arg, what) for arg in args]
    named = {name: b.constant(value, what) for name, value in keywords.items()}
    if not all(map(_is_plain, (*given, *named.values()))):
        raise CompileError(f"{what} must be a constant", "Call it outside the compiled function.")
    try:
        return lift(function(*given, **named))
    except (TypeError, ValueError, LookupError, OverflowError) as error:
        b.fail(type(error), literal(str(error)))


def _is_plain(value: Value) -> bool:
    if isinstance(value, tuple | list):
        return all(map(_is_plain, value))
    return value is None or isinstance(
        value, str | int | float | complex | np.generic | np.dtype | type
    )


_CONSTANT_SAMPLES = {
    **{repr: "'a'", format: "1.5, '.2f'", ord: "'a'", chr: "97", bin: "5", hex: "255", oct: "9"},
    issubclass: "bool, int",
}
for _function, _arguments in _CONSTANT_SAMPLES.items():
    _sample = f"{_function.__name__}({_arguments})"
    primitive(_function, samples=[_sample])(partial(_on_constants, _function))

_STRING_METHODS = {
    "": "lower upper title capitalize casefold strip lstrip rstrip split isdigit isalpha",
    "'a'": "startswith endswith find count partition removeprefix removesuffix join",
    "'a', 'b'": "replace",
}
for _arguments, _names in _STRING_METHODS.items():
    for _name in _names.split():
        _sample = f"'a Ba '.{_name}({_arguments})"
        primitive(method(_name, str), samples=[_sample])(
            partial(_on_constants, getattr(str, _name))
        )

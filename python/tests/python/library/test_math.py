"""`math`, `cmath` and the numeric built-ins at the edges of their domains."""

import cmath
import itertools
import math

import numpy as np
import pytest

import docc
from support.agreement import define

REALS = [0.0, -0.0, 0.5, 1.0, -1.0, 2.5, -3.0, 800.0, -1e308, math.inf, -math.inf, math.nan]
INTEGERS = [0, 1, -1, 2, 15, 25, -35, 12, 2**62 + 1]


def outcome(function, *args):
    try:
        result = function(*args)
    except (ValueError, ArithmeticError) as error:
        return type(error)
    return OverflowError if type(result) is int and abs(result) >= 2**63 else result


def differences(expressions, values, count, tolerance=1e-14):
    """One function holds all the expressions, as each compilation takes a while."""
    arms = "".join(f"    if which == {i}: return {i}, {e}\n" for i, e in enumerate(expressions))
    function = define(f"def f(which, {', '.join('xyz'[:count])}):\n{arms}")
    program = docc.program(function)
    for which, expression in enumerate(expressions):
        for args in itertools.product(values, repeat=count):
            wanted, found = (outcome(lambda f=f: f(which, *args)[1]) for f in (function, program))  # noqa: B023
            exact = isinstance(wanted, type | int)
            if type(wanted) is not type(found) or not (
                wanted == found if exact else np.allclose(found, wanted, tolerance, 0, True)
            ):
                yield expression, args, wanted, found


def test_functions_of_one_float():
    names = """sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp exp2 expm1 log log2
    log10 log1p sqrt cbrt erf erfc gamma lgamma floor ceil trunc frexp modf ulp isinf""".split()
    expressions = [f"math.{name}(x)" for name in names] + ["round(x)", "x.is_integer()"]
    assert not list(differences(expressions, REALS, 1))


def test_functions_of_two_floats():
    names = "pow fmod remainder atan2 hypot log isclose copysign".split()
    expressions = [f"math.{name}(x, y)" for name in names] + ["divmod(x, y)", "cmath.rect(x, y)"]
    assert not list(differences(expressions, REALS, 2, 1e-12))


def test_functions_of_a_complex():
    names = "sqrt exp log sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh polar".split()
    parts = [0.0, -0.0, 1.0, -2.5, 800.0]
    values = [complex(x, y) for x in parts for y in parts] + [cmath.infj, cmath.nanj]
    assert not list(differences([f"cmath.{name}(x)" for name in names], values, 1, 1e-12))


def test_functions_of_ints():
    expressions = [
        *("math.gcd(x, y)", "math.lcm(x, y)", "math.comb(x, y % 40)", "math.perm(x, y % 40)"),
        *("math.isqrt(x)", "pow(x, y, 91)", "pow(7, x, y)", "round(x, -1)", "x.bit_length()"),
    ]
    assert not list(differences(expressions, INTEGERS, 2))


@pytest.mark.parametrize("digits", [-310, -2, -1, 0, 1, 2, 17, 30])
def test_round_is_exact(digits):
    program = docc.program(lambda x, n: round(x, n))
    values = [2.675, 0.125, 0.375, 0.15, 0.25, -2.5, 25.0, 35.0, 995.0, 250.0001, 1e22, 1.5e-30]
    for x in [*values, *np.random.default_rng(0).normal(0, 300, 200).round(3).tolist()]:
        assert repr(program(x, digits)) == repr(round(x, digits))

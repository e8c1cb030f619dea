"""Arithmetic on Python's own numbers, and the exceptions that it raises."""

import itertools
import math

import pytest

import docc
from support.agreement import define
from support.lines import all_agree

VALUES = {
    "bool": [False, True],
    "int": [0, 1, -1, 2, -7, 7, 13],
    "float": [0.0, -0.0, 1.0, -2.0, 3.0, 1e308, 5e-324, math.inf, -math.inf, math.nan],
    "complex": [0j, 1 + 0j, -2.5 + 1j, 3j],
}
SIGNS = "+ - * / // % << >> & | ^ < <= == !=".split()
LOWEST, HIGHEST = -(2**63), 2**63 - 1
LARGE = [LOWEST, LOWEST + 1, -(2**32), -3, -1, 0, 1, 2, 63, 2**31, 2**53 + 1, HIGHEST]


def pairs(left, right):
    return [{"x": x, "y": y} for x in left for y in right]


@pytest.mark.parametrize(
    ("left", "right"),
    [
        pair if pair[0] == pair[1] else pytest.param(*pair, marks=pytest.mark.slow)
        for pair in itertools.product(VALUES, VALUES)
    ],
)
def test_operators(left, right):
    lines = [f"x {sign} y" for sign in SIGNS] + ["-x", "+x", "~x", "abs(x)", "not x"]
    lines += ["x ** 2", "x ** -1", "x ** 0", "abs(x) ** 0.5", "float(x)", "complex(x)"]
    # A negative base makes a fractional power complex.
    if "float" in (left, right) and "complex" not in (left, right):
        lines += ["abs(x) ** y", "x ** (y // 1)"]
    all_agree(lines, *pairs(VALUES[left], VALUES[right]))


def test_complex_powers():
    bases, exponents = [1 + 0j, -2.5 + 1j, 3j], [0j, 2 + 0j, -3 + 0j, 0.5 + 0j, 1 - 2j]
    all_agree(["x ** y", "x ** y.real", "abs(x) ** y"], *pairs(bases, exponents), ulps=16)
    all_agree(["x ** y"], *pairs([0j], exponents))


def test_ints_are_exact_or_overflow():
    lines = [f"x {sign} y" for sign in ("+", "-", "*", "//", "%", ">>", "&", "^")]
    lines += ["-x", "abs(x)", "~x", "x << (y & 127)", "x ** (y & 127)", "x * 3 - y", "x // -1"]
    for line in lines:
        function = define(f"def f(x, y): return {line}")
        program = docc.program(function)
        for x, y in itertools.product(LARGE, LARGE):
            try:
                wanted = function(x, y)
                steps = [wanted, x * 3] if "3" in line else [wanted]
                wanted = wanted if all(LOWEST <= v <= HIGHEST for v in steps) else OverflowError
            except (ZeroDivisionError, ValueError) as error:
                wanted = type(error)
            try:
                found = program(x, y)
            except (ArithmeticError, ValueError) as error:
                found = type(error)
            assert found == wanted, (line, x, y)


def test_large_ints_meet_floats_exactly():
    floats = [2.0**53, 2.0**63, -(2.0**63), 0.5, math.inf, math.nan]
    lines = ["x < y", "x == y", "y <= x", "x != y", "x + y", "x < 2**70", "y < 2**53 + 1"]
    all_agree(lines, *pairs(LARGE, floats), ulps=0)
    all_agree(["x / y"], *pairs(LARGE, LARGE), ulps=1)

"""Checks on floats that come from the arguments alone, which are made on entry."""

import math

import numpy as np
import pytest

import docc
from docc.sdfg import nodes as n
from docc.sdfg.expr import is_op
from docc.sdfg.traverse import walk
from support.agreement import agrees_at_sizes


def truncated(total, step):
    ratio = total / step
    return int(ratio)


def either_root(a, b):
    gap = a * a - b
    if gap >= 0:
        return math.sqrt(gap)
    return -math.sqrt(-gap)


@pytest.mark.parametrize("function", [truncated, either_root])
def test_a_check_that_is_not_reached_does_not_fail_the_precondition(function, own_cache):
    agrees_at_sizes(function, [(3.0, 2.0), (3.0, 20.0)])
    assert list(own_cache.cache.rglob("*.so")) and not list(own_cache.cache.rglob("checked"))
    agrees_at_sizes(function, [(math.nan, 1.0), (1e300, 1e-300), (1.0, 0.0)])


def test_a_check_on_a_computed_float_leaves_the_loop():
    def f(u, width):
        step = width * width + 1e-3 * width
        for i in range(len(u)):
            u[i] += 1 / step

    sdfg = docc.program(f).to_sdfg(np.ones(3), 2.0)
    assert not any(isinstance(node, n.Check) for node in walk(sdfg.body))
    agrees_at_sizes(f, [(np.ones(3), 2.0), (np.ones(3), 0.0), (np.ones(0), 0.0)])


def by_power(a, h):
    return a[int(h**3)]


def by_named_sum(a, h):
    place = h * 1.1 + 0.3
    return a[int(place)]


def under_a_power(a, h):
    return a[5] if h**3 >= 2.0 else a[0]


@pytest.mark.parametrize("function", [by_power, by_named_sum, under_a_power])
def test_no_subscript_relies_on_a_float_that_may_round_differently_on_entry(function):
    sdfg = docc.program(function).to_sdfg(np.ones(9), 1.5)
    for condition in sdfg.precondition:
        if any(variable.name == "a_size0" for variable in condition.variables):
            assert not any(part.type.kind == "f" for part in condition.walk())
    agrees_at_sizes(function, [(np.arange(9.0), h) for h in (1.0, 1.5, 30.0, -30.0)])


def test_the_precondition_may_call_what_the_body_no_longer_does():
    def f(h):
        unused = 1 / math.lgamma(h)  # noqa: F841
        return h

    sdfg = docc.program(f).to_sdfg(2.5)
    assert any(is_op(part, "python::lgamma") for c in sdfg.precondition for part in c.walk())
    agrees_at_sizes(f, [(2.5,), (2.0,), (0.0,)])

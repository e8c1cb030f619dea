import numpy as np

import docc
from docc.sdfg import nodes as n
from docc.sdfg.expr import is_op
from support.inspection import Optimised

SIMPLIFIED, OPTIMISED = "py3.1.pre-fusion", "py3.opt"
rng = np.random.default_rng(0)


def test_dead_arrays_go_but_their_checks_stay():
    def f(x, places):
        np.exp(x)[places]
        return x[0]

    result = Optimised(f, rng.random(9), np.array([1, 2]))
    assert not result.nodes(n.Allocate, SIMPLIFIED)
    assert result.nodes(n.Check, SIMPLIFIED)


def test_a_store_through_a_descriptor_is_not_dead():
    def f(x):
        x.reshape(-1)[3] = 7.0

    assert Optimised(f, rng.random((3, 3))).nodes(n.Assign)


def test_early_returns_of_a_helper_become_branches():
    def sign(value):
        if value < 0.5:
            return -1.0
        return 1.0

    def f(x):
        for i in range(len(x)):
            x[i] = sign(x[i])

    assert not Optimised(f, rng.random(99)).nodes(n.Exit | n.Block, SIMPLIFIED)


def test_a_break_stays():
    def f(x):
        for i in range(len(x)):
            if x[i] > 0.9:
                break
            x[i] = 0.0

    assert Optimised(f, rng.random(99)).nodes(n.Exit)


def test_copies_are_merged_unless_both_values_are_needed():
    def f(count):
        a, b, total = 0.0, 1.0, 0.0
        for _ in range(count):
            a, b = b, a + b
            total = total + a
        return a, b, total

    [loop] = Optimised(f, 20).nodes(n.Loop, SIMPLIFIED)
    assert len(loop.body) == 4


def test_a_load_is_not_forwarded_past_a_store():
    def f(x, i, j):
        x[i], x[j] = x[j], x[i]

    assert len(Optimised(f, rng.random(9), 2, 5).nodes(n.Assign, SIMPLIFIED)) > 2


def test_invariants_are_hoisted_and_repeats_are_named():
    def f(x, scale):
        for i in range(len(x)):
            x[i] = np.sin(x[i] + 1.0) ** 2 * np.exp(scale)

    result = Optimised(f, rng.random(9), 0.5)
    assert any("exp" in repr(node.value) for node in result.top_level(n.Assign, OPTIMISED))
    assert str(result.stages[OPTIMISED]).count("sin(") == 1


def test_a_load_is_not_hoisted_out_of_a_loop_that_changes_it():
    def f(x):
        for i in range(len(x)):
            x[i] = np.exp(x[0]) * 0.1

    assert not Optimised(f, rng.random(9)).top_level(n.Assign, OPTIMISED)


def test_only_fast_math_takes_a_division_out_of_a_loop():
    def f(x, y, step):
        return (x[1:] - x[:-1]) / (2 * step) + x[1:] / y[1:]

    def divisors(**options):
        result = Optimised(f, rng.random(9), rng.random(9), 0.3, **options)
        [loop] = result.nodes(n.Map, OPTIMISED)
        parts = {part for node in loop.body for part in node.value.walk()}
        return sorted(bool(part.args[1].loads) for part in parts if is_op(part, "divide"))

    assert divisors() == [False, True]
    assert divisors(math="fast") == [True]


def test_fast_math_keeps_the_divisions_that_change_and_that_round():
    def f(a):
        out = np.empty_like(a)
        for i in range(len(a)):
            for j in range(a.shape[1]):
                out[i, j] = a[i, j] / (j + 1)
        return out, np.round(a, 1)

    a = 9 * rng.random((9, 99))
    assert np.array_equal(docc.program(f, math="fast")(a), f(a))

"""Overlapping the steps of recurrences: panels, blocks for threads, wavefronts and early ends."""

import math

import numpy as np
import pytest

import docc
from docc.sdfg import nodes as n
from support.agreement import agrees_at_sizes, raises_alike
from support.inspection import Optimised

rng = np.random.default_rng(0)
SIZES = (0, 2, 15, 16, 17, 18, 33, 70)


def dominant(size):
    root = rng.random((size, size))
    return root @ root.T + size * np.eye(size)


def doolittle(a):
    for i in range(len(a)):
        for j in range(i):
            a[i, j] = (a[i, j] - a[i, :j] @ a[:j, j]) / a[j, j]
        a[i, i:] -= a[i, :i] @ a[:i, i:]


def upper_cholesky(a):
    upper = np.zeros_like(a)
    for column in range(len(a)):
        for row in range(column + 1):
            rest = a[row, column]
            for k in range(row):
                rest -= upper[k, row] * upper[k, column]
            upper[row, column] = math.sqrt(rest) if row == column else rest / upper[row, row]
    return upper


def ldl(a, d):
    for i in range(len(a)):
        for j in range(i):
            a[i, j] = (a[i, j] - np.sum(a[i, :j] * a[j, :j] * d[:j])) / d[j]
        d[i] = a[i, i] - np.sum(a[i, :i] ** 2 * d[:i])


@pytest.mark.parametrize("f", [doolittle, upper_cholesky, ldl])
def test_a_factorisation_solves_for_a_panel_of_rows(f):
    cases = [(dominant(size), np.zeros(size))[: f.__code__.co_argcount] for size in SIZES]
    result = Optimised(f, *cases[-1])
    assert result.fired("solve_in_panels")
    assert bool(result.nodes(n.MatMul)) == (f is not ldl)
    agrees_at_sizes(f, cases)


def test_a_factorisation_in_panels_keeps_the_sign_of_zero():
    a = np.full((70, 70), -0.0)
    a[rng.random(a.shape) < 0.02] = 0.0
    np.fill_diagonal(a, 4.0)
    assert docc.program(upper_cholesky)(a).tobytes() == upper_cholesky(a).tobytes()


def test_a_factorisation_in_panels_raises_as_python_does():
    a = dominant(40)
    a[30, 30] = -1
    raises_alike(ValueError, upper_cholesky, a)


def needs_the_row_above(a):
    for i in range(1, len(a)):
        for j in range(i):
            a[i, j] = (a[i - 1, j] - a[i, :j] @ a[j, :j]) / a[j, j]


def carries_a_scalar(a):
    scale = 1.0
    for i in range(len(a)):
        for j in range(i):
            a[i, j] = (a[i, j] - scale * (a[i, :j] @ a[j, :j])) / a[j, j]
        scale = 1 / a[i, i]


def reads_beyond_the_panel(a):
    for i in range(len(a)):
        for j in range(i):
            a[i, j] = (a[i, j + 1] - a[i, :j] @ a[j, :j]) / a[j, j]


def may_raise_between_rows(a):
    for i in range(len(a)):
        for j in range(i):
            a[i, j] = (a[i, j] - a[i, :j] @ a[j, :j]) / a[j, j]
        a[i, i] = math.sqrt(a[i, i] - a[i, :i] @ a[i, :i])


@pytest.mark.parametrize(
    "f", [needs_the_row_above, carries_a_scalar, reads_beyond_the_panel, may_raise_between_rows]
)
def test_rows_that_are_tied_together_are_not_solved_in_panels(f):
    assert not Optimised(f, dominant(40)).fired("solve_in_panels")


def alternates_between_planes(a, b, out):
    odd = False
    for i in range(len(a)):
        for j in range(i):
            a[i, j] = (a[i, j] - a[i, :j] @ a[j, :j]) / a[j, j]
        odd = not odd
        for j in range(len(a)):
            for k in range(i):
                out[i, j] += a[i, k] * b[int(odd), k, j]


def multiplies_by_a_new_matrix(a, b, out):
    for i in range(len(a)):
        for j in range(i):
            a[i, j] = (a[i, j] - a[i, :j] @ a[j, :j]) / a[j, j]
        own = np.zeros((len(a), len(a)))
        for j in range(len(a)):
            for k in range(i):
                out[i, j] += a[i, k] * own[k, j]
        own[-1, -1] = 1


@pytest.mark.parametrize("f", [alternates_between_planes, multiplies_by_a_new_matrix])
def test_a_matrix_that_each_row_chooses_is_not_multiplied_for_the_panel(f):
    result = Optimised(f, dominant(40), rng.random((2, 40, 40)), np.zeros((40, 40)))
    assert result.fired("solve_in_panels") and len(result.nodes(n.MatMul)) == 1


def forwards(matrix, x):
    for i in range(len(x)):
        x[i] = (x[i] - matrix[i, :i] @ x[:i]) / matrix[i, i]


def backwards(matrix, x):
    for i in range(len(x) - 1, -1, -1):
        x[i] = (x[i] - matrix[i + 1 :, i] @ x[i + 1 :]) / matrix[i, i]


@pytest.mark.parametrize("f", [forwards, backwards])
def test_threads_share_a_triangular_solve(f):
    cases = [(dominant(size), rng.random(size)) for size in (0, 2, 255, 256, 257, 700)]
    result = Optimised(f, *cases[-1])
    assert result.fired("look_ahead_on_threads") and result.fired("look_ahead")
    assert any(loop.threads for loop in result.nodes(n.Map))
    agrees_at_sizes(f, cases)


def test_a_recurrence_without_a_matrix_stays_on_one_thread():
    def f(x, weights):
        for i in range(1, len(x)):
            x[i] = weights[:i] @ x[:i] / i

    assert not Optimised(f, *rng.random((2, 300))).fired("look_ahead_on_threads")


def test_maps_along_a_row_join_its_recurrence_in_a_wavefront():
    def f(a, stop):
        for i in range(1, len(a) - 1):
            a[i, 1:-1] += a[i - 1, 2:] + a[i, 2:] + a[i + 1, :-2]
            for j in range(1, stop):
                a[i, j] = (a[i, j] + a[i, j - 1]) / 5

    assert Optimised(f, rng.random((11, 20)), 19).fired("skew_recurrences")
    widths = [(width, width - 1) for width in (3, 10, 11, 12, 13, 30)] + [(30, 30), (30, 12)]
    agrees_at_sizes(f, [(rng.random((11, width)), stop) for width, stop in widths])


def test_a_map_that_reads_behind_the_recurrence_does_not_join_it():
    def f(a):
        for i in range(1, len(a)):
            a[i, 1:] += a[i - 1, 1:] + a[i, :-1]
            for j in range(1, a.shape[1]):
                a[i, j] = (a[i, j] + a[i, j - 1]) / 5

    assert not Optimised(f, rng.random((11, 20))).fired("skew_recurrences")


def test_a_row_that_is_set_in_part_does_not_join_the_recurrence():
    def f(a):
        for i in range(1, len(a)):
            some = np.empty(a.shape[1])
            for j in range(1, a.shape[1]):
                if j % 3:
                    some[j] = np.exp(a[i - 1, j])
            for j in range(1, a.shape[1]):
                if j % 3:
                    a[i, j] = (some[j] + a[i, j - 1]) / 9

    assert not Optimised(f, rng.random((11, 20))).fired("skew_recurrences")


def test_masked_steps_end_when_no_element_is_active():
    def f(a, steps):
        x, taken = a.copy(), np.zeros(len(a), np.int64)
        for step in range(steps):
            active = np.abs(x * x - a) > 1e-9
            x[active] = (x[active] + a[active] / x[active]) / 2
            taken[active] = step
        return x, taken

    assert Optimised(f, 100 ** rng.random(70), 40).nodes(n.Exit)
    agrees_at_sizes(f, [(100 ** rng.random(size), steps) for size in (0, 33) for steps in (0, 3)])


def mask_follows_the_step(x, steps):
    for step in range(steps):
        active = x < step
        x[active] = x[active] * 0.5 + 3


def store_outside_the_mask(x, steps):
    for _ in range(steps):
        active = x > 9
        x[active] = x[active] * 0.5
        x += 1


def last_step_is_kept(x, steps):
    for i in range(len(x)):
        last = 0.0
        for step in range(steps):
            last = step * 0.5
            if x[i] > 1:
                x[i] *= 0.5
        x[i] += last


@pytest.mark.parametrize("f", [mask_follows_the_step, store_outside_the_mask, last_step_is_kept])
def test_steps_that_may_resume_all_run(f):
    result = Optimised(f, rng.random(70) + 4, 20)
    assert result.fired("sink_maps") and not result.nodes(n.Exit)

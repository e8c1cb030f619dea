"""Finding parallel work in loops that are not maps as they are written."""

import math

import numpy as np

from docc.sdfg import nodes as n
from support.agreement import agrees_at_sizes
from support.inspection import Optimised

rng = np.random.default_rng(0)
LENGTHS = (0, 2, 3, 127, 128, 129, 300)


def test_a_loop_that_leaves_its_last_values_is_a_map():
    def f(x, out):
        i, last = -1, 0.0
        for i in range(len(x) - 1, 0, -1):
            last = x[i] * 2
            out[i] = last + x[i - 1]
        return i, float(last)

    result = Optimised(f, rng.random(9), np.zeros(9))
    assert result.fired("peel_last_values") and result.nodes(n.Map, "py4.norm")
    agrees_at_sizes(f, [(rng.random(size), np.zeros(size)) for size in LENGTHS])


def test_a_value_that_only_some_iterations_leave_is_not_peeled():
    def f(x):
        found = -1
        for i in range(len(x)):
            if x[i] > 0.9:
                found = i
        return found

    assert not Optimised(f, rng.random(99)).fired("peel_last_values")


def test_independent_statements_leave_a_recurrence():
    def f(x, y, total):
        for i in range(1, len(x)):
            y[i] = np.exp(x[i])
            total[i] = total[i - 1] * 0.5 + y[i] + y[i - 1]

    result = Optimised(f, *rng.random((3, 9)))
    assert result.fired("distribute_loops") and result.nodes(n.Map, "py4.norm")
    agrees_at_sizes(f, [tuple(rng.random((3, size))) for size in LENGTHS])


def test_statements_that_feed_each_other_stay_together():
    def f(x, y):
        for i in range(len(x) - 2, -1, -1):
            y[i] = np.exp(-x[i + 1])
            x[i] = x[i + 1] * 0.5 + y[i]

    result = Optimised(f, *rng.random((2, 9)))
    assert not result.fired("distribute_loops") and not result.fired("precompute_strips")


def test_what_a_recurrence_takes_from_its_input_is_computed_ahead():
    def f(x, out):
        level = 0.0
        for i in range(len(x) - 1, -1, -1):
            level = 0.9 * level + math.log(x[i])
            out[i] = level

    assert Optimised(f, 1 + rng.random(9), np.zeros(9)).fired("precompute_strips")
    inputs = [1 + rng.random(size) for size in LENGTHS]
    inputs[-1][140] = -1.0
    agrees_at_sizes(f, [(x, np.zeros_like(x)) for x in inputs])


def test_a_gather_is_not_computed_ahead_of_its_check():
    def f(x, places, out):
        for i in range(1, len(out)):
            out[i] = out[i - 1] * 0.5 + np.sin(x[places[i]])

    assert not Optimised(f, rng.random(9), np.arange(9), np.zeros(9)).fired("precompute_strips")


def test_a_scatter_tests_its_indices_once():
    def f(places, grid):
        for p in range(len(places)):
            i, j = places[p, 0], places[p, 1]
            i, j = int(i), int(j)
            grid[i, j] += 1
            grid[i + 1, j] += 2
            grid[i, j - 1] += 4

    places = rng.integers(1, 4, (9, 2))
    assert Optimised(f, places, np.zeros((5, 5))).fired("split_usual_case")
    odd = [
        (0, 0),
        (-1, 2),
        (-5, -4),
        (-6, 1),
        (4, 1),
        (2, 5),
        (1, -5),
        (2**63 - 1, 1),
        (1, -(2**63)),
    ]
    agrees_at_sizes(f, [(np.vstack([places, one, places]), np.zeros((5, 5))) for one in odd])


def test_a_scatter_to_one_place_keeps_its_one_check():
    def f(places, counts):
        for place in places:
            counts[place] += 1

    assert not Optimised(f, np.arange(5), np.zeros(5)).fired("split_usual_case")


def test_distances_between_points_have_versions_for_few_coordinates():
    def f(points, centres):
        offset = points[:, None, :] - centres[None, :, :]
        weight = 1 / (1 + np.sum(offset**2, axis=2))
        return np.sum(weight[:, :, None] * offset, axis=1)

    assert Optimised(f, rng.random((9, 3)), rng.random((21, 3))).fired("version_short_axes")
    agrees_at_sizes(f, [(rng.random((9, d)), rng.random((37, d))) for d in (0, 2, 3, 4, 9)])


def test_a_product_of_rows_has_one_version():
    def f(a, b):
        return np.sum(a[:, None, :] * b[None, :, :], axis=2)

    a, b = rng.integers(9, size=(2, 9, 3))
    assert not Optimised(f, a, b).fired("version_short_axes")


def test_a_loop_that_sets_a_flag_is_a_map():
    def f(best, offers):
        changed = False
        for i in range(len(best)):
            if offers[i] < best[i]:
                best[i], changed = offers[i], True
        return changed

    assert Optimised(f, *rng.random((2, 9))).top_level(n.Map, "py4.norm")
    agrees_at_sizes(f, [(rng.random(n), rng.random(n) + d) for n in (0, 99999) for d in (0, 1)])

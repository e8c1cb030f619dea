"""Loops whose trip count does not fit in 64 bits, or only just does."""

import sys

import numpy as np
import pytest

from support.agreement import agrees_at_sizes
from support.inspection import Optimised

BIG = sys.maxsize


def decaying(first, end):
    level = 1.0
    for i in range(first, end):
        level = level * 0.5 + np.exp(-0.1 * i)
        if level < 1e-3:
            return i
    return -1


def decaying_backwards(first, end):
    level = 1.0
    for i in range(end, first, -1):
        level = level * 0.5 + np.exp(0.1 * i)
        if level < 1e-3:
            return i
    return 1


def growing(first, end):
    for i in range(first, end):
        total = 0.0
        for j in range(first, i):
            total += 1 / (20 + np.float64(i) + j)
        if total > 0.6:
            return i
    return -1


@pytest.mark.parametrize(
    ("function", "step", "ranges"),
    [
        (decaying, "precompute_strips", [(0, BIG), (-5, BIG)]),
        (decaying_backwards, "precompute_strips", [(-BIG, 0), (-BIG - 1, 5)]),
        (growing, "look_ahead", [(0, BIG), (-5, BIG)]),
    ],
)
def test_a_loop_that_is_left_early_may_have_no_end_to_speak_of(function, step, ranges):
    assert Optimised(function, 0, 9).fired(step)
    agrees_at_sizes(function, [*ranges, (BIG, -BIG), (3, 3)])


@pytest.mark.parametrize("target", ["sequential", "openmp"])
def test_a_map_from_a_huge_start_to_a_hugely_negative_stop_is_empty(target):
    def f(first, end):
        total = 0.0
        for i in range(first, end):
            total += i * 1e-19
        return total

    agrees_at_sizes(f, [(3, 90), (BIG, 40 - BIG), (BIG - 70, -BIG - 1)], target=target)

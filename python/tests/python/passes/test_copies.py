"""Copies and fills that shrink to their borders, or become swaps."""

import itertools

import numpy as np
import pytest

from support.agreement import agrees_at_sizes
from support.inspection import Optimised

rng = np.random.default_rng(0)


def grids():
    sizes = itertools.product([0, 2, 3, 4, 9], [2, 3, 8], [0, 1, 2, 5])
    return [(rng.integers(50, size=(rows, columns)), steps) for rows, columns, steps in sizes]


def filled(u, steps):
    out = np.zeros_like(u)
    out[2:-1, 1:] = u[3:, 1:] + u[:-3, :-1]
    return out


def copied(u, steps):
    for _ in range(steps):
        new = u.copy()
        new[1:-1, 1:-1] = (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:]) % 11
        u = new
    return u


@pytest.mark.parametrize("function", [filled, copied])
def test_an_interior_that_is_overwritten_is_not_stored_first(function):
    assert Optimised(function, rng.integers(50, size=(9, 8)), 3).fired("trim_overwritten")
    agrees_at_sizes(function, grids())


def added_to(u):
    out = np.ones_like(u)
    out[1:-1, 1:-1] += u[2:, 2:]
    return out


def stored_sometimes(u):
    out = np.zeros_like(u)
    for i in range(len(u)):
        for j in range(u.shape[1]):
            if u[i, j] > 20:
                out[i, j] = u[i, j]
    return out


def read_first(u):
    out = u.copy()
    u[0, :] = out[1, :]
    out[1:-1, 1:-1] = u[2:, 2:]
    return out


@pytest.mark.parametrize("function", [added_to, stored_sometimes, read_first])
def test_an_interior_that_may_be_seen_is_stored(function):
    assert not Optimised(function, rng.integers(50, size=(9, 8))).fired("trim_overwritten")


def test_a_fill_of_an_argument_is_whole_when_an_exception_follows():
    def f(u, v, place):
        u[:] = 7
        u[1:-1] = v[1:-1] + v[place[0]]

    agrees_at_sizes(f, [(np.zeros(9), np.ones(9), np.array([at, 0])) for at in (3, 99)])


def copied_back(u, steps):
    new = u.copy()
    for _ in range(steps):
        new[1:-1, 1:-1] = (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:]) % 11
        u[:] = new


def saved_first(u, steps):
    for _ in range(steps):
        old = u.copy()
        u[1:-1, 1:-1] = (old[2:, 1:-1] + old[:-2, 1:-1]) % 11
        u[1:-1, 0] = old[1:-1, -1] + old[2:, 1]


def until_settled(u, steps):
    new, count = np.zeros_like(u), 0
    while count < steps:
        new[1:-1, :] = (u[2:, :] + u[:-2, :]) // 2
        count += 1 + int(u[1, 0] == 0)
        u[:] = new
    return count


@pytest.mark.parametrize("function", [copied_back, saved_first, until_settled])
def test_a_copy_in_each_step_becomes_a_swap(function):
    assert Optimised(function, rng.integers(50, size=(9, 8)), 3).fired("swap_buffers")
    agrees_at_sizes(function, grids())


def both_kept(u, steps):
    new = u.copy()
    for _ in range(steps):
        new[1:-1, 1:-1] = (u[2:, 1:-1] + u[:-2, 1:-1]) % 11
        u[:] = new
    return new


def raising(u, steps):
    new = u.copy()
    for step in range(steps):
        new[1:-1, 1:-1] = (u[2:, 1:-1] + u[:-2, 1:-1]) % 11
        u[:] = new
        if step == 2:
            raise ValueError("enough")


@pytest.mark.parametrize("function", [both_kept, raising])
def test_a_copy_stays_where_a_swap_could_be_seen(function):
    assert not Optimised(function, rng.integers(50, size=(9, 8)), 1).fired("swap_buffers")
    agrees_at_sizes(function, grids())

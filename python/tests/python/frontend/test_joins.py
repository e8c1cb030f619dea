"""Variables where paths meet."""

import numpy as np
import pytest

import docc
from docc.tools.comparison import Outcome, outcome_differences
from support.agreement import agrees, agrees_on, raises_alike


def none_then_array(m, n):
    total = None
    for i in range(n):
        total = m[i] if total is None else total + m[i]
    return total


def scalar_then_array(m, n):
    total = 0
    for i in range(n):
        total += m[i]
    return total


def dtype_and_shape_change(m, n):
    a = np.arange(8)
    for _ in range(n):
        a = a[1:] / 2
    return a


def rank_changes(m, n):
    for _ in range(min(n, 2)):
        m = m.sum(axis=0)
    return m


def maybe_unbound(m, n):
    for i in range(n):
        if i == 1:
            found = m[i]
    return found, i


def closures_bind_late(m, n):
    scale = 1.0

    def scaled(v):
        return v * scale

    for i in range(n):
        scale = scaled(m[i, 0]) + 1.0
    return float(scaled(2.0))


def loop_else(m, n):
    for i in range(n):
        j = 0
        while (j := j + 1) < 3:
            if m[i, j] > 6:
                break
        else:
            continue
        break
    else:
        return -1, -1
    return i, j


def rotation_and_aliases(m, n):
    a, b, c = m[0], m[1], m[2].copy()
    previous, count = 0, 0
    for _ in range(n):
        kept = a
        a, b, c = b, c, a
        kept += b
        previous, count = count, count + 2
    return a + 0, b + 0, c + 0, previous, count


def kinds_rotate(m, n):
    a, b, c = None, "text", (n, m[0].copy())
    for _ in range(n):
        a, b, c = b, c, a
    return a, b, c


def list_changes_under_its_loop(m, n):
    items = [1, 2]
    for item in items:
        if item < n:
            items.append(item + 2)
    return items


def nonlocal_counter(m, n):
    count, total = 0, np.float64(0)

    def doubled():
        return 2 * count

    def add(value):
        nonlocal count, total
        if value > 7:
            return False
        count += 1
        total += value + doubled()
        return True

    for i in range(n):
        if add(m[i, 0]) and add(m[i, 2]):
            count += 10
    return count, total


@pytest.mark.parametrize(
    "function",
    [
        *(none_then_array, scalar_then_array, dtype_and_shape_change, rank_changes, maybe_unbound),
        *(closures_bind_late, loop_else, rotation_and_aliases, kinds_rotate),
        *(list_changes_under_its_loop, nonlocal_counter),
    ],
)
def test_every_trip_count(function):
    program = docc.program(function)
    for n in range(5):
        wanted, found = (
            Outcome.of(f, (np.arange(12.0).reshape(4, 3), n)) for f in (function, program)
        )
        assert not list(outcome_differences(wanted, found)), n


def mixed_in_a_loop(u, v, steps):
    for _ in range(steps):
        product = u * v
        u, v = u + product, v - product
    return u, v


def swapped_in_a_loop(old, new, steps):
    for _ in range(steps):
        new[1:-1] = old[:-2] + old[2:]
        old, new = new, old
    return old


def test_swapped_arrays_need_not_be_alike():
    def f(old, new, steps):
        for _ in range(steps):
            new[0] = old[-1] + len(new)
            old, new = new, old
        return old

    def read_only(steps):
        old = np.arange(4.0)
        old.flags.writeable = False
        return old, np.ones(4), steps

    agrees(f, np.arange(4.0), np.ones(7), 3)
    assert agrees_on(f, lambda: read_only(1))[1].error is None
    assert isinstance(agrees_on(f, lambda: read_only(2))[1].error, ValueError)


@pytest.mark.parametrize("function", [mixed_in_a_loop, swapped_in_a_loop])
def test_arrays_that_a_loop_carries_keep_their_own_sizes(function):
    raises_alike(ValueError, function, np.ones(9), np.ones(5), 2)
    agrees(function, np.ones(9), np.ones(5), 0)
    agrees(function, np.ones(9), np.ones(9), 3)

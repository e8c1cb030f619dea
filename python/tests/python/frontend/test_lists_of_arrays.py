"""Lists of run-time length whose items are arrays or lists."""

from collections import deque

import numpy as np
import pytest

import docc
from docc.sdfg.nodes import Return
from docc.sdfg.traverse import walk
from support.agreement import TARGETS, agrees, raises_alike

M = np.random.default_rng(1).standard_normal((5, 3))


@pytest.mark.parametrize("target", TARGETS)
def test_a_trajectory_is_collected(target):
    def f(x, n):
        states, copies, work = [x], [], x.copy()
        for _ in range(n):
            states.append(states[-1] + np.sin(states[-1]))
            work *= 2
            copies.append(work.copy())
        return np.array(states), np.stack(copies, axis=1), np.mean(copies, axis=0), copies

    agrees(f, M, 20, target=target)


def test_arrays_of_different_shapes_are_joined():
    def f(m, n):
        rows = [m[:i] for i in range(n)]
        columns = [m[:, 0] ** i for i in range(n)]
        joined = np.concatenate(rows), np.vstack(rows), np.hstack([row.T for row in rows])
        return joined, np.concatenate(rows, None), np.column_stack(columns), np.dstack(columns)

    agrees(f, M, 5)


def test_items_are_replaced_and_removed():
    def f(x, n):
        items = [x * 1, x[:2] * 2, x[:1] * 3]
        old = items[0]
        for i in range(n):
            old = items[i % 3]
            items[i % 3] = items[(i + 1) % 3] + old.sum()
        return items.pop(0), items, old

    agrees(f, M[0], 7)


def test_a_fixed_list_of_weights_is_updated_in_place():
    def f(m, n):
        weights = [m.copy(), m.T.copy()]
        for _ in range(n):
            for layer in reversed(range(len(weights))):
                weights[layer] -= 0.1 * weights[1 - layer].T
        return weights

    agrees(f, M, 3)


def test_rows_that_are_lists():
    def f(x):
        rows = []
        for v in x:
            if v > 0:
                rows.append([v, v * v])
        return np.array(rows), rows, rows[-1][1]

    agrees(f, M.ravel())


@pytest.mark.parametrize("join", [np.stack, np.concatenate])
@pytest.mark.parametrize("count", [0, 3])
def test_no_arrays_or_unequal_ones_raise(join, count):
    def f(m, n):
        parts = [m[:, :i] for i in range(n)]
        return join(parts)

    raises_alike(ValueError, f, M, count)


def changed_in_the_next_iteration(x, n):
    items = []
    for _ in range(n):
        x += 1
        items.append(x[1:])
    return np.array(items)


def changed_after_a_swap(x, n):
    items, old, new = [], x.copy(), x.copy()
    for _ in range(n):
        new[:] = old + 1
        old, new = new, old
        items.append(old)
    return np.array(items)


def changed_through_the_list(x, n):
    items = [x * i for i in range(n)]
    for item in items:
        item[0] = 0
    return items


def arranged_as_blocks(x, n):
    return np.block([x * i for i in range(n)])


def row_changed_later(x, n):
    items = []
    for i in range(n):
        row = [i, i]
        items.append(row)
        row[0] = 7
    return items


def row_changed_through_the_list(x, n):
    items = [[i, i] for i in range(n)]
    items[0][0] = 7
    return items


@pytest.mark.parametrize(
    "function",
    [
        changed_in_the_next_iteration,
        changed_after_a_swap,
        changed_through_the_list,
        arranged_as_blocks,
    ],
)
def test_refusals(function):
    with pytest.raises(docc.CompileError, match="list"):
        docc.program(function)(M.copy(), 4)


@pytest.mark.parametrize("function", [row_changed_later, row_changed_through_the_list])
def test_a_listed_list_is_changed(function):
    agrees(function, M, 4)


@pytest.mark.slow
def test_the_extents_that_all_items_have_stay_known():
    def f(points, count):
        centres, tails = [points[0]], []
        for i in range(count):
            centres.append(centres[-1] + points[i])
            tails.append(points[i:])
        return np.array(centres), tails[-1] + 1

    program = agrees(f, np.arange(12.0).reshape(4, 3), 3)
    sdfg = program.to_sdfg(np.ones((4, 3)), 3)
    *_, returned = (node for node in walk(sdfg.body) if isinstance(node, Return))
    stacked, tail = (view.axes for view in returned.value.items)
    assert stacked[1].extent is tail[1].extent is sdfg.parameters[0].shape[1]


def test_nothing_is_assumed_for_the_vector_that_no_rows_make(capsys):
    def f(points, labels):
        centres = np.array([points[labels == j].mean(axis=0) for j in range(labels.max() + 1)])
        return points - centres[labels]

    docc.program(f).explain(np.ones((4, 3)), np.array([0, 1, 1, 0]))
    assert "checked version" not in capsys.readouterr().out


def test_records_of_arrays_and_numbers():
    def f(m, n):
        steps, state = [], m[0]
        for i in range(n):
            state = np.tanh(state + m[i % len(m)])
            steps.append({"time": i / 2, "state": state, "parts": (state[:i] > 0, i)})
        steps[0] = steps[-1]
        steps.pop()
        return steps, sum(step["state"] for step in steps[::-1])

    agrees(f, M, 5)


@pytest.mark.slow
def test_a_deque_of_pairs_is_walked_backwards():
    def f(m, n):
        history = deque(maxlen=3)
        for i in range(n):
            history.append((m[0] * i, m[1] - i))
        pairs = zip(reversed(history), history, strict=True)
        return [s @ y for (s, _), (_, y) in pairs], np.array(history), np.hstack(list(history))

    agrees(f, M, 50)

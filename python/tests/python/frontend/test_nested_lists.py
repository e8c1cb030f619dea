"""Lists that are changed while they are items of a list of run-time length."""

import copy
from collections import defaultdict

import numpy as np
import pytest

import docc
from support.agreement import agrees_at_sizes

KEYS = [(np.array(values, np.int64),) for values in ([], [3, 1, 4, 1, 5, 0, 2, 6] * 5, [1, 1])]


def table(k):
    best = [[0] * (len(k) + 1) for _ in range(len(k) + 1)]
    for i, one in enumerate(k, 1):
        for j, other in enumerate(k[::-1], 1):
            skipped = max(best[i - 1][j], best[i][j - 1])
            best[i][j] = best[i - 1][j - 1] + 1 if one == other else skipped
    return best[-1][-1], np.array(best)


def one_row_many_times(k):
    row = [0.0, 0.0]
    grid = [row] * (len(k) + 1)
    grid.append([1.0, 2.0])
    for value in k:
        grid[value % len(grid)][0] += float(value)
    return row[0], grid


def grows_while_walked(k):
    lists = [[] for _ in range(len(k) + 7)]
    for place, value in enumerate(k):
        lists[value].append(place)
    longest = lists[0]
    for one in lists:
        if len(one) > len(longest):
            longest = one
    for place in longest:
        if place > 30:
            lists[1].append(place - 4)
    lists[1].extend(longest)
    return lists


def cells(k):
    found = defaultdict(list)
    for place, value in enumerate(k):
        found[int(value) % 3].append((place, 0.5))
    return found


def triangle(k):
    lines = [[1]]
    for _ in k:
        lines.append([1] + [a + b for a, b in zip(lines[-1], lines[-1][1:], strict=False)] + [1])
    return np.concatenate(lines)


def small_board(k):
    board = [[0] * 3 for _ in range(3)]
    for value in k:
        board[value % 3][value % 2] += 1
    return board


def cube(k):
    n = len(k) % 7
    points = [[[0, 1] for _ in range(n)] for _ in range(n)]
    for i in range(n):
        points[i][n - 1 - i][1] += i
    return points


@pytest.mark.parametrize(
    "function",
    [
        table,
        one_row_many_times,
        small_board,
        grows_while_walked,
        *(pytest.param(f, marks=pytest.mark.slow) for f in (cells, triangle, cube)),
    ],
)
def test_rows(function):
    agrees_at_sizes(function, KEYS)


def resized_under_enumerate(k):
    lists = [[1] for _ in k]
    for place, value in enumerate(lists[0]):
        lists[value].append(place)


def holds_arrays(k):
    lists = [[] for _ in k]
    lists[0].append(k)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (resized_under_enumerate, "changes its length"),
        (holds_arrays, "lists of arrays"),
        (lambda k: copy.deepcopy([list(k) for _ in k]), "row\\[:\\]"),
    ],
)
def test_refusals(function, reason):
    with pytest.raises(docc.CompileError, match=reason):
        docc.program(function).to_sdfg(np.arange(3))

"""The precondition implies the checks that it replaces, and ordinary arguments meet it."""

import copy

import numpy as np
import pytest

import docc
from docc.sdfg import nodes as n
from docc.sdfg.traverse import walk
from support.agreement import agrees

VALUES, FEW = np.arange(12.0) % 7, np.arange(4.0)
PLACES = np.array([0, 3, 1])


def after_a_host_call(x, y):
    both, total = np.concatenate((np.unique(x), y)), 0.0
    for i in range(len(x) - 2):
        total += both[i]
    return total


def slice_after_a_host_call(x, y):
    return np.concatenate((np.unique(x), y))[:9]


def selected_into_a_short_array(x, y):
    kept = x[x > 4]
    y[: len(kept)] = kept


def row_into_a_buffer(x, y, places):
    row = x[places[0] : places[1]]
    for i in range(len(row)):
        y[i] = row[i]


def longer_array_first(x, y, places):
    return x[places[1]] + y[places[1]] + sum(x[at] * y[at] for at in places)


def counted(x, y):
    at = 0
    for value in x:
        if value > 4:
            y[at] = x[at]
            at += 1


def halved(x, k):
    return x[k // 2]


def narrow_labels(y, labels):
    return y[labels], y[labels[0]], y[int(labels[1]) + 1]


@pytest.mark.parametrize(
    "function, arguments",
    [
        (after_a_host_call, (VALUES, FEW)),
        (slice_after_a_host_call, (VALUES, FEW)),
        (selected_into_a_short_array, (VALUES, FEW)),
        (row_into_a_buffer, (VALUES, FEW, PLACES)),
        (longer_array_first, (VALUES, FEW, PLACES)),
        (halved, (FEW, 0)),
        (counted, (VALUES, FEW)),
        (narrow_labels, (FEW, np.array([3, 1, 0], np.uint8))),
        (narrow_labels, (FEW, np.array([3, 1, 0], np.int16))),
    ],
)
def test_values_are_not_taken_at_extremes_that_they_do_not_reach(function, arguments, capsys):
    function(*copy.deepcopy(arguments))
    docc.program(function).explain(*arguments)
    text = capsys.readouterr().out
    assert function.__name__ in text and "checked version" not in text


def guarded(x, places, size):
    return sum(x[at] for at in places if 0 <= at < size)


def wrapped(x, places, size):
    return x[int(places[0]) % size] if size > 0 else 0.0


def masked(x, places, size):
    return x[int(places[0]) & 255]


def counted_by_hand(x, places, size):
    at = 0
    while at < size:
        x[at] = 0
        at += 1


@pytest.mark.parametrize("function", [guarded, wrapped, masked, counted_by_hand])
def test_a_limit_that_the_program_states_replaces_the_check(function):
    sdfg = docc.program(function).to_sdfg(VALUES, PLACES, 4)
    assert not [node for node in walk(sdfg.body) if isinstance(node, n.Check)]


def scaled_under_a_limit(x, k):
    total = 0.0
    for _ in range(k, 3):
        for _ in range(k):
            total += x[4 * k]
    if k > 0:
        total += 1 if k < len(x) else 2
    return total


def test_a_precondition_does_not_overflow_where_its_statement_is_skipped():
    agrees(scaled_under_a_limit, VALUES, 2**62)

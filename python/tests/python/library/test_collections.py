"""Heaps, deques, sets and dicts with run-time keys, through long runs of random operations."""

import heapq
from collections import defaultdict, deque

import numpy as np
import pytest

import docc
from support.agreement import agrees, raises_alike

#: Each row is an operation and its operand.
STEPS = np.random.default_rng(0).integers((0, -150), (8, 150), (3000, 2))


def heap(steps):
    items, taken = [], []
    for operation, value in steps:
        if operation < 5 or not items:
            heapq.heappush(items, (value % 7, value))
        else:
            taken.append(heapq.heappop(items))
    return items, taken


def queue(steps):
    items, window, taken = deque(), deque(maxlen=5), []
    for operation, value in steps:
        window.append(value)
        if operation < 3 or not items:
            items.append(value)
        elif operation < 4:
            items.appendleft(window[0])
        else:
            taken.append(items.pop() if operation == 4 else items.popleft())
    return items, window, taken, [place * value for place, value in enumerate(window)]


def members(steps):
    seen, sizes = set(), []
    for operation, value in steps:
        if operation < 5:
            seen.add((value, operation % 2))
        else:
            seen.discard((value, 0))
        sizes.append(len(seen) + ((int(value), 1) in seen))
    return sorted(seen), sizes


def table(steps):
    last, total = {}, 0
    for operation, value in steps:
        if operation < 5:
            last[value] = last.get(value, 0) + operation
        elif operation == 5 and value in last:
            del last[value]
        else:
            total += last.pop(value, 1)
    for key in last:
        last[key] += 1
    return list(last.items()), total, last


def histogram(steps):
    counts = defaultdict(int)
    for _, value in steps:
        counts[value << 40] += 1
    return counts, max(counts, key=counts.get)


@pytest.mark.slow
@pytest.mark.parametrize("function", [heap, queue, members, table, histogram])
def test_random_operations(function):
    agrees(function, STEPS)


def grown_dict(keys):
    found = {keys[0]: 1}
    for key in found:
        found[key + 1] = 2


def grown_deque(keys):
    items = deque(keys[:1])
    for item in items:
        items.append(item)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("exception", "function"),
    [
        (RuntimeError, grown_dict),
        (RuntimeError, grown_deque),
        (KeyError, lambda keys: {keys[0]: 1}[keys[1]]),
        (KeyError, lambda keys: {7: 1}[keys[1]]),
        (IndexError, lambda keys: deque(keys[:0]).popleft()),
    ],
)
def test_exceptions(exception, function):
    raises_alike(exception, function, np.arange(3))


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: list({1, int(x[0])}), "order"),
        (lambda x: sorted({1, int(x[0])}, key=abs), "order"),
        (lambda x: {x[0]}, "tuples of ints"),
        (lambda x: list(reversed({int(x[0]): 1})), "list first"),
    ],
)
def test_refusals(function, reason):
    with pytest.raises(docc.CompileError, match=reason):
        docc.program(function).to_sdfg(np.ones(3))


@pytest.mark.slow
def test_results_keep_their_own_types():
    agrees(lambda k, x: (deque(k), deque(x)), np.arange(2), np.ones(2))

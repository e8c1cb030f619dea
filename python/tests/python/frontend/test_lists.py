"""Lists, comprehensions and generator expressions."""

import numpy as np
import pytest

import docc
from support.agreement import TARGETS, agrees, agrees_at_sizes, raises_alike

X = np.random.default_rng(1).standard_normal(40)


@pytest.mark.parametrize("target", TARGETS)
def test_a_list_grows_and_shrinks(target):
    def f(x):
        stack, spans = [], []
        alias = spans
        for i in range(len(x)):
            while stack and x[stack[-1]] <= x[i]:
                stack.pop()
            alias.append(i - stack[-1] if stack else i + 1)
            stack.append(i)
        return spans, np.array(stack), x[stack], sum(spans), 3 in stack, stack[::-1]

    agrees(f, X, target=target)


def test_methods_and_operators():
    def f(n):
        counts = [0] * n
        for i in range(3 * n):
            counts[i * i % n] += 1
        counts.extend(counts)
        counts.insert(2, 77)
        counts.remove(0)
        del counts[1]
        first = counts.pop(0)
        counts += [5, 6]
        counts.reverse()
        ordered = sorted(counts, key=lambda v: -v)
        return counts + [first], ordered, counts == ordered, counts.count(6), max(counts)

    agrees(f, 7)


def test_tuples_as_items_and_a_list_that_grows_under_its_loop():
    def f(n):
        queue = [(0, 1.0)]
        for node, weight in queue:
            if 2 * node + 2 < n:
                queue.append((2 * node + 1, weight / 2))
                queue.append((2 * node + 2, weight / 4))
        return queue, np.array(queue)

    agrees(f, 30)


def test_a_variable_takes_new_lists_in_a_loop():
    def f(n):
        level, longest, row = [1], [], [1]
        while level:
            following = []
            for v in level:
                following += [w for w in (2 * v, 3 * v) if w < n]
            if len(level) > len(longest):
                longest = level.copy()
            level = following
            row = row + [len(level)]
        return longest, row

    agrees(f, 50)


def test_comprehensions():
    def f(x, n):
        return (
            sum(x[i] * x[j] for i in range(n) if i % 2 for j in range(i)),
            max((abs(v), i) for i, v in enumerate(x)),
            min((v for v in x if v > 9), default=None),
            [y for v in x if (y := v * 2) > 1],
            np.array([[i * j for j in range(n)] for i in range(n - 1)]),
            np.array([x[i : i + 3] * 2 for i in range(n)]),
            np.array(range(1, n)),
            np.zeros(tuple(size + 1 for size in x.shape)),
            np.array([i for i in range(n) if i > n]),
        )

    agrees(f, X, 5)


def test_stacking_a_comprehension_of_arrays():
    def f(x, n):
        columns = np.stack([x * i for i in range(n)], axis=1)
        return columns + 0, np.vstack([x.reshape(2, -1) + i for i in range(n)])

    agrees(f, X, 3)
    raises_alike(ValueError, f, X, 0)


def test_any_and_all_stop_early():
    def f(x):
        return any(x[i] > 0 for i in range(1000)), all(x[i] > 0 for i in range(1000))

    agrees(f, X)


def test_a_sum_over_a_generator_needs_no_list():
    def f(x):
        return sum(v * v for v in x if v > 0)

    assert "allocate" not in str(docc.program(f).to_sdfg(X))


def test_lists_of_arrays_and_of_a_needed_length_are_unrolled():
    def f(x, k):
        powers = []
        for i in range(12):
            powers.append(x * i)
        for _ in range(len(x)):
            powers[3] += 1
        return np.array(powers), x.reshape([1] * k + [-1])

    agrees(f, X, 2)


def test_pop_from_an_empty_list():
    def f(n):
        items = list(range(n))
        while True:
            items.pop()

    raises_alike(IndexError, f, 3)


def shared_after_a_branch(x):
    one, other = list(x), list(x)
    chosen = one if x[0] > 0 else other
    chosen.append(x[0])
    return one


def shared_across_iterations(x):
    current, best = list(x), list(x)
    for v in x:
        current.append(v)
        if v > 0:
            best = current
    return best


@pytest.mark.parametrize("function", [shared_after_a_branch, shared_across_iterations])
def test_a_list_with_two_names(function):
    agrees_at_sizes(function, [(X,), (-np.abs(X),), (np.abs(X),)])


def arrays_shared_after_a_branch(x):
    one, other = [x * v for v in x], [x + v for v in x]
    chosen = one if x[0] > 0 else other
    chosen.append(x)
    return one


def iterator_used_twice(x):
    pairs = enumerate(x)
    return sum(v for _, v in pairs) + sum(v for _, v in pairs)


def arrays_in_a_growing_list(x):
    rows = []
    for v in x:
        rows.append(x * v if v else x > v)
    return rows


def resized_under_enumerate(x):
    items = list(x)
    for _, v in enumerate(items):
        if v > 1:
            items.append(v / 2)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (arrays_shared_after_a_branch, "second name"),
        (iterator_used_twice, "used before"),
        (arrays_in_a_growing_list, "cannot hold"),
        (resized_under_enumerate, "changes its length"),
    ],
)
def test_refusals(function, reason):
    with pytest.raises(docc.CompileError, match=reason):
        docc.program(function).to_sdfg(X)


def test_a_list_that_was_passed_in_is_not_shortened():
    with pytest.raises(docc.CompileError, match="outside the function"):
        docc.program(lambda items: items.pop()).to_sdfg([1])


def test_slices_are_assigned_and_deleted():
    def f(n, i, j):
        tour, few = list(range(n)), [1.0, 2.0, 3.0]
        few[1:2] = few
        tour[i:j] = reversed(tour[i:j])
        tour[j:i] = [7, 8]
        del tour[:1]
        tour[::2] = [0] * 4
        return tour, few

    agrees_at_sizes(f, [(7, 2, 5), (6, -3, 99), (9, 4, 2), (2, 0, 1)])

import itertools
import math

import numpy as np
import pytest

import docc
from docc.sdfg import nodes as n
from support.agreement import raises_alike
from support.inspection import Optimised

NORMAL = "py4.norm"
rng = np.random.default_rng(0)


def test_a_loop_with_private_scalars_and_reductions_is_a_map():
    def f(x, out):
        total, count = 0.0, 0
        for i in range(len(x)):
            t = x[i] * 2.0
            out[i] = t
            if t > 1.0:
                total += t
                count += 1
        return total, count

    [loop] = Optimised(f, rng.random(99_999), np.empty(99_999)).nodes(n.Map, NORMAL)
    assert len(loop.reductions) == 2


def test_an_update_under_a_choice_is_a_reduction():
    def f(x):
        total, zero = np.float64(0), np.float64(-0.0)
        for i in range(len(x)):
            total = total + x[i] if x[i] < 2 else total
            zero = zero if x[i] >= 0 else zero + x[i]
        return total, np.signbit(zero)

    [loop] = Optimised(f, np.append(rng.random(999), np.inf)).nodes(n.Map, NORMAL)
    assert len(loop.reductions) == 2


def test_a_choice_that_reads_the_total_is_no_reduction():
    def f(x):
        total = np.float64(0)
        for i in range(len(x)):
            total = total + x[i] if total < 9 else total
        return total

    assert not Optimised(f, rng.random(999)).nodes(n.Map)


def test_a_recurrence_stays_in_order_and_the_remark_says_why():
    def f(a):
        for i in range(1, len(a)):
            a[i] = a[i - 1] * 0.5 + a[i]

    result = Optimised(f, rng.random(99))
    assert not result.nodes(n.Map)
    assert "reads a[i - 1]" in result.refusals("find_maps")


def test_compensated_summation_survives():
    def f(x):
        total = lost = 0.0
        for value in x:
            term = value - lost
            moved = total + term
            lost = (moved - total) - term
            total = moved
        return total

    x = np.array([1.0] + [1e-17] * 10_000)
    assert not Optimised(f, x).nodes(n.Map)
    assert docc.program(f)(x) == f(x) > 1.0


def test_a_flattened_subscript_is_independent():
    def f(a, rows, columns):
        for i in range(rows):
            for j in range(columns):
                a[i * columns + j] *= i

    assert len(Optimised(f, rng.random(60), 6, 10).nodes(n.Map, NORMAL)) == 2


def test_prange_is_believed():
    def f(out, places):
        for i in docc.prange(len(places)):
            out[places[i]] = i

    assert Optimised(f, np.zeros(99), rng.permutation(99)).nodes(n.Map, NORMAL)


def gather(values, places, out):
    for i in range(len(places)):
        out[i] = values[places[i]]


def sum_of_roots(values):
    total = 0.0
    for i in range(len(values)):
        total += math.sqrt(values[i])
    return total


def test_a_loop_with_checks_is_validated_and_still_raises_in_place():
    values, places = rng.random(99), rng.integers(-99, 99, 200_000)
    assert Optimised(gather, values, places, np.zeros(200_000)).fired("split_checks")
    places[150_000] = 2**40
    raises_alike(IndexError, gather, values, places, np.zeros(200_000))


def test_a_loop_without_visible_writes_raises_afterwards():
    values = rng.random(200_000)
    assert Optimised(sum_of_roots, values).fired("split_checks")
    values[150_000] = -1.0
    raises_alike(ValueError, sum_of_roots, values)


def test_checks_on_what_the_loop_writes_stay_inline():
    def f(links, out):
        for i in range(len(links)):
            links[i] = links[i] + 1
            out[i] = out[links[i] - 1] * 0.0

    assert not Optimised(f, np.arange(9), np.ones(9)).fired("split_checks")


def test_a_sweep_is_turned_inside_out():
    def f(a):
        for j in range(1, a.shape[1]):
            a[:, j] += 0.5 * a[:, j - 1]

    result = Optimised(f, rng.random((1003, 70)))
    assert result.top_level(n.Map, NORMAL) and result.fired("sink_maps")


def test_a_sweep_with_a_diagonal_dependence_is_not():
    def f(a):
        for j in range(1, a.shape[1]):
            a[1:, j] += 0.5 * a[:-1, j - 1]

    assert not Optimised(f, rng.random((50, 70))).fired("lift_maps")


def product_ijk(a, b, c):
    for i in range(c.shape[0]):
        for j in range(c.shape[1]):
            total = 0.0
            for k in range(a.shape[1]):
                total += a[i, k] * b[k, j]
            c[i, j] = 2.0 * total + c[i, j]


def product_kij(a, b, c):
    for k in range(a.shape[1]):
        for i in range(c.shape[0]):
            for j in range(c.shape[1]):
                c[i, j] -= 0.5 * b[k, j] * a[i, k]


def product_by_rows(a, b, c):
    for i in range(len(c)):
        c[i] = a[i] @ b


def upper_triangle(a, b, c):
    for i in range(len(c)):
        c[i, i:] = a[i] @ b[:, i:]


def lower_triangle_of_two(a, b, c):
    for i in range(len(c)):
        for k in range(a.shape[1]):
            c[i, : i + 1] += a[i, k] * b[k, : i + 1] + b[k, i] * a[: i + 1, k]


@pytest.mark.parametrize(
    "function", [product_ijk, product_kij, product_by_rows, upper_triangle, lower_triangle_of_two]
)
@pytest.mark.parametrize("inner", [0, 33])
def test_a_product_is_recognised_in_any_spelling(function, inner):
    a, b, c = rng.random((531, inner)), rng.random((inner, 531)), rng.random((531, 531))
    assert Optimised(function, a[:, :], b, c).nodes(n.MatMul)


def product_from_a_start(a, b, c):
    for i in range(c.shape[0]):
        for j in range(c.shape[1]):
            total = c[i, j]
            for k in range(a.shape[1]):
                total += a[i, k] * b[k, j]
            c[i, j] = total


def product_from_negative_zero(a, b, c):
    for i in range(c.shape[0]):
        for j in range(c.shape[1]):
            total = -0.0
            for k in range(a.shape[1]):
                total += a[i, k] * b[k, j]
            c[i, j] = total


def products_summed_down_columns(a, b, c):
    for i in range(c.shape[0]):
        for j in range(c.shape[1]):
            for k in range(a.shape[1]):
                c[0, j] += a[i, k] * b[k, j]


def products_summed(a, b, c):
    total = c[0, 0]
    for i in range(c.shape[0]):
        for j in range(c.shape[1]):
            for k in range(a.shape[1]):
                total += a[i, k] * b[k, j]
    c[0, 0] = total


@pytest.mark.parametrize("dtype", ["float64", pytest.param("complex64", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "function",
    [
        product_kij,
        product_from_a_start,
        product_from_negative_zero,
        products_summed_down_columns,
        products_summed,
    ],
)
def test_a_product_from_loops_keeps_the_sign_of_zero(function, dtype):
    def matrix(values):
        return rng.choice(values, (40, 40)).astype(dtype)

    assert Optimised(function, *(matrix([1, 2]) for _ in range(3))).nodes(n.MatMul)
    program = docc.program(function)
    for left, right in itertools.product([[0.0], [-0.0], [0.0, -0.0]], [[1], [-1], [1, -1]]):
        a, b, wanted = matrix(left), matrix(right), -matrix([0.0])
        found = wanted.copy()
        function(a, b, wanted)
        program(a, b, found)
        assert found.tobytes() == wanted.tobytes()


def test_a_product_that_feeds_itself_is_not():
    def f(a, b):
        for i in range(1, len(a)):
            a[i] = a[i - 1] @ b

    assert not Optimised(f, rng.random((20, 20)), rng.random((20, 20)) / 10).nodes(n.MatMul)


def test_only_tiny_loops_are_unrolled():
    def f(points, trips):
        for i in range(len(points)):
            for axis in range(3):
                points[i, axis] *= 2.0
            for _ in range(trips):
                points[i, 0] += points[i, 1]

    assert len(Optimised(f, rng.random((9, 3)), 3).nodes(n.Loop, NORMAL)) == 2


def shift_down(a, limits):
    for row in range(len(limits)):
        gap = limits[row]
        for i in range(len(a) - 1, gap - 1, -1):
            a[i] += a[i - gap]


def test_checks_on_a_range_from_data_are_made_at_its_ends():
    assert Optimised(shift_down, rng.random(50), np.array([3, 50, 0, 70])).fired("version_loops")
    raises_alike(IndexError, shift_down, rng.random(50), np.array([3, -2]))
    raises_alike(IndexError, shift_down, rng.random(50), np.array([3, -(2**63) + 1]))


def test_a_range_from_data_may_still_count_from_the_end():
    def f(a, bounds):
        total = 0.0
        for i in range(bounds[0], bounds[1]):
            total += a[i]
        return total

    Optimised(f, rng.random(9), np.array([-4, 5]))


def test_a_check_on_loaded_values_is_not_versioned():
    assert not Optimised(gather, rng.random(9), np.arange(9), np.zeros(9)).fired("version_loops")


@pytest.mark.parametrize("nan_at", [0, 777])
def test_a_running_extreme_is_a_reduction(nan_at):
    def f(x):
        high = low = x[0]
        for value in x:
            if value > high:
                high = value
            low = min(low, value)
        return high, low

    x = rng.standard_normal(200_000)
    x[nan_at] = np.nan
    [loop] = Optimised(f, x).nodes(n.Map, NORMAL)
    assert {reduction.combine for reduction in loop.reductions} == {"minimum", "maximum"}

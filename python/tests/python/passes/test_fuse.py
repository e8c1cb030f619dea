import numpy as np
import pytest

from docc.sdfg import nodes as n
from support.agreement import define, raises_alike
from support.inspection import Optimised

BEFORE, AFTER = "py3.1.pre-fusion", "py3.2.post-fusion"
rng = np.random.default_rng(0)


def test_waxpby_is_one_threaded_vector_loop_without_a_temporary():
    def waxpby(alpha, x, beta, y, w):
        w[:] = alpha * x + beta * y

    result = Optimised(waxpby, 2.0, rng.random(99_999), 3.0, rng.random(99_999), np.empty(99_999))
    assert len(result.nodes(n.Map, BEFORE)) == 2
    [loop] = result.nodes(n.Map)
    assert loop.threads and loop.simd
    assert not result.nodes(n.Allocate)


def test_the_reference_target_fuses_nothing():
    result = Optimised(lambda x: (x + 1.0) * 2.0, rng.random(9), target="none")
    assert len(result.nodes(n.Map)) == 2
    assert not any(loop.threads or loop.simd for loop in result.nodes(n.Map))


def test_a_store_that_overlaps_its_right_side_keeps_the_temporary():
    def f(a):
        a[1:] = 0.5 * (a[1:] + a[:-1])

    result = Optimised(f, rng.random(99_999))
    assert len(result.heap_arrays()) == 1
    assert "different iterations" in result.refusals("fuse_maps")


def test_a_softmax_is_one_pass_with_one_row_of_scratch():
    def softmax(x):
        e = np.exp(x - x.max(axis=1, keepdims=True))
        return e / e.sum(axis=1, keepdims=True)

    result = Optimised(softmax, rng.random((300, 70)))
    assert len(result.top_level(n.Map, AFTER)) == 1
    assert sorted(array.rank for array in result.heap_arrays()) == [1, 2]


def test_a_map_waits_for_the_reduction_that_it_uses():
    result = Optimised(lambda x: x / x.sum(), rng.random(99))
    assert len(result.top_level(n.Map, AFTER)) == 2


def test_nests_in_different_memory_orders_are_fused():
    def f(a, out):
        out[:] = a * 2.0

    assert not Optimised(f, np.asfortranarray(rng.random((8, 9))), np.empty((8, 9))).heap_arrays()


def test_swapped_buffers_are_known_to_be_apart():
    def f(u, v, steps):
        for _ in range(steps):
            v[1:-1] = 0.5 * (u[:-2] + u[2:])
            u, v = v, u
        return u

    assert not Optimised(f, rng.random(99), rng.random(99), 5).heap_arrays()


def test_products_with_one_matrix_make_one_pass_over_it():
    result = Optimised(lambda a, x: (a @ x) @ a, rng.random((2003, 130)), rng.random(130))
    assert len([m for m in result.top_level(n.Map, AFTER) if m.reductions]) == 1
    assert result.fired("unroll_and_jam")


def test_an_array_that_is_used_across_iterations_is_not_contracted():
    def f(a):
        running = np.zeros(len(a))
        for i in range(1, len(a)):
            running[i] = running[i - 1] + a[i]
            a[i] = running[i]

    assert len(Optimised(f, rng.random(99)).heap_arrays()) == 1


def test_a_gather_is_not_moved_above_its_check():
    def f(values, places):
        return values[places] + places

    raises_alike(IndexError, f, rng.random(9), np.array([1, 2**45, 3]))


def test_only_the_row_that_a_store_reads_is_copied():
    def f(a, k):
        a[:] = np.minimum(a, a[:, k, None] + a[k])

    result = Optimised(f, rng.standard_normal((40, 40)), 3)
    assert [array.rank for array in result.heap_arrays()] == [1]


def test_a_cheap_stencil_is_recomputed_and_a_dear_one_is_not():
    def cheap(a):
        slope = a[1:] - a[:-1]
        return slope[1:] - slope[:-1]

    def dear(a):
        slope = np.exp(a[1:] - a[:-1])
        return slope[1:] - slope[:-1]

    assert len(Optimised(cheap, rng.random(99)).heap_arrays()) == 1
    assert len(Optimised(dear, rng.random(99)).heap_arrays()) == 2


def test_a_reused_scratch_row_becomes_private():
    def f(a, out):
        row = np.zeros(a.shape[1])
        for i in range(len(a)):
            for j in range(a.shape[1]):
                row[j] = a[i, j] ** 2
            out[i] = row @ row[::-1]

    result = Optimised(f, rng.random((3000, 50)), np.zeros(3000))
    assert result.top_level(n.Map, "py4.norm")


def test_a_scratch_row_that_keeps_old_values_does_not():
    def f(a, out):
        row = np.zeros(a.shape[1])
        for i in range(len(a)):
            for j in range(a.shape[1]):
                row[j] = a[i, j]
                out[i] += row[a.shape[1] - 1 - j]

    assert not Optimised(f, rng.random((30, 50)), np.zeros(30)).fired("privatise_scratch")


def test_scratch_that_a_recurrence_fills_is_private():
    def f(a):
        carried = np.empty(a.shape[1])
        for i in range(len(a)):
            carried[0] = a[i, 0]
            for j in range(1, a.shape[1]):
                carried[j] = a[i, j] + carried[j - 1] / 2
            for j in range(a.shape[1] - 2, -1, -1):
                a[i, j] = carried[j] - a[i, j + 1] / 2

    result = Optimised(f, np.random.default_rng(0).random((19, 7)))
    assert result.fired("privatise_scratch") and result.top_level(n.Map, "py4.norm")


@pytest.mark.parametrize(
    "stores",
    [
        "carried[1] = 1\n        for j in range(2, m): carried[j] = a[i, j] + carried[j - 2]",
        "carried[0] = 1\n        for j in range(1, m - 1): carried[j] = a[i, j] + carried[j + 1]",
        "for j in range(m - 1): carried[j] = a[i, j]",
        "for j in range(m):\n            if a[i, j] > 0.5: carried[j] = a[i, j]",
        "for j in range(m):\n            if a[i, j] > 0.9: break\n            carried[j] = a[i, j]",
    ],
)
def test_scratch_that_may_be_read_before_it_is_stored_is_shared(stores):
    f = define(f"""
def f(a):
    m = a.shape[1]
    carried = np.zeros(m)
    for i in range(len(a)):
        {stores}
        for j in range(m):
            a[i, j] += carried[j]
            carried[j] = a[i, j]
""")
    assert not Optimised(f, np.random.default_rng(0).random((9, 7))).fired("privatise_scratch")


def two_sweeps(a, reset):
    size = len(a)
    carried = np.zeros((size, size))
    for side, resets in ((a, True), (a.T, reset)):
        if resets:
            carried[:, 0] = 1.0
        for j in range(1, size):
            carried[:, j] = side[:, j] + carried[:, j - 1] / 2
        for j in range(size - 2, -1, -1):
            side[:, j] = (carried[:, j] - side[:, j + 1]) / 2


def test_a_matrix_that_each_sweep_fills_anew_shrinks_to_rows():
    grid = np.random.default_rng(0).random((19, 19))
    assert Optimised(lambda a: two_sweeps(a, True), grid).fired("privatise_rows")
    assert not Optimised(lambda a: two_sweeps(a, False), grid).fired("privatise_rows")

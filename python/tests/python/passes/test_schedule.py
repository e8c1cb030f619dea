import os
import subprocess
import sys

import numpy as np
import pytest

import docc
from docc.sdfg import nodes as n
from support.inspection import Optimised

rng = np.random.default_rng(0)


def test_only_openmp_has_threads():
    def threaded(target):
        result = Optimised(lambda x: x + 1.0, rng.random(9), target=target)
        return any(loop.threads for loop in result.nodes(n.Map))

    assert threaded("openmp") and not threaded("sequential")


def test_reductions_give_the_same_bits_with_any_number_of_threads(tmp_path):
    script = tmp_path / "sums.py"
    script.write_text(
        "import docc, numpy as np\n"
        "@docc.program\n"
        "def sums(a):\n"
        "    return a.sum(), a.sum(axis=0)\n"
        "total, columns = sums(np.random.default_rng(0).standard_normal((100_003, 37)))\n"
        "print(total.hex(), columns.tobytes().hex())\n"
    )
    outputs = {
        subprocess.check_output(
            [sys.executable, script], env={**os.environ, "OMP_NUM_THREADS": count}
        )
        for count in ("1", "2", "5")
    }
    assert len(outputs) == 1


def test_a_sum_is_right_at_every_length():
    total = docc.program(lambda x: (x.sum(), x.max(initial=-1.0)))
    for length in range(70):
        x = np.arange(length, dtype=np.float64)
        assert total(x) == (x.sum(), x.max(initial=-1.0))


def test_a_histogram_loop_gets_private_bins():
    def f(codes):
        counts = np.zeros(16, dtype=np.int64)
        for code in codes:
            counts[code % 16] += 1
        return counts

    result = Optimised(f, rng.integers(0, 999, 500_001))
    assert any("partials" in node.array.name for node in result.nodes(n.Allocate))


def test_a_branch_becomes_a_select():
    def f(x, out):
        for i in range(len(x)):
            if x[i] > 0.5:
                out[i] = x[i]

    result = Optimised(f, rng.random(99), np.zeros(99))
    assert not result.nodes(n.Branch)


def test_a_branch_that_guards_an_access_stays():
    def f(x, out, shift):
        for i in range(len(x)):
            if 0 <= i - shift < len(x):
                out[i] = x[i - shift]

    assert Optimised(f, rng.random(99), np.zeros(99), 40).nodes(n.Branch)


def column_norms(a, out):
    for j in range(a.shape[1]):
        total = 0.0
        for i in range(a.shape[0]):
            total += a[i, j] ** 2
        out[j] = np.sqrt(total)


@pytest.mark.parametrize("columns", [3, 256, 777])
def test_a_map_over_columns_is_sunk(columns):
    assert Optimised(column_norms, rng.random((301, columns)), np.zeros(columns)).fired("sink_maps")


def test_a_nest_in_memory_order_is_left_alone():
    result = Optimised(column_norms, rng.random((50, 40)).T, np.zeros(50))
    assert not result.fired("sink_maps") and not result.fired("unroll_and_jam")


def test_iterations_that_collide_across_lanes_are_not_jammed():
    def f(p, q):
        out = np.zeros(len(p) + len(q))
        for i in range(len(p)):
            for j in range(len(q)):
                out[i + j] += p[i] * q[j]
        return out

    assert not Optimised(f, rng.random(2000), rng.random(900)).fired("unroll_and_jam")


def test_buffers_are_freed_after_their_last_use_and_small_ones_are_on_the_stack():
    def f(x):
        weights = np.array([0.25, 0.5])
        first = np.exp(x)
        second = np.sin(first[::-1] * first)
        return second[::-1] * second * weights[len(x) % 2]

    result = Optimised(f, rng.random(99))
    assert [node.array.name for node in result.nodes(n.Free)] == ["first"]
    assert "weights" not in [array.name for array in result.heap_arrays()]


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_arithmetic_is_split_and_keeps_special_values(dtype):
    def f(z, w):
        return np.exp(z).real, np.exp(z).imag, np.abs(z), (z / w).real, (z / w).imag, (w * w).sum()

    parts = [0.0, -1.5, 2.0, 88.9, 709.9, -800.0, 1e-30, np.inf, -np.inf, np.nan]
    z = np.array([complex(x, y) for x in parts for y in parts], dtype)
    w = (rng.random(100) + 1j * rng.random(100)).astype(dtype)
    w[::7] = 0
    assert "_re" in str(Optimised(f, z, w).stages["py5.post_sched"])


def periodic(a, out):
    n = len(a)
    for i in range(n):
        out[i] = a[i - 2] + a[(i + 1) % n] + a[min(i + 3, n - 1)]


@pytest.mark.parametrize("length", [2, 4, 5, 6, 99])
def test_borders_are_peeled(length):
    result = Optimised(periodic, rng.random(length), np.zeros(length))
    [interior] = result.nodes(n.Map)
    assert not any(word in repr(interior.body[-1].value) for word in ("select", "rem", "min"))


def test_a_map_without_borders_is_not_peeled():
    result = Optimised(lambda a, k: np.roll(a, k), rng.random(99), 7)
    assert not result.fired("peel_borders")


@pytest.mark.parametrize("shape", [(3, 3), (7, 5), (7, 6), (23, 40)])
def test_a_recurrence_in_two_directions_is_a_wavefront(shape):
    def f(u):
        for i in range(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                u[i, j] = 0.25 * (u[i - 1, j + 1] + u[i, j - 1] + u[i + 1, j - 1] + u[i, j + 1])

    assert Optimised(f, rng.random(shape)).fired("skew_recurrences")


def test_a_recurrence_that_reaches_further_is_not():
    def f(u):
        for i in range(1, u.shape[0]):
            for j in range(1, u.shape[1] - 2):
                u[i, j] = 0.5 * (u[i - 1, j + 2] + u[i, j - 1])

    assert not Optimised(f, rng.random((23, 40))).fired("skew_recurrences")


def test_independent_recurrences_with_scratch_arrays_are_interleaved():
    def f(a):
        for row in range(len(a)):
            running = np.zeros(a.shape[1])
            for i in range(1, a.shape[1]):
                running[i] = 0.5 * running[i - 1] + a[row, i]
            for i in range(a.shape[1] - 2, -1, -1):
                a[row, i] = 0.5 * a[row, i + 1] + running[i]

    assert Optimised(f, rng.random((21, 30))).fired("sink_maps")


@pytest.mark.parametrize("sizes", [(0, 5, 0), (40, 0, 3), (7, 50_000, 9)])
def test_a_concatenation_is_one_loop_for_each_part(sizes):
    parts = [rng.random(size) for size in sizes]
    result = Optimised(lambda a, b, c: np.concatenate((a, b, c)) * 2.0, *parts)
    assert not any("select" in repr(node.value) for node in result.nodes(n.Assign))


def test_a_choice_by_data_cuts_nothing():
    result = Optimised(lambda a, b: np.where(a > b, a, b), rng.random(9), rng.random(9))
    assert not result.fired("split_at_choices")


def box_filter(a, radius):
    out = np.empty_like(a)
    for i in range(len(a)):
        total = 0.0
        for k in range(max(i - radius, 0), min(i + radius + 1, len(a))):
            total += a[k] * (k - i + 0.5)
        out[i] = total
    return out


@pytest.mark.parametrize(("length", "radius"), [(600, 3), (5, 3), (2, 9), (40, 0), (40, -2)])
def test_a_clipped_window_gets_an_interior(length, radius):
    assert Optimised(box_filter, rng.random(length), radius).fired("split_off_interior")


def test_a_triangle_has_no_interior():
    def f(a):
        return np.array([a[i, : i + 1].sum() for i in range(len(a))])

    assert not Optimised(f, rng.random((9, 9))).fired("split_off_interior")


def test_any_byte_but_zero_is_true_in_a_mask():
    def f(mask, x):
        return np.where(mask, x, 0.0).sum(), np.count_nonzero(mask), ~mask

    mask = rng.integers(0, 4, 333, dtype=np.uint8).view(bool)
    total, count, inverse = docc.program(f)(mask, np.ones(333))
    assert total == count == np.count_nonzero(mask.view(np.uint8)) == 333 - inverse.sum()

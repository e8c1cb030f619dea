"""The order of a nest's maps, and the forms that vectors need."""

import math
import os

import numpy as np
import pytest

import docc
from docc.analysis.accesses import accesses
from docc.passes.loops import is_innermost
from docc.sdfg import nodes as n
from support.agreement import agrees_at_sizes, define, raises_alike
from support.inspection import Optimised

rng = np.random.default_rng(0)
WEIGHTS = rng.random(9)


def test_planes_are_worked_on_row_by_row():
    def f(grid, density):
        wanted = np.empty((9, *density.shape))
        for plane, weight in enumerate(WEIGHTS):
            wanted[plane] = weight * density
        grid += (wanted - grid) / 2

    result = Optimised(f, rng.random((9, 5, 6)), rng.random((5, 6)))
    assert result.fired("lift_rows")
    assert len(result.top_level(n.Map, "py5.post_sched")) == 1
    assert all(array.rank < 3 for array in result.heap_arrays())


def test_planes_that_hand_on_a_temporary_stay_outermost():
    def f(grid):
        for plane in range(9):
            grid[:, :, plane] = np.roll(grid[:, :, plane], plane, axis=0)

    result = Optimised(f, rng.random((5, 6, 9)))
    [planes] = result.top_level(n.Map, "py5.post_sched")
    assert not result.fired("lift_rows") and not planes.threads


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_a_modulus_meets_its_threshold_as_numpy_does(dtype):
    def f(z, limit):
        return abs(z) < limit, abs(-z) <= limit, abs(z.conj()) > limit, abs(z[::-1]) >= limit

    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.tiny, 1e-20, 1, 5, 1e20, info.max, np.inf, np.nan]
    parts = np.array([*sizes, *np.nextafter(info.dtype.type([5, 5]), [0, 9], dtype=info.dtype)])
    z = np.array([complex(p, q) for p in parts for q in (0, np.inf, np.nan)] + [3 - 4j], dtype)
    limits = [info.dtype.type(limit) for limit in (*parts, -1, -np.inf)]
    assert Optimised(f, z, limits[0]).fired("square_thresholds")
    agrees_at_sizes(
        f, [(values, limit) for limit in limits for values in (z, z.imag + z.real * 1j)]
    )


def test_the_greatest_modulus_ties_with_itself():
    @docc.program
    def f(z):
        greatest = abs(z).max()
        return (abs(z + 0) >= greatest).sum(), (abs(z + 0) > greatest).sum()

    for z in rng.random((200, 37)) + 1j * rng.random((200, 37)):
        assert f(z) == (1, 0)


def test_a_threshold_for_each_element_keeps_the_root():
    def f(z, limits):
        return abs(z) < limits

    assert not Optimised(f, rng.random(9) * 1j, rng.random(9)).fired("square_thresholds")


def test_integers_are_converted_exactly_in_vectors():
    @docc.program
    def f(k):
        return k.astype(np.float64), k.astype(np.float32)

    edges = [
        sign * (2**bits + step)
        for bits in (0, 31, 32, 53, 62)
        for step in range(-2, 4)
        for sign in (1, -1)
    ]
    k = np.array(
        [*edges, -(2**63), 2**63 - 1, 2**60 + 2**36 + 1, *rng.integers(-(2**63), 2**63, 99)]
    )
    for found, wanted in zip(f(k), f.py_func(k), strict=True):
        assert found.tobytes() == wanted.tobytes()


def nearest(points, centres):
    distances = ((points[:, None] - centres) ** 2).sum(axis=2)
    return distances.argmin(axis=1), distances.min(axis=1).sum()


def test_short_rows_are_copied_side_by_side_for_their_distances():
    result = Optimised(nearest, rng.random((40, 5)), rng.random((7, 5)))
    assert any(array.name.startswith("row") for array in result.heap_arrays())
    shapes = [(count, 6, size) for count in (2, 31, 32, 33, 5003) for size in (0, 5)] + [
        (40, 2100, 4)
    ]
    agrees_at_sizes(nearest, [(rng.random((m, d)), rng.random((k, d))) for m, k, d in shapes])


def test_a_row_that_changes_is_not_copied():
    def f(points, centres):
        for i in range(len(points)):
            for c in range(len(centres)):
                points[i, 0] = np.abs(points[i] - centres[c]).sum()

    result = Optimised(f, rng.random((40, 5)), rng.random((7, 5)))
    assert not any(array.name.startswith("row") for array in result.heap_arrays())


@pytest.mark.parametrize(
    ("length", "element"),
    [("c", "points[i, k]"), ("centres.shape[1]", "(points[i, k] if k < points.shape[1] else 0.0)")],
)
def test_a_row_that_is_read_in_part_is_not_copied(length, element):
    f = define(f"""
def f(points, centres, out):
    for i in range(len(points)):
        for c in range(len(centres)):
            total = 0.0
            for k in range({length}):
                total += abs({element} - centres[c, k])
            out[i, c] = total
""")
    result = Optimised(f, rng.random((40, 7)), rng.random((7, 9)), np.zeros((40, 7)))
    assert not any(array.name.startswith("row") for array in result.heap_arrays())


def test_scratch_that_is_larger_than_its_use_is_not_cleared_for_each_tile():
    def f(a):
        scratch = np.empty(len(a) + a.shape[1])
        for i in range(len(a)):
            scratch[0] = a[i, 0]
            for j in range(1, a.shape[1]):
                scratch[j] = a[i, j] + scratch[j - 1] / 2
            value = 1.0
            for j in range(a.shape[1]):
                value = value * scratch[j] + 1
            a[i, 0] = value

    result = Optimised(f, rng.random((43, 6)))
    assert result.fired("privatise_scratch") and result.fired("sink_maps")
    assert not any(node.zeroed for node in result.nodes(n.Allocate) if not node.on_stack)


def test_a_map_with_reductions_is_sunk_and_sums_alike_on_any_threads():
    def f(starts, steps):
        total, escaped = 0.0, 0
        for i in range(len(starts)):
            x = starts[i]
            for _ in range(steps):
                x = math.exp(-x)
                escaped += x > 0.6
            total += x
        return total, escaped

    starts = rng.random(30011)
    assert Optimised(f, starts[:300], 5).fired("sink_maps")
    program, before, results = docc.program(f), docc.get_num_threads(), set()
    try:
        for count in (1, 2, 3):
            docc.set_num_threads(count)
            results.add(program(starts, 9))
    finally:
        docc.set_num_threads(before)
    assert len(results) == 1
    raises_alike(OverflowError, f, np.append(starts[:300], -1e3), 5)


def test_threads_share_the_second_axis_where_the_first_is_short():
    def f(image, gains):
        image += gains[:, None, None] * np.sqrt(image)

    [planes] = Optimised(f, rng.random((3, 4, 5)), rng.random(3)).top_level(n.Map, "py5.post_sched")
    assert planes.threads.either_level
    shapes = (3, 201, 99), (4, 201, 99), (5, 2, 9001), (67, 31, 29)
    agrees_at_sizes(f, [(rng.random(shape), rng.random(shape[0])) for shape in shapes])


def test_a_row_that_is_scaled_by_its_own_element_stays_on_one_thread():
    def f(a):
        for i in range(len(a)):
            pivot = a[i, 0]
            a[i] /= pivot

    [rows] = Optimised(f, rng.random((3, 70001))).top_level(n.Map, "py5.post_sched")
    assert rows.threads and not rows.threads.either_level


def test_dense_nests_of_one_shape_run_as_one_map():
    def f(a, b):
        a[1] = np.where(b > 0.5, b, a[0] * 2)
        return (a * a).max()

    result = Optimised(f, rng.random((2, 5, 4, 3)), rng.random((5, 4, 3)))
    update, _ = result.top_level(n.Map, "py5.post_sched")
    assert is_innermost(update) and update.threads
    shapes = (50, 301, 3), (2, 2, 2)
    agrees_at_sizes(f, [(rng.random((2, *shape)) + 1, rng.random(shape)) for shape in shapes])


@pytest.mark.parametrize("value", ["a[:, 1:] * 2", "a + a[0]", "a + a.T", "a[::2] * 2"])
def test_rows_that_do_not_follow_each_other_stay_a_nest(value):
    result = Optimised(define(f"def f(a): return {value}"), rng.random((6, 6)))
    assert not result.fired("flatten_nests")


@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_a_very_large_result_is_written_past_the_cache(dtype, monkeypatch):
    def f(x, out):
        out[3:-2] = x + x

    monkeypatch.setenv("CXX", f"{os.environ.get('CXX', 'g++')} -DDOCC_STREAMS=1")
    assert Optimised(f, np.ones(99, dtype), np.ones(104, dtype)).fired("stream_stores")
    x = rng.integers(99, size=(33 << 20) // np.dtype(dtype).itemsize + 7, dtype=np.uint8).astype(
        dtype
    )
    found, wanted = np.ones((2, len(x) + 5), dtype)
    docc.program(f)(x, found)
    f(x, wanted)
    assert np.array_equal(found, wanted)


def test_an_array_that_is_read_first_is_not_streamed():
    def f(x, out):
        out[:] = out * 2 + x

    assert not Optimised(f, *rng.random((2, 99))).fired("stream_stores")


def smoothed_columns(a, transposed):
    down = np.empty_like(a)
    down[0] = a[0]
    for i in range(1, len(a)):
        down[i] = a[i] + down[i - 1] / 2
    return a - (down.T if transposed else down)


def test_what_reads_a_sweep_is_fused_into_it():
    def f(a):
        return smoothed_columns(a, False)

    result = Optimised(f, rng.random((9, 70)))
    assert result.fired("follow_sweeps") and len(result.top_level(n.Map, "py5.post_sched")) == 1
    agrees_at_sizes(f, [(rng.random(shape),) for shape in ((2, 0), (3000, 2), (300, 333))])
    assert not Optimised(lambda a: smoothed_columns(a, True), rng.random((9, 9))).fired(
        "follow_sweeps"
    )


@pytest.mark.parametrize("backwards", [False, True])
def test_a_sweep_over_tiles_of_columns_fetches_ahead(backwards):
    def f(a):
        peaks = np.zeros(a.shape[1])
        for step in range(len(a)):
            peaks[:] = np.maximum(peaks / 2, a[len(a) - 1 - step if backwards else step])
        return peaks

    result = Optimised(f, rng.random((9, 70)))
    [tile] = [loop for loop in result.nodes(n.Map) if loop.prefetches]
    [stretch] = tile.prefetches
    [read] = {access.subscripts[0] for access in accesses(tile.body) if access.array.name == "a"}
    assert (stretch.first.args[0] - read).value == (-3 if backwards else 3)
    final = result.stages["py5.post_sched"]
    assert "prefetches a[" in str(type(final).from_json(final.to_json()))
    agrees_at_sizes(f, [(rng.random(shape),) for shape in ((2, 0), (2, 99_999), (500, 333))])


def test_whole_rows_are_not_fetched_ahead():
    def f(a):
        return a[:, 1:] - a[:, :-1]

    assert not Optimised(f, rng.random((9, 70))).fired("prefetch_rows")

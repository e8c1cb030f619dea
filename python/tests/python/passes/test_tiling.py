"""The passes that tile for the caches and the registers."""

import itertools
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import docc
from docc.passes.schedule import chains, hardware, threads, time_tiles
from docc.sdfg import nodes as n
from support.agreement import agrees_at_sizes, define
from support.fuzzing.grids import grid_program
from support.inspection import Optimised

rng = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def tiny_machine(monkeypatch, own_cache):
    """Small arrays get several bands, fronts and blocks."""
    monkeypatch.setattr(hardware, "CACHE_BYTES", (256, 4096, 16384))
    monkeypatch.setattr(threads, "THREAD_THRESHOLD", 8)
    monkeypatch.setattr(time_tiles, "_NARROWEST_STRIP", 2)
    monkeypatch.setattr(chains, "_FEWEST_BYTES", 8)


def whole_numbers(*shape):
    return rng.integers(-9, 10, shape).astype(np.float64)


def slow(function):
    return pytest.param(function, marks=pytest.mark.slow)


def on_any_threads(function, all_arguments, target):
    for count in (1, 2, 3, 5):
        with ThreadPoolExecutor(1, initializer=docc.set_num_threads, initargs=(count,)) as pool:
            pool.submit(agrees_at_sizes, function, all_arguments, target=target).result()


def in_place(u, v, steps):
    for _ in range(steps):
        u[1:-1, 1:-1] += (u[:-2, 1:-1] - u[2:, 1:-1] + u[1:-1, :-2] + v[1:-1, 2:]) % 7


def there_and_back(u, v, steps):
    for t in range(steps):
        v[2:-1, 1:] = (u[:-3, 1:] + u[3:, :-1] + t) % 11
        u[1:-2, :] = (v[3:, :] - v[:-3, :]) % 13


def swapping(u, v, steps):
    for _ in range(steps):
        for i in range(1, len(u) - 1):
            for j in range(u.shape[1]):
                v[i, j] = (u[i - 1, j] + 2 * u[i + 1, j] - v[i, j]) % 17
        u, v = v, u
    return u


def with_borders(u, v, steps):
    for t in range(1, steps):
        old = u.copy()
        u[1:-1, :] = (old[2:, :] + old[:-2, :] * v[1:-1, :]) % 19
        u[-1, :] = u[-2, :]
        u[0, :] = u[1, :] + v[0, 0]
        u[len(u) // 2, 1] += t


def replacing(u, v, steps):
    for _ in range(steps):
        new = np.zeros_like(u)
        new[1:-1, :] = (u[2:, :] + u[:-2, :] + v[1:-1, :] + 1) % 23
        v, u = u, new
    return u, v


def staggered(u, v, steps):
    x, y = u[:, 0].copy(), v[:, 0].copy()
    for _ in range(steps):
        x[1:] = (x[1:] + y[1:] - y[:-1]) % 29
        y[:-1] = (y[:-1] + x[1:] - x[:-1] + 1) % 29
    return x, y


def rolled(u, v, steps):
    for t in range(steps):
        u = (np.roll(u, 2, axis=0) + 3 * np.roll(u, -1, axis=0) + np.roll(v, 1, axis=1) + t) % 31
        v += np.roll(u, 1, axis=0)
    return u


def modulo_the_length(u, v, steps):
    rows, columns = u.shape
    for _ in range(steps):
        for i in range(rows):
            for j in range(columns):
                v[i, j] = (u[(i + 1) % rows, j] + 2 * u[i - 1, j] + u[i, j - 1]) % 37
        u, v = v, u


def with_ghost_rows(u, v, steps):
    for _ in range(steps):
        u[0, :] = u[-2, :]
        u[-1, :] = u[1, :]
        u[1:-1, :] = (u[2:, :] + 2 * u[:-2, :] + v[1:-1, :]) % 41


def padded(u, v, steps):
    for _ in range(steps):
        wide = np.pad(u, 1, mode="wrap")
        u = (wide[2:, 1:-1] + 2 * wide[:-2, :-2] + v) % 43
    return u


def clamped(u, v, steps):
    rows, columns = u.shape
    for _ in range(steps):
        for i in range(rows):
            for j in range(columns):
                v[i, j] = (u[min(i + 2, rows - 1), j] + 2 * u[max(i - 1, 0), j] + 1) % 47
        u, v = v, u


BOUNDED = [in_place, swapping, with_borders, *map(slow, [there_and_back, replacing, staggered])]
PERIODIC = [rolled, *map(slow, [modulo_the_length, with_ghost_rows, padded])]


@pytest.mark.parametrize("target", ["openmp", slow("sequential")])
@pytest.mark.parametrize("function", [*BOUNDED, slow(clamped), *PERIODIC])
def test_a_time_loop_is_tiled(function, target):
    def arguments(rows, steps):
        return rng.integers(50, size=(rows, 5)), rng.integers(50, size=(rows, 5)), steps

    assert Optimised(function, *arguments(300, 9), target=target).fired("tile_time")
    sizes = itertools.product([3, 4, 17, 40, 63, 130, 301], [-1, 1, 2, 5, 6, 23])
    on_any_threads(function, list(itertools.starmap(arguments, sizes)), target)


def leapfrog(u, v, steps):
    for _ in range(steps):
        around = v[2:, 1:-2] + 2 * v[:-2, :-3] + 3 * v[1:-1, 3:, ::-1]
        u[1:-1, 1:-2] = (around - u[1:-1, 1:-2]) % 53
        u, v = v, u


def with_walls(u, v, steps):
    planes, rows, columns = u.shape
    for t in range(steps):
        for i in range(planes):
            for j in range(1, rows - 1):
                for k in range(columns):
                    v[i, j, k] = (u[i - 1, j + 1, k] + 2 * u[i, j - 1, k - 1] + t) % 59
            v[i, 0] = v[i, 1]
        v[:, -1] = v[:, -3]
        v[0] += 1
        u[:] = v


def mirrored_columns(u, v, steps):
    for _ in range(steps):
        v[1:-1] = (u[2:, ::-1] + 2 * u[:-2]) % 61
        u, v = v, u


@pytest.mark.parametrize("target", ["openmp", slow("sequential")])
@pytest.mark.parametrize("function", [leapfrog, *map(slow, [with_walls, mirrored_columns])])
def test_large_planes_are_cut_into_strips(function, target):
    def arguments(planes, rows, steps):
        return *rng.integers(50, size=(2, planes, rows, 2)), steps

    result = Optimised(function, *arguments(90, 30, 9), target=target)
    assert result.fired("tile_time")
    has_strips = any(loop.index.name.startswith("strip") for loop in result.nodes(n.Loop))
    assert has_strips == (function is not mirrored_columns)
    sizes = itertools.product([40, 131], [4, 9, 31, 70], [4, 7, 22])
    on_any_threads(function, list(itertools.starmap(arguments, sizes)), target)


def mirrored(u, v, steps):
    for _ in range(steps):
        u[1:-1, :] = (u[2:, :] + u[:-2, :] + u[-2:0:-1, :]) % 7


def rolled_far(u, v, steps):
    for _ in range(steps):
        u[:] = (np.roll(u, 1, axis=0) + np.roll(u, len(u) // 2, axis=0)) % 7


def normalised(u, v, steps):
    for _ in range(steps):
        u[1:-1, :] = (u[2:, :] + u[:-2, :] + u.max()) % 7


def fed_back(u, v, steps):
    for _ in range(steps):
        corner = u[1, 1]
        u[1:-1, :] = (u[2:, :] + u[:-2, :] + corner) % 7


def transposing(u, v, steps):
    for _ in range(steps):
        v[1:, :] = (u[1:, :] + u[:-1, :]) % 7
        u, v = v.T, u.T


@pytest.mark.parametrize("function", [mirrored, rolled_far, normalised, fed_back, transposing])
def test_a_time_loop_that_links_distant_rows_is_not_tiled(function):
    u, v = rng.integers(50, size=(2, 40, 40))
    assert not Optimised(function, u, v, 9).fired("tile_time")


def test_a_distant_clamp_is_no_ring():
    def f(u, v, steps):
        if len(u) <= 100:
            return
        for _ in range(steps):
            for i in range(len(u)):
                for j in range(u.shape[1]):
                    v[i, j] = (u[max(i - 1, 100), j] + 2 * u[i, j] + 1) % 47
            u, v = v, u

    assert not Optimised(f, *rng.integers(50, size=(2, 150, 5)), 8).fired("tile_time")


def test_a_tiled_time_loop_still_raises_in_its_first_step():
    def f(u, scale, steps):
        for _ in range(steps):
            u[0] += 1
            u[1:-1] = (u[2:] + u[:-2]) * (1 / (scale - 1) ** 2)

    assert Optimised(f, whole_numbers(300), 3.0, 8).fired("tile_time")
    agrees_at_sizes(f, [(whole_numbers(300), scale, 8) for scale in (3.0, 1.0, 1e200)])


def test_a_chain_of_stencils_holds_only_bands_of_its_temporaries():
    def f(image):
        first = np.sqrt(np.abs(image)) * np.exp(image / 9)
        second = np.sin(first[2:, :] - first[:-2, :] + first[1:-1, :])
        return second[3:, 1:] + second[:-3, :-1] * second[1:-2, 1:] - first[5:, 1:]

    result = Optimised(f, whole_numbers(90, 7))
    assert result.fired("tile_chains")
    assert len(result.top_level(n.Allocate, "py5.post_sched")) == 1
    agrees_at_sizes(f, [(whole_numbers(rows, 7),) for rows in (5, 6, 7, 44, 45, 46, 211)])


def test_a_chain_that_overwrites_its_input_is_not_cut_into_bands():
    def f(image):
        first = np.exp(image / 9)
        image[1:-1, :] = first[2:, :] - first[:-2, :] + first[1:-1, :]

    assert not Optimised(f, whole_numbers(90, 7)).fired("tile_chains")


def forward(a, x):
    for i in range(len(x)):
        x[i] = (x[i] - a[i, :i] @ x[:i]) % 7


def backward(a, x):
    for i in range(len(x) - 1, -1, -1):
        x[i] = (x[i] - np.sum(a[i, i + 1 :] * x[i + 1 :])) % 7


def by_columns(a, x):
    for j in range(1, len(x)):
        for k in range(j - 1):
            x[j] = max(x[j], x[k] + a[k, j])


def backward_by_columns(a, x):
    for j in range(len(x) - 1, -1, -1):
        total = 0.0
        for k in range(j + 1, len(x)):
            total += a[k, j] * x[k]
        x[j] = total % 5 + 1


@pytest.mark.parametrize("function", [forward, backward, by_columns, backward_by_columns])
def test_a_triangular_recurrence_looks_ahead(function):
    assert Optimised(function, whole_numbers(37, 37), whole_numbers(37)).fired("look_ahead")
    sizes = (2, 3, 4, 5, 15, 16, 17, 18, 33, 70)
    agrees_at_sizes(function, [(whole_numbers(size, size), whole_numbers(size)) for size in sizes])


def test_a_recurrence_that_revises_earlier_elements_does_not_look_ahead():
    def f(a, x):
        for i in range(1, len(x)):
            x[i] = (a[i, :i] @ x[:i]) % 7
            x[i // 2] += 1

    assert not Optimised(f, whole_numbers(37, 37), whole_numbers(37)).fired("look_ahead")


def integer_product(a, b):
    return a @ b


def shortest_steps(a, b):
    return np.min(a[:, :, None] + b[None, :, :], axis=1)


def correlated(a, b):
    out = np.ones((len(a), max(b.shape[1] - 2, 0)), a.dtype)
    for i in range(len(a)):
        for j in range(out.shape[1]):
            for k in range(len(b)):
                for shift in range(min(3, b.shape[1])):
                    out[i, j] += a[i, k] * b[k, j + shift]
    return out


@pytest.mark.parametrize(
    ("function", "dtype"), [(integer_product, "i4"), (shortest_steps, "f8"), (correlated, "f4")]
)
def test_a_contraction_is_summed_in_registers(function, dtype):
    def arguments(rows, terms, columns):
        return whole_numbers(rows, terms).astype(dtype), whole_numbers(terms, columns).astype(dtype)

    assert Optimised(function, *arguments(9, 9, 9)).fired("tile_registers")
    sizes = itertools.product([0, 2, 5, 35], [0, 7], [0, 3, 5, 9, 17, 32, 45])
    agrees_at_sizes(function, itertools.starmap(arguments, sizes))


def test_a_contraction_that_reads_its_result_is_not_summed_ahead():
    def f(a, b):
        for i in range(len(a)):
            for j in range(b.shape[1]):
                for k in range(i):
                    b[i, j] += a[i, k] * b[k, j] % 5

    a, b = rng.integers(9, size=(2, 20, 20))
    assert not Optimised(f, a, b).fired("tile_registers")


def test_the_scores_of_a_batch_of_products_are_held_for_one_product_at_a_time():
    def f(a, b):
        return np.tanh(a @ b) @ a

    result = Optimised(f, rng.random((3, 20, 9)), rng.random((3, 9, 20)))
    assert sorted(array.rank for array in result.heap_arrays()) == [2, 2, 3]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("GRID_PROGRAMS", "40"))))
def test_a_random_stencil_program_agrees_with_numpy(seed):
    source, calls = grid_program(seed)
    print(source)
    count = 1 + seed % 4
    with ThreadPoolExecutor(1, initializer=docc.set_num_threads, initargs=(count,)) as pool:
        pool.submit(agrees_at_sizes, define(source), calls).result()


def test_a_time_loop_may_hold_a_matrix_product():
    def f(u, w, a, b, steps):
        for _ in range(steps):
            u[1:-1, :] = (u[2:, :] + u[:-2, :]) % 7
            np.matmul(a, b, out=w)

    shapes = (60, 8), (60, 8), (60, 5), (5, 8)
    agrees_at_sizes(f, [(*(whole_numbers(*shape) for shape in shapes), 9)])


def test_the_sweeps_of_a_time_loop_may_lie_far_apart():
    def f(u, v, first, steps):
        for _ in range(steps):
            v[1:-1] = (u[2:] + u[:-2]) % 7
            for i in range(first, first + 300):
                if 0 <= i < len(u):
                    u[i] = v[i] + 1

    u, v = whole_numbers(2, 600)
    assert Optimised(f, u, v, -9, 9).fired("tile_time")
    agrees_at_sizes(f, [(u, v, first, 9) for first in (400, 10**12, -(10**12), 2**63 - 301)])

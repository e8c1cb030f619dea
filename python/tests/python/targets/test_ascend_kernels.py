"""The usual kernels on the simulated NPUs: their results, and what the cores do for them."""

import numpy as np
import pytest

import docc
from docc.targets.ascend import log
from support.npus import SIMULATORS, agrees_on_device, npu_program, random

slow = pytest.mark.slow
pytestmark = pytest.mark.filterwarnings("error::docc.DoccPerformanceWarning")
DTYPES = [np.float32, pytest.param(np.float16, marks=slow)]
#: More than two of the largest tiles for each of 64 cores.
LARGE = 1_100_003
ONE = pytest.param(1, marks=slow)  # It is a signature of its own.


def waxpby(alpha, x, beta, y, w):
    w[:] = alpha * x + beta * y


def gelu(x):
    return 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))


def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def layer_norm(x, gain, bias):
    mean, variance = x.mean(axis=-1, keepdims=True), x.var(axis=-1, keepdims=True)
    return (x - mean) / np.sqrt(variance + 1e-5) * gain + bias


def dot(x, y):
    return x @ y


def jacobi(a, b, steps):
    for _ in range(steps):
        b[1:-1, 1:-1] = 0.25 * (a[1:-1, :-2] + a[1:-1, 2:] + a[2:, 1:-1] + a[:-2, 1:-1])
        a[1:-1, 1:-1] = 0.25 * (b[1:-1, :-2] + b[1:-1, 2:] + b[2:, 1:-1] + b[:-2, 1:-1])


def dense(x, weights, bias):
    return np.maximum(x @ weights + bias, 0)


@pytest.fixture(params=SIMULATORS)
def platform(request):
    return request.param


@pytest.fixture
def logged(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCC_SIM_LOG_PATH", str(tmp_path))
    return lambda: log.read(tmp_path)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("size", [0, ONE, 1001, LARGE])
def test_waxpby_has_numpys_bits(size, dtype, platform):
    x, y, w = (random(size, dtype, seed) for seed in range(3))
    program = npu_program(waxpby, platform)
    program(2.1, x, -0.3, y, w)
    np.testing.assert_array_equal(w, 2.1 * x + -0.3 * y)
    assert program.last_run == (size > 0, 2 * x.nbytes, w.nbytes)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("size", [0, ONE, 1001, pytest.param(LARGE, marks=slow)])
def test_gelu(size, dtype, platform):
    agrees_on_device(gelu, platform, random(size, dtype, low=-1), launches=size > 0)


ROWS = [(0, 5), (3, 37), (150, 1001), (2, 20_011)]
ROWS += [pytest.param(shape, marks=slow) for shape in [(1, 1), (1, 37), (37, 1), (100, 20_011)]]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", ROWS, ids=str)
def test_softmax(shape, dtype, platform):
    program = npu_program(softmax, platform)
    x = random(shape, dtype)
    # A sum that rounds the other way moves a whole row by a step, before its own rounding.
    steps = 2 * np.finfo(dtype).eps if dtype is np.float16 else 1e-6
    found = program(x)
    np.testing.assert_allclose(
        found, softmax(x), rtol=steps, atol=np.finfo(dtype).smallest_subnormal
    )
    assert found.dtype == dtype
    assert bool(program.last_run.launches) == bool(x.size)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", ROWS, ids=str)
def test_layer_norm(shape, dtype, platform):
    x = random(shape, dtype, low=-1)
    gain, bias = random(shape[1], dtype, 1), random(shape[1], dtype, 2)
    program = npu_program(layer_norm, platform)
    found = program(x, gain, bias)
    # Adding the bias cancels, so the error is relative to the largest term.
    atol = 4 * np.finfo(dtype).eps * 2
    np.testing.assert_allclose(found, layer_norm(x, gain, bias), rtol=0, atol=atol)
    assert found.dtype == dtype
    assert bool(program.last_run.launches) == bool(x.size)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("size", [0, ONE, 1001, LARGE])
def test_dot(size, dtype, platform):
    x, y = random(size, dtype) / dtype(8), random(size, dtype, 1) / dtype(8)
    program = npu_program(dot, platform)
    found = program(x, y)
    assert found.dtype == dtype
    exact = x.astype(np.float64) @ y.astype(np.float64)
    np.testing.assert_allclose(found, exact, rtol=4 * np.finfo(dtype).eps)
    assert program.last_run.launches == (size > 1)  # One product is no work for a device.


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "shape", [(2, 2), (3, 3), (37, 41), (4, 9001), pytest.param((700, 901), marks=slow)], ids=str
)
def test_jacobi_keeps_its_grids_on_the_device(shape, dtype, platform):
    a, b = random(shape, dtype), random(shape, dtype, 1)
    launches = 6 * (shape != (2, 2))
    program = agrees_on_device(jacobi, platform, a, b, 3, launches=launches)
    assert program.last_run.bytes_to_device <= a.nbytes + b.nbytes
    assert program.last_run.bytes_to_host <= a.nbytes + b.nbytes


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "sizes",
    [
        *[(0, 5, 3), (5, 0, 3), (37, 19, 45)],
        *(pytest.param(x, marks=slow) for x in [(1, 1, 1), (1, 19, 45), (1200, 40, 901)]),
    ],
    ids=str,
)
def test_dense_layer(sizes, dtype, platform):
    m, k, n = sizes
    arguments = random((m, k), dtype), random((k, n), dtype, 1), random(n, dtype, 2)
    program = npu_program(dense, platform)
    found = program(*arguments)
    assert found.dtype == dtype
    np.testing.assert_allclose(found, dense(*arguments), rtol=1e-5 + 2 * np.finfo(dtype).eps)
    assert bool(program.last_run.launches) == bool(m)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_dense_layer_uses_the_cube_unit(dtype, platform, logged):
    arguments = random((37, 19), dtype), random((19, 45), dtype), random(45, dtype)
    npu_program(dense, platform)(*arguments)
    assert [launch.kind for launch in logged()] == ["cube", "vector"]


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_waxpby_is_balanced_vector_code_that_reads_each_byte_once(dtype, platform, logged):
    x, y, w = (random(LARGE, dtype, seed) for seed in range(3))
    npu_program(waxpby, platform)(2.0, x, 3.0, y, w)
    [launch] = logged()
    steps = [step for block in launch.blocks for step in block.trace]

    reads = {}
    for step in steps:
        if step.pipe == "MTE2" and step.memory:
            assert step.memory.number == 1
            reads.setdefault(step.memory.allocation, []).append(step.memory)
    assert len(reads) == 2
    for parts in reads.values():
        parts.sort()
        ends = [part.offset + part.bytes for part in parts]
        assert [part.offset for part in parts[1:]] == ends[:-1]
        assert ends[-1] - parts[0].offset == x.nbytes

    stored = launch.bytes_by_core("MTE3")
    tile = max(step.bytes for step in steps if step.pipe == "MTE3")
    assert len(stored) == {"a2a3sim": 48, "a5sim": 64}[platform]
    assert min(stored.values()) >= tile
    tiles = [block.pipes["MTE3"].instructions for block in launch.blocks]
    assert min(tiles) >= 2
    assert max(tiles) - min(tiles) <= 1

    for block, count in zip(launch.blocks, tiles, strict=True):
        assert block.pipes["S"].instructions == 0
        assert block.pipes["V"].instructions == 3 * count
        assert [b.number for b in block.buffers if b.position != "VECCALC"] == [2, 2]


def test_a_softmax_reads_rows_that_fit_a_tile_once(platform, logged):
    x = random((150, 1001))
    program = docc.program(softmax, target="ascend", platform=platform)
    program(x)
    assert "on the stack" in str(program.last_sdfg)  # which is read back from its file
    [launch] = logged()
    assert launch.bytes("MTE2") == launch.bytes("MTE3") == x.nbytes


def test_one_copy_moves_many_short_rows(platform, logged):
    a, b = random((3002, 12)), random((3002, 12), seed=1)
    npu_program(jacobi, platform)(a, b, 1)
    copies = [s.memory for s in logged()[0].blocks[0].trace if s.pipe == "MTE2" and s.memory]
    assert {(rows.bytes, rows.pitch) for rows in copies} == {(40, 48)}
    assert min(rows.number for rows in copies) > 8

"""What stays on the host of the Ascend target, and the option `precision`."""

import copy

import numpy as np
import pytest

import docc
from support.agreement import agrees, raises_alike
from support.npus import SIMULATORS, npu_program, random

slow = pytest.mark.slow
SIMULATED = {"target": "ascend", "platform": "a2a3sim"}
pytestmark = pytest.mark.filterwarnings("error::docc.DoccPerformanceWarning")


def wide(shape, seed=0):
    return random(shape, np.float64, seed)


def scaled(x):
    return x * 3 + 1


def test_float64_stays_exact_on_the_host_with_a_warning():
    x = wide(100) + 1e-12
    program = docc.program(scaled, **SIMULATED)
    with pytest.warns(docc.DoccPerformanceWarning, match='float64.*precision="float32"'):
        found = program(x)
    np.testing.assert_allclose(found, scaled(x), rtol=1e-15)
    assert program.last_run == (0, 0, 0)


def wide_sum(x):
    return np.float32(x.sum(dtype=np.float64))


def wide_scalar(x):
    return (x * np.float64(1e30) * 1e30 / 1e60).astype(np.float32)


def in_time(x, steps):
    for _ in range(steps):
        x[1:] = x[1:] * 0.5 + 1


def gather(x, places):
    return x[places % len(x)] * 2


def squares(x):
    return x @ x


def running(x):
    return np.cumsum(x)


def special(x):
    return np.cbrt(x)


@slow
@pytest.mark.parametrize(
    ("function", "arguments", "reason"),
    [
        (wide_sum, [np.array([1e8, 1, -1e8] * 50, np.float32)], "float64"),
        (wide_scalar, [random(50)], "float64"),
        (in_time, [wide(50), 3], "float64"),
        (squares, [wide((9, 9))], "matrix product runs on the host: it computes in float64"),
        (scaled, [np.arange(50) + 2**40], "int64, for which only A5"),
        (scaled, [random(50, np.complex64)], "no arithmetic on complex64"),
        (scaled, [np.arange(50, dtype=np.uint8)], "no multiply of uint8"),
        (special, [random(50)], "no cbrt of float32"),
        (gather, [random(50), np.arange(50, dtype=np.int32) * 7], "runs on the host"),
        (running, [random(50)], "runs on the host"),
    ],
)
def test_the_host_does_what_the_device_cannot(function, arguments, reason):
    with pytest.warns(docc.DoccPerformanceWarning) as warned:
        program = agrees(function, *arguments, **SIMULATED)
    assert any(reason in str(warning.message) for warning in warned), warned[0].message
    assert not program.last_run.launches


def test_float64_does_not_keep_its_neighbours_on_the_host():
    def both(x):
        return x * 2, x * np.float64(0.1)

    with pytest.warns(docc.DoccPerformanceWarning, match="float64"):
        program = agrees(both, random((20, 30)), **SIMULATED)
    assert program.last_run == (1, 2400, 2400)


@slow
def test_a_sum_that_stays_on_the_host_keeps_its_accuracy():
    def total(x):
        return np.cbrt(x).sum()

    with pytest.warns(docc.DoccPerformanceWarning):
        found = docc.program(total, **SIMULATED)(np.full(3_000_000, 0.001, np.float32))
    np.testing.assert_allclose(found, 300_000, rtol=1e-6)


@slow
@pytest.mark.filterwarnings("ignore::docc.DoccPerformanceWarning")
def test_writes_before_an_exception_reach_the_caller():
    def fails(x, place):
        x *= 2
        x[place] = 0
        x += 1

    raises_alike(IndexError, fails, random(500), 500, **SIMULATED)


def jacobi(a, b, steps):
    for _ in range(steps):
        b[1:-1, 1:-1] = 0.25 * (a[1:-1, :-2] + a[1:-1, 2:] + a[2:, 1:-1] + a[:-2, 1:-1])
        a[1:-1, 1:-1] = 0.25 * (b[1:-1, :-2] + b[1:-1, 2:] + b[2:, 1:-1] + b[:-2, 1:-1])


def narrowed(function, platform, *arguments):
    """Both calls' results and arguments, once they are seen to agree as float32 can."""
    program = npu_program(function, platform, precision="float32")
    outcomes = []
    for called in (program, function):
        given = copy.deepcopy(arguments)
        result = called(*given)
        outcomes.append([*given, *(result if isinstance(result, tuple) else [result or 0])])
    for found, wanted in zip(*outcomes, strict=True):
        assert type(found) is type(wanted)
        np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=1e-6, strict=True)
    assert program.last_run.launches
    return program, *outcomes


@pytest.mark.parametrize("platform", SIMULATORS)
def test_narrowed_grids_stay_on_the_device_and_keep_their_borders(platform):
    a, b = wide((30, 41)), wide((30, 41), 1)
    program, (found, *_), (wanted, *_) = narrowed(jacobi, platform, a, b, 5)
    assert program.last_run.launches == 10
    assert program.last_run.bytes_to_device <= a.nbytes
    inside = found[1:-1, 1:-1]
    np.testing.assert_array_equal(inside, inside.astype(np.float32))
    inside[:] = wanted[1:-1, 1:-1]
    np.testing.assert_array_equal(found, wanted)

    program(found, b, 0)
    np.testing.assert_array_equal(found, wanted)


def layer(x, weights, bias, alpha):
    hidden = np.tanh(alpha * (x @ weights) + bias)
    e = np.exp(hidden - hidden.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True), hidden.sum(), x.mean(axis=0), x.std(axis=1)


def mixed(x, y):
    y += x * np.float64(0.1)
    return (y.astype(np.float32) > x, y.max())


def converges(x):
    while np.abs(x).max() > 0.01:
        x *= 0.5


@slow
@pytest.mark.parametrize("platform", SIMULATORS)
@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (layer, [wide((70, 19)), wide((19, 45)), wide(45), 0.1]),
        (layer, [wide((3, 0)), wide((0, 45)), wide(45), 0.1]),
        (mixed, [random(500), wide(500, 1)]),
        (converges, [wide(500)]),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_narrowed_programs_keep_their_types(function, arguments, platform):
    narrowed(function, platform, *arguments)


@slow
def test_a_narrowed_masked_store_rounds_no_other_element():
    def capped(x):
        x[x > 0.5] = 0.5

    _, [found, _], [wanted, _] = narrowed(capped, "a2a3sim", wide(500))
    np.testing.assert_array_equal(found, wanted)


@slow
def test_nor_does_a_narrowed_chain_of_conditions():
    def graded(x, y):
        for i in range(len(x)):
            if x[i] > 0.8:
                y[i] = 1
            elif x[i] > 0.6:
                y[i] = 2
        y[:] = np.where(x < 0.1, 3, np.where(x < 0.2, 4, y))

    _, [_, found, _], [_, wanted, _] = narrowed(graded, "a2a3sim", wide(500), wide(500, 1))
    np.testing.assert_array_equal(found, wanted)


@slow
def test_what_cannot_be_a_kernel_is_not_narrowed(capsys):
    x, program = wide(500), docc.program(special, precision="float32", **SIMULATED)
    with pytest.warns(docc.DoccPerformanceWarning, match="could not be narrowed"):
        found = program(x)
    program.explain(x)
    assert "no cbrt of float32" in capsys.readouterr().out
    np.testing.assert_allclose(found, special(x), rtol=1e-15)


def test_precision_is_checked():
    with pytest.raises(ValueError, match="unknown precision 'float16'"):
        docc.program(scaled, precision="float16", **SIMULATED)

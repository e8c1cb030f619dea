"""What moves between host and device, and that both see the right values whatever shares memory."""

import itertools
import mmap
import warnings

import numpy as np
import pytest

import docc
from docc.sdfg import device
from docc.sdfg import nodes as n
from docc.sdfg.traverse import walk
from support.agreement import agrees, agrees_on, raises_alike
from support.devices import EVERYWHERE, opened, place

ONE_DIALECT = [EVERYWHERE[0], *EVERYWHERE[2:]]
LATER = [place("cuda", "sim", pytest.mark.slow), *EVERYWHERE[2:]]
pytestmark = pytest.mark.filterwarnings("ignore::docc.DoccPerformanceWarning")


def random(*shape):
    return np.random.default_rng(sum(shape)).random(shape)


def jacobi(a, b, steps):
    for _ in range(steps):
        b[1:-1, 1:-1] = 0.25 * (a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:])
        a[1:-1, 1:-1] = 0.25 * (b[:-2, 1:-1] + b[2:, 1:-1] + b[1:-1, :-2] + b[1:-1, 2:])


def swapping_jacobi(a, b, steps):
    for _ in range(steps):
        b[1:-1, 1:-1] = 0.25 * (a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:])
        a, b = b, a
    return a


@pytest.mark.parametrize("where", EVERYWHERE)
def test_a_hundred_jacobi_steps_move_each_array_once_each_way(where):
    a = random(20, 30)
    program = agrees(jacobi, a, a + 1, 100, **opened(where))
    run = program.last_run
    assert run.launches == 200
    assert a.nbytes < run.bytes_to_device <= 2 * a.nbytes >= run.bytes_to_host > a.nbytes
    [loop] = [node for node in program.last_sdfg.body if isinstance(node, n.Loop)]
    assert not any(isinstance(node, device.Transfer) for node in walk(loop.body))


@pytest.mark.parametrize("where", ONE_DIALECT)
def test_swapped_arrays_stay_on_the_device(where):
    a = random(20, 30)
    run = agrees(swapping_jacobi, a, a + 1, 101, **opened(where)).last_run
    assert run.bytes_to_device <= 2 * a.nbytes >= run.bytes_to_host


@pytest.mark.parametrize("where", ONE_DIALECT)
def test_the_host_moves_only_the_elements_that_it_touches(where):
    def periodic(u, steps):
        for _ in range(steps):
            u = u + 0.1 * np.roll(u, 1)
            u[0] = u[-1] / 2
        return u[3]

    u = random(5000)
    run = agrees(periodic, u, 50, **opened(where)).last_run
    assert (run.bytes_to_device, run.bytes_to_host) == (u.nbytes + 8 * 49, 8 * 51)


def doubled(x, y):
    y[:] = 2 * x + y


@pytest.mark.parametrize("where", ONE_DIALECT)
def test_overlapping_and_strided_arguments(where):
    layouts = [
        lambda a: (a[:-1:2], a[1::2]),
        lambda a: (a[:1000:2], a[2:1002:2]),
        lambda a: (a[::-2], a[::2]),
        lambda a: (a[::100], a[50::100]),
        lambda a: (a[3:3:2], a[4:4:2]),
    ]
    program = docc.program(**opened(where))(doubled)
    for layout in layouts:
        wanted, found = random(2000), random(2000)
        doubled(*layout(wanted))
        program(*layout(found))
        assert np.array_equal(found, wanted)


@pytest.mark.parametrize("where", LATER)
def test_only_what_is_read_goes_up(where):
    def ends(x, unused, column, k):
        return x[:k] * 2, column + 1

    x, m = random(5000), random(40, 100)
    program, _ = agrees_on(ends, lambda: (x, x.copy(), m[:, 7], 10), **opened(where))
    assert program.last_run.bytes_to_device == program.last_run.bytes_to_host == 8 * (10 + 40)


@pytest.mark.parametrize("where", LATER)
@pytest.mark.parametrize("width", [3, 70])
def test_the_gaps_in_an_argument_are_not_written(where, width):
    """A routine stands in for another thread, which owns the gaps."""

    def meddling(part, whole_address):
        part += 1
        np.copyto(whole_address, 7.0)
        return part[1, 1]

    found = np.zeros((30, width))
    gap = found[3, -1:]
    assert docc.program(**opened(where))(meddling)(found[:, :-1], gap) == 1
    assert gap == 7
    assert (found[:, :-1] == 1).all()


@pytest.mark.parametrize("where", LATER)
@pytest.mark.parametrize("step", [1, -1])
def test_parts_of_rows_that_lie_far_apart(where, step):
    def patches(m, i, j, k):
        m[i:, j:] += 1
        m[k, j] = m[i, k] * 2
        m[: k + 1, : j + 1] *= 3
        return m[k, k]

    program = docc.program(**opened(where))(patches)
    for corner in itertools.product((0, 2, 4), repeat=3):
        wanted, found = random(5, 80), random(5, 80)
        assert program(found[::step, 3:8], *corner) == patches(wanted[::step, 3:8], *corner)
        assert np.array_equal(found, wanted)
        assert program.last_run.bytes_to_device <= 8 * 2 * 25


@pytest.mark.parametrize("where", LATER)
def test_read_only_pages_and_misaligned_elements(where, tmp_path):
    (file := tmp_path / "numbers").write_bytes(b"\0" + random(600).tobytes())
    with file.open("rb") as stream:
        pages = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    x = np.frombuffer(pages, offset=1)

    def arguments():
        return x, np.frombuffer(bytearray(x.nbytes + 3), offset=3)

    agrees_on(doubled, arguments, **opened(where))


@pytest.mark.parametrize("where", ONE_DIALECT)
def test_writes_before_an_exception_come_back(where):
    def until(x, steps):
        for _ in range(steps):
            x *= 2
            if x.max() > 100:
                raise ArithmeticError(f"reached {x[0]}")

    raises_alike(ArithmeticError, until, random(700), 20, **opened(where))


@pytest.mark.parametrize("where", ONE_DIALECT)
def test_host_calls_see_and_leave_current_values(where):
    def mixed(x, m):
        for _ in range(3):
            x = np.sort(x * -2)
            x += 1
            m += x[0]
            m.sort(axis=0)
            flat = m.reshape(-1)
            flat *= 0.5
        return x, np.linalg.solve(m @ m.T + np.eye(len(m)), m[:, 0] * 2) * 2

    agrees(mixed, random(300), random(20, 20), **opened(where))


@pytest.mark.parametrize("where", LATER)
def test_a_recursive_helper_sees_and_leaves_current_values(where):
    def halve(x):
        if len(x) < 4:
            return x
        x += 1
        return halve(x[: len(x) // 2])

    def outer(x):
        x *= 3
        front = halve(x)
        front *= 5
        return x + 1

    agrees(outer, random(100), **opened(where))


@pytest.mark.parametrize("where", LATER)
def test_many_scattered_host_accesses_between_kernels(where):
    def poking(x, k):
        total = 0.0
        for step in range(3):
            x[: 4000 - step] *= 1.5
            for i in range(len(k)):
                x[k[i]] += total
                total += x[k[i] - 2]
                if total < 0:
                    x[:] = 0
        return total

    k = np.random.default_rng(0).integers(5000, size=100)
    agrees(poking, random(5000), k, **opened(where))


@pytest.mark.parametrize("where", LATER)
def test_the_host_reads_a_bound_and_a_scale_that_the_device_has_made(where):
    def chained(a, sizes):
        scales, counts = a[0] * 2, sizes + 1
        out = np.zeros(50)
        for i in range(counts[1]):
            out[i] = i
        return out, scales[3] * a @ a

    agrees(chained, random(20, 20), np.arange(40), **opened(where))


def smoothed(x, rate):
    y = x * 2
    for i in range(1, len(y)):
        y[i] += rate * y[i - 1]
    return np.sort(y) + 1


def test_heavy_work_on_the_host_gives_one_warning_and_is_explained(capsys):
    x, first = random(100), smoothed.__code__.co_firstlineno
    for _ in ("compiled", "from the cache"):
        program = docc.program(target="cuda", platform="sim")(smoothed)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for length in (100, 50):
                np.testing.assert_allclose(program(x[:length], 0.5), smoothed(x[:length], 0.5))
        [warning] = caught
        assert (warning.category, warning.lineno) == (docc.DoccPerformanceWarning, first + 2)
        assert "y[i - 1]" in str(warning.message)
        assert f"line {first + 4}" in str(warning.message)
    assert program.last_run.launches == 2
    program.explain(x, 0.5)
    text = capsys.readouterr().out
    assert "the loop runs on the host" in text
    assert "numpy.sort runs on the host" in text


@pytest.mark.filterwarnings("error")
def test_a_time_loop_around_kernels_gives_no_warning():
    agrees(jacobi, random(9, 9), random(9, 9), 2, target="cuda", platform="sim")


@pytest.mark.parametrize("where", LATER)
def test_the_debug_operations_see_what_kernels_wrote(where, capsys):
    def noisy(x):
        x *= 2
        for i in range(3):
            docc.device_print(i, x[i])
            docc.device_assert(x < 9 - 2 * i, "too large")
            x[i] = -1

    raises_alike(AssertionError, noisy, np.arange(4.0), debug=True, **opened(where))
    assert capsys.readouterr().out == "0 0.0\n1 2.0\n2 4.0\n" * 2

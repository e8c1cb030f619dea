"""Loops and functions that a GPU runs only with some care, and what it leaves to the host."""

import itertools

import numpy as np
import pytest

import docc
from support.agreement import agrees, define, raises_alike
from support.devices import EVERYWHERE, opened, place

LATER = [*(place(target, "sim", pytest.mark.slow) for target in ("cuda", "rocm")), *EVERYWHERE[2:]]
pytestmark = pytest.mark.filterwarnings("error::docc.DoccPerformanceWarning")


@pytest.mark.parametrize("where", LATER)
def test_a_while_loop_with_checks_is_a_kernel(where):
    def escape_times(points, limit, out):
        for i in range(points.shape[0]):
            for j in range(points.shape[1]):
                z, turns = 0j, 0
                while abs(z) < 2 and turns < limit:
                    z = z * z + points[i, j]
                    turns += 1
                out[i, j] = turns

    points = np.linspace(-2, 1, 30) + 1j * np.linspace(-1, 1, 20)[:, None]
    out = np.zeros(points.shape, np.uint8)
    assert agrees(escape_times, points, 12, out, **opened(where)).last_run.launches == 2
    raises_alike(OverflowError, escape_times, points[5:], 256, out, **opened(where))


@pytest.mark.parametrize("where", EVERYWHERE[:1] + LATER[1:])
def test_a_loop_that_sets_a_flag_is_a_kernel(where):
    def relax(u, v, limit):
        changed, sweeps = True, 0
        while changed:
            changed = False
            for i in range(1, len(u) - 1):
                v[i] = (u[i - 1] + u[i + 1]) / 2
                if abs(v[i] - u[i]) > limit:
                    changed = True
            u[1:-1] = v[1:-1]
            sweeps += 1
        return sweeps

    u = np.arange(40.0) ** 2 % 7
    sweeps = relax(u.copy(), u.copy(), 2.0)
    assert sweeps > 1
    assert agrees(relax, u, u.copy(), 2.0, **opened(where)).last_run.launches == 2 * sweeps


@pytest.mark.parametrize("where", LATER)
def test_flags_in_other_spellings(where):
    def survey(x, order, out, seen, code):
        fine, level = True, 0.5
        for i in range(x.shape[0]):
            for j in range(x.shape[1]):
                value = x[order[i], j]
                seen = seen or value > 1
                fine = fine and not value > 2
                if value > 3:
                    code = 7
                elif value < -3:
                    code = 7
                    out[i, j] = value
                    level = -0.0
        return seen, fine, code, level

    options, order = opened(where), np.arange(30)[::-1].copy()
    for peak, seen in (0, False), (0, True), (1.5, False), (4, False), (-4, False), (np.nan, False):
        x = np.zeros((30, 20))
        x[17, 3] = peak
        assert agrees(survey, x, order, 0 * x, seen, 3, **options).last_run.launches
    agrees(survey, x[:0], order, x.copy(), False, 3, **options)
    raises_alike(IndexError, survey, x - 4, 30 - order, 0 * x, False, 3, **options)


@pytest.mark.parametrize("where", LATER)
def test_flags_at_two_depths(where):
    def levels(x):
        count, seen = 0, False
        for level in range(len(x) // 10):
            found = 0
            for i in range(len(x)):
                if x[i] > level:
                    found, seen = 5, True
            count += found
        return count, seen

    assert agrees(levels, np.arange(40) / 30, **opened(where)).last_run.launches


@pytest.mark.parametrize(
    "step",
    [
        "if x[i] > 1: code = 1\n        elif x[i] < 0: code = 2",
        "if x[i] > 1: code = 1\n        x[i] = code",
        "if x[i] > 1: code = i",
        "if x[i] > code: code = 2",
        "if x[i] > 1: flag = not flag",
        "flag = x[i] > 1 or (flag and x[i] > 0)",
    ],
)
def test_what_is_no_flag_stays_in_order(step, capsys):
    head = "def f(x, code, flag):\n    for i in range(len(x)):\n"
    text = f"{head}        {step}\n    return code, flag"
    docc.program(define(text), target="cuda", platform="sim").explain(np.ones(99), 0, False)
    printed = capsys.readouterr().out
    assert "serial" in printed and "kernel" not in printed


def chain_lengths(successors, starts, out):
    for i in range(len(starts)):
        at, length = starts[i], 0
        while at != 0:
            at = successors[at]
            length += 1
        out[i] = length


@pytest.mark.parametrize("where", LATER)
def test_an_endless_iteration_after_the_one_that_raises_does_not_hang(where):
    successors, starts = np.array([0, 0, 1, 99, 4]), np.array([2, 1, 3, 4])
    raises_alike(IndexError, chain_lengths, successors, starts, np.zeros(4), **opened(where))


@pytest.mark.parametrize("where", LATER)
def test_an_iteration_too_long_to_test_runs_on_the_host(where):
    successors = np.arange(1_100_000) - 1
    for longest, launches in (1000, 2), (len(successors) - 1, 1):
        arguments = successors, np.array([5, longest, 0]), np.zeros(3)
        assert agrees(chain_lengths, *arguments, **opened(where)).last_run.launches == launches


def hard_numbers(dtype):
    limits = np.finfo(dtype)
    sizes = [0, limits.smallest_subnormal, limits.tiny, 1e-5, 0.6, 1, 1 + 1e-5, 3, 40]
    sizes += [np.log(limits.max) + 0.2, 1e20, limits.max, np.inf]
    parts = [*sizes, *(-float(size) for size in sizes), np.nan]
    return np.array([complex(*pair) for pair in itertools.product(parts, repeat=2)], dtype)


@pytest.mark.parametrize("where", LATER)
@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("name", ["exp", "exp2", "sqrt", "log", "log2", "log10"])
def test_complex_functions_keep_numpys_special_values(where, dtype, name):
    program = docc.program(**opened(where))(define(f"def f(z): return np.{name}(z)"))
    z, limits = hard_numbers(dtype), np.finfo(dtype)
    with np.errstate(all="ignore"):
        found, wanted = (result.view(limits.dtype) for result in (program(z), getattr(np, name)(z)))
    assert program.last_run.launches == 1
    np.testing.assert_allclose(found, wanted, rtol=8 * limits.eps, atol=limits.tiny)
    has_sign = ~np.isnan(wanted) & np.isfinite(z).repeat(2)
    assert np.array_equal(np.signbit(found[has_sign]), np.signbit(wanted[has_sign]))


@pytest.mark.parametrize("where", LATER)
@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_powers(where, dtype):
    def powers(base, exponent):
        return base[:, None] ** exponent

    base = np.array([0, 1, -1, 1j, -2.5, 0.3 - 2j, 1.5 + 0.5j], dtype)
    exponent = np.array([0, 1, 2, 7, -3, 0.5, -1.5, 1j, 2 - 0.5j], dtype)
    assert agrees(powers, base, exponent, **opened(where)).last_run.launches == 1


@pytest.mark.parametrize("where", LATER)
def test_a_function_that_the_device_lacks_runs_on_the_host(where):
    def tangents(z):
        return np.tan(z)

    with pytest.warns(docc.DoccPerformanceWarning, match="complex tan"):
        assert (
            agrees(tangents, np.arange(50) * (0.1 + 0.02j), **opened(where)).last_run.launches == 0
        )


@pytest.mark.parametrize("where", LATER)
def test_the_positions_in_a_mask_of_three_axes(where):
    def positions(m):
        return np.nonzero(m > 0.5)

    m = np.random.default_rng(0).random((7, 9, 41))
    for view in (m, m.T, m[:, :0]):
        agrees(positions, view, **opened(where))

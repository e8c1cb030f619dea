"""Host calls: errors, aliasing, types that depend on data, random state and memory."""

import gc
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.exceptions import AxisError
from numpy.linalg import LinAlgError
from numpy.random import rand, seed

import docc
from docc.library import host, table
from docc.library.routines import Routine
from docc.sdfg.nodes import Call
from docc.sdfg.traverse import walk
from docc.tools.comparison import differences
from support.agreement import TARGETS, agrees, agrees_on, define, raises_alike

MATRIX = np.random.default_rng(0).standard_normal((4, 4))
GLOBAL_GENERATOR = np.random.default_rng(3)


def host_calls(program):
    return sum(isinstance(node, Call) for node in walk(program.last_sdfg.body))


@pytest.mark.parametrize("target", TARGETS)
def test_an_exception_follows_the_earlier_writes_only(target):
    def f(a, log):
        log[0] = 1
        np.linalg.inv(a)
        log[1] = 1

    raises_alike(LinAlgError, f, np.zeros((2, 2)), np.zeros(2), target=target)


@pytest.mark.parametrize(
    ("exception", "expression"),
    [
        (AxisError, "np.sort(m, axis=2)"),
        (ValueError, "np.sort(m, kind='bogus')"),
        (TypeError, "np.sort(m, bogus=1)"),
        (ValueError, "np.partition(m, 4)"),
        (LinAlgError, "np.linalg.inv(m[0])"),
        (LinAlgError, "np.linalg.cholesky(m[:3])"),
        (TypeError, "np.linalg.det(m.astype(np.float16))"),
        (ValueError, "np.linalg.solve(m, m[0, :3])"),
        (ValueError, "np.fft.fft(m, -1) + 1"),
        (ValueError, "np.percentile(m, 101)"),
        (ValueError, "rng.random(-1) + 1"),
        (ValueError, "rng.normal(m, size=3)"),
        (AttributeError, "rng.randint(3)"),
    ],
)
def test_bad_arguments_raise_as_in_numpy(exception, expression):
    function = define(f"def f(m, rng): return {expression}")
    raises_alike(exception, function, MATRIX, np.random.default_rng(0))


def test_a_read_only_array_is_not_sorted():
    def arguments():
        a = np.array([2.0, 1.0])
        a.flags.writeable = False
        return [a]

    _, wanted = agrees_on(lambda a: a.sort(), arguments)
    assert isinstance(wanted.error, ValueError)


@pytest.mark.parametrize("target", TARGETS)
def test_changes_in_place_are_ordered_with_the_code_around_them(target):
    def f(a, rng):
        before = a * 2
        doubled = a * 2
        doubled.sort()
        a[::-2].sort()
        small = np.array([a[2], a[1], a[0]])
        small.sort()
        noise = np.zeros(4)
        rng.random(out=noise)
        middle = np.median(a, overwrite_input=True)
        return before + 1, doubled + 1, small[0], noise * 2, middle, a[0]

    agrees(f, MATRIX.ravel(), np.random.default_rng(1), target=target)


def test_results_are_views_and_have_orders_as_in_numpy():
    def f(k, m, out):
        trimmed = np.trim_zeros(k)
        trimmed[0] = 9
        ordered = np.sort(m.T)
        ordered[0] = 0
        return trimmed, ordered, np.fft.fft(m, out=out), np.fft.fftn(m, axes=())

    arguments = np.array([0, 1, 2, 0]), MATRIX, np.zeros((4, 4), complex)
    program = agrees(f, *arguments)
    _, ordered, spectrum, _ = program(*arguments)
    assert ordered.flags.f_contiguous
    assert spectrum is arguments[2]


@pytest.mark.parametrize("shape", [(0,), (1,), (0, 3), (1, 1), (3, 1, 2)])
def test_empty_and_unit_extents(shape):
    def f(a, rng):
        return np.sort(a) + 1, a.argsort(axis=None), np.unique(a), rng.normal(a), np.isin(a, a)

    agrees(f, np.ones(shape, np.float32), np.random.default_rng(0))


def test_zero_dimensional_arguments():
    def f(a, rng):
        return np.unique(a), np.median(a), np.isin(a, 2), rng.normal(a), rng.random(())

    agrees(f, np.array(2.0), np.random.default_rng(0))


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_eigenvalues_are_real_or_complex_by_the_data(dtype):
    def f(a):
        values, vectors = np.linalg.eig(a)
        return values * 2, vectors, np.abs(np.linalg.eigvals(a)).max(), np.roots(a[0])

    for rows in ([[2, 1, 0], [1, 3, 0], [0, 0, 1]], [[1, -1, 1], [1, 0, 0], [0, 0, 1]], np.eye(3)):
        agrees(f, np.array(rows, dtype))


def test_named_results_keep_their_fields():
    def f(a):
        found = np.linalg.svd(a, full_matrices=False)
        return (found.U * found.S) @ found.Vh, np.linalg.slogdet(a).sign

    agrees(f, MATRIX)


def test_a_result_that_was_not_compiled_for_is_an_error():
    program = docc.program(lambda a: np.nanpercentile(a, [10, 20]))
    with pytest.warns(RuntimeWarning), pytest.raises(TypeError, match="did not compile for"):
        program(np.zeros(0))


def test_a_wrong_shape_rule_is_caught(monkeypatch):
    wrong = Routine("numpy:unique", shapes=lambda b, given: [given["ar"].shape])
    monkeypatch.setitem(table.TABLE, np.unique, table.Entry("host", wrong, ()))
    with pytest.raises(RuntimeError, match=r"returned shape \(1,\)"):
        docc.program(lambda a: np.unique(a) + 1)(np.ones(5))


def test_a_result_that_overlaps_an_argument_is_copied(monkeypatch):
    def ravel(b, a):
        return host.call(b, np.ravel, [a], {}, [host.ArrayResult(a.type, [None])])[0]

    monkeypatch.setitem(table.TABLE, np.unique, table.Entry("host", ravel, ()))
    a = np.arange(3.0)
    assert not np.shares_memory(docc.program(lambda a: np.unique(a))(a), a)


def test_structure_must_be_known_at_compile_time():
    program = agrees(lambda a, axis: np.median(a, axis), MATRIX, 0)
    assert not list(differences(np.median(MATRIX, 1), program(MATRIX, 1)))
    with pytest.raises(docc.CompileError, match="return_counts must be known at compile time"):
        docc.program(lambda a: np.unique(a, return_counts=a[0, 0] > 0))(MATRIX)


def test_a_list_is_shuffled():
    def f(rng):
        items = [1, 2, 3]
        rng.shuffle(items)
        return items

    def grown(rng):
        items = []
        for i in range(rng.integers(3, 9)):
            items.append(i)
        rng.shuffle(items)
        return items

    for function in (f, grown):
        agrees(function, np.random.default_rng(1))


def test_compiling_draws_no_random_numbers():
    def f(rng):
        np.random.seed(1)
        return np.random.rand(2), np.random.ranf(), rng.random(), GLOBAL_GENERATOR.random()

    def states():
        modern = [generator.bit_generator.state for generator in (rng, GLOBAL_GENERATOR)]
        return modern, np.random.get_state()

    rng = np.random.default_rng(0)
    before = states()
    docc.program(f).compile(rng)
    assert not list(differences(before, states()))


def test_global_generators_and_imported_functions_share_their_streams():
    def f(n):
        seed(n)
        return rand(n), np.random.rand(), GLOBAL_GENERATOR.integers(9, size=n)

    def outcome(function):
        GLOBAL_GENERATOR.bit_generator.state = np.random.PCG64(4).state
        return function(3), rand(), GLOBAL_GENERATOR.random()

    assert not list(differences(outcome(f), outcome(docc.program(f))))


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
def test_scalars_are_python_or_numpy_scalars_as_in_numpy(make):
    def f(rng, a):
        drawn = rng.random(), rng.choice(5), rng.choice(a), rng.poisson(2.0), rng.binomial(3, 0.5)
        return drawn, rng.normal(a[0]), a * rng.uniform(), a * rng.geometric(0.5)

    a = np.ones(3, np.float32)
    found, wanted = docc.program(f)(make(0), a), f(make(0), a)
    assert not list(differences(wanted, found))
    assert list(map(type, found[0])) == list(map(type, wanted[0]))


def test_draws_in_loops_keep_their_order_and_unused_ones_are_made():
    def f(out, seed):
        rng = np.random.default_rng(seed)
        for i in range(len(out)):
            rng.random()
            earlier, rng = rng, np.random.default_rng(seed + i) if i % 3 else rng
            out[i] = rng.random() - earlier.standard_normal(2).sum()
        return rng

    agrees(f, np.zeros(20), 5)


def test_nothing_leaks():
    def f(a, rng, fails):
        total = 0.0
        for i in range(4):
            mixed = a * np.random.default_rng(i).random(a.shape) + rng.random()
            mixed.sort()
            total += np.abs(np.linalg.eigvals(mixed)).sum()
        return total, np.linalg.inv(mixed * (not fails))

    def run(count):
        for _ in range(count):
            program(a, rng, False)
            with pytest.raises(LinAlgError):
                program(a, rng, True)
        gc.collect()
        sys._clear_type_cache()  # It holds on to the names of attributes.
        return tracemalloc.get_traced_memory()[0], sys.getrefcount(a), sys.getrefcount(rng)

    program, a, rng = docc.program(f), MATRIX.copy(), np.random.default_rng(0)
    run(1)
    tracemalloc.start()
    try:
        before, after = run(100), run(400)
    finally:
        tracemalloc.stop()
    assert after[1:] == before[1:]
    assert after[0] - before[0] < 800 * 4


def test_common_special_functions_need_no_host():
    special = pytest.importorskip("scipy.special")

    def f(x):
        mapped = special.erf(x), special.erfc(x), special.expit(x), special.logit(x)
        rows = special.softmax(x, 1), special.log_softmax(x, 1), special.logsumexp(x, 1)
        return mapped, rows, special.ndtr(x), special.xlogy(x, x.T)

    inf, nan = np.inf, np.nan
    x = np.array([[0, 1, 0.5, -0.0], [-inf] * 4, [inf, 800, -800, inf], [nan, 2, -40, 1e-30]])
    for dtype in (np.float32, np.float64):
        assert host_calls(agrees(f, x.astype(dtype))) == 0
    assert host_calls(agrees(lambda x: special.gammaln(x), x)) == 1


def test_scipy_is_not_imported():
    code = "import sys, docc.library.table as t; t.lookup(0); sys.exit('scipy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)

"""The native code that serves small cases of some host calls, and leaves the rest to NumPy."""

import threading

import numpy as np
import pytest

import docc
from docc.host_plans import parse
from docc.runtime import host
from support.agreement import agrees_at_sizes, agrees_on, define


@pytest.fixture
def host_calls(monkeypatch):
    """The names of the routines that the interpreter has run."""
    names, run = [], host._run

    def noted(description, *rest):
        names.append(parse(description).routine)
        return run(description, *rest)

    monkeypatch.setattr(host, "_run", noted)
    return names


def linear_algebra(a, spd, b):
    solutions = np.linalg.solve(a, b), np.linalg.solve(a.T, b[:, 0])
    return (
        np.linalg.inv(a.T),
        np.linalg.det(a),
        np.linalg.slogdet(a),
        solutions,
        np.linalg.cholesky(spd),
    )


def matrices(n, dtype=float):
    rng = np.random.default_rng(n)
    a = (9 * rng.normal(size=(n, n))).astype(dtype)
    return a, np.tril(a @ a.T + 99 * np.eye(n, dtype=dtype)), rng.normal(size=(n, 3))


def test_small_matrices_need_no_interpreter(host_calls):
    agrees_at_sizes(linear_algebra, [matrices(n) for n in (2, 3, 7, 20)])
    assert not host_calls
    agrees_at_sizes(linear_algebra, [matrices(21)])
    assert len(host_calls) == 5 and not any("cholesky" in name for name in host_calls)


def test_numpy_decides_about_a_large_doubtful_factor():
    spd = matrices(40)[1]
    spoilt = [spd - 9999 * np.eye(40), np.ones((40, 40)), spd[:30], spd + np.diag([np.nan], -39)]
    above = spd + np.triu(np.full((40, 40), np.nan), 1)
    agrees_at_sizes(lambda a: np.linalg.cholesky(a), [(a,) for a in (spd, above, *spoilt)])


@pytest.mark.parametrize("size", [3, 30])
def test_numpy_decides_where_one_small_pivot_hides_a_singular_one(size, host_calls):
    cases = []
    for shift in range(20):
        rows = np.array([[7000.0, 3712], [7002 + shift, 3715], [-80, 63]])
        gram = np.eye(size)
        gram[:3, :3] = rows @ rows.T
        cases.append((gram,))
    agrees_at_sizes(lambda a: np.linalg.cholesky(a), cases)
    assert len(host_calls) == len(cases)


@pytest.mark.parametrize("routine", ["inv(a)", "solve(a, a[0])", "det(a)", "slogdet(a)"])
def test_numpy_decides_where_nearly_equal_columns_hide_a_low_rank(routine, host_calls):
    left, cases = np.array([[5.0, 3], [-7, 2], [1, 9]]), []
    for shift in range(20):
        cases.append((left @ np.array([[3e7, 3e7 + shift + 1, 4], [7e7, 7e7 - 2, -5]]),))
    agrees_at_sizes(define(f"def f(a):\n    return np.linalg.{routine}"), cases)
    assert len(host_calls) == len(cases)


def test_a_fit_to_tiny_values_does_not_underflow():
    x = np.arange(5.0)
    slope, _ = docc.program(lambda x, y: np.polyfit(x, y, 1))(x * 1e-30, x * 1e-300)
    assert slope * 1e270 == pytest.approx(1)


def test_numpy_decides_about_doubtful_matrices():
    _, spd, b = matrices(3)
    singular, eye = np.arange(9.0).reshape(3, 3), np.eye(3)
    doubtful = [singular, singular + 1, 0 * eye, 1e200 * eye, 1e-110 * eye, eye + np.nan]
    cases = [(a, spd, b) for a in (*doubtful, np.ones((2, 3)), np.eye(2))]
    cases += [(spd, a, b) for a in (np.ones((3, 3)), -eye, np.zeros((0, 0)))]
    agrees_at_sizes(linear_algebra, cases)


def test_stacks_and_other_dtypes(host_calls):
    def f(stack, whole):
        parts = np.linalg.inv(stack[::-1]), np.linalg.slogdet(stack), np.linalg.det(stack[0])
        return parts, np.linalg.solve(whole, stack[0, 0, 0]), np.linalg.det(whole)

    stack = np.random.default_rng(0).normal(size=(2, 5, 3, 3)).astype(np.float32)
    agrees_at_sizes(f, [(stack, matrices(3, np.int32)[0])])
    assert not host_calls


def test_eigenvalues_of_small_matrices(host_calls):
    def f(a):
        return np.linalg.eigvalsh(a)

    agrees_at_sizes(f, [(matrices(n)[0],) for n in (2, 3, 6)] + [(np.diag([2.0, -1, 2]),)])
    assert not host_calls
    agrees_at_sizes(f, [(matrices(7)[0],), (np.ones((3, 3)),), (np.zeros((2, 2)),)])
    assert len(host_calls) == 3


def test_strict_math_leaves_linear_algebra_to_lapack():
    a = matrices(5)[0]
    assert np.array_equal(
        docc.program(math="strict")(lambda a: np.linalg.inv(a))(a), np.linalg.inv(a)
    )


def test_sorting_a_few_numbers(host_calls):
    def f(x, k, m):
        orders = np.argsort(x), np.argsort(k, kind="stable")
        orders += (
            np.percentile(x, 90),
            np.quantile(k, 0.3),
            np.percentile(k, 100),
            np.percentile(x, 0),
        )
        return np.sort(x[::-1]), np.sort(k), orders, np.median(x), np.median(k), np.median(m[:, 1:])

    def case(n):
        rng = np.random.default_rng(n)
        return rng.normal(size=n), rng.integers(-3, 3, n), rng.random((3, 4), np.float32)

    agrees_at_sizes(f, [case(n) for n in (2, 9, 128)])
    assert not host_calls
    x, k, m = case(40)
    odd = x.round(), np.where(x > 1, np.nan, x), x * np.inf
    agrees_at_sizes(
        f, [case(129), case(2048), case(2049), (x, k + 2**62, m), *((y, k, m) for y in odd)]
    )


COMMON = (
    "random(); random(2); uniform(-1, i + 2); normal(); normal(i, 0.3, (2, 1)); exponential(2); "
    "standard_normal(2); standard_exponential(); poisson(i * 3); choice(5); choice(x, 2); "
    "choice(4, p=p); choice(x, 3, p=p); permutation(6); permutation(x); choice(40, 9, False); "
    "choice(x, 4, replace=False)"
).split("; ")
MODERN = (
    "integers(9); integers(-i, 2**40, 2); gamma(0.1 + i); beta(2, 3); binomial(20 * i, 0.4); "
    "geometric(0.2); laplace(); lognormal(sigma=2); standard_t(3); rayleigh(); weibull(2)"
).split("; ")
RARE = "gumbel(1, 2); logistic(); chisquare(3); pareto(2); power(3); standard_gamma(2)".split("; ")
LEGACY = "rand(); rand(2, 1); randn(); randint(9); randint(0, 2**40, 2)".split("; ")


def drawing(owner, calls):
    listed = ", ".join(f"weighed({owner}.{call})" for call in calls)
    source = f"""
        def weighed(drawn):
            total = 0.0
            for value in np.ravel(drawn):
                total = 3 * total + value
            return total

        def f(rng, x, p, out):
            for i in range(len(out)):
                out[i] = {listed}
                {owner}.shuffle(x)
            return {owner}.normal(size=5000)
        """
    return define(source)


@pytest.mark.parametrize(
    ("owner", "make", "calls"),
    [
        ("rng", np.random.default_rng, COMMON),
        pytest.param("rng", np.random.default_rng, MODERN, marks=pytest.mark.slow),
        ("np.random", np.random.seed, [*LEGACY, "normal(1, 2)", "choice(9, 3, False)"]),
        pytest.param("rng", np.random.RandomState, COMMON + LEGACY, marks=pytest.mark.slow),
        pytest.param(
            "rng", lambda n: np.random.Generator(np.random.Philox(n)), RARE, marks=pytest.mark.slow
        ),
    ],
)
def test_draws_in_a_loop_have_numpy_s_bits(owner, make, calls, host_calls):
    function, outcomes = drawing(owner, calls), []
    for run in (function, docc.program(math="strict")(function)):
        out = np.zeros((301, len(calls)))
        after = run(make(7), np.arange(8)[::2], np.array([0.1, 0, 0.6, 0.3]), out)
        outcomes.append((out.tobytes(), after.tobytes()))
    assert outcomes[0] == outcomes[1]
    assert len(host_calls) == 2 * (len(calls) + 1) + 1


def walk(rng, scales, out):
    for i, scale in enumerate(scales):
        out[i] = rng.normal(0, scale) + rng.gamma(2.0) + rng.permutation(3)[0]


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
def test_a_bad_parameter_raises_and_frees_the_generator(make):
    generators = []

    def arguments():
        generators.append(make(0))
        return generators[-1], np.array([1, 2, 3, 4, 0, 5, -1.0, 6]), np.zeros(8)

    _, wanted = agrees_on(walk, arguments)
    assert isinstance(wanted.error, ValueError)
    other = threading.Thread(target=generators[-1].random, daemon=True)
    other.start()
    other.join(30)
    assert not other.is_alive()


def test_an_interrupt_in_a_host_call_frees_the_generator(monkeypatch):
    @docc.program
    def f(generator, out):
        for i in range(len(out)):
            out[i] = generator.random()
        return np.unique(out)

    def interrupted(description, *rest, call=host.call):
        if "unique" in description:
            raise KeyboardInterrupt
        return call(description, *rest)

    monkeypatch.setattr(host, "call", interrupted)
    generator, free = np.random.default_rng(0), []
    with pytest.raises(KeyboardInterrupt) as caught:
        f(generator, np.zeros(9))
    other = threading.Thread(
        target=lambda: free.append(generator.bit_generator.lock.acquire(blocking=False))
    )
    other.start()
    other.join()
    assert caught.traceback and free == [True]


def test_threads_that_share_generators_lose_no_draw():
    @docc.program
    def fill(one, other, out):
        for i in range(len(out)):
            out[i] = one.random(), other.random()

    a, b = np.random.RandomState(1), np.random.RandomState(2)
    outs = np.zeros((2, 50_000, 2))
    fill.compile(a, b, outs[0])
    jobs = (a, b, outs[0]), (b, a, outs[1])
    threads = [threading.Thread(target=fill, args=job, daemon=True) for job in jobs]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(60)
    wanted = [np.random.RandomState(seed).random(100_000) for seed in (1, 2)]
    assert np.array_equal(np.sort(outs, None), np.sort(wanted, None))


def test_fitting_a_polynomial(host_calls):
    def f(x, y, degree):
        return np.polyfit(x[::-1], y, degree)

    x, y = np.random.default_rng(0).normal(size=(2, 300))
    agrees_at_sizes(f, [(x, y, 0), (36 + 4 * x, y, 2), (x, y, 7), (x[:3], y[:3], 2)])
    assert not host_calls
    agrees_at_sizes(f, [(x, y, 8), (1e4 + x, y, 2), (x, y * np.nan, 1), (x, y[1:], 1), (x, y, -1)])
    assert len(host_calls) == 5

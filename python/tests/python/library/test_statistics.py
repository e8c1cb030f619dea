"""Reductions, scans, moments, searches and histograms at their edges."""

import numpy as np
import pytest

import docc
from support.agreement import agrees, agrees_on
from support.expressions import check_expressions
from support.samples import sample_values

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
NAMES = "x y m t f k j n s z p holes spd".split()
VALUES = {name: sample_values()[name] for name in ("x", "m", "k", "j", "holes")}


@pytest.mark.slow
def test_bad_arguments_raise_as_in_numpy():
    check_expressions(
        [
            "m.mean(2)",
            "m.mean(0, out=m)",
            "m.var((0, 0))",
            "m.std(0, int)",
            "np.var(m, ddof=1, correction=1)",
            "np.nanmean(m, dtype=int)",
            "m.sum(where=m)",
            "m.max(where=m > 0)",
            "x[:0].sum(initial=None)",
            "x[:0].argmax()",
            "m.argmax((0, 1))",
            "m.argmax(0, x)",
            "np.nanargmax(holes[:1, 1:2], 0)",
            "np.subtract.reduce(m, None)",
            "np.subtract.reduce(x[:0])",
            "np.subtract.reduce(x > 0)",
            "np.power.reduce(k)",
            "np.power.accumulate(k)",
            "np.sin.reduce(x)",
            "np.add.accumulate(m, None)",
            "np.add.accumulate(x[0])",
            "np.cumulative_sum(m)",
            "np.cumsum(m, out=x)",
            "np.add.reduceat(x, k)",
            "np.add.at(x, j + 1, 1)",
            "np.add.at(x, j, x[:2])",
            "np.add.at(x, j)",
            "np.average(m, weights=x)",
            "np.average(m, 0, x)",
            "np.average(x, weights=x * 0)",
            "np.cov(m, fweights=x)",
            "np.cov(m, aweights=j[1:])",
            "np.bincount(k)",
            "np.bincount(x)",
            "np.bincount(j, x[1:])",
            "np.histogram(holes)",
            "np.histogram(x, 0)",
            "np.histogram(x, k)",
            "np.histogram(x, 3, (1, 0))",
            "np.histogram(x, weights=m)",
            "np.digitize(x, k)",
            "np.searchsorted(m, 1)",
            "np.searchsorted(x, 1, sorter=j + 5)",
        ],
        VALUES,
        raising=True,
    )


@pytest.mark.parametrize(
    "shape", [pytest.param((0, 3), marks=pytest.mark.slow), (3, 0), (1, 1), ()], ids=str
)
def test_empty_and_single_inputs(shape):
    calls = ["mean(a)", "var(a, -1)", "std(a, ddof=1, keepdims=True)", "nanvar(a, 0)", "ptp(a, 0)"]
    calls += ["argmin(a, 0)", "argmax(a, keepdims=True)", "cumsum(a)", "cumprod(a, 0)", "cov(a)"]
    calls += ["cumulative_sum(a, axis=0, include_initial=True)", "subtract.reduce(a)"]
    calls += ["hypot.reduce(a)", "histogram(a, 2)", "histogram(a, [0, 1])", "count_nonzero(a)"]
    calls += ["searchsorted(a.ravel(), a)", "bincount(a.astype(int).ravel() * 0, minlength=1)"]
    check_expressions([f"np.{call}" for call in calls], {"a": np.full(shape, -2.5)}, raising=None)


@pytest.mark.parametrize(
    "dtype",
    [np.int8]
    + [
        pytest.param(t, marks=pytest.mark.slow)
        for t in (bool, np.uint64, np.float16, np.float32, np.complex64)
    ],
)
def test_result_types(dtype):
    calls = ["mean(a, 0)", "var(a)", "nanstd(a, 1)", "nanmin(a)", "nanmax(a, 0)", "nansum(a)"]
    calls += ["argmax(a, 1)", "cumsum(a, 0)", "multiply.accumulate(a, 1)", "fmin.accumulate(a)"]
    calls += ["average(a, 0, a[:, 0])", "add.reduceat(a, [1, 0])", "add.at(a, [0, 0], a[1])"]
    calls += ["histogram(a.real, 3)", "histogram(a.real, 2, weights=a)", "corrcoef(a)"]
    calls += ["searchsorted(a[0, :1], a)", "sum(a, 0, out=a[0])", "any(a, 0, a[1])"]
    a = np.array([[3, 0, 100], [1, 100, 2]]).astype(dtype)
    check_expressions([f"np.{call}" for call in calls], {"a": a}, raising=None)


def test_slices_of_nothing_but_nan():
    calls = [f"np.nan{name}(a, 1)" for name in ("sum", "prod", "min", "mean", "var", "cumsum")]
    a = np.array([[np.nan, np.nan], [1.0, np.nan], [np.inf, 2.0]])
    check_expressions([*calls, "np.nanstd(a, 1, ddof=1)", "np.nanargmin(a, 0)"], {"a": a})


def test_large_inputs_keep_the_first_tie_and_small_deviations():
    def f(a, offset):
        return a.argmax(), a.argmin(0), a.T.argmax(), offset.var(), offset.std(0), a.cumsum(0)

    rng = np.random.default_rng(0)
    agrees(f, rng.integers(0, 9, (700, 600)), 1e6 + rng.standard_normal((700, 600)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_values_on_and_beside_edges_fall_in_numpys_bins(dtype):
    def f(a, bins):
        return np.histogram(a, bins), np.histogram(a, bins, (0.3, 0.9))

    program = docc.program(f)
    for bins in (1, 7, 10, 49, 1000):
        edges = np.concatenate([np.linspace(0.1, 1.7, bins + 1), np.linspace(0.3, 0.9, bins + 1)])
        edges = edges.astype(dtype)
        a = np.concatenate([edges, np.nextafter(edges[1:], 0), np.nextafter(edges[:bins], 2)])
        for found, wanted in zip(program(a, bins), f(a, bins), strict=True):
            np.testing.assert_array_equal(found[0], wanted[0], strict=True)
            np.testing.assert_array_equal(found[1], wanted[1], strict=True)


def test_float32_sums_round_as_numpys_do_along_each_axis():
    def f(a, width):
        return a.sum(0), a.sum(), a[:, :width].sum(0), a.T.copy().sum(1)

    # Adding these one by one in float32 is a percent out, and adding them pairwise is not.
    a = np.full((1_000_000, 2), 0.1, np.float32)
    agrees(f, a[:100], 1)
    found, wanted = docc.program(f)(a, 1), f(a, 1)
    np.testing.assert_allclose(np.hstack(found[1:]), np.hstack(wanted[1:]), rtol=1e-5)
    assert np.all(abs(found[0] - 1e5) <= abs(wanted[0] - 1e5))


def test_operands_that_overlap_the_output_are_read_first():
    def f(k, j, x):
        np.add.at(k, k % 5, k)
        np.subtract.at(j, j, j[::-1])
        np.cumsum(x[::-1], out=x)

    agrees(f, VALUES["k"], VALUES["j"], VALUES["x"])


def test_strided_and_broadcast_inputs():
    def f(a, c):
        return a.cumsum(), a.cumsum(1), a.argmax(), np.cov(a), c.cumsum(0), c.std(1), c.argmin(0)

    m = VALUES["m"]
    agrees_on(f, lambda: (m.copy().T[::-2], np.broadcast_to(m[0].copy(), (3, 5))))


@pytest.mark.slow
def test_unusual_arguments_of_moments_and_histograms():
    expressions = [
        "np.dot(2.0,f)",
        "np.dot(n,j)",
        "np.signbit(np.sum(-0.0*y))",
        "np.signbit(np.cumsum(-0.0*y))",
        "np.mean([x,y],axis=0)",
        "np.mean(s)",
        "np.std(n)",
        "x[0].mean()",
        "np.mean(m,axis=())",
        "np.sum(m,axis=(),initial=1)",
        "np.max(k,initial=9.5)",
        "np.sum(j,dtype=np.int8,initial=300)",
        "np.mean(k,dtype=int)",
        "np.mean(m,0,out=k)",
        "np.var(k,dtype=int)",
        "np.mean(m,where=False)",
        "np.mean(m,1,where=p)",
        "np.nanmean(holes,0,out=x[:3])",
        "np.histogram(x,n,x[:2]*[0,0]+[0,1])",
        "np.histogram(k,np.int32(4),(np.float32(0),5))",
        "np.histogram(f*0)",
        "np.histogram(holes,3,(0,4))",
        "np.average(m,(0,1),m*m)",
        "np.average(spd,(1,0),spd*spd+m[:,:4]**2)",
        "np.average(f,weights=f,returned=True)",
        "np.cov(x,y)[0,1]",
        "np.cov(m[:n])[0,1]",
        "np.corrcoef(m[:n].T)[1,0]",
        "np.cov(m[:1].T,rowvar=False)",
        "np.cov(x[:,None],y[:,None],rowvar=False)",
    ]
    values = {name: value for name, value in sample_values().items() if name in NAMES}
    check_expressions(expressions, values, raising=None)


@pytest.mark.slow
def test_unusual_arguments_of_ufunc_methods_and_searches():
    expressions = [
        "np.add.at(x,2,1)",
        "np.add.at(m,(1,2),s)",
        "np.add.at(m,k%4,x)",
        "np.add.at(x,p,1)",
        "np.add.at(x,[],1)",
        "np.add.at(k,k,k)",
        "np.logical_or.at(k,j,2)",
        "np.minimum.at(f,j,x)",
        "np.add.at(x,slice(1,3),1)",
        "np.add.at(m,(slice(None),j),m)",
        "np.maximum.at(p,j,p)",
        "np.lcm.reduce(j)",
        "np.equal.reduce(p)",
        "np.bitwise_and.reduce(j[:0])",
        "np.logical_xor.accumulate(m>0,1)",
        "np.logical_and.reduce((p,k>0,x>0))",
        "np.maximum.reduce([x,y,f])",
        "np.floor_divide.reduce(j)",
        "np.subtract.outer(n,j)",
        "np.subtract.reduce(x,initial=1,where=p)",
        "np.digitize(holes,[0,1,np.nan])",
        "np.digitize(x,[1,1])",
        "np.digitize(x,[])",
        "np.bincount([1,1,n])",
        "np.argmax([1,n,2])",
        "np.cumsum([1,2,n])",
        "np.any(k,where=p)",
        "np.all(m,axis=0,keepdims=True)",
        "np.ptp(p)",
        "np.count_nonzero(m,axis=(0,1))",
    ]
    values = {name: value for name, value in sample_values().items() if name in NAMES}
    check_expressions(expressions, values, raising=None)


def test_statistics_of_changing_views_in_a_loop():
    def f(t, a):
        total = 0.0
        for i in range(t.shape[0]):
            total += t[i].std() + t[i, : i + 1].cumsum()[-1] + t[i].argmax()
            total += np.searchsorted(a, total) + np.histogram(t[i], 3)[0][1]
            total += np.cov(t[i, : i + 2])[0, 1]
        return total

    agrees(f, sample_values()["t"], np.arange(50.0))

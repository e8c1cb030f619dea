"""Products, einsum, norms and calculus at their edges."""

import numpy as np
import pytest

import docc
from docc.sdfg.nodes import MatMul, Reduce
from docc.sdfg.traverse import walk
from support.agreement import agrees
from support.expressions import check_expressions
from support.samples import sample_values

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::DeprecationWarning")
NAMES = "x y m t f k j n s z p holes spd".split()
VALUES = {name: sample_values()[name] for name in ("x", "m", "t", "k", "spd")}


def test_bad_arguments_raise_as_in_numpy():
    check_expressions(
        [
            "m @ m",
            "np.matmul(x, 2)",
            "np.matmul(m, x, k[:4])",
            "np.matmul(m, x, x)",
            "np.dot(k, t[0].T, x[:4])[9]",
            "np.dot(spd, spd, spd.T)",
            "np.inner(m, spd)",
            "np.vdot(m, x)",
            "np.vecdot(m, x[:1])",
            "np.tensordot(m, m, 1)",
            "np.tensordot(m, m, (2, 0))",
            "np.einsum('ii', m)",
            "np.einsum('i', m)",
            "np.einsum('ij,jk', m, m)",
            "np.einsum('...i->i', m)",
            "np.einsum('ij->ii', m)",
            "np.einsum('ij->k', m)",
            "np.einsum('i.,i', x, x)",
            "np.einsum('i,i', x)",
            "np.einsum('i,i->i', x, x, out=k)",
            "np.cross(x, x)",
            "np.trace(x)",
            "np.linalg.norm(t, 1)",
            "np.linalg.norm(x, 'fro')",
            "np.linalg.norm(m, 3)",
            "np.linalg.matrix_power(m, 2)",
            "np.linalg.multi_dot([m, x, x])",
            "np.diff(x, -1)",
            "np.ediff1d(k, to_end=0.5)",
            "np.gradient(x[:1])",
            "np.gradient(m, x)",
            "np.gradient(x, x[1:])",
            "np.interp(x, x, k[1:])",
            "np.interp(x, x[:0], x[:0])",
            "np.convolve(x, x[:0])",
            "np.correlate(m, x)",
        ],
        VALUES,
        raising=True,
    )


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (1, 1)], ids=str)
def test_empty_and_single_inputs(shape):
    calls = ["dot(a, a.T)", "matmul(a.T, a)", "einsum('ij,ij', a, a)", "tensordot(a, a)"]
    calls += ["kron(a, a)", "trace(a)", "linalg.norm(a, 1)", "linalg.norm(a, np.inf, 0)"]
    calls += ["diff(a, 2)", "trapezoid(a)", "interp(a, a.ravel(), a.ravel())", "outer(a, a)"]
    calls += ["polyval(a.ravel(), np.ones(2, np.float32))"]
    check_expressions([f"np.{call}" for call in calls], {"a": np.full(shape, -2.5)}, raising=None)


@pytest.mark.parametrize(
    "dtype",
    [bool, np.int8, np.float16]
    + [pytest.param(t, marks=pytest.mark.slow) for t in (np.uint64, np.float32, np.complex64)],
)
def test_result_types(dtype):
    calls = ["matmul(a, a.T)", "dot(a[0], a[1])", "einsum('ij->j', a)", "einsum('ij,j', a, a[0])"]
    calls += ["trace(a)", "linalg.norm(a)", "linalg.norm(a[0], 3)", "linalg.norm(a, 0, 0)"]
    calls += ["convolve(a[0], a[1])", "trapezoid(a)", "gradient(a)", "polyval(a[1], a[1, 0])"]
    calls += ["cross(a, a[::-1])", "linalg.matrix_power(a[:, 1:], 3)", "kron(a, a)"]
    a = np.array([[3, 0, 20], [1, 12, 2]]).astype(dtype)
    check_expressions([f"np.{call}" for call in calls], {"a": a}, raising=None)


def test_convolution_of_every_pair_of_lengths():
    modes = ("full", "same", "valid")
    calls = [f"np.{name}(a, v, '{mode}')" for name in ("convolve", "correlate") for mode in modes]
    rng = np.random.default_rng(0)
    inputs = [{"a": rng.random(n), "v": rng.random(m)} for n in range(2, 6) for m in range(1, 6)]
    check_expressions(calls, *inputs)


def test_interpolation_among_infinities_and_repeated_points():
    def f(x, xp, fp):
        return np.interp(x, xp, fp), np.interp(x, xp[:1], fp[:1], -1, 7)

    x = np.append(np.arange(-1, 6, 0.5), [np.nan, np.inf, -np.inf])
    agrees(f, x, np.array([0.0, 1, 2, 3, 3, 4]), np.array([1, np.inf, np.inf, 2, 5, -np.inf]))


def test_cross_products_in_the_plane():
    rng = np.random.default_rng(0)
    inputs = [{"u": rng.random((4, n)), "v": rng.random(m)} for n in (2, 3) for m in (2, 3)]
    check_expressions(["np.cross(u, v)", "np.cross(v, u[0])"], *inputs, raising=None)


def test_products_in_place_and_into_a_larger_stack():
    def f(a, m, stack):
        a @= a
        a[0] @= a
        np.matmul(a, m, out=stack)
        np.einsum("ii->i", a)[:] = 1

    agrees(f, VALUES["spd"], VALUES["m"], VALUES["t"])


def test_a_chain_is_contracted_in_pairs():
    def f(a):
        return np.einsum("ij,kl,jk,lm->im", a, a, a, a)

    sdfg = agrees(f, VALUES["spd"]).to_sdfg(VALUES["spd"])
    sums = [node for node in walk(sdfg.body) if isinstance(node, Reduce)]
    assert [len(node.axes) + len(node.reduced) for node in sums] == [3, 3, 3]


def test_several_summed_axes_and_mixed_types_reach_blas():
    @docc.program
    def f(t, k):
        return np.tensordot(t, k, ([1, 2], [1, 2]))

    t, k = VALUES["t"], np.arange(40).reshape(2, 4, 5)
    np.testing.assert_allclose(f(t, k), np.tensordot(t, k, ([1, 2], [1, 2])), rtol=1e-12)
    assert any(isinstance(node, MatMul) for node in walk(f.last_sdfg.body))


@pytest.mark.slow
def test_unusual_arguments():
    expressions = [
        "np.einsum('ij,jk->ik',m[:,:1],spd)",
        "np.einsum('i...->...',t)",
        "np.einsum('iij->j',t[:,:3])",
        "np.einsum('Ba,aC',m,m.T)",
        "np.einsum('i,j',x,k)",
        "np.einsum(',ij',n,m)",
        "np.einsum('ij->',m)",
        "np.einsum('bij,bjk,bkl->bil',t,t.transpose(0,2,1),t)",
        "np.einsum('...ij,...jk',t,m.T)",
        "np.einsum('ijk,ijl->kl',t,t)",
        "np.einsum('i,j->',x,y,optimize=True)",
        "np.einsum('ij,jk',m,m.T,optimize='greedy')",
        "np.einsum('ij->ji',m,out=t[0].T)",
        "np.gradient(m,axis=(1,))",
        "np.gradient(x,np.arange(5))",
        "np.gradient(m,s)",
        "np.diff(m,axis=0,prepend=m[:1])",
        "np.diff(x,7)",
        "np.trapezoid(y,x)",
        "np.trapezoid(m,m)",
        "np.linalg.norm(x,ord=n,keepdims=True)",
        "np.linalg.norm(s)",
        "np.linalg.norm([s,n])",
        "np.linalg.norm(z.astype(np.complex64),1)",
        "np.linalg.matrix_power(spd,-n)",
        "np.linalg.matrix_power(spd,k[1])",
        "np.polyval(x[:0],f)",
        "np.polyval(f,s)",
        "np.tensordot(m,t,axes=([0,1],[1,2]))",
        "np.interp(n,k[1:4],j[:3])",
    ]
    values = {name: value for name, value in sample_values().items() if name in NAMES}
    check_expressions(expressions, values, raising=None)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_thin_and_small_products_of_every_remainder(dtype):
    def f(a, b, c):
        return a @ b, c + 2 * a @ b

    shapes = [(m, k, n) for m in (2, 5, 12) for k in (7, 17, 300) for n in (3, 15, 47, 130)]
    shapes += [(8, 40, 9001), (5003, 6, 9), (37, 700, 2), (13, 70, 70), (3, 70000, 2)]
    rng = np.random.default_rng(0)

    def whole(*shape):  # The sums are then exact.
        return rng.integers(-3, 4, shape).astype(dtype)

    program = docc.program(f)
    for m, k, n in shapes:
        for a, b in ((whole(m, k), whole(k, n)), (whole(k, m).T, whole(n, k).T)):
            a[-1, -1], c = np.nan, whole(m, n)
            np.testing.assert_array_equal(program(a, b, c), f(a, b, c))


def test_many_threads_share_a_product_in_rows_and_columns():
    program, before = docc.program(lambda a, b: a @ b), docc.get_num_threads()
    a, b = np.random.default_rng(0).integers(-3, 4, (2, 101, 101)).astype(float)
    try:
        for count in (4, 6, 7, 9):
            docc.set_num_threads(count)
            for left, right in ((a, b), (a[:50], b), (a, b[:50].T), (a, a.T)):
                np.testing.assert_array_equal(program(left, right), left @ right)
    finally:
        docc.set_num_threads(before)

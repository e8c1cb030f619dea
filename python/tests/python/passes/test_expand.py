import numpy as np
import pytest

from docc.sdfg import nodes as n
from support.inspection import Optimised

EXPANDED = "py2.expanded"
rng = np.random.default_rng(0)


def test_a_chain_of_temporaries_is_inlined_into_a_reduction():
    result = Optimised(lambda x, y: np.sum((x - y) ** 2), rng.random(99), rng.random(99))
    assert not result.nodes(n.Allocate, EXPANDED)


def test_dear_work_is_not_repeated_across_a_broadcast():
    result = Optimised(lambda m, x: m * np.exp(x), rng.random((9, 7)), rng.random(7))
    assert [array.rank for array in result.heap_arrays()] == [1, 2]


def test_a_producer_is_not_moved_past_a_write_to_its_input():
    def f(x):
        before = x * 2.0
        x[:] = 1.0
        return before + x

    assert len(Optimised(f, rng.random(50)).nodes(n.Allocate, EXPANDED)) == 2


def test_equal_values_are_computed_once():
    def f(x):
        return (np.exp(x) + 1.0).sum(), (np.exp(x) - 1.0).max()

    assert Optimised(f, rng.random(50)).fired("share_arrays")


def test_values_are_not_shared_across_a_write_or_when_returned():
    def f(x):
        first = np.exp(x).sum()
        x += 1.0
        return first, np.exp(x).sum(), x * 2.0, x * 2.0

    assert not Optimised(f, rng.random(50)).fired("share_arrays")


def update_under_a_mask(a, b):
    a[a > 0.5] = a[a > 0.5] ** 2 + b[a > 0.5]


def mean_under_a_mask(a, b):
    return b[a > 0.5].mean()


@pytest.mark.parametrize("function", [update_under_a_mask, mean_under_a_mask])
def test_a_mask_becomes_a_predicate(function):
    result = Optimised(function, rng.random((40, 30)), rng.random((40, 30)))
    assert result.fired("masks_to_predicates")
    assert not result.heap_arrays()


def test_a_mask_stays_where_the_packed_values_are_needed():
    def f(a):
        return a[a > 0.5], a[a > 0.5].sum()

    assert not Optimised(f, rng.random(99)).fired("masks_to_predicates")


def test_a_mask_that_has_changed_is_no_predicate():
    def f(a, mask):
        rows = np.nonzero(mask)[0]
        mask[:] = True
        return a[rows].sum()

    assert not Optimised(f, rng.random(99), rng.random(99) < 0.5).fired("masks_to_predicates")


def test_a_scaling_folds_into_a_product():
    result = Optimised(lambda s, a, b: s * a @ b, 2.5, rng.random((70, 60)), rng.random((60, 80)))
    assert len(result.nodes(n.MatMul)) == len(result.heap_arrays()) == 1


def test_a_zero_scale_keeps_nan():
    a = rng.random((30, 30))
    a[3, 4] = np.nan
    Optimised(lambda s, a, b: s * a @ b, 0.0, a, rng.random((30, 30)))


@pytest.mark.parametrize("rows", [5, 67, 300])
def test_a_gram_matrix_is_whole(rows):
    Optimised(lambda a: (a @ a.T, a.T @ a), rng.random((rows, 90)))


def test_integer_and_strict_products_do_not_go_to_blas():
    k, x = rng.integers(0, 9, (20, 20)), rng.random((20, 20))
    assert not Optimised(lambda a: a @ a, k).nodes(n.MatMul)
    assert not Optimised(lambda a: a @ a, x, math="strict").nodes(n.MatMul)


def test_small_powers_are_multiplied_out_and_keep_special_values():
    def f(x):
        return x**3, x**-2, x**1.5, x**-1.5, x**-0.5, np.signbit(x**2.5) & (x == 0)

    x = np.array([0.0, -0.0, 2.0, -2.0, np.inf, -np.inf, np.nan, 1e-3])
    assert "power" not in str(Optimised(f, x).stages[EXPANDED])
    assert "power" in str(Optimised(f, x, math="strict").stages[EXPANDED])


def test_only_an_invariant_reduction_leaves_its_loop():
    def f(x, weights, steps):
        for _ in range(steps):
            x *= weights.sum() / x.max()

    result = Optimised(f, rng.random(9), rng.random(9), 3)
    [loop] = [node for node in result.top_level(n.Loop, EXPANDED) if not isinstance(node, n.Map)]
    assert len(result.top_level(n.Map, EXPANDED)) == 1
    assert any(isinstance(node, n.Map) and node.reductions for node in loop.body)


def test_a_selection_that_is_reduced_several_times_is_not_packed():
    def f(x):
        kept = x[x > 0.3]
        return kept.mean(), kept.std(), kept.max()

    assert not Optimised(f, np.linspace(0, 1, 99)).nodes(n.Nonzero, "py2.expanded")

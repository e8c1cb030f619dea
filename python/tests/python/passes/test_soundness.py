"""Loops that come close to a transformation's limits. A race or a stray read may go unseen in
one run, so these also look at what the passes made."""

import numpy as np
import pytest

import docc
from docc.analysis.accesses import accesses
from docc.sdfg import nodes as n
from docc.sdfg.expr import is_op
from support.agreement import agrees, agrees_on, raises_alike
from support.inspection import Optimised

rng = np.random.default_rng(0)


def test_a_contracted_array_is_still_known_as_a_reduction():
    def convolve_rows(a, b):
        t, out = np.zeros((len(a), 100)), np.zeros((len(a), 100))
        for row in range(len(a)):
            for i in range(50):
                for j in range(40):
                    t[row, i + j] += a[row, i] * b[row, j]
        for row in range(len(a)):
            for j in range(100):
                out[row, j] = t[row, j]
        return out

    result = Optimised(convolve_rows, rng.random((6, 50)), rng.random((6, 40)))
    assert {r.target.rank for loop in result.nodes(n.Map) for r in loop.reductions} == {1}
    assert not result.fired("unroll_and_jam")


def test_rows_that_accumulate_at_different_offsets_do_not_run_in_step():
    def f(a, x, y):
        for i in range(a.shape[0]):
            for j in range(a.shape[1]):
                if i < 5:
                    y[j] += a[i, j]
                else:
                    y[j + 1] += x[j]

    result = Optimised(f, rng.random((12, 40)), rng.random(40), np.zeros(41))
    assert not result.fired("unroll_and_jam")


def test_a_failed_check_leaves_no_view_unset():
    def f(a, rows, chosen):
        total = 0.0
        for i in range(len(rows)):
            v = a[rows[i]] if chosen[i] else a[0]
            total += v.sum()
        return total

    a, chosen = rng.random((5, 9)), np.array([True, False])
    assert not Optimised(f, a, np.array([4, 99]), chosen).fired("split_checks")
    raises_alike(IndexError, f, a, np.array([10**9, 3]), chosen)


def test_validation_does_not_write_an_argument_through_a_view():
    def f(counts, x, out):
        for i in docc.prange(len(counts)):
            v = counts[i] if i % 2 else counts[i, ::-1]
            v[0] += 1
            out[i] = x[v[0]]

    agrees(f, np.zeros((8, 4), int), rng.random(9), np.zeros(8))


def test_validation_sees_what_is_written_through_a_view():
    def f(places, x, out):
        for i in range(len(places)):
            t = np.zeros(2, np.int64)
            v = t[:] if i % 2 else t[::-1]
            v[0] = places[i]
            out[i] = x[t[0]]

    raises_alike(IndexError, f, np.array([1, 2, 3, 9]), rng.random(9), np.zeros(4))


def one_array_twice(depth):
    if depth == 0:
        made = np.arange(9.0)
        return made, made
    return one_array_twice(depth - 1)


def test_two_results_of_a_recursive_helper_may_be_one_array():
    def f(depth):
        first, second = one_array_twice(depth)
        first[1:] = second[:-1]
        return second.sum()

    agrees(f, 2)


def stores_to(name, result):
    found = accesses(result.stages["py5.post_sched"].body)
    return [access for access in found if access.writes and access.array.name == name]


def test_only_the_row_that_accumulates_stores_its_total():
    def f(x, y, out):
        for i in range(x.shape[0]):
            for j in range(x.shape[1]):
                y[i, j] = 2 * x[i, j]
                if i == 3:
                    out[0] += x[i, j]

    stores = stores_to("out", Optimised(f, rng.random((9, 8)), np.zeros((9, 8)), np.zeros(2)))
    assert stores and all(any(is_op(c, "equal") for c in store.conditions) for store in stores)


def counted_on_request(x, out, wanted):
    for i in range(len(x)):
        x[i] *= 2
        if wanted:
            out[0] += x[i]
            out[1] += 1


def marked_on_request(x, out, wanted):
    for i in range(len(out)):
        x[i] *= 2
        if wanted:
            out[i] = x[i]


@pytest.mark.parametrize("function", [counted_on_request, marked_on_request])
def test_a_read_only_array_is_not_given_its_own_values_back(function, tmp_path):
    stores = stores_to("out", Optimised(function, np.ones(9), np.ones(9), True))
    assert stores
    for store in stores:
        tested = {variable.name for test in store.conditions for variable in test.variables}
        assert tested & {"wanted", "out_writeable"}

    np.save(tmp_path / "out.npy", np.ones(2))
    out = np.asarray(np.load(tmp_path / "out.npy", mmap_mode="r"))
    agrees_on(function, lambda: (np.ones(200_000), out, False))

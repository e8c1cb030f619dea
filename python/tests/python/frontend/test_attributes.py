"""Assigning to attributes, and the markers `ConstExpr` and `prange`."""

import numpy as np
import pytest

import docc
from support.agreement import agrees, raises_alike


def test_shape_is_seen_through_every_name_but_not_by_views():
    def f(a):
        first, second = a * 2
        whole = a + 1
        alias, view = whole, whole[:]
        first.shape = second.shape = 2, -1
        whole.shape = a.size
        first[0, 0] = 5
        return first, second, alias, view

    agrees(f, np.arange(12.0).reshape(2, 6))


def test_shape_of_an_argument_changes_for_the_caller():
    @docc.program
    def f(a):
        a.shape = (-1, 2)
        return a

    a = np.arange(6.0)
    assert f(a) is a
    assert a.shape == (3, 2)


def test_shape_that_needs_a_copy_raises():
    def f(a):
        turned = a.T
        turned.shape = -1

    raises_alike(AttributeError, f, np.ones((2, 3)))


def test_shape_in_a_branch_is_refused():
    def f(a):
        if a[0] > 0:
            a.shape = (1, -1)

    with pytest.raises(docc.CompileError, match="reshape"):
        docc.program(f).to_sdfg(np.ones(3))


def test_real_and_imaginary_parts():
    def f(z, x):
        z.real = x
        z.imag += 2
        x.real *= 3
        x.T += 1

    raises_alike(AttributeError, f, np.arange(3) * 1j, np.arange(3.0))


@pytest.mark.parametrize("annotation", [docc.ConstExpr[int], "docc.ConstExpr[int]"])
def test_const_expr_is_built_in(annotation):
    def f(n: annotation, m: int):
        return n * m

    program = docc.program(f)
    assert [symbol.name for symbol in program.to_sdfg(3, 4).symbols] == ["m"]
    assert (program(3, 4), program(5, 4)) == (12, 20)


def test_prange_is_a_range_with_a_promise():
    def f(a):
        for i in docc.prange(1, len(a)):
            a[i] = i

    assert "[independent]" in str(agrees(f, np.zeros(4)).to_sdfg(np.zeros(4)))

"""The option `static_shapes`."""

import array

import numpy as np
import pytest

import docc
from support import cases
from support.agreement import agrees_on, raises_alike

CASES = cases.all_cases()


def row_sums(x):
    return x.sum(axis=-1) + len(x)


def test_each_shape_gets_a_library_with_its_extents(own_cache):
    program = docc.program(row_sums, static_shapes=True)
    for shape in [(3, 37), (37, 3), (0, 37), (3, 37), (37, 3)]:
        x = np.arange(float(np.prod(shape))).reshape(shape)
        np.testing.assert_array_equal(program(x), row_sums(x))
    assert len(own_cache.entries()) == 3
    program.compile(np.ones((3, 37)), output_folder=own_cache.folder / "out")
    assert "x_size" not in (own_cache.folder / "out/row_sums_sdfg.cpp").read_text()
    assert "[3, 37]" in (own_cache.folder / "out/row_sums_sdfg.h").read_text()


def test_buffers_and_captured_arrays_are_guarded_too():
    weights = np.ones(2)

    @docc.program(static_shapes=True)
    def total(x):
        return x.sum() + weights.sum()

    assert total(array.array("d", [1, 2])) == 5
    assert total(array.array("d", [1, 2, 3])) == 8
    weights = np.ones(5)
    assert total(array.array("d", [1, 2, 3])) == 11


def test_a_mismatch_is_numpy_s_error_after_the_earlier_writes():
    def add(x, y):
        x[0] = 7
        return x + y

    raises_alike(ValueError, add, np.ones(3), np.ones(4), static_shapes=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", list(CASES)[::4])
def test_conformance(name):
    function = CASES[name]
    agrees_on(
        function,
        lambda: function.make_args(np.random.default_rng(0)),
        static_shapes=True,
        debug=True,
    )

"""Every form of index, for reading and for writing."""

import itertools
import random

import numpy as np
import pytest

from docc.sdfg.expr import is_op
from support.agreement import agrees, agrees_at_sizes
from support.lines import all_agree

PARTS = [":", ":", "1:", "::-1", "1", "n", "None", "...", "i", "j", "column", "[0, -1]", "point"]
FORMS = """
    i | column | i, j | i, :, j | :, i, j | column, i | 1, :, i | :, 1, i | i, ..., j | i, None, j
    ..., i | rows | rows, 1 | :, plane | plane | cube | rows, :, i | ..., rows | rows, rows
    None, rows | plane, i[:1] | True | False | flag | flag, i | 1, True | :, True, i | point
    point, point, point | () | [] | [[0], [1]] | (0, 1), (1, 2) | [True, False, True] | nothing
    nothing, 7 | nothing, [7] | unsigned | narrow | far | :, :, far | i, far | rows[1:] | t | 1.5
    1, 1, 1, 1 | ..., ... | i, [0, 1, 2] | i, 5 | range(2) | huge | np.int8(-1) | np.uint64(1), i
    rows[0] | np.ix_(i, j) | n:, np.newaxis | 2**70 | 1.5: | point: | True:
"""


def values(order="C"):
    t = np.arange(27.0).reshape(3, 3, 3).copy(order)
    return {
        "t": t,
        "i": np.array([2, 0]),
        "j": np.array([-1, 1], np.int32),
        "column": np.array([[1], [-3]]),
        "point": np.array(1),
        "rows": np.array([True, False, True]),
        "plane": t[0] % 2 == 0,
        "cube": t % 4 == 1,
        "nothing": np.zeros(0, int),
        "unsigned": np.array([2, 2, 1], np.uint64),
        "huge": np.array([2**64 - 1], np.uint64),
        "narrow": np.array([-3, 2], np.int8),
        "far": np.array([0, 3]),
        "flag": True,
        "n": -2,
    }


def listed():
    return [key.strip() for row in FORMS.strip().splitlines() for key in row.split(" | ")]


@pytest.mark.parametrize("part", [0, *(pytest.param(p, marks=pytest.mark.slow) for p in (1, 2))])
def test_reading(part):
    all_agree([f"t[{key}]" for key in listed()[part::3]], values)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["t[{0}] = -1", "t[{0}] += t[{0}]"])
def test_writing(form):
    all_agree([form.format(key) for key in listed()], values)


def test_what_is_written():
    lines = """
        t[i] = t[0] | t[i] = t | t[i, 0] = [1, 2, 3] | t[[0, 0], 0, 0] = [1, 2] | t[[0, 0]] += 1
        t[cube] = t[0, 0] | t[cube] = t[0, 0, :1] | t[cube] = t[cube][None] | t[cube] = point
        t[rows] = t[:2] | t[plane] = t[0, 0] | t[i] = t[None, :2] | t[0, 0][rows] = t[0, 0, :2]
        i[i // 2] = [5, 6] | rows[rows] = False | t[far] = t[:3]
        t[t > 99] = t[0, 0, :0] | t[0] = 1j
        i[[0]] = 2.7 | i[[0]] = t[0, 0, 1:2] / 2 | t[0, 0, 0] = [1] | t[0, 0, [0]] = [[1]]
        t[0, :, 1] = t[0, 0] | t[0, 2] = t[0, :, 0] | t[cube] = t[:1, 0, :1] | t[0, 0, 0] = None
    """
    all_agree([s.strip() for row in lines.strip().splitlines() for s in row.split(" | ")], values)


@pytest.mark.parametrize("order", ["C", pytest.param("F", marks=pytest.mark.slow)])
def test_memory_order_of_gathers(order):
    """It decides whether a later `reshape` or `ravel` is a view."""
    keys = ["i", ":, i", ":, :, i", "i, :, j", ":, i, j", "rows", ":, rows", "..., rows"]
    keys += ["column, i", ":, column, i", "::-1, i", "plane", "1, :, i", "t[0].T.astype(int) % 3"]
    all_agree([f"t[{key}].ravel('K')" for key in keys], lambda: values(order))


@pytest.mark.slow
@pytest.mark.parametrize("order", "CF")
def test_random_combinations(order):
    choose = random.Random(order)
    keys = [", ".join(choose.choices(PARTS, k=choose.randint(2, 4))) for _ in range(80)]
    forms = ["t[{0}]", "t[{0}] = -t[{0}]"]
    all_agree([form.format(key) for form in forms for key in keys], lambda: values(order))


def test_slices_at_run_time():
    ends = [-(2**63), -7, -5, -1, 0, 2, 5, 7, 2**63 - 1]
    steps = [-(2**63), -2, -1, 0, 1, 3, 2**63 - 1]
    cases = itertools.product([0, 5], ends, ends, steps)
    lines = ["x[a:b:c]", "x[a:b]", "x[a::c]", "x[:b:c]", "x[a:b:-2]", "x[a:b:c] = 9", "x[a]"]
    lines += ["x[a:][:b]", "x[::c][a:b:c]"]
    all_agree(lines, *({"x": np.arange(n), "a": a, "b": b, "c": c} for n, a, b, c in cases))


def test_a_short_last_batch_needs_no_second_library():
    def f(x, size):
        return [x[start : start + size].max() for start in range(0, len(x), size)]

    precondition = agrees(f, np.arange(10.0), 4).to_sdfg(np.arange(10.0), 4).precondition
    assert not [c for c in precondition if any(is_op(p, "floor_divide") for p in c.walk())]


def read_masked(a, mask):
    return a[mask], a[mask].sum(), a[mask.any(axis=1)]


def fill_masked(a, mask):
    a[mask] = 7
    a[::-1][mask] += 1


def assign_matrix_masked(a, mask):
    a[mask] = a[:1, :1]


def flat_masked(a, mask):
    a.T.flat[mask.ravel()] = 7
    return a.flat[mask.ravel()]


@pytest.mark.parametrize("f", [read_masked, fill_masked, assign_matrix_masked, flat_masked])
def test_an_empty_axis_of_a_mask_fits_any_length(f):
    a = np.arange(12.0).reshape(3, 4)
    shapes = (3, 4), (0, 4), (3, 0), (0, 0), (0, 5), (2, 0), (4, 3)
    agrees_at_sizes(f, [(a, np.ones(shape, bool)) for shape in shapes])


def test_a_mask_whose_length_depends_on_data():
    def f(a, b):
        a[b[b > 0] > 1] = -1
        return a[b[b > 0] < 2]

    a = np.arange(3.0)
    agrees_at_sizes(f, [(a, np.arange(4.0) - shift) for shift in (0, 1, 9, -1)])

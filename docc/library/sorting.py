"""Sorting, sets and order statistics, as host calls."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from docc.errors import CompileError
from docc.library import shortcuts
from docc.library.context import Context
from docc.library.conversions import as_axes
from docc.library.routines import Extents, Routine, first_shape, like_first, routine
from docc.library.table import method, register
from docc.library.values import NdArray, Value, shape_of
from docc.sdfg.expr import ONE, product


def _rearranged(b: Context, given: Mapping[str, Value]) -> Sequence[Extents]:
    shape = first_shape(given)
    return [[product(shape)] if given.get("axis", -1) is None else shape]


def _like_element(b: Context, given: Mapping[str, Value]) -> Sequence[Extents]:
    return [first_shape(given, "element")]


def _statistic(b: Context, given: Mapping[str, Value]) -> Sequence[Extents]:
    shape = first_shape(given)
    axes = as_axes(b, given.get("axis"), len(shape))
    keeps = b.constant(given.get("keepdims"), "keepdims")
    rest = [ONE if axis in axes else n for axis, n in enumerate(shape) if keeps or axis not in axes]
    return [[*shape_of(given.get("q", ONE)), *rest]]


routine(
    "numpy:sort",
    "np.sort(x)",
    "np.sort(m.T, 0)",
    "np.sort(m, axis=None)",
    shapes=_rearranged,
    shortcut=partial(shortcuts.ordering, "sort"),
)
routine(
    "numpy:argsort",
    *("np.argsort(k, kind='stable')", "m.argsort(axis=0)"),
    keys=[np.argsort, method("argsort")],
    shortcut=partial(shortcuts.ordering, "argsort"),
    shapes=_rearranged,
)
routine("numpy:sort_complex", "np.sort_complex(z)", shapes=like_first)
routine(
    "numpy:partition",
    *("np.partition(x, n)", "np.partition(m, (1, 2), axis=0)"),
    fillers={"kth": 0},
    shapes=_rearranged,
)
routine(
    "numpy:argpartition",
    *("np.argpartition(x, -2)", "m.argpartition(n, axis=None)"),
    keys=[np.argpartition, method("argpartition")],
    fillers={"kth": 0},
    shapes=_rearranged,
)
routine(
    ".sort",
    *("(x.sort(), x)", "(m[1:, ::2].sort(0, kind='stable'), m)"),
    keys=[method("sort", np.ndarray)],
    parameters=["a", "axis"],
    mutates=["a"],
)
routine(
    ".partition",
    "(x.partition(n), x)",
    keys=[method("partition", np.ndarray)],
    parameters=["a", "kth", "axis"],
    fillers={"kth": 0},
    mutates=["a"],
)
routine("numpy:lexsort", "np.lexsort((x, k))", "np.lexsort(m)", parameters=["keys", "axis"])

routine(
    "numpy:unique",
    *("np.unique(k)", "np.unique(j, True, True, return_counts=True)", "np.unique(m > 0, axis=1)"),
)
for _name in ("values", "counts", "inverse", "all"):
    routine(f"numpy:unique_{_name}", f"np.unique_{_name}(k)")
routine("numpy:isin", "np.isin(k, j)", "np.isin(m, [1, n], invert=True)", shapes=_like_element)
routine("numpy:intersect1d", "np.intersect1d(k, j)", "np.intersect1d(k, j, return_indices=True)")
for _name in ("union1d", "setdiff1d", "setxor1d"):
    routine(f"numpy:{_name}", f"np.{_name}(k, j)")

for _prefix, _data in (("", "m"), ("nan", "holes")):
    routine(
        f"numpy:{_prefix}median",
        *(
            f"np.{_prefix}median({rest})"
            for rest in ("k", f"{_data}, 0", "t, (0, 2), keepdims=True")
        ),
        shapes=_statistic,
        shortcut=partial(shortcuts.ordering, "median"),
    )
    for _name, _q in (("percentile", "[25, 90]"), ("quantile", "[0.25, 0.9]")):
        routine(
            f"numpy:{_prefix}{_name}",
            f"np.{_prefix}{_name}(f, s / 2)",
            f"np.{_prefix}{_name}({_data}, {_q}, axis=1, method='nearest', keepdims=True)",
            shortcut=partial(shortcuts.quantile, _name),
            fillers={"q": 0.5, "weights": 1},
            shapes=_statistic,
        )

routine(
    "numpy:histogram2d",
    "np.histogram2d(x, y, n)",
    "np.histogram2d(x, y, (2, n), [[-2, 2], [0, 2]], density=True, weights=f)",
)


@register(
    "host", [np.histogramdd], ["np.histogramdd((x, y), n)", "np.histogramdd(np.ones((n, 2)))"]
)
def histogramdd(b: Context, sample: Value, *args: Value, **keywords: Value) -> Value:
    if isinstance(sample, NdArray) and sample.rank == 2:  # Each column adds an axis to the result.
        sample = tuple(b.sequence(b.call(np.transpose, sample)))
    return Routine("numpy:histogramdd")(b, sample, *args, **keywords)


@register("host", [np.trim_zeros], ["np.trim_zeros(k[2:])", "np.trim_zeros(k[:3], trim='b')"])
def trim_zeros(b: Context, filt: Value, *args: Value, **keywords: Value) -> Value:
    if not isinstance(filt, NdArray):
        raise CompileError("trim_zeros() of a tuple or list is not supported", "Pass an array.")
    return Routine("numpy:trim_zeros")(b, filt, *args, **keywords)

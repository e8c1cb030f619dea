"""Finding positions: of the extremes, and of values in a sorted array."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from docc.library import arrays, indexing
from docc.library.context import Context
from docc.library.conversions import as_flag, as_int, promote
from docc.library.creation import as_array
from docc.library.folding import emit_loops, fold_axes, store, when
from docc.library.reductions import (
    as_output,
    deliver,
    is_nan,
    reduce,
    reduced_axes,
    with_unit_axes,
    without_nans,
)
from docc.library.table import composite, method, primitive
from docc.library.ufuncs import scalar_operation
from docc.library.values import NdArray, Value
from docc.sdfg import ops
from docc.sdfg.expr import FALSE, TRUE, ZERO, Expr, Var, product
from docc.sdfg.nodes import Block, Body, Exit, While
from docc.sdfg.types import BOOL, INT64


def holds(relation: str, left: Expr, right: Expr) -> Expr:
    """A comparison, by the name of its ufunc, between scalars of one type."""
    return ops.truth(scalar_operation(relation, [left, right], BOOL))


def _extreme_position(
    ufunc: np.ufunc,
    skips_nans: bool,
    b: Context,
    a: Value,
    axis: Value = None,
    out: Value = None,
    *,
    keepdims: Value = FALSE,
) -> Value:
    """The extreme, and then the lowest position that has it: both folds may run in any order."""
    source, out = as_array(b, a), as_output(b, out)
    if out and not np.can_cast(out.type.dtype, np.intp):
        b.fail(TypeError, f"Cannot cast the output from {out.type} to int64")
    axis = None if axis is None else as_int(b, axis)
    reduced = reduced_axes(b, axis, source.rank)
    extents = [source.shape[place] for place in reduced]
    for extent in extents:
        b.check(ops.less(0, extent), ValueError, "an empty sequence has no extreme")
    if skips_nans and source.type.kind in "fc":
        lost = b.call(np.any, b.call(np.all, b.call(np.isnan, source), axis))
        b.check(ops.negate(ops.truth(lost)), ValueError, "All-NaN slice encountered")
        source = without_nans(b, source, -np.inf if ufunc is np.maximum else np.inf)
    best = arrays.reader(b, reduce(ufunc, b, source, axis, keepdims=TRUE), source.shape)
    last = ops.cast(product(extents) - 1, INT64)

    def candidate(at: Sequence[Expr]) -> Expr:
        position: Expr = ZERO
        for place in reduced:
            position = position * source.shape[place] + at[place]
        found = ops.any_of([holds("equal", source.at(at), best(at)), is_nan(source.at(at))])
        return ops.select(found, ops.cast(position, INT64), last)

    result = fold_axes(b, source.shape, reduced, candidate, "minimum", last)
    if as_flag(b, keepdims, "keepdims") and source.rank:
        result = with_unit_axes(b, result, reduced)
    return deliver(b, result, out)


for _name, _ufunc in (("argmax", np.maximum), ("argmin", np.minimum)):
    _calls = ["holes", "holes, 0", "k", "p", "z", "t.T, keepdims=True", "m, 0, j"]
    primitive(
        getattr(np, _name),
        method(_name),
        samples=[*(f"np.{_name}({call})" for call in _calls), f"t.{_name}(axis=-2)"],
    )(partial(_extreme_position, _ufunc, False))
    primitive(getattr(np, f"nan{_name}"), samples=[f"np.nan{_name}({c})" for c in _calls[:3]])(
        partial(_extreme_position, _ufunc, True)
    )


def bisect(b: Context, length: Expr, is_before: Callable[[Expr], Expr]) -> tuple[Body, Var]:
    """Statements that find how many leading positions satisfy `is_before`, and that count."""
    low, high, middle = (b.names.index(name) for name in ("low", "high", "middle"))
    label, before = b.names.fresh("found"), b.names.variable("before", BOOL)
    halve = (
        *when(b, ops.less_equal(high, low), Exit(label, position=b.position)),
        store(b, middle, ops.floor_divide(low + high, 2)),
        store(b, before, is_before(middle)),
        store(b, low, ops.select(ops.truth(before), middle + 1, low)),
        store(b, high, ops.select(ops.truth(before), high, middle)),
    )
    search = Block(label, (While(halve, position=b.position),), position=b.position)
    return (store(b, low, ZERO), store(b, high, length), search), low


def _sorts_before(left: Expr, right: Expr) -> Expr:
    """The order of `np.sort`, in which NaN is last."""
    if left.type.kind == "c":
        parts = [
            [ops.apply(part, [value], value.type.real) for value in (left, right)]
            for part in ("real", "imag")
        ]
        nans = [[ops.cast(is_nan(value), BOOL) for value in pair] for pair in parts]
        before: Expr = FALSE
        for ours, theirs in reversed(nans + parts):
            tied = ops.negate(_sorts_before(theirs, ours))
            before = ops.any_of([_sorts_before(ours, theirs), ops.all_of([tied, before])])
        return before
    only_right_is_nan = ops.all_of([is_nan(right), ops.negate(is_nan(left))])
    return ops.any_of([holds("less", left, right), only_right_is_nan])


@primitive(
    np.searchsorted,
    method("searchsorted"),
    samples=[
        "np.searchsorted(y.cumsum(), m * 3)",
        "j.cumsum().searchsorted(5, side='right')",
        "np.searchsorted(k, [3, 0.5], sorter=[1, 2, 0, 4, 3])",
        "np.searchsorted([-2, 1, 4, np.nan], holes, 'right')",
        "np.searchsorted([-1, 0, 1j, 1], z)",
    ],
)
def searchsorted(
    b: Context, a: Value, v: Value, side: Value = "left", sorter: Value = None
) -> Expr | NdArray:
    haystack, keys, side = as_array(b, a), as_array(b, v), b.constant(side, "side")
    if side not in ("left", "right"):
        b.fail(ValueError, "search side must be 'left' or 'right'")
    if haystack.rank != 1:
        b.fail(ValueError, "the sorted array must have one dimension")
    if sorter is not None:
        haystack = _in_sorted_order(b, haystack, as_array(b, sorter))
    type = promote(haystack.type, keys.type)
    result = arrays.allocate(b, keys.shape, INT64)
    axes = arrays.make_axes(b, keys.shape)
    at, key = arrays.indices_of(axes), b.names.variable("key", type)

    def is_before(position: Expr) -> Expr:
        item = ops.cast(haystack.at([position]), type)
        return _sorts_before(item, key) if side == "left" else ops.negate(_sorts_before(key, item))

    search, count = bisect(b, haystack.shape[0], is_before)
    emit_loops(b, axes, store(b, key, keys.at(at)), *search, store(b, result.at(at), count))
    return result if keys.rank else b.define(result.first)


def _in_sorted_order(b: Context, array: NdArray, sorter: NdArray) -> NdArray:
    if sorter.rank != 1 or not sorter.type.is_integer:
        b.fail(TypeError, "sorter must be a vector of integers")
    length = array.shape[0]
    b.check(ops.equal(sorter.shape[0], length), ValueError, "sorter.size must equal a.size")
    for outside in (b.call(np.less, sorter, 0), b.call(np.greater_equal, sorter, length)):
        inside = ops.negate(ops.truth(b.call(np.any, outside)))
        b.check(inside, ValueError, "Sorter index out of range.")
    return as_array(b, indexing.read(b, array, sorter))


@composite(
    np.digitize,
    samples=[
        "np.digitize(m, [-1, 0, 1])",
        "np.digitize(k, [4, 3, 0], True)",
        "np.digitize(s, [1])",
    ],
)
def digitize(x: Value, bins: Value, right: Value = False) -> Value:
    values, edges = np.asarray(x), np.asarray(bins)
    if values.dtype.kind == "c" or edges.dtype.kind == "c":
        raise TypeError("x and bins may not be complex")
    if edges.ndim != 1:
        raise ValueError("bins must have one dimension")
    rises = not np.any(edges[1:] < edges[:-1])
    if not rises and np.any(edges[1:] > edges[:-1]):
        raise ValueError("bins must be monotonically increasing or decreasing")
    rising = np.where(rises, edges, edges[::-1])
    found = (
        np.searchsorted(rising, values, "left")
        if right
        else np.searchsorted(rising, values, "right")
    )
    return found if rises else len(edges) - found

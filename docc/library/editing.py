"""Copies of an array with items inserted or deleted."""

import operator
from collections.abc import Sequence

import numpy as np

from docc.library import arrays
from docc.library.axes import array_and_axis, moved, replaced, section, with_rank
from docc.library.context import Context
from docc.library.conversions import as_int
from docc.library.creation import as_array, as_index_array, as_order
from docc.library.slicing import checked_index
from docc.library.table import method, primitive
from docc.library.values import NdArray, Value
from docc.sdfg import ops
from docc.sdfg.expr import ZERO, Expr, const
from docc.sdfg.types import INT

_OUT_OF_BOUNDS = "index {} is out of bounds for an axis with size {}"


@primitive(
    np.delete,
    samples=[
        "np.delete(m, n)",
        "np.delete(m, -1, axis=0)",
        "np.delete(t, k, 2)",
        "np.delete(x, np.s_[::2])",
        "np.delete(m, p, 1)",
    ],
)
def delete(b: Context, arr: Value, obj: Value, axis: Value = None) -> NdArray:
    array, place = array_and_axis(b, arr, axis)
    extent = array.shape[place]
    if isinstance(obj, Expr) and obj.type.is_integer:
        gap, length = checked_index(b, as_int(b, obj), extent, _OUT_OF_BOUNDS), extent - 1

        def source(index: Expr) -> Expr:
            return ops.select(ops.less(index, gap), index, index + 1)

    else:
        key = obj if isinstance(obj, slice) else as_index_array(b, obj)
        if isinstance(key, NdArray) and key.type.kind == "b":
            fits = ops.all_of([const(key.rank == 1), *(ops.equal(n, extent) for n in key.shape)])
            b.check(fits, ValueError, "a boolean `obj` must have the length of the axis")
        stays = b.call(np.ones, extent, bool)
        b.call(operator.setitem, stays, key, False)
        kept = b.call(np.flatnonzero, stays)
        [length] = kept.shape

        def source(index: Expr) -> Expr:
            return ops.cast(kept.at([index]), INT)

    def element(at: Sequence[Expr]) -> Expr:
        return array.at(replaced(at, place, source(at[place])))

    order = as_order(b, "A", array.rank, array)
    return arrays.tabulate(b, replaced(array.shape, place, length), element, order)


def _with_room(b: Context, array: NdArray, place: int, count: Expr) -> NdArray:
    shape = replaced(array.shape, place, array.shape[place] + count)
    return arrays.allocate(b, shape, array.type, as_order(b, "A", array.rank, array))


def _insert_block(b: Context, array: NdArray, place: int, index: Expr, block: NdArray) -> NdArray:
    extent, count = array.shape[place], block.shape[place]
    inside = ops.all_of([ops.less_equal(-extent, index), ops.less_equal(index, extent)])
    b.check(inside, IndexError, _OUT_OF_BOUNDS, index, extent)
    gap = b.define(b.simplify(ops.select(ops.less(index, 0), index + extent, index)))
    b.learn(ops.all_of([ops.less_equal(0, gap), ops.less_equal(gap, extent)]))
    result = _with_room(b, array, place, count)
    arrays.assign(b, section(result, place, gap, count), block)
    for start, shift, length in ((ZERO, ZERO, gap), (gap, count, extent - gap)):
        part = section(array, place, start, length)
        arrays.fill(b, section(result, place, start + shift, length), part.at)
    return result


def _final_positions(indices: Value, extent: Value) -> Value:
    """Where each new item lands, once those before it are in."""
    positions = np.where(indices < 0, indices + extent, indices).astype(np.intp)
    positions[np.argsort(positions, kind="stable")] += np.arange(len(positions))
    return positions


def _insert_each(
    b: Context, array: NdArray, place: int, indices: NdArray, values: NdArray
) -> NdArray:
    positions = b.call(_final_positions, indices, array.shape[place])
    result = _with_room(b, array, place, indices.shape[0])
    is_old = b.call(np.ones, result.shape[place], bool)
    b.call(operator.setitem, is_old, positions, False)
    for key, part in ((positions, values), (is_old, array)):
        b.call(operator.setitem, result, (*[slice(None)] * place, key), part)
    return result


@primitive(
    np.insert,
    samples=[
        "np.insert(k, n, s)",
        "np.insert(m, -1, x[:4], axis=1)",
        "np.insert(m, [1], [[7], [8]], 0)",
        "np.insert(x, k, y)",
        "np.insert(m, slice(1, 3), 0, 1)",
    ],
)
def insert(b: Context, arr: Value, obj: Value, values: Value, axis: Value = None) -> Value:
    array, place = array_and_axis(b, arr, axis)
    new = as_array(b, values, array.type)
    block = with_rank(new, array.rank)
    if isinstance(obj, slice):
        obj = b.call(operator.getitem, b.call(np.arange, array.shape[place]), obj)
    indices = obj if isinstance(obj, Expr) else as_index_array(b, obj)
    if isinstance(indices, Expr) or not indices.rank:
        return _insert_block(b, array, place, as_int(b, indices), moved(block, [0], [place]))
    if indices.rank > 1:
        b.fail(ValueError, "`obj` must be a scalar or have one dimension")
    if indices.type.kind not in "biu":
        b.fail(IndexError, "`obj` must hold integers")
    vector = b.call(np.flatnonzero, indices) if indices.type.kind == "b" else indices
    return b.branch(
        ops.equal(vector.shape[0], 1),
        lambda: _insert_block(b, array, place, as_int(b, b.define(vector.first)), block),
        lambda: _insert_each(b, array, place, vector, new),
    )


@primitive(method("__getitem__", type(np.s_)), samples=["m[np.s_[1:, ::n]]", "x[np.index_exp[1:]]"])
def index_expression(b: Context, owner: Value, key: Value) -> Value:
    return (key,) if owner is np.index_exp and not isinstance(key, tuple) else key

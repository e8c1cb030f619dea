"""Joining arrays along an axis, and splitting them again."""

import itertools
import operator
from functools import partial

import numpy as np

from docc.errors import CompileError
from docc.library.arrays import allocate, fill, result_order
from docc.library.axes import at_least, moved, replaced, section, with_new_axes, with_rank
from docc.library.context import Context
from docc.library.conversions import as_axis, as_int, as_type, convert, promote
from docc.library.creation import as_array, check_cast, operand
from docc.library.grids import grid
from docc.library.shapes import ravel, reshape
from docc.library.table import method, primitive
from docc.library.values import ListValue, NdArray, Value
from docc.sdfg import ops
from docc.sdfg.expr import ONE, ZERO, Const, Expr, const
from docc.sdfg.types import INT


def _parts(b: Context, values: Value) -> list[NdArray]:
    parts = [as_array(b, value) for value in b.sequence(values)]
    if not parts:
        b.fail(ValueError, "need at least one array to join")
    return parts


def _has_rows(values: Value) -> bool:
    """Whether the arrays to join are the rows of one, whose number is not fixed."""
    return (
        isinstance(values, NdArray) and values.rank > 0 and not isinstance(values.shape[0], Const)
    )


def _rows_joined(b: Context, rows: NdArray, given_axis: Value) -> NdArray:
    if rows.rank == 1:
        b.fail(ValueError, "zero-dimensional arrays cannot be concatenated")
    axis = as_axis(b, given_axis, rows.rank - 1)
    b.check(ops.less(0, rows.shape[0]), ValueError, "need at least one array to join")
    shape = replaced(rows.shape[1:], axis, rows.shape[0] * rows.shape[axis + 1])
    return reshape(b, moved(rows, [0], [axis]), shape)


def _flat_parts(b: Context, values: Value, dtype: Value) -> list[NdArray]:
    """Without an axis, Python scalars are weak."""
    items = [values] if isinstance(values, NdArray) else b.sequence(values)
    operands = [operand(b, item) for item in items]
    if operands and dtype is None:
        type = promote(*(value.type for value in operands)).strong
        operands = [convert(b, v, type) if isinstance(v, Expr) else v for v in operands]
    return [ravel(b, part) for part in _parts(b, tuple(operands))]


@primitive(
    np.concatenate,
    samples=[
        "np.concatenate((x, k, [1, 2]))",
        "np.concatenate([m, m[:, :n]], axis=-1, dtype=np.float32)",
        "np.concatenate((f, s), axis=None)",
        "np.concatenate(t, 1)",
        "np.concatenate((x[:2], j[:3]), out=y)",
        "np.concat((x, y), dtype=int, casting='unsafe')",
    ],
)
def concatenate(
    b: Context,
    arrays: Value,
    /,
    axis: Value = ZERO,
    out: Value = None,
    *,
    dtype: Value = None,
    casting: Value = "same_kind",
) -> NdArray:
    if out is not None and (dtype is not None or not isinstance(out, NdArray)):
        b.fail(TypeError, "`out` must be an array, and excludes `dtype`")
    if axis is None:
        parts, axis = _flat_parts(b, arrays, dtype), ZERO
    elif _has_rows(arrays):
        parts = [_rows_joined(b, arrays, axis)]
    else:
        parts = _parts(b, arrays)
    first = parts[0]
    if not first.rank:
        b.fail(ValueError, "zero-dimensional arrays cannot be concatenated")
    place = as_axis(b, axis, first.rank)
    length: Expr = sum((part.shape[place] for part in parts if part.rank == first.rank), -ZERO)
    shape = replaced(first.shape, place, b.compact(length))
    for part in parts[1:]:
        same = map(ops.equal, replaced(part.shape, place, shape[place]), shape)
        message = "the arrays differ in shape, other than along the axis that joins them"
        b.check(ops.all_of([const(part.rank == first.rank), *same]), ValueError, message)
    if out is None:
        type = promote(*(part.type for part in parts)) if dtype is None else as_type(b, dtype)
        out = allocate(b, shape, type, result_order(b, parts, shape))
    else:
        fits = ops.all_of([const(out.rank == len(shape)), *map(ops.equal, out.shape, shape)])
        b.check(fits, ValueError, "the output array has the wrong shape")
    start: Expr = ZERO
    for part in parts:
        check_cast(b, part.type, out.type, casting)
        fill(b, section(out, place, start, part.shape[place]), part.at)
        start = b.compact(start + part.shape[place])
    result: NdArray = out
    return result


@primitive(
    np.stack,
    samples=["np.stack((x, k))", "np.stack([m, m], axis=-1, dtype=complex)", "np.stack(t, 1)"],
)
def stack(
    b: Context,
    arrays: Value,
    axis: Value = ZERO,
    out: Value = None,
    *,
    dtype: Value = None,
    casting: Value = "same_kind",
) -> NdArray:
    if _has_rows(arrays):
        b.check(ops.less(0, arrays.shape[0]), ValueError, "need at least one array to join")
        parts = [moved(arrays, [0], [as_axis(b, axis, arrays.rank)])]
    else:
        parts = _parts(b, arrays)
        if len({part.rank for part in parts}) > 1:
            b.fail(ValueError, "all input arrays must have the same shape")
        parts = [with_new_axes(part, [as_axis(b, axis, part.rank + 1)]) for part in parts]
    return concatenate(b, tuple(parts), axis, out, dtype=dtype, casting=casting)


def _each_with_rank(b: Context, values: Value, rank: int) -> Value:
    """The arrays to join, each as `atleast_1d`, `atleast_2d` or `atleast_3d` gives it."""
    if _has_rows(values):
        rows = with_new_axes(values, range(1, min(rank, 2) + 2 - values.rank))
        return with_new_axes(rows, range(rows.rank, rank + 1))
    return tuple(b.call(getattr(np, f"atleast_{rank}d"), part) for part in _parts(b, values))


@primitive(
    np.vstack,
    samples=["np.vstack((m, x))", "np.vstack(t, dtype=np.float32)", "np.vstack(m)", "np.vstack(x)"],
)
def vstack(b: Context, tup: Value, *, dtype: Value = None, casting: Value = "same_kind") -> NdArray:
    return concatenate(b, _each_with_rank(b, tup, 2), dtype=dtype, casting=casting)


@primitive(
    np.hstack, samples=["np.hstack((x, s, k))", "np.hstack([m, m])", "np.hstack(t)", "np.hstack(x)"]
)
def hstack(b: Context, tup: Value, *, dtype: Value = None, casting: Value = "same_kind") -> NdArray:
    parts = _each_with_rank(b, tup, 1)
    rank = parts.rank - 1 if isinstance(parts, NdArray) else parts[0].rank
    return concatenate(b, parts, ONE if rank > 1 else ZERO, dtype=dtype, casting=casting)


@primitive(
    np.dstack,
    samples=[
        "np.dstack((m, m))",
        "np.dstack((x, k))",
        "np.dstack(t)",
        "np.dstack(m)",
        "np.dstack(x)",
    ],
)
def dstack(b: Context, tup: Value) -> NdArray:
    return concatenate(b, _each_with_rank(b, tup, 3), const(2))


@primitive(np.column_stack, samples=["np.column_stack((x, m.T, k))", "np.column_stack(m)"])
def column_stack(b: Context, tup: Value) -> NdArray:
    if _has_rows(tup):
        return concatenate(b, with_new_axes(tup, range(tup.rank, 3)), ONE)
    columns = (with_new_axes(part, range(part.rank, 2)) for part in _parts(b, tup))
    return concatenate(b, tuple(columns), ONE)


@primitive(np.append, samples=["np.append(k, s)", "np.append(m, [x], axis=0)", "np.append(m, f)"])
def append(b: Context, arr: Value, values: Value, axis: Value = None) -> NdArray:
    return concatenate(b, (as_array(b, arr), as_array(b, values)), axis)


def _depth_and_rank(b: Context, blocks: Value) -> tuple[int, int]:
    if isinstance(blocks, tuple):
        b.fail(TypeError, "only lists can be used to arrange blocks")
    if not isinstance(blocks, ListValue):
        return 0, blocks.rank if isinstance(blocks, NdArray) else 0
    inner = [_depth_and_rank(b, item) for item in blocks.items]
    if len({depth for depth, _ in inner}) != 1:
        b.fail(ValueError, "the lists of blocks are empty or differ in depth")
    return inner[0][0] + 1, max(rank for _, rank in inner)


@primitive(
    np.block, samples=["np.block([[spd, m], [k[:4], x]])", "np.block([x, 1])", "np.block(m)"]
)
def block(b: Context, arrays: Value) -> NdArray:
    depth, rank = _depth_and_rank(b, arrays)

    def joined(blocks: Value, levels: int) -> NdArray:
        if not levels:
            return with_rank(as_array(b, blocks), max(depth, rank))
        return concatenate(
            b, tuple(joined(item, levels - 1) for item in blocks.items), -ONE * levels
        )

    result: NdArray = joined(arrays, depth) if depth else b.call(np.array, arrays)
    return result


def _join_items(columns: bool, b: Context, owner: Value, key: Value) -> NdArray:
    """`np.c_[key]` or `np.r_[key]`."""
    values = []
    for item in key if isinstance(key, tuple) else [key]:
        if isinstance(item, str):
            raise CompileError("np.r_ and np.c_ take no strings here", "Use np.concatenate.")
        if isinstance(item, slice) and isinstance(item.step, Expr) and item.step.type.kind == "c":
            count = b.call(int, b.call(abs, item.step))
            item = b.call(np.linspace, ZERO if item.start is None else item.start, item.stop, count)
        values.append(grid(False, b, None, item) if isinstance(item, slice) else operand(b, item))
    type = promote(*(value.type for value in values)).strong
    parts = [as_array(b, value, type) for value in values]
    if columns:
        return concatenate(b, tuple(with_new_axes(p, range(p.rank, 2)) for p in parts), -ONE)
    return concatenate(b, tuple(with_rank(part, 1) for part in parts))


primitive(method("__getitem__", type(np.r_)), samples=["np.r_[0, f, s]", "np.r_[:n, k, 0:1:3j]"])(
    partial(_join_items, False)
)
primitive(method("__getitem__", type(np.c_)), samples=["np.c_[x, m.T, 0:5]"])(
    partial(_join_items, True)
)


def _pieces(array: Value, cuts: Value, before: Value) -> Value:
    pieces, start = [], 0
    for stop in cuts:
        pieces.append(array[(*before, slice(start, int(stop)))])
        start = int(stop)
    pieces.append(array[(*before, slice(start, None))])
    return pieces


def _split(
    evenly: bool, b: Context, ary: Value, indices_or_sections: Value, axis: Value = ZERO
) -> ListValue:
    array, cuts = as_array(b, ary), indices_or_sections
    number = b.constant(as_int(b, axis), "axis")
    if not -array.rank <= number < array.rank:
        b.fail(IndexError, f"axis {number} is out of bounds for array of dimension {array.rank}")
    place = number % array.rank
    if isinstance(cuts, NdArray) and cuts.rank == 1 and not isinstance(cuts.shape[0], Const):
        pieces: ListValue = b.call(_pieces, array, cuts, (slice(None),) * place)
        return pieces
    if not isinstance(cuts, Expr):
        ends = [None, *b.sequence(cuts), None]
        keys = [(*[slice(None)] * place, slice(*pair)) for pair in itertools.pairwise(ends)]
        return ListValue([b.call(operator.getitem, array, key) for key in keys], b.epoch)
    count = b.constant(cuts, "the number of sections")
    if count % 1:
        raise CompileError("the number of sections must be whole", "Use // to compute it.")
    count = int(count)
    if count <= 0:
        error = ZeroDivisionError if evenly and not count else ValueError
        b.fail(error, "the number of sections must be positive")
    extent = array.shape[place]
    size, spare = ops.floor_divide(extent, count), ops.remainder(extent, count)
    if evenly:
        b.check(ops.equal(spare, 0), ValueError, "the array cannot be split into equal parts")
        spare = ZERO
    parts = [
        section(
            array, place, size * n + ops.minimum(spare, n), size + ops.cast(ops.less(n, spare), INT)
        )
        for n in range(count)
    ]
    return ListValue(list(parts), b.epoch)


primitive(
    np.split,
    samples=["np.split(m, 2)", "np.split(x * 1, k[k > 0])", "np.split(t, [1, n, 9], axis=-1)"],
)(partial(_split, True))
primitive(np.array_split, samples=["np.array_split(x, n)", "np.array_split(m, 7, 1)"])(
    partial(_split, False)
)


@primitive(np.hsplit, samples=["np.hsplit(m, (2,))", "np.hsplit(x, 5)"])
def hsplit(b: Context, ary: Value, indices_or_sections: Value) -> ListValue:
    array = at_least(b, ary, 1)
    return _split(True, b, array, indices_or_sections, ONE if array.rank > 1 else ZERO)


@primitive(np.vsplit, samples=["np.vsplit(m, 2)"])
def vsplit(b: Context, ary: Value, indices_or_sections: Value) -> ListValue:
    return _split(True, b, at_least(b, ary, 2), indices_or_sections)


@primitive(np.dsplit, samples=["np.dsplit(t, [2])"])
def dsplit(b: Context, ary: Value, indices_or_sections: Value) -> ListValue:
    return _split(True, b, at_least(b, ary, 3), indices_or_sections, const(2))


if hasattr(np, "unstack"):  # NumPy 2.1

    @primitive(np.unstack, samples=["np.unstack(np.stack((x, y), 1), axis=1)"])
    def unstack(b: Context, x: Value, /, *, axis: Value = ZERO) -> tuple[Value, ...]:
        array = at_least(b, x, 1)
        rows = moved(array, [as_axis(b, axis, array.rank)], [0])
        return tuple(b.sequence(rows))

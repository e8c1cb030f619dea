"""Arrays that hold the elements of another several times, or shifted: repeat, tile, roll."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from docc.library import arrays
from docc.library.arrays import Reader
from docc.library.axes import array_and_axis, replaced, with_rank
from docc.library.context import Context
from docc.library.conversions import as_axis, as_ints, checked_int
from docc.library.creation import as_array, as_order, as_shape, check_cast
from docc.library.shapes import ravel, reshape
from docc.library.table import method, primitive
from docc.library.values import NdArray, Shape, Value, items_of, shape_of
from docc.sdfg import ops
from docc.sdfg.expr import ONE, TRUE, ZERO, Const, Expr, linear
from docc.sdfg.types import INT, INT64


def _copies(b: Context, array: NdArray, counts: Shape, adjacent: bool) -> NdArray:
    """Copies along each axis: of each element in turn, or else of the whole."""
    pairs = list(zip(array.shape, counts, strict=True))
    result = arrays.allocate(b, tuple(checked_int(b, "multiply", p) for p in pairs), array.type)
    # Writing through a view with every axis split in two needs no division.
    shape: list[Expr] = []
    steps: list[Shape] = []
    for pair, step in zip(pairs, result.steps, strict=True):
        outer, inner = pair if adjacent else pair[::-1]
        shape += [outer, inner]
        steps += [tuple(distance * inner for distance in step), step]
    target = result.view(shape=tuple(shape), steps=tuple(steps))
    arrays.fill(b, target, lambda at: array.at(at[0::2] if adjacent else at[1::2]))
    return result


def _repeated_positions(counts: Value) -> Value:
    if np.any(counts < 0):
        raise ValueError("repeats may not contain negative values")
    positions = np.empty(np.sum(counts), np.intp)
    start = 0
    for position in range(len(counts)):
        stop = start + int(counts[position])
        positions[start:stop] = position
        start = stop
    return positions


@primitive(
    np.repeat,
    method("repeat"),
    samples=["np.repeat(m, 2)", "t.repeat(n, axis=1)", "np.repeat(m, j, -1)", "np.repeat(s, [n])"],
)
def repeat(b: Context, a: Value, repeats: Value, axis: Value = None) -> NdArray:
    array, place = array_and_axis(b, a, axis, rank=1)
    if isinstance(repeats, NdArray):
        check_cast(b, repeats.type, INT64, "safe")
    if isinstance(repeats, Expr):
        counts = replaced((ONE,) * array.rank, place, *as_shape(b, b.call(int, repeats)))
        return _copies(b, array, counts, adjacent=True)
    each = b.call(np.broadcast_to, as_array(b, repeats, INT64), array.shape[place])
    positions = b.call(_repeated_positions, each)
    return arrays.tabulate(
        b,
        replaced(array.shape, place, positions.shape[0]),
        lambda at: array.at(replaced(at, place, ops.cast(positions.at([at[place]]), INT))),
    )


@primitive(np.tile, samples=["np.tile(x, n)", "np.tile(m, (2, 1, n))", "np.tile(t, 2)"])
def tile(b: Context, A: Value, reps: Value) -> NdArray:
    counts = as_shape(b, reps)
    array = with_rank(as_array(b, A), len(counts))
    return _copies(b, array, (ONE,) * (array.rank - len(counts)) + counts, adjacent=False)


def cycle(b: Context, values: NdArray) -> tuple[Callable[[Expr], Expr], Expr]:
    """Reads an array in C order over and over, by position; and whether it has any element."""
    flat = ravel(b, values)
    [size] = flat.shape
    if size is ONE:
        return lambda _: flat.first, TRUE
    return lambda position: flat.at([ops.remainder(position, size)]), ops.less(0, size)


def flat_position(at: Sequence[Expr], shape: Shape) -> Expr:
    strides = ops.dense_strides(shape, range(len(shape)))
    return linear((index * stride, 1) for index, stride in zip(at, strides, strict=True))


def assign_cyclically(
    b: Context, target: NdArray, values: Value, where: Reader | None = None
) -> None:
    """Give the element at each flat position the value there, as `target.flat = values` does."""
    arrays.check_writeable(b, target)
    read, has_any = cycle(b, as_array(b, values, target.type))
    b.branch(
        has_any,
        lambda: arrays.fill(b, target, lambda at: read(flat_position(at, target.shape)), where),
        lambda: None,
    )


@primitive(np.resize, samples=["np.resize(m, (n, 9))", "np.resize(x, 2)", "np.resize(k[:0], n)"])
def resize(b: Context, a: Value, new_shape: Value) -> NdArray:
    array = as_array(b, a)
    result = arrays.allocate(b, as_shape(b, new_shape), array.type, zeroed=True)
    assign_cyclically(b, result, array)
    return result


@primitive(
    np.roll,
    samples=[
        "np.roll(x, 1)",
        "np.roll(x, s * 2)",
        "np.roll(m, -n)",
        "np.roll(t, (1, -7), axis=(0, 2))",
        "np.roll(m.T, n, (0, 1))",
        "np.roll(m, (1, 2), 1)",
    ],
)
def roll(b: Context, a: Value, shift: Value, axis: Value = None) -> NdArray:
    array = as_array(b, a)
    if axis is None:
        rolled = roll(b, ravel(b, array), shift, ZERO)
        return rolled if array.rank == 1 else reshape(b, rolled, array.shape)
    amounts = b.sequence(shift) if items_of(shift) is not None or shape_of(shift) else [shift]
    shifts = [b.call(int, amount) for amount in amounts]
    axes = [as_axis(b, item, array.rank) for item in as_ints(b, axis)]
    if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
        b.fail(ValueError, "shift and axis differ in length")
    totals: list[Expr] = [ZERO] * array.rank
    for place, amount in zip(
        axes * (len(shifts) if len(axes) == 1 else 1), itertools.cycle(shifts)
    ):
        totals[place] += amount
    offsets = [
        _wrapped(b, total, extent) for total, extent in zip(totals, array.shape, strict=True)
    ]

    def source(index: Expr, offset: Expr, extent: Expr) -> Expr:
        return ops.select(ops.less(index, offset), index - offset + extent, index - offset)

    return arrays.tabulate(
        b,
        array.shape,
        lambda at: array.at(list(map(source, at, offsets, array.shape))),
        as_order(b, "K", array.rank, array),
    )


def _wrapped(b: Context, shift: Expr, extent: Expr) -> Expr:
    """A shift with the same effect, from zero to the extent."""
    if isinstance(shift, Const) and b.assume(ops.less_equal(abs(shift.value), extent)):
        return shift + extent if shift.value < 0 else shift
    return b.define(ops.remainder(shift, extent), "shift")

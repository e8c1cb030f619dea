"""Views that move, add, drop, reverse or repeat axes."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np
from numpy.exceptions import AxisError
from numpy.lib.stride_tricks import sliding_window_view

from docc.errors import CompileError
from docc.library import arrays
from docc.library.context import Context
from docc.library.conversions import as_axes, as_axis, as_flag, as_int, as_ints
from docc.library.creation import as_array, as_shape
from docc.library.shapes import permute, ravel
from docc.library.table import attribute, composite, method, primitive
from docc.library.values import NdArray, Value
from docc.sdfg import ops
from docc.sdfg.expr import FALSE, ONE, ZERO, Expr, const


def replaced(items: Sequence[Expr], axis: int, item: Expr) -> tuple[Expr, ...]:
    return (*items[:axis], item, *items[axis + 1 :])


def section(array: NdArray, axis: int, start: Expr, length: Expr) -> NdArray:
    """A view of a range along one axis, which is known to be in bounds."""
    origin = array.at(replaced((ZERO,) * array.rank, axis, start)).args
    return array.view(origin=origin, shape=replaced(array.shape, axis, length))


def with_new_axes(array: NdArray, places: Sequence[int]) -> NdArray:
    """A view that has axes of extent one at the given places."""
    shape, steps = list(array.shape), list(array.steps)
    for place in sorted(places):
        shape.insert(place, ONE)
        steps.insert(place, array.no_step)
    return array.view(shape=tuple(shape), steps=tuple(steps))


def with_rank(array: NdArray, rank: int) -> NdArray:
    """The array, with leading axes added where it has fewer than `rank`."""
    return with_new_axes(array, range(rank - array.rank)) if array.rank < rank else array


def moved(array: NdArray, sources: Sequence[int], destinations: Sequence[int]) -> NdArray:
    placed = dict(zip(destinations, sources, strict=True))
    others = (axis for axis in range(array.rank) if axis not in sources)
    return permute(array, [placed[n] if n in placed else next(others) for n in range(array.rank)])


def flipped(array: NdArray, axes: Sequence[int]) -> NdArray:
    first = [extent - 1 if axis in axes else ZERO for axis, extent in enumerate(array.shape)]
    steps = tuple(
        tuple(-distance for distance in step) if axis in axes else step
        for axis, step in enumerate(array.steps)
    )
    return array.view(origin=array.at(first).args, steps=steps)


def at_least(b: Context, value: Value, rank: int) -> NdArray:
    """An argument that must have `rank` axes or more."""
    array = as_array(b, value)
    if array.rank < rank:
        b.fail(ValueError, f"the input must have at least {rank} dimensions")
    return array


def array_and_axis(b: Context, value: Value, axis: Value, rank: int = 0) -> tuple[NdArray, int]:
    """An array of at least some rank, and its axis; None names that of the flattened array."""
    if axis is None:
        return ravel(b, value), 0
    array = with_rank(as_array(b, value), rank)
    return array, as_axis(b, axis, array.rank)


@primitive(np.moveaxis, samples=["np.moveaxis(t, 0, -1)", "np.moveaxis(t, (0, 1), [2, 0])"])
def moveaxis(b: Context, a: Value, source: Value, destination: Value) -> NdArray:
    array = as_array(b, a)
    ends = [as_axes(b, tuple(as_ints(b, end)), array.rank) for end in (source, destination)]
    if len(ends[0]) != len(ends[1]):
        b.fail(ValueError, "source and destination differ in length")
    return moved(array, *ends)


@primitive(np.swapaxes, method("swapaxes"), samples=["np.swapaxes(t, 0, -1)", "m.swapaxes(1, 1)"])
def swapaxes(b: Context, a: Value, axis1: Value, axis2: Value) -> NdArray:
    array = as_array(b, a)
    one, other = as_axis(b, axis1, array.rank), as_axis(b, axis2, array.rank)
    return permute(array, [{one: other, other: one}.get(n, n) for n in range(array.rank)])


@primitive(
    np.rollaxis, samples=["np.rollaxis(t, 2)", "np.rollaxis(t, 0, 3)", "np.rollaxis(t, 0, -1)"]
)
def rollaxis(b: Context, a: Value, axis: Value, start: Value = ZERO) -> NdArray:
    array = as_array(b, a)
    source, before = as_axis(b, axis, array.rank), b.constant(as_int(b, start), "start")
    if not -array.rank <= before <= array.rank:
        b.fail(AxisError, f"start {before} is out of bounds for array of dimension {array.rank}")
    before += array.rank * (before < 0)
    return moved(array, [source], [before - (source < before)])


@primitive(
    np.matrix_transpose,
    np.linalg.matrix_transpose,
    attribute("mT"),
    samples=["t.mT", "np.matrix_transpose(m)"],
)
def matrix_transpose(b: Context, x: Value, /) -> NdArray:
    array = at_least(b, x, 2)
    return moved(array, [array.rank - 1], [array.rank - 2])


@primitive(np.expand_dims, samples=["np.expand_dims(m, 1)", "np.expand_dims(x, (0, -1))"])
def expand_dims(b: Context, a: Value, axis: Value) -> NdArray:
    array, places = as_array(b, a), tuple(as_ints(b, axis))
    return with_new_axes(array, as_axes(b, places, array.rank + len(places)))


@primitive(
    np.squeeze,
    method("squeeze"),
    samples=["np.squeeze(m[None, :, :1])", "t[:1, :1].squeeze(axis=1)", "x[0].squeeze()"],
)
def squeeze(b: Context, a: Value, axis: Value = None) -> Value:
    if isinstance(a, Expr) and not a.type.weak:
        return a
    array = as_array(b, a)
    if axis is None:
        return _without_unit_axes(b, array, [], 0)
    dropped = as_axes(b, axis, array.rank or 1)[: array.rank]
    for place in dropped:
        message = "cannot squeeze out an axis whose extent is not one"
        b.check(ops.equal(array.shape[place], 1), ValueError, message)
    if not dropped:
        return array
    return permute(array, [place for place in range(array.rank) if place not in dropped])


def _without_unit_axes(b: Context, array: NdArray, kept: list[int], place: int) -> Value:
    """An extent that is computed at run time gives a result of either rank."""
    if place == array.rank:
        return array if len(kept) == place else permute(array, kept)
    unit = b.simplify(ops.equal(array.shape[place], 1))
    with suppress(CompileError):
        unit = const(as_flag(b, unit, "whether an extent is 1"))
    return b.branch(
        unit,
        lambda: _without_unit_axes(b, array, kept, place + 1),
        lambda: _without_unit_axes(b, array, [*kept, place], place + 1),
    )


def _atleast(rank: int, b: Context, *arys: Value) -> Value:
    results = []
    for array in (as_array(b, value) for value in arys):
        if rank == 3 and array.rank < 3:
            array = with_new_axes(with_rank(array, 2), [2])
        results.append(with_rank(array, rank))
    return results[0] if len(results) == 1 else tuple(results)


for _rank in (1, 2, 3):
    primitive(getattr(np, f"atleast_{_rank}d"), samples=[f"np.atleast_{_rank}d(s, x, m, t)"])(
        partial(_atleast, _rank)
    )


@primitive(np.flip, samples=["np.flip(t)", "np.flip(m, 1)", "np.flip(t, (0, -1))", "np.flip(s)"])
def flip(b: Context, m: Value, axis: Value = None) -> Expr | NdArray:
    array = as_array(b, m)
    result = flipped(array, as_axes(b, axis, array.rank))
    return result if result.rank else b.define(result.first)


@primitive(np.flipud, samples=["np.flipud(m)"])
def flipud(b: Context, m: Value) -> NdArray:
    return flipped(at_least(b, m, 1), [0])


@primitive(np.fliplr, samples=["np.fliplr(t)"])
def fliplr(b: Context, m: Value) -> NdArray:
    return flipped(at_least(b, m, 2), [1])


@primitive(np.rot90, samples=["np.rot90(m)", "np.rot90(t, n, (2, 1))", "np.rot90(m, -2)"])
def rot90(b: Context, m: Value, k: Value = ONE, axes: Value = (ZERO, ONE)) -> NdArray:
    array = as_array(b, m)
    plane = b.constant(tuple(as_ints(b, axes)), "axes")
    if len(plane) != 2 or not all(-array.rank <= axis < array.rank for axis in plane):
        b.fail(ValueError, "axes must name two axes of the array")
    one, other = as_axes(b, axes, array.rank)
    turns = ops.remainder(as_int(b, k), 4)

    def turned(count: int) -> NdArray:
        result = flipped(array, [[], [other], [one, other], [one]][count])
        return swapaxes(b, result, const(one), const(other)) if count % 2 else result

    def from_count(count: int) -> NdArray:
        last = ops.less_equal(turns, count)
        result: NdArray = b.branch(
            const(True) if count == 3 else last,
            lambda: turned(count),
            lambda: from_count(count + 1),
        )
        return result

    return from_count(0)


@primitive(np.broadcast_to, samples=["np.broadcast_to(x, (n, 5))", "np.broadcast_to(s, n)"])
def broadcast_to(b: Context, array: Value, shape: Value, subok: Value = False) -> NdArray:
    source, extents = as_array(b, array), as_shape(b, shape)
    if source.rank > len(extents):
        b.fail(ValueError, "cannot broadcast an array to a shape with fewer dimensions")
    arrays.check_broadcasts_to(b, source.shape, extents)
    return arrays.stretch(b, source, extents).view(writeable=FALSE)


@primitive(np.broadcast_arrays, samples=["np.broadcast_arrays(m, x, s)"])
def broadcast_arrays(b: Context, *args: Value, subok: Value = False) -> tuple[NdArray, ...]:
    sources = [as_array(b, value) for value in args]
    shape = arrays.broadcast_shapes(b, [source.shape for source in sources])
    return tuple(s if s.shape == shape else arrays.stretch(b, s, shape) for s in sources)


@primitive(np.broadcast_shapes, samples=["np.broadcast_shapes(m.shape, (n, 1, 1), 5)"])
def broadcast_shapes(b: Context, *args: Value) -> tuple[Expr, ...]:
    return arrays.broadcast_shapes(b, [as_shape(b, shape) for shape in args])


@primitive(
    sliding_window_view,
    samples=[
        "np.lib.stride_tricks.sliding_window_view(m, (2, n))",
        "np.lib.stride_tricks.sliding_window_view(t, (2, 2), axis=(-1, 2))",
    ],
)
def sliding_windows(
    b: Context,
    x: Value,
    window_shape: Value,
    axis: Value = None,
    *,
    subok: Value = False,
    writeable: Value = False,
) -> NdArray:
    if as_flag(b, writeable, "writeable"):
        raise CompileError(
            "overlapping windows cannot be writeable", "Write to slices of the array itself."
        )
    array, widths = as_array(b, x), as_shape(b, window_shape)
    axes = list(range(array.rank))
    if axis is not None:
        axes = [as_axis(b, item, array.rank) for item in as_ints(b, axis)]
    if len(axes) != len(widths):
        b.fail(ValueError, "window_shape needs one extent for each axis")
    shape = array.shape
    for place, width in zip(axes, widths, strict=True):
        b.check(
            ops.less_equal(width, shape[place]), ValueError, "a window is larger than the array"
        )
        shape = replaced(shape, place, shape[place] - width + 1)
    steps = array.steps + tuple(array.steps[place] for place in axes)
    return array.view(shape=shape + widths, steps=steps, writeable=FALSE)


@composite(
    np.apply_along_axis,
    samples=[
        "np.apply_along_axis(np.sum, 0, m)",
        "np.apply_along_axis(lambda v, c: np.outer(v, v[:c]), -2, t, n)",
    ],
)
def apply_along_axis(
    func1d: Value, axis: Value, arr: Value, *args: Value, **keywords: Value
) -> Value:
    lines = np.moveaxis(arr, axis, -1)
    outer = lines.shape[:-1]
    if 0 in outer:
        raise ValueError("cannot apply a function along an axis where another one is empty")
    # The first result sets the shape and dtype of all.
    first = np.asarray(func1d(lines[(0,) * len(outer)], *args, **keywords))
    results = np.empty(outer + first.shape, first.dtype)
    for position, index in enumerate(np.ndindex(outer)):
        if position == 0:
            results[index] = first
        else:
            results[index] = func1d(lines[index], *args, **keywords)
    place = axis % lines.ndim
    inner = tuple(range(len(outer), results.ndim))
    return np.moveaxis(results, inner, tuple(range(place, place + first.ndim)))

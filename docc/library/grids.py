"""Coordinate grids, and conversions between flat and per-axis indices."""

import operator
from collections.abc import Sequence
from functools import partial

import numpy as np

from docc.library import arrays
from docc.library.axes import with_new_axes
from docc.library.context import Context
from docc.library.conversions import as_flag, as_type, promote
from docc.library.creation import as_array, as_index_array, as_shape, check_placement
from docc.library.folding import fold
from docc.library.iterables import Items
from docc.library.spacing import arange, as_scalar, count_steps, stepped
from docc.library.table import method, primitive
from docc.library.values import ListValue, NdArray, Shape, Value, items_of, shape_of
from docc.sdfg import ops
from docc.sdfg.expr import ONE, ZERO, Expr, const, product
from docc.sdfg.types import FLOAT, INT

_ONE_FOR_EACH = "one index and one mode are needed for each dimension"


def along(vector: NdArray, axis: int, rank: int) -> NdArray:
    """A vector as one axis of an open grid."""
    return with_new_axes(vector, [other for other in range(rank) if other != axis])


def chosen(position: Expr, values: Sequence[Expr]) -> Expr:
    """`values[position]`."""
    result = values[-1]
    for place in reversed(range(len(values) - 1)):
        result = ops.select(ops.equal(position, place), values[place], result)
    return result


def unravelled(position: Expr, shape: Shape) -> list[Expr]:
    """The indices of the element at a position in C order."""
    indices = []
    for extent in reversed(shape[1:]):
        indices.append(ops.remainder(position, extent))
        position = ops.floor_divide(position, extent)
    return [position, *reversed(indices)][: len(shape)]


def _bounds(b: Context, key: Value) -> list[Expr]:
    if not isinstance(key, slice):
        b.fail(AttributeError, "a grid is indexed with slices")
    parts = (
        ZERO if key.start is None else key.start,
        key.stop,
        ONE if key.step is None else key.step,
    )
    return [as_scalar(b, part) for part in parts]


def _progression(b: Context, start: Expr, stop: Expr, step: Expr) -> tuple[Expr, Expr, Expr]:
    """The start, step and length for a slice, whose imaginary step is a number of points."""
    if step.type.kind != "c":
        return start, step, count_steps(b, start, stop, step)
    count = b.call(int, b.call(abs, step))
    gaps = ops.cast(ops.maximum(count - 1, 1), FLOAT)
    return start, b.call(operator.truediv, b.call(operator.sub, stop, start), gaps), count


def grid(is_open: bool, b: Context, owner: Value, key: Value) -> Value:
    """`np.ogrid[key]` or `np.mgrid[key]`."""
    slices = [_bounds(b, part) for part in (key if isinstance(key, tuple) else [key])]
    if isinstance(key, slice) and slices[0][2].type.kind != "c":
        return arange(b, *slices[0])
    type = promote(INT, *(bound.type.real for bounds in slices for bound in bounds)).strong
    progressions = [_progression(b, *bounds) for bounds in slices]
    shape = tuple(length for _, _, length in progressions)
    if not is_open and isinstance(key, tuple):
        for start, stop, step in (bounds for bounds in slices if bounds[2].type.kind != "c"):
            _check_direction(b, start, stop, step)

    def coordinate(axis: int, position: Expr) -> Expr:
        start, step, _ = progressions[axis]
        if start.type is step.type is INT:
            return ops.cast(start + position * step, type)
        return stepped(ops.cast(start, type), ops.cast(step, type), position)

    def vector(axis: int) -> NdArray:
        return arrays.tabulate(b, (shape[axis],), lambda at: coordinate(axis, at[0]))

    if isinstance(key, slice):
        return vector(0)
    if is_open:
        return tuple(along(vector(axis), axis, len(shape)) for axis in range(len(shape)))
    return arrays.tabulate(
        b,
        (const(len(shape)), *shape),
        lambda at: chosen(at[0], [coordinate(*pair) for pair in enumerate(at[1:])]),
    )


def _check_direction(b: Context, start: Expr, stop: Expr, step: Expr) -> None:
    """A dense grid refuses a slice that stops a whole step or more before its start."""
    beyond = b.call(operator.add, stop, step)
    rises, above, below = (
        ops.truth(b.call(operator.lt, *pair))
        for pair in ((ZERO, step), (start, beyond), (beyond, start))
    )
    b.check(ops.select(rises, above, below), ValueError, "negative dimensions are not allowed")


primitive(
    method("__getitem__", type(np.mgrid)),
    samples=[
        "np.mgrid[0:n, 1:8:3]",
        "np.mgrid[:s:0.25, -1:1:5j]",
        "np.mgrid[0:1:4j]",
        "np.mgrid[:n]",
    ],
)(partial(grid, False))
primitive(method("__getitem__", type(np.ogrid)), samples=["np.ogrid[:n, 0:1:3j, 4:0:-1]"])(
    partial(grid, True)
)


@primitive(
    np.meshgrid,
    samples=[
        "np.meshgrid(x, k[:3])",
        "np.meshgrid(x, j, m[0], indexing='ij', sparse=True)",
        "np.meshgrid(x, y, copy=False)",
    ],
)
def meshgrid(
    b: Context, *xi: Value, copy: Value = True, sparse: Value = False, indexing: Value = "xy"
) -> Value:
    if indexing not in ("xy", "ij"):
        b.fail(ValueError, "indexing must be 'xy' or 'ij'")
    places = list(range(len(xi)))
    if indexing == "xy":
        places[:2] = reversed(places[:2])
    vectors = [b.call(np.reshape, value, -1) for value in xi]
    grids = [along(vector, place, len(xi)) for vector, place in zip(vectors, places, strict=True)]
    is_open = as_flag(b, sparse, "sparse")
    if not is_open:
        grids = b.call(np.broadcast_arrays, *grids)
    if as_flag(b, copy, "copy"):
        return tuple(arrays.copy(b, one) for one in grids)
    return ListValue(grids, b.epoch) if is_open else grids


@primitive(np.indices, samples=["np.indices((2, n))", "np.indices(m.shape, float, sparse=True)"])
def indices(b: Context, dimensions: Value, dtype: Value = int, sparse: Value = False) -> Value:
    shape, type = as_shape(b, tuple(b.sequence(dimensions))), as_type(b, dtype)
    if as_flag(b, sparse, "sparse"):
        vectors = [arrays.tabulate(b, (n,), lambda at: ops.cast(at[0], type)) for n in shape]
        return tuple(along(vector, axis, len(shape)) for axis, vector in enumerate(vectors))
    return arrays.tabulate(
        b, (const(len(shape)), *shape), lambda at: ops.cast(chosen(at[0], at[1:] or at), type)
    )


@primitive(np.fromfunction, samples=["np.fromfunction(lambda u, v: u * 2 + v, (n, 4), dtype=int)"])
def fromfunction(
    b: Context,
    function: Value,
    shape: Value,
    *,
    dtype: Value = float,
    like: Value = None,
    **keywords: Value,
) -> Value:
    check_placement(b, None, like)
    extents, type = as_shape(b, tuple(b.sequence(shape))), as_type(b, dtype)

    def coordinate(axis: int) -> NdArray:
        return arrays.tabulate(b, extents, lambda at: ops.cast(at[axis], type))

    return b.call(function, *map(coordinate, range(len(extents))), **keywords)


@primitive(np.ix_, samples=["m[np.ix_([0, 2], p)]", "np.ix_(k, j, [])"])
def ix_(b: Context, *args: Value) -> tuple[NdArray, ...]:
    results = []
    for axis, value in enumerate(args):
        vector = as_index_array(b, value)
        if vector.rank != 1:
            b.fail(ValueError, "a cross index must have one dimension")
        if vector.type.kind == "b":
            [vector] = b.call(np.nonzero, vector)
        results.append(along(vector, axis, len(args)))
    return tuple(results)


def as_positions(b: Context, value: Value) -> Expr | NdArray:
    """An argument that holds indices."""
    result = value if isinstance(value, Expr) else as_index_array(b, value)
    if result.type.kind not in "biu":
        b.fail(TypeError, "indices must be integers")
    return result


def check_within(
    b: Context, positions: Expr | NdArray, low: Expr, high: Expr, error: type[Exception]
) -> None:
    """Raise unless all positions are in `range(low, high)`."""
    read = arrays.reader(b, positions, shape_of(positions))

    def inside(at: Sequence[Expr]) -> Expr:
        position = ops.cast(read(at), INT)
        return ops.all_of([ops.less_equal(low, position), ops.less(position, high)])

    if isinstance(positions, NdArray):
        misses = fold(
            b, positions.shape, lambda at: ops.cast(ops.negate(inside(at)), INT), "add", ZERO
        )
        holds = ops.equal(misses, 0)
    else:
        holds = inside([])
    b.check(holds, error, "an index is out of bounds for size {}", high)


def confined(
    b: Context, positions: Expr | NdArray, extent: Expr, mode: Value, error: type[Exception]
) -> Expr | NdArray:
    """Positions brought into `range(extent)` as a `mode` of 'wrap' or 'clip' asks."""
    if mode not in ("wrap", "clip"):
        b.fail(ValueError, "mode must be 'raise', 'wrap' or 'clip'")
    usable = ops.any_of([ops.less(0, extent), ops.equal(product(shape_of(positions)), 0)])
    b.check(usable, error, "cannot index an axis of size 0")

    def confine(value: Expr) -> Expr:
        position = ops.cast(value, INT)
        if mode == "wrap":
            return ops.remainder(position, extent)
        return ops.minimum(ops.maximum(position, 0), extent - 1)

    return arrays.map_elements(b, confine, positions)


def _direction(b: Context, order: Value) -> int:
    """The step of a slice that lists axes from the slowest to the fastest."""
    if order not in ("C", "F"):
        b.fail(ValueError, "order must be 'C' or 'F'")
    return 1 if order == "C" else -1


@primitive(
    np.unravel_index, samples=["np.unravel_index(n, m.shape)", "np.unravel_index(j, (2, 3), 'F')"]
)
def unravel_index(b: Context, indices: Value, shape: Value, order: Value = "C") -> Value:
    positions, direction = as_positions(b, indices), _direction(b, order)
    extents = as_shape(b, shape)[::direction]
    if shape_of(positions) and not extents:
        b.fail(ValueError, "multiple indices are not supported for 0d arrays")
    check_within(b, positions, ZERO, product(extents), ValueError)

    def index(axis: int, position: Expr) -> Expr:
        return unravelled(ops.cast(position, INT), extents)[axis]

    results = [arrays.map_elements(b, partial(index, n), positions) for n in range(len(extents))]
    return tuple(results[::direction])


@primitive(
    np.ravel_multi_index,
    samples=[
        "np.ravel_multi_index((1, n), m.shape)",
        "np.ravel_multi_index((k, j), (3, 4), ('wrap', 'clip'), 'F')",
    ],
)
def ravel_multi_index(
    b: Context, multi_index: Value, dims: Value, mode: Value = "raise", order: Value = "C"
) -> Value:
    extents = as_shape(b, dims)
    if isinstance(multi_index, NdArray) and multi_index.rank:
        b.check(ops.equal(multi_index.shape[0], len(extents)), ValueError, _ONE_FOR_EACH)
        multi_index = tuple(b.call(operator.getitem, multi_index, n) for n in range(len(extents)))
    parts = [as_positions(b, part) for part in b.sequence(multi_index)]
    modes = items_of(mode) or [mode] * len(extents)
    if not len(parts) == len(modes) == len(extents):
        b.fail(ValueError, _ONE_FOR_EACH)
    for axis, extent in enumerate(extents):
        if modes[axis] == "raise":
            check_within(b, parts[axis], ZERO, extent, ValueError)
        else:
            parts[axis] = confined(b, parts[axis], extent, modes[axis], ValueError)
    strides = ops.dense_strides(extents, range(len(extents))[:: _direction(b, order)])

    def flat(*values: Expr) -> Expr:
        start: Expr = ZERO
        return sum((ops.cast(v, INT) * s for v, s in zip(values, strides, strict=True)), start)

    return arrays.map_elements(b, flat, *parts)


def _indices_at(b: Context, position: Expr, shape: Shape) -> tuple[Expr, ...]:
    found = tuple(b.define(index, "index") for index in unravelled(position, shape))
    for index, extent in zip(found, shape, strict=True):
        b.learn(ops.all_of([ops.less_equal(0, index), ops.less(index, extent)]))
    return found


@primitive(np.ndindex, samples=["tuple(np.ndindex(2, 3))", "tuple(np.ndindex((2,)))"])
def ndindex(b: Context, *shape: Value) -> Items:
    extents = as_shape(b, shape[0] if len(shape) == 1 else shape)
    return Items(product(extents), lambda at: _indices_at(b, at, extents))


@primitive(np.ndenumerate, samples=["tuple(np.ndenumerate(np.eye(2)))"])
def ndenumerate(b: Context, arr: Value) -> Items:
    array = as_array(b, arr)

    def item(position: Expr) -> Value:
        index = _indices_at(b, position, array.shape)
        return index, b.define(array.at(index))

    return Items(product(array.shape), item)

"""Diagonals and triangles."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from docc.library import arrays
from docc.library.axes import at_least
from docc.library.context import Context
from docc.library.conversions import as_axis, as_flag, as_int, as_type
from docc.library.creation import as_array, as_order, as_shape, check_placement
from docc.library.repeating import assign_cyclically
from docc.library.shapes import permute
from docc.library.table import composite, method, primitive
from docc.library.values import NdArray, Value
from docc.sdfg import ops
from docc.sdfg.expr import FALSE, ONE, ZERO, Expr, product


@primitive(np.eye, samples=["np.eye(n)", "np.eye(n, 4, k=-1, dtype=bool, order='F')"])
def eye(
    b: Context,
    N: Value,
    M: Value = None,
    k: Value = ZERO,
    dtype: Value = float,
    order: Value = "C",
    *,
    device: Value = None,
    like: Value = None,
) -> NdArray:
    check_placement(b, device, like)
    shape, offset, type = as_shape(b, (N, N if M is None else M)), as_int(b, k), as_type(b, dtype)
    return arrays.tabulate(
        b, shape, lambda at: ops.cast(ops.equal(at[1] - at[0], offset), type), as_order(b, order, 2)
    )


@primitive(np.identity, samples=["np.identity(n, np.int32)"])
def identity(b: Context, n: Value, dtype: Value = None, *, like: Value = None) -> NdArray:
    return eye(b, n, dtype=dtype, like=like)


@primitive(np.tri, samples=["np.tri(n)", "np.tri(n, 4, -1, int)"])
def tri(
    b: Context,
    N: Value,
    M: Value = None,
    k: Value = ZERO,
    dtype: Value = float,
    *,
    like: Value = None,
) -> NdArray:
    check_placement(b, None, like)
    shape = tuple(ops.maximum(as_int(b, extent), 0) for extent in (N, N if M is None else M))
    offset, type = as_int(b, k), as_type(b, dtype)
    return arrays.tabulate(
        b, shape, lambda at: ops.cast(ops.less_equal(at[1] - at[0], offset), type)
    )


def _triangle(lower: bool, b: Context, m: Value, k: Value = ZERO) -> NdArray:
    array, offset = as_array(b, m), as_int(b, k)
    if not array.rank:
        b.fail(TypeError, "a 0-d array has no triangle")
    if array.rank == 1:
        array = arrays.stretch(b, array, array.shape * 2)

    def element(at: Sequence[Expr]) -> Expr:
        sides = at[-1] - at[-2], offset
        kept = ops.less_equal(*(sides if lower else sides[::-1]))
        return ops.select(kept, array.at(at), ops.number(0, array.type))

    return arrays.tabulate(b, array.shape, element)


primitive(np.tril, samples=["np.tril(m)", "np.tril(t, n - 4)", "np.tril(k)"])(
    partial(_triangle, True)
)
primitive(np.triu, samples=["np.triu(m, k=1)", "np.triu(t.T)"])(partial(_triangle, False))


def diagonal_view(b: Context, array: NdArray, offset: Expr) -> NdArray:
    """A diagonal of the last two axes, as writeable as the array."""
    row, column = ops.maximum(-offset, 0), ops.maximum(offset, 0)
    length = ops.maximum(ops.minimum(array.shape[-2] - row, array.shape[-1] - column), 0)
    step = tuple(down + right for down, right in zip(*array.steps[-2:], strict=True))
    return array.view(
        origin=array.at([*(ZERO,) * (array.rank - 2), row, column]).args,
        shape=(*array.shape[:-2], b.compact(b.simplify(length))),
        steps=(*array.steps[:-2], step),
    )


@primitive(
    np.diagonal,
    method("diagonal"),
    samples=["m.diagonal()", "np.diagonal(t, -1, 2, 0)", "m.diagonal(n)", "m.diagonal(9)"],
)
def diagonal(
    b: Context, a: Value, offset: Value = ZERO, axis1: Value = ZERO, axis2: Value = ONE
) -> NdArray:
    array = at_least(b, a, 2)
    plane = [as_axis(b, axis, array.rank) for axis in (axis1, axis2)]
    if plane[0] == plane[1]:
        b.fail(ValueError, "axis1 and axis2 cannot be the same")
    array = permute(array, [axis for axis in range(array.rank) if axis not in plane] + plane)
    return diagonal_view(b, array, as_int(b, offset)).view(writeable=FALSE)


@composite(np.linalg.diagonal, samples=["np.linalg.diagonal(t, offset=1)"])
def last_diagonal(x: Value, /, *, offset: Value = 0) -> Value:
    return np.diagonal(x, offset, -2, -1)


@primitive(np.diag, samples=["np.diag(x)", "np.diag(k, -n)", "np.diag(m, k=1)"])
def diag(b: Context, v: Value, k: Value = ZERO) -> NdArray:
    array, offset = as_array(b, v), as_int(b, k)
    if array.rank == 2:
        return diagonal(b, array, offset)
    if array.rank != 1:
        b.fail(ValueError, "the input must have one or two dimensions")
    side = array.shape[0] + ops.maximum(offset, 0) + ops.maximum(-offset, 0)
    result = arrays.allocate(b, (side, side), array.type, zeroed=True)
    arrays.fill(b, diagonal_view(b, result, offset).view(shape=array.shape), array.at)
    return result


@composite(np.diagflat, samples=["np.diagflat(m[:2, :2], 1)"])
def diagflat(v: Value, k: Value = 0) -> Value:
    return np.diag(np.ravel(v), k)


@primitive(
    np.fill_diagonal,
    samples=[
        "(np.fill_diagonal(m, s), m)",
        "(np.fill_diagonal(spd, k[:3]), spd)",
        "(np.fill_diagonal(t[:, :3, :3], 0), t)",
        "(np.fill_diagonal(t[2].T[:, :2], x, wrap=True), t)",
    ],
)
def fill_diagonal(b: Context, a: NdArray, val: Value, wrap: Value = False) -> None:
    array = at_least(b, a, 2)
    if array.rank == 2 and as_flag(b, wrap, "wrap"):
        positions = b.call(np.arange, 0, product(array.shape), array.shape[1] + 1)
        b.call(np.put, array, positions, val)
        return
    for extent in array.shape[1:] if array.rank > 2 else ():
        b.check(ops.equal(extent, array.shape[0]), ValueError, "all extents must be equal")
    line = array
    while line.rank > 1:
        line = diagonal_view(b, line, ZERO)
    assign_cyclically(b, line, val)


@composite(np.tril_indices, samples=["np.tril_indices(n)", "np.tril_indices(4, -1, m=n)"])
def tril_indices(n: Value, k: Value = 0, m: Value = None) -> Value:
    return np.nonzero(np.tri(n, m, k, bool))


@composite(np.triu_indices, samples=["np.triu_indices(n, 1)", "np.triu_indices(4, m=n)"])
def triu_indices(n: Value, k: Value = 0, m: Value = None) -> Value:
    return np.nonzero(~np.tri(n, m, k - 1, bool))


@composite(np.tril_indices_from, samples=["np.tril_indices_from(m, 1)"])
def tril_indices_from(arr: Value, k: Value = 0) -> Value:
    rows, columns = arr.shape
    return np.tril_indices(rows, k, columns)


@composite(np.triu_indices_from, samples=["np.triu_indices_from(m, k=1)"])
def triu_indices_from(arr: Value, k: Value = 0) -> Value:
    rows, columns = arr.shape
    return np.triu_indices(rows, k, columns)


@composite(np.diag_indices, samples=["np.diag_indices(n)", "np.diag_indices(2, ndim=3)"])
def diag_indices(n: Value, ndim: Value = 2) -> Value:
    return (np.arange(n),) * ndim


@composite(np.diag_indices_from, samples=["np.diag_indices_from(spd)"])
def diag_indices_from(arr: Value) -> Value:
    if arr.ndim < 2 or min(arr.shape) != max(arr.shape):
        raise ValueError("the array needs two or more dimensions, all of equal length")
    return np.diag_indices(len(arr), arr.ndim)


@composite(
    np.vander, samples=["np.vander(x)", "np.vander(j, n, increasing=True)", "np.vander(f, 0)"]
)
def vander(x: Value, N: Value = None, increasing: Value = False) -> Value:
    bases = np.asarray(x)
    if bases.ndim != 1:
        raise ValueError("x must have one dimension")
    count = len(bases) if N is None else N
    result = np.ones((len(bases), count), np.promote_types(bases.dtype, int))
    powers = result if increasing else result[:, ::-1]
    for row in range(len(bases)):
        for column in range(1, count):
            powers[row, column] = powers[row, column - 1] * bases[row]
    return result

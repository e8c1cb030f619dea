"""Norms, traces, cross products, and powers and chains of matrices."""

import math
from functools import reduce

import numpy as np
from numpy.linalg import LinAlgError

from docc.library import arrays, host
from docc.library.context import Context
from docc.library.conversions import as_axes, as_axis, as_flag, as_int, promote
from docc.library.creation import as_array
from docc.library.moments import squared_magnitude
from docc.library.products import axis_last, dot
from docc.library.reductions import deliver, with_unit_axes
from docc.library.shapes import permute
from docc.library.table import composite, method, primitive
from docc.library.values import NdArray, Value, lift
from docc.library.versions import numpy_is_at_least
from docc.sdfg import ops
from docc.sdfg.expr import FALSE, ONE, Expr, const
from docc.sdfg.types import FLOAT64

_TWO = const(2)
#: Since NumPy 2.3, the largest of no magnitudes is zero.
_NO_MAGNITUDE = {"initial": 0} if numpy_is_at_least(2, 3) else {}
#: NumPy 2.5 dropped cross products in the plane.
_FEWEST_COMPONENTS = 3 if numpy_is_at_least(2, 5) else 2


def _inexact(b: Context, x: Value) -> NdArray:
    array = as_array(b, x)
    return array if array.type.kind in "fc" else as_array(b, array, FLOAT64)


def _vector_norm(b: Context, x: NdArray, order: Value, axes: tuple[int, ...]) -> Value:
    if isinstance(order, str):
        b.fail(ValueError, "Invalid norm order for vectors")
    if order in (None, 2):
        return b.call(np.sqrt, b.call(np.sum, arrays.map_elements(b, squared_magnitude, x), axes))
    if order == 0:
        return b.call(np.sum, b.call(np.not_equal, x, 0), axes, x.type.real.dtype)
    sizes = b.call(np.absolute, x)
    if order == math.inf:
        return b.call(np.max, sizes, axes, **_NO_MAGNITUDE)
    if order in (1, -math.inf):
        return b.call(np.sum if order == 1 else np.min, sizes, axes)
    total = b.call(np.sum, b.call(np.power, sizes, float(order)), axes)
    return b.call(np.power, total, 1 / float(order))


def _matrix_norm(b: Context, x: NdArray, order: Value, axes: tuple[int, ...]) -> Value:
    if order in (None, "fro", "f"):
        return _vector_norm(b, x, 2, axes)
    stack = permute(x, [*(axis for axis in range(x.rank) if axis not in axes), *axes])
    if order in (2, -2, "nuc"):
        type = x.type.real
        result = host.ArrayResult(type, stack.shape[:-2]) if x.rank > 2 else type
        return host.call(
            b, np.linalg.norm, [stack], {"ord": lift(order), "axis": lift((-2, -1))}, [result]
        )[0]
    if order not in (1, -1, math.inf, -math.inf):
        b.fail(ValueError, "Invalid norm order for matrices.")
    sums = b.call(np.sum, b.call(np.absolute, stack), -2 if abs(order) == 1 else -1)
    return b.call(np.max, sums, -1, **_NO_MAGNITUDE) if order > 0 else b.call(np.min, sums, -1)


@primitive(
    np.linalg.norm,
    samples=[
        f"np.linalg.norm({call})"
        for call in (
            *(
                "t",
                "z",
                "k, 1",
                "f, np.inf",
                "x, -np.inf",
                "k, 0",
                "f, n",
                "t, axis=1, keepdims=True",
            ),
            *("m, 'fro'", "m, 1", "t, -np.inf, (2, 0)", "m, 2", "t, 'nuc', (0, 1), True"),
        )
    ],
)
def norm(
    b: Context, x: Value, ord: Value = None, axis: Value = None, keepdims: Value = FALSE
) -> Value:
    array, order = _inexact(b, x), b.constant(ord, "ord")
    axes = tuple(as_axes(b, axis, array.rank))
    if len(axes) == 1 or (axis is None and order is None):
        result = _vector_norm(b, array, order, axes)
    elif len(axes) == 2:
        result = _matrix_norm(b, array, order, axes)
    else:
        b.fail(ValueError, "Improper number of dimensions to norm.")
    return with_unit_axes(b, result, axes) if as_flag(b, keepdims, "keepdims") and axes else result


@primitive(
    np.linalg.vector_norm,
    samples=[
        "np.linalg.vector_norm(m)",
        "np.linalg.vector_norm(t, axis=(0, 2), keepdims=True, ord=1)",
    ],
)
def vector_norm(
    b: Context, x: Value, /, *, axis: Value = None, keepdims: Value = FALSE, ord: Value = _TWO
) -> Value:
    array = _inexact(b, x)
    axes = tuple(as_axes(b, axis, array.rank))
    result = _vector_norm(b, array, b.constant(ord, "ord"), axes)
    return with_unit_axes(b, result, axes) if as_flag(b, keepdims, "keepdims") and axes else result


@composite(
    np.linalg.matrix_norm,
    samples=["np.linalg.matrix_norm(t)", "np.linalg.matrix_norm(m, ord=np.inf, keepdims=True)"],
)
def matrix_norm(x: Value, /, *, keepdims: Value = False, ord: Value = "fro") -> Value:
    return np.linalg.norm(x, ord, (-2, -1), keepdims)


@composite(
    np.trace, method("trace"), samples=["np.trace(m)", "t.trace(-1, 2, 1)", "np.trace(m > 0, n)"]
)
def trace(
    a: Value,
    offset: Value = 0,
    axis1: Value = 0,
    axis2: Value = 1,
    dtype: Value = None,
    out: Value = None,
) -> Value:
    return np.sum(np.diagonal(a, offset, axis1, axis2), -1, dtype, out)


@composite(np.linalg.trace, samples=["np.linalg.trace(t, offset=1, dtype=np.float32)"])
def stacked_trace(x: Value, /, *, offset: Value = 0, dtype: Value = None) -> Value:
    return np.trace(x, offset, -2, -1, dtype)


@composite(np.linalg.outer, samples=["np.linalg.outer(x, k)"])
def vector_outer(x1: Value, x2: Value, /) -> Value:
    if np.ndim(x1) != 1 or np.ndim(x2) != 1:
        raise ValueError("Input arrays must be one-dimensional")
    return np.outer(x1, x2)


def _minor(u: Value, v: Value, i: Value, j: Value) -> Value:
    """`u[i] * v[j] - u[j] * v[i]`, where a vector in the plane has no third component."""
    if max(i, j) < min(u.shape[-1], v.shape[-1]):
        return u[..., i] * v[..., j] - u[..., j] * v[..., i]
    if i < u.shape[-1] and j < v.shape[-1]:
        return u[..., i] * v[..., j]
    return -(u[..., j] * v[..., i])


def _cross_into(u: Value, v: Value, out: Value) -> None:
    out[..., 0] = _minor(u, v, 1, 2)
    out[..., 1] = _minor(u, v, 2, 0)
    out[..., 2] = _minor(u, v, 0, 1)


@primitive(
    np.cross,
    samples=[
        "np.cross(x[:3], k[2:])",
        "np.cross(t, t[:, :1], axis=0) + np.cross(t, y[:3], axisa=0, axisc=0)",
        "np.cross(holes, [0, 0, 1])",
    ],
)
def cross(
    context: Context,
    /,
    a: Value,
    b: Value,
    axisa: Value = -ONE,
    axisb: Value = -ONE,
    axisc: Value = -ONE,
    axis: Value = None,
) -> Value:
    if axis is not None:
        axisa = axisb = axisc = axis
    u, v = as_array(context, a), as_array(context, b)
    type = promote(u.type, v.type)
    u = axis_last(as_array(context, u, type), as_axis(context, axisa, u.rank))
    v = axis_last(as_array(context, v, type), as_axis(context, axisb, v.rank))
    allowed = " or ".join(map(str, range(_FEWEST_COMPONENTS, 4)))
    for extent in (u.shape[-1], v.shape[-1]):
        fits = ops.all_of([ops.less_equal(_FEWEST_COMPONENTS, extent), ops.less_equal(extent, 3)])
        context.check(fits, ValueError, f"a cross product needs vectors of {allowed} components")
    stack = arrays.broadcast_shapes(context, [u.shape[:-1], v.shape[:-1]])

    def in_space() -> NdArray:
        result = arrays.allocate(context, (*stack, const(3)), type)
        context.call(_cross_into, u, v, result)
        order = list(range(len(stack)))
        order.insert(as_axis(context, axisc, result.rank), len(stack))
        return result if order == sorted(order) else permute(result, order)

    for extent in (u.shape[-1], v.shape[-1]):
        context.assume(ops.equal(extent, 3))
    flat = ops.all_of([ops.equal(u.shape[-1], 2), ops.equal(v.shape[-1], 2)])
    return context.branch(
        flat, lambda: as_array(context, context.call(_minor, u, v, 0, 1)), in_space
    )


@composite(np.linalg.cross, samples=["np.linalg.cross(t, t[::-1], axis=0)"])
def spatial_cross(x1: Value, x2: Value, /, *, axis: Value = -1) -> Value:
    if np.shape(x1)[axis] != 3 or np.shape(x2)[axis] != 3:
        raise ValueError("Both input arrays must be (arrays of) 3-dimensional vectors")
    return np.cross(x1, x2, axis=axis)


def _by_squaring(matrix: Value, exponent: Value) -> Value:
    """A new array: the matrix to a positive power."""
    square = matrix.copy()
    while exponent % 2 == 0:
        square, exponent = square @ square, exponent // 2
    result = square
    while exponent > 1:
        square, exponent = square @ square, exponent // 2
        if exponent % 2:
            result = result @ square
    return result


@primitive(
    np.linalg.matrix_power,
    samples=[f"np.linalg.matrix_power(spd, {power})" for power in ("n", 0, 1, 6, -2)]
    + ["np.linalg.matrix_power(t[..., :4].astype(int), j[1])"],
)
def matrix_power(b: Context, a: Value, n: Value) -> Value:
    matrix, exponent = as_array(b, a), as_int(b, n)
    square = FALSE if matrix.rank < 2 else ops.equal(*matrix.shape[-2:])
    b.check(square, LinAlgError, "Last 2 dimensions of the array must be square")

    def identity() -> NdArray:
        return arrays.tabulate(
            b, matrix.shape, lambda at: ops.cast(ops.equal(*at[-2:]), matrix.type)
        )

    def natural(base: Value, power: Expr) -> Value:
        return b.branch(
            ops.equal(power, 1), lambda: base, lambda: b.call(_by_squaring, base, power)
        )

    def inverse() -> Value:
        return natural(b.call(np.linalg.inv, matrix), -exponent)

    def other() -> Value:
        return b.branch(ops.less(exponent, 0), inverse, identity)

    b.is_negative(exponent)  # Specialises on the sign, as the inverse may have another dtype.
    return b.branch(ops.less(0, exponent), lambda: natural(matrix, exponent), other)


@primitive(
    np.linalg.multi_dot,
    samples=["np.linalg.multi_dot([m.T, spd, m])", "np.linalg.multi_dot((x, m.T, spd, m, y))"],
)
def multi_dot(b: Context, arrays: Value, *, out: Value = None) -> Value:
    chain = [as_array(b, item) for item in b.sequence(arrays)]
    if len(chain) < 2:
        b.fail(ValueError, "Expecting at least two arrays.")
    ends_fit = all(end.rank in (1, 2) for end in (chain[0], chain[-1]))
    if len(chain) > 2 and not (ends_fit and all(matrix.rank == 2 for matrix in chain[1:-1])):
        b.fail(LinAlgError, "every array must be two-dimensional")
    if chain[-1].rank == 1:  # From a vector's end, every step is a matrix-vector product.
        return dot(b, chain[0], reduce(lambda right, left: dot(b, left, right), chain[:0:-1]), out)
    if chain[0].rank == 1 or len(chain) == 2:
        return dot(b, reduce(lambda left, right: dot(b, left, right), chain[:-1]), chain[-1], out)
    # The best order depends on the sizes, and NumPy searches for it.
    type = reduce(promote, (matrix.type for matrix in chain))
    result = host.ArrayResult(type, (chain[0].shape[0], chain[-1].shape[1]))
    return deliver(b, host.call(b, np.linalg.multi_dot, [tuple(chain)], {}, [result])[0], out)

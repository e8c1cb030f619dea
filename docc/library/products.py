"""Matrix products. They are plain reductions here; a pass recognises those that suit BLAS."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from docc.library import arrays
from docc.library.context import Context
from docc.library.conversions import as_axes, as_axis, as_int, as_ints, promote, shape_item
from docc.library.creation import as_array
from docc.library.folding import fold_axes
from docc.library.reductions import as_output, deliver, with_unit_axes
from docc.library.shapes import contiguity, permute, reshape
from docc.library.table import composite, method, primitive
from docc.library.ufuncs import resolve_loop
from docc.library.values import NdArray, Shape, Value, items_of, lift
from docc.sdfg import ops
from docc.sdfg.expr import FALSE, ONE, Expr, const, product
from docc.sdfg.types import BOOL, FLOAT16, FLOAT32, ScalarType

_TWO = const(2)
#: An array, with the place in the shape of a contraction of each of its axes.
Factor = tuple[NdArray, Sequence[int]]


def contract(
    b: Context,
    shape: Shape,
    summed: int,
    factors: Sequence[Factor],
    type: ScalarType | None = None,
    order: Iterable[int] | None = None,
) -> Expr | NdArray:
    """The sum of a product over the last `summed` axes of `shape`."""
    result = type or promote(*(array.type for array, _ in factors))
    running = FLOAT32 if result is FLOAT16 else result
    kept = len(shape) - summed
    if _is_matrix_product(shape, kept, factors) and result.kind in "fc":
        # BLAS wants operands of one type, with one axis to sum over.
        factors = [(as_array(b, array, result), places) for array, places in factors]
        if summed > 1:
            factors = [_with_one_summed_axis(b, factor, kept) for factor in factors]
            shape = (*shape[:kept], product(shape[kept:]))

    def element(indices: Sequence[Expr]) -> Expr:
        first, *others = (
            ops.cast(ops.cast(array.at([indices[place] for place in places]), result), running)
            for array, places in factors
        )
        for other in others:
            first = ops.apply(
                "bitwise_and" if result is BOOL else "multiply", [first, other], running
            )
        return first

    combine = "bitwise_or" if result is BOOL else "add"
    zero = ops.number(0, running)
    return fold_axes(b, shape, range(kept, len(shape)), element, combine, zero, result, None, order)


def _is_matrix_product(shape: Shape, kept: int, factors: Sequence[Factor]) -> bool:
    if len(factors) != 2 or kept == len(shape):
        return False
    left, right = (set(places) for _, places in factors)
    return left & right >= set(range(kept, len(shape))) and all(
        any(shape[place] is not ONE for place in own) for own in (left - right, right - left)
    )


def _with_one_summed_axis(b: Context, factor: Factor, kept: int) -> Factor:
    array, places = factor
    free = sorted(place for place in places if place < kept)
    dense = arrays.copy(b, permute(array, sorted(range(array.rank), key=places.__getitem__)))
    shape = (*dense.shape[: len(free)], product(dense.shape[len(free) :]))
    return reshape(b, dense, shape), [*free, kept]


def _inner_extent(b: Context, left: NdArray, right: NdArray, name: str) -> Expr:
    inner = left.shape[-1]
    b.check(
        ops.equal(inner, right.shape[-min(2, right.rank)]),
        ValueError,
        f"{name}: shapes {{}} and {{}} do not match in their core dimension",
        shape_item(left.shape),
        shape_item(right.shape),
    )
    return inner


def _loop_type(
    b: Context, left: NdArray, right: NdArray, out: NdArray | None, dtype: Value, casting: Value
) -> ScalarType:
    rule = b.constant(casting, "casting")
    return resolve_loop(b, np.matmul, [left, right], [out], dtype, rule)[-1]


@primitive(
    np.matmul,
    np.linalg.matmul,
    samples=[
        "m @ m.T",
        "x @ y",
        "t @ x",
        "t @ m.T",
        "np.matmul(k, j)",
        "x @ m.T",
        "t[:, np.newaxis] @ t[np.newaxis].transpose(0, 1, 3, 2)",
        "np.matmul(m, m.T, dtype=np.float32)",
        "np.matmul(spd, spd, out=spd)",
    ],
)
def matmul(
    b: Context,
    x1: Value,
    x2: Value,
    /,
    out: Value = None,
    *,
    dtype: Value = None,
    casting: Value = "same_kind",
) -> Expr | NdArray:
    left, right, out = as_array(b, x1), as_array(b, x2), as_output(b, out)
    type = _loop_type(b, left, right, out, dtype, casting)
    if not (left.rank and right.rank):
        b.fail(ValueError, "matmul: an input operand does not have enough dimensions")
    inner = _inner_extent(b, left, right, "matmul")
    rows, columns = left.shape[-2:-1], right.shape[-1:] if right.rank > 1 else ()
    stacks = [left.shape[:-2], right.shape[:-2]]
    if out and columns:
        stacks.append(out.shape[: -1 - len(rows)])
    batch = arrays.broadcast_shapes(b, stacks)
    shape = (*batch, *rows, *columns, inner)
    lead, last = list(range(len(batch))), len(shape) - 1
    left_places = [*lead, *[len(batch)] * len(rows), last]
    right_places = [*lead, last, *[last - 1] * len(columns)]
    left, right = (_stacked(b, array, batch, type) for array in (left, right))
    factors = [(left, left_places), (right, right_places)]
    return deliver(b, contract(b, shape, 1, factors, type), out)


def _stacked(b: Context, array: NdArray, batch: Shape, type: ScalarType) -> NdArray:
    """Converted before it is broadcast, so that no copy of the whole stack is made."""
    converted = as_array(b, array, type) if batch else array
    return arrays.stretch(b, converted, batch + array.shape[-2:])


def _over_axes(
    b: Context, left: NdArray, right: NdArray, ours: Sequence[int], theirs: Sequence[int]
) -> Expr | NdArray:
    """Sum over pairs of axes of equal extent. The other axes follow each other in the result."""
    free = [
        [axis for axis in range(array.rank) if axis not in summed]
        for array, summed in ((left, ours), (right, theirs))
    ]
    left, right = permute(left, [*free[0], *ours]), permute(right, [*free[1], *theirs])
    rows, columns = map(len, free)
    shape = (*left.shape[:rows], *right.shape[:columns], *left.shape[rows:])
    left_places = [*range(rows), *range(rows + columns, len(shape))]
    return contract(b, shape, len(ours), [(left, left_places), (right, range(rows, len(shape)))])


@primitive(
    np.dot,
    method("dot"),
    samples=[
        "np.dot(x, y)",
        "m.dot(m.T)",
        "np.dot(m, t.transpose(0, 2, 1))",
        "np.dot(2, x)",
        "np.dot(spd, m, m)",
    ],
)
def dot(context: Context, /, a: Value, b: Value, out: Value = None) -> Value:
    left, right, out = as_array(context, a), as_array(context, b), as_output(context, out)
    if left.rank and right.rank:
        _inner_extent(context, left, right, "dot")
        result = _over_axes(context, left, right, [left.rank - 1], [max(right.rank - 2, 0)])
    else:
        result = context.call(np.multiply, left, right)
    if out is None:
        return result
    suits = ops.all_of([const(out.type is result.type), contiguity(context, out, "C")])
    context.check(suits, ValueError, "the output must be a C array of the result's dtype")
    deliver(context, result, out)
    return out if out.rank else result


@primitive(np.inner, samples=["np.inner(x, k)", "np.inner(t, m)", "np.inner(f, 2)"])
def inner(b: Context, x1: Value, x2: Value, /) -> Value:
    left, right = as_array(b, x1), as_array(b, x2)
    if not (left.rank and right.rank):
        return b.call(np.multiply, left, right)
    b.check(ops.equal(left.shape[-1], right.shape[-1]), ValueError, "inner: shapes not aligned")
    return _over_axes(b, left, right, [left.rank - 1], [right.rank - 1])


@primitive(
    np.tensordot,
    np.linalg.tensordot,
    samples=[
        "np.tensordot(t, m)",
        "np.tensordot(x, k, 0)",
        "np.tensordot(m, m)",
        "np.tensordot(t, t, ([2, 1], [-1, 1]))",
        "np.linalg.tensordot(t, m, axes=(1, 0))",
    ],
)
def tensordot(context: Context, /, a: Value, b: Value, axes: Value = _TWO) -> NdArray:
    left, right = as_array(context, a), as_array(context, b)
    if items_of(axes) is None:
        count = context.constant(as_int(context, axes), "axes")
        named = [list(range(-count, 0)), list(range(count))]
    else:
        named = [
            context.constant(tuple(as_ints(context, side)), "axes")
            for side in context.sequence(axes)
        ]
    if len(named) != 2 or len(named[0]) != len(named[1]):
        context.fail(ValueError, "shape-mismatch for sum")
    # A bad axis raises AxisError, which is the IndexError that NumPy raises and more.
    ours = as_axes(context, lift(tuple(named[0])), left.rank)
    theirs = as_axes(context, lift(tuple(named[1])), right.rank)
    same = (ops.equal(left.shape[i], right.shape[j]) for i, j in zip(ours, theirs, strict=True))
    context.check(ops.all_of(same), ValueError, "shape-mismatch for sum")
    return as_array(context, _over_axes(context, left, right, ours, theirs))


def _conjugated(b: Context, array: NdArray) -> NdArray:
    return as_array(b, b.call(np.conjugate, array)) if array.type.kind == "c" else array


@primitive(np.vdot, samples=["np.vdot(z, z * 1j)", "np.vdot(m, m.T)", "np.vdot(k, p)"])
def vdot(b: Context, x1: Value, x2: Value, /) -> Value:
    left, right = (b.call(_as_vector, value) for value in (x1, x2))
    return inner(b, _conjugated(b, left), right)


def _new_axis(array: NdArray, place: int) -> NdArray:
    shape, steps = list(array.shape), list(array.steps)
    shape.insert(place, ONE)
    steps.insert(place, array.no_step)
    return array.view(shape=tuple(shape), steps=tuple(steps))


def _along_last(
    b: Context, left: NdArray, right: NdArray, out: NdArray | None, dtype: Value
) -> Expr | NdArray:
    """Sum over the last axis of both, and broadcast the others."""
    type = _loop_type(b, left, right, out, dtype, "same_kind")
    message = "the operands do not match in their core dimension"
    b.check(ops.equal(left.shape[-1], right.shape[-1]), ValueError, message)
    shape = (*arrays.broadcast_shapes(b, [left.shape[:-1], right.shape[:-1]]), left.shape[-1])
    factors = [(arrays.stretch(b, array, shape), range(len(shape))) for array in (left, right)]
    return contract(b, shape, 1, factors, type)


def axis_last(array: NdArray, axis: int) -> NdArray:
    return permute(array, [*(other for other in range(array.rank) if other != axis), axis])


@primitive(
    np.vecdot,
    np.linalg.vecdot,
    samples=["np.vecdot(z, t)", "np.vecdot(m, m, axis=0, keepdims=True)", "np.linalg.vecdot(k, j)"],
)
def vecdot(
    b: Context,
    x1: Value,
    x2: Value,
    /,
    out: Value = None,
    *,
    axis: Value = -ONE,
    keepdims: Value = FALSE,
    dtype: Value = None,
) -> Value:
    given, out = [as_array(b, x1), as_array(b, x2)], as_output(b, out)
    left, right = (axis_last(array, as_axis(b, axis, array.rank)) for array in given)
    result = _along_last(b, _conjugated(b, left), right, out, dtype)
    if b.constant(keepdims, "keepdims"):
        result = with_unit_axes(b, result, [as_axis(b, axis, max(left.rank, right.rank))])
    return deliver(b, result, out)


def _matrix_and_vector(
    vector_first: bool,
    b: Context,
    x1: Value,
    x2: Value,
    /,
    out: Value = None,
    *,
    dtype: Value = None,
) -> Value:
    given, out = [as_array(b, x1), as_array(b, x2)], as_output(b, out)
    vector, matrix = given if vector_first else given[::-1]
    if vector.rank < 1 or matrix.rank < 2:
        b.fail(ValueError, "an input operand does not have enough dimensions")
    if vector_first:
        vector, matrix = _conjugated(b, vector), axis_last(matrix, matrix.rank - 2)
    return deliver(b, _along_last(b, matrix, _new_axis(vector, -1), out, dtype), out)


for _name, _operands in (("matvec", ["t, x", "t, m[:3]"]), ("vecmat", ["z, m.T", "m.T[:3], t"])):
    if hasattr(np, _name):  # since NumPy 2.2
        primitive(getattr(np, _name), samples=[f"np.{_name}({pair})" for pair in _operands])(
            partial(_matrix_and_vector, _name == "vecmat")
        )


@composite(np.outer, samples=["np.outer(x, k)", "np.outer(m.T, 2)", "np.outer(y[:4], x, m)"])
def outer(a: Value, b: Value, out: Value = None) -> Value:
    return np.multiply.outer(_as_vector(a), _as_vector(b), out=out)


def _as_vector(a: Value) -> Value:
    array = np.asarray(a)
    return array if array.ndim == 1 else array.ravel()


@primitive(np.kron, samples=["np.kron(m, spd)", "np.kron(k, m)", "np.kron(2, f)"])
def kron(context: Context, /, a: Value, b: Value) -> Value:
    left, right = as_array(context, a), as_array(context, b)
    if not (left.rank and right.rank):
        return context.call(np.multiply, left, right)
    rank = max(left.rank, right.rank)
    left, right = (context.call(np.array, v, copy=None, ndmin=rank) for v in (left, right))
    shape = tuple(ours * theirs for ours, theirs in zip(left.shape, right.shape, strict=True))
    for axis in range(rank):
        left, right = _new_axis(left, 2 * axis + 1), _new_axis(right, 2 * axis)
    return reshape(context, arrays.copy(context, context.call(np.multiply, left, right)), shape)

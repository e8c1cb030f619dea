"""Matrix products. They are plain reductions here; a pass recognises those that suit BLAS."""

from collections.abc import Sequence

import numpy as np

from docc.library import arrays
from docc.library.context import Context
from docc.library.conversions import promote, shape_item
from docc.library.creation import as_array
from docc.library.folding import fold_axes
from docc.library.reductions import deliver
from docc.library.table import composite, method, primitive
from docc.library.values import NdArray, Shape, Value
from docc.sdfg import ops
from docc.sdfg.expr import Expr
from docc.sdfg.types import BOOL, FLOAT16, FLOAT32


def contract(
    b: Context, shape: Shape, summed: int, factors: Sequence[tuple[NdArray, Sequence[int]]]
) -> Expr | NdArray:
    """The sum of a product over the last `summed` axes of `shape`. Each factor comes with the
    place in `shape` of each of its axes."""
    type = promote(*(array.type for array, _ in factors))
    running = FLOAT32 if type is FLOAT16 else type

    def element(indices: Sequence[Expr]) -> Expr:
        first, *others = (
            ops.cast(array.at([indices[place] for place in places]), running)
            for array, places in factors
        )
        for other in others:
            first = ops.apply(
                "bitwise_and" if type is BOOL else "multiply", [first, other], running
            )
        return first

    reduced = range(len(shape) - summed, len(shape))
    combine = "bitwise_or" if type is BOOL else "add"
    return fold_axes(b, shape, reduced, element, combine, ops.number(0, running), type)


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


@primitive(
    np.matmul, samples=["m @ m.T", "x @ y", "t @ x", "t @ m.T", "np.matmul(k, j)", "x @ m.T"]
)
def matmul(b: Context, x1: Value, x2: Value, /, out: Value = None) -> Expr | NdArray:
    left, right = as_array(b, x1), as_array(b, x2)
    if not (left.rank and right.rank):
        b.fail(ValueError, "matmul: an input operand does not have enough dimensions")
    inner = _inner_extent(b, left, right, "matmul")
    batch = arrays.broadcast_shapes(b, [left.shape[:-2], right.shape[:-2]])
    rows, columns = left.shape[-2:-1], right.shape[-1:] if right.rank > 1 else ()
    shape = (*batch, *rows, *columns, inner)
    lead, last = list(range(len(batch))), len(shape) - 1
    left_places = [*lead, *[len(batch)] * len(rows), last]
    right_places = [*lead, last, *[last - 1] * len(columns)]
    left = arrays.stretch(b, left, batch + left.shape[-2:])
    right = arrays.stretch(b, right, batch + right.shape[-2:])
    return deliver(b, contract(b, shape, 1, [(left, left_places), (right, right_places)]), out)


@primitive(
    np.dot,
    method("dot"),
    samples=["np.dot(x, y)", "m.dot(m.T)", "np.dot(m, t.transpose(0, 2, 1))", "np.dot(2, x)"],
)
def dot(context: Context, /, a: Value, b: Value, out: Value = None) -> Value:
    left, right = as_array(context, a), as_array(context, b)
    if not (left.rank and right.rank):
        return deliver(context, context.call(np.multiply, left, right), out)
    inner = _inner_extent(context, left, right, "dot")
    summed_axis = max(right.rank - 2, 0)
    shape = (*left.shape[:-1], *right.shape[:summed_axis], *right.shape[summed_axis + 1 :], inner)
    last = len(shape) - 1
    right_places = list(range(left.rank - 1, last))
    right_places.insert(summed_axis, last)
    factors = [(left, [*range(left.rank - 1), last]), (right, right_places)]
    return deliver(context, contract(context, shape, 1, factors), out)


@composite(np.outer, samples=["np.outer(x, k)", "np.outer(m.T, 2)", "np.outer(y[:4], x, m)"])
def outer(a: Value, b: Value, out: Value = None) -> Value:
    return np.multiply.outer(_as_vector(a), _as_vector(b), out=out)


def _as_vector(a: Value) -> Value:
    array = np.asarray(a)
    return array if array.ndim == 1 else array.ravel()

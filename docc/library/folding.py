"""The reduction primitives: folding elements along some axes, in any order or in loops."""

from collections.abc import Callable, Collection, Iterable, Sequence

from docc.library import arrays
from docc.library.arrays import Reader
from docc.library.context import Context
from docc.library.values import NdArray, Shape
from docc.sdfg import ops
from docc.sdfg.expr import ONE, TRUE, ZERO, Expr, Load, Var
from docc.sdfg.names import TEMPORARY
from docc.sdfg.nodes import Assign, Axis, Body, Branch, Loop, Node, Reduce
from docc.sdfg.types import ScalarType


def fold(
    b: Context,
    shape: Shape,
    element: Reader,
    combine: str,
    initial: Expr,
    type: ScalarType | None = None,
    where: Reader | None = None,
) -> Var:
    """Fold all elements into a scalar of `type`, accumulating in the type of `initial`."""
    result = b.names.variable(TEMPORARY, type or initial.type)
    _emit(b, shape, range(len(shape)), lambda _: result, element, combine, initial, where)
    return result


def fold_axes(
    b: Context,
    shape: Shape,
    reduced: Collection[int],
    element: Reader,
    combine: str,
    initial: Expr,
    type: ScalarType | None = None,
    where: Reader | None = None,
    order: Iterable[int] | None = None,
) -> Expr | NdArray:
    """Fold along some axes, into an array of the others; a scalar where none is left.
    `order` lists the axes of `shape`, slowest first, as the result is to hold them."""
    kept = [axis for axis in range(len(shape)) if axis not in reduced]
    if not kept:
        return fold(b, shape, element, combine, initial, type, where)
    layout = None if order is None else [kept.index(axis) for axis in order if axis in kept]
    result = arrays.allocate(b, tuple(shape[axis] for axis in kept), type or initial.type, layout)

    def target(indices: list[Expr]) -> Load:
        return result.at([indices[axis] for axis in kept])

    _emit(b, shape, reduced, target, element, combine, initial, where)
    return result


def _emit(
    b: Context,
    shape: Shape,
    reduced: Collection[int],
    target: Callable[[list[Expr]], Var | Load],
    element: Reader,
    combine: str,
    initial: Expr,
    where: Reader | None,
) -> None:
    axes = arrays.make_axes(b, tuple(map(b.simplify, shape)))
    indices = arrays.indices_of(axes)
    with b.inside(axes):
        value = b.simplify(ops.cast(element(indices), initial.type))
    mask = TRUE if where is None else ops.truth(where(indices))
    moving = [(place, axis) for place, axis in enumerate(axes) if axis.extent is not ONE]
    outer = tuple(axis for place, axis in moving if place not in reduced)
    inner = tuple(axis for place, axis in moving if place in reduced)
    b.emit(Reduce(outer, inner, target(indices), value, combine, initial, mask))


def store(b: Context, target: Var | Load, value: Expr) -> Node:
    """An assignment for the body of `loops`."""
    return Assign(target, ops.cast(value, target.type), position=b.position)


def when(b: Context, condition: Expr, *body: Node) -> Body:
    return body if condition is TRUE else (Branch(condition, body, position=b.position),)


def loops(b: Context, axes: Sequence[Axis], *body: Node) -> Body:
    """Loops in order over the axes, the first outermost, with indices as `arrays.indices_of`."""
    for axis in reversed(axes):
        if axis.extent is not ONE:
            body = (Loop(axis.index, ZERO, axis.extent, body, position=b.position),)
    return body


def emit_loops(b: Context, axes: Sequence[Axis], *body: Node) -> None:
    for node in loops(b, axes, *body):
        b.emit(node)

"""Expands whole-array nodes into maps and loops, with their axes in memory order."""

from collections.abc import Sequence

from docc.analysis.cost import stride_penalty
from docc.passes.base import Context, required, with_body
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import inputs
from docc.sdfg.expr import TRUE, ZERO, Expr, Load, Var
from docc.sdfg.names import TEMPORARY
from docc.sdfg.traverse import rewrite_nodes, substitute, updated
from docc.sdfg.types import BOOL, INT, INT64


@required
def expand_to_maps(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def rule(node: n.Node) -> n.Body | None:
        match node:
            case n.Elementwise():
                return _elementwise(node, context)
            case n.Reduce():
                return _reduce(node, context)
            case n.Nonzero():
                return _nonzero(node, context)
        return None

    return with_body(sdfg, rewrite_nodes(sdfg.body, rule))


def nest(
    axes: Sequence[n.Axis],
    body: n.Body,
    origin: n.Node,
    in_order: bool = False,
    reductions: tuple[n.Reduction, ...] = (),
) -> n.Body:
    """Maps over the axes, the first outermost; loops where they must run in order."""
    for axis in reversed(axes):
        if in_order:
            body = (n.Loop(axis.index, ZERO, axis.extent, body, position=origin.position),)
        else:
            body = (
                n.Map(
                    axis.index,
                    ZERO,
                    axis.extent,
                    body,
                    reductions=reductions,
                    position=origin.position,
                ),
            )
    return body


def _fresh_nest(axes: Sequence[n.Axis], body: n.Body, origin: n.Node, context: Context) -> n.Body:
    """A second nest over the same axes, with indices of its own."""
    return substitute(
        nest(axes, body, origin), {axis.index: context.names.index() for axis in axes}
    )


def in_memory_order(axes: Sequence[n.Axis], node: n.Elementwise | n.Reduce) -> list[n.Axis]:
    loads = list(dict.fromkeys(load for expr in inputs(node) for load in expr.loads))
    stores = [node.target] if isinstance(node.target, Load) else []

    def badness(axis: n.Axis) -> tuple[int, int]:
        of_stores = [stride_penalty(axis.index, store) for store in stores]
        of_loads = [stride_penalty(axis.index, load) for load in loads]
        if isinstance(node, n.Elementwise):  # Maps over one array then agree, and can be fused.
            return sum(of_stores), sum(of_loads)
        return max(of_loads + of_stores, default=0), sum(of_loads)

    return sorted(axes, key=badness, reverse=True)


def _guarded(condition: Expr, statement: n.Node) -> n.Body:
    return (
        (statement,)
        if condition is TRUE
        else (n.Branch(condition, (statement,), position=statement.position),)
    )


def _elementwise(node: n.Elementwise, context: Context) -> n.Body:
    axes = list(node.axes) if node.ordered else in_memory_order(node.axes, node)
    aliasing, target = context.aliasing, node.target
    one_to_one = not node.ordered and aliasing.has_distinct_elements(target.array)
    before: list[n.Node] = []

    def read_first(expr: Expr, condition: Expr) -> Expr:
        """Take a snapshot of an operand that the store could overwrite before it is read."""
        if not any(
            aliasing.may_alias(load.array, target.array) and not (one_to_one and load is target)
            for load in expr.loads
        ):
            return expr
        array = context.names.array(TEMPORARY, expr.type.strong, range(len(axes)))
        element = Load(array, [axis.index for axis in axes])
        save = n.Assign(element, ops.cast(expr, array.type), position=node.position)
        before.append(
            n.Allocate(array, tuple(axis.extent for axis in axes), position=node.position)
        )
        before.extend(_fresh_nest(axes, _guarded(condition, save), node, context))
        return ops.cast(element, expr.type)

    where = read_first(node.where, TRUE)
    place = Load(target.array, [read_first(subscript, where) for subscript in target.args])
    store = n.Assign(place, read_first(node.value, where), node.combine, position=node.position)
    if node.combine and not context.may_reorder:
        store = updated(
            store, value=ops.apply(node.combine, [place, store.value], place.type), combine=""
        )
    return (*before, *nest(axes, _guarded(where, store), node, in_order=not one_to_one))


def _reduce(node: n.Reduce, context: Context) -> n.Body:
    order = in_memory_order([*node.axes, *node.reduced], node)
    first_reduced = min((order.index(axis) for axis in node.reduced), default=len(order))
    outer = order[:first_reduced]
    inner = [axis for axis in order[first_reduced:] if axis not in node.reduced]
    type, place = node.initial.type, node.position

    total: Var | Load
    setup: n.Body = ()
    if node.target.type is type and (inner or isinstance(node.target, Var)):
        total = node.target
    elif inner:
        array = context.names.array("total", type.strong, range(len(inner)))
        setup = (n.Allocate(array, tuple(axis.extent for axis in inner), position=place),)
        total = Load(array, [axis.index for axis in inner])
    else:
        total = context.names.variable("total", type)

    in_order = not context.may_reorder and type.kind in "fc"
    step = n.Assign(total, node.value, node.combine, position=place)
    if in_order:
        step = n.Assign(total, ops.apply(node.combine, [total, node.value], type), position=place)
    folding = _guarded(node.where, step)
    for axis in reversed(order[first_reduced:]):
        if axis not in node.reduced:
            folding = nest([axis], folding, node)
            continue
        # The accumulator is one location only where no kept axis lies further in.
        single = not any(order.index(kept) > order.index(axis) for kept in inner)
        place_or_array = total if single or isinstance(total, Var) else total.array
        reductions = (n.Reduction(place_or_array, node.combine),)
        folding = nest([axis], folding, node, in_order, reductions)
    start = _fresh_nest(inner, (n.Assign(total, node.initial, position=place),), node, context)
    finish: n.Body = ()
    if total is not node.target:
        store = n.Assign(node.target, ops.cast(total, node.target.type), position=place)
        finish = _fresh_nest(inner, (store,), node, context)
    return nest(outer, (*setup, *start, *folding, *finish), node)


def _nonzero(node: n.Nonzero, context: Context) -> n.Body:
    found, place = context.names.index("found"), node.position
    record = [
        n.Assign(Load(vector, [found]), ops.cast(axis.index, INT64), position=place)
        for vector, axis in zip(node.coordinates, node.axes, strict=True)
    ]
    # Writing whether or not the condition holds avoids a branch that cannot be predicted.
    room = n.Branch(ops.less(found, node.count), tuple(record), position=place)
    advance = n.Assign(found, found + ops.cast(ops.cast(node.condition, BOOL), INT), position=place)
    return n.Assign(found, ZERO, position=place), *nest(
        node.axes, (room, advance), node, in_order=True
    )

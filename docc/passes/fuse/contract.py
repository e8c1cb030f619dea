"""Shrinks a temporary array to the part that one iteration uses, down to a scalar."""

from collections.abc import Callable
from functools import partial

from docc.analysis.accesses import accesses
from docc.passes.base import Context, with_body
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import Name, effects, names_in
from docc.sdfg.expr import ONE, Const, Expr, Load, Var, split_linear
from docc.sdfg.traverse import map_bodies, map_expressions, map_loads, rewrite_nodes, updated
from docc.sdfg.types import Array


def contract_temporaries(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    scopes, aliasing = context.scopes, context.aliasing
    in_place = {
        node.array
        for node, declared in scopes.declared_at.items()
        if isinstance(node, n.Allocate) and node.array in declared
        if node.array not in aliasing.escaping
    }

    in_products = {array.name for array in aliasing.exposed}

    def contract_body(body: n.Body) -> list[n.Node]:
        nodes = dict(enumerate(body))
        users: dict[Name, list[int]] = {}
        for place, node in enumerate(body):
            for array in effects(node).mentions & in_place:
                users.setdefault(array, []).append(place)
        for place, node in enumerate(body):
            if isinstance(node, n.Allocate) and node.array in in_place:
                places = users[node.array][1:]
                using = tuple(nodes[user] for user in places)
                if any(node.array in effects(user).rebinds for user in using):
                    continue
                is_single = all(extent is ONE for extent in node.shape)
                if is_single and using and node.array.name not in in_products:
                    start, *changed = _as_scalar(node, using, context)
                    nodes.update({place: start, **dict(zip(places, changed, strict=True))})
                elif len(using) == 1 and isinstance(loop := using[0], n.Loop):
                    between = (
                        nodes[other] for other in range(place + 1, places[0] + 1) if other in nodes
                    )
                    sizes = frozenset().union(*map(names_in, node.shape))
                    if all(effects(other).changes.isdisjoint(sizes) for other in between):
                        if sunk := _sunk(node, loop, in_place, context):
                            del nodes[place]
                            nodes[places[0]] = sunk
        return [
            map_bodies(node, contract_body) for node in nodes.values() if not _is_placeholder(node)
        ]

    return with_body(sdfg, contract_body(sdfg.body))


def _is_placeholder(node: n.Node) -> bool:
    return isinstance(node, n.Assign) and node.target is node.value and not node.combine


def _moved(body: n.Body, array: Array, home: Var | Array, change: Callable[[Load], Expr]) -> n.Body:
    """The body with the array's elements, and the reductions into it, in their new home."""

    def follow(node: n.Node) -> list[n.Node] | None:
        if not isinstance(node, n.Map) or all(r.target != array for r in node.reductions):
            return None
        moved = (n.Reduction(home, r.combine) if r.target == array else r for r in node.reductions)
        return [updated(node, reductions=tuple(dict.fromkeys(moved)))]

    body = map_expressions(
        body, lambda e: map_loads(e, lambda load: change(load) if load.array == array else load)
    )
    return rewrite_nodes(body, follow)


def _as_scalar(allocation: n.Allocate, users: n.Body, context: Context) -> n.Body:
    """What stands for the allocation, followed by its users."""
    array = allocation.array
    variable = Var(array.name, array.type)
    first = users[0]
    written_first = isinstance(first, n.Assign) and array not in effects(first).reads
    value = variable if written_first else ops.number(0, array.type)
    context.did(allocation, f"{array} is held in a scalar")
    return n.Assign(variable, value, position=allocation.position), *_moved(
        users, array, variable, lambda _: variable
    )


def _without_axis(smaller: Array, axis: int, load: Load) -> Load:
    return Load(smaller, load.args[:axis] + load.args[axis + 1 :])


def _sunk(
    allocation: n.Allocate, loop: n.Loop, in_place: set[Array], context: Context
) -> n.Loop | None:
    """The loop with a slice of the array allocated in each iteration, if each uses its own."""
    array = allocation.array
    used = [access for access in accesses(loop.body) if access.array == array]
    inner = effects(loop).changes | {index for access in used for index, *_ in access.ranges}
    for axis in range(array.rank):
        subscripts = {access.subscripts[axis] if access.subscripts else None for access in used}
        subscript = subscripts.pop() if len(subscripts) == 1 else None
        if not isinstance(subscript, Expr) or not inner.isdisjoint(names_in(subscript)):
            continue
        parts = split_linear(subscript, loop.index)
        if parts and isinstance(parts[0], Const) and parts[0].value:
            order = tuple(a - (a > axis) for a in array.order if a != axis)
            smaller = updated(array, order=order)
            in_place.add(smaller)
            shape = allocation.shape[:axis] + allocation.shape[axis + 1 :]
            body = _moved(loop.body, array, smaller, partial(_without_axis, smaller, axis))
            return updated(loop, body=(updated(allocation, array=smaller, shape=shape), *body))
    return None

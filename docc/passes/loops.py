"""Taking loop nests apart, copying them and putting them together."""

import dataclasses
from collections.abc import Collection, Iterator, Mapping, Sequence

from docc.sdfg import ops
from docc.sdfg.effects import Name, indices_within
from docc.sdfg.expr import ONE, Expr, Load, Var
from docc.sdfg.names import Namer
from docc.sdfg.nodes import Assign, Block, Body, Check, Exit, Loop, Map, Node, While
from docc.sdfg.ranges import within
from docc.sdfg.traverse import rename_arrays, rewrite_nodes, substitute, updated, walk
from docc.sdfg.types import Array

_MOST_TRIPS = 2**62


def perfect_nest(loop: Loop) -> list[Loop]:
    """A loop, and the loops that are each the whole body of the one before."""
    nest = [loop]
    while len(nest[-1].body) == 1 and isinstance(inner := nest[-1].body[0], Loop):
        nest.append(inner)
    return nest


def rebuild_nest(headers: Sequence[Loop], body: Body) -> Node:
    """Loops like the given ones, the first outermost, around a body."""
    for header in reversed(headers):
        body = (updated(header, body=body),)
    return body[0]


def is_innermost(loop: Loop) -> bool:
    return not any(isinstance(node, Loop | While) for node in walk(loop.body))


def reduced_arrays(loop: Map) -> set[Array]:
    """The arrays that a map's iterations accumulate into."""
    targets = (reduction.target for reduction in loop.reductions)
    return {t.array if isinstance(t, Load) else t for t in targets if not isinstance(t, Var)}


def countable(loop: Loop) -> Loop:
    """The loop with a stop from which its trip count, and sums with that, do not overflow.
    It differs only in iterations that no run lives to see."""
    start, stop = loop.start, loop.stop
    if within((stop - start).range, (-_MOST_TRIPS, _MOST_TRIPS)):
        return loop
    if loop.step is ONE:
        farthest = ops.minimum(start, _MOST_TRIPS - 1) + _MOST_TRIPS
        return updated(loop, stop=ops.maximum(ops.minimum(stop, farthest), start))
    farthest = ops.maximum(start, -_MOST_TRIPS) - _MOST_TRIPS
    return updated(loop, stop=ops.minimum(ops.maximum(stop, farthest), start))


def without_scalars(
    body: Body, known: Mapping[Var, Expr], definitions: Mapping[Name, int]
) -> Iterator[tuple[Node, dict[Var, Expr]]]:
    """The nodes that do more than name a scalar, each with the scalars named before it."""
    named = dict(known)
    for node in body:
        if isinstance(node, Assign) and isinstance(node.target, Var):
            if definitions[node.target] == 1:
                named[node.target] = ops.substitute(node.value, named)
                continue
        yield node, dict(named)


def without_checks(loop: Loop) -> Loop:
    def rule(node: Node) -> list[Node] | None:
        return [] if isinstance(node, Check) else None

    return updated(loop, body=rewrite_nodes(loop.body, rule))


def replaced(body: Body, old: Node, new: Body) -> Body:
    return rewrite_nodes(body, lambda node: new if node is old else None)


def duplicate(body: Body, private: Collection[Name], names: Namer) -> Body:
    """A copy of a body with its own private names, indices and labels, and no node in common."""
    indices = indices_within(body)
    local = sorted({*private, *indices}, key=repr)
    variables: dict[Var, Expr] = {
        v: names.variable(v.name, v.type, v.range) for v in local if isinstance(v, Var)
    }
    arrays = {a: updated(a, name=names.fresh(a.name)) for a in local if isinstance(a, Array)}
    labels = {node.label: names.fresh(node.label) for node in walk(body) if isinstance(node, Block)}

    def copy(node: Node) -> list[Node]:
        if isinstance(node, Block | Exit) and node.label in labels:
            return [updated(node, label=labels[node.label])]
        return [dataclasses.replace(node)]

    return rewrite_nodes(rename_arrays(substitute(body, variables), arrays), copy)


def cold_copy(loop: Loop, private: Collection[Name], names: Namer) -> Body:
    """A copy of a loop that passes leave alone, for a path that is hardly ever taken."""

    def cool(node: Node) -> list[Node] | None:
        if not isinstance(node, Loop):
            return None
        bounds = node.index, node.start, node.stop
        return [Loop(*bounds, node.body, node.step, cold=True, position=node.position)]

    return rewrite_nodes(duplicate((loop,), private, names), cool)

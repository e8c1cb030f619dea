"""Runs a few iterations of a map in step, where its inner maps then share what they load.

This is register tiling: a matrix-vector product reads the vector once for four rows.
"""

from collections.abc import Iterator, Sequence

from docc.analysis.accesses import accesses
from docc.analysis.cost import expression_cost, trip_count
from docc.passes.base import Context, with_body
from docc.passes.loops import duplicate, is_innermost
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import effects, inputs, names_in, own_effects
from docc.sdfg.expr import ZERO, Const
from docc.sdfg.traverse import rewrite_nodes, substitute, updated, walk
from docc.sdfg.types import Array

_ITERATIONS = 4
#: Beyond this cost an inner map is bound by its arithmetic and not by its loads.
_MOST_INNER_COST = 20
_MOST_STATEMENTS = 24
_FEWEST_TERMS = 16


def unroll_and_jam(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def rule(loop: n.Node) -> list[n.Node] | None:
        if not isinstance(loop, n.Map) or loop not in context.scopes.private or not _profits(loop):
            return None
        context.did(loop, f"runs {_ITERATIONS} iterations at a time")
        names, private, at = context.names, context.scopes.private[loop], loop.position
        group = names.index("group")
        first = loop.start + group * _ITERATIONS
        copies = [
            substitute(duplicate(loop.body, private, names), {loop.index: first + count})
            for count in range(_ITERATIONS)
        ]
        rest = n.Loop(loop.index, first, loop.stop, loop.body, position=at)
        whole = ops.less_equal(first + _ITERATIONS, loop.stop)
        body = n.Branch(whole, tuple(_in_step(copies)), (rest,), position=at)
        groups = ops.ceil_divide(trip_count(loop), _ITERATIONS)
        return [updated(loop, index=group, start=ZERO, stop=groups, body=(body,))]

    return with_body(sdfg, rewrite_nodes(sdfg.body, rule))


def _profits(loop: n.Map) -> bool:
    trips, nodes = trip_count(loop), list(walk(loop.body))
    inner = [node for node in loop.body if isinstance(node, n.Map) and is_innermost(node)]
    if (isinstance(trips, Const) and trips.value < _ITERATIONS) or len(nodes) > _MOST_STATEMENTS:
        return False
    if not inner or not all(
        isinstance(node, n.Assign | n.Branch) or node in inner for node in nodes
    ):
        return False
    if all(trip_count(node).range[1] < _FEWEST_TERMS for node in inner):
        return False
    varying = {loop.index, *effects(loop).writes}
    if any(not varying.isdisjoint(own_effects(node).reads) or node.threads for node in inner):
        return False
    accumulated = {r.target for r in loop.reductions if isinstance(r.target, Array)}
    shares = reduces = False
    for node in inner:
        found = list(accesses(node.body))
        for access in found:
            used = frozenset().union(*map(names_in, access.subscripts or ()))
            chosen = access.conditions and any(
                other.array == access.array and other.subscripts != access.subscripts
                for other in found
            )
            if access.array in accumulated and (chosen or not varying.isdisjoint(used)):
                return False  # Iterations in step would collide across vector lanes.
            shares |= node.index in used and varying.isdisjoint(used)
            reduces |= bool(access.combine or node.reductions)
    costs = [
        sum(expression_cost(e) for part in walk(node.body) for e in inputs(part)) for node in inner
    ]
    return shares and reduces and max(costs) <= _MOST_INNER_COST


def _in_step(copies: Sequence[n.Body]) -> Iterator[n.Node]:
    for nodes in zip(*copies, strict=True):
        maps = [node for node in nodes if isinstance(node, n.Map)]
        if not maps:
            yield from nodes
            continue
        body = tuple(
            part for node in maps for part in substitute(node.body, {node.index: maps[0].index})
        )
        reductions = tuple(
            dict.fromkeys(reduction for node in maps for reduction in node.reductions)
        )
        yield updated(maps[0], body=body, reductions=reductions)

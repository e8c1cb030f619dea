"""Unrolls innermost loops of a few iterations, so that the loop around them is the innermost."""

from docc.analysis.cost import trip_count
from docc.passes.base import Context, with_body
from docc.passes.loops import duplicate, is_innermost
from docc.sdfg import StructuredSDFG
from docc.sdfg import nodes as n
from docc.sdfg.effects import effects
from docc.sdfg.expr import Const
from docc.sdfg.traverse import rewrite_nodes, substitute, walk

_MOST_ITERATIONS = 7
_MOST_STATEMENTS = 60


def unroll_tiny_loops(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def rule(loop: n.Node) -> list[n.Node] | None:
        if not isinstance(loop, n.Loop) or not is_innermost(loop) or effects(loop).may_leave:
            return None
        trips = trip_count(loop)
        if not isinstance(trips, Const) or trips.value > _MOST_ITERATIONS:
            return None
        if (
            loop not in context.scopes.private
            or trips.value * len(list(walk(loop.body))) > _MOST_STATEMENTS
        ):
            return None
        context.did(loop, "unrolled")
        return [
            node
            for count in range(trips.value)
            for node in substitute(
                duplicate(loop.body, context.scopes.private[loop], context.names),
                {loop.index: loop.start + loop.step * count},
            )
        ]

    return with_body(sdfg, rewrite_nodes(sdfg.body, rule))

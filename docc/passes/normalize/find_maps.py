"""Turns the loops whose iterations are independent into maps."""

from collections.abc import Iterator

from docc.analysis.facts import Facts
from docc.analysis.parallelism import Obstacle, independence
from docc.passes.base import Context, map_bodies_with_facts, with_body
from docc.sdfg import StructuredSDFG
from docc.sdfg import nodes as n
from docc.sdfg.expr import ONE


def find_maps(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def visit(body: n.Body, facts: Facts) -> Iterator[n.Node]:
        for node in body:
            inner = map_bodies_with_facts(node, facts, visit)
            if (
                isinstance(node, n.Loop)
                and isinstance(inner, n.Loop)
                and not isinstance(node, n.Map)
            ):
                found = independence(node, context.scopes.private[node], context.aliasing, facts)
                if isinstance(found, Obstacle):
                    context.declined(node, f"the loop runs in order: {found.reason}")
                elif node.step in (ONE, -ONE):
                    context.did(node, "the loop is a map")
                    bounds = (
                        (node.start, node.stop)
                        if node.step is ONE
                        else (node.stop + 1, node.start + 1)
                    )
                    inner = n.Map(
                        node.index, *bounds, inner.body, reductions=found, position=node.position
                    )
            yield inner

    return with_body(sdfg, visit(sdfg.body, context.facts))

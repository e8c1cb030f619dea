"""Moves a reduction out of a loop that changes nothing it reads, such as the check of an index
array that every iteration uses."""

from collections.abc import Iterator

from docc.analysis.extents import in_bounds
from docc.analysis.facts import Facts
from docc.passes.base import Context, rewrite_with_facts, with_body
from docc.sdfg import StructuredSDFG
from docc.sdfg import nodes as n
from docc.sdfg.effects import bound_indices, effects, inputs
from docc.sdfg.expr import Var
from docc.sdfg.traverse import updated


def hoist_reductions(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def is_invariant(node: n.Node, loop: n.Loop | n.While, facts: Facts) -> bool:
        if not isinstance(node, n.Reduce) or not isinstance(node.target, Var):
            return False
        reads, inside = effects(node).reads, facts.in_axes(node.reduced)
        return (
            context.definitions[node.target] == 1
            and reads.isdisjoint(bound_indices(loop))
            and not context.aliasing.disturbs(effects(loop), reads)
            # It will now run even if the loop does not, or if a check in the loop fails.
            and all(
                in_bounds(load, context.extents, inside) for e in inputs(node) for load in e.loads
            )
        )

    def visit(body: n.Body, facts: Facts) -> Iterator[n.Node]:
        for node in body:
            if isinstance(node, n.Loop | n.While):
                if moved := [inner for inner in node.body if is_invariant(inner, node, facts)]:
                    context.did(moved[0], "is computed once, before the loop")
                    yield from moved
                    node = updated(node, body=tuple(x for x in node.body if x not in moved))
            yield node

    return with_body(sdfg, rewrite_with_facts(sdfg.body, context.facts, visit))

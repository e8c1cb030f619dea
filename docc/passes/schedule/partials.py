"""Giving each part of a map's range an accumulator of its own."""

from collections.abc import Mapping

from docc.sdfg import nodes as n
from docc.sdfg import ops
from docc.sdfg.expr import Load, Var
from docc.sdfg.traverse import rewrite_nodes, updated


def redirect(body: n.Body, accumulators: Mapping[n.Reduction, Var | Load]) -> n.Body:
    """The body, accumulating into other places."""

    def rule(node: n.Node) -> list[n.Node] | None:
        if isinstance(node, n.Assign) and node.combine:
            target = accumulators.get(n.Reduction(node.target, node.combine))
            return (
                None
                if target is None
                else [updated(node, target=target, value=ops.cast(node.value, target.type))]
            )
        if isinstance(node, n.Map) and not accumulators.keys().isdisjoint(node.reductions):
            moved = (n.Reduction(accumulators.get(r, r.target), r.combine) for r in node.reductions)
            return [updated(node, reductions=tuple(moved))]
        return None

    return rewrite_nodes(body, rule)

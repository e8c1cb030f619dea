"""Accumulates into a scalar where a map accumulates into one element of an array."""

from docc.passes.base import Context, with_body
from docc.passes.schedule.partials import always, redirect
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.expr import Load
from docc.sdfg.traverse import rewrite_nodes


def promote_accumulators(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def rule(node: n.Node) -> n.Body | None:
        if not isinstance(node, n.Map) or node.threads:
            return None
        starts, places, ends = [], {}, []
        for reduction in node.reductions:
            if isinstance(element := reduction.target, Load):
                total, at = context.names.variable("total", element.type), node.position
                starts.append(
                    n.Assign(total, ops.identity_of(reduction.combine, total.type), position=at)
                )
                places[reduction] = always(total)
                ends.append(n.Assign(element, total, reduction.combine, position=at))
        if not places:
            return None
        # The element need not exist if the map is empty.
        store = n.Branch(ops.less(node.start, node.stop), tuple(ends), position=node.position)
        return *starts, *redirect((node,), places), store

    return with_body(sdfg, rewrite_nodes(sdfg.body, rule))

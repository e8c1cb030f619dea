"""Lets threads share the second map of a nest when the first turns out to be short.

Three colour planes would otherwise keep all but three threads idle.
"""

from docc.passes.base import Context, with_body
from docc.sdfg import StructuredSDFG
from docc.sdfg import nodes as n
from docc.sdfg.effects import body_effects, effects, own_effects
from docc.sdfg.expr import Var
from docc.sdfg.traverse import rewrite_nodes, updated


def share_either_level(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def rule(node: n.Node) -> list[n.Node] | None:
        if not isinstance(node, n.Map) or not node.threads or node.threads.uneven:
            return None
        if not _has_shareable_map(node, context):
            return None
        return [updated(node, threads=updated(node.threads, either_level=True))]

    return with_body(sdfg, rewrite_nodes(sdfg.body, rule))


def _has_shareable_map(outer: n.Map, context: Context) -> bool:
    """Every thread then defines the scalars before that map for itself."""
    match outer.body:
        case (*scalars, n.Map(reductions=(), threads=None) as inner):
            varying = {outer.index, *effects(outer).changes}
            return (
                all(isinstance(x, n.Assign) and isinstance(x.target, Var) for x in scalars)
                and not context.aliasing.disturbs(effects(inner), body_effects(scalars).mentions)
                and own_effects(inner).reads.isdisjoint(varying)
                and not (inner.start.loads or inner.stop.loads)
            )
    return False

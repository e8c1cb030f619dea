"""Turns early exits into plain branches, and branches that only choose a value into `select`."""

from docc.passes.base import Context, with_body
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import body_effects, effects
from docc.sdfg.expr import Var
from docc.sdfg.traverse import map_bodies, never_continues, rewrite_nodes, same_items, updated


def simplify_control_flow(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    return with_body(sdfg, rewrite_nodes(sdfg.body, _simplify))


def _simplify(node: n.Node) -> n.Body | None:
    match node:
        case n.Block():
            body = _without_tail_exits(node.body, node.label)
            return (updated(node, body=body),) if node.label in body_effects(body).exits else body
        case n.Branch(then=(n.Check() as check,), otherwise=()):
            holds = ops.any_of([ops.negate(node.condition), check.condition])
            return (updated(check, condition=holds),)
        case n.Branch(then=(), otherwise=(_, *_)):
            return (n.Branch(ops.negate(node.condition), node.otherwise, position=node.position),)
        case n.Branch(
            then=(n.Assign(target=Var(), combine="") as a,), otherwise=(n.Assign(combine="") as b,)
        ):
            if a.target is b.target:
                return (updated(a, value=ops.select(node.condition, a.value, b.value)),)
    return None


def _without_tail_exits(body: n.Body, label: str) -> n.Body:
    """The same code, for a body whose end is where `label` leads."""
    for place, node in enumerate(body):
        if label not in effects(node).exits:
            continue
        rest = body[place + 1 :]
        if isinstance(node, n.Exit):
            return body[:place]
        if isinstance(node, n.Branch):
            stops = [bool(arm) and never_continues(arm[-1]) for arm in (node.then, node.otherwise)]
            if rest and any(stops):
                then, otherwise = (
                    arm if stop else arm + rest
                    for arm, stop in zip((node.then, node.otherwise), stops, strict=True)
                )
                node, rest = updated(node, then=then, otherwise=otherwise), ()
        if not rest and isinstance(node, n.Branch | n.Block):
            last = map_bodies(node, lambda inner: _without_tail_exits(inner, label))
            return same_items((*body[:place], last), body)
    return body

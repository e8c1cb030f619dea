"""Removes what cannot affect a result, an argument or an exception."""

from collections.abc import Iterator

from docc.passes.base import Context, with_body
from docc.sdfg import StructuredSDFG
from docc.sdfg import nodes as n
from docc.sdfg.effects import Name, effects, names_in, own_effects
from docc.sdfg.traverse import bodies, rewrite_nodes, updated

_ALWAYS_NEEDED = (n.Check, n.Call, n.Return, n.Exit, n.While)


def remove_dead_code(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    live = _live_names(sdfg, context)
    roots = context.aliasing.roots

    def rule(node: n.Node) -> list[n.Node] | None:
        if isinstance(node, _ALWAYS_NEEDED):
            return None
        if bodies(node):
            return None if any(bodies(node)) else []
        if isinstance(node, n.Bind):
            kept = tuple(binding for binding in node.bindings if binding.target in live)
            return None if kept == node.bindings else [updated(node, bindings=kept)] * bool(kept)
        changes = effects(node).changes
        return None if live & (changes | roots(effects(node).writes)) else []

    return with_body(sdfg, rewrite_nodes(sdfg.body, rule))


def _live_names(sdfg: StructuredSDFG, context: Context) -> set[Name]:
    needs: dict[Name | None, list[frozenset[Name]]] = {None: [frozenset(sdfg.arrays)]}
    for defined, used in _definitions(sdfg.body, frozenset(), context):
        for name in defined:
            needs.setdefault(name, []).append(used)
    live: set[Name] = set()
    waiting: list[Name | None] = [None]
    while waiting:
        for used in needs.get(waiting.pop(), ()):
            waiting += used - live
            live |= used
    return live


def _definitions(
    body: n.Body, control: frozenset[Name], context: Context
) -> Iterator[tuple[list[Name | None], frozenset[Name]]]:
    """For each node, the names that make it needed (None for always), and those it then needs."""
    for node in body:
        own = own_effects(node) if bodies(node) else effects(node)
        if isinstance(node, n.Bind):
            for binding in node.bindings:
                used = frozenset().union(*map(names_in, (binding.origin, *binding.strides)))
                yield [binding.target], control | used
        elif isinstance(node, _ALWAYS_NEEDED):
            yield [None], control | own.reads | own.writes
        else:
            yield [*own.changes, *context.aliasing.roots(own.writes)], control | own.mentions
        for inner in bodies(node):
            yield from _definitions(inner, control | own.reads, context)

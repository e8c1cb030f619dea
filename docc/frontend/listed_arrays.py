"""A growing list holds copies of its arrays, which is right only while nothing writes to them."""

from collections.abc import Iterable, Mapping
from itertools import product

from docc.errors import CompileError
from docc.sdfg import nodes as n
from docc.sdfg.effects import body_effects, own_effects, rebound, views_of
from docc.sdfg.expr import Var
from docc.sdfg.types import Array

#: The pairs of arrays that may share a buffer, each way round. None stands for all list items.
Sharing = frozenset[tuple[Array | None, Array | None]]


def refuse_changes(body: n.Body, listed: Mapping[Var, Array]) -> None:
    if listed:
        effects = body_effects(body)
        given = [name for name in effects.mentions - effects.rebinds if isinstance(name, Array)]
        _Walk(listed).run(body, frozenset(product(given, given)))


def _partners(sharing: Sharing, arrays: Iterable[Array]) -> set[Array | None]:
    wanted = set(arrays)
    return {other for one, other in sharing if one in wanted} | wanted


def _rebound(sharing: Sharing, sources: Mapping[Array, list[Array]]) -> Sharing:
    """After each key has been pointed at the buffer of one of its sources, or at a new one."""
    partners = {target: _partners(sharing, arrays) for target, arrays in sources.items()}
    pairs = {(one, other) for one, other in sharing if one not in sources and other not in sources}
    for target, others in partners.items():
        kept = {other for other in others if other not in sources}
        kept |= {peer for peer, arrays in sources.items() if others.intersection(arrays)}
        pairs.update(product([target], kept), product(kept, [target]))
    return frozenset(pairs)


class _Walk:
    def __init__(self, listed: Mapping[Var, Array]) -> None:
        self.listed = listed
        self.at_exits: dict[str, Sharing] = {}

    def run(self, body: n.Body, sharing: Sharing) -> Sharing:
        for node in body:
            sharing = self._after(node, sharing)
        return sharing

    def _after(self, node: n.Node, sharing: Sharing) -> Sharing:
        match node:
            case n.Loop() | n.While():
                while not (later := self.run(node.body, sharing)) <= sharing:
                    sharing |= later
                return sharing
            case n.Branch():
                return self.run(node.then, sharing) | self.run(node.otherwise, sharing)
            case n.Block():
                return self.run(node.body, sharing) | self.at_exits.pop(node.label, frozenset())
            case n.Exit():
                self.at_exits[node.label] = sharing | self.at_exits.get(node.label, frozenset())
                return frozenset()
            case n.Return():
                return frozenset()
            case n.Bind():
                return _rebound(sharing, {to.target: [to.origin.array] for to in node.bindings})
            case n.Assign(target=Var() as marker) if marker in self.listed:
                held = _partners(sharing, [self.listed[marker]])
                return sharing.union(product([None], held), product(held, [None]))
        if any((written, None) in sharing for written in own_effects(node).writes):
            raise CompileError(
                "this may change an array that is in a list of run-time length",
                "Append a copy of the array, and change only copies of the list's items.",
                position=node.position,
            )
        may_view = isinstance(node, n.Call) and node.returns_views
        sources = [view.element.array for view in views_of(node)] if may_view else []
        fresh = rebound(node)
        return _rebound(sharing, dict.fromkeys(fresh, sources)) if fresh else sharing

"""Which arrays may share memory.

Pairs are followed through the control flow, so two descriptors that a loop swaps are known never
to point at the same buffer at once. A pair is kept if it holds where either array is accessed.
"""

from collections.abc import Iterable
from itertools import combinations

from docc.analysis.scopes import Scopes
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import Effects, Name, body_effects, effects, own_effects, views_of
from docc.sdfg.traverse import bodies, never_continues, walk
from docc.sdfg.types import Array

Pairs = frozenset[frozenset[Array]]


def sources_of(node: n.Node) -> dict[Array, list[Array]]:
    """For each array that a node rebinds, the arrays whose memory it may then point at."""
    if isinstance(node, n.Bind):
        return {binding.target: [binding.origin.array] for binding in node.bindings}
    viewed = isinstance(node, n.Call) and node.returns_views
    passed = [view.element.array for view in views_of(node)] if viewed else []
    results = effects(node).rebinds
    if isinstance(node, n.Call) and node.is_procedure and len(results) > 1:
        passed += results  # A helper may return one new array twice.
    return dict.fromkeys(results, passed)


def escaping_in(nodes: Iterable[n.Node]) -> set[Array]:
    """The arrays whose address these nodes give to something that may keep it."""
    found: set[Array] = set()
    for node in nodes:
        if isinstance(node, n.Bind):
            found.update(binding.origin.array for binding in node.bindings)
        elif not isinstance(node, n.MatMul):
            found.update(view.element.array for view in views_of(node))
    return found


class Aliasing:
    def __init__(self, sdfg: StructuredSDFG) -> None:
        self.parameters = frozenset(sdfg.arrays)
        self._partners: dict[Array, set[Array]] = {}
        #: The arrays that each descriptor is ever bound to.
        self.sources: dict[Array, set[Array]] = {}
        #: The arrays whose address goes anywhere, so that their layout must stay as it is.
        self.exposed: set[Array] = set()
        #: The same, but for those that only matrix products use.
        self.escaping = escaping_in(walk(sdfg.body))
        for node in walk(sdfg.body):
            self.exposed.update(view.element.array for view in views_of(node))
            for target, sources in sources_of(node).items() if not bodies(node) else ():
                if sources:
                    self.sources.setdefault(target, set()).update(sources)
                    self.exposed.update(sources)

        keeping = (node for node in walk(sdfg.body) if isinstance(node, n.Call) and node.keeps)
        #: The arrays that the caller can reach even after an exception.
        self.visible = self.parameters | self.roots(escaping_in(keeping))

        overlapping = [] if sdfg.assumes_disjoint else list(combinations(sdfg.arrays, 2))
        entry = frozenset(map(frozenset, overlapping))
        self._record(entry, self.parameters)
        if self.sources:
            self._scopes = Scopes(sdfg.body)
            self._exits: dict[str, Pairs] = {}
            self._follow(sdfg.body, entry)
        self._self_overlapping = {
            p.array
            for p in sdfg.parameters
            if isinstance(p, n.Parameter) and not sdfg.assumes_disjoint and not is_dense(p)
        }

    def _record(self, pairs: Pairs, accessed: frozenset[Name]) -> None:
        for pair in pairs:
            if not pair.isdisjoint(accessed):
                for array in pair:
                    self._partners.setdefault(array, set()).update(pair - {array})

    def _follow(self, body: n.Body, pairs: Pairs) -> Pairs:
        local = self._scopes.local_arrays(body)
        for node in body:
            pairs = self._after(node, pairs)
            if never_continues(node):
                return frozenset()
        return frozenset(pair for pair in pairs if pair.isdisjoint(local))

    def _after(self, node: n.Node, pairs: Pairs) -> Pairs:
        if not isinstance(node, n.Bind):
            own = own_effects(node)
            self._record(pairs, own.reads | own.writes)
        match node:
            case n.Loop() | n.While():
                while not (again := self._follow(node.body, pairs)) <= pairs:
                    pairs |= again
            case n.Branch():
                pairs = self._follow(node.then, pairs) | self._follow(node.otherwise, pairs)
            case n.Block():
                pairs = self._follow(node.body, pairs) | self._exits.pop(node.label, frozenset())
                inner = self._scopes.private[node]
                pairs = frozenset(pair for pair in pairs if pair.isdisjoint(inner))
            case n.Exit():
                self._exits[node.label] = self._exits.get(node.label, frozenset()) | pairs
            case _ if rebinding := sources_of(node):
                pairs = _rebound(pairs, rebinding)
        return pairs

    def overlapping(self, names: Iterable[Name]) -> frozenset[Name]:
        """The names, and all arrays that may share memory with one of them."""
        found = frozenset(names)
        if not self._partners:
            return found
        return found.union(*(self._partners.get(a, ()) for a in found if isinstance(a, Array)))

    def may_alias(self, one: Array, other: Array) -> bool:
        return one == other or other in self._partners.get(one, ())

    def roots(self, arrays: Iterable[Name]) -> set[Array]:
        """The arrays, and all that they may have been bound to."""
        found = {array for array in arrays if isinstance(array, Array)}
        waiting = list(found)
        while waiting:
            fresh = self.sources.get(waiting.pop(), set()) - found
            found |= fresh
            waiting += fresh
        return found

    def has_distinct_elements(self, array: Array) -> bool:
        """Whether different subscripts of a written array are different memory."""
        return not self._self_overlapping or self._self_overlapping.isdisjoint(self.roots([array]))

    def disturbs(self, writer: Effects, names: frozenset[Name]) -> bool:
        """Whether something changes any of these variables or arrays."""
        return not (
            writer.rebinds.isdisjoint(names) and self.overlapping(writer.writes).isdisjoint(names)
        )

    def may_swap(self, earlier: Effects, later: Effects) -> bool:
        """Whether two pieces of code may change places."""
        if self.disturbs(earlier, later.mentions) or self.disturbs(later, earlier.mentions):
            return False
        if earlier.exits or later.exits:
            return False
        if earlier.interrupts:  # The later code may rely on a check for its subscripts and sizes.
            return not later.interrupts and not any(isinstance(x, Array) for x in later.mentions)
        return not (later.interrupts and self.is_visible(earlier))

    def is_visible(self, done: Effects) -> bool:
        """Whether the caller could see these writes after an exception."""
        return not self.visible.isdisjoint(self.roots(done.writes))

    def written_parameters(self, body: n.Body) -> set[Array]:
        return self.roots(body_effects(body).writes) & self.parameters


def is_dense(parameter: n.Parameter) -> bool:
    return parameter.strides == ops.dense_strides(parameter.shape, parameter.array.order)


def _rebound(pairs: Pairs, rebinding: dict[Array, list[Array]]) -> Pairs:
    def close(one: Array, other: Array) -> bool:
        return one == other or frozenset((one, other)) in pairs

    kept = {pair for pair in pairs if pair.isdisjoint(rebinding)}
    others = {array for pair in pairs for array in pair}.union(*rebinding.values(), rebinding)
    for target, sources in rebinding.items():
        for other in others - {target}:
            if any(close(s, t) for s in sources for t in rebinding.get(other, [other])):
                kept.add(frozenset((target, other)))
    return frozenset(kept)

"""Shares the work for one point of a grid among the lanes of a team.

Inner maps and scans are dealt out to the lanes. Every lane computes the scalars between them, the
first lane alone makes the stores there, and barriers go where lanes would overtake each other.
"""

from collections.abc import Iterator
from typing import NamedTuple

from docc.analysis.accesses import accesses
from docc.analysis.cost import expression_cost
from docc.passes.base import Context
from docc.sdfg import nodes as n
from docc.sdfg.device import Barrier, Fold, Leader, Scan, Spread
from docc.sdfg.effects import Name, body_effects, effects, inputs, own_effects
from docc.sdfg.expr import Var
from docc.sdfg.traverse import bodies, map_bodies, updated, walk
from docc.sdfg.types import Array
from docc.targets.device.nests import is_short

#: A body that costs more is bound by arithmetic, and unrolling would only take registers.
_DEAREST_UNROLLED = 64
_UNROLL = 4


def unrolling(body: n.Body) -> int:
    """How many iterations a thread should have in flight."""
    nodes = list(walk(body))
    straight = all(isinstance(node, n.Assign | n.Branch) for node in nodes)
    cost = sum(expression_cost(expr) for node in nodes for expr in inputs(node))
    return _UNROLL if straight and cost <= _DEAREST_UNROLLED else 1


class _Pending(NamedTuple):
    """The arrays that some lane may have read, and written, since the last barrier."""

    reads: frozenset[Name] = frozenset()
    writes: frozenset[Name] = frozenset()

    def plus(self, other: "_Pending") -> "_Pending":
        return _Pending(self.reads | other.reads, self.writes | other.writes)


class Teamwork:
    """The body of a grid, for a team. `loop` is the grid's outermost map."""

    def __init__(self, loop: n.Map, context: Context) -> None:
        self.aliasing, reductions = context.aliasing, loop.reductions
        self.variables = frozenset(r.target for r in reductions if isinstance(r.target, Var))
        self.atomic = frozenset(r.target for r in reductions if isinstance(r.target, Array))
        #: Those that nothing but their one reduction touches. Fusion may add other uses.
        self.only_accumulated = frozenset(
            array
            for array in self.atomic
            if len({a.combine for a in accesses((loop,)) if a.array == array}) == 1
            and self.aliasing.overlapping([array]).isdisjoint(effects(loop).mentions - {array})
        )
        self.private = context.scopes.private

    def can_spread(self, node: n.Node) -> bool:
        if not isinstance(node, n.Map | Scan) or node.cold or is_short(node):
            return False
        if any(isinstance(x, n.Allocate) and not x.on_stack for x in walk(node.body)):
            return False
        reductions = node.reductions if isinstance(node, n.Map) else ()
        return all(isinstance(r.target, Var) or r.target in self.atomic for r in reductions)

    def spread_loops(self, body: n.Body) -> Iterator[n.Loop]:
        """The loops that go to the lanes: the innermost that can, as those walk along rows."""
        for node in body:
            inner = [loop for part in bodies(node) for loop in self.spread_loops(part)]
            if isinstance(node, n.Loop) and self.can_spread(node):
                yield from [node] if isinstance(node, Scan) or not inner else inner
            else:
                yield from inner

    def shared_out(self, body: n.Body) -> n.Body:
        spread = frozenset(self.spread_loops(body))
        divided = tuple(self.divided(body, spread, self.variables))
        # A team uses its scratch again for its next point.
        scratch = body_effects(body).rebinds
        return self.with_barriers(divided, _Pending(scratch, scratch))

    def divided(
        self, body: n.Body, spread: frozenset[n.Node], partial: frozenset[Name]
    ) -> Iterator[n.Node]:
        """`partial` has the variables in which each lane holds a part of a total."""
        for node in body:
            at = node.position
            if not spread.isdisjoint(walk((node,))):
                yield self.around_lanes(node, spread, partial)
            elif self.can_lead(node, partial):
                yield Leader((node,), position=at)
            elif isinstance(node, n.Allocate):
                yield updated(node, on_stack=False)
            else:
                yield _in_order(map_bodies(node, lambda part: self.divided(part, spread, partial)))

    def around_lanes(
        self, node: n.Node, spread: frozenset[n.Node], partial: frozenset[Name]
    ) -> n.Node:
        reductions = node.reductions if isinstance(node, n.Map) else ()
        own = tuple(r for r in reductions if isinstance(r.target, Var) and r.target not in partial)
        if node not in spread:
            inner = partial.union(r.target for r in own if isinstance(r.target, Var))
            node = _in_order(map_bodies(node, lambda part: self.divided(part, spread, inner)))
        elif isinstance(node, n.Map):
            node = Spread(
                node.index,
                node.start,
                node.stop,
                for_one_thread(node.body),
                reductions=reductions,
                unroll=unrolling(node.body),
                position=node.position,
            )
        else:
            node = map_bodies(node, for_one_thread)
        return Fold((node,), own, position=node.position) if own else node

    def can_lead(self, node: n.Node, partial: frozenset[Name]) -> bool:
        """Whether the other lanes need none of what a node computes, but for what it stores."""
        done = effects(node)
        lasting = done.changes - self.private.get(node, frozenset())
        return (
            bool(lasting)
            and not (done.exits or done.rebinds or any(isinstance(x, Scan) for x in walk((node,))))
            and all(isinstance(name, Array) or name in partial for name in lasting)
        )

    def memory(self, reads: frozenset[Name], writes: frozenset[Name]) -> _Pending:
        def arrays(names: frozenset[Name]) -> frozenset[Name]:
            return frozenset(
                name for name in names - self.only_accumulated if isinstance(name, Array)
            )

        return _Pending(arrays(reads), arrays(writes))

    def must_wait(self, pending: _Pending, next: _Pending) -> bool:
        overlapping = self.aliasing.overlapping
        return not (
            overlapping(pending.writes).isdisjoint(next.reads | next.writes)
            and overlapping(next.writes).isdisjoint(pending.reads)
        )

    def with_barriers(self, body: n.Body, pending: _Pending) -> n.Body:
        placed: list[n.Node] = []
        for node in body:
            done = effects(node)
            zeroed = frozenset(
                x.array for x in walk((node,)) if isinstance(x, n.Allocate) and x.zeroed
            )
            whole = self.memory(done.reads, done.writes | zeroed)
            is_step = isinstance(node, Spread | Scan | Leader) or not bodies(node)
            first = whole if is_step else self.memory(own_effects(node).reads, frozenset())
            if self.must_wait(pending, first):
                placed.append(Barrier(position=node.position))
                pending = _Pending()
            if not is_step:
                repeats = isinstance(node, n.Loop | n.While)
                inside = pending.plus(whole if repeats else first)
                node = map_bodies(node, lambda part, p=inside: self.with_barriers(part, p))  # type: ignore[misc]
            placed.append(node)
            pending = pending.plus(whole)
        return tuple(placed)


def _in_order(node: n.Node) -> n.Node:
    """A map or a scan as the plain loop that a thread runs."""
    if not isinstance(node, n.Map | Scan):
        return node
    return n.Loop(node.index, node.start, node.stop, node.body, position=node.position)


def for_one_thread(body: n.Body) -> n.Body:
    return tuple(_in_order(map_bodies(node, for_one_thread)) for node in body)

"""Whether a body reads only those elements of a vector that it has stored before."""

from collections.abc import Iterator

from docc.analysis.accesses import accesses
from docc.analysis.facts import Facts
from docc.sdfg import nodes as n
from docc.sdfg import ops
from docc.sdfg.effects import Name, body_effects, effects, inputs, names_in
from docc.sdfg.expr import ONE, Expr, Load
from docc.sdfg.traverse import bodies
from docc.sdfg.types import Array

#: The elements from one subscript up to, and not including, another.
Span = tuple[Expr, Expr]
_MOST_SPANS = 16


def stores_before_reading(body: n.Body, array: Array, facts: Facts) -> bool:
    """The array has one axis, and no other name."""
    if array.rank != 1 or any(a.subscripts is None for a in accesses(body) if a.array == array):
        return False
    return _Coverage(array, body_effects(body).changes).holds(body, [], facts)


def _joined(spans: list[Span], new: Span) -> list[Span]:
    """A span may be empty, so those that it joins are kept as well."""
    longer = [(low, new[1]) for low, high in spans if high is new[0]]
    longer += [(new[0], high) for low, high in spans if low is new[1]]
    return [*longer, new, *spans][:_MOST_SPANS]


class _Coverage:
    def __init__(self, array: Array, changed: frozenset[Name]) -> None:
        self.array, self.changed = array, changed

    def is_fixed(self, *exprs: Expr) -> bool:
        return all(not expr.loads and self.changed.isdisjoint(names_in(expr)) for expr in exprs)

    def stored_at(self, node: n.Node) -> Expr | None:
        target = node.target if isinstance(node, n.Assign) else None
        is_ours = isinstance(target, Load) and target.array == self.array
        return (
            target.args[0]
            if target is not None and is_ours and self.is_fixed(*target.args)
            else None
        )

    def holds(self, body: n.Body, spans: list[Span], facts: Facts) -> bool:
        for node in body:
            if self.array not in effects(node).mentions:
                continue
            reads = (load for e in inputs(node) for load in e.loads if load.array == self.array)
            if not isinstance(node, n.Assign | n.Check | n.Loop | n.Branch | n.While | n.Block):
                return False
            if not all(self.covers(spans, load.args[0], facts) for load in reads):
                return False
            inner, after, known = spans, spans, facts
            if isinstance(node, n.Loop) and self.is_fixed(node.start, node.stop, node.step):
                known = facts.in_loop(node)
                for so_far, in_all in self.swept(node):
                    inner, after = _joined(inner, so_far), _joined(after, in_all)
            elif (place := self.stored_at(node)) is not None:
                after = _joined(spans, (place, place + 1))
            if not all(self.holds(part, inner, known) for part in bodies(node)):
                return False
            spans = after
        return True

    def covers(self, spans: list[Span], place: Expr, facts: Facts) -> bool:
        return self.is_fixed(place) and any(
            facts.proves(ops.all_of([ops.less_equal(low, place), ops.less(place, high)]))
            for low, high in spans
        )

    def swept(self, loop: n.Loop) -> Iterator[tuple[Span, Span]]:
        """What the earlier iterations have stored, and what all of them do."""
        for place in map(self.stored_at, () if effects(loop).exits else loop.body):
            if place is None or loop.index in (offset := place - loop.index).variables:
                continue
            start, stop = loop.start + offset, loop.stop + offset
            if loop.step is ONE:
                yield (start, place), (start, stop)
            elif loop.step is -ONE:
                yield (place + 1, start + 1), (stop + 1, start + 1)

"""Whether two iterations of a loop, or of two loops that run in step, touch the same element."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from docc.analysis import polyhedral
from docc.analysis.accesses import Access, Range
from docc.analysis.aliasing import Aliasing
from docc.analysis.facts import Facts, slack_of
from docc.sdfg import ops
from docc.sdfg.effects import Name, names_in
from docc.sdfg.expr import ONE, ZERO, Expr, Var, split_linear, terms_of

#: How far the index at the second access is at least ahead of the index at the first, or behind.
BELOW, ABOVE, FAR_ABOVE = 1, -1, -2
_MAX_OUTER_FACTS = 12


@dataclass(frozen=True)
class Dependences:
    """Questions about the accesses inside some loops. The indices of those loops are among the
    accesses' ranges, and those of the loops further out have one value for both accesses."""

    aliasing: Aliasing
    #: What is known outside the loops.
    facts: Facts
    #: What the loops change. An expression that reads any of it may have any value.
    changed: frozenset[Name]
    #: The arrays that get another buffer in the loops.
    rebound: Collection[Name] = ()

    def conflicts(
        self, first: Sequence[Access], second: Sequence[Access], order: Mapping[Var, int]
    ) -> Iterator[tuple[Access, Access]]:
        """The pairs, one of them a write, that may meet when the indices are related as given."""
        writes = [access for access in second if access.writes]
        for one in first:
            for other in second if one.writes else writes:
                if self.aliasing.may_alias(one.array, other.array) and self._may_meet(
                    one, other, order
                ):
                    yield one, other

    def _is_known(self, expr: Expr) -> bool:
        return self.changed.isdisjoint(names_in(expr))

    def _may_meet(self, one: Access, other: Access, order: Mapping[Var, int]) -> bool:
        comparable = one.array == other.array and one.array not in self.rebound
        if one.subscripts is None or other.subscripts is None or not comparable:
            return True
        if not self.aliasing.has_distinct_elements(one.array):
            return True
        pairs = [
            pair
            for pair in zip(one.subscripts, other.subscripts, strict=True)
            if all(map(self._is_known, pair))
        ]
        if any(self._separates(index, one, other, *pair) for index in order for pair in pairs):
            return False
        if not pairs:
            return True

        twin: dict[Var, Expr] = {
            index: Var(f"{index.name}'", index.type, index.range) for index, *_ in other.ranges
        }
        same = [a - ops.substitute(b, twin) for a, b in pairs]
        bounds = [
            *self._domain(one),
            *(ops.substitute(slack, twin) for slack in self._domain(other)),
        ]
        for index, distance in order.items():
            bounds.append((twin[index] - index - distance) * (1 if distance > 0 else -1))
        return polyhedral.may_be_satisfied([*bounds, *self._outer_facts([*same, *bounds])], same)

    def _separates(self, index: Var, one: Access, other: Access, a: Expr, b: Expr) -> bool:
        """Whether each value of the index has a stretch of this axis to itself."""
        ours, theirs = split_linear(a, index), split_linear(b, index)
        if ours is None or theirs is None or ours[0] is not theirs[0] or ours[0] is ZERO:
            return False
        slope, inner = ours[0], {r[0] for r in one.ranges + other.ranges}
        if not inner.isdisjoint(slope.variables):
            return False
        if ours[1] is theirs[1] and inner.isdisjoint(ours[1].variables):
            return self._inside(one).proves(ops.not_equal(slope, 0))
        if not slope.variables:
            return False  # isl can decide it
        base = sum(
            (t * n for t, n in terms_of(ours[1])[0].items() if inner.isdisjoint(t.variables)),
            ZERO + 0,
        )
        return all(
            self._inside(access).proves(
                ops.all_of([ops.less_equal(0, rest - base), ops.less(rest - base, slope)])
            )
            for access, rest in ((one, ours[1]), (other, theirs[1]))
        )

    def _known_ranges(self, access: Access) -> list[Range]:
        return [r for r in access.ranges if all(map(self._is_known, r[1:]))]

    def _inside(self, access: Access) -> Facts:
        facts = self.facts
        for bounds in self._known_ranges(access):
            facts = facts.in_range(*bounds)
        return facts

    def _domain(self, access: Access) -> Iterator[Expr]:
        for index, start, stop, step in self._known_ranges(access):
            if step is ONE or step is -ONE:
                yield from ((index - start) * step, (stop - index) * step - 1)
        for condition in filter(self._is_known, access.conditions):
            yield from slack_of(condition) or ()

    def _outer_facts(self, constraints: Sequence[Expr]) -> list[Expr]:
        atoms = dict.fromkeys(atom for expr in constraints for atom in terms_of(expr)[0])
        related = (
            fact
            for atom in atoms
            for sign in (True, False)
            for fact in self.facts.bounds.get((atom, sign), ())
        )
        simple = [
            fact for fact in dict.fromkeys(related) if atoms.keys() >= terms_of(fact)[0].keys()
        ]
        return [fact for fact in simple if self._is_known(fact)][:_MAX_OUTER_FACTS]

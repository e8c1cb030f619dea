"""The worst case of a condition, in terms of what is known on entry.

Any bound would be sound. But one that the values never reach gives a precondition that ordinary
arguments fail, which costs far more than the check that it saves. So a value is bounded only by
its definition, or by what the program states of it: its tests and its loops' ranges. That a count
is at most the length of its mask, or that an index was valid for another array, is no hint.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import islice

from docc.analysis.facts import Facts, reduced, slack_of
from docc.sdfg import ops
from docc.sdfg.expr import Const, Expr, Var, is_op, terms_of

_CANDIDATES = 8
_LARGEST_OFFSET = 2**20
#: A value of a narrow dtype is no likelier to reach these than an int64 is to reach its own.
_NARROW_LIMITS = (2**7 - 1, 2**8 - 1, 2**15 - 1, 2**16 - 1)


class WorstCases:
    def __init__(
        self, is_known: Callable[[Expr], bool], facts: Facts, stated: Iterable[Expr], needed: bool
    ) -> None:
        self.is_known, self.facts, self.stated, self.needed = is_known, facts, stated, needed

    def tightest_bound(self, slack: Expr) -> Expr | None:
        """A lower bound that is known on entry, and that ordinary arguments make non-negative."""
        best = None
        for bound in islice(self._lower_bounds(slack, frozenset(), loose=False), _CANDIDATES):
            # An upper limit on a size, such as `n <= 1`, is not met by ordinary arguments.
            likely = any(factor > 0 for factor in terms_of(bound)[0].values())
            if likely and not self.facts.non_negative(-bound - 1):
                gain = None if best is None else bound - best
                if gain is None or (isinstance(gain, Const) and gain.value > 0):
                    best = bound
        return best

    def _lower_bounds(self, goal: Expr, used: frozenset[Expr], loose: bool) -> Iterator[Expr]:
        """`loose` tells that a value of unknown size has been left out. What remains may then ask
        for no more than that arguments are positive."""
        terms, offset = terms_of(goal)
        # A bound that keeps a quotient would bet that a size is a multiple of its divisor.
        local = [
            atom
            for atom in terms
            if not self.is_known(atom) or (not self.needed and is_op(atom, "floor_divide"))
        ]
        if not local:
            if not loose or (offset >= -1 and all(factor > 0 for factor in terms.values())):
                yield goal
        elif len(used) < 2 * len(self.facts.depths) + 3:
            atom = self.facts.innermost(local)
            is_lower = terms[atom] > 0
            for reason, (case, *others) in self.facts.eliminations(goal, atom, used):
                if others or abs(terms_of(case)[1]) >= _LARGEST_OFFSET:
                    continue
                is_floor = is_lower and len(terms_of(reason)[0]) == 1 and self._is_data(atom)
                if is_floor or self._is_reached(atom, is_lower, reason):
                    yield from self._lower_bounds(case, used | {reason}, loose or is_floor)

    def _is_data(self, atom: Expr) -> bool:
        return not (self.is_known(atom) or atom in self.facts.depths or is_op(atom, "remainder"))

    def _is_reached(self, atom: Expr, is_lower: bool, reason: Expr) -> bool:
        if self.is_known(atom):
            return True
        opposite = self.facts.bounds.get((atom, not is_lower), ())
        if reason in self.facts.bounds.get((atom, is_lower), ()):
            return -reason in opposite or reason in self._stated_slacks
        if reason is not atom or is_lower:  # It follows from what the operation means.
            return True
        if any(-fact in opposite for fact in self.facts.bounds.get((atom, is_lower), ())):
            return False  # Its definition says more than its range.
        is_plain = isinstance(atom, Var) or is_op(atom, "cast")
        return not (is_plain and atom.range[1] in _NARROW_LIMITS)

    @cached_property
    def _stated_slacks(self) -> set[Expr]:
        parts = (part for condition in self.stated for part in ops.conjuncts(condition))
        return {reduced(slack) for part in parts for slack in slack_of(part) or ()}

"""Gathering conditions from anywhere in a function into one precondition on its arguments."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

from docc.analysis.facts import Facts, slack_of
from docc.analysis.worst_cases import WorstCases
from docc.sdfg import ops
from docc.sdfg.expr import Affine, Expr, Var, const, factors_of, is_op, terms_of
from docc.sdfg.memo import recent
from docc.sdfg.ranges import within
from docc.sdfg.types import FLOAT, INT

#: Integer arguments in the precondition are this small, so that evaluating it cannot overflow.
_ARGUMENT_LIMIT = 2**40
_PRODUCT_LIMIT = 2.0**58


@dataclass(frozen=True)
class Precondition:
    #: The variables that are known on entry, in the order of the parameters.
    symbols: tuple[Var, ...]
    conditions: tuple[Expr, ...] = ()
    #: Symbols that the conditions fix, in terms of the others.
    solved: dict[Var, Expr] = field(default_factory=dict)
    #: The origin of its facts and of those of its extensions, through which they share proofs.
    nothing_known: Facts = field(default_factory=Facts, compare=False, repr=False)

    @classmethod
    def of(cls, symbols: Sequence[Var], conditions: Sequence[Expr]) -> Precondition:
        precondition = cls(tuple(symbols))
        for condition in conditions:
            precondition = precondition.including(condition)
        return precondition

    def computable_on_entry(self, expr: Expr) -> bool:
        return not expr.loads and expr.variables.issubset(self.symbols)

    def known_on_entry(self, expr: Expr) -> bool:
        """Whether it also has the very value there that it has in the body."""
        return self.computable_on_entry(expr) and not _any_part_rounds_freely(expr)

    def canonical(self, expr: Expr) -> Expr:
        return ops.substitute(expr, self.solved) if self.solved else expr

    @cached_property
    def facts(self) -> Facts:
        """What the conditions say about the symbols that are not solved."""
        floors = [ops.less_equal(0, value) for s, value in self.solved.items() if s.range[0] >= 0]
        return self.nothing_known.given(*map(self.canonical, self.conditions), *floors)

    def including(self, condition: Expr) -> Precondition:
        solved = self.solved
        if solution := self._solve(self.canonical(condition)):
            solved = {s: ops.substitute(value, solution) for s, value in solved.items()} | solution
        return replace(self, conditions=(*self.conditions, condition), solved=solved)

    def added_to(self, earlier: Precondition) -> list[Expr] | None:
        """What this says beyond an earlier one, whose facts it leaves true. Otherwise None."""
        count = len(earlier.conditions)
        if self.solved is not earlier.solved or self.conditions[:count] != earlier.conditions:
            return None
        return list(map(self.canonical, self.conditions[count:]))

    def _solve(self, condition: Expr) -> dict[Var, Expr]:
        if not is_op(condition, "equal") or condition.args[0].type is not INT:
            return {}
        difference = condition.args[0] - condition.args[1]
        terms = terms_of(difference)[0]
        # Keep the symbols that say most: extents before plain integers, and the earliest of those.
        for symbol in reversed(sorted(self.symbols, key=lambda symbol: symbol.range[0] < 0)):  # noqa: C413
            if abs(terms.get(symbol, 0)) == 1:
                value = symbol - difference * terms[symbol]
                if symbol not in value.variables:
                    return {symbol: value}
        return {}

    def sufficient_for(
        self, condition: Expr, facts: Facts, stated: Iterable[Expr], needed: bool
    ) -> list[Expr] | None:
        """Conditions on entry that imply `condition` wherever `facts` hold and that ordinary
        arguments meet, or None. Of those facts, the `stated` ones are the program's own tests and
        loop ranges. A `needed` condition is one that raises where it fails."""
        slacks = slack_of(condition)
        if slacks is None:
            return [condition] if self.known_on_entry(condition) else None
        if is_op(condition, "equal"):
            if not self.known_on_entry(slacks[0]) or not _likely_equal(slacks[0], needed):
                return None
            whole = condition if self.known_on_entry(condition) else ops.equal(slacks[0], 0)
            return self._without_overflow(slacks[0], whole)
        search = WorstCases(self.known_on_entry, facts, map(self.canonical, stated), needed)
        bound = search.tightest_bound(slacks[0])
        return None if bound is None else self._without_overflow(bound, _as_comparison(bound))

    def _without_overflow(self, slack: Expr, comparison: Expr) -> list[Expr] | None:
        """The comparison, after limits under which it is exact. It becomes a fact everywhere, so
        they cannot rest on what is known only where it is needed."""
        sums = [part for part in slack.walk() if isinstance(part, Affine)]
        if any(abs(part.offset) > _PRODUCT_LIMIT for part in sums):
            return None
        inner = [part for part in slack.walk() if part.type is INT and _may_wrap(part)]
        limits = [_size_limits(part, self.facts) for part in dict.fromkeys([*inner, slack])]
        return [*chain.from_iterable(limits), comparison]


def _may_wrap(expr: Expr) -> bool:
    return not within(expr.range, INT.limits)


@recent
def _any_part_rounds_freely(expr: Expr) -> bool:
    return any(map(_rounds_freely, expr.walk()))


def _rounds_freely(expr: Expr) -> bool:
    """Powers may be multiplied out, and multiply-adds fused, in one place and not in another."""
    if expr.type.kind != "f":
        return expr.type.kind == "c" and bool(expr.args)
    return is_op(expr, "power") or (
        is_op(expr, "add", "subtract")
        and any(part.type.kind == "f" and is_op(part, "multiply") for part in expr.walk())
    )


def _likely_equal(difference: Expr, needed: bool) -> bool:
    """Whether `difference == 0` leaves room for extents other than zero and one."""
    terms, offset = terms_of(difference)
    if len({factor > 0 for factor in terms.values()}) != 1:
        return bool(terms)
    return needed or -offset / sum(terms.values()) > 1


def _as_comparison(slack: Expr) -> Expr:
    terms, offset = terms_of(slack)
    larger = sum((atom * factor for atom, factor in terms.items() if factor > 0), const(0))
    return (
        ops.less(larger - slack - 1, larger)
        if offset > 0
        else ops.less_equal(larger - slack, larger)
    )


def small(symbol: Expr, limit: int = _ARGUMENT_LIMIT) -> list[Expr]:
    return [ops.less_equal(-limit, symbol), ops.less_equal(symbol, limit)]


def _size_limits(expr: Expr, facts: Facts) -> list[Expr]:
    """Conditions under which no term of `expr` comes near overflowing."""
    limits: list[Expr] = []
    for atom, factor in terms_of(expr)[0].items():
        if within(facts.range_of(atom * factor), (-_PRODUCT_LIMIT, _PRODUCT_LIMIT)):
            continue
        if len(factors_of(atom)) == 1:
            limits += small(atom, min(_ARGUMENT_LIMIT, int(_PRODUCT_LIMIT) // abs(factor)))
            continue
        estimate: Expr = const(float(factor))
        for part in factors_of(atom):
            estimate = ops.apply("multiply", [estimate, ops.cast(part, FLOAT)], FLOAT)
        limits.append(ops.less(ops.apply("absolute", [estimate], FLOAT), const(_PRODUCT_LIMIT)))
    return limits

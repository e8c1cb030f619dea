"""Proving conditions on Python ints from what is known at a point of the program.

A goal `e >= 0` is proved by replacing its innermost atom with a bound, again and again, until
the ranges decide. That is incomplete but quick, and it is asked for every subscript.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from docc.sdfg import ops
from docc.sdfg.expr import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Const,
    Expr,
    Op,
    Var,
    factors_of,
    is_op,
    linear,
    product,
    terms_of,
)
from docc.sdfg.memo import recent
from docc.sdfg.nodes import Axis, Loop
from docc.sdfg.ranges import Range, operation_range, product_range
from docc.sdfg.types import INT, PY_BOOL

_STEPS_PER_PROOF = 80
_BOUNDS_PER_ATOM = 24
#: A bound that is itself a product raises a goal's degree at each step, and its size with it.
_HIGHEST_DEGREE = 4
_ATTEMPTS_KEPT = 4
#: Expressions known to be non-negative, under each of their atoms and that atom's sign.
Bounds = dict[tuple[Expr, bool], tuple[Expr, ...]]


def slack_of(condition: Expr) -> list[Expr] | None:
    """Expressions that are all non-negative just when the condition holds."""
    if not isinstance(condition, Op) or condition.args[0].type is not INT:
        return None
    match condition.name, condition.args:
        case "less", (a, b):
            return [b - a - 1]
        case "less_equal", (a, b):
            return [b - a]
        case "equal", (a, b):
            return [b - a, a - b]
    return None


@recent
def reduced(slack: Expr) -> Expr:
    """The same inequality with the smallest coefficients."""
    terms, offset = terms_of(slack)
    divisor = math.gcd(*terms.values())
    if divisor <= 1:
        return slack
    return linear([(atom, factor // divisor) for atom, factor in terms.items()], offset // divisor)


def _with_bound(known: tuple[Expr, ...], slack: Expr) -> tuple[Expr, ...]:
    """The bounds of an atom with one more, the newest first. Each proof goes through them, so
    only the tighter of `n - 1` and `n - 2` is kept, and in a long function old ones are dropped."""
    terms, offset = terms_of(slack)
    for place, other in enumerate(known):
        if other.variables == slack.variables and terms_of(other)[0] == terms:
            if terms_of(other)[1] <= offset:
                return known
            return slack, *known[:place], *known[place + 1 :]
    # A constant bound stays, as it is what shows that arithmetic does not overflow.
    older = (old for old in known[_BOUNDS_PER_ATOM:] if len(terms_of(old)[0]) == 1)
    return slack, *known[:_BOUNDS_PER_ATOM], *older


@recent
def _is_decidable(expr: Expr) -> bool:
    """Whether facts could simplify any part of it."""
    return (
        expr.type is PY_BOOL
        or (expr.type is INT and is_op(expr, "remainder", "multiply", "minimum", "maximum"))
        or any(map(_is_decidable, expr.args))
    )


@recent
def _cancelled(goal: Expr, fact: Expr, atom: Expr) -> Expr:
    """The goal less as much of a fact as takes the atom out of it. An integer is non-negative
    as soon as it is above -1, which leaves room for rounding."""
    factor, weight = abs(terms_of(goal)[0][atom]), abs(terms_of(fact)[0][atom])
    return reduced(linear([(goal, weight), (fact, -factor)], weight - 1))


@recent
def _replaced(goal: Expr, atom: Expr, value: Expr) -> Expr:
    factor = terms_of(goal)[0][atom]
    return linear([(goal, 1), (atom, -factor), (value, factor)])


@dataclass
class _Attempt:
    """A search for a proof. It ends the same way wherever the bounds that it read are the same."""

    proved: bool = False
    bounds_read: Bounds = field(default_factory=dict)
    steps_left: int = _STEPS_PER_PROOF


@dataclass(frozen=True, eq=False)
class Facts:
    bounds: Bounds = field(default_factory=dict)
    conditions: dict[Expr, None] = field(default_factory=dict)
    #: The enclosing loop indices, each with its depth.
    depths: dict[Var, int] = field(default_factory=dict)
    #: The latest attempts at each goal, shared by all the facts that have one origin.
    attempts: dict[Expr, list[_Attempt]] = field(default_factory=dict, repr=False)
    #: The facts that were derived from these, so that each pass finds the proofs of the last.
    _derived: dict[tuple[object, ...], Facts] = field(default_factory=dict, init=False)
    _simplified: dict[Expr, Expr] = field(default_factory=dict, init=False)
    _proofs: dict[Expr, _Attempt] = field(default_factory=dict, init=False)
    _under_way: list[_Attempt] = field(default_factory=list, init=False)
    _ranges: dict[tuple[Expr, int], Range] = field(default_factory=dict, init=False)

    def given(self, *conditions: Expr) -> Facts:
        """These facts and some more. Conditions on the contents of arrays are not kept."""
        fresh = tuple(
            part
            for condition in conditions
            for part in ops.conjuncts(condition)
            if part not in self.conditions and not part.loads
        )
        if not fresh:
            return self
        if fresh not in self._derived:
            self._derived[fresh] = self._extended(fresh)
        return self._derived[fresh]

    def _extended(self, fresh: tuple[Expr, ...]) -> Facts:
        bounds = dict(self.bounds)
        for condition in fresh:
            for slack in map(reduced, slack_of(condition) or self._strict_side(condition)):
                for atom, factor in terms_of(slack)[0].items():
                    bounds[atom, factor > 0] = _with_bound(
                        bounds.get((atom, factor > 0), ()), slack
                    )
        return Facts(bounds, self.conditions | dict.fromkeys(fresh), self.depths, self.attempts)

    def _strict_side(self, condition: Expr) -> list[Expr]:
        if not is_op(condition, "not_equal") or condition.args[0].type is not INT:
            return []
        difference = condition.args[0] - condition.args[1]
        return [side - 1 for side in (difference, -difference) if self.non_negative(side)]

    def in_range(self, index: Var, start: Expr, stop: Expr, step: Expr) -> Facts:
        """The facts inside `for index in range(start, stop, step)`."""
        key = (range, index, start, stop, step)
        if key not in self._derived:
            self._derived[key] = self._entered(index, start, stop, step)
        return self._derived[key]

    def _entered(self, index: Var, start: Expr, stop: Expr, step: Expr) -> Facts:
        depths = {**self.depths, index: len(self.depths) + 1}
        deeper = Facts(self.bounds, self.conditions, depths, self.attempts)
        if self.non_negative(step):
            inside = [ops.less_equal(start, index), ops.less(index, stop), ops.less(start, stop)]
        elif self.non_negative(-step):
            inside = [ops.less_equal(index, start), ops.less(stop, index), ops.less(stop, start)]
        else:
            inside = []
        return deeper.given(*inside)

    def in_loop(self, loop: Loop) -> Facts:
        return self.in_range(loop.index, loop.start, loop.stop, loop.step)

    def in_axes(self, axes: Iterable[Axis]) -> Facts:
        facts = self
        for axis in axes:
            facts = facts.in_range(axis.index, ZERO, axis.extent, ONE)
        return facts

    def proves(self, condition: Expr) -> bool:
        if isinstance(condition, Const):
            return bool(condition.value)
        if condition in self.conditions:
            return True
        if (slacks := slack_of(condition)) is not None:
            return all(map(self.non_negative, slacks))
        if is_op(condition, "and"):
            return all(map(self.proves, condition.args))
        if is_op(condition, "or"):
            return any(map(self.proves, condition.args))
        if is_op(condition, "not_equal") and condition.args[0].type is INT:
            difference = condition.args[0] - condition.args[1]
            return self.non_negative(difference - 1) or self.non_negative(-difference - 1)
        return False

    def non_negative(self, expr: Expr) -> bool:
        if expr.range[0] >= 0 or expr.range[1] < 0:
            return expr.range[0] >= 0
        if expr not in self._proofs:
            self._attempt(expr)
        if self._under_way:
            self._under_way[-1].bounds_read.update(self._proofs[expr].bounds_read)
        return self._proofs[expr].proved

    def _attempt(self, goal: Expr) -> None:
        earlier = self.attempts.setdefault(goal, [])
        for attempt in earlier:
            if all(self.bounds.get(key, ()) == read for key, read in attempt.bounds_read.items()):
                self._proofs[goal] = attempt
                return
        attempt = self._proofs[goal] = _Attempt()  # ends a proof that needs itself
        self._under_way.append(attempt)
        attempt.proved = self._search(goal, frozenset(), attempt)
        self._under_way.pop()
        earlier[:] = [attempt, *earlier[: _ATTEMPTS_KEPT - 1]]

    def _bounds_of(self, atom: Expr, is_lower: bool) -> tuple[Expr, ...]:
        found = self.bounds.get((atom, is_lower), ())
        if self._under_way:
            self._under_way[-1].bounds_read[atom, is_lower] = found
        return found

    def _search(self, goal: Expr, used: frozenset[Expr], attempt: _Attempt) -> bool:
        attempt.steps_left -= 1
        if goal.range[0] >= 0 or goal.range[1] < 0 or attempt.steps_left < 0:
            return goal.range[0] >= 0
        for reason, cases in self.eliminations(goal, self.innermost(terms_of(goal)[0]), used):
            if (
                attempt.steps_left < -_STEPS_PER_PROOF
            ):  # Until then, one last step may still decide.
                break
            if all(self._search(case, used | {reason}, attempt) for case in cases):
                return True
        return False

    def innermost(self, atoms: Iterable[Expr]) -> Expr:
        return max(atoms, key=self._rank)

    def _rank(self, atom: Expr) -> tuple[int, int, str]:
        depths = [depth for index, depth in self.depths.items() if index in atom.variables]
        return max(depths) if depths else 0, atom.size, atom.sort_key

    def eliminations(
        self, goal: Expr, atom: Expr, used: frozenset[Expr] = frozenset()
    ) -> Iterator[tuple[Expr, list[Expr]]]:
        """Ways to be rid of an atom: each is a reason, not yet `used`, and goals that together
        imply `goal`."""
        factor = terms_of(goal)[0][atom]
        for fact in (*self._bounds_of(atom, factor > 0), *self._definition(atom)):
            weight = 0 if fact in used else terms_of(fact)[0].get(atom, 0)
            if weight * factor > 0:
                yield fact, [_cancelled(goal, fact, atom)]
        if atom in used:
            return
        if is_op(atom, "minimum", "maximum", "select"):
            yield atom, [_replaced(goal, atom, choice) for choice in atom.args[-2:]]
        limit = atom.range[0 if factor > 0 else 1]
        yield atom, [_replaced(goal, atom, Const(int(limit), INT))]

    def _definition(self, atom: Expr) -> Iterator[Expr]:
        """Non-negative expressions that follow from what an operation means."""
        if not isinstance(atom, Op):
            return
        match atom.name, atom.args:
            case "minimum", choices:
                yield from (choice - atom for choice in choices)
            case "maximum", choices:
                yield from (atom - choice for choice in choices)
            case "floor_divide", (a, Const(value=divisor)) if divisor > 0:
                yield from (a - atom * divisor, atom * divisor + (divisor - 1) - a)
            case "floor_divide", (a, b) if self.non_negative(a) and self.non_negative(b):
                yield from (atom, a - atom)
            case "remainder", (_, b) if self.non_negative(b - 1):
                yield from (atom, b - 1 - atom)
            case "multiply", _:
                yield from self._scaled_bounds(atom)

    def _scaled_bounds(self, monomial: Expr) -> Iterator[Expr]:
        factors = list(factors_of(monomial))
        inner = self.innermost(factors)
        factors.remove(inner)
        if all(map(self.non_negative, factors)):
            known = self._bounds_of(inner, True) + self._bounds_of(inner, False)
            for fact in (*known, *([inner] if inner.range[0] >= 0 else [])):
                degree = max(len(factors_of(atom)) for atom in terms_of(fact)[0])
                if degree == 1 or degree + len(factors) <= _HIGHEST_DEGREE:
                    yield fact * product(factors)

    def range_of(self, expr: Expr, depth: int = 6) -> Range:
        """Bounds that are at least as tight as the expression's own."""
        if expr.type is not INT or not depth or isinstance(expr, Const):
            return expr.range
        if (expr, depth) not in self._ranges:
            self._ranges[expr, depth] = self._narrowed(expr, depth)
        return self._ranges[expr, depth]

    def _narrowed(self, expr: Expr, depth: int) -> Range:
        low, high = expr.range
        terms, offset = terms_of(expr)
        found: list[Range] = []
        if expr not in terms:
            parts = [product_range([self.range_of(a, depth), (n, n)]) for a, n in terms.items()]
            found.append((offset + sum(p[0] for p in parts), offset + sum(p[1] for p in parts)))
        else:
            if isinstance(expr, Op):
                operands = [self.range_of(arg, depth - 1) for arg in expr.args]
                found.append(operation_range(expr.name, operands, INT))
            for is_lower in (True, False):
                for fact in self.bounds.get((expr, is_lower), ()):
                    weight = terms_of(fact)[0][expr]
                    if self.innermost(terms_of(fact)[0]) is expr:
                        limit = self.range_of(fact - expr * weight, depth - 1)[1] // abs(weight)
                        found.append((-limit, high) if is_lower else (low, limit))
        tight = max([low, *(r[0] for r in found)]), min([high, *(r[1] for r in found)])
        return tight if tight[0] <= tight[1] else (low, high)  # Facts contradict in dead code.

    def simplify(self, expr: Expr) -> Expr:
        """Decide the comparisons, minima and maxima that these facts decide."""
        return ops.transform(expr, self._decide, self._simplified) if _is_decidable(expr) else expr

    def _decide(self, expr: Expr) -> Expr:
        if expr.type is PY_BOOL and not is_op(expr, "and", "or") and not expr.loads:
            if self.proves(expr):
                return TRUE
            return FALSE if self.proves(ops.negate(expr)) else expr
        if expr.type is INT and is_op(expr, "remainder"):
            value, size = expr.args
            for wrapped in (value, value + size, value - size):
                if self.non_negative(wrapped) and self.non_negative(size - 1 - wrapped):
                    return wrapped
        if expr.type is INT and is_op(expr, "multiply"):
            return product(f for f in expr.args if not self._is_idle_broadcast(f, expr.args))
        if expr.type is INT and is_op(expr, "minimum", "maximum"):
            for small, large in (expr.args, expr.args[::-1]):
                if self.non_negative(large - small):
                    return small if is_op(expr, "minimum") else large
        return expr

    def _is_idle_broadcast(self, factor: Expr, factors: tuple[Expr, ...]) -> bool:
        """In `i * int(n != 1)` with `0 <= i < n`, the flag is zero only where `i` is."""
        if not (is_op(factor, "cast") and is_op(factor.args[0], "not_equal")):
            return False
        extent, one = factor.args[0].args
        return one is ONE and any(
            other in self.depths
            and self.non_negative(other)
            and self.non_negative(extent - other - 1)
            for other in factors
        )

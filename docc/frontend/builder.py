"""Emitting nodes, keeping track of what is known, and turning checks into the precondition."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NoReturn

from docc import literals
from docc.analysis.facts import Facts
from docc.analysis.speculation import Precondition, small
from docc.errors import CompileError, NeedsSpecialisation, Position
from docc.frontend.containers import Followed
from docc.frontend.frames import Variant
from docc.frontend.notes import Note
from docc.library.iterables import DictView, Items
from docc.library.values import (
    Container,
    Generator,
    GrowingList,
    Instance,
    ListValue,
    NdArray,
    RangeValue,
    Text,
    Value,
    describe,
)
from docc.options import Options
from docc.runtime.signature import BY_SIGN, BY_VALUE
from docc.sdfg import ops
from docc.sdfg.expr import FALSE, ONE, TRUE, ZERO, Const, Expr, Var, has_huge_numbers, is_op
from docc.sdfg.names import TEMPORARY, Namer
from docc.sdfg.nodes import Assign, Axis, Check, Item, Node
from docc.sdfg.ranges import within
from docc.sdfg.types import HANDLE, INT, Array

_LARGEST_ASSUMED_EXPRESSION = 48
_LARGEST_INLINE_EXPRESSION = 40
#: How many scopes and conditions are gone through again when the precondition grows.
_RECONSIDERED = 64
RUN_TIME_VALUES = (Expr, NdArray, Instance, Variant, GrowingList, Generator, Items, DictView, Text)


class Unreachable(Exception):  # noqa: N818
    """Control does not get past the node that was emitted last."""


class Restart(Exception):  # noqa: N818
    """The function must be parsed again, as something was added to the decisions."""


@dataclass(eq=False)
class Scope:
    """What is known at a point: a link in a chain that leads back to the entry."""

    parent: Scope | None = None
    condition: Expr = TRUE
    #: The index, start, stop and step of the loop that begins here.
    loop: tuple[Var, Expr, Expr, Expr] | None = None
    #: Whether the program itself tests the condition. Otherwise it only happens to be known.
    is_stated: bool = True
    _cached: tuple[Precondition, Facts] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        outer = self.parent.loops if self.parent else ()
        #: Those that are open here, the innermost first.
        self.loops: tuple[tuple[Var, Expr, Expr, Expr], ...] = (
            (self.loop, *outer) if self.loop else outer
        )

    def stated(self) -> Iterator[Expr]:
        """The program's own tests and loop ranges that hold here."""
        scope: Scope | None = self
        while scope:
            if scope.loop:  # Both directions: only those that are facts will be looked for.
                index, start, stop, _ = scope.loop
                yield from (ops.less_equal(start, index), ops.less_equal(index, start))
                for end in (index, start):
                    yield from (ops.less(end, stop), ops.less(stop, end))
            elif scope.is_stated:
                yield scope.condition
            scope = scope.parent

    def facts(self, precondition: Precondition) -> Facts:
        stale: list[Scope] = []
        scope: Scope | None = self
        while scope and not scope._is_current(precondition, len(stale)):
            stale.append(scope)
            scope = scope.parent
        facts = scope._cached[1] if scope and scope._cached else precondition.facts
        for scope in reversed(stale):
            if scope.loop:
                facts = facts.in_range(scope.loop[0], *map(precondition.canonical, scope.loop[1:]))
            facts = facts.given(precondition.canonical(scope.condition))
            scope._cached = precondition, facts
        return facts

    def _is_current(self, precondition: Precondition, distance: int) -> bool:
        """Working facts out afresh may find more. In a long function, where that would take
        quadratic time, the new conditions are added to the old facts."""
        if self._cached is None or self._cached[0] is precondition:
            return self._cached is not None
        earlier, facts = self._cached
        is_long = distance + len(precondition.conditions) > _RECONSIDERED
        if is_long and (added := precondition.added_to(earlier)) is not None:
            self._cached = precondition, facts.given(*added)
        return self._cached[0] is precondition


@dataclass(frozen=True)
class OpenLoop:
    """A counted loop that is being interpreted."""

    #: The decision that unrolls it.
    key: object
    count: Expr
    unrollable: bool
    epoch_outside: object
    epoch_inside: object


class Builder:
    options: Options

    def __init__(self, speculates: bool, decisions: dict[Any, Any]) -> None:
        self.speculates = speculates
        #: What earlier attempts to parse found out, such as which loops to unroll.
        self.decisions = decisions
        self.names = Namer()
        self.position = Position()
        self.epoch = object()
        self.nodes: list[Node] = []
        self.notes: list[Note] = []
        self.scope = self._entry = Scope()
        self.precondition = Precondition(())
        #: The conditions of the enclosing branches that depend on the arguments alone.
        self.guards: tuple[Expr, ...] = ()
        #: The signature's label for each scalar parameter.
        self.labels: dict[Var, str] = {}
        #: For the indices of loops with few iterations, the decision that unrolls the loop.
        self.unrollable: dict[Var, Any] = {}
        #: The expression behind each single-assignment variable that reads no memory.
        self.definitions: dict[Var, Expr] = {}
        #: The array objects that the caller holds.
        self.arguments: list[NdArray] = []
        #: Names this point, in the same way in every attempt: the path of source nodes to it.
        self.site: tuple[Any, ...] = ()
        self.loop_depth = 0
        self.counted_loops: tuple[OpenLoop, ...] = ()
        self.moved: frozenset[GrowingList] = frozenset()
        self.lengths: dict[Var, GrowingList] = {}
        self.listed: dict[Var, Array] = {}
        self.followed = Followed()
        self.supposes_none = False
        self.promotions = 0
        self.block_counters: set[Var] = set()
        #: Whether the list being made is stacked at once, which is cheaper than holding its rows.
        self.stacks_at_once = False

    @contextmanager
    def within(self, step: object) -> Iterator[None]:
        outer, self.site = self.site, (self.site, step)
        try:
            yield
        finally:
            self.site = outer

    @property
    def facts(self) -> Facts:
        return self.scope.facts(self.precondition)

    def mark(self) -> int:
        return len(self.names.serials)

    def emit(self, node: Node) -> None:
        self.nodes.append(dataclasses.replace(node, position=self.position))

    def define(self, value: Expr, hint: str = TEMPORARY) -> Var:
        bounds = None
        if value.type.is_integer:
            low, high = self.facts.range_of(self.precondition.canonical(value))
            bounds = (low, high) if low <= high else None
        variable = self.names.variable(hint, value.type, bounds)
        self.emit(Assign(variable, value))
        if not value.loads:
            self.definitions[variable] = value
            if value.type is INT:
                self.learn(ops.equal(variable, value))
        return variable

    def compact(self, value: Expr) -> Expr:
        if value.loads or value.size > _LARGEST_INLINE_EXPRESSION or has_huge_numbers(value):
            return self.define(value)
        return value

    def simplify(self, value: Expr) -> Expr:
        return self.facts.simplify(self.precondition.canonical(value))

    def proves(self, condition: Expr) -> bool:
        return self.facts.proves(self.precondition.canonical(condition))

    def on_entry(self, value: Expr) -> Expr | None:
        value = self.simplify(value)
        return value if self.precondition.known_on_entry(value) else None

    def learn(self, condition: Expr) -> None:
        if condition is not TRUE:
            self.scope = Scope(self.scope, condition, is_stated=False)

    @contextmanager
    def inside(self, axes: Sequence[Axis]) -> Iterator[None]:
        outside = self.scope
        for axis in axes:
            self.scope = Scope(self.scope, loop=(axis.index, ZERO, axis.extent, ONE))
        try:
            yield
        finally:
            self.scope = outside

    def assume(self, condition: Expr, needed: bool = False) -> bool:
        condition = self.simplify(condition)
        if isinstance(condition, Const) or not self.speculates:
            return condition is TRUE
        if is_op(condition, "and"):
            return all([self.assume(part, needed) for part in condition.args])  # noqa: C419
        stated = self.scope.stated()
        sufficient = self.precondition.sufficient_for(condition, self.facts, stated, needed)
        if sufficient is None:
            return False
        self._require(sufficient)
        if not self.proves(condition):
            self.learn(condition)
        return True

    def _require(self, conditions: Sequence[Expr]) -> None:
        for condition in conditions:
            on_entry = self._entry.facts(self.precondition)
            if not on_entry.proves(self.precondition.canonical(condition)):
                unless_skipped = ops.any_of([*map(ops.negate, self.guards), condition])
                self.precondition = self.precondition.including(unless_skipped)
                if self.guards:
                    self.learn(condition)

    def check(
        self, condition: Expr, exception: type[BaseException], message: str, *values: Item
    ) -> None:
        open_parts = [
            part
            for part in ops.conjuncts(self.simplify(condition))
            if not (self.assume(part, needed=True) or self._assumes_spelled_out(part))
        ]
        if FALSE in open_parts:
            self.fail(exception, message, *values)
        if open_parts:
            self.raise_unless(ops.all_of(open_parts), exception, message, *values)

    def raise_unless(
        self, condition: Expr, exception: type[BaseException], message: str, *values: Item
    ) -> None:
        self.emit(Check(condition, literals.qualified_name(exception), str(message), values))
        if condition is not FALSE:
            self.learn(condition)

    def _assumes_spelled_out(self, condition: Expr) -> bool:
        """A test on floats that were computed from the arguments alone can be made on entry.
        It may round differently there, so no subscript or size can rely on it."""
        spelled = self._spelled_out(condition) if self.speculates else None
        if spelled is None or isinstance(spelled, Const):
            return spelled is TRUE
        if any(is_op(p, *ops.COMPARISONS) and p.args[0].type.is_integer for p in spelled.walk()):
            return False
        # The branches on such floats are not among the guards.
        skipped: list[Expr] = []
        scope: Scope | None = self.scope
        while scope:
            for test in map(self._spelled_out, ops.conjuncts(scope.condition)):
                if test is not None and not test.variables.isdisjoint(spelled.variables):
                    skipped.append(ops.negate(test))
            scope = scope.parent
        self._require([ops.any_of([*skipped, spelled])])
        return True

    def _spelled_out(self, condition: Expr) -> Expr | None:
        """In terms of the arguments, where it is not known on entry as it stands."""
        if self.precondition.known_on_entry(condition):
            return None
        while condition.size <= _LARGEST_ASSUMED_EXPRESSION:
            named = condition.variables & self.definitions.keys()
            if not named or any(variable.type.kind != "f" for variable in named):
                return condition if self.precondition.computable_on_entry(condition) else None
            condition = ops.substitute(condition, {v: self.definitions[v] for v in named})
        return None

    def fail(self, exception: type[BaseException], message: str, *values: Item) -> NoReturn:
        self.raise_unless(FALSE, exception, message, *values)
        raise Unreachable

    def caught_classes(self) -> list[tuple[type[BaseException], ...]]:
        return []

    def handle(self, number: Expr) -> None:
        raise NotImplementedError

    def fits(self, result: Expr) -> bool:
        result, facts = self.precondition.canonical(result), self.facts
        if within(facts.range_of(result), INT.limits):
            return True
        if not self.speculates:
            return False
        symbols = [s for s in self.precondition.symbols if s in self._bounded_by(result)]
        for limit in (2**40, 2**31 - 1, 2**28):
            modest = [condition for symbol in symbols for condition in small(symbol, limit)]
            if within(facts.given(*modest).range_of(result), INT.limits):
                self._require(modest)
                return True
        return False

    def _bounded_by(self, expr: Expr) -> set[Var]:
        """The integer variables of an expression, and those in the bounds of its loop indices."""
        found = set(expr.variables)
        for index, *ends, _ in self.scope.loops:
            if index in found:
                found.update(*(self.precondition.canonical(end).variables for end in ends))
        return {variable for variable in found if variable.type is INT}

    def _sources(self, value: Expr) -> set[Var]:
        sources: set[Var] = set()
        for variable in value.variables:
            defined = self.definitions.get(variable)
            sources |= {variable} if defined is None else self._sources(defined)
        return sources

    def constant(self, value: Value, what: str) -> Any:
        def recurse(item: Value) -> Any:
            return self.constant(item, what)

        if isinstance(value, Const):
            return value.scalar
        if isinstance(value, ListValue):
            return list(map(recurse, value.items))
        if isinstance(value, tuple):
            return tuple(map(recurse, value))
        if isinstance(value, dict):
            return {key: recurse(item) for key, item in value.items()}
        if isinstance(value, Text):
            return value.function(*map(recurse, value.args))
        if isinstance(value, GrowingList):
            self._keep_items_apart(value)
        if isinstance(value, slice | RangeValue):
            make: Callable[..., Any] = slice if isinstance(value, slice) else range
            return make(recurse(value.start), recurse(value.stop), recurse(value.step))
        if isinstance(value, Expr) and value.type is not HANDLE:
            self._specialise_for(value)
        elif not isinstance(value, RUN_TIME_VALUES):
            return value
        hint = "Use a constant, or pass it as an argument: docc then specialises on its value."
        if isinstance(value, Var) and value in self.precondition.symbols:
            hint = "It is an array's extent. Write out the items, or use static_shapes=True."
        raise CompileError(
            f"{what} must be known at compile time, "
            f"but it is {describe(value)} computed at run time",
            hint,
        )

    def _specialise_for(self, value: Expr) -> None:
        """Start again in a way that makes the value a constant, if there is one."""
        sources = self._sources(value)
        for source in sorted(sources & self.lengths.keys(), key=lambda source: source.name):
            self._keep_items_apart(self.lengths[source])
        if sources and all(
            source in self.labels or source in self.unrollable for source in sources
        ):
            if labels := sorted(self.labels[source] for source in sources & self.labels.keys()):
                raise NeedsSpecialisation(dict.fromkeys(labels, BY_VALUE))
            self.decisions.update(dict.fromkeys((self.unrollable[s] for s in sources), True))
            raise Restart

    def _keep_items_apart(self, target: GrowingList) -> None:
        """Start again with a list that never grows at run time, unless that has been tried."""
        if new := [("fixed", o) for o in target.origins if ("fixed", o) not in self.decisions]:
            self.decisions.update(dict.fromkeys(new, True))
            for origin in target.origins:
                self.decisions.pop(("list", origin), None)
            raise Restart

    def decide(self, what: str, origins: Iterable[object]) -> None:
        if new := [(what, origin) for origin in origins if (what, origin) not in self.decisions]:
            self.decisions.update(dict.fromkeys(new, True))
            raise Restart

    def is_decided(self, what: str) -> bool:
        return (what, self.site) in self.decisions

    def note_made(self, container: Container, followed: bool = False) -> None:
        container.epoch, container.origins = self.epoch, frozenset([self.site])
        if followed or self.is_decided("followed"):
            self.followed.add(container, self.names.serials[self.names.fresh("container")])

    def may_assign_in(self, container: Container) -> bool:
        if container.epoch is self.epoch or container.serial is not None:
            return True
        self.decide("followed", container.origins or ())
        return False

    def is_negative(self, value: Expr) -> bool | None:
        for negative, condition in ((False, ops.less_equal(0, value)), (True, ops.less(value, 0))):
            # Not from the precondition: the checked version must come to the same types.
            if condition is TRUE:
                return negative
        arguments = [v for v in value.variables if v in self.labels and v.type is INT]
        if len(value.variables) == len(arguments) == 1 and value in (arguments[0], -arguments[0]):
            low, high = arguments[0].range
            if low < 0 <= high:
                raise NeedsSpecialisation({self.labels[arguments[0]]: BY_SIGN})
            raise NeedsSpecialisation({self.labels[arguments[0]]: BY_VALUE})
        return None

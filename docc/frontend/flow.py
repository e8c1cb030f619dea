"""Branches, blocks and loops, and the joining of variables where their paths meet."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NoReturn, cast

from docc.errors import CompileError
from docc.frontend.builder import Scope, Unreachable
from docc.frontend.containers import for_next_iteration, set_on_some_paths
from docc.frontend.frames import UNBOUND, Contents, Edge, Frame, Join, Pending, Place, Variant
from docc.frontend.list_forms import ListForms
from docc.frontend.moves import Moves
from docc.frontend.slots import Fixed, Slot, SlotMaker, joined_type, neutral_value
from docc.library import growing
from docc.library.context import Context
from docc.library.values import GrowingList, ListValue, NdArray, Value
from docc.sdfg import ops
from docc.sdfg.expr import TRUE, Const, Expr, Var
from docc.sdfg.names import TEMPORARY
from docc.sdfg.nodes import Assign, Block, Branch, Exit, Loop, Node, While
from docc.sdfg.ranges import within

Action = Callable[[], Value]
#: The index, start, stop and step of a counted loop.
Header = tuple[Var, Expr, Expr, Expr]
_MAX_ROUNDS = 12


@dataclass
class Region:
    """Code that may or may not run, and the state at its end."""

    nodes: list[Node]
    #: None where control does not reach the end.
    end: Edge | None
    scope: Scope


class Flow(ListForms):
    frame: Frame
    #: The blocks that enclose the current point, in all frames.
    open_joins: tuple[Join, ...] = ()

    def _edge(self, result: Value = None, frame: Frame | None = None) -> Edge:
        room = Pending(position=self.position)
        self.nodes.append(room)
        variables = (
            {n: frame.value_of(n) for n in frame.variables} if frame else self.frame.variables
        )
        return Edge(dict(variables), result, room, self.moved, self.followed.contents())

    def _jumps_made(self) -> list[int]:
        return [len(join.edges) for join in self.open_joins]

    def region(self, action: Action, scope: Scope, always_runs: bool = False) -> Region:
        """Interpret something apart, and come back to the state before it."""
        frame, jumps = self.frame, self._jumps_made()
        saved = self.nodes, self.scope, self.epoch, self.position, dict(frame.variables)
        self.nodes, self.scope, moved = [], scope, self.moved
        contents = self.followed.contents()
        if not always_runs:
            self.epoch = object()
        try:
            end = self._edge(action())
        except Unreachable:
            end = None
        region = Region(self.nodes, end, self.scope)
        self.nodes, self.scope, self.epoch, self.position, frame.variables = saved
        self.moved = moved
        self.followed.restore(contents)
        if self._jumps_made() != jumps:  # What follows is now skipped on some paths.
            self.epoch = object()
        return region

    def _continue_with(self, region: Region) -> Value:
        """Go on from the end of a region that is the only way forward."""
        if region.end is None:
            raise Unreachable
        self.nodes += region.nodes
        self.scope, self.frame.variables = region.scope, region.end.variables
        self.moved = region.end.moved
        self.followed.restore(region.end.contents)
        return region.end.result

    def branch(
        self, condition: Expr, then: Action, otherwise: Action, live: Collection[str] | None = None
    ) -> Value:
        condition = self.simplify(condition)
        if isinstance(condition, Const):
            return then() if condition.value else otherwise()
        self.names.fresh("branch")
        mark, guards, arms = self.mark(), self.guards, []
        for holds, action in ((condition, then), (ops.negate(condition), otherwise)):
            if self.precondition.known_on_entry(holds):
                self.guards = (*guards, holds)
            arms.append(self.region(action, Scope(self.scope, holds)))
            self.guards = guards
        taken, skipped = arms
        if taken.end is None or skipped.end is None:
            if taken.end is not None:
                condition, taken, skipped = ops.negate(condition), skipped, taken
            last = () if skipped.end else tuple(skipped.nodes)
            self.emit(Branch(condition, tuple(taken.nodes), last))
            return self._continue_with(skipped)
        if (chosen := self._as_select(condition, taken, skipped)) is not None:
            return chosen
        self.emit(Branch(condition, tuple(taken.nodes), tuple(skipped.nodes)))
        return self._meet([taken.end, skipped.end], mark, live)

    def _as_select(self, condition: Expr, taken: Region, skipped: Region) -> Expr | None:
        values = []
        for arm in (taken, skipped):
            if len(arm.nodes) > 1 or not arm.end or not isinstance(arm.end.result, Expr):
                return None
            if not self.followed.are_as(arm.end.contents) or any(
                value is not self.frame.variables[name] for name, value in arm.end.variables.items()
            ):
                return None
            values.append(arm.end.result)
        type = joined_type(values)
        if type.is_integer and not all(
            v.type is type or within(v.range, type.limits) for v in values
        ):
            return None
        self.promotions += any(value.type.dtype != type.dtype for value in values)
        return self.compact(ops.select(condition, *(ops.cast(value, type) for value in values)))

    def _meet(self, edges: Sequence[Edge], mark: int, live: Collection[str] | None) -> Value:
        """Join the variables and the results that arrive by some edges."""
        variables = self.frame.variables
        slots: dict[Place, Slot] = {}
        for name, before in variables.items():
            values = [edge.variables[name] for edge in edges]
            if all(value is before for value in values):
                continue
            if live is None or name in live:
                slots[name] = SlotMaker(self, mark, name).slot(values)
            variables[name] = slots[name].value if name in slots else UNBOUND
        contents = self._meet_members(edges, mark, slots)
        result = SlotMaker(self, mark, TEMPORARY).slot([edge.result for edge in edges])
        self.moved = frozenset().union(*(self._assign(edge, slots, result) for edge in edges))
        self.followed.restore(contents)
        return result.value

    def _meet_members(self, edges: Sequence[Edge], mark: int, slots: dict[Place, Slot]) -> Contents:
        """Add the slots for the members of followed containers, and say what those then hold."""
        before, contents = self.followed.contents(), {}
        for serial in dict.fromkeys(serial for edge in edges for serial in edge.contents):
            versions = [edge.contents[serial] for edge in edges if serial in edge.contents]
            members = contents[serial] = dict(before.get(serial, {}))
            keys = self.followed.keys(serial, versions)
            for key in keys:
                values = [version.get(key, UNBOUND) for version in versions]
                if any(value is UNBOUND for value in values):
                    members[key] = set_on_some_paths(key)
                elif any(value is not members.get(key, UNBOUND) for value in values):
                    slots[serial, key] = SlotMaker(self, mark, _hint((serial, key))).slot(values)
                    members[key] = slots[serial, key].value
            contents[serial] = {key: members[key] for key in keys}
        return contents

    def _assign(
        self, edge: Edge, slots: dict[Place, Slot], result: Slot | None = None
    ) -> frozenset[GrowingList]:
        """Fill in the assignments on an edge. Returns the lists that are moved at its end."""
        moves = Moves()
        for held, slot in slots.items():
            if isinstance(held, str) or held[0] in edge.contents:
                slot.fill(edge.at(held), moves)
            else:
                slot.clear(moves)
        if result:
            result.fill(edge.result, moves)
        if shared := [
            one for one in moves.lists if one in edge.moved or moves.lists.count(one) > 1
        ]:
            growing.share_or_refuse(cast(Context, self), shared)
        place = edge.room.position
        edge.room.nodes[:] = [
            dataclasses.replace(n, position=place) for n in moves.in_sequence(self)
        ]
        return edge.moved.union(moves.lists)

    def jump(self, join: Join, result: Value = None, frame: Frame | None = None) -> NoReturn:
        """`frame` is the one that the join belongs to, if that may not be the current one."""
        join.edges.append(self._edge(result, frame))
        self.emit(Exit(join.label))
        raise Unreachable

    def _run_block(
        self, label: str, action: Callable[[Join], Value], scope: Scope, always_runs: bool
    ) -> tuple[Join, Region]:
        join = Join(self.names.fresh(label), self.mark())
        outer, epoch, jumps = self.open_joins, self.epoch, self._jumps_made()
        self.open_joins = (*outer, join)
        region = self.region(lambda: action(join), scope, always_runs)
        self.open_joins = outer
        if self._jumps_made() == jumps:
            self.epoch = epoch
        return join, region

    def block(
        self, label: str, action: Callable[[Join], Value], live: Collection[str] | None
    ) -> Value:
        """Interpret something that `jump` may leave early."""
        join, region = self._run_block(label, action, self.scope, always_runs=True)
        last = region.nodes[-1]
        if len(join.edges) == 1 and isinstance(last, Exit) and last.label == join.label:
            region = Region(region.nodes[:-1], join.edges.pop(), region.scope)
        if not join.edges:
            self.nodes += [] if region.end else region.nodes
            return self._continue_with(region)
        edges = [*join.edges, *filter(None, [region.end])]
        before = self._edge().room
        self.emit(Block(join.label, tuple(region.nodes)))
        result = self._meet(edges, join.mark, live)
        if len(edges) == 1:  # A variable with one definition would pass for a copy of a loop index.
            targets = [node.target for node in edges[0].room.nodes if isinstance(node, Assign)]
            before.nodes[:] = [
                Assign(target, neutral_value(target), position=self.position)
                for target in targets
                if isinstance(target, Var)
            ]
        return result

    def loop(
        self,
        header: Header | None,
        assigned: Sequence[str],
        live: Collection[str],
        body: Callable[[Join], None],
        independent: bool = False,
    ) -> None:
        """A counted loop, or one without end. `body` is given the join that `continue` goes to.

        The body is interpreted with slots for the variables that it carries, and again with wider
        slots until they accept whatever reaches the end of an iteration.
        """
        variables, mark = self.frame.variables, self.mark() - (header is not None)
        assigned = [*assigned, *(name for name in self.frame.liveness.lent if name in variables)]
        entry = {name: variables[name] for name in assigned if name in live}
        slots: dict[Place, Slot] = {n: self._first_slot(n, v, mark) for n, v in entry.items()}
        precondition, jumps = self.precondition, self._jumps_made()
        start = self._edge()
        for serial, members in start.contents.items():
            slots.update({(serial, key): Fixed(self, value) for key, value in members.items()})
        for _ in range(_MAX_ROUNDS):
            self.frame.variables.update(dict.fromkeys(assigned, UNBOUND))
            self._hold(slots, start)
            self.loop_depth += 1
            try:
                join, region = self._run_block("next", body, Scope(self.scope, loop=header), False)
            finally:
                self.loop_depth -= 1
            edges = [for_next_iteration(e, mark) for e in (*join.edges, region.end) if e]
            known = len(slots)
            self._add_new_attributes(slots, start, edges)
            narrow = [n for n, s in slots.items() if not all(s.accepts(e.at(n)) for e in edges)]
            if not narrow and len(slots) == known:  # A new attribute may hide one of the class.
                ends = [self._assign(edge, slots) for edge in (start, *edges)]
                # A list from outside that is moved on the way to an iteration is moved in it.
                serials = self.names.serials
                lost = {one for end in ends for one in end if serials[one.length.name] < mark}
                if lost <= self.moved:
                    break
                self.moved |= lost
            # Where this round took sizes to be equal, the values that it made rely on that.
            if self.precondition.solved.keys() == precondition.solved.keys():
                self.precondition = precondition
            for name in narrow:
                values = [start.at(name), slots[name].value, *(edge.at(name) for edge in edges)]
                slots[name] = SlotMaker(self, mark, _hint(name), repeats=True).slot(values)
            precondition = self.precondition
            for outer, count in zip(self.open_joins, jumps, strict=True):
                del outer.edges[count:]
        else:
            name = _hint((narrow or assigned)[0])
            raise CompileError(
                f"the type of {name!r} changes in every iteration of this loop",
                "Give it one dtype and one number of dimensions.",
            )
        self._hold(slots, start)
        nodes = tuple(region.nodes)
        if join.edges:
            nodes = (Block(join.label, nodes, position=self.position),)
        if header is None:
            self.emit(While(nodes))
            raise Unreachable
        self.emit(
            Loop(
                header[0], header[1], header[2], nodes, header[3], asserted_independent=independent
            )
        )

    def _hold(self, slots: dict[Place, Slot], start: Edge) -> None:
        """Give the variables and members that a loop carries their values at its head."""
        contents: Contents = {serial: {} for serial in start.contents}
        for place, slot in slots.items():
            if isinstance(place, str):
                self.frame.variables[place] = slot.value
            else:
                contents[place[0]][place[1]] = slot.value
        self.followed.restore(contents)

    def _add_new_attributes(self, slots: dict[Place, Slot], start: Edge, edges: list[Edge]) -> None:
        for serial in start.contents:
            versions = [edge.contents[serial] for edge in (start, *edges)]
            for key in self.followed.keys(serial, versions):
                slots.setdefault((serial, key), Fixed(self, set_on_some_paths(key)))

    def _first_slot(self, name: str, value: Value, mark: int) -> Slot:
        if isinstance(value, Expr):
            return SlotMaker(self, mark, name, repeats=True).scalar([value])
        return Fixed(self, value)

    def for_each_kind(self, values: Sequence[Value], action: Callable[..., Value]) -> Value:
        """`action(*values)`, with a branch for each alternative of a `Variant` among them."""
        variant = _first_variant(values)
        if variant is None:
            return action(*values)

        arrays = [one for one in variant.alternatives.values() if isinstance(one, NdArray)]
        rank = max((array.rank for array in arrays), default=0)

        def case(tag: int, alternative: Value) -> Action:
            def run() -> Value:
                outer = self.supposes_none, self.speculates
                self.supposes_none |= alternative is None
                # An empty list or a squeezed axis: ordinary arguments need not suit this case.
                self.speculates &= not isinstance(alternative, NdArray) or alternative.rank == rank
                try:
                    with self.within(tag):
                        chosen = _replaced(tuple(values), variant, alternative)
                        return self.for_each_kind(chosen, action)
                finally:
                    self.supposes_none, self.speculates = outer

            return run

        def choose(cases: list[tuple[int, Value]]) -> Value:
            (tag, alternative), *others = cases
            is_it = ops.equal(variant.tag, tag) if others else TRUE
            return self.branch(is_it, case(tag, alternative), lambda: choose(others))

        return choose(list(variant.alternatives.items()))

    def narrowed(self, value: Value) -> Value:
        """A value without the alternatives that are ruled out here."""
        if not isinstance(value, Variant):
            return value
        possible = {
            tag: alternative
            for tag, alternative in value.alternatives.items()
            if not self.proves(ops.not_equal(value.tag, tag))
        }
        if len(possible) == 1:
            return next(iter(possible.values()))
        return (
            Variant(value.tag, possible) if 0 < len(possible) < len(value.alternatives) else value
        )


def _hint(place: Place) -> str:
    name = place if isinstance(place, str) else place[1]
    return name if isinstance(name, str) and name.strip().isidentifier() else "item"


def _first_variant(values: Sequence[Value]) -> Variant | None:
    for value in values:
        if isinstance(value, Variant):
            return value
        inner = value.items if isinstance(value, ListValue) else value
        if isinstance(value, slice):
            inner = value.start, value.stop, value.step
        if isinstance(inner, tuple | list) and (found := _first_variant(inner)):
            return found
    return None


def _replaced(value: Value, variant: Variant, alternative: Value) -> Value:
    if value is variant:
        return alternative
    if isinstance(value, NdArray) or _first_variant([value]) is None:
        return value
    if isinstance(value, ListValue):
        return ListValue([_replaced(item, variant, alternative) for item in value.items])
    if isinstance(value, slice):
        return slice(*_replaced((value.start, value.stop, value.step), variant, alternative))
    if isinstance(value, tuple):
        items = [_replaced(item, variant, alternative) for item in value]
        return tuple(items) if type(value) is tuple else type(value)(*items)
    return value

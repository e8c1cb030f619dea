"""Changing the objects, dicts and lists that come from outside the function.

The first such change makes the signature pass all containers of that class by address too. They are
then followed like the function's own, and each assignment is also handed to the interpreter.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any, cast

from docc import callbacks
from docc.errors import CompileError, NeedsSpecialisation
from docc.frontend.builder import Unreachable
from docc.frontend.containers import members_of, nested, substituted
from docc.frontend.flow import Flow
from docc.library import growing, host
from docc.library.context import Context
from docc.library.rows import holds_rows
from docc.library.values import (
    Container,
    GrowingList,
    ListValue,
    NdArray,
    Refused,
    Value,
    describe,
    lift,
    python_type,
)
from docc.runtime.signature import APPENDED_TO, BY_ADDRESS, class_label
from docc.sdfg import ops
from docc.sdfg.expr import FALSE, Expr, Var, const
from docc.sdfg.nodes import Item


@dataclass(frozen=True)
class Appendable(Refused):
    """A list from outside whose items are unknown."""

    label: str
    #: None until the signature passes it.
    handle: Var | None = None


@dataclass(frozen=True)
class Given:
    container: Value
    label: str
    handle: Var | None


def _is_changed_in_place(value: Value) -> bool:
    """Whether it may have other contents on the next path or iteration, and still be itself."""
    return isinstance(value, GrowingList) or getattr(value, "serial", None) is not None


class Outside(Flow):
    def __init__(self, speculates: bool, decisions: dict[Any, Any]) -> None:
        super().__init__(speculates, decisions)
        #: The containers from outside, by their ids.
        self.given: dict[int, Given] = {}
        #: A number for each member that is assigned, by its container's id and its key.
        self._members: dict[tuple[int, Any], int] = {}
        #: Those that have been assigned something that can still change, with all that was in it.
        self._unsettled: dict[tuple[int, Any], list[Value]] = {}
        self._is_settling = False

    def assign_outside(self, container: Value, key: Any, value: Value) -> bool:
        self._require_addresses(container)
        if given := self.given.get(id(container)):
            self.for_each_kind([value], lambda one: self._store(given, key, one))
        return given is not None

    def _require_addresses(self, container: Value) -> None:
        """A list of no known origin may be the copy that a join has made of the caller's."""
        kind = python_type(container)
        if id(container) in self.given or (
            isinstance(container, ListValue) and not container.origins
        ):
            alike = (one for one in self.given.values() if python_type(one.container) is kind)
            if any(one.handle is None for one in alike):
                raise NeedsSpecialisation({class_label(kind): BY_ADDRESS})

    def _without_copies(self, value: Value) -> Value:
        """What the caller's object is given must be the caller's own container, where it is one."""
        for part in nested(self.by_address(value)):
            self._require_addresses(part)
            if isinstance(part, NdArray):
                part.epoch = None  # The caller's array would not see a new `.shape`.
        return self.by_address(value)

    def _store(self, given: Given, key: Any, value: Value) -> None:
        value, place = self._without_copies(value), (id(given.container), key)
        parts = nested(value)
        for part in (part for part in parts if isinstance(part, GrowingList)):
            # The caller would be given a copy in place of its own list.
            growing.refuse_outsiders(part.origins, "be in a member that is assigned on some paths")
        if place in self._unsettled or any(isinstance(p, Container | GrowingList) for p in parts):
            self._unsettled[place] = parts
        number = const(self._members.setdefault(place, len(self._members)))
        host.keep(cast(Context, self), callbacks.store, [number, given.handle, lift(key), value])

    def settle_outside(self) -> None:
        """Before a return, assign again what may have changed since it was assigned."""
        for owner, key in self._unsettled:
            if isinstance(members_of(self.given[owner].container).get(key), Refused):
                raise CompileError(
                    f"{key!r} of {self.given[owner].label} is given a container on some paths",
                    "Assign it on every path, or give it a value before the call.",
                )
        self._assign_again(list(self._unsettled))

    def settle_before_raising(self) -> None:
        self._assign_again(self._stale())

    def _assign_again(self, places: list[tuple[int, Any]]) -> None:
        saved, self._is_settling = (dict(self._unsettled), self._is_settling), True
        try:
            for owner, key in places:
                if key in (members := members_of(container := self.given[owner].container)):
                    with self.within(self._members[owner, key]):
                        self.assign_outside(container, key, members[key])
        finally:  # The other paths have not passed these assignments.
            self._unsettled, self._is_settling = saved

    def _stale(self) -> list[tuple[int, Any]]:
        """The members that may have changed since they were assigned."""
        found = []
        for place, old in () if self._is_settling else self._unsettled.items():
            member = members_of(self.given[place[0]].container).get(place[1], Refused(""))
            new = nested(self.by_address(member))
            same = len(new) == len(old) and all(map(operator.is_, new, old))
            if not any(isinstance(part, Refused) for part in new):
                found += [place] * (not same or any(map(_is_changed_in_place, new)))
        return found

    def raise_unless(
        self, condition: Expr, exception: type[BaseException], message: str, *values: Item
    ) -> None:
        check = super().raise_unless

        def fail() -> None:
            self.settle_before_raising()
            check(FALSE, exception, message, *values)
            raise Unreachable

        if self._stale():
            self.branch(ops.negate(condition), fail, lambda: None)
        else:
            check(condition, exception, message, *values)

    def by_address(self, value: Value) -> Value:
        """A value with the caller's own containers in place of copies of them."""

        def address(part: Value) -> Value:
            known = part if isinstance(part, Appendable) else self.given.get(id(part))
            return part if known is None or known.handle is None else known.handle

        return substituted(value, address)

    def is_appendable(self, value: Value) -> bool:
        if isinstance(value, ListValue):
            self._require_addresses(value)
        is_given = isinstance(value, ListValue | GrowingList) and id(value) in self.given
        return is_given or isinstance(value, Appendable)

    def append_outside(self, target: Value, name: str, item: Value) -> None:
        """`target.append(item)` or `target.extend(item)`."""
        if not isinstance(target, Appendable) or target.handle is None:
            label = (target if isinstance(target, Appendable) else self.given[id(target)]).label
            raise NeedsSpecialisation({label: APPENDED_TO, class_label(list): BY_ADDRESS})

        def append(value: Value) -> None:
            value = self._without_copies(value)
            for part in nested(value):
                if _is_changed_in_place(part):
                    if name != "extend" or part is not value or holds_rows(part):
                        raise CompileError(
                            f"{describe(part)} that changes cannot be put in a list from outside",
                            "Append an array, or a tuple of its items.",
                        )
                elif isinstance(part, Container):
                    part.epoch = None  # The caller's copy would not see a change.
            host.keep(cast(Context, self), f".{name}", [target.handle, value])

        self.for_each_kind([item], append)

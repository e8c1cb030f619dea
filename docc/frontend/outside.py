"""Changing the objects, dicts and lists that come from outside the function.

The first such change makes the signature pass all containers of that class by address too. They are
then followed like the function's own, and each assignment is also handed to the interpreter.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, cast

from docc import callbacks
from docc.errors import CompileError, NeedsSpecialisation
from docc.frontend.containers import members_of, nested, substituted
from docc.frontend.flow import Flow
from docc.library import host
from docc.library.context import Context
from docc.library.rows import holds_rows
from docc.library.values import (
    Container,
    GrowingList,
    ListValue,
    Refused,
    Value,
    describe,
    python_type,
)
from docc.runtime.signature import APPENDED_TO, BY_ADDRESS, class_label
from docc.sdfg.expr import Var, const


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


class Outside(Flow):
    def __init__(self, speculates: bool, decisions: dict[Any, Any]) -> None:
        super().__init__(speculates, decisions)
        #: The containers from outside, by their ids.
        self.given: dict[int, Given] = {}
        #: A number for each member that is assigned, by its container's id and its key.
        self._members: dict[tuple[int, Any], int] = {}
        #: Those that have been assigned something that can still change.
        self._unsettled: dict[tuple[int, Any], None] = {}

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

    def _store(self, given: Given, key: Any, value: Value) -> None:
        value, place = self.by_address(value), (id(given.container), key)
        if any(isinstance(part, Container | GrowingList) for part in nested(value)):
            self._unsettled[place] = None
        number = const(self._members.setdefault(place, len(self._members)))
        name = const(key) if type(key) is int else key
        host.keep(cast(Context, self), callbacks.store, [number, given.handle, name, value])

    def settle_outside(self) -> None:
        """Before a return, assign again what may have changed since it was assigned."""
        for place in list(self._unsettled):
            container, key = self.given[place[0]].container, place[1]
            members = members_of(container)
            if isinstance(members.get(key), Refused):
                raise CompileError(
                    f"{key!r} of {self.given[place[0]].label} is given a container on some paths",
                    "Assign it on every path, or give it a value before the call.",
                )
            if key in members:
                with self.within(self._members[place]):
                    self.assign_outside(container, key, members[key])

    def by_address(self, value: Value) -> Value:
        """A value with the caller's own containers in place of copies of them."""

        def address(part: Value) -> Value:
            known = part if isinstance(part, Appendable) else self.given.get(id(part))
            return part if known is None or known.handle is None else known.handle

        return substituted(value, address)

    def is_appendable(self, value: Value) -> bool:
        if isinstance(value, ListValue):
            self._require_addresses(value)
        is_given = isinstance(value, ListValue) and id(value) in self.given
        return is_given or isinstance(value, Appendable)

    def append_outside(self, target: Value, name: str, item: Value) -> None:
        """`target.append(item)` or `target.extend(item)`."""
        if not isinstance(target, Appendable) or target.handle is None:
            label = (target if isinstance(target, Appendable) else self.given[id(target)]).label
            raise NeedsSpecialisation({label: APPENDED_TO, class_label(list): BY_ADDRESS})

        def append(value: Value) -> None:
            value = self.by_address(value)
            for part in nested(value):
                if isinstance(part, GrowingList) or getattr(part, "serial", None) is not None:
                    if name != "extend" or part is not value or holds_rows(part):
                        raise CompileError(
                            f"{describe(part)} that changes cannot be put in a list from outside",
                            "Append an array, or a tuple of its items.",
                        )
                elif isinstance(part, Container):
                    part.epoch = None  # The caller's copy would not see a change.
            host.keep(cast(Context, self), f".{name}", [target.handle, value])

        self.for_each_kind([item], append)

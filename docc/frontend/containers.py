"""Dicts, objects and lists whose members are assigned in a branch or a loop.

Such a container is *followed*: it keeps its identity where paths meet, and its members are joined
as variables are. It always holds the members of the path that is being interpreted.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from docc.errors import CompileError
from docc.frontend.frames import Contents, Edge, Variant
from docc.library.values import Container, DictValue, Instance, ListValue, Refused, Value


def members_of(container: Container) -> dict[Any, Value]:
    if isinstance(container, ListValue):
        return dict(enumerate(container.items))
    return dict(container.attributes if isinstance(container, Instance) else container)


def _like(model: Container, members: dict[Any, Value]) -> Container:
    """A copy that cannot be changed."""
    if isinstance(model, ListValue):
        return ListValue(list(members.values()), origins=model.origins or frozenset())
    if isinstance(model, Instance):
        return Instance(model.python_type, members, is_local=True, origins=model.origins)
    return DictValue(members, model.origins)


def set_on_some_paths(name: str) -> Refused:
    return Refused(f"the attribute {name!r} is not set on every path; set it in __init__")


class Followed:
    def __init__(self) -> None:
        self._by_serial: dict[int, Container] = {}
        #: The serials of those that have been made on the current path.
        self._present: list[int] = []

    def add(self, container: Container, serial: int) -> None:
        container.serial = serial
        self._by_serial[serial] = container
        self._present.append(serial)

    def contents(self) -> Contents:
        return {serial: members_of(self._by_serial[serial]) for serial in self._present}

    def are_as(self, contents: Contents) -> bool:
        now = self.contents()
        return now.keys() == contents.keys() and all(
            list(members) == list(now[serial])
            and all(value is now[serial][key] for key, value in members.items())
            for serial, members in contents.items()
        )

    def restore(self, contents: Contents) -> None:
        self._present = list(contents)
        for serial, members in contents.items():
            container = self._by_serial[serial]
            if isinstance(container, ListValue):
                container.items[:] = members.values()
            else:
                held = container.attributes if isinstance(container, Instance) else container
                held.clear()
                held.update(members)

    def keys(self, serial: int, versions: Sequence[dict[Any, Value]]) -> list[Any]:
        """All that a container has on some path. Only an object may lack one on another."""
        found = list(dict.fromkeys(key for members in versions for key in members))
        if not isinstance(self._by_serial[serial], Instance):
            if any(list(members) != found for members in versions):
                raise CompileError(
                    "the keys of a dict, or their order, depend on the path through this code",
                    "Give it all its keys before the branch or loop.",
                )
        return found


def substituted(value: Value, change: Callable[[Value], Value]) -> Value:
    """A value with some parts changed, in copies of the containers that hold one."""
    if (changed := change(value)) is not value or not isinstance(value, Container | tuple):
        return changed
    if isinstance(value, Instance) and not value.is_local:
        return value
    members = dict(enumerate(value)) if isinstance(value, tuple) else members_of(value)
    new = {key: substituted(member, change) for key, member in members.items()}
    if all(new[key] is member for key, member in members.items()):
        return value
    return (
        tuple.__new__(type(value), new.values()) if isinstance(value, tuple) else _like(value, new)
    )


def nested(value: Value) -> list[Value]:
    """A value and all that is in it."""
    found: list[Value] = []

    def note(part: Value) -> Value:
        found.append(part)
        return part

    substituted(value, note)
    return found


def for_next_iteration(edge: Edge, mark: int) -> Edge:
    """With copies in place of the containers made since the mark, which are about to be made
    again."""

    def copy(value: Value) -> Value:
        if isinstance(value, Container) and value.serial is not None:
            if value.serial < mark:
                return value
            return _like(value, copies(edge.contents[value.serial]))
        if isinstance(value, Container):
            members = members_of(value)
        elif isinstance(value, tuple | Variant):
            members = value.alternatives if isinstance(value, Variant) else dict(enumerate(value))
        else:
            return value
        new = copies(members)
        if all(new[key] is member for key, member in members.items()):
            return value
        if isinstance(value, tuple):
            return tuple.__new__(type(value), new.values())
        return Variant(value.tag, new) if isinstance(value, Variant) else _like(value, new)

    def copies(members: dict[Any, Value]) -> dict[Any, Value]:
        return {key: copy(member) for key, member in members.items()}

    if all(serial < mark for serial in edge.contents):
        return edge
    kept = {serial: copies(members) for serial, members in edge.contents.items() if serial < mark}
    return dataclasses.replace(edge, variables=copies(edge.variables), contents=kept)

"""Putting back what a call changes beside its arguments."""

import random
from collections.abc import Iterable
from types import MemberDescriptorType, SimpleNamespace
from typing import Any

import numpy as np

from docc.runtime.reflection import is_library
from docc.tools.comparison import Array

_DEEPEST = 8
_UNCHANGING = (tuple, slice, range)


class SavedState:
    def __init__(
        self,
        arrays: Iterable[Array],
        generators: Iterable[Any],
        containers: Iterable[tuple[str, Any]],
    ) -> None:
        #: Each that can be written, with a copy of it.
        self.arrays = [(array, array.copy()) for array in arrays if array.flags.writeable]
        self._states = [(generator, state_of(generator)) for generator in generators]
        objects = [container for _, container in containers]
        self._slots = [(one, _in_slots(one)) for one in objects]
        held = (getattr(container, "__dict__", container) for container in objects)
        self._members = [(one, one.copy()) for one in held if type(one) in (list, dict)]

    def restore(self) -> None:
        for container, members in self._members:
            if isinstance(container, list):
                container[:] = members
            else:
                for key in container.keys() - members.keys():
                    del container[key]
                container.update(members)
        for container, members in self._slots:
            for name in _in_slots(container).keys() - members.keys():
                object.__delattr__(container, name)
            for name, value in members.items():
                object.__setattr__(container, name, value)
        for array, saved in self.arrays:
            if array.shape != saved.shape:
                array.shape = saved.shape
            if array.tobytes() != saved.tobytes():
                array[...] = saved
        for generator, state in self._states:
            if hasattr(generator, "set_state"):
                generator.set_state(state)
            elif _is_pythons(generator):
                generator.setstate(state)
            elif state is not None:
                getattr(generator, "bit_generator", generator).state = state


def _in_slots(container: Any) -> dict[str, Any]:
    kinds = (kind for kind in type(container).__mro__ if "__slots__" in vars(kind))
    declared = (item for kind in kinds for item in vars(kind).items())
    names = (name for name, slot in declared if isinstance(slot, MemberDescriptorType))
    return {name: getattr(container, name) for name in names if hasattr(container, name)}


def _members(container: Any) -> dict[Any, Any]:
    if isinstance(container, list | tuple | dict):
        return container if isinstance(container, dict) else dict(enumerate(container))
    return {**getattr(container, "__dict__", {}), **_in_slots(container)}


def _is_plain_object(value: Any) -> bool:
    """One that the call has made may lead back to what is about to be put back."""
    kinds = type(value).__mro__[:-1]
    return bool(kinds) and not (callable(value) or any(map(is_library, kinds)))


def contents_of(containers: Iterable[tuple[str, Any]]) -> list[Any]:
    """What each container holds now. Where one holds another, the label stands for that one."""
    listed = list(containers)
    labels = {id(one): label for label, one in reversed(listed) if not isinstance(one, _UNCHANGING)}

    def held(value: Any, depth: int) -> Any:
        if isinstance(value, np.ndarray):
            return np.array(value) if value.dtype.kind in "biufc" else type(value)
        if depth and (id(value) in labels or depth > _DEEPEST):
            return f"<{labels.get(id(value), '...')}>"
        if depth and type(value) not in (list, tuple, dict) and not _is_plain_object(value):
            return value
        members = {key: held(member, depth + 1) for key, member in _members(value).items()}
        if isinstance(value, list | tuple):
            return list(members.values())
        return (
            members
            if isinstance(value, dict)
            else SimpleNamespace(**members, __class__=type(value))
        )

    return [held(one, 0) if labels.get(id(one)) == label else None for label, one in listed]


def _is_pythons(generator: Any) -> bool:
    return generator is random or type(generator) is random.Random


def state_of(generator: Any) -> Any:
    if _is_pythons(generator):
        return generator.getstate()
    if not getattr(generator, "__module__", "numpy.random").startswith("numpy.random"):
        return None  # One of the user's objects, which is passed by address.
    if hasattr(generator, "get_state"):
        return generator.get_state(legacy=False)
    source = getattr(generator, "bit_generator", generator)
    return source.state if isinstance(source, np.random.BitGenerator) else None

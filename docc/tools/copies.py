"""Copies of arguments that compiled code cannot tell from the originals."""

import copy
import functools
from collections.abc import Callable, Iterable
from types import MethodType
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from docc.runtime.leaves import member
from docc.runtime.long_lists import AllItems
from docc.runtime.specs import ITSELF, GroupSpec, RepeatSpec, Spec
from docc.tools.comparison import Array

_ALIGNMENT = 64


def with_leaves(spec: Spec, value: Any, change: Callable[[Any], Any], made: dict[int, Any]) -> Any:
    """A value with other leaves. `made` keeps an object that is met twice one object."""
    if isinstance(spec, RepeatSpec):
        return made.get(id(value), value)
    if not isinstance(spec, GroupSpec):
        return change(value)
    if id(value) not in made:
        specs = dict(zip(spec.keys, spec.members, strict=True))
        own = [key for key in specs if key is not ITSELF and not isinstance(key, AllItems)]
        old = {key: member(value, key) for key in own}
        new = {key: with_leaves(specs[key], item, change, made) for key, item in old.items()}
        changed = {key: item for key, item in new.items() if item is not old[key]}
        made[id(value)] = _rebuilt(value, new, changed) if changed else value
    return made[id(value)]


def _rebuilt(value: Any, members: dict[Any, Any], changed: dict[Any, Any]) -> Any:
    if isinstance(value, tuple):
        return tuple.__new__(type(value), members.values())
    if isinstance(value, list | dict):
        return members if isinstance(value, dict) else list(members.values())
    if isinstance(value, MethodType | slice | range):
        return type(value)(*members.values())
    if isinstance(value, functools.partial):
        return functools.partial(members["func"], *members["args"], **members["keywords"])
    made = copy.copy(value)
    for name, item in changed.items():
        object.__setattr__(made, name, item)
    return made


def overlapping_groups(arrays: Iterable[Array]) -> list[list[Array]]:
    """The distinct arrays, in groups whose spans of memory touch no other group's."""
    groups: list[list[Array]] = []
    end = 0
    for array in sorted({id(array): array for array in arrays}.values(), key=byte_bounds):
        low, high = byte_bounds(array)
        if low >= end:
            groups.append([])
        groups[-1].append(array)
        end = max(end, high)
    return groups


def copied_together(arrays: Iterable[Array]) -> dict[int, Array]:
    """A copy for the id of each array, with its strides, alignment, write flag and overlaps."""
    copies: dict[int, Array] = {}
    for group in overlapping_groups(arrays):
        low = byte_bounds(group[0])[0]
        size = max(byte_bounds(array)[1] for array in group) - low
        memory = np.zeros(max(size, 0) + 2 * _ALIGNMENT, np.uint8)
        start = (low - memory.ctypes.data) % _ALIGNMENT
        for array in group:
            offset = start + array.ctypes.data - low if array.size else start
            made = np.ndarray(array.shape, array.dtype, memory, offset, array.strides)
            made[...] = array
            made.flags.writeable = array.flags.writeable
            copies[id(array)] = made
    return copies

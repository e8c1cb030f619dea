"""The values that a signature's specs describe, found in Python as the bridge finds them."""

from collections.abc import Iterator, Sequence
from types import CellType
from typing import Any

from docc.runtime import foreign
from docc.runtime.long_lists import AllItems
from docc.runtime.signature import Capture, Signature
from docc.runtime.specs import ITSELF, ArraySpec, GroupSpec, HandleSpec, ScalarSpec, Spec


def member(holder: Any, key: Any) -> Any:
    if key is ITSELF:
        return holder
    if isinstance(key, AllItems):
        return key(holder)
    return holder[key] if isinstance(holder, tuple | list | dict) else getattr(holder, key)


def leaves(spec: Spec, value: Any) -> Iterator[tuple[Spec, Any]]:
    """All that a program reaches in a value."""
    if isinstance(spec, GroupSpec):
        for key, inner in zip(spec.keys, spec.members, strict=True):
            yield from leaves(inner, member(value, key))
    else:
        yield spec, value


def _captured(capture: Capture) -> Any:
    holder, name, _ = capture
    return holder.cell_contents if isinstance(holder, CellType) else member(holder, name)


def captured_leaves(capture: Capture) -> Iterator[tuple[Spec, Any]]:
    return leaves(capture.spec, _captured(capture))


def containers(signature: Signature, arguments: Sequence[Any] = ()) -> Iterator[tuple[str, Any]]:
    """The lists, dicts and objects that a program reaches, and so may change, with their labels."""
    waiting = [*zip(signature.arguments, arguments, strict=False)]
    waiting += [(capture.spec, _captured(capture)) for capture in signature.captures]
    for spec, value in waiting:
        if isinstance(spec, GroupSpec):
            inner = zip(spec.keys, spec.members, strict=True)
            waiting += [(part, member(value, key)) for key, part in inner]
        if isinstance(spec, GroupSpec) or type(value) is list:
            yield spec.label, value


def passed_values(signature: Signature, arguments: Sequence[Any]) -> list[tuple[Spec, Any]]:
    """What a library takes, in the order of its parameters. Every array is NumPy's."""
    given = zip(signature.arguments, arguments, strict=True)
    reached = [leaf for spec, value in given for leaf in leaves(spec, value)]
    reached += [leaf for capture in signature.captures for leaf in captured_leaves(capture)]
    return [
        (spec, foreign.viewed(value))
        for spec, value in reached
        if isinstance(spec, ArraySpec | ScalarSpec | HandleSpec)
    ]

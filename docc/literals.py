"""Compile-time Python objects as text, so that an SDFG and a library can name them."""

import enum
import importlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

NONE = "null"


def qualified_name(thing: Any) -> str:
    module = getattr(thing, "__module__", None) or "numpy"
    return f"{module}:{getattr(thing, '__qualname__', None) or thing.__name__}"


def resolve(name: str, known: Mapping[str, Any]) -> Any:
    """The class or function with a `qualified_name`. `known` has those that cannot be imported."""
    if name in known:
        return known[name]
    module, _, path = name.partition(":")
    found: Any = importlib.import_module(module)
    for attribute in path.split("."):
        found = getattr(found, attribute)
    return found


def encode(value: Any) -> str | None:
    """The text for a value, or None where it has none."""
    data: Any
    if isinstance(value, enum.Enum):
        data = {"enum": [qualified_name(type(value)), value.name]}
    elif value is None or type(value) in (str, int):
        data = value
    elif value is Ellipsis:
        data = {"name": "builtins:Ellipsis"}
    elif isinstance(value, np.dtype):
        data = {"dtype": value.name}
    elif callable(value) and hasattr(value, "__name__"):
        data = {"name": qualified_name(value)}
    else:
        return None
    return json.dumps(data)


def decode(text: str, known: Mapping[str, Any]) -> Any:
    match json.loads(text):
        case {"enum": [kind, member]}:
            return resolve(kind, known)[member]
        case {"dtype": name}:
            return np.dtype(name)
        case {"name": name}:
            return resolve(name, known)
        case plain:
            return plain

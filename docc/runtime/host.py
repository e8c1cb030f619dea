"""The Python end of a host call."""

import functools
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from docc import literals
from docc.runtime.specs import PYTHON_SCALARS

_PYTHON_TYPES = {name: kind for kind, name in PYTHON_SCALARS.items()}
_parse = functools.lru_cache(maxsize=1024)(json.loads)


def call(
    description: str, values: Sequence[Any], known: Mapping[str, Any], kept: list[Any]
) -> tuple[Any, ...]:
    """Run a routine, and return its results in just the types that the compiled code expects.
    Objects that the compiled code will hold only by address are added to `kept`."""
    plan = _parse(description)
    split = len(values) - len(plan["keywords"])
    keywords = dict(zip(plan["keywords"], values[split:], strict=True))
    with np.errstate(all="ignore"):
        returned = literals.resolve(plan["call"], known)(*values[:split], **keywords)
    results = []
    for value, (type, rank) in zip(_leaves(returned), plan["results"], strict=True):
        if type == "handle":
            kept.append(value)
        elif type in _PYTHON_TYPES:
            value = _PYTHON_TYPES[type](value)
        else:
            array = np.asarray(value)
            if array.dtype != type or array.ndim != (rank or 0):
                raise TypeError(
                    f"{plan['call'].replace(':', '.')} returned {array.dtype} with {array.ndim} dimensions for "
                    f"this data, but docc compiled for {type} with {rank or 0}"
                )
            value = (
                array[()]
                if rank is None
                else np.require(array, requirements="CAW")
                if plan["dense"]
                else array
            )
        results.append(value)
    return tuple(results)


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple | list):
        for item in value:
            yield from _leaves(item)
    elif value is not None:
        yield value

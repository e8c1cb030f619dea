"""The description of a host call, which the library writes and the runtime reads."""

import functools
import json
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from docc import literals

#: The type of a result that compiled code holds only by address.
HANDLE = "handle"
#: The type of a result that compiled code has already, such as an `out` argument.
IGNORED = "ignored"


class Expected(NamedTuple):
    """One result, as the compiled code takes it."""

    type: str
    #: The axes of an array, from the slowest in memory to the fastest; None for a scalar.
    order: Sequence[int] | None = None
    #: Whether an array is taken as it is, with any strides, and may be a view of an argument.
    is_view: bool = False


class Plan(NamedTuple):
    """A call's values are its positional arguments, its keywords' values and, where `has_shapes`,
    the shape that compiled code relies on for each result, with None for an unknown extent."""

    #: A qualified name, or a dot and the name of a method of the first argument.
    routine: str
    keywords: Sequence[str]
    #: The results, after nested tuples are flattened. Where the data decides between several
    #: outcomes, compiled code gets the number of the actual one, and results for them all.
    outcomes: Sequence[Sequence[Expected]]
    has_shapes: bool = False
    #: The classes that each `except` clause around the call catches. With any, a last result is
    #: the number of the clause that applies, counted from one, or zero.
    catches: Sequence[Sequence[str]] = ()

    @property
    def dotted_name(self) -> str:
        return self.routine.replace(":", ".")

    def text(self) -> str:
        return json.dumps(self if self.catches else self[:-1])


@functools.lru_cache(maxsize=1024)
def parse(text: str) -> Plan:
    routine, keywords, outcomes, has_shapes, *catches = json.loads(text)
    outcomes = [[Expected(*result) for result in outcome] for outcome in outcomes]
    return Plan(routine, keywords, outcomes, has_shapes, *catches)


@functools.lru_cache(maxsize=1024)
def find_routine(name: str) -> Callable[..., Any]:
    if name.startswith("."):
        method = sys.intern(name[1:])
        return lambda owner, /, *args, **keywords: getattr(owner, method)(*args, **keywords)
    found: Callable[..., Any] = literals.resolve(name, {})
    return found


def leaves(value: Any) -> list[Any]:
    """The items of nested tuples and lists, without None."""
    if isinstance(value, tuple | list):
        return [leaf for item in value for leaf in leaves(item)]
    return [] if value is None else [value]

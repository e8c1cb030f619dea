"""The table of what each NumPy, math and built-in function means, keyed by function object.

An entry's samples are expressions over the arrays of `python/tests/support/samples.py`. The
differential tests run them against NumPy.
"""

import functools
import inspect
import sys
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from docc.errors import CompileError
from docc.library.context import Context
from docc.library.values import Value

F = TypeVar("F", bound=Callable[..., Any])
Kind = Literal["primitive", "composite", "host"]


@dataclass(frozen=True)
class Member:
    """The key of a method or attribute of arrays and NumPy scalars, or of another type."""

    name: str
    owner: type | None = None
    is_attribute: bool = False


@dataclass(frozen=True, eq=False)
class Entry:
    kind: Kind
    #: Takes the context and then the call's arguments; a composite takes only the arguments.
    implementation: Callable[..., Value]
    samples: tuple[str, ...]

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.implementation)

    def apply(
        self, b: Context, name: str, args: tuple[Value, ...], keywords: dict[str, Value]
    ) -> Value:
        leading = () if self.kind == "composite" else (b,)
        try:
            self.signature.bind(*leading, *args, **keywords)
        except TypeError as error:
            accepted = ", ".join(list(self.signature.parameters)[len(leading) :])
            raise CompileError(
                f"this call of {name} is not supported: {error}", f"docc takes {name}({accepted})."
            ) from None
        if self.kind == "composite":
            return b.call(self.implementation, *args, **keywords)
        return self.implementation(b, *args, **keywords)


TABLE: dict[Any, Entry] = {}
_WAITING: dict[str, Callable[[], None]] = {}
_WAITING_LOCK = threading.Lock()


def method(name: str, owner: type | None = None) -> Member:
    return Member(name, owner)


def attribute(name: str, owner: type | None = None) -> Member:
    return Member(name, owner, is_attribute=True)


def register(kind: Kind, keys: Iterable[Any], samples: Iterable[str]) -> Callable[[F], F]:
    def add(implementation: F) -> F:
        entry = Entry(kind, implementation, tuple(samples))
        for key in keys:
            if TABLE.setdefault(key, entry) is not entry:
                raise ValueError(f"{key!r} has two entries")
        return implementation

    return add


def primitive(*keys: Any, samples: Iterable[str] = ()) -> Callable[[F], F]:
    """Register a function that emits nodes through its first argument, the context."""
    return register("primitive", keys, samples)


def composite(*keys: Any, samples: Iterable[str] = ()) -> Callable[[F], F]:
    """Register a function written in the supported subset of Python. It is inlined."""
    return register("composite", keys, samples)


def when_imported(module: str) -> Callable[[Callable[[], None]], None]:
    """Put off a function that registers entries until the user's program has imported a module."""
    return functools.partial(_WAITING.__setitem__, module)


def _register_waiting() -> None:
    with _WAITING_LOCK:
        for module in [name for name in _WAITING if name in sys.modules]:
            _WAITING[module]()
            del _WAITING[module]


def everything() -> Mapping[Any, Entry]:
    """The table, with the entries for the optional packages that have been imported."""
    _register_waiting()
    return TABLE


def lookup(key: Any) -> Entry | None:
    try:
        return TABLE.get(key) or everything().get(key)
    except TypeError:  # not hashable
        return None

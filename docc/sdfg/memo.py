"""Remembering what is asked again and again about expressions and nodes, which never change."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])
_MOST_RECENT = 1 << 14
_caches: list[Any] = []

if TYPE_CHECKING:
    lazy = functools.cached_property
else:

    class lazy(functools.cached_property):
        """Without the lock that Python 3.11 takes, which costs more than most of the values."""

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            value = instance.__dict__[self.attrname] = self.func(instance)
            return value


def recent(function: F) -> F:
    """Keeps the latest results of a pure function of values that never change."""
    cached = functools.lru_cache(_MOST_RECENT, typed=True)(function)
    _caches.append(cached)
    return cast(F, cached)


def forget() -> None:
    """Let go of all recent results, and so of the expressions that they hold."""
    for cached in _caches:
        cached.cache_clear()


def per_node(function: F) -> F:
    """Keeps the result of a pure function of one node in that node."""
    key = f"_{function.__name__}"

    @functools.wraps(function)
    def remembering(node: Any) -> Any:
        held = node.__dict__
        if key not in held:
            held[key] = function(node)
        return held[key]

    return cast(F, remembering)

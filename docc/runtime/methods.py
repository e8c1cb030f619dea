"""A program, or one of its kernels, that is bound to an instance."""

from collections.abc import Callable
from types import MethodType
from typing import Any


class BoundProgram:
    """It passes for Python's own bound method, whose attributes would lose the instance."""

    __slots__ = ("__call__", "__func__", "__self__", "__weakref__")
    __call__: Callable[..., Any]

    def __init__(self, program: Any, instance: object) -> None:
        self.__call__ = MethodType(program, instance)
        self.__func__, self.__self__ = program, instance

    def compile(self, /, *args: Any, **keywords: Any) -> "BoundProgram":
        return BoundProgram(self.__func__.compile(self.__self__, *args, **keywords), self.__self__)

    def to_sdfg(self, /, *args: Any, **keywords: Any) -> Any:
        return self.__func__.to_sdfg(self.__self__, *args, **keywords)

    def explain(self, /, *args: Any, **keywords: Any) -> None:
        self.__func__.explain(self.__self__, *args, **keywords)

    def __getattribute__(self, name: str) -> Any:
        if name in _OWN:
            return object.__getattribute__(self, name)
        if name == "__deepcopy__":  # The program's would return it unbound.
            raise AttributeError(name)
        return getattr(self.__call__, name)

    def __eq__(self, other: object) -> bool:
        return self.__call__ == (other.__call__ if type(other) is BoundProgram else other)

    def __hash__(self) -> int:
        return hash(self.__call__)

    def __repr__(self) -> str:
        return f"<bound {repr(self.__func__)[1:-1]} of {self.__self__!r}>"

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return BoundProgram, (self.__func__, self.__self__)


_OWN = {*BoundProgram.__slots__, "compile", "to_sdfg", "explain", "__reduce_ex__"}

"""A program pickles as a function does: by name with `pickle`, and by value with cloudpickle where
another process could not import it. By value it takes its source along, which compiling needs.

An object cannot ask which pickler is at work, but it can hand over functions, for which each
pickler makes that choice. So a program in `__main__` goes as two stand-ins that have names inside
it. The first finds or makes the program. The second holds its contents, which may refer to it.
"""

from __future__ import annotations

import sys
from types import FunctionType
from typing import TYPE_CHECKING, Any

from docc.runtime import source
from docc.runtime.survey import describe

if TYPE_CHECKING:
    from docc.decorator import Program

_VERSION = 1
#: The first protocol that can name an attribute of a program without pickling the program.
_NESTED_NAMES = 4


def stand_in(function: FunctionType, attribute: str) -> FunctionType:
    made = FunctionType((lambda: None).__code__, {})
    made.__module__, made.__qualname__ = function.__module__, f"{function.__qualname__}.{attribute}"
    return made


def reduce(program: Program[Any, Any], protocol: int) -> str | tuple[Any, ...]:
    function = program.py_func
    if _named(function.__module__, function.__qualname__) is not program:
        return _found_or_new, (type(program), None), _contents(program), None, None, _fill
    if function.__module__ != "__main__" or protocol < _NESTED_NAMES:
        return function.__qualname__
    name, contents = program._pickled_name, program._pickled_contents
    vars(contents).update(_contents(program))
    return _found_or_new, (type(program), name), contents, None, None, _fill


def _named(module: str, qualified_name: str) -> Any:
    found = sys.modules.get(module)
    for name in qualified_name.split("."):
        found = getattr(found, name, None)
    return found


def _contents(program: Program[Any, Any]) -> dict[str, Any]:
    function = program.py_func
    # A method calls others through `self`, and its class travels with it.
    owner = _named(function.__module__, function.__qualname__.rpartition(".")[0])
    signature = describe(function, ["class"], [owner if isinstance(owner, type) else None], {})
    reached = [definition.function for definition in signature.definitions]
    sources = {
        source.code_key(f.__code__): source.file_lines(f)
        for f in reached
        if f.__module__ == "__main__" or _named(f.__module__, f.__qualname__) is not f
    }
    return {"version": _VERSION, "function": function, "given": program._given, "sources": sources}


def _found_or_new(kind: type, name: FunctionType | None) -> Any:
    if name is not None and _named(name.__module__, name.__qualname__) is name:
        return _named(name.__module__, name.__qualname__.rpartition(".")[0])
    return object.__new__(kind)


def _fill(program: Any, state: FunctionType | dict[str, Any]) -> None:
    if "py_func" in vars(program):
        return
    contents = state if isinstance(state, dict) else vars(state)
    if contents["version"] != _VERSION:
        raise ValueError("this program was pickled by a later version of docc")
    source.received.update(contents["sources"])
    program.__init__(contents["function"], contents["given"])

"""The state of one inlined call: its variables and the places that control can jump to."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

from docc.frontend.liveness import Liveness
from docc.library.values import Function, GrowingList, Value
from docc.sdfg.expr import Var
from docc.sdfg.nodes import Node


class _Unbound:
    def __repr__(self) -> str:
        return "UNBOUND"


#: The value of a local variable that has not been assigned.
UNBOUND = _Unbound()


@dataclass(frozen=True, eq=False)
class Variant:
    """A value that is one of several kinds, depending on the path taken; `tag` says which."""

    tag: Var
    alternatives: dict[int, Value]


@dataclass(frozen=True, eq=False)
class Closure(Function):
    """A function defined in compiled code."""

    definition: ast.FunctionDef | ast.Lambda
    frame: Frame
    defaults: tuple[Value, ...]
    keyword_defaults: dict[str, Value]
    #: How many names had been given out when it was made.
    serial: int


@dataclass(frozen=True, eq=False)
class Pending(Node):
    """Room for the assignments on an edge, which are known only once all edges are."""

    nodes: list[Node] = field(default_factory=list)


#: The members of each followed container, by its serial; see `docc.frontend.containers`.
Contents = dict[int, dict[Any, Value]]
#: A variable, or the serial of a followed container and the key of a member.
Place = str | tuple[int, Any]


@dataclass(frozen=True)
class Edge:
    """One way to reach a join, with the values that arrive by it."""

    variables: dict[str, Value]
    result: Value
    room: Pending
    moved: frozenset[GrowingList]
    contents: Contents

    def at(self, place: Place) -> Value:
        if isinstance(place, str):
            return self.variables[place]
        return self.contents[place[0]].get(place[1], UNBOUND)


@dataclass(eq=False)
class Join:
    """The end of a block."""

    label: str
    #: How many names had been given out when the block began. Later ones are local to it.
    mark: int
    edges: list[Edge] = field(default_factory=list)


@dataclass(eq=False)
class Frame:
    #: The function whose globals and closure cells are in scope.
    function: FunctionType
    definition: ast.FunctionDef | ast.Lambda
    liveness: Liveness
    #: All local variables; `UNBOUND` until they are assigned.
    variables: dict[str, Value]
    enclosing: Frame | None = None
    #: Where `return` goes; None in the compiled function itself.
    returns: Join | None = None
    #: Where `break` and `continue` go, the innermost loop last.
    loops: list[tuple[Join, Join]] = field(default_factory=list)
    #: Whether this is one of docc's composites, whose lines the user should never see.
    hidden: bool = False
    #: In a running generator, what is done with each item.
    deliver: Callable[[Value], None] | None = None

    def value_of(self, name: str) -> Value:
        value = self.variables[name]
        return value.frame.value_of(value.name) if isinstance(value, Lent) else value


@dataclass(frozen=True, eq=False)
class Lent:
    """Stands for a variable that a running function holds, by `nonlocal` or as a generator."""

    frame: Frame
    name: str

"""The nodes of a profile. They are added just before printing, so no pass or dump meets them."""

from __future__ import annotations

from dataclasses import dataclass, field

from docc.sdfg.expr import Expr
from docc.sdfg.nodes import Block, Node
from docc.sdfg.types import Array


@dataclass(frozen=True, eq=False)
class Profile(Node):
    """Comes first, and starts the record that each `Return` hands to a Python routine."""

    #: The routine as a `Call` names it, and its first argument as a `Literal`.
    routine: str
    description: str
    regions: int
    level: int
    scopes: bool
    counts: bool


@dataclass(frozen=True, eq=False)
class Probe(Node):
    """Calls the method of the recorder that `docc/profile/recorder.h` has under this name."""

    method: str
    arguments: tuple[Expr, ...] = ()


@dataclass(frozen=True, eq=False)
class Held(Node):
    """Tells the size of a buffer that a Python routine has made."""

    array: Array
    bytes: Expr


@dataclass(frozen=True, eq=False)
class Timed(Block):
    """Its body runs only in the passes in which regions at this depth are timed."""

    label: str = field(default="", kw_only=True)
    depth: int = 0

"""The nodes that a device's schedule adds. They come last, so no other pass meets them.

Each point of a kernel's grid is run by a *team* of threads, its *lanes*. All lanes run the same
statements on variables of their own, except where one of these nodes says otherwise.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from docc.sdfg.expr import ONE, Expr, Var
from docc.sdfg.nodes import Assign, Block, Loop, Map, Node, Reduction
from docc.sdfg.types import Array

#: The lanes of the largest team.
BLOCK_SIZE = 256


@dataclass(frozen=True, eq=False)
class Transfer(Node):
    """Makes the elements from `first` to `last` of an array current on one side. Without bounds,
    that is all of the buffer. Only those that are stale there move."""

    array: Array
    to_device: bool
    #: What follows: it "reads", "updates", "returns", or "overwrites" each element unread.
    use: str
    first: tuple[Expr, ...] = ()
    last: tuple[Expr, ...] = ()


@dataclass(frozen=True, eq=False)
class Scope(Block):
    """A block that nothing leaves early."""

    label: str = field(default="", kw_only=True)


@dataclass(frozen=True, eq=False)
class Launch(Scope):
    """Runs its body, one nest of maps or one library node, on the device."""

    #: How many of the maps form the grid.
    depth: int = 0
    #: The size of a team: one thread, a block, or else a warp.
    lanes: Expr = ONE
    #: How many points a thread takes at a time.
    unroll: int = 1
    #: The dense arrays that each block may accumulate into a copy of, and their sizes.
    binned: tuple[Array, ...] = ()
    bin_counts: tuple[Expr, ...] = ()


@dataclass(frozen=True, eq=False)
class Spread(Map):
    """A map whose iterations are dealt out to the lanes."""

    unroll: int = 1


@dataclass(frozen=True, eq=False)
class Scan(Loop):
    """A loop whose iterations are linked only by `carried = combine(carried, increment)`, which
    its body does once. The increment reads nothing that the loop changes."""

    carried: Var = field(kw_only=True)
    combine: str = field(kw_only=True)
    increment: Expr = field(kw_only=True)


@dataclass(frozen=True, eq=False)
class Fold(Scope):
    """Each lane accumulates on its own in the body. Afterwards all have the totals."""

    reductions: tuple[Reduction, ...] = ()


@dataclass(frozen=True, eq=False)
class Leader(Scope):
    """Only the first lane runs the body."""


@dataclass(frozen=True, eq=False)
class Barrier(Node):
    """The lanes wait for each other, and then see each other's writes."""


@dataclass(frozen=True, eq=False)
class Atomic(Assign):
    """An accumulation into an element that other threads accumulate into as well."""

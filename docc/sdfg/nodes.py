"""The nodes of an SDFG: a tree of control flow whose leaves form dataflow states.

    body     ::= node...
    node     ::= Loop | Map | While | Branch | Block | Exit | Return        (control flow)
               | Assign | Check | Allocate | Free | Bind                    (tasklets)
               | Elementwise | Reduce | Nonzero | MatMul | Call             (library nodes)

Nodes are immutable and compared by identity. A variable or array is local to the innermost body
that holds all its mentions, and has no value on entry to that body.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from docc.errors import Position
from docc.sdfg.expr import FALSE, ONE, TRUE, Expr, Load, Var
from docc.sdfg.types import Array

# Parts of nodes


@dataclass(frozen=True)
class Part:
    """A value inside a node, compared by its fields."""


@dataclass(frozen=True)
class Axis(Part):
    """An index that runs over `range(extent)`. Extents are never negative."""

    index: Var
    extent: Expr


@dataclass(frozen=True)
class View(Part):
    """A strided window: `element` is linear in the indices of the axes."""

    axes: tuple[Axis, ...]
    element: Load
    writeable: Expr = TRUE
    #: Whether this is an array object itself, and not a view made of one.
    whole: bool = False


@dataclass(frozen=True)
class Literal(Part):
    """A compile-time Python object, in the encoding of `docc.literals`."""

    text: str


@dataclass(frozen=True)
class Pack(Part):
    """A "tuple" or "list" of its items, or the result of a "call" of the first on the others."""

    form: str
    items: tuple[Item, ...]


#: A value that crosses the boundary between compiled code and its caller.
Item = Expr | View | Literal | Pack


@dataclass(frozen=True)
class Parameter(Part):
    """An array that comes from outside, and the variables that receive its description. A place
    that holds any other expression is known to have that value."""

    array: Array
    shape: tuple[Expr, ...]
    strides: tuple[Expr, ...]
    writeable: Expr = TRUE
    #: The variables, among those above, that this parameter defines.
    symbols: tuple[Var, ...] = ()


@dataclass(frozen=True)
class Binding(Part):
    """Points `target` at the element `origin`, and keeps that element's buffer alive."""

    target: Array
    origin: Load
    strides: tuple[Expr, ...]
    byte_offset: int = 0


@dataclass(frozen=True)
class Reduction(Part):
    """What several iterations of a map accumulate into: one location, or places in an array."""

    target: Var | Load | Array
    combine: str


@dataclass(frozen=True)
class Threads(Part):
    """Shares a map's iterations among threads whenever `worthwhile` holds."""

    worthwhile: Expr
    #: Whether iterations differ in cost, and are handed out in small chunks.
    uneven: bool = False
    #: Whether they may instead share the map that ends the body, if that divides more evenly.
    either_level: bool = False


@dataclass(frozen=True)
class Stretch(Part):
    """Neighbours in memory, from `first` on. They need not exist."""

    first: Load
    count: Expr


@dataclass(frozen=True)
class Poll(Part):
    """How a loop counts its work, so that a long call can be interrupted."""

    #: "iteration": it polls in each. "strip": between runs of them. "count": it only adds up.
    place: str
    #: An estimate, for one iteration; with "count", for all.
    work: Expr
    #: Whether some thread of a map may work long after the calling one.
    may_lag: Expr = TRUE


@dataclass(frozen=True, eq=False)
class Node:
    position: Position = field(default=Position(), kw_only=True)


Body = tuple[Node, ...]

# Tasklets


@dataclass(frozen=True, eq=False)
class Assign(Node):
    """`target = value`, or `target = combine(target, value)`. Accumulations into one location
    with the same `combine` may run in any order."""

    target: Var | Load
    value: Expr
    combine: str = ""


@dataclass(frozen=True, eq=False)
class Check(Node):
    """Raises `exception(message.format(*values))` unless the condition holds."""

    condition: Expr
    exception: str
    message: str
    values: tuple[Item, ...] = ()


@dataclass(frozen=True, eq=False)
class Allocate(Node):
    """Gives the array a new dense buffer."""

    array: Array
    shape: tuple[Expr, ...]
    zeroed: bool = False
    on_stack: bool = False


@dataclass(frozen=True, eq=False)
class Free(Node):
    """Lets go of the array's buffer before its scope ends."""

    array: Array


@dataclass(frozen=True, eq=False)
class Bind(Node):
    """Sets run-time descriptors, all at once, so that it can swap them."""

    bindings: tuple[Binding, ...]


# Library nodes


@dataclass(frozen=True, eq=False)
class Elementwise(Node):
    """An `Assign` at each point of the axes at which `where` holds. Everything is read before
    anything is written. With `ordered`, points may collide and are written in C order."""

    axes: tuple[Axis, ...]
    target: Load
    value: Expr
    where: Expr = TRUE
    combine: str = ""
    ordered: bool = False


@dataclass(frozen=True, eq=False)
class Reduce(Node):
    """At each point of `axes`, folds `value` over `reduced` in any order, starting from
    `initial`, and stores the result, cast, in a `target` that nothing else here reads."""

    axes: tuple[Axis, ...]
    reduced: tuple[Axis, ...]
    target: Var | Load
    value: Expr
    combine: str
    initial: Expr
    where: Expr = TRUE


@dataclass(frozen=True, eq=False)
class Nonzero(Node):
    """Lists, in C order, the `count` points at which the condition holds: one vector of
    coordinates for each axis."""

    axes: tuple[Axis, ...]
    condition: Expr
    coordinates: tuple[Array, ...]
    count: Expr


@dataclass(frozen=True, eq=False)
class MatMul(Node):
    """`target = scale * left @ right` on matrices, or `+=`. The target overlaps neither."""

    target: View
    left: View
    right: View
    scale: Expr
    accumulate: bool = False
    threaded: bool = False


@dataclass(frozen=True, eq=False)
class Call(Node):
    """Runs a Python routine, described as `docc.runtime.host` expects, on our buffers."""

    function: str
    arguments: tuple[Item, ...]
    results: tuple[Var | Parameter, ...]
    #: The arrays among the arguments that it may change.
    mutates: tuple[Array, ...] = ()
    #: Whether the results may be views of the arguments.
    returns_views: bool = False
    #: Whether `function` is instead the name of one of the SDFG's procedures.
    is_procedure: bool = False
    #: A function of the runtime, as `header::name`, that is tried first; see `docc/shortcuts.h`.
    shortcut: str = ""
    #: Whether the caller's objects hold on to its arguments, and so see later writes to them.
    keeps: bool = False


# Control flow


@dataclass(frozen=True, eq=False)
class Loop(Node):
    """`for index in range(start, stop, step)`. The body assigns none of their variables."""

    index: Var
    start: Expr
    stop: Expr
    body: Body
    step: Expr = ONE
    #: Whether the user has promised, with `docc.prange`, that the iterations are independent.
    asserted_independent: bool = field(default=False, kw_only=True)
    #: Whether it is a fallback that hardly ever runs, and is not worth optimising.
    cold: bool = field(default=False, kw_only=True)
    poll: Poll | None = field(default=None, kw_only=True)


@dataclass(frozen=True, eq=False)
class Map(Loop):
    """A loop of step one whose iterations are independent, but for its reductions."""

    reductions: tuple[Reduction, ...] = ()
    threads: Threads | None = None
    simd: bool = False
    #: When its last statement, which fills a stretch of memory, stores past the cache.
    streams: Expr = field(default=FALSE, metadata={"written_if_set": True})
    #: What it asks the cache for before it starts.
    prefetches: tuple[Stretch, ...] = field(default=(), metadata={"written_if_set": True})


@dataclass(frozen=True, eq=False)
class While(Node):
    """Repeats its body until an `Exit`, a `Return` or an exception leaves it."""

    body: Body
    poll: Poll | None = field(default=None, kw_only=True)


@dataclass(frozen=True, eq=False)
class Branch(Node):
    condition: Expr
    then: Body
    otherwise: Body = ()


@dataclass(frozen=True, eq=False)
class Block(Node):
    """A body that an `Exit` can leave: the form of break, continue and a helper's return."""

    label: str
    body: Body


@dataclass(frozen=True, eq=False)
class Exit(Node):
    label: str


@dataclass(frozen=True, eq=False)
class Return(Node):
    value: Item


CONTROL_FLOW = (Loop, While, Branch, Block, Exit, Return)
LIBRARY_NODES = (Elementwise, Reduce, Nonzero, MatMul, Call)

"""Rewrites a few iterations of a time loop as plain code on fixed buffers.

A loop that swaps its arrays, or makes new ones to replace the old, comes back to the same buffers
after a few iterations: its period. Written out for one period it needs no swap and no allocation.
"""

import math
from dataclasses import dataclass

from docc.analysis.extents import stride_definitions
from docc.analysis.speculation import Precondition
from docc.passes.base import Context
from docc.passes.loops import duplicate
from docc.passes.schedule.trim import zero_fill
from docc.sdfg import nodes as n
from docc.sdfg import ops
from docc.sdfg.effects import Name, body_effects, effects, names_in
from docc.sdfg.expr import ZERO, Const, Expr, Var
from docc.sdfg.traverse import rename_arrays, substitute, updated, walk
from docc.sdfg.types import Array

_LONGEST = 3


@dataclass(frozen=True)
class Period:
    #: In iterations of the loop, whose index stands for the first of them in the body.
    length: int
    #: How many iterations the loop itself must run first, to be rid of the arrays it was given.
    warm_up: int
    #: What must hold after the warm-up. It then holds for good, and no check of the loop fails.
    conditions: tuple[Expr, ...]
    allocations: tuple[n.Allocate, ...]
    body: n.Body


def period_of(loop: n.Loop, context: Context) -> Period | None:
    private, varying = context.scopes.private[loop], {loop.index, *effects(loop).changes}
    allocations = [node for node in loop.body if isinstance(node, n.Allocate)]
    fresh = {node.array for node in allocations}
    if len(fresh) < len(allocations) or not all(
        node.array in private and varying.isdisjoint(effects(node).reads) for node in allocations
    ):
        return None
    moves = _moves(loop, fresh, context)
    if moves is None:
        return None
    length = math.lcm(*(_cycle_length(array, moves) for array in moves))
    if length > _LONGEST:
        return None

    unrolling = _Unrolling(loop, context)
    holders = {array: array for array in moves}
    for count in range(length):
        body = duplicate(loop.body, private - fresh, context.names)
        for node in substitute(body, {loop.index: loop.index + count}):
            if isinstance(node, n.Bind):
                holders = {array: holders[source] for array, source in moves.items()}
            elif not unrolling.add(*rename_arrays((node,), holders)):
                return None
    for variable, value in unrolling.values.items():
        if variable in varying and variable not in private and value is not variable:
            if not isinstance(value, Const) or variable.type.kind not in "biu":
                return None
            unrolling.conditions.append(ops.equal(variable, value))
    return Period(
        length,
        0 if fresh.isdisjoint(moves) else length - 1,
        tuple(unrolling.conditions),
        tuple(updated(node, zeroed=False) for node in allocations),
        tuple(unrolling.nodes),
    )


def _cycle_length(array: Array, moves: dict[Array, Array]) -> int:
    length, source = 1, moves[array]
    while source != array:
        length, source = length + 1, moves[source]
    return length


def _moves(loop: n.Loop, fresh: set[Array], context: Context) -> dict[Array, Array] | None:
    """For each array, the one whose buffer it has in the next iteration. A newly allocated array
    is given the buffer that would be let go."""
    binds = [node for node in loop.body if isinstance(node, n.Bind)]
    if not binds:
        return {}
    later = body_effects(loop.body[loop.body.index(binds[0]) + 1 :])
    bindings = binds[0].bindings
    moves = {binding.target: binding.origin.array for binding in bindings}
    sources = set(moves.values())
    if len(binds) > 1 or not later.mentions.isdisjoint(fresh & sources):
        return None
    if len(sources) < len(moves) or not sources <= fresh | moves.keys():
        return None
    if not context.scopes.private[loop].isdisjoint(moves):
        return None
    layouts = stride_definitions(context.sdfg)
    symbols = frozenset(context.sdfg.symbols)
    canonical = Precondition.of(context.sdfg.symbols, context.sdfg.precondition).canonical
    for binding in bindings:
        target, source = binding.target, binding.origin.array
        strides = {tuple(map(canonical, s)) for s in layouts[target] + layouts[source]}
        if (
            updated(source, name=target.name) != target
            or any(subscript is not ZERO for subscript in binding.origin.args)
            or binding.byte_offset
            or len(strides) > 1
            or not all(stride.variables <= symbols for stride in strides.pop())
        ):
            return None
    takers = {source: target for target, source in moves.items()}
    for array in fresh & sources:
        last = array
        while last in takers:
            last = takers[last]
        moves[array] = last
    return moves


class _Unrolling:
    def __init__(self, loop: n.Loop, context: Context) -> None:
        self.names = context.names
        self.carried = effects(loop).changes - context.scopes.private[loop]
        self.nodes: list[n.Node] = []
        self.conditions: list[Expr] = []
        #: The variables that only hold copies, such as the flags that are swapped with arrays.
        self.values: dict[Var, Expr] = {}
        self.computed: set[Name] = {loop.index}

    def add(self, node: n.Node) -> bool:
        match node:
            case n.Assign(target=Var() as target, value=Var() | Const() as value, combine=""):
                if value not in self.computed and target not in self.computed:
                    self.values[target] = ops.substitute(value, self.values)
                    return True
            case n.Allocate():
                self.nodes += [zero_fill(node, self.names)] if node.zeroed else []
                return True
        written = {name for name in effects(node).writes if isinstance(name, Var)}
        if not (written | effects(node).rebinds).isdisjoint({*self.carried, *self.values}):
            return False
        if any(isinstance(inner, n.Bind) for inner in walk((node,))):
            return False
        [node] = substitute((node,), self.values)
        if isinstance(node, n.Check):
            self.conditions.append(node.condition)
            return not node.condition.loads and self.computed.isdisjoint(names_in(node.condition))
        self.computed |= written
        self.nodes.append(node)
        return not effects(node).may_leave

"""Keeps a row in the Unified Buffer from one sweep to the next, whenever it fits a tile.

A softmax then reads each input once, and has no temporary in global memory. Longer rows take the
kernel that streams them.
"""

from collections import Counter

from docc.analysis.accesses import accesses
from docc.passes.base import Context
from docc.passes.loops import duplicate, perfect_nest, rebuild_nest
from docc.sdfg import nodes as n
from docc.sdfg import ops
from docc.sdfg.device import Launch
from docc.sdfg.effects import effects, inputs
from docc.sdfg.expr import FALSE, TRUE, ZERO, Expr, Load, Var, const
from docc.sdfg.traverse import map_expressions, updated, walk
from docc.targets.ascend.kernel_printer import Kernel
from docc.targets.ascend.printer import AscendUnit
from docc.targets.ascend.values import UnsupportedError

_COLUMN = Var("<column>", ZERO.type)


def with_resident_rows(launch: Launch, unit: AscendUnit, context: Context) -> n.Node:
    [outermost] = launch.body
    assert isinstance(outermost, n.Map)
    levels = perfect_nest(outermost)[: launch.depth]
    body, changed = levels[-1].body, effects(launch).changes
    sweeps = [node for node in walk(body) if isinstance(node, n.Map)]
    if len(sweeps) < 2 or not all(isinstance(x, n.Assign) for s in sweeps for x in s.body):
        return launch
    width = sweeps[0].stop
    if width.loads or not width.variables.isdisjoint(changed | {x.index for x in levels}):
        return launch
    if not all(x in body and x.start is ZERO and x.stop is width for x in sweeps):
        return launch

    resident = _with_cached_inputs(_with_own_rows(body, sweeps), width, launch, context)
    if resident == body:
        return launch
    short = updated(launch, body=(rebuild_nest(levels, resident),))
    try:
        capacity = const(Kernel(unit, short).buffers.capacity)
    except UnsupportedError:
        return launch
    tiles = (
        updated(x, shape=(capacity,)) if isinstance(x, n.Allocate) and x.on_stack else x
        for x in resident
    )
    short = updated(launch, body=(rebuild_nest(levels, tuple(tiles)),))
    fits = ops.less_equal(width, capacity)
    if fits is TRUE or fits is FALSE:
        return short if fits is TRUE else launch
    context.did(launch, "a row that fits a tile stays in the Unified Buffer")
    private = changed.difference(r.target for r in outermost.reductions)
    private = frozenset(x for x in private if isinstance(x, Var)) | effects(launch).rebinds
    streaming = duplicate((launch,), private, context.names)
    return n.Branch(fits, (short,), streaming, position=launch.position)


def _with_own_rows(body: n.Body, sweeps: list[n.Map]) -> n.Body:
    """The temporaries of which each sweep touches only the element at its index."""
    columns = {(sweep.index,) for sweep in sweeps}
    elsewhere = {access.array for access in accesses(body) if access.subscripts not in columns}
    return tuple(
        updated(node, on_stack=True)
        if isinstance(node, n.Allocate) and node.array not in elsewhere
        else node
        for node in body
    )


def _with_cached_inputs(body: n.Body, width: Expr, launch: Launch, context: Context) -> n.Body:
    done = effects(launch)
    changed = context.aliasing.overlapping(done.changes)

    def streams(sweep: n.Map) -> dict[Expr, Load]:
        loads = (load for node in sweep.body for expr in inputs(node) for load in expr.loads)
        return {
            ops.substitute(load, {sweep.index: _COLUMN}): load
            for load in loads
            if sweep.index in load.variables
            and len(load.loads) == 1
            and changed.isdisjoint({load.array, *load.variables})
        }

    uses = Counter(row for node in body if isinstance(node, n.Map) for row in streams(node))
    cached: dict[Expr, n.Allocate] = {}
    nodes: list[n.Node] = []
    for node in body:
        if isinstance(node, n.Map):
            first, copies, at = [], dict[Expr, Expr](), node.position
            for row, load in streams(node).items():
                if uses[row] < 2:
                    continue
                if is_new := row not in cached:
                    array = context.names.array(f"{load.array}_row", load.type, [0])
                    cached[row] = n.Allocate(array, (width,), on_stack=True, position=at)
                    nodes.append(cached[row])
                copies[load] = copy = Load(cached[row].array, [node.index])
                first += [n.Assign(copy, load, position=at)] * is_new
            if copies:
                rest = map_expressions(node.body, lambda e, c=copies: ops.replace_parts(e, c))  # type: ignore[misc]
                node = updated(node, body=(*first, *rest))
        nodes.append(node)
    return tuple(nodes)

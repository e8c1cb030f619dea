"""Makes the outermost maps kernels.

A rectangular nest of maps becomes a grid, whose innermost index goes to neighbouring threads. If
the body has maps of its own, each point gets a team, and the sizes at run time choose whether that
is a thread, a warp or a block.
"""

import itertools
from collections.abc import Iterator
from functools import partial

from docc.analysis.accesses import accesses
from docc.analysis.aliasing import is_dense
from docc.analysis.cost import stride_penalty
from docc.passes.base import Context, with_body
from docc.passes.loops import rebuild_nest
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.device import BLOCK_SIZE, Atomic, Launch
from docc.sdfg.effects import body_effects, effects
from docc.sdfg.expr import ONE, ZERO, Expr, Load, Var, const, product
from docc.sdfg.traverse import bodies, map_bodies, rewrite_nodes, updated, walk
from docc.sdfg.types import Array
from docc.targets.device.footprints import lasting_extents
from docc.targets.device.host_work import report_host_work
from docc.targets.device.nests import FEWEST_SIDE_BY_SIDE, grid_and_body, is_short, too_small
from docc.targets.device.transfers import has_launch
from docc.targets.gpu.limits import obstacle, statement_obstacle
from docc.targets.gpu.teams import Teamwork, for_one_thread, unrolling

WARP, BLOCK = const(32), const(BLOCK_SIZE)
#: The points that keep a device busy with a thread each, and with a warp each.
_MANY_THREADS, _MANY_WARPS = 16384, 1024
#: The widths from which a block is better than a warp: always, and where warps are too few.
_WIDE, _FAIRLY_WIDE = 1024, 256
#: A warp's share of the shared memory of its block, in bytes.
_SCRATCH_OF_A_WARP = 4096
#: What stands in for a trip count that depends on data.
_GUESSED_WIDTH = 32
_FAR = 8
#: A launch takes long whatever its work, so a loop of them looks for Ctrl-C every 64 iterations.
_POLL_OF_LAUNCHES = n.Poll("iteration", const(1 << 16))


def form_kernels(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    reasons: dict[Var, str] = {}

    def offloaded(loop: n.Map, around: tuple[n.Node, ...]) -> Launch | None:
        if reason := obstacle(loop, context.scopes.private[loop]) or too_small(loop, around):
            context.declined(loop, f"the map is not a kernel: {reason}")
            reasons[loop.index] = reason
        return None if reason else as_kernel(loop, context)

    def visit(body: n.Body, around: tuple[n.Node, ...]) -> Iterator[n.Node]:
        for node in body:
            if isinstance(node, n.MatMul):
                yield Launch((node,), position=node.position)
            elif isinstance(node, n.Loop) and node.cold:
                yield node
            elif isinstance(node, n.Map) and (launch := offloaded(node, around)):
                yield launch
            else:
                inner = (*around, node) if isinstance(node, n.Loop | n.While) else around
                node = map_bodies(node, partial(visit, around=inner))
                launches = isinstance(node, n.Loop | n.While) and has_launch(node)
                yield updated(node, poll=_POLL_OF_LAUNCHES) if launches else node

    if context.in_helper:
        return sdfg
    body = tuple(visit(sdfg.body, ()))
    report_host_work(body, reasons, context)
    if not any(map(has_launch, body)):
        body = tuple(_lone_elements(body, context))
    return with_body(sdfg, body)


def _lone_elements(body: n.Body, context: Context) -> Iterator[n.Node]:
    """Operations on arrays of one element have no map left, but use the device all the same."""

    def is_store(node: n.Node) -> bool:
        stores = isinstance(node, n.Assign) and isinstance(node.target, Load)
        return stores and not statement_obstacle(node)

    for stores, run in itertools.groupby(body, is_store):
        nodes = tuple(run)
        if stores:
            at = nodes[0].position
            yield Launch(
                (n.Map(context.names.index(), ZERO, ONE, nodes, position=at),), 1, position=at
            )
        else:
            yield from nodes


def as_kernel(loop: n.Map, context: Context) -> Launch | None:
    nest, body = grid_and_body(loop, context)
    if all(is_short(level) for level in nest) and any(
        isinstance(node, n.Map) and not is_short(node) for node in walk(body)
    ):
        return None  # A few large kernels use more of the device than a few teams.

    body = rewrite_nodes(body, lambda node: [] if isinstance(node, n.Free) else None)
    teamwork = Teamwork(loop, context)
    if any(teamwork.spread_loops(body)):
        lanes = _team_size(nest, body, teamwork)
        body, unroll = teamwork.shared_out(body), 1
    else:
        lanes, body, unroll = ONE, for_one_thread(body), unrolling(body)
    binned = _binned(teamwork.only_accumulated, context)
    return Launch(
        rewrite_nodes((rebuild_nest(nest, body),), lambda node: _in_kernel(node, teamwork.atomic)),
        depth=len(nest),
        lanes=lanes,
        unroll=unroll,
        binned=tuple(binned),
        bin_counts=tuple(binned.values()),
        position=loop.position,
    )


def _team_size(nest: list[n.Map], body: n.Body, teamwork: Teamwork) -> Expr:
    spread = list(teamwork.spread_loops(body))
    points = product(level.stop - level.start for level in nest)
    width: Expr = ZERO
    for trips in dict.fromkeys(_widths(nest[0], nest[1:], body, spread)):
        width = ops.maximum(width, trips)
    scratch = sum(
        (product(x.shape) * x.array.type.size for x in walk(body) if isinstance(x, n.Allocate)),
        ZERO + 0,
    )
    alone = ops.less(width, FEWEST_SIDE_BY_SIDE)
    if is_coalesced(nest[-1].index, spread, body_effects(body).rebinds):
        alone = ops.any_of([alone, ops.less_equal(_MANY_THREADS, points)])
    crowded = ops.any_of([ops.less(points, _MANY_WARPS), ops.less(_SCRATCH_OF_A_WARP, scratch)])
    wide = ops.any_of(
        [
            ops.less_equal(_WIDE, width),
            ops.all_of([ops.less_equal(_FAIRLY_WIDE, width), crowded]),
        ]
    )
    return ops.select(alone, ONE, ops.select(wide, BLOCK, WARP))


def _widths(
    outermost: n.Map, levels: list[n.Map], body: n.Body, spread: list[n.Loop]
) -> Iterator[Expr]:
    """The typical trip count of each loop that goes to the lanes, as the host can compute it."""
    changed = effects(outermost).changes

    def visit(part: n.Body, around: tuple[n.Loop, ...]) -> Iterator[Expr]:
        for node in part:
            if isinstance(node, n.Loop) and node in spread:
                trips = node.stop - node.start
                for loop in reversed(around):
                    middle = loop.start + ops.floor_divide(loop.stop - 1 - loop.start, 2)
                    trips = ops.substitute(trips, {loop.index: middle})
                known = not trips.loads and changed.isdisjoint(trips.variables)
                yield trips if known else const(_GUESSED_WIDTH)
            else:
                for inner in bodies(node):
                    yield from visit(inner, (*around, node) if isinstance(node, n.Loop) else around)

    return visit(body, (outermost, *levels))


def is_coalesced(index: Var, loops: list[n.Loop], scratch: frozenset[Array]) -> bool:
    """Whether neighbouring points touch neighbouring elements in these loops."""
    found = [a for loop in loops for a in accesses((loop,)) if a.array not in scratch]
    return all(
        access.subscripts is not None
        and stride_penalty(index, Load(access.array, access.subscripts)) < _FAR
        for access in found
    ) and any(index in s.variables for access in found for s in access.subscripts or ())


def _in_kernel(node: n.Node, atomic: frozenset[Array]) -> list[n.Node] | None:
    if isinstance(node, n.Loop | n.While):
        return [updated(node, poll=None)]
    if isinstance(node, n.Assign) and isinstance(node.target, Load) and node.combine:
        if node.target.array in atomic:
            return [Atomic(node.target, node.value, node.combine, position=node.position)]
    return None


def _binned(arrays: frozenset[Array], context: Context) -> dict[Array, Expr]:
    """The size of each of these arrays that a block could hold a copy of."""
    extents = lasting_extents(context.sdfg) if arrays else {}
    parameters = {p.array: p for p in context.sdfg.parameters if isinstance(p, n.Parameter)}
    return {
        array: product(extents[array])
        for array in sorted(arrays, key=repr)
        if array in extents
        and array.type.size <= 8
        and (array not in parameters or is_dense(parameters[array]))
    }

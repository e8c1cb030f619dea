"""Sinks a map, a tile at a time, below the loops inside it.

That gives unit stride where the inner loops walk down columns, and independent work to overlap
where they are recurrences. Scalars that live across loops become one array element per iteration.
"""

from collections.abc import Iterator
from functools import partial

from docc.analysis.accesses import accesses
from docc.analysis.cost import stride_penalty
from docc.analysis.settling import settling_flag
from docc.passes.base import Context, Pass, with_body
from docc.passes.lanes import Lanes
from docc.passes.loops import duplicate, is_innermost
from docc.passes.schedule import hardware
from docc.passes.schedule.staging import with_staged_rows
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import Name, body_effects, effects, own_effects
from docc.sdfg.expr import FALSE, ZERO, Const, Expr, Load, Var, const, product
from docc.sdfg.names import Namer
from docc.sdfg.traverse import (
    map_bodies,
    walk,
)
from docc.sdfg.types import HANDLE, INT

#: Iterations in a tile, where they are neighbours in memory and where each has its own row.
_ADJACENT_TILE, _SCATTERED_TILE = 256, 8
_SMALLEST_TILE = 32
_STAGED_TILE, _LONGEST_ROW = 16, 2048
_FAR = 8


def sink_maps(threaded: bool) -> Pass:
    def sink_maps(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
        def visit(body: n.Body, shared: bool) -> Iterator[n.Node]:
            for node in body:
                changed = map_bodies(
                    node, partial(visit, shared=shared and not isinstance(node, n.Map))
                )
                sunk = changed is node and isinstance(node, n.Map) and _sunk(node, shared, context)
                yield from sunk or [changed]

        return with_body(sdfg, visit(sdfg.body, threaded))

    return sink_maps


def _sunk(loop: n.Map, shared: bool, context: Context) -> n.Body | None:
    if not can_sink(loop):
        return None
    private, names, at = context.scopes.private[loop], context.names, loop.position
    if not private.issuperset(effects(loop).rebinds):
        return None
    if size := _tile_size(loop):
        context.did(loop, f"runs innermost, in tiles of {size}")
        # The bits of a sum must not depend on the number of threads.
        shared &= all(reduction.target.type.kind in "biu" for reduction in loop.reductions)
        return tuple(_in_tiles(loop, private, size, shared, names))
    if not (found := with_staged_rows(loop, context)):
        return None
    staged, condition = found
    own = (product(node.shape) for node in staged.body if isinstance(node, n.Allocate))
    enough = ops.less_equal(2 * _STAGED_TILE, loop.stop - loop.start)
    fits = ops.all_of([condition, enough, *(ops.less_equal(size, _LONGEST_ROW) for size in own)])
    if fits is FALSE:
        return None
    context.did(loop, f"runs innermost, on copies of {_STAGED_TILE} rows, where there are enough")
    tiles = tuple(_in_tiles(staged, private, _STAGED_TILE, False, names))
    return (n.Branch(fits, tiles, duplicate((loop,), private, names), position=at),)


def can_sink(loop: n.Map) -> bool:
    if is_innermost(loop) or not all(isinstance(r.target, Var) for r in loop.reductions):
        return False
    # Adding up across the lanes is slow for floats, unless it happens once for a tile.
    inside = body_effects(node for node in loop.body if isinstance(node, n.Loop)).writes
    if any(r.target in inside and r.target.type.kind not in "iu" for r in loop.reductions):
        return False
    varying = {loop.index, *effects(loop).writes}
    for node in walk(loop.body):
        if isinstance(node, n.Loop) or (isinstance(node, n.Allocate) and node in loop.body):
            if not varying.isdisjoint(own_effects(node).reads):
                return False
        elif not isinstance(node, n.Assign | n.Branch) or any(
            isinstance(x, n.Loop) for x in walk((node,))
        ):
            return False
    return all(name.type is not HANDLE for name in varying)


def would_sink(loop: n.Map) -> bool:
    return can_sink(loop) and _tile_size(loop) is not None


def _tile_size(loop: n.Map) -> int | None:
    scratch = effects(loop).rebinds
    now = after = 0
    is_recurrence = reduces = crosses = settles = False
    for inner in walk(loop.body):
        if isinstance(inner, n.Loop) and is_innermost(inner):
            found = [a for a in accesses(inner.body) if a.array not in scratch]
            elements = {Load(a.array, a.subscripts) for a in found if a.subscripts is not None}
            now += sum(stride_penalty(inner.index, element) >= _FAR for element in elements)
            after += sum(_is_far(loop.index, element) for element in elements)
            crosses |= any(_is_far(inner.index, e) and not _is_far(loop.index, e) for e in elements)
            is_recurrence |= not isinstance(inner, n.Map)
            settles |= settling_flag(inner, ()) is not None
            reduces |= isinstance(inner, n.Map) and bool(inner.reductions)
    # With neighbouring iterations in the lanes, a sum needs no adding up across them.
    if not scratch and (after < now or ((is_recurrence or reduces) and not after)):
        return _SMALLEST_TILE if settles else _ADJACENT_TILE  # A tile runs until all of it settles.
    if is_recurrence and not after:  # Its scratch should stay in the cache.
        return _SMALLEST_TILE
    transposes = crosses and after and not reduces
    return _SCATTERED_TILE if is_recurrence or transposes else None


def _is_far(index: Var, element: Load) -> bool:
    return stride_penalty(index, element) >= _FAR


def _in_tiles(
    loop: n.Map, private: frozenset[Name], size: int, shared: bool, names: Namer
) -> Iterator[n.Node]:
    """With `shared`, tiles shrink so that each thread gets as many."""
    at, trips = loop.position, ops.maximum(loop.stop - loop.start, 0)
    tile, width = names.index("tile"), names.variable("width", INT, (0, size))
    step: Expr = const(size)
    if shared and size > _SMALLEST_TILE and not isinstance(trips, Const):
        share, step = names.index("share"), names.variable("tile_size", INT, (1, size))
        even = ops.ceil_divide(share, ops.ceil_divide(share, size))
        yield n.Assign(share, ops.maximum(hardware.per_thread(trips), 1), position=at)
        yield n.Assign(step, ops.ceil_divide(even, _SMALLEST_TILE) * _SMALLEST_TILE, position=at)
    lanes = Lanes(loop.index, loop.body, private, size, names, at)
    steps = (
        n.Assign(width, ops.minimum(trips - tile * step, step), position=at),
        *lanes.code(loop.start + tile * step, width),
    )
    yield n.Map(
        tile, ZERO, ops.ceil_divide(trips, step), steps, reductions=loop.reductions, position=at
    )

"""Sinks a map, a tile at a time, below the loops inside it.

That gives unit stride where the inner loops walk down columns, and independent work to overlap
where they are recurrences. Scalars that live across loops become one array element per iteration.
"""

import itertools
from collections import Counter
from collections.abc import Iterator
from functools import partial

from docc.analysis.accesses import accesses
from docc.analysis.cost import stride_penalty
from docc.passes.base import Context, Pass, with_body
from docc.passes.loops import is_innermost
from docc.passes.schedule import hardware
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import Name, body_effects, effects, own_effects
from docc.sdfg.expr import ZERO, Const, Expr, Load, Var, const
from docc.sdfg.traverse import (
    map_bodies,
    map_expressions,
    map_loads,
    rewrite_nodes,
    substitute,
    updated,
    walk,
)
from docc.sdfg.types import HANDLE

#: Iterations in a tile, where they are neighbours in memory and where each has its own row.
_ADJACENT_TILE, _SCATTERED_TILE = 256, 8
_SMALLEST_TILE = 32
_FAR = 8


def sink_maps(threaded: bool) -> Pass:
    def sink_maps(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
        def visit(body: n.Body, shared: bool) -> Iterator[n.Node]:
            for node in body:
                changed = map_bodies(
                    node, partial(visit, shared=shared and not isinstance(node, n.Map))
                )
                if changed is node and isinstance(node, n.Map) and can_sink(node):
                    own = context.scopes.private[node].issuperset(effects(node).rebinds)
                    if own and (size := _tile_size(node)):
                        context.did(node, f"runs innermost, in tiles of {size}")
                        yield from _Sinking(node, size, context).tiled(shared)
                        continue
                yield changed

        return with_body(sdfg, visit(sdfg.body, threaded))

    return sink_maps


def can_sink(loop: n.Map) -> bool:
    if loop.reductions or is_innermost(loop):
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
    is_recurrence = reduces = crosses = False
    for inner in walk(loop.body):
        if isinstance(inner, n.Loop) and is_innermost(inner):
            found = [a for a in accesses(inner.body) if a.array not in scratch]
            elements = {Load(a.array, a.subscripts) for a in found if a.subscripts is not None}
            now += sum(stride_penalty(inner.index, element) >= _FAR for element in elements)
            after += sum(_is_far(loop.index, element) for element in elements)
            crosses |= any(_is_far(inner.index, e) and not _is_far(loop.index, e) for e in elements)
            is_recurrence |= not isinstance(inner, n.Map)
            reduces |= isinstance(inner, n.Map) and bool(inner.reductions)
    # With neighbouring iterations in the lanes, a sum needs no adding up across them.
    if not scratch and (after < now or ((is_recurrence or reduces) and not after)):
        return _ADJACENT_TILE
    transposes = crosses and after and not reduces
    return _SCATTERED_TILE if is_recurrence or transposes else None


def _is_far(index: Var, element: Load) -> bool:
    return stride_penalty(index, element) >= _FAR


def _runs(body: n.Body) -> Iterator[n.Body | n.Loop]:
    for is_loop, run in itertools.groupby(body, lambda node: isinstance(node, n.Loop)):
        nodes = tuple(run)
        yield from (node for node in nodes if isinstance(node, n.Loop)) if is_loop else [nodes]


def _all_runs(body: n.Body) -> Iterator[n.Body]:
    for run in _runs(body):
        yield from _all_runs(run.body) if isinstance(run, n.Loop) else [run]


class _Sinking:
    def __init__(self, loop: n.Map, size: int, context: Context) -> None:
        self.loop, self.size, self.names = loop, size, context.names
        self.tile = self.names.index("tile")
        self.step: Expr = const(size)
        self.width = self.names.variable("width", loop.index.type, (0, size))
        #: Each iteration's own arrays, with an axis for the iterations of a tile.
        self.scratch = {a: updated(a, order=(*a.order, a.rank)) for a in effects(loop).rebinds}
        runs: Counter[Name] = Counter(
            name for run in _all_runs(loop.body) for name in body_effects(run).mentions
        )
        lasting = sorted(
            (name for name in context.scopes.private[loop] if runs[name] > 1), key=repr
        )
        self.arrays = {
            v: self.names.array(f"{v}_tile", v.type.strong, [0])
            for v in lasting
            if isinstance(v, Var)
        }

    def tiled(self, shared: bool) -> Iterator[n.Node]:
        """With `shared`, tiles shrink so that each thread gets as many."""
        loop, at, size = self.loop, self.loop.position, const(self.size)
        trips = ops.maximum(loop.stop - loop.start, 0)
        if shared and self.size > _SMALLEST_TILE and not isinstance(trips, Const):
            share = self.names.index("share")
            yield n.Assign(share, ops.maximum(hardware.per_thread(trips), 1), position=at)
            even = ops.ceil_divide(share, ops.ceil_divide(share, self.size))
            self.step = self.names.variable("tile_size", loop.index.type, (1, self.size))
            rounded = ops.ceil_divide(even, _SMALLEST_TILE) * _SMALLEST_TILE
            yield n.Assign(self.step, rounded, position=at)
        allocations = [node for node in loop.body if isinstance(node, n.Allocate)]
        steps = (
            n.Assign(
                self.width, ops.minimum(trips - self.tile * self.step, self.step), position=at
            ),
            *(n.Allocate(array, (size,), position=at) for array in self.arrays.values()),
            *(updated(a, array=self.scratch[a.array], shape=(*a.shape, size)) for a in allocations),
            *self.sunk(tuple(node for node in loop.body if node not in allocations)),
        )
        yield n.Map(self.tile, ZERO, ops.ceil_divide(trips, self.step), steps, position=at)

    def sunk(self, body: n.Body) -> Iterator[n.Node]:
        for run in _runs(body):
            if isinstance(run, n.Loop):
                inner = map_bodies(run, self.sunk)
                if isinstance(inner, n.Map):
                    inner = updated(inner, reductions=tuple(map(self.widened, inner.reductions)))
                yield inner
                continue
            lane = self.names.variable("lane", self.width.type, (0, self.size - 1))
            moved = substitute(
                run, {self.loop.index: self.loop.start + self.tile * self.step + lane}
            )
            yield n.Map(
                lane, ZERO, self.width, self.expanded(moved, lane), position=run[0].position
            )

    def widened(self, reduction: n.Reduction) -> n.Reduction:
        target = reduction.target
        if isinstance(target, Var):
            return n.Reduction(self.arrays[target], reduction.combine)
        array = target.array if isinstance(target, Load) else target
        return n.Reduction(self.scratch.get(array, array), reduction.combine)

    def expanded(self, run: n.Body, lane: Var) -> n.Body:
        def store(node: n.Node) -> list[n.Node] | None:
            if (
                isinstance(node, n.Assign)
                and isinstance(node.target, Var)
                and node.target in self.arrays
            ):
                element = Load(self.arrays[node.target], [lane])
                return [updated(node, target=element, value=ops.cast(node.value, element.type))]
            return None

        elements: dict[Var, Expr] = {
            v: ops.cast(Load(array, [lane]), v.type) for v, array in self.arrays.items()
        }

        def in_lane(load: Load) -> Load:
            wider = self.scratch.get(load.array)
            return load if wider is None else Load(wider, (*load.args, lane))

        def expand(expr: Expr) -> Expr:
            return ops.substitute(map_loads(expr, in_lane), elements)

        return map_expressions(rewrite_nodes(run, store), expand)

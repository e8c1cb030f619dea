"""Runs several steps of a time loop on one band of rows before going on to the next.

Each thread takes a band, and does all of those steps that it can without its neighbours: a
trapezoid that narrows with each step. It moves a front through the band, so that a row goes
through all the steps while it is in the cache. A second phase fills in the triangles between the
bands, and on a periodic grid the one across its ends. Nothing is computed twice, and the threads
meet twice for all the steps.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import combinations

from docc.analysis import rows
from docc.analysis.cost import trip_count, work
from docc.analysis.speculation import small
from docc.passes.base import Context, Pass, with_body
from docc.passes.loops import duplicate
from docc.passes.schedule import hardware, threads
from docc.passes.schedule.periods import Period, period_of
from docc.passes.schedule.time_stages import Stage, Staging, staging_of
from docc.passes.schedule.time_strips import Columns, Strip, columns_of
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import body_effects, effects
from docc.sdfg.expr import ONE, ZERO, Const, Expr, Var, const
from docc.sdfg.traverse import map_bodies, substitute, updated, walk
from docc.sdfg.types import INT, Array

_FEWEST_PERIODS = 2
_MOST_PERIODS = 4096
_MOST_STATEMENTS = 96
#: How many periods the nearest caches must hold the rows of, to be the one that is aimed at.
_PERIODS_IN_CACHE = (16, 3)
#: How many times as wide as its triangle a band is, at least.
_BAND_TO_TRIANGLE = 4
#: Planes are cut into strips until the last cache holds those of so many periods.
_PERIODS_IN_STRIPS = 4
_NARROWEST_STRIP = 16


def tile_time(threaded: bool) -> Pass:
    def tile_time(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
        def visit(body: n.Body) -> Iterator[n.Node]:
            for node in body:
                changed = node if isinstance(node, n.Map) else map_bodies(node, visit)
                tiled = changed is node and _is_time_loop(node) and _tiled(node, threaded, context)
                yield from tiled or [changed]

        return with_body(sdfg, visit(sdfg.body))

    return tile_time


def _is_time_loop(node: n.Node) -> bool:
    if not isinstance(node, n.Loop) or isinstance(node, n.Map) or node.cold:
        return False
    trips = trip_count(node)
    return (
        node.step is ONE
        and not (isinstance(trips, Const) and trips.value < 2 * _FEWEST_PERIODS)
        and any(isinstance(inner, n.Map) for inner in node.body)
        and sum(isinstance(inner, n.Assign) for inner in walk(node.body)) <= _MOST_STATEMENTS
    )


def _tiled(loop: n.Node, threaded: bool, context: Context) -> n.Body | None:
    assert isinstance(loop, n.Loop)
    period = period_of(loop, context)
    if period is None:
        return None
    done, aliasing = body_effects(period.body), context.aliasing
    arrays = {name for name in done.mentions if isinstance(name, Array)} - done.rebinds
    changed = arrays & done.writes
    if not all(map(aliasing.has_distinct_elements, changed)) or any(
        aliasing.may_alias(*pair) for pair in combinations(arrays, 2) if changed & set(pair)
    ):
        return None
    scalars = [node for node in period.body if _names_a_scalar(node, changed)]
    varying = {loop.index, *done.changes}
    rest = tuple(node for node in period.body if node not in scalars)
    for node in rest:
        others = body_effects(other for other in period.body if other is not node)
        if not others.mentions.isdisjoint(effects(node).changes - changed):
            return None
    # The scalars move ahead of the stages, so each must have one value.
    if len(body_effects(scalars).writes) != len(scalars):
        return None
    staging = staging_of(rest, changed, varying, context.names)
    # Where no row needs another, the map has been lifted out of the loop if that pays.
    if staging is None or not staging.slope:
        return None
    if all(isinstance(trip_count(stage.sweep), Const) for stage in staging.stages if stage.sweep):
        return None
    context.did(loop, "runs several steps at a time on bands of rows, when there is enough work")
    columns = columns_of(staging.stages, changed, varying, context.names)
    return _Tiling(loop, period, scalars, staging, columns, threaded, context).code()


def _names_a_scalar(node: n.Node, changed: set[Array]) -> bool:
    """Whether any band can work a value out for itself."""
    return (
        isinstance(node, n.Assign)
        and isinstance(node.target, Var)
        and effects(node).reads.isdisjoint({*changed, node.target})
    )


class _Tiling:
    def __init__(
        self,
        loop: n.Loop,
        period: Period,
        scalars: Sequence[n.Node],
        staging: Staging,
        columns: Columns | None,
        threaded: bool,
        context: Context,
    ) -> None:
        self.loop, self.period, self.scalars = loop, period, scalars
        self.threaded, self.context, self.at = threaded, context, loop.position
        self.stages, self.ring, self.slope = staging.stages, staging.ring, staging.slope
        self.left, self.right, self.columns = staging.left, staging.right, columns
        self.sweeps = [stage.sweep for stage in self.stages if stage.sweep]
        self.next = context.names.variable(f"next_{loop.index.name}", INT)

    def let(self, body: list[n.Node], name: str, value: Expr, least: int | None = None) -> Var:
        bounds = None if least is None else (least, INT.limits[1])
        variable = self.context.names.variable(name, INT, bounds)
        value = value if least is None else ops.maximum(value, least)
        body.append(n.Assign(variable, value, position=self.at))
        return variable

    def for_each(self, index: Var, count: Expr, body: Sequence[n.Node]) -> n.Loop:
        return n.Loop(index, ZERO, count, tuple(body), position=self.at)

    def code(self) -> n.Body:
        """The tiles do what they can, and the loop itself does the rest."""
        loop, at = self.loop, self.at
        start = n.Assign(self.next, loop.start, position=at)
        tiles = duplicate(
            tuple(self.tiles()), {a.array for a in self.period.allocations}, self.context.names
        )
        wanted = ops.all_of([ops.less(self.next, loop.stop), *self.period.conditions])
        if not self.period.warm_up:
            return start, n.Branch(wanted, tiles, position=at), updated(loop, start=self.next)
        part, body = self.context.names.index("part"), list[n.Node]()
        is_first = ops.equal(part, 0)
        warm = ops.minimum(loop.start + self.period.warm_up, loop.stop)
        stop = self.let(body, "stop", ops.select(is_first, warm, loop.stop))
        body += [
            updated(loop, start=self.next, stop=stop),
            n.Assign(self.next, stop, position=at),
            n.Branch(ops.all_of([is_first, wanted]), tiles, position=at),
        ]
        return start, self.for_each(part, const(2), body)

    def tiles(self) -> list[n.Node]:
        loop, length, body = self.loop, self.period.length, list[n.Node]()
        varying = {loop.index, *body_effects(self.period.body).changes}
        low = reduce(ops.minimum, dict.fromkeys(sweep.start for sweep in self.sweeps))
        high = reduce(ops.maximum, dict.fromkeys(sweep.stop for sweep in self.sweeps))
        first, last = self.let(body, "first_row", low), self.let(body, "last_row", high)
        periods = self.let(body, "periods", ops.floor_divide(loop.stop - self.next, length))
        size = self.let(body, "row_bytes", rows.row_bytes(self.sweeps, varying), 1)
        strip = self.strip(body, self.columns, size) if self.columns else None
        part = size
        if strip:
            part = self.let(body, "strip_bytes", ops.floor_divide(size, strip.count), 1)
        cached = self.let(body, "cached_rows", self.cached_rows(part), 0)
        most = ops.minimum(periods, _MOST_PERIODS)
        most = ops.minimum(most, ops.floor_divide(cached, 2 * max(self.right.slope, 1)))
        if self.threaded or self.ring is not None:
            band = self.let(body, "band", self.narrowest_band(last - first))
            free = band - self.left.after(ZERO) - self.right.after(ZERO) - self.reach()
            most = ops.minimum(most, ops.floor_divide(band, _BAND_TO_TRIANGLE * self.slope))
            most = ops.minimum(most, ops.floor_divide(free, self.slope))
        height = self.let(body, "height", most, 0)

        total = sum(map(work, self.sweeps), const(0))
        total = ops.substitute(total, {v: ONE for v in total.variables if v in varying})
        # Without threads, what fits the second cache is fast already.
        enough = (
            ops.less_equal(threads.THREAD_THRESHOLD, total * height)
            if self.threaded
            else ops.less(hardware.CACHE_BYTES[1], size * (last - first))
        )
        inside = [
            ops.less_equal(*pair)
            for row in (stage.position for stage in self.stages if not stage.sweep)
            for pair in ((first - rows.FARTHEST_ROW, row), (row, last + rows.FARTHEST_ROW))
        ]
        wanted = [ops.less(first, last), ops.less_equal(_FEWEST_PERIODS, periods)]
        wanted += [ops.less(0, height), enough, *inside]
        # The front passes every row, also those between sweeps that lie far apart.
        swept = sum((ops.maximum(trip_count(sweep), 0) for sweep in self.sweeps), const(0))
        wanted += [*small(first), *small(last), ops.less_equal(last - first, 2 * swept)]
        margin = rows.FARTHEST_ROW + 1 if inside else 0
        if self.ring is not None:
            # The bands and the last triangle must reach every row within two turns.
            needed = last - first + 2 * margin + self.left.after(height)
            wanted += [*small(self.ring), ops.less_equal(self.ring, 2 * swept)]
            wanted.append(ops.less_equal(needed, 2 * self.ring))
        tiled = (
            *self.period.allocations,
            *self.blocks(first - margin, last + margin, periods, height, cached, strip),
            n.Assign(self.next, self.next + periods * length, position=self.at),
        )
        return [*body, n.Branch(ops.all_of(wanted), tiled, position=self.at)]

    def strip(self, body: list[n.Node], columns: Columns, size: Var) -> Strip:
        held = 2 * _PERIODS_IN_STRIPS * max(self.right.slope, 1)
        wanted = ops.ceil_divide(size, max(hardware.CACHE_BYTES[-1] // 2 // held, 1))
        extent = self.let(body, "columns", columns.extent, 1)
        most = ops.floor_divide(extent, _NARROWEST_STRIP)
        count = self.let(body, "strips", ops.minimum(wanted, most), 1)
        width = self.let(body, "strip_columns", ops.ceil_divide(extent, count), 1)
        return Strip(self.context.names.index("strip"), count, width)

    def bands_on(self, ring: Expr) -> Expr:
        if not self.threaded:
            return ONE
        return ops.maximum(ops.ceil_divide(ring, ops.maximum(hardware.per_thread(ring), 1)), 1)

    def narrowest_band(self, count: Expr) -> Expr:
        if self.ring is None:
            return hardware.per_thread(count)
        return ops.floor_divide(self.ring, self.bands_on(self.ring))

    def reach(self) -> int:
        """The gap that keeps two triangles apart."""
        offsets = [touch.offset for stage in self.stages for touch in stage.touches]
        return max(offsets) - min(offsets)

    def cached_rows(self, size: Var) -> Expr:
        """How many rows half of the nearest cache holds that is large enough."""
        *near, result = (ops.floor_divide(cache // 2, size) for cache in hardware.CACHE_BYTES)
        for held, periods in reversed(list(zip(near, _PERIODS_IN_CACHE, strict=True))):
            needed = 2 * periods * max(self.right.slope, 1)
            result = ops.select(ops.less_equal(needed, held), held, result)
        return result

    def blocks(
        self, low: Expr, high: Expr, periods: Var, height: Var, cached: Var, strip: Strip | None
    ) -> list[n.Node]:
        names, body = self.context.names, list[n.Node]()
        stride = self.let(body, "front_rows", ops.floor_divide(cached, 2), 1)
        block, phase, band = names.index("block"), names.index("phase"), names.index("band")
        in_block: list[n.Node] = []
        steps = self.let(in_block, "steps", ops.minimum(height, periods - block * height), 0)
        time = self.next + block * height * self.period.length
        if self.ring is None:
            # The outer bands reach past the rows, so that they leave no triangle there.
            origin = self.let(body, "origin", low - self.left.after(height - 1))
            extent = self.let(body, "extent", high + self.right.after(height - 1) - origin, 1)
            share = hardware.per_thread(extent) if self.threaded else extent
            width = self.let(body, "width", share, 1)
            count = ops.ceil_divide(extent, width) - phase
            ends = [origin + (band + side) * width for side in (0, 1)]
        else:
            count = self.let(body, "bands", self.bands_on(self.ring), 1)
            origin = self.let(body, "origin", high - self.ring)
            ends = [origin + ops.floor_divide((band + s) * self.ring, count) for s in (0, 1)]
        one = tuple(self.band(ends[0], ends[1], phase, stride, time, steps, strip))
        if self.threaded:
            shared = n.Threads(ops.less(1, count))
            bands = n.Map(band, ZERO, count, one, threads=shared, position=self.at)
            in_block.append(self.for_each(phase, const(2), [bands]))
        elif self.ring is not None:
            in_block.append(self.for_each(phase, const(2), substitute(one, {band: ZERO})))
        else:
            in_block += substitute(one, {band: ZERO, phase: ZERO})
        return [*body, self.for_each(block, ops.ceil_divide(periods, height), in_block)]

    def band(
        self,
        first: Expr,
        edge: Expr,
        phase: Expr,
        stride: Var,
        time: Expr,
        steps: Var,
        strip: Strip | None,
    ) -> list[n.Node]:
        """The trapezoid that ends at an edge, or in the second phase the triangle around it."""
        names, body, is_first = self.context.names, list[n.Node](), ops.equal(phase, 0)
        edge = self.let(body, "edge", edge)
        span = self.left.after(steps - 1) + self.right.after(steps - 1)
        begin = self.let(body, "begin_row", ops.select(is_first, first, edge))
        end = self.let(body, "end_row", ops.select(is_first, edge, edge + span))
        wall = self.let(body, "wall", ops.select(is_first, begin, begin - span))
        front, step, in_front = names.index("front"), names.index("step"), list[n.Node]()
        behind = self.let(in_front, "behind", begin + front * stride)
        ahead = self.let(in_front, "ahead", ops.minimum(behind + stride, end))

        clipped: list[n.Node] = []
        each_row = [stage.row for stage in self.stages]
        if self.columns and strip:
            each_row = self.columns.within(strip, step)
        lags = zip(self.left.lags, self.right.lags, strict=True)
        for stage, row, (left, right) in zip(self.stages, each_row, lags, strict=True):
            inset, lag = step * self.left.slope + left, step * self.right.slope + right
            start = ops.maximum(behind - lag, wall + inset)
            stop = ops.minimum(ahead - lag, edge + inset)
            clipped.append(self.between(stage, row, start, stop))
        index = self.loop.index
        now = names.variable(index.name, INT, index.range)
        in_step = (
            n.Assign(now, time + step * self.period.length, position=self.at),
            *substitute((*self.scalars, *clipped), {index: now}),
        )
        in_front.append(self.for_each(step, steps, in_step))
        fronts = self.for_each(front, ops.ceil_divide(end - begin, stride), in_front)
        return [*body, self.for_each(strip.number, strip.count, [fronts]) if strip else fronts]

    def between(self, stage: Stage, row: n.Body, start: Expr, stop: Expr) -> n.Node:
        """The part of a stage whose positions lie in a range, which may pass the end of a ring."""
        turn, at = self.context.names.index("turn"), stage.node.position
        if self.ring is not None:
            start, stop = start - turn * self.ring, stop - turn * self.ring
        part: n.Node
        if sweep := stage.sweep:
            start, stop = ops.maximum(start, sweep.start), ops.minimum(stop, sweep.stop)
            part = updated(sweep, start=start, stop=stop, body=row)
        else:
            here = [ops.less_equal(start, stage.position), ops.less(stage.position, stop)]
            part = n.Branch(ops.all_of(here), row, position=at)
        return part if self.ring is None else self.for_each(turn, const(2), [part])

"""Cuts the planes of a grid into strips of columns, where too few whole planes fit in the cache.

A band of a tiled time loop is then run for one strip after another. A strip moves back with each
step, as the front of rows does, so it needs nothing from a later strip.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import permutations

from docc.analysis.cost import trip_count
from docc.passes.schedule.time_stages import Edge, Reader, Stage
from docc.sdfg import nodes as n
from docc.sdfg import ops
from docc.sdfg.effects import Name, effects
from docc.sdfg.expr import Expr, Var
from docc.sdfg.names import Namer
from docc.sdfg.traverse import updated
from docc.sdfg.types import MAX_EXTENT, Array


@dataclass(frozen=True)
class Strip:
    """One of `count`. The first and the last reach as far out as any stage does."""

    number: Var
    count: Expr
    width: Expr

    def part_of(self, stage: Stage, lag: Expr) -> n.Node:
        is_first, is_last = ops.equal(self.number, 0), ops.equal(self.number, self.count - 1)
        start, stop = ((self.number + side) * self.width - lag for side in (0, 1))
        if sweep := stage.sweep:
            start = ops.select(is_first, sweep.start, ops.maximum(start, sweep.start))
            stop = ops.select(is_last, sweep.stop, ops.minimum(stop, sweep.stop))
            return updated(sweep, start=start, stop=stop)
        after = ops.any_of([is_first, ops.less_equal(start, stage.position)])
        before = ops.any_of([is_last, ops.less(stage.position, stop)])
        return n.Branch(ops.all_of([after, before]), (stage.node,), position=stage.node.position)


@dataclass(frozen=True)
class Columns:
    """For each stage over rows, its stages over the columns of a row."""

    groups: Sequence[Sequence[Stage]]
    edge: Edge

    @property
    def extent(self) -> Expr:
        sweeps = (stage.sweep for group in self.groups for stage in group if stage.sweep)
        longest = reduce(ops.maximum, dict.fromkeys(map(trip_count, sweeps)))
        return ops.minimum(longest, MAX_EXTENT)

    def within(self, strip: Strip, step: Expr) -> list[n.Body]:
        """For each stage over rows, what the strip holds of a row in a step."""
        lags = (step * self.edge.slope + lag for lag in self.edge.lags)
        return [tuple(strip.part_of(stage, next(lags)) for stage in group) for group in self.groups]


def columns_of(
    stages: Sequence[Stage], changed: set[Array], varying: Collection[Name], names: Namer
) -> Columns | None:
    """Not for a flat grid, whose columns are what the vectors run along."""
    if any(array.rank < 3 for array in changed):
        return None
    groups = []
    for stage in stages:
        for one, other in permutations(map(effects, stage.row), 2):
            if not other.mentions.isdisjoint(one.changes - changed):
                return None
        moving = {*varying, stage.sweep.index} if stage.sweep else varying
        if (group := Reader(changed, moving, None, names, depth=1).all_stages(stage.row)) is None:
            return None
        groups.append(group)
    flat = [stage for group in groups for stage in group]
    return Columns(groups, Edge.of(flat, 1)) if any(stage.sweep for stage in flat) else None

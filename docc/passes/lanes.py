"""Turning a loop inside out: its iterations become the lanes of maps below its inner loops."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterator

from docc.analysis.settling import settling_flag
from docc.errors import Position
from docc.passes.expand.to_maps import nest
from docc.passes.simplify.share import always_evaluated
from docc.sdfg import nodes as n
from docc.sdfg import ops
from docc.sdfg.effects import Name, body_effects, effects, inputs, names_in, outputs
from docc.sdfg.expr import ZERO, Expr, Load, Var, const
from docc.sdfg.names import Namer
from docc.sdfg.traverse import (
    map_bodies,
    map_expressions,
    map_loads,
    rewrite_nodes,
    substitute,
    updated,
    walk,
)
from docc.sdfg.types import INT, INT64

_MOST_IN_REGISTERS = 16


def _chooses_a_load(value: Expr) -> bool:
    return not always_evaluated(value).issuperset(value.loads)


def _runs(body: n.Body) -> Iterator[n.Body | n.Loop]:
    for is_loop, run in itertools.groupby(body, lambda node: isinstance(node, n.Loop)):
        nodes = tuple(run)
        yield from (node for node in nodes if isinstance(node, n.Loop)) if is_loop else [nodes]


def _all_runs(body: n.Body) -> Iterator[n.Body]:
    for run in _runs(body):
        yield from _all_runs(run.body) if isinstance(run, n.Loop) else [run]


class Lanes:
    """Runs a body for up to `size` values of an index in step. The bounds of its loops must be the
    same for all. A `private` scalar that lives across loops becomes an element for each lane."""

    def __init__(
        self,
        index: Var,
        body: n.Body,
        private: Collection[Name],
        size: int,
        names: Namer,
        at: Position,
    ) -> None:
        self.index, self.body, self.size, self.names, self.at = index, body, size, names, at
        self.private = private
        #: Each iteration's own arrays, with an axis for the lanes.
        self.scratch = {a: updated(a, order=(*a.order, a.rank)) for a in body_effects(body).rebinds}
        runs = Counter(name for run in _all_runs(body) for name in body_effects(run).mentions)
        lasting = sorted((name for name in private if runs[name] > 1), key=repr)
        self.arrays = {
            v: names.array(f"{v}_tile", v.type.strong, [0]) for v in lasting if isinstance(v, Var)
        }

    def code(self, first: Expr, width: Expr) -> Iterator[n.Node]:
        size = const(self.size)
        runs = () if width is size else filter(self.may_run_spare_lanes, _all_runs(self.body))
        in_spare_lanes = body_effects(node for run in runs for node in run).mentions
        allocations = [node for node in self.body if isinstance(node, n.Allocate)]
        for variable, array in self.arrays.items():
            yield n.Allocate(array, (size,), variable in in_spare_lanes, position=self.at)
        for node in allocations:
            # A few long rows must not take the memory of a wide tile.
            shape = *node.shape, width if self.size > _MOST_IN_REGISTERS else size
            yield updated(node, array=self.scratch[node.array], shape=shape)
            if node.array in in_spare_lanes and not node.zeroed:
                yield self.spare_lanes_cleared(node, width)
        yield from self.sunk(tuple(x for x in self.body if x not in allocations), first, width)

    def spare_lanes_cleared(self, scratch: n.Allocate, width: Expr) -> n.Node:
        """Full tiles skip this, as the body may use very little of a large array."""
        array, lane, at = self.scratch[scratch.array], self.lane(), self.at
        axes = [n.Axis(self.names.index(), extent) for extent in scratch.shape]
        element = Load(array, [*(axis.index for axis in axes), lane])
        clear = n.Assign(element, ops.number(0, array.type), position=at)
        spare = n.Loop(lane, width, const(self.size), (clear,), position=at)
        everywhere = nest(axes, (spare,), scratch, in_order=True)
        return n.Branch(ops.less(width, self.size), everywhere, position=at)

    def lane(self) -> Var:
        return self.names.variable("lane", INT, (0, self.size - 1))

    def sunk(self, body: n.Body, first: Expr, width: Expr) -> Iterator[n.Node]:
        for run in _runs(body):
            if not isinstance(run, n.Loop):
                lane = self.lane()
                moved = self.expanded(substitute(run, {self.index: first + lane}), lane)
                count = const(self.size) if self.may_run_spare_lanes(run) else width
                sums = self.shared_sums(run)
                yield n.Map(lane, ZERO, count, moved, reductions=sums, position=run[0].position)
            elif (flag := settling_flag(run, self.arrays)) is not None:
                yield self.until_settled(run, flag, first, width)
            else:
                inner = map_bodies(run, lambda inside: self.sunk(inside, first, width))
                yield self.around_lanes(run, inner) if isinstance(run, n.Map) else inner

    def shared_sums(self, run: n.Body) -> tuple[n.Reduction, ...]:
        """What all the lanes accumulate into."""
        stores = (node for node in walk(run) if isinstance(node, n.Assign) and node.combine)
        shared = (x for x in stores if isinstance(x.target, Var) and x.target not in self.private)
        return tuple(dict.fromkeys(n.Reduction(node.target, node.combine) for node in shared))

    def may_run_spare_lanes(self, run: n.Body) -> bool:
        """A fixed number of lanes stays in registers. Spare ones may only work on their own."""
        done, own = body_effects(run), {*self.private, *self.scratch}
        loads = (
            load
            for node in walk(run)
            for part in (*inputs(node), *outputs(node))
            if isinstance(part, Expr)
            for load in part.loads
        )
        return (
            self.size <= _MOST_IN_REGISTERS
            and done.writes <= own
            and self.index not in done.reads
            and all(own.isdisjoint(names_in(place)) for load in loads for place in load.args)
            and all(isinstance(node, n.Assign) and not _chooses_a_load(node.value) for node in run)
        )

    def around_lanes(self, loop: n.Map, sunk: n.Loop) -> n.Loop:
        """A scalar that each iteration had to itself may now be an array that all of them share."""
        if (effects(loop).writes & self.arrays.keys()) - {r.target for r in loop.reductions}:
            return n.Loop(loop.index, loop.start, loop.stop, sunk.body, position=loop.position)
        return updated(sunk, reductions=tuple(map(self.widened, loop.reductions)))

    def until_settled(self, loop: n.Loop, flag: Var, first: Expr, width: Expr) -> n.Node:
        """The loop, which ends once a step has changed nothing in any lane."""
        at, label = loop.position, self.names.fresh("settled")
        active = self.names.variable("active", INT64)
        noted = n.Assign(active, ops.cast(flag, INT64), "bitwise_or", position=at)
        [step] = self.sunk((*loop.body, noted), first, width)
        steps = (
            n.Assign(active, ops.number(0, INT64), position=at),
            step,
            n.Branch(ops.negate(ops.truth(active)), (n.Exit(label, position=at),), position=at),
        )
        return n.Block(label, (updated(loop, body=steps),), position=at)

    def widened(self, reduction: n.Reduction) -> n.Reduction:
        target = reduction.target
        if isinstance(target, Var):
            return n.Reduction(self.arrays.get(target, target), reduction.combine)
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

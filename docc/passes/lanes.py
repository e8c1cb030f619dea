"""Turning a loop inside out: its iterations become the lanes of maps below its inner loops."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterator

from docc.analysis.settling import settling_flag
from docc.errors import Position
from docc.sdfg import nodes as n
from docc.sdfg import ops
from docc.sdfg.effects import Name, body_effects
from docc.sdfg.expr import ZERO, Expr, Load, Var, const
from docc.sdfg.names import Namer
from docc.sdfg.traverse import (
    map_bodies,
    map_expressions,
    map_loads,
    rewrite_nodes,
    substitute,
    updated,
)
from docc.sdfg.types import INT, INT64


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
        #: Each iteration's own arrays, with an axis for the lanes.
        self.scratch = {a: updated(a, order=(*a.order, a.rank)) for a in body_effects(body).rebinds}
        runs = Counter(name for run in _all_runs(body) for name in body_effects(run).mentions)
        lasting = sorted((name for name in private if runs[name] > 1), key=repr)
        self.arrays = {
            v: names.array(f"{v}_tile", v.type.strong, [0]) for v in lasting if isinstance(v, Var)
        }

    def code(self, first: Expr, width: Expr) -> Iterator[n.Node]:
        size = const(self.size)
        allocations = [node for node in self.body if isinstance(node, n.Allocate)]
        for array in self.arrays.values():
            yield n.Allocate(array, (size,), position=self.at)
        for node in allocations:
            yield updated(node, array=self.scratch[node.array], shape=(*node.shape, size))
        yield from self.sunk(tuple(x for x in self.body if x not in allocations), first, width)

    def lane(self) -> Var:
        return self.names.variable("lane", INT, (0, self.size - 1))

    def sunk(self, body: n.Body, first: Expr, width: Expr) -> Iterator[n.Node]:
        for run in _runs(body):
            if not isinstance(run, n.Loop):
                lane = self.lane()
                moved = self.expanded(substitute(run, {self.index: first + lane}), lane)
                yield n.Map(lane, ZERO, width, moved, position=run[0].position)
            elif (flag := settling_flag(run, self.arrays)) is not None:
                yield self.until_settled(run, flag, first, width)
            else:
                inner = map_bodies(run, lambda inside: self.sunk(inside, first, width))
                if isinstance(inner, n.Map):
                    inner = updated(inner, reductions=tuple(map(self.widened, inner.reductions)))
                yield inner

    def until_settled(self, loop: n.Loop, flag: Var, first: Expr, width: Expr) -> n.Node:
        """The loop, which ends once a step has changed nothing in any lane."""
        at, label = loop.position, self.names.fresh("settled")
        active = self.names.variable("active", INT64)
        noted = n.Assign(active, ops.cast(flag, INT64), "bitwise_or", position=at)
        [step] = self.sunk((*loop.body, noted), first, width)
        steps = (
            n.Assign(active, ops.number(0, INT64), position=at),
            updated(step, reductions=(n.Reduction(active, "bitwise_or"),)),
            n.Branch(ops.negate(ops.truth(active)), (n.Exit(label, position=at),), position=at),
        )
        return n.Block(label, (updated(loop, body=steps),), position=at)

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

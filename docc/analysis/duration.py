"""How long a piece of code can run.

Unlike the costs of `docc.analysis.cost`, these estimates guess nothing, and code may evaluate them.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import permutations

from docc.analysis.cost import expression_cost
from docc.sdfg import nodes as n
from docc.sdfg import ops
from docc.sdfg.effects import effects, inputs
from docc.sdfg.expr import ZERO, Const, Expr, Load, Var, const, is_op, product, split_linear
from docc.sdfg.traverse import bodies
from docc.sdfg.types import MAX_EXTENT

#: A loop that never does more work is like a statement.
LITTLE = 1 << 16
#: What a host call counts as. Python looks for signals itself while it runs one.
HOST_CALL = 1 << 12
_MOST_PER_ELEMENT = 512
_LARGEST_ESTIMATE = 32
_DEEPEST_SWEEP = 4
_LAZY = ("select", "and", "or")


def trips(loop: n.Loop) -> Expr:
    return (loop.stop - loop.start) * loop.step


class Durations:
    def __init__(self, few_trips: dict[Var, int]) -> None:
        #: For the index of each loop that is known to be short, the most values that it takes.
        self.few_trips = few_trips
        self._known: dict[n.Node, Expr | None] = {}

    def work(self, node: n.Node) -> Expr | None:
        """About the most that a node does, in terms of what is known just before it."""
        if node not in self._known:
            self._known[node] = self._work(node)
        return self._known[node]

    def _work(self, node: n.Node) -> Expr | None:
        match node:
            case n.While() | n.Call(is_procedure=True):
                return None
            case n.Loop():
                each, most = self.iteration_work(node), self.few_trips.get(node.index)
                count = ops.maximum(trips(node), 0) if most is None else const(most)
                return None if each is None else each * count
            case n.Call():
                return const(HOST_CALL)
            case n.MatMul():
                return product(axis.extent for axis in (*node.target.axes, node.left.axes[1])) + 1
            case n.Allocate(zeroed=True):
                return product(node.shape) + 1
        total: Expr = const(1 + sum(map(expression_cost, inputs(node))))
        for part in map(self._body_work, bodies(node)):
            if part is None:
                return None
            total += part
        return total

    def _body_work(self, body: n.Body) -> Expr | None:
        total: Expr = ZERO
        for node in reversed(body):
            if not effects(node).writes.isdisjoint(total.variables):
                if not isinstance(node, n.Assign) or node.combine:
                    return None
                assert isinstance(node.target, Var)
                total = ops.substitute(total, {node.target: node.value})
            own = self.work(node)
            if own is None:
                return None
            total += own
            # A load may be out of bounds before its place.
            if total.loads or total.size > _LARGEST_ESTIMATE:
                return None
        return total if all(part.type.kind in "biu" for part in total.walk()) else None

    def iteration_work(self, loop: n.Loop) -> Expr | None:
        """The same for one iteration, in terms of what is known before the loop."""
        each = self._body_work(loop.body)
        if each is None or not effects(loop).writes.isdisjoint(each.variables):
            return None
        if loop.index in each.variables:
            places = loop.start, ops.floor_divide(loop.start + loop.stop, 2), loop.stop - loop.step
            first, middle, last = (ops.substitute(each, {loop.index: place}) for place in places)
            each = ops.maximum(ops.maximum(first, last), middle)
        return each + 1 if each.size <= _LARGEST_ESTIMATE else None

    def is_little(self, node: n.Node) -> bool:
        total = self.work(node)
        return total is not None and total.range[1] <= LITTLE

    def is_sweep(self, loop: n.Node) -> bool:
        """Whether a nest does only a little for each element of some array."""
        return self.work(loop) is not None and self._sweeps((loop,), [], 1)

    def _sweeps(self, body: n.Body, outer: Sequence[n.Loop], repeats: int) -> bool:
        little = [node for node in body if not bodies(node) or self.is_little(node)]
        if outer and sum(map(self._work_in_one_lane, little)) * repeats > _MOST_PER_ELEMENT:
            return False
        for node in body:
            if node in little:
                continue
            if not isinstance(node, n.Loop):
                inside = all(self._sweeps(inner, outer, repeats) for inner in bodies(node))
            elif node.index in self.few_trips:
                inside = self._sweeps(node.body, outer, repeats * self.few_trips[node.index])
            else:
                nest = [*outer, node]
                inside = _walks_an_array(nest) and self._sweeps(node.body, nest, repeats)
            if not inside:
                return False
        return True

    def _work_in_one_lane(self, node: n.Node) -> float:
        if isinstance(node, n.Loop):
            count = 1 if isinstance(node, n.Map) and node.simd else self.few_trips.get(node.index)
            if count is not None:
                return count * sum(map(self._work_in_one_lane, node.body))
        elif bodies(node):
            return max(sum(map(self._work_in_one_lane, body)) for body in bodies(node))
        total = self.work(node)
        return math.inf if total is None else total.range[1]


def _walks_an_array(nest: Sequence[n.Loop]) -> bool:
    """Whether each of the loops steps along its own axis of one array."""
    # Under a condition an access limits nothing, but then an extent may be the limit.
    over_extents = all(trips(loop).range[1] <= 4 * MAX_EXTENT for loop in nest)
    return len(nest) <= _DEEPEST_SWEEP and any(
        all(_steps_along(loop.index, subscript) for loop, subscript in zip(nest, axes, strict=True))
        for load in _accesses(nest[-1].body, over_extents)
        for axes in permutations([arg for arg in load.args if arg.variables], len(nest))
    )


def _steps_along(index: Var, subscript: Expr) -> bool:
    slope = (split_linear(subscript, index) or (ZERO,))[0]
    return isinstance(slope, Const) and slope.value != 0


def _accesses(body: n.Body, conditional: bool) -> Iterator[Load]:
    for node in body:
        for expr in [*inputs(node), *([node.target] if isinstance(node, n.Assign) else [])]:
            yield from expr.loads if conditional else _certain_loads(expr)
        if conditional or not isinstance(node, n.Branch):
            for inner in bodies(node):
                yield from _accesses(inner, conditional)
        if not conditional and effects(node).exits:
            return


def _certain_loads(expr: Expr) -> Iterator[Load]:
    waiting, seen = [expr], {expr}
    while waiting:
        part = waiting.pop()
        if isinstance(part, Load):
            yield part
        evaluated = [
            arg for arg in (part.args[:1] if is_op(part, *_LAZY) else part.args) if arg not in seen
        ]
        seen.update(evaluated)
        waiting += evaluated

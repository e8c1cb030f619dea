"""Substitutes the definition of a temporary array into the nodes that read it.

A store to an existing array keeps its temporary. Fusion removes that one, on proof that the
store does not overwrite what is still to be read.
"""

from collections import Counter

from docc.analysis.cost import expression_cost
from docc.passes.base import Context, with_body
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import Name, axes_of, effects, inputs, names_in
from docc.sdfg.expr import ONE, TRUE, Expr, Load, Var, is_op
from docc.sdfg.traverse import bodies, map_loads, map_operands, rewrite_bodies, walk
from docc.sdfg.types import Array

_LARGEST_RESULT = 600
#: The cost of storing an element of a temporary array and loading it again.
_ROUND_TRIP_COST = 12
_MOST_PREDICATED = 6


def inline_producers(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    mentions: Counter[Name] = Counter(
        name for node in walk(sdfg.body) if not bodies(node) for name in effects(node).mentions
    )
    return with_body(
        sdfg, rewrite_bodies(sdfg.body, lambda body: _Inliner(body, mentions, context).run())
    )


def defines_whole(node: n.Node, allocation: n.Allocate | None) -> bool:
    """Whether a node gives each element of a new array its value, by the element's own indices."""
    if (
        not isinstance(node, n.Elementwise)
        or node.where is not TRUE
        or node.combine
        or not allocation
    ):
        return False
    extents = {axis.index: axis.extent for axis in node.axes}
    moving = [
        pair for pair in zip(node.target.args, allocation.shape, strict=True) if pair[1] is not ONE
    ]
    return (
        len(moving) == len(extents)
        and dict(moving) == extents
        and allocation.array not in effects(node).reads
    )


def element_of(producer: n.Elementwise, load: Load) -> Expr:
    """What a load of the array that `producer` defines would give."""
    pairs = zip(producer.target.args, load.args, strict=True)
    return ops.substitute(
        producer.value, {own: given for own, given in pairs if isinstance(own, Var)}
    )


class _Inliner:
    def __init__(self, body: n.Body, mentions: Counter[Name], context: Context) -> None:
        self.nodes = dict(enumerate(body))
        self.mentions = mentions
        self.context = context
        self.allocations = {node.array: node for node in body if isinstance(node, n.Allocate)}
        self.places: dict[Name, list[int]] = {array: [] for array in self.allocations}
        for place, node in enumerate(body):
            for array in effects(node).mentions & self.allocations.keys():
                self.places[array].append(place)

    def run(self) -> list[n.Node]:
        for array, allocation in sorted(
            self.allocations.items(), key=lambda item: self.places[item[0]][1:2]
        ):
            first, *others = self.places[array]
            if len(others) < 2 or len(others) + 1 != self.mentions[array]:
                continue
            origin, *readers = others
            producer = self.nodes[origin]
            if isinstance(producer, n.Elementwise) and defines_whole(producer, allocation):
                if self._may_inline(producer, origin, readers):
                    for place in readers:
                        self.nodes[place] = _inlined(producer, self.nodes[place])
                    del self.nodes[first], self.nodes[origin]
        return list(self.nodes.values())

    def _may_inline(self, producer: n.Elementwise, origin: int, readers: list[int]) -> bool:
        array, read = producer.target.array, names_in(producer.value)
        consumers = [self.nodes[place] for place in readers]
        for place in range(origin + 1, readers[-1]):
            if place in self.nodes and self.context.aliasing.disturbs(
                effects(self.nodes[place]), read
            ):
                return False
        if not all(self._accepts(consumer, producer) for consumer in consumers):
            return False
        uses = [(c, load) for c in consumers for load in _loads_of(array, c)]
        largest = max(expr.size for consumer in consumers for expr in inputs(consumer))
        if largest + producer.value.size * _occurrences(array, consumers) > _LARGEST_RESULT:
            return False
        if all(_is_free(element_of(producer, load)) for _, load in uses):
            return True
        if self._is_selection(producer, consumers):
            return True
        if len(consumers) == 1 and all(_reads_once(*use) for use in uses):
            # A stencil reads each element several times, and would compute it as often.
            before = _cost(consumers[0]) + expression_cost(producer.value) + _ROUND_TRIP_COST
            return len(uses) == 1 or _cost(_inlined(producer, consumers[0])) <= before
        return len(uses) == 1 and self._folds_into(producer.value, consumers[0])

    def _is_selection(self, producer: n.Elementwise, consumers: list[n.Node]) -> bool:
        """Whether `a[mask]` is only reduced, so that each reduction can take the mask instead."""
        masks = (node for node in self.nodes.values() if isinstance(node, n.Nonzero))
        return (
            len(consumers) <= _MOST_PREDICATED
            and all(isinstance(node, n.Reduce) and not node.axes for node in consumers)
            and expression_cost(producer.value) <= _ROUND_TRIP_COST
            and any(not names_in(producer.value).isdisjoint(mask.coordinates) for mask in masks)
        )

    def _accepts(self, consumer: n.Node, producer: n.Elementwise) -> bool:
        if producer.target.array in effects(consumer).changes:
            return False
        if isinstance(consumer, n.Elementwise):
            target = consumer.target.array
            is_new = defines_whole(consumer, self.allocations.get(target))
            overlaps = self.context.aliasing.disturbs(effects(consumer), names_in(producer.value))
            if consumer.ordered or consumer.where is not TRUE:
                return True
            return not overlaps and (is_new or _is_free(producer.value))
        return isinstance(consumer, n.Reduce | n.Nonzero | n.Assign)

    def _folds_into(self, value: Expr, consumer: n.Node) -> bool:
        """Whether the value is a scaled array, whose scale a product can take over."""
        scaled = (
            is_op(value, "multiply")
            and any(isinstance(arg, Load) for arg in value.args)
            and len(value.loads) == 1
        )
        return scaled and isinstance(consumer, n.Reduce)


def _inlined(producer: n.Elementwise, consumer: n.Node) -> n.Node:
    def replace(load: Load) -> Expr:
        return element_of(producer, load) if load.array == producer.target.array else load

    return map_operands(consumer, lambda expr: map_loads(expr, replace))


def _cost(node: n.Node) -> int:
    return sum(map(expression_cost, inputs(node)))


def _loads_of(array: Array, node: n.Node) -> list[Load]:
    return list(
        dict.fromkeys(load for expr in inputs(node) for load in expr.loads if load.array == array)
    )


def _occurrences(array: Array, nodes: list[n.Node]) -> int:
    parts = (part for node in nodes for expr in inputs(node) for part in expr.walk())
    return max(
        1, sum(isinstance(arg, Load) and arg.array == array for part in parts for arg in part.args)
    )


def _reads_once(consumer: n.Node, load: Load) -> bool:
    """Whether the load is not repeated across a broadcast or a gather."""
    indices = {axis.index for axis in axes_of(consumer)}
    return indices <= load.variables and (len(load.loads) == 1 or isinstance(consumer, n.Assign))


def _is_free(value: Expr) -> bool:
    """Whether computing a value costs no more than loading it. A copy of a strided array is not
    free, as it may be there to make later reads contiguous."""
    return not value.loads and expression_cost(value) <= 2

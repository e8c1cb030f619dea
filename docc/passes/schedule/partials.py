"""Giving each part of a map's range accumulators of its own."""

from collections.abc import Callable, Mapping

from docc.sdfg import nodes as n
from docc.sdfg import ops
from docc.sdfg.expr import ZERO, Load, Var
from docc.sdfg.traverse import rewrite_nodes, updated
from docc.sdfg.types import Array

Location = Var | Load


def has_array_reduction(loop: n.Map) -> bool:
    return any(isinstance(reduction.target, Array) for reduction in loop.reductions)


def redirect(body: n.Body, places: Mapping[n.Reduction, Callable[[Location], Location]]) -> n.Body:
    """The body, with the accumulations of some reductions going to other places."""

    def moved(target: Location, combine: str) -> Location:
        for whole in (target, *([target.array] if isinstance(target, Load) else [])):
            if place := places.get(n.Reduction(whole, combine)):
                return place(target)
        return target

    def moved_reduction(reduction: n.Reduction) -> n.Reduction:
        target = reduction.target
        if not isinstance(target, Array):
            return n.Reduction(moved(target, reduction.combine), reduction.combine)
        element = moved(Load(target, [ZERO] * target.rank), reduction.combine)
        return n.Reduction(
            element.array if isinstance(element, Load) else element, reduction.combine
        )

    def rule(node: n.Node) -> list[n.Node] | None:
        if isinstance(node, n.Assign) and node.combine:
            target = moved(node.target, node.combine)
            return [updated(node, target=target, value=ops.cast(node.value, target.type))]
        if isinstance(node, n.Map):
            return [updated(node, reductions=tuple(map(moved_reduction, node.reductions)))]
        return None

    return rewrite_nodes(body, rule)


def always(place: Location) -> Callable[[Location], Location]:
    return lambda _: place

"""Turns selection by a mask into a predicate, so that the selected values are never packed."""

from collections import Counter

from docc.passes.base import Context, with_body
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import axes_of, effects, names_in
from docc.sdfg.expr import Const, Expr, Load, Var, split_linear
from docc.sdfg.traverse import bodies, map_operands, rewrite_bodies, updated, walk
from docc.sdfg.types import INT64


def masks_to_predicates(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    leaves = [node for node in walk(sdfg.body) if not bodies(node)]
    readers = Counter(name for node in leaves for name in effects(node).reads)

    def convert(body: n.Body) -> list[n.Node]:
        nodes = list(body)
        for origin, mask in enumerate(body):
            if not isinstance(mask, n.Nonzero):
                continue
            uses = {
                p: effects(nodes[p]).reads.intersection(mask.coordinates)
                for p in range(origin + 1, len(nodes))
            }
            places = [place for place, used in uses.items() if used]
            if not places or sum(map(len, uses.values())) != sum(
                readers[vector] for vector in mask.coordinates
            ):
                continue
            between = nodes[origin + 1 : places[-1]]
            if any(
                context.aliasing.disturbs(effects(node), names_in(mask.condition))
                for node in between
            ):
                continue
            # If the coordinates are needed anyway, going by them does less work.
            converted = [_predicated(nodes[place], mask, context) for place in places]
            if None not in converted:
                context.did(mask, "the mask is a predicate")
                for place, node in zip(places, converted, strict=True):
                    nodes[place] = node or nodes[place]
        return nodes

    return with_body(sdfg, rewrite_bodies(sdfg.body, convert))


def _predicated(node: n.Node, mask: n.Nonzero, context: Context) -> n.Node | None:
    """The node over the mask's whole domain, if it sees only the selected coordinates."""
    if not isinstance(node, n.Elementwise | n.Reduce):
        return None
    field = "axes" if isinstance(node, n.Elementwise) else "reduced"
    axes: tuple[n.Axis, ...] = getattr(node, field)
    packed = [axis for axis in axes if axis.extent is mask.count]
    if len(packed) != 1:
        return None
    domain = tuple(n.Axis(context.names.index(), axis.extent) for axis in mask.axes)
    coordinates: dict[Expr, Expr] = {
        Load(vector, [packed[0].index]): ops.cast(axis.index, INT64)
        for vector, axis in zip(mask.coordinates, domain, strict=True)
    }
    place = axes.index(packed[0])
    result = updated(node, **{field: (*axes[:place], *domain, *axes[place + 1 :])})
    result = map_operands(result, lambda expr: ops.replace_parts(expr, coordinates))
    if not effects(result).mentions.isdisjoint([packed[0].index, *mask.coordinates]):
        return None
    indices: dict[Var, Expr] = {
        old.index: new.index for old, new in zip(mask.axes, domain, strict=True)
    }
    result = updated(
        result, where=ops.all_of([ops.substitute(mask.condition, indices), result.where])
    )
    return (
        updated(result, ordered=False)
        if isinstance(result, n.Elementwise) and _is_one_to_one(result)
        else result
    )


def _is_one_to_one(node: n.Elementwise) -> bool:
    indices = {axis.index for axis in axes_of(node)}

    def decides(subscript: Expr, index: Var) -> bool:
        slope, rest = split_linear(subscript, index) or (subscript, subscript)
        return isinstance(slope, Const) and slope.value != 0 and indices.isdisjoint(rest.variables)

    return all(
        any(decides(subscript, index) for subscript in node.target.args) for index in indices
    )

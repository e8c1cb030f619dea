"""Which part of an array a piece of code may touch, in terms of what is known before it."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

from docc.analysis.accesses import Access, Range
from docc.analysis.extents import Extents, known_extents
from docc.analysis.facts import Facts
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import effects
from docc.sdfg.expr import ONE, ZERO, Const, Expr, Var, split_linear, terms_of
from docc.sdfg.ranges import within
from docc.sdfg.traverse import rewrite_nodes, updated, walk
from docc.sdfg.types import INT

#: Beyond this size, a bound costs more to read and to evaluate than it is likely to save.
_LARGEST_BOUND = 24
_MOST_GROUPS = 4


class Box(NamedTuple):
    first: tuple[Expr, ...]
    last: tuple[Expr, ...]


def lasting_extents(sdfg: StructuredSDFG) -> Extents:
    """The known extents of arrays, also of those that are freed early."""
    body = rewrite_nodes(sdfg.body, lambda node: [] if isinstance(node, n.Free) else None)
    return known_extents(updated(sdfg, body=body))


def _extreme(subscript: Expr, ranges: Sequence[Range], highest: bool) -> Expr | None:
    for index, start, stop, step in reversed(ranges):
        if index in subscript.variables:
            parts = split_linear(subscript, index)
            if parts is None or not isinstance(slope := parts[0], Const):
                return None
            at_end = ((slope.value > 0) == (step is ONE)) == highest
            subscript = parts[1] + slope * (stop - step if at_end else start)
    return subscript


def _bound(access: Access, axis: int, highest: bool, node: n.Node, facts: Facts) -> Expr | None:
    if access.subscripts is None:
        return None
    subscript = access.subscripts[axis]
    found = _extreme(subscript, access.ranges, highest)
    if found is None or found.loads or not effects(node).changes.isdisjoint(found.variables):
        return None
    # A loop that a check cuts short need not have a last subscript that fits in an integer.
    return found if found is subscript or within(facts.range_of(found), INT.limits) else None


def bounding_box(
    touched: Sequence[Access], node: n.Node, extents: tuple[Expr, ...] | None, facts: Facts
) -> Box | None:
    """A box that holds the accesses of a node to one array; None if nothing bounds them."""

    def side(highest: bool, widest: Callable[[Expr, Expr], Expr]) -> list[Expr | None]:
        ends: list[Expr | None] = []
        for axis in range(touched[0].array.rank):
            bounds = dict.fromkeys(_bound(a, axis, highest, node, facts) for a in touched)
            known = [bound for bound in bounds if bound is not None]
            end = None if None in bounds else facts.simplify(reduce(widest, known))
            end = end if end is not None and end.size <= _LARGEST_BOUND else None
            if extents is not None:
                edge = extents[axis] - 1 if highest else ZERO
                clip = ops.minimum if highest else ops.maximum
                end = edge if end is None else facts.simplify(clip(end, edge))
            ends.append(end)
        return ends

    ends = side(False, ops.minimum), side(True, ops.maximum)
    first, last = (tuple(end for end in part if end is not None) for part in ends)
    return None if None in ends[0] + ends[1] else Box(first, last)


def neighbourhoods(touched: Sequence[Access], node: n.Node, facts: Facts) -> list[list[Access]]:
    """The accesses in groups, each within a fixed distance, so that both ends of an array do not
    bring along its middle."""
    groups: dict[object, list[Access]] = {}
    for access in touched:
        if (box := bounding_box([access], node, None, facts)) is None:
            return [list(touched)]
        moving = tuple(end - terms_of(end)[1] for end in box.first + box.last)
        groups.setdefault(moving, []).append(access)
    return list(groups.values()) if len(groups) <= _MOST_GROUPS else [list(touched)]


def fills_box(touched: Sequence[Access], node: n.Node) -> bool:
    """Whether a node writes every element of its box for an array, each before it reads it."""
    store, done = touched[0], effects(node)
    if not store.writes or store.combine or store.conditions or store.subscripts is None:
        return False
    if done.may_leave or any(isinstance(x, n.While | n.Exit) for x in walk((node,))):
        return False
    same = store.subscripts, store.ranges
    if any((access.subscripts, access.ranges) != same for access in touched):
        return False
    indices = {index for index, start, stop, step in store.ranges if stop - start is not step}
    for product in (x for x in walk((node,)) if isinstance(x, n.MatMul)):
        if product.accumulate:
            return False
        indices = {axis.index for axis in product.target.axes}  # An empty sum is stored too.
    if any(indices & (start.variables | stop.variables) for _, start, stop, _ in store.ranges):
        return False
    used: list[Var] = []
    for subscript in store.subscripts:
        moving = list(indices & subscript.variables)
        slopes = [(split_linear(subscript, index) or (ZERO,))[0] for index in moving]
        if slopes not in ([], [ONE], [-ONE]):
            return False
        used += moving
    return len(used) == len(set(used)) == len(indices)

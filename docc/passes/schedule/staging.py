"""Copies the row that an iteration reads again and again, as in distances from one point to many.

Once the map is sunk, the copies of a tile lie side by side, and each lane sums for its own point.
That is quick however short the rows are.
"""

from collections.abc import Iterator

from docc.analysis.accesses import Access, accesses
from docc.analysis.cost import stride_penalty
from docc.passes.base import Context
from docc.passes.loops import is_innermost
from docc.sdfg import nodes as n
from docc.sdfg import ops
from docc.sdfg.effects import effects
from docc.sdfg.expr import ONE, ZERO, Expr, Load
from docc.sdfg.traverse import map_expressions, updated, walk


def with_staged_rows(loop: n.Map, context: Context) -> tuple[n.Map, Expr] | None:
    """The map, whose loops must have fixed bounds, and the condition for it to be right.
    None unless the copies leave its deepest sums with nothing else that differs between lanes."""
    changed = context.aliasing.overlapping(effects(loop).changes)
    private, names, at = context.scopes.private[loop], context.names, loop.position
    copies: list[n.Node] = []
    staged: dict[Expr, Expr] = {}
    conditions: list[Expr] = []
    for access in _in_deep_sums(loop):
        load = Load(access.array, access.subscripts or ())
        if access.array in private or load.variables.isdisjoint({loop.index, *changed}):
            continue
        *outer, (index, start, stop, step) = access.ranges
        moving = changed | {other for other, *_ in outer}
        if access.conditions or len(load.loads) > 1 or stride_penalty(index, load) != 1:
            return None
        if step is not ONE or not moving.isdisjoint({access.array, *load.variables}):
            return None
        # The row need not exist if a loop around the sum is empty.
        conditions += (ops.less(0, (end - begin) * by) for _, begin, end, by in outer)
        row, place = names.array("row", load.type, [0]), names.index()
        element = ops.substitute(load, {index: start + place})
        length = ops.maximum(stop - start, 0)
        store = n.Assign(Load(row, [place]), element, position=at)
        copies.append(n.Allocate(row, (length,), position=at))
        copies.append(n.Loop(place, ZERO, length, (store,), position=at))
        staged[load] = Load(row, [index - start])
    if len(staged) != 1:
        return None
    body = map_expressions(loop.body, lambda expr: ops.replace_parts(expr, staged))
    return updated(loop, body=(*copies, *body)), ops.all_of(conditions)


def _in_deep_sums(loop: n.Map) -> Iterator[Access]:
    """Each distinct access of the innermost reductions that lie inside another of its loops."""
    sums = {
        node.index
        for node in walk(loop.body)
        if isinstance(node, n.Map) and node.reductions and is_innermost(node)
    }
    found = (a for a in accesses(loop.body) if len(a.ranges) > 1 and a.ranges[-1][0] in sums)
    return iter({(a.array, a.subscripts): a for a in found}.values())

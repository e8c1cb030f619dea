"""Copies the row that an iteration reads again and again, as in distances from one point to many.

Once the map is sunk, the copies of a tile lie side by side, and each lane sums for its own point.
That is quick however short the rows are.
"""

from collections.abc import Iterator

from docc.analysis.accesses import Access, accesses
from docc.analysis.cost import stride_penalty
from docc.passes.base import Context
from docc.passes.loops import is_innermost
from docc.passes.simplify.share import always_evaluated
from docc.sdfg import nodes as n
from docc.sdfg import ops
from docc.sdfg.effects import effects, inputs, names_in
from docc.sdfg.expr import ONE, ZERO, Expr, Load
from docc.sdfg.traverse import map_expressions, updated, walk


def with_staged_rows(loop: n.Map, context: Context) -> tuple[n.Map, Expr] | None:
    """The map, which must be one that can sink, and the condition for it to be right. None unless
    the copy leaves its deepest sums with nothing else that differs between lanes."""
    changed = context.aliasing.overlapping(effects(loop).changes)
    private, names, at = context.scopes.private[loop], context.names, loop.position
    found = {Load(a.array, a.subscripts or ()): a for a in _in_deep_sums(loop)}
    varying = {loop.index, *changed}
    differing = [x for x in found if x.array not in private and not varying.isdisjoint(x.variables)]
    if len(differing) != 1:
        return None
    load, access = differing[0], found[differing[0]]
    *outer, (index, start, stop, step) = access.ranges
    moving = changed | {other for other, *_ in outer}
    bounds = (bound for _, *its_bounds in access.ranges for bound in its_bounds)
    if any(not moving.isdisjoint(names_in(part)) for part in (load, *bounds)):
        return None
    if step is not ONE or len(load.loads) > 1 or stride_penalty(index, load) != 1:
        return None
    if not _is_read_throughout(load, access, loop):
        return None

    row, place = names.array("row", load.type, [0]), names.index()
    length = ops.maximum(stop - start, 0)
    store = n.Assign(Load(row, [place]), ops.substitute(load, {index: start + place}), position=at)
    copy = (
        n.Allocate(row, (length,), position=at),
        n.Loop(place, ZERO, length, (store,), position=at),
    )
    staged: dict[Expr, Expr] = {load: Load(row, [index - start])}
    body = map_expressions(loop.body, lambda expr: ops.replace_parts(expr, staged))
    # The row need not exist if a loop around the sum is empty.
    is_reached = ops.all_of(ops.less(0, (end - begin) * by) for _, begin, end, by in outer)
    return updated(loop, body=(*copy, *body)), is_reached


def _is_read_throughout(load: Load, access: Access, loop: n.Map) -> bool:
    """Whether the map reads all of the row that the access ranges over, and no more."""
    same = (a for a in accesses(loop.body) if (a.array, a.subscripts) == (load.array, load.args))
    readers = (e for node in walk(loop.body) for e in inputs(node) if load in e.loads)
    return all(a.ranges == access.ranges and not a.conditions for a in same) and any(
        load in always_evaluated(reader) for reader in readers
    )


def _in_deep_sums(loop: n.Map) -> Iterator[Access]:
    """The accesses of the innermost reductions that lie inside another of its loops."""
    sums = {
        node.index
        for node in walk(loop.body)
        if isinstance(node, n.Map) and node.reductions and is_innermost(node)
    }
    return (a for a in accesses(loop.body) if len(a.ranges) > 1 and a.ranges[-1][0] in sums)

"""Nests that store to a whole box of an array, and what later stores leave of such a box."""

from collections.abc import Sequence
from dataclasses import dataclass

from docc.analysis.aliasing import Aliasing
from docc.passes.loops import perfect_nest
from docc.sdfg import nodes as n
from docc.sdfg.effects import body_effects, effects, inputs, names_in
from docc.sdfg.expr import Const, Expr, Load
from docc.sdfg.traverse import walk
from docc.sdfg.types import Array

_WIDEST_BORDER = 16


@dataclass(frozen=True)
class Box:
    """A nest of maps that stores to every element of a box, before it reads that element."""

    loops: Sequence[n.Loop]
    store: n.Assign
    element: Load
    #: The first and the end subscript along the axis of each loop.
    spans: dict[int, tuple[Expr, Expr]]


def _box(node: n.Node, array: Array, aliasing: Aliasing) -> Box | None:
    if not isinstance(node, n.Map) or effects(node).may_leave:
        return None
    shared, loops = aliasing.overlapping([array]), list[n.Loop]()
    store: n.Node | None = node
    while isinstance(store, n.Loop):
        loops.append(store)
        store = next((x for x in store.body if effects(x).mentions & shared), None)
    if not isinstance(store, n.Assign) or not isinstance(target := store.target, Load):
        return None
    loads = {load for x in walk((node,)) for e in inputs(x) for load in e.loads}
    if target.array != array or array in effects(store).reads or len(loops) != array.rank:
        return None
    if any(load.array in shared and load is not target for load in loads):
        return None
    spans, varying = {}, {*effects(node).changes, *(loop.index for loop in loops)}
    for loop, axis in zip(loops, array.order, strict=True):
        offset = target.args[axis] - loop.index
        if not isinstance(offset, Const) or not isinstance(loop, n.Map):
            return None
        if not varying.isdisjoint(names_in(loop.start) | names_in(loop.stop)):
            return None
        spans[axis] = loop.start + offset, loop.stop + offset
    return Box(loops, store, target, spans)


def borders_left(
    whole: Box, later: Sequence[n.Node], aliasing: Aliasing
) -> list[tuple[int, int]] | None:
    """How much of a box is left at each side, by the first of the later nodes to touch it."""
    shared = aliasing.overlapping([whole.element.array])
    place = next((p for p, node in enumerate(later) if effects(node).mentions & shared), None)
    if place is None or not aliasing.has_distinct_elements(whole.element.array):
        return None
    between, inner = body_effects(later[:place]), _box(later[place], whole.element.array, aliasing)
    seen = between.interrupts and aliasing.is_visible(effects(whole.store))
    if inner is None or between.exits or seen:
        return None
    widths = []
    for axis in whole.element.array.order:
        (low, high), (first, end) = whole.spans[axis], inner.spans[axis]
        sides = first - low, high - end
        if not between.changes.isdisjoint(names_in(first) | names_in(end)):
            return None
        if not all(isinstance(side, Const) and side.value <= _WIDEST_BORDER for side in sides):
            return None
        widths.append((max(int(sides[0].range[0]), 0), max(int(sides[1].range[0]), 0)))
    return widths


def plain_store(node: n.Node, aliasing: Aliasing) -> Box | None:
    inner = perfect_nest(node)[-1].body if isinstance(node, n.Map) else ()
    match inner:
        case (n.Assign(target=Load(array=array)) as store,) if array.rank:
            box = _box(node, array, aliasing)
            return box if box and box.store is store else None
    return None

"""Accumulates into a scalar where a map accumulates into one element of an array."""

from collections.abc import Iterator

from docc.analysis.extents import in_bounds
from docc.analysis.facts import Facts
from docc.passes.base import Context, rewrite_with_facts, with_body
from docc.passes.loops import is_innermost
from docc.passes.schedule.partials import always, redirect
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import effects
from docc.sdfg.expr import Load
from docc.sdfg.traverse import walk
from docc.sdfg.types import Array


def promote_accumulators(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def visit(body: n.Body, facts: Facts) -> Iterator[n.Node]:
        for node in body:
            promotes = isinstance(node, n.Map) and not node.threads
            yield from (
                _promoted(node, facts, context) if isinstance(node, n.Map) and promotes else [node]
            )

    return with_body(sdfg, rewrite_with_facts(sdfg.body, context.facts, visit))


def _single_element(
    reduction: n.Reduction, loop: n.Map, facts: Facts, context: Context
) -> Load | None:
    target = reduction.target
    if not isinstance(target, Array):
        return target if isinstance(target, Load) else None
    if not is_innermost(loop):
        return None
    stores = {node.target for node in walk(loop.body) if isinstance(node, n.Assign)}
    match [store for store in stores if isinstance(store, Load) and store.array == target]:
        case [element] if element.variables.isdisjoint({loop.index, *effects(loop).writes}):
            return element if in_bounds(element, context.extents, facts) else None
    return None


def _promoted(loop: n.Map, facts: Facts, context: Context) -> n.Body:
    starts, places, ends, at = [], {}, [], loop.position
    for reduction in loop.reductions:
        if (element := _single_element(reduction, loop, facts, context)) is not None:
            total, combine = context.names.variable("total", element.type), reduction.combine
            starts.append(n.Assign(total, ops.identity_of(combine, total.type), position=at))
            places[reduction] = always(total)
            ends.append(n.Assign(element, total, combine, position=at))
    if not places:
        return (loop,)
    # The element need not exist if the map is empty.
    store = n.Branch(ops.less(loop.start, loop.stop), tuple(ends), position=at)
    return *starts, *redirect((loop,), places), store

"""Accumulates into scalars where a map accumulates into a few fixed elements of an array."""

from collections.abc import Iterator

from docc.analysis.accesses import accesses
from docc.analysis.extents import in_bounds, may_store_back
from docc.analysis.facts import Facts, slack_of
from docc.passes.base import Context, rewrite_with_facts, with_body
from docc.passes.loops import is_innermost
from docc.passes.schedule.partials import always, redirect
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import effects
from docc.sdfg.expr import Load
from docc.sdfg.traverse import updated, walk
from docc.sdfg.types import Array

_MOST_ELEMENTS = 4


def promote_accumulators(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def visit(body: n.Body, facts: Facts) -> Iterator[n.Node]:
        for node in body:
            promotes = isinstance(node, n.Map) and not node.threads
            yield from (
                _promoted(node, facts, context) if isinstance(node, n.Map) and promotes else [node]
            )

    return with_body(sdfg, rewrite_with_facts(sdfg.body, context.facts, visit))


def _fixed_elements(
    reduction: n.Reduction, loop: n.Map, facts: Facts, context: Context
) -> list[Load]:
    """All that a reduction accumulates into, if those are the same in every iteration."""
    target = reduction.target
    if not isinstance(target, Array):
        return [target] if isinstance(target, Load) else []
    stores = dict.fromkeys(node.target for node in walk(loop.body) if isinstance(node, n.Assign))
    elements = [store for store in stores if isinstance(store, Load) and store.array == target]
    varying = {loop.index, *effects(loop).writes}
    fixed = all(
        element.variables.isdisjoint(varying) and in_bounds(element, context.extents, facts)
        for element in elements
    )
    if not fixed or not is_innermost(loop) or len(elements) > _MOST_ELEMENTS:
        return []
    # The totals are always stored, and a test on indices may be all that keeps the iterations of
    # a map further out from each other's elements.
    own = [access for access in accesses(loop.body) if access.array == target]
    tests = [test for access in own for test in access.conditions if slack_of(test)]
    if any(access.conditions for access in own) and not may_store_back(target, context.sdfg, facts):
        return []
    written = effects(loop).writes
    return elements if all(not written.isdisjoint(t.variables) or t.loads for t in tests) else []


def _promoted(loop: n.Map, facts: Facts, context: Context) -> n.Body:
    starts, places, ends, at = [], {}, [], loop.position
    reductions: list[n.Reduction] = []
    for reduction in loop.reductions:
        elements, combine = _fixed_elements(reduction, loop, facts, context), reduction.combine
        reductions += [n.Reduction(element, combine) for element in elements] or [reduction]
        for element in elements:
            total = context.names.variable("total", element.type)
            starts.append(n.Assign(total, ops.identity_of(combine, total.type), position=at))
            places[n.Reduction(element, combine)] = always(total)
            ends.append(n.Assign(element, total, combine, position=at))
    if not places:
        return (loop,)
    # The element need not exist if the map is empty.
    store = n.Branch(ops.less(loop.start, loop.stop), tuple(ends), position=at)
    return *starts, *redirect((updated(loop, reductions=tuple(reductions)),), places), store

"""Gives each iteration its own copy of a scratch array that every iteration first overwrites.

A buffer that is allocated once and reused by hand is otherwise a dependence between iterations.
"""

from collections.abc import Iterator

from docc.analysis.facts import Facts
from docc.passes.base import Context, rewrite_with_facts, with_body
from docc.passes.loops import perfect_nest
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import Name, effects, inputs, names_in
from docc.sdfg.expr import ONE, ZERO, Expr, Load
from docc.sdfg.traverse import updated, walk


def privatise_scratch(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def visit(body: n.Body, facts: Facts) -> Iterator[n.Node]:
        users: dict[Name, list[n.Node]] = {}
        for node in body:
            for name in effects(node).mentions:
                users.setdefault(name, []).append(node)
        moved: dict[n.Node, list[n.Allocate]] = {}
        for node in body:
            if isinstance(node, n.Allocate) and _is_movable(node, context):
                match users[node.array]:
                    case [_, n.Loop() as loop] if _overwrites_first(loop.body, node, facts):
                        context.did(loop, f"each iteration has its own {node.array}")
                        moved.setdefault(loop, []).append(node)
        gone = {allocation for allocations in moved.values() for allocation in allocations}
        for node in body:
            if isinstance(node, n.Loop) and node in moved:
                yield updated(
                    node, body=(*(updated(a, zeroed=False) for a in moved[node]), *node.body)
                )
            elif node not in gone:
                yield node

    return with_body(sdfg, rewrite_with_facts(sdfg.body, context.facts, visit))


def _is_movable(allocation: n.Allocate, context: Context) -> bool:
    array = allocation.array
    local = array in context.scopes.declared_at.get(allocation, ())
    return local and array in context.extents and array not in context.aliasing.exposed


def _overwrites_first(body: n.Body, allocation: n.Allocate, facts: Facts) -> bool:
    """Whether the first node to mention the array stores to all of it before reading any."""
    array = allocation.array
    first, *others = (node for node in body if array in effects(node).mentions)
    if not isinstance(first, n.Loop) or effects(first).exits:
        return False
    if not others and _overwrites_first(first.body, allocation, facts):
        return True
    nest = perfect_nest(first)
    store = next(node for node in nest[-1].body if array in effects(node).mentions)
    if (
        not isinstance(store, n.Assign)
        or not isinstance(store.target, Load)
        or store.target.array != array
    ):
        return False
    if store.combine or array in names_in(store.value):
        return False
    # Later statements of the same iteration may read only the element that it has written.
    if any(
        load.array == array and load is not store.target
        for node in walk(nest[-1].body)
        for e in inputs(node)
        for load in e.loads
    ):
        return False
    loops: dict[Expr, n.Loop] = {
        loop.index: loop for loop in nest if loop.start is ZERO and loop.step is ONE
    }
    covered = [
        (s, extent)
        for s, extent in zip(store.target.args, allocation.shape, strict=True)
        if extent is not ONE
    ]
    return len({s for s, _ in covered}) == len(covered) == len(nest) and all(
        s in loops and facts.proves(ops.equal(loops[s].stop, extent)) for s, extent in covered
    )

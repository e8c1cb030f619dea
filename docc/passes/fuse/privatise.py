"""Gives each iteration its own copy of a scratch array that every iteration first overwrites.

A buffer that is allocated once and reused by hand is otherwise a dependence between iterations.
"""

from collections.abc import Iterator

from docc.analysis.accesses import accesses
from docc.analysis.coverage import stores_before_reading
from docc.analysis.facts import Facts
from docc.passes.base import Context, rewrite_with_facts, with_body
from docc.passes.loops import is_innermost, perfect_nest, reduced_arrays
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import Name, effects, inputs, names_in, own_effects
from docc.sdfg.expr import ONE, ZERO, Const, Expr, Load
from docc.sdfg.traverse import bodies, map_bodies, map_expressions, map_loads, updated, walk
from docc.sdfg.types import Array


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
                    case [_, n.Loop() as loop] if _is_scratch_in(loop, node, facts):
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


def privatise_rows(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    """A matrix of which each of several maps first overwrites the row that it then reads."""
    users: dict[Array, list[n.Node]] = {}

    def survey(body: n.Body) -> None:
        for node in body:
            inside = () if isinstance(node, n.Map) else bodies(node)
            for name in (own_effects(node) if inside else effects(node)).mentions:
                if isinstance(name, Array) and name.rank == 2:
                    users.setdefault(name, []).append(node)
            for inner in inside:
                survey(inner)

    survey(sdfg.body)
    changed: dict[n.Node, list[n.Node]] = {}
    for allocation, *maps in users.values():
        if not isinstance(allocation, n.Allocate) or not _is_movable(allocation, context):
            continue
        own = [_with_own_row(changed.get(node, [node])[0], allocation, context) for node in maps]
        if own and None not in own:
            context.did(maps[0], f"each iteration has its own row of {allocation.array}")
            changed |= {
                allocation: [],
                **{old: [new or old] for old, new in zip(maps, own, strict=True)},
            }

    def replace(body: n.Body) -> Iterator[n.Node]:
        for node in body:
            yield from changed[node] if node in changed else [map_bodies(node, replace)]

    return with_body(sdfg, replace(sdfg.body))


def _with_own_row(loop: n.Node, allocation: n.Allocate, context: Context) -> n.Node | None:
    array = allocation.array
    if not isinstance(loop, n.Map) or is_innermost(loop):
        return None
    if any(isinstance(node, n.Map) and array in reduced_arrays(node) for node in walk((loop,))):
        return None
    used = [access.subscripts or () for access in accesses((loop,)) if access.array == array]
    for axis, other in ((0, 1), (1, 0)):
        place, *rest = {subscripts[axis] for subscripts in used}
        if rest or not isinstance(place - loop.index, Const):
            continue
        row = context.names.array(array.name, array.type, [0])
        body = _in_row(loop.body, array, row, other)
        if stores_before_reading(body, row, context.facts.in_loop(loop)):
            own = n.Allocate(row, (allocation.shape[other],), position=allocation.position)
            return updated(loop, body=(own, *body))
    return None


def _in_row(body: n.Body, array: Array, row: Array, axis: int) -> n.Body:
    def moved(load: Load) -> Load:
        return Load(row, [load.args[axis]]) if load.array == array else load

    return map_expressions(body, lambda expr: map_loads(expr, moved))


def _is_scratch_in(loop: n.Loop, allocation: n.Allocate, facts: Facts) -> bool:
    if allocation.array in own_effects(loop).reads:
        return False
    return _overwrites_first(loop.body, allocation, facts) or (
        not is_innermost(loop)
        and stores_before_reading(loop.body, allocation.array, facts.in_loop(loop))
    )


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

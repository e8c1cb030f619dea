"""Blocks a recurrence in which each element is a sum over all the elements before it.

That is a triangular solve, a row of a factorisation, or a row of a dynamic programme. What a
block of elements takes from the earlier blocks is a rectangle of independent sums, which runs
in vectors. Only a small triangle is left to run in order.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from docc.analysis.accesses import accesses
from docc.analysis.cost import stride_penalty, trip_count
from docc.analysis.dependence import Dependences
from docc.analysis.extents import in_bounds
from docc.analysis.facts import Facts
from docc.passes.base import Context, map_bodies_with_facts, with_body
from docc.passes.loops import countable, replaced, without_scalars
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import effects, names_in
from docc.sdfg.expr import ONE, TRUE, ZERO, Const, Expr, Load, Var, const
from docc.sdfg.names import Namer
from docc.sdfg.traverse import updated
from docc.sdfg.types import INT, Array

#: Elements in a block, where they become the lanes of vectors and where each has its own row.
_ADJACENT_BLOCK, _SCATTERED_BLOCK = 16, 4
_SHARED_BLOCK = 256
#: Stands for the place of an element in its block.
_LANE = Var("any lane", INT)


@dataclass(frozen=True)
class _Sum:
    """A map that folds `value` into a target, from a fixed end to one that follows the loop."""

    node: n.Map
    statement: n.Assign
    index: Var
    value: Expr
    fixed: Expr
    moving: Expr

    def over(self, loop: n.Loop, one: Expr, other: Expr) -> tuple[Expr, Expr]:
        """The range between two places, of which the first is nearer the fixed end."""
        return (one, other) if loop.step is ONE else (other, one)

    def edge(self, loop: n.Loop, iteration: Expr) -> Expr:
        """Where the moving end is in that iteration."""
        return ops.substitute(self.moving, {loop.index: iteration})

    def taking(self, partial_sum: Load) -> n.Assign:
        return updated(self.statement, value=ops.cast(partial_sum, self.statement.target.type))


def look_ahead(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def visit(body: n.Body, facts: Facts) -> Iterator[n.Node]:
        for node in body:
            changed = map_bodies_with_facts(node, facts, visit)
            if changed is node and isinstance(node, n.Loop) and not isinstance(node, n.Map):
                legal = (
                    s for s in _sums(node, context) if _may_start_early(node, s, facts, context)
                )
                if found := next(legal, None):
                    changed = _blocked(countable(node), found, context)
            yield changed

    return with_body(sdfg, visit(sdfg.body, context.facts))


def look_ahead_on_threads(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    """Larger blocks around those, where the rectangle is a map that threads can share."""

    def visit(body: n.Body, facts: Facts) -> Iterator[n.Node]:
        for node in body:
            if isinstance(node, n.Loop) and not isinstance(node, n.Map):
                sums = (s for s in _sums(node, context) if _streams_a_matrix(node, s, facts))
                if found := next(
                    (s for s in sums if _may_start_early(node, s, facts, context)), None
                ):
                    yield _blocked_for_threads(countable(node), found, context)
                    continue
            yield node if isinstance(node, n.Map) else map_bodies_with_facts(node, facts, visit)

    return with_body(sdfg, visit(sdfg.body, context.facts))


def _streams_a_matrix(loop: n.Loop, found: _Sum, facts: Facts) -> bool:
    """Whether it is one long solve, and not one of the many short ones in a factorisation."""
    first = found.edge(loop, loop.start)
    return (
        facts.depths.keys().isdisjoint(trip_count(loop).variables)
        and ops.less_equal(*found.over(loop, found.fixed, first)) is TRUE
        and any(
            sum(not s.variables.isdisjoint({loop.index, found.index}) for s in load.args) > 1
            for load in found.value.loads
        )
    )


def _blocked_for_threads(loop: n.Loop, found: _Sum, context: Context) -> n.Loop:
    names, at, statement = context.names, found.statement.position, found.statement
    context.did(loop, f"shares among threads what earlier blocks of {_SHARED_BLOCK} add")
    block, lane = names.index("block"), names.variable("lane", INT, (0, _SHARED_BLOCK - 1))
    first, type = loop.start + block * loop.step * _SHARED_BLOCK, statement.target.type
    count = ops.minimum(trip_count(loop) - block * _SHARED_BLOCK, _SHARED_BLOCK)
    split = found.edge(loop, first)
    earlier, ahead = found.over(loop, found.fixed, split), names.array("ahead", type.strong, [0])
    total, term = names.variable("total", type), names.variable("term", INT)
    value = ops.substitute(found.value, {loop.index: first + lane * loop.step, found.index: term})
    add, reduction = (
        updated(statement, target=total, value=value),
        n.Reduction(total, statement.combine),
    )
    one_sum = (
        n.Assign(total, ops.identity_of(statement.combine, type), position=at),
        n.Map(term, *earlier, (add,), reductions=(reduction,), position=found.node.position),
        n.Assign(Load(ahead, [lane]), ops.cast(total, ahead.type), position=at),
    )
    taken = found.taking(Load(ahead, [(loop.index - first) * loop.step]))
    start, stop = found.over(loop, split, found.moving)
    rest = updated(
        found.node,
        index=found.index,
        start=start,
        stop=stop,
        body=(updated(statement, value=found.value),),
    )
    body = replaced(
        loop.body, found.node, (n.Branch(ops.less(*earlier), (taken,), position=at), rest)
    )
    steps = (
        n.Allocate(ahead, (const(_SHARED_BLOCK),), position=at),
        n.Map(lane, ZERO, count, one_sum, position=at),
        updated(loop, start=first, stop=first + count * loop.step, body=body),
    )
    blocks = ops.ceil_divide(trip_count(loop), _SHARED_BLOCK)
    return n.Loop(block, ZERO, blocks, steps, position=loop.position)


def _sums(loop: n.Loop, context: Context) -> Iterator[_Sum]:
    if loop.cold or isinstance(trip_count(loop), Const):
        return
    for node, known in without_scalars(loop.body, {}, context.definitions):
        if not isinstance(node, n.Map) or len(node.reductions) != 1:
            continue
        match list(without_scalars(node.body, known, context.definitions)):
            case [(n.Assign() as statement, named)] if statement.combine:
                target = statement.target
                if target.variables.isdisjoint({node.index, *named}) and target.type.kind != "b":
                    value = ops.substitute(statement.value, named)
                    yield from _aligned(loop, node, statement, value, context)


def _aligned(
    loop: n.Loop, node: n.Map, statement: n.Assign, value: Expr, context: Context
) -> Iterator[_Sum]:
    """`a[i + 1 :]` counts its elements from the moving end. Count them from the array's start."""
    varying = {name for name in effects(loop).changes if isinstance(name, Var)}
    for shift in (ZERO, loop.index):
        start, stop = node.start + shift, node.stop + shift
        fixed, moving = (start, stop) if loop.step is ONE else (stop, start)
        first = ops.substitute(moving, {loop.index: loop.start})
        if not isinstance(moving - loop.index, Const) or not isinstance(first - fixed, Const):
            continue
        if abs((first - fixed).range[0]) <= _SCATTERED_BLOCK and varying.isdisjoint(
            names_in(value)
        ):
            index = context.names.variable(node.index.name, INT)
            moved = ops.substitute(value, {node.index: index - shift})
            yield _Sum(node, statement, index, moved, fixed, moving)


def _may_start_early(loop: n.Loop, found: _Sum, facts: Facts, context: Context) -> bool:
    """Whether no iteration writes what it, or a later one, takes from the iterations before."""
    done, inside = effects(loop), facts.in_loop(loop)
    if done.may_leave:  # The later iterations might never run.
        ranged = inside.in_range(found.index, *found.over(loop, found.fixed, found.moving), ONE)
        if not all(in_bounds(load, context.extents, ranged) for load in found.value.loads):
            return False
    if not done.rebinds.isdisjoint(names_in(found.value)):
        return False
    later = context.names.variable(loop.index.name, INT, loop.index.range)
    value = ops.substitute(found.value, {loop.index: later})
    use = n.Assign(Var("unused", value.type), value)
    terms = n.Loop(found.index, *found.over(loop, found.fixed, found.moving), (use,))
    reads = list(accesses((n.Loop(later, loop.index, loop.stop, (terms,), loop.step),)))
    writes = [access for access in accesses(loop.body) if access.writes]
    changed = context.aliasing.overlapping(done.changes)
    dependences = Dependences(context.aliasing, inside, changed, done.rebinds)
    return not any(dependences.conflicts(reads, writes, {}))


def _blocked(loop: n.Loop, found: _Sum, context: Context) -> n.Loop:
    names, at, statement = context.names, found.statement.position, found.statement
    inner = found.node.position
    across, along = (
        sum(stride_penalty(index, load) for load in found.value.loads)
        for index in (loop.index, found.index)
    )
    size = _ADJACENT_BLOCK if across < along else _SCATTERED_BLOCK
    context.did(loop, f"takes what earlier iterations add for {size} iterations at once")
    blocks, block = ops.ceil_divide(trip_count(loop), size), names.index("block")
    # The short block comes first, where there is nothing earlier.
    first = loop.stop - (blocks - block) * loop.step * size
    lowest = first if loop.step is ONE else first - (size - 1)
    ahead = names.array("ahead", statement.target.type.strong, [0])
    split = found.edge(loop, first)
    earlier = found.over(loop, found.fixed, split)
    value = ops.substitute(found.value, {loop.index: lowest + _LANE})
    rectangle = (_in_lanes if across < along else _in_rows)(found, value, earlier, ahead, names)
    looks_ahead = ops.all_of([ops.less(0, block), ops.less(*earlier)])
    taken = found.taking(Load(ahead, [loop.index - lowest]))
    rest = found.over(loop, ops.select(looks_ahead, split, found.fixed), found.moving)
    most = size + _SCATTERED_BLOCK  # It never has more terms; this tells the later passes so.
    term = names.variable("term", INT, (0, most))
    add = updated(statement, value=ops.substitute(found.value, {found.index: rest[0] + term}))
    replacement = (
        n.Branch(looks_ahead, (taken,), position=at),
        n.Loop(term, ZERO, ops.minimum(rest[1] - rest[0], most), (add,), position=inner),
    )
    body = replaced(loop.body, found.node, replacement)
    later_of = ops.maximum if loop.step is ONE else ops.minimum
    steps = (
        n.Allocate(ahead, (const(size),), position=at),
        n.Branch(looks_ahead, rectangle, position=at),
        updated(loop, start=later_of(first, loop.start), stop=first + loop.step * size, body=body),
    )
    return n.Loop(block, ZERO, blocks, steps, position=loop.position)


def _in_lanes(
    found: _Sum, value: Expr, terms: tuple[Expr, Expr], ahead: Array, names: Namer
) -> n.Body:
    at, combine = found.statement.position, found.statement.combine
    lane, term = names.variable("lane", INT, (0, _ADJACENT_BLOCK - 1)), names.variable("term", INT)
    sums = names.array("sums", ahead.type, [0])  # apart from `ahead`, to stay in registers

    def in_lanes(array: Array, value: Expr, combine: str = "") -> n.Node:
        store = n.Assign(Load(array, [lane]), ops.cast(value, array.type), combine, position=at)
        return n.Map(lane, ZERO, const(_ADJACENT_BLOCK), (store,), position=found.node.position)

    add = in_lanes(sums, ops.substitute(value, {_LANE: lane, found.index: term}), combine)
    return (
        n.Allocate(sums, (const(_ADJACENT_BLOCK),), position=at),
        in_lanes(sums, ops.identity_of(combine, sums.type)),
        n.Loop(term, *terms, (add,), position=found.node.position),
        in_lanes(ahead, Load(sums, [lane])),
    )


def _in_rows(
    found: _Sum, value: Expr, terms: tuple[Expr, Expr], ahead: Array, names: Namer
) -> n.Body:
    at, combine, term = (
        found.statement.position,
        found.statement.combine,
        names.variable("term", INT),
    )
    totals = [names.variable("total", value.type) for _ in range(_SCATTERED_BLOCK)]
    clear, add, store = (list[n.Node]() for _ in range(3))
    for lane, total in enumerate(totals):
        own = ops.substitute(value, {_LANE: const(lane), found.index: term})
        clear.append(n.Assign(total, ops.identity_of(combine, total.type), position=at))
        add.append(n.Assign(total, own, combine, position=at))
        store.append(n.Assign(Load(ahead, [const(lane)]), ops.cast(total, ahead.type), position=at))
    reductions = tuple(n.Reduction(total, combine) for total in totals)
    sums = n.Map(term, *terms, tuple(add), reductions=reductions, position=found.node.position)
    return *clear, sums, *store

"""Fuses maps over the same range that share data, where the result is still a map."""

from docc.analysis.accesses import accesses
from docc.analysis.dependence import ABOVE, BELOW, Dependences
from docc.analysis.facts import Facts
from docc.passes.base import Context, map_bodies_with_facts, with_body
from docc.passes.loops import is_innermost, perfect_nest, rebuild_nest
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import body_effects, effects
from docc.sdfg.expr import Var
from docc.sdfg.traverse import substitute, updated, walk
from docc.sdfg.types import Array

#: How many nodes back a map looks for a partner, and how many statements a fused map may have.
_WINDOW = 16
_MAX_STATEMENTS = 48


def fuse_maps(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def fuse_body(body: n.Body, facts: Facts) -> list[n.Node]:
        done: list[n.Node] = []
        for node in body:
            if not (isinstance(node, n.Map) and _fuse_into(done, node, facts, context)):
                done.append(node)
        return [map_bodies_with_facts(node, facts, fuse_body) for node in done]

    return with_body(sdfg, fuse_body(sdfg.body, context.facts))


def _arrays(node: n.Node) -> set[Array]:
    return {name for name in effects(node).mentions if isinstance(name, Array)}


def _fuse_into(done: list[n.Node], second: n.Map, facts: Facts, context: Context) -> bool:
    """Fuse a map with one of the nodes before it, moving those in between out of the way."""
    may_swap = context.aliasing.may_swap
    is_fill = is_innermost(second) and _arrays(second).isdisjoint(effects(second).reads)
    for place in reversed(range(max(0, len(done) - _WINDOW), len(done))):
        first = done[place]
        if not isinstance(first, n.Map) or _arrays(first).isdisjoint(_arrays(second)):
            continue
        if is_fill and not is_innermost(first):  # It belongs with the nest that reads it.
            continue
        before: list[n.Node] = []
        after: list[n.Node] = []
        for node in done[place + 1 :]:
            free = all(may_swap(effects(other), effects(node)) for other in (first, *after))
            (before if free else after).append(node)
        if all(may_swap(effects(node), effects(second)) for node in after):
            if fused := _fused(first, _aligned(first, second), facts, context):
                done[place:] = [*before, fused, *after]
                return True
    return False


def _aligned(first: n.Map, second: n.Map) -> n.Map:
    """The second nest, in the order in which the first goes through what it hands over."""
    ours, theirs = perfect_nest(first), perfect_nest(second)
    if len(theirs) < 2 or any(not isinstance(loop, n.Map) or loop.reductions for loop in theirs):
        return second
    bounds = frozenset().union(*(loop.start.variables | loop.stop.variables for loop in theirs))
    if any(loop.index in bounds for loop in theirs):
        return second
    written = {a.array: a.subscripts for a in accesses(ours[-1].body) if a.writes and a.subscripts}
    by_index = {loop.index: loop for loop in theirs}
    for access in accesses(theirs[-1].body):
        partner = dict(zip(written.get(access.array, ()), access.subscripts or (), strict=False))
        wanted = [partner.get(loop.index) for loop in ours]
        if len(wanted) == len(theirs) and set(wanted) == by_index.keys():
            order = [by_index[index] for index in wanted if isinstance(index, Var)]
            result = second if order == theirs else rebuild_nest(order, theirs[-1].body)
            assert isinstance(result, n.Map)
            return result
    return second


def _fused(first: n.Map, second: n.Map, facts: Facts, context: Context) -> n.Map | None:
    shift = second.start - first.start
    if not facts.proves(ops.equal(first.stop + shift, second.stop)):
        return None
    if effects(first).may_leave or effects(second).may_leave:
        return None
    if sum(isinstance(node, n.Assign) for node in walk((first, second))) > _MAX_STATEMENTS:
        return None
    index = first.index
    [moved] = substitute((updated(second, index=index),), {second.index: index + shift})
    assert isinstance(moved, n.Map)
    if reason := _obstacle(
        first, updated(moved, start=first.start, stop=first.stop), facts, context
    ):
        context.declined(second, f"not fused with the map of line {first.position.line}: {reason}")
        return None
    context.did(second, f"fused with the map of line {first.position.line}")
    reductions = tuple(dict.fromkeys(first.reductions + moved.reductions))
    return updated(first, body=first.body + moved.body, reductions=reductions)


def _obstacle(first: n.Map, second: n.Map, facts: Facts, context: Context) -> str | None:
    ours, theirs = effects(first), effects(second)
    shared = (ours.changes & theirs.mentions) | (theirs.changes & ours.mentions)
    for name in sorted(shared, key=repr):
        if isinstance(name, Var) or name in ours.rebinds | theirs.rebinds:
            return f"{name} is not final until that map ends"
    both = body_effects((first, second))
    changed = context.aliasing.overlapping(both.changes)
    dependences = Dependences(context.aliasing, facts, changed, both.rebinds)
    earlier, later = list(accesses((first,))), list(accesses((second,)))
    for relation in (ABOVE, BELOW):
        for one, other in dependences.conflicts(earlier, later, {first.index: relation}):
            return f"{other} and {one} meet in different iterations"
    return None

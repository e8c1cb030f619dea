"""Whether the iterations of a loop are independent."""

from collections.abc import Collection, Iterator, Sequence

from docc.analysis.accesses import Access, accesses
from docc.analysis.aliasing import Aliasing
from docc.analysis.dependence import BELOW, Dependences
from docc.analysis.facts import Facts
from docc.analysis.obstacles import Carried, Dependence, Fallback, Interruption
from docc.analysis.obstacles import Obstacle as Obstacle
from docc.sdfg import nodes as n
from docc.sdfg.effects import Name, effects, inputs, names_in
from docc.sdfg.expr import Load, Var
from docc.sdfg.traverse import walk


def independence(
    loop: n.Loop, private: Collection[Name], aliasing: Aliasing, facts: Facts
) -> tuple[n.Reduction, ...] | Obstacle:
    """The reductions that are all that links a loop's iterations, or what else does."""
    reductions: list[n.Reduction] = []
    for link in links(loop, private, aliasing, facts):
        if isinstance(link, Obstacle):
            return link
        reductions.append(link)
    return tuple(dict.fromkeys(reductions))


def links(
    loop: n.Loop, private: Collection[Name], aliasing: Aliasing, facts: Facts
) -> Iterator[n.Reduction | Obstacle]:
    """All that links a loop's iterations, what is cheap to find first."""
    done = effects(loop)
    if loop.cold:
        yield Fallback(loop)
    if done.may_leave:
        yield Interruption(loop)
    for name in sorted(done.changes.difference(private), key=repr):
        if isinstance(name, Var) and (combine := _only_accumulated(name, loop)):
            yield n.Reduction(name, combine)
        elif isinstance(name, Var) or name in done.rebinds:
            yield Carried(loop, name)

    changed = aliasing.overlapping(done.changes)
    own = {name for name in private if aliasing.roots([name]).issubset(private)}
    shared = [access for access in accesses((loop,)) if access.array not in own]
    # An access through a descriptor of the loop's own may be to any part of what that points at.
    for access in list(shared):
        for root in (
            aliasing.roots([access.array]) - {access.array} if access.array in done.rebinds else ()
        ):
            if root not in own:
                shared.append(
                    Access(root, None, access.writes, "", access.ranges, (), access.position)
                )
    shared = [access for access in shared if access.array not in done.rebinds]
    dependences = Dependences(aliasing, facts, changed)
    for one, other in dependences.conflicts(shared, shared, {loop.index: BELOW}):
        reduction = _accumulation(one, other, shared, changed, aliasing)
        if reduction is None and loop.asserted_independent:
            continue
        yield reduction or Dependence(loop, one, other)


def _only_accumulated(variable: Var, loop: n.Loop) -> str | None:
    combines = set()
    for node in walk(loop.body):
        if isinstance(node, n.Assign) and node.target is variable:
            combines.add("" if variable in node.value.variables else node.combine)
        elif any(variable in expr.variables for expr in inputs(node)):
            return None
    return combines.pop() if len(combines) == 1 else None


def _accumulation(
    one: Access,
    other: Access,
    shared: Sequence[Access],
    changed: frozenset[Name],
    aliasing: Aliasing,
) -> n.Reduction | None:
    """The reduction, if both accesses accumulate alike."""
    if not one.combine or (one.array, one.combine) != (other.array, other.combine):
        return None
    related = [access for access in shared if aliasing.may_alias(access.array, one.array)]
    moving = changed | {index for index, *_ in one.ranges}
    fixed = one.subscripts is not None and all(
        moving.isdisjoint(names_in(s)) for s in one.subscripts
    )
    alone = all(a.subscripts == one.subscripts for a in related if a.writes)
    # Where no iteration accumulates, the element need not exist, and must not be touched.
    if fixed and alone and not one.conditions and len(one.ranges) == 1:
        return n.Reduction(Load(one.array, one.subscripts or ()), one.combine)
    if all((a.array, a.combine) == (one.array, one.combine) for a in related):
        return n.Reduction(one.array, one.combine)
    return None

"""Fuses the maps that work on a row with the recurrence along it.

That alone would only lose the maps their vectors. It is what lets rows run as a wavefront.
"""

from dataclasses import dataclass
from itertools import combinations

from docc.analysis.accesses import accesses
from docc.analysis.cost import trip_count
from docc.analysis.dependence import ABOVE, Dependences
from docc.analysis.facts import Facts
from docc.passes.base import Context
from docc.sdfg import nodes as n
from docc.sdfg import ops
from docc.sdfg.effects import Name, body_effects, effects, names_in, own_effects
from docc.sdfg.expr import FALSE, Expr, Load, Var
from docc.sdfg.traverse import map_expressions, map_loads, substitute, updated


@dataclass(frozen=True)
class FusedRow:
    #: It does the work of the whole row wherever `condition` holds.
    loop: n.Loop
    condition: Expr
    #: What each of its iterations has to itself.
    private: frozenset[Name]


def fuse_row(rows: n.Loop, recurrence: n.Loop, facts: Facts, context: Context) -> FusedRow | None:
    """The body of `rows` as one loop, with its temporary arrays held in scalars."""
    loops = [node for node in rows.body if isinstance(node, n.Loop)]
    allocations = [node for node in rows.body if isinstance(node, n.Allocate) and not node.zeroed]
    scopes, index = context.scopes, recurrence.index
    if len(loops) + len(allocations) < len(rows.body) or any(
        x not in scopes.private for x in loops
    ):
        return None
    if any(x is not recurrence and (not isinstance(x, n.Map) or x.reductions) for x in loops):
        return None
    changed = context.aliasing.overlapping(effects(rows).changes)
    if any(not changed.isdisjoint(own_effects(loop).reads) for loop in loops):
        return None
    lengths = (ops.equal(trip_count(loop), trip_count(recurrence)) for loop in loops)
    condition = facts.simplify(ops.all_of(lengths))
    if condition is FALSE:
        return None

    parts = [substitute(x.body, {x.index: index - recurrence.start + x.start}) for x in loops]
    dependences = Dependences(context.aliasing, facts.in_loop(rows).given(condition), changed)
    private = frozenset().union(*(scopes.private[loop] for loop in loops))
    if any(isinstance(name, Var) for name in changed - private):
        return None
    for pair in combinations(parts, 2):
        earlier, later = (list(accesses((updated(recurrence, body=part),))) for part in pair)
        if any(dependences.conflicts(earlier, later, {index: ABOVE})):
            return None

    body = tuple(node for part in parts for node in part)
    scalars: dict[Load, Var] = {}
    for array in (node.array for node in allocations):
        used = {access.subscripts for access in accesses(body) if access.array == array}
        place = used.pop() if len(used) == 1 else None
        if array not in scopes.private[rows] or not place:
            return None
        moves = any(index not in (subscript - index).variables for subscript in place)
        if not moves or any(not changed.isdisjoint(names_in(subscript)) for subscript in place):
            return None
        # An element may be left unset, but a scalar must have a value on every path.
        first = next(node for node in body if array in effects(node).mentions)
        if not isinstance(first, n.Assign) or array in effects(first).reads:
            return None
        scalars[Load(array, place)] = context.names.variable(array.name, array.type)
    body = map_expressions(body, lambda e: map_loads(e, lambda load: scalars.get(load, load)))
    if body_effects(body).rebinds:
        return None
    return FusedRow(updated(recurrence, body=body), condition, private.union(scalars.values()))

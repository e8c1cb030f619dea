"""Moves a short map, such as one over a few planes of a grid, inside the maps over their rows.

Threads then have many rows to share, and a row of every plane is worked on while it is in the
cache. Nests over different numbers of planes can be fused, too.
"""

from collections.abc import Iterator

from docc.analysis.cost import trip_count
from docc.passes.base import Context, with_body
from docc.passes.loops import duplicate, is_innermost
from docc.sdfg import StructuredSDFG
from docc.sdfg import nodes as n
from docc.sdfg.effects import body_effects, effects, own_effects
from docc.sdfg.expr import Const, Var
from docc.sdfg.traverse import map_bodies, updated

MOST_PLANES = 32


def lift_rows(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def visit(body: n.Body) -> Iterator[n.Node]:
        for node in body:
            if not isinstance(node, n.Map):
                yield map_bodies(node, visit)
            else:
                yield from _lifted(node, context) or [node]

    return with_body(sdfg, visit(sdfg.body))


def _lifted(planes: n.Map, context: Context) -> list[n.Node] | None:
    """One nest for each map inside. Each repeats the scalars that the planes define."""
    if planes.reductions or trip_count(planes).range[1] > MOST_PLANES:
        return None
    private, done = context.scopes.private[planes], effects(planes)
    scalars = [x for x in planes.body if isinstance(x, n.Assign) and isinstance(x.target, Var)]
    maps = [x for x in planes.body if isinstance(x, n.Map) and not x.reductions]
    named = body_effects(scalars)
    if len(scalars) + len(maps) < len(planes.body) or len(named.writes) < len(scalars):
        return None
    if any(context.aliasing.disturbs(effects(rows), named.mentions) for rows in maps):
        return None
    varying = {planes.index, *context.aliasing.overlapping(done.changes)}
    if any(not own_effects(rows).reads.isdisjoint(varying) for rows in maps):
        return None
    long = [x for x in maps if not is_innermost(x) and not isinstance(trip_count(x), Const)]
    if not long:
        return None
    context.did(planes, f"runs inside the map of line {long[0].position.line}")
    nests: list[n.Node] = []
    for rows in maps:
        before = (x for x in planes.body[: planes.body.index(rows)] if x in scalars)
        if rows in long:
            nest = updated(rows, body=(updated(planes, body=(*before, *rows.body)),))
        else:
            nest = updated(planes, body=(*before, rows))
        nests += duplicate((nest,), private, context.names)
    return nests

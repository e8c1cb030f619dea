"""Interchanges a loop with the map inside it, so that in the normal form maps are outermost.

A sweep such as `for j: a[:, j] += a[:, j - 1]` then needs one parallel region and not one for
each step. Scheduling sinks the map again, in tiles, where that is better for the cache.
"""

from docc.analysis.facts import Facts
from docc.analysis.parallelism import independence
from docc.passes.base import Context, rewrite_loops
from docc.passes.loops import is_innermost
from docc.sdfg import StructuredSDFG
from docc.sdfg import nodes as n
from docc.sdfg.effects import effects
from docc.sdfg.expr import Var
from docc.sdfg.traverse import updated, walk


def lift_maps(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    return rewrite_loops(sdfg, context, _lifted)


def _lifted(loop: n.Loop, facts: Facts, context: Context) -> n.Body | None:
    if not loop.body or not isinstance(inner := loop.body[-1], n.Map) or inner.reductions:
        return None
    scalars, private = loop.body[:-1], context.scopes.private[loop]
    if not all(isinstance(node, n.Assign) and node.target in private for node in scalars):
        return None
    # Accumulating rows into one row is best left in that order.
    if isinstance(loop, n.Map) and (not loop.reductions or is_innermost(inner)):
        return None
    varying = {loop.index, *(name for name in effects(loop).writes if isinstance(name, Var))}
    if not varying.isdisjoint(inner.start.variables | inner.stop.variables):
        return None
    # Only simple statements can be sunk into vector loops again.
    if is_innermost(inner) and not all(
        isinstance(node, n.Assign | n.Branch) for node in walk(inner.body)
    ):
        return None
    lifted = updated(inner, body=(updated(loop, body=(*scalars, *inner.body)),))
    if independence(lifted, private, context.aliasing, facts) != ():
        return None
    context.did(loop, f"interchanged with the map of line {inner.position.line}")
    return (lifted,)

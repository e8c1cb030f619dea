"""Gives a nest over pairs of points a version for two coordinates and one for three.

The loops over the coordinates then unroll, and the loop over the points gets the vector lanes.
"""

from collections.abc import Iterator

from docc.analysis.cost import trip_count
from docc.passes.base import Context, with_body
from docc.passes.loops import duplicate, is_innermost, reduced_arrays
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import effects
from docc.sdfg.expr import Const, Expr, Load, Var, const, is_op, product
from docc.sdfg.traverse import (
    bodies,
    map_bodies,
    map_expressions,
    map_loads,
    rewrite_nodes,
    substitute,
    walk,
)
from docc.sdfg.types import Array

_EXTENTS = (2, 3)
_MOST_STATEMENTS = 24
_MOST_SCALARS = 8


def version_short_axes(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    shapes = [context.extents[array] for array in sdfg.arrays]
    leading = {extent for shape in shapes for extent in shape[:-1]}
    last = dict.fromkeys(shape[1] for shape in shapes if len(shape) == 2)
    candidates = [extent for extent in last if isinstance(extent, Var) and extent not in leading]

    def visit(body: n.Body) -> Iterator[n.Node]:
        for node in body:
            changed = map_bodies(node, visit)
            found = (extent for extent in candidates if _ranges_over_pairs(node, extent))
            extent = next(found, None) if changed is node and isinstance(node, n.Loop) else None
            for size in _EXTENTS if extent is not None else ():
                assert extent is not None
                context.did(node, f"has a version for {extent} = {size}")
                copy = duplicate((node,), context.scopes.private[node], context.names)
                known = substitute(copy, {extent: const(size)})
                changed = n.Branch(
                    ops.equal(extent, size), known, (changed,), position=node.position
                )
            yield changed

    return with_body(sdfg, visit(sdfg.body)) if candidates else sdfg


def _innermost(body: n.Body, depth: int) -> Iterator[tuple[n.Loop, int]]:
    for node in body:
        if isinstance(node, n.Loop) and is_innermost(node):
            yield node, depth + 1
        for inner in bodies(node):
            yield from _innermost(inner, depth + isinstance(node, n.Loop))


def _ranges_over_pairs(nest: n.Node, extent: Var) -> bool:
    nodes, found = list(walk((nest,))), list(_innermost((nest,), 0))
    if effects(nest).may_leave or sum(isinstance(x, n.Assign) for x in nodes) > _MOST_STATEMENTS:
        return False
    outer = [x for x in nodes if isinstance(x, n.Loop) and not is_innermost(x)]
    deepest = [loop for loop, depth in found if depth >= 3]
    return (
        all(extent not in trip_count(loop).variables for loop in outer)
        and all(trip_count(loop) is extent for loop in deepest)
        and any(_sums_differences(loop) for loop in deepest)
    )


def _sums_differences(loop: n.Loop) -> bool:
    """As a distance does. A plain sum of products is left to become a matrix product."""
    stores = [node for node in loop.body if isinstance(node, n.Assign)]
    sums = [x for x in stores if isinstance(x.target, Var) and x.target in effects(x).reads]
    subtracts = any(is_op(part, "subtract") for x in stores for part in x.value.walk())
    return bool(sums) and subtracts


def scalarise_small_arrays(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    """A small temporary that only constants index becomes one variable for each element."""
    subscripts: dict[Array, set[tuple[Expr, ...]]] = {}

    def note(load: Load) -> Load:
        subscripts.setdefault(load.array, set()).add(load.args)
        return load

    small = [
        node
        for node in walk(sdfg.body)
        if isinstance(node, n.Allocate) and _is_small(node, context)
    ]
    if not small:
        return sdfg
    map_expressions(sdfg.body, lambda expr: map_loads(expr, note))
    maps = (node for node in walk(sdfg.body) if isinstance(node, n.Map))
    reduced = {array for node in maps for array in reduced_arrays(node)}
    variables: dict[Load, Var] = {}
    starts: dict[n.Node, list[n.Node]] = {}
    for node in small:
        array, at = node.array, node.position
        places = sorted(subscripts.get(array, ()), key=repr)
        if array not in reduced and all(isinstance(s, Const) for place in places for s in place):
            context.did(node, f"{array} is held in scalars")
            own = {
                Load(array, place): context.names.variable(array.name, array.type)
                for place in places
            }
            starts[node] = [
                n.Assign(v, ops.number(0, array.type), position=at) for v in own.values()
            ]
            variables |= own
    body = rewrite_nodes(sdfg.body, starts.get)
    return with_body(
        sdfg, map_expressions(body, lambda e: map_loads(e, lambda load: variables.get(load, load)))
    )


def _is_small(allocation: n.Allocate, context: Context) -> bool:
    size, array = product(allocation.shape), allocation.array
    alone = array in context.scopes.declared_at.get(allocation, ()) and array in context.extents
    fits = isinstance(size, Const) and size.value <= _MOST_SCALARS
    return fits and alone and array not in context.aliasing.exposed

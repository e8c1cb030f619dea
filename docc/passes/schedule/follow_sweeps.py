"""Turns a plain nest to run along the sweeps whose results it reads, so that the two can be fused.

Sinking the fused map restores the nest's order, and the sweeps' results shrink to scratch.
"""

from collections.abc import Iterator

from docc.analysis.accesses import accesses
from docc.passes.base import Context, with_body
from docc.passes.loops import is_innermost, rebuild_nest
from docc.passes.schedule.sink_maps import would_sink
from docc.sdfg import StructuredSDFG
from docc.sdfg import nodes as n
from docc.sdfg.effects import effects, own_effects
from docc.sdfg.traverse import map_bodies
from docc.sdfg.types import Array


def follow_sweeps(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def visit(body: n.Body) -> Iterator[n.Node]:
        before: n.Node | None = None
        for node in body:
            match before, node:
                case n.Map() as sweeps, n.Map(
                    reductions=(), body=(n.Map(reductions=()) as row,)
                ) if (
                    is_innermost(row)
                    and own_effects(row).reads.isdisjoint({node.index, *effects(node).changes})
                    and would_sink(sweeps)
                    and _axes(sweeps, writes=True) & _axes(row, writes=False)
                ):
                    context.did(node, f"runs along the sweeps of line {sweeps.position.line}")
                    yield rebuild_nest([row, node], row.body)
                case _:
                    yield node if isinstance(node, n.Map) else map_bodies(node, visit)
            before = node if isinstance(node, n.Loop) else before

    return with_body(sdfg, visit(sdfg.body))


def _axes(loop: n.Map, writes: bool) -> set[tuple[Array, int]]:
    """The axes of arrays that a map's index runs along."""
    return {
        (access.array, axis)
        for access in accesses(loop.body)
        for axis, subscript in enumerate(access.subscripts or ())
        if access.writes == writes and subscript is loop.index
    }

"""Writes past the cache where a map overwrites an array that is too large to stay in it.

The array's old contents then need not be fetched, which saves a quarter of a triad's traffic.
"""

from collections.abc import Iterator

from docc.analysis.cost import stride_penalty, trip_count, work
from docc.passes.base import Context, with_body
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import effects
from docc.sdfg.expr import FALSE, ZERO, Load, Var
from docc.sdfg.traverse import map_bodies, updated

_FEWEST_BYTES = 32 << 20
#: With more work for an element, the loop does not wait for memory, and the copy only costs.
_MOST_WORK = 12


def stream_stores(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def visit(body: n.Body) -> Iterator[n.Node]:
        for node in body:
            if isinstance(node, n.Map) and node.threads:
                yield _streamed(node, context) or node
            else:
                yield map_bodies(node, visit)

    return with_body(sdfg, visit(sdfg.body))


def _streamed(loop: n.Map, context: Context) -> n.Map | None:
    element = _only_store(loop)
    if element is None or sum(map(work, loop.body), ZERO + 0).range[1] > _MOST_WORK:
        return None
    if not context.aliasing.overlapping([element.array]).isdisjoint(effects(loop).reads):
        return None
    size = trip_count(loop) * element.type.size
    if size.loads or (condition := ops.less_equal(_FEWEST_BYTES, size)) is FALSE:
        return None
    context.did(loop, f"writes {element.array} past the cache when it is very large")
    return updated(loop, streams=condition)


def _only_store(row: n.Map) -> Load | None:
    """The element, if all that a map does is to fill one stretch of memory, forwards."""
    match row.body:
        case (*scalars, n.Assign(target=Load() as element, combine="")) if row.simd:
            array, written = element.array, effects(row).writes
            if all(isinstance(x, n.Assign) and isinstance(x.target, Var) for x in scalars) and (
                array.unit_axis is not None
                and element.type.kind != "c"
                and len(element.loads) == 1
                and written.isdisjoint(element.variables)
                and stride_penalty(row.index, element) == 1
                and row.index not in (element.args[array.unit_axis] - row.index).variables
            ):
                return element
    return None

"""Fetches ahead where a loop takes one short stretch from each row of an array.

The processor follows long runs of addresses by itself, but starts anew with each row of a tile.
"""

from docc.analysis.accesses import accesses
from docc.analysis.cost import stride_penalty, trip_count
from docc.passes.base import Context, with_body
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import effects
from docc.sdfg.expr import ZERO, Const, Expr, Load, product
from docc.sdfg.traverse import rewrite_nodes, same_items, updated

_ROWS_AHEAD = 3
_NARROWEST_TILE, _WIDEST_TILE = 32, 256
#: A smaller array stays in the cache, and the requests would only take time.
_FEWEST_BYTES = 1 << 20
_FAR = 8


def prefetch_rows(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def rule(rows: n.Node) -> list[n.Node] | None:
        if not isinstance(rows, n.Loop) or rows.cold:
            return None
        body = list(rows.body)
        for place, tile in enumerate(body):
            if (
                isinstance(tile, n.Map)
                and _is_tile(tile)
                and (ahead := _ahead(rows, tile, context))
            ):
                context.did(rows, f"fetches {_ROWS_AHEAD} rows ahead in a large array")
                body[place] = updated(tile, prefetches=ahead)
        return [updated(rows, body=same_items(body, rows.body))]

    return with_body(sdfg, rewrite_nodes(sdfg.body, rule))


def _is_tile(loop: n.Map) -> bool:
    width = trip_count(loop)
    is_short = not isinstance(width, Const) and _NARROWEST_TILE <= width.range[1] <= _WIDEST_TILE
    return is_short and loop.simd and not loop.threads


def _ahead(rows: n.Loop, tile: n.Map, context: Context) -> tuple[n.Stretch, ...]:
    """What a later iteration takes. A stencil's neighbours share one stretch."""
    later = {rows.index: rows.index + rows.step * _ROWS_AHEAD, tile.index: tile.start}
    stretches: dict[tuple[object, ...], n.Stretch] = {}
    for access in accesses(tile.body):
        if access.subscripts is None or access.conditions or access.array.packed:
            continue
        element = Load(access.array, access.subscripts)
        if (
            len(element.loads) == 1
            and effects(tile).writes.isdisjoint(element.variables)
            and stride_penalty(tile.index, element) == 1
            and stride_penalty(rows.index, element) >= _FAR
            and (count := _count(element, trip_count(tile), context)) is not ZERO
        ):
            plane = (s for s in element.args if s.variables.isdisjoint(later))
            first = Load(access.array, [ops.substitute(s, later) for s in element.args])
            stretches.setdefault((access.array, *plane), n.Stretch(first, count))
    return tuple(stretches.values())


def _count(element: Load, width: Expr, context: Context) -> Expr:
    """None are needed where a tile has whole rows, which follow one another."""
    axis, shape = element.array.unit_axis, context.extents.get(element.array)
    if axis is None or shape is None or product(shape).loads:
        return ZERO
    is_large = ops.less_equal(_FEWEST_BYTES // element.type.size, product(shape))
    return ops.select(ops.all_of([is_large, ops.less(width, shape[axis])]), width, ZERO)

"""Recognises matrix products in loop nests, however they are spelled.

The sums of a tile of rows come from one `MatMul` ahead of them, and the rest of the nest stays as
it is.
"""

from collections.abc import Iterator

from docc.analysis.cost import trip_count
from docc.passes.base import Context, with_body
from docc.passes.loops import replaced
from docc.passes.normalize.product_sums import ProductSum, product_sums
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import effects, names_in
from docc.sdfg.expr import ONE, ZERO
from docc.sdfg.traverse import map_bodies, updated

_RECTANGLE_ROWS, _TRIANGLE_ROWS = 512, 128


def recognise_nested_products(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def visit(body: n.Body) -> Iterator[n.Node]:
        for node in body:
            changed = map_bodies(node, visit)
            if (
                changed is node
                and isinstance(node, n.Loop)
                and node.step is ONE
                and not effects(node).may_leave
            ):
                fixed = (s for s in product_sums(node, context) if _is_fixed(node, s, context))
                if found := next(fixed, None):
                    changed = _tiled(node, found, context)
            yield changed

    return with_body(sdfg, visit(sdfg.body)) if context.may_reorder else sdfg


def _is_fixed(rows: n.Loop, found: ProductSum, context: Context) -> bool:
    """Whether every row sums over the same terms, of operands that the loop leaves alone."""
    over, changed = found.over, context.aliasing.overlapping(effects(rows).changes)
    read = (over.start, over.stop, *found.ends, *(part for o in found.operands for part in o))
    return (
        ZERO in found.slopes
        and all(changed.isdisjoint(names_in(part)) for part in read)
        and not {rows.index, found.columns.index} & (over.start.variables | over.stop.variables)
    )


def _tiled(rows: n.Loop, found: ProductSum, context: Context) -> n.Node:
    names, at = context.names, found.statement.position
    size = _RECTANGLE_ROWS if found.slopes == [ZERO, ZERO] else _TRIANGLE_ROWS
    tile, height = names.index("tile"), names.index("height")
    first = rows.start + tile * size
    products, added = found.for_tile(first, height, found.over.stop, names)
    body = replaced(rows.body, found.over, (added,))
    steps = (
        n.Assign(height, ops.minimum(rows.stop - first, size), position=at),
        *products,
        updated(rows, start=first, stop=first + height, body=body),
    )
    context.did(found.statement, "a matrix product goes to BLAS")
    tiles = ops.ceil_divide(trip_count(rows), size)
    return n.Loop(tile, ZERO, tiles, steps, position=rows.position)

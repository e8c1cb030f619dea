"""Computes contractions that BLAS does not take in tiles of registers.

These are convolutions, products of integers and products over other operations, such as min and
plus. As for BLAS, the sums of a few rows are made ahead of them, and the rest of the nest stays.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from docc.analysis.cost import expression_cost, stride_penalty, trip_count
from docc.passes.base import Context, with_body
from docc.passes.loops import duplicate, rebuild_nest, replaced, without_scalars
from docc.passes.schedule import hardware
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import effects, names_in, own_effects
from docc.sdfg.expr import ZERO, Const, Expr, Load, Var, const, product
from docc.sdfg.traverse import map_bodies, updated, walk
from docc.sdfg.types import FLOAT16, INT, Array

#: Four rows of two vectors hide the latency of an addition, and fit sixteen registers.
_ROWS, _VECTORS = 4, 2
#: The rows that use one strip of columns in turn, while it is in the cache.
_TILE_ROWS = 16
_NARROW = 4
_FEWEST_TERMS = 8
_MOST_COST = 8


@dataclass(frozen=True)
class _Contraction:
    rows: n.Map
    columns: n.Map
    #: The maps that do nothing but fold the value into the statement's target, outermost first.
    folds: tuple[n.Map, ...]
    statement: n.Assign
    value: Expr


def tile_registers(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def visit(body: n.Body) -> Iterator[n.Node]:
        for node in body:
            changed = map_bodies(node, visit)
            if changed is node and isinstance(node, n.Map) and not node.reductions:
                found = (c for c in _contractions(node, (), {}, context) if _suits(c, context))
                if contraction := next(found, None):
                    changed = _tiled(contraction, context)
            yield changed

    return with_body(sdfg, visit(sdfg.body))


def _contractions(
    rows: n.Map, path: tuple[n.Map, ...], known: dict[Var, Expr], context: Context
) -> Iterator[_Contraction]:
    parts = list(without_scalars((path[-1] if path else rows).body, known, context.definitions))
    folds = tuple(loop for loop in path if loop.reductions)
    if folds and len(parts) > 1:
        return
    for node, named in parts:
        if isinstance(node, n.Map):
            yield from _contractions(rows, (*path, node), named, context)
        elif isinstance(node, n.Assign) and node.combine and len(path) == len(folds) + 1 > 1:
            [columns] = (loop for loop in path if not loop.reductions)
            if node.target.variables.isdisjoint({*named, *(fold.index for fold in folds)}):
                yield _Contraction(rows, columns, folds, node, ops.substitute(node.value, named))


def _suits(found: _Contraction, context: Context) -> bool:
    rows, columns, value = found.rows, found.columns, found.value
    loops = (rows, columns, *found.folds)
    changed = context.aliasing.overlapping(effects(rows).changes)
    varying = changed | {loop.index for loop in loops}
    if effects(rows).may_leave or not changed.isdisjoint(names_in(value)):
        return False
    if any(not own_effects(loop).reads.isdisjoint(varying) for loop in loops[1:]):
        return False
    if value.type.kind not in "iuf" or value.type is FLOAT16 or expression_cost(value) > _MOST_COST:
        return False
    terms = product(map(trip_count, found.folds))
    least = ((terms, _FEWEST_TERMS), (trip_count(rows), _ROWS), (trip_count(columns), _NARROW))
    if any(isinstance(count, Const) and count.value < fewest for count, fewest in least):
        return False
    strides = {stride_penalty(columns.index, load) for load in value.loads}
    shared = any(rows.index not in load.variables for load in value.loads)
    return shared and max(strides) == 1 and all(len(load.loads) == 1 for load in value.loads)


def _tiled(found: _Contraction, context: Context) -> n.Map:
    rows, columns, names, at = found.rows, found.columns, context.names, found.statement.position
    tile, height, width = names.index("tile"), names.index("height"), names.index("width")
    first = rows.start + tile * _TILE_ROWS
    type = found.value.type
    sums = names.array("sums", type.strong, [0, 1])
    lanes = hardware.VECTOR_BYTES // type.size
    kernels: n.Body = ()
    for size in sorted({1, _NARROW, lanes, lanes * _VECTORS}):
        kernel = _kernel(found, sums, first, height, width, size, context)
        kernels = (n.Branch(ops.less_equal(size, width), (kernel,), kernels, position=at),)

    total = ops.cast(Load(sums, [rows.index - first, columns.index - columns.start]), type)
    added: n.Node = updated(found.statement, value=total)
    outermost = found.folds[0]
    if columns in walk(outermost.body):
        added = updated(columns, body=(added,))
    # The target need not exist if the sum is empty.
    has_terms = ops.all_of(ops.less(fold.start, fold.stop) for fold in found.folds)
    replacement = n.Branch(has_terms, (added,), position=at)
    body = replaced(rows.body, outermost, (replacement,))
    steps = (
        n.Assign(height, ops.minimum(rows.stop - first, _TILE_ROWS), position=at),
        n.Assign(width, ops.maximum(trip_count(columns), 0), position=at),
        n.Allocate(sums, (const(_TILE_ROWS), width), position=at),
        *kernels,
        updated(rows, start=first, stop=first + height, body=body),
    )
    context.did(found.statement, f"is summed in registers, {_ROWS} rows at a time")
    return n.Map(tile, ZERO, ops.ceil_divide(trip_count(rows), _TILE_ROWS), steps, position=at)


def _kernel(
    found: _Contraction,
    sums: Array,
    first: Expr,
    height: Var,
    width: Var,
    size: int,
    context: Context,
) -> n.Node:
    """Fills `sums` in strips of `size` columns. The last strip and the last rows repeat some."""
    names, at, combine = context.names, found.statement.position, found.statement.combine
    strip, group, column = names.index("strip"), names.index("group"), names.index("column")
    lane = names.variable("lane", INT, (0, size - 1))
    registers = [names.array("registers", sums.type, [0]) for _ in range(_ROWS)]
    own_rows = [names.variable("row", INT) for _ in registers]

    def in_lanes(statements: list[n.Node]) -> n.Node:
        return n.Map(lane, ZERO, const(size), tuple(statements), position=at)

    clear, add, store, head = (list[n.Node]() for _ in range(4))
    for count, (array, row) in enumerate(zip(registers, own_rows, strict=True)):
        held, place = Load(array, [lane]), group * _ROWS + count
        point = {found.rows.index: row, found.columns.index: found.columns.start + column + lane}
        value = ops.cast(ops.substitute(found.value, point), sums.type)
        head.append(n.Assign(row, first + ops.minimum(place, height - 1), position=at))
        head.append(n.Allocate(array, (const(size),), position=at))
        clear.append(n.Assign(held, ops.identity_of(combine, sums.type), position=at))
        add.append(n.Assign(held, value, combine, position=at))
        store.append(n.Assign(Load(sums, [place, column + lane]), held, position=at))
    folds = [n.Loop(fold.index, fold.start, fold.stop, (), position=at) for fold in found.folds]
    one_tile = (*head, in_lanes(clear), rebuild_nest(folds, (in_lanes(add),)), in_lanes(store))
    one_strip = (
        n.Assign(column, ops.minimum(strip * size, width - size), position=at),
        n.Loop(group, ZERO, ops.ceil_divide(height, _ROWS), one_tile, position=at),
    )
    strips = n.Loop(strip, ZERO, ops.ceil_divide(width, size), one_strip, position=at)
    return duplicate((strips,), (), names)[0]

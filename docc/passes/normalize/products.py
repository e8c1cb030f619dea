"""Recognises matrix products in loop nests, however they are spelled.

Wherever a loop over rows holds a sum over `k` of `left[row, k] * right[k, column]`, the sums of a
tile of rows come from one `MatMul` ahead of them, and the rest of the nest stays as it is. The
columns may be a triangle: the product then covers the widest row of the tile.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from docc.analysis.cost import trip_count
from docc.passes.base import Context, with_body
from docc.passes.expand.blas import BLAS_TYPES, factors, is_strided
from docc.passes.loops import without_scalars
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import effects, names_in
from docc.sdfg.expr import ONE, ZERO, Const, Expr, Load, Var, is_op, split_linear
from docc.sdfg.traverse import map_bodies, rewrite_nodes, updated
from docc.sdfg.types import INT

_RECTANGLE_ROWS, _TRIANGLE_ROWS = 512, 128
_SMALLEST_EXTENT = 16


@dataclass(frozen=True)
class _Sum:
    """A map over `k` that does nothing but add up products, in or around a map over columns."""

    over: n.Map
    columns: n.Map
    statement: n.Assign
    #: The added value, with the scalars that are defined on the way to it filled in.
    value: Expr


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
                tiled = (_tiled(node, found, context) for found in _sums(node, context))
                changed = next(filter(None, tiled), node)
            yield changed

    return with_body(sdfg, visit(sdfg.body)) if context.may_reorder else sdfg


def _sums(rows: n.Loop, context: Context) -> Iterator[_Sum]:
    counts = context.definitions
    for outer, known in without_scalars(rows.body, {}, counts):
        parts = list(without_scalars(outer.body, known, counts)) if isinstance(outer, n.Map) else []
        for inner, known in parts:
            match outer, inner, list(without_scalars(getattr(inner, "body", ()), known, counts)):
                case n.Map(), n.Map(), [(n.Assign(combine="add") as statement, known)]:
                    value = ops.substitute(statement.value, known)
                    if ops.substitute(statement.target, known) is not statement.target:
                        continue
                    if inner.index not in statement.target.variables:
                        yield _Sum(inner, outer, statement, value)
                    elif outer.index not in statement.target.variables and len(parts) == 1:
                        yield _Sum(outer, inner, statement, value)


def _terms(value: Expr, negative: bool = False) -> Iterator[tuple[bool, list[Expr]]]:
    """The sign and the factors of each product in a sum."""
    if is_op(value, "add", "subtract"):
        yield from _terms(value.args[0], negative)
        yield from _terms(value.args[1], negative != is_op(value, "subtract"))
    elif is_op(value, "negative"):
        yield from _terms(value.args[0], not negative)
    else:
        yield negative, factors(value)


def _tiled(rows: n.Loop, found: _Sum, context: Context) -> n.Node | None:
    over, columns, type, at = found.over, found.columns, found.value.type, found.statement.position
    changed = context.aliasing.overlapping(effects(rows).changes)
    extents = [trip_count(loop) for loop in (rows, over, columns)]
    if type not in BLAS_TYPES or any(
        isinstance(e, Const) and e.value < _SMALLEST_EXTENT for e in extents
    ):
        return None
    fixed = frozenset().union(
        *map(names_in, (found.value, over.start, over.stop, columns.start, columns.stop))
    )
    moving = {rows.index, columns.index, over.index}
    if not changed.isdisjoint(fixed) or moving & (over.start.variables | over.stop.variables):
        return None
    if over.index in columns.start.variables | columns.stop.variables:
        return None

    # `a[:, i:]` counts its columns from the diagonal. Count them from the edge.
    shifts = (rows.index * slope for slope in (0, 1, -1))
    shift = next((s for s in shifts if _operands(found, rows.index, s)), None)
    if shift is None:
        return None
    low, high = columns.start + shift, columns.stop + shift
    slopes = [(split_linear(end, rows.index) or (rows.index,))[0] for end in (low, high)]
    if ZERO not in slopes or not all(isinstance(slope, Const) for slope in slopes):
        return None

    names, size = context.names, _RECTANGLE_ROWS if slopes == [ZERO, ZERO] else _TRIANGLE_ROWS
    tile, height, first_column = (
        names.index("tile"),
        names.index("height"),
        names.variable("first_column", INT),
    )
    width, first_row = names.index("width"), rows.start + tile * size
    ends = [
        [ops.substitute(end, {rows.index: row}) for row in (first_row, first_row + height - 1)]
        for end in (low, high)
    ]
    sums = names.array("sums", type, [0, 1])
    steps: list[n.Node] = [
        n.Assign(height, ops.minimum(rows.stop - first_row, size), position=at),
        n.Assign(first_column, ops.minimum(*ends[0]), position=at),
        n.Assign(width, ops.maximum(ops.maximum(*ends[1]) - first_column, 0), position=at),
        n.Allocate(sums, (height, width), position=at),
    ]
    for place, (left, right, scale) in enumerate(_operands(found, rows.index, shift)):
        i, j, k = (n.Axis(names.index(), e) for e in (height, width, ops.maximum(extents[1], 0)))
        point = {
            rows.index: first_row + i.index,
            columns.index: first_column + j.index,
            over.index: over.start + k.index,
        }
        a, b = (
            Load(load.array, [ops.substitute(s, point) for s in load.args])
            for load in (left, right)
        )
        target = n.View((i, j), Load(sums, [i.index, j.index]))
        steps.append(
            n.MatMul(target, n.View((i, k), a), n.View((k, j), b), scale, place > 0, position=at)
        )

    total = Load(sums, [rows.index - first_row, columns.index + shift - first_column])
    added = updated(found.statement, value=total)
    if columns in over.body:
        added = updated(columns, body=(added,))  # type: ignore[assignment]
    # The target need not exist if the sum is empty.
    replacement = n.Branch(ops.less(over.start, over.stop), (added,), position=at)
    body = _replaced(rows.body, over, replacement)
    steps.append(updated(rows, start=first_row, stop=first_row + height, body=body))
    context.did(found.statement, "a matrix product goes to BLAS")
    return n.Loop(
        tile, ZERO, ops.ceil_divide(extents[0], size), tuple(steps), position=rows.position
    )


def _replaced(body: n.Body, old: n.Node, new: n.Node) -> n.Body:
    return rewrite_nodes(body, lambda node: [new] if node is old else None)


def _operands(found: _Sum, row: Var, shift: Expr) -> list[tuple[Load, Load, Expr]]:
    """The two matrices and the scale of each product, with columns counted from `-shift`;
    none unless the whole value is such products."""
    column, k, type = found.columns.index, found.over.index, found.value.type
    indices, operands = {row, column, k}, []
    for negative, parts in _terms(ops.substitute(found.value, {column: column - shift})):
        varying = sorted(
            (p for p in parts if indices & p.variables), key=lambda p: column in p.variables
        )
        loads = [part for part in varying if isinstance(part, Load) and len(part.loads) == 1]
        if loads != varying or [indices & x.variables for x in loads] != [{row, k}, {k, column}]:
            return []
        if not all(is_strided(load, [row, column, k]) for load in loads):
            return []
        scale: Expr = ops.number(-1 if negative else 1, type)
        for part in parts:
            if part not in varying:
                scale = ops.apply("multiply", [scale, part], type)
        operands.append((loads[0], loads[1], scale))
    return operands

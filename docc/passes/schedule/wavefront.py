"""Runs a few rows of a two-dimensional recurrence at once, each some steps behind the row above.

Each row is a chain of dependent operations, and the processor overlaps the chains.
"""

from collections.abc import Callable, Iterator

from docc.analysis.accesses import accesses
from docc.analysis.dependence import ABOVE, BELOW, FAR_ABOVE, Dependences
from docc.analysis.facts import Facts
from docc.passes.base import Context, rewrite_with_facts, with_body
from docc.passes.fuse.rows import FusedRow, fuse_row
from docc.passes.loops import countable, duplicate
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import effects, names_in
from docc.sdfg.expr import ONE, ZERO, Expr, Var
from docc.sdfg.traverse import substitute, updated, walk
from docc.sdfg.types import INT

_ROWS = 4
_MOST_NODES = 20
_DIAGONAL_LAG = 3


def skew_recurrences(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def visit(body: n.Body, facts: Facts) -> Iterator[n.Node]:
        for node in body:
            serial = isinstance(node, n.Loop) and _is_serial(node)
            yield (serial and _as_wavefront(node, facts, context)) or node

    return with_body(sdfg, rewrite_with_facts(sdfg.body, context.facts, visit))


def _is_serial(loop: n.Loop) -> bool:
    return not (isinstance(loop, n.Map) or loop.cold) and loop.step is ONE


def _as_wavefront(rows: n.Node, facts: Facts, context: Context) -> n.Node | None:
    assert isinstance(rows, n.Loop)
    recurrences = [node for node in rows.body if isinstance(node, n.Loop) and _is_serial(node)]
    if (
        len(recurrences) != 1
        or rows not in context.scopes.private
        or len(list(walk(rows.body))) > _MOST_NODES
    ):
        return None
    fused = fuse_row(rows, recurrences[0], facts, context)
    lag = fused and _lag(rows, fused, facts.given(fused.condition), context)
    if not (fused and lag):
        return None
    context.did(rows, f"runs {_ROWS} rows at a time, as a wavefront")
    return _skewed(rows, fused, lag, context)


def _lag(rows: n.Loop, fused: FusedRow, facts: Facts, context: Context) -> int | None:
    """How many steps each row keeps behind the one above; None if no wavefront is possible."""
    row = fused.loop
    if not all(isinstance(node, n.Assign | n.Branch) for node in walk(row.body)):
        return None
    if any(isinstance(name, Var) for name in effects(row).writes - fused.private):
        return None
    found = list(accesses((updated(rows, body=(row,)),)))
    # Integer chains are short enough for the processor to keep up with already.
    if rows.index in row.start.variables | row.stop.variables | fused.condition.variables or all(
        a.array.type.kind not in "fc" for a in found if a.writes
    ):
        return None
    changed = context.aliasing.overlapping(effects(rows).changes)
    if not changed.isdisjoint(names_in(fused.condition)):
        return None
    dependences = Dependences(context.aliasing, facts, changed)

    def depends(distance: int) -> bool:
        return any(dependences.conflicts(found, found, {rows.index: BELOW, row.index: distance}))

    # What a row takes from above and to the right should be ready some steps before it is needed.
    return None if depends(FAR_ABOVE) else _DIAGONAL_LAG if depends(ABOVE) else 1


def _skewed(rows: n.Loop, fused: FusedRow, lag: int, context: Context) -> n.Loop:
    names, at, row, span = context.names, rows.position, fused.loop, lag * (_ROWS - 1)
    group = names.index("group")
    first = rows.start + group * _ROWS

    def cell(i: Expr, j: Expr) -> n.Body:
        body = duplicate(row.body, fused.private, names)
        return substitute(body, {rows.index: i, row.index: j})

    def triangle(bounds: Callable[[Expr], tuple[Expr, Expr]]) -> n.Loop:
        offset, column = names.index("row"), names.variable(row.index.name, INT)
        part = n.Loop(column, *bounds(offset * lag), cell(first + offset, column), position=at)
        return n.Loop(offset, ZERO, ZERO + _ROWS, (part,), position=at)

    front = names.variable("front", INT)
    together = tuple(
        node for offset in range(_ROWS) for node in cell(first + offset, front - offset * lag)
    )
    skewed = (
        triangle(lambda behind: (row.start, row.start + span - behind)),
        n.Loop(front, row.start + span, row.stop, together, position=at),
        triangle(lambda behind: (row.stop - behind, row.stop)),
    )
    whole, long = ops.less_equal(first + _ROWS, rows.stop), ops.less(row.start + span, row.stop)
    fits = ops.all_of([whole, long, fused.condition])
    plain = updated(rows, start=first, stop=ops.minimum(first + _ROWS, rows.stop))
    groups = ops.ceil_divide(countable(rows).stop - rows.start, _ROWS)
    return n.Loop(
        group, ZERO, groups, (n.Branch(fits, skewed, (plain,), position=at),), position=at
    )

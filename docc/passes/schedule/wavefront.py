"""Runs a few rows of a two-dimensional recurrence at once, each one step behind the row above.

Each row is a chain of dependent operations, and the processor overlaps the chains.
"""

from collections.abc import Callable, Iterator

from docc.analysis.accesses import accesses
from docc.analysis.dependence import BELOW, FAR_ABOVE, Dependences
from docc.analysis.facts import Facts
from docc.passes.base import Context, rewrite_with_facts, with_body
from docc.passes.loops import countable, duplicate
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import effects
from docc.sdfg.expr import ONE, ZERO, Expr, Var
from docc.sdfg.traverse import substitute, updated, walk
from docc.sdfg.types import INT

_ROWS = 4
_MOST_STATEMENTS = 16


def skew_recurrences(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def visit(body: n.Body, facts: Facts) -> Iterator[n.Node]:
        for node in body:
            match node:
                case n.Loop(body=(n.Loop() as row,)) if _may_skew(node, row, facts, context):
                    context.did(node, f"runs {_ROWS} rows at a time, as a wavefront")
                    yield _skewed(node, row, context)
                case _:
                    yield node

    return with_body(sdfg, rewrite_with_facts(sdfg.body, context.facts, visit))


def _may_skew(rows: n.Loop, row: n.Loop, facts: Facts, context: Context) -> bool:
    if any(isinstance(loop, n.Map) or loop.cold or loop.step is not ONE for loop in (rows, row)):
        return False
    nodes, done = list(walk(row.body)), effects(rows)
    if len(nodes) > _MOST_STATEMENTS or not all(isinstance(x, n.Assign | n.Branch) for x in nodes):
        return False
    private = context.scopes.private.get(row)
    if private is None or any(isinstance(name, Var) for name in done.writes - private):
        return False
    found = list(accesses((rows,)))
    # Integer chains are short enough for the processor to keep up with already.
    if rows.index in row.start.variables | row.stop.variables or all(
        a.array.type.kind not in "fc" for a in found if a.writes
    ):
        return False
    dependences = Dependences(context.aliasing, facts, context.aliasing.overlapping(done.changes))
    return not any(dependences.conflicts(found, found, {rows.index: BELOW, row.index: FAR_ABOVE}))


def _skewed(rows: n.Loop, row: n.Loop, context: Context) -> n.Loop:
    names, at, lag = context.names, rows.position, _ROWS - 1
    group = names.index("group")
    first = rows.start + group * _ROWS

    def cell(i: Expr, j: Expr) -> n.Body:
        body = duplicate(row.body, context.scopes.private[row], names)
        return substitute(body, {rows.index: i, row.index: j})

    def triangle(bounds: Callable[[Var], tuple[Expr, Expr]]) -> n.Loop:
        offset, column = names.index("row"), names.variable(row.index.name, INT)
        part = n.Loop(column, *bounds(offset), cell(first + offset, column), position=at)
        return n.Loop(offset, ZERO, ZERO + _ROWS, (part,), position=at)

    front = names.variable("front", INT)
    together = tuple(
        node for offset in range(_ROWS) for node in cell(first + offset, front - offset)
    )
    skewed = (
        triangle(lambda offset: (row.start, row.start + lag - offset)),
        n.Loop(front, row.start + lag, row.stop, together, position=at),
        triangle(lambda offset: (row.stop - offset, row.stop)),
    )
    fits = ops.all_of(
        [ops.less_equal(first + _ROWS, rows.stop), ops.less(row.start + lag, row.stop)]
    )
    plain = updated(rows, start=first, stop=ops.minimum(first + _ROWS, rows.stop))
    groups = ops.ceil_divide(countable(rows).stop - rows.start, _ROWS)
    return n.Loop(
        group, ZERO, groups, (n.Branch(fits, skewed, (plain,), position=at),), position=at
    )

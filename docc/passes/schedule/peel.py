"""Peels the first and last iterations of an innermost map, where only they wrap round, clamp or
take a boundary's branch. What is left in between has plain subscripts, and vectorises."""

from collections.abc import Iterator

from docc.analysis.facts import slack_of
from docc.passes.base import Context, with_body
from docc.passes.loops import duplicate, is_innermost
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import effects, inputs
from docc.sdfg.expr import Const, Expr, is_op, split_linear
from docc.sdfg.traverse import rewrite_nodes, substitute, updated, walk
from docc.sdfg.types import INT

_WIDEST_BORDER = 16


def peel_borders(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def rule(node: n.Node) -> n.Body | None:
        simple = isinstance(node, n.Map) and is_innermost(node) and not effects(node).rebinds
        return _peeled(node, context) if isinstance(node, n.Map) and simple else None

    return with_body(sdfg, rewrite_nodes(sdfg.body, rule))


def _turning_points(expr: Expr) -> Iterator[Expr]:
    """Differences at whose change of sign an expression changes its form."""
    if not expr.args or expr.args[0].type is not INT:
        return
    if is_op(expr, "remainder"):
        yield from (expr.args[0], expr.args[1] - 1 - expr.args[0])
    elif is_op(expr, "minimum", "maximum"):
        yield expr.args[0] - expr.args[1]
    elif is_op(expr, "equal", "not_equal"):
        yield from (expr.args[0] - expr.args[1] - 1, expr.args[1] - expr.args[0] - 1)
    else:
        yield from slack_of(expr) or ()


def _peeled(loop: n.Map, context: Context) -> n.Body:
    head = tail = 0
    parts = {part for node in walk(loop.body) for expr in inputs(node) for part in expr.walk()}
    for difference in (d for part in parts for d in _turning_points(part)):
        slope, rest = split_linear(difference, loop.index) or (difference, difference)
        if isinstance(slope, Const) and abs(slope.value) == 1:
            first_after = -rest if slope.value == 1 else rest + 1
            from_start, from_stop = first_after - loop.start, loop.stop - first_after
            if isinstance(from_start, Const) and from_start.value <= _WIDEST_BORDER:
                head = max(head, from_start.value)
            elif isinstance(from_stop, Const) and from_stop.value <= _WIDEST_BORDER:
                tail = max(tail, from_stop.value)
    if not (head or tail) or isinstance(loop.stop - loop.start, Const):
        return (loop,)

    context.did(loop, f"has {head} iterations peeled from its start and {tail} from its end")
    inner = updated(loop, start=loop.start + head, stop=loop.stop - tail)

    def border(start: Expr, stop: Expr) -> n.Body:
        index = context.names.variable(loop.index.name, INT, loop.index.range)
        body = substitute(
            duplicate(loop.body, context.scopes.private[loop], context.names), {loop.index: index}
        )
        return (n.Loop(index, start, stop, body, position=loop.position),)

    before = border(loop.start, ops.minimum(inner.start, loop.stop)) if head else ()
    after = border(ops.maximum(inner.stop, inner.start), loop.stop) if tail else ()
    return *before, inner, *after

"""Tells the float64 that docc's own sums and means use from the float64 that a program asks for.

The library adds float32 and float16 up in float64, to be as accurate as NumPy's pairwise sums in
any order. A kernel reaches that accuracy with trees of float32, so these need no float64. A sum is
only marked, as it may yet stay on the host.
"""

import math
from collections.abc import Collection

from docc.passes.base import Context, with_body
from docc.passes.expand.to_maps import in_memory_order
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.expr import Const, Expr, Op, Var, is_op
from docc.sdfg.names import Namer
from docc.sdfg.traverse import map_expressions, rewrite_nodes, substitute, updated, walk
from docc.sdfg.types import FLOAT, FLOAT16, FLOAT32, FLOAT64

_SHORT = (FLOAT16, FLOAT32)


def mark_wide_sums(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def rule(node: n.Node) -> list[n.Node] | None:
        if not isinstance(node, n.Reduce) or node.combine != "add":
            return None
        if not (node.axes or node.reduced):
            return None
        if node.value.type is not FLOAT64 or node.target.type not in _SHORT:
            return None
        term, initial = _short(node.value), _short(node.initial)
        if term is None or initial is None:
            return None
        if in_memory_order([*node.axes, *node.reduced], node)[-1] in node.axes:
            return [updated(node, value=term, initial=initial)]  # as NumPy adds rows
        return [updated(node, value=Op("widened", [term], FLOAT64))]

    if not context.may_reorder:
        return sdfg
    body = rewrite_nodes(sdfg.body, rule)
    return with_body(sdfg, map_expressions(body, lambda expr: ops.transform(expr, _mean)))


def _short(value: Expr) -> Expr | None:
    """The float32 that a float64 is, if it certainly is one."""
    if isinstance(value, Const):
        short = ops.cast(value, FLOAT32)
        return short if ops.cast(short, FLOAT64) is value else None
    if is_op(value, "cast") and is_op(value.args[0], "widened"):
        return value.args[0].args[0]
    if is_op(value, "cast", "widened") and value.args[0].type in _SHORT:
        return ops.cast(value.args[0], FLOAT32)
    if is_op(value, "select"):
        then, otherwise = map(_short, value.args[1:])
        if then is not None and otherwise is not None:
            return ops.select(value.args[0], then, otherwise)
    return None


def _is_count(value: Expr) -> bool:
    """Whether a float64 is a whole number that float32 is sure to reach."""
    if isinstance(value, Const):
        return math.isnan(value.value) or (value.value.is_integer() and abs(value.value) < 2**63)
    if is_op(value, "cast"):
        return value.args[0].type.kind in "bi"
    return is_op(value, "subtract", "select") and all(map(_is_count, value.args[-2:]))


def _mean(expr: Expr) -> Expr:
    """A quotient that is rounded to float32 at once has the same bits if it is computed there,
    for counts up to 2 ** 24."""
    if not (is_op(expr, "cast") and expr.type in _SHORT and is_op(expr.args[0], "divide")):
        return expr
    total, count = expr.args[0].args
    if total.type is not FLOAT64 or (short := _short(total)) is None or not _is_count(count):
        return expr
    count = ops.cast(count.args[0] if is_op(count, "cast") else count, FLOAT32)
    return ops.cast(ops.apply("divide", [short, count], FLOAT32), expr.type)


def is_widened(value: Expr) -> bool:
    if is_op(value, "select"):
        return any(map(is_widened, value.args[1:]))
    if is_op(value, "cast") and value.type is FLOAT:
        return is_widened(value.args[0])
    return is_op(value, "widened")


def unwidened(value: Expr) -> Expr:
    """A term of a marked sum, or its start. Anything else keeps its float64, and is refused."""
    short = _short(value)
    return ops.cast(value, FLOAT32) if short is None else short


def with_short_sums(body: n.Body, private: Collection[object], names: Namer) -> n.Body:
    """A kernel's body, with float32 for its own variables that hold marked sums or their terms."""
    while True:
        steps = (x for x in walk(body) if isinstance(x, n.Assign) and is_widened(x.value))
        wide = next((x.target for x in steps if x.target in private), None)
        if not isinstance(wide, Var):
            return body
        short = names.variable(wide.name, FLOAT32)

        def rule(node: n.Node, wide: Var = wide, short: Var = short) -> list[n.Node] | None:
            if isinstance(node, n.Assign) and node.target is wide:
                return [updated(node, target=short, value=unwidened(node.value))]
            if isinstance(node, n.Map) and any(r.target is wide for r in node.reductions):
                moved = (
                    updated(r, target=short) if r.target is wide else r for r in node.reductions
                )
                return [updated(node, reductions=tuple(moved))]
            return None

        body = substitute(rewrite_nodes(body, rule), {wide: Op("widened", [short], FLOAT64)})
        body = map_expressions(body, lambda expr: ops.transform(expr, _rounded))


def _rounded(expr: Expr) -> Expr:
    if is_op(expr, "cast") and expr.type in _SHORT and is_op(expr.args[0], "widened"):
        return ops.cast(expr.args[0].args[0], expr.type)
    return expr

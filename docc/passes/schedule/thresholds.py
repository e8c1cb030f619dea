"""Compares the modulus of a complex value with a fixed threshold without taking a root.

The threshold becomes the greatest sum of squares whose rounded root passes, so ties stay ties.
"""

from collections.abc import Iterator

from docc.passes.base import Context, with_body
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import effects
from docc.sdfg.expr import Expr, Op, Var, const, is_op
from docc.sdfg.traverse import map_bodies, map_expressions


def square_thresholds(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def visit(body: n.Body) -> Iterator[n.Node]:
        for node in body:
            if isinstance(node, n.Loop | n.While):
                *setup, node = _rewritten(node, context)
                yield from setup
            yield map_bodies(node, visit)

    return with_body(sdfg, visit(sdfg.body))


def _is_modulus(expr: Expr) -> bool:
    return is_op(expr, "absolute") and expr.args[0].type.kind == "c"


def _rewritten(loop: n.Loop | n.While, context: Context) -> n.Body:
    """The loop, after the definitions for the thresholds that are fixed in all of it."""
    known = effects(loop).reads - effects(loop).changes
    defined: dict[Expr, Var] = {}

    def define(hint: str, value: Expr) -> Var:
        if value not in defined:
            defined[value] = context.names.variable(hint, value.type)
        return defined[value]

    def rule(test: Expr) -> Expr:
        if not is_op(test, "less", "less_equal"):
            return test
        for is_below, (length, limit) in ((True, test.args), (False, test.args[::-1])):
            if _is_modulus(length) and not limit.loads and limit.variables <= known:
                is_strict = is_below == is_op(test, "less")
                scale = define("scale", Op("scale_for", [limit], limit.type))
                most = define("limit", Op("squared_limit", [limit, const(is_strict)], limit.type))
                parts = (Op(part, length.args, limit.type) for part in ("real", "imag"))
                squares = Op("scaled_squares", [*parts, scale], limit.type)
                return ops.less_equal(squares, most) if is_below else ops.less(most, squares)
        return test

    changed = map_expressions((loop,), lambda expr: ops.transform(expr, rule))
    if defined:
        context.did(loop, "compares squares, and takes no root")
    return *(n.Assign(v, value, position=loop.position) for value, v in defined.items()), *changed

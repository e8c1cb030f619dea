"""With `math="fast"`, divides once before a loop and multiplies within it."""

from docc.passes.base import Context, with_body
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import effects, indices_within
from docc.sdfg.expr import Expr, is_op
from docc.sdfg.traverse import map_expressions, rewrite_nodes, updated


def multiply_by_reciprocals(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    """Hoisting then takes the reciprocals out of the loops."""
    if context.options.math != "fast":
        return sdfg

    def rewrite(loop: n.Node) -> list[n.Node] | None:
        if not isinstance(loop, n.Loop):
            return None
        varying = {*indices_within((loop,)), *effects(loop).writes}

        def is_invariant(expr: Expr) -> bool:
            return not expr.loads and varying.isdisjoint(expr.variables)

        def rule(expr: Expr) -> Expr:
            if not is_op(expr, "divide") or expr.type.kind != "f":
                return expr
            dividend, divisor = expr.args
            if is_invariant(dividend) or not is_invariant(divisor):
                return expr
            if is_op(dividend, "rint"):  # Only a division gives `round` the nearest float.
                return expr
            reciprocal = ops.apply("divide", [ops.number(1, expr.type), divisor], expr.type)
            return ops.apply("multiply", [dividend, reciprocal], expr.type)

        body = map_expressions(loop.body, lambda expr: ops.transform(expr, rule))
        return [updated(loop, body=body)]

    return with_body(sdfg, rewrite_nodes(sdfg.body, rewrite))

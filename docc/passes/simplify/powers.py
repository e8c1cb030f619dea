"""Multiplies out small constant powers, whole and half."""

import math

from docc.passes.base import Context, with_body
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg.expr import Const, Expr, is_op
from docc.sdfg.traverse import map_expressions

_LARGEST_EXPONENT = 8


def multiply_out_powers(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def rule(expr: Expr) -> Expr:
        if not is_op(expr, "power") or not isinstance(exponent := expr.args[1], Const):
            return expr
        if expr.type.is_integer and 1 <= exponent.value <= _LARGEST_EXPONENT:
            return _product(expr.args[0], exponent.value)
        small = expr.type.kind == "f" and 0 < abs(exponent.value) <= _LARGEST_EXPONENT
        if small and context.may_reorder and (2 * exponent.value).is_integer():
            return _real_power(expr.args[0], exponent.value)
        return expr

    return with_body(sdfg, map_expressions(sdfg.body, lambda expr: ops.transform(expr, rule)))


def _product(base: Expr, count: int) -> Expr:
    if count == 1:
        return base
    half = _product(base, count // 2)
    square = ops.apply("multiply", [half, half], base.type)
    return ops.apply("multiply", [square, base], base.type) if count % 2 else square


def _real_power(base: Expr, exponent: float) -> Expr:
    type, whole = base.type, int(abs(exponent))
    if exponent.is_integer():
        result = _product(base, whole)
    else:  # pow gives +0 for -0 and inf for -inf, where sqrt gives -0 and NaN.
        size = ops.apply("absolute", [base], type)
        root = ops.apply(
            "sqrt", [ops.select(ops.equal(base, ops.number(-math.inf, type)), size, base)], type
        )
        result = ops.apply("absolute", [root], type)
        if whole:
            result = ops.apply("multiply", [_product(size, whole), result], type)
    return result if exponent > 0 else ops.apply("divide", [ops.number(1, type), result], type)

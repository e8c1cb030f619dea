"""Recognises the reductions that are matrix products."""

from collections.abc import Collection

from docc.passes.base import Context, with_body
from docc.passes.expand.to_maps import nest
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.expr import TRUE, Const, Expr, Load, Var, is_op, split_linear
from docc.sdfg.traverse import rewrite_nodes
from docc.sdfg.types import COMPLEX64, COMPLEX128, FLOAT32, FLOAT64, ScalarType

BLAS_TYPES = (FLOAT32, FLOAT64, COMPLEX64, COMPLEX128)


def recognise_matrix_products(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def rule(node: n.Node) -> n.Body | None:
        product = as_product(node) if isinstance(node, n.Reduce) and context.may_reorder else None
        if product:
            context.did(node, "a matrix product goes to BLAS")
        return product

    return with_body(sdfg, rewrite_nodes(sdfg.body, rule))


def factors(value: Expr) -> list[Expr]:
    return [f for arg in value.args for f in factors(arg)] if is_op(value, "multiply") else [value]


def is_strided(load: Load, indices: list[Var]) -> bool:
    """Whether a load moves through memory by a fixed distance for each index."""
    for subscript in load.args:
        for index in indices:
            parts = split_linear(subscript, index)
            if parts is None or not parts[0].variables.isdisjoint(indices):
                return False
    return not load.array.packed


def as_product(node: n.Reduce, types: Collection[ScalarType] = BLAS_TYPES) -> n.Body | None:
    target, type = node.target, node.value.type
    starts_at_zero = isinstance(node.initial, Const) and node.initial.value == 0
    if (
        node.combine != "add"
        or node.where is not TRUE
        or len(node.reduced) != 1
        or not starts_at_zero
    ):
        return None
    if type not in types or not isinstance(target, Load) or target.type is not type:
        return None
    [inner] = node.reduced
    indices = {axis.index for axis in node.axes} | {inner.index}
    varying = [factor for factor in factors(node.value) if not indices.isdisjoint(factor.variables)]
    if len(varying) != 2 or not all(inner.index in factor.variables for factor in varying):
        return None
    left, right = varying
    rows = [a for a in node.axes if a.index in left.variables - right.variables]
    columns = [a for a in node.axes if a.index in right.variables - left.variables]
    if not (rows and columns and isinstance(left, Load) and isinstance(right, Load)):
        return None
    row, column = rows[-1], columns[-1]
    if not all(
        is_strided(load, [row.index, column.index, inner.index]) for load in (left, right, target)
    ):
        return None
    scale: Expr | None = None
    for factor in factors(node.value):
        if factor not in varying:
            scale = factor if scale is None else ops.apply("multiply", [scale, factor], type)
    product = n.MatMul(
        n.View((row, column), target),
        n.View((row, inner), left),
        n.View((inner, column), right),
        ops.number(1, type) if scale is None else scale,
        position=node.position,
    )
    return nest([axis for axis in node.axes if axis not in (row, column)], (product,), node)

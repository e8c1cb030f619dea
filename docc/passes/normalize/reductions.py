"""Rewrites `x = x + value` in a loop as an accumulation, which may be reordered."""

from collections.abc import Iterator

from docc.passes.base import Context, with_body
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import names_in
from docc.sdfg.expr import Affine, Expr, Load, Op, Var, is_op, terms_of
from docc.sdfg.traverse import map_bodies, updated

_COMMUTATIVE = ("add", "multiply", "minimum", "maximum", "bitwise_and", "bitwise_or", "bitwise_xor")


def recognise_accumulations(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def visit(body: n.Body, in_loop: bool) -> Iterator[n.Node]:
        copies: dict[Var, Expr] = {}
        for node in body:
            if in_loop:
                node = _as_extreme(node, copies, context) or node
            copies = _copies_after(node, copies)
            if isinstance(node, n.Assign) and in_loop and not node.combine:
                reorderable = context.may_reorder or node.target.type.kind not in "fc"
                if reorderable and (found := _accumulation(node.target, node.value)):
                    node = updated(node, combine=found[0], value=found[1])
            deeper = in_loop or isinstance(node, n.Loop)
            yield map_bodies(node, lambda inner, deeper=deeper: visit(inner, deeper))  # type: ignore[misc]

    return with_body(sdfg, visit(sdfg.body, False))


def _copies_after(node: n.Node, copies: dict[Var, Expr]) -> dict[Var, Expr]:
    """The variables that still hold the element that they were loaded from."""
    if not isinstance(node, n.Assign) or not isinstance(target := node.target, Var):
        return {}
    kept = {v: load for v, load in copies.items() if target not in {v, *load.variables}}
    is_load = isinstance(node.value, Load) and target not in node.value.variables
    return kept | {target: node.value} if is_load and not node.combine else kept


def _as_extreme(node: n.Node, copies: dict[Var, Expr], context: Context) -> n.Assign | None:
    """`if best < x: best = x`, in any spelling, as an accumulation."""
    if isinstance(node, n.Assign):
        same = {variable: load for variable, load in copies.items() if load is node.target}
        node = updated(node, value=ops.substitute(node.value, same))
    match node:
        case n.Branch(then=(n.Assign(combine="") as update,), otherwise=()):
            condition, value = node.condition, update.value
        case (
            n.Assign(combine="", value=Op(name="select", args=(condition, value, kept))) as update
        ) if kept is update.target:
            pass
        case _:
            return None
    target, type = update.target, update.target.type
    if not is_op(condition, "less", "less_equal") or set(condition.args) != {target, value}:
        return None
    if target in value.walk() or type.kind == "c" or (type.kind == "f" and not context.may_reorder):
        return None
    combine = "maximum" if condition.args[0] is target else "minimum"
    if type.kind == "f":  # A NaN never wins the comparison.
        value = ops.select(ops.equal(value, value), value, ops.identity_of(combine, type))
    return updated(update, value=value, combine=combine)


def _accumulation(target: Var | Load, value: Expr) -> tuple[str, Expr] | None:
    """The operation and operand with which `value` updates the target."""
    found: tuple[str, Expr] | None = None
    if is_op(value, "select") and target in value.args[1:]:
        condition, *arms = value.args
        changed = arms[0] if arms[1] is target else arms[1]
        if (inner := _accumulation(target, changed)) and inner[1].type is target.type:
            nothing = ops.identity_of(inner[0], target.type)
            operands = (nothing if arm is target else inner[1] for arm in arms)
            found = inner[0], ops.select(condition, *operands)
    elif isinstance(value, Affine) and terms_of(value)[0].get(target) == 1:
        found = "add", value - target
    elif isinstance(value, Op) and len(value.args) == 2:
        left, right = value.args
        if value.name in _COMMUTATIVE and target in value.args:
            found = value.name, right if left is target else left
        elif is_op(value, "subtract") and left is target:
            found = "add", ops.apply("negative", [right], right.type)
    if found is None or target in found[1].walk() or target in names_in(found[1]):
        return None
    # A complex product has no exact identity: (1 + 0j) * inf is not inf.
    return None if found[0] == "multiply" and target.type.kind == "c" else found

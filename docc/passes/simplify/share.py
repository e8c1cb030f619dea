"""Names the subexpressions that a statement uses more than once."""

from collections import Counter

from docc.passes.base import Context, with_body
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.expr import Expr, Op, is_op
from docc.sdfg.traverse import rewrite_nodes, updated
from docc.sdfg.types import INT


def share_subexpressions(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def share(node: n.Node) -> list[n.Node] | None:
        if not isinstance(node, n.Assign):
            return None
        uses = Counter(arg for part in node.value.walk() for arg in part.args)
        certain = always_evaluated(node.value)
        named: dict[Expr, Expr] = {}
        before: list[n.Node] = []
        for part in node.value.walk():
            worth = (
                isinstance(part, Op) and uses[part] > 1 and (part.type is not INT or part.size > 8)
            )
            if worth and certain.issuperset(part.loads):
                variable = context.names.variable("shared", part.type)
                before.append(
                    n.Assign(variable, ops.replace_parts(part, named), position=node.position)
                )
                named[part] = variable
        return (
            [*before, updated(node, value=ops.replace_parts(node.value, named))] if named else None
        )

    return with_body(sdfg, rewrite_nodes(sdfg.body, share))


def always_evaluated(expr: Expr) -> set[Expr]:
    found, waiting = {expr}, [expr]
    while waiting:
        part = waiting.pop()
        fresh = set(part.args[:1] if is_op(part, "select", "and", "or") else part.args) - found
        found |= fresh
        waiting += fresh
    return found

"""Computes loop-invariant floating-point expressions once, before the loop."""

from docc.analysis.cost import expression_cost
from docc.passes.base import Context, with_body
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import effects
from docc.sdfg.expr import Expr, Var
from docc.sdfg.traverse import map_operands, rewrite_nodes, updated


def hoist_invariants(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    definitions = context.definitions

    def hoist(loop: n.Node) -> list[n.Node] | None:
        if not isinstance(loop, n.Loop):
            return None
        varying = {loop.index, *effects(loop).writes}
        before: list[n.Node] = []
        named: dict[Expr, Expr] = {}

        # No operation can trap, so one that reads no memory may run even if the loop does not.
        def is_invariant(expr: Expr) -> bool:
            return not expr.loads and varying.isdisjoint(expr.variables)

        def extract(expr: Expr, node: n.Node) -> None:
            if not (is_invariant(expr) and expr.type.kind in "fc"):
                for arg in expr.args:
                    if arg not in seen:
                        seen.add(arg)
                        extract(arg, node)
            elif expression_cost(expr) > 1 and expr not in named:
                variable = named[expr] = context.names.variable("invariant", expr.type)
                before.append(n.Assign(variable, expr, position=node.position))

        seen: set[Expr] = set()
        body: list[n.Node] = []
        for node in loop.body:
            if isinstance(node, n.Assign):
                target = node.target
                if (
                    isinstance(target, Var)
                    and definitions[target] <= 1
                    and is_invariant(node.value)
                ):
                    # A range that was derived inside the loop need not hold outside it.
                    if not node.combine and target.range == target.type.limits:
                        before.append(node)
                        varying.remove(target)
                        continue
                extract(node.value, node)
                node = map_operands(node, lambda expr: ops.replace_parts(expr, named))
            body.append(node)
        return [*before, updated(loop, body=tuple(body))] if before else None

    return with_body(sdfg, rewrite_nodes(sdfg.body, hoist))

"""Tests at a loop's ends what would otherwise be tested in each of its iterations.

This does for one innermost loop what the precondition does for the whole function, where the
bounds come from data, as the rows of a sparse matrix do. If the test fails, the original runs.
"""

from collections.abc import Iterator

from docc.analysis.facts import Facts, slack_of
from docc.analysis.speculation import small
from docc.passes.base import Context, rewrite_with_facts, with_body
from docc.passes.loops import cold_copy, is_innermost
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import effects, inputs
from docc.sdfg.expr import FALSE, ONE, TRUE, ZERO, Const, Expr, is_op, split_linear
from docc.sdfg.ranges import within
from docc.sdfg.traverse import map_expressions, walk
from docc.sdfg.types import INT, INT64


def version_loops(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def visit(body: n.Body, facts: Facts) -> Iterator[n.Node]:
        for node in body:
            suits = isinstance(node, n.Loop) and is_innermost(node) and not node.cold
            versions = (
                _Versioning(node, facts).run(context)
                if isinstance(node, n.Loop) and suits
                else None
            )
            yield versions or node

    return with_body(sdfg, rewrite_with_facts(sdfg.body, context.facts, visit))


class _Versioning:
    def __init__(self, loop: n.Loop, facts: Facts) -> None:
        self.loop, self.facts = loop, facts
        self.ends = loop.start, loop.stop - loop.step
        self.varying = effects(loop).writes
        self.conditions: dict[Expr, None] = {}

    def is_predictable(self, expr: Expr) -> bool:
        return not expr.loads and self.varying.isdisjoint(expr.variables)

    def run(self, context: Context) -> n.Node | None:
        loop = self.loop
        if loop.step not in (ONE, -ONE) or not any(isinstance(x, n.Check) for x in loop.body):
            return None
        [exact] = map_expressions((loop,), lambda expr: ops.transform(expr, self.unwrapped))
        assert isinstance(exact, n.Loop)
        checked = [
            c for x in exact.body if isinstance(x, n.Check) for c in ops.conjuncts(x.condition)
        ]
        decided: dict[Expr, Expr] = {c: TRUE for c in checked if self.holds_throughout(c)}
        if not decided:
            return None
        for part in (p for node in walk(exact.body) for expr in inputs(node) for p in expr.walk()):
            counts_from_end = (
                is_op(part, "select")
                and is_op(part.args[0], "less")
                and part.args[0].args[1] is ZERO
            )
            if (
                counts_from_end
                and part.type is INT
                and self.holds_throughout(ops.negate(part.args[0]))
            ):
                decided[part.args[0]] = FALSE
        context.did(loop, f"{len(decided)} of its tests are made once, before it")
        fast = map_expressions((exact,), lambda expr: ops.replace_parts(expr, decided))
        slow = cold_copy(loop, context.scopes.private[loop], context.names)
        return n.Branch(ops.all_of(self.conditions), fast, slow, position=loop.position)

    def unwrapped(self, expr: Expr) -> Expr:
        """An index that is computed in int64, as a Python int: small operands cannot wrap."""
        if not (
            is_op(expr, "cast") and expr.type is INT and is_op(expr.args[0], "add", "subtract")
        ):
            return expr
        operands = [ops.cast(arg, INT) for arg in expr.args[0].args]
        plain = all(split_linear(operand, self.loop.index) for operand in operands)
        if (
            expr.args[0].type is not INT64
            or not self.is_predictable(expr)
            or not plain
            or self.loop.index not in expr.variables
        ):
            return expr
        for operand in operands:
            for end in self.ends:
                self.conditions.update(
                    dict.fromkeys(small(ops.substitute(operand, {self.loop.index: end})))
                )
        return (
            operands[0] + operands[1] if is_op(expr.args[0], "add") else operands[0] - operands[1]
        )

    def holds_throughout(self, condition: Expr) -> bool:
        """Add what makes a condition hold in every iteration, if its ends decide that."""
        index = self.loop.index
        if not self.is_predictable(condition) or isinstance(condition, Const):
            return False
        if index in condition.variables:
            linear = slack_of(condition) and all(
                split_linear(side, index) for side in condition.args
            )
            inside = self.facts.given(*self.conditions).in_loop(self.loop)
            if not linear or not all(
                within(inside.range_of(side), INT.limits) for side in condition.args
            ):
                return False
        at_ends = [ops.substitute(condition, {index: end}) for end in self.ends]
        if any(self.facts.simplify(test) is FALSE for test in at_ends):
            return False
        self.conditions.update(dict.fromkeys(at_ends))
        return True

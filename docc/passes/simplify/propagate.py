"""Propagates constants, copies and index expressions, and decides what range facts decide."""

from collections.abc import Iterator

from docc.analysis.facts import Facts
from docc.passes.base import Context, map_bodies_with_facts, with_body
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import axes_of, effects
from docc.sdfg.expr import TRUE, Affine, Const, Expr, Var, has_huge_numbers
from docc.sdfg.memo import per_node
from docc.sdfg.traverse import bodies, map_operands, never_continues, operands, substitute

_LARGEST_PROPAGATED = 6


def propagate(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    return with_body(sdfg, propagated(sdfg.body, context.facts, context))


def propagated(body: n.Body, facts: Facts, context: Context) -> n.Body:
    return tuple(_Propagation(context).body(body, facts))


@per_node
def _variables_in(node: n.Node) -> frozenset[Var]:
    own = [operand.variables for operand in operands(node) if isinstance(operand, Expr)]
    inner = [_variables_in(child) for body in bodies(node) for child in body]
    return frozenset().union(*own, *inner)


class _Propagation:
    def __init__(self, context: Context) -> None:
        self.reassigned = {name for name, count in context.definitions.items() if count > 1}
        # A variable that outlives its loop cannot be spelled with that loop's index.
        for node, private in context.scopes.private.items():
            if isinstance(node, n.Loop):
                self.reassigned |= effects(node).writes - private
        self.values: dict[Var, Expr] = {}
        self.settled = context.settled

    def is_stable(self, expr: Expr) -> bool:
        return not expr.loads and self.reassigned.isdisjoint(expr.variables)

    def body(self, body: n.Body, facts: Facts) -> Iterator[n.Node]:
        for node in body:
            for result in self.unless_settled(node, facts):
                yield result
                if never_continues(result):
                    return
                if isinstance(result, n.Check):
                    facts = facts.given(*filter(self.is_stable, ops.conjuncts(result.condition)))

    def unless_settled(self, node: n.Node, facts: Facts) -> list[n.Node]:
        """Most nodes are as the last run left them, and so is all that it knew of them."""
        names = _variables_in(node)
        known = (facts, names & self.reassigned) if self.values.keys().isdisjoint(names) else None
        if known and self.settled.get(node) == known:
            return [node]
        results = list(self.node(node, facts))
        if results == [node]:
            self.settled[node] = known
        return results

    def node(self, node: n.Node, facts: Facts) -> Iterator[n.Node]:
        inside, indices = facts.in_axes(axes_of(node)), {axis.index for axis in axes_of(node)}

        def simplify(expr: Expr) -> Expr:
            if isinstance(expr, Var):
                return self.values.get(expr, expr)
            # Only what is evaluated at a point may rely on there being one.
            known = facts if indices.isdisjoint(expr.variables) else inside
            return known.simplify(ops.substitute(expr, self.values))

        node = map_operands(node, simplify)
        match node:
            case n.Assign(target=Var() as target, combine="") if (
                target is node.value or self.records(target, node.value)
            ):
                return
            case n.Check() if node.condition is TRUE:
                return
            case n.Branch(condition=Const(value=taken)):
                yield from self.body(node.then if taken else node.otherwise, facts)
                return
            case n.Loop(step=Const(value=step)) if abs(step) == 1:
                trips = (node.stop - node.start) * step
                if facts.non_negative(-trips):
                    return
                if isinstance(trips, Const) and trips.value == 1 and self.is_stable(node.start):
                    yield from self.body(substitute(node.body, {node.index: node.start}), facts)
                    return
        yield map_bodies_with_facts(node, facts, self.body)

    def records(self, target: Var, value: Expr) -> bool:
        """Whether the value will stand for the variable from here on."""
        simple = isinstance(value, Const | Var) or (
            isinstance(value, Affine)
            and value.size <= _LARGEST_PROPAGATED
            and not has_huge_numbers(value)
        )
        # A variable may know a range, such as that of a count, which its value does not show.
        keeps_range = not target.type.is_integer or value.range[0] >= 0 or target.range[0] < 0
        if simple and keeps_range and target not in self.reassigned and self.is_stable(value):
            self.values[target] = value
            return True
        return False

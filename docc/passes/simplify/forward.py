"""Puts the value of an unnamed scalar into the one statement that uses it."""

from collections import Counter
from functools import partial

from docc.passes.base import Context, with_body
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import Name, effects, inputs, names_in, own_effects
from docc.sdfg.expr import Expr, Load, Var, has_huge_numbers, is_op
from docc.sdfg.names import TEMPORARY, stem_of
from docc.sdfg.traverse import bodies, map_operands, rewrite_bodies, walk

_LARGEST_VALUE = 200


def forward_scalars(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    definitions = context.definitions
    users: Counter[Name] = Counter()
    for node in walk(sdfg.body):
        users.update((own_effects(node) if bodies(node) else effects(node)).reads)

    def forward(body: n.Body) -> list[n.Node]:
        kept: dict[int, n.Node] = {}
        available: dict[Var, tuple[int, Expr]] = {}
        for place, node in enumerate(body):
            if isinstance(node, n.Assign | n.Branch):
                for variable in [v for v in available if v in own_effects(node).reads]:
                    origin, value = available.pop(variable)
                    if _may_take(node, variable, value):
                        node = map_operands(node, partial(ops.substitute, values={variable: value}))
                        del kept[origin]
            kept[place] = node
            for variable, (_, value) in list(available.items()):
                if context.aliasing.disturbs(effects(node), names_in(value)):
                    del available[variable]
            if isinstance(node, n.Assign) and isinstance(node.target, Var) and not node.combine:
                target = node.target
                if definitions[target] == users[target] == 1 and stem_of(target.name) == TEMPORARY:
                    available[target] = place, node.value
        return list(kept.values())

    return with_body(sdfg, rewrite_bodies(sdfg.body, forward))


def _may_take(node: n.Node, variable: Var, value: Expr) -> bool:
    parts = dict.fromkeys(part for expr in inputs(node) for part in expr.walk())
    uses = sum(part.args.count(variable) for part in parts)
    # A load under a condition is harder to vectorise than one before it.
    conditional = any(
        variable in arg.variables
        for part in parts
        if is_op(part, "select", "and", "or")
        for arg in part.args[1:]
    )
    return (
        value.size <= _LARGEST_VALUE
        and not has_huge_numbers(value)
        and (uses <= 1 or isinstance(value, Load))
        and not (conditional and value.loads)
    )

"""Flags that a loop may set and never acts on, as in `if error > limit: changed = True`.

Whether any iteration has set one is a reduction, after which the flag is set once.
"""

from docc.analysis.facts import Facts
from docc.analysis.parallelism import Obstacle, independence
from docc.passes.base import Context, rewrite_loops
from docc.passes.loops import without_checks
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import effects, own_effects
from docc.sdfg.expr import FALSE, TRUE, Const, Expr, Var, is_op
from docc.sdfg.traverse import rewrite_nodes, walk
from docc.sdfg.types import BOOL


def reduce_flags(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    return rewrite_loops(sdfg, context, _reduced)


def _when_set(flag: Var, value: Expr, raised: Const) -> Expr | None:
    """If `flag = value` either makes the flag `raised` or leaves it, when it does the first."""
    if value is raised or value is flag:
        return TRUE if value is raised else FALSE
    if flag.type.kind == "b":
        if ops.substitute(value, {flag: raised}) is not raised:
            return None
        result = ops.truth(ops.substitute(value, {flag: ops.number(not raised.value, flag.type)}))
        return result if raised.value else ops.negate(result)
    if is_op(value, "select") and flag not in value.args[0].variables:
        then, otherwise = (_when_set(flag, arm, raised) for arm in value.args[1:])
        if then is not None and otherwise is not None:
            return ops.select(value.args[0], then, otherwise)
    return None


def _raised_value(flag: Var, loop: n.Loop) -> Const | None:
    """The one constant that a loop may give a variable, if it does nothing else with it."""
    values = []
    for node in walk((loop,)):
        if isinstance(node, n.Assign) and node.target is flag and not node.combine:
            values.append(node.value)
        elif flag in own_effects(node).mentions:
            return None
    candidates = [x for x in values[0].walk() if isinstance(x, Const) and x.type is flag.type]
    if flag.type.kind == "b":
        candidates = [ops.number(truth, flag.type) for truth in (True, False)]
    fitting = (c for c in candidates if all(_when_set(flag, v, c) is not None for v in values))
    return next(fitting, None)


def _reduced(loop: n.Loop, facts: Facts, context: Context) -> n.Body | None:
    if loop.cold:
        return None
    private, at = context.scopes.private[loop], loop.position
    lasting = sorted((x for x in effects(loop).writes - private if isinstance(x, Var)), key=repr)
    flags = {flag: value for flag in lasting if (value := _raised_value(flag, loop)) is not None}
    if not flags:
        return None
    found = independence(without_checks(loop), private.union(flags), context.aliasing, facts)
    if isinstance(found, Obstacle):
        return None
    context.did(loop, "the flags that it sets are a reduction")
    marks = {flag: context.names.variable("is_set", BOOL) for flag in flags}

    def marking(node: n.Node) -> list[n.Node] | None:
        if not (isinstance(node, n.Assign) and isinstance(flag := node.target, Var)):
            return None
        if flag not in flags or (condition := _when_set(flag, node.value, flags[flag])) is None:
            return None
        is_set = ops.cast(condition, BOOL)
        return [n.Assign(marks[flag], is_set, "bitwise_or", position=node.position)]

    return (
        *(n.Assign(mark, ops.number(False, BOOL), position=at) for mark in marks.values()),
        *rewrite_nodes((loop,), marking),
        *(
            n.Branch(ops.truth(marks[flag]), (n.Assign(flag, value, position=at),), position=at)
            for flag, value in flags.items()
        ),
    )

"""Tests once in each iteration whether the indices that it takes from data are the usual ones.

A scatter to a few neighbouring elements checks each subscript, and wraps each if it is negative.
With one test of each index's range ahead of them, the usual path has neither.
"""

from collections.abc import Iterator

from docc.analysis.facts import Facts, slack_of
from docc.passes.base import Context, rewrite_with_facts, with_body
from docc.passes.loops import duplicate, is_innermost
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import Name, body_effects, effects, inputs
from docc.sdfg.expr import ZERO, Expr, Load, is_op, terms_of
from docc.sdfg.ranges import within
from docc.sdfg.traverse import map_expressions, updated, walk
from docc.sdfg.types import INT

_FEWEST_SAVED_TESTS = 3
_MOST_STATEMENTS = 32
_SAFE_RANGE = (-(2**60), 2**60)


def split_usual_case(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def visit(body: n.Body, facts: Facts) -> Iterator[n.Node]:
        for node in body:
            if isinstance(node, n.Loop) and not node.cold and is_innermost(node):
                node = _split(node, facts.in_loop(node), context)
            yield node

    return with_body(sdfg, rewrite_with_facts(sdfg.body, context.facts, visit))


def _split(loop: n.Loop, facts: Facts, context: Context) -> n.Loop:
    stores = (
        place
        for place, node in enumerate(loop.body)
        if isinstance(node, n.Assign) and isinstance(node.target, Load)
    )
    cut = next(stores, 0)
    while cut and isinstance(check := loop.body[cut - 1], n.Check) and _is_on_index(check):
        cut -= 1
    head, tail = loop.body[:cut], loop.body[cut:]
    if not cut or loop not in context.scopes.private or len(list(walk(tail))) > _MOST_STATEMENTS:
        return loop
    tests = [
        c
        for x in tail
        if isinstance(x, n.Check) and _is_on_index(x)
        for c in ops.conjuncts(x.condition)
    ]
    if not tests:
        return loop
    for part in dict.fromkeys(p for node in walk(tail) for e in inputs(node) for p in e.walk()):
        if is_op(part, "select") and part.type is INT and is_op(part.args[0], "less"):
            tests += [ops.negate(part.args[0])] * (part.args[0].args[1] is ZERO)
    # What the rest of the iteration computes or has yet to check cannot be tested ahead of it.
    pending = body_effects(tail).changes.union(
        *(
            effects(node).reads
            for node in tail
            if effects(node).may_leave and not _is_on_index(node)
        )
    )
    loaded = body_effects(head).writes
    bounds = {
        test: bound for test in tests if (bound := _bound(test, loaded, pending, facts)) is not None
    }
    needed = list(dict.fromkeys(bounds.values()))
    for condition in list(needed):
        if facts.given(*(other for other in needed if other is not condition)).proves(condition):
            needed.remove(condition)
    if len(bounds) - len(needed) < _FEWEST_SAVED_TESTS:
        return loop
    context.did(loop, f"makes {len(needed)} tests in place of {len(bounds)} for usual indices")
    known = facts.given(*needed)
    private = context.scopes.private[loop] - body_effects(head).mentions
    usual = map_expressions(duplicate(tail, private, context.names), known.simplify)
    choice = n.Branch(ops.all_of(needed), usual, tail, position=tail[0].position)
    return updated(loop, body=(*head, choice))


def _is_on_index(node: n.Node) -> bool:
    return isinstance(node, n.Check) and node.exception.endswith(":IndexError")


def _bound(
    test: Expr, loaded: frozenset[Name], pending: frozenset[Name], facts: Facts
) -> Expr | None:
    """The test with its index from data alone on one side, so that nothing in it overflows."""
    slacks = slack_of(test) or []
    if len(slacks) != 1 or test.loads or not pending.isdisjoint(test.variables):
        return None
    match [(a, k) for a, k in terms_of(slacks[0])[0].items() if not loaded.isdisjoint(a.variables)]:
        case [(index, 1 | -1 as sign)]:
            rest = slacks[0] - index * sign
            if within(facts.range_of(rest), _SAFE_RANGE):
                return ops.less_equal(-rest, index) if sign > 0 else ops.less_equal(index, rest)
    return None

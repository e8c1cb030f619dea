"""Takes the checks on data out of a loop that would be a map without them.

A loop that writes where the caller can see is validated first, in a pass that writes nothing.
One that does not just notes a failure and goes on. Either way a failure runs the original loop,
which raises at the right place after the right writes.
"""

from collections.abc import Iterator

from docc.analysis.aliasing import Aliasing
from docc.analysis.cost import expression_cost
from docc.analysis.facts import Facts
from docc.analysis.parallelism import Obstacle, independence
from docc.analysis.scopes import defined_in
from docc.passes.base import Context, rewrite_loops
from docc.passes.loops import cold_copy, duplicate, without_checks
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import Name, effects, inputs, own_effects
from docc.sdfg.expr import FALSE, ONE, Var, is_op
from docc.sdfg.traverse import map_bodies, rewrite_nodes, walk
from docc.sdfg.types import INT64, Array

#: Beyond this cost of a statement, computing it twice loses more than a map gains.
_DEAREST_VALIDATED = 12


def split_checks(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    return rewrite_loops(sdfg, context, _split)


def _split(loop: n.Loop, facts: Facts, context: Context) -> n.Body | None:
    nodes, aliasing, private = list(walk(loop.body)), context.aliasing, context.scopes.private[loop]
    checks = [node for node in nodes if isinstance(node, n.Check)]
    if any(check.condition is FALSE for check in checks):
        return None  # What follows a conditional raise relies on it, and could not be skipped here.
    if not checks or effects(loop).exits or loop.step not in (ONE, -ONE):
        return None
    if any(isinstance(node, n.Call | n.Return | n.While | n.Block) for node in nodes):
        return None
    unchecked = without_checks(loop)
    reductions = independence(unchecked, private, aliasing, facts)
    # A scatter gains too little from being a map to pay for this.
    if isinstance(reductions, Obstacle) or any(isinstance(r.target, Array) for r in reductions):
        return None
    if any(_would_leave_unset(node, private) for node in nodes if isinstance(node, n.Branch)):
        context.declined(loop, "a failed check would leave a view or a size unset")
        return None
    needed = _needed_by_checks(loop, aliasing)
    changed = effects(loop).changes | aliasing.roots(effects(loop).writes)
    if not aliasing.overlapping(changed - private).isdisjoint(needed):
        context.declined(loop, "its checks depend on what it writes")
        return None

    at, names = loop.position, context.names
    failed = names.variable("failed", INT64)
    start = n.Assign(failed, ops.number(0, INT64), position=at)
    original = cold_copy(loop, private, names)
    if not aliasing.is_visible(effects(loop)):
        context.did(loop, "notes failed checks, and raises after the loop")
        # A condition on rounded values could hold the second time, when the sums are spoilt.
        surely = n.Check(FALSE, checks[0].exception, "a check failed in this loop", position=at)
        again = n.Branch(ops.truth(failed), (*original, surely), position=at)
        return start, *_noting((loop,), failed), again

    [slim] = rewrite_nodes((loop,), lambda node: [] if _is_idle(node, needed, aliasing) else None)
    if any(expression_cost(e) > _DEAREST_VALIDATED for node in walk((slim,)) for e in inputs(node)):
        context.declined(loop, "its checks would cost too much to run beforehand")
        return None
    context.did(loop, "is validated before it runs")
    validation = duplicate(tuple(_noting((slim,), failed)), private, names)
    return start, *validation, n.Branch(ops.truth(failed), original, (unchecked,), position=at)


def _would_leave_unset(branch: n.Branch, private: frozenset[Name]) -> bool:
    """Whether skipping the rest of an arm could skip what later addresses are made of."""
    merged = defined_in(branch.then) & defined_in(branch.otherwise) & private
    return any(isinstance(name, Array) or name.type.is_integer for name in merged) and any(
        isinstance(node, n.Check) and _is_relied_on(node) for node in walk((branch,))
    )


def _needed_by_checks(loop: n.Loop, aliasing: Aliasing) -> set[Name]:
    """All that decides whether a check in the loop fails."""
    needed: set[Name] = set()
    while True:
        size = len(needed)
        for node in walk((loop,)):
            if isinstance(node, n.Check) or not _is_idle(node, needed, aliasing):
                needed |= own_effects(node).reads | own_effects(node).writes
        if len(needed) == size:
            return needed


def _is_idle(node: n.Node, needed: set[Name], aliasing: Aliasing) -> bool:
    done = effects(node)
    return not done.interrupts and not aliasing.disturbs(done, frozenset(needed))


def _is_relied_on(check: n.Check) -> bool:
    """Whether later subscripts may rely on a check: range facts come from comparing ints."""
    return check.exception.endswith(":OverflowError") or any(
        is_op(part, *ops.COMPARISONS) and part.args[0].type.is_integer
        for part in check.condition.walk()
    )


def _noting(body: n.Body, failed: Var) -> Iterator[n.Node]:
    """The body with each check setting a flag, and skipping what relies on it."""
    for place, node in enumerate(body):
        if not isinstance(node, n.Check):
            yield map_bodies(node, lambda inner: _noting(inner, failed))
            continue
        at, flag = node.position, ops.cast(ops.negate(node.condition), INT64)
        if not _is_relied_on(node) or node is body[-1]:
            yield n.Assign(failed, flag, "bitwise_or", position=at)
        else:
            note = n.Assign(failed, ops.number(1, INT64), "bitwise_or", position=at)
            rest = tuple(_noting(body[place + 1 :], failed))
            yield n.Branch(node.condition, rest, (note,), position=at)
            return

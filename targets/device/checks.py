"""Takes the checks out of the parallel loops that `split_checks` leaves alone.

On a device, a second pass over the data always costs less than leaving the loop on the host. That
pass computes only what the checks need, and writes nothing. If one fails, the host runs the
original loop, which raises at the right place after the right writes.
"""

from collections.abc import Iterator

from docc.analysis.facts import Facts
from docc.analysis.parallelism import Obstacle, independence
from docc.passes.base import Context, map_bodies_with_facts, with_body
from docc.passes.loops import cold_copy, duplicate, perfect_nest, rebuild_nest, without_checks
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import Name, effects, own_effects
from docc.sdfg.expr import ONE, ZERO, Expr
from docc.sdfg.traverse import rewrite_nodes, updated, walk
from docc.sdfg.types import INT64

#: An iteration after the one that raises might never end, so its test fails after this many turns
#: of its `while` loops.
_MOST_TURNS = 1 << 20


def validate_first(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def visit(body: n.Body, facts: Facts) -> Iterator[n.Node]:
        for node in body:
            if isinstance(node, n.Loop) and node.cold:
                yield node
                continue
            split = _validated(node, facts, context) if isinstance(node, n.Loop) else None
            yield from split or [map_bodies_with_facts(node, facts, visit)]

    return sdfg if context.in_helper else with_body(sdfg, visit(sdfg.body, context.facts))


def _validated(loop: n.Loop, facts: Facts, context: Context) -> n.Body | None:
    nodes, aliasing, private = list(walk(loop.body)), context.aliasing, context.scopes.private[loop]
    if not any(isinstance(node, n.Check) for node in nodes) or loop.step not in (ONE, -ONE):
        return None
    if any(isinstance(node, n.Bind | n.MatMul) for node in nodes):
        return None
    unchecked = without_checks(loop)
    if isinstance(independence(unchecked, private, aliasing, facts), Obstacle):
        return None
    needed = _needed_by_checks(loop)
    if not aliasing.overlapping(effects(loop).changes - private).isdisjoint(needed):
        return None

    at, names = loop.position, context.names
    failed, label = names.variable("failed", INT64), names.fresh("validated")
    turns = names.index("turns")

    def failing(condition: Expr, origin: n.Node) -> n.Node:
        note = n.Assign(failed, ops.number(1, INT64), "bitwise_or", position=origin.position)
        stop = note, n.Exit(label, position=origin.position)
        return n.Branch(condition, stop, position=origin.position)

    def validating(node: n.Node) -> list[n.Node] | None:
        if isinstance(node, n.Check):
            return [failing(ops.negate(node.condition), node)]
        return None if _matters(node, needed) else []

    def bounded(node: n.Node) -> list[n.Node] | None:
        if not isinstance(node, n.While):
            return None
        count = n.Assign(turns, turns + 1, position=node.position)
        return [
            updated(node, body=(count, failing(ops.less(_MOST_TURNS, turns), node), *node.body))
        ]

    needed.add(failed)
    nest = perfect_nest(loop)
    tests = rewrite_nodes(rewrite_nodes(nest[-1].body, validating), bounded)
    if any(isinstance(node, n.While) for node in walk(tests)):
        tests = n.Assign(turns, ZERO, position=at), *tests
    body = n.Block(label, tests, position=at)
    context.did(loop, "is validated before it runs")
    return (
        n.Assign(failed, ops.number(0, INT64), position=at),
        *duplicate((rebuild_nest(nest, (body,)),), private, names),
        n.Branch(ops.truth(failed), cold_copy(loop, private, names), (unchecked,), position=at),
    )


def _matters(node: n.Node, needed: set[Name]) -> bool:
    done = effects(node)
    return done.may_leave or not done.changes.isdisjoint(needed)


def _needed_by_checks(loop: n.Loop) -> set[Name]:
    """All that decides whether a check in the loop is reached, and fails."""
    needed: set[Name] = set()
    while True:
        size = len(needed)
        for node in walk((loop,)):
            if _matters(node, needed):
                needed |= own_effects(node).reads
        if len(needed) == size:
            return needed

"""Peels the last iteration off a loop that is a map but for the variables that it leaves behind."""

from docc.analysis.facts import Facts
from docc.analysis.parallelism import Obstacle, independence
from docc.passes.base import Context, rewrite_loops
from docc.passes.loops import duplicate, without_checks
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import Name, effects
from docc.sdfg.expr import ONE, Var
from docc.sdfg.traverse import substitute, updated


def peel_last_values(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    return rewrite_loops(sdfg, context, _peeled)


def _assigned_first(body: n.Body) -> set[Name]:
    """The variables that every run of the body assigns before it does anything else with them."""
    assigned, seen = set[Name](), set[Name]()
    for node in body:
        done = effects(node)
        if isinstance(node, n.Assign) and isinstance(node.target, Var):
            assigned |= done.writes - done.reads - seen
        elif isinstance(node, n.Branch):
            both = _assigned_first(node.then) & _assigned_first(node.otherwise)
            assigned |= both - node.condition.variables - seen
        seen |= done.mentions
    return assigned


def _peeled(loop: n.Loop, facts: Facts, context: Context) -> n.Body | None:
    if loop.cold:
        return None
    private = context.scopes.private[loop]
    left = _assigned_first(loop.body) - private
    if not left or effects(loop).exits or isinstance(loop, n.Map):
        return None
    found = independence(without_checks(loop), private | left, context.aliasing, facts)
    if isinstance(found, Obstacle):
        return None
    listed = ", ".join(sorted(name.name for name in left))
    context.did(loop, f"its last iteration runs apart, to leave {listed}")
    last = loop.stop - loop.step
    runs = ops.less(*((loop.start, loop.stop) if loop.step is ONE else (loop.stop, loop.start)))
    others = duplicate((updated(loop, stop=last),), private | left, context.names)
    steps = (*others, *substitute(loop.body, {loop.index: last}))
    return (n.Branch(runs, steps, position=loop.position),)

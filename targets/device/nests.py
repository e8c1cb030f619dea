"""Which nests of maps are worth a launch, and which of their maps form its grid."""

from collections.abc import Collection

from docc.passes.base import Context
from docc.passes.loops import is_innermost
from docc.sdfg import nodes as n
from docc.sdfg.effects import Name, body_effects, effects, names_in
from docc.sdfg.expr import Var
from docc.sdfg.traverse import walk

#: Fewer iterations than this would leave most of a warp or a vector idle.
FEWEST_SIDE_BY_SIDE = 16


def is_short(loop: n.Loop) -> bool:
    return ((loop.stop - loop.start) * loop.step).range[1] < FEWEST_SIDE_BY_SIDE


def left_behind(loop: n.Map, private: Collection[Name]) -> str | None:
    """A kernel can hand back no variable or descriptor but the totals of its reductions."""
    done, totals = effects(loop), (reduction.target for reduction in loop.reductions)
    lasting = {name for name in done.writes if isinstance(name, Var)} | done.rebinds
    escaping = lasting.difference(private, totals)
    return f"{min(map(repr, escaping))} is used after it" if escaping else None


def too_small(loop: n.Map, around: tuple[n.Node, ...]) -> str | None:
    """A launch costs as much as some thousands of operations, which matters only in a loop."""
    loops = [node for node in walk((loop,)) if isinstance(node, n.Loop | n.While)]
    if around and all(isinstance(inner, n.Loop) and is_short(inner) for inner in loops):
        return "it is too short to pay for a launch in each iteration of the loop around it"
    if len(around) > 1 and isinstance(outer := around[-1], n.Loop) and is_innermost(loop):
        if outer.index in (loop.stop - loop.start).variables:
            return "it is one row of a triangle, and would be a launch for each element of that"
    return None


def grid_and_body(loop: n.Map, context: Context) -> tuple[list[n.Map], n.Body]:
    """The maps that form the grid, and the body for each of its points."""
    nest, body, private = [loop], loop.body, context.scopes.private.get(loop, frozenset())
    while body and isinstance(inner := body[-1], n.Map):
        scalars, done = body[:-1], effects(inner)
        varying = effects(loop).changes | {level.index for level in nest}
        if not all(isinstance(x, n.Assign) and isinstance(x.target, Var) for x in scalars):
            break
        before = body_effects(scalars)
        is_plain = before.writes <= private and not context.aliasing.disturbs(done, before.mentions)
        is_rectangle = not (inner.start.loads or inner.stop.loads) and varying.isdisjoint(
            names_in(inner.start) | names_in(inner.stop)
        )
        if not (is_plain and is_rectangle and {*inner.reductions} <= {*loop.reductions}):
            break
        nest.append(inner)
        body = (*scalars, *inner.body)
    return nest, body

"""Cuts a map's range where its body changes form at a place known only at run time."""

from collections.abc import Iterator

from docc.analysis.facts import slack_of
from docc.passes.base import Context, with_body
from docc.passes.loops import duplicate, is_innermost
from docc.passes.schedule.sink_maps import would_sink
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import Name, effects, indices_within, inputs
from docc.sdfg.expr import FALSE, ONE, TRUE, ZERO, Const, Expr, is_op, split_linear, terms_of
from docc.sdfg.ranges import within
from docc.sdfg.traverse import map_expressions, rewrite_nodes, substitute, updated, walk
from docc.sdfg.types import INT

_MOST_CUTS = 3
#: Sums of a few such numbers cannot overflow.
_SAFE_RANGE = (-(2**60), 2**60)


def split_at_choices(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    """An innermost map that chooses what to load by its index, as a concatenation does, becomes
    one map for each choice."""

    def pieces(loop: n.Map, private: frozenset[Name], cuts: int) -> Iterator[n.Node]:
        parts = (part for node in loop.body for e in inputs(node) for part in e.walk())
        addresses = {
            part
            for node in loop.body
            for e in inputs(node)
            for load in e.loads
            for part in load.walk()
        }
        for choice in parts if cuts else ():
            if is_op(choice, "select") and (choice.loads or choice in addresses):
                slacks = slack_of(choice.args[0]) or []
                if len(slacks) == 1 and (turn := _turning_point(slacks[0], loop, context)):
                    context.did(loop, f"is cut at {turn[0]!r}")
                    cut = ops.minimum(ops.maximum(turn[0], loop.start), loop.stop)
                    for holds, ends in ((not turn[1], {"stop": cut}), (turn[1], {"start": cut})):
                        part = _decided(
                            updated(loop, **ends), {choice.args[0]: TRUE if holds else FALSE}
                        )
                        yield from pieces(part, private, cuts - 1)
                    return
        yield from duplicate((loop,), private, context.names) if cuts < _MOST_CUTS else [loop]

    def rule(node: n.Node) -> Iterator[n.Node] | None:
        if isinstance(node, n.Map) and all(isinstance(inner, n.Assign) for inner in node.body):
            return pieces(node, context.scopes.private[node], _MOST_CUTS)
        return None

    return with_body(sdfg, rewrite_nodes(sdfg.body, rule))


def split_off_interior(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    """A map over a window that is clipped at the ends, as a filter is, gets a part in which the
    window is whole. That part can be sunk into the window's loops."""

    def rule(loop: n.Node) -> n.Body | None:
        if not isinstance(loop, n.Map) or is_innermost(loop) or loop not in context.scopes.private:
            return None
        bounds = [
            e for inner in walk(loop.body) if isinstance(inner, n.Loop) for e in inputs(inner)
        ]
        start, stop, sides = loop.start, loop.stop, {}
        for clip in dict.fromkeys(part for bound in bounds for part in bound.walk()):
            if clip.type is INT and is_op(clip, "minimum", "maximum"):
                if turn := _turning_point(clip.args[0] - clip.args[1], loop, context):
                    at_end = _grows_with(turn[0], loop.stop)
                    start, stop = (
                        (start, ops.minimum(stop, turn[0]))
                        if at_end
                        else (ops.maximum(start, turn[0]), stop)
                    )
                    first_is_larger = turn[1] != at_end
                    sides[clip] = clip.args[first_is_larger != is_op(clip, "maximum")]
        interior = _decided(updated(loop, start=start, stop=stop), sides)
        interior = updated(
            interior, body=rewrite_nodes(interior.body, lambda x: _from_zero(x, context))
        )
        if not sides or not would_sink(interior):
            return None
        context.did(loop, "has an interior in which its window is whole")
        before = updated(loop, stop=ops.minimum(start, loop.stop))
        after = updated(loop, start=ops.maximum(start, stop))
        borders = [
            duplicate((part,), context.scopes.private[loop], context.names)
            for part in (before, after)
        ]
        return *borders[0], interior, *borders[1]

    return with_body(sdfg, rewrite_nodes(sdfg.body, rule))


def _turning_point(difference: Expr, loop: n.Map, context: Context) -> tuple[Expr, bool] | None:
    """The index from which `difference >= 0` changes, and whether it holds from there on."""
    slope, rest = split_linear(difference, loop.index) or (ZERO, ZERO)
    inner = indices_within(loop.body)
    varies = rest.loads or not rest.variables.isdisjoint({*inner, *effects(loop).writes})
    if slope not in (ONE, -ONE) or varies or not within(context.facts.range_of(rest), _SAFE_RANGE):
        return None
    return (-rest, True) if slope is ONE else (rest + 1, False)


def _grows_with(point: Expr, stop: Expr) -> bool:
    """Whether a point lies near the end of a long range, and not near its start."""
    return any(
        factor > 0 and atom.range[1] > 2**16 and not atom.variables.isdisjoint(stop.variables)
        for atom, factor in terms_of(point)[0].items()
    )


def _decided(loop: n.Map, values: dict[Expr, Expr]) -> n.Map:
    return updated(loop, body=map_expressions(loop.body, lambda e: ops.replace_parts(e, values)))


def _from_zero(loop: n.Node, context: Context) -> list[n.Node] | None:
    if not isinstance(loop, n.Loop) or loop.step is not ONE or isinstance(loop.start, Const):
        return None
    offset = context.names.index(loop.index.name)
    [moved] = substitute((updated(loop, index=offset),), {loop.index: loop.start + offset})
    return [updated(moved, start=ZERO, stop=loop.stop - loop.start)]

"""Marks the innermost maps for SIMD, and gives their reductions one accumulator per lane."""

from collections.abc import Callable, Iterable, Iterator

from docc.analysis.cost import trip_count
from docc.passes.base import Context, with_body
from docc.passes.loops import duplicate, is_innermost
from docc.passes.schedule.partials import redirect
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.expr import ZERO, Const, Load, Var, const
from docc.sdfg.traverse import rewrite_nodes, substitute, updated, walk
from docc.sdfg.types import INT

#: Four 32-byte vectors, which hide the latency of an addition.
_ACCUMULATOR_BYTES = 128


def vectorise(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def rule(node: n.Node) -> n.Body | None:
        if not isinstance(node, n.Map) or not is_innermost(node):
            return None
        if not all(isinstance(inner, n.Assign | n.Branch) for inner in walk(node.body)):
            return None
        context.did(node, "vectorised")
        return _with_lanes(node, context) if node.reductions else (updated(node, simd=True),)

    return with_body(sdfg, rewrite_nodes(sdfg.body, rule))


def _with_lanes(loop: n.Map, context: Context) -> n.Body | None:
    names, place, trips = context.names, loop.position, trip_count(loop)
    # The C++ compiler may reorder integer reductions itself.
    if all(r.target.type.kind in "biu" and not isinstance(r.target, Load) for r in loop.reductions):
        return None
    width = max(8, min(32, _ACCUMULATOR_BYTES // sum(r.target.type.size for r in loop.reductions)))
    width = 1 << (width.bit_length() - 1)
    if isinstance(trips, Const) and trips.value < width:
        return None
    groups, group = names.variable("groups", INT), names.index("group")
    lanes = {r: names.array("lanes", r.target.type.strong, [0]) for r in loop.reductions}

    def each_lane(count: int, make: Callable[[Var], Iterable[n.Node]]) -> n.Map:
        lane = names.variable("lane", INT, (0, count - 1))
        return n.Map(lane, ZERO, const(count), tuple(make(lane)), simd=True, position=place)

    def start(lane: Var) -> Iterator[n.Node]:
        for reduction, array in lanes.items():
            yield n.Assign(
                Load(array, [lane]), ops.identity_of(reduction.combine, array.type), position=place
            )

    def step(lane: Var) -> n.Body:
        body = duplicate(loop.body, context.scopes.private[loop], names)
        body = redirect(
            body, {reduction: Load(array, [lane]) for reduction, array in lanes.items()}
        )
        return substitute(body, {loop.index: loop.start + group * width + lane})

    def fold(half: int) -> n.Node:
        return each_lane(half, lambda lane: [
            n.Assign(Load(array, [lane]), Load(array, [lane + half]), reduction.combine, position=place)
            for reduction, array in lanes.items()
        ])  # fmt: skip

    whole_groups = (
        *(
            n.Allocate(array, (const(width),), on_stack=True, position=place)
            for array in lanes.values()
        ),
        each_lane(width, start),
        n.Loop(group, ZERO, groups, (each_lane(width, step),), position=place),
        *(fold(width >> level) for level in range(1, width.bit_length())),
        *(
            n.Assign(
                r.target, ops.cast(Load(array, [ZERO]), r.target.type), r.combine, position=place
            )
            for r, array in lanes.items()
        ),
    )
    rest = n.Loop(loop.index, loop.start + groups * width, loop.stop, loop.body, position=place)
    return (
        n.Assign(groups, ops.floor_divide(ops.maximum(trips, 0), width), position=place),
        n.Branch(ops.less(0, groups), whole_groups, position=place),
        rest,
    )

"""Takes out of a loop that must run in order the work that need not.

Statements at its start or end become a loop of their own, which is then found to be a map. Dear
expressions that do not depend on the recurrence are computed ahead of it, a strip at a time.
"""

from docc.analysis.accesses import accesses
from docc.analysis.cost import expression_cost, trip_count, work
from docc.analysis.dependence import ABOVE, BELOW, Dependences
from docc.analysis.extents import in_bounds
from docc.analysis.facts import Facts
from docc.analysis.parallelism import Obstacle, independence
from docc.passes.base import Context, rewrite_loops
from docc.passes.loops import countable, duplicate, is_innermost
from docc.passes.simplify.share import always_evaluated
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import body_effects, effects, names_in
from docc.sdfg.expr import ONE, ZERO, Const, Expr, Load, Var, const
from docc.sdfg.traverse import updated

#: Cheaper work hides behind the latency of the recurrence.
_LEAST_COST = 20
_MOST_STATEMENTS = 16
_LARGEST_EXPRESSION = 128
_STRIP = 128


def distribute_loops(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    return rewrite_loops(sdfg, context, _distributed)


def precompute_strips(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    return rewrite_loops(sdfg, context, _in_strips)


def _is_serial(loop: n.Loop) -> bool:
    return not (isinstance(loop, n.Map) or loop.cold)


def _is_dear(body: n.Body) -> bool:
    total = sum(map(work, body), const(0))
    return not isinstance(total, Const) or total.value >= _LEAST_COST


def _distributed(loop: n.Loop, facts: Facts, context: Context) -> n.Body | None:
    if not _is_serial(loop):
        return None
    done, private, aliasing = effects(loop), context.scopes.private[loop], context.aliasing
    # Maps that are inside already have the threads and the vectors.
    if done.may_leave or len(loop.body) > _MOST_STATEMENTS or not is_innermost(loop):
        return None
    dependences = Dependences(aliasing, facts, aliasing.overlapping(done.changes), done.rebinds)
    places = range(1, len(loop.body))
    for side, cut in [*((0, cut) for cut in reversed(places)), *((1, cut) for cut in places)]:
        parts = [updated(loop, body=part) for part in (loop.body[:cut], loop.body[cut:])]
        first, second = (body_effects(part.body) for part in parts)
        shared = (first.changes & second.mentions) | (second.changes & first.mentions)
        if any(isinstance(name, Var) or name in done.rebinds for name in shared):
            continue
        if not _is_dear(parts[side].body):
            continue
        earlier, later = (list(accesses((part,))) for part in parts)
        if any(
            dependences.conflicts(
                later, earlier, {loop.index: BELOW if loop.step is ONE else ABOVE}
            )
        ):
            continue
        if not isinstance(independence(parts[side], private, aliasing, facts), Obstacle):
            context.did(loop, f"is cut in two before line {loop.body[cut].position.line}")
            return parts[0], *duplicate((parts[1],), (), context.names)
    return None


def _in_strips(loop: n.Loop, facts: Facts, context: Context) -> n.Body | None:
    if not _is_serial(loop):
        return None
    trips, done = trip_count(countable(loop)), effects(loop)
    if not is_innermost(loop) or done.exits or (isinstance(trips, Const) and trips.value < _STRIP):
        return None
    changed, inside = context.aliasing.overlapping(done.changes), facts.in_loop(loop)
    names, at = context.names, loop.position
    strip, lane = names.index("strip"), names.variable("lane", loop.index.type, (0, _STRIP - 1))
    first = loop.start + strip * loop.step * _STRIP
    known: dict[Var, Expr] = {}
    held: dict[Expr, Load] = {}

    def is_predictable(value: Expr) -> bool:
        if not changed.isdisjoint(names_in(value)):
            return False
        # An integer may rely on a check that has yet to be made, and so may a load.
        return not done.interrupts or (
            all(in_bounds(load, context.extents, inside) for load in value.loads)
            and not any(part.type.is_integer and part.loads for part in value.walk())
        )

    def looked_up(expr: Expr, certain: set[Expr]) -> Expr:
        value = ops.substitute(expr, known)
        if expression_cost(expr) < _LEAST_COST or expr not in certain:
            return expr
        if expr.type.kind != "f" or loop.index not in value.variables or not is_predictable(value):
            return ops.rebuild(expr, [looked_up(arg, certain) for arg in expr.args])
        if value not in held:
            array = names.array("ahead", value.type.strong, [0])
            held[value] = Load(array, [(loop.index - first) * loop.step])
        return ops.cast(held[value], expr.type)

    body: list[n.Node] = []
    for node in loop.body:
        if isinstance(node, n.Assign) and node.value.size < _LARGEST_EXPRESSION:
            target, value = node.target, ops.substitute(node.value, known)
            node = updated(node, value=looked_up(node.value, always_evaluated(node.value)))
            if isinstance(target, Var) and context.definitions[target] == 1:
                if value.size < _LARGEST_EXPRESSION and is_predictable(value):
                    known[target] = value
        body.append(node)
    if not held:
        return None
    context.did(loop, f"what does not depend on earlier iterations is computed {_STRIP} at a time")
    count = ops.minimum(trips - strip * _STRIP, _STRIP)
    stores = tuple(
        n.Assign(
            Load(place.array, [lane]),
            ops.cast(ops.substitute(value, {loop.index: first + lane * loop.step}), place.type),
            position=at,
        )
        for value, place in held.items()
    )
    steps = (
        *(n.Allocate(place.array, (const(_STRIP),), position=at) for place in held.values()),
        n.Map(lane, ZERO, count, stores, position=at),
        updated(loop, start=first, stop=first + count * loop.step, body=tuple(body)),
    )
    return (n.Loop(strip, ZERO, ops.ceil_divide(trips, _STRIP), steps, position=at),)

"""Runs a chain of stencils a band of rows at a time, so that its temporaries stay in the cache.

Each band has temporaries of its own, and computes for itself the few rows that it shares with its
neighbours. The bands are therefore independent.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from docc.analysis import rows
from docc.passes.base import Context, with_body
from docc.passes.schedule import hardware
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import Name, body_effects, effects
from docc.sdfg.expr import ZERO, Const, Expr, Load, const
from docc.sdfg.ranges import Range, hull
from docc.sdfg.traverse import map_bodies, map_expressions, map_loads, updated
from docc.sdfg.types import INT, Array

#: A band has at least this many times the rows that it computes twice.
_BAND_TO_OVERLAP = 8
#: Enough bands for the threads to share, where the rows allow.
_FEWEST_BANDS = 16
_FEWEST_BYTES = 8192


@dataclass
class _Chain:
    consumer: n.Map
    #: For each producer, last first, how far its indices reach before and after those of a band.
    reaches: dict[n.Map, Range] = field(default_factory=dict)
    #: The same for the rows of each temporary.
    windows: dict[Array, Range] = field(default_factory=dict)


def tile_chains(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def visit(body: n.Body) -> list[n.Node]:
        users: dict[Name, list[n.Node]] = {}
        for node in body:
            for name in effects(node).mentions:
                users.setdefault(name, []).append(node)
        temporaries = {
            node.array: users[node.array][1:]
            for node in body
            if isinstance(node, n.Allocate) and _is_temporary(node, context)
        }
        waiting, done = list(body), list[n.Node]()
        while waiting:
            last = waiting.pop()
            chain = isinstance(last, n.Map) and _chain(waiting, last, temporaries, context)
            if not chain:
                done.append(last if isinstance(last, n.Map) else map_bodies(last, visit))
                continue
            held = [x for x in waiting if isinstance(x, n.Allocate) and x.array in chain.windows]
            waiting = [x for x in waiting if x not in chain.reaches and x not in held]
            done += reversed(_in_bands(chain, held, context))
        return done[::-1]

    return with_body(sdfg, visit(sdfg.body))


def _is_temporary(allocation: n.Allocate, context: Context) -> bool:
    array = allocation.array
    return (
        array in context.scopes.declared_at.get(allocation, ())
        and array in context.extents
        and array not in context.aliasing.exposed
        and array.rank > 0
    )


def _chain(
    before: Sequence[n.Node],
    consumer: n.Map,
    temporaries: dict[Array, list[n.Node]],
    context: Context,
) -> _Chain | None:
    """The longest run of producers whose temporaries nothing outside the chain uses."""
    trips = consumer.stop - consumer.start
    if consumer.threads or isinstance(trips, Const) or effects(consumer).may_leave:
        return None
    if effects(consumer).reads.isdisjoint(temporaries):
        return None
    members, skipped, best = [consumer], list[n.Node](), None
    for node in reversed(before):
        if not isinstance(node, n.Map):
            if effects(node).mentions.isdisjoint(temporaries) or isinstance(node, n.Allocate):
                skipped.append(node)
                continue
            break
        done = effects(node)
        if node.reductions or node.threads or done.may_leave:
            break
        if not done.changes - context.scopes.private[node] <= temporaries.keys():
            break
        aliasing = context.aliasing
        # A band computes its rows after other bands have stored their results.
        if aliasing.disturbs(effects(consumer), done.reads):
            break
        if any(aliasing.disturbs(effects(other), done.mentions) for other in skipped):
            break
        members.append(node)
        inside = temporaries.keys() & body_effects(members[1:]).writes
        if all(user in members for array in inside for user in temporaries[array]):
            chain = _with_reaches(members, inside)
            if chain is None:
                break
            best = chain
    return best


def _with_reaches(members: Sequence[n.Map], inside: set[Array]) -> _Chain | None:
    chain = _Chain(members[0])
    for member in members:
        touches = rows.touches(member, inside, member.index)
        if not touches:
            return None
        reach: Range = (0, 0)
        if member is not chain.consumer:
            needed = [
                (chain.windows[t.array][0] - t.offset, chain.windows[t.array][1] - t.offset)
                for t in touches
                if t.writes and t.array in chain.windows
            ]
            if not needed:
                return None
            reach = chain.reaches[member] = hull(needed)
        for touch in touches:
            window = reach[0] + touch.offset, reach[1] + touch.offset
            chain.windows[touch.array] = hull([window, chain.windows.get(touch.array, window)])
    return chain


def _in_bands(chain: _Chain, allocations: Sequence[n.Allocate], context: Context) -> n.Body:
    consumer, names, at = chain.consumer, context.names, chain.consumer.position
    members = [*reversed(chain.reaches), consumer]
    overlap = max(int(high - low) for low, high in chain.reaches.values())
    size = rows.row_bytes(members, body_effects(members).changes)
    count = consumer.stop - consumer.start
    wanted = ops.minimum(
        ops.floor_divide(hardware.CACHE_BYTES[1] // 4, size),
        ops.maximum(ops.ceil_divide(count, _FEWEST_BANDS), ops.floor_divide(_FEWEST_BYTES, size)),
    )
    wanted = ops.minimum(ops.maximum(wanted, _BAND_TO_OVERLAP * overlap), count)
    height, band = names.variable("band_rows", INT, (1, INT.limits[1])), names.index("band")
    start = consumer.start + band * height
    stop = ops.minimum(start + height, consumer.stop)

    def in_window(load: Load) -> Load:
        if load.array not in chain.windows:
            return load
        subscripts = list(load.args)
        subscripts[load.array.order[0]] -= start + int(chain.windows[load.array][0])
        return Load(load.array, subscripts)

    def shrunk(allocation: n.Allocate) -> n.Allocate:
        low, high = chain.windows[allocation.array]
        shape = list[Expr](allocation.shape)
        shape[allocation.array.order[0]] = height + const(int(high - low))
        return updated(allocation, shape=tuple(shape))

    steps = [
        updated(
            producer,
            start=ops.maximum(start + int(low), producer.start),
            stop=ops.minimum(stop + int(high), producer.stop),
        )
        for producer, (low, high) in reversed(chain.reaches.items())
    ]
    steps.append(updated(consumer, start=start, stop=stop))
    body = map_expressions(tuple(steps), lambda expr: map_loads(expr, in_window))
    listed = ", ".join(sorted(array.name for array in chain.windows))
    context.did(consumer, f"runs in bands of rows, and holds only a band of {listed}")
    bands = updated(
        consumer,
        index=band,
        start=ZERO,
        stop=ops.ceil_divide(count, height),
        body=(*map(shrunk, allocations), *body),
    )
    return n.Assign(height, ops.maximum(wanted, 1), position=at), bands

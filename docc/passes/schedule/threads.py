"""Shares the outermost maps among threads, where there is enough work at run time.

A reduction is cut into chunks by its size alone, and their results are combined in order, so it
gives the same bits with any number of threads.
"""

from collections.abc import Iterator

from docc.analysis.cost import trip_count, work
from docc.passes.base import Context, with_body
from docc.passes.schedule.partials import redirect
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import effects
from docc.sdfg.expr import FALSE, ZERO, Const, Expr, Load, const
from docc.sdfg.traverse import map_bodies, updated, walk
from docc.sdfg.types import INT

#: The work, as `docc.analysis.cost` counts it, that pays for waking the other threads.
THREAD_THRESHOLD = 49152
_MAX_CHUNKS = 64
_FEWEST_ITERATIONS = 8


def assign_threads(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def visit(body: n.Body) -> Iterator[n.Node]:
        for node in body:
            if isinstance(node, n.MatMul):
                yield updated(node, threaded=True)
            elif isinstance(node, n.Map) and _suits_threads(node):
                context.did(node, "runs on threads when it is large enough")
                yield from (
                    _chunked(node, context) if node.reductions else [_threaded(node, work(node))]
                )
            else:
                yield map_bodies(node, visit)

    return with_body(sdfg, visit(sdfg.body))


def _worthwhile(total: Expr) -> Expr:
    return ops.less_equal(THREAD_THRESHOLD, total)


def _suits_threads(loop: n.Map) -> bool:
    trips = trip_count(loop)
    has_inner = any(isinstance(node, n.Map | n.MatMul) for node in walk(loop.body))
    too_few = isinstance(trips, Const) and trips.value < _FEWEST_ITERATIONS and has_inner
    return not too_few and _worthwhile(work(loop)) is not FALSE


def _is_uneven(loop: n.Map) -> bool:
    varying = {loop.index, *effects(loop).writes}
    for node in walk(loop.body):
        if isinstance(node, n.While):
            return True
        if isinstance(node, n.Loop) and (
            effects(node).exits or not varying.isdisjoint(trip_count(node).variables)
        ):
            return True
    return False


def _threaded(loop: n.Map, total: Expr) -> n.Map:
    return updated(loop, threads=n.Threads(_worthwhile(total), _is_uneven(loop)))


def _chunked(loop: n.Map, context: Context) -> n.Body:
    names, place = context.names, loop.position
    count = names.variable("chunks", INT, (1, _MAX_CHUNKS))
    size, chunk, combined = (
        names.variable("chunk_size", INT),
        names.index("chunk"),
        names.index("chunk"),
    )
    wanted = ops.floor_divide(work(loop), THREAD_THRESHOLD // 2)
    setup: list[n.Node] = [
        n.Assign(
            count,
            ops.maximum(ops.minimum(ops.minimum(wanted, trip_count(loop)), _MAX_CHUNKS), 1),
            position=place,
        ),
        n.Assign(size, ops.ceil_divide(trip_count(loop), count), position=place),
    ]
    totals = {r: names.variable("partial", r.target.type) for r in loop.reductions}
    starts, saves, combines = [], [], []
    for reduction, total in totals.items():
        results = names.array("partials", total.type.strong, [0])
        setup.append(n.Allocate(results, (const(_MAX_CHUNKS),), position=place))
        starts.append(
            n.Assign(total, ops.identity_of(reduction.combine, total.type), position=place)
        )
        saves.append(
            n.Assign(Load(results, [chunk]), ops.cast(total, results.type), position=place)
        )
        value = ops.cast(Load(results, [combined]), total.type)
        combines.append(n.Assign(reduction.target, value, reduction.combine, position=place))
    begin = loop.start + chunk * size
    part = redirect(
        (updated(loop, start=begin, stop=ops.minimum(begin + size, loop.stop)),), totals
    )
    threads = n.Threads(ops.less(1, count), _is_uneven(loop))
    chunks = n.Map(chunk, ZERO, count, (*starts, *part, *saves), threads=threads, position=place)
    body = (*setup, chunks, n.Loop(combined, ZERO, count, tuple(combines), position=place))
    return (n.Branch(ops.less(loop.start, loop.stop), body, position=place),)

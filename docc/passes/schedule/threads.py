"""Shares the outermost maps among threads, where there is enough work at run time.

A reduction is cut into chunks by its size alone, and their results are combined in order, so it
gives the same bits with any number of threads.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from docc.analysis.accesses import accesses
from docc.analysis.cost import stride_penalty, trip_count, work
from docc.analysis.extents import writeable
from docc.passes.base import Context, with_body
from docc.passes.expand.to_maps import nest
from docc.passes.loops import duplicate, is_innermost
from docc.passes.schedule import hardware
from docc.passes.schedule.lift_rows import MOST_PLANES
from docc.passes.schedule.partials import Location, always, has_array_reduction, redirect
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import effects
from docc.sdfg.expr import FALSE, ONE, ZERO, Expr, Load, Var, const, product
from docc.sdfg.traverse import map_bodies, updated, walk
from docc.sdfg.types import INT, Array

#: The work, as `docc.analysis.cost` counts it, that pays for waking the other threads.
THREAD_THRESHOLD = 131072
_MAX_CHUNKS = 64
_COPIES_PER_THREAD = 2
#: How many times the size of its own copy of an array a chunk must do in work.
_WORK_PER_COPIED_ELEMENT = 512
_FEWEST_ITERATIONS = 8


def assign_threads(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def visit(body: n.Body, indices: frozenset[Var]) -> Iterator[n.Node]:
        for node in body:
            inner = indices | {node.index} if isinstance(node, n.Loop) else indices
            descend = partial(visit, indices=inner)
            if isinstance(node, n.MatMul):
                yield updated(node, threaded=True)
            elif isinstance(node, n.Map) and node.threads:
                yield node
            elif not isinstance(node, n.Map) or not _suits_threads(node, indices, context):
                yield map_bodies(node, descend)
            elif node.reductions:
                context.did(node, "is reduced in chunks, on threads when it is large enough")
                yield from _chunked(node, context, map_bodies(node, descend))
            else:
                context.did(node, "runs on threads when it is large enough")
                yield updated(node, threads=n.Threads(_worthwhile(node), _is_uneven(node)))

    return with_body(sdfg, visit(sdfg.body, frozenset()))


def _worthwhile(loop: n.Map) -> Expr:
    return ops.less_equal(THREAD_THRESHOLD, work(loop))


def _suits_threads(loop: n.Map, outer_indices: frozenset[Var], context: Context) -> bool:
    trips = trip_count(loop)
    # One row of a triangle is long enough only if the triangle would not fit in memory.
    if is_innermost(loop) and not outer_indices.isdisjoint(trips.variables):
        return False
    has_inner = any(isinstance(node, n.Map | n.MatMul) for node in walk(loop.body))
    most = MOST_PLANES if _interleaves(loop) else _FEWEST_ITERATIONS - 1
    too_few = has_inner and trips.range[1] <= most
    copyable = all(
        r.target in context.extents for r in loop.reductions if isinstance(r.target, Array)
    )
    return copyable and not too_few and _worthwhile(loop) is not FALSE


def _interleaves(loop: n.Map) -> bool:
    """Whether neighbouring iterations store to the same cache lines all through their loops."""
    return any(
        access.writes
        and access.ranges
        and stride_penalty(loop.index, Load(access.array, access.subscripts)) == 1
        for access in accesses(loop.body)
        if access.subscripts and access.array.rank > 1
    )


def _is_uneven(loop: n.Map) -> bool:
    varying = {loop.index, *effects(loop).writes}
    return any(
        isinstance(node, n.While)
        or (
            isinstance(node, n.Loop)
            and (effects(node).exits or varying & trip_count(node).variables)
        )
        for node in walk(loop.body)
    )


@dataclass(frozen=True)
class _Partial:
    """The code that gives each chunk its own accumulator for one reduction."""

    allocate: n.Node
    start: n.Body
    place: Callable[[Location], Location]
    save: n.Body
    #: Adds the result of the chunk with a given number.
    combine: Callable[[Var], n.Body]


def _scalar_partial(
    target: Location, combine: str, chunk: Var, loop: n.Map, context: Context
) -> _Partial:
    total, at = context.names.variable("partial", target.type), loop.position
    results = context.names.array("partials", total.type.strong, [0])
    return _Partial(
        n.Allocate(results, (const(_MAX_CHUNKS),), position=at),
        (n.Assign(total, ops.identity_of(combine, total.type), position=at),),
        always(total),
        (n.Assign(Load(results, [chunk]), ops.cast(total, results.type), position=at),),
        lambda each: (
            n.Assign(target, ops.cast(Load(results, [each]), total.type), combine, position=at),
        ),
    )


def _array_partial(
    target: Array, combine: str, chunk: Var, count: Var, loop: n.Map, context: Context
) -> _Partial:
    shape, at = context.extents[target], loop.position
    copies = context.names.array(
        f"{target}_partials", target.type, [0, *(a + 1 for a in target.order)]
    )

    def everywhere(make: Callable[[list[Var]], n.Node]) -> n.Body:
        axes = [n.Axis(context.names.index(), extent) for extent in shape]
        return nest([axes[axis] for axis in target.order], (make([a.index for a in axes]),), loop)

    # The gap keeps two threads' copies of a small array off one cache line.
    padded = list(shape)
    if shape:
        row = ops.maximum(product(shape[axis] for axis in target.order[1:]), 1)
        padded[target.order[0]] += ops.ceil_divide(const(64 // target.type.size), row)
    identity = ops.identity_of(combine, target.type)
    return _Partial(
        n.Allocate(copies, (count, *padded), position=at),
        everywhere(lambda i: n.Assign(Load(copies, [chunk, *i]), identity, position=at)),
        lambda element: Load(copies, [chunk, *element.args]),
        (),
        lambda each: everywhere(
            lambda i: n.Assign(Load(target, i), Load(copies, [each, *i]), combine, position=at)
        ),
    )


def _chunked(loop: n.Map, context: Context, unchunked: n.Map) -> n.Body:
    names, at, trips = context.names, loop.position, trip_count(loop)
    count = names.variable("chunks", INT, (1, _MAX_CHUNKS))
    size, chunk, each = (
        names.variable("chunk_size", INT),
        names.index("chunk"),
        names.index("chunk"),
    )
    # Copies of arrays are made for a few chunks at a time.
    in_rounds, turn = has_array_reduction(loop), names.index("round")
    at_once = names.variable("at_once", INT, (1, _MAX_CHUNKS)) if in_rounds else count
    done = turn * at_once if in_rounds else ZERO
    now = ops.minimum(count - done, at_once)
    partials: dict[n.Reduction, _Partial] = {}
    least_work: Expr = const(THREAD_THRESHOLD // 2 + 1)
    for reduction in loop.reductions:
        target, combine = reduction.target, reduction.combine
        if isinstance(target, Array):
            partials[reduction] = _array_partial(target, combine, chunk, at_once, loop, context)
            least_work += product(context.extents[target]) * _WORK_PER_COPIED_ELEMENT
        else:
            partials[reduction] = _scalar_partial(target, combine, chunk, loop, context)

    wanted = ops.minimum(ops.minimum(ops.floor_divide(work(loop), least_work), trips), _MAX_CHUNKS)
    begin = loop.start + (done + chunk) * size
    part = updated(loop, start=begin, stop=ops.minimum(begin + size, loop.stop))
    steps = (
        *(node for own in partials.values() for node in own.start),
        *redirect((part,), {reduction: own.place for reduction, own in partials.items()}),
        *(node for own in partials.values() for node in own.save),
    )
    combines = tuple(node for own in partials.values() for node in own.combine(each))
    shared = n.Threads(ops.less(1, count), _is_uneven(loop))
    run: n.Body = (
        n.Map(chunk, ZERO, now, steps, threads=shared, position=at),
        n.Loop(each, ZERO, now, combines, position=at),
    )
    sizes = [n.Assign(size, ops.ceil_divide(trips, count), position=at)]
    if in_rounds:
        threads = ops.ceil_divide(count, ops.maximum(hardware.per_thread(count), 1))
        sizes.append(
            n.Assign(at_once, ops.minimum(threads * _COPIES_PER_THREAD, count), position=at)
        )
        run = (n.Loop(turn, ZERO, ops.ceil_divide(count, at_once), run, position=at),)
    chunked = (*sizes, *(own.allocate for own in partials.values()), *run)
    # An even number of chunks keeps an even number of threads equally busy.
    even = ops.floor_divide(ops.maximum(wanted, 0), 2) * 2
    setup = n.Assign(count, ops.maximum(even, ONE), position=at)
    if not in_rounds:
        return setup, n.Branch(ops.less(loop.start, loop.stop), chunked, position=at)
    in_place = duplicate((unchunked,), context.scopes.private[loop], names)
    # The copies are added to every element, even if the loop stores to none.
    flags = [writeable(r.target, context.sdfg) for r in partials if isinstance(r.target, Array)]
    return setup, n.Branch(ops.all_of([ops.less(1, count), *flags]), chunked, in_place, position=at)

"""Running totals in parallel: `cumsum`, `accumulate`, and the positions that a mask selects."""

from collections.abc import Iterator

from docc.analysis.facts import Facts
from docc.analysis.parallelism import independence
from docc.passes.base import Context, map_bodies_with_facts, with_body
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.device import Scan
from docc.sdfg.effects import body_effects, effects, names_in
from docc.sdfg.expr import ONE, ZERO, Expr, Load, Var, product
from docc.sdfg.traverse import rewrite_nodes, substitute, updated, walk
from docc.sdfg.types import BOOL, FLOAT16, INT, INT64, Array
from docc.targets.device.nests import is_short
from docc.targets.gpu.limits import statement_obstacle

#: Each chunk adds up the totals of those before it, so there must not be many.
_MOST_CHUNKS = 2048
_SMALLEST_CHUNK = 2048


class Chunks:
    """A loop's range in parts, each for one block."""

    def __init__(self, loop: n.Loop, context: Context) -> None:
        self.loop, self.size = loop, context.names.index("chunk_size")
        self.count = context.names.variable("chunks", INT, (0, _MOST_CHUNKS))
        trips = ops.maximum(loop.stop - loop.start, 0)
        wanted = ops.maximum(ops.ceil_divide(trips, _MOST_CHUNKS), _SMALLEST_CHUNK)
        self.definitions = (
            n.Assign(self.size, wanted, position=loop.position),
            n.Assign(self.count, ops.ceil_divide(trips, self.size), position=loop.position),
        )

    def bounds(self, chunk: Var) -> tuple[Expr, Expr]:
        begin = self.loop.start + chunk * self.size
        return begin, ops.minimum(begin + self.size, self.loop.stop)


def nonzero_to_scans(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    """One loop over all points, in which no two iterations write the same element."""

    def rule(node: n.Node) -> n.Body | None:
        if not isinstance(node, n.Nonzero):
            return None
        found, point, at = context.names.index("found"), context.names.index(), node.position
        coordinates: dict[Var, Expr] = {}
        rest: Expr = point
        for axis in reversed(node.axes):
            # In this form the divisions cancel in the offset into a dense mask.
            outer = ops.floor_divide(rest, ops.maximum(axis.extent, 1))
            coordinates[axis.index] = rest if axis is node.axes[0] else rest - outer * axis.extent
            rest = outer
        holds = ops.substitute(node.condition, coordinates)
        record = tuple(
            n.Assign(Load(vector, [found]), ops.cast(coordinates[axis.index], INT64), position=at)
            for vector, axis in zip(node.coordinates, node.axes, strict=True)
        )
        steps = (
            n.Branch(ops.all_of([holds, ops.less(found, node.count)]), record, position=at),
            n.Assign(found, found + ops.cast(ops.cast(holds, BOOL), INT), position=at),
        )
        size = product(axis.extent for axis in node.axes)
        loop = n.Loop(point, ZERO, size, steps, asserted_independent=True, position=at)
        return n.Assign(found, ZERO, position=at), loop

    return with_body(sdfg, rewrite_nodes(sdfg.body, rule))


def recognise_scans(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    """A scan inside a map is left to a team. Any other is cut into chunks, each for a team."""

    def visit(body: n.Body, facts: Facts, in_map: bool) -> Iterator[n.Node]:
        for place, node in enumerate(body):
            scan = _as_scan(node, facts, context) if isinstance(node, n.Loop) else None
            if scan is None:
                inside = in_map or isinstance(node, n.Map)
                yield map_bodies_with_facts(node, facts, lambda b, f, m=inside: visit(b, f, m))  # type: ignore[misc]
                continue
            context.did(node, f"{scan.carried} is a running total, found in parallel")
            if in_map:
                yield scan
                continue
            is_local = any(scan.carried in context.scopes.declared_at.get(x, ()) for x in body)
            lasts = not is_local or scan.carried in body_effects(body[place + 1 :]).reads
            yield from _in_chunks(scan, lasts, context)

    if context.in_helper:
        return sdfg
    return with_body(sdfg, visit(sdfg.body, context.facts, False))


def _as_scan(loop: n.Loop, facts: Facts, context: Context) -> Scan | None:
    if isinstance(loop, n.Map) or loop.cold or loop.step is not ONE:
        return None
    if is_short(loop):
        return None
    private, done, nodes = context.scopes.private[loop], effects(loop), list(walk(loop.body))
    if not all(isinstance(x, n.Assign | n.Branch) and not statement_obstacle(x) for x in nodes):
        return None
    if not any(isinstance(name, Array) for name in done.writes):
        return None
    lasting = [name for name in done.writes - private if isinstance(name, Var)]
    steps = [x for x in nodes if isinstance(x, n.Assign) and x.target in lasting]
    # NumPy rounds a float16 total at each step, which soon stops it from growing.
    if len(steps) != 1 or steps[0] not in loop.body or lasting[0].type is FLOAT16:
        return None
    [carried], [step] = lasting, steps
    increment = step.value
    for earlier in reversed(loop.body[: loop.body.index(step)]):
        if isinstance(earlier, n.Assign) and isinstance(earlier.target, Var):
            if context.definitions[earlier.target] == 1:
                increment = ops.substitute(increment, {earlier.target: earlier.value})
    changed = context.aliasing.overlapping(done.changes)
    if not step.combine or not changed.isdisjoint(names_in(increment)):
        return None
    if independence(loop, private | {carried}, context.aliasing, facts) != ():
        return None
    return Scan(
        loop.index,
        loop.start,
        loop.stop,
        loop.body,
        carried=carried,
        combine=step.combine,
        increment=increment,
        position=loop.position,
    )


def _in_chunks(scan: Scan, lasts: bool, context: Context) -> n.Body:
    """One map finds the total of each chunk, and a second scans each from the totals before it."""
    names, at, type, combine = context.names, scan.position, scan.carried.type, scan.combine
    chunks, totals = Chunks(scan, context), names.array("totals", type.strong, [0])
    count, part = chunks.count, chunks.bounds

    def folding(total: Var, index: Var, bounds: tuple[Expr, Expr], value: Expr) -> n.Map:
        step = n.Assign(total, ops.cast(value, type), combine, position=at)
        return n.Map(
            index, *bounds, (step,), reductions=(n.Reduction(total, combine),), position=at
        )

    def totals_before(total: Var, stop: Expr) -> n.Map:
        earlier = names.index("chunk")
        return folding(total, earlier, (ZERO, stop), Load(totals, [earlier]))

    chunk, total = names.index("chunk"), names.variable("total", type)
    index = names.variable(scan.index.name, INT, scan.index.range)
    summing = (
        n.Assign(total, ops.identity_of(combine, type), position=at),
        folding(total, index, part(chunk), ops.substitute(scan.increment, {scan.index: index})),
        n.Assign(Load(totals, [chunk]), ops.cast(total, totals.type), position=at),
    )
    own, running = names.index("chunk"), names.variable(scan.carried.name, type, scan.carried.range)
    begin, end = part(own)
    scanning = (
        n.Assign(running, scan.carried, position=at),
        totals_before(running, own),
        *substitute((updated(scan, start=begin, stop=end),), {scan.carried: running}),
    )
    return (
        *chunks.definitions,
        n.Allocate(totals, (count,), position=at),
        n.Map(chunk, ZERO, count, summing, position=at),
        n.Map(own, ZERO, count, scanning, position=at),
        *([totals_before(scan.carried, count)] if lasts else []),
    )

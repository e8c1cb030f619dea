"""Places the polls at which a long call notices Ctrl-C.

Code counts the work that it does, and asks its host only once in a few million operations. To keep
even the counting out of hot loops:

- a loop whose work for one iteration is known on entry is cut into strips, and polls between them;
- a *sweep*, a nest that does a little for each element of one array, is left as it is when a loop
  repeats it, and that loop counts for it;
- only what remains polls in each iteration: `while`, and loops around irregular work.
"""

from collections.abc import Iterator

from docc.analysis.duration import HOST_CALL, LITTLE, Durations, trips
from docc.analysis.facts import Facts
from docc.passes.base import Context, facts_inside, with_body
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import Name, body_effects, effects
from docc.sdfg.expr import ONE, TRUE, Expr, Var, const, is_op
from docc.sdfg.traverse import bodies, map_bodies, updated, walk

#: The work between two questions to the host, as in `docc/polls.h`.
_BUDGET = 1 << 22
#: Nobody waits noticeably for a map that does less.
_LONG = _BUDGET * 16
_FEW_TRIPS = 256
#: Limits to try for the loop that takes what is left after unrolling or vectorising.
_LEFT_OVER = (8, 64)


def place_polls(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    limits: dict[Var, int | None] = {}
    for index, most in _trip_limits(sdfg.body, context.facts):  # Loops may share an index.
        other = limits.get(index, 0)
        limits[index] = None if most is None or other is None else max(most, other)
    placer = _Placer(Durations({i: most for i, most in limits.items() if most is not None}))
    calls_itself = any(isinstance(node, n.Call) and node.is_procedure for node in walk(sdfg.body))
    if sdfg.procedures or not calls_itself:
        return with_body(sdfg, placer.place(sdfg.body, repeated=False))
    # A procedure polls whenever it calls, and its callers cannot count for it.
    body = tuple(placer.place(sdfg.body, repeated=True))
    return with_body(sdfg, placer.counted(body, [], body_effects(body).writes.union(sdfg.symbols)))


def _trip_limits(body: n.Body, facts: Facts) -> Iterator[tuple[Var, int | None]]:
    for node in body:
        if isinstance(node, n.Loop):
            count = trips(node)
            if count.range[1] <= _FEW_TRIPS:
                yield node.index, max(int(count.range[1]), 0)
            else:
                limits = (most for most in _LEFT_OVER if facts.proves(ops.less_equal(count, most)))
                yield node.index, next(limits, None)
        for inner, known in zip(bodies(node), facts_inside(node, facts), strict=True):
            yield from _trip_limits(inner, known)


class _Placer:
    def __init__(self, durations: Durations) -> None:
        self.durations = durations

    def place(self, body: n.Body, repeated: bool) -> Iterator[n.Node]:
        """`repeated` tells whether a long loop encloses the body."""
        for node in body:
            if not isinstance(node, n.Loop | n.While):
                yield map_bodies(node, lambda inner: self.place(inner, repeated))
            elif self.durations.is_little(node) or (repeated and self.durations.is_sweep(node)):
                yield node
            elif isinstance(node, n.Map) and node.simd:
                yield self.in_strips(node)
            else:
                is_short = isinstance(node, n.Loop) and node.index in self.durations.few_trips
                yield self.polling(node, tuple(self.place(node.body, repeated or not is_short)))

    def polling(self, loop: n.Loop | n.While, body: n.Body) -> n.Node:
        """The loop with its poll. `body` has its own already."""
        is_regular = isinstance(loop, n.Loop) and self.durations.iteration_work(loop) is not None
        if isinstance(loop, n.Loop) and is_regular and not _has_polls(body):
            return self.in_strips(loop)
        shares: list[Expr] = []
        body = self.counted(body, shares, effects(loop).writes)
        poll = n.Poll("iteration", sum(shares, ONE + 0), self.may_lag(loop))
        return updated(loop, body=body, poll=poll)

    def in_strips(self, loop: n.Loop) -> n.Loop:
        each = self.durations.iteration_work(loop)
        if each is None:
            each = const(LITTLE)
        elif effects(loop).exits:  # The strip that an exit leaves is not counted: keep it little.
            each *= _BUDGET // LITTLE
        return updated(loop, poll=n.Poll("strip", each, self.may_lag(loop)))

    def may_lag(self, loop: n.Node) -> Expr:
        def capped(part: Expr) -> Expr:  # so that a product of trip counts does not overflow
            return ops.minimum(part, _LONG + 1) if is_op(part, "maximum") else part

        total = self.durations.work(loop) if isinstance(loop, n.Map) and loop.threads else None
        return TRUE if total is None else ops.less(_LONG, ops.transform(total, capped))

    def counted(self, body: n.Body, shares: list[Expr], varying: frozenset[Name]) -> n.Body:
        """Add to `shares` the work that is known before the body starts, and that no poll inside
        it counts. A sweep whose size is found only later counts for itself."""

        def count(node: n.Node) -> n.Node:
            if isinstance(node, n.Loop | n.While) and node.poll:
                shares.append(const(max(map(_left_uncounted, walk([node])))))
                return node
            total = None if _has_polls((node,)) else self.durations.work(node)
            if total is not None and not total.loads and varying.isdisjoint(total.variables):
                shares.append(total)
            elif total is not None and total.range[1] <= LITTLE:
                shares.append(const(int(total.range[1])))
            elif isinstance(node, n.Loop) and total is not None:
                return updated(node, poll=n.Poll("count", total))
            elif bodies(node):
                return map_bodies(node, lambda inner: self.counted(inner, shares, varying))
            else:
                shares.append(const(_BUDGET if isinstance(node, n.MatMul) else HOST_CALL))
            return node

        return tuple(map(count, body))


def _has_polls(body: n.Body) -> bool:
    return any(isinstance(node, n.Loop | n.While) and node.poll for node in walk(body))


def _left_uncounted(node: n.Node) -> int:
    """What stands for the work that a loop's own polls may miss."""
    if not isinstance(node, n.Loop) or not node.poll or node.poll.place == "count":
        return 0
    if isinstance(node, n.Map) and node.threads:  # Each thread counts from zero.
        return _BUDGET // 16
    return LITTLE // 16 if node.poll.place == "strip" and effects(node).exits else 0

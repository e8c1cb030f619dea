"""How the loops of each line run: those that the user wrote, and those of array operations."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from docc.analysis.obstacles import Carried, Dependence, Interruption, Obstacle
from docc.errors import Position
from docc.explanation.actuals import Actuals
from docc.explanation.trace import AnyLoop, Placed, Trace
from docc.explanation.wording import SourceWords
from docc.sdfg import nodes as n
from docc.sdfg import ops
from docc.sdfg.effects import Name, own_effects
from docc.sdfg.expr import FALSE, TRUE, Expr
from docc.sdfg.traverse import walk

Finding = tuple[Position, str]
_MOST_REASONS = 3
_MOST_LINES = 6
_ARRAY_OPERATIONS = (n.Elementwise, n.Reduce, n.Nonzero)
_REPEATING = (*_ARRAY_OPERATIONS, n.Loop, n.While)


class LoopFindings:
    def __init__(self, trace: Trace, actuals: Actuals, words: SourceWords) -> None:
        self.trace, self.words = trace, words
        #: The loop statements around each position, as it was parsed.
        self.enclosing: dict[Position, set[Position]] = defaultdict(set)
        for placed in trace.before:
            self.enclosing[placed.node.position].update(
                filter(words.is_loop_statement, (loop.position for loop in placed.loops))
            )
        self.loops: dict[Position, list[AnyLoop]] = defaultdict(list)
        self.work: dict[Position, list[Placed]] = defaultdict(list)
        #: For each map on threads, whether these arguments make it use them.
        self.threaded: dict[n.Node, Expr] = {}
        repeating = {p.node.position for p in trace.before if isinstance(p.node, _REPEATING)}
        sunk = trace.changed_by("sink_maps")
        for placed in trace.after:
            if isinstance(placed.node, n.Map) and placed.node.threads:
                tests = (*placed.choices, placed.node.threads.worthwhile)
                self.threaded[placed.node] = ops.all_of(map(actuals.value, tests))
            if isinstance(placed.node, AnyLoop):
                self.loops[placed.node.position].append(placed.node)
                if placed.node.position not in repeating:  # a sunk map, named after a statement
                    for owner in [x.position for x in placed.loops if x.position in sunk][-1:]:
                        self.loops[owner].append(placed.node)
            elif isinstance(placed.node, n.Assign | n.MatMul | n.Call):
                self.work[placed.node.position].append(placed)
        self.obstacles: dict[Position, list[Obstacle]] = defaultdict(list)
        # A target may have its own way round a dependence, as a parallel scan is.
        reworked = {remark.position for remark in trace.of_the_target if remark.applied}
        for loop, found in trace.serial_loops():
            are_maps = [isinstance(piece, n.Map) for piece in self.loops.get(loop.position, ())]
            if not all(are_maps) and not (any(are_maps) and loop.position in reworked):
                self.obstacles[loop.position] += found
        self.nests = self._nests()

    def findings(self) -> Iterator[Finding]:
        written = (placed.node for placed in self.trace.before if isinstance(placed.node, AnyLoop))
        for position, loop in {loop.position: loop for loop in written}.items():
            if self.words.is_loop_statement(position):
                yield from ((position, text) for text in self._loop_statement(loop))
        for line, operations in self.nests.items():
            yield from ((line, text) for text in self._array_statement(line, operations))
        yield from self._vanished()

    # Loop statements

    def _loop_statement(self, parsed: AnyLoop) -> Iterator[str]:
        position = parsed.position
        loops = self.loops.get(position)
        if self._is_in_a_product(parsed):
            yield "becomes part of a matrix product"
        elif not loops:
            yield self._fate(parsed)
        elif isinstance(parsed, n.While):
            yield "serial: its iterations cannot be counted before it starts"
        elif not any(isinstance(loop, n.Map) for loop in loops):
            yield from (f"serial: {reason}" for reason in self._reasons(position))
        else:
            yield ", ".join(
                self._schedule([self._at_work(position)]) or ["its iterations are independent"]
            )
            if self.obstacles.get(position):  # A helper is compiled again for each call of it.
                yield from (f"serial in one use: {reason}" for reason in self._reasons(position))

    def _at_work(self, position: Position) -> list[AnyLoop]:
        """The pieces of a loop that hold its statements, and not just its own bookkeeping."""
        pieces = self.loops[position]
        working = [x for x in pieces if any(y.position != position for y in walk(x.body))]
        return working or pieces

    def _is_in_a_product(self, parsed: AnyLoop) -> bool:
        """Whether a statement in it is now a product that the loop is not around any more."""
        statements = (node for node in walk(parsed.body) if isinstance(node, n.Assign))
        return any(
            isinstance(placed.node, n.MatMul)
            and all(loop.position != parsed.position for loop in placed.loops)
            for statement in statements
            for placed in self.work.get(statement.position, ())
        )

    def _fate(self, parsed: AnyLoop) -> str:
        """What became of a loop that is no longer there."""
        position = parsed.position
        inside = dict.fromkeys(node.position for node in walk(parsed.body))
        work = [placed for place in inside for placed in self.work.get(place, ())]
        if position in self.trace.changed_by("unroll_tiny_loops"):
            return "unrolled"
        merged = sum(outer not in self.loops for outer in self.enclosing[position])
        for placed in work:
            around = dict.fromkeys(loop.position for loop in placed.loops)
            others = [p for p in around if p not in inside and p not in self.enclosing[position]]
            if host := others[merged : merged + 1]:
                schedule = self._schedule([self._at_work(host[0])])
                return ", ".join([f"fused with {self.words.place(host[0])}", *schedule])
        return "no loop is left of it"

    def _reasons(self, position: Position) -> list[str]:
        found = sorted(self.obstacles.get(position, ()), key=_importance)
        # A check alone can often be taken out of the loop, so it is no reason beside another.
        decisive = [obstacle for obstacle in found if not _is_check(obstacle)] or found
        if not self.words.is_loop_statement(position):
            return [self._inner_reason(obstacle) for obstacle in decisive[:1]]
        unnamed = [
            o for o in decisive if isinstance(o, Carried) and not self.words.knows(o.name.name)
        ]
        decisive = [obstacle for obstacle in decisive if obstacle not in unnamed] or decisive
        distinct = {_subject(obstacle): obstacle for obstacle in reversed(decisive)}
        chosen = [obstacle for obstacle in decisive if obstacle in distinct.values()]
        reasons = list(dict.fromkeys(obstacle.worded(self.words) for obstacle in chosen))
        return reasons[:_MOST_REASONS] or [
            "nothing links its iterations, but this target keeps it so"
        ]

    def _inner_reason(self, obstacle: Obstacle) -> str:
        """For a loop inside an operation, whose variables the user has never seen."""
        if isinstance(obstacle, Interruption):
            return f"a step {self.words.interruption(obstacle.culprits[0])}"
        if isinstance(obstacle, Dependence) and not obstacle.is_certain:
            return (
                f"two steps may touch the same element of {self.words.name(obstacle.lower.array)}"
            )
        return "a step depends on those before it"

    # Array statements

    def _nests(self) -> dict[Position, dict[Position, list[AnyLoop]]]:
        """By line and by operation, the loops around its work that the line is not written in."""
        nests: dict[Position, dict[Position, list[AnyLoop]]] = defaultdict(dict)
        operations = {
            placed.node.position
            for placed in self.trace.before
            if isinstance(placed.node, _REPEATING)
            and not self.words.is_loop_statement(placed.node.position)
        }
        for position, work in self.work.items():
            for placed in work:
                own = [x for x in placed.loops if x.position not in self.enclosing[position]]
                if position not in operations:
                    lines = position.whole_line
                    own = [
                        x
                        for x in own
                        if x.position in operations and x.position.whole_line == lines
                    ]
                if own := self._without_fused_statements(own, position):
                    key = position if position in operations else own[0].position
                    nests[position.whole_line].setdefault(key, []).extend(own)
        return nests

    def _without_fused_statements(self, loops: list[AnyLoop], position: Position) -> list[AnyLoop]:
        """A loop statement around the position that was fused goes by its partner's position."""
        hosts = list(dict.fromkeys(loop.position for loop in loops))
        merged = sum(outer not in self.loops for outer in self.enclosing[position])
        taken = [host for host in hosts[:merged] if host.whole_line != position.whole_line]
        return [loop for loop in loops if loop.position not in taken]

    def _array_statement(
        self, line: Position, operations: dict[Position, list[AnyLoop]]
    ) -> Iterator[str]:
        own = {loop for loops in operations.values() for loop in loops}
        partners = {loop.position.whole_line for loop in own} | {
            other
            for other, theirs in self.nests.items()
            if any(not own.isdisjoint(loops) for loops in theirs.values())
        }
        parts = [f"fused with {self._lines(others)}"] if (others := partners - {line}) else []
        # Scheduling cuts a loop into pieces, which all keep its position.
        origins = [{loop.position for loop in loops} for loops in operations.values()]
        parts += self._schedule([[x for p in places for x in self.loops[p]] for places in origins])
        reasons = [r for position in operations for r in self._reasons(position)]
        if any(isinstance(loop, n.While) for loop in own):
            reasons.append("its steps cannot be counted before it starts")
        if parts:
            yield ", ".join(parts)
        is_mixed = any(isinstance(loop, n.Map) for loop in own)
        for reason in dict.fromkeys(reasons):
            yield f"{'partly ' * is_mixed}serial: {reason}"

    def _vanished(self) -> Iterator[Finding]:
        """The array statements that no code is left of: they were substituted, or not needed."""
        working = {position.whole_line for position in self.work}
        explained = {at.whole_line for at in self.trace.changed_by("share_arrays")}
        readers: dict[Name, list[n.Node]] = defaultdict(list)
        producers: dict[Position, list[n.Node]] = defaultdict(list)
        for node in (placed.node for placed in self.trace.before):
            for name in own_effects(node).reads:
                readers[name].append(node)
            if isinstance(node, _ARRAY_OPERATIONS) and node.position.whole_line not in working:
                producers[node.position.whole_line].append(node)
        for line, waiting in producers.items():
            seen, hosts = set(waiting), set()
            while waiting:
                users = {x for name in own_effects(waiting.pop()).writes for x in readers[name]}
                hosts |= {user.position.whole_line for user in users} & working
                waiting += [x for x in users - seen if x.position.whole_line not in working]
                seen |= users
            if line not in explained:
                yield line, f"fused into {self._lines(hosts)}" if hosts else "no code is left of it"

    # Both

    def _schedule(self, operations: Sequence[Collection[AnyLoop]]) -> list[str]:
        """What is done for the loops of some operations, of which it may hold for only a part."""
        maps = [[loop for loop in loops if isinstance(loop, n.Map)] for loops in operations]
        tests = [{self.threaded[loop] for loop in group if loop.threads} for group in maps]
        vectors = [any(loop.simd for loop in group) for group in maps]
        parts = []
        if any(outcomes - {FALSE} for outcomes in tests):
            surely = any(TRUE in outcomes for outcomes in tests)
            partly = "" if all(outcomes - {FALSE} for outcomes in tests) else "partly "
            parts.append(f"{partly}parallel on threads" + " when large enough" * (not surely))
        elif any(tests):
            parts.append("parallel but too small for threads")
        if any(vectors):
            parts.append("vectorised" if all(vectors) else "partly vectorised")
        return parts

    def _lines(self, lines: Iterable[Position]) -> str:
        places = [self.words.place(line) for line in sorted(lines)]
        if len(places) == 1:
            return places[0]
        numbers = [place.removeprefix("line ") for place in places]
        if len(numbers) > _MOST_LINES:
            numbers[_MOST_LINES - 1 :] = [f"{len(numbers) - _MOST_LINES + 1} others"]
        return f"lines {', '.join(numbers[:-1])} and {numbers[-1]}"


def _is_check(obstacle: Obstacle) -> bool:
    return isinstance(obstacle, Interruption) and isinstance(obstacle.culprits[0], n.Check)


def _importance(obstacle: Obstacle) -> tuple[int, bool]:
    """A value that flows from one iteration to another is what the user can least work around."""
    if not isinstance(obstacle, Dependence):
        return (1 if isinstance(obstacle, Carried) else 0), False
    earlier, later = obstacle.in_order
    return 2 + (later.writes or not earlier.writes), not obstacle.is_certain


def _subject(obstacle: Obstacle) -> object:
    """One reason is given for each."""
    if isinstance(obstacle, Dependence):
        return obstacle.lower.array
    return obstacle.name if isinstance(obstacle, Carried) else None

"""Loop statements, comprehensions and generator expressions.

A generator runs inside the loop that consumes it: its clauses become loops of the consumer's
frame, and only its expressions are evaluated in its own.
"""

from __future__ import annotations

import ast
import functools
import operator
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from docc.errors import CompileError
from docc.frontend.builder import OpenLoop, Restart
from docc.frontend.flow import Header
from docc.frontend.frames import UNBOUND, Frame, Join
from docc.frontend.handlers import Handlers
from docc.frontend.liveness import assigned_names
from docc.library import iterables, objects
from docc.library.values import Generator, GrowingList, ListValue, RangeValue, Value
from docc.sdfg import ops
from docc.sdfg.expr import ONE, ZERO, Const, Expr
from docc.sdfg.types import INT

_MAX_UNROLLED = 64


@dataclass(frozen=True)
class Walk:
    """What a loop does with the items of an iterable."""

    #: The loop or clause in the source, for decisions and for the name of the index.
    node: ast.For | ast.comprehension
    #: Is given an item, and the join that `continue` goes to.
    visit: Callable[[Value, Join], None]
    assigned: Sequence[str]
    live: Collection[str]


@functools.lru_cache(maxsize=1024)
def _pairs(node: ast.DictComp) -> ast.GeneratorExp:
    """The same nodes in every attempt, as decisions refer to them."""
    pair = ast.copy_location(ast.Tuple([node.key, node.value], ast.Load()), node)
    return ast.copy_location(ast.GeneratorExp(pair, node.generators), node)


class Loops(Handlers):
    def execute_Break(self, node: ast.Break) -> None:
        self.jump(self.frame.loops[-1][0])

    def execute_Continue(self, node: ast.Continue) -> None:
        self.jump(self.frame.loops[-1][1])

    def _iteration(self, node: ast.For | ast.While, broken: Join, continued: Join) -> None:
        self.frame.loops.append((broken, continued))
        try:
            self.run(node.body)
        finally:
            self.frame.loops.pop()

    def execute_While(self, node: ast.While) -> None:
        liveness = self.frame.liveness

        def whole(broken: Join) -> None:
            def repeat(exhausted: Join) -> None:
                def body(continued: Join) -> None:
                    self.branch(
                        self.condition(node.test), lambda: None, lambda: self.jump(exhausted)
                    )
                    self._iteration(node, broken, continued)

                self.loop(
                    None, assigned_names([node.test, *node.body]), liveness.at_head[node], body
                )

            if node.orelse:
                self.block("done", repeat, None)
                self.run(node.orelse)
            else:
                repeat(broken)

        self.block("done", whole, liveness.after[node])

    def execute_For(self, node: ast.For) -> None:
        iterable, liveness = self.evaluate(node.iter), self.frame.liveness

        def whole(broken: Join) -> None:
            def visit(item: Value, continued: Join) -> None:
                self.assign(node.target, item)
                self._iteration(node, broken, continued)

            assigned = assigned_names([node.target, *node.body])
            self._walk(iterable, Walk(node, visit, assigned, liveness.at_head[node]))
            self.run(node.orelse)

        self.block("done", whole, liveness.after[node])

    def _walk(self, iterable: Value, walk: Walk) -> None:
        def over(one: Value) -> None:
            if iterate := objects.special(self, one, "__iter__"):
                over(self.call(iterate))
            elif isinstance(one, Generator):
                iterables.consume(self, one)
                self.run_generator(one, walk)
            elif (
                isinstance(one, ListValue | GrowingList)
                and ("resized", walk.node) in self.decisions
            ):
                self._walk_while_resized(one, walk)
            else:
                self._walk_counted(one, walk)

        if isinstance(iterable, tuple | ListValue):  # Its items may stay of several kinds.
            over(iterable)
        else:
            self.for_each_kind([iterable], over)

    def _walk_counted(self, iterable: Value, walk: Walk) -> None:
        if isinstance(iterable, RangeValue) and iterable.step in (ONE, -ONE):
            start, stop, step = iterable.start, iterable.stop, iterable.step
            items = iterables.Items((stop - start) * step, lambda at: at)
        else:
            items = iterables.items(self, iterable)
            start, stop, step = ZERO, items.length, ONE

        def visit(at: Expr, continued: Join) -> None:
            try:
                walk.visit(items.item(at), continued)
            finally:
                if items.is_outdated and isinstance(iterable, ListValue | GrowingList):
                    self.decisions["resized", walk.node] = True
                    raise Restart
                items.require_current()

        count = items.length
        few = isinstance(count, Const) and count.value <= _MAX_UNROLLED
        if items.unrolled or (few and self.decisions.get(walk.node)):
            for position in range(self.constant(count, "the length of this loop")):
                at = start + step * position
                with self.within(position):
                    self.block("next", lambda continued, at=at: visit(at, continued), walk.live)  # type: ignore[misc]
            items.finish()
        elif not self.proves(ops.less_equal(count, 0)):
            is_range = isinstance(iterable, RangeValue)
            header = self._header(walk.node.target, start, stop, step, is_range)
            if is_range and not isinstance(iterable.step, Const):
                self.block_counters.add(header[0])
            if few:
                self.unrollable[header[0]] = walk.node
            outer, epoch = self.counted_loops, self.epoch

            def body(continued: Join) -> None:
                self.counted_loops = (*outer, OpenLoop(walk.node, count, few, epoch, self.epoch))
                try:
                    visit(header[0], continued)
                finally:
                    self.counted_loops = outer

            self.loop(header, walk.assigned, walk.live, body, is_range and iterable.independent)

    def _walk_while_resized(self, items: ListValue | GrowingList, walk: Walk) -> None:
        """A loop over a list that its body lengthens or shortens."""
        name = self.names.fresh("position") + " "  # No variable of the user has such a name.

        def repeat(exhausted: Join) -> None:
            def body(continued: Join) -> None:
                at = self.frame.variables[name]
                more = ops.less(at, self.call(len, items))
                self.branch(more, lambda: None, lambda: self.jump(exhausted))
                self.frame.variables[name] = at + 1
                walk.visit(self.call(operator.getitem, items, at), continued)

            self.loop(None, [*walk.assigned, name], {*walk.live, name}, body)

        self.frame.variables[name] = ZERO
        try:
            self.block("done", repeat, walk.live)
        finally:
            del self.frame.variables[name]

    def _header(
        self, target: ast.expr, start: Expr, stop: Expr, step: Expr, is_range: bool
    ) -> Header:
        first, last = (start, stop - 1) if step is ONE else (stop + 1, start)
        low, high = (
            self.facts.range_of(self.simplify(first))[0],
            self.facts.range_of(self.simplify(last))[1],
        )
        hint = target.id if is_range and isinstance(target, ast.Name) else "i"
        return self.names.variable(hint, INT, (low, max(low, high))), start, stop, step

    def evaluate_GeneratorExp(self, node: ast.GeneratorExp | ast.ListComp) -> Generator:
        first = self.evaluate(node.generators[0].iter)
        bound = [part.target for part in ast.walk(node) if isinstance(part, ast.NamedExpr)]
        self._refuse_leaking(node, {target.id for target in bound})
        names = assigned_names([*(clause.target for clause in node.generators), *bound])
        variables = dict.fromkeys(names, UNBOUND)
        frame = replace(self.frame, variables=variables, enclosing=self.frame, loops=[])
        return Generator(node, frame, first, self.mark(), self.loop_depth)

    def _refuse_leaking(self, node: ast.expr, names: set[str]) -> None:
        inside = set(ast.walk(node)) if names else set()
        for part in ast.walk(self.frame.definition) if names else ():
            if part not in inside and getattr(part, "id", getattr(part, "arg", None)) in names:
                raise CompileError(
                    "a name that `:=` binds in a comprehension cannot be used outside it",
                    "Write the comprehension as a loop.",
                )

    def evaluate_ListComp(self, node: ast.ListComp) -> Value:
        return self.call(list, self.evaluate_GeneratorExp(node))

    def evaluate_SetComp(self, node: ast.SetComp) -> Value:
        items = ast.copy_location(ast.GeneratorExp(node.elt, node.generators), node)
        return self.call(set, self.evaluate_GeneratorExp(items))

    def evaluate_DictComp(self, node: ast.DictComp) -> Value:
        if not node.value:  # {**each for each in ...}
            self.refuse(node)
        return self.call(dict, self.evaluate_GeneratorExp(_pairs(node)))

    @contextmanager
    def _in_frame(self, frame: Frame) -> Iterator[None]:
        outer, self.frame = self.frame, frame
        try:
            yield
        finally:
            self.frame = outer

    def run_generator(self, generator: Generator, walk: Walk) -> None:
        self._run_clause(generator, 0, generator.first, walk)

    def _run_clause(self, generator: Generator, place: int, iterable: Value, walk: Walk) -> None:
        node = generator.node
        assert not isinstance(node, ast.FunctionDef)
        clauses, frame = node.generators, generator.frame
        clause = clauses[place]

        def proceed(tests: Sequence[ast.expr], continued: Join) -> None:
            if tests:
                with self._in_frame(frame):
                    holds = self.condition(tests[0])
                self.branch(holds, lambda: proceed(tests[1:], continued), lambda: None, walk.live)
                return
            is_last = place + 1 == len(clauses)
            with self._in_frame(frame):
                value = self.evaluate(node.elt if is_last else clauses[place + 1].iter)
            if is_last:
                walk.visit(value, continued)
            else:
                self._run_clause(generator, place + 1, value, walk)

        def visit(item: Value, continued: Join) -> None:
            with self._in_frame(frame):
                self.assign(clause.target, item)
            proceed(clause.ifs, continued)

        self._walk(iterable, replace(walk, node=clause, visit=visit))

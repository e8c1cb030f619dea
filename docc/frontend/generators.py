"""Generator functions. One is inlined into the loop that consumes it, with a copy of that loop's
body at each `yield`.

Branches and loops join the variables of the current frame only. So those that the consumer's loop
carries live in the generator's frame, under other names, except while the body runs.
"""

from __future__ import annotations

import ast
import functools

from docc.errors import CompileError
from docc.frontend.builder import Unreachable
from docc.frontend.frames import UNBOUND, Frame, Join, Lent
from docc.frontend.liveness import Liveness
from docc.frontend.loops import Loops, Walk
from docc.library.values import Generator, Value


@functools.lru_cache(maxsize=512)
def yields(node: ast.AST) -> bool:
    def in_scope(part: ast.AST) -> bool:
        if isinstance(part, ast.FunctionDef | ast.Lambda) and part is not node:
            return False
        is_yield = isinstance(part, ast.Yield | ast.YieldFrom)
        return is_yield or any(map(in_scope, ast.iter_child_nodes(part)))

    return in_scope(node)


class Generators(Loops):
    #: How many calls are being inlined.
    depth = 0
    #: In a generator's own code, how many clauses are around its consumer.
    _consumer_clauses: int | None = None

    def suspended(self, frame: Frame) -> Generator:
        if frame.liveness.borrowed or not isinstance(frame.definition, ast.FunctionDef):
            raise CompileError("a generator cannot be a lambda, or use `nonlocal`")
        return Generator(frame.definition, frame, None, self.mark(), self.loop_depth)

    def run_generator(self, generator: Generator, walk: Walk) -> None:
        if not isinstance(definition := generator.node, ast.FunctionDef):
            return super().run_generator(generator, walk)
        consumer, frame, depth, clauses = self.frame, generator.frame, self.depth, self.clauses
        outer = self._consumer_clauses
        assigned = [n for n in (*walk.assigned, *consumer.liveness.lent) if n in consumer.variables]
        aliases = {name: f"{name} " for name in assigned if name in walk.live}
        frame.liveness = Liveness(definition.body, tuple(aliases.values()))

        def lend() -> None:
            frame.variables.update({new: consumer.variables[old] for old, new in aliases.items()})
            consumer.variables.update(dict.fromkeys(assigned, UNBOUND))
            consumer.variables.update({old: Lent(frame, new) for old, new in aliases.items()})
            self.frame, self.depth, self._consumer_clauses = frame, depth + 1, len(clauses)

        def take_back() -> None:
            consumer.variables.update({old: frame.variables[new] for old, new in aliases.items()})
            self.frame, self.depth, self._consumer_clauses = consumer, depth, outer

        def deliver(item: Value) -> None:
            own, self.clauses = self.clauses, clauses
            take_back()
            try:
                self.block("next", lambda continued: walk.visit(item, continued), walk.live)
            finally:
                self.clauses = own
                lend()

        def body(returns: Join) -> None:
            frame.returns, frame.deliver = returns, deliver
            self.run(definition.body)
            self.leave(None)
            raise Unreachable

        lend()
        try:
            self.block(f"{definition.name}_done", body, frame.liveness.captured)
        finally:
            take_back()

    def _raise(
        self, exception: type[BaseException], args: list[Value], keywords: dict[str, Value]
    ) -> None:
        if issubclass(exception, StopIteration) and self._consumer_clauses is not None:
            own = self.clauses[: len(self.clauses) - self._consumer_clauses]
            if not any(issubclass(exception, clause.classes) for clause in own):
                outer, self.clauses = self.clauses, self.clauses[len(own) :]
                try:
                    self.fail(RuntimeError, "generator raised StopIteration")
                finally:
                    self.clauses = outer
        super()._raise(exception, args, keywords)

    def evaluate_Yield(self, node: ast.Yield) -> None:
        if self.frame.deliver is None:
            raise CompileError(
                "a program cannot itself be a generator",
                "Fill an array and return it. Helpers that it loops over can yield.",
            )
        own = (clause for clause in self.clauses if clause.frame is self.frame)
        if any(issubclass(GeneratorExit, clause.classes) for clause in own):
            raise CompileError(
                "a clause around `yield` cannot catch GeneratorExit", "Write `except Exception`."
            )
        self.frame.deliver(node.value and self.evaluate(node.value))

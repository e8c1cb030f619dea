"""`try`. Within one, a check that a clause would catch becomes a jump to that clause."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from docc.errors import CompileError, Limitation
from docc.frontend.frames import UNBOUND, Frame, Join
from docc.frontend.statements import Statements
from docc.library.values import Refused, Value
from docc.sdfg import ops
from docc.sdfg.expr import Expr
from docc.sdfg.nodes import Item

Classes = tuple[type[BaseException], ...]
#: They come from the runtime, and not from a check.
_NEVER_CAUGHT = (KeyboardInterrupt, MemoryError, RecursionError)


@dataclass(frozen=True)
class Clause:
    classes: Classes
    frame: Frame
    join: Join


class Handlers(Statements):
    #: Those around the current point, in all frames, in the order in which they are tried.
    clauses: tuple[Clause, ...] = ()

    def execute_Try(self, node: ast.Try) -> None:
        if node.finalbody:
            raise CompileError("`finally` is not supported", "Put the `try` in the caller.")
        liveness, outer = self.frame.liveness, self.clauses

        def attempt(done: Join, handlers: Sequence[ast.ExceptHandler], *own: Clause) -> NoReturn:
            if not handlers:
                self.clauses = (*own, *outer)
                try:
                    self.run(node.body)
                finally:
                    self.clauses = outer
                self.run(node.orelse)
                self.jump(done)
            *earlier, last = handlers
            classes = self._classes(last)
            self.block(
                "caught",
                lambda join: attempt(done, earlier, Clause(classes, self.frame, join), *own),
                liveness.at_handler[last],
            )
            if last.name:
                reason = "an exception that has been caught cannot be used; leave out `as`"
                self.frame.variables[last.name] = Refused(reason)
            self.run(last.body)
            if last.name:
                self.frame.variables[last.name] = UNBOUND
            self.jump(done)

        self.block("tried", lambda done: attempt(done, node.handlers), liveness.after[node])

    def _classes(self, handler: ast.ExceptHandler) -> Classes:
        if handler.type is None:
            return (BaseException,)
        with self.at(handler.type):
            named = self.evaluate(handler.type)
            classes = named if isinstance(named, tuple) else (named,)
            if not all(isinstance(c, type) and issubclass(c, BaseException) for c in classes):
                raise CompileError("`except` takes an exception class, or a tuple of them")
            if found := next((kind for kind in classes if kind in _NEVER_CAUGHT), None):
                raise CompileError(
                    f"compiled code cannot catch {found.__name__}", "Catch it in the caller."
                )
            return classes

    def _clause_for(self, exception: type[BaseException], message: str = "") -> Clause | None:
        if isinstance(message, Limitation) or exception is CompileError:
            return None
        return next((c for c in self.clauses if issubclass(exception, c.classes)), None)

    def raise_unless(
        self, condition: Expr, exception: type[BaseException], message: str, *values: Item
    ) -> None:
        if clause := self._clause_for(exception, message):
            self._jump_if(ops.negate(condition), clause)
        else:
            super().raise_unless(condition, exception, message, *values)

    def _jump_if(self, condition: Expr, clause: Clause) -> None:
        self.branch(condition, lambda: self.jump(clause.join, None, clause.frame), lambda: None)

    def _raise(
        self, exception: type[BaseException], args: list[Value], keywords: dict[str, Value]
    ) -> None:
        if clause := self._clause_for(exception):
            self.jump(clause.join, None, clause.frame)
        super()._raise(exception, args, keywords)

    def caught_classes(self) -> list[Classes]:
        return [clause.classes for clause in self.clauses]

    def handle(self, number: Expr) -> None:
        for place, clause in enumerate(self.clauses, 1):
            self._jump_if(ops.equal(number, place), clause)

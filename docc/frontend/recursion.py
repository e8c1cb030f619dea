"""Calling and parsing the procedures that recursive functions become."""

from __future__ import annotations

from collections.abc import Hashable
from contextlib import suppress
from types import FunctionType

from docc.errors import CompileError, NeedsSpecialisation
from docc.frontend.builder import Restart, Unreachable
from docc.frontend.definitions import Definition
from docc.frontend.finishing import finished
from docc.frontend.frames import Closure
from docc.frontend.interpreter import Interpreter
from docc.frontend.procedures import Flattening, Leaf, Procedures, pattern_of, receive
from docc.library import arrays, boundary
from docc.library.values import NdArray, Value, lift
from docc.runtime.reflection import is_library
from docc.sdfg import StructuredSDFG
from docc.sdfg.expr import Expr, Var
from docc.sdfg.nodes import Call, Pack, Parameter, Return
from docc.sdfg.types import BOOL

_MAX_PROCEDURES = 48
_MAX_RESULT_CHANGES = 12
_TOO_DEEP = "maximum recursion depth exceeded"


class Recursion(Interpreter):
    procedures: Procedures
    #: The calls that are being inlined: each function, with its arguments.
    active: tuple[tuple[Definition, dict[str, Value], Value], ...] = ()

    def enter(
        self, callee: Closure | FunctionType, definition: Definition, arguments: dict[str, Value]
    ) -> Value:
        if ("recursive", definition) in self.decisions:
            return self._call_procedure(callee, definition, arguments)
        earlier = [call[1:] for call in self.active if call[0] is definition]
        if earlier and not (isinstance(callee, FunctionType) and is_library(callee)):
            # Recursion that takes a tuple or a rank apart ends by itself, and is inlined.
            if pattern_of((arguments, callee)) in map(pattern_of, earlier):
                self.decisions["recursive", definition] = True
                raise Restart
        outer, self.active = self.active, (*self.active, (definition, arguments, callee))
        try:
            return super().enter(callee, definition, arguments)
        finally:
            self.active = outer

    def _call_procedure(
        self, callee: Closure | FunctionType, definition: Definition, arguments: dict[str, Value]
    ) -> Value:
        if self.clauses:
            raise CompileError(
                "a recursive function cannot be called within `try`", "Put the `try` in the caller."
            )
        given = Flattening()
        given.copy((callee, arguments))
        given.copy(tuple(self.captures.values()), keeps_constants=True)
        general = definition, tuple(given.pattern)
        fixed = {
            place: self._constant_leaf(given.leaves[place])
            for place in sorted(self.decisions.get(("constants", general), ()))
        }
        key = general, tuple(fixed.items())
        if key not in self.procedures.names:
            try:
                self._parse_procedure(key, callee, definition, arguments, fixed)
            except NeedsSpecialisation as need:
                self.decisions["constants", general] = {*fixed, *map(int, need.modes)}
                raise Restart from None
        passed = [leaf for place, leaf in enumerate(given.leaves) if place not in fixed]
        return self._emit_call(key, passed)

    def _constant_leaf(self, leaf: Value) -> Expr:
        value: Expr = lift(self.constant(leaf, "this argument of a recursive function"))
        return value

    def _emit_call(self, key: Hashable, passed: list[Leaf]) -> Value:
        results: list[Var | Parameter] = []

        def result(model: Leaf, name: str) -> Leaf:
            received, value = receive(self, model, name)
            results.append(received)
            return value

        known = self.decisions.get(("results", key))
        value = Flattening(result).copy(known[-1]) if known else None
        changed = tuple(leaf.storage.array for leaf in passed if isinstance(leaf, NdArray))
        returned = sum(isinstance(received, Parameter) for received in results)
        if returned > 1 and not changed:
            # Results count as overlapping each other only where they may view the same argument.
            passed = [*passed, arrays.allocate(self, (), BOOL)]
        items = tuple(boundary.to_item(self, leaf) for leaf in passed)
        name = self.procedures.names[key]
        self.emit(Call(name, items, tuple(results), changed, returned > 0, is_procedure=True))
        if not known:  # No path through it is known to return.
            self.fail(RecursionError, _TOO_DEEP)
        return value

    def _parse_procedure(
        self,
        key: Hashable,
        callee: Closure | FunctionType,
        definition: Definition,
        arguments: dict[str, Value],
        fixed: dict[int, Expr],
    ) -> None:
        title = getattr(definition, "name", "lambda")
        if len(self.procedures.names) == _MAX_PROCEDURES:
            raise CompileError(
                f"{title}() calls itself with ever new types, or constants, as arguments",
                "Give each argument one type, or write a loop.",
            )
        name = self.procedures.names[key] = f"{title}_{len(self.procedures.names)}"
        b = Recursion(False, self.decisions)
        b.options, b.procedures, b.given_names = self.options, self.procedures, {}
        b.position, b.site, b.frame = self.position, (key,), self.frame
        parameters: list[Var | Parameter] = []

        def parameter(model: Leaf, hint: str) -> Leaf:
            place = len(inputs.leaves) - 1
            if place in fixed:
                return fixed[place]
            received, value = receive(b, model, hint)
            parameters.append(received)
            if isinstance(received, Var):
                b.labels[received] = str(place)
            return value

        inputs = Flattening(parameter)
        callee, arguments = inputs.copy((callee, arguments))
        captured = inputs.copy(tuple(self.captures.values()), "captured", keeps_constants=True)
        b.captures = dict(zip(self.captures, captured, strict=True))
        with suppress(Unreachable):
            b._return_from_procedure(
                key, title, Interpreter.enter(b, callee, definition, arguments)
            )
        empty = StructuredSDFG(name, tuple(parameters), (), position=self.position)
        self.procedures.finished.append(finished(b, empty))
        self.procedures.notes += b.notes

    def _return_from_procedure(self, key: Hashable, title: str, value: Value) -> None:
        """The calls were parsed with a guess at the result; start again until that is right."""
        outputs = Flattening()
        model = outputs.copy(value)
        if outputs.has_closures:
            raise CompileError(f"the recursive function {title}() cannot return a function")
        guesses = self.decisions.setdefault(("results", key), [])
        if not guesses or pattern_of(guesses[-1]) != pattern_of(model):
            if len(guesses) == _MAX_RESULT_CHANGES:
                raise CompileError(
                    f"the type of the result of {title}() changes with the depth of the recursion",
                    "Return the same kind of value from every call.",
                )
            guesses.append(model)
            raise Restart
        items = tuple(boundary.to_item(self, leaf) for leaf in outputs.leaves)
        self.emit(Return(Pack("tuple", items)))

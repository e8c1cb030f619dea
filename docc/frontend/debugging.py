"""The debug operations. They become host calls and checks, which every target has."""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from docc import callbacks, host_plans
from docc.debug_operations import device_assert, device_print, static_assert, static_print
from docc.errors import CompileError, NeedsSpecialisation
from docc.frontend.builder import RUN_TIME_VALUES
from docc.frontend.flow import Header
from docc.frontend.frames import Closure, Frame, Join, Lent, Variant
from docc.frontend.generators import Generators
from docc.frontend.notes import Dropped, Failed, Printed
from docc.library import host
from docc.library.conversions import literal
from docc.library.table import Entry
from docc.library.values import (
    Generator,
    Instance,
    ListValue,
    Method,
    NdArray,
    RangeValue,
    Value,
    describe,
)
from docc.runtime.signature import BY_VALUE
from docc.sdfg import nodes as n
from docc.sdfg.effects import body_effects, inputs, rebound, views_of
from docc.sdfg.expr import Const, Expr, Var
from docc.sdfg.traverse import walk
from docc.sdfg.types import HANDLE, Array

_AT_RUN_TIME = (print, device_print, device_assert)


class Debugging(Generators):
    #: The variables for the numbers from outside the arguments that are passed at run time.
    changing_captures: Collection[Var] = ()

    def debug_operation(self, function: Value) -> Entry | None:
        return next((entry for known, entry in _OPERATIONS if known is function), None)

    def loop(
        self,
        header: Header | None,
        assigned: Sequence[str],
        live: Collection[str],
        body: Callable[[Join], None],
        independent: bool = False,
    ) -> None:
        before = len(self.notes)

        def noted_afresh(continued: Join) -> None:
            del self.notes[before:]  # They were made with types that turned out too narrow.
            body(continued)

        super().loop(header, assigned, live, noted_afresh, independent)

    def complete_call(self, function: Value, node: ast.Call) -> Value:
        """The arguments of a dropped operation go with it, unless they change something."""
        complete = partial(super().complete_call, function, node)
        if self.options.debug or not any(function is known for known in _AT_RUN_TIME):
            return complete()
        state, mark, precondition = self._state(), self.mark(), self.precondition
        region = self.region(complete, self.scope, always_runs=True)
        if region.end and self._is_idle(region.nodes, mark):
            variables = region.end.variables
            untouched = all(variables[name] is old for name, old in self.frame.variables.items())
            untouched = untouched and self.followed.are_as(region.end.contents)
            if untouched and list(map(id, state)) == list(map(id, self._state())):
                self.precondition = precondition
                return None
        self.nodes += [] if region.end else region.nodes
        return self._continue_with(region)

    def _state(self) -> list[object]:
        """All that code can reach and change without emitting a node."""
        found: dict[int, object] = {}
        state: list[object] = []
        waiting: list[Value] = [self.frame, *self.captures.values()]
        while waiting:
            state.append(value := waiting.pop())
            if id(value) not in found:
                found[id(value)] = value
                waiting += _changeable_parts(value)
        return state

    def _is_idle(self, nodes: Sequence[n.Node], mark: int) -> bool:
        """Whether some nodes change nothing that was there before them."""
        inside, done = list(walk(nodes)), body_effects(nodes)
        shared = {name for name in done.mentions if self.names.serials[name.name] < mark}
        views = [pair for node in inside for pair in _views_made(node)]
        while found := {view for view, base in views if base in shared} - shared:
            shared |= found
        return (
            not self.clauses  # What they raise would be caught.
            and shared.isdisjoint(done.writes)
            and all(self.names.serials[array.name] >= mark for array in done.rebinds)
            and all(_is_pure(node) for node in inside if isinstance(node, n.Call))
        )

    def _drop(self, operation: str) -> None:
        if not self.frame.hidden:
            self.notes.append(Dropped(self.position, operation))

    def _builtin_print(
        self,
        *values: Value,
        sep: Value = None,
        end: Value = None,
        file: Value = None,
        flush: Value = None,
    ) -> None:
        if not self.options.debug:
            self._drop("print")
        elif file is None or file is sys.stdout:
            self._show(print, values, sep=sep, end=end, flush=flush)
        elif file is sys.stderr:
            self._show(callbacks.print_to_stderr, values, sep=sep, end=end, flush=flush)
        else:
            raise CompileError("compiled code can print only to sys.stdout and sys.stderr")

    def _device_print(self, *values: Value, sep: Value = None, end: Value = None) -> None:
        if self.options.debug:
            self._show(print, values, sep=sep, end=end)

    def _show(self, routine: Callable[..., None], values: Sequence[Value], **named: Value) -> None:
        given = {name: value for name, value in named.items() if value is not None}
        host.call(self, routine, values, given, [])

    def execute_Assert(self, node: ast.Assert) -> None:
        if not self.options.debug:
            self._drop("assert")
        elif node.msg is None or isinstance(node.msg, ast.Constant):
            self._assert(
                self.condition(node.test), self.evaluate_all([node.msg] if node.msg else [])
            )
        else:
            fail = partial(self._fail_with, node.msg)
            self.branch(self.condition(node.test), lambda: None, fail)

    def _fail_with(self, message: ast.expr) -> None:
        self._raise(AssertionError, [self.evaluate(message)], {})

    def _device_assert(self, test: Value, message: Value = None) -> None:
        if self.options.debug:
            holds = self.truth(self.call(np.all, test) if isinstance(test, NdArray) else test)
            self._assert(holds, [] if message is None else [message])

    def _assert(self, holds: Expr, args: list[Value]) -> None:
        holds = self.simplify(holds)
        if isinstance(holds, Const) or not all(isinstance(arg, str) and arg for arg in args):
            self.branch(holds, lambda: None, lambda: self._raise(AssertionError, args, {}))
        else:  # Passes can take a plain check out of a loop, which then stays parallel.
            self.raise_unless(holds, AssertionError, literal("".join(args)))

    def _static_print(self, *values: Value, **keywords: Value) -> None:
        if (known := self._known("static_print", (values, keywords))) is not None:
            self.notes.append(Printed(self.position, partial(static_print, *known[0], **known[1])))

    def _static_assert(self, test: Value, message: Value = None) -> None:
        if (known := self._known("static_assert", (test, message))) is not None:
            try:
                static_assert(*known)
            except AssertionError as error:
                source = self.position.source_line().strip()
                error.add_note(f"raised while compiling {self.position}\n    {source}")
                self.notes.append(Failed(self.position, error.with_traceback(None)))

    def _known(self, operation: str, values: tuple[Value, ...]) -> Any:
        """The Python objects for some values; None, and a failure noted, if they are not known."""
        unknown = next(_run_time_parts(values), None)
        if unknown is None:
            return self.constant(values, f"an argument of {operation}")
        sources = self._sources(unknown) if isinstance(unknown, Expr) else ()
        if sources and all(source in self.changing_captures for source in sources):
            raise NeedsSpecialisation({self.labels[source]: BY_VALUE for source in sources})
        error = CompileError(
            f"{operation} takes compile-time values, but is given {describe(unknown)} "
            "that is known only at run time",
            "Annotate a scalar parameter of the program that Python calls with docc.ConstExpr "
            f"to build its value in, or use {operation.replace('static', 'device')}.",
            self.position,
        )
        self.notes.append(Failed(self.position, error))
        return None


_OPERATIONS = [
    (function, Entry("primitive", implementation, ()))
    for function, implementation in (
        (print, Debugging._builtin_print),
        (device_print, Debugging._device_print),
        (device_assert, Debugging._device_assert),
        (static_print, Debugging._static_print),
        (static_assert, Debugging._static_assert),
    )
]


def _parts(value: Value) -> Sequence[Value]:
    match value:
        case tuple():
            return value
        case ListValue():
            return value.items
        case dict():
            return [*value.keys(), *value.values()]
        case slice() | RangeValue():
            return value.start, value.stop, value.step
    return ()


def _run_time_parts(value: Value) -> Iterator[Value]:
    if isinstance(value, RUN_TIME_VALUES) and not isinstance(value, Const):
        yield value
    for part in _parts(value):
        yield from _run_time_parts(part)


def _changeable_parts(value: Value) -> Sequence[Value]:
    match value:
        case Frame():
            return [*value.variables.values(), value.enclosing]
        case Lent():
            return [value.frame]
        case Closure():
            return [value.frame, value.defaults, value.keyword_defaults]
        case Instance():
            return [value.attributes]
        case Variant():
            return [value.alternatives]
        case Method():
            return [value.function, value.receiver]
        case Generator():
            return [value.consumed]
        case NdArray():
            return [value.shape]
    return _parts(value)


def _views_made(node: n.Node) -> list[tuple[Array, Array]]:
    """The arrays that a node points into others, each with that other."""
    if isinstance(node, n.Bind):
        return [(binding.target, binding.origin.array) for binding in node.bindings]
    if isinstance(node, n.Call) and node.returns_views:
        return [(made, base.element.array) for made in rebound(node) for base in views_of(node)]
    return []


def _is_pure(call: n.Call) -> bool:
    """Whether a call only computes. One that draws random numbers moves its generator on."""
    if call.is_procedure or any(expr.type is HANDLE for expr in inputs(call)):
        return False
    routine = host_plans.parse(call.function).routine
    return routine.startswith(("numpy", "scipy", ".")) and "random" not in routine

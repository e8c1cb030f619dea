"""Calls: to the library's table, and to Python functions, which are inlined."""

from __future__ import annotations

import ast
import functools
import inspect
from types import FunctionType
from typing import Any

from docc.errors import CompileError
from docc.frontend.builder import Unreachable
from docc.frontend.definitions import Definition, definition_of
from docc.frontend.frames import UNBOUND, Closure, Frame, Join, Refused, Variant
from docc.frontend.liveness import Liveness, assigned_names
from docc.frontend.statements import Statements
from docc.library import table
from docc.library.conversions import literal
from docc.library.values import Instance, Method, NdArray, Value, describe, lift, python_type
from docc.runtime.signature import is_library, python_function
from docc.sdfg.expr import Expr

_MAX_INLINING_DEPTH = 24


def parameters_of(definition: Definition) -> list[inspect.Parameter]:
    arguments, kinds = definition.args, inspect.Parameter
    groups = [
        (arguments.posonlyargs, kinds.POSITIONAL_ONLY),
        (arguments.args, kinds.POSITIONAL_OR_KEYWORD),
        (filter(None, [arguments.vararg]), kinds.VAR_POSITIONAL),
        (arguments.kwonlyargs, kinds.KEYWORD_ONLY),
        (filter(None, [arguments.kwarg]), kinds.VAR_KEYWORD),
    ]
    return [inspect.Parameter(name.arg, kind) for names, kind in groups for name in names]


@functools.lru_cache(maxsize=512)
def _analysed(definition: Definition) -> tuple[list[ast.stmt], Liveness, list[str]]:
    """The statements of a function, their liveness and its local variables."""
    if isinstance(definition, ast.Lambda):
        body: list[ast.stmt] = [ast.copy_location(ast.Return(definition.body), definition.body)]
    else:
        body = definition.body
    return body, Liveness(body), assigned_names(body)


def new_frame(function: FunctionType, definition: Definition, arguments: dict[str, Value]) -> Frame:
    _, liveness, local_names = _analysed(definition)
    variables = {**dict.fromkeys(local_names, UNBOUND), **arguments}
    return Frame(function, definition, liveness, variables, hidden=is_library(function))


class Interpreter(Statements):
    depth = 0

    def call(self, function: Value, /, *args: Value, **keywords: Value) -> Value:
        args, keywords = lift(args), {name: lift(value) for name, value in keywords.items()}
        function = python_function(function)
        if isinstance(function, Variant):
            return self.for_each_kind([function], lambda one: self.call(one, *args, **keywords))
        if isinstance(function, Method):
            return self.call(function.function, function.receiver, *args, **keywords)
        if entry := table.lookup(function):
            return self._call_entry(entry, function, args, keywords)
        if isinstance(function, Closure):
            return self._inline(function, args, keywords)
        if isinstance(function, FunctionType) and (
            not is_library(function) or function.__module__.startswith("docc.")
        ):
            return self._inline(function, args, keywords)
        if isinstance(function, Instance):
            return self._call_instance(function, args, keywords)
        if (
            isinstance(function, type)
            and issubclass(function, tuple)
            and hasattr(function, "_fields")
        ):
            return lift(function(*args, **keywords))
        if function is None or isinstance(function, Expr | NdArray):
            self.fail(TypeError, f"'{python_type(function).__name__}' object is not callable")
        raise CompileError(
            f"{describe(function)}() is not supported",
            "docs/supported.md lists what is. Call it outside the compiled function and pass its result.",
        )

    def _call_entry(
        self, entry: table.Entry, key: Any, args: tuple[Value, ...], keywords: dict[str, Value]
    ) -> Value:
        name = key.name if isinstance(key, table.Member) else describe(key)

        def apply(*values: Value) -> Value:
            for value in values:
                if isinstance(value, Refused):
                    raise CompileError(value.reason)
            named = dict(zip(keywords, values[len(args) :], strict=True))
            return entry.apply(self, name, values[: len(args)], named)

        return self.for_each_kind([*args, *keywords.values()], apply)

    def _call_instance(
        self, instance: Instance, args: tuple[Value, ...], keywords: dict[str, Value]
    ) -> Value:
        if instance.python_type is functools.partial:
            held = instance.attributes
            return self.call(held["func"], *held["args"], *args, **{**held["keywords"], **keywords})
        return self.call(self.attribute(instance, "__call__"), *args, **keywords)

    def _defaults(self, function: FunctionType, name: str) -> Value:
        if is_library(function):
            value = getattr(function, name)
            return (
                {k: lift(v) for k, v in value.items()} if isinstance(value, dict) else lift(value)
            )
        return self.captures.get((id(function), name))

    def _inline(
        self, callee: Closure | FunctionType, args: tuple[Value, ...], keywords: dict[str, Value]
    ) -> Value:
        if isinstance(callee, Closure):
            function, definition = callee.frame.function, callee.definition
            defaults, keyword_defaults = callee.defaults, callee.keyword_defaults
        else:
            function, definition = callee, definition_of(callee)
            defaults = self._defaults(callee, "__defaults__") or ()
            keyword_defaults = self._defaults(callee, "__kwdefaults__") or {}
        name = getattr(definition, "name", "lambda")
        if self.depth >= _MAX_INLINING_DEPTH:
            raise CompileError(
                f"{name}() is recursive, which is not supported", "Write it as a loop."
            )
        arguments = self._bind(name, definition, defaults, keyword_defaults, args, keywords)
        caller, frame = self.frame, new_frame(function, definition, arguments)
        frame.enclosing = callee.frame if isinstance(callee, Closure) else None

        def body(returns: Join) -> None:
            frame.returns = returns
            self.run_frame()

        self.frame, self.depth = frame, self.depth + 1
        try:
            return self.block(f"{name}_done", body, frame.liveness.captured)
        finally:
            self.frame, self.depth = caller, self.depth - 1

    def run_frame(self) -> None:
        """Interpret the current frame's function. All its paths end in `Unreachable`."""
        self.run(_analysed(self.frame.definition)[0])
        self.leave(None)
        raise Unreachable

    def _bind(
        self,
        name: str,
        definition: Definition,
        defaults: tuple[Value, ...],
        keyword_defaults: dict[str, Value],
        args: tuple[Value, ...],
        keywords: dict[str, Value],
    ) -> dict[str, Value]:
        positional = [a.arg for a in (*definition.args.posonlyargs, *definition.args.args)]
        given = dict(zip(reversed(positional), reversed(defaults), strict=False)) | keyword_defaults
        parameters = [
            p.replace(default=given.get(p.name, p.empty)) for p in parameters_of(definition)
        ]
        try:
            bound = inspect.Signature(parameters).bind(*args, **keywords)
        except TypeError as error:
            self.fail(TypeError, literal(f"{name}() {error}"))
        bound.apply_defaults()
        return dict(bound.arguments)

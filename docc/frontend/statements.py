"""Python statements."""

from __future__ import annotations

import ast
import importlib
import operator
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from types import ModuleType
from typing import TypeGuard

import numpy as np

from docc import callbacks
from docc.errors import CompileError
from docc.frontend.builder import Unreachable
from docc.frontend.containers import nested, substituted
from docc.frontend.expressions import Expressions, operator_for
from docc.frontend.frames import UNBOUND, Variant
from docc.frontend.notes import Typed, type_text
from docc.library import boundary, host, iterables, objects
from docc.library.context import each
from docc.library.conversions import literal
from docc.library.table import method
from docc.library.values import ListValue, NdArray, Text, Value, python_type
from docc.runtime.reflection import is_library
from docc.sdfg import ops
from docc.sdfg.expr import Expr, Var, const
from docc.sdfg.names import TEMPORARY, stem_of
from docc.sdfg.nodes import Return


def _library_module(name: str) -> ModuleType:
    """Only what is fixed can be imported: a change to anything else would go unnoticed."""
    if name.partition(".")[0] in {*sys.stdlib_module_names, "numpy", "scipy", "docc"}:
        with suppress(ImportError):
            if is_library(module := importlib.import_module(name)):
                return module
    raise CompileError(
        f"{name!r} cannot be imported in compiled code", "Import it at the top of the file."
    )


def _is_c_string(value: Value) -> TypeGuard[str]:
    """An error record holds its message as UTF-8 that ends at the first zero."""
    return isinstance(value, str) and not re.search("[\0\ud800-\udfff]", value)


class Statements(Expressions):
    #: The user's name for each temporary that was assigned to one.
    given_names: dict[str, str]

    def run(self, body: Sequence[ast.stmt]) -> None:
        for node in body:
            with self.at(node):
                getattr(self, f"execute_{type(node).__name__}", self.refuse)(node)

    def execute_Pass(self, node: ast.Pass) -> None:
        pass

    def execute_Nonlocal(self, node: ast.Nonlocal) -> None:
        if not self.frame.enclosing:
            raise CompileError(
                "`nonlocal` cannot assign a variable from outside the compiled function",
                "Return the new value, or keep it in an array and write to that.",
            )

    def execute_Expr(self, node: ast.Expr) -> None:
        self.evaluate(node.value)

    def execute_FunctionDef(self, node: ast.FunctionDef) -> None:
        decorators = [self.evaluate(decorator) for decorator in node.decorator_list]
        function = self.evaluate_Lambda(node)
        for decorator in reversed(decorators):
            function = self.call(decorator, function)
        self.frame.variables[node.name] = function

    def execute_Assign(self, node: ast.Assign) -> None:
        names_it = all(isinstance(target, ast.Name) for target in node.targets)
        value = self.evaluate(node.value, may_be_opaque=names_it)
        for target in node.targets:
            self.assign(target, value)

    def execute_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.assign(node.target, self.evaluate(node.value))

    def execute_AugAssign(self, node: ast.AugAssign) -> None:
        update = getattr(operator, f"i{operator_for(node.op).__name__.rstrip('_')}")
        target = node.target
        if isinstance(target, ast.Subscript):
            container, index = self.evaluate(target.value), self.evaluate(target.slice)
            old = self.call(operator.getitem, container, index)
            new = self.call(update, old, self.evaluate(node.value))
            self.call(operator.setitem, container, index, new)
            return
        if isinstance(target, ast.Attribute):
            owner = self.evaluate(target.value)
            old = self.for_each_kind([owner], lambda one: self.attribute(one, target.attr))
            self.assign_attribute(
                owner, target.attr, self.call(update, old, self.evaluate(node.value))
            )
            return
        self.assign(target, self.call(update, self.evaluate(target), self.evaluate(node.value)))

    def execute_Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if isinstance(target, ast.Subscript):
                container = self.evaluate(target.value)
                if isinstance(target.slice, ast.Slice):
                    if target.slice.step or python_type(container) is not list:
                        self.refuse(node)
                    self.call(operator.setitem, container, self.evaluate(target.slice), ())
                    continue
                if (kind := python_type(container)) in (list, dict):
                    self.call(method("pop", kind), container, self.evaluate(target.slice))
                    continue
                if delete := objects.special(self, container, "__delitem__"):
                    self.call(delete, self.evaluate(target.slice))
                    continue
            if not isinstance(target, ast.Name):
                self.refuse(node)
            self.evaluate(target)
            self.frame.variables[target.id] = UNBOUND

    def assign(self, target: ast.expr, value: Value) -> None:
        with self.at(target):
            match target:
                case ast.Name():
                    self._note_type(target.id, value)
                    self.frame.variables[target.id] = self._named(self.adopted(value), target.id)
                case ast.Subscript():
                    container, index = self.evaluate(target.value), self.evaluate(target.slice)
                    self.call(operator.setitem, container, index, value)
                case ast.Tuple() | ast.List():
                    unpack = partial(self._unpack, target.elts)
                    plain = isinstance(value, tuple | ListValue)
                    parts = unpack(value) if plain else self.for_each_kind([value], unpack)
                    for element, part in zip(target.elts, parts, strict=True):
                        self.assign(
                            element.value if isinstance(element, ast.Starred) else element, part
                        )
                case ast.Attribute():
                    self.assign_attribute(self.evaluate(target.value), target.attr, value)
                case _:
                    self.refuse(target)

    def _named(self, value: Value, name: str) -> Value:
        """Let the generated code call a value by the user's name."""
        # Ints and conditions stay expressions, which range facts can see through.
        if isinstance(value, Expr) and value.args and value.type.kind in "fc":
            return self.define(value, name)
        held = value.storage.array if isinstance(value, NdArray) and value.whole else value
        if isinstance(value, Var | NdArray) and stem_of(getattr(held, "name", "")) == TEMPORARY:
            self.given_names.setdefault(held.name, name)
        return value

    def _unpack(self, targets: Sequence[ast.expr], value: Value) -> tuple[Value, ...]:
        stars = [place for place, target in enumerate(targets) if isinstance(target, ast.Starred)]
        if objects.is_lazy(self, value):
            value = self.call(list, value)
        if not stars:
            items = iterables.items(self, value)
            message = f"cannot unpack {{}} values into {len(targets)} targets"
            self.check(ops.equal(items.length, len(targets)), ValueError, message, items.length)
            return tuple(items.item(const(place)) for place in range(len(targets)))
        values = self.sequence(value)
        start, stop = stars[0], len(values) - (len(targets) - stars[0] - 1)
        if stop < start:
            self.fail(ValueError, "not enough values to unpack")
        return (*values[:start], ListValue(values[start:stop], self.epoch), *values[stop:])

    def execute_Return(self, node: ast.Return) -> None:
        result = node.value and self.evaluate(node.value, may_be_opaque=True)
        self._note_type("", result)
        self.leave(result)

    def _note_type(self, name: str, value: Value) -> None:
        if not (self.frame.hidden or name.endswith(" ")):
            self.notes.append(Typed(self.position, name, type_text(value)))

    def leave(self, result: Value) -> None:
        if self.frame.returns:
            self.jump(self.frame.returns, result)

        def hand_over(value: Value) -> None:
            value = self.by_address(value)
            if first := next((part for part in nested(value) if isinstance(part, Variant)), None):
                self.for_each_kind(
                    [first],
                    lambda one: hand_over(substituted(value, lambda v: one if v is first else v)),
                )
            self.emit(Return(boundary.to_item(self, value)))
            raise Unreachable

        self.settle_outside()
        self.for_each_kind([result], hand_over)

    def execute_Raise(self, node: ast.Raise) -> None:
        if node.exc is None or (node.cause and self.evaluate(node.cause) is not None):
            self.refuse(node)
        made = node.exc if isinstance(node.exc, ast.Call) else ast.Call(node.exc, [], [])
        exception = self.evaluate(made.func)
        if not (isinstance(exception, type) and issubclass(exception, BaseException)) or not all(
            keyword.arg for keyword in made.keywords
        ):
            raise CompileError(
                "only an exception class can be raised", 'Write raise ValueError("...").'
            )
        args = self.evaluate_all(made.args)
        keywords = {str(keyword.arg): self.evaluate(keyword.value) for keyword in made.keywords}
        self._raise(exception, args, keywords)

    def _raise(
        self, exception: type[BaseException], args: list[Value], keywords: dict[str, Value]
    ) -> None:
        def throw(*values: Value) -> None:
            given, named = (
                values[: len(args)],
                dict(zip(keywords, values[len(args) :], strict=True)),
            )
            message = given[0] if len(given) == len(values) == 1 else None
            if isinstance(message, Text):
                template, *parts = (
                    message.args
                    if message.function is callbacks.formatted and _is_c_string(message.args[0])
                    else ("{}", message)
                )
                self.fail(exception, template, *each(self, boundary.to_item, parts))
            if _is_c_string(message) and message:
                self.fail(exception, literal(message))
            if values:
                place = str(self.position)
                self.settle_before_raising()
                host.call(self, callbacks.raise_at, [place, exception, *given], named, [])
            self.fail(exception, "")

        self.for_each_kind([*args, *keywords.values()], throw)

    def execute_With(self, node: ast.With) -> None:
        """Compiled code issues no floating-point warnings, so silencing them does nothing."""
        for item in node.items:
            call = item.context_expr
            if not isinstance(call, ast.Call) or call.args or item.optional_vars:
                self.refuse(node)
            if self.evaluate(call.func) is not np.errstate:
                self.refuse(node)
            for keyword in call.keywords:
                if self.evaluate(keyword.value) not in ("ignore", "warn", None):
                    raise CompileError(
                        "np.errstate can only ignore or warn in compiled code",
                        "Test the result with np.isfinite, and raise.",
                    )
        self.run(node.body)

    def execute_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            module, package = _library_module(alias.name), alias.name.partition(".")[0]
            value = module if alias.asname else _library_module(package)
            self.frame.variables[alias.asname or package] = value

    def execute_ImportFrom(self, node: ast.ImportFrom) -> None:
        path = "." * node.level + (node.module or "")
        module = _library_module(path)
        for alias in node.names:
            if not hasattr(module, alias.name):
                _library_module(f"{path}.{alias.name}")
            self.frame.variables[alias.asname or alias.name] = self.attribute(module, alias.name)

    def execute_If(self, node: ast.If) -> None:
        test, live = self.condition(node.test), self.frame.liveness.after[node]
        self.branch(test, lambda: self.run(node.body), lambda: self.run(node.orelse), live)

"""Calls: to the library's table, and to Python functions, which are inlined."""

from __future__ import annotations

import ast
import enum
import functools
import inspect
import operator
from types import FunctionType
from typing import Any

import numpy as np

from docc.errors import CompileError
from docc.frontend.builder import Restart, Unreachable
from docc.frontend.definitions import Definition, definition_of
from docc.frontend.frames import UNBOUND, Closure, Frame, Join, Lent, Variant
from docc.frontend.generators import yields
from docc.frontend.limits import MAX_INLINING_DEPTH
from docc.frontend.liveness import Liveness, assigned_names
from docc.frontend.nan_checks import NanChecks
from docc.frontend.outside import Appendable
from docc.library import growing, iterables, lists, objects, operators, records, rows, table
from docc.library.conversions import literal
from docc.library.ragged import JOINERS
from docc.library.values import (
    Generator,
    GrowingList,
    Instance,
    ListValue,
    Method,
    NdArray,
    RangeValue,
    Refused,
    Value,
    describe,
    lift,
    python_type,
)
from docc.runtime.reflection import is_library, python_function
from docc.sdfg import ops
from docc.sdfg.effects import body_effects
from docc.sdfg.expr import FALSE, Expr
from docc.sdfg.types import FLOAT64, Array

_INSTEAD = {
    "statistics": "Use NumPy's function.",
    "iter": "Loop over the iterable itself, or index it.",
    "poly1d": "Use np.polyval on the coefficients.",
    "nditer": "Loop over np.ndindex(a.shape), or over a.flat.",
}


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


def _takes_arrays(key: Any) -> bool:
    """Whether an entry is NumPy's or SciPy's, and so treats a list as an array."""
    if isinstance(key, table.Member):
        return key.owner is None or key.owner.__module__.startswith(("numpy", "docc"))
    module = getattr(key, "__module__", None) or type(getattr(key, "__self__", key)).__module__
    return module.startswith(("numpy", "scipy"))


def _holds_sequences(value: Value) -> bool:
    has_arrays = isinstance(value, GrowingList) and value.elements
    return rows.holds_rows(value) or bool(has_arrays and value.item_type.form is not np.ndarray)


def _unsupported(function: Value) -> CompileError:
    """The name alone may be that of a supported function, so its package is given too."""
    home = getattr(function, "__module__", None)
    home = home or type(getattr(function, "__self__", function)).__module__
    package = home.lstrip("_").split("._")[0].removesuffix(".lib")
    known = package in ("builtins", "numpy") or not hasattr(function, "__name__")
    name = describe(function) if known else f"{package}.{describe(function)}"
    hint = "docs/supported.md lists what is. Call it in the caller, and pass its result."
    hint = _INSTEAD.get(name) or _INSTEAD.get(package) or hint
    return CompileError(f"{name}() is not supported", hint)


class Interpreter(NanChecks):
    def call(self, function: Value, /, *args: Value, **keywords: Value) -> Value:
        args, keywords = lift(args), {name: lift(value) for name, value in keywords.items()}
        function = python_function(function)
        if isinstance(function, Variant):
            return self.for_each_kind([function], lambda one: self.call(one, *args, **keywords))
        if isinstance(function, Method):
            return self.call(function.function, function.receiver, *args, **keywords)
        entry = function if isinstance(function, table.Entry) else table.lookup(function)
        if entry := entry or self.debug_operation(function):
            return self._call_entry(entry, function, args, keywords)
        if isinstance(function, Closure):
            return self._inline(function, args, keywords)
        if isinstance(function, FunctionType) and (
            not is_library(function) or function.__module__.startswith("docc.")
        ):
            return self._inline(function, args, keywords)
        if isinstance(function, Instance):
            return self._call_instance(function, args, keywords)
        if records.is_record(function):
            return records.construct(self, function, args, keywords)
        if function is super:
            return self._super(*args)
        if isinstance(function, type) and not is_library(function):
            if not isinstance(function, enum.EnumMeta):
                return objects.construct(self, function, args, keywords)
        if isinstance(function, enum.EnumMeta) and len(args) == 1 and not keywords:
            return operators.at_compile_time(self, function, *args)
        if function is None or isinstance(function, Expr | NdArray):
            self.fail(TypeError, f"'{python_type(function).__name__}' object is not callable")
        raise _unsupported(function)

    def _call_entry(
        self, entry: table.Entry, key: Any, args: tuple[Value, ...], keywords: dict[str, Value]
    ) -> Value:
        name = key.name if isinstance(key, table.Member) else describe(key)

        def apply(*values: Value) -> Value:
            if key is operator.is_ and isinstance(values[0], Appendable) and values[-1] is None:
                return FALSE
            for value in values:
                if isinstance(value, Refused):
                    raise CompileError(value.reason)
            if args and _holds_sequences(values[0]) and any(old is key for old, _ in JOINERS):
                values = (self.call(growing.arrays_of_rows, values[0]), *values[1:])
            if args and isinstance(values[0], GrowingList) and values[0].elements:
                if joiner := next((new for old, new in JOINERS if old is key), None):
                    named = dict(zip(keywords, values[len(args) :], strict=True))
                    return joiner.apply(self, name, values[: len(args)], named)
            copies = _takes_arrays(key) and not getattr(entry.implementation, "mutates", ())
            given = lists.as_operand(self, values) if copies else values
            named = dict(zip(keywords, given[len(args) :], strict=True))
            operation = functools.partial(entry.apply, self, name, given[: len(args)], named)
            result = self.watching_for_nan(key, name, given[: len(args)], named, operation)
            is_list = len(values) == 1 and isinstance(values[0], GrowingList)
            if is_list and key in (np.array, np.asarray) and self._is_returned():
                if (result.type, result.rank) != (FLOAT64, 1):
                    return lists.like_an_empty_list(self, result)
            return result

        if key in (operator.getitem, operator.setitem) and args and isinstance(args[0], ListValue):
            # Its items may stay of several kinds, and a copy for each would lose a change.
            return self.for_each_kind(args[1:], functools.partial(apply, args[0]))
        if entry.implementation is lists.append and getattr(args[0], "epoch", None) is self.epoch:
            return apply(*args, *keywords.values())  # The item may stay of several kinds.
        return self.for_each_kind([*args, *keywords.values()], apply)

    def _is_returned(self) -> bool:
        """Whether the expression at hand goes straight to the caller of the compiled function."""
        site = self.site[0]
        while site and isinstance(site[-1], ast.Tuple):
            site = site[0]
        return not self.depth and bool(site) and isinstance(site[-1], ast.Return)

    def prepare_call(self, function: Value, node: ast.Call) -> tuple[Value, list[Value]]:
        """A comprehension of arrays that is stacked at once needs no list of them."""
        first = node.args[0] if node.args else None
        on_rows = next((new for old, new in lists.STACKING if old is function), None)
        if not (on_rows and isinstance(first, ast.ListComp)):
            return function, self.evaluate_all(node.args, may_be_opaque=True)
        if ("rows", self.site) in self.decisions:
            stack = self._stacked(first, may_be_empty=on_rows is function)
            return on_rows, [stack, *self.evaluate_all(node.args[1:])]
        outer, self.stacks_at_once = self.stacks_at_once, True
        try:
            return function, self.evaluate_all(node.args)
        except growing.UnsuitableItemError:
            self.decisions["rows", self.site] = True
            raise Restart from None
        finally:
            self.stacks_at_once = outer

    def _stacked(self, node: ast.ListComp, may_be_empty: bool) -> Value:
        start, mark = len(self.nodes), self.mark()
        generator = self.evaluate_GeneratorExp(node)
        may_be_empty = may_be_empty and not self._assume_items(node, generator)
        stack = self.call(lists.stack_rows, generator, may_be_empty)
        written = body_effects(self.nodes[start:]).writes
        if any(isinstance(n, Array) and self.names.serials[n.name] < mark for n in written):
            raise CompileError(
                "this comprehension of arrays also changes an array, which its items may share",
                "Allocate the result, and fill its rows in a loop.",
            )
        return stack

    def _assume_items(self, node: ast.ListComp, generator: Generator) -> bool:
        """No rows make a vector, and what follows would be compiled for that rank too."""
        clauses = node.generators
        targets = assigned_names(clause.target for clause in clauses)
        for clause in clauses:
            if clause.ifs or not (clause is clauses[0] or self._is_steady(clause.iter, targets)):
                return False
            iterable = generator.first if clause is clauses[0] else self.evaluate(clause.iter)
            if not isinstance(iterable, NdArray | RangeValue):
                return False
            if not self.assume(ops.less(0, iterables.items(self, iterable).length)):
                return False
        return True

    def _is_steady(self, node: ast.expr, targets: list[str]) -> bool:
        """Whether a comprehension's inner iterable is the same each time, and has no effects."""
        if isinstance(node, ast.Call) and not node.keywords:
            steady = all(self._is_steady(part, targets) for part in (node.func, *node.args))
            return steady and self.evaluate(node.func) is range
        return isinstance(node, ast.Constant) or (
            isinstance(node, ast.Name) and node.id not in targets
        )

    def _call_instance(
        self, instance: Instance, args: tuple[Value, ...], keywords: dict[str, Value]
    ) -> Value:
        if instance.python_type is functools.partial:
            held = instance.attributes
            return self.call(held["func"], *held["args"], *args, **{**held["keywords"], **keywords})
        return self.call(self.attribute(instance, "__call__"), *args, **keywords)

    def _super(self, *args: Value) -> objects.Super:
        frame = self.frame
        if not args and not frame.enclosing and "__class__" in frame.function.__code__.co_freevars:
            first = [frame.variables[p.name] for p in parameters_of(frame.definition)[:1]]
            args = self._global(frame.function, "__class__"), *first
        if len(args) != 2 or not isinstance(args[1], Instance):
            raise CompileError("super() is supported only directly in a method of an object")
        if args[0] not in args[1].python_type.__mro__:
            self.fail(TypeError, "super(type, obj): obj must be an instance or subtype of type")
        return objects.Super(*args)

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
            definition = callee.definition
            defaults, keyword_defaults = callee.defaults, callee.keyword_defaults
        else:
            definition = definition_of(callee)
            defaults = self._defaults(callee, "__defaults__") or ()
            keyword_defaults = self._defaults(callee, "__kwdefaults__") or {}
        name = getattr(definition, "name", "lambda")
        arguments = self._bind(name, definition, defaults, keyword_defaults, args, keywords)
        return self.enter(callee, definition, arguments)

    def enter(
        self, callee: Closure | FunctionType, definition: Definition, arguments: dict[str, Value]
    ) -> Value:
        """Interpret the body of a function."""
        function = callee.frame.function if isinstance(callee, Closure) else callee
        name = getattr(definition, "name", "lambda")
        if self.depth >= MAX_INLINING_DEPTH:
            raise CompileError(
                f"calls are nested more than {MAX_INLINING_DEPTH} deep at {name}()",
                "If it calls itself with ever new types, give each argument one. Or write a loop.",
            )
        caller, frame = self.frame, new_frame(function, definition, arguments)
        frame.enclosing = callee.frame if isinstance(callee, Closure) else None

        if yields(definition):
            return self.suspended(frame)

        def body(returns: Join) -> None:
            frame.returns = returns
            self.run_frame()

        # Branches and loops join the variables of the current frame only, so these move there.
        borrowed = frame.liveness.borrowed if frame.enclosing else ()
        for variable in borrowed:
            if frame.enclosing is not caller or variable not in caller.variables:
                raise CompileError(
                    f"{name}() uses `nonlocal`, so only the function that defines it can call it",
                    "Return the new value, or keep it in an array and write to that.",
                )
            frame.variables[variable], caller.variables[variable] = (
                caller.variables[variable],
                Lent(frame, variable),
            )
        self.frame, self.depth = frame, self.depth + 1
        try:
            return self.block(f"{name}_done", body, frame.liveness.captured)
        finally:
            self.frame, self.depth = caller, self.depth - 1
            caller.variables.update({variable: frame.variables[variable] for variable in borrowed})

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

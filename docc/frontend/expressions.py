"""Python expressions, evaluated in Python's order."""

from __future__ import annotations

import ast
import builtins
import enum
import inspect
import operator
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from types import FunctionType, ModuleType
from typing import Any, NoReturn

import numpy as np

from docc import callbacks
from docc.errors import CompileError, Position
from docc.frontend import limits
from docc.frontend.frames import UNBOUND, Closure, Frame, Variant
from docc.frontend.outside import Appendable, Outside
from docc.frontend.slots import alternatives
from docc.library import (
    attributes,
    dicts,
    growing,
    iterables,
    numbers,
    objects,
    operators,
    records,
    table,
)
from docc.library.conversions import literal
from docc.library.values import (
    UNSEEN,
    GrowingList,
    Instance,
    ItemType,
    ListValue,
    Method,
    NdArray,
    RangeValue,
    Refused,
    Value,
    describe,
    items_of,
    lift,
    python_type,
)
from docc.runtime.reflection import is_library
from docc.sdfg import ops
from docc.sdfg.expr import FALSE, TRUE, Const, Expr, const
from docc.sdfg.types import HANDLE

_UFUNC_NAMES: dict[type[ast.AST], str] = {
    **{ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide"},
    **{ast.FloorDiv: "floor_divide", ast.Mod: "remainder", ast.Pow: "power", ast.MatMult: "matmul"},
    **{ast.LShift: "left_shift", ast.RShift: "right_shift", ast.BitAnd: "bitwise_and"},
    **{ast.BitOr: "bitwise_or", ast.BitXor: "bitwise_xor"},
    **{ast.USub: "negative", ast.UAdd: "positive", ast.Invert: "invert"},
    **{ast.Lt: "less", ast.LtE: "less_equal", ast.Gt: "greater", ast.GtE: "greater_equal"},
    **{ast.Eq: "equal", ast.NotEq: "not_equal"},
}
_ADVICE = {
    "TryStar": "Write `except` without the star.",
    "With": "Open the context in the caller, and compile the work inside it.",
    "Global": "Return the new value, or keep it in an array and write to that.",
    "YieldFrom": "Write it as a statement of its own.",
    "Raise": "Raise a new exception, without a cause or `from None`.",
    "ClassDef": "Define the class outside the function.",
    "Match": "Leave `**` out of its patterns.",
}
_MAX_UNPACKED = 1024


def _append_outside(owner: Value, name: str, b: Outside, item: Value, /) -> None:
    if isinstance(owner, Variant):
        b.for_each_kind([owner], lambda one: b.append_outside(one, name, item))
    else:
        b.append_outside(owner, name, item)


def operator_for(node: ast.AST) -> Any:
    return numbers.OPERATORS[_UFUNC_NAMES[type(node)]]


class Expressions(Outside, ABC):
    #: The value of each capture of the signature, by the id of its holder and its name.
    captures: dict[tuple[int, str], Value]
    steps = 0

    @abstractmethod
    def call(self, function: Value, /, *args: Value, **keywords: Value) -> Value: ...

    @contextmanager
    def at(self, node: ast.expr | ast.stmt) -> Iterator[None]:
        """Attribute what is emitted, and any error, to a node of the user's source."""
        outer, site = self.position, self.site
        self.site = site, node
        if not self.frame.hidden:
            file = self.frame.function.__code__.co_filename
            self.position = Position(file, node.lineno, node.col_offset)
        try:
            self.steps += 1
            if self.steps > limits.MAX_STEPS:
                raise limits.too_many_steps()
            yield
        except CompileError as error:
            error.position = error.position or self.position
            raise
        finally:
            self.position, self.site = outer, site

    def refuse(self, node: ast.AST) -> NoReturn:
        kind = type(node).__name__
        hint = _ADVICE.get(kind, "Use arrays, numbers and tuples, or do this in the caller.")
        noun = "statement" if isinstance(node, ast.stmt) else "expression"
        raise CompileError(f"this `{kind.lower()}` {noun} is not supported", hint)

    def evaluate(self, node: ast.expr, may_be_opaque: bool = False) -> Value:
        """With `may_be_opaque`, the result is only handed on, and may be an `Appendable`."""
        with self.at(node):
            value = getattr(self, f"evaluate_{type(node).__name__}", self.refuse)(node)
            if isinstance(value, Refused) and not (may_be_opaque and isinstance(value, Appendable)):
                raise CompileError(value.reason)
            return self.adopted(value)

    def adopted(self, value: Value, outermost: bool = True) -> Value:
        """Note where the program first sees an array or a list, as it may be changed there."""
        if isinstance(value, NdArray) and value.epoch is UNSEEN:
            value.epoch = self.epoch
        if isinstance(value, ListValue) and value.origins is None:
            is_new = outermost and value.epoch is self.epoch
            value.origins = frozenset()
            if is_new and ("list", self.site) in self.decisions:
                new = growing.new_row if self.is_decided("row") else growing.new
                return new(self, self.decisions["list", self.site], self.site, value.items)
            if is_new:
                self.note_made(value)
        elif not isinstance(value, tuple):
            return value
        for item in items_of(value) or ():
            self.adopted(item, outermost=False)
        return value

    def growing_list(self, type: ItemType) -> GrowingList:
        type = self.decisions.setdefault(("list", self.site), type)
        return growing.new(self, type, self.site, ())

    def truth(self, value: Value) -> Expr:
        return ops.truth(self.call(operator.truth, value))

    def sequence(self, value: Value) -> list[Value]:
        if isinstance(value, Variant):
            found = self.for_each_kind([value], lambda one: tuple(self.sequence(one)))
            if isinstance(found, tuple):
                return list(found)
            raise CompileError(
                "the number of these items depends on the path that leads here",
                "Give the value one length, or one number of dimensions, on all paths.",
            )
        items = iterables.items(
            self, self.call(list, value) if objects.is_lazy(self, value) else value
        )
        length = self.simplify(items.length)
        count = self.constant(length if isinstance(length, Const) else items.length, "this length")
        if count > _MAX_UNPACKED:
            raise CompileError(f"{count} items are too many to take one by one", "Use an array.")
        return [items.item(const(position)) for position in range(count)]

    def evaluate_all(self, nodes: Sequence[ast.expr], may_be_opaque: bool = False) -> list[Value]:
        values: list[Value] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                values += self.sequence(self.evaluate(node.value))
            else:
                values.append(self.evaluate(node, may_be_opaque))
        return values

    def evaluate_Constant(self, node: ast.Constant) -> Value:
        return lift(node.value)

    def evaluate_Tuple(self, node: ast.Tuple) -> Value:
        values: tuple[Value, ...] = ()
        for place, element in enumerate(node.elts):
            if not isinstance(element, ast.Starred):
                values += (self.evaluate(element),)
            elif isinstance(value := self.evaluate(element.value), Variant):
                return self._tuple_for_each_kind(values, value, node.elts[place + 1 :])
            else:
                values += tuple(self.sequence(value))
        return values

    def _tuple_for_each_kind(
        self, before: tuple[Value, ...], starred: Variant, after: Sequence[ast.expr]
    ) -> Value:
        """As in `(count, *a.shape)`, where the rank of `a` depends on the path."""
        return self.for_each_kind(
            [starred], lambda one: (*before, *self.sequence(one), *self.evaluate_all(after))
        )

    def evaluate_List(self, node: ast.List) -> Value:
        return ListValue(self.evaluate_all(node.elts), self.epoch)

    def evaluate_Set(self, node: ast.Set) -> Value:
        return self.call(set, tuple(self.evaluate_all(node.elts)))

    def evaluate_Dict(self, node: ast.Dict) -> Value:
        pairs: list[Value] = []
        for key, value in zip(node.keys, node.values, strict=True):
            if key:
                pairs.append((self.evaluate(key), self.evaluate(value)))
            else:
                pairs += self.sequence(self.call(table.method("items", dict), self.evaluate(value)))
        made = self.call(dict)
        for key, value in pairs:
            if isinstance(made, Instance):
                self.call(operator.setitem, made, key, value)
            else:
                dicts.write(self, made, key, value)
        return made

    def evaluate_JoinedStr(self, node: ast.JoinedStr) -> Value:
        template, values = self._template(node)
        return operators.text(self, callbacks.formatted, template, *values)

    def _template(self, node: ast.expr | None) -> tuple[str, list[Value]]:
        """An f-string as a template for `str.format`, and its values."""
        text, values = "", []
        for part in node.values if isinstance(node, ast.JoinedStr) else ():
            if not isinstance(part, ast.FormattedValue):
                text += literal(self.evaluate(part))
                continue
            values.append(self.evaluate(part.value))
            spec, nested = self._template(part.format_spec)
            conversion = f"!{chr(part.conversion)}" if part.conversion > 0 else ""
            text += f"{{{conversion}:{spec}}}"
            values += nested
        return text, values

    def evaluate_Slice(self, node: ast.Slice) -> Value:
        return slice(
            *(part and self.evaluate(part) for part in (node.lower, node.upper, node.step))
        )

    def evaluate_Name(self, node: ast.Name) -> Value:
        frame: Frame | None = self.frame
        while frame:
            if node.id in frame.variables:
                return self._bound(frame.value_of(node.id), node.id)
            frame = frame.enclosing
        return self._global(self.frame.function, node.id)

    def _bound(self, value: Value, name: str) -> Value:
        message = f"cannot access local variable '{name}' where it is not associated with a value"
        value = self.narrowed(value)
        if value is UNBOUND:
            self.fail(UnboundLocalError, message)
        for tag, alternative in value.alternatives.items() if isinstance(value, Variant) else ():
            if alternative is UNBOUND:
                self.check(ops.not_equal(value.tag, tag), UnboundLocalError, message)
        return self.narrowed(value)

    def _global(self, function: FunctionType, name: str) -> Value:
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        holder = cells.get(name, function.__globals__)
        if (id(holder), name) in self.captures:
            return self.captures[id(holder), name]
        if name not in cells and (id(vars(builtins)), name) in self.captures:
            return self.captures[id(vars(builtins)), name]
        if is_library(function) and (name in cells or name in function.__globals__):
            return lift(cells[name].cell_contents if name in cells else function.__globals__[name])
        if name not in cells and hasattr(builtins, name):
            return lift(getattr(builtins, name))
        raise CompileError(
            f"name {name!r} is not defined", "Define or import it before the first call."
        )

    def evaluate_Attribute(self, node: ast.Attribute) -> Value:
        appends = node.attr in ("append", "extend")
        owner = self.evaluate(node.value, may_be_opaque=appends)
        if appends and all(map(self.is_appendable, alternatives(owner))):
            return table.Entry("primitive", partial(_append_outside, owner, node.attr), ())
        if appends and isinstance(owner, ListValue):  # Its items may stay of several kinds.
            return self.attribute(owner, node.attr)
        return self.for_each_kind([owner], lambda value: self.attribute(value, node.attr))

    def attribute(self, owner: Value, name: str) -> Value:
        if isinstance(owner, objects.Super):
            return self._inherited(owner, name)
        kind = python_type(owner)
        is_numeric = isinstance(owner, NdArray) or (
            isinstance(owner, Expr) and owner.type is not HANDLE
        )
        if is_numeric and not hasattr(kind, name):
            self.fail(AttributeError, f"'{kind.__name__}' object has no attribute '{name}'")
        if isinstance(owner, tuple) and name in getattr(owner, "_fields", ()):
            return getattr(owner, name)
        if name == "_fields" and hasattr(owner, name):
            return owner._fields
        if name in records.METHODS and isinstance(owner, tuple) and hasattr(kind, name):
            return Method(records.METHODS[name], owner)
        inherits = isinstance(owner, tuple) and hasattr(kind, name)
        for key in (kind, *[None] * is_numeric, *[tuple] * inherits):
            if table.lookup(table.attribute(name, key)):
                return self.call(table.attribute(name, key), owner)
            if table.lookup(table.method(name, key)):
                return Method(table.method(name, key), owner)
        if isinstance(owner, Instance) and name in owner.attributes:
            return owner.attributes[name]
        if isinstance(owner, RangeValue | slice) and name in ("start", "stop", "step"):
            return getattr(owner, name)
        if (id(owner), name) in self.captures:
            return self.captures[id(owner), name]
        if (id(kind), name) in self.captures:
            return self._class_member(owner, kind, name)
        fixed = isinstance(owner, enum.Enum | np.dtype | np.finfo | np.iinfo | np.ufunc)
        fixed = fixed or (isinstance(owner, ModuleType | type) and is_library(owner))
        if (fixed or owner is sys.float_info) and hasattr(owner, name):
            member = getattr(owner, name)
            if isinstance(owner, ModuleType) and isinstance(member, list | dict | set):
                if not self.frame.hidden:
                    raise CompileError(
                        f"{owner.__name__}.{name} may change, and docc does not watch that module",
                        "Read it in the caller, and pass it in.",
                    )
            if not inspect.ismethod(member) or table.lookup(member):
                return lift(member)
        if owner is None:
            self.fail(AttributeError, f"'NoneType' object has no attribute '{name}'")
        raise CompileError(
            f"the attribute {name!r} of {describe(owner)} does not exist or is not supported",
            "docs/supported.md lists what is. Anything else can be computed in the caller.",
        )

    def assign_attribute(self, owner: Value, name: str, value: Value) -> None:
        self.for_each_kind(
            [owner], lambda one: attributes.assign(self, one, name, value, self.arguments)
        )

    def _inherited(self, parent: objects.Super, name: str) -> Value:
        classes = parent.receiver.python_type.__mro__
        later = classes[classes.index(parent.owner) + 1 :]
        kind = next((kind for kind in later if name in vars(kind)), object)
        if kind is object and name == "__init__":
            return objects.initialise_nothing
        if (id(kind), name) not in self.captures or isinstance(vars(kind)[name], classmethod):
            raise CompileError(f"super().{name} does not exist or is not supported")
        return self._class_member(parent.receiver, kind, name)

    def _class_member(self, owner: Value, kind: type, name: str) -> Value:
        member = self.captures[id(kind), name]
        if isinstance(member, property):
            return self.call(member.fget, owner)
        declared = inspect.getattr_static(kind, name)
        if (id(declared), "func") in self.captures:  # a cached property
            if kind.__setattr__ is not object.__setattr__:  # type: ignore[comparison-overlap]
                raise CompileError(f"{kind.__name__} is frozen, so {name!r} cannot be cached here")
            self.assign_attribute(
                owner, name, self.call(self.captures[id(declared), "func"], owner)
            )
            return owner.attributes[name]
        if hasattr(declared, "__get__") and not isinstance(declared, staticmethod | classmethod):
            return Method(member, owner)
        return member

    def evaluate_Subscript(self, node: ast.Subscript) -> Value:
        return self.call(operator.getitem, self.evaluate(node.value), self.evaluate(node.slice))

    def evaluate_BinOp(self, node: ast.BinOp) -> Value:
        return self.call(operator_for(node.op), self.evaluate(node.left), self.evaluate(node.right))

    def evaluate_UnaryOp(self, node: ast.UnaryOp) -> Value:
        if isinstance(node.op, ast.Not):
            return ops.negate(self.condition(node.operand))
        return self.call(operator_for(node.op), self.evaluate(node.operand))

    def condition(self, node: ast.expr) -> Expr:
        """The truth of an expression whose value is not otherwise needed."""
        if not isinstance(node, ast.BoolOp):
            with self.at(node):
                return self.truth(self.evaluate(node))
        result = self.condition(node.values[0])
        for operand in node.values[1:]:
            rest = partial(self.condition, operand)
            if isinstance(node.op, ast.Or):
                result = self.branch(result, lambda: TRUE, rest)
            else:
                result = self.branch(result, rest, lambda: FALSE)
        return result

    def evaluate_BoolOp(self, node: ast.BoolOp) -> Value:
        def chain(operands: Sequence[ast.expr]) -> Value:
            first = self.evaluate(operands[0])
            if len(operands) == 1:
                return first
            rest, decided = partial(chain, operands[1:]), partial(self.narrowed, first)
            if isinstance(node.op, ast.Or):
                return self.branch(self.truth(first), decided, rest)
            return self.branch(self.truth(first), rest, decided)

        return chain(node.values)

    def evaluate_Compare(self, node: ast.Compare) -> Value:
        def chain(left: Value, place: int) -> Value:
            operand = node.comparators[place]
            if isinstance(operand, ast.Set) and isinstance(node.ops[place], ast.In | ast.NotIn):
                right = tuple(self.evaluate_all(operand.elts))
            else:
                right = self.evaluate(operand)
            result = self._compare(node.ops[place], left, right)
            if place + 1 == len(node.ops):
                return result
            return self.branch(self.truth(result), lambda: chain(right, place + 1), lambda: result)

        is_none = [type(op) for op in node.ops] in ([ast.Is], [ast.IsNot]) and (
            getattr(node.comparators[0], "value", ...) is None
        )
        return chain(self.evaluate(node.left, may_be_opaque=is_none), 0)

    def _compare(self, relation: ast.cmpop, left: Value, right: Value) -> Value:
        if isinstance(relation, ast.Is | ast.IsNot):
            result = self.call(operator.is_, left, right)
        elif isinstance(relation, ast.In | ast.NotIn):
            result = self.call(operator.contains, right, left)
        else:
            return self.call(operator_for(relation), left, right)
        return ops.negate(result) if isinstance(relation, ast.IsNot | ast.NotIn) else result

    def evaluate_IfExp(self, node: ast.IfExp) -> Value:
        test = self.condition(node.test)
        return self.branch(
            test, lambda: self.evaluate(node.body), lambda: self.evaluate(node.orelse)
        )

    def evaluate_NamedExpr(self, node: ast.NamedExpr) -> Value:
        value = self.evaluate(node.value)
        self.frame.variables[node.target.id] = value
        return value

    def evaluate_Lambda(self, node: ast.Lambda | ast.FunctionDef) -> Value:
        defaults = tuple(map(self.evaluate, node.args.defaults))
        named = zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)
        keyword_defaults = {name.arg: self.evaluate(value) for name, value in named if value}
        serial = self.names.serials[self.names.fresh("closure")]
        return Closure(node, self.frame, defaults, keyword_defaults, serial)

    @abstractmethod
    def prepare_call(self, function: Value, node: ast.Call) -> tuple[Value, list[Value]]:
        """The function to call in the end, and the positional arguments."""

    def evaluate_Call(self, node: ast.Call) -> Value:
        return self.complete_call(self.evaluate(node.func), node)

    def complete_call(self, function: Value, node: ast.Call) -> Value:
        function, args = self.prepare_call(function, node)
        keywords: dict[str, Value] = {}
        for keyword in node.keywords:
            value = self.evaluate(keyword.value)
            if not keyword.arg and not isinstance(value, dict):
                raise CompileError("only a dict with fixed keys can follow `**`")
            given = {keyword.arg: value} if keyword.arg else value
            for name in given.keys() & keywords.keys():
                self.fail(TypeError, f"got multiple values for keyword argument '{name}'")
            keywords.update(given)
        return self.call(function, *args, **keywords)

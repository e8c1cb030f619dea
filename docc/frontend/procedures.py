"""Recursive functions, which cannot be inlined and become procedures of the SDFG.

A procedure takes and returns flat lists of numbers and arrays. The structure around them (tuples,
None, strings, closures) is its pattern, and each pattern of arguments has its own procedure.
"""

from __future__ import annotations

import ast
import dataclasses
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from docc.errors import CompileError
from docc.frontend.builder import Builder
from docc.frontend.frames import UNBOUND, Closure, Frame, Variant
from docc.frontend.notes import Note
from docc.library.growing import outsider_among
from docc.library.iterables import DictView, Items
from docc.library.values import (
    Generator,
    GrowingList,
    Instance,
    ListValue,
    Method,
    NdArray,
    RangeValue,
    Refused,
    Storage,
    Text,
    Value,
    describe,
)
from docc.sdfg import StructuredSDFG
from docc.sdfg.expr import ONE, Const, Expr, Var
from docc.sdfg.nodes import Parameter
from docc.sdfg.types import INT, MAX_EXTENT, PY_BOOL, Array

Leaf = Expr | NdArray


@dataclass
class Procedures:
    """The procedures of one SDFG."""

    names: dict[Hashable, str] = field(default_factory=dict)
    finished: list[StructuredSDFG] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)


class Flattening:
    """Copies a value with other leaves, and describes what is not a leaf."""

    def __init__(self, replace: Callable[[Leaf, str], Value] = lambda leaf, name: leaf) -> None:
        self.replace = replace
        self.leaves: list[Leaf] = []
        self.pattern: list[Any] = []
        self._closures: dict[Closure, Closure] = {}

    @property
    def has_closures(self) -> bool:
        return bool(self._closures)

    def copy(self, value: Value, name: str = "result", keeps_constants: bool = False) -> Value:
        def each(values: Sequence[Value]) -> list[Value]:
            self.pattern.append((type(value), len(values)))
            return [self.copy(item, name, keeps_constants) for item in values]

        def by_key(values: dict[Any, Value]) -> dict[Any, Value]:
            self.pattern.append(tuple(values))
            return {
                key: self.copy(item, key if isinstance(key, str) else name, keeps_constants)
                for key, item in values.items()
            }

        if isinstance(value, Const) and keeps_constants:
            self.pattern.append(value)
            return value
        match value:
            case Expr() | NdArray():
                self.leaves.append(value)
                self.pattern.append(value.type if isinstance(value, Expr) else layout_of(value))
                return self.replace(value, name)
            case tuple():
                return tuple.__new__(type(value), each(value))
            case ListValue():
                return ListValue(each(value.items), origins=frozenset())
            case slice() | RangeValue():
                return type(value)(*each([value.start, value.stop, value.step]))
            case Method():
                return Method(*each([value.function, value.receiver]))
            case dict():
                return by_key(value)
            case Instance():
                self.pattern.append(value.python_type)
                return Instance(value.python_type, by_key(value.attributes), None, value.is_local)
            case Variant():
                return Variant(self.copy(value.tag, f"{name}_kind"), by_key(value.alternatives))
            case Closure():
                return self._closure(value)
            case GrowingList() if label := outsider_among(value.origins):
                # Each call is given all globals, whether it reads them or not.
                value = Refused(
                    f"a recursive function cannot use the long list {label!r}; use an array"
                )
            case GrowingList() | Generator() | Items() | DictView() | Text():
                raise CompileError(
                    f"{describe(value)} cannot be passed to or from a recursive function",
                    "Use numbers, arrays and tuples of them; for a list, an array and a count.",
                )
        self.pattern.append(value if isinstance(value, Hashable) else id(value))
        return value

    def _closure(self, closure: Closure) -> Closure:
        """The closure, with a frame that holds just the variables that it reads."""
        self.pattern.append(closure.definition)
        if closure in self._closures:
            self.pattern.append(list(self._closures).index(closure))
            return self._closures[closure]
        frame = dataclasses.replace(closure.frame, variables={}, enclosing=None)
        made = self._closures[closure] = Closure(
            closure.definition,
            frame,
            self.copy(closure.defaults),
            self.copy(closure.keyword_defaults),
            0,
        )
        frame.variables = self.copy(dict(_free_variables(closure)))
        return made


def _free_variables(closure: Closure) -> Iterator[tuple[str, Value]]:
    parts = list(ast.walk(closure.definition))
    own = {part.arg for part in ast.walk(closure.definition.args) if isinstance(part, ast.arg)}
    for name in dict.fromkeys(part.id for part in parts if isinstance(part, ast.Name)):
        frame: Frame | None = closure.frame
        while frame and name not in frame.variables:
            frame = frame.enclosing
        if frame and name not in own:
            value = frame.value_of(name)
            yield name, UNBOUND if isinstance(value, Refused) else value


def pattern_of(value: Value) -> Hashable:
    flattening = Flattening()
    flattening.copy(value)
    return tuple(flattening.pattern)


def layout_of(array: NdArray) -> Array:
    """What a procedure knows about an array, as a container without a name."""
    moving = array.moving_axes
    order = tuple(moving if len(moving) == array.rank else range(array.rank))
    packed = array.storage.array.packed
    unit_stride = not packed and (not order or array.strides[order[-1]] is ONE)
    return Array("", array.type, order, unit_stride, packed)


def receive(b: Builder, model: Leaf, name: str) -> tuple[Var | Parameter, Leaf]:
    """A parameter or a result for any value that is like the model, and the value in it."""
    name = name.strip()
    if isinstance(model, Expr):
        variable = b.names.variable(name, model.type)
        return variable, variable
    array = dataclasses.replace(layout_of(model), name=b.names.fresh(name))
    axes = range(array.rank)
    shape = tuple(b.names.index(f"{name}_size{axis}") for axis in axes)
    strides = tuple(
        ONE
        if axis == array.unit_axis
        else b.names.variable(f"{name}_stride{axis}", INT, (-MAX_EXTENT, MAX_EXTENT))
        for axis in axes
    )
    writeable = b.names.variable(f"{name}_writeable", PY_BOOL)
    symbols = tuple(part for part in (*shape, *strides, writeable) if isinstance(part, Var))
    value = NdArray.of(Storage(array, shape, strides), writeable, model.whole)
    value.epoch = None
    return Parameter(array, shape, strides, writeable, symbols), value

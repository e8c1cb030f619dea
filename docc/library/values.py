"""What Python values are while a function is being compiled.

A number is an `Expr`, an array an `NdArray`, and a tuple or slice is itself, holding such
values. Everything known at compile time (None, a string, a dtype, a function) is itself.
"""

from __future__ import annotations

import ast
import dataclasses
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from types import GeneratorType
from typing import Any, NamedTuple

import numpy as np

from docc.sdfg import ops
from docc.sdfg.expr import ONE, TRUE, ZERO, Const, Expr, Load, Var, const
from docc.sdfg.types import HANDLE, PYTHON_TYPES, Array, ScalarType

Value = Any
Shape = tuple[Expr, ...]
#: The epoch of an array that the program has not seen yet. The frontend replaces it.
UNSEEN = object()


@dataclass(frozen=True)
class Storage:
    """A container of the SDFG, with the extents and strides that it was defined with."""

    array: Array
    shape: Shape
    strides: Shape

    @classmethod
    def dense(cls, array: Array, shape: Shape) -> Storage:
        return cls(array, shape, ops.dense_strides(shape, array.order))


@dataclass(eq=False)
class NdArray:
    """An array object: an affine map from its indices to the subscripts of a storage.

    Names that share one `NdArray` share the object, and views share its storage.
    """

    storage: Storage
    shape: Shape
    #: The subscripts of the first element.
    origin: Shape
    #: For each of this array's axes, how far one step along it moves each subscript.
    steps: tuple[Shape, ...]
    writeable: Expr = TRUE
    #: Whether it is the object that was allocated or passed, and not a view of that.
    whole: bool = False
    #: The builder's epoch in which `.shape` may be assigned; None where it may not.
    epoch: object = UNSEEN

    @classmethod
    def of(cls, storage: Storage, writeable: Expr = TRUE, whole: bool = True) -> NdArray:
        axes = range(len(storage.shape))
        steps = tuple(tuple(ONE if row == column else ZERO for column in axes) for row in axes)
        return cls(storage, storage.shape, (ZERO,) * len(axes), steps, writeable, whole)

    def view(self, **changes: Any) -> NdArray:
        return dataclasses.replace(self, **{"whole": False, "epoch": UNSEEN, **changes})

    @property
    def type(self) -> ScalarType:
        return self.storage.array.type

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def no_step(self) -> Shape:
        """The step of an axis that stays on one element."""
        return (ZERO,) * len(self.origin)

    def at(self, indices: Sequence[Expr]) -> Load:
        subscripts = list(self.origin)
        for index, step in zip(indices, self.steps, strict=True):
            for axis, distance in enumerate(step):
                if distance is not ZERO:
                    subscripts[axis] += index * distance
        return Load(self.storage.array, subscripts)

    @property
    def first(self) -> Load:
        return Load(self.storage.array, self.origin)

    @property
    def strides(self) -> Shape:
        """In elements, or in bytes where the storage is packed."""
        own = self.storage.strides
        start: Expr = ZERO
        return tuple(
            sum((n * s for n, s in zip(step, own, strict=True)), start) for step in self.steps
        )

    @property
    def moving_axes(self) -> list[int]:
        """The axes along which it holds different elements, the slowest in memory first."""
        place = {axis: place for place, axis in enumerate(self.storage.array.order)}
        slowest = {
            axis: min(place[moved] for moved, n in enumerate(step) if n is not ZERO)
            for axis, step in enumerate(self.steps)
            if self.shape[axis] is not ONE and step != self.no_step
        }
        return sorted(slowest, key=slowest.__getitem__)


@dataclass(eq=False)
class ListValue:
    """A list whose length is known at compile time."""

    items: list[Value]
    #: The builder's epoch in which it may be changed; None where it may not.
    epoch: object = None
    #: The sites that may have made it; None until the program has seen it.
    origins: frozenset[object] | None = None
    resizes: int = 0
    #: Where its members are followed through branches and loops, when it was made.
    serial: int | None = None
    #: The list of run-time length whose item it is a copy of.
    holder: GrowingList | None = None

    @property
    def resize_count(self) -> int:
        return self.resizes


class Form(NamedTuple):
    """A tuple, list, dict or object, whose members are numbers or arrays (None), or have forms."""

    python_type: type
    keys: tuple[Any, ...]
    members: tuple[Form | None, ...]


class ArrayPart(NamedTuple):
    """An array that is an item, or in one. Its columns are where it starts, and its shape."""

    first_column: int
    element: ScalarType
    #: The extents that are the same in all items, and known on entry; None for the others.
    extents: tuple[Expr | None, ...]


class ItemType(NamedTuple):
    """The type of the items of a `GrowingList`. One that is always empty has no columns."""

    columns: tuple[ScalarType, ...] = ()
    #: What an item is made from its columns: a `Form`, `Rows`, np.ndarray, or None for a number.
    form: Any = None
    arrays: tuple[ArrayPart, ...] = ()


@dataclass(eq=False)
class GrowingList:
    """A list whose length is known only at run time; see `docc.library.growing`."""

    item_type: ItemType
    columns: tuple[Array, ...]
    length: Var
    capacity: Var
    origins: frozenset[object]
    #: For each array part, its elements in all items.
    elements: tuple[GrowingList, ...] = ()
    #: How many operations that change its length have been compiled.
    resizes: int = 0

    def note_resize(self) -> None:
        self.resizes += 1

    @property
    def resize_count(self) -> int:
        """Changes whenever code is compiled that may resize it, under any name."""
        return self.resizes


class DictValue(dict[Any, Value]):
    """A dict that compiled code made. Its keys are Python objects."""

    #: The builder's epoch in which it may be changed; None where it may not.
    epoch: object = None
    #: As for a `ListValue`.
    serial: int | None = None
    #: Whether it is instead the caller's, and is assigned to.
    is_outside = False

    def __init__(self, pairs: Any = (), origins: frozenset[object] = frozenset()) -> None:
        super().__init__(pairs)
        self.origins = origins


#: The class of the `Instance` that stands for a dict with run-time keys.
HashedDict = type("dict", (dict,), {})


@dataclass(eq=False)
class Generator:
    """A generator expression that has evaluated its first iterable, or a generator function
    that has been given its arguments."""

    node: ast.GeneratorExp | ast.ListComp | ast.FunctionDef
    frame: Any
    first: Value
    #: How many names had been given out, and how many loops were open, when it was made.
    serial: int
    loop_depth: int
    consumed: bool = False


@dataclass(frozen=True, eq=False)
class Text:
    """A string that depends on run-time values. Python makes it once it leaves compiled code."""

    function: Callable[..., str]
    args: tuple[Value, ...]


@dataclass(frozen=True)
class RangeValue:
    start: Expr
    stop: Expr
    step: Expr
    #: Whether it was made by `docc.prange`.
    independent: bool = False


@dataclass(eq=False)
class Instance:
    """An object, with those of its attributes that the function names."""

    python_type: type
    attributes: dict[str, Value]
    #: The builder's epoch in which it was made; None where it may not be changed.
    epoch: object = None
    #: Whether compiled code made it, so that it has all its attributes.
    is_local: bool = False
    #: As for a `ListValue`.
    origins: frozenset[object] = frozenset()
    serial: int | None = None
    #: The attributes that one from outside is known not to have.
    lacks: Collection[str] = ()


#: No attribute of the user's has a name that ends in a space.
_HELD = "handle "


def holding(kind: type, handle: Value) -> Instance:
    """An object that only host calls look into, and whose class is known."""
    return Instance(kind, {_HELD: handle})


def handle_of(instance: Instance) -> Value:
    return instance.attributes[_HELD]


Container = ListValue | DictValue | Instance


class Function:
    """A function that compiled code defined."""


@dataclass(frozen=True, eq=False)
class Method:
    """A function with its first argument bound."""

    function: Value
    receiver: Value


@dataclass(frozen=True)
class Refused:
    """A value that raises `CompileError` where it is used."""

    reason: str


_STANDS_FOR: dict[type, type] = {
    **{NdArray: np.ndarray, ListValue: list, RangeValue: range},
    **{DictValue: dict, Text: str, Generator: GeneratorType},
}


def lift(value: Any) -> Value:
    """A Python object as a compile-time value."""
    if type(value) in PYTHON_TYPES or isinstance(value, np.number | np.bool_):
        return const(value)
    if type(value) is tuple:
        return tuple(map(lift, value))
    if type(value) is list:
        return ListValue(list(map(lift, value)))
    if type(value) is slice:
        return slice(lift(value.start), lift(value.stop), lift(value.step))
    return value


def items_of(value: Value) -> Sequence[Value] | None:
    """The items of a tuple or list."""
    if isinstance(value, ListValue):
        return value.items
    return value if isinstance(value, tuple) else None


def shape_of(value: Expr | NdArray) -> Shape:
    return value.shape if isinstance(value, NdArray) else ()


def python_type(value: Value) -> type:
    """What `type(value)` gives at run time."""
    if isinstance(value, Expr):
        weak = {scalar: kind for kind, scalar in PYTHON_TYPES.items()}
        return weak.get(value.type, value.type.dtype.type)
    if isinstance(value, Instance | GrowingList):
        return value.python_type if isinstance(value, Instance) else list
    return _STANDS_FOR.get(type(value), type(value))


def describe(value: Value) -> str:
    """A value in the words of an error message."""
    if isinstance(value, NdArray):
        return f"a {value.rank}-d {value.type} array"
    if isinstance(value, Expr) and value.type is HANDLE:
        return "a random generator"
    if isinstance(value, Const):
        return repr(value.scalar)
    if value is None or isinstance(value, str):
        return repr(value)
    return getattr(value, "__name__", None) or f"a value of type {python_type(value).__name__}"

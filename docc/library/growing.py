"""Lists whose length changes at run time: a buffer for each column, and a length.

An item is a number or a flat tuple of numbers. The variables of such a list are assigned again
and again, so every operation first copies what it needs from them.
"""

from collections.abc import Sequence

from docc.errors import CompileError
from docc.library import arrays
from docc.library.context import Context
from docc.library.conversions import convert, promote
from docc.library.values import GrowingList, ItemType, NdArray, Storage, Value, describe
from docc.sdfg import ops
from docc.sdfg.expr import ONE, ZERO, Expr, Load, Var, const
from docc.sdfg.names import TEMPORARY, Namer
from docc.sdfg.nodes import Assign, Bind, Binding
from docc.sdfg.types import FLOAT64, HANDLE

_FIRST_CAPACITY = 8


class UnsuitableItemError(CompileError):
    """A list of run-time length is given something that it cannot hold."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"a list whose length depends on run-time values cannot hold {what}",
            "It can hold numbers, or tuples of numbers of one length. Fill an array instead.",
        )


def shared_list_error() -> CompileError:
    return CompileError(
        "a list that gets a second name in a branch or a loop cannot be used by both names",
        "Give the second name a copy, as in `best = current.copy()`.",
    )


def _parts(item: Value) -> Sequence[Value]:
    return item if type(item) is tuple else (item,)


def can_hold(item: Value) -> bool:
    parts = _parts(item)
    return bool(parts) and all(isinstance(p, Expr) and p.type is not HANDLE for p in parts)


def type_of(item: Value) -> ItemType:
    if not can_hold(item):
        raise UnsuitableItemError(describe(item))
    return ItemType(tuple(part.type for part in _parts(item)), type(item) is tuple)


def joined(one: ItemType, other: ItemType) -> ItemType:
    if not one.columns or not other.columns:
        return one if one.columns else other
    if (one.is_tuple, len(one.columns)) != (other.is_tuple, len(other.columns)):
        raise UnsuitableItemError("items of different lengths")
    return ItemType(tuple(map(promote, one.columns, other.columns)), one.is_tuple)


def declare(names: Namer, hint: str, type: ItemType, origins: frozenset[object]) -> GrowingList:
    columns = tuple(names.array(hint, column.strong, [0]) for column in type.columns)
    length, capacity = names.index(f"{hint}_length"), names.index(f"{hint}_capacity")
    return GrowingList(type, columns, length, capacity, origins)


def new(b: Context, type: ItemType, origin: object, items: Sequence[Value]) -> GrowingList:
    made = declare(b.names, "list", type, frozenset([origin]))
    _move_to_new_buffers(b, made, const(max(len(items), _FIRST_CAPACITY)), ZERO)
    for position, item in enumerate(items):
        store(b, made, const(position), item)
    set_length(b, made, const(len(items)))
    return made


def _copy_of(b: Context, variable: Var) -> Var:
    copy = b.names.index(TEMPORARY)
    b.emit(Assign(copy, variable))
    return copy


def length(b: Context, target: GrowingList) -> Expr:
    if target in b.moved:
        raise shared_list_error()
    copy = _copy_of(b, target.length)
    b.lengths[copy] = target
    return copy


def set_length(b: Context, target: GrowingList, count: Expr) -> None:
    b.emit(Assign(target.length, count))
    target.resizes += 1


def views(target: GrowingList, count: Expr) -> list[NdArray]:
    """The first items of each column."""
    return [NdArray.of(Storage(c, (count,), (ONE,)), whole=False) for c in target.columns]


def _move_to_new_buffers(b: Context, target: GrowingList, capacity: Expr, count: Expr) -> None:
    for old in views(target, count):
        buffer = arrays.allocate(b, (capacity,), old.type)
        if count is not ZERO:
            arrays.fill(b, buffer.view(shape=(count,)), old.at)
        b.emit(Bind((Binding(old.storage.array, buffer.first, (ONE,)),)))
    b.emit(Assign(target.capacity, capacity))


def load(b: Context, target: GrowingList, position: Expr) -> Value:
    if not target.columns:  # Nothing is ever put into it.
        b.fail(IndexError, "list index out of range")
    parts = [
        b.define(ops.cast(Load(column, [position]), type))
        for column, type in zip(target.columns, target.item_type.columns, strict=True)
    ]
    return tuple(parts) if target.item_type.is_tuple else parts[0]


def store(b: Context, target: GrowingList, position: Expr, item: Value) -> None:
    b.widen([target], type_of(item))
    for column, part in zip(target.columns, _parts(item), strict=True):
        b.emit(Assign(Load(column, [position]), convert(b, part, column.type)))


def append(b: Context, target: GrowingList, item: Value) -> None:
    b.widen([target], type_of(item))
    count = length(b, target)
    full = ops.equal(count, _copy_of(b, target.capacity))
    b.branch(full, lambda: _move_to_new_buffers(b, target, 2 * count, count), lambda: None)
    store(b, target, count, item)
    set_length(b, target, count + 1)


def to_array(b: Context, source: GrowingList) -> NdArray:
    """`np.array(source)`."""
    count = length(b, source)
    columns = views(source, count)
    if not columns:
        return arrays.allocate(b, (ZERO,), FLOAT64)
    if not source.item_type.is_tuple:
        return arrays.copy(b, columns[0])
    result = arrays.allocate(b, (count, const(len(columns))), promote(*(c.type for c in columns)))
    for place, column in enumerate(columns):
        part = result.view(shape=(count,), origin=(ZERO, const(place)), steps=result.steps[:1])
        arrays.fill(b, part, column.at)
    return result

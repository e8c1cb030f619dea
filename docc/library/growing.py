"""Lists whose length changes at run time: a buffer for each column, and a length.

An item is a number, a flat tuple or list of numbers, or an array. Arrays are copied in and out,
and `docc.frontend.listed_arrays` refuses the programs that could tell. The variables of such a list
are assigned again and again, so every operation first copies what it needs from them.
"""

from collections.abc import Sequence

import numpy as np

from docc.errors import CompileError
from docc.library import arrays
from docc.library.context import Context
from docc.library.conversions import convert, promote
from docc.library.values import (
    GrowingList,
    ItemType,
    ListValue,
    NdArray,
    Shape,
    Storage,
    Value,
    describe,
    items_of,
    python_type,
)
from docc.sdfg import ops
from docc.sdfg.expr import ONE, ZERO, Expr, Load, Var, const, product
from docc.sdfg.names import TEMPORARY, Namer
from docc.sdfg.nodes import Assign, Bind, Binding
from docc.sdfg.types import FLOAT64, HANDLE, INT, MAX_EXTENT, Array

_FIRST_CAPACITY = 8


class UnsuitableItemError(CompileError):
    """A list of run-time length is given something that it cannot hold."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"a list whose length depends on run-time values cannot hold {what}",
            "It can hold numbers, tuples or lists of numbers of one length, "
            "or arrays of one dtype and rank. Fill an array instead.",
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


def can_copy(item: Value) -> bool:
    """Whether it is a mutable item that can be held for as long as nothing changes it."""
    is_row = isinstance(item, ListValue) and can_hold(tuple(item.items))
    return is_row or isinstance(item, NdArray)


def type_of(item: Value) -> ItemType:
    if isinstance(item, NdArray):
        return ItemType((INT,) * (1 + item.rank), np.ndarray, item.type)
    if not (can_hold(item) or can_copy(item)):
        raise UnsuitableItemError(describe(item))
    if isinstance(item, Expr):
        return ItemType((item.type,))
    return ItemType(tuple(part.type for part in items_of(item) or ()), python_type(item))


def joined(one: ItemType, other: ItemType) -> ItemType:
    if not one.columns or not other.columns:
        return one if one.columns else other
    if np.ndarray is one.form is other.form and one != other:
        raise UnsuitableItemError("arrays of different dtypes or ranks")
    if (one.form, len(one.columns)) != (other.form, len(other.columns)):
        raise UnsuitableItemError("items of different lengths or kinds")
    return one._replace(columns=tuple(map(promote, one.columns, other.columns)))


def declare(names: Namer, hint: str, type: ItemType, origins: frozenset[object]) -> GrowingList:
    columns = tuple(names.array(hint, column.strong, [0]) for column in type.columns)
    length, capacity = names.index(f"{hint}_length"), names.index(f"{hint}_capacity")
    made = GrowingList(type, columns, length, capacity, origins)
    if type.element:
        made.elements = declare(names, f"{hint}_elements", ItemType((type.element,)), origins)
    return made


def layers(target: GrowingList) -> list[GrowingList]:
    return [target, target.elements] if target.elements else [target]


def new(b: Context, type: ItemType, origin: object, items: Sequence[Value]) -> GrowingList:
    made = declare(b.names, "list", type, frozenset([origin]))
    _move_to_new_buffers(b, made, const(max(len(items), _FIRST_CAPACITY)), ZERO)
    if made.elements:
        _move_to_new_buffers(b, made.elements, const(_FIRST_CAPACITY), ZERO)
        set_length(b, made.elements, ZERO)
    for position, item in enumerate(items):
        _store(b, made, const(position), item)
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


def _read_size(b: Context, column: Array, position: Expr) -> Var:
    size = b.names.variable(TEMPORARY, INT, (0, MAX_EXTENT))
    b.emit(Assign(size, ops.cast(Load(column, [position]), INT)))
    return size


def _window(elements: GrowingList, start: Expr, shape: Shape) -> NdArray:
    [flat] = views(elements, start + product(shape))
    steps = tuple((stride,) for stride in ops.dense_strides(shape, range(len(shape))))
    return flat.view(shape=shape, origin=(start,), steps=steps)


def _stored_array(b: Context, target: GrowingList, position: Expr) -> NdArray:
    assert target.elements
    start, *shape = (_read_size(b, column, position) for column in target.columns)
    return _window(target.elements, start, tuple(shape))


def _mark_as_listed(b: Context, array: NdArray) -> NdArray:
    marker = b.names.index(TEMPORARY)
    b.emit(Assign(marker, ZERO))
    b.listed[marker] = array.storage.array
    array.epoch = None
    return array


def _reserve(b: Context, elements: GrowingList, size: Expr) -> Expr:
    """Make room for more elements, and say where it starts."""
    used = _copy_of(b, elements.length)
    end = b.compact(used + size)
    full = ops.less(_copy_of(b, elements.capacity), end)
    b.branch(full, lambda: _move_to_new_buffers(b, elements, 2 * end, used), lambda: None)
    set_length(b, elements, end)
    return used


def load(b: Context, target: GrowingList, position: Expr) -> Value:
    if not target.columns:  # Nothing is ever put into it.
        b.fail(IndexError, "list index out of range")
    if target.elements:
        return _mark_as_listed(b, arrays.copy(b, _stored_array(b, target, position)))
    parts = [
        b.define(ops.cast(Load(column, [position]), type))
        for column, type in zip(target.columns, target.item_type.columns, strict=True)
    ]
    if target.item_type.form is list:
        return ListValue(list(parts), origins=frozenset())
    return tuple(parts) if target.item_type.form else parts[0]


def store(b: Context, target: GrowingList, position: Expr, item: Value) -> None:
    """Replace an item. An array takes the room of the old one if it fits."""
    b.widen([target], type_of(item))
    start = None
    if elements := target.elements:
        old, size = _stored_array(b, target, position), product(item.shape)
        fits = ops.less_equal(size, product(old.shape))
        start = b.branch(fits, lambda: old.origin[0], lambda: _reserve(b, elements, size))
    _store(b, target, position, item, start)


def _store(
    b: Context, target: GrowingList, position: Expr, item: Value, start: Expr | None = None
) -> None:
    b.widen([target], type_of(item))
    if target.elements:
        if start is None:
            start = _reserve(b, target.elements, product(item.shape))
        arrays.fill(b, _window(target.elements, start, item.shape), _mark_as_listed(b, item).at)
        item = (start, *item.shape)
    elif isinstance(item, ListValue):
        item.epoch = None  # The copy would not see a change.
        item = tuple(item.items)
    for column, part in zip(target.columns, _parts(item), strict=True):
        b.emit(Assign(Load(column, [position]), convert(b, part, column.type)))


def append(b: Context, target: GrowingList, item: Value) -> None:
    b.widen([target], type_of(item))
    count = length(b, target)
    full = ops.equal(count, _copy_of(b, target.capacity))
    b.branch(full, lambda: _move_to_new_buffers(b, target, 2 * count, count), lambda: None)
    _store(b, target, count, item)
    set_length(b, target, count + 1)


def _stack_arrays(items: Value, dtype: Value, rank: Value) -> Value:
    shape = items[0].shape if items else (0,) * rank
    result = np.empty((len(items), *shape), dtype)
    for position, item in enumerate(items):
        if item.shape != shape:
            raise ValueError("the arrays in the list differ in shape")
        result[position] = item
    return result


def to_array(b: Context, source: GrowingList) -> NdArray:
    """`np.array(source)`."""
    count = length(b, source)
    columns = views(source, count)
    if not columns:
        return arrays.allocate(b, (ZERO,), FLOAT64)
    if element := source.item_type.element:
        stacked: NdArray = b.call(_stack_arrays, source, element.dtype, len(columns) - 1)
        return stacked
    if not source.item_type.form:
        return arrays.copy(b, columns[0])
    result = arrays.allocate(b, (count, const(len(columns))), promote(*(c.type for c in columns)))
    for place, column in enumerate(columns):
        part = result.view(shape=(count,), origin=(ZERO, const(place)), steps=result.steps[:1])
        arrays.fill(b, part, column.at)
    return result

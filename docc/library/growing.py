"""Lists whose length changes at run time: a buffer for each column, and a length.

An item is a number, a record of numbers, or an array. Arrays are copied in and out,
and `docc.frontend.listed_arrays` refuses the programs that could tell. The variables of such a list
are assigned again and again, so every operation first copies what it needs from them.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from docc.errors import CompileError
from docc.library import arrays
from docc.library.context import Context
from docc.library.conversions import convert, promote
from docc.library.values import (
    Container,
    DictValue,
    Form,
    GrowingList,
    Instance,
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
            "It can hold numbers; tuples, lists, dicts or objects of numbers that have one layout "
            "and stay unchanged; or arrays of one dtype and rank. Use an array, or several lists.",
        )


def shared_list_error() -> CompileError:
    return CompileError(
        "a list that gets a second name in a branch or a loop cannot be used by both names",
        "Give the second name a copy, as in `best = current.copy()`.",
    )


def _members(item: Value) -> dict[Any, Value]:
    """Those of a record that a copy can stand for."""
    if getattr(item, "serial", None) is not None:
        return {}
    if isinstance(item, Instance):
        return item.attributes if item.is_local else {}
    return item if isinstance(item, DictValue) else dict(enumerate(items_of(item) or ()))


def _nested(item: Value) -> list[Value]:
    """An item and all that is in it."""
    return [item, *(part for member in _members(item).values() for part in _nested(member))]


def _leaves(item: Value) -> list[Value]:
    return [part for part in _nested(item) if not _members(part)]


def _is_made_of_numbers(item: Value) -> bool:
    return all(isinstance(leaf, Expr) and leaf.type is not HANDLE for leaf in _leaves(item))


def can_hold(item: Value) -> bool:
    return _is_made_of_numbers(item) and not any(isinstance(p, Container) for p in _nested(item))


def _form_of(item: Value) -> Form | None:
    if members := _members(item):
        return Form(python_type(item), tuple(members), tuple(map(_form_of, members.values())))
    return None


def _assembled(form: Form | None, leaves: Iterator[Expr]) -> Value:
    if form is None:
        return next(leaves)
    kind, members = form.python_type, [_assembled(member, leaves) for member in form.members]
    if kind is list:
        return ListValue(members, origins=frozenset())
    if issubclass(kind, tuple):
        return tuple.__new__(kind, members)
    named = dict(zip(form.keys, members, strict=True))
    return DictValue(named) if kind is dict else Instance(kind, named, is_local=True)


def can_copy(item: Value) -> bool:
    """Whether it is a mutable item that can be held for as long as nothing changes it."""
    return isinstance(item, NdArray) or (_is_made_of_numbers(item) and not can_hold(item))


def type_of(item: Value, on_entry: Callable[[Expr], Expr | None] = lambda _: None) -> ItemType:
    if isinstance(item, NdArray):
        extents = tuple(map(on_entry, item.shape))
        return ItemType((INT,) * (1 + item.rank), np.ndarray, item.type, extents)
    if not (can_hold(item) or can_copy(item)):
        raise UnsuitableItemError(describe(item))
    return ItemType(tuple(leaf.type for leaf in _leaves(item)), _form_of(item))


def joined(one: ItemType, other: ItemType) -> ItemType:
    if not one.columns or not other.columns:
        return one if one.columns else other
    if np.ndarray is one.form is other.form:
        if (one.columns, one.element) != (other.columns, other.element):
            raise UnsuitableItemError("arrays of different dtypes or ranks")
        pairs = zip(one.extents, other.extents, strict=True)
        return one._replace(
            extents=tuple(ours if ours is theirs else None for ours, theirs in pairs)
        )
    if (one.form, len(one.columns)) != (other.form, len(other.columns)):
        raise UnsuitableItemError("items of different lengths or kinds")
    return one._replace(columns=tuple(map(promote, one.columns, other.columns)))


def _admit(b: Context, target: GrowingList, item: Value) -> None:
    type, known = type_of(item, b.on_entry), target.item_type.extents
    if len(known) == len(type.extents) > 0:  # One extent may have several spellings.
        extents = [
            old if old is not None and b.proves(ops.equal(old, actual)) else new
            for old, new, actual in zip(known, type.extents, item.shape, strict=True)
        ]
        type = type._replace(extents=tuple(extents))
    b.widen([target], type)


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
    places = zip(target.columns, (None, *target.item_type.extents), strict=True)
    start, *shape = (_read_size(b, c, position) if n is None else n for c, n in places)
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
    return _assembled(target.item_type.form, iter(parts))


def store(b: Context, target: GrowingList, position: Expr, item: Value) -> None:
    """Replace an item. An array takes the room of the old one if it fits."""
    _admit(b, target, item)
    start = None
    if elements := target.elements:
        old, size = _stored_array(b, target, position), product(item.shape)
        fits = ops.less_equal(size, product(old.shape))
        start = b.branch(fits, lambda: old.origin[0], lambda: _reserve(b, elements, size))
    _store(b, target, position, item, start)


def _store(
    b: Context, target: GrowingList, position: Expr, item: Value, start: Expr | None = None
) -> None:
    _admit(b, target, item)
    if target.elements:
        if start is None:
            start = _reserve(b, target.elements, product(item.shape))
        arrays.fill(b, _window(target.elements, start, item.shape), _mark_as_listed(b, item).at)
        item = (start, *item.shape)
    for part in _nested(item):
        if isinstance(part, Container):
            part.epoch = None  # The copy would not see a change.
    for column, part in zip(target.columns, _leaves(item), strict=True):
        b.emit(Assign(Load(column, [position]), convert(b, part, column.type)))


def append(b: Context, target: GrowingList, item: Value) -> None:
    _admit(b, target, item)
    count = length(b, target)
    full = ops.equal(count, _copy_of(b, target.capacity))
    b.branch(full, lambda: _move_to_new_buffers(b, target, 2 * count, count), lambda: None)
    _store(b, target, count, item)
    set_length(b, target, count + 1)


def _stack_arrays(items: Value, dtype: Value, shape_if_empty: Value) -> Value:
    shape = items[0].shape if items else shape_if_empty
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
        known = tuple(ZERO if n is None else n for n in source.item_type.extents)
        stacked: NdArray = b.call(_stack_arrays, source, element.dtype, known)
        return stacked
    if not source.item_type.form:
        return arrays.copy(b, columns[0])
    form = source.item_type.form
    if any(form.members) or not issubclass(form.python_type, tuple | list):
        raise CompileError(
            "a list of run-time length makes an array only of numbers, flat rows or arrays",
            "Take the numbers out of its items with a comprehension.",
        )
    result = arrays.allocate(b, (count, const(len(columns))), promote(*(c.type for c in columns)))
    for place, column in enumerate(columns):
        part = result.view(shape=(count,), origin=(ZERO, const(place)), steps=result.steps[:1])
        arrays.fill(b, part, column.at)
    return result

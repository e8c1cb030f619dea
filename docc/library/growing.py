"""Lists whose length changes at run time: a buffer for each column, and a length.

An item is a number, a record of numbers, a row (see `rows`) or an array. Arrays are copied in and
out, and `docc.frontend.listed_arrays` refuses the programs that could tell. The variables of such a
list are assigned again and again, so every operation first copies what it needs from them.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from docc.errors import CompileError
from docc.library import arrays, rows
from docc.library.context import Context
from docc.library.conversions import convert, promote
from docc.library.rows import Arena, Row, Rows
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
            "It can hold numbers; tuples, dicts or objects of numbers that have one layout and "
            "stay unchanged; lists of these; or arrays of one dtype and rank. "
            "Use an array, or several lists.",
        )


def share_or_refuse(b: Context, lists: Sequence[GrowingList]) -> NoReturn:
    """For lists that are used by two names after a join. As rows, they can be."""
    if not any(one.elements for one in lists):
        b.decide("row", [origin for one in lists for origin in one.origins])
    raise CompileError(
        "a list of arrays that gets a second name in a branch or a loop cannot be used by both",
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
    is_record = _is_made_of_numbers(item) and not can_hold(item)
    return isinstance(item, NdArray) or is_record or _can_be_row(item)


def _can_be_row(item: Value) -> bool:
    if isinstance(item, ListValue):
        inner = (can_hold(part) or can_copy(part) for part in item.items)
        return bool(item.origins) and all(inner) and NdArray not in map(type, item.items)
    return isinstance(item, GrowingList) and not item.elements


def _is_list(form: Any) -> bool:
    return isinstance(form, Rows) or (isinstance(form, Form) and form.python_type is list)


def type_of(item: Value, on_entry: Callable[[Expr], Expr | None] = lambda _: None) -> ItemType:
    if isinstance(item, NdArray):
        extents = tuple(map(on_entry, item.shape))
        return ItemType((INT,) * (1 + item.rank), np.ndarray, item.type, extents)
    if not _is_made_of_numbers(item):
        if _can_be_row(item):
            return rows.holding(item.origins)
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
    if _is_list(one.form) and _is_list(other.form) and one.form != other.form:
        forms = [form for form in (one.form, other.form) if isinstance(form, Rows)]
        return rows.holding(frozenset().union(*(form.origins for form in forms)))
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
    if isinstance(target, Row) and type.element:
        raise UnsuitableItemError("lists of arrays")
    if rows.holds_rows(target):
        b.make_rows([item])
        b.widen([item, _row_of(b, target, ZERO)], item.item_type)
        share(b, item)


def share(b: Context, row: Row) -> None:
    """Note that another name or a list now refers to a row."""
    if row.private_depth not in (None, b.loop_depth):  # Earlier lines of the loop come after this.
        b.decide("shared", row.origins)
    row.private_depth = None


def _row_of(b: Context, holder: GrowingList, number: Expr) -> Row:
    origins = holder.item_type.form.origins | {("row of", origin) for origin in holder.origins}
    return Row.of(b.arena(b.item_type_at(origins)), number, origins)


def new_arena(b: Context, type: ItemType) -> Arena:
    if type.element:
        raise UnsuitableItemError("lists of arrays")
    return Arena(new(b, type, None, ()), new(b, ItemType((INT,) * 3), None, ()))


def new_row(b: Context, type: ItemType, origin: object, items: Sequence[Value]) -> Row:
    arena, count = b.arena(type), const(len(items))
    made = Row.of(arena, _copy_of(b, arena.headers.length), frozenset([origin]))
    made.private_depth = None if b.is_decided("shared") else b.loop_depth
    header = (_reserve(b, arena.cells, count), count, count)
    _reserve(b, arena.headers, ONE)
    for column, value in enumerate(header):
        _set_header(b, made, column, value)
    for position, item in enumerate(items):
        _store(b, made, const(position), item)
    return made


def _header(b: Context, row: Row, column: int) -> Var:
    return _read_size(b, row.arena.headers.columns[column], row.number)


def _set_header(b: Context, row: Row, column: int, value: Expr) -> None:
    place = Load(row.arena.headers.columns[column], [row.number])
    b.emit(Assign(place, ops.cast(value, place.type)))


def _start(b: Context, target: GrowingList) -> Expr:
    """Where the items start in the columns."""
    return _header(b, target, rows.START) if isinstance(target, Row) else ZERO


def _move_row(b: Context, row: Row, count: Expr) -> None:
    capacity = 2 * count + 4
    start = _reserve(b, row.arena.cells, capacity)
    for old in contents(b, row, count):
        arrays.fill(b, old.view(origin=(start,)), old.at)
    _set_header(b, row, rows.START, start)
    _set_header(b, row, rows.CAPACITY, capacity)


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
    if isinstance(target, Row):
        return _header(b, target, rows.LENGTH)
    if target in b.moved:
        share_or_refuse(b, [target])
    copy = _copy_of(b, target.length)
    b.lengths[copy] = target
    return copy


def set_length(b: Context, target: GrowingList, count: Expr) -> None:
    if isinstance(target, Row):
        _set_header(b, target, rows.LENGTH, count)
    else:
        b.emit(Assign(target.length, count))
    target.note_resize()


def contents(b: Context, target: GrowingList, count: Expr) -> list[NdArray]:
    """The first items of each column."""
    start = _start(b, target)
    return [flat.view(shape=(count,), origin=(start,)) for flat in _views(target, start + count)]


def _views(target: GrowingList, count: Expr) -> list[NdArray]:
    return [NdArray.of(Storage(c, (count,), (ONE,)), whole=False) for c in target.columns]


def _move_to_new_buffers(b: Context, target: GrowingList, capacity: Expr, count: Expr) -> None:
    for old in _views(target, count):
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
    [flat] = _views(elements, start + product(shape))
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
    position += _start(b, target)
    if rows.holds_rows(target):
        return _row_of(b, target, _read_size(b, target.columns[0], position))
    parts = [
        b.define(ops.cast(Load(column, [position]), type))
        for column, type in zip(target.columns, target.item_type.columns, strict=True)
    ]
    item = _assembled(target.item_type.form, iter(parts))
    if isinstance(item, ListValue):
        item.holder = target
    return item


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
    if isinstance(item, Row):
        item = item.number
    position += _start(b, target)
    for part in _nested(item):
        if isinstance(part, Container):
            part.epoch = None  # The copy would not see a change.
    for column, part in zip(target.columns, _leaves(item), strict=True):
        b.emit(Assign(Load(column, [position]), convert(b, part, column.type)))


def append(b: Context, target: GrowingList, item: Value) -> None:
    _admit(b, target, item)
    count = length(b, target)
    if isinstance(row := target, Row):
        full = ops.equal(count, _header(b, row, rows.CAPACITY))
        b.branch(full, lambda: _move_row(b, row, count), lambda: None)
    else:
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


def arrays_of_rows(source: Value) -> Value:
    return [np.array(row) for row in source]


def to_array(b: Context, source: GrowingList) -> NdArray:
    """`np.array(source)`."""
    if rows.holds_rows(source):
        return to_array(b, b.call(arrays_of_rows, source))
    count = length(b, source)
    columns = contents(b, source, count)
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

"""Lists whose length changes at run time: a buffer for each column, and a length.

An item is a number, an array, a record of those, or a row (see `rows`). Arrays are copied in and
out, and `docc.frontend.listed_arrays` refuses the programs that could tell. The variables of such a
list are assigned again and again, so every operation first copies what it needs from them.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from docc.errors import CompileError
from docc.library import arrays, rows
from docc.library.context import Context
from docc.library.conversions import convert, promote
from docc.library.rows import Arena, Row, Rows
from docc.library.values import (
    ArrayPart,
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
from docc.sdfg.types import FLOAT64, HANDLE, INT, MAX_EXTENT, Array, ScalarType

_FIRST_CAPACITY = 8


class UnsuitableItemError(CompileError):
    """A list of run-time length is given something that it cannot hold."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"a list whose length depends on run-time values cannot hold {what}",
            "It can hold numbers, arrays, lists of numbers, and tuples, dicts or objects of "
            "numbers and arrays that stay unchanged. All items must have one layout.",
        )


@dataclass(frozen=True)
class Outsider:
    """The origin of a long list of the caller's, of which compiled code has only a copy."""

    label: str


def outsider_among(origins: Iterable[object]) -> str | None:
    return min((one.label for one in origins if isinstance(one, Outsider)), default=None)


def refuse_outsiders(origins: Iterable[object], action: str) -> None:
    if label := outsider_among(origins):
        raise CompileError(
            f"the long list {label!r} comes from outside the function, and cannot {action}",
            "Use a copy, made with list(...), or an array.",
        )


def share_or_refuse(b: Context, lists: Sequence[GrowingList]) -> NoReturn:
    """For lists that are used by two names after a join. As rows, they can be."""
    origins = [origin for one in lists for origin in one.origins]
    refuse_outsiders(origins, "have two names after a branch or a loop")
    if not any(one.elements for one in lists):
        b.decide("row", origins)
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


def _is_record(item: Value) -> bool:
    return all(isinstance(leaf, NdArray) or _is_made_of_numbers(leaf) for leaf in _leaves(item))


def can_hold(item: Value) -> bool:
    return _is_made_of_numbers(item) and not any(isinstance(p, Container) for p in _nested(item))


def _form_of(item: Value) -> Form | None:
    if members := _members(item):
        return Form(python_type(item), tuple(members), tuple(map(_form_of, members.values())))
    return None


def _assembled(form: Form | None, leaves: Iterator[Value]) -> Value:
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
    return (_is_record(item) and not can_hold(item)) or _can_be_row(item)


def _can_be_row(item: Value) -> bool:
    if isinstance(item, ListValue):
        inner = (can_hold(part) or can_copy(part) for part in item.items)
        return bool(item.origins) and all(inner) and NdArray not in map(type, item.items)
    return isinstance(item, GrowingList) and not item.elements


def _is_list(form: Any) -> bool:
    return isinstance(form, Rows) or (isinstance(form, Form) and form.python_type is list)


def type_of(item: Value, on_entry: Callable[[Expr], Expr | None] = lambda _: None) -> ItemType:
    if not _is_record(item):
        if _can_be_row(item):
            return rows.holding(item.origins)
        raise UnsuitableItemError(describe(item))
    columns: list[ScalarType] = []
    parts = []
    for leaf in _leaves(item):
        if isinstance(leaf, NdArray):
            parts.append(ArrayPart(len(columns), leaf.type, tuple(map(on_entry, leaf.shape))))
        columns += [INT] * (1 + leaf.rank) if isinstance(leaf, NdArray) else [leaf.type]
    form = np.ndarray if isinstance(item, NdArray) else _form_of(item)
    return ItemType(tuple(columns), form, tuple(parts))


def _layout(type: ItemType) -> list[object]:
    return [(part.first_column, part.element, len(part.extents)) for part in type.arrays]


def joined(one: ItemType, other: ItemType) -> ItemType:
    if not one.columns or not other.columns:
        return one if one.columns else other
    if _is_list(one.form) and _is_list(other.form) and one.form != other.form:
        forms = [form for form in (one.form, other.form) if isinstance(form, Rows)]
        return rows.holding(frozenset().union(*(form.origins for form in forms)))
    if one.form == other.form and _layout(one) != _layout(other):
        raise UnsuitableItemError("arrays of different dtypes or ranks")
    if (one.form, len(one.columns)) != (other.form, len(other.columns)):
        raise UnsuitableItemError("items of different lengths or kinds")
    parts = (
        ours._replace(
            extents=tuple(
                n if n is m else None for n, m in zip(ours.extents, theirs.extents, strict=True)
            )
        )
        for ours, theirs in zip(one.arrays, other.arrays, strict=True)
    )
    return ItemType(tuple(map(promote, one.columns, other.columns)), one.form, tuple(parts))


def _admit(b: Context, target: GrowingList, item: Value) -> None:
    refuse_outsiders(target.origins, "be changed")
    known = [n for part in target.item_type.arrays for n in part.extents]
    in_turn = iter(known)

    def on_entry(extent: Expr) -> Expr | None:  # One extent may have several spellings.
        old = next(in_turn, None)
        return old if old is not None and b.proves(ops.equal(old, extent)) else b.on_entry(extent)

    type = type_of(item, on_entry)
    b.widen([target], type)
    if isinstance(target, Row) and type.arrays:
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
    if type.arrays:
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
    made.elements = tuple(
        declare(names, f"{hint}_elements", ItemType((part.element,)), origins)
        for part in type.arrays
    )
    return made


def layers(target: GrowingList) -> list[GrowingList]:
    return [target, *target.elements]


def new(b: Context, type: ItemType, origin: object, items: Sequence[Value]) -> GrowingList:
    made = declare(b.names, "list", type, frozenset([origin]))
    _move_to_new_buffers(b, made, const(max(len(items), _FIRST_CAPACITY)), ZERO)
    for elements in made.elements:
        _move_to_new_buffers(b, elements, const(_FIRST_CAPACITY), ZERO)
        set_length(b, elements, ZERO)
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
    refuse_outsiders(target.origins, "be changed")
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


def _stored_arrays(b: Context, target: GrowingList, position: Expr) -> Iterator[NdArray]:
    for part, elements in zip(target.item_type.arrays, target.elements, strict=True):
        places = zip(target.columns[part.first_column :], (None, *part.extents), strict=False)
        start, *shape = (_read_size(b, c, position) if n is None else n for c, n in places)
        yield _window(elements, start, tuple(shape))


def leaf_columns(type: ItemType) -> Iterator[range]:
    """For each number or array in an item, its columns."""
    widths = {part.first_column: 1 + len(part.extents) for part in type.arrays}
    column = 0
    while column < len(type.columns):
        yield range(column, column := column + widths.get(column, 1))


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
    position += _start(b, target)
    if rows.holds_rows(target):
        return _row_of(b, target, _read_size(b, target.columns[0], position))
    type = target.item_type
    stored = zip(type.arrays, _stored_arrays(b, target, position), strict=True)
    copies = {part.first_column: _mark_as_listed(b, arrays.copy(b, old)) for part, old in stored}
    leaves = [
        copies.get(at) or b.define(ops.cast(Load(target.columns[at], [position]), type.columns[at]))
        for at, *_ in leaf_columns(type)
    ]
    item = leaves[0] if type.form is np.ndarray else _assembled(type.form, iter(leaves))
    if isinstance(item, ListValue):
        item.holder = target
    return item


def store(b: Context, target: GrowingList, position: Expr, item: Value) -> None:
    """Replace an item. An array takes the room of the old one if it fits."""
    _admit(b, target, item)

    def start(elements: GrowingList, old: NdArray, new: NdArray) -> Value:
        size = product(new.shape)
        fits = ops.less_equal(size, product(old.shape))
        return b.branch(fits, lambda: old.origin[0], lambda: _reserve(b, elements, size))

    given = [leaf for leaf in _leaves(item) if isinstance(leaf, NdArray)]
    starts = list(map(start, target.elements, _stored_arrays(b, target, position), given))
    _store(b, target, position, item, starts)


def _store(
    b: Context, target: GrowingList, position: Expr, item: Value, starts: Sequence[Expr] = ()
) -> None:
    _admit(b, target, item)
    values: list[Expr] = []
    buffers, rooms = iter(target.elements), iter(starts)
    for leaf in _leaves(item):
        if isinstance(leaf, NdArray):
            elements = next(buffers)
            start = next(rooms) if starts else _reserve(b, elements, product(leaf.shape))
            arrays.fill(b, _window(elements, start, leaf.shape), _mark_as_listed(b, leaf).at)
            values += [start, *leaf.shape]
        else:
            values.append(leaf.number if isinstance(leaf, Row) else leaf)
    position += _start(b, target)
    for part in _nested(item):
        if isinstance(part, Container):
            part.epoch = None  # The copy would not see a change.
    for column, value in zip(target.columns, values, strict=True):
        b.emit(Assign(Load(column, [position]), convert(b, value, column.type)))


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
    if source.item_type.form is np.ndarray:
        [whole] = source.item_type.arrays
        known = tuple(ZERO if n is None else n for n in whole.extents)
        stacked: NdArray = b.call(_stack_arrays, source, whole.element.dtype, known)
        return stacked
    if not source.item_type.form:
        return arrays.copy(b, columns[0])
    form = source.item_type.form
    if source.elements and issubclass(form.python_type, tuple | list):
        return to_array(b, b.call(arrays_of_rows, source))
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

"""Lists, and the built-ins that consume an iterable.

A list starts as a `ListValue`, whose items are known one by one. Where it is changed in a way
that cannot be followed at compile time, the function is parsed again with a `GrowingList`.
"""

import operator
from collections import deque

import numpy as np

from docc import callbacks
from docc.errors import CompileError
from docc.library import growing, hashing, host, iterables, objects, rows
from docc.library.context import Context, each
from docc.library.conversions import as_int
from docc.library.slicing import checked_index, resolve_slice
from docc.library.table import Entry, composite, method, primitive, register
from docc.library.values import (
    Generator,
    GrowingList,
    ListValue,
    NdArray,
    RangeValue,
    Value,
    items_of,
    python_type,
)
from docc.sdfg import ops
from docc.sdfg.expr import ONE, ZERO, Const, Expr
from docc.sdfg.types import INT64

AnyList = ListValue | GrowingList
#: A list of up to this many items, known when it is made, is held item by item.
_FEW = 64


def _not_a_copy(b: Context, target: ListValue) -> None:
    """Start again if it stands for an item of another list, which must then hold rows."""
    if target.holder:
        b.widen([target.holder], rows.holding())


def _editable(b: Context, target: ListValue, *added: Value) -> list[Value]:
    _not_a_copy(b, target)
    if target.epoch is not b.epoch:
        b.make_changeable(target, added)
    return target.items


def _resizable(b: Context, target: ListValue, *added: Value) -> list[Value]:
    target.resizes += 1
    return _editable(b, target, *added)


def _position(b: Context, target: AnyList, index: Value, message: str) -> Expr:
    return checked_index(b, as_int(b, index), b.call(len, target), message)


def _known_items(b: Context, iterable: Value) -> list[Value] | None:
    """The items, where they are few or cannot be walked by a loop."""
    if isinstance(iterable, GrowingList) or objects.is_lazy(b, iterable):
        return None
    walk = iterables.items(b, iterable, consumes=False)
    few = isinstance(walk.length, Const) and walk.length.value <= _FEW
    return b.sequence(iterable) if few or walk.unrolled else None


def _collect(iterable: Value) -> Value:
    items = []
    for item in iterable:
        items.append(item)
    return items


@primitive(list, method("copy", list), samples=["list(m.shape)", "list(x)", "list(range(n))"])
def list_function(b: Context, iterable: Value = (), /) -> Value:
    items = _known_items(b, iterable)
    return b.call(_collect, iterable) if items is None else ListValue(items, b.epoch)


@primitive(method("append", list), samples=["((items := list(y)).append(y[0]), items)"])
def append(b: Context, target: AnyList, item: Value, /) -> None:
    if isinstance(target, GrowingList):
        growing.append(b, target, item)
    else:
        _resizable(b, target, item).append(item)


def _append_all(target: Value, iterable: Value) -> None:
    for item in iterable:
        target.append(item)


@primitive(method("extend", list), samples=["((items := list(y)).extend(x), items)"])
def extend(b: Context, target: AnyList, iterable: Value, /) -> None:
    items = _known_items(b, iterable)
    if items is None:
        may_be_it = iterable is target or type(iterable) is type(target) is rows.Row
        b.call(_append_all, target, b.call(_copy_of, iterable) if may_be_it else iterable)
    for item in items or ():
        append(b, target, item)


def _close_gap(target: Value, position: Value) -> None:
    for later in range(position + 1, len(target)):
        target[later - 1] = target[later]


@primitive(method("pop", list), samples=["((items := list(y)).pop(), items)"])
def pop(b: Context, target: AnyList, index: Value = -ONE, /) -> Value:
    if isinstance(target, ListValue):
        items = _resizable(b, target)
        position = _position(b, target, index, "pop index out of range")
        if not isinstance(position, Const):
            b.make_changeable(target, ())
        return items.pop(position.value)
    position = _position(b, target, index, "pop index out of range")
    item = growing.load(b, target, position)
    if index is not -ONE:
        b.call(_close_gap, target, position)
    growing.set_length(b, target, growing.length(b, target) - 1)
    return item


@primitive(method("clear", list), samples=["((items := list(y)).clear(), items)"])
def clear(b: Context, target: AnyList, /) -> None:
    if isinstance(target, GrowingList):
        growing.length(b, target)
        growing.set_length(b, target, ZERO)
    else:
        _resizable(b, target).clear()


def _insert(target: Value, index: Value, item: Value) -> None:
    count = len(target)
    position = max(index + count, 0) if index < 0 else min(index, count)
    target.append(item)
    for place in range(count, position, -1):
        target[place] = target[place - 1]
    target[position] = item


@primitive(method("insert", list), samples=["((items := list(y)).insert(0, y[0]), items)"])
def insert(b: Context, target: AnyList, index: Value, item: Value, /) -> None:
    position = as_int(b, index)
    if isinstance(target, ListValue) and isinstance(position, Const):
        _resizable(b, target, item).insert(position.value, item)
    else:
        b.call(_insert, target, position, item)


def _replace_items(b: Context, target: AnyList, source: Value) -> None:
    clear(b, target)
    extend(b, target, source)


@primitive(method("reverse", list), samples=["((items := list(y)).reverse(), items)"])
def reverse(b: Context, target: AnyList, /) -> None:
    _replace_items(b, target, b.call(list, b.call(reversed, target)))


@composite(method("index", list), method("index", tuple), samples=["(1, 3, 3).index(n)"])
def index_method(items: Value, wanted: Value, /) -> Value:
    for position, item in enumerate(items):
        if item == wanted:
            return position
    raise ValueError("the value is not in the sequence")


@composite(method("count", list), method("count", tuple), samples=["[1, 3, 3].count(n)"])
def count_method(items: Value, wanted: Value, /) -> Value:
    return sum(1 for item in items if item == wanted)


@composite(method("remove", list), samples=["((items := list(k)).remove(3), items)"])
def remove(items: Value, wanted: Value, /) -> None:
    items.pop(items.index(wanted))


def _gather(items: Value, positions: Value) -> Value:
    return [items[position] for position in positions]


def read(b: Context, source: GrowingList, index: Value) -> Value:
    if isinstance(index, slice):
        start, step, count = resolve_slice(b, index, growing.length(b, source))
        return b.call(_gather, source, iterables.Items(count, lambda at: start + at * step))
    return growing.load(b, source, _position(b, source, index, "list index out of range"))


def write(b: Context, target: AnyList, index: Value, item: Value) -> None:
    position = _position(b, target, index, "list assignment index out of range")
    if isinstance(target, GrowingList):
        growing.store(b, target, position, item)
        return
    if isinstance(position, Const) and target.items[position.value] is item:
        return  # `arrays[0] += 1` changes the array, and not the list.
    _not_a_copy(b, target)
    if not target.origins and target.epoch is None:  # It may be the caller's.
        place = b.constant(position, "the index of an item to assign in a list from outside")
        if b.assign_outside(target, place, item):
            target.items[place] = item
            return
    if not isinstance(position, Const) and all(map(growing.can_hold, [*target.items, item])):
        b.make_changeable(target, (item,))
    try:
        place = b.constant(position, "the index of a list item to assign")
    except CompileError:
        if all(map(growing.can_copy, [*target.items, item])):
            b.make_changeable(target, (item,))
        raise
    # Numbers are as well off in a growing list, which any index can reach.
    if all(map(growing.can_hold, [*target.items, item])) or not b.may_assign_in(target):
        if target.serial is None:
            _editable(b, target, item)
    target.items[place] = item


def _splice(target: Value, start: Value, step: Value, count: Value, items: Value) -> None:
    if len(items) == count:
        for place, item in enumerate(items):
            target[start + place * step] = item
    elif step != 1:
        raise ValueError(
            f"attempt to assign sequence of size {len(items)} to extended slice of size {count}"
        )
    else:
        rest = target[start + count :]
        for _ in range(len(target) - start):
            target.pop()
        target.extend(items)
        target.extend(rest)


def write_slice(b: Context, target: AnyList, key: slice, source: Value) -> None:
    start, step, count = resolve_slice(b, key, b.call(len, target))
    b.call(_splice, target, start, step, count, b.call(_copy_of, source))


def _copy_of(source: Value) -> Value:
    return list(source)


def _repeat(items: Value, count: Value) -> Value:
    result: Value = []
    for _ in range(count):
        result.extend(items)
    return result


def _concatenate(left: Value, right: Value) -> Value:
    result = list(left)
    result.extend(right)
    return result


def _compare(left: Value, right: Value, relation: Value) -> Value:
    for one, other in zip(left, right, strict=False):
        if one != other:
            return bool(relation(one, other))
    return relation(len(left), len(right))


def repeat(b: Context, items: Value, times: Value) -> Value:
    count, known = as_int(b, times), items_of(items)
    if known is not None:
        few = isinstance(count, Const) and count.value * len(known) <= _FEW
        are_lists = not isinstance(count, Const) and all(python_type(v) is list for v in known)
        if few or isinstance(items, tuple) or not (are_lists or all(map(growing.can_hold, known))):
            repeated = list(known) * b.constant(count, "the count that repeats a sequence")
            return tuple(repeated) if isinstance(items, tuple) else ListValue(repeated, b.epoch)
    return b.call(_repeat, items, count)


def combine(b: Context, function: Value, left: AnyList, right: AnyList) -> Value:
    """Add or compare two lists."""
    if function is operator.add:
        return b.call(_concatenate, left, right)
    return b.call(_compare, left, right, function)


def apply_in_place(b: Context, name: str, target: AnyList, value: Value) -> None:
    if name == "add":
        extend(b, target, value)
    elif name == "multiply":
        _replace_items(b, target, repeat(b, target, value))
    else:
        b.fail(TypeError, "unsupported operand type(s) for a list")


def _keys_of(items: Value, key: Value) -> Value:
    return items if key is None else [key(item) for item in items]


def sorted_function(
    b: Context, iterable: Value, /, *, key: Value = None, reverse: Value = False
) -> Value:
    items = b.call(list, hashing.in_any_order(b, iterable) if key is None else iterable)
    keys, count = b.call(_keys_of, items, key), b.call(len, items)
    wanted = host.ArrayResult(INT64, (count,))
    [order] = host.call(b, callbacks.sorting_order, [keys, b.call(bool, reverse)], {}, [wanted])
    return b.call(_gather, items, order)


register("host", [sorted], ["sorted(x)", "sorted((s, 0.5, 9.0), key=abs, reverse=True)"])(
    sorted_function
)


@primitive(method("sort", list), samples=["((items := list(y)).sort(reverse=True), items)"])
def sort(b: Context, target: AnyList, /, *, key: Value = None, reverse: Value = False) -> None:
    _replace_items(b, target, sorted_function(b, target, key=key, reverse=reverse))


def _python_items(array: Value) -> Value:
    if array.ndim == 0:
        return array.item()
    if array.ndim == 1:
        return [item.item() for item in array]
    return [row.tolist() for row in array]


@primitive(method("tolist"), samples=["x.tolist()", "k[0].tolist()", "np.ones((2, 2)).tolist()"])
def tolist(b: Context, a: Value, /) -> Value:
    return b.call(_python_items, a)


@composite(sum, samples=["sum(x)", "sum(m, 1)", "sum(v * v for v in k if v > 0)"])
def sum_function(iterable: Value, /, start: Value = 0) -> Value:
    total = start
    for item in iterable:
        total = total + item
    return total


@composite(any, samples=["any(p)", "any(v > s for row in m for v in row)"])
def any_function(iterable: Value, /) -> Value:
    for item in iterable:  # noqa: SIM110
        if item:
            return True
    return False


@composite(all, samples=["all(p)", "all(v > 0 for v in y)"])
def all_function(iterable: Value, /) -> Value:
    for item in iterable:  # noqa: SIM110
        if not item:
            return False
    return True


@composite(map, samples=["list(map(abs, k))", "sum(map(operator.mul, x, y))"])
def map_function(function: Value, iterable: Value, /, *others: Value) -> Value:
    if others:
        return (function(*items) for items in zip(iterable, *others, strict=False))
    return (function(item) for item in iterable)


@composite(filter, samples=["list(filter(None, k))", "list(filter(lambda v: v > 0, x))"])
def filter_function(function: Value, iterable: Value, /) -> Value:
    return (item for item in iterable if (item if function is None else function(item)))


def _first(iterator: Value, default: Value) -> Value:
    for item in iterator:
        return item
    if default:
        return default[0]
    raise StopIteration


@primitive(next, samples=["next((v for v in k if v < 0), None)"])
def next_function(b: Context, iterator: Value, /, *default: Value) -> Value:
    if not isinstance(iterator, Generator | iterables.Items) or len(default) > 1:
        b.fail(TypeError, "next() takes an iterator and perhaps a default")
    return b.call(_first, iterator, default)


def stack_rows(rows: Value, may_be_empty: Value) -> Value:
    """`np.array` of a generator's items, where those are arrays or lists."""
    flat: Value = []
    shape, count = None, 0
    for item in rows:
        row = np.asarray(item)
        if shape is not None and row.shape != shape:
            raise ValueError("setting an array element with a sequence: the items differ in shape")
        shape, count = row.shape, count + 1
        flat.extend(row.ravel())
    if shape is not None:
        return np.array(flat).reshape((count, *shape)).copy()
    if may_be_empty:
        return np.array(flat)
    raise ValueError("need at least one array to stack")


def _stack(rows: Value, axis: Value = 0) -> Value:
    return np.moveaxis(rows, 0, axis).copy()


def _vstack(rows: Value) -> Value:
    if rows.ndim < 3:
        return rows if rows.ndim == 2 else rows[:, None].copy()
    return rows.reshape((rows.shape[0] * rows.shape[1], *rows.shape[2:])).copy()


#: For each function that stacks a list, the one that does the same given `stack_rows` of it.
STACKING: list[tuple[Value, Value]] = [
    *((np.array, np.array), (np.asarray, np.asarray)),
    *((np.stack, Entry("composite", _stack, ())), (np.vstack, Entry("composite", _vstack, ()))),
]


def _take(iterable: Value, dtype: Value, count: Value) -> Value:
    items: Value = []
    if count:
        for item in iterable:
            items.append(dtype.type(item))
            if len(items) == count:
                break
    if len(items) < count:
        raise ValueError("iterator too short")
    return np.array(items, dtype)


@composite(
    np.fromiter, samples=["np.fromiter((2 * v for v in x), int)", "np.fromiter(k, float, n)"]
)
def fromiter(iter: Value, dtype: Value, count: Value = -1) -> Value:
    return _take(iter, np.dtype(dtype), count)


def as_operand(b: Context, value: Value) -> Value:
    """A value for NumPy, with each list of run-time length, and each such range, as an array."""
    if isinstance(value, GrowingList):
        return growing.to_array(b, value)
    if python_type(value) is deque:
        return as_operand(b, b.call(list, value))
    if isinstance(value, RangeValue):
        if items := _known_items(b, value):
            return ListValue(items)
        return b.call(np.arange, value.start, value.stop, value.step)
    if type(value) is tuple or isinstance(value, ListValue):
        old = items_of(value) or ()
        new = each(b, as_operand, old)
        if any(map(operator.is_not, old, new)):
            return tuple(new) if isinstance(value, tuple) else ListValue(new)
    return value


def like_an_empty_list(b: Context, array: NdArray) -> Value:
    """NumPy makes a float64 vector of an empty list, whatever the list might have held."""
    return b.branch(ops.equal(array.shape[0], 0), lambda: b.call(np.empty, 0), lambda: array)

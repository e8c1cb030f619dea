"""Sets, and dicts whose keys are known only at run time. A key is an int or a tuple of ints.

The lists `_keys` and `_values` are in the order of insertion. `_links` chains the entries of a
bucket, and marks those that were removed. `_version` counts insertions and removals.
"""

from collections import Counter, defaultdict

import numpy as np

from docc import callbacks
from docc.errors import CompileError
from docc.library import growing, objects
from docc.library.context import Context
from docc.library.table import Entry, composite, method, primitive
from docc.library.values import (
    GrowingList,
    HashedDict,
    Instance,
    ItemType,
    Value,
    describe,
    python_type,
)
from docc.sdfg.expr import Expr
from docc.sdfg.types import INT

_END, _REMOVED = -1, -2
_MULTIPLIER = 0x5851F42D4C957F2D
_FIRST_BUCKETS = 8
_DICTS = HashedDict, defaultdict, Counter


class View:
    """The keys, values or items of such a dict."""


def _of(kinds: tuple[type, ...], name: str) -> list[Value]:
    return [method(name, kind) for kind in kinds]


def is_key(value: Value) -> bool:
    parts = value if type(value) is tuple else (value,)
    return bool(parts) and all(isinstance(p, Expr) and p.type.kind in "biu" for p in parts)


def _checked_parts(b: Context, key: Value) -> Value:
    if not is_key(key):
        raise CompileError(
            f"a set, or a dict with run-time keys, cannot have {describe(key)} as a key",
            "Use ints, or tuples of ints.",
        )
    return key if type(key) is tuple else (key,)


def _load(b: Context, items: GrowingList, at: Expr) -> Value:
    growing.length(b, items)  # refuses a list that has been moved
    return growing.load(b, items, at)


def _make_room_for(b: Context, table: Instance, key: Value, value: Value) -> None:
    """Learn the types of keys and values together, as each discovery costs another parse."""
    try:
        b.widen([table.attributes["_keys"]], growing.type_of(key))
    finally:
        if table.python_type is not set:
            b.widen([table.attributes["_values"]], growing.type_of(value))


_parts: Value = Entry("primitive", _checked_parts, ())
_admit: Value = Entry("primitive", _make_room_for, ())
# A table's own positions are always valid, and checks on them would be most of its code.
_item: Value = Entry("primitive", _load, ())
_put: Value = Entry("primitive", growing.store, ())


def _bucket(table: Value, key: Value) -> Value:
    mixed = np.uint64(0)
    for part in _parts(key):
        mixed = (mixed ^ np.uint64(np.int64(part))) * np.uint64(_MULTIPLIER)
        mixed ^= mixed >> np.uint64(32)
    return int(mixed >> np.uint64(1)) & (len(table._buckets) - 1)


def _find(table: Value, key: Value) -> Value:
    at = _item(table._buckets, _bucket(table, key))
    while at >= 0 and _item(table._keys, at) != key:
        at = _item(table._links, at)
    return at


def _link(table: Value, at: Value) -> None:
    bucket = _bucket(table, _item(table._keys, at))
    _put(table._links, at, _item(table._buckets, bucket))
    _put(table._buckets, bucket, at)


def _rebuild(table: Value) -> None:
    """Drop the removed entries, and make room for as many again as are left."""
    size = len(table._buckets)
    while size < 2 * table._count:
        size *= 2
    table._buckets.clear()
    for _ in range(size):
        table._buckets.append(_END)
    kept = 0
    for at in range(len(table._keys)):
        if _item(table._links, at) != _REMOVED:
            _put(table._keys, kept, _item(table._keys, at))
            if not isinstance(table, set):
                _put(table._values, kept, _item(table._values, at))
            _link(table, kept)
            kept += 1
    while len(table._keys) > kept:
        _drop_last(table)


def _drop_last(table: Value) -> None:
    table._keys.pop()
    table._links.pop()
    if not isinstance(table, set):
        table._values.pop()


def _insert(table: Value, key: Value, value: Value) -> None:
    _admit(table, key, value)
    table._keys.append(key)
    table._links.append(_END)
    if not isinstance(table, set):
        table._values.append(value)
    _link(table, len(table._keys) - 1)
    table._count += 1
    table._version += 1
    if len(table._keys) > len(table._buckets):
        _rebuild(table)


def _unlink(table: Value, at: Value) -> None:
    bucket = _bucket(table, _item(table._keys, at))
    earlier = _item(table._buckets, bucket)
    if earlier == at:
        _put(table._buckets, bucket, _item(table._links, at))
    else:
        while _item(table._links, earlier) != at:
            earlier = _item(table._links, earlier)
        _put(table._links, earlier, _item(table._links, at))
    _put(table._links, at, _REMOVED)
    table._count -= 1
    table._version += 1


def _initialise(table: Value, factory: Value) -> None:
    for _ in range(_FIRST_BUCKETS):
        table._buckets.append(_END)
    table._count, table._version, table._factory = 0, 0, factory


def new(b: Context, kind: type, factory: Value = None) -> Instance:
    made = objects.new(b, kind, followed=True)
    for name in ("_keys", "_values", "_links", "_buckets"):
        with b.within(name):
            type = ItemType((INT,)) if name in ("_links", "_buckets") else ItemType()
            made.attributes[name] = b.growing_list(type)
    b.call(_initialise, made, factory)
    return made


@composite(*_of((set, *_DICTS), "__len__"), samples=["len(set(k))"])
def length(table: Value) -> Value:
    return table._count


@composite(*_of((set, *_DICTS), "__contains__"), samples=["(n in set(k), 1 in set(k))"])
def contains(table: Value, key: Value) -> Value:
    return _find(table, key) >= 0


def _is_entry(table: Value, at: Value, count: Value, version: Value) -> Value:
    if table._version != version:
        raise RuntimeError("dictionary changed size during iteration")
    return at < count and _item(table._links, at) != _REMOVED


def _entry(table: Value, at: Value, part: Value) -> Value:
    if part == "items":
        return _item(table._keys, at), _item(table._values, at)
    return _item(table._keys, at) if part == "keys" else _item(table._values, at)


@composite(*_of(_DICTS, "__iter__"), samples=["list(dict(zip(k, x)))"])
def entries(table: Value, part: Value = "keys") -> Value:
    count, version = len(table._keys), table._version
    return (
        _entry(table, at, part) for at in range(count + 1) if _is_entry(table, at, count, version)
    )


def in_any_order(b: Context, iterable: Value) -> Value:
    """An iterable for a function whose result does not depend on the order."""
    return b.call(entries, iterable) if python_type(iterable) is set else iterable


@primitive(method("__iter__", set), samples=["min(set(k))"])
def iterate_set(b: Context, table: Value) -> Value:
    raise CompileError(
        "iterating over a set is not supported, as the order would not be Python's",
        "Iterate over sorted(...) of it.",
    )


@composite(*_of((set, *_DICTS), "__reduce__"), samples=["{k[0]: s}"])
def for_python(table: Value) -> Value:
    if isinstance(table, set):
        return set, list(entries(table))
    keys, values = list(entries(table)), list(entries(table, "values"))
    if isinstance(table, Counter):
        return callbacks.counter_of, keys, values
    return callbacks.dict_of, keys, values, isinstance(table, defaultdict), table._factory


def _add_all(table: Value, iterable: Value) -> None:
    for key in iterable:
        add(table, key)


@primitive(method("update", set), samples=["((items := set(k)).update(set(j)), items)"])
def update(b: Context, table: Value, iterable: Value, /) -> None:
    b.call(_add_all, table, in_any_order(b, iterable))


@primitive(
    set, method("copy", set), samples=["set(k)", "sorted({(v, n) for v in k})", "max({n, 1})"]
)
def set_function(b: Context, iterable: Value = (), /) -> Value:
    made = new(b, set)
    update(b, made, iterable)
    return made


@composite(method("add", set), samples=["((items := set(k)).add(k[0] + 9), items)"])
def add(table: Value, key: Value, /) -> None:
    if key not in table:
        _insert(table, key, None)


@composite(method("discard", set), samples=["((items := set(k)).discard(n), items)"])
def discard(table: Value, key: Value, /) -> None:
    if (at := _find(table, key)) >= 0:
        _unlink(table, at)


def _existing(table: Value, key: Value) -> Value:
    if (at := _find(table, key)) < 0:
        raise KeyError(key)
    return at


@composite(method("remove", set), *_of(_DICTS, "__delitem__"), samples=["set(k).remove(n)"])
def remove(table: Value, key: Value, /) -> None:
    if not isinstance(table, Counter) or key in table:
        _unlink(table, _existing(table, key))


def _operand(other: Value) -> Value:
    if not isinstance(other, set):
        raise TypeError("unsupported operand type for a set")
    return other


@composite(method("__and__", set), samples=["set(k) & set(j)"])
def intersection(table: Value, other: Value) -> Value:
    other = _operand(other)
    return {key for key in entries(table) if key in other}


@composite(method("__sub__", set), samples=["set(k) - set(j)"])
def difference(table: Value, other: Value) -> Value:
    other = _operand(other)
    return {key for key in entries(table) if key not in other}


@composite(method("__ior__", set), samples=["operator.ior(set(k), set(j))"])
def unite(table: Value, other: Value) -> Value:
    table.update(_operand(other))
    return table


@composite(method("__or__", set), samples=["set(k) | set(j)"])
def union(table: Value, other: Value) -> Value:
    return unite(set(table), other)


@composite(method("__isub__", set), samples=["operator.isub(set(k), set(j))"])
def subtract(table: Value, other: Value) -> Value:
    for key in list(entries(_operand(other))):
        discard(table, key)
    return table


@composite(method("__iand__", set), samples=["operator.iand(set(k), set(j))"])
def intersect(table: Value, other: Value) -> Value:
    return subtract(table, table - other)


@primitive(defaultdict, samples=["((d := collections.defaultdict(float))[k[0]], d)"])
def defaultdict_function(b: Context, default_factory: Value, /) -> Value:
    return new(b, defaultdict, default_factory)


@composite(*_of(_DICTS, "__getitem__"), samples=["dict(zip(k, x))[n]"])
def read(table: Value, key: Value) -> Value:
    if isinstance(table, Counter):
        return get(table, key, 0)
    if table._factory is not None and key not in table:
        _insert(table, key, table._factory())
    return _item(table._values, _existing(table, key))


@composite(*_of(_DICTS, "__setitem__"), samples=["{v: 2 * v for v in k}"])
def write(table: Value, key: Value, value: Value) -> None:
    if (at := _find(table, key)) < 0:
        _insert(table, key, value)
    else:
        _put(table._values, at, value)


@composite(*_of(_DICTS, "get"), samples=["{k[0]: s}.get(k[1])"])
def get(table: Value, key: Value, default: Value = None, /) -> Value:
    at = _find(table, key)
    return default if at < 0 else _item(table._values, at)


@composite(*_of(_DICTS, "pop"), samples=["((d := {k[0]: s}).pop(n), d)"])
def pop(table: Value, key: Value, /, *default: Value) -> Value:
    if default and key not in table:
        return default[0]
    at = _existing(table, key)
    _unlink(table, at)
    return _item(table._values, at)


def _register_view(part: str) -> None:
    @primitive(*_of(_DICTS, part), samples=[f"list({{k[0]: s}}.{part}())"])
    def view(b: Context, table: Value, /) -> Value:
        return Instance(View, {"_table": table, "_part": part}, is_local=True)


for _part in ("keys", "values", "items"):
    _register_view(_part)


@composite(method("__iter__", View), samples=["sum({k[0]: s}.values())"])
def iterate_view(view: Value) -> Value:
    return entries(view._table, view._part)


@composite(method("__len__", View), samples=["len({k[0]: s}.keys())"])
def view_length(view: Value) -> Value:
    return len(view._table)

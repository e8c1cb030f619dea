"""Small parts of the standard library that numeric code leans on."""

import bisect
import copy
import dataclasses
import inspect
import operator
import time
import warnings
from functools import partial

import numpy as np

from docc import callbacks
from docc.errors import CompileError
from docc.library import host, objects, rows
from docc.library.context import Context
from docc.library.table import composite, lookup, primitive, register
from docc.library.values import (
    Function,
    GrowingList,
    Instance,
    ListValue,
    Method,
    NdArray,
    Refused,
    Value,
    describe,
    python_type,
)
from docc.sdfg.expr import FALSE, Expr, const
from docc.sdfg.types import FLOAT, HANDLE

_COPY_HOOKS = (
    "__copy__",
    "__deepcopy__",
    "__reduce__",
    "__reduce_ex__",
    "__getstate__",
    "__setstate__",
)


def _is_plain(value: Value) -> bool:
    """Whether its class says what attributes it has."""
    if isinstance(value, Expr):
        return value.type is not HANDLE
    return value is None or python_type(value) in (np.ndarray, tuple, list, dict, str, range)


@primitive(hasattr, samples=["hasattr(x, 'shape')", "hasattr(s, '__len__')"])
def hasattr_function(b: Context, value: Value, name: Value, /) -> Expr:
    wanted, kind = b.constant(name, "the name of an attribute"), python_type(value)
    in_class = any(wanted in vars(base) for base in kind.__mro__)
    if _is_plain(value) or isinstance(value, tuple):
        return const(in_class)
    if isinstance(value, Instance) and not lookup(kind):
        if isinstance(held := value.attributes.get(wanted), Refused):
            raise CompileError(held.reason)
        if wanted in value.attributes or inspect.isfunction(getattr(kind, wanted, None)):
            return const(True)
        if (value.is_local or wanted in value.lacks) and not in_class:
            if not hasattr(kind, "__getattr__"):
                return const(False)
    raise CompileError(f"hasattr() of {describe(value)} is not supported", "Use isinstance().")


@primitive(getattr, samples=["getattr(x, 'ndim')", "getattr(Point(s, n), 'z', n)"])
def getattr_function(b: Context, value: Value, name: Value, /, *default: Value) -> Value:
    if default and hasattr_function(b, value, name) is FALSE:
        return default[0]
    return b.attribute(value, b.constant(name, "the name of an attribute"))


@primitive(setattr, samples=["(setattr(z, 'real', s), z)"])
def setattr_function(b: Context, owner: Value, name: Value, value: Value, /) -> None:
    b.assign_attribute(owner, b.constant(name, "the name of an attribute"), value)


@primitive(callable, samples=["callable(x)", "callable(abs)", "callable(lambda: 0)"])
def callable_function(b: Context, value: Value, /) -> Expr:
    if isinstance(value, Function | Method):
        return const(True)
    return const(any("__call__" in vars(kind) for kind in python_type(value).__mro__))


def _copied(b: Context, value: Value, memo: dict[int, Value] | None) -> Value:
    """Shallow without a memo, which keeps what was shared in the original shared in the copy."""

    def member(place: object, item: Value) -> Value:
        if memo is not None and id(item) not in memo:
            with b.within(place):
                memo[id(item)] = _copied(b, item, memo)
        return item if memo is None else memo[id(item)]

    kind = python_type(value)
    if isinstance(value, NdArray):
        return b.call(np.copy, value)
    if isinstance(value, tuple):
        return tuple.__new__(kind, [member(*pair) for pair in enumerate(value)])
    if isinstance(value, ListValue):
        return b.call(_list_of, tuple(member(*pair) for pair in enumerate(value.items)))
    if rows.holds_rows(value) and memo is not None:
        raise CompileError(
            "deepcopy() of a list of lists of run-time length is not supported",
            "Write [row[:] for row in rows].",
        )
    if isinstance(value, GrowingList) and (memo is None or not value.elements):
        return b.call(_list_of, value)
    if isinstance(value, dict):
        return b.call(dict, {key: member(key, item) for key, item in value.items()})
    if isinstance(value, Instance) and value.is_local:
        if all(getattr(kind, name, 0) is getattr(object, name, 0) for name in _COPY_HOOKS):
            made = objects.new(b, kind)
            made.attributes = {name: member(name, item) for name, item in value.attributes.items()}
            return made
    elif isinstance(value, Expr | str | range | None) and _is_plain(value):
        return value
    raise CompileError(f"copying {describe(value)} is not supported", "Copy its parts.")


def _list_of(items: Value) -> Value:
    return list(items)


@primitive(copy.copy, samples=["copy.copy(m.T)", "copy.copy([x, s])"])
def shallow_copy(b: Context, x: Value) -> Value:
    return _copied(b, x, None)


@primitive(copy.deepcopy, samples=["copy.deepcopy({'a': [x, s], 'b': (x, None)})"])
def deep_copy(b: Context, x: Value) -> Value:
    return _copied(b, x, {})


@primitive(dataclasses.replace, samples=["dataclasses.replace(Point(s, n), y=x)"])
def replace(b: Context, obj: Value, /, **changes: Value) -> Value:
    if not (isinstance(obj, Instance) and dataclasses.is_dataclass(obj.python_type)):
        b.fail(TypeError, "replace() should be called on dataclass instances")
    names = [field.name for field in dataclasses.fields(obj.python_type) if field.init]
    if changes.keys() - names or names - obj.attributes.keys():
        raise CompileError(
            "replace() takes only the fields that __init__ does, and must be called by that name",
            "Call the class with all its fields.",
        )
    return b.call(obj.python_type, **{name: obj.attributes[name] for name in names} | changes)


@composite(operator.itemgetter, samples=["max(zip(x, k), key=operator.itemgetter(1, 0))"])
def itemgetter(item: Value, /, *items: Value) -> Value:
    return lambda value: tuple(value[at] for at in (item, *items)) if items else value[item]


def _bisect(a: Value, x: Value, lo: Value, hi: Value, right: Value) -> Value:
    if lo < 0:
        raise ValueError("lo must be non-negative")
    low, high = operator.index(lo), len(a) if hi is None or hi == -1 else operator.index(hi)
    while low < high:
        middle = (low + high) // 2
        if (not x < a[middle]) if right else a[middle] < x:
            low = middle + 1
        else:
            high = middle
    return low


@composite(bisect.bisect_left, samples=["bisect.bisect_left(np.sort(k), n)"])
def bisect_left(a: Value, x: Value, lo: Value = 0, hi: Value = None) -> Value:
    return _bisect(a, x, lo, hi, False)


@composite(bisect.bisect_right, samples=["bisect.bisect(sorted(k), n, 1, 5)"])
def bisect_right(a: Value, x: Value, lo: Value = 0, hi: Value = None) -> Value:
    return _bisect(a, x, lo, hi, True)


@composite(bisect.insort_right, samples=["(bisect.insort(items := sorted(x), y[0]), items)"])
def insort(a: Value, x: Value, lo: Value = 0, hi: Value = None) -> None:
    a.insert(_bisect(a, x, lo, hi, True), x)


@register("host", [warnings.warn], ["n < 0 and warnings.warn(f'{n} is negative')"])
def warn(b: Context, message: Value, category: Value = None, stacklevel: Value = 1) -> None:
    host.call(b, callbacks.warn_at, [b.position.file, b.position.line, message, category], {}, [])


def _read_clock(name: str, b: Context, /) -> Value:
    return host.call(b, f"time:{name}", [], {}, [FLOAT])[0]


for _name in ("time", "perf_counter", "monotonic", "process_time"):
    register("host", [getattr(time, _name)], [f"time.{_name}() > 0"])(partial(_read_clock, _name))

"""The parts of Python's own statements that compiled code leaves to the interpreter."""

import math
import random
import sys
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any, NoReturn

import numpy as np

from docc.errors import CompileError

#: For each file, what Python needs to show a warning only once.
_WARNED: dict[str, dict[Any, Any]] = defaultdict(dict)


def set_shape(array: Any, shape: tuple[int, ...], *other_arguments: Any) -> None:
    if any(other is array for other in other_arguments):
        raise CompileError(
            "the shape of an array that was passed twice cannot be assigned",
            "Use reshape(), or pass a view of the array as the other argument.",
        )
    array.shape = shape


def store(number: int, container: Any, key: Any, value: Any) -> None:
    """The bridge puts this off, and keeps only the last for each number."""
    if isinstance(container, list | dict):
        container[key] = value
    else:
        setattr(container, key, value)


def drawn_places(generator: Any, name: str, count: int, **keywords: Any) -> Any:
    """What a method of Python's `random` takes from a range."""
    method = getattr(generator or random, name)
    return np.array(method(range(count), **keywords), np.int64)


def formatted(template: str, *values: Any) -> str:
    return template.format(*values)


def raise_at(place: str, kind: type[BaseException], /, *args: Any, **keywords: Any) -> NoReturn:
    error = kind(*args, **keywords)
    error.add_note(f"raised by compiled code at {place}")
    raise error


def warn_at(file: str, line: int, message: Any, category: Any) -> None:
    warnings.warn_explicit(message, category or UserWarning, file, line, registry=_WARNED[file])


def print_to_stderr(*values: Any, **keywords: Any) -> None:
    print(*values, file=sys.stderr, **keywords)


def list_of(numpy_scalars: str, form: Any, *columns: Any) -> list[Any]:
    """The list whose items were held in some arrays. A "1" marks each that keeps its dtype."""
    lists = [
        list(column) if flag == "1" else column.tolist()
        for column, flag in zip(columns, numpy_scalars, strict=True)
    ]
    return _items_like(form, iter(lists))


def _items_like(form: Any, columns: Iterator[list[Any]]) -> list[Any]:
    if form is None:
        return next(columns)
    kind, keys, members = form
    rows = zip(*(_items_like(member, columns) for member in members), strict=True)
    if kind is list:
        return list(map(list, rows))
    if issubclass(kind, tuple):
        return [tuple.__new__(kind, row) for row in rows]
    dicts = [dict(zip(keys, row, strict=True)) for row in rows]
    return dicts if kind is dict else [record(kind, fields) for fields in dicts]


def list_of_arrays(elements: Any, starts: Any, *extents: Any) -> list[Any]:
    return [
        elements[start : start + math.prod(shape)].reshape(shape).copy()
        for start, *shape in zip(starts, *extents, strict=True)
    ]


def list_of_rows(items: list[Any], rows: list[tuple[int, int]]) -> list[Any]:
    """Each row is a number and a length. Those with one number are one list."""
    made: dict[int, list[Any]] = {}
    rest = iter(items)
    return [made.setdefault(number, list(islice(rest, length))) for number, length in rows]


def dict_of(keys: list[Any], values: list[Any], has_default: bool, factory: Any) -> dict[Any, Any]:
    pairs = zip(keys, values, strict=True)
    return defaultdict(factory, pairs) if has_default else dict(pairs)


def counter_of(keys: list[Any], counts: list[Any]) -> Counter[Any]:
    return Counter(dict(zip(keys, counts, strict=True)))


def record(kind: type, fields: dict[str, Any]) -> Any:
    """An object whose `__init__` has run already, in compiled code."""
    instance: Any = object.__new__(kind)
    for name, value in fields.items():
        object.__setattr__(instance, name, value)
    return instance


def sorting_order(keys: list[Any], reverse: bool) -> Any:
    return np.array(sorted(range(len(keys)), key=keys.__getitem__, reverse=reverse), np.int64)

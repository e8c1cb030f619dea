"""Joining a list of run-time length whose arrays may differ in shape."""

import numpy as np

from docc.errors import CompileError
from docc.library.context import Context
from docc.library.table import Entry
from docc.library.values import Value


def _join(items: Value, shaped: Value, axis: Value) -> Value:
    if not items:
        raise ValueError("need at least one array to join")
    first = shaped(items[0])
    if not first.ndim:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    others = np.moveaxis(first, axis, 0).shape[1:]
    place = axis % first.ndim
    total = sum(shaped(item).shape[place] for item in items)
    result = np.empty((*others[:place], total, *others[place:]), first.dtype)
    start = 0
    for item in items:
        part = np.moveaxis(shaped(item), place, 0)
        if part.shape[1:] != others:
            raise ValueError("the arrays differ in shape, other than along the joining axis")
        np.moveaxis(result, place, 0)[start : start + len(part)] = part
        start += len(part)
    return result


def _concatenate(items: Value, /, axis: Value = 0) -> Value:
    if axis is None:
        return _join(items, np.ravel, 0)
    return _join(items, np.asarray, axis)


def _vstack(tup: Value) -> Value:
    return _join(tup, np.atleast_2d, 0)


def _hstack(tup: Value) -> Value:
    if not tup:
        raise ValueError("need at least one array to join")
    if tup[0].ndim > 1:
        return _concatenate(tup, 1)
    return _concatenate(tup, None)


def _dstack(tup: Value) -> Value:
    return _join(tup, np.atleast_3d, 2)


def _column_stack(tup: Value) -> Value:
    return _join(tup, lambda item: item if item.ndim > 1 else np.atleast_2d(item).T, 1)


def _refuse(b: Context, *args: Value, **keywords: Value) -> Value:
    raise CompileError(
        "this function cannot take a list of arrays whose length depends on run-time values",
        "Write a loop, or use np.concatenate or np.stack.",
    )


#: For each function that joins arrays, the one that does so given such a list.
JOINERS: list[tuple[Value, Entry]] = [
    (np.concatenate, Entry("composite", _concatenate, ())),
    (np.vstack, Entry("composite", _vstack, ())),
    (np.hstack, Entry("composite", _hstack, ())),
    (np.dstack, Entry("composite", _dstack, ())),
    (np.column_stack, Entry("composite", _column_stack, ())),
    # These do not treat a list as they treat the array made from it.
    *(
        (key, Entry("primitive", _refuse, ()))
        for key in (np.block, np.linalg.multi_dot, np.histogramdd)
    ),
]

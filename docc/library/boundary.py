"""Values as they cross to Python: results, the arguments of host calls, the parts of messages."""

import random
from collections.abc import Callable

import numpy as np

from docc import callbacks, literals
from docc.errors import CompileError
from docc.library import arrays, growing, objects, rows
from docc.library.context import Context, each
from docc.library.conversions import in_64_bits
from docc.library.table import Entry, lookup, method
from docc.library.values import (
    Form,
    GrowingList,
    Instance,
    ListValue,
    NdArray,
    RangeValue,
    Refused,
    Text,
    Value,
    describe,
    handle_of,
    lift,
)
from docc.sdfg.expr import Const, Expr
from docc.sdfg.nodes import Item, Literal, Pack, View
from docc.sdfg.ranges import within


def view_of(b: Context, array: NdArray) -> View:
    axes = arrays.make_axes(b, array.shape)
    return View(axes, array.at([axis.index for axis in axes]), array.writeable, array.whole)


def to_item(b: Context, value: Value) -> Item:
    if isinstance(value, Const) and not within(value.range, value.type.limits):
        value = value.value
    if isinstance(value, Expr):
        return in_64_bits(b, value)
    if isinstance(value, NdArray):
        return view_of(b, value)
    if isinstance(value, ListValue):
        return Pack("list", tuple(each(b, to_item, value.items)))
    if rows.holds_rows(value):
        return _made_by(b, callbacks.list_of_rows, *b.call(_flattened, value))
    if isinstance(value, GrowingList):
        count, type_ = growing.length(b, value), value.item_type
        if not type_.columns:
            return Pack("list", ())
        columns = growing.contents(b, value, count)
        buffers = {p.first_column: e for p, e in zip(type_.arrays, value.elements, strict=True)}
        strong, leaves = "", list[Item]()
        for at in growing.leaf_columns(type_):
            strong += "1" if at.start in buffers or not type_.columns[at.start].weak else "0"
            if elements := buffers.get(at.start):
                [flat] = growing.contents(b, elements, growing.length(b, elements))
                described = flat, *columns[at.start : at.stop]
                leaves.append(_made_by(b, callbacks.list_of_arrays, *described))
            else:
                leaves.append(to_item(b, columns[at.start]))
        form = None if type_.form is np.ndarray else _spelt_out(type_.form)
        return Pack("call", (*_made_by(b, callbacks.list_of, strong, form).items, *leaves))
    if isinstance(value, Text):
        return _made_by(b, value.function, *value.args)
    if isinstance(value, Instance) and value.python_type is random.Random:
        return to_item(b, handle_of(value))
    if isinstance(value, Instance) and lookup(method("__iter__", value.python_type)):
        if not (parts := objects.special(b, value, "__reduce__")):
            raise CompileError(
                f"{describe(value)} cannot leave compiled code", "Make a list of it."
            )
        return _made_by(b, *b.call(parts))
    if isinstance(value, Instance) and value.is_local:
        return _made_by(b, callbacks.record, value.python_type, value.attributes)
    if type(value) is tuple:
        return Pack("tuple", tuple(each(b, to_item, value)))
    if isinstance(value, tuple):
        return _made_by(b, type(value), *value)
    if isinstance(value, slice | RangeValue):
        kind = slice if isinstance(value, slice) else range
        return _made_by(b, kind, value.start, value.stop, value.step)
    if isinstance(value, dict):
        return _made_by(b, dict, lift(tuple(value.items())))
    if isinstance(value, Refused):
        raise CompileError(value.reason)
    text = literals.encode(value)
    if text is None:
        raise CompileError(
            f"{describe(value)} cannot leave compiled code",
            "Use arrays, numbers, None, strings, or tuples of them.",
        )
    return Literal(text)


_number_of: Value = Entry("primitive", lambda b, row: row.number, ())


def _flattened(holder: Value) -> Value:
    return [x for row in holder for x in row], [(_number_of(row), len(row)) for row in holder]


def _spelt_out(form: Form | None) -> Value:
    return form and (form.python_type, lift(form.keys), tuple(map(_spelt_out, form.members)))


def _made_by(b: Context, factory: Callable[..., object], *args: Value) -> Pack:
    return Pack("call", tuple(each(b, to_item, (factory, *args))))

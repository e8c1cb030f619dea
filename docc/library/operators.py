"""Python's operators, subscripts and truth, for every kind of value."""

import enum
import operator
from functools import partial

import numpy as np

from docc.errors import CompileError
from docc.library import dicts, indexing, iterables, lists, numbers, objects
from docc.library.context import Context, each
from docc.library.conversions import as_int, literal
from docc.library.slicing import checked_index
from docc.library.table import lookup, method, primitive
from docc.library.values import (
    Generator,
    GrowingList,
    Instance,
    ListValue,
    NdArray,
    RangeValue,
    Text,
    Value,
    describe,
    items_of,
    lift,
    python_type,
)
from docc.sdfg import ops
from docc.sdfg.expr import ZERO, Const, Expr, const, product
from docc.sdfg.types import COMPLEX, FLOAT, FLOAT64, HANDLE


def _is_numeric(value: Value) -> bool:
    return isinstance(value, NdArray) or (isinstance(value, Expr) and value.type is not HANDLE)


def _plain(value: Value) -> Value:
    return lift(value.value) if isinstance(value, enum.IntEnum | enum.IntFlag) else value


def apply(name: str, b: Context, *operands: Value) -> Value:
    """An operator, by the name of its ufunc."""
    operands = tuple(map(_plain, operands))
    first, last = operands[0], operands[-1]
    if Instance in map(type, operands):
        return _on_objects(name, b, operands)
    if isinstance(first, Expr) and isinstance(last, Expr) and all(map(_is_numeric, operands)):
        if (first.type, last.type) == (COMPLEX, FLOAT64):  # complex takes it as the float it is
            operands = first, ops.cast(last, FLOAT)
        if all(operand.type.weak for operand in operands):
            return numbers.apply(b, name, *operands)
    if name in ("add", "remainder") and python_type(first) is str:
        return text(b, numbers.OPERATORS[name], *operands)
    if any(isinstance(operand, GrowingList | RangeValue) for operand in operands):
        if _has_numpy(operands) and not _repeats(name, operands):
            operands = lists.as_operand(b, operands)
        elif any(isinstance(operand, GrowingList) for operand in operands):
            return _on_sequences(name, b, first, last)
    sequences = [items_of(operand) for operand in operands]
    if any(sequence is not None for sequence in sequences) and (
        _repeats(name, operands) or not _has_numpy(operands)
    ):
        return _on_sequences(name, b, first, last)
    if all(
        _is_numeric(v) or items is not None for v, items in zip(operands, sequences, strict=True)
    ):
        if name == "power" and isinstance(first, NdArray):  # NumPy's own short cuts
            if last is const(2) or (last is const(-1) and first.type.kind in "fc"):
                return b.call(np.square if last is const(2) else np.reciprocal, first)
        return b.call(getattr(np, name), *operands)
    if name in ("equal", "not_equal") and any(isinstance(operand, Expr) for operand in operands):
        return const(name == "not_equal")
    if None in operands and not any(
        isinstance(operand, NdArray) and name in numbers.COMPARISONS for operand in operands
    ):
        if name not in ("equal", "not_equal"):
            kinds = " and ".join(repr(python_type(operand).__name__) for operand in operands)
            b.fail(TypeError, f"unsupported operand type(s): {kinds}")
    return at_compile_time(b, numbers.OPERATORS[name], *operands)


def _on_objects(
    name: str, b: Context, operands: tuple[Value, ...], in_place: bool = False
) -> Value:
    result = objects.apply(b, name, operands, in_place)
    if result is not NotImplemented:
        return result
    kinds = [python_type(operand) for operand in operands]
    if name in ("equal", "not_equal") and any(isinstance(v, Expr | str | None) for v in operands):
        if not any(objects.special(b, v, n) for v in operands for n in ("__eq__", "__ne__")):
            return const(name == "not_equal")
    raise CompileError(
        f"the operator `{name}` is not supported for {' and '.join(k.__name__ for k in kinds)}",
        "Use the attributes, or put the object first and give its class the special method.",
    )


def text(b: Context, function: Value, *args: Value) -> Value:
    """The string that a function makes of some values: now, if they are all constants."""
    if all(map(_is_constant, args)):
        return at_compile_time(b, function, *args)
    return Text(function, tuple(each(b, _snapshot, args)))


def _is_constant(value: Value) -> bool:
    if (items := items_of(value)) is not None:
        return type(value) in (tuple, ListValue) and all(map(_is_constant, items))
    return value is None or isinstance(value, Const | str | enum.Enum | np.dtype | type)


def _snapshot(b: Context, value: Value) -> Value:
    """A value that later changes to the original do not reach."""
    if isinstance(value, NdArray):
        return b.call(np.copy, value)
    if isinstance(value, GrowingList):
        return b.call(list, value)
    if isinstance(value, dict):
        return dict(zip(value, each(b, _snapshot, value.values()), strict=True))
    if isinstance(value, Instance) and value.is_local:
        return Instance(value.python_type, _snapshot(b, value.attributes), is_local=True)
    if type(value) in (tuple, ListValue):
        return _like(b, value, each(b, _snapshot, items_of(value) or ()))
    return value


def _repeats(name: str, operands: tuple[Value, ...]) -> bool:
    return name == "multiply" and any(isinstance(v, Expr) and v.type.is_integer for v in operands)


def _has_numpy(operands: tuple[Value, ...]) -> bool:
    return any(_is_numeric(operand) and not operand.type.weak for operand in operands)


def at_compile_time(b: Context, function: Value, *operands: Value) -> Value:
    values = [b.constant(operand, "an operand of this kind of operation") for operand in operands]
    try:
        return lift(function(*values))
    except (TypeError, ValueError, LookupError) as error:
        b.fail(type(error), literal(str(error)))


def _like(b: Context, model: Value, items: list[Value]) -> Value:
    return ListValue(items, b.epoch) if isinstance(model, ListValue) else tuple(items)


def _on_sequences(name: str, b: Context, left: Value, right: Value) -> Value:
    families = [
        next((kind for kind in (list, tuple) if issubclass(python_type(value), kind)), None)
        for value in (left, right)
    ]
    ours, theirs = items_of(left), items_of(right)
    if name == "multiply" and None in families:
        return lists.repeat(b, *((left, right) if families[0] else (right, left)))
    if families[0] is not families[1]:
        if name in ("equal", "not_equal"):
            return const(name == "not_equal")
    elif name == "add" or name in numbers.COMPARISONS:
        if ours is None or theirs is None:
            return lists.combine(b, numbers.OPERATORS[name], left, right)
        if name == "add":
            return _like(b, left, [*ours, *theirs])
        return _compare_sequences(name, b, list(ours), list(theirs))
    kinds = f"'{python_type(left).__name__}' and '{python_type(right).__name__}'"
    b.fail(TypeError, f"unsupported operand type(s): {kinds}")


def _compare_sequences(name: str, b: Context, ours: list[Value], theirs: list[Value]) -> Value:
    by_equality = name in ("equal", "not_equal")
    if not ours or not theirs or (by_equality and len(ours) != len(theirs)):
        return const(numbers.OPERATORS[name](len(ours), len(theirs)))
    return b.branch(
        truth(b, apply("equal", b, ours[0], theirs[0])),
        lambda: _compare_sequences(name, b, ours[1:], theirs[1:]),
        lambda: const(name == "not_equal") if by_equality else apply(name, b, ours[0], theirs[0]),
    )


def apply_in_place(name: str, b: Context, target: Value, value: Value) -> Value:
    if isinstance(target, NdArray):
        return b.call(getattr(np, name), target, _plain(value), out=target)
    if isinstance(target, Instance):
        return _on_objects(name, b, (target, value), in_place=True)
    if isinstance(target, lists.AnyList):
        lists.apply_in_place(b, name, target, value)
        return target
    if isinstance(target, dict) and name == "bitwise_or":
        b.call(method("update", dict), target, value)
        return target
    return apply(name, b, target, value)


@primitive(operator.truth, bool, samples=["bool(n)", "bool(x[:1])", "bool(())"])
def truth(b: Context, value: Value = ZERO) -> Expr:
    if isinstance(value, NdArray):
        message = (
            "The truth value of an array with {} elements is ambiguous. Use a.any() or a.all()"
        )
        size = product(value.shape)
        b.check(ops.equal(size, 1), ValueError, message, size)
        value = b.define(value.first)
    if isinstance(value, Expr):
        return const(True) if value.type is HANDLE else ops.truth(value)
    if isinstance(value, RangeValue | lists.AnyList | tuple | dict | iterables.DictView):
        return ops.truth(b.call(len, value))
    if function := objects.special(b, value, "__bool__") or objects.special(b, value, "__len__"):
        return ops.truth(b.call(bool, b.call(function)))
    if isinstance(value, Text) or (
        isinstance(value, Instance)
        and any(hasattr(value.python_type, n) for n in ("__bool__", "__len__"))
    ):
        raise CompileError(f"the truth of {describe(value)} is not supported")
    return const(bool(value))


def _in_range(item: Value, values: Value) -> Value:
    start, stop = values.start, values.stop
    inside = start <= item < stop if values.step > 0 else stop < item <= start
    return inside and (item - start) % values.step == 0


def _is_among(item: Value, members: Value) -> Value:
    return any(member == item for member in members)


@primitive(operator.contains, samples=["n in (1, 3)", "2 in k", "'a' in 'abc'"])
def contains(b: Context, container: Value, item: Value) -> Value:
    if isinstance(container, NdArray):
        return truth(b, b.call(np.any, apply("equal", b, container, item)))
    if function := objects.special(b, container, "__contains__"):
        return b.call(bool, b.call(function, item))
    if isinstance(container, dict):
        return dicts.contains(b, container, item)
    if isinstance(container, str):
        return const(b.constant(item, "a key") in container)
    if isinstance(container, RangeValue) and isinstance(item, Expr) and item.type.is_integer:
        return b.call(_in_range, as_int(b, item), container)
    if isinstance(container, GrowingList | Generator | RangeValue | iterables.Items | Instance):
        return b.call(_is_among, item, container)
    return ops.any_of(truth(b, apply("equal", b, item, member)) for member in b.sequence(container))


@primitive(operator.is_, samples=["x is None", "x is x"])
def identical(b: Context, left: Value, right: Value) -> Expr:
    if python_type(left) is not python_type(right):
        return const(False)
    if isinstance(left, Expr) and left.type.kind == "b":
        return ops.equal(left, right)
    if (
        isinstance(left, NdArray | Expr | Instance | tuple | dict | lists.AnyList)
        and left is not right
    ) or Text in (type(left), type(right)):
        raise CompileError(
            f"`is` cannot be decided for {describe(left)}",
            "Compare values with ==, or use `is None`.",
        )
    return const(left == right if isinstance(left, str) else left is right)


@primitive(
    operator.getitem,
    samples=["m[1, ::-2]", "m[m > 0]", "m[:, k % 5]", "(1, 2.5)[1]", "m.shape[n % 2]"],
)
def getitem(b: Context, container: Value, index: Value) -> Value:
    if function := objects.special(b, container, "__getitem__"):
        return b.call(function, index)
    index = _plain(index)
    if isinstance(container, NdArray):
        return indexing.read(b, container, lists.as_operand(b, index))
    if isinstance(container, GrowingList):
        return lists.read(b, container, index)
    if isinstance(container, RangeValue) and not isinstance(index, slice):
        values = iterables.items(b, container)
        message = "range object index out of range"
        return values.item(checked_index(b, as_int(b, index), values.length, message))
    if isinstance(container, Expr) and not container.type.weak:
        return indexing.read(b, b.call(np.asarray, container), index)
    if (items := items_of(container)) is not None:
        if isinstance(index, slice):
            return _like(b, container, list(items[b.constant(index, "a slice of a tuple or list")]))
        message = f"{python_type(container).__name__} index out of range"
        if not items:
            as_int(b, index)
            b.fail(IndexError, message)
        return _pick(b, list(items), checked_index(b, as_int(b, index), const(len(items)), message))
    if isinstance(container, dict):
        return dicts.read(b, container, index)
    if isinstance(container, Expr) or container is None:
        b.fail(TypeError, f"'{python_type(container).__name__}' object is not subscriptable")
    if not isinstance(container, str | enum.EnumMeta):
        if entry := lookup(method("__getitem__", python_type(container))):
            return entry.apply(b, describe(container), (container, index), {})
        raise CompileError(f"indexing {describe(container)} is not supported", "Use an array.")
    return at_compile_time(b, operator.getitem, container, index)


def _pick(b: Context, items: list[Value], position: Expr, first: int = 0) -> Value:
    if isinstance(position, Const) or len(items) == 1:
        return items[position.value if isinstance(position, Const) else 0]
    half = len(items) // 2
    return b.branch(
        ops.less(position, first + half),
        lambda: _pick(b, items[:half], position, first),
        lambda: _pick(b, items[half:], position, first + half),
    )


@primitive(operator.setitem, samples=["(operator.setitem(x, n, s), x)"])
def setitem(b: Context, container: Value, index: Value, value: Value) -> None:
    if isinstance(container, NdArray):
        indexing.write(b, container, *lists.as_operand(b, (_plain(index), _plain(value))))
    elif isinstance(container, lists.AnyList) and isinstance(index, slice):
        lists.write_slice(b, container, index, value)
    elif isinstance(container, lists.AnyList):
        lists.write(b, container, _plain(index), value)
    elif function := objects.special(b, container, "__setitem__"):
        b.call(function, index, value)
    elif isinstance(container, dict):
        dicts.write(b, container, index, value)
    elif isinstance(container, Expr | tuple | str) or container is None:
        name = python_type(container).__name__
        b.fail(TypeError, f"'{name}' object does not support item assignment")
    elif entry := lookup(method("__setitem__", python_type(container))):
        entry.apply(b, describe(container), (container, *lists.as_operand(b, (index, value))), {})
    else:
        raise CompileError(
            f"assigning to an item of {describe(container)} is not supported", "Use an array."
        )


for _name, _function in numbers.OPERATORS.items():
    _unary = _name in ("negative", "positive", "invert", "absolute")
    _operands = "k" if _unary else "spd + 0, spd" if _name == "matmul" else "k * 1, j"
    _operands = "x * 1, j" if _name == "divide" else _operands
    primitive(_function, samples=[f"operator.{_function.__name__}({_operands})"])(
        partial(apply, _name)
    )
    if _in_place := getattr(operator, f"i{_function.__name__.rstrip('_')}", None):
        primitive(_in_place, samples=[f"operator.{_in_place.__name__}({_operands})"])(
            partial(apply_in_place, _name)
        )
primitive(abs, samples=["abs(-n)", "abs(z)", "abs(s)"])(partial(apply, "absolute"))

"""Python's operators, subscripts and truth, for every kind of value."""

import enum
import operator
from functools import partial

import numpy as np

from docc.errors import CompileError
from docc.library import indexing, numbers
from docc.library.context import Context
from docc.library.conversions import as_int, literal
from docc.library.slicing import checked_index
from docc.library.table import lookup, method, primitive
from docc.library.values import (
    Instance,
    ListValue,
    NdArray,
    RangeValue,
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
    if isinstance(first, Expr) and isinstance(last, Expr) and all(map(_is_numeric, operands)):
        if (first.type, last.type) == (COMPLEX, FLOAT64):  # complex takes it as the float it is
            operands = first, ops.cast(last, FLOAT)
        if all(operand.type.weak for operand in operands):
            return numbers.apply(b, name, *operands)
    sequences = [items_of(operand) for operand in operands]
    repeats = name == "multiply" and any(
        isinstance(v, Expr) and v.type.is_integer for v in operands
    )
    if any(sequence is not None for sequence in sequences) and (
        repeats or not _has_numpy(operands)
    ):
        return _on_sequences(name, b, first, last)
    if all(
        _is_numeric(v) or items is not None for v, items in zip(operands, sequences, strict=True)
    ):
        return b.call(getattr(np, name), *operands)
    if name in ("equal", "not_equal") and any(isinstance(operand, Expr) for operand in operands):
        return const(name == "not_equal")
    if None in operands and not any(
        isinstance(operand, NdArray) and name in numbers.COMPARISONS for operand in operands
    ):
        if name not in ("equal", "not_equal"):
            kinds = " and ".join(repr(python_type(operand).__name__) for operand in operands)
            b.fail(TypeError, f"unsupported operand type(s): {kinds}")
    return _at_compile_time(b, numbers.OPERATORS[name], *operands)


def _has_numpy(operands: tuple[Value, ...]) -> bool:
    return any(_is_numeric(operand) and not operand.type.weak for operand in operands)


def _at_compile_time(b: Context, function: Value, *operands: Value) -> Value:
    values = [b.constant(operand, "an operand of this kind of operation") for operand in operands]
    try:
        return lift(function(*values))
    except (TypeError, ValueError, LookupError) as error:
        b.fail(type(error), literal(str(error)))


def _like(b: Context, model: Value, items: list[Value]) -> Value:
    return ListValue(items, b.epoch) if isinstance(model, ListValue) else tuple(items)


def _on_sequences(name: str, b: Context, left: Value, right: Value) -> Value:
    ours, theirs = items_of(left), items_of(right)
    if (
        ours is None
        or theirs is None
        or isinstance(left, ListValue) != isinstance(right, ListValue)
    ):
        if name == "multiply" and (ours is None or theirs is None):
            sequence, count = (right, left) if ours is None else (left, right)
            times = b.constant(as_int(b, count), "the count that repeats a sequence")
            return _like(b, sequence, list(items_of(sequence) or ()) * times)
        if name in ("equal", "not_equal"):
            return const(name == "not_equal")
    elif name == "add":
        return _like(b, left, [*ours, *theirs])
    elif name in numbers.COMPARISONS:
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
    if isinstance(target, ListValue):
        result = (
            [*target.items, *b.sequence(value)]
            if name == "add"
            else apply(name, b, target, value).items
        )
        mutable_items(b, target)[:] = result
        return target
    return apply(name, b, target, value)


def mutable_items(b: Context, target: ListValue) -> list[Value]:
    if target.epoch is not b.epoch:
        raise CompileError(
            "this list cannot be changed here",
            "Change a list outside loops and branches, in the function that made it, or use an array.",
        )
    return target.items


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
    if isinstance(value, RangeValue | ListValue | tuple | dict):
        return ops.truth(b.call(len, value))
    if isinstance(value, Instance) and any(
        hasattr(value.python_type, n) for n in ("__bool__", "__len__")
    ):
        raise CompileError(f"the truth of {describe(value)} is not supported")
    return const(bool(value))


@primitive(operator.contains, samples=["n in (1, 3)", "2 in k", "'a' in 'abc'"])
def contains(b: Context, container: Value, item: Value) -> Value:
    if isinstance(container, NdArray):
        return truth(b, b.call(np.any, apply("equal", b, container, item)))
    if isinstance(container, str | dict):
        return const(b.constant(item, "a key") in container)
    return ops.any_of(truth(b, apply("equal", b, item, member)) for member in b.sequence(container))


@primitive(operator.is_, samples=["x is None", "x is x"])
def identical(b: Context, left: Value, right: Value) -> Expr:
    if python_type(left) is not python_type(right):
        return const(False)
    if isinstance(left, Expr) and left.type.kind == "b":
        return ops.equal(left, right)
    if isinstance(left, NdArray | Expr | Instance | tuple | ListValue) and left is not right:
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
    index = _plain(index)
    if isinstance(container, NdArray):
        return indexing.read(b, container, index)
    if isinstance(container, Expr) and not container.type.weak:
        return indexing.read(b, b.call(np.asarray, container), index)
    if (items := items_of(container)) is not None:
        if isinstance(index, slice):
            return _like(b, container, list(items[b.constant(index, "a slice of a tuple or list")]))
        message = f"{python_type(container).__name__} index out of range"
        return _pick(b, list(items), checked_index(b, as_int(b, index), const(len(items)), message))
    if isinstance(container, dict):
        key = b.constant(index, "a key")
        if key not in container:
            b.fail(KeyError, literal(str(key)))
        return container[key]
    if isinstance(container, Expr) or container is None:
        b.fail(TypeError, f"'{python_type(container).__name__}' object is not subscriptable")
    if not isinstance(container, str | enum.EnumMeta):
        if entry := lookup(method("__getitem__", python_type(container))):
            return entry.apply(b, describe(container), (container, index), {})
        raise CompileError(f"indexing {describe(container)} is not supported", "Use an array.")
    return _at_compile_time(b, operator.getitem, container, index)


def _pick(b: Context, items: list[Value], position: Expr, first: int = 0) -> Value:
    if isinstance(position, Const) or len(items) == 1:
        return items[position.value if isinstance(position, Const) else 0]
    half = len(items) // 2
    return b.branch(
        ops.less(position, first + half),
        lambda: _pick(b, items[:half], position, first),
        lambda: _pick(b, items[half:], position, first + half),
    )


@primitive(operator.setitem)
def setitem(b: Context, container: Value, index: Value, value: Value) -> None:
    if isinstance(container, NdArray):
        indexing.write(b, container, _plain(index), _plain(value))
    elif isinstance(container, ListValue) and not isinstance(index, slice):
        message = "list assignment index out of range"
        position = checked_index(b, as_int(b, index), const(len(container.items)), message)
        mutable_items(b, container)[b.constant(position, "the index of a list item to assign")] = (
            value
        )
    elif isinstance(container, Expr | tuple | str) or container is None:
        name = python_type(container).__name__
        b.fail(TypeError, f"'{name}' object does not support item assignment")
    else:
        raise CompileError(
            f"assigning to an item of {describe(container)} is not supported", "Use an array."
        )


for _name, _function in numbers.OPERATORS.items():
    primitive(_function)(partial(apply, _name))
    if _in_place := getattr(operator, f"i{_function.__name__.rstrip('_')}", None):
        primitive(_in_place)(partial(apply_in_place, _name))
primitive(abs, samples=["abs(-n)", "abs(z)", "abs(s)"])(partial(apply, "absolute"))

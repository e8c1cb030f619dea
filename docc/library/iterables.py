"""What a `for` loop can run over."""

import enum
import operator
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from docc.errors import CompileError
from docc.library import growing, indexing, objects
from docc.library.context import Context
from docc.library.conversions import as_int, checked_int, in_64_bits
from docc.library.table import lookup, method, primitive
from docc.library.values import (
    Generator,
    GrowingList,
    ListValue,
    NdArray,
    RangeValue,
    Value,
    describe,
    items_of,
    lift,
    python_type,
)
from docc.markers import prange
from docc.sdfg import ops
from docc.sdfg.expr import ONE, ZERO, Expr, const

_INDEXED = (np.ndarray, list, tuple, range)


@dataclass(eq=False)
class Items:
    """An iterable whose length is known when the loop starts."""

    length: Expr
    #: Emits what is needed to get the item at a position.
    item: Callable[[Expr], Value]
    #: Whether its items may differ in type, so that a loop over it is unrolled.
    unrolled: bool = False
    #: The lists that it walks, and how often each had been resized.
    watched: tuple[tuple[ListValue | GrowingList, int], ...] = ()
    #: For an iterator that the program holds, how many loops were open when it was made.
    loop_depth: int | None = None
    consumed: bool = False
    #: Emits what happens when a loop finds that no item is left.
    finish: Callable[[], None] = lambda: None

    @property
    def is_outdated(self) -> bool:
        return any(walked.resize_count != resizes for walked, resizes in self.watched)

    def require_current(self) -> None:
        if self.is_outdated:
            raise CompileError(
                "a list changes its length while enumerate(), zip() or reversed() walks it",
                "Loop over the list itself, or over a copy.",
            )


@dataclass(frozen=True, eq=False)
class DictView:
    """The "keys", "values" or "items" of a dict."""

    source: dict[Value, Value]
    part: str


def consume(b: Context, iterator: Items | Generator) -> None:
    if iterator.consumed or iterator.loop_depth not in (None, b.loop_depth):
        raise CompileError(
            "this iterator may have been used before, which would have used it up",
            "Make it where it is used, or turn it into a list.",
        )
    iterator.consumed = True


def _iterator(
    b: Context, length: Expr, item: Callable[[Expr], Value], parts: Sequence[Items]
) -> Items:
    watched = tuple(pair for part in parts for pair in part.watched)
    return Items(length, item, any(part.unrolled for part in parts), watched, b.loop_depth)


def length_of_range(b: Context, values: RangeValue) -> Expr:
    distance = checked_int(b, "subtract", [values.stop, values.start])
    forward = ops.floor_divide(distance - 1, values.step) + 1
    backward = ops.floor_divide(-distance - 1, -values.step) + 1
    length = ops.select(ops.less(0, values.step), forward, backward)
    return b.compact(b.simplify(ops.maximum(length, 0)))


def _entries(b: Context, view: DictView) -> Items:
    keys = list(view.source)

    def require_same_keys() -> None:
        if list(view.source) != keys:
            b.fail(RuntimeError, "dictionary changed size during iteration")

    def entry(at: Expr) -> Value:  # A loop sees the values that its earlier iterations assign.
        require_same_keys()
        return lift(list(getattr(view.source, view.part)())[b.constant(at, "a position")])

    return Items(const(len(keys)), entry, True, finish=require_same_keys)


def items(b: Context, value: Value, consumes: bool = True) -> Items:
    if isinstance(value, Items):
        value.require_current()
        if consumes:
            consume(b, value)
        return value
    if isinstance(value, GrowingList):
        load = partial(growing.load, b, value)
        return Items(growing.length(b, value), load, watched=((value, value.resize_count),))
    if isinstance(value, DictView | dict):
        return _entries(b, DictView(value, "keys") if isinstance(value, dict) else value)
    if python_type(value) is deque:
        held = value.attributes["_items"]
        item = partial(b.call, operator.getitem, value)
        return Items(b.call(len, value), item, watched=((held, held.resize_count),))
    if objects.is_lazy(b, value):
        raise CompileError(
            f"{describe(value)} can only be looped over directly", "Turn it into a list first."
        )
    if isinstance(value, RangeValue):
        return Items(length_of_range(b, value), lambda at: value.start + at * value.step)
    if isinstance(value, NdArray):
        if not value.rank:
            b.fail(TypeError, "iteration over a 0-d array")
        return Items(value.shape[0], lambda at: indexing.read(b, value, at))
    fixed = list(map(lift, value)) if isinstance(value, str | enum.EnumMeta) else items_of(value)
    if fixed is not None:
        members = fixed
        watched = ((value, value.resizes),) if isinstance(value, ListValue) else ()
        return Items(
            const(len(members)), lambda at: members[b.constant(at, "a position")], True, watched
        )
    if isinstance(value, Expr) or value is None:
        b.fail(TypeError, f"'{python_type(value).__name__}' object is not iterable")
    raise CompileError(
        f"iterating over {describe(value)} is not supported",
        "Iterate over a range, an array, a list or a tuple.",
    )


@primitive(range, samples=["len(range(2, n, 3))", "len(range(n, -5, -2))"])
def range_function(
    b: Context, first: Value, second: Value = None, step: Value = ONE, /
) -> RangeValue:
    bounds = (ZERO, first, step) if second is None else (first, second, step)
    start, stop, step = (b.simplify(in_64_bits(b, as_int(b, bound))) for bound in bounds)
    values = RangeValue(start, stop, step)
    b.check(ops.not_equal(values.step, 0), ValueError, "range() arg 3 must not be zero")
    b.assume(ops.less(0, values.step))
    return values


@primitive(prange, samples=["len(docc.prange(2, n))"])
def prange_function(b: Context, *bounds: Value) -> RangeValue:
    values = b.call(range, *bounds)
    return RangeValue(values.start, values.stop, values.step, independent=True)


@primitive(len, samples=["len(m)", "len(m.shape)"])
def length(b: Context, value: Value, /) -> Expr:
    if function := objects.special(b, value, "__len__"):
        count = as_int(b, b.call(function))
        b.check(ops.less_equal(0, count), ValueError, "__len__() should return >= 0")
        return count
    if entry := lookup(method("__len__", python_type(value))):
        size: Expr = entry.apply(b, "len", (value,), {})
        return size
    if isinstance(value, Items | Generator | Expr) or (
        isinstance(value, NdArray) and not value.rank
    ):
        b.fail(TypeError, "len() of unsized object")
    return b.simplify(items(b, value).length)


def _advance(counter: Value) -> Value:
    counter[0] += 1
    return counter[0] - 1


def _numbered(iterable: Value, start: Value) -> Value:
    counter = {0: start}
    return ((_advance(counter), item) for item in iterable)


@primitive(enumerate, samples=["tuple(enumerate((s, n), 1))", "list(enumerate(v for v in k if v))"])
def enumerate_function(b: Context, iterable: Value, start: Value = ZERO) -> Value:
    if objects.is_lazy(b, iterable):
        return b.call(_numbered, iterable, as_int(b, start))
    inner, first = items(b, iterable), as_int(b, start)
    return _iterator(
        b, inner.length, lambda at: (checked_int(b, "add", [first, at]), inner.item(at)), [inner]
    )


def _has_item(sequences: Value, at: Value) -> Value:
    return all([at < len(sequence) for sequence in sequences])  # noqa: C419


def _zipped(before: Value, lazy: Value, after: Value) -> Value:
    """The lazy one is asked for an item only if those before it have one."""
    at = 0
    if _has_item(before, at):
        for item in lazy:
            if not _has_item(after, at):
                return
            yield (*[one[at] for one in before], item, *[one[at] for one in after])
            at += 1
            if not _has_item(before, at):
                return


@primitive(zip, samples=["tuple(zip((s, n), (1, 2, 3)))", "list(zip(x, (v for v in k if v), j))"])
def zip_function(b: Context, *iterables: Value, strict: Value = False) -> Value:
    others = [i for i, v in enumerate(iterables) if python_type(v) not in _INDEXED]
    if len(others) == 1 and isinstance(lazy := iterables[at := others[0]], Generator):
        if not b.constant(strict, "strict"):
            return b.call(_zipped, iterables[:at], lazy, iterables[at + 1 :])
    parts = [items(b, iterable) for iterable in iterables]
    shortest = parts[0].length if parts else ZERO
    for part in parts[1:]:
        if b.constant(strict, "strict"):
            b.check(
                ops.equal(shortest, part.length), ValueError, "zip() arguments differ in length"
            )
        elif not b.proves(ops.equal(shortest, part.length)):
            shortest = b.simplify(ops.minimum(shortest, part.length))
    return _iterator(b, shortest, lambda at: tuple(part.item(at) for part in parts), parts)


@primitive(reversed, samples=["tuple(reversed((s, n)))"])
def reversed_function(b: Context, sequence: Value, /) -> Items | RangeValue:
    if isinstance(sequence, RangeValue) and sequence.step is ONE:
        start, stop = (
            checked_int(b, "subtract", [end, ONE]) for end in (sequence.stop, sequence.start)
        )
        return RangeValue(start, stop, -ONE)
    if isinstance(sequence, Items | Generator):
        b.fail(TypeError, "an iterator is not reversible")
    inner = items(b, sequence)
    return _iterator(b, inner.length, lambda at: inner.item(inner.length - 1 - at), [inner])

"""The parts of `itertools` and `functools` that numeric loops use."""

import functools
import itertools
import operator

from docc.errors import CompileError
from docc.library.context import Context, each
from docc.library.iterables import Items
from docc.library.table import composite, primitive
from docc.library.values import DictValue, Instance, RangeValue, Value
from docc.sdfg.expr import ONE, ZERO, Expr, const

#: More iterations than any machine gets through.
_FOR_EVER = 2**60


def _pool(b: Context, iterable: Value) -> Value:
    return iterable if isinstance(iterable, RangeValue) else b.call(list, iterable)


def _tuples(*pools: Value) -> Value:
    if not pools:
        return (() for _ in range(1))
    return ((item, *rest) for item in pools[0] for rest in _tuples(*pools[1:]))


@primitive(
    itertools.product,
    samples=["list(itertools.product(range(n), k))", "list(itertools.product((0, 1), repeat=2))"],
)
def product(b: Context, first: Value, /, *others: Value, repeat: Value = None) -> Value:
    # All are read before the first item is given out.
    pools = each(b, _pool, (first, *others))
    count = 1 if repeat is None else b.constant(repeat, "repeat")
    if count < 0:
        b.fail(ValueError, "repeat cannot be negative")
    return b.call(_tuples, *pools * count)


def _choices(pool: Value, start: Value, gap: Value, *places: Value) -> Value:
    if not places:
        return (() for _ in range(1))
    return (
        (pool[at], *rest)
        for at in range(start, len(pool))
        for rest in _choices(pool, at + gap, gap, *places[1:])
    )


def _combinations(gap: int, b: Context, iterable: Value, r: Value) -> Value:
    pool, count = b.call(list, iterable), b.constant(r, "r")
    if count < 0:
        b.fail(ValueError, "r cannot be negative")
    return b.call(_choices, pool, 0, gap, *[None] * count)


for _gap, _name in enumerate(("combinations_with_replacement", "combinations")):
    primitive(getattr(itertools, _name), samples=[f"list(itertools.{_name}(k, 2))"])(
        functools.partial(_combinations, _gap)
    )


def _arrangements(pool: Value, taken: Value, *places: Value) -> Value:
    if not places:
        return (() for _ in range(1))
    return (
        (pool[at], *rest)
        for at in range(len(pool))
        if at not in taken
        for rest in _arrangements(pool, (*taken, at), *places[1:])
    )


@primitive(
    itertools.permutations,
    samples=["list(itertools.permutations(k, 2))", "list(itertools.permutations(range(3)))"],
)
def permutations(b: Context, iterable: Value, r: Value = None) -> Value:
    pool = b.call(list, iterable)
    count = b.constant(b.call(len, pool) if r is None else r, "r")
    if count < 0:
        b.fail(ValueError, "r must be non-negative")
    return b.call(_arrangements, pool, (), *[None] * count)


def _accumulated(state: Value, item: Value, function: Value) -> Value:
    state["last"] = (function(state["last"][0], item) if state["last"] else item,)
    return state["last"][0]


@composite(
    itertools.accumulate,
    samples=["list(itertools.accumulate(x))", "list(itertools.accumulate(k, max))"],
)
def accumulate(iterable: Value, func: Value = None) -> Value:
    state = {"last": ()}
    return (_accumulated(state, item, operator.add if func is None else func) for item in iterable)


def _pairs_ending_in(state: Value, item: Value) -> Value:
    earlier, state["last"] = state["last"], (item,)
    return ((first, item) for first in earlier)


@composite(itertools.pairwise, samples=["[b - a for a, b in itertools.pairwise(x)]"])
def pairwise(iterable: Value, /) -> Value:
    state = {"last": ()}
    return (pair for item in iterable for pair in _pairs_ending_in(state, item))


@primitive(itertools.count, samples=["list(zip(itertools.count(n, 2), x))"])
def count(b: Context, start: Value = ZERO, step: Value = ONE) -> Items:
    if not all(isinstance(value, Expr) and value.type.is_integer for value in (start, step)):
        raise CompileError("itertools.count() takes only integers here", "Use a `while` loop.")

    def item(at: Expr) -> Value:
        return b.call(operator.add, start, b.call(operator.mul, at, step))

    return Items(const(_FOR_EVER), item, loop_depth=b.loop_depth)


def _sliced(iterable: Value, start: Value, stop: Value, step: Value) -> Value:
    at = 0
    if stop is None or max(start, stop) > 0:
        for item in iterable:
            if at >= start and (stop is None or at < stop) and (at - start) % step == 0:
                yield item
            at += 1
            if stop is not None and at >= max(start, stop):
                return


@composite(
    itertools.islice,
    samples=[
        "list(itertools.islice(itertools.count(), n))",
        "list(itertools.islice(x, 1, None, 2))",
    ],
)
def islice(iterable: Value, /, *bounds: Value) -> Value:
    key = slice(*bounds)
    start, step = 0 if key.start is None else key.start, 1 if key.step is None else key.step
    if start < 0 or step < 1 or (key.stop is not None and key.stop < 0):
        raise ValueError("the bounds for islice() must not be negative, and its step not zero")
    return _sliced(iterable, start, key.stop, step)


def _chained(iterables: Value) -> Value:
    return (item for iterable in iterables for item in iterable)


@primitive(itertools.chain, samples=["list(itertools.chain(x, y))"])
def chain(b: Context, *iterables: Value) -> Value:
    return b.call(_chained, iterables)


@composite(functools.reduce, samples=["functools.reduce(max, x)", "functools.reduce(min, x, s)"])
def reduce(function: Value, iterable: Value, /, *initial: Value) -> Value:
    held = initial
    for item in iterable:
        held = (function(held[0], item) if held else item,)
    if not held:
        raise TypeError("reduce() of empty iterable with no initial value")
    return held[0]


@primitive(functools.partial, samples=["functools.partial(np.sum, m, axis=0)(keepdims=True)"])
def partial(b: Context, function: Value, /, *args: Value, **keywords: Value) -> Instance:
    held = {"func": function, "args": args, "keywords": DictValue(keywords)}
    return Instance(functools.partial, held, is_local=True)

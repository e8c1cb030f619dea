"""The parts of `itertools` and `functools` that numeric loops use."""

import functools
import itertools

from docc.library.context import Context
from docc.library.table import composite, primitive
from docc.library.values import DictValue, Instance, RangeValue, Value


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
    pools = [p if isinstance(p, RangeValue) else b.call(list, p) for p in (first, *others)]
    count = 1 if repeat is None else b.constant(repeat, "repeat")
    if count < 0:
        b.fail(ValueError, "repeat cannot be negative")
    return b.call(_tuples, *pools * count)


def _choices(pool: Value, start: Value, *places: Value) -> Value:
    if not places:
        return (() for _ in range(1))
    return (
        (pool[at], *rest)
        for at in range(start, len(pool))
        for rest in _choices(pool, at + 1, *places[1:])
    )


@primitive(itertools.combinations, samples=["list(itertools.combinations(k, 2))"])
def combinations(b: Context, iterable: Value, r: Value) -> Value:
    pool, count = b.call(list, iterable), b.constant(r, "r")
    if count < 0:
        b.fail(ValueError, "r cannot be negative")
    return b.call(_choices, pool, 0, *[None] * count)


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

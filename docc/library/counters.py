"""`collections.Counter`, on the tables of `docc.library.hashing`."""

from collections import Counter

from docc.library import hashing
from docc.library.context import Context
from docc.library.table import composite, method, primitive
from docc.library.values import Value


@composite(
    method("update", Counter), samples=["((c := collections.Counter(k)).update({k[0]: 2}), c)"]
)
def update(counter: Value, iterable: Value = (), /) -> None:
    if isinstance(iterable, dict):
        for key, count in list(iterable.items()):
            counter[key] += count
    else:
        for key in iterable:
            counter[key] += 1


@primitive(Counter, samples=["collections.Counter(k)[99]"])
def counter_function(b: Context, iterable: Value = (), /) -> Value:
    made = hashing.new(b, Counter)
    b.call(update, made, iterable)
    return made


@composite(method("most_common", Counter), samples=["collections.Counter(k % 3).most_common(2)"])
def most_common(counter: Value, n: Value = None) -> Value:
    ranked = sorted(counter.items(), key=lambda pair: pair[1], reverse=True)
    return ranked if n is None else ranked[: max(n, 0)]


@composite(method("total", Counter), samples=["collections.Counter(k).total()"])
def total(counter: Value) -> Value:
    return sum(counter.values())

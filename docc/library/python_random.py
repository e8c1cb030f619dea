"""Python's `random`, as host calls, so that the streams are Python's own.

A `random.Random` is an object that holds a handle, which tells it from NumPy's generators: their
methods have the same names and other meanings. No handle stands for the module's own generator.
"""

import random
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from docc import callbacks
from docc.errors import CompileError
from docc.library import host, table
from docc.library.context import Context
from docc.library.routines import Routine
from docc.library.shortcuts import Given, Shortcut
from docc.library.values import Value, handle_of, holding, lift, python_type
from docc.sdfg.expr import Expr
from docc.sdfg.types import FLOAT, FLOAT64, HANDLE, INT, INT64

#: The parameters of each method that gives one number, and the arguments of its samples.
_DRAWS = {
    "random": ("", [""]),
    "uniform": ("a b", ["-1, s", "x[0], n", "f[0], b=2"]),
    "gauss": ("mu sigma", ["", "n, sigma=y[0]"]),
    "normalvariate": ("mu sigma", ["-1, s"]),
    "expovariate": ("lambd", ["s"]),
    "randrange": ("start stop step", ["n", "-n, k[0]", "j[0], 99, n"]),
    "randint": ("a b", ["1, n"]),
    "getrandbits": ("k", ["n", "40"]),
    "lognormvariate": ("mu sigma", ["0, s"]),
    "triangular": ("low high mode", ["", "0, n, s"]),
    "vonmisesvariate": ("mu kappa", ["s, n"]),
    "paretovariate": ("alpha", ["s"]),
    **dict.fromkeys(("gammavariate", "betavariate", "weibullvariate"), ("alpha beta", ["s, n"])),
    "seed": ("a version", ["n"]),
}
#: For the probe, which gives one to the other parameters: no range may be empty.
_FILLERS = {"b": 3, "stop": 3, "high": 3, "mode": 2, "version": 2}
#: Those that `docc/twister.h` has, with the types that it reads and the defaults.
_REALS, _INTEGERS = (FLOAT, FLOAT64, INT, INT64), (INT, INT64)
_NATIVE: dict[str, tuple[Sequence[Any], dict[str, float]]] = {
    **{name: (_REALS, {}) for name in ("random", "uniform", "expovariate")},
    **{name: (_REALS, {"mu": 0.0, "sigma": 1.0}) for name in ("gauss", "normalvariate")},
    **{name: (_INTEGERS, {}) for name in ("randrange", "randint", "getrandbits")},
}


def _register(name: str, samples: Sequence[str], apply: Any) -> None:
    """As a function of the module and as a method. `apply` takes the handle first."""

    def on_own(b: Context, generator: Value, /, *args: Value, **keywords: Value) -> Value:
        if python_type(generator) is not random.Random:
            raise CompileError("only random.Random itself is supported, and no subclass of it")
        return apply(b, handle_of(generator), *args, **keywords)

    def on_shared(b: Context, /, *args: Value, **keywords: Value) -> Value:
        return apply(b, None, *args, **keywords)

    keys = table.method(name, random.Random), getattr(random.Random, name)
    table.register("host", keys, [f"random.Random(n).{name}({samples[-1]})"])(on_own)
    table.register("host", [getattr(random, name)], [f"random.{name}({s})" for s in samples])(
        on_shared
    )


def _shortcut(name: str, b: Context, given: Given) -> Shortcut | None:
    types, defaults = _NATIVE[name]
    named = {**{key: lift(value) for key, value in defaults.items()}, **given}
    generator = [named.pop("self")] if "self" in named else []
    wanted = _DRAWS[name][0].split()[: len(named) if name == "randrange" else None]
    values = [named.get(key) for key in wanted]
    if len(named) != len(wanted) or not all(
        isinstance(value, Expr) and value.type in types for value in values
    ):
        return None
    return Shortcut(f"twister::{name}", [*generator, *values])


def _on_private_state(name: str, skipped: int, /, *args: Any, **keywords: Any) -> Any:
    return getattr(random.Random(0), name)(*args[skipped:], **keywords)


def _draw(name: str, b: Context, handle: Value, /, *args: Value, **keywords: Value) -> Value:
    generator = [] if handle is None else [handle]
    routine = Routine(
        f".{name}" if generator else f"random:{name}",
        # A routine without parameters is asked for its signature, which `random` may lack.
        [*["self"] * len(generator), *_DRAWS[name][0].split(), "surplus"],
        fillers=_FILLERS,
        double=partial(_on_private_state, name, len(generator)),
        shortcut=partial(_shortcut, name) if name in _NATIVE else None,
    )
    return routine(b, *generator, *args, **keywords)


for _name, (_, _samples) in _DRAWS.items():
    _register(_name, _samples, partial(_draw, _name))

_below: Value = table.Entry("primitive", partial(_draw, "randrange"), ())


def _drawn_places(
    b: Context, handle: Value, name: str, count: Value, /, **keywords: Value
) -> Value:
    """Which items a method would take from so many. That does not depend on what they are."""
    places = host.ArrayResult(INT64, [None])
    return host.call(b, callbacks.drawn_places, [handle, name, count], keywords, [places])[0]


_places: Value = table.Entry("primitive", _drawn_places, ())


def _choice(handle: Value, seq: Value) -> Value:
    if len(seq) == 0:
        raise IndexError("Cannot choose from an empty sequence")
    return seq[_below(handle, len(seq))]


def _shuffle(handle: Value, x: Value) -> None:
    for last in range(len(x) - 1, 0, -1):
        other = _below(handle, last + 1)
        x[last], x[other] = x[other], x[last]


def _sample(handle: Value, population: Value, k: Value, *, counts: Value = None) -> Value:
    if not isinstance(population, (list, tuple, range, deque, str)):
        raise TypeError("Population must be a sequence.  For dicts or sets, use sorted(d).")
    places = _places(handle, "sample", len(population), k=k, counts=counts)
    return [population[int(place)] for place in places]


def _choices(
    handle: Value,
    population: Value,
    weights: Value = None,
    *,
    cum_weights: Value = None,
    k: Value = 1,
) -> Value:
    count = len(population)
    places = _places(handle, "choices", count, weights=weights, cum_weights=cum_weights, k=k)
    return [population[int(place)] for place in places]


def _inlined(formula: Callable[..., Value], b: Context, /, *args: Value, **named: Value) -> Value:
    return b.call(formula, *args, **named)


_ON_SEQUENCES: dict[Callable[..., Value], list[str]] = {
    _choice: ["(1.5, s)", "range(n)", "m"],
    _shuffle: ["x", "list(k)"],
    _sample: ["range(9), n", "list(x), k=2"],
    _choices: ["x, y, k=n", "[1, 2, n]"],
}
for _formula, _samples in _ON_SEQUENCES.items():
    _register(_formula.__name__[1:], _samples, partial(_inlined, _formula))


@table.register("host", [random.Random], ["random.Random(n).random()"])
def _make(b: Context, x: Value = None) -> Value:
    return holding(random.Random, host.call(b, "random:Random", [x], {}, [HANDLE])[0])

"""Which host calls have a shortcut: native code that serves small cases, and declines the rest.

Each rule here is given the arguments by name. See `docc/shortcuts.h` for the other half.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from docc.library.context import Context
from docc.library.values import NdArray, Value, lift
from docc.sdfg import ops
from docc.sdfg.expr import FALSE, TRUE, ZERO, Expr, const
from docc.sdfg.ranges import within
from docc.sdfg.types import FLOAT, FLOAT64, INT


class Shortcut(NamedTuple):
    """Its name in C++, and arguments for the same call in the order in which it reads them."""

    name: str
    args: Sequence[Value]


Given = Mapping[str, Value]
Rule = Callable[[Context, Given], Shortcut | None]

#: For each distribution, its shortcut, and its parameters with their defaults.
_DRAWS: dict[str, tuple[str, dict[str, float | None]]] = {
    **{name: ("unit", {}) for name in ("random", "random_sample")},
    **{name: (name, {}) for name in ("standard_normal", "standard_exponential")},
    "uniform": ("uniform", {"low": 0, "high": 1}),
    "normal": ("normal", {"loc": 0, "scale": 1}),
    "exponential": ("exponential", {"scale": 1}),
    "poisson": ("poisson", {"lam": 1}),
    "geometric": ("geometric", {"p": None}),
    "binomial": ("binomial", {"n": None, "p": None}),
    **{name: ("located", {"loc": 0, "scale": 1}) for name in ("laplace", "gumbel", "logistic")},
    "lognormal": ("located", {"mean": 0, "sigma": 1}),
    **{name: ("one_positive", {"df": None}) for name in ("chisquare", "standard_t")},
    **{name: ("one_positive", {"a": None}) for name in ("pareto", "weibull", "power")},
    "standard_gamma": ("one_positive", {"shape": None}),
    "rayleigh": ("one_positive", {"scale": 1}),
    "gamma": ("two_positive", {"shape": None, "scale": 1}),
    "beta": ("two_positive", {"a": None, "b": None}),
}


def _is_real_array(value: Value) -> bool:
    readable = ("float64", "float32", "int64", "int32")
    return isinstance(value, NdArray) and value.rank > 0 and value.type.name in readable


def _is_vector(value: Value) -> bool:
    return isinstance(value, NdArray) and value.rank == 1


def _as_int(value: Value) -> Expr | None:
    fits = isinstance(value, Expr) and value.type.is_integer and within(value.range, INT.limits)
    return ops.cast(value, INT) if fits else None


def _as_float(value: Value) -> Expr | None:
    is_real = isinstance(value, Expr) and (value.type.kind == "f" or _as_int(value) is not None)
    return ops.cast(value, FLOAT) if is_real else None


def linear_algebra(name: str, b: Context, given: Given) -> Shortcut | None:
    operands = [given[key] for key in ("a", "b") if key in given]
    ranks = [operand.rank if _is_real_array(operand) else 0 for operand in operands]
    suits = ranks in ([2, 1], [2, 2]) if name == "solve" else ranks[0] >= 2
    if not suits or len(operands) < len(given) or b.options.math == "strict":
        return None
    return Shortcut(f"linalg::{name}", operands)


def polyfit(b: Context, given: Given) -> Shortcut | None:
    x, y, degree = given.get("x"), given.get("y"), _as_int(given.get("deg"))
    suits = all(isinstance(v, NdArray) and (v.type, v.rank) == (FLOAT64, 1) for v in (x, y))
    if not suits or degree is None or len(given) > 3 or b.options.math == "strict":
        return None
    return Shortcut("fitting::polyfit", [x, y, degree])


def ordering(name: str, b: Context, given: Given) -> Shortcut | None:
    array = given.get("a")
    if not _is_real_array(array) or (name != "median" and given["a"].rank != 1):
        return None
    if name == "argsort" and given.keys() == {"a", "kind"} and given["kind"] == "stable":
        return Shortcut("ordering::stable_argsort", [array, const(-1), "stable"])
    return Shortcut(f"ordering::{name}", [array]) if len(given) == 1 else None


def quantile(name: str, b: Context, given: Given) -> Shortcut | None:
    array, q = given.get("a"), given.get("q")
    if len(given) != 2 or not _is_real_array(array) or not isinstance(q, Expr):
        return None
    if given["a"].type.size != 8 or not (q.type is INT or q.type.dtype == FLOAT64.dtype):
        return None
    return Shortcut(f"ordering::{name}", [array, q])


def draw(name: str, b: Context, given: Given) -> Shortcut | None:
    given = dict(given)
    generator = [given.pop("self")] if "self" in given else []
    size = given.pop("size", None)
    found = _draw(name, given, size)
    return found and Shortcut(f"random::{found.name}", [*generator, *found.args])


def _draw(name: str, given: Given, size: Value) -> Shortcut | None:
    parameters: list[Expr | None]
    if name in ("rand", "randn"):
        return Shortcut("unit" if name == "rand" else "standard_normal", list(given.values()))
    if name == "choice":
        return _choice(given, size)
    if name in ("permutation", "shuffle") and given.keys() == {"x"}:
        x = given["x"]
        if _is_vector(x) or (name == "permutation" and isinstance(x, Expr) and x.type is INT):
            return Shortcut(name, [x])
    if name in ("integers", "randint") and given.keys() <= {"low", "high"}:
        low, high = given.get("low"), given.get("high")
        shortcut = "integers"
        parameters = list(map(_as_int, (ZERO, low) if high is None else (low, high)))
    elif name in _DRAWS and given.keys() <= _DRAWS[name][1].keys():
        shortcut, defaults = _DRAWS[name]
        values = {**{key: lift(value) for key, value in defaults.items()}, **given}
        parameters = [(_as_int if key == "n" else _as_float)(v) for key, v in values.items()]
    else:
        return None
    if any(parameter is None for parameter in parameters):
        return None
    return Shortcut(shortcut, [*parameters, *[size] * (size is not None)])


def _choice(given: Given, size: Value) -> Shortcut | None:
    source, weights = given.get("a"), given.get("p")
    population = source if _is_vector(source) else _as_int(source)
    if population is None or not given.keys() <= {"a", "p", "replace"}:
        return None
    if (replaces := given.get("replace", TRUE)) is not TRUE:
        is_plain = replaces is FALSE and weights is None
        return Shortcut("distinct_choice", [population, size, FALSE]) if is_plain else None
    if weights is None:
        return Shortcut("choice", [population, size])
    is_vector = isinstance(weights, NdArray) and (weights.type, weights.rank) == (FLOAT64, 1)
    if is_vector and (size is None or isinstance(size, Expr)):
        return Shortcut("weighted_choice", [population, size, TRUE, weights])
    return None

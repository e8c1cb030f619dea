"""`np.random`, as host calls, so that the streams are NumPy's own. A generator is a handle."""

import inspect
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from docc.library import host, shortcuts
from docc.library.context import Context
from docc.library.creation import as_shape
from docc.library.routines import Extents, ShapeRule, broadcast, first_shape, routine
from docc.library.table import method, register
from docc.library.values import Value
from docc.sdfg import ops
from docc.sdfg.expr import Expr
from docc.sdfg.types import HANDLE, INT

#: Those that draw each element on its own, with the arguments of a sample.
_ELEMENTWISE = {
    "": "random random_sample standard_normal standard_exponential standard_cauchy",
    "y,": "chisquare exponential pareto poisson power rayleigh standard_gamma standard_t weibull",
    "s, y,": "beta f gamma gumbel laplace logistic lognormal noncentral_chisquare normal "
    "vonmises wald",
    "-s, y,": "uniform",
    "n, f,": "binomial negative_binomial",
    "f,": "geometric logseries",
    "s,": "zipf",
    "k, 9,": "integers randint",
    "j, 7, n,": "hypergeometric",
    "n, 4, y,": "noncentral_f",
    "-s, 0, y,": "triangular",
}
#: The others, with the arguments of each sample.
_OTHERS = {
    "choice": ["n", "x", "9, (2, n), replace=False", "k, n, p=y / y.sum()"],
    "permutation": ["n", "m"],
    "permuted": ["m, axis=1"],
    "shuffle": ["m", "x[::2]"],
    "dirichlet": ["y", "[1, 2], n"],
    "multinomial": ["n, [0.25, 0.75]", "9, y / y.sum(), size=n"],
    "multivariate_normal": ["x[:4], spd", "x[:4], spd, (2, n)"],
    "multivariate_hypergeometric": ["j, n, 2"],
    "rand": ["", "n, 2"],
    "randn": ["", "n, 2"],
    "seed": ["n"],
}
_MORE_SAMPLES = {
    "random": ["rng.random(dtype=np.float32)", "rng.random(out=m)", "rng.random(5, np.float32, f)"],
    "integers": ["rng.integers(n)", "rng.integers(-n, n, (), np.int8, endpoint=True)"],
    "randint": ["np.random.randint(n)", "np.random.randint(n, size=4, dtype=np.uint8)"],
    "normal": ["rng.normal()", "np.random.normal(scale=s)"],
    "choice": ["rng.choice(m, 2, axis=1, shuffle=False)"],
    "shuffle": ["rng.shuffle(t, axis=2)", "(rng.shuffle(items := list(k)), items)"],
    "permuted": ["rng.permuted(x, out=x)"],
}
_FILLERS: dict[str, dict[str, Any]] = {
    "zipf": {"a": 2},
    "logseries": {"p": 0},
    "triangular": {"left": 0},
    "integers": {"high": 2},
    "randint": {"high": 2},
}


def _size(b: Context, given: Mapping[str, Value]) -> Sequence[Extents]:
    return [] if given.get("size") is None else [as_shape(b, given["size"])]


def _size_or_broadcast(b: Context, given: Mapping[str, Value]) -> Sequence[Extents]:
    return _size(b, given) or [broadcast(b, given, [name for name in given if name != "out"])]


def _extents(b: Context, given: Mapping[str, Value]) -> Sequence[Extents]:
    return [as_shape(b, tuple(value for name, value in given.items() if name != "self"))]


def _like_x(b: Context, given: Mapping[str, Value]) -> Sequence[Extents]:
    x = given.get("x")
    if isinstance(x, Expr) and x.type is INT:  # permutation(n)
        return [(ops.maximum(x, 0),)]
    return [first_shape(given, "x")]


_SHAPES: dict[str, ShapeRule] = {
    **{"rand": _extents, "randn": _extents, "choice": _size},
    **{"permutation": _like_x, "permuted": _like_x},
}


def _shuffle_list(*args: Value) -> None:
    items = args[-1]
    order = args[0].permutation(len(items)) if args[1:] else np.random.permutation(len(items))
    items[:] = [items[at] for at in order]


def _on_private_state(name: str, /, *args: Any, **keywords: Any) -> Any:
    return getattr(np.random.RandomState(0), name)(*args, **keywords)


def _parameters(function: Any) -> list[str]:
    listed = inspect.signature(function).parameters.values()
    return [p.name for p in listed if p.kind is p.POSITIONAL_OR_KEYWORD]


def _register(name: str, arguments: Sequence[str], shapes: ShapeRule | None) -> None:
    modern = getattr(np.random.Generator, name, None)
    legacy = getattr(np.random.RandomState, name, None)
    more = _MORE_SAMPLES.get(name, [])
    add = partial(
        routine,
        shortcut=partial(shortcuts.draw, name),
        on_list=_shuffle_list if name == "shuffle" else None,
        shapes=shapes,
        fillers=_FILLERS.get(name, {}),
        mutates=["x"] * (name == "shuffle"),
    )
    # Where both classes have a method, the Generator's only adds parameters at the end.
    parameters = _parameters(modern or legacy)
    owner = "rng" if modern else "np.random.RandomState(n)"
    add(
        f".{name}",
        *(f"{owner}.{name}({listed})" for listed in arguments),
        *(sample for sample in more if sample.startswith("rng")),
        keys=[method(name, np.object_), *filter(None, [modern, legacy])],
        parameters=parameters,
    )
    if legacy:
        add(
            f"numpy.random:{name}",
            *(f"np.random.{name}({listed})" for listed in arguments),
            *(sample for sample in more if sample.startswith("np")),
            parameters=parameters[1:] or ["#0"],
            double=partial(_on_private_state, name),
        )


for _given, _names in _ELEMENTWISE.items():
    for _name in _names.split():
        _register(_name, [_given, f"{_given} size=(2, 5)".lstrip()], _size_or_broadcast)
for _name, _arguments in _OTHERS.items():
    _register(_name, _arguments, _SHAPES.get(_name))
for _name in ("ranf", "sample"):
    routine(
        f"numpy.random:{_name}",
        f"np.random.{_name}(n)",
        parameters=["size"],
        shapes=_size,
        double=partial(_on_private_state, "random_sample"),
    )


def _make(name: str, b: Context, /, *args: Value, **keywords: Value) -> Value:
    return host.call(b, f"numpy.random:{name}", args, keywords, [HANDLE])[0]


_MAKERS = {
    "default_rng": "np.random.default_rng(n)",
    "RandomState": "np.random.RandomState(seed=n)",
    "Generator": "np.random.Generator(np.random.PCG64(n))",
    "SeedSequence": "np.random.default_rng(np.random.SeedSequence([n, 2**70]))",
    **{
        name: f"np.random.Generator(np.random.{name}(n))"
        for name in ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")
    },
}
for _name, _sample in _MAKERS.items():
    register("host", [getattr(np.random, _name)], [f"{_sample}.random(2)"])(partial(_make, _name))

"""`scipy.special`, once the user's program has imported it: the functions of models natively, so
that they fuse, and every other ufunc as a host call."""

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from docc.library import arrays, table
from docc.library.context import Context
from docc.library.creation import operand
from docc.library.routines import Extents, Routine, broadcast
from docc.library.ufuncs import resolve_loop
from docc.library.values import Value
from docc.sdfg import ops
from docc.sdfg.expr import Expr
from docc.sdfg.types import FLOAT32, FLOAT64


def _op(name: str, *operands: Expr | float) -> Expr:
    type = next(value.type for value in operands if isinstance(value, Expr))
    args = [value if isinstance(value, Expr) else ops.number(value, type) for value in operands]
    return ops.apply(name, args, type)


def _expit(x: Expr) -> Expr:
    return _op("divide", 1, _op("add", 1, _op("exp", _op("negative", x))))


def _logit(x: Expr) -> Expr:
    # Near one half the odds are near one, and their logarithm would lose digits.
    offset = _op("subtract", _op("multiply", 2, x), 1)
    central = ops.less(_op("absolute", offset), ops.number(0.5, x.type))
    rest = _op("subtract", 1, x)
    return ops.select(
        central, _op("log1p", _op("divide", offset, rest)), _op("log", _op("divide", x, rest))
    )


def _ndtr(x: Expr) -> Expr:
    scaled = _op("multiply", ops.cast(x, FLOAT64), -math.sqrt(0.5))
    return ops.cast(_op("multiply", 0.5, _op("erfc", scaled)), x.type)


def _times(logarithm: str, x: Expr, y: Expr) -> Expr:
    zero = ops.number(0, x.type)
    vanishes = ops.all_of([ops.equal(x, zero), ops.equal(y, y)])
    return ops.select(vanishes, zero, _op("multiply", x, _op(logarithm, y)))


_NATIVE: dict[str, tuple[Callable[..., Expr], list[str]]] = {
    "erf": (partial(_op, "erf"), ["x", "f", "k", "z", "s", "x, out=y"]),
    "erfc": (partial(_op, "erfc"), ["x * 9", "f"]),
    "expit": (_expit, ["m * 500", "f", "j", "holes"]),
    "logit": (_logit, ["f", "x", "0.5 + x * 1e-12", "k / 4"]),
    "ndtr": (_ndtr, ["x * 9", "f"]),
    "xlogy": (partial(_times, "log"), ["k, y", "0, holes", "f, s"]),
    "xlog1py": (partial(_times, "log1p"), ["k, x", "0, holes"]),
}
COMPILED = (*_NATIVE, "softmax", "log_softmax", "logsumexp")
#: The host calls that are not ufuncs, with the arguments of a sample.
HOST_FUNCTIONS = {
    "zeta": "y + 1",
    "lambertw": "y",
    "polygamma": "n, y",
    "comb": "9, j",
    "factorial": "j",
}


def _ufunc_shapes(count: int, b: Context, given: Mapping[str, Value]) -> Sequence[Extents]:
    has_out = any(name.startswith("out") for name in given)
    return [] if has_out else [broadcast(b, given, list(given))] * count


def _on_host(name: str, ufunc: np.ufunc) -> Routine:
    outputs = [f"out{place}" for place in range(ufunc.nout)]
    return Routine(
        f"scipy.special:{name}",
        parameters=[*(f"x{place}" for place in range(ufunc.nin)), *outputs],
        shapes=partial(_ufunc_shapes, ufunc.nout),
        mutates=outputs,
    )


def _natively(name: str, ufunc: np.ufunc, b: Context, /, *args: Value, **keywords: Value) -> Value:
    if len(args) == ufunc.nin and not keywords:
        inputs = [operand(b, value) for value in args]
        *_, type = loop = resolve_loop(b, ufunc, inputs, [None])
        if set(loop) in ({FLOAT32}, {FLOAT64}):
            formula = _NATIVE[name][0]
            return arrays.map_elements(
                b, lambda *values: formula(*(ops.cast(value, type) for value in values)), *inputs
            )
    return _on_host(name, ufunc)(b, *args, **keywords)


def _softmax(x: Value, axis: Value = None) -> Value:
    weights = np.exp(x - np.max(x, axis=axis, keepdims=True))
    return weights / np.sum(weights, axis=axis, keepdims=True)


def _finite_peak(x: Value, axis: Value) -> Value:
    peak = np.max(x, axis=axis, keepdims=True)
    return np.where(np.isfinite(peak), peak, 0)


def _log_softmax(x: Value, axis: Value = None) -> Value:
    shifted = x - _finite_peak(x, axis)
    return shifted - np.log(np.sum(np.exp(shifted), axis=axis, keepdims=True))


def _logsumexp(a: Value, axis: Value, keepdims: Value) -> Value:
    # The largest terms are counted apart, so that the others keep their digits beside them.
    peak = np.max(a, axis=axis, keepdims=True, initial=-np.inf)
    count = np.sum(a == peak, axis=axis, keepdims=True, dtype=np.float64)
    rest = np.sum(np.where(a == peak, 0, np.exp(a - peak)), axis=axis, keepdims=True)
    total = (np.log1p(rest + (count - 1)) + peak).astype(a.dtype)
    return total if keepdims else np.max(total, axis=axis)


def _along_axes(name: str, formula: Any, b: Context, /, x: Value, axis: Value = None) -> Value:
    if _is_plain(x := operand(b, x)):
        return b.call(formula, x, axis)
    return Routine(f"scipy.special:{name}")(b, x, axis)


def _logsumexp_entry(
    context: Context,
    /,
    a: Value,
    axis: Value = None,
    b: Value = None,
    keepdims: Value = False,
    return_sign: Value = False,
) -> Value:
    a, keepdims = operand(context, a), context.constant(keepdims, "keepdims")
    signed = context.constant(return_sign, "return_sign")
    if _is_plain(a) and b is None and not signed:
        return context.call(_logsumexp, a, axis, keepdims)
    on_host = Routine("scipy.special:logsumexp", constants=["return_sign"])
    return on_host(context, a, axis, b, keepdims, signed)


def _is_plain(value: Value) -> bool:
    return value.type in (FLOAT32, FLOAT64) and getattr(value, "rank", 0) > 0


@table.when_imported("scipy.special")
def _register() -> None:
    special = sys.modules["scipy.special"]

    def add(kind: table.Kind, name: str, arguments: Sequence[str], implementation: Any) -> None:
        samples = [f"scipy.special.{name}({listed})" for listed in arguments]
        if getattr(special, name) not in table.TABLE:  # Some have several names.
            table.register(kind, [getattr(special, name)], samples)(implementation)

    for name, (_, arguments) in _NATIVE.items():
        add("primitive", name, arguments, partial(_natively, name, getattr(special, name)))
    for name, formula in (("softmax", _softmax), ("log_softmax", _log_softmax)):
        arguments = ["x * 500", "t, axis=(0, 2)", "holes, 1", "f", "k"]
        add("primitive", name, arguments, partial(_along_axes, name, formula))
    arguments = [
        "x * 500",
        "t, (0, 2)",
        "holes, 1, keepdims=True",
        "f",
        "m, 1, x, return_sign=True",
    ]
    add("primitive", "logsumexp", arguments, _logsumexp_entry)
    for name in special.__all__:
        if isinstance(ufunc := getattr(special, name), np.ufunc) and ufunc.signature is None:
            by_input = list(zip(*ufunc.types, strict=True))[: ufunc.nin]
            inputs = ["j" if set(codes) & set("ilqp") else "y" for codes in by_input]
            add("host", name, [", ".join(inputs)], _on_host(name, ufunc))
    for name, listed in HOST_FUNCTIONS.items():
        add("host", name, [listed], Routine(f"scipy.special:{name}", constants=["exact"]))

"""More of SciPy, once the program has imported it: host calls, and the normal distribution."""

import math
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from docc.errors import CompileError
from docc.library import table
from docc.library.context import Context
from docc.library.routines import Extents, Routine, ShapeRule, first_shape, positional_names
from docc.library.values import Value

#: For each module, its functions with the arguments of a sample.
HOST_CALLS = {
    "scipy.fft": {
        **dict.fromkeys("fft ifft rfft irfft dct idct dst idst".split(), "x"),
        **dict.fromkeys("fft2 ifft2 rfft2 irfft2 fftn ifftn rfftn irfftn dctn idctn".split(), "m"),
    },
    "scipy.integrate": {
        "trapezoid": "m, x",
        "cumulative_trapezoid": "m, initial=0",
        "simpson": "y",
    },
    "scipy.ndimage": {
        **dict.fromkeys(("convolve", "correlate"), "m, spd, mode='wrap'"),
        **dict.fromkeys(("convolve1d", "correlate1d"), "m, x, axis=0"),
        **dict.fromkeys(("gaussian_filter", "gaussian_filter1d"), "m, s"),
        **{f"{kind}_filter": "m, size=n" for kind in ("uniform", "median", "minimum", "maximum")},
        **{"uniform_filter1d": "x, n", "laplace": "m", "sobel": "m, 0"},
    },
    "scipy.signal": {
        **dict.fromkeys(("convolve", "correlate", "fftconvolve"), "x, y, 'same'"),
        **dict.fromkeys(("convolve2d", "correlate2d"), "m, spd, mode='same', boundary='wrap'"),
        "lfilter": "[1, 2], [1, 0.5], x",
    },
    "scipy.spatial.distance": {
        "cdist": "m, m[1:], 'cityblock'",
        "pdist": "m",
        "squareform": "x[:3]",
    },
}
NORMAL = ("cdf", "logpdf", "pdf", "ppf", "sf")


def _distances(b: Context, given: Mapping[str, Value]) -> Sequence[Extents]:
    return [[*first_shape(given, "XA")[:1], *first_shape(given, "XB")[:1]]]


def _like_first_if_same(b: Context, given: Mapping[str, Value]) -> Sequence[Extents]:
    return [first_shape(given, "in1")] if given.get("mode") == "same" else []


def _shapes(module: str, name: str) -> ShapeRule | None:
    if module == "scipy.ndimage":
        return lambda b, given: [first_shape(given, "input")]
    return {"cdist": _distances, "convolve2d": _like_first_if_same}.get(name)


def _call(routine: Routine, b: Context, /, *args: Value, **keywords: Value) -> Value:
    for key, value in (dict(zip(routine.parameters, args, strict=False)) | keywords).items():
        writes = key.startswith("overwrite") and b.constant(value, key)
        if writes or (key in ("out", "output") and not isinstance(value, type | np.dtype | None)):
            raise CompileError(f"`{key}` is not supported here", "Leave it out.")
    return routine(b, *args, **keywords)


def _register(module: str) -> None:
    for name, arguments in HOST_CALLS[module].items():
        function = getattr(sys.modules[module], name)
        routine = Routine(
            f"{module}:{name}",
            positional_names(function),
            _shapes(module, name),
            constants=("initial", "type"),
            fillers={"initial": 0},
        )
        table.register("host", [function], [f"{module}.{name}({arguments})"])(
            partial(_call, routine)
        )


for _module in HOST_CALLS:
    table.when_imported(_module)(partial(_register, _module))


def _standardised(x: Value, loc: Value, scale: Value) -> Value:
    """NaN for a scale that is not positive, as SciPy gives."""
    return np.subtract(x, loc) / np.where(scale > 0, scale, np.nan)


def _pdf(special: Any, x: Value, loc: Value = 0, scale: Value = 1) -> Value:
    return np.exp(-(_standardised(x, loc, scale) ** 2) / 2) / math.sqrt(2 * math.pi) / scale


def _logpdf(special: Any, x: Value, loc: Value = 0, scale: Value = 1) -> Value:
    return -(_standardised(x, loc, scale) ** 2) / 2 - math.log(2 * math.pi) / 2 - np.log(scale)


def _cdf(special: Any, x: Value, loc: Value = 0, scale: Value = 1) -> Value:
    return special.ndtr(_standardised(x, loc, scale))


def _sf(special: Any, x: Value, loc: Value = 0, scale: Value = 1) -> Value:
    return special.ndtr(-_standardised(x, loc, scale))


def _ppf(special: Any, q: Value, loc: Value = 0, scale: Value = 1) -> Value:
    return special.ndtri(q) * np.where(scale > 0, scale, np.nan) + loc


def _of_normal(formula: Any, b: Context, owner: Value, /, *args: Value, **keywords: Value) -> Value:
    def in_double(value: Value) -> Value:
        array = b.call(np.asarray, value)
        if array.type.kind not in "iu" and array.type.dtype != np.float64:
            raise CompileError("scipy.stats.norm takes float64 or integers here", "Use astype().")
        return b.call(np.float64, array)

    named = {name: in_double(value) for name, value in keywords.items()}
    return b.call(formula, sys.modules["scipy.special"], *map(in_double, args), **named)


@table.when_imported("scipy.stats")
def _register_normal() -> None:
    kind = type(sys.modules["scipy.stats"].norm)
    for name, formula in zip(NORMAL, (_cdf, _logpdf, _pdf, _ppf, _sf), strict=True):
        samples = [
            f"scipy.stats.norm.{name}({given})"
            for given in ("s / 9", "f.astype(float), 1, scale=k")
        ]
        table.primitive(table.method(name, kind), samples=samples)(partial(_of_normal, formula))

"""Elementwise functions that round or limit values."""

import numpy as np

from docc.library import arrays
from docc.library.context import Context
from docc.library.conversions import as_flag, as_int, promote
from docc.library.creation import as_array, operand
from docc.library.spacing import calculate
from docc.library.table import composite, method, primitive
from docc.library.values import NdArray, Value
from docc.sdfg import ops
from docc.sdfg.expr import ZERO, Const, Expr, const
from docc.sdfg.types import FLOAT64, INT, INT_MAX, PY_BOOL

_ABSENT = object()


def strong_operand(b: Context, value: Value) -> Expr | NdArray:
    """An operand as `np.asarray` would type it."""
    result = operand(b, value)
    return ops.cast(result, result.type.strong) if isinstance(result, Expr) else result


@primitive(method("clip"), samples=["m.clip(0)", "k.clip(max=n)", "x.clip(-0.5, 0.5, out=y)"])
def clip_method(
    b: Context,
    a: Value,
    /,
    min: Value = None,
    max: Value = None,
    out: Value = None,
    **options: Value,
) -> Value:
    value = strong_operand(b, a)
    low, high = (None if bound is None else operand(b, bound) for bound in (min, max))
    if value.type.is_integer:  # A Python int beyond the type's range limits nothing.
        least, most = map(int, value.type.limits)
        if isinstance(low, Expr) and low.type is INT:
            low = ops.maximum(low, least)
        if (
            isinstance(high, Expr)
            and high.type is INT
            and (most < INT_MAX or isinstance(high, Const))
        ):
            high = ops.minimum(high, most)
    if high is None:
        bounds = [] if low is None else [low]
        return b.call(np.maximum if bounds else np.positive, value, *bounds, out=out, **options)
    if low is not None:
        dtype = options.get("dtype") or promote(value.type, low.type, high.type).dtype
        casting = options.get("casting", "same_kind")
        value = b.call(np.maximum, value, low, dtype=dtype, casting=casting)
    return b.call(np.minimum, value, high, out=out, **options)


@primitive(
    np.clip,
    samples=[
        "np.clip(k, 0, n)",
        "np.clip(holes, None, 2)",
        "np.clip(j, -(2**40), 2.5)",
        "np.clip(m, x, y)",
        "np.clip(s, 0, 1)",
        "np.clip(f, min=0.5)",
    ],
)
def clip(
    b: Context,
    a: Value,
    a_min: Value = _ABSENT,
    a_max: Value = _ABSENT,
    out: Value = None,
    **options: Value,
) -> Value:
    if a_min is _ABSENT and a_max is _ABSENT:
        return clip_method(b, a, out=out, **options)
    if a_min is _ABSENT or a_max is _ABSENT:
        b.fail(TypeError, "clip() needs both a_min and a_max")
    if options.keys() & {"min", "max"}:
        b.fail(ValueError, "min and max exclude a_min and a_max")
    return clip_method(b, a, a_min, a_max, out, **options)


def _rounded(value: Expr, decimals: int) -> Expr:
    if value.type.is_integer:
        wide = ops.cast(value, FLOAT64)
        return value if decimals >= 0 else ops.cast(_rounded(wide, decimals), value.type)
    if not decimals:
        return calculate("rint", value)
    scale = ops.number(float(f"1e{abs(decimals)}"), value.type)
    there, back = ("multiply", "divide") if decimals > 0 else ("divide", "multiply")
    return calculate(back, calculate("rint", calculate(there, value, scale)), scale)


@primitive(
    np.round,
    np.around,
    method("round"),
    samples=[
        "np.round(x)",
        "m.round(2)",
        "np.around(k * 17, -1)",
        "np.round(z, decimals=n)",
        "np.round(z[0], 1)",
        "np.round(s)",
        "np.round(x, 1, out=y)",
    ],
)
def round_function(b: Context, a: Value, decimals: Value = ZERO, out: Value = None) -> Value:
    value, digits = strong_operand(b, a), b.constant(as_int(b, decimals), "decimals")
    if value.type.kind == "b":
        if digits:
            b.fail(TypeError, "a bool cannot be rounded to decimals")
        return b.call(np.rint, value, out=out)
    if value.type.kind == "c":
        result = b.call(np.array, value)
        for part in (b.call(np.real, result), b.call(np.imag, result)):
            arrays.fill(b, part, lambda at, part=part: _rounded(part.at(at), digits))  # type: ignore[misc]
        result = result if result.rank else b.define(result.first)
    else:
        result = arrays.map_elements(b, lambda element: _rounded(element, digits), value)
    return result if out is None else b.call(np.positive, result, out=out)


@composite(np.fix, samples=["np.fix(x * 3)", "np.fix(k)", "np.fix(-s)"])
def fix(x: Value, out: Value = None) -> Value:
    return np.trunc(x, out=out)


@primitive(
    method("conj"), method("conjugate"), samples=["z.conj()", "z[0].conjugate()", "p.conj()"]
)
def conjugate(b: Context, a: Expr | NdArray, /) -> Value:
    if a.type.kind != "c":
        return ops.cast(a, INT) if isinstance(a, Expr) and a.type is PY_BOOL else a
    return ops.apply("conjugate", [a], a.type) if isinstance(a, Expr) else b.call(np.conjugate, a)


@primitive(
    np.nan_to_num,
    samples=[
        "np.nan_to_num(holes / 0)",
        "np.nan_to_num(holes / 0, nan=s, posinf=9, neginf=-9)",
        "np.nan_to_num(z / 0)",
        "np.nan_to_num(k)",
        "np.nan_to_num(np.nan)",
        "np.nan_to_num(holes, copy=False)",
    ],
)
def nan_to_num(
    b: Context,
    x: Value,
    copy: Value = True,
    nan: Value = ZERO,
    posinf: Value = None,
    neginf: Value = None,
) -> Value:
    source = as_array(b, x)
    copies = as_flag(b, copy, "copy")
    if not copies and source is not x:
        b.fail(ValueError, "Unable to avoid copy while creating an array as requested.")

    def cleaned(values: NdArray) -> Value:
        largest = float(np.finfo(values.type.dtype).max)
        limits = (
            nan,
            const(largest) if posinf is None else posinf,
            const(-largest) if neginf is None else neginf,
        )

        def clean(value: Expr, *others: Expr) -> Expr:
            tests = [ops.not_equal(value, value)]
            tests += [ops.equal(value, ops.number(end, value.type)) for end in (np.inf, -np.inf)]
            result = value
            for test, other in zip(tests, others, strict=True):
                result = ops.select(test, ops.cast(other, value.type), result)
            return result

        return arrays.map_elements(b, clean, values, *(operand(b, limit) for limit in limits))

    if source.type.kind == "f" and copies:
        return cleaned(source)
    result = b.call(np.array, source) if copies else source
    parts = (np.real, np.imag)[: {"f": 1, "c": 2}.get(source.type.kind, 0)]
    for part in (b.call(component, result) for component in parts):
        arrays.assign(b, part, cleaned(part))
    return result if result.rank else b.define(result.first)

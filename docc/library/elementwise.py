"""Elementwise functions that are spelled with ufuncs, and so fuse as those do."""

import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from docc.library.context import Context
from docc.library.conversions import promote
from docc.library.creation import as_array, operand
from docc.library.table import composite, primitive
from docc.library.values import NdArray, Value, items_of, shape_of
from docc.sdfg import ops
from docc.sdfg.expr import FALSE, Expr, const
from docc.sdfg.types import FLOAT

_RELATIVE, _ABSOLUTE = const(1e-5), const(1e-8)


@primitive(
    np.isclose,
    samples=[
        "np.isclose(x, x + 1e-9 * k * 10000)",
        "np.isclose(holes / 0, holes.T / 0, equal_nan=True)",
        "np.isclose(k, n, rtol=0.5, atol=0)",
        "np.isclose(s, 1.5)",
        "np.isclose(z, p, 1, 1)",
    ],
)
def isclose(
    context: Context,
    /,
    a: Value,
    b: Value,
    rtol: Value = _RELATIVE,
    atol: Value = _ABSOLUTE,
    equal_nan: Value = FALSE,
) -> Value:
    reference = operand(context, b)
    type = promote(reference.type, FLOAT)
    if isinstance(reference, Expr):
        reference = ops.cast(reference, type)
    else:
        reference = as_array(context, reference, type)
    values = (operand(context, value) for value in (a, reference, rtol, atol))
    return context.call(_is_close, *values, equal_nan)


def _is_close(value: Value, reference: Value, rtol: Value, atol: Value, equal_nan: Value) -> Value:
    near = np.less_equal(abs(value - reference), atol + rtol * abs(reference))
    close = (near & np.isfinite(reference)) | np.equal(value, reference)
    if equal_nan:
        return close | (np.isnan(value) & np.isnan(reference))
    return close


@composite(np.allclose, samples=["np.allclose(x, y)", "np.allclose(holes, holes, equal_nan=True)"])
def allclose(
    a: Value, b: Value, rtol: Value = 1e-5, atol: Value = 1e-8, equal_nan: Value = False
) -> Value:
    return bool(np.all(np.isclose(a, b, rtol, atol, equal_nan)))


@composite(
    np.array_equal,
    samples=[
        "np.array_equal(x, x[1:])",
        "np.array_equal(m, x)",
        "np.array_equal(holes, holes, True)",
    ],
)
def array_equal(a1: Value, a2: Value, equal_nan: Value = False) -> Value:
    one, other = np.asarray(a1), np.asarray(a2)
    if one.shape != other.shape:
        return False
    if equal_nan:
        return bool(np.all((one == other) | (np.isnan(one) & np.isnan(other))))
    return bool(np.all(one == other))


@composite(np.array_equiv, samples=["np.array_equiv(m * 0, x * 0)", "np.array_equiv(m, x[1:])"])
def array_equiv(a1: Value, a2: Value) -> Value:
    one, other = np.asarray(a1), np.asarray(a2)
    for ours, theirs in zip(one.shape[::-1], other.shape[::-1], strict=False):
        if ours != theirs and ours != 1 and theirs != 1:
            return False
    return bool(np.all(one == other))


def _is_infinity(sign: float, b: Context, x: Value, out: Value = None) -> Value:
    value = operand(b, x)
    if value.type.kind == "c":
        b.fail(TypeError, "a complex infinity has no sign")
    return b.call(np.equal, value, sign * np.inf, out=out)


primitive(np.isposinf, samples=["np.isposinf(k / 0)", "np.isposinf(k)"])(partial(_is_infinity, 1.0))
primitive(np.isneginf, samples=["np.isneginf(k / 0)", "np.isneginf(s)"])(
    partial(_is_infinity, -1.0)
)


@composite(np.isreal, samples=["np.isreal(z * p)", "np.isreal(k)", "np.isreal(s)"])
def isreal(x: Value) -> Value:
    return np.imag(x) == 0


@composite(np.iscomplex, samples=["np.iscomplex(z * p)", "np.iscomplex(s)"])
def iscomplex(x: Value) -> Value:
    return np.not_equal(np.imag(x), 0)


@composite(
    np.angle, samples=["np.angle(z)", "np.angle(z[0], deg=True)", "np.angle(k)", "np.angle(f)"]
)
def angle(z: Value, deg: Value = False) -> Value:
    values = np.asarray(z)
    radians = np.arctan2(values.imag if np.iscomplexobj(values) else 0, values.real)
    return radians * (180 / np.pi) if deg else radians


@composite(np.sinc, samples=["np.sinc(k / 2)", "np.sinc(f)", "np.sinc(0)"])
def sinc(x: Value) -> Value:
    phase = np.pi * np.asarray(x)
    nonzero = np.where(phase == 0, np.finfo(phase.dtype).eps, phase)
    return np.sin(nonzero) / nonzero


@composite(
    np.unwrap,
    samples=["np.unwrap(x * 9)", "np.unwrap(k * 3, period=4)", "np.unwrap(m * 9, 5, axis=0)"],
)
def unwrap(
    p: Value, discont: Value = None, axis: Value = -1, *, period: Value = 2 * np.pi
) -> Value:
    result = np.array(p, np.result_type(np.asarray(p), period))
    line = np.moveaxis(result, axis, -1)
    jumps = line[..., 1:] - line[..., :-1]
    half = period // 2 if np.issubdtype(result.dtype, np.integer) else period / 2
    least = (jumps + half) % period - half
    # A jump of exactly half a period keeps its direction.
    least = np.where((least == -half) & (jumps > 0) & (2 * half == period), half, least)
    small = np.abs(jumps) < (period / 2 if discont is None else discont)
    line[..., 1:] += np.cumsum(np.where(small, 0, least - jumps), axis=-1)
    return result


@primitive(
    np.piecewise,
    samples=[
        "np.piecewise(x, [x < 0, x > 1], [-1, lambda v: v * v, np.cos])",
        "np.piecewise(x, p, [lambda v, c: v + c], n)",
    ],
)
def piecewise(
    b: Context, x: Value, condlist: Value, funclist: Value, *args: Value, **keywords: Value
) -> NdArray:
    points, pieces = as_array(b, x), b.sequence(funclist)
    first = (items_of(condlist) or [None])[0]
    holds_scalars = len(shape_of(condlist)) == 1 or isinstance(first, Expr)
    is_single = isinstance(condlist, Expr) or (holds_scalars and points.rank > 0)
    masks = [
        b.call(np.asarray, mask, bool)
        for mask in ([condlist] if is_single else b.sequence(condlist))
    ]
    if len(pieces) - len(masks) not in (0, 1):
        b.fail(ValueError, "piecewise() takes a function for each condition, and one for the rest")
    if len(pieces) > len(masks):
        masks.append(b.call(np.logical_not, b.call(np.any, tuple(masks), axis=0)))
    result: NdArray = b.call(np.zeros_like, points)

    def apply(piece: Value, mask: Value) -> None:
        values = b.call(operator.getitem, points, mask)
        b.branch(
            ops.truth(b.call(np.size, values)),
            lambda: b.call(
                operator.setitem, result, mask, b.call(piece, values, *args, **keywords)
            ),
            lambda: None,
        )

    for piece, mask in zip(pieces, masks, strict=True):
        if isinstance(piece, Expr | NdArray):
            b.call(operator.setitem, result, mask, piece)
        else:
            apply(piece, mask)
    return result


def _quotient_and_remainder(x: Value, y: Value) -> Value:
    return np.floor_divide(x, y), np.remainder(x, y)


def _fraction_and_whole(x: Value) -> Value:
    value = np.fabs(x)
    whole = np.floor(value)
    return np.copysign(np.where(np.isinf(value), 0, value - whole), x), np.copysign(whole, x)


def _mantissa_and_exponent(x: Value) -> Value:
    size = np.fabs(x)
    ordinary = np.isfinite(size) & (size != 0)
    # The logarithm may be rounded across a whole number. Scaling by a power of two is exact.
    guess = np.floor(np.log2(np.where(ordinary, size, 0.5), dtype=np.float64)).astype(np.int32) + 1
    scaled = np.ldexp(size, -guess)
    exponent = guess + (ordinary & (scaled >= 1)) - (ordinary & (scaled < 0.5))
    return np.copysign(np.ldexp(size, -exponent), x), exponent


def _two_outputs(
    ufunc: np.ufunc, definition: Callable[..., Value], b: Context, *args: Value, out: Value = None
) -> tuple[Value, ...]:
    inputs, given = args[: ufunc.nin], args[ufunc.nin :]
    targets = (*given, None, None)[:2] if out is None else out
    is_pair = isinstance(targets, tuple) and len(targets) == 2
    if len(inputs) < ufunc.nin or len(given) > 2 * (out is None) or not is_pair:
        b.fail(TypeError, f"{ufunc.__name__}() takes {ufunc.nin} inputs and two outputs")
    results = b.call(definition, *(operand(b, value) for value in inputs))
    return tuple(
        result if target is None else b.call(np.positive, result, out=target)
        for result, target in zip(results, targets, strict=True)
    )


primitive(
    np.divmod, samples=["np.divmod(k, n)", "np.divmod(s, 0.4)", "np.divmod(x, y, out=(x, y))"]
)(partial(_two_outputs, np.divmod, _quotient_and_remainder))
primitive(np.modf, samples=["np.modf(x * 9)", "np.modf(k / 0)", "np.modf(k)", "np.modf(s)"])(
    partial(_two_outputs, np.modf, _fraction_and_whole)
)
primitive(np.frexp, samples=["np.frexp(f)", "np.frexp(k)", "np.frexp(k / 0)", "np.frexp(s)"])(
    partial(_two_outputs, np.frexp, _mantissa_and_exponent)
)

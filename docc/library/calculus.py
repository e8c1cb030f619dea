"""Differences, integrals, interpolation and convolution of sampled functions."""

import numpy as np

from docc.library import arrays, indexing
from docc.library.context import Context
from docc.library.conversions import as_axes, as_axis, as_int, promote
from docc.library.creation import as_array
from docc.library.folding import emit_loops, store
from docc.library.products import axis_last
from docc.library.reductions import is_nan, section, without_first
from docc.library.searching import bisect, holds
from docc.library.table import composite, primitive
from docc.library.ufuncs import scalar_operation
from docc.library.values import NdArray, Value
from docc.library.versions import numpy_is_at_least
from docc.sdfg import ops
from docc.sdfg.expr import ONE, ZERO, Expr, const
from docc.sdfg.nodes import Loop
from docc.sdfg.types import BOOL, FLOAT16, FLOAT32, FLOAT64, INT

_UNIT_STEP = const(1.0)


def _neighbours(b: Context, array: NdArray, axis: int) -> tuple[NdArray, NdArray]:
    """`array[1:]` and `array[:-1]` along an axis."""
    b.assume(ops.less(0, array.shape[axis]))
    length = b.simplify(without_first(array, axis).shape[axis])
    return section(array, axis, ONE, length), section(array, axis, ZERO, length)


@primitive(
    np.diff,
    samples=[
        "np.diff(p)",
        "np.diff(t, 2, 1)",
        "np.diff(k, n, prepend=0.5, append=j)",
        "np.diff(m, 0)",
    ],
)
def diff(
    b: Context,
    a: Value,
    n: Value = ONE,
    axis: Value = -ONE,
    prepend: Value = None,
    append: Value = None,
) -> Value:
    times = b.constant(as_int(b, n), "the order of a difference")
    if times == 0:
        return a
    array = as_array(b, a)
    if times < 0 or not array.rank:
        b.fail(ValueError, "diff needs a non-negative order, and an array of some dimensions")
    axis = as_axis(b, axis, array.rank)
    parts = [as_array(b, part) for part in (prepend, array, append) if part is not None]
    if len(parts) > 1:
        layer = section(array, axis, ZERO, ONE).shape
        parts = [part if part.rank else arrays.stretch(b, part, layer) for part in parts]
        array = b.call(np.concatenate, tuple(parts), axis)
    for _ in range(times):
        change = np.not_equal if array.type is BOOL else np.subtract
        array = b.call(change, *_neighbours(b, array, axis))
    return array


@composite(np.ediff1d, samples=["np.ediff1d(m)", "np.ediff1d(f, to_end=[1, 2], to_begin=n)"])
def ediff1d(ary: Value, to_end: Value = None, to_begin: Value = None) -> Value:
    flat = np.ravel(ary)
    result = flat[1:] - flat[:-1]
    if to_begin is not None:
        result = np.concatenate((np.ravel(to_begin), result), dtype=flat.dtype)
    if to_end is not None:
        result = np.concatenate((result, np.ravel(to_end)), dtype=flat.dtype)
    return result


def _even_slopes(f: Value, out: Value, step: Value, edge_order: Value) -> None:
    out[..., 1:-1] = (f[..., 2:] - f[..., :-2]) / (2.0 * step)
    if edge_order == 1:
        out[..., 0] = (f[..., 1] - f[..., 0]) / step
        out[..., -1] = (f[..., -1] - f[..., -2]) / step
    else:
        out[..., 0] = -1.5 / step * f[..., 0] + 2.0 / step * f[..., 1] - 0.5 / step * f[..., 2]
        out[..., -1] = 0.5 / step * f[..., -3] - 2.0 / step * f[..., -2] + 1.5 / step * f[..., -1]


def _end_slope(end: Value, second: Value, third: Value, near: Value, far: Value) -> Value:
    """The slope at its end of the parabola through three values, `near` and `far` apart."""
    span = near + far
    return (
        -(near + span) / (near * span) * end
        + span / (near * far) * second
        - near / (far * span) * third
    )


def _slopes(f: Value, out: Value, spacing: Value, edge_order: Value) -> None:
    """The gradient along the last axis."""
    if np.ndim(spacing) == 0:
        _even_slopes(f, out, spacing, edge_order)
        return
    points = np.asarray(spacing)
    if points.ndim != 1 or len(points) != f.shape[-1]:
        raise ValueError("distances must be scalars, or match the length of their dimension")
    gaps = np.diff(points.astype(float) if points.dtype.kind in "iu" else points)
    if np.all(gaps == gaps[0]):
        _even_slopes(f, out, gaps[0], edge_order)
        return
    before, after = gaps[:-1], gaps[1:]
    out[..., 1:-1] = (
        -after / (before * (before + after)) * f[..., :-2]
        + (after - before) / (before * after) * f[..., 1:-1]
        + before / (after * (before + after)) * f[..., 2:]
    )
    if edge_order == 1:
        out[..., 0] = (f[..., 1] - f[..., 0]) / gaps[0]
        out[..., -1] = (f[..., -1] - f[..., -2]) / gaps[-1]
    else:
        out[..., 0] = _end_slope(f[..., 0], f[..., 1], f[..., 2], gaps[0], gaps[1])
        out[..., -1] = _end_slope(f[..., -1], f[..., -2], f[..., -3], -gaps[-1], -gaps[-2])


@primitive(
    np.gradient,
    samples=[
        "np.gradient(k)",
        "np.gradient(m, s, 2, edge_order=2)",
        "np.gradient(f, y.cumsum())",
        "np.gradient(t, j.cumsum(), axis=-1, edge_order=2)",
    ],
)
def gradient(
    b: Context, f: Value, *spacings: Value, axis: Value = None, edge_order: Value = ONE
) -> Value:
    array = as_array(b, f)
    array = as_array(b, array, FLOAT64) if array.type.is_integer else array
    axes, degree = as_axes(b, axis, array.rank), b.constant(edge_order, "edge_order")
    if not spacings or (len(spacings) == 1 and b.call(np.ndim, spacings[0]) is ZERO):
        spacings = (spacings or (1.0,)) * len(axes)
    if len(spacings) != len(axes):
        b.fail(TypeError, "invalid number of arguments")
    if degree > 2:
        b.fail(ValueError, "'edge_order' greater than 2 not supported")
    results = []
    for place, spacing in zip(axes, spacings, strict=True):
        message = "a gradient needs at least edge_order + 1 elements"
        b.check(ops.less(int(degree), array.shape[place]), ValueError, message)
        results.append(b.call(np.empty_like, array))
        b.call(_slopes, axis_last(array, place), axis_last(results[-1], place), spacing, degree)
    return results[0] if len(results) == 1 else tuple(results)


@primitive(
    np.trapezoid,
    samples=["np.trapezoid(k)", "np.trapezoid(m, dx=s, axis=0)", "np.trapezoid(m.T, y, axis=0)"],
)
def trapezoid(
    b: Context, y: Value, x: Value = None, dx: Value = _UNIT_STEP, axis: Value = -ONE
) -> Value:
    heights = as_array(b, y)
    place = as_axis(b, axis, heights.rank)
    if x is not None:
        points = as_array(b, x)
        dx = diff(b, points, ONE, ZERO if points.rank == 1 else axis)
        if points.rank == 1:
            later = heights.rank - 1 - place
            dx = dx.view(shape=dx.shape + (ONE,) * later, steps=dx.steps + (dx.no_step,) * later)
    areas = b.call(np.multiply, dx, b.call(np.add, *_neighbours(b, heights, place)))
    return b.call(np.sum, b.call(np.divide, areas, 2.0), axis)


def _interpolate(
    b: Context, x: NdArray, xp: NdArray, fp: NdArray, left: Value, right: Value
) -> Value:
    last = xp.shape[0] - 1
    below, above = (
        ops.cast(fp.at([place]) if given is None else as_array(b, given).first, FLOAT64)
        for given, place in ((left, ZERO), (right, last))
    )
    result, axes = arrays.allocate(b, x.shape, FLOAT64), arrays.make_axes(b, x.shape)
    at = arrays.indices_of(axes)
    point, slope, value = (b.names.variable(name, FLOAT64) for name in ("x", "slope", "value"))
    search, start = bisect(b, last, lambda i: holds("less_equal", xp.at([i + 1]), point))
    ends = start, ops.minimum(start + 1, last)
    (x0, x1), (f0, f1) = ([array.at([end]) for end in ends] for array in (xp, fp))

    def calculate(name: str, *operands: Expr) -> Expr:
        return ops.apply(name, operands, FLOAT64)

    def line(through: Expr, height: Expr) -> Expr:
        rise = calculate("multiply", slope, calculate("subtract", point, through))
        return calculate("add", rise, height)

    # An infinite height gives NaN from its own side, so the other side is tried as well.
    overrides = [
        (is_nan(value), line(x1, f1)),
        (ops.all_of([is_nan(value), holds("equal", f0, f1)]), f0),
        (holds("equal", point, x0), f0),
        (holds("less", point, xp.at([ZERO])), below),
        (holds("greater", point, xp.at([last])), above),
        (ops.all_of([is_nan(point), ops.less(0, last)]), point),
    ]
    emit_loops(
        b,
        axes,
        store(b, point, x.at(at)),
        *search,
        store(
            b,
            slope,
            calculate("divide", calculate("subtract", f1, f0), calculate("subtract", x1, x0)),
        ),
        store(b, value, line(x0, f0)),
        *(store(b, value, ops.select(applies, other, value)) for applies, other in overrides),
        store(b, result.at(at), value),
    )
    return result


def _wrapped(x: Value, xp: Value, fp: Value, period: Value) -> Value:
    """One period of the samples in order, with a sample more at each end."""
    if period == 0:
        raise ValueError("period must be a non-zero value")
    length = abs(period)
    points = np.asarray(xp, float) % length
    order = np.argsort(points)
    points, heights = points[order], fp[order]
    return (
        np.asarray(np.asarray(x, float) % length),
        np.concatenate((points[-1:] - length, points, points[:1] + length)),
        np.concatenate((heights[-1:], heights, heights[:1])),
    )


@primitive(
    np.interp,
    samples=[
        "np.interp(holes, y.cumsum(), x)",
        "np.interp(s, [1, 2], [3, 5])",
        "np.interp(k * 3, j.cumsum(), z, -1j, right=n)",
        "np.interp(m, x, y, period=s)",
    ],
)
def interp(
    b: Context,
    x: Value,
    xp: Value,
    fp: Value,
    left: Value = None,
    right: Value = None,
    period: Value = None,
) -> Value:
    x, xp, fp = (as_array(b, value) for value in (x, xp, fp))
    if "c" in (x.type.kind, xp.type.kind):
        b.fail(TypeError, "Cannot cast complex coordinates to float64")
    if (xp.rank, fp.rank) != (1, 1):
        b.fail(ValueError, "the samples must be one-dimensional")
    b.check(
        ops.equal(xp.shape[0], fp.shape[0]), ValueError, "fp and xp are not of the same length."
    )
    no_points = [ops.equal(extent, 0) for extent in x.shape] if numpy_is_at_least(2, 5) else []
    suffices = ops.any_of([ops.less(0, xp.shape[0]), *no_points])
    b.check(suffices, ValueError, "array of sample points is empty")
    if period is not None:
        (x, xp, fp), left, right = b.call(_wrapped, x, xp, fp, period), None, None
    xp, fp = as_array(b, xp, FLOAT64), as_array(b, fp, promote(fp.type, FLOAT64))
    if fp.type.kind == "c":
        result = arrays.allocate(b, x.shape, fp.type)
        for part in (np.real, np.imag):
            ends = (None if end is None else b.call(part, end) for end in (left, right))
            arrays.assign(b, b.call(part, result), _interpolate(b, x, xp, b.call(part, fp), *ends))
    else:
        result = _interpolate(b, x, xp, fp, left, right)
    return result if x.rank else b.define(result.first)


def _sliding_sums(correlates: bool, b: Context, a: Value, v: Value, mode: Value) -> NdArray:
    """The part of the full convolution that the mode asks for."""
    signal, kernel = (b.call(np.array, x, copy=None, ndmin=int(not correlates)) for x in (a, v))
    if (signal.rank, kernel.rank) != (1, 1):
        b.fail(ValueError, "both operands must be one-dimensional")
    [n], [m] = signal.shape, kernel.shape
    b.check(ops.all_of([ops.less(0, n), ops.less(0, m)]), ValueError, "an operand is empty")
    if correlates:
        kernel = b.call(np.conjugate, kernel) if kernel.type.kind == "c" else kernel
        kernel = indexing.read(b, kernel, slice(None, None, -ONE))
    mode = b.constant(mode, "mode")
    mode = dict(enumerate(("valid", "same", "full"))).get(mode, mode)
    if mode == "valid":
        b.assume(ops.less_equal(m, n))
    short, long = b.simplify(ops.minimum(n, m)), b.simplify(ops.maximum(n, m))
    leans = ops.cast(ops.less(n, m), INT) if correlates else ZERO
    windows = {
        "valid": (short - 1, long - short + 1),
        "same": (ops.floor_divide(short - 1 + leans, 2), long),
        "full": (ZERO, n + m - 1),
    }
    if mode not in windows:
        b.fail(ValueError, "mode must be one of 'valid', 'same', or 'full'")
    offset, length = windows[mode]
    b.learn(ops.less(0, length))
    result = arrays.allocate(b, (length,), promote(signal.type, kernel.type))
    axes = arrays.make_axes(b, result.shape)
    [at], tap = arrays.indices_of(axes), b.names.index("tap")
    type = FLOAT32 if result.type is FLOAT16 else result.type
    total = b.names.variable("total", type)
    pair = [ops.cast(signal.at([at + offset - tap]), type), ops.cast(kernel.at([tap]), type)]
    step = scalar_operation("add", [total, scalar_operation("multiply", pair, type)], type)
    with b.inside(axes):
        first = b.simplify(ops.maximum(at + offset - n + 1, 0))
        stop = b.simplify(ops.minimum(at + offset + 1, m))
    taps = Loop(tap, first, stop, (store(b, total, step),), position=b.position)
    emit_loops(b, axes, store(b, total, ZERO), taps, store(b, result.at([at]), total))
    return result


def _sliding_samples(name: str) -> list[str]:
    pairs = ("x, k[:2]", "z[:4], z", "p, p[1:]")
    return [
        f"np.{name}({pair}{mode})"
        for pair in pairs
        for mode in (", 'same'", ", 'valid'", ", 'full'")
    ]


@primitive(np.convolve, samples=["np.convolve(f, 2)", *_sliding_samples("convolve")])
def convolve(b: Context, a: Value, v: Value, mode: Value = "full") -> NdArray:
    return _sliding_sums(False, b, a, v, mode)


@primitive(np.correlate, samples=["np.correlate(x, y)", *_sliding_samples("correlate")])
def correlate(b: Context, a: Value, v: Value, mode: Value = "valid") -> NdArray:
    return _sliding_sums(True, b, a, v, mode)


def _horner(coefficients: Value, points: Value) -> Value:
    total = np.zeros_like(points)[()] * points + coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * points + coefficient
    return total


@primitive(np.polyval, samples=["np.polyval(k, m)", "np.polyval([1, -2.5], s)", "np.polyval(j, f)"])
def polyval(b: Context, p: Value, x: Value) -> Value:
    coefficients, points = as_array(b, p), as_array(b, x)
    has_terms = ops.less(0, b.call(len, coefficients))
    b.assume(has_terms)
    return b.branch(
        has_terms,
        lambda: b.call(_horner, coefficients, points),
        lambda: b.call(np.zeros_like, points),
    )

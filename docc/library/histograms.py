"""Counting values into bins."""

from collections.abc import Callable, Sequence

import numpy as np

from docc.errors import CompileError
from docc.library import arrays, host
from docc.library.context import Context
from docc.library.conversions import as_flag, as_int, promote
from docc.library.creation import as_array
from docc.library.folding import emit_loops, fold, store, when
from docc.library.searching import bisect, holds
from docc.library.table import primitive
from docc.library.ufunc_methods import as_positions
from docc.library.values import NdArray, Value, items_of
from docc.sdfg import ops
from docc.sdfg.expr import FALSE, ONE, TRUE, ZERO, Expr, const, product
from docc.sdfg.nodes import Body
from docc.sdfg.types import (
    BOOL,
    COMPLEX128,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT,
    INT64,
    MAX_EXTENT,
    TYPES,
    ScalarType,
)

_TEN = const(10)
#: Given the indices of an element: whether it is counted, statements to run if so, and its bin.
Locator = Callable[[list[Expr]], tuple[Expr, Body, Expr]]


def _tally(
    b: Context,
    data: NdArray,
    weights: NdArray | None,
    count: Expr,
    type: ScalarType,
    locate: Locator,
) -> NdArray:
    totals = arrays.allocate(b, (count,), type, zeroed=True)
    axes = arrays.make_axes(b, data.shape)
    at = arrays.indices_of(axes)
    counted, steps, position = locate(at)
    total, weight = totals.at([position]), ops.cast(weights.at(at) if weights else ONE, type)
    add = store(b, total, ops.apply("add", [total, weight], type))
    order = arrays.result_order(b, [data], data.shape)
    emit_loops(b, [axes[axis] for axis in order], *when(b, counted, *steps, add))
    return totals


def _as_weights(b: Context, weights: Value, data: NdArray) -> NdArray | None:
    if weights is None:
        return None
    array = as_array(b, weights)
    same = [const(array.rank == data.rank), *map(ops.equal, array.shape, data.shape)]
    b.check(ops.all_of(same), ValueError, "weights should have the same shape as the data")
    return array


@primitive(np.bincount, samples=["np.bincount(j)", "np.bincount(j, x, 8)", "np.bincount(p, k)"])
def bincount(b: Context, x: Value, /, weights: Value = None, minlength: Value = ZERO) -> NdArray:
    data, least = as_positions(b, x), as_int(b, minlength)
    b.check(ops.less_equal(0, least), ValueError, "'minlength' must not be negative")
    lowest = fold(b, data.shape, data.at, "minimum", ZERO)
    highest = fold(b, data.shape, data.at, "maximum", -ONE)
    b.check(ops.less_equal(0, lowest), ValueError, "the data must have no negative elements")
    fits = ops.all_of([ops.less(highest, MAX_EXTENT), ops.less(least, MAX_EXTENT)])
    b.check(fits, MemoryError, "too many bins")
    count = b.names.index("count")
    b.emit(store(b, count, ops.maximum(highest + 1, least)))
    scales = _as_weights(b, weights, data)
    if scales and scales.type.kind == "c":
        b.fail(TypeError, f"Cannot cast array data from {scales.type} to float64")
    type = FLOAT64 if scales else INT64
    return _tally(b, data, scales, count, type, lambda at: (TRUE, (), ops.cast(data.at(at), INT)))


def _as_data(b: Context, a: Value) -> NdArray:
    data = as_array(b, a)
    if data.type.kind == "c":
        raise CompileError("a histogram of complex values is not supported", "Pass real values.")
    return as_array(b, data, TYPES["uint8"]) if data.type is BOOL else data


def _is_explicit(bins: Value) -> bool:
    return items_of(bins) is not None or (isinstance(bins, NdArray) and bins.rank > 0)


def _edges(
    b: Context, data: NdArray, bins: Value, range: Value, weights: NdArray | None
) -> NdArray:
    if _is_explicit(bins):
        edges = as_array(b, bins)
        if edges.rank != 1:
            b.fail(ValueError, "`bins` must be 1d, when an array")
        gaps = ops.maximum(edges.shape[0] - 1, 0)

        def falls(at: Sequence[Expr]) -> Expr:
            return holds("greater", edges.at(at), edges.at([at[0] + 1]))

        fell = fold(b, (gaps,), falls, "bitwise_or", ops.number(0, BOOL))
        b.check(ops.negate(ops.truth(fell)), ValueError, "`bins` must increase monotonically")
        return edges

    # NumPy spaces the edges: a fused multiply-add would move them, and values across them.
    limits = None if range is None else b.call(_pair, range)
    type = promote(data.type, *(limit.type for limit in limits or ()))
    type = type if type.kind == "f" else FLOAT64
    count = None
    if isinstance(bins, str):
        if weights:
            b.fail(TypeError, "the number of bins cannot be estimated for weighted data")
    else:
        bins = as_int(b, bins)
        b.check(ops.less(0, bins), ValueError, "`bins` must be positive, when an integer")
        count = bins + 1
        data = arrays.allocate(b, (ZERO,), data.type) if limits else _extremes(b, data)
    result = host.ArrayResult(type, [count])
    [found] = host.call(b, np.histogram_bin_edges, [data, bins, limits], {}, [result])
    return as_array(b, found)


def _pair(values: Value) -> Value:
    first, second = values
    return first, second


def _extremes(b: Context, data: NdArray) -> NdArray:
    """The lowest and the highest value; nothing for no data."""
    names = ("minimum", "maximum")
    type = data.type if data.type is not FLOAT16 else FLOAT32
    ends = [fold(b, data.shape, data.at, n, ops.identity_of(n, type), data.type) for n in names]
    length = b.simplify(ops.minimum(product(data.shape), 2))
    return as_array(b, tuple(ends)).view(shape=(length,))


@primitive(
    np.histogram_bin_edges,
    samples=[f"np.histogram_bin_edges({call})" for call in ("m", "f, n, (0, 1)", "t, 'auto'")],
)
def histogram_bin_edges(
    b: Context, a: Value, bins: Value = _TEN, range: Value = None, weights: Value = None
) -> NdArray:
    data = _as_data(b, a)
    return _edges(b, data, bins, range, _as_weights(b, weights, data))


def _among_even(
    b: Context, edges: NdArray, value: Expr, span: tuple[Expr, Expr]
) -> tuple[Body, Expr]:
    """A quick estimate of the bin. Where the edges do not bear it out, one that cannot overflow
    is put right against the edges on either side."""
    last = edges.shape[0] - 2
    wide = [ops.cast(part, FLOAT64) for part in (value, *span, last + 1)]
    offset = ops.apply("subtract", wide[:2], FLOAT64)
    width = ops.apply("subtract", [wide[2], wide[1]], FLOAT64)
    share = ops.apply("divide", [offset, width], FLOAT64)
    estimate = ops.cast(ops.apply("multiply", [share, wide[3]], FLOAT64), INT)
    guess, position = b.names.index("guess"), b.names.index("bin")
    below = ops.cast(holds("less", value, edges.at([guess])), INT)
    above = ops.cast(holds("greater_equal", value, edges.at([guess + 1])), INT)
    exact = (
        store(b, guess, ops.minimum(ops.maximum(estimate, 0), last)),
        store(b, position, ops.minimum(ops.maximum(guess - below + above, 0), last)),
    )
    scale = b.define(ops.apply("divide", [wide[3], width], FLOAT64))
    scaled = ops.apply("multiply", [offset, scale], FLOAT64)
    highest = b.define(ops.cast(last, FLOAT64))
    quick = ops.select(ops.less(scaled, highest), scaled, highest)  # NaN gives the last bin.
    missed = ops.any_of(
        [
            holds("less", value, edges.at([position])),
            holds("greater_equal", value, edges.at([position + 1])),
        ]
    )
    return (store(b, position, ops.cast(quick, INT)), *when(b, missed, *exact)), position


@primitive(
    np.histogram,
    samples=[
        "np.histogram(t)",
        "np.histogram(k, n, weights=f)",
        "np.histogram(f, 4, (0, 0.5), density=True)",
        "np.histogram(m, [-1, 0, 0.5, 1], weights=m)",
        "np.histogram(k, [0, 3, 4], density=True)",
        "np.histogram(t, 'sturges')",
    ],
)
def histogram(
    b: Context,
    a: Value,
    bins: Value = _TEN,
    range: Value = None,
    density: Value = FALSE,
    weights: Value = None,
) -> tuple[Value, NdArray]:
    data = _as_data(b, a)
    scales = _as_weights(b, weights, data)
    edges = _edges(b, data, bins, range, scales)
    b.check(ops.less(0, edges.shape[0]), ValueError, "`bins` must not be empty")
    count = edges.shape[0] - 1
    type = promote(data.type, edges.type)
    low, high = (b.define(ops.cast(edges.at([place]), type)) for place in (ZERO, count))

    def locate(at: list[Expr]) -> tuple[Expr, Body, Expr]:
        value = ops.cast(data.at(at), type)
        inside = [holds("less_equal", low, value), holds("less_equal", value, high)]
        counted = ops.all_of([b.simplify(ops.less(0, count)), *inside])
        if not _is_explicit(bins):
            return counted, *_among_even(b, edges, value, (low, high))
        return counted, *bisect(
            b, count - 1, lambda i: holds("less_equal", ops.cast(edges.at([i + 1]), type), value)
        )

    running = {"f": FLOAT64, "c": COMPLEX128}.get(scales.type.kind, INT64) if scales else INT64
    totals = _tally(b, data, scales, count, running, locate)
    totals = as_array(b, totals, scales.type if scales else INT64)
    if as_flag(b, density, "density"):
        return b.call(_density, totals, edges), edges
    return totals, edges


def _density(totals: Value, edges: Value) -> Value:
    return totals / (edges[1:] - edges[:-1]).astype(float) / totals.sum()

"""Means, variances and covariances. Deviations are taken from the mean, in a second pass."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from docc.library import arrays
from docc.library.context import Context
from docc.library.conversions import as_axes, as_flag, as_type, promote
from docc.library.creation import as_array, operand
from docc.library.reductions import (
    as_output,
    deliver,
    is_nan,
    mask_reader,
    reduce,
    reduced_axes,
    section,
)
from docc.library.shapes import permute
from docc.library.table import composite, method, primitive
from docc.library.ufuncs import scalar_operation
from docc.library.values import NdArray, Value
from docc.sdfg import ops
from docc.sdfg.expr import FALSE, ONE, TRUE, ZERO, Expr, const, product
from docc.sdfg.types import BOOL, FLOAT16, FLOAT32, FLOAT64, ScalarType


class _Sample:
    """The elements that a statistic is taken of."""

    def __init__(self, b: Context, a: Value, axis: Value, where: Value, skips_nans: bool) -> None:
        self.b, self.axis, self.where = b, axis, where
        self.array = as_array(b, a)
        self.skips_nans = skips_nans and self.array.type.kind in "fc"
        self.reduced = (reduced_axes if self.skips_nans else as_axes)(b, axis, self.array.rank)

    def sum_type(self, dtype: Value, out: Value) -> Value:
        named = [] if dtype is None else [as_type(self.b, dtype)]
        if self.skips_nans and any(t.kind not in "fc" for t in named + ([out.type] if out else [])):
            self.b.fail(TypeError, "If a is inexact, then dtype and out must be inexact")
        return np.float64 if dtype is None and self.array.type.kind in "biu" else dtype

    def mask(self) -> Value:
        """Made anew for each use, so that it is never stored."""
        if self.where is TRUE and not self.skips_nans:
            return TRUE
        b, array = self.b, self.array
        given = mask_reader(b, self.where, array.shape)

        def counts(at: Sequence[Expr]) -> Expr:
            known = ops.negate(is_nan(array.at(at))) if self.skips_nans else TRUE
            return ops.cast(ops.all_of([ops.truth(given(at)), known]), BOOL)

        return arrays.tabulate(b, array.shape, counts, arrays.result_order(b, [array], array.shape))

    def total(self, values: Value, dtype: Value, out: Value, keepdims: Value) -> Value:
        return reduce(np.add, self.b, values, self.axis, dtype, out, keepdims, where=self.mask())

    def count(self, keepdims: Value) -> Value:
        mask = self.mask()
        if mask is TRUE:
            return product(self.array.shape[axis] for axis in self.reduced)
        return reduce(np.add, self.b, mask, self.axis, keepdims=keepdims)

    def mean(self, dtype: Value, out: Value, keepdims: Value) -> Value:
        total = self.total(self.array, dtype, out, keepdims)
        return _update(self.b, _quotient, out, total, self.count(keepdims))


def _quotient(total: Expr, count: Expr) -> Expr:
    wide = promote(total.type, FLOAT64)
    return ops.apply("divide", [ops.cast(total, wide), ops.cast(count, wide)], wide)


def _update(
    b: Context, operation: Callable[..., Expr], out: Value, total: Value, *others: Value
) -> Value:
    """An operation whose result takes the type, and any `out` array, of its first operand."""
    result = arrays.map_elements(b, lambda *v: ops.cast(operation(*v), total.type), total, *others)
    return deliver(b, result, out)


def _converted(b: Context, value: Value, type: ScalarType) -> Value:
    return as_array(b, value, type) if isinstance(value, NdArray) else ops.cast(value, type)


def _mean(
    skips_nans: bool,
    b: Context,
    a: Value,
    axis: Value = None,
    dtype: Value = None,
    out: Value = None,
    keepdims: Value = FALSE,
    *,
    where: Value = TRUE,
) -> Value:
    sample, out = _Sample(b, a, axis, where, skips_nans), as_output(b, out)
    if dtype is None and sample.array.type is FLOAT16 and not skips_nans:
        result = sample.mean(FLOAT32.dtype, out, keepdims)
        return result if out else _converted(b, result, FLOAT16)
    return sample.mean(sample.sum_type(dtype, out), out, keepdims)


def squared_magnitude(value: Expr) -> Expr:
    type = value.type.real
    if value.type.kind != "c":
        return scalar_operation("square", [value], type)
    parts = [squared_magnitude(ops.apply(part, [value], type)) for part in ("real", "imag")]
    return ops.apply("add", parts, type)


def _spread(
    takes_root: bool,
    skips_nans: bool,
    b: Context,
    a: Value,
    axis: Value = None,
    dtype: Value = None,
    out: Value = None,
    ddof: Value = ZERO,
    keepdims: Value = FALSE,
    *,
    where: Value = TRUE,
    mean: Value = None,
    correction: Value = None,
) -> Value:
    if correction is not None:
        message = "ddof and correction can't be provided simultaneously."
        b.check(ops.negate(ops.truth(ddof)), ValueError, message)
        ddof = correction
    sample, out = _Sample(b, a, axis, where, skips_nans), as_output(b, out)
    dtype = sample.sum_type(dtype, out)
    centre = sample.mean(dtype, None, TRUE) if mean is None else mean
    deviations = b.call(np.subtract, sample.array, centre)
    if sample.skips_nans:
        deviations = _converted(b, deviations, sample.array.type)
    squares = arrays.map_elements(b, squared_magnitude, deviations)

    def variance(total: Expr, count: Expr, lost: Expr) -> Expr:
        zero = ops.number(0, FLOAT64)
        free = ops.apply("subtract", [ops.cast(count, FLOAT64), ops.cast(lost, FLOAT64)], FLOAT64)
        none_left = ops.number(np.nan, FLOAT64) if sample.skips_nans else zero
        return _quotient(total, ops.select(ops.less_equal(free, zero), none_left, free))

    total = sample.total(squares, dtype, out, keepdims)
    result = _update(b, variance, out, total, sample.count(keepdims), operand(b, ddof))
    if not takes_root:
        return result
    if isinstance(result, NdArray) and result.type.kind not in "fc":
        b.fail(TypeError, f"Cannot cast a square root to {result.type}")
    return deliver(b, _converted(b, b.call(np.sqrt, result), result.type), out)


_CALLS = ["m", "k", "z", "t, (0, 2), keepdims=True", "m, 0, np.float32", "m, 0, out=x"]
_CALLS += ["t, 1, where=t > -1"]
for _name, _implementation, _more in (
    ("mean", _mean, []),
    ("var", partial(_spread, False), ["m, 1, ddof=1", "y, mean=s, correction=n"]),
    ("std", partial(_spread, True), ["f, ddof=1"]),
):
    primitive(
        getattr(np, _name),
        method(_name),
        samples=[*(f"np.{_name}({call})" for call in _CALLS + _more), f"t.{_name}(axis=-1)"],
    )(partial(_implementation, False))
    primitive(
        getattr(np, f"nan{_name}"),
        samples=[f"np.nan{_name}({call})" for call in ["holes", "holes, 0", *_CALLS[1:4], *_more]],
    )(partial(_implementation, True))


def _aligned_weights(b: Context, array: NdArray, weights: NdArray, axis: Value) -> NdArray:
    """Weights for the whole array, or for the given axes alone, as a view of the array's rank."""
    axes = as_axes(b, axis, array.rank)
    whole = ops.all_of(
        [const(weights.rank == array.rank), *map(ops.equal, weights.shape, array.shape)]
    )
    if axis is None:
        b.check(whole, TypeError, "Axis must be specified when shapes of a and weights differ.")
        return weights
    message = "Shape of weights must be consistent with shape of a along specified axis."
    if weights.rank != len(axes) or axes == list(range(array.rank)):
        b.check(whole, ValueError, message)
        return weights

    def along_axes() -> NdArray:
        extents = [array.shape[place] for place in axes]
        b.check(ops.all_of(map(ops.equal, weights.shape, extents)), ValueError, message)
        shape: list[Expr] = [ONE] * array.rank
        steps = [weights.no_step] * array.rank
        for place, step in zip(axes, weights.steps, strict=True):
            shape[place], steps[place] = array.shape[place], step
        return weights.view(shape=tuple(shape), steps=tuple(steps))

    aligned: NdArray = b.branch(whole, lambda: weights, along_axes)
    return aligned


@primitive(
    np.average,
    samples=[
        "np.average(m, 0, returned=True)",
        "np.average(k, weights=j)",
        "np.average(m, 1, y, True, keepdims=True)",
        "np.average(t, (2, 1), m.T ** 2)",
    ],
)
def average(
    b: Context,
    a: Value,
    axis: Value = None,
    weights: Value = None,
    returned: Value = FALSE,
    *,
    keepdims: Value = FALSE,
) -> Value:
    array = as_array(b, a)
    if weights is None:
        result = _mean(False, b, array, axis, keepdims=keepdims)
        scale = _Sample(b, array, axis, TRUE, False).count(keepdims)
    else:
        aligned = _aligned_weights(b, array, as_array(b, weights), axis)
        type = promote(array.type, aligned.type, *[FLOAT64] * (array.type.kind in "biu")).dtype
        scale = reduce(np.add, b, aligned, axis, type, keepdims=keepdims)
        message = "Weights sum to zero, can't be normalized"
        b.check(ops.truth(b.call(np.all, scale)), ZeroDivisionError, message)
        weighted = b.call(np.multiply, array, aligned, dtype=type)
        result = b.call(np.divide, reduce(np.add, b, weighted, axis, keepdims=keepdims), scale)
    if not as_flag(b, returned, "returned"):
        return result
    return result, arrays.map_elements(b, lambda _, s: ops.cast(s, result.type), result, scale)


def _variables(b: Context, array: NdArray, in_rows: bool) -> NdArray:
    """A view with one variable to a row."""
    if array.rank > 2:
        b.fail(ValueError, "the observations have more than 2 dimensions")
    rows: NdArray = b.call(np.array, array, copy=None, ndmin=2)
    return rows if in_rows or array.rank < 2 else permute(rows, (1, 0))


def _observations(b: Context, m: Value, y: Value, rowvar: Value, dtype: Value) -> NdArray:
    in_rows = as_flag(b, rowvar, "rowvar")
    given = [as_array(b, value) for value in (m, y) if value is not None]
    type = promote(FLOAT64, *(a.type for a in given)) if dtype is None else as_type(b, dtype)
    first = as_array(b, _variables(b, given[0], in_rows), type)
    if y is None:
        return first
    single_row = given[1].rank == 2 and b.proves(ops.equal(given[1].shape[0], 1))
    second = _variables(b, given[1], in_rows or single_row)
    (rows, count), (more, other_count) = first.shape, second.shape
    b.check(ops.equal(count, other_count), ValueError, "m and y differ in their observations")
    both = arrays.allocate(b, (rows + more, count), type)
    arrays.assign(b, section(both, 0, ZERO, rows), first)
    arrays.assign(b, section(both, 0, rows, more), second)
    return both


def _observation_weights(given: Value, count: Value, are_counts: Value) -> Value:
    weights = np.asarray(given, float)
    if are_counts and np.any(weights != np.rint(weights)):
        raise TypeError("fweights must be integer")
    if weights.ndim > 1 or weights.shape[0] != count:
        raise RuntimeError("there must be one weight for each observation")
    if np.any(weights < 0):
        raise ValueError("weights cannot be negative")
    return weights


def _covariances(rows: Value, ddof: Value, fweights: Value, aweights: Value) -> Value:
    if ddof != int(ddof):
        raise ValueError("ddof must be integer")
    count = rows.shape[1]
    if fweights is None and aweights is None:
        centred = rows - np.mean(rows, 1, keepdims=True)
        weighted, free = centred, float(count - ddof)
    else:
        repeats = 1.0 if fweights is None else _observation_weights(fweights, count, True)
        trust = 1.0 if aweights is None else _observation_weights(aweights, count, False)
        weights = repeats * trust
        total = np.sum(weights)
        free = total - ddof * np.sum(weights * trust) / total
        centred = (rows - np.average(rows, 1, weights, keepdims=True)).astype(rows.dtype)
        weighted = centred * weights
    other = np.conjugate(weighted) if rows.dtype.kind == "c" else weighted
    result = centred @ other.T
    result *= np.divide(1.0, np.maximum(free, 0.0))
    return result


@primitive(
    np.cov,
    samples=[
        "np.cov(m)",
        "np.cov(x)",
        "np.cov(z, k, bias=True)",
        "np.cov(m, rowvar=False, ddof=2, dtype=np.float32)",
        "np.cov(m, fweights=j, aweights=y)",
    ],
)
def cov(
    b: Context,
    m: Value,
    y: Value = None,
    rowvar: Value = TRUE,
    bias: Value = FALSE,
    ddof: Value = None,
    fweights: Value = None,
    aweights: Value = None,
    *,
    dtype: Value = None,
) -> Value:
    if ddof is None:
        ddof = ZERO if as_flag(b, bias, "bias") else ONE
    rows = _observations(b, m, y, rowvar, dtype)
    matrix = b.call(_covariances, rows, ddof, fweights, aweights)
    return b.branch(
        ops.equal(rows.shape[0], 1), lambda: matrix.view(shape=(), steps=()), lambda: matrix
    )


@composite(
    np.corrcoef, samples=["np.corrcoef(m)", "np.corrcoef(x)", "np.corrcoef(z, y, rowvar=False)"]
)
def corrcoef(x: Value, y: Value = None, rowvar: Value = True, *, dtype: Value = None) -> Value:
    matrix = np.cov(x, y, rowvar, dtype=dtype)
    if matrix.ndim == 0:
        return matrix / matrix
    deviations = np.sqrt(np.einsum("ii->i", matrix).real)
    result = matrix / deviations[:, None] / deviations
    result.real[...] = np.minimum(np.maximum(result.real, -1), 1)
    if result.dtype.kind == "c":
        result.imag[...] = np.minimum(np.maximum(result.imag, -1), 1)
    return result

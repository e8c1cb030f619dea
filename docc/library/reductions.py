"""`ufunc.reduce`, and the functions that are names for it."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from docc.errors import CompileError
from docc.library import arrays
from docc.library.context import Context
from docc.library.conversions import (
    as_axes,
    as_flag,
    as_type,
    convert_for_store,
    literal,
    supported,
)
from docc.library.creation import as_array, operand
from docc.library.folding import emit_loops, fold, fold_axes, store, when
from docc.library.table import composite, method, primitive
from docc.library.ufuncs import scalar_operation
from docc.library.values import NdArray, Shape, Value
from docc.sdfg import ops
from docc.sdfg.expr import FALSE, ONE, TRUE, ZERO, Expr, const
from docc.sdfg.types import BOOL, COMPLEX64, COMPLEX128, FLOAT16, FLOAT32, FLOAT64, INT, ScalarType

#: The ufuncs whose reductions may run in any order, and the operation that combines for each.
COMBINES = {
    **{name: name for name in ("add", "multiply", "minimum", "maximum", "fmin", "fmax")},
    **{
        f"{family}_{name}": f"bitwise_{name}"
        for family in ("bitwise", "logical")
        for name in ("and", "or", "xor")
    },
}
#: No `initial` argument. None has a meaning of its own: start from the first element.
OMITTED = object()
_ON_BOOLS = {
    "add": "or",
    "maximum": "or",
    "multiply": "and",
    "minimum": "and",
}


def accumulator_type(combine: str, result: ScalarType) -> ScalarType:
    """Short floats are summed in double precision, which is at least as accurate as NumPy's
    pairwise sums in any order."""
    if combine == "add":
        return {FLOAT16: FLOAT64, FLOAT32: FLOAT64, COMPLEX64: COMPLEX128}.get(result, result)
    return FLOAT32 if result is FLOAT16 else result


def _adds_rows(b: Context, source: NdArray, reduced: Sequence[int]) -> bool:
    """Whether the fastest axis is kept. NumPy then adds whole rows one by one, not pairwise."""
    moving = source.moving_axes
    if not moving or moving[-1] in reduced:
        return False
    return b.assume(ops.not_equal(source.shape[moving[-1]], 1))


def result_type(
    b: Context, ufunc: np.ufunc, array: NdArray, dtype: Value, out: NdArray | None
) -> ScalarType:
    """The type in which a ufunc reduces or accumulates an array."""
    if (ufunc.nin, ufunc.nout) != (2, 1):
        b.fail(ValueError, "only a binary function with one result can reduce or accumulate")
    require_native(ufunc)
    wanted = None if dtype is None else as_type(b, dtype).dtype
    try:
        given = (None if out is None else out.type.dtype, array.type.dtype, None)
        found = ufunc.resolve_dtypes(
            given, signature=(wanted, None, None), casting="unsafe", reduction=True
        )
    except TypeError as error:
        b.fail(TypeError, literal(str(error)))
    if len(set(found)) > 1:
        raise CompileError(f"np.{ufunc.__name__} cannot fold {array.type}", "Write it as a loop.")
    return supported(found[0])


def require_native(ufunc: np.ufunc) -> None:
    if ufunc.signature or ufunc.nout != 1 or getattr(np, ufunc.__name__, None) is not ufunc:
        raise CompileError(
            f"this method of {ufunc.__name__} is not supported", "Write it as a loop."
        )


def combine_for(ufunc: np.ufunc, type: ScalarType) -> str | None:
    """The operation of a `Reduce` node that does what the ufunc does, if there is one."""
    combine = COMBINES.get(ufunc.__name__)
    if type.kind not in "fc" and combine in ("fmin", "fmax"):
        combine = "minimum" if combine == "fmin" else "maximum"
    return f"bitwise_{_ON_BOOLS[combine]}" if type is BOOL and combine in _ON_BOOLS else combine


def as_output(b: Context, out: Value) -> NdArray | None:
    out = out[0] if isinstance(out, tuple) and len(out) == 1 else out
    if out is not None and not isinstance(out, NdArray):
        b.fail(TypeError, "output must be an array")
    return out


def reduced_axes(b: Context, axis: Value, rank: int) -> list[int]:
    """As `as_axes`, but a scalar may be reduced along its first or last axis."""
    if rank == 0 and axis is not None and b.constant(axis, "axis") in (0, -1):
        return []
    return as_axes(b, axis, rank)


def mask_reader(b: Context, where: Value, shape: Shape) -> arrays.Reader:
    mask = operand(b, where)
    if isinstance(mask, NdArray):
        if mask.type is not BOOL:
            b.fail(TypeError, f"Cannot cast 'where' from {mask.type} to bool")
        if mask.rank > len(shape):
            b.fail(ValueError, "'where' has more dimensions than the array")
        arrays.check_broadcasts_to(b, mask.shape, shape)
    return arrays.reader(b, mask, shape)


def reduce(
    ufunc: np.ufunc,
    b: Context,
    array: Value,
    axis: Value = ZERO,
    dtype: Value = None,
    out: Value = None,
    keepdims: Value = FALSE,
    initial: Value = OMITTED,
    where: Value = TRUE,
) -> Value:
    source, out = as_array(b, array), as_output(b, out)
    reduced = reduced_axes(b, axis, source.rank)
    type = result_type(b, ufunc, source, dtype, out)
    mask = mask_reader(b, where, source.shape)
    start: Expr | None = None
    if initial is OMITTED and ufunc.identity is not None:
        start = ops.number(ufunc.identity, type)
    elif initial is OMITTED or initial is None:
        _check_has_elements(b, ufunc, [source.shape[axis] for axis in reduced], where)
    else:
        start = convert_for_store(b, _as_scalar(b, initial), type)

    if combine := combine_for(ufunc, type):
        by_rows = type in (FLOAT32, COMPLEX64) and _adds_rows(b, source, reduced)
        running = type if by_rows else accumulator_type(combine, type)
        result = fold_axes(
            b,
            source.shape,
            reduced,
            lambda at: ops.cast(source.at(at), type),
            combine,
            ops.identity_of(combine, running) if start is None else ops.cast(start, running),
            type,
            mask,
            arrays.result_order(b, [source], source.shape),
        )
    else:
        result = _reduce_in_order(b, ufunc, source, reduced, type, start, mask)
    if as_flag(b, keepdims, "keepdims") and source.rank:
        result = with_unit_axes(b, result, reduced)
    return deliver(b, result, out)


def _as_scalar(b: Context, initial: Value) -> Expr:
    value = operand(b, initial)
    if isinstance(value, NdArray) and value.rank:
        b.fail(ValueError, "setting an array element with a sequence.")
    return b.define(value.first) if isinstance(value, NdArray) else value


def _reduce_in_order(
    b: Context,
    ufunc: np.ufunc,
    source: NdArray,
    reduced: Sequence[int],
    type: ScalarType,
    start: Expr | None,
    mask: arrays.Reader,
) -> Expr | NdArray:
    """Fold from left to right, from the first element where there is no `start`."""
    if len(reduced) > 1 and ufunc.identity is None:
        message = f"reduction operation '{ufunc.__name__}' is not reorderable: name one axis"
        b.fail(ValueError, message)
    kept = [axis for axis in range(source.rank) if axis not in reduced]
    order = arrays.result_order(b, [source], source.shape)

    def first(at: Sequence[Expr]) -> Expr:
        given = dict(zip(kept, at, strict=True))
        element = source.at([given.get(axis, ZERO) for axis in range(source.rank)])
        return ops.cast(element if start is None else start, type)

    shape = tuple(source.shape[axis] for axis in kept)
    result = arrays.tabulate(b, shape, first, [kept.index(a) for a in order if a in kept])
    if start is not None or reduced:
        rest = source if start is not None else without_first(source, reduced[0])
        check_exponents(b, ufunc, type, rest, mask)
        axes = arrays.make_axes(b, rest.shape)
        at = arrays.indices_of(axes)
        total = result.at([at[axis] for axis in kept])
        step = scalar_operation(ufunc.__name__, [total, ops.cast(rest.at(at), type)], type)
        body = when(b, ops.truth(mask(at)), store(b, total, step))
        emit_loops(b, [axes[axis] for axis in order], *body)
    return result if kept else b.define(result.first)


def section(array: NdArray, axis: int, start: Expr, length: Expr) -> NdArray:
    """A run along one axis that is known to lie inside the array."""
    origin = array.at([start if place == axis else ZERO for place in range(array.rank)]).args
    return array.view(origin=origin, shape=(*array.shape[:axis], length, *array.shape[axis + 1 :]))


def without_first(array: NdArray, axis: int) -> NdArray:
    return section(array, axis, ONE, ops.maximum(array.shape[axis] - 1, 0))


def check_exponents(
    b: Context,
    ufunc: np.ufunc,
    type: ScalarType,
    exponents: NdArray,
    mask: arrays.Reader | None = None,
) -> None:
    if ufunc is np.power and type.kind == "i":
        zero = ops.number(0, type)
        lowest = fold(b, exponents.shape, exponents.at, "minimum", zero, where=mask)
        message = "Integers to negative integer powers are not allowed."
        b.check(ops.less_equal(zero, lowest), ValueError, message)


def _check_has_elements(b: Context, ufunc: np.ufunc, extents: Sequence[Expr], where: Value) -> None:
    name = ufunc.__name__
    if where is not TRUE:
        b.fail(ValueError, f"reduction operation '{name}' with a where mask needs 'initial'")
    for extent in extents:
        message = f"zero-size array to reduction operation {name} which has no identity"
        b.check(ops.less(0, extent), ValueError, message)


def with_unit_axes(b: Context, result: Expr | NdArray, places: Sequence[int]) -> NdArray:
    """A new result, with axes of extent one at the given places."""
    array = as_array(b, result)
    shape, steps = list(array.shape), list(array.steps)
    for place in sorted(places):
        shape.insert(place, ONE)
        steps.insert(place, array.no_step)
    return array.view(shape=tuple(shape), steps=tuple(steps), whole=True, epoch=b.epoch)


def deliver(b: Context, result: Expr | NdArray, out: Value) -> Expr | NdArray:
    """Put a result into an `out` argument, which must have just its shape."""
    target = as_output(b, out)
    if target is None:
        return result
    shape: Shape = result.shape if isinstance(result, NdArray) else ()
    same = [FALSE] if len(shape) != target.rank else map(ops.equal, shape, target.shape)
    b.check(ops.all_of(same), ValueError, "output parameter has the wrong shape")
    arrays.fill(b, target, arrays.reader(b, result, target.shape))
    return target


def _total(
    ufunc: np.ufunc,
    b: Context,
    a: Value,
    axis: Value = None,
    dtype: Value = None,
    out: Value = None,
    keepdims: Value = FALSE,
    initial: Value = OMITTED,
    where: Value = TRUE,
) -> Value:
    return reduce(ufunc, b, a, axis, dtype, out, keepdims, initial, where)


def _extreme(
    ufunc: np.ufunc,
    b: Context,
    a: Value,
    axis: Value = None,
    out: Value = None,
    keepdims: Value = FALSE,
    initial: Value = OMITTED,
    where: Value = TRUE,
) -> Value:
    return reduce(ufunc, b, a, axis, None, out, keepdims, initial, where)


def _register(name: str, implementation: "partial[Value]", *aliases: object) -> None:
    samples = [f"np.{name}(m)", f"t.{name}(axis=(0, -1), keepdims=True)", f"np.{name}(k, 0)"]
    primitive(getattr(np, name), method(name), *aliases, samples=samples)(implementation)


_register("sum", partial(_total, np.add))
_register("prod", partial(_total, np.multiply))
_register("min", partial(_extreme, np.minimum), np.amin)
_register("max", partial(_extreme, np.maximum), np.amax)
_register("any", partial(_extreme, np.logical_or))
_register("all", partial(_extreme, np.logical_and))


def without_nans(b: Context, a: Value, replacement: float) -> NdArray:
    array = as_array(b, a)
    if array.type.kind not in "fc":
        return array

    def replace(value: Expr) -> Expr:
        return ops.select(is_nan(value), ops.number(replacement, value.type), value)

    return as_array(b, arrays.map_elements(b, replace, array))


def is_nan(value: Expr) -> Expr:
    return ops.truth(scalar_operation("isnan", [value], BOOL)) if value.type.kind in "fc" else FALSE


def _nan_total(
    ufunc: np.ufunc,
    b: Context,
    a: Value,
    axis: Value = None,
    dtype: Value = None,
    out: Value = None,
    keepdims: Value = FALSE,
    initial: Value = OMITTED,
    where: Value = TRUE,
) -> Value:
    source = without_nans(b, a, ufunc.identity)
    return reduce(ufunc, b, source, axis, dtype, out, keepdims, initial, where)


for _name, _implementation in {
    "nansum": partial(_nan_total, np.add),
    "nanprod": partial(_nan_total, np.multiply),
    "nanmin": partial(_extreme, np.fmin),
    "nanmax": partial(_extreme, np.fmax),
}.items():
    _samples = ["holes", "holes, 1, keepdims=True", "k", "holes, initial=2, where=holes != 4"]
    primitive(getattr(np, _name), samples=[f"np.{_name}({s})" for s in _samples])(_implementation)


@composite(np.ptp, samples=["np.ptp(k)", "np.ptp(t, (0, 2), keepdims=True)", "np.ptp(m, 0, y)"])
def ptp(a: Value, axis: Value = None, out: Value = None, keepdims: Value = False) -> Value:
    highest, lowest = np.max(a, axis, keepdims=keepdims), np.min(a, axis, keepdims=keepdims)
    return np.subtract(highest, lowest, out=out)


@primitive(
    np.count_nonzero, samples=["np.count_nonzero(k)", "np.count_nonzero(m > 0, 1, keepdims=True)"]
)
def count_nonzero(b: Context, a: Value, axis: Value = None, *, keepdims: Value = FALSE) -> Value:
    flags = as_array(b, a, BOOL)
    count = reduce(np.add, b, flags, axis, np.intp, keepdims=keepdims)
    # The count of a whole array is a Python int in older versions of NumPy.
    plain = axis is None and isinstance(count, Expr) and const(np.count_nonzero([1])).type is INT
    return ops.cast(count, INT) if plain else count

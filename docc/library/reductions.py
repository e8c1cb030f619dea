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
from docc.library.folding import fold_axes
from docc.library.table import method, primitive
from docc.library.values import NdArray, Shape, Value
from docc.sdfg import ops
from docc.sdfg.expr import FALSE, ONE, TRUE, ZERO, Expr
from docc.sdfg.types import BOOL, COMPLEX64, COMPLEX128, FLOAT16, FLOAT32, FLOAT64, ScalarType

#: The ufuncs whose reductions may run in any order, and the operation that combines for each.
COMBINES = {
    **{name: name for name in ("add", "multiply", "minimum", "maximum", "fmin", "fmax")},
    **{
        f"{family}_{name}": f"bitwise_{name}"
        for family in ("bitwise", "logical")
        for name in ("and", "or", "xor")
    },
}
_ON_BOOLS = {
    "add": "or",
    "maximum": "or",
    "fmax": "or",
    "multiply": "and",
    "minimum": "and",
    "fmin": "and",
}


def _accumulator_type(combine: str, result: ScalarType) -> ScalarType:
    """Short floats are summed in double precision, which is at least as accurate as NumPy's
    pairwise sums in any order."""
    if combine == "add":
        return {FLOAT16: FLOAT64, FLOAT32: FLOAT64, COMPLEX64: COMPLEX128}.get(result, result)
    return FLOAT32 if result is FLOAT16 else result


def _result_type(
    b: Context, ufunc: np.ufunc, array: NdArray, dtype: Value, out: Value
) -> ScalarType:
    wanted = None if dtype is None else as_type(b, dtype).dtype
    try:
        given = (None if out is None else out.type.dtype, array.type.dtype, None)
        found = ufunc.resolve_dtypes(
            given, signature=(wanted, None, None), casting="unsafe", reduction=True
        )
    except TypeError as error:
        b.fail(TypeError, literal(str(error)))
    return supported(found[0])


def reduce(
    ufunc: np.ufunc,
    b: Context,
    array: Value,
    axis: Value = ZERO,
    dtype: Value = None,
    out: Value = None,
    keepdims: Value = FALSE,
    initial: Value = None,
    where: Value = TRUE,
) -> Value:
    if ufunc.__name__ not in COMBINES:
        raise CompileError(f"np.{ufunc.__name__}.reduce is not supported", "Write it as a loop.")
    source = as_array(b, array)
    scalar_axis = source.rank == 0 and axis is not None and b.constant(axis, "axis") in (0, -1)
    reduced = [] if scalar_axis else as_axes(b, axis, source.rank)
    type = _result_type(b, ufunc, source, dtype, out)
    combine = COMBINES[ufunc.__name__]
    if type is BOOL and combine in _ON_BOOLS:
        combine = f"bitwise_{_ON_BOOLS[combine]}"
    running = _accumulator_type(combine, type)

    if initial is not None:
        start = ops.cast(convert_for_store(b, initial, type), running)
    elif ufunc.identity is not None:
        start = ops.number(ufunc.identity, running)
    else:
        _check_has_elements(b, ufunc, [source.shape[axis] for axis in reduced], where)
        start = ops.identity_of(combine, running)
    mask = operand(b, where)
    if isinstance(mask, NdArray):
        arrays.check_broadcasts_to(b, mask.shape, source.shape)

    result = fold_axes(
        b,
        source.shape,
        reduced,
        lambda at: ops.cast(source.at(at), type),
        combine,
        start,
        type,
        arrays.reader(b, mask, source.shape),
        arrays.result_order(b, [source], source.shape),
    )
    if as_flag(b, keepdims, "keepdims") and source.rank:
        result = with_unit_axes(b, result, reduced)
    return deliver(b, result, out)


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
    if out is None:
        return result
    if not isinstance(out, NdArray):
        b.fail(TypeError, "output must be an array")
    shape: Shape = result.shape if isinstance(result, NdArray) else ()
    same = [FALSE] if len(shape) != out.rank else map(ops.equal, shape, out.shape)
    b.check(ops.all_of(same), ValueError, "output parameter has the wrong shape")
    arrays.fill(b, out, arrays.reader(b, result, out.shape))
    return out


@primitive(method("reduce", np.ufunc), samples=["np.add.reduce(m)", "np.fmax.reduce(t, (0, 2))"])
def reduce_method(b: Context, ufunc: np.ufunc, /, *args: Value, **keywords: Value) -> Value:
    return reduce(ufunc, b, *args, **keywords)


def _total(
    ufunc: np.ufunc,
    b: Context,
    a: Value,
    axis: Value = None,
    dtype: Value = None,
    out: Value = None,
    keepdims: Value = FALSE,
    initial: Value = None,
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
    initial: Value = None,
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

"""The methods of ufuncs: reduce, accumulate, reduceat, outer and at."""

import dataclasses

import numpy as np

from docc.errors import CompileError
from docc.library import arrays, indexing, reductions, scans
from docc.library.context import Context
from docc.library.conversions import shape_item
from docc.library.creation import as_array
from docc.library.folding import emit_loops, fold, store
from docc.library.table import method, primitive
from docc.library.ufuncs import resolve_loop, scalar_operation
from docc.library.values import NdArray, Value, items_of
from docc.sdfg import ops
from docc.sdfg.expr import FALSE, ONE, TRUE, ZERO, Expr
from docc.sdfg.nodes import Loop
from docc.sdfg.types import FLOAT16, INT, INT64


@primitive(
    method("reduce", np.ufunc),
    samples=[
        "np.add.reduce(m)",
        "np.fmax.reduce(t, (0, 2))",
        "np.subtract.reduce(t, 1, keepdims=True)",
        "np.divide.reduce(j)",
        "np.logaddexp.reduce(t, None)",
        "np.hypot.reduce(m, 1, where=m > 0)",
        "np.gcd.reduce(k * 6, initial=9)",
    ],
)
def reduce(
    b: Context,
    ufunc: np.ufunc,
    /,
    array: Value,
    axis: Value = ZERO,
    dtype: Value = None,
    out: Value = None,
    keepdims: Value = FALSE,
    initial: Value = reductions.OMITTED,
    where: Value = TRUE,
) -> Value:
    return reductions.reduce(ufunc, b, array, axis, dtype, out, keepdims, initial, where)


@primitive(
    method("accumulate", np.ufunc),
    samples=[
        "np.maximum.accumulate(holes)",
        "np.subtract.accumulate(t, -1, np.float32)",
        "np.logical_or.accumulate(k)",
        "np.add.accumulate(x, out=x)",
    ],
)
def accumulate(
    b: Context,
    ufunc: np.ufunc,
    /,
    array: Value,
    axis: Value = ZERO,
    dtype: Value = None,
    out: Value = None,
) -> Value:
    return scans.accumulate(ufunc, b, array, axis, dtype, out)


@primitive(
    method("reduceat", np.ufunc),
    samples=["np.add.reduceat(x, [0, 2])", "np.maximum.reduceat(m, j, 1)", "np.add.reduceat(p, j)"],
)
def reduceat(
    b: Context,
    ufunc: np.ufunc,
    /,
    array: Value,
    indices: Value,
    axis: Value = ZERO,
    dtype: Value = None,
    out: Value = None,
) -> Value:
    source, out = as_array(b, array), reductions.as_output(b, out)
    starts = as_positions(b, indices)
    if not source.rank:
        b.fail(TypeError, "cannot reduceat on a scalar")
    axis = scans.single_axis(b, axis, source.rank)
    type = reductions.result_type(b, ufunc, source, dtype, out)
    if ufunc is np.power and type.kind == "i":
        raise CompileError("np.power.reduceat on integers is not supported", "Write it as a loop.")
    length, count = source.shape[axis], starts.shape[0]
    lowest = fold(b, starts.shape, starts.at, "minimum", ZERO)
    highest = fold(b, starts.shape, starts.at, "maximum", -ONE)
    inside = ops.all_of([ops.less_equal(0, lowest), ops.less(highest, length)])
    b.check(inside, IndexError, "an index of reduceat is outside [0, {})", length)

    shape = reductions.section(source, axis, ZERO, count).shape
    result = arrays.allocate(b, shape, type)
    axes = arrays.make_axes(b, shape)
    at = arrays.indices_of(axes)
    start, stop, index = b.names.index("start"), b.names.index("stop"), b.names.index()
    running = reductions.accumulator_type(ufunc.__name__, type) if ufunc is np.add else type
    total = b.names.variable("total", running)

    def element(position: Expr) -> Expr:
        return ops.cast(ops.cast(source.at([*at[:axis], position, *at[axis + 1 :]]), type), running)

    following = ops.cast(starts.at([ops.minimum(at[axis] + 1, count - 1)]), INT)
    step = store(b, total, scalar_operation(ufunc.__name__, [total, element(index)], running))
    emit_loops(
        b,
        axes,
        store(b, start, starts.at([at[axis]])),
        store(b, stop, ops.select(ops.less(at[axis] + 1, count), following, length)),
        store(b, total, element(start)),
        Loop(index, start + 1, stop, (step,), position=b.position),
        store(b, result.at(at), total),
    )
    return reductions.deliver(b, result, out)


def as_positions(b: Context, value: Value) -> NdArray:
    """A vector of integers that is to be used as `intp`."""
    array = as_array(b, value, None if items_of(value) is None else INT64)
    if array.rank != 1:
        b.fail(ValueError, "expected a one-dimensional array, not {}", shape_item(array.shape))
    if array.type.kind not in "biu":
        b.fail(TypeError, f"Cannot cast array data from {array.type} to int64")
    return array


@primitive(
    method("outer", np.ufunc),
    samples=["np.add.outer(x, m)", "np.less.outer(k, 1)", "np.multiply.outer(k, j, dtype=float)"],
)
def outer(b: Context, ufunc: np.ufunc, left: Value, right: Value, /, **keywords: Value) -> Value:
    if ufunc.nin != 2 or ufunc.signature:
        error = TypeError if ufunc.signature else ValueError
        b.fail(error, "outer product only supported for binary functions")
    first, second = as_array(b, left), as_array(b, right)
    shape, steps = (ONE,) * second.rank, (first.no_step,) * second.rank
    column = first.view(shape=first.shape + shape, steps=first.steps + steps)
    return b.call(ufunc, column, second, **keywords)


@primitive(
    method("at", np.ufunc),
    samples=[
        "np.add.at(x, j, y)",
        "np.maximum.at(m, (k % 4, j), 0.5)",
        "np.subtract.at(t, (slice(None), [1, 1]), y)",
        "np.negative.at(f, [0, 0, 1])",
        "np.multiply.at(k, j, 1.5)",
    ],
)
def at(b: Context, ufunc: np.ufunc, a: Value, indices: Value, values: Value = None, /) -> None:
    reductions.require_native(ufunc)
    if not isinstance(a, NdArray):
        b.fail(TypeError, "first operand must be array")
    if (values is None) != (ufunc.nin == 1):
        b.fail(ValueError, f"{ufunc.__name__}.at takes {ufunc.nin} operands")
    arrays.check_writeable(b, a)
    operands = [] if values is None else [as_array(b, values)]
    loop = resolve_loop(b, ufunc, [a, *operands], [a], casting="unsafe")
    selection = indexing.select(b, a, indices)
    for operand in operands:
        if operand.rank > len(selection.shape):
            b.fail(ValueError, "array is not broadcastable to correct shape")
        arrays.check_broadcasts_to(b, operand.shape, selection.shape)
        reductions.check_exponents(b, ufunc, loop[0], operand)
    combine = reductions.combine_for(ufunc, a.type)
    if combine and set(loop) == {a.type} and a.type is not FLOAT16:
        indexing.scatter(b, selection, arrays.reader(b, operands[0], selection.shape), combine)
        return

    # The indices and the operand may overlap the target, and are read as they were before.
    gathers = {axis: (arrays.copy(b, key), w) for axis, (key, w) in selection.gathers.items()}
    selection = dataclasses.replace(selection, gathers=gathers)
    readers = [arrays.reader(b, arrays.copy(b, operand), selection.shape) for operand in operands]
    axes = arrays.make_axes(b, selection.shape)
    elements = [read(arrays.indices_of(axes)) for read in (selection.at, *readers)]
    converted = [ops.cast(element, type) for element, type in zip(elements, loop, strict=False)]
    value = scalar_operation(ufunc.__name__, converted, loop[-1])
    emit_loops(b, axes, store(b, selection.at(arrays.indices_of(axes)), value))

"""`ufunc.accumulate`, and the functions that are names for it."""

from functools import partial

import numpy as np

from docc.library import arrays
from docc.library.context import Context
from docc.library.conversions import as_axis, as_flag
from docc.library.creation import as_array
from docc.library.folding import emit_loops, loops, store, when
from docc.library.reductions import (
    as_output,
    check_exponents,
    deliver,
    result_type,
    section,
    without_first,
    without_nans,
)
from docc.library.table import method, primitive
from docc.library.ufuncs import scalar_operation
from docc.library.values import NdArray, Value
from docc.sdfg import ops
from docc.sdfg.expr import FALSE, ONE, ZERO, Expr
from docc.sdfg.nodes import Body, Loop


def _scan_into(b: Context, name: str, source: NdArray, axis: int, result: NdArray) -> None:
    """Accumulate from left to right, walking the other axes in memory order."""
    type, order = result.type, arrays.result_order(b, [source], source.shape)
    outer = arrays.make_axes(b, source.shape)
    before = order[: order.index(axis)]
    after = [other for other in order[len(before) + 1 :] if source.shape[other] is not ONE]
    running = b.names.variable("running", type)

    def layer(position: Expr) -> Body:
        inner = arrays.make_axes(b, source.shape)
        axes = [inner[other] if other in after else outer[other] for other in range(source.rank)]
        at = arrays.indices_of(axes)
        at[axis] = position
        value = ops.cast(source.at(at), type)
        if position is not ZERO:
            behind = result.at([*at[:axis], position - 1, *at[axis + 1 :]])
            value = scalar_operation(name, [behind if after else running, value], type)
        if after:
            return loops(b, [inner[other] for other in after], store(b, result.at(at), value))
        return store(b, running, value), store(b, result.at(at), running)

    index, length = b.names.index(), source.shape[axis]
    rest = Loop(index, ONE, length, layer(index), position=b.position)
    body = when(b, b.simplify(ops.less(0, length)), *layer(ZERO), rest)
    emit_loops(b, [outer[other] for other in before], *body)


def accumulate(
    ufunc: np.ufunc,
    b: Context,
    array: Value,
    axis: Value = ZERO,
    dtype: Value = None,
    out: Value = None,
    with_identity: bool = False,
) -> Value:
    source, out = as_array(b, array), as_output(b, out)
    if not source.rank:
        b.fail(TypeError, "cannot accumulate on a scalar")
    axis = single_axis(b, axis, source.rank)
    type = result_type(b, ufunc, source, dtype, out)
    check_exponents(b, ufunc, type, without_first(source, axis))
    length = source.shape[axis]
    shape = section(source, axis, ZERO, length + int(with_identity)).shape
    result = arrays.allocate(b, shape, type, arrays.result_order(b, [source], source.shape))
    if with_identity:
        arrays.assign(b, section(result, axis, ZERO, ONE), ops.number(ufunc.identity, type))
    target = section(result, axis, ONE, length) if with_identity else result
    _scan_into(b, ufunc.__name__, source, axis, target)
    return deliver(b, result, out)


def single_axis(b: Context, axis: Value, rank: int) -> int:
    axes = range(rank) if axis is None else axis if isinstance(axis, tuple) else [axis]
    if len(axes) != 1:
        b.fail(ValueError, "this method does not allow multiple axes")
    return 0 if axis is None else as_axis(b, axes[0], rank)


def _cumulative(
    ufunc: np.ufunc,
    skips_nans: bool,
    b: Context,
    a: Value,
    axis: Value = None,
    dtype: Value = None,
    out: Value = None,
) -> Value:
    source = without_nans(b, a, ufunc.identity) if skips_nans else as_array(b, a)
    if source.rank == 0 or (axis is None and source.rank > 1):
        source = b.call(np.ravel, source)
    return accumulate(ufunc, b, source, axis, dtype, out)


def _standard(
    ufunc: np.ufunc,
    b: Context,
    x: Value,
    /,
    *,
    axis: Value = None,
    dtype: Value = None,
    out: Value = None,
    include_initial: Value = FALSE,
) -> Value:
    source = as_array(b, x)
    source = source if source.rank else b.call(np.ravel, source)
    with_identity = as_flag(b, include_initial, "include_initial")
    return accumulate(ufunc, b, source, axis, dtype, out, with_identity)


for _name, _ufunc in (("sum", np.add), ("prod", np.multiply)):
    primitive(
        getattr(np, f"cum{_name}"),
        method(f"cum{_name}"),
        samples=[f"np.cum{_name}({s})" for s in ("m.T", "t, 1", "p", "j, 0, float", "x, out=y")]
        + [f"m.cum{_name}(axis=-1)"],
    )(partial(_cumulative, _ufunc, False))
    primitive(
        getattr(np, f"nancum{_name}"),
        samples=[f"np.nancum{_name}({s})" for s in ("holes", "holes, 0", "k")],
    )(partial(_cumulative, _ufunc, True))
    primitive(
        getattr(np, f"cumulative_{_name}"),
        samples=[f"np.cumulative_{_name}({s})" for s in ("j", "t, axis=1, include_initial=True")],
    )(partial(_standard, _ufunc))

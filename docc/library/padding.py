"""`np.pad`. The modes that copy elements are native, and NumPy computes the others."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from docc.library import arrays
from docc.library.axes import section
from docc.library.context import Context
from docc.library.conversions import as_axis, as_int, checked_int
from docc.library.creation import as_array, as_order
from docc.library.routines import Routine
from docc.library.table import primitive
from docc.library.values import NdArray, Value, items_of
from docc.sdfg import ops
from docc.sdfg.expr import ZERO, Expr, const

_IN_NUMPY = Routine("numpy:pad")


def _mirrored(position: Expr, extent: Expr, repeats_edge: bool) -> Expr:
    period = extent * 2 - 2 * (not repeats_edge)
    phase = ops.remainder(position, period)
    return ops.select(ops.less(phase, extent), phase, period - phase - repeats_edge)


#: For each mode, the index that stands for a position beyond the ends of an axis.
_SOURCES = {
    "edge": lambda position, extent: ops.minimum(ops.maximum(position, 0), extent - 1),
    "wrap": ops.remainder,
    "reflect": lambda position, extent: _mirrored(position, extent, False),
    "symmetric": lambda position, extent: _mirrored(position, extent, True),
}


def _spread(b: Context, value: Value, count: int) -> list[Value]:
    """The items of a sequence, with a single one standing for all."""
    items = items_of(value)
    if items is None:
        items = [value]
    if len(items) not in (1, count):
        b.fail(ValueError, "pad() takes a value, a pair, or a pair for each axis")
    return list(items) * (count if len(items) == 1 else 1)


def _pairs(b: Context, value: Value, rank: int) -> list[list[Expr]]:
    """A value for each end of each axis."""
    items = items_of(value) or ()
    if isinstance(value, Expr) or all(isinstance(item, Expr) for item in items or [value]):
        return [_spread(b, value, 2)] * rank
    if items and all(isinstance(n, Expr) for item in items for n in items_of(item) or [None]):
        return [_spread(b, item, 2) for item in _spread(b, value, rank)]
    table = b.call(np.broadcast_to, value, (rank, 2))
    return [[b.define(table.at([const(n), const(end)])) for end in (0, 1)] for n in range(rank)]


def _widths(b: Context, pad_width: Value, rank: int) -> list[list[Expr]]:
    if isinstance(pad_width, dict):
        given = {as_axis(b, const(axis), rank): width for axis, width in pad_width.items()}
        pad_width = tuple(tuple(_spread(b, given.get(axis, ZERO), 2)) for axis in range(rank))
    widths = [[as_int(b, width) for width in pair] for pair in _pairs(b, pad_width, rank)]
    for width in (width for pair in widths for width in pair):
        b.check(ops.less_equal(0, width), ValueError, "a pad width cannot be negative")
    return widths


@primitive(
    np.pad,
    samples=[
        "np.pad(m, 1)",
        "np.pad(m, ((1, n), (0, 2)), constant_values=((1, 2), (s, 4)))",
        "np.pad(t, (n, 1), 'edge')",
        "np.pad(k, (n, 13), mode='reflect')",
        "np.pad(m, [[9], [2]], mode='symmetric')",
        "np.pad(m.T, j[:2], mode='wrap')",
        "np.pad(x, n, 'mean')",
        "np.pad(x, 2, 'reflect', reflect_type='odd')",
    ],
)
def pad(
    b: Context, array: Value, pad_width: Value, mode: Value = "constant", **options: Value
) -> Value:
    mode = b.constant(mode, "mode")
    if mode in ("reflect", "symmetric") and options.get("reflect_type") == "even":
        del options["reflect_type"]
    known = {"constant_values"} if mode == "constant" else set()
    if mode not in ("constant", "empty", *_SOURCES) or options.keys() - known:
        return _IN_NUMPY(b, array, pad_width, mode, **options)

    source = as_array(b, array)
    widths = _widths(b, pad_width, source.rank)
    constants = _pairs(b, options.get("constant_values", ZERO), source.rank)
    shape = tuple(
        checked_int(b, "add", [checked_int(b, "add", [extent, before]), after])
        for extent, (before, after) in zip(source.shape, widths, strict=True)
    )
    result = arrays.allocate(b, shape, source.type, as_order(b, "A", source.rank, source))

    def repeated(axis: int, start: Expr, at: Sequence[Expr]) -> Expr:
        positions = [at[n] - widths[n][0] + (start if n == axis else ZERO) for n in range(axis + 1)]
        return source.at([*map(_SOURCES[mode], positions, source.shape), *at[axis + 1 :]])

    # From the last axis, which owns the corners, inwards.
    inner: NdArray = result
    for axis in reversed(range(source.rank)):
        extent, (before, after) = source.shape[axis], widths[axis]
        if mode in _SOURCES:
            usable = ops.any_of([ops.less(0, extent), ops.equal(before + after, 0)])
            b.check(usable, ValueError, f"the mode '{mode}' cannot extend an empty axis")
        borders = (ZERO, before), (before + extent, after)
        for (start, width), constant in zip(borders, constants[axis], strict=True):
            border = section(inner, axis, start, width)
            if mode == "constant":
                arrays.assign(b, border, constant)
            elif mode in _SOURCES and width is not ZERO:
                arrays.fill(b, border, partial(repeated, axis, start))
        inner = section(inner, axis, before, extent)
    arrays.fill(b, inner, source.at)
    return result

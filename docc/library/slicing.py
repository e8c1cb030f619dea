"""Integer indices and slices along one axis, with Python's wrapping and clamping."""

from docc.library.context import Context
from docc.library.conversions import as_int
from docc.library.values import Value
from docc.sdfg import ops
from docc.sdfg.expr import ONE, ZERO, Const, Expr, const
from docc.sdfg.types import MAX_EXTENT


def _counted_from_end(b: Context, index: Expr, extent: Expr) -> Expr:
    """The index with the extent added where it is negative."""
    negative = ops.less(index, 0)
    if b.proves(negative):
        return index + extent
    if b.assume(ops.negate(negative)):
        return index
    return index + extent if b.assume(negative) else ops.select(negative, index + extent, index)


def checked_index(b: Context, index: Expr, extent: Expr, message: str) -> Expr:
    """The position that an index names; `message` takes the index and the extent."""
    if isinstance(index, Const) and abs(index.value) > MAX_EXTENT:
        b.fail(IndexError, "cannot fit 'int' into an index-sized integer")
    position = _counted_from_end(b, index, extent)
    inside = [] if position is index else [ops.less_equal(-extent, index)]
    b.check(ops.all_of([*inside, ops.less(index, extent)]), IndexError, message, index, extent)
    return b.compact(position)


def _bound(b: Context, value: Value, extent: Expr, low: Expr, high: Expr) -> Expr:
    index = as_int(b, value)
    if isinstance(index, Const):
        index = const(max(-2 * MAX_EXTENT, min(index.value, 2 * MAX_EXTENT)))
    position = _counted_from_end(b, index, extent)
    # A large constant is a way to say "to the end", and no hint at the array's size.
    large = isinstance(index, Const) and abs(index.value) > 16
    # In `x[start : start + size]` for each `start` in steps of `size`, the last block is short.
    holds = b.proves if large or index.variables & b.block_counters else b.assume
    if position is not index and not holds(ops.less_equal(low, position)):
        position = ops.maximum(position, low)
    if not holds(ops.less_equal(position, high)):
        position = ops.minimum(position, high)
    return b.compact(b.simplify(position))


def range_length(b: Context, distance: Expr, step: Expr) -> Expr:
    """How many steps of a positive size start within a distance."""
    if not b.assume(ops.less_equal(0, distance)):
        distance = b.simplify(ops.maximum(distance, 0))
    return distance if step is ONE else ops.floor_divide(distance - 1, step) + 1


def _step(b: Context, value: Value) -> Expr:
    """A step beyond every extent is cut down, so that arithmetic on it cannot overflow."""
    step = b.simplify(as_int(b, value))
    if isinstance(step, Const):
        return const(max(-MAX_EXTENT, min(step.value, MAX_EXTENT)))
    if b.assume(ops.all_of([ops.less_equal(-MAX_EXTENT, step), ops.less_equal(step, MAX_EXTENT)])):
        return step
    return b.define(ops.maximum(ops.minimum(step, MAX_EXTENT), -MAX_EXTENT))


def resolve_slice(b: Context, key: slice, extent: Expr) -> tuple[Expr, Expr, Expr]:
    """The first position, the step and the length of a slice."""
    step = ONE if key.step is None else _step(b, key.step)
    b.check(ops.not_equal(step, 0), ValueError, "slice step cannot be zero")

    def forward() -> tuple[Expr, Expr]:
        start = ZERO if key.start is None else _bound(b, key.start, extent, ZERO, extent)
        stop = extent if key.stop is None else _bound(b, key.stop, extent, ZERO, extent)
        return start, range_length(b, stop - start, step)

    def backward() -> tuple[Expr, Expr]:
        last = extent - 1
        start = last if key.start is None else _bound(b, key.start, extent, -ONE, last)
        stop = -ONE if key.stop is None else _bound(b, key.stop, extent, -ONE, last)
        return start, range_length(b, start - stop, -step)

    if not b.assume(ops.less(0, step)):
        b.assume(ops.less(step, 0))
    start, length = b.branch(ops.less(0, step), forward, backward)
    length = b.compact(b.simplify(length))
    b.learn(ops.all_of([ops.less_equal(0, length), ops.less_equal(length, extent)]))
    return start, step, length

"""Taking, placing and choosing elements by index or by mask."""

import operator
from collections.abc import Sequence

import numpy as np

from docc.errors import CompileError
from docc.library import arrays
from docc.library.arrays import Reader
from docc.library.axes import array_and_axis, section, with_rank
from docc.library.context import Context
from docc.library.conversions import as_axis, convert, promote
from docc.library.creation import as_array, check_cast, operand
from docc.library.folding import fold
from docc.library.grids import along, as_positions, check_within, chosen, confined, unravelled
from docc.library.repeating import assign_cyclically, cycle
from docc.library.shapes import ravel, reshape
from docc.library.table import composite, method, primitive
from docc.library.values import NdArray, Value, shape_of
from docc.sdfg import ops
from docc.sdfg.expr import TRUE, ZERO, Expr, const, product
from docc.sdfg.nodes import Elementwise
from docc.sdfg.types import BOOL, INT, INT64, MAX_EXTENT

_LAST = const(-1)


def _converted_positions(b: Context, value: Value) -> Expr | NdArray:
    """Only an array must hold integers already."""
    if isinstance(value, Expr):
        return as_positions(b, b.call(int, value))
    return as_positions(b, value) if isinstance(value, NdArray) else as_array(b, value, INT64)


def _delivered(b: Context, result: Expr | NdArray, out: Value) -> Value:
    if out is None:
        return result
    if not isinstance(out, NdArray):
        b.fail(TypeError, "output must be an array")
    shape = shape_of(result)
    fits = ops.all_of([const(out.rank == len(shape)), *map(ops.equal, out.shape, shape)])
    b.check(fits, ValueError, "the output array has the wrong shape")
    check_cast(b, out.type, result.type, "safe")
    arrays.fill(b, out, arrays.reader(b, result, out.shape))
    return out


def _position_reader(b: Context, positions: Expr | NdArray, extent: Expr, mode: Value) -> Reader:
    """Reads checked indices into an axis, none of them negative."""
    if mode == "raise":
        check_within(b, positions, -extent, extent, IndexError)
    else:
        positions = confined(b, positions, extent, mode, IndexError)
    read = arrays.reader(b, positions, shape_of(positions))

    def position(at: Sequence[Expr]) -> Expr:
        index = ops.cast(read(at), INT)
        return ops.select(ops.less(index, 0), index + extent, index) if mode == "raise" else index

    return position


@primitive(
    np.take,
    method("take"),
    samples=[
        "np.take(m, k)",
        "t.take([[0, -1]], axis=1)",
        "m.take(n, 0)",
        "np.take(x, n)",
        "np.take(x, [s])",
        "np.take(x, k * 3, mode='wrap')",
        "np.take(x, k * 3, out=y, mode='clip')",
    ],
)
def take(
    b: Context,
    a: Value,
    indices: Value,
    axis: Value = None,
    out: Value = None,
    mode: Value = "raise",
) -> Value:
    array, place = array_and_axis(b, a, axis, rank=1)
    positions = _converted_positions(b, indices)
    read, end = (
        _position_reader(b, positions, array.shape[place], mode),
        place + len(shape_of(positions)),
    )
    shape = (*array.shape[:place], *shape_of(positions), *array.shape[place + 1 :])

    def element(at: Sequence[Expr]) -> Expr:
        return array.at([*at[:place], read(at[place:end]), *at[end:]])

    return _delivered(
        b, arrays.tabulate(b, shape, element) if shape else b.define(element([])), out
    )


def _index_along(b: Context, array: NdArray, indices: Value, place: int) -> tuple[Value, ...]:
    positions = as_array(b, indices)
    if not positions.type.is_integer:
        b.fail(IndexError, "`indices` must be an integer array")
    if positions.rank != array.rank:
        b.fail(ValueError, "`indices` and `arr` must have the same number of dimensions")
    return tuple(
        positions if axis == place else along(b.call(np.arange, extent), axis, array.rank)
        for axis, extent in enumerate(array.shape)
    )


@primitive(
    np.take_along_axis,
    samples=["np.take_along_axis(m, k[None], axis=1)", "np.take_along_axis(m, j, None)"],
)
def take_along_axis(b: Context, arr: Value, indices: Value, axis: Value = _LAST) -> Value:
    array, place = array_and_axis(b, arr, axis)
    return b.call(operator.getitem, array, _index_along(b, array, indices, place))


@primitive(np.put_along_axis, samples=["(np.put_along_axis(m, j[:4, None], s, 1), m)"])
def put_along_axis(b: Context, arr: NdArray, indices: Value, values: Value, axis: Value) -> None:
    if axis is None:
        raise CompileError("put_along_axis() needs an axis", "Use np.put for flat indices.")
    key = _index_along(b, arr, indices, as_axis(b, axis, arr.rank))
    b.call(operator.setitem, arr, key, values)


def _target(b: Context, value: Value) -> NdArray:
    if not isinstance(value, NdArray):
        b.fail(TypeError, "the destination must be an array")
    arrays.check_writeable(b, value)
    return value


@primitive(
    np.put,
    method("put"),
    samples=[
        "(np.put(m.T, k, x[:2]), m)",
        "(y.put([9, -9], s, mode='clip'), y)",
        "(j.put(n, 0), j)",
    ],
)
def put(b: Context, a: Value, ind: Value, v: Value, mode: Value = "raise") -> None:
    array, positions = _target(b, a), ravel(b, _converted_positions(b, ind))
    read, has_any = cycle(b, as_array(b, v, array.type))
    size = product(array.shape)
    usable = ops.any_of([ops.less(0, size), ops.equal(positions.shape[0], 0)])
    b.check(usable, IndexError, "cannot replace elements of an empty array")

    def write(count: Expr, position: Reader) -> None:
        axes = arrays.make_axes(b, (count,))
        at = arrays.indices_of(axes)
        b.emit(
            Elementwise(
                axes, array.at(unravelled(position(at), array.shape)), read(*at), ordered=True
            )
        )

    def write_all() -> None:
        if mode != "raise":
            write(positions.shape[0], _position_reader(b, positions, size, mode))
            return

        def first_miss(at: Sequence[Expr]) -> Expr:
            index = ops.cast(positions.at(at), INT)
            inside = ops.all_of([ops.less_equal(-size, index), ops.less(index, size)])
            return ops.select(inside, positions.shape[0], at[0])

        # The writes before a bad index are made.
        miss = fold(b, positions.shape, first_miss, "minimum", const(MAX_EXTENT))
        count = b.define(ops.maximum(ops.minimum(miss, positions.shape[0]), 0))
        write(count, lambda at: ops.remainder(ops.cast(positions.at(at), INT), size))
        b.check(
            ops.equal(count, *positions.shape),
            IndexError,
            "an index is out of bounds for size {}",
            size,
        )

    b.branch(has_any, write_all, lambda: None)


def _mask_for(b: Context, array: NdArray, mask: Value) -> NdArray:
    flags = as_array(b, mask, BOOL)
    same_size = ops.equal(product(flags.shape), product(array.shape))
    b.check(same_size, ValueError, "mask and data must be the same size")
    return reshape(b, flags, array.shape)


@primitive(np.putmask, samples=["(np.putmask(m, m > 0, x[:3]), m)", "(np.putmask(k, p, 7), k)"])
def putmask(b: Context, a: Value, /, mask: Value, values: Value) -> None:
    array = _target(b, a)
    flags = _mask_for(b, array, mask)
    if isinstance(values, NdArray):
        check_cast(b, values.type, array.type, "safe")
    assign_cyclically(b, array, values, flags.at)


@primitive(np.place, samples=["(np.place(m, m > 0, [1, 2, 3]), m)"])
def place(b: Context, arr: Value, mask: Value, vals: Value) -> None:
    array = _target(b, arr)
    positions = b.call(np.flatnonzero, _mask_for(b, array, mask))
    if isinstance(vals, NdArray):
        check_cast(b, vals.type, array.type, "safe")
    values = as_array(b, vals, array.type)
    enough = [ops.less(0, product(values.shape)), ops.equal(positions.shape[0], 0)]
    b.check(ops.any_of(enough), ValueError, "cannot insert from an empty array")
    put(b, array, positions, values)


@primitive(
    np.copyto,
    samples=[
        "(np.copyto(m, x, where=p), m)",
        "(np.copyto(k, y, 'unsafe'), k)",
        "(np.copyto(f, 2), f)",
    ],
)
def copyto(
    b: Context, dst: Value, src: Value, casting: Value = "same_kind", where: Value = TRUE
) -> None:
    target, source, mask = _target(b, dst), operand(b, src), operand(b, where)
    if isinstance(source, Expr) and source.type.weak:
        source = convert(b, source, promote(source.type, target.type))
    check_cast(b, source.type, target.type, casting)
    if isinstance(where, NdArray):
        check_cast(b, mask.type, BOOL, "safe")
    for value in (source, mask):
        arrays.check_broadcasts_to(b, shape_of(value), target.shape)
    arrays.fill(b, target, *(arrays.reader(b, value, target.shape) for value in (source, mask)))


@composite(np.flatnonzero, samples=["np.flatnonzero(m > 0)"])
def flatnonzero(a: Value) -> Value:
    return np.nonzero(np.ravel(a))[0]


@primitive(np.argwhere, samples=["np.argwhere(m > 0)", "np.argwhere(k)", "np.argwhere(s)"])
def argwhere(b: Context, a: Value) -> Value:
    array = as_array(b, a)
    rows = b.call(np.stack, b.call(np.nonzero, with_rank(array, 1)))
    return b.call(np.transpose, section(rows, 0, ZERO, const(array.rank)))


@primitive(method("compress"), samples=["m.compress(p, axis=1)"])
def compress_method(
    b: Context, a: Value, /, condition: Value, axis: Value = None, out: Value = None
) -> Value:
    flags = as_array(b, condition)
    if flags.rank != 1:
        b.fail(ValueError, "condition must be a 1-d array")
    return take(b, a, b.call(np.flatnonzero, flags), axis, out)


@primitive(np.compress, samples=["np.compress([0, 1, 1], m, 0)", "np.compress(p, t)"])
def compress(
    b: Context, condition: Value, a: Value, axis: Value = None, out: Value = None
) -> Value:
    return compress_method(b, a, condition, axis, out)


@composite(np.extract, samples=["np.extract(m > 0, m)"])
def extract(condition: Value, arr: Value) -> Value:
    return np.take(arr, np.flatnonzero(condition))


@primitive(
    np.choose,
    method("choose"),
    samples=[
        "np.choose(p, (x, 0))",
        "k.choose([f, s, 2], mode='wrap')",
        "np.choose(k, m, mode='clip')",
    ],
)
def choose(b: Context, a: Value, choices: Value, out: Value = None, mode: Value = "raise") -> Value:
    positions = as_positions(b, a)
    is_table = isinstance(choices, NdArray) and choices.rank > 0
    options = [] if is_table else [operand(b, choice) for choice in b.sequence(choices)]
    if not is_table and not options:
        b.fail(ValueError, "there is nothing to choose from")
    count = choices.shape[0] if is_table else const(len(options))
    if mode == "raise":
        check_within(b, positions, ZERO, count, ValueError)
    else:
        positions = confined(b, positions, count, mode, ValueError)
    if is_table:
        rest = [
            along(b.call(np.arange, n), axis, choices.rank - 1)
            for axis, n in enumerate(choices.shape[1:])
        ]
        key = (b.call(np.asarray, positions, int), *rest)
        return _delivered(b, b.call(operator.getitem, choices, key), out)
    type = promote(*(option.type for option in options)).strong

    def pick(position: Expr, *values: Expr) -> Expr:
        return chosen(ops.cast(position, INT), [ops.cast(value, type) for value in values])

    return _delivered(b, arrays.map_elements(b, pick, positions, *options), out)


@primitive(np.select, samples=["np.select([x < 0, p], [f, 2], s)", "np.select([m > 0], [k])"])
def select(b: Context, condlist: Value, choicelist: Value, default: Value = ZERO) -> Value:
    conditions = [operand(b, item) for item in b.sequence(condlist)]
    choices = [operand(b, item) for item in (*b.sequence(choicelist), default)]
    if not conditions or len(conditions) != len(choices) - 1:
        b.fail(ValueError, "select() needs one or more conditions, and a choice for each")
    if any(condition.type.kind != "b" for condition in conditions):
        b.fail(TypeError, "the conditions must be boolean arrays")
    type = promote(*(choice.type for choice in choices)).strong
    shape = arrays.broadcast_shapes(b, [shape_of(value) for value in (*conditions, *choices)])
    tests, values = ([arrays.reader(b, v, shape) for v in group] for group in (conditions, choices))

    def element(at: Sequence[Expr]) -> Expr:
        result = ops.cast(values[-1](at), type)
        for test, value in reversed(list(zip(tests, values, strict=False))):
            result = ops.select(ops.truth(test(at)), ops.cast(value(at), type), result)
        return result

    return arrays.tabulate(b, shape, element)

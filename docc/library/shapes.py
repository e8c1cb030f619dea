"""Views that rearrange axes, and reshaping, which gives a view where the strides allow one."""

from collections.abc import Callable, Sequence

import numpy as np

from docc.errors import CompileError
from docc.library import arrays, host
from docc.library.context import Context
from docc.library.conversions import as_axes, as_ints, checked_int, shape_item
from docc.library.table import attribute, method, primitive
from docc.library.values import NdArray, Shape, Storage, Value, shape_of
from docc.sdfg import ops
from docc.sdfg.expr import ONE, TRUE, ZERO, Const, Expr, const, factors_of, product, terms_of
from docc.sdfg.names import TEMPORARY
from docc.sdfg.nodes import Bind, Binding
from docc.sdfg.types import INT, Array, ScalarType


def permute(array: NdArray, axes: Sequence[int]) -> NdArray:
    shape, steps = (tuple(part[axis] for axis in axes) for part in (array.shape, array.steps))
    return array.view(shape=shape, steps=steps)


def _unit(array: NdArray) -> Expr:
    """The stride from an element to its neighbour in memory."""
    return const(array.type.size) if array.storage.array.packed else ONE


def contiguity(b: Context, array: NdArray, letter: str) -> Expr:
    """NumPy's `flags.c_contiguous` or `flags.f_contiguous`."""
    order = range(array.rank) if letter == "C" else range(array.rank - 1, -1, -1)
    wanted = ops.dense_strides(array.shape, order)
    tight = ops.all_of(
        ops.any_of([ops.equal(extent, 1), ops.equal(stride, dense * _unit(array))])
        for extent, stride, dense in zip(array.shape, array.strides, wanted, strict=True)
    )
    return b.simplify(ops.any_of([tight, *(ops.equal(extent, 0) for extent in array.shape)]))


def is_contiguous(b: Context, array: NdArray, letter: str) -> bool:
    """Whether an array is contiguous at every size."""
    return contiguity(b, array, letter) is TRUE


def rebind(
    b: Context,
    array: NdArray,
    shape: Shape,
    strides: Shape,
    type: ScalarType | None = None,
    byte_offset: int = 0,
    packed: bool = False,
) -> NdArray:
    """A view with its own descriptor, for what an index map cannot express."""
    same_axes = shape == array.shape
    moving = array.moving_axes if same_axes else []
    order = arrays.ones_first(shape, [a for a in range(len(shape)) if a not in moving] + moving)
    strides = tuple(map(b.simplify, strides))
    packed = packed or array.storage.array.packed
    unit_stride = not packed and (not order or strides[order[-1]] is ONE)
    target = Array(b.names.fresh(TEMPORARY), type or array.type, order, unit_stride, packed)
    b.emit(Bind((Binding(target, array.first, strides, byte_offset),)))
    return NdArray.of(Storage(target, shape, strides), array.writeable, whole=False)


def reshape(b: Context, array: NdArray, shape: Shape, may_copy: bool = True) -> NdArray:
    """Reshape in C order to a shape of the same size: a view just where NumPy gives one."""
    shape = tuple(map(b.simplify, shape))
    old = [axis for axis, extent in enumerate(array.shape) if b.simplify(extent) is not ONE]
    new = [axis for axis, extent in enumerate(shape) if extent is not ONE]
    groups = _matching_groups(b, array.shape, old, shape, new)
    if all(len(sources) == len(targets) == 1 for sources, targets in groups):
        steps = [array.no_step] * len(shape)
        for sources, targets in groups:
            steps[targets[0]] = array.steps[sources[0]]
        return array.view(shape=shape, steps=tuple(steps))
    if is_contiguous(b, array, "C"):
        dense = ops.dense_strides(shape, range(len(shape)))
        return rebind(b, array, shape, tuple(stride * _unit(array) for stride in dense))

    strides: list[Expr] = [ZERO] * len(shape)
    chained = []
    for sources, targets in groups:
        merges, stride = _merge_axes(array, sources)
        chained.append(merges)
        for axis in reversed(targets):
            strides[axis] = b.compact(b.simplify(stride))
            stride = stride * shape[axis]

    def otherwise() -> NdArray:
        if any(len(sources) > 1 < len(targets) for sources, targets in groups):
            # Extents that happen to be equal may still allow a view. NumPy decides.
            view = host.ArrayResult(array.type, shape, base=array)
            options = {} if may_copy else {"copy": const(False)}
            [decided] = host.call(b, np.reshape, (array, shape), options, [view])
            assert isinstance(decided, NdArray)
            return decided
        if not may_copy:
            b.fail(ValueError, "Unable to avoid creating a copy while reshaping.")
        return reshape(b, arrays.copy(b, array), shape)

    empty = [ops.equal(extent, 0) for extent in array.shape]
    viewable = ops.any_of([ops.all_of(chained), *empty])
    result: NdArray = b.branch(viewable, lambda: rebind(b, array, shape, tuple(strides)), otherwise)
    return result


def _matching_groups(
    b: Context, old_shape: Shape, old: list[int], new_shape: Shape, new: list[int]
) -> list[tuple[list[int], list[int]]]:
    """Split both lists of axes into runs that have the same size."""
    for i in range(1, len(old)):
        for j in range(1, len(new)):
            sizes = product(old_shape[a] for a in old[:i]), product(new_shape[a] for a in new[:j])
            if b.proves(ops.equal(*sizes)):
                rest = _matching_groups(b, old_shape, old[i:], new_shape, new[j:])
                return [(old[:i], new[:j]), *rest]
    return [(old, new)] if old or new else []


def _merge_axes(array: NdArray, axes: list[int]) -> tuple[Expr, Expr]:
    """Whether some axes can be walked as one, and the stride of that walk."""
    if not axes:
        return TRUE, _unit(array)
    stride, span = array.strides[axes[-1]], array.shape[axes[-1]]
    conditions = []
    for axis in reversed(axes[:-1]):
        extent, outer = array.shape[axis], array.strides[axis]
        conditions.append(
            ops.any_of([ops.equal(extent, 1), ops.equal(span, 1), ops.equal(outer, stride * span)])
        )
        stride, span = ops.select(ops.equal(span, 1), outer, stride), span * extent
    return ops.all_of(conditions), stride


def resolve_shape(b: Context, array: NdArray, requested: Value) -> Shape:
    """The shape that `reshape` is asked for, with an unknown extent worked out and checked."""
    extents = as_ints(b, requested)
    size = b.simplify(product(array.shape))
    message = "cannot reshape array of size {} into shape {}"
    values = size, shape_item(tuple(extents))
    unknown = [b.simplify(ops.less(extent, 0)) for extent in extents]
    unknown = [
        flag if isinstance(flag, Const) or not b.assume(ops.negate(flag)) else const(False)
        for flag in unknown
    ]
    count = sum((ops.cast(flag, INT) for flag in unknown), const(0))
    b.check(ops.less_equal(count, 1), ValueError, "can only specify one unknown dimension")
    given: Expr = ONE
    for flag, extent in zip(unknown, extents, strict=True):
        given = checked_int(b, "multiply", [given, ops.select(flag, ONE, extent)])
    b.check(ops.any_of([ops.equal(count, 0), ops.less(0, given)]), ValueError, message, *values)
    rest = _quotient(size, b.simplify(given))
    shape = tuple(
        ops.select(flag, rest, extent) for flag, extent in zip(unknown, extents, strict=True)
    )
    b.check(ops.equal(product(shape), size), ValueError, message, *values)
    return tuple(b.compact(b.simplify(extent)) for extent in shape)


def _quotient(size: Expr, divisor: Expr) -> Expr:
    """`size // divisor`, cancelling factors where both are plain products."""
    (top, top_offset), (bottom, bottom_offset) = terms_of(size), terms_of(divisor)
    if len(top) == len(bottom) == 1 and not top_offset and not bottom_offset:
        [(monomial, scale)], [(wanted, wanted_scale)] = top.items(), bottom.items()
        left = list(factors_of(monomial))
        for factor in factors_of(wanted):
            if factor not in left:
                return ops.floor_divide(size, divisor)
            left.remove(factor)
        return ops.floor_divide(product(left) * scale, wanted_scale)
    return ops.floor_divide(size, divisor)


def _reversed_axes(array: NdArray) -> NdArray:
    return permute(array, range(array.rank - 1, -1, -1))


def order_letter(b: Context, order: Value, default: str) -> str:
    letter = str(b.constant(order, "order") or default).upper()
    if letter not in ("C", "F", "A", "K"):
        b.fail(ValueError, "order must be one of 'C', 'F', 'A', or 'K'")
    return letter


def only_fortran(b: Context, array: NdArray) -> Expr:
    """Whether the order 'A' means Fortran's."""
    return ops.all_of([contiguity(b, array, "F"), ops.negate(contiguity(b, array, "C"))])


def _in_reading_order(
    b: Context, array: NdArray, order: Value, action: Callable[[NdArray, bool], NdArray]
) -> NdArray:
    """Act on a view whose C order is the array's `order`, and on whether that is Fortran's."""
    letter = order_letter(b, order, "C")
    if letter == "K":
        moving = array.moving_axes
        if len(moving) < sum(extent is not ONE for extent in array.shape):
            raise CompileError("order='K' on a broadcast array is not supported", "Use order='C'.")
        still = [axis for axis in range(array.rank) if axis not in moving]
        return action(permute(array, still + moving), False)
    result: NdArray = b.branch(
        only_fortran(b, array) if letter == "A" else const(letter == "F"),
        lambda: action(_reversed_axes(array), True),
        lambda: action(array, False),
    )
    return result


@primitive(
    np.reshape,
    samples=["np.reshape(m, -1)", "np.reshape(t, (3, -1), order='F')", "np.reshape(m, 20, 'A')"],
)
def reshape_function(
    b: Context, a: Value, shape: Value, order: Value = "C", *, copy: Value = None
) -> NdArray:
    array: NdArray = b.call(np.asarray, a)
    if order_letter(b, order, "C") == "K":
        b.fail(ValueError, "order 'K' is not permitted for reshaping")
    extents, wish = resolve_shape(b, array, shape), b.constant(copy, "copy")

    def reshaped(source: NdArray, fortran: bool) -> NdArray:
        source = arrays.copy(b, source) if wish else source
        result = reshape(b, source, extents[::-1] if fortran else extents, wish is not False)
        return _reversed_axes(result) if fortran else result

    return _in_reading_order(b, array, order, reshaped)


@primitive(
    method("reshape"), samples=["m.reshape(2, -1)", "m.T.reshape(-1)", "t[:, ::2].reshape(6, 5)"]
)
def reshape_method(
    b: Context, a: Value, *shape: Value, order: Value = "C", copy: Value = None
) -> NdArray:
    if not shape:
        b.fail(TypeError, "reshape() takes a shape")
    return reshape_function(b, a, shape[0] if len(shape) == 1 else shape, order, copy=copy)


def _flat_copy(b: Context, array: NdArray) -> NdArray:
    return reshape(b, arrays.copy(b, array), (product(array.shape),)).view(whole=True)


@primitive(
    np.ravel,
    method("ravel"),
    samples=["m.ravel()", "np.ravel(m.T)", "m.T.ravel('K')", "x[::2].ravel()"],
)
def ravel(b: Context, a: Value, order: Value = "C") -> NdArray:
    def flat(source: NdArray, _: bool) -> NdArray:
        size = (product(source.shape),)
        result: NdArray = b.branch(
            contiguity(b, source, "C"),
            lambda: (
                source.view() if source.rank == 1 else rebind(b, source, size, (_unit(source),))
            ),
            lambda: _flat_copy(b, source),
        )
        return result

    return _in_reading_order(b, b.call(np.asarray, a), order, flat)


@primitive(method("flatten"), samples=["m.flatten()", "m.flatten('F')"])
def flatten(b: Context, a: Value, order: Value = "C") -> NdArray:
    return _in_reading_order(b, b.call(np.asarray, a), order, lambda view, _: _flat_copy(b, view))


@primitive(np.transpose, attribute("T"), samples=["m.T", "np.transpose(t, (1, -1, 0))"])
def transpose(b: Context, a: Value, axes: Value = None) -> Value:
    if isinstance(a, Expr) and not a.type.weak:
        return a
    array: NdArray = b.call(np.asarray, a)
    if axes is None:
        return _reversed_axes(array)
    order = as_axes(b, axes, array.rank)
    if len(order) != array.rank:
        b.fail(ValueError, "axes don't match array")
    return permute(array, order)


@primitive(method("transpose"), samples=["t.transpose(2, 0, 1)", "m.transpose()"])
def transpose_method(b: Context, a: Value, *axes: Value) -> Value:
    return transpose(b, a, axes[0] if len(axes) == 1 else axes or None)


def _array_like(b: Context, value: Value) -> Expr | NdArray:
    result: Expr | NdArray = value if isinstance(value, Expr) else b.call(np.asarray, value)
    return result


@primitive(np.shape, attribute("shape"), samples=["m.shape", "np.shape(n)"])
def shape_attribute(b: Context, a: Value) -> Shape:
    return tuple(map(b.simplify, shape_of(_array_like(b, a))))


@primitive(np.ndim, attribute("ndim"), samples=["t.ndim", "np.ndim(n)"])
def ndim(b: Context, a: Value) -> Expr:
    return const(len(shape_of(_array_like(b, a))))


@primitive(np.size, attribute("size"), samples=["t.size", "np.size(m, 1)"])
def size(b: Context, a: Value, axis: Value = None) -> Expr:
    shape = shape_attribute(b, a)
    return product(shape[index] for index in as_axes(b, axis, len(shape)))


@primitive(attribute("dtype"), samples=["k.dtype"])
def dtype(b: Context, a: Expr | NdArray) -> Value:
    return a.type.dtype


def _component(b: Context, val: Value, name: str) -> Expr | NdArray:
    value = _array_like(b, val)
    if isinstance(value, Expr):
        if value.type.kind == "c":
            return ops.apply(name, [value], value.type.real)
        kind = INT if value.type.weak and value.type.kind == "b" else value.type
        return ops.cast(value, kind) if name == "real" else ops.number(0, kind)
    if value.type.kind == "c":
        scale = 1 if value.storage.array.packed else 2
        strides = tuple(stride * scale for stride in value.strides)
        offset = value.type.real.size * (name == "imag")
        return rebind(b, value, value.shape, strides, value.type.real, offset)
    if name == "real":
        return value
    zeros: NdArray = b.call(np.zeros_like, value)
    return zeros.view(writeable=const(False))


@primitive(np.real, attribute("real"), samples=["z.real", "np.real(z[0])", "x.real"])
def real(b: Context, val: Value) -> Expr | NdArray:
    return _component(b, val, "real")


@primitive(np.imag, attribute("imag"), samples=["z.imag", "np.imag(z[0])", "x.imag"])
def imag(b: Context, val: Value) -> Expr | NdArray:
    return _component(b, val, "imag")

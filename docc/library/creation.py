"""Making arrays: empty, filled, copied, converted, or from nested sequences."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from docc.errors import CompileError
from docc.library import arrays
from docc.library.context import Context
from docc.library.conversions import (
    as_flag,
    as_ints,
    as_type,
    convert_for_store,
    in_64_bits,
    promote,
)
from docc.library.shapes import contiguity, is_contiguous, order_letter
from docc.library.table import lookup, method, primitive
from docc.library.values import (
    NdArray,
    RangeValue,
    Shape,
    Value,
    describe,
    items_of,
    python_type,
    shape_of,
)
from docc.sdfg import ops
from docc.sdfg.expr import ONE, TRUE, ZERO, Const, Expr, const
from docc.sdfg.types import FLOAT64, HANDLE, INT, INT64, INT_MAX, UINT64, ScalarType


def as_shape(b: Context, shape: Value) -> Shape:
    extents = as_ints(b, shape)
    for extent in extents:
        b.check(ops.less_equal(0, extent), ValueError, "negative dimensions are not allowed")
    return tuple(extents)


def as_order(b: Context, order: Value, rank: int, like: NdArray | None = None) -> list[int]:
    """The axes, slowest first, that an `order` argument asks for."""
    letter = order_letter(b, order, "C" if like is None else "K")
    if like is None and letter in ("A", "K"):
        b.fail(ValueError, "only 'C' or 'F' order is permitted")
    c_order = list(range(rank))
    if like is not None and letter == "K" and like.rank == rank:
        moving = like.moving_axes  # A broadcast axis has the smallest stride of all.
        return moving + [axis for axis in c_order if axis not in moving]
    if like is not None and letter == "A":
        fortran = is_contiguous(b, like, "F") and not is_contiguous(b, like, "C")
        letter = "F" if fortran else "C"
    return c_order[::-1] if letter == "F" else c_order


def check_placement(b: Context, device: Value, like: Value = None) -> None:
    """The keywords that choose a device or an array library can only choose NumPy's."""
    if device not in (None, "cpu"):
        b.fail(ValueError, 'the only device is "cpu"')
    if like is not None and not isinstance(like, NdArray):
        b.fail(TypeError, "`like` must be an array")


def check_cast(b: Context, source: ScalarType, target: ScalarType, casting: Value) -> None:
    rule = b.constant(casting, "casting")
    if rule == "same_value":
        raise CompileError("casting='same_value' is not supported", "Compare after the cast.")
    if rule not in ("no", "equiv", "safe", "same_kind", "unsafe"):
        b.fail(ValueError, "casting must be 'no', 'equiv', 'safe', 'same_kind' or 'unsafe'")
    if not np.can_cast(source.dtype, target.dtype, rule):
        b.fail(TypeError, f"cannot cast from {source.dtype} to {target.dtype} by the rule '{rule}'")


def operand(b: Context, value: Value) -> Expr | NdArray:
    """A scalar or an array; a sequence becomes an array."""
    if isinstance(value, NdArray) or (isinstance(value, Expr) and value.type is not HANDLE):
        return value
    if value is None:
        b.fail(TypeError, "unsupported operand type: 'NoneType'")
    return as_array(b, value)


def as_array(b: Context, value: Value, type: ScalarType | None = None) -> NdArray:
    """`np.asarray(value, type)`."""
    if isinstance(value, RangeValue):
        value = b.call(np.arange, value.start, value.stop, value.step)
    elif lookup(converter := method("__array__", python_type(value))):
        value = b.call(converter, value)
    if isinstance(value, NdArray):
        if type in (None, value.type):
            return value
        return arrays.copy(b, value, as_order(b, "K", value.rank, value), type)
    if value is None and b.supposes_none:  # It is most likely an array by the time it gets here.
        b.fail(CompileError, "None cannot be used as an array; test for it with `is None`")
    if items_of(value) is None and not isinstance(value, Expr):
        raise CompileError(
            f"{describe(value)} cannot be used as an array",
            "Use an array, a number, or a tuple or list of them.",
        )
    if isinstance(value, Expr) and type and not value.type.weak:
        value = ops.cast(value, type)  # Only inside a sequence is a NumPy scalar checked.
    leaves = list(_leaves(b, value, ()))
    if type is None:
        type = promote(*(_natural_type(leaf) for _, leaf in leaves)) if leaves else FLOAT64
    shape = _nested_shape(b, value)
    result = arrays.allocate(b, shape, type)
    for place, leaf in leaves:
        origin = (*map(const, place), *(ZERO,) * (len(shape) - len(place)))
        part = result.view(
            origin=origin, shape=shape[len(place) :], steps=result.steps[len(place) :]
        )
        arrays.assign(
            b, part, leaf if isinstance(leaf, NdArray) else convert_for_store(b, leaf, type)
        )
    return result


def as_index_array(b: Context, value: Value) -> NdArray:
    """As `as_array`, but an empty sequence holds integers."""
    return as_array(b, value, INT64 if items_of(value) in ([], ()) else None)


def _natural_type(leaf: Expr | NdArray) -> ScalarType:
    huge = isinstance(leaf, Const) and leaf.type is INT and leaf.value > INT_MAX
    return UINT64 if huge else leaf.type.strong


def _leaves(
    b: Context, value: Value, place: tuple[int, ...]
) -> Iterator[tuple[tuple[int, ...], Expr | NdArray]]:
    items = items_of(value)
    if items is None:
        yield place, operand(b, value)
    for position, item in enumerate(items or ()):
        yield from _leaves(b, item, (*place, position))


def _nested_shape(b: Context, value: Value) -> Shape:
    items = items_of(value)
    if items is None:
        return shape_of(operand(b, value))
    first, *others = [_nested_shape(b, item) for item in items] or [()]
    for other in others:
        same = [const(len(other) == len(first)), *map(ops.equal, first, other)]
        message = "setting an array element with a sequence: the items differ in shape"
        b.check(ops.all_of(same), ValueError, message)
    return (const(len(items)), *first)


def _new(
    zeroed: bool,
    b: Context,
    shape: Value,
    dtype: Value = None,
    order: Value = "C",
    *,
    device: Value = None,
    like: Value = None,
) -> NdArray:
    check_placement(b, device, like)
    extents = as_shape(b, shape)
    return arrays.allocate(b, extents, as_type(b, dtype), as_order(b, order, len(extents)), zeroed)


def _new_like(
    zeroed: bool,
    b: Context,
    a: Value,
    dtype: Value = None,
    order: Value = "K",
    subok: Value = True,
    shape: Value = None,
    *,
    device: Value = None,
) -> NdArray:
    check_placement(b, device)
    like = as_array(b, a)
    extents = like.shape if shape is None else as_shape(b, shape)
    type = like.type if dtype is None else as_type(b, dtype)
    return arrays.allocate(b, extents, type, as_order(b, order, len(extents), like), zeroed)


primitive(np.empty, samples=["np.empty((2, n), device='cpu').shape"])(partial(_new, False))
primitive(np.zeros, samples=["np.zeros(n, like=x)", "np.zeros((2, n), np.int8, 'F')"])(
    partial(_new, True)
)
primitive(np.empty_like, samples=["np.empty_like(m).shape"])(partial(_new_like, False))
primitive(np.zeros_like, samples=["np.zeros_like(m.T)", "np.zeros_like(k, float, shape=n)"])(
    partial(_new_like, True)
)


@primitive(np.ndarray, samples=["np.ndarray(n, int).dtype"])
def ndarray(b: Context, shape: Value, dtype: Value = None, *, order: Value = None) -> NdArray:
    return _new(False, b, shape, dtype, order)


def _filled(b: Context, result: NdArray, fill_value: Value) -> NdArray:
    value = operand(b, fill_value)
    if isinstance(value, Expr) and value.type is not INT:
        value = ops.cast(value, result.type)
    arrays.assign(b, result, value)
    return result


@primitive(np.full, samples=["np.full((2, n), 1.5)", "np.full(3, n, np.float32)"])
def full(
    b: Context,
    shape: Value,
    fill_value: Value,
    dtype: Value = None,
    order: Value = "C",
    *,
    device: Value = None,
    like: Value = None,
) -> NdArray:
    value = operand(b, fill_value)
    dtype = _natural_type(value).dtype if dtype is None else dtype
    return _filled(b, _new(False, b, shape, dtype, order, device=device, like=like), value)


@primitive(np.full_like, samples=["np.full_like(k, 2.7)"])
def full_like(
    b: Context,
    a: Value,
    fill_value: Value,
    dtype: Value = None,
    order: Value = "K",
    subok: Value = True,
    shape: Value = None,
    *,
    device: Value = None,
) -> NdArray:
    return _filled(b, _new_like(False, b, a, dtype, order, subok, shape, device=device), fill_value)


@primitive(np.ones, samples=["np.ones((n, 2), np.int32)"])
def ones(
    b: Context,
    shape: Value,
    dtype: Value = None,
    order: Value = "C",
    *,
    device: Value = None,
    like: Value = None,
) -> NdArray:
    return _filled(b, _new(False, b, shape, dtype, order, device=device, like=like), ONE)


@primitive(np.ones_like, samples=["np.ones_like(m)"])
def ones_like(
    b: Context,
    a: Value,
    dtype: Value = None,
    order: Value = "K",
    subok: Value = True,
    shape: Value = None,
    *,
    device: Value = None,
) -> NdArray:
    return full_like(b, a, ONE, dtype, order, subok, shape, device=device)


@primitive(
    np.array,
    samples=[
        "np.array([1, 2.5, n])",
        "np.array([x, x], order='F')",
        "np.array(m.T, int, subok=True, ndmin=3)",
        "np.array(range(n), copy=None)",
    ],
)
def array(
    b: Context,
    object: Value,
    dtype: Value = None,
    *,
    copy: Value = True,
    order: Value = "K",
    subok: Value = False,
    ndmin: Value = ZERO,
    like: Value = None,
) -> NdArray:
    check_placement(b, None, like)
    type = None if dtype is None else as_type(b, dtype)
    source = object if isinstance(object, NdArray) else as_array(b, object, type)
    is_new = isinstance(object, Expr) or items_of(object) is not None
    letter, wish = order_letter(b, order, "K"), b.constant(copy, "copy")

    def copied() -> NdArray:
        if wish is not None and not wish:
            b.fail(ValueError, "Unable to avoid copy while creating an array as requested.")
        return arrays.copy(b, source, as_order(b, letter, source.rank, source), type)

    must_copy = (wish is not None and bool(wish) != is_new) or type not in (None, source.type)
    suits = TRUE if letter in ("K", "A") else contiguity(b, source, letter)
    result: NdArray = copied() if must_copy else b.branch(suits, lambda: source, copied)
    missing = b.constant(ndmin, "ndmin") - result.rank
    if missing <= 0:
        return result
    steps = (result.no_step,) * missing + result.steps
    return result.view(shape=(ONE,) * missing + result.shape, steps=steps)


@primitive(
    np.asarray,
    np.asanyarray,
    samples=["np.asarray(m)", "np.asarray((1, 2), float)", "np.asarray(k[0] * 99, np.int8)"],
)
def asarray(
    b: Context,
    a: Value,
    dtype: Value = None,
    order: Value = None,
    *,
    device: Value = None,
    copy: Value = None,
    like: Value = None,
) -> NdArray:
    check_placement(b, device)
    return array(b, a, dtype, copy=copy, order=order, like=like)


def _contiguous(
    letter: str, b: Context, a: Value, dtype: Value = None, *, like: Value = None
) -> NdArray:
    return array(b, a, dtype, copy=None, order=letter, ndmin=ONE, like=like)


primitive(
    np.ascontiguousarray,
    samples=[
        "np.ascontiguousarray(m[:, :n])",
        "np.ascontiguousarray(m[:, : n + 2])",
        "np.ascontiguousarray(s, int)",
    ],
)(partial(_contiguous, "C"))
primitive(np.asfortranarray, samples=["np.asfortranarray(m)", "np.asfortranarray(m.T)"])(
    partial(_contiguous, "F")
)


@primitive(np.copy, samples=["np.copy(m.T)", "np.copy(m, order='F')"])
def copy_function(b: Context, a: Value, order: Value = "K", subok: Value = False) -> NdArray:
    return array(b, a, order=order)


@primitive(method("copy"), samples=["m.T.copy()", "x[0].copy()"])
def copy_method(b: Context, a: Expr | NdArray, order: Value = "C") -> Expr | NdArray:
    return a if isinstance(a, Expr) else array(b, a, order=order_letter(b, order, "C"))


@primitive(
    method("astype"),
    samples=["m.T.astype(np.float32)", "x[0].astype(int)", "j.astype(float, 'C', 'safe')"],
)
def astype(
    b: Context,
    a: Expr | NdArray,
    dtype: Value,
    order: Value = "K",
    casting: Value = "unsafe",
    subok: Value = True,
    copy: Value = True,
) -> Expr | NdArray:
    type = as_type(b, dtype)
    check_cast(b, a.type, type, casting)
    if isinstance(a, Expr):
        return ops.cast(in_64_bits(b, a), type)
    copies = as_flag(b, copy, "copy")
    if order_letter(b, order, "K") == "A" and not copies and type is a.type:
        dense = ops.any_of(contiguity(b, a, letter) for letter in "CF")
        result: NdArray = b.branch(dense, lambda: a, lambda: arrays.copy(b, a))
        return result
    return array(b, a, type.dtype, copy=copies or None, order=order)


@primitive(np.astype, samples=["np.astype(x, float, copy=False)"])
def astype_function(
    b: Context, x: Value, dtype: Value, /, *, copy: Value = True, device: Value = None
) -> Expr | NdArray:
    check_placement(b, device)
    if not isinstance(x, NdArray | Expr) or x.type.weak:
        b.fail(TypeError, "the input must be a NumPy array or scalar")
    return astype(b, x, dtype, copy=copy)


@primitive(method("fill"), samples=["(x.fill(2), x)"])
def fill(b: Context, a: NdArray, value: Value) -> None:
    arrays.assign(b, a, operand(b, value))

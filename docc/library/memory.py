"""An array as it lies in memory: sizes, strides, flags, other dtypes, and `.flat`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import as_strided

from docc.errors import CompileError
from docc.library import indexing
from docc.library.arrays import check_writeable, tabulate
from docc.library.context import Context
from docc.library.conversions import as_flag, as_int, as_ints, as_type
from docc.library.creation import as_array, as_index_array, as_shape
from docc.library.grids import check_within, unravelled
from docc.library.iterables import Items
from docc.library.selecting import put, take
from docc.library.shapes import contiguity, flatten, is_contiguous, ravel, rebind
from docc.library.slicing import checked_index, resolve_slice
from docc.library.table import attribute, method, primitive
from docc.library.values import NdArray, Shape, Value, shape_of
from docc.sdfg import ops
from docc.sdfg.expr import ZERO, Expr, const, product
from docc.sdfg.types import ScalarType


@primitive(attribute("itemsize"), samples=["j.itemsize", "z[0].itemsize"])
def itemsize(b: Context, a: Expr | NdArray) -> Expr:
    return const(a.type.size)


@primitive(attribute("nbytes"), samples=["t[1:].nbytes"])
def nbytes(b: Context, a: Expr | NdArray) -> Expr:
    return product(shape_of(a)) * a.type.size


def _byte_strides(array: NdArray) -> Shape:
    unit = 1 if array.storage.array.packed else array.type.size
    return tuple(stride * unit for stride in array.strides)


@primitive(attribute("strides"), samples=["t.strides", "m.T[::-2].strides", "z.real.strides"])
def strides(b: Context, a: Expr | NdArray) -> Shape:
    """NumPy leaves the stride of an axis of extent one open, and all those of an empty array."""
    return tuple(map(b.simplify, _byte_strides(a))) if isinstance(a, NdArray) else ()


@dataclass(frozen=True, eq=False)
class Flags:
    array: NdArray


_FLAGS: dict[str, Callable[[Context, NdArray], Expr]] = {
    "c_contiguous": lambda b, array: contiguity(b, array, "C"),
    "contiguous": lambda b, array: contiguity(b, array, "C"),
    "f_contiguous": lambda b, array: contiguity(b, array, "F"),
    "fortran": lambda b, array: contiguity(b, array, "F"),
    "writeable": lambda b, array: ops.truth(array.writeable),
}
_SHORT_FLAGS = {"C": "C_CONTIGUOUS", "F": "F_CONTIGUOUS", "W": "WRITEABLE"}


@primitive(
    attribute("flags"),
    samples=[
        "m.flags.c_contiguous",
        "m[:, :n].flags['C']",
        "m.T.flags.f_contiguous",
        "m.diagonal().flags['WRITEABLE']",
    ],
)
def flags(b: Context, a: Value) -> Flags:
    return Flags(a if isinstance(a, NdArray) else as_array(b, a).view(writeable=const(False)))


def _flag(name: str, b: Context, owner: Flags) -> Expr:
    return _FLAGS[name](b, owner.array)


for _name in _FLAGS:
    primitive(attribute(_name, Flags), samples=[f"m.T.flags.{_name}"])(partial(_flag, _name))


@primitive(method("__getitem__", Flags), samples=["m.flags['F']"])
def flag_by_key(b: Context, owner: Flags, key: Value) -> Expr:
    name = str(_SHORT_FLAGS.get(key, key))
    if not name.isupper() or name.lower() not in _FLAGS:
        raise CompileError(f"the flag {name!r} is not supported", "Test it in the caller.")
    return _flag(name.lower(), b, owner)


def _reinterpreted(b: Context, array: NdArray, type: ScalarType) -> NdArray:
    """The same bytes as elements of another size, which changes the last extent."""
    if not array.rank:
        b.fail(ValueError, "the dtype of a 0-d array can only change to one of the same size")
    *outer, last = _byte_strides(array)
    extent, old, new = array.shape[-1], array.type.size, type.size
    unmoving = [ops.equal(extent, 1), ops.equal(product(array.shape), 0)]
    b.check(
        ops.any_of([ops.equal(last, old), *unmoving]),
        ValueError,
        "the last axis must be contiguous",
    )
    message = "the size of the new dtype must divide the bytes of the last axis"
    b.check(ops.equal(ops.remainder(extent * old, new), 0), ValueError, message)
    shape = (*array.shape[:-1], ops.floor_divide(extent * old, new))
    steps = (*outer, const(new))
    aligned = type.dtype.alignment <= array.type.dtype.alignment
    if array.storage.array.packed or not aligned or not (new < old or is_contiguous(b, array, "C")):
        return rebind(b, array, shape, steps, type, packed=True)
    return rebind(b, array, shape, tuple(ops.floor_divide(step, new) for step in steps), type)


@primitive(
    method("view"),
    samples=[
        "m.view()",
        "m.T.view(np.int64)",
        "z.view(float)",
        "m[:, 1:].view(complex)",
        "spd.view(dtype=complex)",
        "j.view(np.uint8)",
        "f[1:].view(np.int64)",
        "f[0].view(np.uint32)",
    ],
)
def view(b: Context, a: Expr | NdArray, /, dtype: Value = None) -> Expr | NdArray:
    type = a.type if dtype is None or dtype is np.ndarray else as_type(b, dtype)
    if type is a.type:
        return a if isinstance(a, Expr) else a.view()
    if type.kind == "b":
        raise CompileError("a view of numbers as bools is not supported", "Use astype(bool).")
    array = as_array(b, a)
    if type.size != array.type.size:
        return _reinterpreted(b, array, type)
    if type.dtype.alignment > array.type.dtype.alignment:
        result = rebind(b, array, array.shape, _byte_strides(array), type, packed=True)
    else:
        result = rebind(b, array, array.shape, array.strides, type)
    return b.define(result.first) if isinstance(a, Expr) else result


@primitive(
    as_strided,
    samples=["np.lib.stride_tricks.as_strided(x, (n, 3), x.strides * 2, writeable=False)"],
)
def strided_view(
    b: Context,
    x: Value,
    shape: Value = None,
    strides: Value = None,
    subok: Value = False,
    writeable: Value = True,
) -> NdArray:
    if as_flag(b, writeable, "writeable"):
        raise CompileError("as_strided() is supported for reading only", "Pass writeable=False.")
    array = as_array(b, x)
    extents = array.shape if shape is None else as_shape(b, shape)
    if strides is not None:
        steps = tuple(as_ints(b, strides))
    else:  # The strides of a contiguous array follow its new shape.
        dense = [step * array.type.size for step in ops.dense_strides(extents, range(len(extents)))]
        steps = b.branch(
            contiguity(b, array, "C"), lambda: tuple(dense), lambda: _byte_strides(array)
        )
    if len(steps) != len(extents):
        b.fail(ValueError, "shape and strides differ in length")
    size = array.type.size
    whole = all(ops.remainder(step, size) is ZERO for step in steps)
    if whole and not array.storage.array.packed:
        result = rebind(b, array, extents, tuple(ops.floor_divide(step, size) for step in steps))
    else:
        result = rebind(b, array, extents, steps, packed=True)
    return result.view(writeable=const(False))


@dataclass(eq=False)
class Flat(Items):
    """`array.flat`."""

    array: NdArray = field(kw_only=True)


def _element(b: Context, array: NdArray, position: Expr) -> NdArray:
    """A 0-d view of the element at a flat position that is in bounds."""
    if array.rank > 1 and is_contiguous(b, array, "C"):
        array = ravel(b, array)
    return array.view(origin=array.at(unravelled(position, array.shape)).args, shape=(), steps=())


@primitive(
    attribute("flat"),
    samples=[
        "m.flat[n]",
        "m.T.flat[-2]",
        "tuple(np.eye(2).flat)",
    ],
)
def flat(b: Context, a: Value) -> Flat:
    array = as_array(b, a).view()
    return Flat(
        product(array.shape), lambda at: b.define(_element(b, array, at).first), array=array
    )


@primitive(method("__len__", Flat), samples=["len(m.flat)"])
def flat_length(b: Context, owner: Flat) -> Expr:
    return b.simplify(owner.length)


@primitive(method("copy", Flat), samples=["m.T.flat.copy()"])
def flat_copy(b: Context, owner: Flat) -> NdArray:
    return flatten(b, owner.array)


@primitive(method("__array__", Flat), samples=["np.sum(m.flat)"])
def flat_array(b: Context, owner: Flat) -> NdArray:
    return ravel(b, owner.array)


def _flat_positions(b: Context, size: Expr, key: Value) -> Expr | NdArray:
    """The checked positions that an index of `.flat` names."""
    if isinstance(key, tuple):
        if len(key) != 1:
            b.fail(IndexError, "a flat iterator takes one index")
        [key] = key
    if key is Ellipsis or isinstance(key, slice):
        start, step, length = resolve_slice(b, slice(None) if key is Ellipsis else key, size)
        return tabulate(b, (length,), lambda at: start + at[0] * step)
    if isinstance(key, Expr):
        message = "index {} is out of bounds for size {}"
        return checked_index(b, as_int(b, key, IndexError), size, message)
    positions = as_index_array(b, key)
    if positions.type.is_integer:
        check_within(b, positions, -size, size, IndexError)
        return positions
    if positions.type.kind != "b" or positions.rank != 1:
        b.fail(IndexError, "a flat index must hold integers, or be a 1-d mask")
    indexing.check_mask_extent(b, 0, size, positions.shape[0])
    return indexing.coordinates(b, positions)[0]


@primitive(method("__getitem__", Flat), samples=["m.T.flat[::n]", "t.flat[k]", "x.flat[p]"])
def read_flat(b: Context, owner: Flat, key: Value) -> Value:
    positions = _flat_positions(b, owner.length, key)
    if isinstance(positions, Expr):
        return owner.item(positions)
    return take(b, owner.array, positions)


@primitive(method("__setitem__", Flat), samples=["(operator.setitem(m.T.flat, k, y), m)"])
def write_flat(b: Context, owner: Flat, key: Value, value: Value) -> None:
    check_writeable(b, owner.array)
    positions = _flat_positions(b, owner.length, key)
    if isinstance(positions, NdArray):
        put(b, owner.array, positions, value, "wrap")
    else:
        indexing.write(b, _element(b, owner.array, positions), (), value)

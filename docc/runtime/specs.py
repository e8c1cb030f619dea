"""What a library is specialised on, for each kind of value that it can be given.

A spec's label is the user's way to spell the value: `x`, `grid.dt`, `pair[0]`.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

#: In the order of `docc_dtype` in the C interface.
DTYPE_NAMES = (
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "float32", "float64", "complex64", "complex128"),
)
DTYPES = {np.dtype(name): name for name in DTYPE_NAMES}
PYTHON_SCALARS = {bool: "pybool", int: "int", float: "float", complex: "complex"}
MAX_RANK = 32

#: The key of a group's first member, where that is a handle for the container itself.
ITSELF = ...

#: No gaps; a fastest axis of unit stride; any strides; misaligned, with strides in bytes.
LAYOUTS = ("dense", "rows", "strided", "packed")


class ArraySpec(NamedTuple):
    label: str
    python_type: type
    dtype: str
    #: For each axis, whether its extent is one.
    ones: tuple[bool, ...]
    layout: str
    order: tuple[int, ...]
    #: Its extents, where they are built in.
    shape: tuple[int, ...] | None = None


class ScalarSpec(NamedTuple):
    label: str
    python_type: type
    #: The name of its type in the SDFG.
    type: str
    #: For an int that is specialised on its sign, whether it is negative.
    negative: bool | None = None


class HandleSpec(NamedTuple):
    """An object, such as a random generator, that only host calls look into."""

    label: str
    python_type: type


class ConstantSpec(NamedTuple):
    label: str
    value: Any


class GroupSpec(NamedTuple):
    """A tuple or list, by position; a dict, by key; or an object, by attribute."""

    label: str
    python_type: type
    keys: tuple[Any, ...]
    members: tuple["Spec", ...]
    #: The attributes that an object must not gain: they would hide methods, or change `hasattr`.
    inherited: tuple[str, ...] = ()
    #: Whether it is a list that is only appended to, so that its items are left out.
    is_opaque: bool = False

    @property
    def is_by_address(self) -> bool:
        return self.keys[:1] == (ITSELF,)


class RepeatSpec(NamedTuple):
    """A container that is passed by address, and has been met before under another label."""

    label: str
    python_type: type
    #: Its place among the containers that are passed by address.
    number: int


class RefusedSpec(NamedTuple):
    """A value that compiled code cannot use. That is an error only where it tries to."""

    label: str
    python_type: type
    reason: str


Spec = ArraySpec | ScalarSpec | HandleSpec | ConstantSpec | GroupSpec | RepeatSpec | RefusedSpec


def walk_specs(spec: Spec) -> Iterator[Spec]:
    yield spec
    if isinstance(spec, GroupSpec):
        for member in spec.members:
            yield from walk_specs(member)


def array_spec(
    label: str, array: np.ndarray[Any, Any], static_shape: bool = False
) -> ArraySpec | RefusedSpec:
    """Classify an array. `layout_matches` in the bridge must agree with this."""
    if reason := _array_refusal(array):
        return RefusedSpec(label, type(array), reason)
    shape, strides, size = array.shape, array.strides, array.itemsize
    ones = tuple(extent == 1 for extent in shape)
    moving = [axis for axis in range(array.ndim) if not ones[axis]]
    layout = "dense"
    if array.size:
        if all(strides[axis] for axis in moving):
            moving.sort(key=lambda axis: -abs(strides[axis]))
        step = size
        for axis in reversed(moving):
            if strides[axis] != step:
                layout = "rows" if strides[moving[-1]] == size else "strided"
            step *= shape[axis]
        if not array.flags.aligned or any(strides[axis] % size for axis in moving):
            layout = "packed"
    order = (*(axis for axis in range(array.ndim) if ones[axis]), *moving)
    built_in = shape if static_shape else None
    return ArraySpec(label, type(array), DTYPES[array.dtype], ones, layout, order, built_in)


def _array_refusal(array: np.ndarray[Any, Any]) -> str:
    if type(array) not in (np.ndarray, np.memmap):
        return (
            f"is a {type(array).__name__}, whose own rules docc does not follow; "
            "pass a plain array, such as np.asarray(...) of it"
        )
    if not array.dtype.isnative:
        return "has swapped byte order; convert it with .astype(array.dtype.newbyteorder('='))"
    if array.dtype not in DTYPES:
        return f"has dtype {array.dtype}; docc takes bool, integer, float and complex arrays"
    if array.ndim > MAX_RANK:
        return f"has {array.ndim} dimensions; docc takes up to {MAX_RANK}"
    return ""


def summary(spec: Spec) -> str:
    """The type of a value as a user thinks of it, without layout and sizes."""
    match spec:
        case ArraySpec():
            return f"a {len(spec.ones)}-d {spec.dtype} array"
        case ConstantSpec():
            return f"a value of type {type(spec.value).__name__}"
        case GroupSpec():
            return f"{spec.python_type.__name__}({', '.join(map(summary, spec.members))})"
    return f"a value of type {spec.python_type.__name__}"

"""Reading and making DLPack capsules for memory that NumPy cannot reach."""

import ctypes
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

#: DLPack's numbers for kinds of device.
CUDA, ROCM, CUDA_MANAGED = 2, 10, 13
_READ_ONLY, _IS_COPY = 1, 2
_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}
_VERSIONED = b"dltensor_versioned"

_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device_type", c_int32),
        ("device", c_int32),
        ("rank", c_int32),
        ("kind", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("manager", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


class Described(NamedTuple):
    address: int
    shape: tuple[int, ...]
    #: In bytes. None stands for C's order.
    strides: tuple[int, ...] | None
    dtype: np.dtype[Any]
    #: None where the exporter is too old to say.
    writeable: bool | None


def _opened(capsule: object) -> tuple[_Tensor, int | None]:
    """The tensor, and its flags if it has any."""
    name = _name(capsule)
    if name == b"dltensor":
        return _Tensor.from_address(_pointer(capsule, name)), None
    versioned = _Versioned.from_address(_pointer(capsule, _VERSIONED))
    if versioned.major != 1:
        raise BufferError(f"it has DLPack version {versioned.major}")
    return versioned.tensor, versioned.flags


def read(capsule: object) -> Described:
    """The capsule stays unconsumed, so the memory lives as long as it does."""
    tensor, flags = _opened(capsule)
    if flags and flags & _IS_COPY:
        raise BufferError("it exports a copy")
    if tensor.kind not in _KINDS or tensor.lanes != 1 or tensor.bits % 8:
        raise BufferError("NumPy has no dtype for its elements")
    dtype = np.dtype(f"{_KINDS[tensor.kind]}{tensor.bits // 8}")
    steps = tensor.strides[: tensor.rank] if tensor.strides else None
    return Described(
        tensor.data + tensor.byte_offset,
        tuple(tensor.shape[axis] for axis in range(tensor.rank)),
        None if steps is None else tuple(step * dtype.itemsize for step in steps),
        dtype,
        None if flags is None else not flags & _READ_ONLY,
    )


def export(
    keeper: object,
    interface: dict[str, Any],
    device: tuple[int, int],
    max_version: tuple[int, int] | None,
) -> object:
    """NumPy makes the capsule and manages its life, without reading an element."""
    holder = SimpleNamespace(__array_interface__=interface, keeper=keeper)
    capsule = np.asarray(holder).__dlpack__(max_version=max_version)
    tensor, _ = _opened(capsule)
    tensor.device_type, tensor.device = device
    return capsule

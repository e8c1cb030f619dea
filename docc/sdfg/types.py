"""The types of scalars and of arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

INT_MIN = -(2**63)
INT_MAX = 2**63 - 1
#: No array is longer than this along one axis, so sums of extents cannot overflow.
MAX_EXTENT = 2**56


@dataclass(frozen=True, eq=False)
class ScalarType:
    """A NumPy dtype, or a Python scalar type, which is weak in the sense of NEP 50."""

    name: str
    dtype: np.dtype[Any]
    weak: bool = False

    def __repr__(self) -> str:
        return self.name

    @cached_property
    def kind(self) -> str:
        return self.dtype.kind

    @property
    def size(self) -> int:
        return self.dtype.itemsize

    @cached_property
    def is_integer(self) -> bool:
        return self.kind in "iu"

    @property
    def strong(self) -> "ScalarType":
        return scalar_type(self.dtype)

    @property
    def real(self) -> "ScalarType":
        """The type of the real part."""
        if self.kind != "c":
            return self
        return FLOAT if self.weak else TYPES[f"float{self.size * 4}"]

    @cached_property
    def limits(self) -> tuple[float, float]:
        if self.kind == "b":
            return 0, 1
        if self.kind == "u":
            return 0, 2 ** (8 * self.size) - 1
        if self.kind == "i":
            return -(2 ** (8 * self.size - 1)), 2 ** (8 * self.size - 1) - 1
        return -np.inf, np.inf


_NUMPY_NAMES = [
    "bool",
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *("float16", "float32", "float64", "complex64", "complex128"),
]
TYPES = {name: ScalarType(name, np.dtype(name)) for name in _NUMPY_NAMES}
_BY_DTYPE = {scalar.dtype: scalar for scalar in TYPES.values()}

BOOL, INT64, UINT64 = TYPES["bool"], TYPES["int64"], TYPES["uint64"]
FLOAT16, FLOAT32, FLOAT64 = TYPES["float16"], TYPES["float32"], TYPES["float64"]
COMPLEX64, COMPLEX128 = TYPES["complex64"], TYPES["complex128"]

PY_BOOL = ScalarType("pybool", BOOL.dtype, weak=True)
#: Python's int. A check precedes whatever could overflow, so it obeys the algebra of integers.
INT = ScalarType("int", INT64.dtype, weak=True)
FLOAT = ScalarType("float", FLOAT64.dtype, weak=True)
COMPLEX = ScalarType("complex", COMPLEX128.dtype, weak=True)
#: A Python object that compiled code only hands on to host calls.
HANDLE = ScalarType("handle", np.dtype(object), weak=True)
TYPES.update({scalar.name: scalar for scalar in (PY_BOOL, INT, FLOAT, COMPLEX, HANDLE)})

PYTHON_TYPES: dict[type, ScalarType] = {bool: PY_BOOL, int: INT, float: FLOAT, complex: COMPLEX}


def scalar_type(dtype: np.dtype[Any]) -> ScalarType:
    """The strong type for a dtype; KeyError where docc has none."""
    return _BY_DTYPE[dtype]


@dataclass(frozen=True)
class Array:
    """A named container. Its extents and strides stand where it is defined: in a parameter, an
    `Allocate`, a `Bind` or the result of a `Call`."""

    name: str
    type: ScalarType
    #: The axes, from the one that moves slowest in memory to the fastest.
    order: tuple[int, ...]
    #: Whether the fastest axis is known to have a stride of one element.
    unit_stride: bool = True
    #: Whether elements may be misaligned; strides then count bytes instead of elements.
    packed: bool = False

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return self.name

    @property
    def rank(self) -> int:
        return len(self.order)

    @property
    def unit_axis(self) -> int | None:
        return self.order[-1] if self.unit_stride and self.order else None

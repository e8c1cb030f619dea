"""The values in a kernel, and the types that each chip computes in."""

from __future__ import annotations

from dataclasses import dataclass

from docc.codegen.spelling import type_name
from docc.options import Options
from docc.sdfg.types import BOOL, FLOAT16, FLOAT32, FLOAT64, INT64, TYPES, ScalarType
from docc.targets.ascend.chips import A5, Family

INT32, UINT8 = TYPES["int32"], TYPES["uint8"]
#: Types that are loaded, converted and compared, but in which nothing is computed.
SHORT_INTEGERS = (TYPES["int8"], UINT8, TYPES["int16"])
_HELD = (BOOL, FLOAT16, FLOAT32, INT32, INT64, *SHORT_INTEGERS)
_NO_FLOAT64 = "it computes in float64, which the device lacks"


class UnsupportedError(Exception):
    """Says why some code cannot be a kernel."""

    def advice(self, options: Options) -> str:
        """The reason, and what the user can do about it."""
        if str(self) != _NO_FLOAT64:
            return str(self)
        if options.precision == "float32":
            return f"{self}, and it could not be narrowed"
        return f'{self} (precision="float32" narrows it)'


@dataclass(frozen=True)
class Scalar:
    """A C++ expression for the scalar unit, which holds a float16 as a float."""

    text: str
    type: ScalarType
    #: Whether it is a float32 that float16 holds exactly.
    fits_half: bool = False

    @property
    def operand(self) -> str:
        """With the type of the elements that it is combined with."""
        return f"half({self.text})" if self.type is FLOAT16 else self.text


@dataclass(eq=False)
class Tile:
    """Elements in the Unified Buffer. Truth values are a mask, with one bit for each."""

    type: ScalarType
    #: Its tensor. An intermediate result gets one only when its segment is printed.
    name: str = ""
    #: The float16 tile of which it is the conversion.
    narrow: Tile | None = None


Value = Scalar | Tile


def element_name(type: ScalarType) -> str:
    """The C++ type of a tensor's elements."""
    return {FLOAT16: "half", BOOL: "uint8_t"}.get(type.strong) or type_name(type)


def scalar_name(type: ScalarType) -> str:
    return "float" if type is FLOAT16 else type_name(type)


def held(type: ScalarType) -> ScalarType:
    """The strong type, if a kernel can hold it at all."""
    if type.dtype == FLOAT64.dtype:
        raise UnsupportedError(_NO_FLOAT64)
    if type.kind == "O" or type.strong not in _HELD:
        raise UnsupportedError(f"the device has no arithmetic on {type}")
    return type.strong


def in_tiles(type: ScalarType, family: Family) -> ScalarType:
    """The strong type, if the chip's vector unit can hold it."""
    if held(type) is INT64 and family is not A5:
        raise UnsupportedError("it computes in int64, for which only A5 has vector instructions")
    return type.strong

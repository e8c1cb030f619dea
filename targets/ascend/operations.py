"""Lowers operations on whole tiles to vector instructions, and those on scalars to C++."""

from __future__ import annotations

from collections.abc import Sequence

from docc.codegen.statements import Statements
from docc.sdfg.types import BOOL, FLOAT16, FLOAT32, INT64, ScalarType
from docc.targets.ascend.chips import A5
from docc.targets.ascend.segments import Buffers, Instruction, Segment
from docc.targets.ascend.values import (
    INT32,
    SHORT_INTEGERS,
    UINT8,
    Scalar,
    Tile,
    UnsupportedError,
    Value,
    element_name,
    in_tiles,
    scalar_name,
)

#: Each also has a form with a scalar operand, whose name ends in "s".
COMMUTATIVE = {"add": "Add", "multiply": "Mul", "minimum": "Min", "maximum": "Max"}
_BITWISE = {"and": "And", "bitwise_and": "And", "or": "Or", "bitwise_or": "Or"}
_BITWISE |= {"not": "Not", "invert": "Not"}
_OF_FLOATS = {"exp": "Exp", "log": "Ln", "sqrt": "Sqrt", "absolute": "Abs", "divide": "Div"}
_ROUNDINGS = {"floor": "FLOOR", "ceil": "CEIL", "trunc": "TRUNC", "rint": "RINT"}
_LIBRARY = {
    **{name: name.title() for name in ("cosh", "erf", "power")},
    **{f"{name}_in_range": name.title() for name in ("sin", "cos", "tan", "sinh")},
    **{f"arc{name}_in_range": f"A{name}" for name in ("sin", "cos", "sinh", "cosh")},
    "arctan": "Atan",
}
_SHIFTS = {"left_shift_in_range": "ShiftLeft", "right_shift_in_range": "ShiftRight"}
#: The mode, and that for the operands in the other order.
_MODES = {
    "less": ("LT", "GT"),
    "less_equal": ("LE", "GE"),
    "equal": ("EQ", "EQ"),
    "not_equal": ("NE", "NE"),
}
_INFIX = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "and": "&&", "or": "||"}
_INFIX |= {"less": "<", "less_equal": "<=", "equal": "==", "not_equal": "!="}
_INFIX |= {"bitwise_and": "&", "bitwise_or": "|", "right_shift_in_range": ">>"}


def _missing(name: str, type: ScalarType) -> UnsupportedError:
    name = name.rpartition(":")[2].removesuffix("_in_range")
    return UnsupportedError(f"the device has no {name} of {type}")


def on_scalars(name: str, args: Sequence[Scalar], type: ScalarType) -> Scalar | None:
    """An operation on the scalar unit, if it has one."""
    texts = [arg.text for arg in args]
    if name in _INFIX:
        text = f"({f' {_INFIX[name]} '.join(texts)})"
    elif name == "select":
        text = "({} ? {} : {})".format(*texts)
    elif name == "left_shift_in_range":
        text = f"{scalar_name(type)}(uint64_t({texts[0]}) << {texts[1]})"
    elif name in ("not", "invert"):
        text = f"{'!' if type is BOOL else '~'}{texts[0]}"
    elif name in ("minimum", "maximum", "absolute") or (
        name in ("floor_divide", "remainder") and type.kind == "i"
    ):
        text = f"npu::{name}<{scalar_name(type)}>({', '.join(texts)})"
    else:
        return None
    if type is FLOAT16 and name in _INFIX:
        text = f"npu::rounded_to_half{text}"
    return Scalar(f"{scalar_name(type)}({text})" if type in SHORT_INTEGERS else text, type)


def converted_scalar(value: Scalar, type: ScalarType) -> Scalar:
    if value.type is type or (value.type, type) == (FLOAT16, FLOAT32):
        return Scalar(value.text, type, value.type is FLOAT16 or value.fits_half)
    text = value.text
    if value.type.kind in "ub" and type.kind == "f":
        text = f"int32_t({text})"  # The device's compiler has no cast from unsigned to float.
    if value.type.kind != "f" or type.kind != "f":
        text = f"{scalar_name(type)}({text})"
    return Scalar(f"npu::rounded_to_half({text})" if type is FLOAT16 else text, type)


class Operations:
    """Adds instructions to a segment. They cover `count` elements."""

    def __init__(self, out: Statements, buffers: Buffers, count: str = "count") -> None:
        self.segment, self.count, self.family = Segment(out, buffers), count, buffers.family
        self.position = out.position
        self._filled: dict[Scalar, Tile] = {}

    def emit(self, template: str, type: ScalarType, *sources: Tile, in_place: bool = False) -> Tile:
        target, spare = Tile(in_tiles(type, self.family)), ", spare, " in template
        step = Instruction(template, target, sources, self.position, in_place, spare)
        self.segment.instructions.append(step)
        return target

    def call(self, function: str, type: ScalarType, *operands: Value | str) -> Tile:
        """An instruction of the usual form: the target, the operands and the count."""
        sources = [operand for operand in operands if isinstance(operand, Tile)]
        places = iter(range(1, len(sources) + 1))
        texts = [
            f"{{{next(places)}}}" if isinstance(x, Tile) else x if isinstance(x, str) else x.operand
            for x in operands
        ]
        template = f"{function}({', '.join(['{0}', *texts, self.count])})"
        in_place = function.removesuffix("s") in (*COMMUTATIVE.values(), "Sub", "Div")
        return self.emit(template, type, *sources, in_place=in_place)

    def tile(self, value: Value) -> Tile:
        if isinstance(value, Tile):
            return value
        if value not in self._filled:
            if value.type is BOOL:
                word = f"uint16_t({value.text} ? 0xffff : 0)"
                made = self.emit(f"Duplicate(npu::as<uint16_t>({{0}}), {word}, padded / 16)", BOOL)
            elif value.type in SHORT_INTEGERS:
                raise _missing("fill", value.type)
            else:
                made = self.call("Duplicate", value.type, value)
            self._filled[value] = made
        return self._filled[value]

    def apply(self, name: str, args: Sequence[Value], type: ScalarType) -> Tile:
        if name in _MODES:
            return self.compare(name, *args)
        if type in SHORT_INTEGERS:
            raise _missing(name, type)
        if name == "select":
            return self.select(*args)
        if name in _BITWISE:
            return self.bitwise(_BITWISE[name], args, type)
        if type is not BOOL and name in (*COMMUTATIVE, "subtract"):
            return self.arithmetic(name, args[0], args[1], type)
        if name in _SHIFTS and isinstance(bits := args[1], Scalar):
            return self.call(_SHIFTS[name], type, args[0], f"{element_name(type)}({bits.text})")
        if name == "copysign":
            sign = self.bitwise("And", [args[1], Scalar("-0.0f", type)], type)
            return self.bitwise("Or", [self.apply("absolute", args[:1], type), sign], type)
        if type is FLOAT32:
            tiles = [self.tile(arg) for arg in args]
            if name in _OF_FLOATS:
                return self.call(_OF_FLOATS[name], type, *tiles)
            if name in _ROUNDINGS:
                return self.call("Cast", type, *tiles, f"RoundMode::CAST_{_ROUNDINGS[name]}")
            if name in _LIBRARY:
                return self.call(_LIBRARY[name], type, *tiles, "spare")
        raise _missing(name, type)

    def arithmetic(self, name: str, a: Value, b: Value, type: ScalarType) -> Tile:
        if name == "subtract":
            if isinstance(b, Scalar):
                return self.arithmetic("add", a, Scalar(f"-({b.text})", type), type)
            if isinstance(a, Tile):
                return self.call("Sub", type, a, b)
            negated = self.call("Muls", type, b, f"{element_name(type)}(-1)")
            return self.arithmetic("add", negated, a, type)
        a, b = (b, a) if isinstance(a, Scalar) else (a, b)
        return self.call(COMMUTATIVE[name] + "s" * isinstance(b, Scalar), type, self.tile(a), b)

    def bitwise(self, function: str, args: Sequence[Value], type: ScalarType) -> Tile:
        tiles = [self.tile(arg) for arg in args]
        operands = ", ".join(f"npu::as<uint16_t>({{{place}}})" for place in range(len(tiles) + 1))
        words = "padded / 16" if type is BOOL else f"{self.count} * {type.size // 2}"
        return self.emit(f"{function}({operands}, {words})", type, *tiles)

    def compare(self, name: str, a: Value, b: Value) -> Tile:
        if a.type in SHORT_INTEGERS:
            a, b = self.converted(a, FLOAT32), self.converted(b, FLOAT32)
        if a.type is INT32 and self.family is not A5 and name != "equal":  # It has only that.
            if name == "less_equal":
                return self.compare("equal", self.arithmetic("minimum", a, b, INT32), a)
            opposite = self.compare("less_equal" if name == "less" else "equal", b, a)
            return self.bitwise("Not", [opposite], BOOL)
        mode = f"CMPMODE::{_MODES[name][isinstance(a, Scalar)]}"
        a, b = (b, a) if isinstance(a, Scalar) else (a, b)
        if isinstance(b, Scalar):
            template = f"Compares({{0}}, {{1}}, {b.operand}, {mode}, padded)"
            return self.emit(template, BOOL, self.tile(a))
        return self.emit(f"Compare({{0}}, {{1}}, {{2}}, {mode}, padded)", BOOL, self.tile(a), b)

    def select(self, condition: Value, then: Value, otherwise: Value) -> Tile:
        mask, type = self.tile(condition), then.type
        if isinstance(otherwise, Scalar) and type.kind == "f":
            mode = "SELMODE::VSEL_TENSOR_SCALAR_MODE"
            return self.call("Select", type, mask, self.tile(then), otherwise, mode)
        form = "npu::as<float>({%d})" if type is INT32 and self.family is not A5 else "{%d}"
        operands = f"{form % 0}, {{1}}, {form % 2}, {form % 3}"
        template = f"Select({operands}, SELMODE::VSEL_TENSOR_TENSOR_MODE, {self.count})"
        return self.emit(template, type, mask, self.tile(then), self.tile(otherwise))

    def converted(self, value: Value, type: ScalarType) -> Value:
        """What becomes an integer must be within its range."""
        source = value.type
        if source is type:
            return value
        if isinstance(value, Scalar):
            return converted_scalar(value, type)
        if source is BOOL:
            one, zero = (Scalar(f"{scalar_name(type)}({n})", type) for n in (1, 0))
            return self.select(value, one, zero)
        if (source, type) == (INT64, INT32):  # The instruction saturates, where NumPy wraps.
            raise _missing("conversion to int32", source)
        if type in SHORT_INTEGERS:
            if type.size == 1:  # Float16 holds all their values.
                value = self.converted(value, FLOAT16)
            mode = "RINT" if type.size == 1 else "NONE"
            return self.call("Cast", type, value, f"RoundMode::CAST_{mode}")
        if source.size == 1:
            step, mode = FLOAT16, "NONE"
        elif source.size == 2:
            step, mode = FLOAT32, "NONE"
        elif source is FLOAT32:
            step, mode = type, "RINT" if type is FLOAT16 else "TRUNC"
        else:
            step, mode = (INT64, "NONE") if type is INT64 else (FLOAT32, "RINT")
        made = self.call("Cast", step, value, f"RoundMode::CAST_{mode}")
        made.narrow = value if source is FLOAT16 else None
        return self.converted(made, type)

    def from_bytes(self, stored: Tile) -> Tile:
        return self.compare("not_equal", self.converted(stored, FLOAT16), Scalar("0.0f", FLOAT16))

    def to_bytes(self, truth: Value) -> Tile:
        halves = self.tile(self.converted(truth, FLOAT16))
        return self.call("Cast", UINT8, halves, "RoundMode::CAST_RINT")

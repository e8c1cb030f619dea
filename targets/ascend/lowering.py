"""Lowers the expressions in a kernel.

What is the same for the whole launch is computed by the host, in its own types, and passed in.
What is the same for a whole tile goes to the scalar unit, and the rest to the vector unit.
"""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING

from docc.codegen.expressions import literal
from docc.sdfg import ops
from docc.sdfg.effects import Name, names_in
from docc.sdfg.expr import Affine, Const, Expr, Load, Op, Var, is_op, split_linear
from docc.sdfg.types import BOOL, FLOAT16, FLOAT32, INT, INT64, PY_BOOL, ScalarType
from docc.targets.ascend import formulas
from docc.targets.ascend.operations import COMMUTATIVE, Operations, converted_scalar, on_scalars
from docc.targets.ascend.values import (
    INT32,
    SHORT_INTEGERS,
    Scalar,
    Tile,
    UnsupportedError,
    Value,
    element_name,
    held,
    scalar_name,
)

if TYPE_CHECKING:
    from docc.targets.ascend.kernel_printer import Kernel

_CHAINED = ("and", "or", "multiply")
#: A longer scalar expression gets a name, as it may be used several times.
_LONGEST_SCALAR = 80
#: Float32 holds every integer up to twice this, which no position in a tile times a slope reaches.
_FAR, _STEEPEST = 1 << 23, 512
#: The position of each element in its tile.
LANES = {type: Var(f"<lane {type}>", type) for type in (FLOAT32, INT32, INT64)}
#: The value of a sweep's index at the start of the tile.
FIRST = Var("<first>", INT)


def constant(value: Const) -> Scalar:
    type = held(value.type)
    if type.kind != "f":
        return Scalar(literal(value), type)
    number = value.value
    if math.isfinite(number):
        text = literal(ops.number(number, FLOAT32))
    else:
        text = "npu::not_a_number" if math.isnan(number) else f"{'-' * (number < 0)}npu::infinity"
    return Scalar(text, type, ops.number(number, FLOAT16).value == number)


class Lowering:
    """The values of one segment."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.out = kernel, kernel.out
        self.vector = Operations(kernel.out, kernel.buffers)
        self.known: dict[Expr, Value] = {}

    def forget(self, name: Name) -> None:
        """The variable or array has changed."""
        self.known = {e: value for e, value in self.known.items() if name not in names_in(e)}

    def scalar(self, expr: Expr, purpose: str = "a subscript") -> Scalar:
        value = self.value(expr)
        if isinstance(value, Tile):
            raise UnsupportedError(f"{purpose} differs from one element to the next")
        return value

    def text(self, expr: Expr, purpose: str = "a subscript") -> str:
        """For a place that needs no parentheses, and gives an int its type."""
        if isinstance(expr, Const) and expr.type is INT and abs(expr.value) < 2**31:
            return str(expr.value)
        text = self.scalar(expr, purpose).text
        return text[1:-1] if text[0] == "(" else text

    def value(self, expr: Expr) -> Value:
        if expr not in self.known:
            found = self._value(expr)
            if isinstance(found, Scalar) and len(found.text) > _LONGEST_SCALAR:
                found = self.named(found, "value")
            self.known[expr] = found
        return self.known[expr]

    def named(self, value: Scalar, hint: str) -> Scalar:
        name = self.out.names.fresh(hint)
        self.out.line(f"const {scalar_name(value.type)} {name} = {value.text};")
        return Scalar(name, value.type, value.fits_half)

    def _value(self, expr: Expr) -> Value:
        kernel = self.kernel
        if isinstance(expr, Const):
            return constant(expr)
        if expr in LANES.values():
            return self.vector.call("CreateVecIndex", expr.type, f"{element_name(expr.type)}(0)")
        is_polynomial = expr.type is INT and (isinstance(expr, Affine) or is_op(expr, "multiply"))
        if kernel.host_knows(expr) and not is_polynomial:
            return kernel.parameter(expr)
        if isinstance(expr, Load):
            return kernel.memory.load(expr)
        if (stepping := self._stepping(expr)) is not None:
            return self.value(stepping)
        if isinstance(expr, Var):
            return kernel.variable(expr)
        if isinstance(expr, Affine):
            return self._sum(expr)
        assert isinstance(expr, Op)
        return self._operation(expr)

    def _stepping(self, expr: Expr) -> Expr | None:
        """A use of the sweep's index, in terms of the positions in the tile. That spares A2 and
        A3 the int64 which they lack."""
        index = self.kernel.index
        if index is None or index not in expr.variables:
            return None

        def line(value: Expr, type: ScalarType) -> tuple[Expr, Expr] | None:
            slope, rest = split_linear(value, index) or (None, value)
            if not isinstance(slope, Const) or abs(slope.value) > _STEEPEST:
                return None
            if not self.kernel.is_uniform(rest):
                return None
            lanes: Expr = LANES[type]
            if slope.value != 1:
                lanes = Op("multiply", [lanes, ops.number(slope.value, type)], type)
            return lanes, rest + slope * FIRST

        if expr is index:
            return Op("add", [LANES[INT64], FIRST], INT64)
        if not isinstance(expr, Op) or expr.args[0].type is not INT:
            return None
        if expr.name in ops.COMPARISONS:
            if found := line(expr.args[0] - expr.args[1], FLOAT32):
                bound = ops.cast(ops.minimum(ops.maximum(-found[1], -_FAR), _FAR), FLOAT32)
                return Op(expr.name, [found[0], bound], PY_BOOL)
        elif expr.name == "cast" and expr.type in (FLOAT32, INT32):
            if found := line(expr.args[0], expr.type):
                return Op("add", [found[0], ops.cast(found[1], expr.type)], expr.type)
        return None

    def _sum(self, expr: Affine) -> Value:
        terms = [self.value(atom) for atom in expr.args]
        texts = [term.text for term in terms if isinstance(term, Scalar)]
        if len(texts) == len(terms) and all(
            abs(number) < 2**63 for number in (*expr.coefficients, expr.offset)
        ):
            return Scalar(f"({expr.spell(texts)})", INT64)
        total: Expr = Const(expr.offset, INT)
        for atom, factor in zip(expr.args, expr.coefficients, strict=True):
            term = atom if factor == 1 else Op("multiply", [atom, Const(factor, INT)], INT64)
            total = term if total is Const(0, INT) else Op("add", [total, term], INT64)
        return self.value(total)

    def _operation(self, expr: Op) -> Value:
        name, type = expr.name, held(expr.type)
        if name == "cast":
            return self._cast(expr.args[0], type)
        if name in ops.COMPARISONS and (shorter := self._in_int32(expr)) is not None:
            return self.value(shorter)
        if name not in ("select", *ops.COMPARISONS) and expr.args[0].type is FLOAT16:
            wide = [Op("cast", [arg], FLOAT32) for arg in expr.args]
            result = Op(name, wide, FLOAT32 if type is FLOAT16 else type)
            return self.value(ops.cast(result, type))
        # The scalar unit divides integers, and a subscript reads better that way.
        divides = name in ("floor_divide", "remainder") and type.kind == "i"
        is_plain = divides and self.kernel.is_uniform(expr)
        if not is_plain and (formula := formulas.expanded(expr)) is not None:
            return self.value(formula)
        args = [self.value(arg) for arg in expr.args]
        if name in _CHAINED:
            args.sort(key=lambda arg: isinstance(arg, Tile))
            return functools.reduce(lambda a, b: self.apply(name, [a, b], type), args)
        return self.apply(name, args, type)

    def _in_int32(self, comparison: Op) -> Expr | None:
        """A comparison of elements with one wider integer, without the int64 that A2 and A3 lack.
        All elements compare with an integer beyond their range as zero does."""
        is_uniform = self.kernel.is_uniform
        for order in (1, -1):
            elements, bound = comparison.args[::order]
            if (
                bound.type.strong is INT64
                and is_uniform(bound)
                and not is_uniform(elements)
                and is_op(elements, "cast")
                and elements.args[0].type in (INT32, *SHORT_INTEGERS)
            ):
                short = ops.cast(bound, INT32)
                within = [ops.cast(elements.args[0], INT32), short][::order]
                beyond = [ops.number(0, bound.type), bound][::order]
                return ops.select(
                    ops.equal(ops.cast(short, bound.type), bound),
                    *(ops.compare(comparison.name, *pair) for pair in (within, beyond)),
                )
        return None

    def apply(self, name: str, args: list[Value], type: ScalarType) -> Value:
        scalars = [arg for arg in args if isinstance(arg, Scalar)]
        if len(scalars) < len(args):
            return self.vector.apply(name, args, type)
        if found := on_scalars(name, scalars, type):
            return found
        # The scalar unit has no library, so the vector unit computes one element.
        single = Operations(self.out, self.kernel.buffers, "1")
        result = single.apply(name, args, type)
        single.segment.keep({self.kernel.single: result})
        single.segment.print()
        return self.named(Scalar(f"npu::first({self.kernel.single.name})", type), name)

    def _cast(self, operand: Expr, type: ScalarType) -> Value:
        if is_op(operand, "select") and operand.type.size == 8:  # as in np.where(mask, 1.0, 0.0)
            arms = (ops.cast(arm, type) for arm in operand.args[1:])
            return self.value(ops.select(operand.args[0], *arms))
        source = held(operand.type)
        if type is BOOL and source is not BOOL:
            return self.value(Op("not_equal", [operand, ops.number(0, operand.type)], PY_BOOL))
        if type in SHORT_INTEGERS and source is not type:
            operand = formulas.wrapped(ops.cast(operand, INT32), type)
        elif source.kind == "f" and type in (INT32, INT64):
            operand = formulas.within_integers(ops.cast(operand, FLOAT32), 8 * type.size)
        if type is FLOAT16 and source is FLOAT32 and (native := self._in_half(operand)):
            return native
        return self.vector.converted(self.value(operand), type)

    def _in_half(self, expr: Expr) -> Tile | None:
        """NumPy computes float16 in float32, and rounds. For these operations, the float16
        instruction gives the same bits."""
        if not isinstance(expr, Op) or expr.name not in (*COMMUTATIVE, "subtract"):
            return None
        halves: list[Value] = []
        for value in map(self.value, expr.args):
            if isinstance(value, Tile) and value.narrow:
                halves.append(value.narrow)
            elif isinstance(value, Scalar) and value.fits_half:
                halves.append(Scalar(value.text, FLOAT16))
        if len(halves) != len(expr.args) or all(isinstance(x, Scalar) for x in halves):
            return None
        return self.vector.apply(expr.name, halves, FLOAT16)

    def combined(self, combine: str, total: Scalar, term: Scalar) -> Scalar:
        found = on_scalars(combine, [total, converted_scalar(term, total.type)], total.type)
        if found is None:
            raise UnsupportedError(f"the device has no reduction by {combine}")
        return found

"""Expressions in C++."""

import math

from docc.codegen.layout import Layouts
from docc.codegen.spelling import Identifiers, type_name
from docc.sdfg.expr import ONE, ZERO, Affine, Const, Expr, Load, Op, Var, factors_of
from docc.sdfg.types import BOOL, FLOAT16, FLOAT32, HANDLE, INT, INT_MIN, UINT64, ScalarType

#: How tightly an expression binds. Bitwise operators are always put in parentheses.
_ATOM, _PREFIX, _PRODUCT, _SUM, _COMPARISON, _AND, _OR, _LOOSE = range(8)
_INFIX = {
    **{
        "multiply": ("*", _PRODUCT),
        "divide": ("/", _PRODUCT),
        "add": ("+", _SUM),
        "subtract": ("-", _SUM),
    },
    **{"less": ("<", _COMPARISON), "less_equal": ("<=", _COMPARISON)},
    **{
        "equal": ("==", _COMPARISON),
        "not_equal": ("!=", _COMPARISON),
        "and": ("&&", _AND),
        "or": ("||", _OR),
    },
    **{"bitwise_and": ("&", _LOOSE), "bitwise_or": ("|", _LOOSE), "bitwise_xor": ("^", _LOOSE)},
}
_PREFIXES = {"negative": "-", "invert": "~", "not": "!"}
Text = tuple[str, int]


def _real_literal(value: float, type: ScalarType) -> str:
    if math.isfinite(value):
        return f"{type.dtype.type(value)!s}f" if type is FLOAT32 else repr(value)
    name = f"{'-' * (math.copysign(1, value) < 0)}docc::{'nan' if math.isnan(value) else 'inf'}"
    return f"float({name})" if type is FLOAT32 else name


def literal(constant: Const) -> str:
    """A literal of exactly the constant's type."""
    value, type = constant.value, constant.type
    if type is HANDLE:
        return "nullptr"
    if type.kind == "b":
        return "true" if value else "false"
    if type.kind == "c":
        parts = (_real_literal(part, type.real) for part in (value.real, value.imag))
        return f"{type_name(type)}({', '.join(parts)})"
    if type.kind == "f":
        return (
            f"docc::half({_real_literal(value, type)})"
            if type is FLOAT16
            else _real_literal(value, type)
        )
    if type is INT:  # Sums are exact modulo 2 ** 64, so a constant in one may wrap.
        value = (value - INT_MIN) % 2**64 + INT_MIN
    return (
        "INT64_MIN" if value == INT_MIN else f"{type_name(type)}({value}{'u' * (type is UINT64)})"
    )


class Expressions:
    def __init__(self, names: Identifiers, layouts: Layouts) -> None:
        self.names = names
        self.layouts = layouts

    def __call__(self, expr: Expr) -> str:
        """An expression whose place gives it its type, so that a small int can be bare."""
        return self._bare(expr)[0]

    def exact(self, expr: Expr) -> str:
        """An expression of exactly its type, for overloads and templates."""
        return self._text(expr)[0]

    def comparand(self, expr: Expr) -> str:
        return self._operand(expr, _SUM)

    def conjunct(self, expr: Expr) -> str:
        return self._operand(expr, _AND)

    def _bare(self, expr: Expr) -> Text:
        if isinstance(expr, Const) and expr.type is INT and abs(expr.value) < 2**31:
            return str(expr.value), _PREFIX if expr.value < 0 else _ATOM
        return self._text(expr)

    def _operand(self, expr: Expr, loosest: int) -> str:
        text, binding = self._bare(expr)
        return text if binding <= loosest else f"({text})"

    def offset(self, load: Load) -> str:
        parts = []
        for axis in load.array.order:
            subscript, stride = load.args[axis], self.layouts.strides[load.array][axis]
            if isinstance(subscript, Const) and isinstance(stride, Const):
                subscript, stride = subscript * stride, ONE
            if subscript is not ZERO and stride is not ZERO:
                scaled = [subscript, stride] if stride is not ONE else [subscript]
                parts.append(
                    " * ".join(self._operand(e, _PRODUCT if scaled[1:] else _SUM) for e in scaled)
                )
        return " + ".join(parts) or "0"

    def place(self, target: Var | Load) -> str:
        """What can be assigned."""
        if isinstance(target, Var):
            return self.names.of(target)
        array = target.array
        return f"{self.names.of(array)}[{self.offset(target)}]" + ".value" * array.packed

    def address(self, load: Load) -> str:
        offset = self.offset(load)
        is_pointer = offset == "0" and not load.array.packed
        return self.names.of(load.array) + ("" if is_pointer else f" + ({offset})")

    def _text(self, expr: Expr) -> Text:
        match expr:
            case Const():
                text = literal(expr)
                return text, _PREFIX if text[0] == "-" else _ATOM
            case Var():
                return self.names.of(expr), _ATOM
            case Load():
                is_flag = expr.type.kind == "b" and not expr.array.packed
                return f"docc::is_set({self.place(expr)})" if is_flag else self.place(expr), _ATOM
            case Affine():
                return self._sum(expr), _SUM
        assert isinstance(expr, Op)
        return self._operation(expr)

    def _sum(self, expr: Affine) -> str:
        if all(abs(number) < 2**63 for number in (*expr.coefficients, expr.offset)):
            return expr.spell(
                self._operand(atom, _PRODUCT if factors_of(atom)[1:] else _ATOM)
                for atom in expr.args
            )
        terms = zip(expr.coefficients, expr.args, strict=True)
        parts = [f"{literal(Const(n, INT))} * {self._operand(atom, _ATOM)}" for n, atom in terms]
        return " + ".join([*parts, literal(Const(expr.offset, INT))])

    def _operation(self, expr: Op) -> Text:
        name, args, type = expr.name, expr.args, expr.type
        if name == "cast":
            return self._cast(args[0], type)
        if name in ("real", "imag") and isinstance(args[0], Load | Var):
            return f"{self(args[0])}.{name[:2]}", _ATOM
        if name == "select":
            choices = [f"({t})" if b > _SUM else t for t, b in map(self._text, args[1:])]
            return f"{self._operand(args[0], _OR)} ? {choices[0]} : {choices[1]}", _LOOSE
        if name in _INFIX:
            symbol, binding = _INFIX[name]
            first = {_COMPARISON: _SUM, _LOOSE: _PREFIX, _OR: _COMPARISON}.get(binding, binding)
            others = [self._operand(arg, min(first, binding - 1)) for arg in args[1:]]
            text = f" {symbol} ".join([self._operand(args[0], first), *others])
        elif name in _PREFIXES:
            text, binding = _PREFIXES[name] + self._operand(args[0], _ATOM), _PREFIX
        elif (
            name in ("floor_divide", "remainder")
            and type is INT
            and args[0].range[0] >= 0 < args[1].range[0]
        ):
            symbol = "/" if name == "floor_divide" else "%"
            # Always in parentheses: products are regrouped freely, and `a * b / c` is not this.
            left, right = self._operand(args[0], _PRODUCT), self._operand(args[1], _PREFIX)
            if isinstance(args[1], Const) and symbol == "%" and args[1].value.bit_count() == 1:
                symbol, right = "&", str(args[1].value - 1)  # C++ does not know the sign
            return f"({left} {symbol} {right})", _ATOM
        else:
            return f"docc::{name}({', '.join(map(self.exact, args))})", _ATOM
        # C++ computes in int what NumPy computes in narrower types.
        widened = (
            type.kind != "f"
            and type.size < 4
            and binding not in (_COMPARISON, _AND, _OR)
            and name != "not"
        )
        return (
            (f"{type_name(type)}({text})", _ATOM) if widened or type is FLOAT16 else (text, binding)
        )

    def _cast(self, value: Expr, type: ScalarType) -> Text:
        source, target = value.type, type_name(type)
        if source.dtype == type.dtype:
            return self._text(value)
        text = self.exact(value)
        if source.kind == "c" and type.kind != "c":
            if type.dtype == BOOL.dtype:
                return f"{self._operand(value, _SUM)} != {type_name(source)}(0, 0)", _COMPARISON
            text, source = f"docc::real({text})", source.real
        if source is FLOAT16:
            text = f"float({text})"
        if type.kind == "c" and source.kind != "c":
            return f"{target}({text}, 0)", _ATOM
        if source.kind == "f" and type.is_integer and type is not INT:
            return f"docc::truncate<{target}>({text})", _ATOM
        return (f"docc::half(double({text}))" if type is FLOAT16 else f"{target}({text})"), _ATOM

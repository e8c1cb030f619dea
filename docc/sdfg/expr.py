"""The one expression language, for indices, bounds, conditions and tasklet bodies.

    expr ::= Const | Var | Load(array, expr...) | Affine(offset + coefficient * expr...)
           | Op(name, expr...)

Expressions are interned, so `is` is structural equality. Python ints are kept as polynomials in
a canonical form, which `+`, `-` and `*` maintain. `docc.sdfg.ops` builds everything else.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from operator import attrgetter
from typing import Any, Self, cast

import numpy as np

from docc.sdfg.memo import lazy, recent
from docc.sdfg.ranges import Range, operation_range
from docc.sdfg.types import INT, PY_BOOL, PYTHON_TYPES, Array, ScalarType, scalar_type

_interned: weakref.WeakValueDictionary[tuple[Any, ...], Any] = weakref.WeakValueDictionary()


class Expr:
    type: ScalarType
    args: tuple[Expr, ...] = ()

    @classmethod
    def _intern(cls, identity: tuple[Any, ...], **fields: Any) -> Self:
        found: Any = _interned.get(identity)
        if found is None:
            made = object.__new__(cls)
            made.__dict__.update(fields)
            found = _interned.setdefault(identity, made)
        return cast(Self, found)

    @lazy
    def variables(self) -> frozenset[Var]:
        return frozenset().union(*[arg.variables for arg in self.args])

    @lazy
    def loads(self) -> tuple[Load, ...]:
        """Every distinct load, those inside subscripts first."""
        return tuple(dict.fromkeys(load for arg in self.args for load in arg.loads))

    @lazy
    def size(self) -> int:
        """The number of nodes, counted as a tree."""
        return 1 + sum(arg.size for arg in self.args)

    @lazy
    def range(self) -> Range:
        """Bounds that hold wherever the expression is evaluated."""
        return self.type.limits

    @lazy
    def sort_key(self) -> str:
        return repr(self)

    @lazy
    def _terms(self) -> tuple[Mapping[Expr, int], int]:
        if isinstance(self, Affine):
            return dict(zip(self.args, self.coefficients, strict=True)), self.offset
        if self.type is not INT:
            raise TypeError(f"index algebra on {self!r} of type {self.type}")
        return ({}, self.value) if isinstance(self, Const) else ({self: 1}, 0)

    def walk(self) -> Iterator[Expr]:
        """Every distinct subexpression, operands before their users."""
        seen: dict[Expr, None] = {}
        _collect(self, seen)
        return iter(seen)

    def __bool__(self) -> bool:
        raise TypeError(f"the truth of {self!r} is not known at compile time")

    @recent
    def __add__(self, other: Expr | int) -> Expr:
        return linear([(self, 1), (index(other), 1)])

    @recent
    def __sub__(self, other: Expr | int) -> Expr:
        return linear([(self, 1), (index(other), -1)])

    def __rsub__(self, other: int) -> Expr:
        return linear([(self, -1)], other)

    @recent
    def __neg__(self) -> Expr:
        return linear([(self, -1)])

    @recent
    def __mul__(self, other: Expr | int) -> Expr:
        if isinstance(other, int):
            return linear([(self, other)])
        (left, left_offset), (right, right_offset) = terms_of(self), terms_of(other)
        parts = [(atom, factor * right_offset) for atom, factor in left.items()]
        parts += [(atom, factor * left_offset) for atom, factor in right.items()]
        parts += [(_monomial(a, b), m * n) for a, m in left.items() for b, n in right.items()]
        return linear(parts, left_offset * right_offset)

    __radd__ = __add__
    __rmul__ = __mul__


def _collect(expr: Expr, seen: dict[Expr, None]) -> None:
    for arg in expr.args:
        if arg not in seen:
            _collect(arg, seen)
    seen[expr] = None


class Const(Expr):
    """A number, held as the Python scalar that has its exact value."""

    value: Any

    def __new__(cls, value: Any, type: ScalarType) -> Self:
        # repr tells -0.0 from 0.0 and makes NaN equal to itself.
        key = value if value.__class__ is int else repr(value)
        return cls._intern((cls, key, type), value=value, type=type)

    @lazy
    def range(self) -> Range:
        return (self.value, self.value) if self.type.kind in "biu" else self.type.limits

    @property
    def scalar(self) -> Any:
        """The value as the Python or NumPy scalar that it stands for."""
        return self.value if self.type.weak else self.type.dtype.type(self.value)

    def __repr__(self) -> str:
        return repr(self.value) if self.type.weak else f"{self.type}({self.value!r})"


class Var(Expr):
    """A scalar variable. Every value that it ever takes lies in its range."""

    name: str

    def __new__(cls, name: str, type: ScalarType, range: Range | None = None) -> Self:
        low, high = type.limits
        bounds = (low, high) if range is None else (max(range[0], low), min(range[1], high))
        return cls._intern((cls, name, type, bounds), name=name, type=type, range=bounds)

    @lazy
    def variables(self) -> frozenset[Var]:
        return frozenset([self])

    def __repr__(self) -> str:
        return self.name


class Load(Expr):
    """One element of an array. Its subscripts are in bounds wherever it is evaluated."""

    array: Array

    def __new__(cls, array: Array, subscripts: Iterable[Expr]) -> Self:
        args = tuple(subscripts)
        return cls._intern((cls, array, args), array=array, args=args, type=array.type)

    @lazy
    def loads(self) -> tuple[Load, ...]:
        return (*dict.fromkeys(load for arg in self.args for load in arg.loads), self)

    def __repr__(self) -> str:
        return f"{self.array}[{', '.join(map(repr, self.args))}]"


class Op(Expr):
    """An operation, named after its NumPy ufunc where it has one. `select`, `and` and `or`
    evaluate only the operands that they need. No operation traps or raises."""

    name: str

    def __new__(cls, name: str, args: Iterable[Expr], type: ScalarType) -> Self:
        operands = tuple(args)
        return cls._intern((cls, name, operands, type), name=name, args=operands, type=type)

    @lazy
    def range(self) -> Range:
        return operation_range(self.name, [arg.range for arg in self.args], self.type)

    def __repr__(self) -> str:
        if self.name in INFIX:
            return "(" + f" {INFIX[self.name]} ".join(map(repr, self.args)) + ")"
        name = self.type.name if self.name == "cast" else self.name
        return f"{name}({', '.join(map(repr, self.args))})"


class Affine(Expr):
    """A sum of multiples of Python ints. Build it with `linear`."""

    coefficients: tuple[int, ...]
    offset: int

    def __new__(cls, atoms: tuple[Expr, ...], coefficients: tuple[int, ...], offset: int) -> Self:
        identity = (cls, atoms, coefficients, offset)
        return cls._intern(identity, args=atoms, coefficients=coefficients, offset=offset, type=INT)

    @lazy
    def range(self) -> Range:
        return sum_range(*self._terms)

    def spell(self, atoms: Iterable[str]) -> str:
        """The sum in infix form, given the text of each atom."""
        terms = sorted(zip(atoms, self.coefficients, strict=True), key=lambda term: term[1] < 0)
        parts = [(n, atom if abs(n) == 1 else f"{abs(n)} * {atom}") for atom, n in terms]
        if self.offset:
            leads = self.offset > 0 > parts[0][0]
            parts.insert(0 if leads else len(parts), (self.offset, str(abs(self.offset))))
        text = " ".join(f"{'-' if sign < 0 else '+'} {part}" for sign, part in parts)
        return text[2:] if text[0] == "+" else f"-{text[2:]}"

    def __repr__(self) -> str:
        return f"({self.spell(map(repr, self.args))})"


INFIX = {
    **{"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "and": "and", "or": "or"},
    **{"less": "<", "less_equal": "<=", "equal": "==", "not_equal": "!="},
    **{"bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"},
}


def const(value: Any) -> Const:
    """The constant for a Python or NumPy scalar."""
    if isinstance(value, np.generic):
        return Const(value.item(), scalar_type(value.dtype))
    return Const(value, PYTHON_TYPES[type(value)])


ZERO, ONE = Const(0, INT), Const(1, INT)
TRUE, FALSE = Const(True, PY_BOOL), Const(False, PY_BOOL)


@recent
def index(value: Expr | int) -> Expr:
    return value if isinstance(value, Expr) else Const(value, INT)


#: The coefficient of each atom of a Python int, and the constant term.
terms_of: Callable[[Expr], tuple[Mapping[Expr, int], int]] = attrgetter("_terms")
_sort_key = attrgetter("sort_key")


def sum_range(terms: Mapping[Expr, int], offset: int) -> Range:
    low: float = offset
    high: float = offset
    for atom, factor in terms.items():
        least, most = atom.range
        low += factor * (least if factor > 0 else most)
        high += factor * (most if factor > 0 else least)
    return low, high


def has_huge_numbers(expr: Expr) -> bool:
    """Such a sum is best kept in a variable: substituting it again and again, as a run of
    `n = n * 3 + 1` does, would grow its numbers without end."""
    numbers = (*expr.coefficients, expr.offset) if isinstance(expr, Affine) else ()
    return any(number.bit_length() > 64 for number in numbers)


def linear(parts: Iterable[tuple[Expr, int]], offset: int = 0) -> Expr:
    """The canonical form of `offset + sum(part * factor)`."""
    total: dict[Expr, int] = {}
    for part, factor in parts:
        terms, constant = terms_of(part)
        offset += factor * constant
        for atom, coefficient in terms.items():
            total[atom] = total.get(atom, 0) + factor * coefficient
    atoms = sorted(filter(total.get, total), key=_sort_key)
    if not atoms:
        return index(offset)
    if len(atoms) == 1 and total[atoms[0]] == 1 and not offset:
        return atoms[0]
    return Affine(tuple(atoms), tuple([total[atom] for atom in atoms]), offset)


def factors_of(atom: Expr) -> tuple[Expr, ...]:
    return atom.args if isinstance(atom, Op) and atom.name == "multiply" else (atom,)


def _monomial(left: Expr, right: Expr) -> Expr:
    factors = sorted(factors_of(left) + factors_of(right), key=_sort_key)
    return Op("multiply", factors, INT)


def product(factors: Iterable[Expr]) -> Expr:
    start: Expr = ONE
    return math.prod(factors, start=start)


@recent
def split_linear(expr: Expr, variable: Var) -> tuple[Expr, Expr] | None:
    """`(slope, rest)` with `expr == slope * variable + rest`, or None where it is not linear."""
    slope: Expr = ZERO
    for atom, coefficient in terms_of(expr)[0].items():
        if variable in atom.variables:
            others = [factor for factor in factors_of(atom) if factor is not variable]
            if len(others) != len(factors_of(atom)) - 1:
                return None
            slope += product(others) * coefficient
    return None if variable in slope.variables else (slope, expr - slope * variable)


def is_op(expr: Expr, *names: str) -> bool:
    return isinstance(expr, Op) and expr.name in names

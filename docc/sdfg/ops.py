"""Constructors that simplify as they build, and substitution, which goes through them.

Only rewrites that keep every bit of the result belong here.
"""

import math
import operator
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from docc.sdfg.expr import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Affine,
    Const,
    Expr,
    Load,
    Op,
    Var,
    const,
    index,
    is_op,
    linear,
    product,
    terms_of,
)
from docc.sdfg.memo import recent
from docc.sdfg.ranges import within
from docc.sdfg.types import INT, PY_BOOL, ScalarType

COMPARISONS = ("less", "less_equal", "equal", "not_equal")


def number(value: complex, type: ScalarType) -> Const:
    """A Python number as a constant of the given type, converted as `astype` does."""
    if type is INT and isinstance(value, int):
        return Const(int(value), INT)
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return Const(np.array(value).astype(type.dtype).item(), type)


def cast(value: Expr, type: ScalarType) -> Expr:
    if value.type is type:
        return value
    if isinstance(value, Const):
        return number(value.value, type)
    if is_op(value, "cast") and _holds_exactly(value.type, value.args[0]):
        return cast(value.args[0], type)
    if type is PY_BOOL and value.type.kind == "b" and is_op(value, "select"):
        condition, then, otherwise = value.args  # Facts can be learnt from `0 <= j < n`.
        return select(condition, cast(then, type), cast(otherwise, type))
    return Op("cast", [value], type)


def _holds_exactly(type: ScalarType, value: Expr) -> bool:
    if type.is_integer and value.type.kind in "biu":
        return within(value.range, type.limits)
    return type.kind == value.type.kind and type.size >= value.type.size


def truth(value: Expr) -> Expr:
    """`bool(value)`."""
    if value.type.kind == "b":
        return cast(value, PY_BOOL)
    return compare("not_equal", value, number(0, value.type))


@recent
def compare(name: str, left: Expr | int, right: Expr | int) -> Expr:
    """One of `COMPARISONS`, between operands of one type."""
    a, b = index(left), index(right)
    if a.type.kind in "biu":
        if a.type is INT:
            low, high = (b - a).range
        else:
            low, high = b.range[0] - a.range[1], b.range[1] - a.range[0]
        same, apart = low == high == 0, low > 0 or high < 0
        always, never = {
            "less": (low > 0, high <= 0),
            "less_equal": (low >= 0, high < 0),
            "equal": (same, apart),
            "not_equal": (apart, same),
        }[name]
        if always or never:
            return const(always)
    elif isinstance(a, Const) and isinstance(b, Const):
        with np.errstate(all="ignore"):
            return const(bool(getattr(np, name)(a.scalar, b.scalar)))
    return Op(name, [a, b], PY_BOOL)


def less(left: Expr | int, right: Expr | int) -> Expr:
    return compare("less", left, right)


def less_equal(left: Expr | int, right: Expr | int) -> Expr:
    return compare("less_equal", left, right)


def equal(left: Expr | int, right: Expr | int) -> Expr:
    return compare("equal", left, right)


def not_equal(left: Expr | int, right: Expr | int) -> Expr:
    return compare("not_equal", left, right)


@recent
def negate(condition: Expr) -> Expr:
    if isinstance(condition, Const):
        return const(not condition.value)
    if isinstance(condition, Op):
        name, args = condition.name, condition.args
        if name == "not":
            return args[0]
        if name in ("and", "or"):
            return (any_of if name == "and" else all_of)(map(negate, args))
        if name in ("equal", "not_equal"):
            return compare("not_equal" if name == "equal" else "equal", *args)
        if name in COMPARISONS and args[0].type.kind in "biu":  # NaN fails both orders
            return compare("less" if name == "less_equal" else "less_equal", args[1], args[0])
    return Op("not", [condition], PY_BOOL)


def _connective(name: str, conditions: Iterable[Expr], neutral: Const, decisive: Const) -> Expr:
    kept: dict[Expr, None] = {}
    for condition in conditions:
        if condition is decisive:
            return decisive
        if condition is not neutral:
            kept.update(dict.fromkeys(condition.args if is_op(condition, name) else [condition]))
    return Op(name, kept, PY_BOOL) if len(kept) > 1 else next(iter(kept), neutral)


def all_of(conditions: Iterable[Expr]) -> Expr:
    return _connective("and", conditions, TRUE, FALSE)


def any_of(conditions: Iterable[Expr]) -> Expr:
    return _connective("or", conditions, FALSE, TRUE)


def conjuncts(condition: Expr) -> tuple[Expr, ...]:
    if condition is TRUE:
        return ()
    return condition.args if is_op(condition, "and") else (condition,)


def select(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    if isinstance(condition, Const):
        return then if condition.value else otherwise
    if then is otherwise:
        return then
    if otherwise is FALSE or otherwise is condition:
        return all_of([condition, then])
    if then is TRUE or then is condition:
        return any_of([condition, otherwise])
    return Op("select", [condition, then, otherwise], then.type)


def minimum(left: Expr | int, right: Expr | int) -> Expr:
    return _extreme("minimum", index(left), index(right))


def maximum(left: Expr | int, right: Expr | int) -> Expr:
    return _extreme("maximum", index(left), index(right))


@recent
def _extreme(name: str, a: Expr, b: Expr) -> Expr:
    if a.type is INT:
        for small, large in ((a, b), (b, a)):
            if less_equal(small, large) is TRUE:
                return small if name == "minimum" else large
    return Op(name, [a, b], a.type)


@recent
def floor_divide(left: Expr | int, right: Expr | int) -> Expr:
    """`left // right` on Python ints; zero for a divisor of zero."""
    a, b = index(left), index(right)
    if isinstance(b, Const) and b.value:
        terms, offset = terms_of(a)
        if all(factor % b.value == 0 for factor in terms.values()):
            return linear([(atom, n // b.value) for atom, n in terms.items()], offset // b.value)
        if within(a.range, (0, b.value - 1)):
            return ZERO
    return Op("floor_divide", [a, b], INT)


def ceil_divide(left: Expr, right: Expr | int) -> Expr:
    """The quotient rounded up, for a positive divisor."""
    return floor_divide(left + right - 1, right)


def remainder(left: Expr | int, right: Expr | int) -> Expr:
    a, b = index(left), index(right)
    if isinstance(b, Const) and b.value:
        quotient = floor_divide(a, b)
        if quotient is not Op("floor_divide", [a, b], INT):
            return a - quotient * b
    return Op("remainder", [a, b], INT)


_INDEX_RULES: dict[str, Callable[..., Expr]] = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "negative": lambda a: -a,
    "multiply": lambda *factors: product(factors),
    "floor_divide": floor_divide,
    "remainder": remainder,
    "minimum": minimum,
    "maximum": maximum,
}
#: Operations whose NumPy result does not depend on a maths library.
_FOLDED = frozenset(
    ["add", "subtract", "multiply", "divide", "negative", "absolute", "minimum", "maximum"]
    + ["bitwise_and", "bitwise_or", "bitwise_xor", "invert", "sqrt", "floor", "ceil"]
)


def apply(name: str, args: Sequence[Expr], type: ScalarType) -> Expr:
    """Any operation, by name."""
    if name == "cast":
        return cast(args[0], type)
    if name in COMPARISONS:
        return compare(name, *args)
    if name == "select":
        return select(*args)
    if name == "not":
        return negate(args[0])
    if name in ("and", "or"):
        return all_of(args) if name == "and" else any_of(args)
    if type is INT and name in _INDEX_RULES:
        return _INDEX_RULES[name](*args)
    if name in _FOLDED and all(isinstance(arg, Const) for arg in args):
        operands = [np.array(arg.value, arg.type.dtype) for arg in args if isinstance(arg, Const)]
        with np.errstate(all="ignore"):
            return number(getattr(np, name)(*operands).item(), type)
    return Op(name, args, type)


def rebuild(expr: Expr, args: Sequence[Expr]) -> Expr:
    """The same operation on other operands."""
    if all(map(operator.is_, args, expr.args)):
        return expr
    if isinstance(expr, Affine):
        return linear(zip(args, expr.coefficients, strict=True), expr.offset)
    if isinstance(expr, Load):
        return Load(expr.array, args)
    assert isinstance(expr, Op)
    return apply(expr.name, args, expr.type)


def transform(
    expr: Expr, rule: Callable[[Expr], Expr], done: dict[Expr, Expr] | None = None
) -> Expr:
    """Apply `rule` to every subexpression, operands first. `done` keeps the results, and may be
    shared by calls with one rule."""
    done = {} if done is None else done
    if expr not in done:
        args = [transform(arg, rule, done) for arg in expr.args]
        done[expr] = rule(rebuild(expr, args) if args else expr)
    return done[expr]


def substitute(expr: Expr, values: Mapping[Var, Expr]) -> Expr:
    """Replace variables, all at once."""
    return _substituted(expr, values, {})


def _substituted(expr: Expr, values: Mapping[Var, Expr], done: dict[Expr, Expr]) -> Expr:
    if isinstance(expr, Var):
        return values.get(expr, expr)
    if values.keys().isdisjoint(expr.variables):
        return expr
    if expr not in done:
        done[expr] = rebuild(expr, [_substituted(arg, values, done) for arg in expr.args])
    return done[expr]


def replace_parts(expr: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """Replace whole subexpressions, the outermost first."""
    done = dict(values)

    def visit(part: Expr) -> Expr:
        if part not in done:
            done[part] = rebuild(part, [visit(arg) for arg in part.args])
        return done[part]

    return visit(expr)


def identity_of(combine: str, type: ScalarType) -> Const:
    """The value that a reduction by `combine` may start from, any number of times."""
    low, high = type.limits
    if combine == "add" and type.kind in "fc":
        return number(complex(-0.0, -0.0) if type.kind == "c" else -0.0, type)
    if combine in ("minimum", "maximum") and type.kind == "c":
        bound = high if combine == "minimum" else low
        return number(complex(bound, bound), type)
    if combine == "bitwise_and":
        return number(-1, type)
    values = {"multiply": 1, "minimum": high, "maximum": low, "fmin": math.nan, "fmax": math.nan}
    return number(values.get(combine, 0), type)


def dense_strides(shape: Sequence[Expr], order: Sequence[int]) -> tuple[Expr, ...]:
    """The strides, in elements, of an array with no gaps and its axes in the given order."""
    strides: list[Expr] = [ONE] * len(shape)
    step: Expr = ONE
    for axis in reversed(order):
        strides[axis] = step
        step = step * shape[axis]
    return tuple(strides)

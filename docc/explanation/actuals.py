"""What the arguments of one call decide: which version runs, and how large things are."""

import contextlib
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from docc.analysis.aliasing import Aliasing
from docc.analysis.obstacles import Words
from docc.analysis.scopes import definition_counts
from docc.runtime.leaves import passed_values
from docc.runtime.signature import Signature
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.expr import FALSE, Const, Expr, Op, Var, const
from docc.sdfg.traverse import walk
from docc.sdfg.types import HANDLE, INT, Array

#: What each test for overflow computes. Past 64, no shift or power of 2 or more fits.
_EXACT: dict[str, Callable[[int, int], int]] = {
    "add_fits": operator.add,
    "subtract_fits": operator.sub,
    "multiply_fits": operator.mul,
    "left_shift_fits": lambda number, count: number << min(count, 64),
    "power_fits": lambda base, exponent: base ** max(0, min(exponent, 64)),
}


class Actuals:
    def __init__(self, signature: Signature, arguments: Sequence[Any], sdfg: StructuredSDFG):
        self._sdfg = sdfg
        self._values: dict[Var, Expr] = {}
        self._arrays: dict[Array, np.ndarray[Any, Any]] = {}
        passed = passed_values(signature, arguments)
        for parameter, (_, value) in zip(sdfg.parameters, passed, strict=True):
            if isinstance(parameter, n.Parameter):
                self._describe(parameter, value)
            elif parameter.type is not HANDLE:
                self._values[parameter] = const(value)
        self._follow_definitions()

    def _describe(self, parameter: n.Parameter, array: np.ndarray[Any, Any]) -> None:
        self._arrays[parameter.array] = array
        unit = 1 if parameter.array.packed else array.itemsize
        places = (*parameter.shape, *parameter.strides, parameter.writeable)
        numbers = (*array.shape, *(s // unit for s in array.strides), array.flags.writeable)
        for place, number in zip(places, numbers, strict=True):
            if isinstance(place, Var) and place in parameter.symbols:
                self._values.setdefault(place, const(number))

    def _follow_definitions(self) -> None:
        counts = definition_counts(self._sdfg.body)
        for node in walk(self._sdfg.body):
            if isinstance(node, n.Assign) and isinstance(node.target, Var) and not node.combine:
                if counts[node.target] == 1 and isinstance(value := self.value(node.value), Const):
                    self._values.setdefault(node.target, value)

    def value(self, expr: Expr) -> Expr:
        """A constant, where the arguments decide it."""
        if expr.variables <= self._values.keys() and not expr.loads:
            with contextlib.suppress(OverflowError):  # The call raises before it gets this far.
                return ops.transform(ops.substitute(expr, self._values), _computed)
        return expr

    def undecided_assumptions(self, words: Words) -> Iterator[str]:
        """Those that only the library can work out."""
        for condition in self._sdfg.precondition:
            if not isinstance(self.value(condition), Const):
                yield words.expression(condition)

    def broken_assumptions(self, words: Words) -> Iterator[str]:
        """What the library's test on entry would find to be false."""
        for condition in self._sdfg.precondition:
            if self.value(condition) is FALSE:
                yield words.expression(condition)
        if not self._sdfg.assumes_disjoint:
            return
        written = Aliasing(self._sdfg).written_parameters(self._sdfg.body)
        arrays = list(self._arrays.items())
        for place, (one, array) in enumerate(arrays):
            if one in written and _overlaps_itself(array, one.order):
                yield f"the elements of {words.name(one)} do not overlap each other"
            for other, its_array in arrays[place + 1 :]:
                if {one, other} & written and np.may_share_memory(array, its_array):
                    yield f"{words.name(one)} and {words.name(other)} lie apart in memory"


def _computed(expr: Expr) -> Expr:
    """The value of an operation on constants that the compiler itself leaves to run time."""
    operands = [arg.scalar for arg in expr.args if isinstance(arg, Const)]
    if not isinstance(expr, Op) or len(operands) < len(expr.args):
        return expr
    with contextlib.suppress(ValueError, TypeError), np.errstate(all="ignore"):
        if expr.name in _EXACT:
            return const(INT.limits[0] <= _EXACT[expr.name](*operands) <= INT.limits[1])
        if isinstance(ufunc := vars(np).get(expr.name), np.ufunc):
            return ops.number(np.asarray(ufunc(*operands)).item(), expr.type)
    return expr


def _overlaps_itself(array: np.ndarray[Any, Any], order: Sequence[int]) -> bool:
    """As `elements_apart` of the C++ runtime judges it."""
    covered = array.itemsize
    for axis in reversed(order) if array.size else ():
        extent, stride = array.shape[axis], abs(array.strides[axis])
        if extent > 1 and stride < covered:
            return True
        covered += (extent - 1) * stride
    return False

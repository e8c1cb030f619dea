"""What the arguments of one call decide: which version runs, and how large things are."""

from collections.abc import Iterator, Sequence
from types import CellType
from typing import Any

import numpy as np

from docc.analysis.aliasing import Aliasing
from docc.analysis.obstacles import Words
from docc.analysis.scopes import definition_counts
from docc.runtime.signature import Capture, Signature
from docc.runtime.specs import ArraySpec, GroupSpec, HandleSpec, ScalarSpec, Spec
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.expr import FALSE, Const, Expr, Var, const
from docc.sdfg.traverse import walk
from docc.sdfg.types import HANDLE, Array


class Actuals:
    def __init__(self, signature: Signature, arguments: Sequence[Any], sdfg: StructuredSDFG):
        self._sdfg = sdfg
        self._values: dict[Var, Expr] = {}
        self._arrays: dict[Array, np.ndarray[Any, Any]] = {}
        roots = [
            *zip(signature.arguments, arguments, strict=True),
            *((capture.spec, _captured(capture)) for capture in signature.captures),
        ]
        passed = [leaf for spec, value in roots for leaf in _leaves(spec, value)]
        for parameter, value in zip(sdfg.parameters, passed, strict=True):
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
        known = expr.variables <= self._values.keys() and not expr.loads
        return ops.substitute(expr, self._values) if known else expr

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


def _captured(capture: Capture) -> Any:
    holder, name, _ = capture
    if isinstance(holder, CellType):
        return holder.cell_contents
    return holder[name] if isinstance(holder, dict) else getattr(holder, name)


def _leaves(spec: Spec, value: Any) -> Iterator[Any]:
    """The parts of a value that are passed at run time."""
    if isinstance(spec, GroupSpec):
        by_item = isinstance(value, tuple | list | dict)
        for key, member in zip(spec.keys, spec.members, strict=True):
            yield from _leaves(member, value[key] if by_item else getattr(value, key))
    elif isinstance(spec, ArraySpec | ScalarSpec | HandleSpec):
        yield value


def _overlaps_itself(array: np.ndarray[Any, Any], order: Sequence[int]) -> bool:
    """As `elements_apart` of the C++ runtime judges it."""
    covered = array.itemsize
    for axis in reversed(order) if array.size else ():
        extent, stride = array.shape[axis], abs(array.strides[axis])
        if extent > 1 and stride < covered:
            return True
        covered += (extent - 1) * stride
    return False

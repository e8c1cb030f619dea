"""`check_nan`: a test after each operation that the user wrote.

An operation *makes* a NaN where its result is one and its operands are not. So a NaN that an
argument brings, or that the program spells out, passes through.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from types import EllipsisType
from typing import Any

import numpy as np

from docc import literals
from docc.errors import Limitation
from docc.frontend.debugging import Debugging
from docc.frontend.frames import Frame
from docc.library import arrays, growing, rows, table
from docc.library.values import GrowingList, NdArray, RangeValue, Value, items_of
from docc.sdfg import ops
from docc.sdfg.expr import FALSE, Const, Expr
from docc.sdfg.nodes import Check

_EXCEPTION = literals.qualified_name(FloatingPointError)
#: They move values, or return memory that holds anything.
_NO_ARITHMETIC = (operator.getitem, operator.setitem, np.empty, np.empty_like, np.ndarray)
_NO_NUMBERS = str | np.dtype | np.ufunc | type | slice | RangeValue | EllipsisType | None


class NanChecks(Debugging):
    #: The frame whose operation is being compiled. What the library calls for it is not tested.
    _operating: Frame | None = None

    def watching_for_nan(
        self,
        key: Any,
        name: str,
        args: Sequence[Value],
        keywords: dict[str, Value],
        operation: Callable[[], Value],
    ) -> Value:
        if not self.options.check_nan or self.frame.hidden or self.frame is self._operating:
            return operation()
        outer, self._operating = self._operating, self.frame
        try:
            return self._watched(key, name, args, keywords, operation)
        finally:
            self._operating = outer

    def _watched(
        self,
        key: Any,
        name: str,
        args: Sequence[Value],
        keywords: dict[str, Value],
        operation: Callable[[], Value],
    ) -> Value:
        given = args[: key.nin] if isinstance(key, np.ufunc) else args
        named = [value for keyword, value in keywords.items() if keyword != "out"]
        operands = [] if _only_moves(key) else list(self._numbers_in((*given, *named)))
        if not operands or any(operand is None for operand in operands):
            return operation()
        by_element = _is_elementwise(key) and all(isinstance(v, Expr | NdArray) for v in given)
        # Found first, as the operation may overwrite an operand.
        brought = [self.call(np.isnan, value) for value in operands if value.type.kind in "fc"]
        if not by_element:
            brought = [self.call(np.any, mask) for mask in brought]
        elif "where" in keywords:
            brought.append(self.call(np.logical_not, keywords["where"]))
        mark, result = self.mark(), operation()
        scatters = name == "at" and result is None
        in_place = by_element or scatters or _is_operator(key) or len(given) < len(args)

        def test(value: Value) -> None:
            for part in value if isinstance(value, tuple) else ():
                test(part)
            if isinstance(value, Expr | NdArray) and value.type.kind in "fc":
                is_new = isinstance(value, Expr) or self._is_newer(value, mark)
                if is_new or in_place or "out" in keywords:
                    self._test(name, value, brought)

        self.for_each_kind([operands[0] if scatters else result], test)
        return result

    def _is_newer(self, array: NdArray, mark: int) -> bool:
        return self.names.serials[array.storage.array.name] >= mark

    def _numbers_in(self, value: Value) -> Iterator[Value]:
        """The numbers and arrays in a value, and None for a part that may yield any number."""
        if isinstance(value, Expr | NdArray):
            yield value
        elif isinstance(value, GrowingList) and not rows.holds_rows(value):
            for held in growing.layers(value):
                yield from growing.contents(self, held, growing.length(self, held))
        elif (items := items_of(value)) is not None:
            for item in items:
                yield from self._numbers_in(item)
        elif not isinstance(value, _NO_NUMBERS):
            yield None

    def _test(self, name: str, result: Expr | NdArray, brought: Sequence[Value]) -> None:
        def is_made(is_nan: Expr, *others: Expr) -> Expr:
            return ops.all_of([ops.truth(is_nan), *(ops.negate(ops.truth(o)) for o in others)])

        made = arrays.map_elements(self, is_made, self.call(np.isnan, result), *brought)
        message = f"{name} made a NaN"
        if isinstance(made, NdArray):
            found = self.truth(self.call(np.any, made))
            self.branch(found, lambda: self._fail_at_first(message, made), lambda: None)
        elif not isinstance(clean := ops.negate(ops.truth(made)), Const):
            self.emit(Check(clean, _EXCEPTION, message))
        elif clean is FALSE:
            self.fail(FloatingPointError, Limitation(message))

    def _fail_at_first(self, message: str, made: NdArray) -> None:
        indices = self.call(np.unravel_index, self.call(np.argmax, made), made.shape)
        places = ", ".join(["{}"] * made.rank)
        self.fail(
            FloatingPointError, Limitation(f"{message} at [{places}] of its result"), *indices
        )


def _only_moves(key: Any) -> bool:
    if isinstance(key, table.Member):
        return key.is_attribute or key.owner in (list, tuple, dict) or key.name == "item"
    return any(key is known for known in _NO_ARITHMETIC)


def _is_operator(key: Any) -> bool:
    return getattr(key, "__module__", None) == operator.add.__module__


def _is_elementwise(key: Any) -> bool:
    if isinstance(key, np.ufunc):
        return key.signature is None
    return _is_operator(key) and key not in (operator.matmul, operator.imatmul)

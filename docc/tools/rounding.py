"""Telling a fault from rounding that a computation magnifies.

No fixed tolerance does that for a sum that cancels, or for a long float32 loop. So the Python
function is asked how much its own result moves: in higher precision, and when its inputs change in
the last bit. An error of about that size is rounding.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from docc.tools.comparison import Array, agreeing

#: What is done to each argument that is a number, and to a copy of each array.
Change = Callable[[Any], Any]
#: How many times the Python function's own movement an error may be.
_MARGIN = 16
_NUDGES = 4
#: A result that is smooth in its inputs moves far more when they change by this many last bits.
_LARGE_NUDGE = 4096
_WIDER = {"e": "f", "f": "d", "d": "g", "F": "D", "D": "G"}


def _is_inexact(value: Any) -> bool:
    is_number = isinstance(value, np.ndarray | np.generic | float | complex)
    return is_number and np.asarray(value).dtype.char in _WIDER


def _widened(value: Any) -> Any:
    if not _is_inexact(value):
        return value
    wider = np.asarray(value).astype(_WIDER[np.asarray(value).dtype.char])
    return wider if isinstance(value, np.ndarray) else wider[()]


def _nudging(last_bits: int, seed: int) -> Change:
    random = np.random.default_rng(seed)

    @np.errstate(all="ignore")
    def nudged(value: Any) -> Any:
        if not _is_inexact(value):
            return value
        array = np.asarray(value)
        step = min(float(np.finfo(array.dtype).eps) * last_bits, 0.125)
        moved = (array * (1 + step * random.choice([-1, 1], array.shape))).astype(array.dtype)
        if not isinstance(value, np.ndarray):
            return type(value)(moved)
        if value.flags.writeable:  # It is a copy, and keeps its overlaps this way.
            value[...] = moved
            return value
        return np.asarray(moved)

    return nudged


class Sensitivity:
    """`probe` runs the Python function on changed inputs, and gives its outputs by name."""

    def __init__(self, probe: Callable[[Change], Mapping[str, Any]], has_overlaps: bool) -> None:
        self._probe, self._has_overlaps = probe, has_overlaps

    @cached_property
    def _precise(self) -> Mapping[str, Any]:
        # Wider arrays would not overlap, and so would give another result altogether.
        return {} if self._has_overlaps else self._probe(_widened)

    @cached_property
    def _nudged(self) -> list[Mapping[str, Any]]:
        return [self._probe(_nudging(1, seed)) for seed in range(_NUDGES)]

    @cached_property
    def _pushed(self) -> list[Mapping[str, Any]]:
        return [self._probe(_nudging(_LARGE_NUDGE, seed)) for seed in range(_NUDGES)]

    @np.errstate(all="ignore")
    def explains(self, name: str, wanted: Array, found: Array) -> bool:
        """Whether an output that does not agree differs by no more than rounding."""
        if wanted.dtype.kind not in "biufc":
            return False
        wrong = ~agreeing(wanted, found)
        exact = wanted[wrong].astype(np.clongdouble)

        def distances(other: Any) -> Array:
            if other is None or np.shape(other) != wanted.shape:
                return np.zeros(1)
            return np.asarray(np.abs(np.asarray(other)[wrong].astype(np.clongdouble) - exact))

        def movement(*probes: Mapping[str, Any]) -> float:
            moved = np.concatenate([distances(probe.get(name)) for probe in probes])
            return float(moved[np.isfinite(moved)].max(initial=0))

        error = distances(found).max()  # NaN, and so unexplained, where one side is not finite
        if error <= _MARGIN * movement(self._precise):
            return True
        # A jump, as of floor(2.0), is the nudge's doing and would hide any fault.
        small = movement(*self._nudged)
        return bool(error <= _MARGIN * small and _MARGIN * small <= movement(*self._pushed))

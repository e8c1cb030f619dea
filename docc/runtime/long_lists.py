"""A list of numbers that is too long to be taken apart is passed as an array of its items."""

from typing import Any, NamedTuple

import numpy as np

from docc.runtime.specs import DTYPES, PYTHON_SCALARS

#: The most members of a container that are passed one by one.
MOST_MEMBERS = 256


def item_type(items: list[Any]) -> type | None:
    """That of all items of a long list. Ints among floats are promoted."""
    kinds = set(map(type, items)) if len(items) > MOST_MEMBERS else set()
    if kinds <= {int, float, np.float64} and len(kinds) > 1:
        return np.float64 if np.float64 in kinds else float
    if len(kinds) != 1:
        return None
    [kind] = kinds
    is_number = kind in PYTHON_SCALARS or any(kind is dtype.type for dtype in DTYPES)
    return kind if is_number else None


class AllItems(NamedTuple):
    """The key of the one member of such a list. The bridge calls it on each call."""

    kind: type

    def __call__(self, items: list[Any]) -> np.ndarray[Any, Any] | None:
        if item_type(items) is not self.kind:
            return None
        try:
            array: np.ndarray[Any, Any] = np.fromiter(items, self.kind, len(items))
        except OverflowError:
            return None
        may_round = array.dtype == np.float64 and (abs(array) >= 2**53).any()
        if may_round and any(type(item) is int and item != float(item) for item in items):
            return None
        return array

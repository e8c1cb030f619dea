"""Comparing what compiled code did with what CPython and NumPy do."""

import builtins
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

#: The relative tolerance for floats of each size in bytes.
TOLERANCES = {2: 1e-3, 4: 1e-4, 8: 1e-9}
_PYTHON_SCALARS = (bool, int, float, complex)


@dataclass(frozen=True)
class Outcome:
    """All that a call did."""

    result: Any
    error: Exception | None
    arguments: Sequence[Any]

    @classmethod
    def of(cls, function: Callable[..., Any], arguments: Sequence[Any]) -> "Outcome":
        try:
            with np.errstate(all="ignore"):
                return cls(function(*arguments), None, arguments)
        except Exception as error:
            return cls(None, error, arguments)


def outcome_differences(wanted: Outcome, found: Outcome) -> Iterator[str]:
    """How two calls differ: in exception, result, arguments, or what is a view of what."""
    if wanted.error or found.error:
        if not (wanted.error and isinstance(found.error, _public_class(wanted.error))):
            yield f"raised {found.error!r}, expected {wanted.error!r}"
            return
    yield from differences(wanted.result, found.result, "result")
    yield from differences(tuple(wanted.arguments), tuple(found.arguments), "arguments")
    if _sharing(wanted) != _sharing(found):
        yield "a result is a view where NumPy gives a copy, or the reverse"


def differences(wanted: Any, found: Any, where: str = "value") -> Iterator[str]:
    """How two values differ. A NumPy scalar may stand for a Python one, as it does after a join."""
    promoted = type(wanted) in _PYTHON_SCALARS and isinstance(found, np.generic)
    if type(wanted) is not type(found) and not promoted:
        yield f"{where} is a {type(found).__name__}, expected {type(wanted).__name__}"
    elif isinstance(wanted, tuple | list):
        if len(wanted) != len(found):
            yield f"{where} has {len(found)} items, expected {len(wanted)}"
        for place, pair in enumerate(zip(wanted, found, strict=False)):
            yield from differences(*pair, f"{where}[{place}]")
    elif isinstance(wanted, (np.ndarray, np.generic, *_PYTHON_SCALARS)):
        yield from _array_differences(np.asarray(wanted), np.asarray(found), where)
    elif isinstance(wanted, dict):
        yield from differences(list(wanted.items()), list(found.items()), where)
    elif isinstance(wanted, np.random.Generator):
        yield from differences(wanted.bit_generator.state, found.bit_generator.state, where)
    elif isinstance(wanted, np.random.RandomState):
        yield from differences(wanted.get_state(), found.get_state(), where)
    elif hasattr(wanted, "__dict__") and not callable(wanted) and wanted is not found:
        yield from differences(vars(wanted), vars(found), where)
    elif wanted != found:
        yield f"{where} is {found!r}, expected {wanted!r}"


def _array_differences(
    wanted: np.ndarray[Any, Any], found: np.ndarray[Any, Any], where: str
) -> Iterator[str]:
    if (wanted.dtype, wanted.shape) != (found.dtype, found.shape):
        yield f"{where} is {found.dtype}{found.shape}, expected {wanted.dtype}{wanted.shape}"
        return
    if wanted.dtype.kind in "fc":
        relative = TOLERANCES[wanted.real.dtype.itemsize]
        with np.errstate(all="ignore"):
            # Cancellation leaves errors in proportion to the typical value, not to each result.
            sizes = np.abs(wanted[np.isfinite(wanted)]).astype(np.float64)
            typical = float(np.median(sizes)) if sizes.size else 0.0
            absolute = relative * typical * 1e-2 if math.isfinite(typical) else 0.0
            same = np.isclose(found, wanted, rtol=relative, atol=absolute, equal_nan=True)
    else:
        same = np.asarray(found == wanted)
    if not same.all():
        first = tuple(map(int, np.unravel_index(np.argmin(same), same.shape)))
        yield (
            f"{where}{list(first) or ''} is {found[first]!r}, expected {wanted[first]!r} "
            f"({same.size - same.sum()} of {same.size} values differ)"
        )


def _public_class(error: Exception) -> type:
    """NumPy raises private subclasses of the built-in exceptions."""
    return next(
        kind
        for kind in type(error).__mro__
        if getattr(builtins, kind.__name__, None) is kind
        or not kind.__module__.startswith("numpy._")
    )


def _arrays_in(value: Any) -> Iterator[np.ndarray[Any, Any]]:
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, tuple | list):
        for item in value:
            yield from _arrays_in(item)


def _sharing(outcome: Outcome) -> list[bool]:
    arguments = list(_arrays_in(tuple(outcome.arguments)))
    return [np.may_share_memory(r, a) for r in _arrays_in(outcome.result) for a in arguments]

"""Comparing what compiled code did with what CPython and NumPy do."""

import builtins
import enum
import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

#: The relative tolerance for floats of each size in bytes.
TOLERANCES = {2: 1e-3, 4: 1e-4, 8: 1e-9}
_PYTHON_SCALARS = (bool, int, float, complex)
Array = np.ndarray[Any, Any]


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


@dataclass(frozen=True)
class Difference:
    """One output that is not as it should be."""

    #: As the user spells it: `result[1]`, `grid.u`; or "exception".
    output: str
    text: str
    #: The first wrong element and its values. Without an index, the values are the whole things.
    expected: Any = None
    found: Any = None
    index: tuple[int, ...] | None = None

    def __str__(self) -> str:
        return self.text


def outcome_differences(wanted: Outcome, found: Outcome) -> Iterator[str]:
    return map(str, compare_outcomes(wanted, found))


def differences(wanted: Any, found: Any, where: str = "value") -> Iterator[str]:
    return map(str, compare_values(wanted, found, where))


def compare_outcomes(
    wanted: Outcome, found: Outcome, names: Sequence[str] | None = None
) -> Iterator[Difference]:
    """How two calls differ: in exception, result, arguments, or what is a view of what."""
    if wanted.error or found.error:
        if not (wanted.error and isinstance(found.error, _public_class(wanted.error))):
            ending = f"raised {found.error!r}" if found.error else "raised nothing"
            text = f"{ending}, expected {repr(wanted.error) if wanted.error else 'no exception'}"
            yield Difference("exception", text, wanted.error, found.error)
            return
    yield from compare_values(wanted.result, found.result, "result")
    if names is None:
        yield from compare_values(tuple(wanted.arguments), tuple(found.arguments), "arguments")
    else:
        for argument in zip(wanted.arguments, found.arguments, names, strict=True):
            yield from compare_values(*argument)
    if _sharing(wanted) != _sharing(found):
        yield Difference("result", "a result is a view where NumPy gives a copy, or the reverse")


def compare_values(wanted: Any, found: Any, where: str) -> Iterator[Difference]:
    """How two values differ. A NumPy scalar may stand for a Python one, as it does after a join."""

    def whole(text: str) -> Difference:
        return Difference(where, f"{where} {text}", wanted, found)

    promoted = type(wanted) in _PYTHON_SCALARS and isinstance(found, np.generic)
    if type(wanted) is not type(found) and not promoted:
        yield whole(f"is a {type(found).__name__}, expected {type(wanted).__name__}")
    elif isinstance(wanted, tuple | list):
        if len(wanted) != len(found):
            yield whole(f"has {len(found)} items, expected {len(wanted)}")
        for place, pair in enumerate(zip(wanted, found, strict=False)):
            yield from compare_values(*pair, f"{where}[{place}]")
    elif isinstance(wanted, (np.ndarray, np.generic, *_PYTHON_SCALARS)):
        expected, actual = np.asarray(wanted), np.asarray(found)
        if difference := form_difference(expected, actual, where) or element_difference(
            expected, actual, agreeing(expected, actual), where
        ):
            yield difference
    elif isinstance(wanted, dict):
        yield from compare_values(list(wanted), list(found), f"list({where})")
        for key in (key for key in wanted if key in found):
            yield from compare_values(wanted[key], found[key], f"{where}[{key!r}]")
    elif isinstance(wanted, np.random.Generator):
        yield from compare_values(wanted.bit_generator.state, found.bit_generator.state, where)
    elif isinstance(wanted, np.random.RandomState):
        yield from compare_values(wanted.get_state(), found.get_state(), where)
    elif isinstance(wanted, random.Random):
        yield from compare_values(wanted.getstate(), found.getstate(), where)
    elif wanted is found:
        return
    elif not callable(wanted) and (attributes := _attributes(wanted)) is not None:
        others = _attributes(found) or {}
        yield from compare_values(list(attributes), list(others), f"list(vars({where}))")
        for name in (name for name in attributes if name in others):
            yield from compare_values(attributes[name], others[name], f"{where}.{name}")
    elif wanted != found:
        yield whole(f"is {found!r}, expected {wanted!r}")


def _attributes(value: Any) -> dict[str, Any] | None:
    if hasattr(value, "__dict__"):
        return dict(vars(value))
    names = getattr(value, "__dataclass_fields__", None)
    return None if names is None else {name: getattr(value, name, None) for name in names}


def agreeing(wanted: Array, found: Array) -> Array:
    """Which elements of two arrays of one dtype and shape are equal within rounding."""
    if wanted.dtype.kind not in "fc":
        return np.asarray(found == wanted)
    relative = TOLERANCES[wanted.real.dtype.itemsize]
    with np.errstate(all="ignore"):
        # Cancellation leaves errors in proportion to the typical value, not to each result.
        sizes = np.abs(wanted[np.isfinite(wanted)]).astype(np.float64)
        typical = float(np.median(sizes)) if sizes.size else 0.0
        absolute = relative * typical * 1e-2 if math.isfinite(typical) else 0.0
        return np.asarray(np.isclose(found, wanted, rtol=relative, atol=absolute, equal_nan=True))


def form_difference(wanted: Array, found: Array, where: str) -> Difference | None:
    if (wanted.dtype, wanted.shape) == (found.dtype, found.shape):
        return None
    text = f"{where} is {found.dtype}{found.shape}, expected {wanted.dtype}{wanted.shape}"
    return Difference(where, text, wanted, found)


def element_difference(wanted: Array, found: Array, same: Array, where: str) -> Difference | None:
    """The first element that is not marked in `same`."""
    if same.all():
        return None
    first = tuple(map(int, np.unravel_index(np.argmin(same), same.shape)))
    text = f"{where}{list(first) or ''} is {found[first]!s}, expected {wanted[first]!s}"
    text += f" ({same.size - same.sum()} of {same.size} values differ)" * bool(first)
    return Difference(where, text, wanted[first], found[first], first)


def named_values(value: Any, where: str) -> Iterator[tuple[str, Any]]:
    """What lies in a value's tuples, lists, dicts and attributes, named as differences name it."""
    if isinstance(value, tuple | list | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from named_values(item, f"{where}[{key!r}]")
    elif _is_record(value):
        for name, item in (_attributes(value) or {}).items():
            yield from named_values(item, f"{where}.{name}")
    else:
        yield where, value


def _is_record(value: Any) -> bool:
    whole = isinstance(value, np.ndarray | enum.Enum | ModuleType) or hasattr(value, "__dlpack__")
    return not (whole or callable(value)) and _attributes(value) is not None


def _public_class(error: Exception) -> type:
    """NumPy raises private subclasses of the built-in exceptions."""
    return next(
        kind
        for kind in type(error).__mro__
        if getattr(builtins, kind.__name__, None) is kind
        or not kind.__module__.startswith("numpy._")
    )


def _arrays_in(value: Any) -> Iterator[Array]:
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, tuple | list):
        for item in value:
            yield from _arrays_in(item)


def _sharing(outcome: Outcome) -> list[bool]:
    arguments = list(_arrays_in(tuple(outcome.arguments)))
    return [np.may_share_memory(r, a) for r in _arrays_in(outcome.result) for a in arguments]

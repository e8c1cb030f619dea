"""The Python end of a host call."""

import functools
import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from docc import literals
from docc.runtime.specs import DTYPES, PYTHON_SCALARS

#: The type of a result that compiled code holds only by address.
HANDLE = "handle"
#: The type of a result that compiled code has already, such as an `out` argument.
IGNORED = "ignored"
_PYTHON_TYPES = {name: kind for kind, name in PYTHON_SCALARS.items()}


class Expected(NamedTuple):
    """One result, as the compiled code takes it."""

    type: str
    #: The axes of an array, from the slowest in memory to the fastest; None for a scalar.
    order: Sequence[int] | None = None
    #: Whether an array is taken as it is, with any strides, and may be a view of an argument.
    is_view: bool = False

    def admits(self, value: Any) -> bool:
        if self.type in _PYTHON_TYPES:
            return type(value) is _PYTHON_TYPES[self.type]
        if self.type in (HANDLE, IGNORED):
            return True
        array = np.asarray(value)
        return bool(array.dtype == self.type) and array.ndim == len(self.order or ())

    def placeholder(self) -> Any:
        if self.type in _PYTHON_TYPES:
            return _PYTHON_TYPES[self.type]()
        return np.zeros((0,) * len(self.order or ()), self.type)[... if self.order else ()]


_LONE_SCALARS = {
    **{kind: [[Expected(name)]] for kind, name in PYTHON_SCALARS.items()},
    **{dtype.type: [[Expected(name)]] for dtype, name in DTYPES.items()},
}


class Plan(NamedTuple):
    """A call's values are its positional arguments, its keywords' values and, where `has_shapes`,
    the shape that compiled code relies on for each result, with None for an unknown extent."""

    #: A qualified name, or a dot and the name of a method of the first argument.
    routine: str
    keywords: Sequence[str]
    #: The results, after nested tuples are flattened. Where the data decides between several
    #: outcomes, compiled code gets the number of the actual one, and results for them all.
    outcomes: Sequence[Sequence[Expected]]
    has_shapes: bool = False

    def text(self) -> str:
        return json.dumps(self)


@functools.lru_cache(maxsize=1024)
def _parse(text: str) -> Plan:
    routine, keywords, outcomes, has_shapes = json.loads(text)
    outcomes = [[Expected(*result) for result in outcome] for outcome in outcomes]
    return Plan(routine, keywords, outcomes, has_shapes)


@functools.lru_cache(maxsize=1024)
def find_routine(name: str) -> Callable[..., Any]:
    if name.startswith("."):
        method = sys.intern(name[1:])
        return lambda owner, /, *args, **keywords: getattr(owner, method)(*args, **keywords)
    found: Callable[..., Any] = literals.resolve(name, {})
    return found


@np.errstate(all="ignore")
def call(
    description: str, values: Sequence[Any], known: Mapping[str, Any], kept: list[Any]
) -> tuple[Any, ...]:
    """Run a routine, and return its results in just the types that the compiled code expects.
    Objects that the compiled code will hold only by address are added to `kept`."""
    plan = _parse(description)
    routine = known.get(plan.routine) or find_routine(plan.routine)
    split = len(values) - len(plan.keywords) - plan.has_shapes
    keywords = dict(zip(plan.keywords, values[split:], strict=False)) if plan.keywords else {}
    whole = routine(*values[:split], **keywords)
    if plan.outcomes == _LONE_SCALARS.get(type(whole)):  # Loops draw random numbers one by one.
        return (whole,)
    returned = leaves(whole)
    if plan.has_shapes:
        _check_shapes(plan, returned, values[-1])
    for number, outcome in enumerate(plan.outcomes):
        if len(outcome) == len(returned) and all(map(Expected.admits, outcome, returned)):
            results = _deliver(outcome, returned, values, kept)
            return tuple(results if len(plan.outcomes) == 1 else _padded(plan, number, results))
    found = ", ".join(map(_summary, returned))
    raise TypeError(
        f"{_name(plan)} returned ({found}) for this data, which docc did not compile for; "
        "call it outside the compiled function"
    )


def leaves(value: Any) -> list[Any]:
    """The items of nested tuples and lists, without None."""
    if isinstance(value, tuple | list):
        return [leaf for item in value for leaf in leaves(item)]
    return [] if value is None else [value]


def _deliver(
    outcome: Sequence[Expected], returned: Sequence[Any], given: Sequence[Any], kept: list[Any]
) -> list[Any]:
    results: list[Any] = []
    for expected, value in zip(outcome, returned, strict=True):
        if expected.type == IGNORED:
            continue
        if expected.type == HANDLE:
            kept.append(value)
        elif expected.order is not None and not expected.is_view:
            value = _own_dense_array(np.asarray(value), expected.order, (given, results))
        elif expected.order is None and expected.type not in _PYTHON_TYPES:
            value = np.asarray(value)[()]
        results.append(value)
    return results


def _own_dense_array(array: np.ndarray[Any, Any], order: Sequence[int], others: Any) -> Any:
    """Compiled code takes it to be writeable, and to overlap nothing else."""
    arranged = array.transpose(order)
    if arranged.flags.carray and not any(
        isinstance(other, np.ndarray) and np.may_share_memory(array, other)
        for other in leaves(others)
    ):
        return array
    return arranged.copy().transpose(np.argsort(order))


def _padded(plan: Plan, actual: int, results: Sequence[Any]) -> Iterator[Any]:
    yield actual
    for number, outcome in enumerate(plan.outcomes):
        yield from results if number == actual else map(Expected.placeholder, outcome)


def _check_shapes(plan: Plan, returned: Sequence[Any], shapes: Sequence[Any]) -> None:
    for value, shape in zip(returned, shapes, strict=False):
        for extent, wanted in zip(getattr(value, "shape", ()), shape, strict=False):
            if wanted is not None and wanted != extent:
                raise RuntimeError(
                    f"{_name(plan)} returned shape {value.shape}, but docc compiled for {shape}"
                )


def _name(plan: Plan) -> str:
    return plan.routine.replace(":", ".").lstrip(".")


def _summary(value: Any) -> str:
    is_array = isinstance(value, np.ndarray)
    return f"a {value.ndim}-d {value.dtype} array" if is_array else type(value).__name__

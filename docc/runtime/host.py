"""The Python end of a host call."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from docc import literals
from docc.errors import CompileError
from docc.host_plans import HANDLE, IGNORED, Expected, Plan, find_routine, leaves, parse
from docc.runtime import twisters
from docc.runtime.specs import DTYPES, PYTHON_SCALARS

_PYTHON_TYPES = {name: kind for kind, name in PYTHON_SCALARS.items()}


_LONE_SCALARS = {
    **{kind: [[Expected(name)]] for kind, name in PYTHON_SCALARS.items()},
    **{dtype.type: [[Expected(name)]] for dtype, name in DTYPES.items()},
}


def call(
    description: str, values: Sequence[Any], known: Mapping[str, Any], kept: list[Any]
) -> tuple[Any, ...]:
    """Run a routine, and return its results in just the types that the compiled code expects.
    Objects that the compiled code will hold only by address are added to `kept`."""
    if description == "lease" and not (kept and hasattr(kept[0], "lease")):
        from docc.runtime.streams import Leases

        kept.insert(0, Leases())
    if not (kept and hasattr(leases := kept[0], "lease")):
        return _run(description, values, known, kept)
    leases.release()  # for good, if the routine raises
    results: tuple[Any, ...] = (
        leases.lease(*values) if description == "lease" else _run(description, values, known, kept)
    )
    leases.acquire()
    return results


def release_leases(kept: list[Any]) -> None:
    """After a host call has failed, which an interrupt can make it do on any line."""
    if kept and hasattr(kept[0], "lease"):
        kept[0].release()


@np.errstate(all="ignore")
def _run(
    description: str, values: Sequence[Any], known: Mapping[str, Any], kept: list[Any]
) -> tuple[Any, ...]:
    plan = parse(description)
    routine = known.get(plan.routine) or find_routine(plan.routine)
    split = len(values) - len(plan.keywords) - plan.has_shapes
    keywords = dict(zip(plan.keywords, values[split:], strict=False)) if plan.keywords else {}
    twister = twisters.used_by(plan.routine, values[0] if values else None)
    try:
        if twister and twisters.can_lend(twister):
            with twisters.lock_of(twister):  # Another thread may have it on loan.
                whole = routine(*values[:split], **keywords)
        else:
            whole = routine(*values[:split], **keywords)
    except Exception as error:
        for number, names in enumerate(plan.catches, 1):
            classes = tuple(literals.resolve(name, known) for name in names)
            if isinstance(error, classes) and not isinstance(error, CompileError):
                return (*_stand_ins(plan, values[-1] if plan.has_shapes else ()), number)
        raise
    results = _results(plan, whole, values, kept)
    if any(type(result) is int and not -(2**63) <= result < 2**63 for result in results):
        raise OverflowError(f"{_name(plan)} returned an int that does not fit in 64 bits")
    return (*results, 0) if plan.catches else results


def _results(plan: Plan, whole: Any, values: Sequence[Any], kept: list[Any]) -> tuple[Any, ...]:
    if plan.outcomes == _LONE_SCALARS.get(type(whole)):  # Loops draw random numbers one by one.
        return (whole,)
    if type(whole) is np.ndarray and _is_new_and_as_planned(plan, whole, values):
        return (whole,)
    returned = leaves(whole)
    if plan.has_shapes:
        _check_shapes(plan, returned, values[-1])
    for number, outcome in enumerate(plan.outcomes):
        if len(outcome) == len(returned) and all(map(_admits, outcome, returned)):
            results = _deliver(outcome, returned, values, kept)
            return tuple(results if len(plan.outcomes) == 1 else _padded(plan, number, results))
    found = ", ".join(map(_summary, returned))
    raise TypeError(
        f"{_name(plan)} returned ({found}) for this data, which docc did not compile for; "
        "call it outside the compiled function"
    )


@functools.lru_cache(maxsize=256)
def _lone_array(dtype: np.dtype[Any], rank: int) -> list[list[Expected]]:
    return [[Expected(DTYPES.get(dtype, ""), list(range(rank)))]]


def _is_new_and_as_planned(plan: Plan, array: np.ndarray[Any, Any], values: Sequence[Any]) -> bool:
    """The usual case, for which the general checks would take longer than most routines."""
    if array.base is not None or plan.outcomes != _lone_array(array.dtype, array.ndim):
        return False
    if plan.has_shapes and values[-1] != (array.shape,):
        return False
    for value in values[: len(values) - plan.has_shapes]:
        if value is array or (type(value) in (tuple, list) and id(array) in map(id, leaves(value))):
            return False
    return array.flags.carray


def _admits(expected: Expected, value: Any) -> bool:
    if expected.type in _PYTHON_TYPES:
        return type(value) is _PYTHON_TYPES[expected.type]
    if expected.type in (HANDLE, IGNORED):
        return True
    array = np.asarray(value)
    return bool(array.dtype == expected.type) and array.ndim == len(expected.order or ())


def _stand_ins(plan: Plan, shapes: Sequence[Any]) -> Iterator[Any]:
    """For the results of a routine that has raised."""
    yield from [0] * (len(plan.outcomes) > 1)
    for outcome in plan.outcomes:
        for expected, shape in zip_longest(outcome, shapes, fillvalue=()):
            if expected and expected.type != IGNORED:
                yield _placeholder(expected, shape)


def _placeholder(expected: Expected, shape: Sequence[int | None] = ()) -> Any:
    if expected.type == HANDLE:
        return None
    if shape:
        return np.empty([extent or 0 for extent in shape], expected.type)
    if expected.type in _PYTHON_TYPES:
        return _PYTHON_TYPES[expected.type]()
    return np.zeros((0,) * len(expected.order or ()), expected.type)[... if expected.order else ()]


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
        yield from results if number == actual else map(_placeholder, outcome)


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

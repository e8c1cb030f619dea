"""What a call has put out, as named arrays, and how that stands against a golden."""

import copy
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from docc.tools.cases.status import CaseError
from docc.tools.cases.subjects import Subject
from docc.tools.comparison import Array, named_values
from docc.tools.copies import copied_together
from docc.tools.precision import Tolerance, Verdict, identical, judge
from docc.tools.rounding import Change, Sensitivity

Arrays = dict[str, Array]
RESULT = "result"


@dataclass
class Golden:
    outputs: Arrays
    #: Whether it comes from the program's own Python, on the same dtypes.
    same_dtypes: bool = True
    #: For `cross_check`: what it gives on the case's own dtypes, where `outputs` had float64.
    plain: Arrays = field(default_factory=dict)
    #: None for one that was stored, whose function need not be at hand.
    sensitivity: Sensitivity | None = None

    def explains(self, output: Array, wanted: Array, found: Array) -> bool:
        """Whether rounding moves one of its outputs as far as `found` is from `wanted`."""
        name = next(name for name, array in self.outputs.items() if array is output)
        return bool(self.sensitivity and self.sensitivity.explains(name, wanted, found))


def arrays_in(inputs: Sequence[Any]) -> list[Array]:
    return [value for _, value in named_values(inputs, "") if isinstance(value, np.ndarray)]


def converted(inputs: Sequence[Any], change: Callable[[Array], Any]) -> list[Any]:
    """A deep copy, with each array replaced."""
    return copy.deepcopy(list(inputs), {id(array): change(array) for array in arrays_in(inputs)})


def fresh(inputs: Sequence[Any]) -> list[Any]:
    """A deep copy that keeps strides and overlaps."""
    arrays = arrays_in(inputs)
    if all(array.flags.owndata and array.flags.carray for array in arrays):
        return converted(inputs, np.copy)
    copies = copied_together(arrays)
    return converted(inputs, lambda array: copies[id(array)])


def promoted(inputs: Sequence[Any], half_to: str) -> list[Any]:
    wider = {"float16": half_to, "float32": "float64", "complex64": "complex128"}
    copies = converted(inputs, lambda array: array.astype(wider.get(array.dtype.name, array.dtype)))
    return [
        x.astype(wider.get(x.dtype.name, x.dtype)) if isinstance(x, np.generic) else x
        for x in copies
    ]


def changed(inputs: Sequence[Any], change: Change) -> list[Any]:
    """A deep copy, with a change to each array and to each input that is a number."""
    return [x if isinstance(x, np.ndarray) else change(x) for x in converted(fresh(inputs), change)]


def named_inputs(inputs: Sequence[Any], names: Sequence[str], as_array: Any = np.asarray) -> Arrays:
    """The arrays among the inputs."""
    return {
        label: as_array(value)
        for name, given in zip(names, inputs, strict=True)
        for label, value in named_values(given, name)
        if hasattr(value, "__dlpack__")
    }


def outputs_of(result: Any, after: Arrays, before: Arrays, as_array: Any) -> Arrays:
    """What was returned, and then the inputs that have changed. They are copies, as a function
    may return a buffer that the next call writes again."""

    def array(value: Any) -> Array:
        made: Array = as_array(value)
        return np.asarray(repr(value)) if made.dtype.hasobject else made.copy("K")

    found = {name: array(x) for name, x in named_values(result, RESULT) if x is not None}
    for name, now in after.items():
        was = before.get(name)
        if was is None or was.shape != now.shape or not identical(was, now).all():
            found[name] = now.copy("K")
    return found


def _is_result(name: str) -> bool:
    return name == RESULT or name.startswith((f"{RESULT}[", f"{RESULT}."))


def _renamed(wanted: Arrays, found: Arrays, inputs: Arrays) -> Arrays:
    """Another function may return what the program writes in place, or pack it otherwise."""
    ours, theirs = ([name for name in side if _is_result(name)] for side in (found, wanted))
    if not ours and len(theirs) == len(wanted):
        ours = list(found)
        if not found:  # No write to an empty array can be seen.
            empty = {array.shape for array in inputs.values() if not array.size}
            return {name: array for name, array in wanted.items() if array.shape not in empty}
    if len(ours) != len(theirs) or {*ours} == {*theirs}:
        return wanted
    names = dict(zip(theirs, ours, strict=True))
    return {names.get(name, name): array for name, array in wanted.items()}


def verdicts(
    subject: Subject, method: str | None, golden: Golden, found: Arrays, inputs: Arrays
) -> Iterator[tuple[str, Verdict]]:
    wanted, plain = golden.outputs, golden.plain
    if not golden.same_dtypes:
        wanted, plain = _renamed(wanted, found, inputs), _renamed(plain, found, inputs)
    if len(subject.by_output) not in (1, len(wanted)) and wanted:
        raise CaseError(
            f"precision_tolerances has {len(subject.by_output)} pairs for the "
            f"{len(wanted)} outputs {', '.join(wanted)}"
        )
    for place, (name, expected) in enumerate(wanted.items()):
        if (actual := found.get(name, inputs.get(name))) is None:
            known = f"the outputs are: {', '.join(found)}"
            why = known if found else "the program returns nothing and changes nothing"
            yield name, Verdict("", problem=f"{name} is missing; {why}")
            continue
        tolerance = subject.by_output[place % len(subject.by_output)]
        tolerance = tolerance.over(subject.by_dtype.get(actual.dtype.name, subject.by_dtype[""]))
        tolerance = Tolerance(method).over(tolerance)
        own = plain.get(name, inputs.get(name))
        is_rounding = functools.partial(golden.explains, expected)
        yield name, judge(name, expected, actual, tolerance, own, golden.same_dtypes, is_rounding)
    yield from _unexpected(wanted, found, inputs)


def _unexpected(
    wanted: Mapping[str, Array], found: Arrays, inputs: Arrays
) -> Iterator[tuple[str, Verdict]]:
    for name in (name for name in found if name not in wanted):
        if name not in inputs:
            yield name, Verdict("", problem=f"the golden has no {name}")
        elif (verdict := judge(name, inputs[name], found[name], Tolerance())).problem:
            problem = f"the golden leaves {name} unchanged, but {verdict.problem}"
            yield name, verdict._replace(problem=problem)

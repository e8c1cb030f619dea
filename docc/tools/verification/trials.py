"""Running one call again and again from the same state, and leaving that state as it was."""

import contextlib
import copy
import random
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from docc.decorator import Program
from docc.markers import signature_of
from docc.runtime.capture import numbers_in
from docc.runtime.leaves import captured_leaves, containers, leaves
from docc.runtime.specs import ArraySpec, HandleSpec
from docc.tools.comparison import Array, Difference, Outcome, compare_outcomes, named_values
from docc.tools.copies import copied_together, overlapping_groups, with_leaves
from docc.tools.rounding import Change, Sensitivity
from docc.tools.saved_state import SavedState, contents_of, state_of


class Trials:
    """Arguments are copied. What cannot be is used in place and put back after each run: arrays
    in globals and closures, arguments that overlap those, and random generators."""

    def __init__(self, program: Program[..., Any], values: Sequence[Any]) -> None:
        self.program, self._values = program, values
        signature = self._signature = program._specialiser.signature(values)
        self._specs = signature.arguments
        given = [x for pair in zip(self._specs, values, strict=True) for x in leaves(*pair)]
        outside = [x for c in signature.captures for x in captured_leaves(c)]
        self._containers = list(containers(signature, values))
        reached = [*given, *outside]
        self._programs = {id(x): x for _, x in reached if isinstance(x, Program)}.values()
        self._arrays = [(s.label, x) for s, x in reached if isinstance(s, ArraySpec)]
        self._generators = [(s.label, x) for s, x in reached if isinstance(s, HandleSpec)]
        self._generators += [("np.random", np.random), ("random", random)]

        fixed = {id(x) for _, x in outside}
        self._copied: list[Array] = []
        self._in_place: list[Array] = []
        groups = overlapping_groups(array for _, array in self._arrays)
        for group in groups:
            (self._copied if fixed.isdisjoint(map(id, group)) else self._in_place).extend(group)
        self._has_overlaps = any(len(group) > 1 for group in groups)
        #: The name of each of an outcome's `arguments`.
        self.names = [label for label, _ in self._arrays]
        self.names += [f"the state of {label}" for label, _ in self._generators]
        self.names += [label for label, _ in self._containers]

    def fresh_values(self) -> list[Any]:
        return self._with(copied_together(self._copied), lambda value: value)

    def _with(self, copies: dict[int, Array], change: Change) -> list[Any]:
        def leaf(value: Any) -> Any:
            return copies.get(id(value), value) if isinstance(value, np.ndarray) else change(value)

        made: dict[int, Any] = {}
        pairs = zip(self._specs, self._values, strict=True)
        return [with_leaves(spec, value, leaf, made) for spec, value in pairs]

    def python(self, change: Change | None = None) -> Outcome:
        """Run the Python function, perhaps with a change to each number and copied array."""
        with _interpreted(list(self._programs)):
            return self.run(self._by_signature(self.program.py_func), change)

    def compiled(self) -> Outcome:
        return self.run(self._by_signature(self.program))

    def _by_signature(self, function: Callable[..., Any]) -> Callable[..., Any]:
        signature = signature_of(self.program.py_func)

        def call(*values: Any) -> Any:
            bound = signature.bind_partial()
            bound.arguments.update(zip(signature.parameters, values, strict=True))
            return function(*bound.args, **bound.kwargs)

        return call

    def run(self, function: Callable[..., Any], change: Change | None = None) -> Outcome:
        """`function` takes one value for each parameter."""
        copies = copied_together(self._copied)
        if change:
            copies = {key: change(array) for key, array in copies.items()}
        values = self._with(copies, change or (lambda value: value))
        reached = list(containers(self._signature, values))
        with self._restoring(), _muted():
            outcome = Outcome.of(function, values)
            result, arrays = outcome.result, [copies.get(id(x), x) for _, x in self._arrays]
            if self._in_place:  # The result may be a view of what is about to be put back.
                returned = [x for _, x in numbers_in(result, "") if isinstance(x, np.ndarray)]
                kept = copied_together([*arrays, *returned])
                arrays = [kept[id(array)] for array in arrays]
                result = copy.deepcopy(result, kept) if returned else result
            states = [state_of(generator) for _, generator in self._generators]
            return Outcome(result, outcome.error, [*arrays, *states, *contents_of(reached)])

    @contextlib.contextmanager
    def _restoring(self) -> Iterator[None]:
        saved = SavedState(
            self._in_place, (generator for _, generator in self._generators), self._containers
        )
        try:
            yield
        finally:
            saved.restore()

    def compare(self, wanted: Outcome, found: Outcome) -> tuple[Difference, ...]:
        # An array is met by its own label, and again in what holds it.
        distinct = {one.text: one for one in compare_outcomes(wanted, found, self.names)}
        return tuple(distinct.values())

    def within_rounding_of(self, wanted: Outcome) -> Callable[[Outcome], bool]:
        """A test of whether an outcome differs from Python's by no more than rounding."""

        def probe(change: Change) -> dict[str, Any]:
            outcome = self.python(change)
            return self._numbers(outcome) if type(outcome.error) is type(wanted.error) else {}

        sensitivity, expected = Sensitivity(probe, self._has_overlaps), self._numbers(wanted)

        def is_close(found: Outcome) -> bool:
            actual = self._numbers(found)
            return all(
                difference.index is not None
                and (name := difference.output) in expected.keys() & actual.keys()
                and sensitivity.explains(name, np.asarray(expected[name]), np.asarray(actual[name]))
                for difference in self.compare(wanted, found)
            )

        return is_close

    def _numbers(self, outcome: Outcome) -> dict[str, Any]:
        """The arrays and scalars of an outcome, by the names that differences have."""
        named = list(zip(self.names, outcome.arguments, strict=True))
        held = named[len(self._arrays) + len(self._generators) :]
        members = (pair for label, value in held for pair in named_values(value, label))
        return {
            **dict(named[: len(self._arrays)]),
            **dict(pair for label, value in members for pair in numbers_in(value, label)),
            **dict(numbers_in(outcome.result, "result")),
        }


class _MutedStream:
    """Drops what the thread that made it writes, and passes on what others do."""

    def __init__(self, stream: Any) -> None:
        self._stream, self._thread = stream, threading.get_ident()

    def write(self, text: str) -> int:
        if self._stream is not None and threading.get_ident() != self._thread:
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        if self._stream is not None:
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextlib.contextmanager
def _muted() -> Iterator[None]:
    output, errors = _MutedStream(sys.stdout), _MutedStream(sys.stderr)
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(errors):
        yield


@contextlib.contextmanager
def _interpreted(programs: Sequence[Program[..., Any]]) -> Iterator[None]:
    """A helper that is a program itself would bring compiled code into the reference."""
    calls = [program.__call__ for program in programs]
    try:
        for program in programs:
            program.__call__ = program.py_func
        yield
    finally:
        for program, call in zip(programs, calls, strict=True):
            program.__call__ = call

"""Choosing the cache entry for a call: which of its numbers are built in, and which are passed."""

from collections.abc import Callable, Mapping, Sequence
from types import FunctionType
from typing import Any, TypeVar

from docc import options
from docc.cache_entry import CacheEntry
from docc.errors import CompileError, NeedsSpecialisation
from docc.markers import constant_parameters, signature_of
from docc.runtime import cache, source
from docc.runtime.compile_lock import compiling
from docc.runtime.overload import Library
from docc.runtime.signature import AT_RUN_TIME, BY_VALUE, Signature
from docc.runtime.specs import ArraySpec
from docc.runtime.survey import describe

T = TypeVar("T")

#: For how many values of a global number, over all processes, it is built in.
MAX_BUILT_IN_VALUES = 2


class Specialiser:
    """For one definition of a function. A *mode* says how the number with some label is treated."""

    def __init__(self, function: FunctionType, given: Mapping[str, Any]) -> None:
        self._function, self._given = function, given
        self._parameters = signature_of(function).parameters
        self._annotated = dict.fromkeys(constant_parameters(self._parameters), BY_VALUE)
        #: The modes of the global numbers and shapes that have changed, and are now passed.
        self._changing: dict[str, str] = {}
        self._last_numbers: dict[str, list[str]] = {}

    def signature(self, values: Sequence[Any], modes: Mapping[str, str] = {}) -> Signature:
        return describe(
            self._function,
            list(self._parameters),
            values,
            {**self._changing, **modes, **self._annotated},
            self._given.get("static_shapes", False),
        )

    def apply(self, action: Callable[[CacheEntry], T], values: Sequence[Any]) -> T:
        """Act on the arguments' entry, and on a more special one if the frontend asks for that."""
        with compiling:
            return self._until_parsed(action, values, self._general_entry(values), {})

    def library(self, values: Sequence[Any]) -> tuple[CacheEntry, Library]:
        """From the cache, or built now."""
        with compiling:
            general = self._general_entry(values)
            # Only parsing tells which arguments to specialise on, so the cache remembers that too.
            known = cache.read_note("modes", general.key)
            modes, first = dict(known), self._entry(values, known) if known else general
            entry, library = self._until_parsed(lambda e: (e, e.library()), values, first, modes)
            if modes != known:
                cache.write_note("modes", general.key, modes)
            self._last_numbers = entry.signature.captured_numbers()
            return entry, library

    def _entry(self, values: Sequence[Any], modes: Mapping[str, str]) -> CacheEntry:
        return CacheEntry(self.signature(values, modes), options.resolve(self._given))

    def _until_parsed(
        self,
        action: Callable[[CacheEntry], T],
        values: Sequence[Any],
        entry: CacheEntry,
        modes: dict[str, str],
    ) -> T:
        """`modes` are those of `entry`, and gain what else must be known at compile time."""
        while True:
            try:
                return action(entry)
            except NeedsSpecialisation as need:
                modes.update(need.modes)
            except CompileError as error:  # The function may need the shape of a small global.
                tables = self._changing_tables(entry.signature) - modes.keys()
                if type(error) is not CompileError or not tables:
                    raise
                modes.update(dict.fromkeys(tables, BY_VALUE))
            entry = self._entry(values, modes)

    def _changing_tables(self, signature: Signature) -> set[str]:
        arrays = (spec for spec in signature.specs() if isinstance(spec, ArraySpec))
        return {spec.label for spec in arrays if spec.shape is None} & self._changing.keys()

    def _general_entry(self, values: Sequence[Any]) -> CacheEntry:
        entry = self._entry(values, {})
        if changed := self._changed_numbers(entry.signature) - self._changing.keys():
            self._changing.update(dict.fromkeys(changed, AT_RUN_TIME))
            return self._entry(values, {})
        return entry

    def _changed_numbers(self, signature: Signature) -> set[str]:
        """A number is built in until it changes in this process, or keeps changing between them."""
        numbers, before = signature.captured_numbers(), self._last_numbers
        changed = {label for label, text in numbers.items() if before.get(label, text) != text}
        # One value of a closure variable belongs to one function, made for that value.
        if settings := signature.captured_numbers(in_cells=False):
            key = source.fingerprint(self._function)
            known = cache.read_note("numbers", key)
            seen = {label: list(known.get(label, ())) for label in {*known, *settings}}
            for label in settings.keys() - changed:
                value = cache.digest(settings[label])[:16]
                if value not in seen[label] and len(seen[label]) < MAX_BUILT_IN_VALUES:
                    seen[label].append(value)
                elif value not in seen[label]:
                    changed.add(label)
            if seen != known:
                cache.write_note("numbers", key, seen)
        return changed

"""The signature of a call: its arguments, and all that the function reaches outside itself."""

import enum
import operator
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from docc import literals
from docc.runtime import source
from docc.runtime.reflection import NUMBER, python_function
from docc.runtime.spec_keys import spec_key
from docc.runtime.specs import ArraySpec, ConstantSpec, Spec, walk_specs

#: How a number is treated, where that is not the default for its place.
BY_VALUE, BY_SIGN, AT_RUN_TIME = "value", "sign", "run time"
#: For a class of containers, one of which is changed; and for a list that is only appended to.
BY_ADDRESS, APPENDED_TO = "address", "appended to"


def class_label(kind: type) -> str:
    return f"class {literals.qualified_name(kind)}"


class Capture(NamedTuple):
    """A value held by a namespace dict, a closure cell, or an attribute of a fixed object."""

    holder: Any
    name: str
    spec: Spec


class Definition(NamedTuple):
    """A function, and its parts that a reloader replaces in place."""

    function: Any  # mypy would take a FunctionType here for a method
    code: CodeType
    defaults: tuple[Any, ...] | None
    keyword_defaults: dict[str, Any] | None

    @staticmethod
    def of(function: FunctionType) -> "Definition":
        parts = function.__code__, function.__defaults__, function.__kwdefaults__
        return Definition(function, *parts)

    def is_current(self) -> bool:
        return all(map(operator.is_, self, Definition.of(self.function)))


class Signature:
    def __init__(
        self,
        function: FunctionType,
        arguments: tuple[Spec, ...],
        captures: tuple[Capture, ...],
        definitions: tuple[Definition, ...] = (),
        undefined: tuple[tuple[dict[str, Any], str], ...] = (),
    ) -> None:
        self.function, self.arguments, self.captures = function, arguments, captures
        #: The function's own, and then its helpers'.
        self.definitions = definitions
        #: The namespaces and names of the built-ins that it uses, which a global may come to hide.
        self.undefined = undefined

    def specs(self) -> Iterator[Spec]:
        """All specs, in the order in which their run-time values are passed."""
        for root in (*self.arguments, *(capture.spec for capture in self.captures)):
            yield from walk_specs(root)

    def key(self) -> str:
        """Text that differs whenever the generated code could."""
        keys = map(spec_key, self.specs())
        return "\n".join([source.fingerprint(self.function), *keys, str(self._sharing())])

    def _sharing(self) -> list[int]:
        """Which of its functions, classes and scopes are one object. Two closures from one
        factory have the same text, and only this tells which of them a third name means."""
        things = [capture.holder for capture in self.captures]
        for spec in self.specs():
            thing = spec.value if isinstance(spec, ConstantSpec) else spec.python_type
            thing = python_function(thing.fget if isinstance(thing, property) else thing)
            if isinstance(thing, FunctionType | type | ModuleType | enum.Enum):
                things.append(thing)
        for function, *_ in self.definitions:
            things += [function, function.__globals__, *(function.__closure__ or ())]
        numbers: dict[int, int] = {}
        return [numbers.setdefault(id(thing), len(numbers)) for thing in things]

    def captured_numbers(self, in_cells: bool = True) -> dict[str, list[str]]:
        """The text of the numbers and shapes built in from outside the arguments, by label."""
        numbers: dict[str, list[str]] = {}
        roots = [c.spec for c in self.captures if in_cells or not isinstance(c.holder, CellType)]
        for spec in (spec for root in roots for spec in walk_specs(root)):
            if isinstance(spec, ConstantSpec) and isinstance(spec.value, NUMBER):
                numbers.setdefault(spec.label, []).append(repr(spec.value))
            elif isinstance(spec, ArraySpec) and spec.shape:
                numbers.setdefault(spec.label, []).append(repr(spec.shape))
        return numbers

    def known_objects(self) -> dict[str, Any]:
        """Its classes and functions by name: a local one cannot be found by importing."""
        things = [s.value if isinstance(s, ConstantSpec) else s.python_type for s in self.specs()]
        things += [type(thing) for thing in things if isinstance(thing, enum.Enum)]
        return {literals.qualified_name(t): t for t in things if isinstance(t, type | FunctionType)}

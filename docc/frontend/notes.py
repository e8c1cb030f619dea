"""What parsing finds out for the user, besides the SDFG.

Code is interpreted many times before its types settle, so nothing is printed or raised at once.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from docc.errors import Position
from docc.frontend.frames import UNBOUND, Closure, Variant
from docc.library.values import NdArray, Value, python_type
from docc.sdfg.expr import Const, Expr
from docc.sdfg.faults import on_behalf_of_the_program
from docc.sdfg.types import HANDLE

_LONGEST_TUPLE_SPELT_OUT = 6


@dataclass(frozen=True)
class Note:
    position: Position


@dataclass(frozen=True)
class Dropped(Note):
    """A built-in debug operation that was not compiled."""

    operation: str


@dataclass(frozen=True)
class Printed(Note):
    """A `static_print`."""

    show: Callable[[], None]


@dataclass(frozen=True)
class Failed(Note):
    """A static operation that stops the compilation."""

    error: Exception


@dataclass(frozen=True)
class Typed(Note):
    """The type of what is assigned to a name, or, where the name is empty, returned."""

    name: str
    type: str


@dataclass
class Notes:
    #: Whether `static_print` is heard. It is not when a function is parsed for a second purpose.
    aloud: bool = False
    found: list[Note] = field(default_factory=list)

    @on_behalf_of_the_program()
    def conclude(self, found: list[Note]) -> None:
        """Take the notes of the last attempt to parse, and run its static operations."""
        self.found = found
        for note in found:
            if isinstance(note, Failed):
                raise note.error from None
            if isinstance(note, Printed) and self.aloud:
                note.show()

    @property
    def first_dropped(self) -> tuple[str, str, int] | None:
        """The operation, with its file and line."""
        dropped = (note for note in self.found if isinstance(note, Dropped))
        return next(((d.operation, d.position.file, d.position.line) for d in dropped), None)


def type_text(value: Value) -> str:
    """A value's type. Of an array's extents, only those that are built in are given."""
    match value:
        case NdArray():
            extents = [str(n.value) if isinstance(n, Const) else ":" for n in value.shape]
            return f"{value.type}[{', '.join(extents) or '()'}]" + " view" * (not value.whole)
        case Expr() if value.type is HANDLE:
            return "object"
        case Expr():
            return python_type(value).__name__
        case Variant():
            kinds = (kind for kind in value.alternatives.values() if kind is not UNBOUND)
            return " | ".join(dict.fromkeys(map(type_text, kinds)))
        case tuple() if len(value) <= _LONGEST_TUPLE_SPELT_OUT:
            return f"({', '.join(map(type_text, value))}{',' * (len(value) == 1)})"
        case Closure():
            return "function"
    return "None" if value is None else python_type(value).__name__

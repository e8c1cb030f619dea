"""The errors and warnings that docc itself raises."""

import linecache
import os
from collections.abc import Iterable
from typing import NamedTuple


class Position(NamedTuple):
    """A place in the user's source. Columns count UTF-8 bytes, as in `ast`."""

    file: str = ""
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def whole_line(self) -> "Position":
        return Position(self.file, self.line)

    def source_line(self) -> str:
        # A position from a stored SDFG may name a device or a pipe, which has no end.
        if self.file not in linecache.cache and not os.path.isfile(self.file):
            return ""
        return linecache.getline(self.file, self.line).rstrip()


class CompileError(Exception):
    """The function uses something that docc cannot compile. Nothing has run."""

    __module__ = "docc"

    def __init__(self, message: str, hint: str = "", position: Position | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.position = position

    def __str__(self) -> str:
        lines = [self.message]
        if self.position is not None:
            lines = [f"{printable(str(self.position))}: {self.message}"]
            source = self.position.source_line()
            if source:
                before = source.encode()[: self.position.column].decode(errors="ignore").lstrip()
                lines += [f"    {source.lstrip()}", f"    {' ' * len(printable(before))}^"]
        if self.hint:
            lines.append(self.hint)
        return "\n".join(map(printable, "\n".join(lines).split("\n")))


class ToolchainError(CompileError):
    """The C++ compiler is missing or failed, or its output cannot be stored or loaded."""


class InternalError(CompileError):
    """A fault in docc, not in the user's program."""


def drop_own_frames(error: CompileError) -> None:
    """The place that matters is in the message, unless the fault is docc's."""
    if not isinstance(error, InternalError):
        error.__traceback__ = None
        error.__cause__, error.__suppress_context__ = None, True


class WithoutOwnFrames:
    """A `CompileError` leaves this block with a traceback that ends at it."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if isinstance(error, CompileError):
            drop_own_frames(error)


class DeviceError(RuntimeError):
    """There is no such device, or it has refused or failed some work."""

    __module__ = "docc"


class Limitation(str):
    """The message of an exception that Python would not raise. `try` must not hide one."""

    __slots__ = ()


class NeedsSpecialisation(Exception):  # noqa: N818
    """The function must be parsed again, with some arguments known at compile time."""

    def __init__(self, modes: dict[str, str]) -> None:
        super().__init__(modes)
        self.modes = modes


class DoccWarning(UserWarning):
    """Something that docc was asked for and ignored."""

    __module__ = "docc"


class DoccPerformanceWarning(DoccWarning):
    """Heavy work that a device target leaves on the host."""

    __module__ = "docc"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest known name, or all of them."""
    import difflib

    choices = sorted(known)
    nearest = difflib.get_close_matches(name, choices, n=1, cutoff=0.5)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(choices)}."


def printable(text: str) -> str:
    """Text on one line, with escapes for what would steer a terminal or cannot be encoded."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)

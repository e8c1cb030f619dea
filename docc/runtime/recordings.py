"""What captures and profiles share: where their runs go, and how large one may grow."""

import contextlib
import contextvars
import itertools
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from docc.errors import Position
from docc.runtime import cache


class Destination:
    """The folder of runs that an environment variable names, unless a tool has chosen its own."""

    def __init__(self, variable: str, default: str) -> None:
        self._variable, self._default = variable, default
        self._own = contextvars.ContextVar[Path | None](variable, default=None)

    @property
    def is_redirected(self) -> bool:
        return self._own.get() is not None

    def text(self) -> str:
        """For each call of a program, where a `Path` would take too long."""
        chosen = self._own.get() or os.environ.get(self._variable) or self._default
        return os.path.abspath(os.path.expanduser(chosen))

    def path(self) -> Path:
        return Path(self.text())

    @contextlib.contextmanager
    def redirected(self, folder: Path) -> Iterator[None]:
        """Send this thread's runs to a tool's own folder."""
        token = self._own.set(folder)
        try:
            yield
        finally:
            self._own.reset(token)


def megabytes(variable: str, default: int) -> int:
    """The bound that an environment variable sets, in bytes."""
    text = os.environ.get(variable, "").strip() or str(default)
    with contextlib.suppress(ValueError):
        if 0.001 <= float(text) < math.inf:
            return int(float(text) * 1e6)
    raise ValueError(f"{variable} must be a number of megabytes from 0.001, not {text!r}")


def new_folder(parent: Path, description: dict[str, Any]) -> Path:
    """Make the next of the numbered folders for a program's runs."""
    parent.mkdir(parents=True, exist_ok=True)
    name = cache.safe_name(f"{description['function']}-{description['target']}")
    for number in itertools.count(1):
        folder = parent / f"{name}-{number}"
        with contextlib.suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


def with_source(lines: Iterable[Sequence[Any]]) -> list[list[Any]]:
    """Each file and line number with its text, as the run may be read where the file is not."""
    return [[*at, Position(*at).source_line().strip()] for at in lines]

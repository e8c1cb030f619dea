"""One signature of a program, loaded. The bridge calls back into it for all that is not quick."""

import os
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from docc import callbacks, literals
from docc.errors import InternalError
from docc.runtime import bridge, host, plans
from docc.runtime.signature import Signature


class Library(NamedTuple):
    """A built version of a function, and the files beside it."""

    folder: Path
    stem: str
    symbol: str
    result_capacity: int
    bounded_work: bool
    #: The first built-in debug operation that was not compiled, with its file and line.
    dropped: tuple[str, str, int] | None = None
    #: The remarks on what makes it slow, each with its file and line.
    costly: Sequence[tuple[str, str, int]] = ()

    @property
    def path(self) -> Path:
        return self.folder / f"lib{self.stem}.so"

    @property
    def source_path(self) -> Path:
        return self.folder / f"{self.stem}.cpp"

    @property
    def sdfg_path(self) -> Path:
        return self.folder / f"{self.stem}.sdfg"


class Overload:
    def __init__(
        self, signature: Signature, library: Library, build_checked: Callable[[], Library]
    ) -> None:
        self.signature = signature
        self.library = library
        self.plan = plans.encode(signature, self)
        self._build_checked = build_checked
        self._add(library)

    def _add(self, library: Library) -> None:
        entry = bridge.entry_point(library.path, library.symbol)
        plans.add_version(self.plan, entry, library.result_capacity, library.bounded_work)

    def runner(self) -> Callable[..., Any]:
        """Runs it on the arguments that it was made for."""

        def mismatch(*values: Any) -> NoReturn:
            name = self.signature.function.__name__
            raise InternalError(f"the arguments of {name}() changed while it was compiled")

        return bridge.dispatcher([(self.plan, self)], mismatch)

    def load_checked_version(self) -> None:
        self._add(self._build_checked())

    @cached_property
    def _known(self) -> dict[str, Any]:
        return self.signature.known_objects()

    def literal(self, text: str) -> Any:
        if text.startswith('"') and "\\" not in text:  # the name of a member, or of an option
            return text[1:-1]
        return literals.decode(text, self._known)

    store = staticmethod(callbacks.store)
    release_leases = staticmethod(host.release_leases)

    def host_call(
        self, description: str, values: Sequence[Any], kept: list[Any]
    ) -> tuple[Any, ...]:
        return host.call(description, values, self._known, kept)

    def raise_error(
        self, exception: str, message: str, values: Sequence[Any], file: bytes, line: int
    ) -> NoReturn:
        kind = literals.resolve(exception, self._known)
        error = kind(message.format(*values)) if message else kind()
        if line:
            error.add_note(f"raised by compiled code at {os.fsdecode(file)}:{line}")
        raise error

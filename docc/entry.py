"""The place in the cache of one function, signature and set of options."""

import os
import sys
import threading
from functools import cached_property
from pathlib import Path

from docc import targets
from docc.options import Options, switched_on
from docc.runtime import cache
from docc.runtime.overload import Library
from docc.runtime.signature import Signature

#: One compilation at a time: two threads that want the same entry then build it once.
compiling = threading.RLock()
# The thread that holds the lock does not exist in the child of a fork.
os.register_at_fork(after_in_child=compiling._at_fork_reinit)  # type: ignore[attr-defined]


class Entry:
    def __init__(self, signature: Signature, options: Options, checked: bool = False) -> None:
        self.signature, self.options, self.checked = signature, options, checked
        function = signature.function
        name = cache.safe_name(function.__name__)
        self.stem = f"{name}_sdfg"
        self.symbol = "".join(c if c.isascii() and c.isalnum() else "_" for c in self.stem)
        file = cache.safe_name(os.path.basename(function.__code__.co_filename))
        self._title = f"{file}-{name}-{options.target}"

    @cached_property
    def key(self) -> str:
        toolchain = targets.find(self.options.target).fingerprint()
        return cache.digest(
            self.signature.key(),
            self.stem,
            self.options.affecting_binary(),
            toolchain,
            cache.environment_key(),
        )

    @cached_property
    def folder(self) -> Path:
        folder = cache.root() / f"{self._title}-{self.key[:16]}"
        return folder / "checked" if self.checked else folder

    @property
    def record_path(self) -> Path:
        return self.folder / f"{self.stem}.record"

    def _built(self) -> Library | None:
        record = cache.read_record(self.record_path, self.key) or {}
        try:
            library = Library(
                self.folder,
                self.stem,
                self.symbol,
                int(record["result_capacity"]),
                bool(record["bounded_work"]),
            )
            whole = (
                library.path.stat().st_size == record["library_bytes"]
                and library.sdfg_path.exists()
            )
        except (KeyError, TypeError, ValueError, OSError):
            return None
        return library if whole else None

    def library(self) -> Library:
        """The library, from the cache or built now."""
        with compiling:
            library = self._built()
            if library is None:
                from docc import compilation

                compilation.build(self)
                library = self._built()
                assert library
                return library
            if switched_on("DOCC_STATISTICS"):
                name = self.signature.function.__name__
                print(f"docc statistics for {name}: cached in {self.folder}", file=sys.stderr)
            if self.options.debug_dump:
                from docc import compilation

                compilation.add_dumps(self)
            return library

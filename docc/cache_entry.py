"""The place in the cache of one function, signature and set of options."""

from __future__ import annotations

import os
import sys
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from docc import targets
from docc.errors import ToolchainError
from docc.options import Options, dump_path, switched_on
from docc.runtime import bridge, cache, location
from docc.runtime.compile_lock import compiling, prepare_to_build
from docc.runtime.overload import Library
from docc.runtime.signature import Signature

if TYPE_CHECKING:
    from docc.runtime.cache_misses import Parts

#: The fields of a `Library` that its record holds.
_RECORDED = ("result_capacity", "bounded_work", "dropped", "costly")


def stem_and_symbol(function: str) -> tuple[str, str]:
    """How the names of a function's files begin, and the name of its C entry point."""
    stem = f"{cache.safe_name(function)}_sdfg"
    symbol = "".join(c if c.isascii() and c.isalnum() else "_" for c in stem)
    return stem, f"_{symbol}" if symbol[0].isdigit() else symbol


class CacheEntry:
    def __init__(self, signature: Signature, options: Options, checked: bool = False) -> None:
        self.signature, self.options, self.checked = signature, options, checked
        function = signature.function
        name = cache.safe_name(function.__name__)
        self.stem, self.symbol = stem_and_symbol(function.__name__)
        file = cache.safe_name(os.path.basename(function.__code__.co_filename))
        self.title = f"{file}-{name}-{options.target}"

    def checked_version(self) -> CacheEntry:
        return CacheEntry(self.signature, self.options, checked=True)

    @cached_property
    def toolchain(self) -> str:
        platform = targets.platform(self.options)
        own = targets.find(self.options.target).fingerprint()
        return f"{own} {platform.fingerprint()}" if platform else own

    @cached_property
    def key(self) -> str:
        return cache.digest(
            self.signature.key(),
            self.stem,
            self.options.affecting_binary(),
            self.toolchain,
            cache.environment_key(),
        )

    @property
    def name(self) -> str:
        """That of its folder, which the two versions share."""
        return f"{self.title}-{self.key[:16]}"

    @property
    def folder(self) -> Path:
        """Where it is built. It may also be found in a cache that has become unwritable."""
        return self._folder_in(cache.root())

    @property
    def record_name(self) -> str:
        return f"{self.stem}.record"

    def _folder_in(self, root: Path) -> Path:
        return root / self.name / "checked" if self.checked else root / self.name

    def _built(self) -> Library | None:
        roots = location.roots()
        for root in roots[-1:] if self.options.debug_dump else roots:
            cache.pin(root, self.name)
            folder = self._folder_in(root)
            record = cache.read_record(folder / self.record_name, self.key)
            if record and not _damaged_files(folder, record):
                cache.mark_used(folder / self.record_name)
                facts = {name: record[name] for name in _RECORDED}
                return Library(folder, self.stem, self.symbol, **facts)
        return None

    def publish(self, staged: Library, parts: Parts) -> Library:
        """Record a finished build, and move its files into place."""
        from docc.runtime import inventory

        files = sorted(file for file in staged.folder.rglob("*") if file.is_file())
        record = staged.folder / self.record_name
        cache.write_record(
            record,
            self.key,
            files={
                str(file.relative_to(staged.folder)): cache.file_digest(file)
                for file in files
                if not cache.is_dump(file.name, self.stem)
            },
            parts=parts,
            **{name: getattr(staged, name) for name in _RECORDED},
        )
        size, folder = sum(file.stat().st_size for file in (*files, record)), self.folder
        folder.parent.mkdir(parents=True, exist_ok=True)
        cache.publish(staged.folder, folder, last=self.record_name)
        inventory.keep_bounded(cache.root(), size, needed=(self.name, bridge.file_name()))
        return staged._replace(folder=folder)

    def damage(self) -> str:
        """What is wrong with its files, if it has been built before."""
        record = cache.read_record(self.folder / self.record_name, self.key)
        if record:
            return ", ".join(_damaged_files(self.folder, record))
        return self.record_name if os.path.exists(self.folder / f"lib{self.stem}.so") else ""

    def library(self) -> Library:
        """The library, from the cache or built now."""
        with compiling:
            library = location.with_room(self._library)
            self.keep_files(library.folder)
            return library

    def keep_files(self, folder: Path) -> None:
        """Copy the files in a folder to its place under `DOCC_DUMP_PATH`, if that is set."""
        if path := dump_path():
            try:
                cache.copy_files(folder, self._folder_in(Path(path)))
            except OSError as error:
                raise ToolchainError(
                    f"cannot write to the folder {path}: {error.strerror}",
                    "Set DOCC_DUMP_PATH to a folder that you can write to, or unset it.",
                ) from None

    def _library(self) -> Library:
        library = self._built()
        if library is None:
            prepare_to_build()
            from docc import compilation

            with cache.building(f"{self.name} {self.checked}"):
                library = self._built()  # by the process that this one waited for
                if library is None:
                    return compilation.build(self)
        if switched_on("DOCC_STATISTICS"):
            name = self.signature.function.__name__
            print(f"docc statistics for {name}: cached in {library.folder}", file=sys.stderr)
        if self.options.debug_dump:
            from docc import compilation

            compilation.add_dumps(self)
        return library


def _damaged_files(folder: Path, record: dict[str, Any]) -> list[str]:
    return [
        name
        for name, wanted in record["files"].items()
        if cache.file_digest(folder / name) != wanted
    ]

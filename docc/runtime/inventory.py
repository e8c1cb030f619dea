"""What docc has written in a cache folder, and removing it.

The folder may hold the user's files too, even inside an entry. A file counts as docc's only by
its place and name, or because a record lists it. Links are never followed.
"""

import contextlib
import json
import os
import re
import shutil
import time
import warnings
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from docc.errors import DoccWarning
from docc.runtime import cache, locks

DEFAULT_LIMIT = 1 << 30
#: Pruning goes this far below the limit, so that the next builds need not read the whole cache.
_PRUNED_TO = 0.8
#: Locks may not reach another machine, so a younger build is taken to be going on.
_ABANDONED_SECONDS = 3600
_UNITS = ("", "K", "M", "G", "T")
_ENTRY = re.compile(r".+-[0-9a-f]{16}")
_SHARED_FILE = re.compile(
    r"bridge-[0-9a-f]{16}\.so|device-[0-9a-f]{16}|[0-9a-f]{16}\.(modes|numbers)"
)
_UNFINISHED = re.compile(r"\.(build|usage|[0-9a-f]{16}\.(modes|numbers))\.[0-9a-f]{12}")


class Item(NamedTuple):
    """An entry's folder, or something in the shared folder."""

    path: Path
    #: In the order of removal: records go last, so that an interrupted removal can be finished.
    files: tuple[Path, ...]
    size: int
    last_used: float

    @property
    def is_entry(self) -> bool:
        return self.path.parent.name != cache.SHARED


def limit() -> int:
    """The bound on the size of the cache, in bytes."""
    text = os.environ.get("DOCC_CACHE_SIZE", "").strip()
    if found := re.fullmatch(r"([0-9]{1,20}(?:\.[0-9]+)?) *([KMGT]?)(?:I?B)?", text.upper()):
        return int(float(found[1]) * 1024 ** _UNITS.index(found[2]))
    if text:
        message = f"DOCC_CACHE_SIZE: {text!r} is ignored. Write a size such as 500M or 2G."
        warnings.warn(message, DoccWarning, stacklevel=2)
    return DEFAULT_LIMIT


def size_text(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    return f"{size / 1024**power:.1f} {_UNITS[power]}iB" if power else f"{size} B"


def _children(folder: Path) -> list[Path]:
    try:
        return [] if folder.is_symlink() else sorted(folder.iterdir())
    except OSError:
        return []


def _files_under(folder: Path) -> Iterator[Path]:
    for child in _children(folder):
        if not child.is_symlink():
            yield from _files_under(child) if child.is_dir() else [child]


def _own_files(folder: Path, entry_name: str) -> Iterator[Path]:
    """The files of the version that is built in a folder, even if its record is damaged."""
    for record in _children(folder):
        name = record.name.removesuffix("_sdfg.record")
        if name == record.name or f"-{name}-" not in entry_name:
            continue
        stem = record.stem
        listed = {record.name, f"lib{stem}.so", f"{stem}.cpp", f"{stem}.h", f"{stem}.sdfg"}
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
            listed.update(json.loads(record.read_bytes())["files"])
        for file in _files_under(folder):
            relative = str(file.relative_to(folder))
            if relative in listed or cache.is_dump(relative, stem):
                yield file


def _item(path: Path, files: Collection[Path]) -> Item | None:
    try:
        found = [file.lstat() for file in files]
        last_used = max(status.st_mtime for status in found or [path.lstat()])
    except OSError:
        return None  # Another process is removing it.
    ordered = sorted(files, key=lambda file: file.suffix == ".record")
    return Item(path, tuple(ordered), sum(status.st_size for status in found), last_used)


def _entry(folder: Path) -> Item | None:
    if not _ENTRY.fullmatch(folder.name) or folder.is_symlink():
        return None
    files = [*_own_files(folder, folder.name), *_own_files(folder / "checked", folder.name)]
    return _item(folder, files) if files else None


def _shared(root: Path, pattern: re.Pattern[str]) -> Iterator[Item]:
    folder = root / cache.SHARED
    for name in os.listdir(folder) if folder.is_dir() and not folder.is_symlink() else ():
        if pattern.fullmatch(name) and not (path := folder / name).is_symlink():
            if item := _item(path, list(_files_under(path)) if path.is_dir() else [path]):
                yield item


def items(root: Path) -> list[Item]:
    """All that is finished, the longest unused first."""
    entries = map(_entry, root.iterdir() if root.is_dir() else ())
    found = [*filter(None, entries), *_shared(root, _SHARED_FILE)]
    return sorted(found, key=lambda item: item.last_used)


def unfinished(root: Path) -> list[Item]:
    """Builds that are going on, and what killed processes have left."""
    return list(_shared(root, _UNFINISHED))


def remove(root: Path, item: Item) -> bool:
    """Remove an item's own files, unless another process uses it. Returns whether it did."""
    with locks.alone(root / cache.SHARED, item.path.name, wait=False) as unused:
        if not unused:
            return False
        for file in item.files:
            file.unlink(missing_ok=True)
        if not item.is_entry:
            shutil.rmtree(item.path, ignore_errors=True)
        folders = {up for file in item.files for up in file.parents if up.is_relative_to(item.path)}
        for folder in sorted(folders, reverse=True):
            with contextlib.suppress(OSError):  # It holds a file of the user's.
                folder.rmdir()
        return True


def _try_to_remove(root: Path, item: Item) -> bool:
    try:
        return remove(root, item)
    except OSError:  # as for another user's entry in a shared cache
        return False


def keep_bounded(root: Path, added: int, needed: Collection[str]) -> None:
    """Count a build's bytes, and remove the longest unused items if the cache is now too large.

    The count is kept in a file, so that a build need not read the whole cache. It is too high
    after the user has deleted something, and is put right when it reaches the limit.
    """
    shared, most = root / cache.SHARED, limit()
    with contextlib.suppress(OSError), locks.alone(shared, "usage"):
        for item in unfinished(root):
            if item.last_used < time.time() - _ABANDONED_SECONDS:
                _try_to_remove(root, item)
        counted = cache.read_record(shared / "usage", "usage")
        total = counted["bytes"] + added if counted else None
        if total is None or total > most:
            found = items(root)
            total = sum(item.size for item in found)
            for item in found if total > most else ():
                if total > most * _PRUNED_TO and item.path.name not in needed:
                    total -= item.size if _try_to_remove(root, item) else 0
        cache.write_record(shared / "usage", "usage", bytes=total)

"""The folders that hold built libraries. An entry appears whole or not at all."""

import contextlib
import functools
import hashlib
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from docc.runtime import location, locks
from docc.runtime.compiler import PACKAGE

RECORD_VERSION = 1
_SOURCE_ENDINGS = (".py", ".h", ".cpp", ".jinja")
#: The files of an entry that only the cache reads.
_OWN_ENDINGS = (".record", ".sdfg")
#: The folder of the files that belong to no one function.
SHARED = ".docc"


def root() -> Path:
    """The folder that new entries go to."""
    return location.roots()[-1]


def shared_folder() -> Path:
    folder = root() / SHARED
    folder.mkdir(exist_ok=True)
    return folder


def pin(root: Path, name: str) -> None:
    """Keep other processes from pruning an entry or a shared file while this one lives."""
    with contextlib.suppress(OSError):
        (root / SHARED).mkdir(exist_ok=True)
    locks.pin(root / SHARED, name)


def building(name: str) -> contextlib.AbstractContextManager[bool]:
    """Wait for another process that builds the same thing, and make others wait."""
    return locks.alone(shared_folder(), f"building {name}")


def mark_used(path: Path) -> None:
    with contextlib.suppress(OSError):  # A read-only cache still serves.
        os.utime(path)


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def hash_of_files(folders: Iterable[Path]) -> str:
    total = hashlib.sha256()
    for top in folders:
        for folder, subfolders, files in os.walk(top, followlinks=True):
            subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
            for name in sorted(files):
                if name.endswith(_SOURCE_ENDINGS):
                    with open(os.path.join(folder, name), "rb") as file:
                        total.update(name.encode() + file.read())
    return total.hexdigest()


@functools.cache
def own_source() -> str:
    return hash_of_files([PACKAGE])


def environment_key() -> str:
    """docc's own source, and the Python and NumPy whose rules it follows."""
    return digest(own_source(), sys.version_info[:2], np.__version__)


def is_dump(name: str, stem: str) -> bool:
    """Whether a file of an entry is only for people to read, and may be added later."""
    ending = r"\.(py\d[\w.-]*\.(json|dot)|manifest)"
    return bool(re.fullmatch(re.escape(stem) + ending, name))


def file_digest(path: Path) -> str:
    """Empty for a file that cannot be read."""
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()[:32]
    except OSError:
        return ""


def safe_name(text: str) -> str:
    """Text as part of a file name."""
    return re.sub(r"[^\w.-]+", "_", text.strip("<>")).encode()[:80].decode(errors="ignore") or "_"


def read_record(path: Path, key: str) -> dict[str, Any] | None:
    """The record at a path, if it is whole, of this version and for this key."""
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return None
    if not isinstance(record, dict) or record.pop("check", None) != _check(record):
        return None
    return record if (record["version"], record["key"]) == (RECORD_VERSION, key) else None


def write_record(path: Path, key: str, **fields: Any) -> None:
    record = {"version": RECORD_VERSION, "key": key, **fields}
    write_file(path, json.dumps({**record, "check": _check(record)}).encode())


def _check(record: dict[str, Any]) -> str:
    return digest(json.dumps(record))[:16]


def read_note(kind: str, key: str) -> dict[str, Any]:
    """What earlier processes have learnt. Losing a note costs only time."""
    for folder in reversed(location.roots()):
        path = folder / SHARED / f"{key[:16]}.{kind}"
        if record := read_record(path, key):
            mark_used(path)
            return dict(record[kind])
    return {}


def write_note(kind: str, key: str, content: dict[str, Any]) -> None:
    with contextlib.suppress(OSError):
        write_record(shared_folder() / f"{key[:16]}.{kind}", key, **{kind: content})


def _unique(path: Path) -> Path:
    return path.with_name(f".{path.name}.{os.urandom(6).hex()}")


def write_file(path: Path, content: bytes, mode: int = 0o666) -> None:
    """Replace a file in one step. A process that has the old one open keeps it."""
    temporary = _unique(path)
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(content)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def copy_files(source: Path, folder: Path) -> None:
    """Copy an entry's files to a folder of the user's, leaving its other files alone."""
    folder.mkdir(parents=True, exist_ok=True)
    for file in source.iterdir():
        if file.is_file() and not file.name.startswith(".") and file.suffix not in _OWN_ENDINGS:
            write_file(folder / file.name, file.read_bytes(), file.stat().st_mode & 0o777)


@contextlib.contextmanager
def staging_folder() -> Iterator[Path]:
    import shutil

    folder = _unique(shared_folder() / "build")
    with locks.alone(folder.parent, folder.name):
        try:
            folder.mkdir()
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def publish(staged: Path, folder: Path, last: str) -> None:
    """Make the staged files those of a folder. Where it exists already, its other files stay,
    and the file named `last`, which vouches for the rest, is replaced after them."""
    try:
        staged.rename(folder)
    except OSError:
        for file in sorted(staged.iterdir(), key=lambda file: file.name == last):
            file.replace(folder / file.name)

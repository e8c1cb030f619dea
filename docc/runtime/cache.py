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

from docc.errors import ToolchainError
from docc.runtime.compiler import PACKAGE

RECORD_VERSION = 1
_SOURCE_ENDINGS = (".py", ".h", ".cpp", ".jinja")
#: The files of an entry that only the cache reads.
_OWN_ENDINGS = (".record", ".sdfg")


def root() -> Path:
    if chosen := os.environ.get("DOCC_TMP"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "docc"


def shared_folder() -> Path:
    """Where the files are that belong to no one function."""
    folder = root() / ".docc"
    if not os.path.isdir(folder):
        try:
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(exist_ok=True)
        except OSError as error:
            raise _unusable(error) from None
    return folder


def _unusable(error: OSError) -> ToolchainError:
    return ToolchainError(
        f"cannot write to the cache folder {root()}: {error.strerror}",
        "Set DOCC_TMP to a folder that you can write to.",
    )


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
def environment_key() -> str:
    """docc's own source, and the Python and NumPy whose rules it follows."""
    return digest(hash_of_files([PACKAGE]), sys.version_info[:2], np.__version__)


def safe_name(text: str) -> str:
    """Text as part of a file name."""
    return re.sub(r"[^\w.-]+", "_", text.strip("<>")).encode()[:80].decode(errors="ignore") or "_"


def read_record(path: Path, key: str) -> dict[str, Any] | None:
    """The record at a path, if it is whole, of this version and for this key."""
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    valid = isinstance(record, dict) and (record.get("version"), record.get("key")) == (
        RECORD_VERSION,
        key,
    )
    return record if valid else None


def write_record(path: Path, key: str, **fields: Any) -> None:
    write_file(path, json.dumps({"version": RECORD_VERSION, "key": key, **fields}).encode())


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
    try:
        folder.mkdir()
    except OSError as error:
        raise _unusable(error) from None
    try:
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

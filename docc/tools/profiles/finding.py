"""From a path that a user gives to the runs that it stands for."""

import json
import re
from pathlib import Path

from docc.runtime.profiling import exports
from docc.runtime.profiling.records import DESCRIPTION, ROUNDS, ProfileError, Run

_HEAD_BYTES = 256


def runs_at(path: Path) -> list[Run]:
    """A run, the run of one of its files, or the runs in and below a folder, the newest last."""
    if path.is_file():
        _check_export(path)
        return [Run.open(path.parent)]
    if not path.is_dir():
        raise ProfileError(path, "not a folder" if path.exists() else "no such file or folder")
    if (path / DESCRIPTION).exists() or (path / ROUNDS).exists():
        return [Run.open(path)]
    found = [file for depth in (1, 2, 3) for file in path.glob("*/" * depth + ROUNDS)]
    if not found:
        raise ProfileError(path, "has no profile; run a program with enable_swimlane=True")
    found.sort(key=lambda file: (file.stat().st_mtime_ns, file))
    return [Run.open(file.parent) for file in found]


def _check_export(path: Path) -> None:
    if path.name in (DESCRIPTION, ROUNDS):
        return
    with open(path, "rb") as file:
        head = file.read(_HEAD_BYTES).decode("ascii", "replace")
    stated = re.search(r'"format": ("[\w-]+"),\s+"format_version": (\d+)', head)
    if not stated or json.loads(stated[1]) not in exports.FORMATS.values():
        raise ProfileError(path, "is not a file of a docc profile")
    if int(stated[2]) != exports.FORMAT_VERSION:
        problem = f"has format version {stated[2]}; this docc reads {exports.FORMAT_VERSION}"
        raise ProfileError(path, problem)
    if not (path.parent / DESCRIPTION).is_file():
        raise ProfileError(path, f"is read with the rest of its run, but {DESCRIPTION} is missing")

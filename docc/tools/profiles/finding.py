"""From a path that a user gives to the runs that it stands for."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from docc.runtime.profiling import exports
from docc.runtime.profiling.records import DESCRIPTION, ROUNDS, ProfileError, Run

_HEAD_BYTES = 256


def runs_at(path: Path, warn: Callable[[str], None] = lambda message: None) -> list[Run]:
    """The runs of `newest_first`, the newest last."""
    return [*newest_first(folders_at(path), warn)][::-1]


def newest_first(folders: Sequence[Path], warn: Callable[[str], None]) -> Iterator[Run]:
    """Those of the runs that can be read, as they are asked for. A lone one must be."""
    for folder in reversed(folders):
        try:
            run = Run.open(folder)
            if not run.rounds():
                raise ProfileError(folder / ROUNDS, "has no complete round")
        except (ProfileError, OSError) as error:
            if len(folders) == 1:
                raise
            warn(f"a run is left out: {error}")
        else:
            yield run


def folders_at(path: Path) -> list[Path]:
    """A run, the run of one of its files, or the runs in and below a folder, the newest last."""
    if path.is_file():
        _check_export(path)
        return [path.parent]
    if not path.is_dir():
        raise ProfileError(path, "not a folder" if path.exists() else "no such file or folder")
    if (path / DESCRIPTION).exists() or (path / ROUNDS).exists():
        return [path]
    found = [file for depth in (1, 2, 3) for file in path.glob("*/" * depth + ROUNDS)]
    if not found:
        raise ProfileError(path, "has no profile; run a program with enable_swimlane=True")
    found.sort(key=lambda file: (file.lstat().st_mtime_ns, file))
    return [file.parent for file in found]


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

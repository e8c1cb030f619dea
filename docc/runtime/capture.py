"""Saves what compiled code hands over under `capture_args`; `docc.tools.captures` reads it.

A run is the calls of one program in one process. Its folder holds `.npy` files, named by their
content, and an index with one JSON object to a line, which stays readable after a crash.
"""

import hashlib
import itertools
import json
import os
import threading
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from docc.errors import DoccWarning
from docc.runtime import recordings

FORMAT, FORMAT_VERSION, INDEX = "docc-captures", 1, "index.jsonl"
_DEFAULT_MEGABYTES = 256
#: At most the size of a `.npy` file's header.
_HEADER_BYTES = 1024
_FULL = '{"event": "full"}\n'
NUMBERS = (np.ndarray, np.number, np.bool, bool, int, float, complex)

_lock = threading.RLock()
os.register_at_fork(after_in_child=_lock._at_fork_reinit)  # type: ignore[attr-defined]
_runs: list["_Run"] = []
_current: dict[tuple[int, Path, str], int] = {}
#: Compiled code holds a call as one int: its run's place in `_runs`, and then its own number.
_CALL_BITS = 40

_destination = recordings.Destination("DOCC_CAPTURE_PATH", "docc-captures")
root = _destination.path
#: Captures in a tool's own folder give no warnings.
saving_in = _destination.redirected


def begin(description: str) -> int:
    """Start a call of the program with this description, and give what stands for the call."""
    with _lock:
        key = os.getpid(), root(), description
        if key not in _current or not _runs[_current[key]].folder.is_dir():
            limit = recordings.megabytes("DOCC_CAPTURE_LIMIT", _DEFAULT_MEGABYTES)
            _runs.append(_Run(key[1], json.loads(description), limit))
            _current[key] = len(_runs) - 1
        return _current[key] << _CALL_BITS | next(_runs[_current[key]].calls)


def record(call: int, site: str, *values: Any) -> None:
    """Save the values that a site names. One more is the function's result."""
    place, number = divmod(call, 1 << _CALL_BITS)
    with _lock:
        if not _runs[place].is_full:
            _runs[place].add({"call": number, **json.loads(site)}, values)


def numbers_in(value: Any, label: str) -> Iterator[tuple[str, Any]]:
    """The arrays and scalars in a result, each with the way to spell it."""
    if isinstance(value, NUMBERS):
        yield label, value
    elif isinstance(value, tuple | list | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from numbers_in(item, f"{label}[{key!r}]")
    elif not isinstance(value, type):
        for name in getattr(value, "__dataclass_fields__", ()):
            yield from numbers_in(getattr(value, name, None), f"{label}.{name}")


class _Run:
    def __init__(self, parent: Path, description: dict[str, Any], limit: int) -> None:
        self.folder = recordings.new_folder(parent, description)
        self.calls = itertools.count(1)
        self.limit, self.used = limit, len(_FULL)
        self.is_full, self.is_quiet = False, _destination.is_redirected
        self.files: set[str] = set()
        self._append({"format": FORMAT, "format_version": FORMAT_VERSION, **description})

    def add(self, entry: dict[str, Any], values: tuple[Any, ...]) -> None:
        named = list(zip(entry["values"], values, strict=False))
        for result in values[len(named) :]:
            named += [({"name": name}, leaf) for name, leaf in numbers_in(result, "result")]
        # The index keeps some room, and the passes of a loop leave half for what follows them.
        room = self.limit * (0.5 if entry.get("loops") else 0.95)
        entry["values"] = [{**about, **self._save(np.asarray(x), room)} for about, x in named]
        entry["lines"] = recordings.with_source(entry["lines"])
        self._append(entry)

    def _save(self, array: np.ndarray[Any, Any], room: float) -> dict[str, Any]:
        about = {"dtype": array.dtype.name, "shape": array.shape, "file": None}
        if array.dtype.hasobject:  # an int of more than 64 bits
            return about
        if array.nbytes < self.limit:
            dense = np.asarray(array, order="C")
            content = hashlib.sha256(repr(about).encode())
            content.update(dense.reshape(-1).view(np.uint8).data)
            name = f"{content.hexdigest()[:20]}.npy"
            if name not in self.files and self.used + array.nbytes + _HEADER_BYTES <= room:
                np.save(self.folder / name, dense)
                self.used += (self.folder / name).stat().st_size
                self.files.add(name)
            if name in self.files:
                return {**about, "file": name}
        self._warn()
        return about

    def _append(self, entry: dict[str, Any]) -> None:
        line = json.dumps(entry) + "\n"
        self.is_full = self.used + len(line) > self.limit and "format" not in entry
        self.used += len(line)
        with open(self.folder / INDEX, "a", encoding="ascii") as index:
            index.write(_FULL if self.is_full else line)
        if self.is_full:
            self._warn()

    def _warn(self) -> None:
        if not self.is_quiet:
            self.is_quiet = True
            warnings.warn(
                f"some values are left out of {self.folder}, to keep it within "
                f"{self.limit / 1e6:g} MB. Use smaller arguments, or raise DOCC_CAPTURE_LIMIT.",
                DoccWarning,
                stacklevel=2,
            )

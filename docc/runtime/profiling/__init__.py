"""Saves the records that profiled programs hand over; `docc.tools.profiles` reads them.

A run is the calls of one library in one process, each a *round*. A round costs one write of the
numbers as they are. The timeline is made of those after the first round and when the run is left.
"""

import atexit
import contextlib
import ctypes
import json
import os
import threading
import warnings
from collections.abc import Iterator
from pathlib import Path

from docc.errors import DoccWarning
from docc.runtime import recordings
from docc.runtime.profiling import exports, records

_DEFAULT_MEGABYTES = 32
_destination = recordings.Destination("DOCC_PROFILE_PATH", "docc-profiles")
root = _destination.path

_lock = threading.RLock()
_runs: dict[tuple[str, str], "_Run"] = {}


def _forget_runs() -> None:
    _lock._at_fork_reinit()  # type: ignore[attr-defined]
    _runs.clear()


os.register_at_fork(after_in_child=_forget_runs)


@contextlib.contextmanager
def saving_in(folder: Path) -> Iterator[None]:
    """Send this thread's profiles to a tool's own folder, and complete them on leaving."""
    with _destination.redirected(folder):
        try:
            yield
        finally:
            end_runs(_destination.text())


@atexit.register
def end_runs(folder: str | None = None) -> None:
    """Complete the files of the runs in a folder, or of all. A later call begins a new run."""
    with _lock:
        for key in [key for key in _runs if folder in (None, key[0])]:
            with contextlib.suppress(OSError, records.ProfileError):  # It may have been removed.
                _runs.pop(key).end()


def record(description: str, head: int, totals: int, events: int, pipes: int) -> None:
    """Save one round. The numbers are the addresses of its parts."""
    with _lock:
        key = _destination.text(), description
        try:
            if key not in _runs or not _runs[key].is_present():
                _runs[key] = _Run()
                _runs[key].begin(Path(key[0]), description)
            _runs[key].add(head, totals, events, pipes)
        except OSError as error:  # The call has done its work, and must not lose its result.
            _runs[key].stop(f"the profile cannot be saved in {key[0]}: {error.strerror}.")


def _numbers(address: int, count: int) -> bytes:
    return ctypes.string_at(address, 8 * count) if count else b""


class _Run:
    def __init__(self) -> None:
        self.rounds = self.used = 0
        self.is_stopped = False
        self.position: tuple[str, int] = "", 0

    def begin(self, parent: Path, description: str) -> None:
        about = json.loads(description)
        self.position = about["regions"][0]["lines"][0]
        for region in about["regions"]:
            region["lines"] = recordings.with_source(region["lines"])
        try:
            self.limit = recordings.megabytes("DOCC_PROFILE_LIMIT", _DEFAULT_MEGABYTES)
        except ValueError as error:
            return self.stop(f"no profile is saved: {error}.")
        self.folder = recordings.new_folder(parent, about)
        self.run = records.create(self.folder, about)
        self.path = str(self.folder / records.ROUNDS)
        exports.begin(self.run)

    def is_present(self) -> bool:
        return self.is_stopped or os.path.exists(self.path)

    def add(self, head: int, totals: int, events: int, pipes: int) -> None:
        if self.is_stopped:
            return
        counts = list((ctypes.c_int64 * len(records.HEAD)).from_address(head))
        # The timeline leaves half of the room to the totals of later rounds.
        if self.used + 8 * len(records.EVENT) * counts[0] > self.limit // 2:
            counts[:2] = 0, counts[0] + counts[1]
        data = b"".join(
            (
                (ctypes.c_int64 * len(counts))(*counts),
                _numbers(totals, len(self.run.regions) * len(records.COLUMNS)),
                _numbers(events, counts[0] * len(records.EVENT)),
                _numbers(pipes, counts[2] * len(records.PIPE)),
            )
        )
        if self.used + len(data) > self.limit and self.rounds:
            return self.stop(
                f"{self.folder} has reached {self.limit / 1e6:g} MB, and takes no more than its "
                f"{self.rounds} calls. DOCC_PROFILE_LIMIT sets the megabytes."
            )
        with open(self.path, "ab") as file:
            file.write(data)
        self.rounds += 1
        self.used += len(data)
        if self.rounds == 1 or self.run.scope_stats or self.run.pmu:
            self._export(next(self.run.decode(data, self.rounds)))

    def _export(self, last: records.Round) -> None:
        self.used += exports.append(self.run, last)
        if last.number == 1:
            exports.write_timeline(self.run, [last], self.folder)
            if self.run.pmu and (lack := exports.lack_of_counters(self.run, last)):
                self._warn(f"enable_pmu: {lack}")

    def stop(self, reason: str) -> None:
        self.is_stopped = True
        self._warn(reason)

    def _warn(self, message: str) -> None:
        warnings.warn_explicit(message, DoccWarning, *self.position, module=__name__)

    def end(self) -> None:
        if self.rounds > 1:
            exports.write_timeline(self.run, self.run.rounds(), self.folder)

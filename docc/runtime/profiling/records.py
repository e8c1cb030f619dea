"""The two files that hold a run; all its other files are made of them.

`profile.json` describes the regions. `rounds.bin` has a signature, and then for each round its
head, a row of totals for each region, its events and its pipes: all little-endian 64-bit integers,
in the order of `docc/profile/recorder.h`. The description names the columns, so more can be added.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from docc.errors import Position, printable

FORMAT, FORMAT_VERSION = "docc-profile", 1
DESCRIPTION, ROUNDS = "profile.json", "rounds.bin"
_SIGNATURE = b"docc-rounds   1\n"

HARDWARE_COUNTERS = ("cycles", "instructions", "cache_misses", "branch_misses")
COUNTERS = (*HARDWARE_COUNTERS, "page_faults")
HEAD = ("events", "dropped", "pipes", "thread", *COUNTERS)
COLUMNS = (
    *"visits time untimed bytes flops uncounted".split(),
    *"forks threads fork_time busiest_time mean_busy_time".split(),
    *"launches blocks device_threads kernel_time copy_time bytes_to_device bytes_to_host".split(),
    "issue_time",
    *(f"{side}_{moment}" for side in ("host", "device") for moment in ("begin", "peak", "end")),
    *COUNTERS,
)
KINDS = (
    *"region share dispatch wait allocation routine".split(),
    *"kernel to_device to_host within_device vector_core cube_core".split(),
)


class ProfileError(ValueError):
    """A path is not a run of a profile, or the run is damaged."""

    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(printable(f"{path}: {problem}"))


class Event(NamedTuple):
    kind: str
    #: A thread of the team, or a simulated core.
    lane: int
    #: The place of its region.
    region: int
    #: In nanoseconds of the host's monotonic clock.
    begin: int
    end: int
    #: The bytes of a copy or an allocation, the line of a kernel, or the instructions of a core.
    value: int


class Pipe(NamedTuple):
    """What a simulator has counted for one pipe of one core, in all launches of a region."""

    region: int
    kind: str
    core: int
    name: str
    instructions: int
    bytes: int


EVENT, PIPE = Event._fields, Pipe._fields


class Region(NamedTuple):
    #: As `docc.analysis.regions` counts; empty for the call itself, which comes first.
    number: str
    #: The place of the region around it; -1 for the call.
    parent: int
    #: Neighbours with the same one run in turn. The two sides of a branch differ in it.
    body: int
    #: Each source line, with its text.
    lines: dict[Position, str]
    reads: list[str]
    writes: list[str]

    @property
    def depth(self) -> int:
        return self.number.count(".") + 1 if self.number else 0

    @property
    def site(self) -> str:
        """Such as `heat.py:7,9`."""
        files: dict[str, list[str]] = {}
        for at in self.lines:
            files.setdefault(at.file.rpartition("/")[2], []).append(str(at.line))
        return " ".join(f"{file}:{','.join(lines)}" for file, lines in files.items())

    @property
    def text(self) -> str:
        """The last line, which in a nest is the one that does the work."""
        return next(reversed(self.lines.values()), "")


class Edge(NamedTuple):
    pred: int
    succ: int
    kind: str
    data: str


@dataclass(frozen=True)
class Round:
    number: int
    #: How many events the timeline lacks.
    dropped: int
    thread: int
    #: The errno of each counter that could not be read.
    counter_errors: dict[str, int]
    #: For each of `COLUMNS`, the value of each region.
    totals: dict[str, list[int]]
    pipes: list[Pipe]
    _events: np.ndarray[Any, Any]

    @property
    def has_events(self) -> bool:
        return len(self._events) > 0

    def events(self) -> list[Event]:
        return [Event(KINDS[kind], *rest) for kind, *rest in self._events.tolist()]


def _pipe(row: np.ndarray[Any, Any]) -> Pipe:
    region, kind, core, _, *counts = row.tolist()
    name = printable(row[3:4].tobytes().rstrip(b"\0").decode("ascii", "replace"))
    return Pipe(region, KINDS[kind], core, name, *counts)


def _typed(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise TypeError(value)
    return value


def _text(value: Any) -> str:
    return printable(_typed(value, str))


class Run:
    def __init__(self, folder: Path, about: dict[str, Any]) -> None:
        self.folder = folder
        self.function, self.target, self.platform = (
            _text(about[key]) for key in ("function", "target", "platform")
        )
        self.simulated, self.dep_gen, self.scope_stats, self.pmu = (
            bool(about[key]) for key in ("simulated", "dep_gen", "scope_stats", "pmu")
        )
        self.swimlane: int = _typed(about["swimlane"], int)
        self._columns = list(map(_text, about["columns"]))
        self.regions: list[Region] = []
        places: dict[str | None, int] = {None: -1}
        for entry in about["regions"]:
            lines = {Position(_text(f), _typed(n, int)): _text(t) for f, n, t in entry["lines"]}
            reads, writes = (list(map(_text, entry[key])) for key in ("reads", "writes"))
            number, parent = _text(entry["region"]), places[entry["parent"]]
            if (parent < 0) == bool(self.regions) or number in places:
                raise ValueError(number)
            places[number] = len(self.regions)
            self.regions.append(Region(number, parent, int(entry["body"]), lines, reads, writes))
        self.edges = [
            Edge(
                places[_text(e["pred"])],
                places[_text(e["succ"])],
                *map(_text, (e["kind"], e["data"])),
            )
            for e in about["edges"]
        ]
        self.data = [
            {
                "name": _text(entry["name"]),
                "dtype": _text(entry["dtype"]),
                "shape": list(map(_text, entry["shape"])),
                "argument": bool(entry["argument"]),
            }
            for entry in about["data"]
        ]
        if not (self.regions and set(COLUMNS) <= set(self._columns)):
            raise ValueError("no regions, or too few columns")

    @classmethod
    def open(cls, folder: Path) -> "Run":
        path = folder / DESCRIPTION
        if not path.is_file():
            raise ProfileError(folder, f"has no {DESCRIPTION}, so it is not a run of a profile")
        try:
            about = json.loads(path.read_bytes())
        except (ValueError, RecursionError):
            raise ProfileError(path, "is not JSON") from None
        if not isinstance(about, dict) or about.get("format") != FORMAT:
            raise ProfileError(path, "is not a profile of docc")
        if (version := about.get("format_version")) != FORMAT_VERSION:
            found = repr(version)[:20]
            raise ProfileError(
                path, f"has format version {found}; this docc reads {FORMAT_VERSION}"
            )
        try:
            return cls(folder, about)
        except (ValueError, TypeError, KeyError, OverflowError):
            raise ProfileError(path, "is damaged") from None

    @property
    def where(self) -> str:
        return self.target + f" on {self.platform}" * bool(self.platform)

    def rounds(self) -> list[Round]:
        path = self.folder / ROUNDS
        if not path.is_file():
            raise ProfileError(path, "no such file")
        data = path.read_bytes()
        if not data.startswith(_SIGNATURE):
            raise ProfileError(path, f"is not docc's record of rounds, version {FORMAT_VERSION}")
        return list(self.decode(data[len(_SIGNATURE) :], 1))

    def decode(self, data: bytes, number: int) -> Iterator[Round]:
        """The whole rounds in some bytes. A crash may have cut the last one."""
        rest = np.frombuffer(data, "<i8", len(data) // 8)
        start = len(HEAD) + len(self.regions) * len(self._columns)
        while len(rest) >= start:
            count, dropped, pipe_count, thread, *errors = rest[: len(HEAD)].tolist()
            middle = start + max(count, 0) * len(EVENT)
            end = middle + max(pipe_count, 0) * len(PIPE)
            if end > len(rest):
                return
            totals = rest[len(HEAD) : start].reshape(len(self.regions), -1)
            events = rest[start:middle].reshape(-1, len(EVENT))
            pipes = rest[middle:end].reshape(-1, len(PIPE))
            is_sound = (
                rest[:end].min() >= 0
                and np.r_[events[:, 0], pipes[:, 1], 0].max() < len(KINDS)
                and np.r_[events[:, 2], pipes[:, 0], 0].max() < len(self.regions)
                and totals[0, self._columns.index("visits")] == 1
            )
            if not is_sound:
                raise ProfileError(self.folder / ROUNDS, f"is damaged in round {number}")
            failed = {name: code for name, code in zip(COUNTERS, errors, strict=True) if code}
            columns = dict(zip(self._columns, totals.T.tolist(), strict=True))
            yield Round(number, dropped, thread, failed, columns, [*map(_pipe, pipes)], events)
            rest, number = rest[end:], number + 1


def create(folder: Path, about: dict[str, Any]) -> Run:
    """Begin a run, without rounds, in an empty folder."""
    about = {"format": FORMAT, "format_version": FORMAT_VERSION, **about, "columns": COLUMNS}
    (folder / ROUNDS).write_bytes(_SIGNATURE)
    (folder / DESCRIPTION).write_text(json.dumps(about) + "\n", encoding="ascii")
    return Run(folder, about)

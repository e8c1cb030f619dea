"""Reading the runs that `capture_args` saved, and finding where two of them part."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np

from docc.errors import Position
from docc.runtime.capture import FORMAT, FORMAT_VERSION, INDEX
from docc.sdfg.names import TEMPORARY, stem_of
from docc.tools.comparison import Difference, compare_values


class CaptureError(ValueError):
    """A folder is not a run of captures, or is damaged."""


class Value(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int, ...]
    #: None where the size bound left it out.
    path: Path | None
    #: For an output of a region, the last line to change it.
    written_at: int

    def load(self) -> np.ndarray[Any, Any]:
        assert self.path
        try:
            with open(self.path, "rb") as file:
                array = np.lib.format.read_array(file, allow_pickle=False)
        except (OSError, ValueError, MemoryError, SyntaxError, TokenError):
            array = None
        if array is None or (array.dtype.name, array.shape) != (self.dtype, self.shape):
            raise CaptureError(f"{self.path} is missing, or is not the array that the index names")
        return np.asarray(array)


class Record(NamedTuple):
    """The values at a "call", at its "return", or where it does "enter" or "leave" a region."""

    event: str
    call: int
    region: str
    #: The lines of the loops around the region, and how often it has been here in this call.
    loops: tuple[int, ...]
    visit: int
    #: Each source line, with its text.
    lines: dict[Position, str]
    values: list[Value]

    @property
    def title(self) -> str:
        if not self.region:
            return f"the {self.event}"
        return f"region {self.region}" + f", pass {self.visit}" * bool(self.loops)


@dataclass
class Run:
    folder: Path
    function: str
    target: str
    math: str
    calls: dict[int, list[Record]] = field(default_factory=dict)
    #: Whether the size bound ended the index.
    is_cut: bool = False

    @classmethod
    def open(cls, path: Path) -> "Run":
        """Read a run's folder, or its index."""
        index = path / INDEX if path.is_dir() else path
        if not index.is_file():
            raise CaptureError(f"{path} has no {INDEX}" if path.exists() else f"no folder {path}")
        with open(index, "rb") as file:
            header = _header(index, file.readline(1 << 16))
            try:
                function, target, math = (str(header[k]) for k in ("function", "target", "math"))
                run = cls(index.parent, function, target, math)
                visits: Counter[tuple[Any, ...]] = Counter()
                for line in file:
                    if line.endswith(b"\n"):  # A crash may have cut the last one.
                        run._add(json.loads(line), visits)
            except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
                raise CaptureError(f"{index} is damaged") from None
        return run

    def _add(self, entry: dict[str, Any], visits: Counter[tuple[Any, ...]]) -> None:
        if entry["event"] == "full":
            self.is_cut = True
            return
        place = str(entry["event"]), int(entry["call"]), str(entry.get("region", ""))
        visits[place] += 1
        lines = {Position(str(file), int(line)): str(text) for file, line, text in entry["lines"]}
        loops = tuple(map(int, entry.get("loops", ())))
        values = [self._value(value) for value in entry["values"]]
        record = Record(*place, loops, visits[place], lines, values)
        self.calls.setdefault(record.call, []).append(record)

    def _value(self, value: dict[str, Any]) -> Value:
        file = value["file"]
        if file is not None and Path(file).name != file:
            raise ValueError("a value's file is outside the run")
        return Value(
            str(value["name"]),
            str(value["dtype"]),
            tuple(map(int, value["shape"])),
            None if file is None else self.folder / file,
            int(value.get("written_at", 0)),
        )


def _header(index: Path, line: bytes) -> dict[str, Any]:
    try:
        header = json.loads(line)
    except (ValueError, RecursionError):
        header = None
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise CaptureError(f"{index} is not an index of docc captures")
    if header.get("format_version") != FORMAT_VERSION:
        raise CaptureError(
            f"{index} has format version {header.get('format_version')!r}, "
            f"and this docc reads version {FORMAT_VERSION}"
        )
    return header


class Mismatch(NamedTuple):
    """A value that two runs should share, and do not."""

    record: Record
    reference: Record
    difference: Difference


@dataclass
class CallComparison:
    """One call in two runs. Their regions need not be the same: a value is paired with the one
    that has its name and was last changed by the same line, in the same pass of the same loops."""

    arguments: list[Mismatch] = field(default_factory=list)
    regions: list[Mismatch] = field(default_factory=list)
    results: list[Mismatch] = field(default_factory=list)
    compared: int = 0
    #: How many pairs the size bound left out.
    left_out: int = 0
    #: Whether both returned, and all that they returned or wrote to arguments was compared.
    has_all_results: bool = False

    #: The regions with an output that was compared.
    checked: set[str] = field(default_factory=set)

    @property
    def first(self) -> Mismatch | None:
        """The innermost region at which the call first differs, or else its return. A loop that
        ends alike may have run its passes in another order, so what is inside it does not count."""
        alike = self.checked - {mismatch.record.region for mismatch in self.regions}
        inside_alike = tuple(f"{region}." for region in alike)
        telling = [m for m in self.regions if not m.record.region.startswith(inside_alike)]
        return next(iter(telling + self.results), None)


_Place = tuple[Record, Value]


def _by_identity(records: Sequence[Record]) -> dict[tuple[Any, ...], list[_Place]]:
    found: dict[tuple[Any, ...], list[_Place]] = {}
    for record in records:
        for value in record.values if record.event != "enter" else ():
            name = stem_of(value.name) if record.region else value.name
            if name != TEMPORARY or not record.region:
                depth = record.region.count(".")
                key = record.event, name, value.written_at, record.loops, depth, len(value.shape)
                found.setdefault(key if record.region else key[:2], []).append((record, value))
    return found


def _pairs(ours: Sequence[Record], theirs: Sequence[Record]) -> Iterator[tuple[_Place, _Place]]:
    known = _by_identity(theirs)
    for key, places in _by_identity(ours).items():
        others = known.get(key, [])
        sites = [Counter((r.region, v.name) for r, v in side) for side in (places, others)]
        # Where one side has split or dropped some of a line's work, no pairing is safe.
        if len(sites[0]) == len(sites[1]) and (len(sites[0]) == 1 or len(places) == len(others)):
            yield from zip(places, others, strict=False)


def compare_call(ours: Sequence[Record], theirs: Sequence[Record]) -> CallComparison:
    found = CallComparison(has_all_results=has_returned(ours) and has_returned(theirs))
    order = {id(record): place for place, record in enumerate(ours)}
    pairs = sorted(_pairs(ours, theirs), key=lambda p: (order[id(p[0][0])], p[0][1].written_at))
    for (record, value), (reference, wanted) in pairs:
        if not (value.path and wanted.path):
            found.left_out += 1
            found.has_all_results &= record.event != "return"
            continue
        found.compared += 1
        found.checked.add(record.region)
        name = stem_of(value.name) if record.region else value.name
        kept = {"call": found.arguments, "return": found.results}.get(record.event, found.regions)
        differences = compare_values(wanted.load(), value.load(), name)
        kept += [Mismatch(record, reference, difference) for difference in differences]
    if has_returned(ours) and has_returned(theirs):
        parts = [
            [v.name for v in side[-1].values if v.name.startswith(("result[", "result."))]
            for side in (ours, theirs)
        ]
        if parts[0] != parts[1]:
            text = f"result holds {len(parts[0])} values, expected {len(parts[1])}"
            found.results.append(Mismatch(ours[-1], theirs[-1], Difference("result", text)))
    return found


def has_returned(records: Sequence[Record]) -> bool:
    return records[-1].event == "return"

"""What a report shows of a profile: the time of each line, and one round as a timeline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from docc.errors import Position
from docc.runtime.profiling import timeline
from docc.runtime.profiling.records import Run
from docc.tools.dumps import Compilation
from docc.tools.profiles import readings, text, verdict
from docc.tools.profiles.summary import LineTime, Summary
from docc.tools.report.sources import Badge

#: A browser stays quick with so many. The longest are kept.
_MOST_BARS = 3000
_TICKS = 4


@dataclass(frozen=True)
class Bar:
    #: In percent of the round.
    left: float
    width: float
    #: How many bars of its lane lie around it.
    depth: int
    kind: str
    name: str
    duration: str
    lines: Sequence[Position]


def run_of(compilation: Compilation, runs: Sequence[Run]) -> Run | None:
    """The newest of the same function, and of the same target where that is known."""
    sdfg, manifest = compilation.dumps[0].sdfg, compilation.manifest
    options = manifest.options if manifest else {}
    for run in reversed(runs):
        same_place = [at[:2] for at in run.regions[0].lines] == [sdfg.position[:2]]
        if run.function == sdfg.name and same_place:
            if options.get("target", run.target) == run.target:
                return run
    return None


class ProfileView:
    def __init__(self, run: Run) -> None:
        self.summary = summary = Summary(run)
        self.notes = list(readings.notes_on_lines(summary))
        self.verdict = [x.strip() for x in verdict.verdict(summary) if x.startswith("  Verdict")]
        with_events = [one for one in summary.all_rounds if one.has_events]
        self.round = with_events[-1] if with_events else None
        self.lanes: dict[str, list[Bar]] = {}
        self.ticks: list[str] = []
        self.left_out = 0
        if self.round:
            self._lay_out(timeline.slices(run, self.round))
            self.left_out += self.round.dropped

    def _lay_out(self, slices: list[timeline.Slice]) -> None:
        start = min(piece.event.begin for piece in slices)
        length = max(piece.event.end for piece in slices) - start or 1
        self.ticks = [text.duration(length * k / _TICKS) for k in range(_TICKS + 1)]
        kept = set(sorted(slices, key=lambda x: x.event.begin - x.event.end)[:_MOST_BARS])
        self.left_out = max(len(slices) - _MOST_BARS, 0)
        ends: dict[timeline.Lane, list[int]] = {}
        for lane in sorted({piece.lane for piece in kept}, key=lambda x: (x.group != "host", x)):
            self.lanes[lane.name] = []
        for lane, name, event in filter(kept.__contains__, slices):
            around = ends[lane] = [end for end in ends.get(lane, ()) if end > event.begin]
            spent = event.end - event.begin
            lines = list(self.summary.run.regions[event.region].lines)
            place = 100 * (event.begin - start) / length, 100 * spent / length, len(around)
            self.lanes[lane.name].append(Bar(*place, event.kind, name, text.duration(spent), lines))
            around.append(event.end)

    def rows(self) -> Iterator[tuple[LineTime, dict[str, str], float]]:
        """Each with its cells under their headings, and its share of the call."""
        summary = self.summary
        for row in summary.lines:
            heading = "host" if summary.run.platform else "time"
            cells = {heading: "~" * row.is_estimate + text.duration(row.time)}
            if summary.has_device_time:
                cells["device"] = text.duration(row.device_time)
            cells["GB/s"] = text.rate(row.rate(row.bytes))
            cells["GFLOP/s"] = text.rate(row.rate(row.flops))
            yield row, cells, min(row.time / (summary.time or 1), 1)

    def badges(self) -> Iterator[tuple[Position, Badge]]:
        """The time of a region stands at its last line. A simulator's would mislead there."""
        for row in self.summary.lines:
            if row.lines and not (self.summary.run.simulated and row.launches):
                on_device = bool(row.device_time)
                spent = "~" * row.is_estimate + text.duration(row.device_time or row.time)
                meaning = f"The time of {row.site} on the {'device' if on_device else 'host'}"
                yield max(row.lines), Badge(spent + " on the device" * on_device, "time", meaning)

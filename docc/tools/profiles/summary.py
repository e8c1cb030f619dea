"""The numbers of a run, as the mean of some rounds. Times are nanoseconds."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from docc.errors import Position
from docc.runtime.profiling.records import COLUMNS, ROUNDS, ProfileError, Round, Run

#: A few times what a probe takes. It reads the clock, and for counters it calls the system.
_SHORTEST_VISIT, _SHORTEST_WITH_COUNTERS = 250, 3000
#: The share of the call from which a distorted time would mislead.
_WEIGHTY = 0.05


@dataclass
class LineTime:
    """What the regions with the same source lines have taken."""

    lines: dict[Position, str]
    site: str
    text: str
    #: On the calling thread, without the regions inside.
    time: float = 0
    #: Whether it is scaled up from some of the passes of a loop.
    is_estimate: bool = False
    #: Whether its visits are so short that the probes take much of their time.
    is_distorted: bool = False
    #: Of kernels and copies. A simulator has none.
    device_time: float = 0
    launches: float = 0
    #: The work, and the time in which it was done; None where that is not known.
    work_time: float | None = 0
    bytes: float = 0
    flops: float = 0

    def rate(self, amount: float) -> float | None:
        """In 10^9 a second."""
        return amount / self.work_time if self.work_time and amount else None


class Summary:
    def __init__(self, run: Run, only: int | None = None) -> None:
        self.run, self.only, self.all_rounds = run, only, run.rounds()
        count = len(self.all_rounds)
        if not count:
            raise ProfileError(run.folder / ROUNDS, "has no complete round")
        if only is not None and not 1 <= only <= count:
            raise ProfileError(run.folder, f"has no round {only}; its last is {count}")
        #: The first round starts threads and touches new pages, so it is left out beside others.
        self.rounds: Sequence[Round] = (
            self.all_rounds[only - 1 : only] if only else self.all_rounds[count > 1 :]
        )
        self.mean = {
            name: [
                sum(values) / len(self.rounds)
                for values in zip(*(one.totals[name] for one in self.rounds), strict=True)
            ]
            for name in COLUMNS
        }
        self.children: list[list[int]] = [[] for _ in run.regions]
        for place, region in enumerate(run.regions[1:], 1):
            self.children[region.parent].append(place)
        self._share_out()

    def _share_out(self) -> None:
        """The passes of a loop that were not timed go to its regions as the timed ones did."""
        time, untimed = self.mean["time"], self.mean["untimed"]
        self.scale = [1.0] * len(time)
        self._measured: list[float] = []
        for place, children in enumerate(self.children):
            inside = sum(time[child] for child in children)
            skipped = untimed[place] if inside else 0
            for child in children:
                self.scale[child] = self.scale[place] * (1 + (skipped and skipped / inside))
            self._measured.append(max(time[place] - inside - skipped, 0))

    @property
    def basis(self) -> str:
        first, last = self.rounds[0].number, self.rounds[-1].number
        return f"round {first}" if first == last else f"mean of rounds {first}-{last}"

    @property
    def has_device_time(self) -> bool:
        return bool(self.run.platform) and not self.run.simulated

    @property
    def time(self) -> float:
        return self.mean["time"][0]

    def total(self, column: str) -> float:
        return sum(self.mean[column])

    def visited(self) -> Iterator[int]:
        return (place for place, visits in enumerate(self.mean["visits"]) if visits)

    def own_time(self, place: int) -> float:
        return self._measured[place] * self.scale[place]

    def device_time(self, place: int) -> float:
        busy = self.mean["kernel_time"][place] + self.mean["copy_time"][place]
        return busy if self.has_device_time else 0

    def busy_time(self, place: int) -> float:
        """Its own time, with a device's work in place of the host's waiting."""
        waiting = self.mean["issue_time"][place] if self.has_device_time else 0
        return max(self.own_time(place) - waiting, 0) + self.device_time(place)

    def _work_time(self, place: int) -> float | None:
        if self.mean["uncounted"][place]:
            return None
        if self.mean["launches"][place]:
            return self.mean["kernel_time"][place] if self.has_device_time else None
        return max(self._measured[place] - self.mean["issue_time"][place], 0)

    def _is_distorted(self, place: int) -> bool:
        visits, time = self.mean["visits"][place], self._measured[place]
        shortest = _SHORTEST_WITH_COUNTERS if self.run.pmu else _SHORTEST_VISIT
        return 0 < time < visits * shortest and self.own_time(place) > _WEIGHTY * self.time

    @cached_property
    def lines(self) -> list[LineTime]:
        """In the order of the source."""
        found: dict[tuple[Position, ...], LineTime] = {}
        for place in filter(None, self.visited()):
            region = self.run.regions[place]
            fresh = LineTime(region.lines, region.site or "return", region.text)
            row = found.setdefault(tuple(region.lines), fresh)
            row.time += self.own_time(place)
            row.is_estimate |= self.scale[place] > 1
            row.is_distorted |= self._is_distorted(place)
            row.device_time += self.device_time(place)
            row.launches += self.mean["launches"][place]
            spent, scale = self._work_time(place), self.scale[place]
            if spent is None or row.work_time is None:
                row.work_time = None
            else:
                row.work_time += spent * scale
                row.bytes += self.mean["bytes"][place] * scale
                row.flops += self.mean["flops"][place] * scale
        return [found[key] for key in sorted(found, key=lambda lines: (not lines, lines))]

    def critical_path(self, place: int = 0) -> tuple[float, list[int]]:
        """The longest chain of dependent regions within one, and the regions on it. The passes of
        a loop count as following each other."""
        length, path = self.busy_time(place), [place]
        children = [child for child in self.children[place] if self.mean["visits"][child]]
        for body in dict.fromkeys(self.run.regions[child].body for child in children):
            chains: dict[int, tuple[float, list[int]]] = {}
            for child in (c for c in self.children[place] if self.run.regions[c].body == body):
                earlier = (chains[p] for p in self._predecessors.get(child, ()) if p in chains)
                before, own = max(earlier, default=(0.0, [])), self.critical_path(child)
                chains[child] = before[0] + own[0], before[1] + own[1]
            longest = max(chains.values())
            length, path = length + longest[0], path + longest[1]
        return length, [step for step in path if self.mean["visits"][step]]

    @cached_property
    def _predecessors(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        for edge in self.run.edges:
            if edge.kind != "carried":
                found.setdefault(edge.succ, []).append(edge.pred)
        return found

    def core_loads(self) -> dict[int, Counter[tuple[str, int]]]:
        """For each region, the instructions of each simulated core, in all the rounds."""
        found: dict[int, Counter[tuple[str, int]]] = {}
        for pipe in (pipe for one in self.rounds for pipe in one.pipes if pipe.instructions):
            found.setdefault(pipe.region, Counter())[pipe.kind, pipe.core] += pipe.instructions
        return found

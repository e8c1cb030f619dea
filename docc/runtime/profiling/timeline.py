"""A run's events as named slices on lanes, and those in the trace format that Perfetto opens."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from docc.runtime.profiling.records import Event, Round, Run

_NAMES = {
    "routine": "Python routine",
    "to_device": "copy to device",
    "to_host": "copy to host",
    "within_device": "fill or copy on device",
}
ON_DEVICE = ("kernel", "to_device", "to_host", "within_device")
ON_CORE = ("vector_core", "cube_core")
_SIMULATOR = "simulator (the host's time, not a device's)"
_WITH_BYTES = ("allocation", "to_device", "to_host", "within_device")


class Lane(NamedTuple):
    group: str
    number: int
    name: str


class Slice(NamedTuple):
    lane: Lane
    name: str
    event: Event


def _lane(run: Run, event: Event) -> Lane:
    if event.kind in ON_CORE:
        return Lane(
            _SIMULATOR, 1 + event.lane, f"simulated {event.kind.replace('_', ' ')} {event.lane}"
        )
    if event.kind not in ON_DEVICE:
        return Lane("host", event.lane, f"thread {event.lane}")
    if run.simulated:
        return Lane(_SIMULATOR, 0, "simulated stream")
    return Lane("device", 0, "stream")


def _name(run: Run, event: Event) -> str:
    region = run.regions[event.region]
    if event.kind == "kernel":
        return f"kernel of line {event.value}"
    if event.kind not in ("region", "share", *ON_CORE):
        return _NAMES.get(event.kind, event.kind)
    return f"{region.site or 'return'} {region.text}".strip() if event.region else run.function


def slices(run: Run, one: Round) -> list[Slice]:
    """In the order of their starts, each before those that lie inside it."""

    def order(event: Event) -> tuple[int, int, bool, int]:
        return event.begin, -event.end, event.kind != "region", event.region

    found, free_from = [], 0
    for event in sorted(one.events(), key=order):
        if event.kind in ON_DEVICE:  # A device's clock is coarse, and slices must not overlap.
            event = event._replace(begin=max(event.begin, free_from), end=max(event.end, free_from))
            free_from = event.end
        found.append(Slice(_lane(run, event), _name(run, event), event))
    return found


def _label(kind: str, name: str, **place: int) -> dict[str, Any]:
    return {"ph": "M", "name": f"{kind}_name", **place, "args": {"name": name}}


def trace_events(run: Run, rounds: Sequence[Round]) -> Iterator[dict[str, Any]]:
    """Each thread that has called the program has lanes of its own."""
    processes: dict[str, int] = {}
    threads: dict[tuple[int, Lane], int] = {}
    callers = {
        thread: place for place, thread in enumerate(dict.fromkeys(r.thread for r in rounds))
    }
    all_slices = [(one, piece) for one in rounds for piece in slices(run, one)]
    for caller, lane in sorted({(callers[one.thread], piece.lane) for one, piece in all_slices}):
        if lane.group not in processes:
            processes[lane.group] = len(processes) + 1
            yield _label("process", lane.group, pid=processes[lane.group])
        threads[caller, lane] = tid = 100 + len(threads)
        name = lane.name + f" of caller {caller + 1}" * (len(callers) > 1)
        yield _label("thread", name, pid=processes[lane.group], tid=tid)
    origin = min((piece.event.begin for _, piece in all_slices), default=0)
    for one, (lane, name, event) in all_slices:
        details = {"round": one.number, "region": run.regions[event.region].number}
        if event.kind in _WITH_BYTES:
            details["bytes"] = event.value
        elif event.kind in ON_CORE:
            details["instructions"] = event.value
        yield {
            "ph": "X",
            "name": name,
            "cat": event.kind + ",simulated" * (lane.group == _SIMULATOR),
            "pid": processes[lane.group],
            "tid": threads[callers[one.thread], lane],
            "ts": (event.begin - origin) / 1000,
            "dur": (event.end - event.begin) / 1000,
            "args": details,
        }

"""The files that a run writes for other programs to read. `docs/profiling.md` describes them."""

import errno
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from docc.runtime.profiling import timeline
from docc.runtime.profiling.records import COUNTERS, HARDWARE_COUNTERS, Round, Run

TIMELINE, DEPS, SCOPES, PMU = "swimlane.json", "deps.json", "scope_stats.jsonl", "pmu.jsonl"
FORMATS = {
    TIMELINE: "docc-swimlane",
    DEPS: "docc-deps",
    SCOPES: "docc-scope-stats",
    PMU: "docc-pmu",
}
FORMAT_VERSION = 1
_SIMULATOR_COUNTS = ("launches", "blocks", "device_threads", "bytes_to_device", "bytes_to_host")
_NO_COUNTERS = "the processor, or the virtual machine, offers none"
_FORBIDDEN = "the system forbids them; see /proc/sys/kernel/perf_event_paranoid"
_REASONS = {
    **dict.fromkeys((errno.ENOENT, errno.ENODEV, errno.EOPNOTSUPP), _NO_COUNTERS),
    **dict.fromkeys((errno.EACCES, errno.EPERM), _FORBIDDEN),
    errno.ENOSYS: "the kernel has no perf_event_open",
    errno.EBUSY: "another program is using them",
}


def _header(run: Run, name: str) -> dict[str, Any]:
    return {
        "format": FORMATS[name],
        "format_version": FORMAT_VERSION,
        "function": run.function,
        "target": run.target,
        "platform": run.platform,
        "simulated": run.simulated,
    }


def _add_lines(path: Path, entries: Sequence[dict[str, Any]]) -> int:
    with open(path, "a", encoding="ascii") as file:
        return file.write("".join(json.dumps(entry) + "\n" for entry in entries))


def begin(run: Run) -> None:
    if run.dep_gen:
        text = json.dumps(dependencies(run), indent=1)
        (run.folder / DEPS).write_text(text + "\n", encoding="ascii")
    if run.scope_stats:
        _add_lines(run.folder / SCOPES, [_header(run, SCOPES)])
    if run.pmu:
        source = "simulator" if run.simulated else "host"
        _add_lines(run.folder / PMU, [{**_header(run, PMU), "source": source}])


def append(run: Run, last: Round) -> int:
    """Add a round to the files that have lines for each, and give the bytes that this took."""
    size = _add_lines(run.folder / SCOPES, list(scopes(run, last))) if run.scope_stats else 0
    return size + (_add_lines(run.folder / PMU, list(counters(run, last))) if run.pmu else 0)


def write_timeline(run: Run, rounds: Sequence[Round], folder: Path) -> None:
    if not run.swimlane:
        return
    about = {**_header(run, TIMELINE), "level": run.swimlane, "rounds": len(rounds)}
    about["dropped_events"] = sum(one.dropped for one in rounds)
    events = ",\n".join(map(json.dumps, timeline.trace_events(run, rounds)))
    text = f'{{"otherData": {json.dumps(about)},\n"traceEvents": [\n{events}\n]}}\n'
    partial = folder / f".{TIMELINE}.{os.getpid()}"
    try:
        partial.write_text(text, encoding="ascii")
        partial.replace(folder / TIMELINE)
    finally:
        partial.unlink(missing_ok=True)


def dependencies(run: Run) -> dict[str, Any]:
    numbers = [region.number for region in run.regions]
    regions = [
        {
            "region": region.number,
            "parent": numbers[region.parent] or None,
            "lines": [[at.file, at.line, text] for at, text in region.lines.items()],
            "reads": region.reads,
            "writes": region.writes,
        }
        for region in run.regions[1:]
    ]
    edges = [{**e._asdict(), "pred": numbers[e.pred], "succ": numbers[e.succ]} for e in run.edges]
    return {**_header(run, DEPS), "regions": regions, "data": run.data, "edges": edges}


def _visited(run: Run, one: Round) -> Iterator[tuple[int, dict[str, Any]]]:
    for place, region in enumerate(run.regions):
        if visits := one.totals["visits"][place]:
            about = {"round": one.number, "region": region.number, "site": region.site}
            yield place, {**about, "depth": region.depth, "visits": visits}


def sides(run: Run) -> tuple[str, ...]:
    return ("host", "device") if run.platform else ("host",)


def scopes(run: Run, one: Round) -> Iterator[dict[str, Any]]:
    columns = [f"{side}_{moment}" for side in sides(run) for moment in ("begin", "peak", "end")]
    for place, about in _visited(run, one):
        yield {**about, **{f"{name}_bytes": one.totals[name][place] for name in columns}}


def counts(run: Run, one: Round) -> dict[str, list[int]]:
    """Those that this round has, each with its value for each region."""
    if run.simulated:
        found = {name: one.totals[name] for name in _SIMULATOR_COUNTS if any(one.totals[name])}
        for pipe in one.pipes:
            for unit, count in (("instructions", pipe.instructions), ("bytes", pipe.bytes)):
                if count:
                    found.setdefault(f"{pipe.name}_{unit}", [0] * len(run.regions))
                    found[f"{pipe.name}_{unit}"][pipe.region] += count
        return found
    return {name: one.totals[name] for name in COUNTERS if name not in one.counter_errors}


def counters(run: Run, one: Round) -> Iterator[dict[str, Any]]:
    known = counts(run, one)
    if lack := lack_of_counters(run, one):
        yield {"round": one.number, "message": lack}
    for place, about in _visited(run, one) if known else ():
        yield {**about, **{name: values[place] for name, values in known.items()}}


def lack_of_counters(run: Run, one: Round) -> str:
    """What is missing and why, or nothing."""
    if run.simulated:
        return (
            "" if counts(run, one) else "the simulator has counted nothing, as nothing ran on it."
        )
    lacks = ["the device's own counters are not read; use its vendor's profiler."] * bool(
        run.platform
    )
    if missing := [name for name in HARDWARE_COUNTERS if name in one.counter_errors]:
        code = one.counter_errors[missing[0]]
        reason = _REASONS.get(code) or errno.errorcode.get(code, "unknown error")
        which = "" if len(missing) == len(HARDWARE_COUNTERS) else f" for {', '.join(missing)}"
        lacks.append(f"there are no hardware counters{which} here: {reason}.")
    return " Also, ".join(lacks)

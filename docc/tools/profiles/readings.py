"""Each reading gives its heading and then its lines."""

from collections.abc import Iterator

from docc.runtime.profiling import exports
from docc.runtime.profiling.records import Round
from docc.tools.profiles import text
from docc.tools.profiles.summary import Summary
from docc.tools.profiles.text import duration, percent, size, table

SIMULATED = (
    "The device is simulated: these are the host's times, with the simulator's own work in them. "
    "They say nothing about a device."
)
ESTIMATED = "~ is scaled up from some passes of a loop, whose regions are too short to time in all."
_MOST_ROUNDS = 20
_BAR = 30


def lines(summary: Summary) -> Iterator[str]:
    yield f"Time per line ({summary.basis})"
    has_device, has_launches = summary.has_device_time, bool(summary.run.platform)
    head = ["<line", "host" if has_launches else "time", "share"]
    head += ["launches"] * has_launches + ["device"] * has_device + ["GB/s", "GFLOP/s", "<source"]
    rows = [
        [
            row.site,
            "~" * row.is_estimate + duration(row.time),
            percent(row.time, summary.time),
            *[f"{row.launches:g}"] * has_launches,
            *[duration(row.device_time)] * has_device,
            text.rate(row.rate(row.bytes)),
            text.rate(row.rate(row.flops)),
            text.shortened(row.text),
        ]
        for row in summary.lines
    ]
    yield from table(head, [*rows, ["the call", duration(summary.time), *[""] * (len(head) - 2)]])
    yield from (f"  {note}" for note in notes_on_lines(summary))


def notes_on_lines(summary: Summary) -> Iterator[str]:
    yield from [ESTIMATED] * any(row.is_estimate for row in summary.lines)
    if sites := ", ".join(row.site for row in summary.lines if row.is_distorted):
        yield (
            f"Each visit of {sites} is so short that the probes take much of it. "
            "The shares there are rough, and the rates too low."
        )
    yield from [SIMULATED] * summary.run.simulated


def rounds(summary: Summary) -> Iterator[str]:
    yield "Host against device time"
    head = ["round", "host"]
    if summary.run.platform:
        head += ["in the simulator" if summary.run.simulated else "issuing or waiting"]
        head += ["device", "kernels", "copies"] if summary.has_device_time else []
        head += ["launches", "to device", "to host"]
    else:
        head += ["on threads"]

    def row(one: Round) -> list[object]:
        total = {name: sum(values) for name, values in one.totals.items()}
        cells: list[object] = [one.number, duration(one.totals["time"][0])]
        if not summary.run.platform:
            return [*cells, duration(total["fork_time"])]
        cells.append(duration(total["issue_time"]))
        if summary.has_device_time:
            parts = total["kernel_time"], total["copy_time"]
            cells += map(duration, (sum(parts), *parts))
        return [
            *cells,
            total["launches"],
            *(size(total[f"bytes_to_{x}"]) for x in ("device", "host")),
        ]

    shown = summary.all_rounds if summary.only is None else list(summary.rounds)
    half = _MOST_ROUNDS // 2
    rows = list(map(row, shown if len(shown) <= _MOST_ROUNDS else [*shown[:half], *shown[-half:]]))
    if len(shown) > _MOST_ROUNDS:
        rows.insert(half, ["...", *[""] * (len(head) - 1)])
    yield from table(head, rows)
    if not summary.has_device_time:
        reason = "it is simulated" if summary.run.simulated else "the target has no device"
        yield f"  There is no device time: {reason}."


def critical_path(summary: Summary) -> Iterator[str]:
    yield f"Critical path ({summary.basis})"
    length, path = summary.critical_path()
    everything = sum(map(summary.busy_time, summary.visited()))
    rows = [
        [
            summary.run.regions[place].number,
            "~" * (summary.scale[place] > 1) + duration(summary.busy_time(place)),
            percent(summary.busy_time(place), length),
            text.title(summary.run, place),
        ]
        for place in path[1:]
    ]
    yield from table(["<region", "time", "share", "<source"], rows)
    yield (
        f"  The longest chain of dependent regions takes {duration(length)}, which is "
        f"{percent(length, everything)} of the {duration(everything)} that all take in turn."
    )
    yield from [f"  {SIMULATED}"] * summary.run.simulated


def dependencies(summary: Summary) -> Iterator[str]:
    yield "Dependencies"
    run, rows = summary.run, []
    for place, region in enumerate(run.regions[1:], 1):
        needs: dict[str, list[str]] = {}
        for edge in (edge for edge in run.edges if edge.succ == place):
            note = "" if edge.kind == "flow" else f" ({edge.kind})"
            needs.setdefault(run.regions[edge.pred].number, []).append(edge.data + note)
        after = "; ".join(f"{pred}: {', '.join(data)}" for pred, data in needs.items())
        cells = (region.site, ", ".join(region.reads), ", ".join(region.writes), after)
        rows.append([region.number, *(cell or "-" for cell in cells)])
    yield from table(["<region", "<line", "<reads", "<writes", "<depends on"], rows)


def scope_peaks(summary: Summary) -> dict[int, dict[str, int]]:
    """For each region, the most bytes on each side. The first round counts too."""
    seen = summary.all_rounds if summary.only is None else summary.rounds
    return {
        place: {
            side: max(one.totals[f"{side}_peak"][place] for one in seen)
            for side in exports.sides(summary.run)
        }
        for place in range(len(summary.run.regions))
        if any(one.totals["visits"][place] for one in seen)
    }


def scopes(summary: Summary) -> Iterator[str]:
    yield "Peak memory per scope"
    peaks = scope_peaks(summary)
    highest = max(max(sides.values()) for sides in peaks.values()) or 1
    rows = [
        [
            summary.run.regions[place].number or "-",
            *(
                cell
                for peak in sides.values()
                for cell in (size(peak), "#" * -(-_BAR * peak // highest))
            ),
            text.title(summary.run, place),
        ]
        for place, sides in peaks.items()
    ]
    head = [name for side in exports.sides(summary.run) for name in (side, "<")]
    yield from table(["<region", *head, "<source"], rows)


def counters(summary: Summary) -> Iterator[str]:
    run = summary.run
    yield f"{'Counts of the simulator' if run.simulated else 'Counters'} ({summary.basis})"
    counted = [exports.counts(run, one) for one in summary.rounds]
    # A simulator leaves out what is zero, and a counter what it could not read.
    names = [
        name
        for name in dict.fromkeys(name for one in counted for name in one)
        if run.simulated or all(name in one for one in counted)
    ]

    def mean(name: str, place: int) -> int:
        return round(sum(one[name][place] for one in counted if name in one) / len(counted))

    rows = [
        [
            run.regions[place].number,
            *(f"{mean(name, place):,}" for name in names),
            text.title(run, place),
        ]
        for place in filter(None, summary.visited())
    ]
    if names:
        yield from table(["<region", *(name.replace("_", " ") for name in names), "<source"], rows)
    lacks = dict.fromkeys(exports.lack_of_counters(run, one) for one in summary.rounds)
    yield from (f"  {lack[0].upper()}{lack[1:]}" for lack in lacks if lack)

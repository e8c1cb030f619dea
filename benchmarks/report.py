"""Results as Markdown."""

from collections.abc import Callable, Iterable, Sequence
from statistics import geometric_mean, median

from benchmarks.results import Measurement, Results, Row


def markdown(results: Results) -> str:
    sections = {
        "Summary": _summary(results),
        "Time": _times(results),
        "Compile time, s": _figures(results, lambda found: found.compile_seconds, 1),
        "Peak memory, MB": _figures(results, lambda found: found.peak_bytes, 1e-6),
        "Notes": _notes(results),
    }
    versions = ", ".join(f"{name} {version}" for name, version in results.systems.items())
    parts = [f"{setting_of(results)}.\n{versions}."]
    parts += [f"## {title}\n\n{text}" for title, text in sections.items() if text]
    return "\n\n".join(parts) + "\n"


def setting_of(results: Results) -> str:
    machine = results.machine
    return (
        f"{machine.processor}, {machine.cores} cores, {machine.bytes_per_second / 1e9:.1f} GB/s, "
        f"{machine.flops_per_second / 1e9:.0f} GFLOP/s in dgemm; "
        f"size {results.size}, target {results.target}"
    )


def speedups(rows: Iterable[Row], system: str, over: Sequence[str] = ("numpy",)) -> list[float]:
    """Against the best of `over`, on the kernels where both sides have a valid result."""
    return [ratio for row in rows if (ratio := row.speedup(system, over))]


def number(value: float) -> str:
    """Three digits, without an exponent."""
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}" if value >= 1e-3 else f"{value:.6f}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = [header, *rows]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    return "\n".join(
        f"| {' | '.join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])} |"
        for first, *rest in cells
    )


def _summary(results: Results) -> str:
    compilers = [name for name in results.systems if name != "numpy"]
    pairs = [(f"{name} over NumPy", name, ["numpy"]) for name in compilers]
    if "docc" in compilers:
        peers = [name for name in compilers if name != "docc"]
        if modes := [name for name in peers if name.startswith("numba")]:
            pairs.append(("docc over the better Numba mode", "docc", modes))
        if "cupy" in peers:
            pairs.append(("docc over CuPy", "docc", ["cupy"]))
        if peers:
            pairs.append(("docc over the best peer or NumPy", "docc", [*peers, "numpy"]))
    groups = [results.rows]
    groups += [[row for row in results.rows if row.style == s] for s in ("array", "loops")]
    lines = []
    for label, system, over in pairs:
        ratios = [speedups(group, system, over) for group in groups]
        means = [number(geometric_mean(some)) if some else "-" for some in ratios]
        losses = sum(ratio < 0.9 for ratio in ratios[0])
        lines.append([label, *means, f"{len(ratios[0])} of {len(results.rows)}", str(losses)])
    header = ["geometric mean of speed-ups", "all", "array", "loops", "kernels", "below 0.9"]
    return table(header, lines) if lines else ""


def _times(results: Results) -> str:
    def cell(row: Row, system: str) -> str:
        found = row.measurements[system]
        if found.seconds is None:
            return found.status
        ratio = system != "numpy" and row.speedup(system)
        return number(found.seconds * 1e3) + (f" ({number(ratio)}x)" if ratio else "")

    def limit(row: Row) -> list[str]:
        seconds, cause = row.limit(results.machine)
        own = row.best_seconds(["docc"])
        return [f"{number(seconds * 1e3)} {cause}", f"{seconds / own:.0%}" if own else "-"]

    return "In milliseconds, with the speed-up over NumPy.\n\n" + table(
        ["kernel", "style", *results.systems, "limit", "docc's share"],
        (
            [row.kernel, row.style, *(cell(row, name) for name in results.systems), *limit(row)]
            for row in results.rows
        ),
    )


def _figures(results: Results, pick: Callable[[Measurement], float | None], scale: float) -> str:
    columns = []
    for system in results.systems:
        values = [pick(row.measurements[system]) for row in results.rows]
        if known := [value for value in values if value is not None]:
            values += [median(known), max(known)]
            columns.append([system, *("-" if v is None else number(v * scale) for v in values)])
    labels = ["kernel", *(row.kernel for row in results.rows), "**median**", "**largest**"]
    header, *lines = zip(labels, *columns, strict=True)
    return table(header, lines) if columns else ""


def _notes(results: Results) -> str:
    problems = [
        f"{row.kernel}, {system}, {found.status}: `{found.note.replace('`', '')}`"
        for row in results.rows
        for system, found in row.measurements.items()
        if found.note
    ]
    return "\n".join(f"- {note}" for note in [*results.notes, *problems])

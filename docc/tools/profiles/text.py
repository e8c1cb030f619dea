"""Numbers and tables as the readings print them."""

from collections.abc import Iterator, Sequence

from docc.runtime.profiling.records import Run

_LONGEST_SOURCE = 60


def _scaled(value: float, units: Sequence[str]) -> str:
    for unit in units:
        if value < 999.5 or unit == units[-1]:
            break
        value /= 1000
    digits = 0 if value >= 99.95 or unit == units[0] else 1 if value >= 9.995 else 2
    return f"{value:.{digits}f} {unit}"


def duration(nanoseconds: float) -> str:
    return _scaled(nanoseconds, ("ns", "us", "ms", "s"))


def size(count: float) -> str:
    return _scaled(count, ("B", "kB", "MB", "GB", "TB"))


def percent(part: float, whole: float) -> str:
    return f"{100 * part / whole:.1f}%" if whole > 0 else "-"


def rate(value: float | None) -> str:
    return "-" if value is None else f"{value:.{2 if value < 10 else 1}f}"


def shortened(source: str) -> str:
    return source if len(source) <= _LONGEST_SOURCE else source[: _LONGEST_SOURCE - 3] + "..."


def title(run: Run, place: int) -> str:
    region = run.regions[place]
    return f"{region.site} {shortened(region.text)}".strip() or "return" if place else "the call"


def table(head: Sequence[str], rows: Sequence[Sequence[object]]) -> Iterator[str]:
    """A heading that begins with `<` is that of a column of text, and the rest hold numbers."""
    cells = [[name.removeprefix("<") for name in head], *([*map(str, row)] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        columns = zip(head, row, widths, strict=True)
        padded = (x.ljust(w) if name.startswith("<") else x.rjust(w) for name, x, w in columns)
        yield ("  " + "  ".join(padded)).rstrip()

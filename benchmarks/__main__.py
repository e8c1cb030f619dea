"""Time the kernels under docc, NumPy and the other compilers that are installed."""

import argparse
import importlib.util
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks import report, runner
from benchmarks.kernels import KERNELS, SIZES
from benchmarks.results import Results
from benchmarks.systems import SYSTEMS
from docc import targets
from docc.errors import suggestion


def main(arguments: Sequence[str] | None = None) -> int:
    """The exit status is 1 if NumPy or docc has no valid result for some kernel."""
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.list:
        for kernel in KERNELS.values():
            print(f"{kernel.name:22}{kernel.style:7}{kernel.function.__module__}")
        return 0
    for name in options.kernels:
        if name not in KERNELS:
            parser.error(f"unknown kernel {name!r}. {suggestion(name, KERNELS)}")
    if not options.timeout > 0:
        parser.error("--timeout must be above zero")
    try:
        targets.find(options.target)
        results = _read(options.redraw) if options.redraw else None
        options.output.mkdir(parents=True, exist_ok=True)
        results = results or runner.run(
            list(dict.fromkeys(options.kernels or KERNELS)),
            options.systems,
            options.size,
            options.target,
            options.timeout,
            save=lambda so_far: (options.output / "results.json").write_text(so_far.to_json()),
        )
    except (OSError, ValueError) as error:
        parser.exit(2, f"{parser.prog}: error: {error}\n")
    _publish(results, options.output, options.chart)
    ours = (row.measurements.get(name) for row in results.rows for name in ("numpy", "docc"))
    return int(any(found and found.status != "ok" for found in ours))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("kernels", nargs="*", metavar="KERNEL", help="default: all")
    add("--list", action="store_true", help="name the kernels and stop")
    add(
        "--systems",
        nargs="+",
        choices=SYSTEMS,
        default=list(SYSTEMS),
        metavar="SYSTEM",
        help=f"of {', '.join(SYSTEMS)}; default: all. NumPy always runs, as the reference",
    )
    add("--size", choices=SIZES, default="full", help="default: %(default)s")
    add("--target", default="openmp", help="docc's target; default: %(default)s")
    add("--timeout", type=float, default=60, metavar="SECONDS", help="per process; default: 60")
    add(
        "--output",
        type=Path,
        default=Path("benchmark-results"),
        metavar="FOLDER",
        help="for results.json, results.md and the chart; default: %(default)s",
    )
    add("--chart", choices=("svg", "png", "none"), default="svg", help="default: %(default)s")
    add("--redraw", type=Path, metavar="JSON", help="make the table and chart of an earlier run")
    return parser


def _read(path: Path) -> Results:
    try:
        return Results.from_json(path.read_text())
    except ValueError as error:
        raise ValueError(f"cannot read {path}: {error}") from error


def _publish(results: Results, folder: Path, chart_format: str) -> None:
    text = report.markdown(results)
    (folder / "results.md").write_text(text)
    print(text)
    if chart_format != "none":
        if importlib.util.find_spec("matplotlib"):
            from benchmarks import chart

            chart.draw(results, folder / f"results.{chart_format}")
        else:
            print("The chart needs matplotlib: pip install '.[peers]'", file=sys.stderr)
    print(f"The files are in {folder}", file=sys.stderr)


if __name__ == "__main__":
    sys.exit(main())

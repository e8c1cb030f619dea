"""Read a profile: where the time and the memory of a program went.

Without a choice of readings, it prints all that the run has. Given a folder of runs, it reads the
newest. It also brings the run's timeline up to date, and draws its graph and its plot.
"""

from __future__ import annotations

import argparse
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from docc.errors import printable
from docc.runtime import profiling
from docc.runtime.profiling import exports
from docc.runtime.profiling.records import ProfileError, Run
from docc.tools.cli import CommandError, counted, warn

if TYPE_CHECKING:
    from docc.tools.profiles.summary import Summary

_warn = functools.partial(warn, "profile")
_READINGS = {
    "lines": "time per Python line, with GB/s and GFLOP/s",
    "rounds": "host against device time, round by round",
    "critical-path": "the longest chain of dependent regions",
    "verdict": "overhead against imbalance",
    "deps": "the dependency graph",
    "scopes": "peak memory per scope; needs enable_scope_stats",
    "counters": "hardware counters, or a simulator's counts; needs enable_pmu",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path", nargs="?", type=Path, help="a run, or a folder of runs (default: where they go)"
    )
    for name, meaning in _READINGS.items():
        parser.add_argument(
            f"--{name}", dest="readings", action="append_const", const=name, help=meaning
        )
    parser.add_argument("--round", type=int, metavar="N", help="only this call, counted from 1")
    parser.add_argument("--list", action="store_true", help="only list the runs, the newest last")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FOLDER", help="for the files (default: the run's)"
    )


def run(arguments: argparse.Namespace) -> int:
    from docc.tools.profiles.finding import folders_at, newest_first
    from docc.tools.profiles.summary import Summary

    path = arguments.path or profiling.root()
    try:
        folders = folders_at(path)
        runs = newest_first(folders, _warn)
        if (newest := next(runs, None)) is None:
            raise ProfileError(path, "has no run that can be read")
        if arguments.list:
            for run in reversed([newest, *runs]):
                print(_heading(run, len(run.rounds())))
            return 0
        summary = Summary(newest, arguments.round)
    except ProfileError as error:
        raise CommandError(error) from None
    chosen = _chosen(summary.run, arguments.readings)
    print(_heading(summary.run, len(summary.all_rounds)))
    if (count := folders.index(newest.folder) + 1) > 1:
        print(f"This is the newest of {count} runs; --list shows them all.")
    for name in chosen:
        print("", *_reading(name, summary), sep="\n")
    try:
        written = list(_write(summary, chosen, arguments.output, not arguments.readings))
    except OSError as error:
        if arguments.output:
            raise
        _warn(f"no files are written to the run: {error.strerror}. -o names another folder.")
    else:
        print(*[""] * bool(written), *written, sep="\n", end="\n" * bool(written))
    return 0


def _heading(run: Run, rounds: int) -> str:
    count = counted(rounds, "round")
    return printable(f"{run.folder}: {run.function}(), target {run.where}, {count}")


def _chosen(run: Run, asked: list[str] | None) -> list[str]:
    lacking = {"scopes": "enable_scope_stats" * (not run.scope_stats)}
    lacking["counters"] = "enable_pmu" * (not run.pmu)
    for name in asked or ():
        if option := lacking.get(name):
            raise CommandError(
                ProfileError(run.folder, f"was not run with {option}, which --{name} needs")
            )
    usual = [
        name for name in _READINGS if not lacking.get(name) and (name != "deps" or run.dep_gen)
    ]
    return list(dict.fromkeys(asked or usual))


def _reading(name: str, summary: Summary) -> Iterator[str]:
    from docc.tools.profiles import readings, verdict

    return {
        "lines": readings.lines,
        "rounds": readings.rounds,
        "critical-path": readings.critical_path,
        "verdict": verdict.verdict,
        "deps": readings.dependencies,
        "scopes": readings.scopes,
        "counters": readings.counters,
    }[name](summary)


def _write(
    summary: Summary, chosen: list[str], folder: Path | None, with_timeline: bool
) -> Iterator[str]:
    """Write the files, and say what each is."""
    from docc.sdfg.dot import DrawingError, to_svg
    from docc.tools.profiles import drawings

    run = summary.run
    folder = folder or run.folder

    def saved(name: str, content: str) -> str:
        (folder / name).write_text(content, encoding="utf-8")
        return printable(str(folder / name))

    folder.mkdir(parents=True, exist_ok=True)
    if run.swimlane and with_timeline:
        exports.write_timeline(run, summary.all_rounds, folder)
        dropped = sum(one.dropped for one in summary.all_rounds)
        note = f" (without {dropped:,} events, which the readings include)" * bool(dropped)
        yield f"Timeline for Perfetto: {printable(str(folder / exports.TIMELINE))}{note}"
    if "deps" in chosen:
        graph = drawings.dependency_graph(summary)
        path = saved("deps.dot", graph)
        try:
            path = saved("deps.svg", to_svg(graph))
        except DrawingError as error:
            _warn(f"the graph is not drawn: {error}.")
        yield f"Dependency graph: {path}"
    if "scopes" in chosen:
        yield f"Plot of scope peaks: {saved('scope_peaks.svg', drawings.scope_plot(summary))}"

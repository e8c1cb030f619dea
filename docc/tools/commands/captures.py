"""List what capture_args=True saved, or compare two runs.

Given a folder of runs, it lists them. Given a run, it lists the values of each region. Given two
runs, it finds the first region of the first that differs from the second, and then has status 1.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from docc.runtime import capture
from docc.tools.cli import FAILED, CommandError, counted, warn

if TYPE_CHECKING:
    from docc.tools.captures import CallComparison, Record, Run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", type=Path, help="a run, or a folder of runs (default: where they go)"
    )
    parser.add_argument("reference", nargs="?", type=Path, help="a run to compare it with")
    parser.add_argument("--call", type=int, metavar="N", help="only this call, counted from 1")


def run(arguments: argparse.Namespace) -> int:
    from docc.tools.captures import CaptureError, Run

    folder = arguments.folder or capture.root()
    try:
        if arguments.reference:
            return _compare(Run.open(folder), Run.open(arguments.reference), arguments.call)
        if runs := sorted(folder.glob(f"*/{capture.INDEX}")):
            _list_runs(runs)
        else:
            print("\n".join(_listing(Run.open(folder), arguments.call)))
    except CaptureError as error:
        raise CommandError(error) from None
    return 0


def _list_runs(indices: Sequence[Path]) -> None:
    from docc.tools.captures import CaptureError, Run

    for index in indices:
        try:
            print(_summary(Run.open(index)))
        except CaptureError as error:
            if len(indices) == 1:
                raise
            warn("captures", f"a run is left out: {error}")


def _summary(run: Run) -> str:
    size = sum(file.stat().st_size for file in run.folder.iterdir())
    return (
        f"{run.folder}: {run.function}(), target {run.target}, math {run.math}, "
        f"{counted(len(run.calls), 'call')}, {size / 1e6:.2f} MB"
        + ", ended by the size bound"
        * run.is_cut
    )


def _chosen(runs: Sequence[Run], call: int | None) -> list[int]:
    for run in runs:
        if call is not None and call not in run.calls:
            raise CommandError(f"{run.folder} has no call {call}")
    shared = [number for number in runs[0].calls if number in runs[-1].calls]
    return shared if call is None else [call]


def _source(record: Record, indent: str) -> Iterator[str]:
    return (f"{indent}{Path(at.file).name}:{at.line}: {text}" for at, text in record.lines.items())


def _listing(run: Run, call: int | None) -> Iterator[str]:
    yield _summary(run)
    for number in _chosen([run], call):
        yield f"call {number}"
        for record in run.calls[number]:
            indent = "  " * (1 + record.region.count("."))
            if record.event in ("enter", "return"):
                yield indent + record.title
                yield from _source(record, indent + "  ")
            way = "in" if record.event in ("call", "enter") else "out"
            for value in record.values:
                declared = f"{value.name}: {value.dtype}{list(value.shape) or ''}"
                file = value.path.name if value.path else "(left out by the size bound)"
                yield f"{indent}{'  ' * (record.event != 'call')}{way:<4}{declared:<36} {file}"
        if run.calls[number][-1].event != "return":
            yield "  no return was saved"


def _compare(ours: Run, theirs: Run, call: int | None) -> int:
    from docc.tools.captures import compare_call

    if ours.function != theirs.function:
        raise CommandError(f"these are runs of {ours.function}() and of {theirs.function}()")
    numbers, compared, left_out = _chosen([ours, theirs], call), 0, 0
    for number in numbers:
        found = compare_call(ours.calls[number], theirs.calls[number])
        if lines := list(_findings(found, ours, theirs, number)):
            print("\n".join(lines))
            return FAILED
        if found.first:
            print(f"call {number}: {found.first.record.title} differs, but no result does")
        compared, left_out = compared + found.compared, left_out + found.left_out
    if not compared:
        raise CommandError("the runs have no saved values in common")
    if call is None and len(ours.calls) != len(theirs.calls):
        print(f"the runs have {len(ours.calls)} and {len(theirs.calls)} calls")
    if left_out or ours.is_cut or theirs.is_cut:
        print("the size bound left out some values, which were not compared")
    print(f"the runs agree on {counted(compared, 'value')} in {counted(len(numbers), 'call')}")
    return 0


def _findings(found: CallComparison, ours: Run, theirs: Run, number: int) -> Iterator[str]:
    from docc.tools.captures import has_returned

    if found.has_all_results and not found.results:
        return
    stopped = [run for run in (ours, theirs) if not has_returned(run.calls[number])]
    if first := found.first:
        yield f"call {number} first differs at {first.record.title} of {ours.folder}"
        yield from _source(first.record, "    ")
        yield f"  {first.difference}"
        yield f"  compared with {first.reference.title} of {theirs.folder}"
    elif len(stopped) == 1 and not stopped[0].is_cut:
        last = stopped[0].calls[number][-1]
        yield f"call {number} raised or crashed in {stopped[0].folder} only, at {last.title}"
        yield from _source(last, "    ")
    else:
        return
    for mismatch in found.arguments:
        yield f"  the arguments differed too: {mismatch.difference}"

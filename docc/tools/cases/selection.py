"""The flags that choose among the cases of a file."""

import argparse
import fnmatch
import random
import sys
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from docc.errors import printable, suggestion
from docc.tools.cases import flags, results
from docc.tools.cases.casefile import COLUMNS, Case, CaseFile, read_cases
from docc.tools.cases.table import FileError
from docc.tools.cli import CommandError

_MOST_PROBLEMS = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.allow_abbrev = False
    add = parser.add_argument_group("cases").add_argument
    add("-i", "--input", type=Path, required=True, metavar="FILE", help="the case file, a CSV")
    names: dict[str, Any] = {"type": flags.words, "action": "extend", "metavar": "A,B"}
    numbers: dict[str, Any] = {"type": flags.spans, "action": "extend", "metavar": "1,3-5"}
    add("-t", "--testcase", help="only these; * and ? are wildcards", **names)
    add("--testcase-index", "--ti", help="only these, counted from 1", **numbers)
    add(
        "--testcase-count",
        "--tc",
        type=flags.positive_count,
        metavar="N",
        help="only N of them, drawn by --seed",
    )
    add("--operator", "--op", help="only those of these functions", **names)
    add("--exclude-operator", "--no-op", help="not those of these functions", **names)
    add("--priority", help="only those of these priorities", **numbers)
    add("--rerun", type=Path, metavar="FILE", help="only the failures in this result file")
    add("--seed", type=flags.count, default=0, metavar="N", help="of the inputs, and of --tc")


def selected(arguments: argparse.Namespace) -> CaseFile:
    """The chosen cases, with those that are disabled. Only `--rerun` may leave none."""
    try:
        cases, titles = read_cases(arguments.input)
        earlier = results.failures(arguments.rerun) if arguments.rerun else None
    except FileError as error:
        *problems, last = str(error).splitlines()
        for problem in problems[:_MOST_PROBLEMS]:
            print(f"docc {arguments.command}: {problem}", file=sys.stderr)
        more = len(problems) + 1 - _MOST_PROBLEMS
        raise CommandError(last if more < 2 else f"and {more} more") from None
    if unused := [t for name, t in titles.items() if name not in {*COLUMNS, *results.COLUMNS}]:
        note = f"docc {arguments.command}: these columns are not used: {', '.join(unused)}"
        print(printable(note), file=sys.stderr)
    failed = None if earlier is None else [name for name in earlier if earlier[name]]
    if earlier is not None:  # as after a run that was cut short
        if absent := sum(case.is_enabled and case.name not in earlier for case in cases):
            note = f"{arguments.rerun} has no result for {absent} of the cases; they are left out"
            print(printable(f"docc {arguments.command}: {note}"), file=sys.stderr)
    if failed == []:
        return CaseFile([], titles)
    chosen = _filtered(cases, arguments, failed)
    enabled = [case.number for case in chosen if case.is_enabled]
    if (count := arguments.testcase_count) and count < len(enabled):
        drawn = set(random.Random(arguments.seed).sample(enabled, count))
        chosen = [case for case in chosen if case.number in drawn]
    if not chosen:
        raise CommandError(f"no case of {arguments.input} meets all these conditions")
    return CaseFile(chosen, titles)


def _function_names(case: Case) -> tuple[str, ...]:
    return case.op_name, case.op_name.rpartition(":")[2]


def _matching(
    cases: Sequence[Case], flag: str, patterns: list[str], names: Callable[[Case], Sequence[str]]
) -> set[int]:
    numbers: dict[str, set[int]] = {}
    for case in cases:
        for name in names(case):
            numbers.setdefault(name, set()).add(case.number)
    found: set[int] = set()
    for pattern in (unicodedata.normalize("NFC", pattern) for pattern in patterns):
        is_literal = pattern in numbers or flag == "--rerun"
        matches = numbers.keys() & {pattern} if is_literal else fnmatch.filter(numbers, pattern)
        if not matches:
            hint = suggestion(pattern, numbers)
            raise CommandError(
                f"{flag}: no case has {pattern!r}. {hint if len(hint) < 200 else ''}"
            )
        found.update(*(numbers[name] for name in matches))
    return found


def _filtered(
    cases: list[Case], arguments: argparse.Namespace, failed: list[str] | None
) -> list[Case]:
    kept = {case.number for case in cases}
    for flag, names in (("--testcase", arguments.testcase), ("--rerun", failed)):
        if names is not None:
            kept &= _matching(cases, flag, names, lambda case: [case.name])
    if arguments.operator is not None:
        kept &= _matching(cases, "--op", arguments.operator, _function_names)
    kept -= _matching(cases, "--no-op", arguments.exclude_operator or [], _function_names)
    if spans := arguments.testcase_index:
        if any(not 1 <= span.start <= len(cases) for span in spans):
            raise CommandError(f"--ti: the cases are numbered from 1 to {len(cases)}")
        kept = {number for number in kept if any(number in span for span in spans)}
    if spans := arguments.priority:
        kept &= {case.number for case in cases if any(case.priority in span for span in spans)}
    return [case for case in cases if case.number in kept]

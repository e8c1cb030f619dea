"""The result file."""

import csv
import statistics
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TextIO

from docc.errors import suggestion
from docc.tools.cases.casefile import Case
from docc.tools.cases.status import FAILURES, STATUSES, Result
from docc.tools.cases.table import (
    VERSION_COLUMN,
    FileError,
    column_name,
    escaped,
    place,
    read_table,
)

FORMAT_VERSION = 1
_ALIASES = {"precision_status": "status"}


def microseconds(result: Result, pick: Callable[[list[float]], float] = statistics.median) -> str:
    return f"{pick(result.seconds) * 1e6:.1f}" if result.seconds else ""


COLUMNS: dict[str, Callable[[Case, Result], object]] = {
    "testcase_name": lambda case, result: case.name,
    "status": lambda case, result: result.status,
    "op_name": lambda case, result: case.op_name,
    "target": lambda case, result: result.target,
    "platform": lambda case, result: result.platform,
    "compare": lambda case, result: result.method,
    "precision": lambda case, result: result.precision,
    "compile_s": lambda case, r: "" if r.compile_seconds is None else f"{r.compile_seconds:.3f}",
    "median_us": lambda case, result: microseconds(result),
    "min_us": lambda case, result: microseconds(result, min),
    "detail": lambda case, result: " ".join(result.detail.split()),
    VERSION_COLUMN: lambda case, result: FORMAT_VERSION,
}


def chosen_columns(
    titles: Sequence[str] | None, given: Mapping[str, str], preserve: bool
) -> dict[str, str]:
    """The name and title of each column. `given` has those of the case file."""
    columns = dict(given) if preserve else {}
    for title in titles or COLUMNS:
        name = _ALIASES.get(column_name(title), column_name(title))
        if name not in COLUMNS and name not in given:
            raise ValueError(
                f"--title: no column {title!r}. {suggestion(name, {*COLUMNS, *given})}"
            )
        columns.setdefault(name, title)
    return columns


class ResultWriter:
    def __init__(self, file: TextIO, columns: Mapping[str, str]) -> None:
        self._file, self._columns = file, columns
        self._write(list(columns.values()))

    def add(self, case: Case, result: Result) -> None:
        self._write(
            [
                str(COLUMNS[name](case, result))
                if name in COLUMNS
                else case.row.cells.get(name, "")
                for name in self._columns
            ]
        )

    def _write(self, cells: list[str]) -> None:
        csv.writer(self._file, lineterminator="\n").writerow(map(escaped, cells))
        self._file.flush()


def failures(path: Path) -> dict[str, bool]:
    """Whether each case of an earlier run has failed, by its name."""
    table = read_table(path, {**{name: name for name in COLUMNS}, **_ALIASES}, FORMAT_VERSION)
    for name in ("testcase_name", "status"):
        if name not in table.titles:
            raise FileError(f"{path} has no column {name}, so it is no result file to rerun")
    failed: dict[str, bool] = {}
    for row in (row for row in table.rows if row.cells and not row.is_comment):
        if (status := row.cells.get("status", "").upper()) not in STATUSES:
            raise FileError(f"{place(path, row.number, 'status')}: {status!r} is not a status")
        name = row.cells.get("testcase_name", "")
        failed[name] = failed.get(name, False) or status in FAILURES
    return failed

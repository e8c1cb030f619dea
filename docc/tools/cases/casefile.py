"""Reading a file of cases."""

import difflib
import functools
import math
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from docc.tools.cases import cells
from docc.tools.cases.table import VERSION_COLUMN, FileError, Row, place, read_table
from docc.tools.precision import Tolerance

FORMAT_VERSION = 1
#: Each column, and what reads its cells.
COLUMNS: dict[str, Callable[[str], Any]] = {
    "testcase_name": functools.partial(unicodedata.normalize, "NFC"),
    "op_name": cells.function_name,
    "input_shapes": cells.shapes,
    "input_dtypes": cells.dtypes,
    "attributes": cells.attributes,
    "input_data_ranges": cells.ranges,
    "precision_tolerances": cells.tolerances,
    "absolute_precision": cells.absolute_tolerance,
    "priority": cells.whole_number,
    "is_enabled": cells.truth,
    "golden_api": cells.function_name,
    "remark": str,
    VERSION_COLUMN: str,
}
_REQUIRED = ("op_name", "input_shapes", "input_dtypes")
#: A row with only these is no case.
_COMMENTS = {"remark", VERSION_COLUMN}
_ALIASES = {
    "remarks": "remark",
    "api_name": "op_name",
    "tensor_view_shapes": "input_shapes",
    "tensor_dtypes": "input_dtypes",
}


@dataclass(frozen=True)
class Case:
    """One row. Its tuples have an item for each input, but `tolerances` one for each output."""

    name: str
    op_name: str = ""
    #: None for an argument that is None.
    shapes: tuple[cells.Shape | None, ...] = ()
    dtypes: tuple[str | None, ...] = ()
    attributes: dict[str, Any] = field(default_factory=dict)
    ranges: tuple[cells.Range | None, ...] = ()
    tolerances: tuple[Tolerance, ...] = ()
    golden_api: str = ""
    priority: int = 0
    is_enabled: bool = True
    #: Its place among the file's cases, from 1.
    number: int = 0
    path: Path = Path()
    row: Row = field(default_factory=lambda: Row(0, {}))

    @property
    def input_bytes(self) -> int:
        pairs = zip(self.shapes, self.dtypes, strict=True)
        return sum(math.prod(s) * np.dtype(d).itemsize for s, d in pairs if s is not None)

    def place(self, column: str) -> str:
        return place(self.path, self.row.number, column)


class CaseFile(NamedTuple):
    cases: list[Case]
    #: Each column's name, and its title as the file spells it.
    titles: dict[str, str]


class _CellError(Exception):
    def __init__(self, column: str, problem: object) -> None:
        super().__init__(problem)
        self.column = column


def read_cases(path: Path) -> CaseFile:
    table = read_table(path, {**{name: name for name in COLUMNS}, **_ALIASES}, FORMAT_VERSION)
    problems = [
        f"{path}, column {title}: there is no such column. Did you mean {near[0]!r}?"
        for name, title in table.titles.items()
        if name not in COLUMNS and (near := difflib.get_close_matches(name, COLUMNS, 1, 0.88))
    ]
    problems += [f"{path} has no column {name}" for name in _REQUIRED if name not in table.titles]
    if problems:
        raise FileError(*problems)
    cases: dict[str, Case] = {}
    for number, row in enumerate(filter(_is_case, table.rows), 1):
        try:
            case = _case(path, row, number)
            if (first := cases.setdefault(case.name, case)) is not case:
                problem = f"{case.name!r} is also the name in row {first.row.number}"
                raise _CellError("testcase_name", problem)
        except _CellError as error:
            problems.append(f"{place(path, row.number, error.column)}: {error}")
    if problems or not cases:
        raise FileError(*problems or [f"{path} has no cases below its header"])
    return CaseFile(list(cases.values()), table.titles)


def _is_case(row: Row) -> bool:
    """One that is commented out counts as disabled, so that none vanishes without a word."""
    if row.is_comment:
        return "input_shapes" in row.cells and ":" in row.cells.get("op_name", "")
    return bool(row.cells.keys() - _COMMENTS)


def _case(path: Path, row: Row, number: int) -> Case:
    def read(column: str, default: Any = None) -> Any:
        if column not in row.cells:
            if column in _REQUIRED:
                raise _CellError(column, "the cell is empty; begin a row that is no case with #")
            return default
        try:
            return COLUMNS[column](row.cells[column])
        except ValueError as error:
            raise _CellError(column, error) from None

    def for_each_input(column: str, count: int) -> tuple[Any, ...]:
        given: tuple[Any, ...] = read(column, (None,))
        if len(given) not in (1, count):
            problem = f"it has {len(given)} items for {count} inputs; give one, or one for each"
            raise _CellError(column, problem)
        return given * count if len(given) == 1 else given

    function = row.cells.get("op_name", "case").rpartition(":")[2].strip()
    name = read("testcase_name", f"{function}_{number}")
    if row.is_comment or not read("is_enabled", True):  # It may be unfinished.
        op_name = row.cells.get("op_name", "")
        return Case(name, op_name, is_enabled=False, number=number, path=path, row=row)
    op_name, shapes = read("op_name"), read("input_shapes")
    dtypes = for_each_input("input_dtypes", len(shapes))
    ranges = for_each_input("input_data_ranges", len(shapes))
    for shape, dtype, limits in zip(shapes, dtypes, ranges, strict=True):
        if shape is not None and dtype is None:
            raise _CellError("input_dtypes", f"the input of shape {shape} has no dtype")
        if shape is not None and limits:
            try:
                cells.check_range(limits, dtype)
            except ValueError as error:
                raise _CellError("input_data_ranges", error) from None
    absolute = read("absolute_precision", Tolerance())
    return Case(
        name,
        op_name,
        shapes,
        dtypes,
        read("attributes", {}),
        ranges,
        tuple(t.over(absolute) for t in read("precision_tolerances", (Tolerance(),))),
        read("golden_api", ""),
        read("priority", 0),
        number=number,
        path=path,
        row=row,
    )

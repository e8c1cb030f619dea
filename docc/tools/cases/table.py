"""Tables as people and spreadsheets save them."""

import codecs
import csv
import io
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from docc.errors import printable

_DELIMITERS = ",;\t|"
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
#: Where a spreadsheet could begin a formula. In some languages it also splits at `;` or a tab.
_FORMULA = r"""(?='*[\s"]*[=+\-@])"""
_CELL_START = r"(?:^|(?<=[;\t\r\n]))"
VERSION_COLUMN = "format_version"


class FileError(Exception):
    """All that is wrong with a file, a line for each problem."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(map(printable, problems)))


class Row(NamedTuple):
    #: As a spreadsheet counts, from the top of the file.
    number: int
    #: By `column_name`, without the empty ones.
    cells: dict[str, str]
    #: Whether it begins with `#`, where that cannot be a remark on a case.
    is_comment: bool = False


class Table(NamedTuple):
    #: Each column's name, and its title as the file spells it.
    titles: dict[str, str]
    rows: list[Row]


def escaped(text: str) -> str:
    """Text that a spreadsheet shows and does not compute."""
    if re.fullmatch(r"[-+]?\d+(\.\d+)?", text):
        return text
    return re.sub(_CELL_START + _FORMULA, "'", text)


def _unescaped(text: str) -> str:
    return re.sub(f"{_CELL_START}'{_FORMULA}", "", text)


def column_name(title: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", title).casefold()
    return "_".join(re.findall(r"[^\W_]+", words))


def place(path: Path, row: int, column: str = "") -> str:
    return f"{path}, row {row}" + f", column {column}" * bool(column)


def read_table(path: Path, known: Mapping[str, str], version: int) -> Table:
    """`known` maps spellings of columns to their names. The header is the first row with two."""
    spellings = {spelling.replace("_", ""): name for spelling, name in known.items()}

    def name_of(title: str) -> str:
        return spellings.get(column_name(title).replace("_", ""), column_name(title))

    def is_header(cells: list[str]) -> bool:
        return len({*map(name_of, cells)} & {*known.values()}) > 1

    text = _decoded(path)
    for skipped, line in enumerate(lines := io.StringIO(text, newline=None).readlines()):
        for delimiter in _DELIMITERS:
            if is_header(line.split(delimiter)):
                records = _records(path, lines[skipped:], delimiter, skipped + 1)
                number, titles = next(records)
                header = list(map(name_of, titles))
                names = _distinct(place(path, number), header, {*known.values()} - {"remark"})
                rows = [
                    _row(path, number, names, cells, version)
                    for number, cells in records
                    if any(cells) and list(map(name_of, cells)) != header
                ]
                return Table({n: t for n, t in zip(names, titles, strict=True) if n}, rows)
    wanted = ", ".join(list(dict.fromkeys(known.values()))[:4])
    raise FileError(f"{path} has no header: no row names columns such as {wanted}")


def _decoded(path: Path) -> str:
    data = path.read_bytes()
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise FileError(f"{path} is a workbook; save it as CSV")
    encodings = [name for mark, name in _MARKS.items() if data.startswith(mark)][:1]
    if not encodings and 8 * data[:200].count(0) > len(data[:200]):
        zeros = [data[start:200:2].count(0) for start in (0, 1)]
        encodings = ["utf-16-be" if zeros[0] > zeros[1] else "utf-16-le"]
    for encoding in encodings or ["utf-8", "cp1252"]:
        try:
            return data.decode(encoding).replace("\ufeff", "").replace("\0", "").rstrip("\x1a")
        except UnicodeDecodeError:
            continue
    raise FileError(f"{path} is not text in UTF-8 or UTF-16; save it as CSV in UTF-8")


def _records(
    path: Path, lines: list[str], delimiter: str, number: int
) -> Iterator[tuple[int, list[str]]]:
    # An unclosed quote takes in the rows below it, which this last one shows up.
    reader = csv.reader([*lines, "\n"], delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if reader.line_num > len(lines) and cells:
                raise csv.Error("a quote is not closed")
            yield number, [_unescaped(cell.strip()) for cell in cells]
            number += 1
    except csv.Error as error:
        raise FileError(f"{place(path, number)}: {error}") from None


def _distinct(where: str, header: list[str], meaningful: set[str]) -> list[str]:
    names = []
    for column, name in enumerate(header):
        is_again = bool(name) and name in header[:column]
        if is_again and name in meaningful:
            raise FileError(f"{where}: the column {name} stands twice")
        names.append(f"{name} in column {column + 1}" if is_again else name)
    return names


def _row(path: Path, number: int, names: list[str], cells: list[str], version: int) -> Row:
    named = {name: cell for name, cell in zip(names, cells, strict=False) if name and cell}
    if cells[0].startswith(("#", "```")) and (
        names[0] in ("testcase_name", "op_name") or not any(cells[1:])
    ):
        return Row(number, named, is_comment=True)
    if any(cells[len(names) :]):
        raise FileError(
            f"{place(path, number, str(len(names) + 1))}: the row has more cells than the header. "
            'Put "double quotes" round a cell that holds commas.'
        )
    row = Row(number, named)
    if not re.fullmatch(
        rf"{version}([.,]0*)?", found := row.cells.get(VERSION_COLUMN, f"{version}")
    ):
        raise FileError(
            f"{place(path, number, VERSION_COLUMN)}: this docc reads version {version}, "
            f"not {found}; a newer docc may"
        )
    return row

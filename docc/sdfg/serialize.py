"""The JSON form of an SDFG. `docs/architecture.md` describes the format.

Expressions and arrays stand once, in tables, and nodes refer to them by number: 3, and "@3".
"""

import dataclasses
import json
import types
import typing
from functools import cache
from typing import Any

from docc.errors import Position
from docc.sdfg import nodes
from docc.sdfg.expr import Affine, Const, Expr, Load, Op, Var
from docc.sdfg.structured import StructuredSDFG
from docc.sdfg.types import TYPES, Array, ScalarType

FORMAT = "docc-sdfg"
FORMAT_VERSION = 1

_KINDS: dict[str, Any] = {
    name: kind
    for name, kind in {**vars(nodes), "StructuredSDFG": StructuredSDFG, "Array": Array}.items()
    if isinstance(kind, type) and dataclasses.is_dataclass(kind)
}


class FormatError(ValueError):
    """The text is not an SDFG that this version of docc can read."""


def dumps(sdfg: StructuredSDFG) -> str:
    writer = _Writer()
    tree = writer.value(sdfg)

    def table(rows: list[Any]) -> str:
        return "[" + ",".join(f"\n  {json.dumps(row)}" for row in rows) + "\n]"

    return (
        f'{{"format": "{FORMAT}", "format_version": {FORMAT_VERSION},\n'
        f'"files": {json.dumps(list(writer.files))},\n'
        f'"arrays": {table([writer.fields(array) for array in writer.arrays])},\n'
        f'"expressions": {table(writer.rows)},\n'
        f'"sdfg": {json.dumps(tree, indent=1)}}}\n'
    )


def loads(text: str) -> StructuredSDFG:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise FormatError(f"not JSON: {error}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise FormatError(f"format: expected {FORMAT!r}")
    version = document.get("format_version")
    if version != FORMAT_VERSION:
        raise FormatError(f"format_version: this docc reads {FORMAT_VERSION}, not {version!r}")
    sdfg: StructuredSDFG = _Reader(document).value(document.get("sdfg"), StructuredSDFG, "sdfg")
    return sdfg


class _Writer:
    def __init__(self) -> None:
        self.files: dict[str, int] = {}
        self.arrays: dict[Array, int] = {}
        self.numbers: dict[Expr, int] = {}
        self.rows: list[dict[str, Any]] = []

    def fields(self, holder: Any) -> dict[str, Any]:
        written = {"kind": type(holder).__name__}
        for field in dataclasses.fields(holder):
            written[field.name] = self.value(getattr(holder, field.name))
        return written

    def value(self, value: Any) -> Any:
        if isinstance(value, Expr):
            return self.expression(value)
        if isinstance(value, Array):
            return f"@{self.arrays.setdefault(value, len(self.arrays))}"
        if isinstance(value, ScalarType):
            return value.name
        if isinstance(value, Position):
            file = self.files.setdefault(value.file, len(self.files))
            return f"{file}:{value.line}:{value.column}"
        if isinstance(value, tuple):
            return [self.value(item) for item in value]
        return self.fields(value) if dataclasses.is_dataclass(value) else value

    def expression(self, expr: Expr) -> int:
        if expr not in self.numbers:
            row: dict[str, Any] = {"kind": type(expr).__name__, "type": expr.type.name}
            if expr.args:
                row["args"] = [self.expression(arg) for arg in expr.args]
            match expr:
                case Const():
                    row["value"] = repr(expr.value)  # JSON has no NaN and no complex numbers
                case Var():
                    row["name"] = expr.name
                    if expr.range != expr.type.limits:
                        row["range"] = list(expr.range)
                case Op():
                    row["name"] = expr.name
                case Load():
                    row["array"] = self.value(expr.array)
                case Affine():
                    row.update(coefficients=list(expr.coefficients), offset=expr.offset)
            self.numbers[expr] = len(self.rows)
            self.rows.append(row)
        return self.numbers[expr]


@cache
def _field_types(kind: Any) -> dict[str, Any]:
    return typing.get_type_hints(kind)


class _Reader:
    def __init__(self, document: dict[str, Any]) -> None:
        self.files = self.value(document.get("files"), tuple[str, ...], "files")
        self.expressions: list[Expr] = []
        self.arrays: dict[str, Array] = {}
        for i, row in enumerate(self.value(document.get("arrays"), list, "arrays")):
            self.arrays[f"@{i}"] = self.record(row, Array, f"arrays[{i}]")
        for i, row in enumerate(self.value(document.get("expressions"), list, "expressions")):
            self.expressions.append(self.expression(row, f"expressions[{i}]"))

    def value(self, data: Any, expected: Any, path: str) -> Any:
        if typing.get_origin(expected) is tuple:
            item_type = typing.get_args(expected)[0]
            items = enumerate(self.value(data, list, path))
            return tuple(self.value(item, item_type, f"{path}[{i}]") for i, item in items)
        is_union = isinstance(expected, types.UnionType) or typing.get_origin(expected)
        choices = typing.get_args(expected) if is_union else (expected,)
        if type(data) in choices:
            return data
        if isinstance(data, dict):
            return self.record(data, choices, path)
        found = self.reference(data, choices)
        if found is None or not isinstance(found, choices):
            wanted = " or ".join(choice.__name__ for choice in choices)
            raise FormatError(f"{path}: expected {wanted}, found {str(data)[:40]!r}")
        return found

    def reference(self, data: Any, choices: tuple[type, ...]) -> Any:
        """What a number or a string stands for, or None."""
        if type(data) is int:
            return self.expressions[data] if 0 <= data < len(self.expressions) else None
        if isinstance(data, str) and Array in choices:
            return self.arrays.get(data)
        if isinstance(data, str) and Position in choices:
            try:
                file, line, column = map(int, data.split(":"))
                return Position(self.files[file], line, column)
            except (ValueError, IndexError):
                return None
        return TYPES.get(data) if isinstance(data, str) else None

    def record(self, data: Any, expected: Any, path: str) -> Any:
        kind = _KINDS.get(self.value(self.value(data, dict, path).get("kind"), str, f"{path}.kind"))
        if kind is None or not issubclass(kind, expected):
            raise FormatError(f"{path}.kind: {data['kind']!r} cannot stand here")
        field_types = _field_types(kind)
        for name in data.keys() - field_types.keys() - {"kind"}:
            raise FormatError(f"{path}.{name}: {data['kind']} has no such field")
        values = {}
        for field in dataclasses.fields(kind):
            where = f"{path}.{field.name}"
            if field.name in data:
                values[field.name] = self.value(data[field.name], field_types[field.name], where)
            elif field.default is dataclasses.MISSING:
                raise FormatError(f"{where}: missing")
        return kind(**values)

    def expression(self, data: Any, path: str) -> Expr:
        row = self.value(data, dict, path)

        def field(name: str, expected: Any, default: Any = None) -> Any:
            return self.value(row.get(name, default), expected, f"{path}.{name}")

        scalar, args = field("type", ScalarType), field("args", tuple[Expr, ...], [])
        match row.get("kind"):
            case "Const":
                return Const(_parse_number(field("value", str), scalar, f"{path}.value"), scalar)
            case "Var":
                bounds = field("range", tuple[int, ...], [])
                if len(bounds) not in (0, 2):
                    raise FormatError(f"{path}.range: expected two bounds")
                return Var(field("name", str), scalar, bounds or None)
            case "Op":
                return Op(field("name", str), args, scalar)
            case "Load":
                return Load(field("array", Array), args)
            case "Affine":
                coefficients = field("coefficients", tuple[int, ...])
                if len(coefficients) != len(args) or not args:
                    raise FormatError(f"{path}.coefficients: expected one for each argument")
                return Affine(args, coefficients, field("offset", int))
        raise FormatError(f"{path}.kind: not a kind of expression")


def _parse_number(text: str, scalar: ScalarType, path: str) -> Any:
    try:
        if scalar.kind == "b":
            return {"True": True, "False": False}[text]
        return {"f": float, "c": complex}.get(scalar.kind, int)(text)
    except (KeyError, ValueError):
        raise FormatError(f"{path}: {text[:40]!r} is not a {scalar}") from None

"""Reading the JSON form of an SDFG, from a file that anyone may have written.

What loads is safe to print, draw and compile; see `docc.sdfg.wellformed`. Everything else is a
`FormatError` that begins with the path of the field at fault.
"""

import dataclasses
import json
import types
import typing
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

from docc.errors import Position, printable
from docc.sdfg import device, nodes, wellformed
from docc.sdfg.expr import Affine, Const, Expr, Load, Op, Var
from docc.sdfg.serialize import FORMAT, FORMAT_VERSION, FormatError
from docc.sdfg.structured import StructuredSDFG
from docc.sdfg.types import HANDLE, INT, TYPES, Array, ScalarType
from docc.sdfg.verify import VerificationError, verify

#: Expressions are shared in the file and printed in full, so a short file can stand for any
#: amount of text. These bound one expression and all of them, counted as trees.
MAX_EXPRESSION_SIZE = 200_000
MAX_TOTAL_SIZE = 5_000_000
MAX_EXPRESSION_DEPTH = 1000

_KINDS: dict[str, Any] = {
    name: kind
    for name, kind in {**vars(nodes), **vars(device), "StructuredSDFG": StructuredSDFG}.items()
    if isinstance(kind, type)
    and dataclasses.is_dataclass(kind)
    and name not in ("Node", "Part", "Scope")
}
_EXPRESSION_FIELDS = {
    "Const": {"value"},
    "Var": {"name", "range"},
    "Op": {"name", "args"},
    "Load": {"array", "args"},
    "Affine": {"args", "coefficients", "offset"},
}
_MISSING = object()


def loads(text: str | bytes) -> StructuredSDFG:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise FormatError(f"not JSON: {error}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise FormatError(f"format: expected {FORMAT!r}")
    version = document.get("format_version")
    if type(version) is not int or version != FORMAT_VERSION:
        raise FormatError(
            f"format_version: this docc reads {FORMAT_VERSION}, not {_shown(version)}"
        )
    try:
        return _Reader(document).sdfg(document.get("sdfg", _MISSING))
    except RecursionError:
        raise FormatError("sdfg: nested too deeply") from None


def _shown(data: Any) -> str:
    if isinstance(data, dict | list):
        return "an object" if isinstance(data, dict) else "a list"
    return repr(data)[:40]


def _refuse_first(problems: Iterable[wellformed.Problem], path: str) -> None:
    for field, problem in problems:
        raise FormatError(f"{path}.{field}: {printable(problem)[:400]}")


def _refuse_other_fields(data: dict[str, Any], known: Iterable[str], path: str) -> None:
    unknown = sorted(data.keys() - {"kind", *known})
    problem = f"{data['kind']} has no such field"
    _refuse_first(((printable(name)[:40], problem) for name in unknown), path)


@cache
def _field_types(kind: Any) -> dict[str, Any]:
    return typing.get_type_hints(kind)


class _Reader:
    def __init__(self, document: dict[str, Any]) -> None:
        self.expressions: list[Expr] = []
        self.arrays: dict[str, Array] = {}
        self.paths: dict[nodes.Node, str] = {}
        self.total_size = 0

        def table(name: str, expected: Any = list) -> Any:
            return self.value(document.get(name, _MISSING), expected, name)

        self.files: tuple[str, ...] = table("files", tuple[str, ...])
        for i, row in enumerate(table("arrays")):
            self.arrays[f"@{i}"] = self.record(row, Array, f"arrays[{i}]")
        depths: dict[Expr, int] = {}
        for i, row in enumerate(table("expressions")):
            path = f"expressions[{i}]"
            expr = self.expression(self.value(row, dict, path), path)
            depths[expr] = 1 + max(map(depths.__getitem__, expr.args), default=0)
            if depths[expr] > MAX_EXPRESSION_DEPTH:
                raise FormatError(f"{path}.args: nested more than {MAX_EXPRESSION_DEPTH} deep")
            if expr.size > MAX_EXPRESSION_SIZE:
                raise FormatError(f"{path}.args: more than {MAX_EXPRESSION_SIZE} operations")
            _refuse_first(wellformed.expression_problems(expr), path)
            self.expressions.append(expr)
            self.total_size = 0

    def sdfg(self, data: Any) -> StructuredSDFG:
        whole: StructuredSDFG = self.value(data, StructuredSDFG, "sdfg")
        parts = {f"sdfg.procedures[{i}]": part for i, part in enumerate(whole.procedures)}
        for path, part in {"sdfg": whole, **parts}.items():
            try:
                verify(part)
            except VerificationError as error:
                where = self.paths[error.node] if error.node else f"{path}.precondition"
                raise FormatError(f"{where}: {printable(str(error))[:400]}") from None
            for node, problem in wellformed.linking_problems(part, whole):
                _refuse_first([problem], self.paths[node] if node else path)
        return whole

    def value(self, data: Any, expected: Any, path: str) -> Any:
        if data is _MISSING:
            raise FormatError(f"{path}: missing")
        is_union = typing.get_origin(expected) in (types.UnionType, typing.Union)
        choices = typing.get_args(expected) if is_union else (expected,)
        if type(data) in choices:
            return data
        for choice in choices:
            if isinstance(data, list) and typing.get_origin(choice) is tuple:
                item_type = typing.get_args(choice)[0]
                return tuple([self.value(x, item_type, f"{path}[{i}]") for i, x in enumerate(data)])
        classes = tuple(choice for choice in choices if isinstance(choice, type))
        if isinstance(data, dict) and any(issubclass(k, classes) for k in _KINDS.values()):
            return self.record(data, classes, path)
        found = self.reference(data, classes)
        if found is None or not isinstance(found, classes):
            wanted = " or ".join(choice.__name__.replace("tuple", "list") for choice in choices)
            raise FormatError(f"{path}: expected {wanted}, found {_shown(data)}")
        self.total_size += found.size if isinstance(found, Expr) else 0
        if self.total_size > MAX_TOTAL_SIZE:
            raise FormatError(f"{path}: more than {MAX_TOTAL_SIZE} operations in all")
        return found

    def reference(self, data: Any, choices: tuple[type, ...]) -> Any:
        """What a number or a string stands for, or None."""
        if type(data) is int:
            return self.expressions[data] if 0 <= data < len(self.expressions) else None
        if not isinstance(data, str):
            return None
        if Position in choices:
            parts = data.split(":")
            if len(parts) != 3 or not all(part.isdecimal() and len(part) < 10 for part in parts):
                return None
            file, line, column = map(int, parts)
            return Position(self.files[file], line, column) if file < len(self.files) else None
        return self.arrays.get(data) or TYPES.get(data)

    def record(self, data: Any, expected: Any, path: str) -> Any:
        name = self.value(self.value(data, dict, path).get("kind", _MISSING), str, f"{path}.kind")
        kind = _KINDS.get(name)
        if kind is None or not issubclass(kind, expected):
            raise FormatError(f"{path}.kind: {_shown(name)} cannot stand here")
        field_types = _field_types(kind)
        _refuse_other_fields(data, field_types, path)
        values = {}
        for field in dataclasses.fields(kind):
            if field.name in data or field.default is field.default_factory is dataclasses.MISSING:
                given, where = data.get(field.name, _MISSING), f"{path}.{field.name}"
                values[field.name] = self.value(given, field_types[field.name], where)
        made = kind(**values)
        _refuse_first(wellformed.problems(made), path)
        if isinstance(made, nodes.Node):
            self.paths[made] = path
        return made

    def expression(self, row: dict[str, Any], path: str) -> Expr:
        def field(name: str, expected: Any, default: Any = _MISSING) -> Any:
            return self.value(row.get(name, default), expected, f"{path}.{name}")

        kind = field("kind", str)
        if kind not in _EXPRESSION_FIELDS:
            raise FormatError(f"{path}.kind: {_shown(kind)} is not a kind of expression")
        _refuse_other_fields(row, {"type", *_EXPRESSION_FIELDS[kind]}, path)
        scalar, args = field("type", ScalarType), field("args", tuple[Expr, ...], [])
        made: Expr
        if kind == "Const":
            made = Const(_parse_number(field("value", str), scalar, f"{path}.value"), scalar)
        elif kind == "Var":
            bounds = field("range", tuple[int, ...], [])
            if bounds and (len(bounds) != 2 or scalar.kind not in "biu"):
                raise FormatError(f"{path}.range: expected the two bounds of an integer")
            made = Var(field("name", str), scalar, bounds or None)
        elif kind == "Op":
            made = Op(field("name", str), args, scalar)
        elif kind == "Load":
            made = Load(field("array", Array), args)
        else:
            coefficients = field("coefficients", tuple[int, ...])
            if len(coefficients) != len(args) or not args:
                raise FormatError(f"{path}.coefficients: expected one for each argument")
            made = Affine(args, coefficients, field("offset", int))
        if made.type is not scalar:
            raise FormatError(f"{path}.type: expected {made.type}, found {scalar}")
        return made


def _parse_number(text: str, scalar: ScalarType, path: str) -> Any:
    try:
        if scalar.kind == "b":
            return {"True": True, "False": False}[text]
        value: Any = {"f": float, "c": complex}.get(scalar.kind, int)(text)
        with np.errstate(all="ignore"):
            return value if scalar in (INT, HANDLE) else _exactly(value, scalar)
    except (KeyError, ValueError, OverflowError):
        raise FormatError(f"{path}: {_shown(text)} is not a {scalar}") from None


def _exactly(value: complex, scalar: ScalarType) -> complex:
    if repr(scalar.dtype.type(value).item()) != repr(value):
        raise ValueError(value)
    return value

"""The JSON form of an SDFG. `docs/workbench.md` describes the format.

Expressions and arrays stand once, in tables, and nodes refer to them by number: 3, and "@3".
`docc.sdfg.loader` reads it back.
"""

import dataclasses
import json
from typing import Any

from docc.errors import Position
from docc.sdfg.expr import Affine, Const, Expr, Load, Op, Var
from docc.sdfg.structured import StructuredSDFG
from docc.sdfg.types import Array, ScalarType

FORMAT = "docc-sdfg"
FORMAT_VERSION = 1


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


class _Writer:
    def __init__(self) -> None:
        self.files: dict[str, int] = {}
        self.arrays: dict[Array, int] = {}
        self.numbers: dict[Expr, int] = {}
        self.rows: list[dict[str, Any]] = []

    def fields(self, holder: Any) -> dict[str, Any]:
        written = {"kind": type(holder).__name__}
        for field in dataclasses.fields(holder):
            value = getattr(holder, field.name)
            # The default of an added field would renumber the expressions of an older dump.
            if not (field.metadata.get("written_if_set") and value is field.default):
                written[field.name] = self.value(value)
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

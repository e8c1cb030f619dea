"""The text of a case file's cells as values. Nothing here evaluates anything."""

import ast
import math
import re
from typing import Any

import numpy as np

from docc.errors import suggestion
from docc.runtime.specs import DTYPE_NAMES, MAX_RANK
from docc.tools.precision import Tolerance

Shape = tuple[int, ...]
Range = tuple[float, ...]

_WORDS = {"true": True, "false": False, "none": None, "null": None}
_NUMBERS = {"inf": math.inf, "nan": math.nan}
_TYPOGRAPHY = str.maketrans("‘’“”„−–（），\xa0\u202f", '\'\'"""--(),  ')
_DTYPES = {
    **{name: name for name in DTYPE_NAMES},
    **{f"{short}{bits}": f"float{bits}" for short in ("fp", "f") for bits in (16, 32, 64)},
    **{"half": "float16", "double": "float64"},
}
_TRUTHS = {
    **dict.fromkeys(("true", "yes", "y", "on", "1", "1.0"), True),
    **dict.fromkeys(("false", "no", "n", "off", "0", "0.0"), False),
}


class _Words(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.AST:
        known = _WORDS | _NUMBERS
        return ast.Constant(known[node.id.lower()]) if node.id.lower() in known else node


def literal(text: str) -> Any:
    """A Python literal, which may also hold `inf`, `nan` and JSON's words."""
    for spelling in (text, text.translate(_TYPOGRAPHY)):
        try:
            tree = ast.parse(spelling, mode="eval")
            value = ast.literal_eval(_Words().visit(tree))
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            continue
        # Python would read 10,000 as the two numbers 10 and 0.
        if ",000" in spelling and any(
            isinstance(node, ast.Constant)
            and (ast.get_source_segment(spelling, node) or "").startswith("000")
            for node in ast.walk(tree)
            if hasattr(node, "lineno")
        ):
            raise _separator_error(text)
        return value
    hint = ' Put "double quotes" round a cell that holds commas.'
    is_cut = sum(map(text.count, "([{")) != sum(map(text.count, ")]}"))
    raise ValueError(f"{text[:80]!r} is not a Python literal." + hint * is_cut)


def _separator_error(text: str) -> ValueError:
    return ValueError(
        f"{text[:80]!r} seems to have a comma within a number. Write numbers as 16384 and 0.5, "
        "and put a space after each comma between two."
    )


def _is_sequence(value: Any) -> bool:
    return isinstance(value, tuple | list)


def _groups(value: Any) -> list[Any]:
    """Several tuples or Nones, where one tuple may also stand alone."""
    is_nested = _is_sequence(value) and any(v is None or _is_sequence(v) for v in value)
    return list(value) if is_nested else [value]


def shapes(text: str) -> tuple[Shape | None, ...]:
    def shape(value: Any) -> Shape | None:
        if value is None:
            return None
        extents = tuple(value) if _is_sequence(value) else (value,)
        if not all(type(extent) is int and extent >= 0 for extent in extents):
            raise ValueError(f"{value!r} is not a shape, such as (128,) or (3, 4)")
        if len(extents) > MAX_RANK:
            raise ValueError(f"a shape has at most {MAX_RANK} extents")
        return extents

    if re.fullmatch(r"\d{1,3}(,\d{3})+", text):  # as a spreadsheet formats one number
        raise _separator_error(text)
    # Python would read the two shapes in `((2), (3))` as one.
    return tuple(map(shape, _groups(literal(re.sub(r"\((\s*\d+\s*)\)", r"(\1,)", text)))))


def dtypes(text: str) -> tuple[str | None, ...]:
    def dtype(word: str) -> str | None:
        name = re.sub(r"^(np|numpy|torch)\.", "", word.lower())
        if name not in (*_DTYPES, "none"):
            raise ValueError(f"{word!r} is not a dtype of docc. {suggestion(name, DTYPE_NAMES)}")
        return _DTYPES.get(name)

    return tuple(map(dtype, re.findall(r"""[^\s,;'"()\[\]]+""", text.translate(_TYPOGRAPHY))))


def _number(value: Any) -> float:
    if isinstance(value, str):
        value = literal(value)
    if type(value) not in (int, float) or (type(value) is int and abs(value) > 2**64):
        raise ValueError(f"{value!r} is not a number that an array can hold")
    number: float = value
    return number


def ranges(text: str) -> tuple[Range | None, ...]:
    def one(value: Any) -> Range | None:
        if value is None or (_is_sequence(value) and all(v is None for v in value)):
            return None
        if not _is_sequence(value) or len(value) < 2:
            raise ValueError(f"{value!r} is not a range, such as (-1, 1)")
        low, high, *forced = map(_number, value)
        if not (math.isfinite(low) and math.isfinite(high) and low <= high):
            raise ValueError(f"a range is two finite numbers, the lower first, not {value!r}")
        return low, high, *forced

    for group in re.split(r"[][()]", text):  # `(0,5, 1,5)` would be the range from 0 to 5.
        if re.search(r"\d,\d", group) and re.search(r"\d,\s+\S", group):
            raise _separator_error(text)
    return tuple(map(one, _groups(literal(text))))


def check_range(limits: Range, dtype: str) -> None:
    kind = np.dtype(dtype).kind
    low, high, *forced = limits
    if kind in "fc":
        largest = float(np.finfo(dtype).max)
        fits = all(abs(x) <= largest for x in limits if math.isfinite(x))
    else:
        info = np.iinfo("uint8" if kind == "b" else dtype)
        most = 1 if kind == "b" else info.max
        fits = max(math.ceil(low), info.min) <= min(math.floor(high), most)
        fits &= all(info.min <= x <= most and x == int(x) for x in forced)
    if not fits:
        raise ValueError(f"{limits} does not fit {dtype}")


def tolerances(text: str) -> tuple[Tolerance, ...]:
    def one(value: Any) -> Tolerance:
        if value is not None and not (_is_sequence(value) and len(value) == 2):
            raise ValueError(f"{value!r} is not a pair (rtol, ptol)")
        return Tolerance.of(dict(zip(("rtol", "ptol"), value or (), strict=False)))

    return tuple(map(one, _groups(literal(text))))


def absolute_tolerance(text: str) -> Tolerance:
    decimal_comma = re.fullmatch(r"(0,\d+|\d,\d+[eE][-+]?\d+)", text)
    return Tolerance.of({"atol": literal(text.replace(",", ".") if decimal_comma else text)})


def attributes(text: str) -> dict[str, Any]:
    value = literal(text)
    if not (isinstance(value, dict) and all(isinstance(key, str) for key in value)):
        raise ValueError(f"{text!r} is not a dict of keyword arguments, such as {{'axis': 0}}")
    return value


def whole_number(text: str) -> int:
    """Also as a spreadsheet formats it, but not `1,000` or `1.000`, which could be either."""
    plain = text.translate(_TYPOGRAPHY)
    if re.fullmatch(r"[-+]?\d{1,9}([.,]0{0,2}|([.,]\d+)?[eE]\+?0?\d)?", plain):
        if (number := float(plain.replace(",", "."))).is_integer():
            return int(number)
    raise ValueError(f"{text!r} is not a whole number")


def truth(text: str) -> bool:
    if text.lower() not in _TRUTHS:
        raise ValueError(f"{text!r} is neither True nor False")
    return _TRUTHS[text.lower()]


def function_name(text: str) -> str:
    module, _, name = map(str.strip, text.partition(":"))
    if not all(part.isidentifier() for part in (*module.split("."), *name.split("."))):
        raise ValueError(f"{text!r} is not of the form module:function")
    return f"{module.removesuffix('.py')}:{name}"

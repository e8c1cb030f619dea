"""Named tuples and dataclasses."""

import dataclasses
import enum
from types import FunctionType
from typing import Any

import numpy as np

from docc.errors import CompileError
from docc.library.context import Context
from docc.library.conversions import literal
from docc.library.table import Entry
from docc.library.values import Instance, Value, lift


def is_record(kind: Any) -> bool:
    return isinstance(kind, type) and (
        dataclasses.is_dataclass(kind) or (issubclass(kind, tuple) and hasattr(kind, "_fields"))
    )


def _is_generated(function: Any) -> bool:
    return isinstance(function, FunctionType) and function.__code__.co_filename == "<string>"


def construct(b: Context, kind: Any, args: tuple[Value, ...], keywords: dict[str, Value]) -> Value:
    is_tuple = issubclass(kind, tuple)
    fields = () if is_tuple else dataclasses.fields(kind)
    if (
        not _is_generated(kind.__new__ if is_tuple else kind.__init__)
        or hasattr(kind, "__post_init__")
        or not all(f.init and f.default_factory is dataclasses.MISSING for f in fields)
        or not (
            is_tuple or kind.__setattr__ is object.__setattr__ or _is_generated(kind.__setattr__)
        )
    ):
        raise CompileError(
            f"{kind.__name__} runs code of its own when it is made, which is not supported",
            "Make it in the caller, and pass it in.",
        )
    try:
        made = kind(*args, **keywords)
    except TypeError as error:
        b.fail(TypeError, literal(str(error)))
    given = [*args, *keywords.values()]

    def member(value: Any) -> Value:
        if any(value is argument for argument in given):
            return value
        if not _is_constant(value):
            raise CompileError(
                f"a default of {kind.__name__} is not a number, a string or None",
                "Give that field a value here.",
            )
        return lift(value)

    if is_tuple:
        return tuple.__new__(kind, map(member, made))
    return Instance(kind, {f.name: member(getattr(made, f.name)) for f in fields}, b.epoch, True)


def _is_constant(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_constant, value))
    return value is None or isinstance(
        value, str | int | float | complex | type | enum.Enum | np.number | np.dtype
    )


def _replace_fields(b: Context, record: Value, /, **changes: Value) -> Value:
    try:
        return record._replace(**changes)
    except (TypeError, ValueError) as error:
        b.fail(type(error), literal(str(error)))


def _as_dict(b: Context, record: Value, /) -> Value:
    return b.call(dict, **record._asdict())


#: The methods that every named tuple has. Each class has its own, so the table cannot hold them.
METHODS = {
    "_replace": Entry("primitive", _replace_fields, ()),
    "_asdict": Entry("primitive", _as_dict, ()),
}

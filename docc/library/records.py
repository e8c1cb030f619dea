"""Named tuples and dataclasses."""

import dataclasses
import enum
import inspect
from types import FunctionType
from typing import Any

import numpy as np

from docc.errors import CompileError
from docc.library import objects
from docc.library.context import Context
from docc.library.conversions import literal
from docc.library.table import Entry
from docc.library.values import Value, lift


def is_record(kind: Any) -> bool:
    return isinstance(kind, type) and (
        dataclasses.is_dataclass(kind) or (issubclass(kind, tuple) and hasattr(kind, "_fields"))
    )


def _is_generated(function: Any) -> bool:
    return isinstance(function, FunctionType) and function.__code__.co_filename == "<string>"


def construct(b: Context, kind: Any, args: tuple[Value, ...], keywords: dict[str, Value]) -> Value:
    is_tuple = issubclass(kind, tuple)
    if not is_tuple and not _is_generated(kind.__init__):
        return objects.construct(b, kind, args, keywords)
    fields = () if is_tuple else dataclasses.fields(kind)
    if (
        not _is_generated(kind.__new__ if is_tuple else kind.__init__)
        or len(getattr(kind, "__dataclass_fields__", ())) > len(fields) + _class_variables(kind)
        or not all(f.default_factory in (dataclasses.MISSING, list, dict) for f in fields)
        or any(hasattr(getattr(kind, f.name, None), "fset") for f in fields)
        or not (
            is_tuple or kind.__setattr__ is object.__setattr__ or _is_generated(kind.__setattr__)
        )
    ):
        raise CompileError(
            f"{kind.__name__} runs code of its own when it is made, which is not supported",
            "Make it in the caller, and pass it in.",
        )
    try:
        signature = inspect.signature(kind.__new__ if is_tuple else kind.__init__)
        given = signature.bind(kind, *args, **keywords).arguments
    except TypeError as error:
        b.fail(TypeError, literal(f"{kind.__name__}() {error}"))

    def default(value: Any) -> Value:
        if not _is_constant(value):
            raise CompileError(
                f"a default of {kind.__name__} is not a number, a string or None",
                "Give that field a value here.",
            )
        return lift(value)

    if is_tuple:
        defaults = {name: p.default for name, p in signature.parameters.items()}
        items = (given[n] if n in given else default(defaults[n]) for n in kind._fields)
        return tuple.__new__(kind, items)
    made = objects.new(b, kind)
    for field in fields:
        if field.name in given:
            made.attributes[field.name] = given[field.name]
        elif field.default is not dataclasses.MISSING:
            made.attributes[field.name] = default(field.default)
        elif field.default_factory is not dataclasses.MISSING:
            with b.within(field.name):
                made.attributes[field.name] = b.call(_made_by, field.default_factory)
    if hasattr(kind, "__post_init__"):
        if not (finish := objects.special(b, made, "__post_init__")):
            raise CompileError(f"the __post_init__ of {kind.__name__} cannot be compiled from here")
        b.call(finish)
    return made


def _made_by(factory: Value) -> Value:
    return factory()


def _class_variables(kind: Any) -> int:
    fields = getattr(kind, "__dataclass_fields__", {}).values()
    return sum(field._field_type.name == "_FIELD_CLASSVAR" for field in fields)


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


def _matched_argument(b: Context, subject: Value, kind: Any, place: Value, /) -> Value:
    """What a positional pattern within a class pattern is matched against."""
    names, position = getattr(kind, "__match_args__", ()), b.constant(place, "a position")
    if is_record(kind) and position < len(names):
        return b.call(getattr, subject, names[position])
    if kind in (bool, int, float, str, tuple, list, dict) and not position:
        return subject
    raise CompileError(f"this pattern for {kind.__name__} is not supported", "Name its attributes.")


MATCHED_ARGUMENT = Entry("primitive", _matched_argument, ())
#: The methods that every named tuple has. Each class has its own, so the table cannot hold them.
METHODS = {
    "_replace": Entry("primitive", _replace_fields, ()),
    "_asdict": Entry("primitive", _as_dict, ()),
}

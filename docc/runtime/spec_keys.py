"""A spec's part in the cache key: text that is the same in every process."""

import enum
from collections.abc import Mapping
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from docc import literals
from docc.runtime import source
from docc.runtime.reflection import is_library, is_plain, is_special, python_function
from docc.runtime.specs import ConstantSpec, GroupSpec, Spec


def spec_key(spec: Spec) -> str:
    if isinstance(spec, ConstantSpec):
        return f"{spec.label} = {_constant_key(spec.value)}"
    details = (spec.keys, spec.is_opaque) if isinstance(spec, GroupSpec) else spec[2:]
    return f"{spec.label}: {_class_key(spec.python_type)} {details}"


def _class_key(kind: type) -> str:
    """What compiled code can learn about a class without reading an attribute of it."""
    if is_library(kind):
        return f"{literals.qualified_name(kind)}{getattr(kind, '_fields', '')}"
    special_methods = [
        (name, member.__code__.co_filename == "<string>")  # whether it is generated
        for base in kind.__mro__
        for name, stored in vars(base).items()
        if is_special(name)
        if isinstance(member := getattr(stored, "__func__", stored), FunctionType)
    ]
    members: Mapping[str, Any] = kind.__members__ if isinstance(kind, enum.EnumMeta) else {}
    values = [
        (name, member.name, repr(member.value) if is_plain(member.value) else "")
        for name, member in members.items()
    ]
    bases = list(map(literals.qualified_name, kind.__mro__))
    return f"{bases} {special_methods} {values} {_record_key(kind)}"


def _record_key(kind: type) -> str:
    """What constructing a named tuple or a dataclass depends on."""
    fields = getattr(kind, "__dataclass_fields__", {}).values()
    layout = [
        (
            f.name,
            f.init,
            f.kw_only is True,
            [repr(d).split(" at 0x")[0] for d in (f.default, f.default_factory)],
        )
        for f in fields
    ]
    frozen = getattr(getattr(kind, "__dataclass_params__", None), "frozen", None)
    hooks = hasattr(kind, "__post_init__"), frozen
    return f"{getattr(kind, '_fields', '')} {getattr(kind, '_field_defaults', '')} {layout} {hooks}"


def _constant_key(value: Any) -> str:
    value = python_function(value.fget if isinstance(value, property) else value)
    if isinstance(value, FunctionType) and not is_library(value):
        return source.fingerprint(value)
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, enum.Enum):
        return f"{literals.encode(value)} {value.value!r} {_class_key(type(value))}"
    if isinstance(value, type):
        return _class_key(value)
    if isinstance(value, str | np.dtype | np.generic | int | float | complex):
        return f"{type(value).__name__} {value!r}"
    if isinstance(value, np.ufunc):  # SciPy's have no module, and some have NumPy's names.
        return (
            f"{literals.encode(value)} {value.types} {getattr(np, value.__name__, None) is value}"
        )
    owner = getattr(value, "__self__", None)  # tells np.add.at from np.subtract.at
    text = literals.encode(value) or repr(value).partition(" at 0x")[0]
    return f"{text} of {getattr(owner, '__name__', '')}"

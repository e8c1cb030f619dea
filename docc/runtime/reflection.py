"""What bytecode, classes and modules tell about the things that a function can reach."""

import dis
import functools
import inspect
import sys
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from docc.runtime import source

NUMBER = int | float | complex | np.number | np.bool
_LIBRARY_PACKAGES = sys.stdlib_module_names | {"numpy", "scipy", "docc"}
_MISSING = object()
#: Stand among the attributes of code that may ask whether one exists, or read a whole dataclass.
ASKS_BY_NAME, ALL_FIELDS = "<by name>", "<all fields>"
#: The special methods that compiled code calls.
OPERATORS = [
    f"__{name}__"
    for stem in "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift".split()
    for name in (stem, f"r{stem}", f"i{stem}")
] + [
    f"__{name}__"
    for names in (
        "neg pos abs invert lt le gt ge eq ne",
        "bool len contains getitem setitem delitem iter",
    )
    for name in names.split()
]


@functools.lru_cache(maxsize=1024)
def names_used(code: Any) -> tuple[tuple[str, ...], frozenset[str]]:
    """The globals and the attributes that some code reads, and `name=` for those it assigns."""
    steps = [step for part in source.code_objects(code) for step in dis.get_instructions(part)]
    global_names = dict.fromkeys(step.argval for step in steps if step.opname == "LOAD_GLOBAL")
    reads = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR")
    attributes = {step.argval for step in steps if step.opname in reads}
    attributes |= {f"{step.argval}=" for step in steps if step.opname == "STORE_ATTR"}
    if not global_names.keys().isdisjoint(("hasattr", "getattr", "setattr")):
        attributes |= {ASKS_BY_NAME, *_identifiers(steps)}
    if any(step.opname == "MATCH_CLASS" for step in steps):
        attributes |= {ALL_FIELDS, *_identifiers(steps)}
    if "replace" in attributes or "replace" in global_names:
        attributes.add(ALL_FIELDS)
    return tuple(global_names), frozenset(attributes)


def _identifiers(steps: list[dis.Instruction]) -> list[str]:
    constants = [step.argval for step in steps if step.opcode in dis.hasconst]
    items = [x for value in constants for x in (value if type(value) is tuple else [value])]
    return [item for item in items if isinstance(item, str) and item.isidentifier()]


def is_special(name: str) -> bool:
    """Python adds `__annotate_func__` when it likes."""
    return name.startswith("__") and name.endswith("__") and not name.startswith("__annotate")


def is_method(kind: type, name: str) -> bool:
    member = inspect.getattr_static(kind, name, None)
    return hasattr(member, "__get__") and not hasattr(member, "__set__")


def is_stored_attribute(value: Any, name: str) -> bool:
    """Whether a slot or the class holds plain data of this name. An instance may come to
    shadow the class's, so it is read through the instance."""
    member = inspect.getattr_static(type(value), name, _MISSING)
    plain = isinstance(member, MemberDescriptorType) or not hasattr(member, "__get__")
    return member is not _MISSING and plain and hasattr(value, name)


def is_library(thing: Any) -> bool:
    """Whether a module, class or function is Python's, NumPy's, SciPy's or ours, and so fixed."""
    if isinstance(thing, FunctionType):
        name = thing.__globals__.get("__name__")
    else:
        name = thing.__name__ if isinstance(thing, ModuleType) else thing.__module__
    package = str(name).partition(".")[0]
    if package not in sys.stdlib_module_names:
        return package in _LIBRARY_PACKAGES
    # A user's module may have the name of a standard one.
    file = getattr(sys.modules.get(package), "__file__", None)
    return file is None or file.startswith((sys.base_prefix, sys.base_exec_prefix))


def python_function(thing: Any) -> Any:
    """The function behind a decorated helper."""
    inner = getattr(thing, "__dict__", {}).get("py_func") if callable(thing) else None
    return inner if isinstance(inner, FunctionType) else thing


def is_plain(value: Any) -> bool:
    """Whether a value cannot change, and its `repr` says all of it."""
    if type(value) is tuple:
        return all(map(is_plain, value))
    return value is None or isinstance(value, str | NUMBER)

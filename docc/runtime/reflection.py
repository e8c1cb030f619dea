"""What bytecode and classes tell about the names that a function can reach."""

import dis
import functools
import inspect
from types import MemberDescriptorType
from typing import Any

from docc.runtime import source

_MISSING = object()
#: The special methods that compiled code calls.
OPERATORS = [
    f"__{name}__"
    for stem in "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift".split()
    for name in (stem, f"r{stem}", f"i{stem}")
] + [
    f"__{name}__"
    for names in (
        "neg pos abs invert lt le gt ge eq ne",
        "bool len contains getitem setitem delitem",
    )
    for name in names.split()
]


@functools.lru_cache(maxsize=1024)
def names_used(code: Any) -> tuple[tuple[str, ...], frozenset[str]]:
    """The globals and the attributes that some code reads."""
    steps = [step for part in source.code_objects(code) for step in dis.get_instructions(part)]
    global_names = dict.fromkeys(step.argval for step in steps if step.opname == "LOAD_GLOBAL")
    reads = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR")
    attributes = {step.argval for step in steps if step.opname in reads}
    return tuple(global_names), frozenset(attributes)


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

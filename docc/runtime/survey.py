"""Finding the signature of a call.

Globals, closure cells and attributes are found from bytecode, without parsing, so that a cache
hit stays cheap. They are described like arguments, and checked on each call like arguments.
"""

import builtins
import contextlib
import enum
import functools
import inspect
import random
import sys
from collections.abc import Mapping, Sequence
from types import BuiltinFunctionType, DynamicClassAttribute, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from docc.runtime import foreign
from docc.runtime.long_lists import MOST_MEMBERS, AllItems, item_type
from docc.runtime.methods import BoundProgram
from docc.runtime.reflection import (
    ALL_FIELDS,
    ASKS_BY_NAME,
    NUMBER,
    OPERATORS,
    is_library,
    is_method,
    is_plain,
    is_special,
    is_stored_attribute,
    names_used,
    python_function,
)
from docc.runtime.signature import (
    APPENDED_TO,
    AT_RUN_TIME,
    BY_ADDRESS,
    BY_SIGN,
    BY_VALUE,
    Capture,
    Definition,
    Signature,
    class_label,
)
from docc.runtime.specs import (
    DTYPES,
    ITSELF,
    PYTHON_SCALARS,
    ConstantSpec,
    GroupSpec,
    HandleSpec,
    RefusedSpec,
    RepeatSpec,
    ScalarSpec,
    Spec,
    array_spec,
)

#: The bridge holds all the values of a call on the stack.
_MAX_MEMBERS_IN_ALL = 2048
_MAX_DEPTH = 8
#: A small global array is a table, such as a stencil's weights. Its shape is built in, until
#: that changes.
_LARGEST_TABLE = 81
_MAX_INT_BITS = 4096
_TOO_LARGE = "has too many items or levels, and is no list of numbers of one type; use an array"
_ADVICE = {
    "_lru_cache_wrapper": "; remove the cache, or keep its values in an array or a dict",
    **dict.fromkeys(("DataFrame", "Series"), "; pass its .to_numpy()"),
    **dict.fromkeys(
        ("csr_matrix", "csr_array", "csc_matrix", "csc_array"),
        "; pass its .data, .indices and .indptr, and loop over them",
    ),
}
_MISSING = object()
_CONSTRUCTORS = ("__new__", "__new_member__", "__init__")


def describe(
    function: FunctionType,
    names: Sequence[str],
    values: Sequence[Any],
    modes: Mapping[str, str],
    static_shapes: bool = False,
) -> Signature:
    attributes: frozenset[str] = frozenset()
    while True:  # Objects lead to methods, which name more attributes.
        survey = _Survey(attributes, modes, static_shapes)
        arguments = [
            survey.spec(name, value, False, takes_foreign=True)
            for name, value in zip(names, values, strict=True)
        ]
        survey.function(function, with_defaults=False)
        while survey.waiting:
            survey.look_into(survey.waiting.pop())
        if survey.runs_hooks and AT_RUN_TIME in modes.values():
            # What a hook reads goes into the code, so no captured number can wait for run time.
            modes = {label: mode for label, mode in modes.items() if mode != AT_RUN_TIME}
        elif survey.attributes_seen <= attributes or not survey.met_objects:
            return Signature(
                function,
                tuple(arguments),
                tuple(survey.captures.values()),
                tuple(survey.definitions),
                tuple(survey.undefined.values()),
            )
        attributes |= survey.attributes_seen


def _global(namespace: dict[str, Any], name: str) -> Any:
    """Reading a name from `lazy import` imports it. If that fails, only a use is an error."""
    if type(namespace[name]).__name__ == "lazy_import":
        with contextlib.suppress(ImportError):
            namespace[name] = namespace[name].resolve()
    return namespace[name]


class _Survey:
    def __init__(
        self, attributes: frozenset[str], modes: Mapping[str, str], static_shapes: bool
    ) -> None:
        self.attributes = sorted(attributes | {"__call__"})
        self.modes, self.static_shapes = modes, static_shapes
        self.attributes_seen: set[str] = set()
        self.met_objects = False
        self.runs_hooks = False
        self.captures: dict[tuple[int, str], Capture] = {}
        self.definitions: list[Definition] = []
        #: Those that are yet to be looked into. Recursion could not follow a long chain of
        #: them, and would meet containers in another order than the bridge does.
        self.waiting: list[Any] = []
        self.undefined: dict[tuple[int, str], tuple[dict[str, Any], str]] = {}
        self.member_count = 0
        #: The number of each container that is passed by address, by its id.
        self.addresses: dict[int, int] = {}
        self.visited: set[int] = set()
        self.pending: set[tuple[int, str]] = set()

    def capture(self, holder: Any, name: str, label: str, value: Any) -> None:
        place = id(holder), name
        if place not in self.pending:
            self.pending.add(place)
            self.captures[place] = Capture(holder, name, self.spec(label, value, True))

    def function(self, function: FunctionType, with_defaults: bool = True) -> None:
        code = function.__code__
        global_names, attributes = names_used(code)
        self.attributes_seen |= attributes
        self.definitions.append(Definition.of(function))
        for name in global_names:
            if name not in function.__globals__:
                self.undefined[id(function.__globals__), name] = function.__globals__, name
                if not _is_fixed_built_in(value := vars(builtins).get(name, _MISSING)):
                    self.capture(vars(builtins), name, name, value)
            elif name.isidentifier():
                self.capture(function.__globals__, name, name, _global(function.__globals__, name))
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            if name == "__class__":  # for super()
                for base in cell.cell_contents.__mro__:
                    self.follow(base)
            contents = _MISSING
            with contextlib.suppress(ValueError):  # The variable has no value yet.
                contents = cell.cell_contents
            if contents is not _MISSING:
                self.capture(cell, name, name, contents)
        for name in ("__defaults__", "__kwdefaults__") if with_defaults else ():
            if (defaults := getattr(function, name)) is not None:
                self.capture(function, name, f"{code.co_name}.{name}", defaults)

    def follow(self, thing: Any) -> None:
        """Capture what a function, module or class leads to."""
        thing = python_function(thing.fget if isinstance(thing, property) else thing)
        if not isinstance(thing, FunctionType | ModuleType | type) or id(thing) in self.visited:
            return
        self.visited.add(id(thing))
        if not is_library(thing):
            self.waiting.append(thing)

    def look_into(self, thing: Any) -> None:
        if isinstance(thing, FunctionType):
            self.function(thing)
            return
        self.met_objects = True
        for name in self.attributes:
            member = inspect.getattr_static(thing, name.removesuffix("="), _MISSING)
            if name.endswith("="):
                if isinstance(member, property) and member.fset:
                    self.capture(
                        thing, sys.intern(name[:-1]), f"{thing.__name__}.{name[:-1]}", member
                    )
                    self.capture(member, "fset", f"{thing.__name__}.{name}", member.fset)
                continue
            if type(member) is functools.cached_property:
                self.capture(member, "func", f"{thing.__name__}.{name}", member.func)
            on_metaclass = member is inspect.getattr_static(type(thing), name, None)
            if member is not _MISSING and not on_metaclass and hasattr(thing, name):
                self.capture(thing, name, f"{thing.__name__}.{name}", getattr(thing, name))
        if isinstance(thing, enum.EnumMeta):
            self.enum_members(thing)
            self.enum_hooks(thing)
        elif isinstance(thing, type):
            self.methods(thing, OPERATORS)

    def methods(self, kind: type, names: Sequence[str]) -> None:
        """Those that Python calls without the source naming them."""
        for name in names:
            member = inspect.getattr_static(kind, name, None)
            if isinstance(member, FunctionType) and member.__code__.co_filename != "<string>":
                self.capture(kind, name, f"{kind.__name__}.{name}", member)

    def enum_members(self, kind: enum.EnumMeta) -> None:
        """Iteration reaches every member. Their unchanging values are in the class's key."""
        members: Mapping[str, Any] = kind.__members__
        for label, member in members.items():
            for name in self.attributes:
                if name in vars(member) or (name == "value" and not is_plain(member.value)):
                    spelling = f"{kind.__name__}.{label}.{name}"
                    self.capture(member, name, spelling, getattr(member, name))

    def enum_hooks(self, kind: enum.EnumMeta) -> None:
        """The frontend works on enums by running Python, which may run the user's methods."""
        for base in (*kind.__mro__, *inspect.getmro(type(kind))):
            for name, stored in {} if is_library(base) else vars(base).items():
                holder: Any = base
                if isinstance(stored, DynamicClassAttribute) and name in self.attributes:
                    holder, name, stored = stored, "fget", stored.fget
                elif not (is_special(name) or name == "_missing_") or name in _CONSTRUCTORS:
                    continue
                hook = getattr(stored, "__func__", stored)
                if isinstance(hook, FunctionType) and not is_library(hook):
                    self.runs_hooks = True
                    self.capture(holder, name, hook.__qualname__, getattr(holder, name))

    def spec(
        self, label: str, value: Any, captured: bool, depth: int = 0, takes_foreign: bool = False
    ) -> Spec:
        kind = type(value)
        if isinstance(value, np.ndarray):
            is_table = captured and value.size <= _LARGEST_TABLE
            is_table &= self.modes.get(label) != AT_RUN_TIME
            return array_spec(label, value, self.static_shapes or is_table)
        if kind in PYTHON_SCALARS or (isinstance(value, np.generic) and value.dtype in DTYPES):
            return self.number(label, value, captured)
        is_numpys = str(kind.__module__).startswith("numpy.random") and not callable(value)
        if is_numpys or kind is random.Random:
            return HandleSpec(label, kind)
        if _is_constant(value):
            self.follow(type(value) if isinstance(value, enum.Enum) else value)
            if kind is not enum.EnumMeta and isinstance(value, type) and not is_library(value):
                self.methods(value, ("__init__", "__post_init__"))
            return ConstantSpec(label, value)
        if kind is set and not value and label.endswith(".excluded"):  # of np.vectorize
            return ConstantSpec(label, set())
        if foreign.is_array(value):
            return _foreign_spec(label, value, takes_foreign, self.static_shapes)
        if id(value) in self.addresses:
            return RepeatSpec(label, kind, self.addresses[id(value)])
        is_opaque = kind is list and self.modes.get(label) == APPENDED_TO
        members = {} if is_opaque else self.members(value)
        if members is None:
            advice = _ADVICE.get(kind.__name__, "")
            return RefusedSpec(
                label, kind, f"has type {kind.__name__}, which docc cannot take{advice}"
            )
        room = min(MOST_MEMBERS, _MAX_MEMBERS_IN_ALL - self.member_count)
        if len(members) > room or depth > _MAX_DEPTH:
            return RefusedSpec(label, kind, _TOO_LARGE)
        self.member_count += len(members)
        spell = "{}[{!r}]" if isinstance(value, tuple | list | dict) else "{}.{}"
        takes_foreign &= kind in (tuple, list, dict)
        own: dict[Any, Spec] = {}
        known_before = len(self.addresses)
        if self.modes.get(class_label(kind)) == BY_ADDRESS:
            own[ITSELF], self.addresses[id(value)] = HandleSpec(label, kind), known_before
        specs = [
            array_spec(f"{label}[:]", member)
            if isinstance(key, AllItems)
            else self.spec(spell.format(label, key), member, captured, depth + 1, takes_foreign)
            for key, member in members.items()
        ]
        if kind is list and any(
            isinstance(s, RefusedSpec) and s.reason == _TOO_LARGE for s in specs
        ):
            self.addresses = dict(list(self.addresses.items())[:known_before])
            return RefusedSpec(label, kind, _TOO_LARGE)
        names = self.attributes if kind.__dictoffset__ and kind not in _FIXED_MEMBERS else []
        asks = ASKS_BY_NAME in names
        absent = tuple(n for n in names if n not in members and (asks or is_method(kind, n)))
        return GroupSpec(label, kind, (*own, *members), (*own.values(), *specs), absent, is_opaque)

    def number(self, label: str, value: Any, captured: bool) -> Spec:
        if type(value) is int and value.bit_length() > _MAX_INT_BITS:
            return RefusedSpec(label, int, f"is an int of more than {_MAX_INT_BITS} bits")
        mode = self.modes.get(label, BY_VALUE if captured else AT_RUN_TIME)
        if mode == BY_VALUE:
            return ConstantSpec(label, value)
        if type(value) is int and not -(2**63) <= value < 2**63:
            return ConstantSpec(label, value)  # It raises where it is used as a 64-bit int.
        name = PYTHON_SCALARS.get(type(value)) or DTYPES[value.dtype]
        return ScalarSpec(label, type(value), name, bool(value < 0) if mode == BY_SIGN else None)

    def members(self, value: Any) -> dict[Any, Any] | None:
        kind = type(value)
        if kind is list and (item := item_type(value)):
            if (array := AllItems(item)(value)) is not None:
                return {AllItems(item): array}
        if kind in (tuple, list) or (isinstance(value, tuple) and hasattr(kind, "_fields")):
            self.follow(kind)
            return dict(enumerate(value[: MOST_MEMBERS + 1]))
        if kind is dict:
            return value if all(type(key) in (str, int) for key in value) else None
        if _draws(value):
            return {"__name__": value.__name__, "__self__": value.__self__}
        if kind in _FIXED_MEMBERS:
            return {name: getattr(value, name) for name in _FIXED_MEMBERS[kind]}
        if is_library(kind) and kind.__name__ not in ("SimpleNamespace", "Namespace"):
            return None
        if isinstance(value, NUMBER | tuple | list | dict | set | frozenset | bytes):
            return None  # A subclass, whose contents are not in its attributes.
        self.follow(kind)
        self.met_objects = True
        fields = getattr(kind, "__dataclass_fields__", ()) if ALL_FIELDS in self.attributes else ()
        return {
            name: getattr(value, name)
            for name in (*self.attributes, *fields)
            if name in getattr(value, "__dict__", ()) or is_stored_attribute(value, name)
        }


_FIXED_MEMBERS: dict[type, tuple[str, ...]] = {
    slice: ("start", "stop", "step"),
    range: ("start", "stop", "step"),
    MethodType: ("__func__", "__self__"),
    BoundProgram: ("__func__", "__self__"),
    functools.partial: ("func", "args", "keywords"),
    np.vectorize: ("pyfunc", "otypes", "excluded", "signature", "cache"),
}


def _draws(value: Any) -> bool:
    """Whether it is a built-in method that is bound to a generator of Python's `random`."""
    return type(value) is BuiltinFunctionType and type(value.__self__) is random.Random


def _is_fixed_built_in(value: Any) -> bool:
    """Not so what a user has put into `builtins`."""
    if isinstance(value, BuiltinFunctionType | type):
        return is_library(value)
    return value is _MISSING or value is NotImplemented


def _foreign_spec(label: str, value: Any, taken: bool, static_shape: bool) -> Spec:
    """A caller who passes such an array asks for NumPy's rules. Code that reads one from a global
    or an attribute was written for its own type's."""
    kind = type(value)
    array = foreign.view(value) if taken else "it is no argument; store a NumPy array there"
    if isinstance(array, str):
        return RefusedSpec(label, kind, f"has type {kind.__name__} and cannot be shared: {array}")
    return array_spec(label, array, static_shape)._replace(python_type=kind)


def _is_constant(value: Any) -> bool:
    fixed = str | enum.Enum | np.dtype | type | ModuleType | FunctionType | np.ufunc | property
    if type(value) is functools.cached_property:
        return True
    if value is None or value is Ellipsis or isinstance(value, fixed):
        return True
    if type(value) in _FIXED_MEMBERS or _draws(value):
        return False
    if type(value).__name__ == "norm_gen":
        return value is getattr(sys.modules.get("scipy.stats"), "norm", None)
    if type(value).__name__ == "cython_function_or_method":  # as those of np.random are
        return is_library(value)
    from_numpy = str(type(value).__module__).startswith("numpy") and not isinstance(
        value, np.generic
    )
    unchanging = type(value).__hash__ is not None  # not so np.poly1d
    return (
        (from_numpy and unchanging)
        or python_function(value) is not value
        or inspect.isbuiltin(value)
    )

"""Instances of the user's classes: making them, and their special methods."""

import dataclasses
import inspect
from dataclasses import dataclass
from types import MemberDescriptorType, SimpleNamespace
from typing import Any

from docc.errors import CompileError
from docc.library.context import Context
from docc.library.table import lookup, method
from docc.library.values import Generator, Instance, Method, Value, python_type
from docc.sdfg.expr import Expr

#: They would run at moments, or on attributes, that compiled code does not see.
_HOOKS = ("__new__", "__setattr__", "__getattribute__", "__del__")
_SPECIAL = {
    **{"subtract": "sub", "multiply": "mul", "divide": "truediv", "floor_divide": "floordiv"},
    **{"remainder": "mod", "power": "pow", "left_shift": "lshift", "right_shift": "rshift"},
    **{"bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor", "negative": "neg"},
    **{"positive": "pos", "absolute": "abs", "equal": "eq", "not_equal": "ne"},
    **{"less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge"},
}
_MIRRORED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le", "eq": "eq", "ne": "ne"}


@dataclass(frozen=True, eq=False)
class Super:
    """What `super()` gives in a method of `owner`."""

    owner: type
    receiver: Instance


def initialise_nothing() -> None:
    """`object.__init__`."""


def new(b: Context, kind: type, followed: bool = False) -> Instance:
    made = Instance(kind, {}, is_local=True)
    b.note_made(made, followed)
    return made


def construct(b: Context, kind: Any, args: tuple[Value, ...], keywords: dict[str, Value]) -> Value:
    hooks = [name for name in _HOOKS if getattr(kind, name, 0) is not getattr(object, name, 0)]
    hooks += ["a metaclass"] * (type(kind).__call__ is not type.__call__)
    if hooks:
        raise CompileError(
            f"{kind.__name__} has {hooks[0]} of its own, so compiled code cannot make one",
            "Make it in the caller, and pass it in.",
        )
    if inspect.isabstract(kind):
        b.fail(TypeError, f"Can't instantiate abstract class {kind.__name__}")
    made = new(b, kind)
    if kind.__init__ is object.__init__:
        if args or keywords:
            b.fail(TypeError, f"{kind.__name__}() takes no arguments")
    elif (initialise := special(b, made, "__init__")) is None:
        raise CompileError(
            f"the __init__ of {kind.__name__} cannot be compiled from here",
            "Call the class by its name, or make the object in the caller.",
        )
    elif b.call(initialise, *args, **keywords) is not None:
        b.fail(TypeError, "__init__() should return None")
    return made


def set_field(b: Context, owner: Instance, name: str, value: Value) -> bool:
    """Whether the attribute now has this value."""
    kind: Any = owner.python_type
    if getattr(getattr(kind, "__dataclass_params__", None), "frozen", False):
        b.fail(dataclasses.FrozenInstanceError, f"cannot assign to field '{name}'")
    declared = inspect.getattr_static(kind, name, None)
    if kind.__setattr__ is object.__setattr__ and isinstance(declared, property):
        if declared.fset is None:
            b.fail(AttributeError, f"property '{name}' of '{kind.__name__}' object has no setter")
        if setter := b.captures.get((id(declared), "fset")):
            b.call(setter, owner, value)
            return True
    is_slot = isinstance(declared, MemberDescriptorType)
    is_plain = kind.__setattr__ in (object.__setattr__, SimpleNamespace.__setattr__)
    if not is_plain or (hasattr(declared, "__set__") and not is_slot):
        return False
    if name in owner.attributes and owner.attributes[name] is value:  # `o.a += 1` on an array
        return True
    if not (is_slot or kind.__dictoffset__ or (lookup(kind) and name.startswith("_"))):
        b.fail(AttributeError, f"'{kind.__name__}' object has no attribute '{name}'")
    if not (b.assign_outside(owner, name, value) or b.may_assign_in(owner)):
        return False
    owner.attributes[name] = value
    return True


def special(b: Context, value: Value, name: str) -> Method | None:
    """The special method of an object's class, bound to it."""
    if not isinstance(value, Instance):
        return None
    key = method(name, value.python_type)
    function = key if lookup(key) else b.captures.get((id(value.python_type), name))
    return None if function is None else Method(function, value)


def is_lazy(b: Context, value: Value) -> bool:
    """Whether only a loop can get at the items of an iterable."""
    return isinstance(value, Generator) or special(b, value, "__iter__") is not None


def apply(b: Context, name: str, operands: tuple[Value, ...], in_place: bool = False) -> Value:
    """An operator, by the name of its ufunc, through special methods; else `NotImplemented`."""
    stem, (left, *others) = _SPECIAL.get(name, name), operands
    attempts = [(left, f"i{stem}", others)] * in_place + [(left, stem, others)]
    for right in others:
        kinds = python_type(left), python_type(right)
        if isinstance(left, Instance) and kinds[0] in kinds[1].__mro__[1:]:
            return NotImplemented  # Python may ask the subclass first.
        # A NumPy scalar gives way, but only after making itself a Python number.
        if isinstance(left, Instance) or (isinstance(left, Expr) and left.type.weak):
            attempts.append((right, _MIRRORED.get(stem, f"r{stem}"), [left]))
    for owner, stem, rest in attempts:
        if function := special(b, owner, f"__{stem}__"):
            if (result := b.call(function, *rest)) is not NotImplemented:
                return result
    return NotImplemented

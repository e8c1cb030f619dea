"""Binding a call's arguments, and running the overload that they match."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from types import FunctionType
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar

from docc import options
from docc.errors import CompileError, drop_own_frames
from docc.markers import signature_of
from docc.runtime import bridge, foreign
from docc.runtime.compile_lock import compiling
from docc.runtime.overload import Overload
from docc.runtime.signature import Definition

if TYPE_CHECKING:
    from docc.targets.device.calls import DeviceCalls, Run

P = ParamSpec("P")
R = TypeVar("R")

#: How many signatures a program keeps at hand. An older one is found again in the cache.
MAX_OVERLOADS = 64


class _RedefinedError(Exception):
    """The arguments were bound to parameters or defaults that the function no longer has."""


class Dispatcher(Generic[P, R]):
    """`__call__` is a slot, so that a call that matches a plan goes straight to the bridge."""

    __slots__ = ("__call__", "__dict__", "__weakref__")
    __call__: Callable[P, R]
    #: Only a device target has this, and then every call goes through it.
    _device: DeviceCalls | None = None
    #: The launches and transfers of the last call on a device; None before it, and on the host.
    last_run: Run | None = None

    def __init__(self, function: FunctionType) -> None:
        self.py_func = function
        self._disabled = options.switched_on("DOCC_DISABLE")
        #: The newest first. An overload stands beside its plan, which holds addresses within it.
        self._plans: list[tuple[bytearray, Overload]] = []
        self._read_definition()

    def _read_definition(self) -> None:
        self._parameters = signature_of(self.py_func).parameters
        self._definition = Definition.of(self.py_func)
        self._match: Callable[..., R] = self._no_plan
        self.__call__ = self._call_plain if self._disabled else self._bind_and_call
        self._plans.clear()
        self.__dict__.pop("_binder", None)

    def _follow_redefinition(self) -> bool:
        """Start afresh if the function's code or defaults have been replaced."""
        if self._definition.is_current():
            return False
        with compiling:
            self._read_definition()
        return True

    @functools.cached_property
    def _binder(self) -> Callable[..., tuple[Any, ...]]:
        """A function with the same parameters that returns their values."""
        bare = [p.replace(default=p.empty, annotation=p.empty) for p in self._parameters.values()]
        values = "".join(f"{name}, " for name in self._parameters)
        text = f"lambda {str(inspect.Signature(bare))[1:-1]}: ({values})"
        binder: FunctionType = eval(text, {})  # The text holds only the parameters' names.
        _, _, binder.__defaults__, binder.__kwdefaults__ = self._definition
        binder.__qualname__ = self.py_func.__qualname__
        return binder

    def _bind(self, /, *args: Any, **keywords: Any) -> tuple[Any, ...]:
        self._follow_redefinition()
        return self._binder(*args, **keywords)

    def _call_plain(self, /, *args: Any, **keywords: Any) -> R:
        result: R = self.py_func(*foreign.viewed(args), **foreign.viewed(keywords))
        return result

    def _bind_and_call(self, /, *args: Any, **keywords: Any) -> R:
        """No plan matches a redefined function, so a call that matches need not look for that."""
        try:
            values = self._binder(*args, **keywords)
        except TypeError:
            if not self._follow_redefinition():
                raise
        else:
            try:
                if self._device:
                    return self._device.call(self._match, values, self._note_run)
                return self._match(*values)
            except CompileError as error:
                drop_own_frames(error)
                raise
            except _RedefinedError:
                pass
        return self._bind_and_call(*args, **keywords)

    def _note_run(self, run: Run) -> None:
        self.last_run = run

    def _example(self, /, *args: Any, **keywords: Any) -> tuple[Any, ...]:
        """Values with the signature of these arguments, to compile for."""
        try:
            values = self._bind(*args, **keywords)
        except TypeError as error:
            if (first := next(iter(self._parameters), "")) in ("self", "cls"):
                error.add_note(f"Where `{first}` is not bound, pass it as the first argument.")
            raise
        return self._device.stand_ins(values) if self._device else values

    def _no_plan(self, *values: Any) -> R:
        if self._follow_redefinition():
            raise _RedefinedError
        return self._unmatched(*values)

    def _unmatched(self, *values: Any) -> R:
        """Run a call for which there is no plan."""
        raise NotImplementedError

    def _add(self, built: Overload) -> None:
        if options.is_dry_run():  # Without a plan, every call comes to `_unmatched`.
            return
        if not (self._plans or self._disabled):
            self._match = bridge.dispatcher(self._plans, self._no_plan)
            positional = all(p.kind <= p.POSITIONAL_OR_KEYWORD for p in self._parameters.values())
            if positional and not self._device:
                self.__call__ = bridge.dispatcher(self._plans, self._bind_and_call)
        self._plans.insert(0, (built.plan, built))
        del self._plans[MAX_OVERLOADS:]

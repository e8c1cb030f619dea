"""`docc.program`: a function that is compiled for each signature that it is called with."""

from __future__ import annotations

import functools
import inspect
import os
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from types import FunctionType, MethodType
from typing import (
    TYPE_CHECKING,
    Any,
    Generic,
    NoReturn,
    ParamSpec,
    Self,
    TypeVar,
    cast,
    overload,
)

from docc import options, pickling, targets
from docc.entry import Entry, compiling
from docc.errors import (
    CompileError,
    DoccPerformanceWarning,
    DoccWarning,
    InternalError,
    NeedsSpecialisation,
)
from docc.markers import constant_parameters, signature_of
from docc.runtime import bridge, cache, foreign, openmp, source, specs
from docc.runtime.overload import Library, Overload
from docc.runtime.reflection import python_function
from docc.runtime.signature import AT_RUN_TIME, BY_VALUE, Definition, Signature
from docc.runtime.survey import describe

if TYPE_CHECKING:
    from docc.sdfg import StructuredSDFG
    from docc.targets.device.calls import DeviceCalls, Run

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")

#: How many signatures a program keeps at hand. An older one is found again in the cache.
MAX_OVERLOADS = 64
#: For how many values of a global number, over all processes, it is built in.
MAX_BUILT_IN_VALUES = 2


class _RedefinedError(Exception):
    """The arguments were bound to parameters or defaults that the function no longer has."""


class _Dispatching(Generic[P, R]):
    """A callable whose `__call__` is a slot, so that a call goes straight to the bridge."""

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
                _drop_own_frames(error)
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
                error.add_note(f"Only a call binds `{first}`. Here, pass it as the first argument.")
            raise
        return self._device.stand_ins(values) if self._device else values

    def _no_plan(self, *values: Any) -> R:
        if self._follow_redefinition():
            raise _RedefinedError
        return self._unmatched(*values)

    def _unmatched(self, *values: Any) -> R:
        raise NotImplementedError

    def _add(self, built: Overload) -> None:
        if _is_dry_run():  # Without a plan, every call comes to `_unmatched`.
            return
        if not (self._plans or self._disabled):
            self._match = bridge.dispatcher(self._plans, self._no_plan)
            positional = all(p.kind <= p.POSITIONAL_OR_KEYWORD for p in self._parameters.values())
            if positional and not self._device:
                self.__call__ = bridge.dispatcher(self._plans, self._bind_and_call)
        self._plans.insert(0, (built.plan, built))
        del self._plans[MAX_OVERLOADS:]


class Program(_Dispatching[P, R]):
    """A function under `docc.program`."""

    def __init__(self, function: FunctionType, given: dict[str, Any]) -> None:
        functools.update_wrapper(self, function)
        super().__init__(function)
        self._given = given
        self._device = targets.device_calls(given)
        #: The labels of the global numbers that have changed, and are now passed at run time.
        self._changing: dict[str, str] = {}
        self._last_json = b""
        self._has_warned = self._has_warned_of_cost = False

    def _read_definition(self) -> None:
        super()._read_definition()
        self._constants = dict.fromkeys(constant_parameters(self._parameters), BY_VALUE)
        source.file_lines(self.py_func)  # The file may be edited before the first call.

    def __repr__(self) -> str:
        return f"<docc.program {self.py_func.__qualname__}>"

    def __reduce_ex__(self, protocol: Any) -> str | tuple[Any, ...]:
        return pickling.reduce(self, protocol)

    @functools.cached_property
    def _pickled_name(self) -> FunctionType:
        return pickling.stand_in(self.py_func, "_pickled_name")

    @functools.cached_property
    def _pickled_contents(self) -> FunctionType:
        return pickling.stand_in(self.py_func, "_pickled_contents")

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __get__(self, instance: object, owner: type | None = None) -> Program[..., R]:
        """The parameters are left open, as a type checker cannot tell here which kind of method
        this is, and would refuse right calls of static and class methods."""
        return self if instance is None else cast("Self", MethodType(self, instance))

    def compile(
        self, /, *args: Any, output_folder: str | os.PathLike[str] | None = None, **keywords: Any
    ) -> Kernel[P, R]:
        """Build for these arguments without running, and copy the files to `output_folder`."""
        try:
            built = self._overload(self._example(*args, **keywords))
        except CompileError as error:
            _drop_own_frames(error)
            raise
        folder = built.library.folder
        if output_folder is not None:
            folder = Path(output_folder).absolute()
            cache.copy_files(built.library.folder, folder)
        return Kernel(self, built, folder / built.library.path.name)

    def to_sdfg(self, /, *args: Any, **keywords: Any) -> StructuredSDFG:
        """The parsed SDFG for these arguments. No C++ compiler is needed."""
        from docc import compilation

        try:
            with compiling:
                return self._specialised(
                    self._example(*args, **keywords), compilation.parse_aloud, {}
                )
        except CompileError as error:
            _drop_own_frames(error)
            raise

    def explain(self, /, *args: Any, **keywords: Any) -> None:
        """Print the source, with what the code for these arguments does at each line. Nothing is
        run or built."""
        from docc.explanation import explain

        values = self._example(*args, **keywords)
        try:
            with compiling:
                self._note_changed_globals(values)
                text = self._specialised(values, lambda entry: explain(entry, values), {})
        except CompileError as error:
            _drop_own_frames(error)
            raise
        print(text)

    @property
    def last_sdfg(self) -> StructuredSDFG | None:
        """The scheduled SDFG of the last compilation or cache hit; None before the first."""
        return _decoded(self._last_json) if self._last_json else None

    def _signature(self, values: Sequence[Any], modes: dict[str, str]) -> Signature:
        return describe(
            self.py_func,
            list(self._parameters),
            values,
            {**self._changing, **modes, **self._constants},
            self._given.get("static_shapes", False),
        )

    def _specialised(
        self, values: Sequence[Any], action: Callable[[Entry], T], modes: dict[str, str]
    ) -> T:
        """Act on the arguments' entry, adding to `modes` what must be known at compile time."""
        while True:
            try:
                return action(Entry(self._signature(values, modes), options.resolve(self._given)))
            except NeedsSpecialisation as need:
                modes.update(need.modes)

    def _library(self, values: Sequence[Any]) -> tuple[Entry, Library]:
        with compiling:
            self._note_changed_globals(values)
            # Only parsing tells which arguments to specialise on, so the cache remembers that too.
            general = Entry(self._signature(values, {}), options.resolve(self._given))
            known = cache.read_note("modes", general.key)
            modes = dict(known)
            entry, library = self._specialised(
                values, lambda entry: (entry, entry.library()), modes
            )
            if modes != known:
                cache.write_note("modes", general.key, modes)
            self._last_json = library.sdfg_path.read_bytes()  # now, as the cache may be cleared
            if library.dropped and entry.options.debug is None and not self._has_warned:
                self._warn_of_dropped(*library.dropped)
            return entry, self._with_warning_of_cost(library)

    def _with_warning_of_cost(self, library: Library) -> Library:
        if library.costly and not self._has_warned_of_cost:
            (text, file, line), *others = library.costly
            places = ", ".join(dict.fromkeys(f"line {line}" for _, _, line in others))
            message = f"in {self.py_func.__name__}(), {text}."
            message += f" See also {places}; `explain` says why." * bool(others)
            module = self.py_func.__module__
            warnings.warn_explicit(message, DoccPerformanceWarning, file, line, module)
            self._has_warned_of_cost = True
        return library

    def _warn_of_dropped(self, operation: str, file: str, line: int) -> None:
        message = (
            f"{self.py_func.__name__}() is compiled without this `{operation}`. Give docc.program "
            "debug=True to run each print and assert, or debug=False to drop them silently."
        )
        warnings.warn_explicit(message, DoccWarning, file, line, self.py_func.__module__)
        self._has_warned = True

    def _overload(self, values: Sequence[Any]) -> Overload:
        with compiling:
            entry, library = self._library(values)
            if self._device:
                self._device.platform.runtime()  # The library links to it.
            checked = Entry(entry.signature, entry.options, checked=True)
            built = Overload(
                entry.signature, library, lambda: self._with_warning_of_cost(checked.library())
            )
            self._add(built)
            return built

    def _note_changed_globals(self, values: Sequence[Any]) -> None:
        """A number is built in until it changes in this process, or keeps changing between them."""
        signature = self._signature(values, {})
        numbers = signature.captured_numbers()
        before = self._plans[0][1].signature.captured_numbers() if self._plans else {}
        changed = {label for label, text in numbers.items() if before.get(label, text) != text}
        # One value of a closure variable belongs to one function, made for that value.
        settings = signature.captured_numbers(in_cells=False)
        if settings:
            key = source.fingerprint(self.py_func)
            known = cache.read_note("numbers", key)
            seen = {label: list(known.get(label, ())) for label in {*known, *settings}}
            for label in settings.keys() - changed:
                value = cache.digest(settings[label])[:16]
                if value not in seen[label] and len(seen[label]) < MAX_BUILT_IN_VALUES:
                    seen[label].append(value)
                elif value not in seen[label]:
                    changed.add(label)
            if seen != known:
                cache.write_note("numbers", key, seen)
        self._changing.update(dict.fromkeys(changed, AT_RUN_TIME))

    def _unmatched(self, *values: Any) -> R:
        def mismatch(*values: Any) -> R:
            raise InternalError(
                f"the arguments of {self.py_func.__name__}() changed while it was compiled"
            )

        if _is_dry_run():
            self._library(values)
            return cast(R, None)
        built = self._overload(values)
        result: R = bridge.dispatcher([(built.plan, built)], mismatch)(*values)
        return result


class Kernel(_Dispatching[P, R]):
    """A program built for the types of some arguments."""

    def __init__(self, program: Program[P, R], built: Overload, lib_path: Path) -> None:
        super().__init__(program.py_func)
        self.lib_path = str(lib_path)
        self._program, self._built, self._device = program, built, program._device
        self._add(built)

    def __repr__(self) -> str:
        return f"<docc kernel {self.lib_path}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a kernel holds native code and cannot be pickled; its program can")

    def _unmatched(self, *values: Any) -> R:
        """Another type is an error. Another layout or a changed global needs another library."""
        if self._definition.code is not self._built.signature.definitions[0].code:
            raise TypeError(
                f"{self.py_func.__name__}() has been redefined since this kernel was compiled"
            )
        given = self._program._signature(values, {}).arguments
        for wanted, found in zip(self._built.signature.arguments, given, strict=True):
            if isinstance(found, specs.RefusedSpec):
                raise TypeError(f"argument {found.label!r} {found.reason}")
            if specs.summary(wanted) != specs.summary(found):
                raise TypeError(
                    f"argument {wanted.label!r} of {self.py_func.__name__}() was compiled for "
                    f"{specs.summary(wanted)}, but is {specs.summary(found)}"
                )
        return self._program._match(*values)


def _is_dry_run() -> bool:
    return options.switched_on("DOCC_DRY_RUN")


def _drop_own_frames(error: CompileError) -> None:
    """The place that matters is in the message, unless the fault is docc's."""
    if not isinstance(error, InternalError):
        error.__traceback__ = None
        error.__cause__, error.__suppress_context__ = None, True


@functools.lru_cache(maxsize=16)
def _decoded(stored: bytes) -> StructuredSDFG:
    from docc.sdfg import StructuredSDFG

    return StructuredSDFG.from_json(stored.decode())


@overload
def program(function: Callable[P, R], /, **given: Any) -> Program[P, R]: ...
@overload
def program(**given: Any) -> Callable[[Callable[P, R]], Program[P, R]]: ...
def program(function: Any = None, /, **given: Any) -> Any:
    """Compile a NumPy function on its first call with each signature.

    Use it bare or with the options of `docs/options.md`, such as `target="sequential"`.
    """
    given = options.validated(given)
    targets.find(given.get("target", options.Options().target))
    if function is None:
        return functools.partial(program, **given)
    function = python_function(function)
    if not isinstance(function, FunctionType):
        raise TypeError(
            f"docc.program takes a Python function, and options by keyword; got {function!r}"
        )
    openmp.show_to_threadpoolctl()
    return Program(function, given)

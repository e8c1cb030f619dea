"""`docc.program`: a function that is compiled for each signature that it is called with."""

from __future__ import annotations

import functools
import os
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from types import FunctionType
from typing import TYPE_CHECKING, Any, NoReturn, Self, cast, overload

from docc import options, pickling, targets
from docc.cache_entry import CacheEntry
from docc.errors import DoccPerformanceWarning, DoccWarning, WithoutOwnFrames
from docc.runtime import cache, openmp, source, specs
from docc.runtime.compile_lock import compiling
from docc.runtime.dispatcher import Dispatcher, P, R
from docc.runtime.methods import BoundProgram
from docc.runtime.overload import Library, Overload
from docc.runtime.reflection import python_function
from docc.specialiser import Specialiser

if TYPE_CHECKING:
    from docc.sdfg import StructuredSDFG


class Program(Dispatcher[P, R]):
    """A function under `docc.program`."""

    def __init__(self, function: FunctionType, given: dict[str, Any]) -> None:
        functools.update_wrapper(self, function)
        self._given = given
        super().__init__(function)
        self._device = targets.device_calls(given)
        self._last_json = b""
        self._warned: set[type[Warning]] = set()

    def _read_definition(self) -> None:
        super()._read_definition()
        self._specialiser = Specialiser(self.py_func, self._given)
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
        return self if instance is None else cast("Self", BoundProgram(self, instance))

    def compile(
        self, /, *args: Any, output_folder: str | os.PathLike[str] | None = None, **keywords: Any
    ) -> Kernel[P, R]:
        """Build for these arguments without running, and copy the files to `output_folder`."""
        with WithoutOwnFrames():
            built = self._overload(self._example(*args, **keywords))
        folder = built.library.folder
        if output_folder is not None:
            folder = Path(output_folder).absolute()
            cache.copy_files(built.library.folder, folder)
        return Kernel(self, built, folder / built.library.path.name)

    def to_sdfg(self, /, *args: Any, **keywords: Any) -> StructuredSDFG:
        """The parsed SDFG for these arguments. No C++ compiler is needed."""
        from docc import compilation

        with WithoutOwnFrames():
            values = self._example(*args, **keywords)
            return self._specialiser.apply(compilation.parse_aloud, values)

    def explain(self, /, *args: Any, **keywords: Any) -> None:
        """Print the source, with what the code for these arguments does at each line. Nothing is
        run or built."""
        from docc.explanation import explain

        with WithoutOwnFrames():
            values = self._example(*args, **keywords)
            print(self._specialiser.apply(lambda entry: explain(entry, values), values))

    @property
    def last_sdfg(self) -> StructuredSDFG | None:
        """The scheduled SDFG of the last compilation or cache hit; None before the first."""
        return _decoded(self._last_json) if self._last_json else None

    def _unmatched(self, *values: Any) -> R:
        if options.is_dry_run():
            self._library(values)
            return cast(R, None)
        result: R = self._overload(values).runner()(*values)
        return result

    def _overload(self, values: Sequence[Any]) -> Overload:
        with compiling:
            entry, library = self._library(values)
            if self._device:
                self._device.platform.runtime()  # The library links to it.
            checked = entry.checked_version()
            built = Overload(
                entry.signature, library, lambda: self._with_warning_of_cost(checked.library())
            )
            self._add(built)
            return built

    def _library(self, values: Sequence[Any]) -> tuple[CacheEntry, Library]:
        with compiling:
            entry, library = self._specialiser.library(values)
            self._last_json = library.sdfg_path.read_bytes()  # now, as the cache may be cleared
            if library.dropped and entry.options.debug is None:
                self._warn_of_dropped(*library.dropped)
            return entry, self._with_warning_of_cost(library)

    def _warn_of_dropped(self, operation: str, file: str, line: int) -> None:
        message = (
            f"{self.py_func.__name__}() is compiled without this `{operation}`. Give docc.program "
            "debug=True to run each print and assert, or debug=False to drop them silently."
        )
        self._warn_once(DoccWarning, message, file, line)

    def _with_warning_of_cost(self, library: Library) -> Library:
        if library.costly:
            (text, file, line), *others = library.costly
            places = ", ".join(dict.fromkeys(f"line {line}" for _, _, line in others))
            message = f"in {self.py_func.__name__}(), {text}."
            message += f" See also {places}; `explain` says why." * bool(others)
            self._warn_once(DoccPerformanceWarning, message, file, line)
        return library

    def _warn_once(self, kind: type[Warning], message: str, file: str, line: int) -> None:
        if kind not in self._warned:
            warnings.warn_explicit(message, kind, file, line, self.py_func.__module__)
            self._warned.add(kind)


class Kernel(Dispatcher[P, R]):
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
        given = self._program._specialiser.signature(values).arguments
        for wanted, found in zip(self._built.signature.arguments, given, strict=True):
            if isinstance(found, specs.RefusedSpec):
                raise TypeError(f"argument {found.label!r} {found.reason}")
            if specs.summary(wanted) != specs.summary(found):
                raise TypeError(
                    f"argument {wanted.label!r} of {self.py_func.__name__}() was compiled for "
                    f"{specs.summary(wanted)}, but is {specs.summary(found)}"
                )
        return self._program._match(*values)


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

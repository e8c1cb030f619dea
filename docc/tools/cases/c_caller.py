"""Calling a program from `driver.c`, through its generated header."""

import functools
import math
import os
import struct
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from docc import literals
from docc.runtime import compiler, openmp, sanitizers
from docc.runtime.leaves import passed_values
from docc.runtime.overload import Library
from docc.runtime.signature import Signature
from docc.runtime.specs import DTYPE_NAMES, MAX_RANK, HandleSpec
from docc.targets.device.platform import INCLUDE
from docc.tools.cases.callers import Call, Caller
from docc.tools.cases.status import CaseError, CrashError, ending
from docc.tools.cases.subjects import bound
from docc.tools.comparison import Array
from docc.tools.copies import overlapping_groups

# These follow `docc/abi.h`.
_OK, _RAISED, _PRECONDITION_FAILS = range(3)
_ARRAY, _NUMPY, _PYTHON, _HANDLE, _NONE, _LITERAL, _TUPLE, _LIST, _CALL = range(9)
_VALUE = struct.Struct(f"2i16s2iP{2 * MAX_RANK}q")
_NUMBER = struct.Struct("q")
_ALIGNMENT = 64


@functools.cache
def _driver(folder: Path, stem: str, symbol: str, more: tuple[str, ...]) -> IO[bytes]:
    """The program, in a file without a name, so that a worker that is killed leaves nothing."""
    with tempfile.TemporaryDirectory() as scratch:
        built = Path(scratch, "driver")
        words = [*compiler.command(), "-x", "c", "-std=gnu11", "-O1"]
        words += ["-include", str(folder / f"{stem}.h"), str(Path(__file__).with_name("driver.c"))]
        words += [f"-DENTRY={symbol}", f"-DCAPACITY={symbol}_RESULT_CAPACITY", "-x", "none"]
        words += [str(folder / f"lib{stem}.so"), *more, "-o", str(built)]
        status, output = compiler.run(words)
        if status:
            raise CaseError(f"the C driver does not build:\n{output[:2000]}")
        if not hasattr(os, "memfd_create"):  # as in conda-forge's Python
            return built.open("rb")
        # This also runs where programs in the temporary folder may not.
        file = open(os.memfd_create("driver"), "w+b", buffering=0)  # noqa: SIM115
        file.write(built.read_bytes())
        return file


class CCaller(Caller):
    warms_each_run = True

    def compile(self, inputs: Sequence[Any]) -> None:
        self._entry, self._library = self.program._library(self._values(self.arguments(inputs)))
        self._driver(self._library)

    def _values(self, arguments: list[Any]) -> tuple[Any, ...]:
        positional, keywords = bound(self.program.py_func, arguments, self.attributes)
        return self.program._bind(*positional, **keywords)

    def _driver(self, library: Library) -> IO[bytes]:
        more = sanitizers.flags(self.options.sanitize)
        if self.platform:
            runtime = self.platform.runtime_library()
            more += ["-DON_DEVICE", f"-I{INCLUDE}", str(runtime)]
            more += ["-Xlinker", f"-rpath={runtime.parent}"]
        return _driver(library.folder, library.stem, library.symbol, tuple(more))

    def run(self, inputs: Sequence[Any], warmups: int) -> Call:
        arguments, entry = self.arguments(inputs), self._entry
        self.surroundings.restore()
        request = _Request(entry.signature, self._values(arguments))
        call = self._attempt(self._library, request, arguments, warmups)
        if call is None:
            with self.compiling():
                checked = entry.checked_version().library()
                self._driver(checked)
            call = self._attempt(checked, request, arguments, warmups)
        assert call is not None
        return call

    def _attempt(
        self, library: Library, request: "_Request", arguments: list[Any], warmups: int
    ) -> Call | None:
        """None, if the arguments need the checked version."""
        driver = self._driver(library)
        with tempfile.TemporaryFile() as asked, tempfile.TemporaryFile() as answered:
            request.write(asked, self.device, warmups)
            descriptors = [file.fileno() for file in (driver, asked, answered)]
            words = [f"/proc/self/fd/{descriptor}" for descriptor in descriptors]
            with openmp.short_spinning():
                if status := subprocess.run(words, pass_fds=descriptors).returncode:
                    raise CrashError(f"the C driver {ending(status)}")
            response = _Response(answered, self._entry.signature)
            status, nanoseconds = response.number(), response.number()
            if status == _PRECONDITION_FAILS:
                return None
            if status != _OK:
                raise CaseError(response.error() if status == _RAISED else f"status {status}")
            result = response.value()
            request.take_changes(answered)
        return Call(result, arguments, nanoseconds / 1e9)


class _Request:
    """The arguments of the C function. Arrays that overlap lie in one buffer."""

    def __init__(self, signature: Signature, values: Sequence[Any]) -> None:
        self._passed: list[Any] = []
        for spec, value in passed_values(signature, values):
            if isinstance(spec, HandleSpec):
                raise CaseError(f"C cannot pass {spec.label}, which is a Python object")
            self._passed.append(value)
        self._buffers: list[Array] = []
        #: By the id of an array: its buffer, its offset there, and its copy there.
        self._places: dict[int, tuple[int, int, Array]] = {}
        self._arrays = [value for value in self._passed if isinstance(value, np.ndarray)]
        for group in overlapping_groups(self._arrays):
            low = byte_bounds(group[0])[0] // _ALIGNMENT * _ALIGNMENT
            buffer = np.zeros(max(0, *(byte_bounds(array)[1] - low for array in group)), np.uint8)
            for array in group:
                offset = array.ctypes.data - low if array.size else 0
                copy = np.ndarray(array.shape, array.dtype, buffer, offset, array.strides)
                copy[...] = array
                self._places[id(array)] = len(self._buffers), offset, copy
            self._buffers.append(buffer)

    def write(self, file: IO[bytes], device: int, warmups: int) -> None:
        head = device, warmups, len(self._buffers), len(self._passed)
        file.writelines(map(_NUMBER.pack, (*head, *map(len, self._buffers))))
        file.writelines(map(self._encoded, self._passed))
        file.writelines(buffer.data for buffer in self._buffers)
        file.flush()

    def _encoded(self, value: Any) -> bytes:
        array = np.asarray(value)
        if isinstance(value, np.ndarray):
            buffer, offset, _ = self._places[id(value)]
            kind, contents = _ARRAY, _NUMBER.pack(offset)
        else:
            kind = _NUMPY if isinstance(value, np.generic) else _PYTHON
            buffer, contents = 0, array.tobytes()
        head = kind, DTYPE_NAMES.index(array.dtype.name), contents, array.ndim
        rest = (0,) * (MAX_RANK - array.ndim)
        axes = *array.shape, *rest, *array.strides, *rest
        return _NUMBER.pack(buffer) + _VALUE.pack(*head, array.flags.writeable, 0, *axes)

    def take_changes(self, file: IO[bytes]) -> None:
        for buffer in self._buffers:
            buffer[:] = np.frombuffer(file.read(len(buffer)), np.uint8)
        for array in self._arrays:
            if array.flags.writeable:
                array[...] = self._places[id(array)][2]


class _Response:
    def __init__(self, file: IO[bytes], signature: Signature) -> None:
        self._file, self._signature = file, signature

    def number(self) -> int:
        return int(_NUMBER.unpack(self._file.read(_NUMBER.size))[0])

    def text(self) -> str:
        return self._file.read(self.number()).decode(errors="replace")

    def value(self) -> Any:
        kind, code, contents, rank, _, _, *axes = _VALUE.unpack(self._file.read(_VALUE.size))
        if kind == _ARRAY:
            dtype, shape = np.dtype(DTYPE_NAMES[code]), axes[:rank]
            elements = self._file.read(math.prod(shape) * dtype.itemsize)
            return np.frombuffer(elements, dtype).reshape(shape)
        if kind in (_NUMPY, _PYTHON):
            scalar = np.frombuffer(contents, DTYPE_NAMES[code], 1)[0]
            return scalar if kind == _NUMPY else scalar.item()
        if kind == _LITERAL:
            return literals.decode(self.text(), self._signature.known_objects())
        if kind < _TUPLE:
            return None
        items = [self.value() for _ in range(_NUMBER.unpack_from(contents)[0])]
        return items[0](*items[1:]) if kind == _CALL else items if kind == _LIST else tuple(items)

    def error(self) -> str:
        exception, message, file, line = self.text(), self.text(), self.text(), self.number()
        values = [self.value() for _ in range(self.number())]
        text = f"the C function raised {exception.rpartition(':')[2]}: {message.format(*values)}"
        return text + f"\nraised by compiled code at {file}:{line}" * bool(line)

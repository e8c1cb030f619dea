"""Building and loading the bridge, through which Python calls every library."""

import contextlib
import ctypes
import functools
import hashlib
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import _cffi_backend
import numpy as np
from numpy._core import _multiarray_umath as numpy_extension  # type: ignore[attr-defined]

from docc.errors import ToolchainError
from docc.runtime import cache, compiler, location, machine, openmp, sanitizers
from docc.runtime.specs import DTYPE_NAMES

_NATIVE = Path(__file__).parent / "native"
_SEAL_BYTES = 32
_MEMORY_TO_SPARE, _MOST_SPARE_BYTES = 32, 1 << 30
_bridge: ctypes.PyDLL | None = None
_libraries: list[Any] = []


@functools.cache
def file_name() -> str:
    headers = [(compiler.INCLUDE / "docc" / name).read_text() for name in ("abi.h", "spare.h")]
    sources = cache.hash_of_files([_NATIVE]), headers
    host = sys.version, sys.abiflags, machine.processor_features()  # CXX may hold -march=native.
    return f"bridge-{cache.digest(sources, host)[:16]}.so"


def _seal(content: bytes) -> bytes:
    """Follows the library in its file, since loading a truncated one ends the process."""
    return hashlib.sha256(content).digest()


def _find() -> Path | None:
    for root in location.roots():
        cache.pin(root, file_name())
        path = root / cache.SHARED / file_name()
        with contextlib.suppress(OSError):
            content = path.read_bytes()
            if content[-_SEAL_BYTES:] == _seal(content[:-_SEAL_BYTES]):
                cache.mark_used(path)
                return path
    return None


def is_built() -> bool:
    return _find() is not None


def build() -> Path:
    with cache.building(file_name()):
        return _find() or _compile()


def _compile() -> Path:
    with cache.staging_folder() as staged:
        built = staged / file_name()
        flags = [
            "-O2",
            "-fno-strict-aliasing",
            "-fno-exceptions",
            f"-DOBJECT_HEADER_BYTES={object.__basicsize__}",
        ]
        compiler.build_library(_NATIVE / "bridge.cpp", built, flags, ["-ldl"])
        content = built.read_bytes()
        built.write_bytes(content + _seal(content))
        return built.replace(staged.with_name(file_name()))


def _load() -> ctypes.PyDLL:
    path = _find() or location.with_room(build)
    try:
        bridge = ctypes.PyDLL(str(path), os.RTLD_GLOBAL)  # Libraries share its spare blocks.
    except OSError as error:
        raise _unloadable(error) from None
    bridge.docc_dispatcher.restype = ctypes.py_object
    sample = np.zeros((2, 3)).T
    sample.flags.writeable = False
    api, dtypes = numpy_extension._ARRAY_API, tuple(map(np.dtype, DTYPE_NAMES))
    arguments = (
        ctypes.py_object(api),
        ctypes.py_object(dtypes),
        os.fsencode(numpy_extension.__file__),
    )
    if not bridge.docc_initialise(*arguments, ctypes.py_object(sample)):
        raise ToolchainError(
            f"docc does not know the binary layout of NumPy {np.__version__} on this Python"
        )
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    bridge.docc_keep_spare(ctypes.c_size_t(min(memory // _MEMORY_TO_SPARE, _MOST_SPARE_BYTES)))
    os.register_at_fork(before=openmp.end_threads)
    return bridge


def _loaded() -> ctypes.PyDLL:
    global _bridge
    _bridge = _bridge or _load()
    return _bridge


def release_memory() -> None:
    """Free the few large blocks that docc keeps from earlier calls for later ones."""
    if _bridge:
        _bridge.docc_release_spare()


def _unloadable(error: OSError) -> ToolchainError:
    return ToolchainError(
        f"a built library cannot be loaded: {error}",
        f"CXX must name a C++ compiler, and code in {cache.root()} must be allowed to run. "
        "Delete that folder, or set DOCC_TMP to another.",
    )


def dispatcher(
    plans: Sequence[tuple[bytearray, object]], otherwise: Callable[..., Any]
) -> Callable[..., Any]:
    """A built-in function that runs the first plan that its arguments match. `plans` is a list,
    which may change, of each plan and its overload."""
    function: Callable[..., Any] = _loaded().docc_dispatcher(ctypes.py_object((plans, otherwise)))
    return function


@functools.cache
def entry_point(library: Path, symbol: str) -> int:
    """Load a library through cffi and give the address of its C function.

    This uses cffi's backend directly: `FFI.cdef` would import a C parser, which takes longer
    than all the rest of a cache hit.
    """
    try:
        sanitizers.require_runtime(library)
        _loaded()  # A library that came before the bridge would not share its spare blocks.
        with openmp.short_spinning():
            loaded: Any = _cffi_backend.load_library(str(library), os.RTLD_NOW)
    except OSError as error:
        raise _unloadable(error) from None
    _libraries.append(loaded)
    pointer = loaded.load_function(
        _cffi_backend.new_pointer_type(_cffi_backend.new_void_type()), symbol
    )
    return int(_cffi_backend.cast(_cffi_backend.new_primitive_type("intptr_t"), pointer))

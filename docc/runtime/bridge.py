"""Building and loading the bridge, through which Python calls every library."""

import ctypes
import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import _cffi_backend
import numpy as np
from numpy._core import _multiarray_umath as numpy_extension  # type: ignore[attr-defined]

from docc.errors import ToolchainError
from docc.runtime import cache, compiler
from docc.runtime.specs import DTYPE_NAMES

_NATIVE = Path(__file__).parent / "native"
_SPIN_COUNT = "GOMP_SPINCOUNT"
_bridge: ctypes.PyDLL | None = None
_libraries: list[Any] = []


@functools.cache
def _file_name() -> str:
    sources = cache.hash_of_files([_NATIVE]), (compiler.INCLUDE / "docc" / "abi.h").read_text()
    return f"bridge-{cache.digest(sources, sys.version, sys.abiflags, os.uname().machine)[:16]}.so"


def is_built() -> bool:
    return (cache.shared_folder() / _file_name()).exists()


def build() -> None:
    with cache.staging_folder() as staged:
        flags = [
            "-O2",
            "-fno-strict-aliasing",
            "-fno-exceptions",
            f"-DOBJECT_HEADER_BYTES={object.__basicsize__}",
        ]
        compiler.build_library(_NATIVE / "bridge.cpp", staged / _file_name(), flags, ["-ldl"])
        (staged / _file_name()).replace(cache.shared_folder() / _file_name())


def _load() -> ctypes.PyDLL:
    if not is_built():
        build()
    bridge = ctypes.PyDLL(str(cache.shared_folder() / _file_name()))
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
    return bridge


def dispatcher(plans: list[bytearray], otherwise: Callable[..., Any]) -> Callable[..., Any]:
    """A built-in function that runs the first of the plans that its arguments match."""
    global _bridge
    _bridge = _bridge or _load()
    function: Callable[..., Any] = _bridge.docc_dispatcher(ctypes.py_object((plans, otherwise)))
    return function


def entry_point(library: Path, symbol: str) -> int:
    """Load a library through cffi and give the address of its C function.

    This uses cffi's backend directly: `FFI.cdef` would import a C parser, which takes longer
    than all the rest of a cache hit.
    """
    # libgomp reads this when it is loaded. With its default, idle threads spin for so long that
    # a region costs milliseconds whenever another process or NumPy's BLAS wants a core.
    ours = _SPIN_COUNT not in os.environ and "OMP_WAIT_POLICY" not in os.environ
    if ours:
        os.environ[_SPIN_COUNT] = "1000"
    try:
        loaded: Any = _cffi_backend.load_library(str(library), os.RTLD_NOW)
    finally:
        if ours:
            os.environ.pop(_SPIN_COUNT, None)
    _libraries.append(loaded)
    pointer = loaded.load_function(
        _cffi_backend.new_pointer_type(_cffi_backend.new_void_type()), symbol
    )
    return int(_cffi_backend.cast(_cffi_backend.new_primitive_type("intptr_t"), pointer))

"""The OpenMP library that compiled code shares with the rest of the process."""

import contextlib
import ctypes
import operator
import os
import sys
from collections.abc import Iterator

from docc.errors import ToolchainError
from docc.runtime import compiler

_GNU, _LLVM = "libgomp.so.1", "libomp.so.5"
_SPIN_COUNT = "GOMP_SPINCOUNT"
_PAUSE_SOFT = 1
#: OpenMP ends the process if it cannot start a thread, so a mistaken count must not reach it.
_MOST_THREADS = 4096


@contextlib.contextmanager
def short_spinning() -> Iterator[None]:
    """For whatever may load libgomp, which reads this setting then. With its default, idle threads
    spin for so long that a region costs milliseconds whenever anything else wants a core."""
    ours = _SPIN_COUNT not in os.environ and "OMP_WAIT_POLICY" not in os.environ
    if ours:
        os.environ[_SPIN_COUNT] = "1000"
    try:
        yield
    finally:
        if ours:
            os.environ.pop(_SPIN_COUNT, None)


def _library() -> ctypes.CDLL:
    """That of the C++ compiler in use."""
    name = _LLVM if compiler.is_clang() else _GNU
    try:
        with short_spinning():
            return ctypes.CDLL(name)
    except OSError as error:
        raise ToolchainError(
            f"the compiler's OpenMP library cannot be loaded: {error}",
            "Install the package libomp-dev (clang) or libgomp1 (g++).",
        ) from None


def set_num_threads(count: int) -> None:
    """Let the calls that this thread makes from now on use `count` threads."""
    count = operator.index(count)
    if not 1 <= count <= _MOST_THREADS:
        raise ValueError(f"the number of threads must be from 1 to {_MOST_THREADS}, not {count}")
    _library().omp_set_num_threads(count)


def get_num_threads() -> int:
    """How many threads a large call uses, if this thread makes it."""
    return int(_library().omp_get_max_threads())


def show_to_threadpoolctl() -> None:
    """threadpoolctl limits only the libraries that are loaded, and would miss a first call."""
    if "threadpoolctl" in sys.modules:
        with contextlib.suppress(ToolchainError):  # The first call reports it.
            _library()


def end_threads() -> None:
    """The child of a fork would wait for ever for libgomp's threads. They start again on need."""
    try:
        libgomp = ctypes.CDLL(_GNU, os.RTLD_NOW | os.RTLD_NOLOAD)
    except OSError:
        return  # It is not loaded. clang's library guards itself.
    libgomp.omp_pause_resource_all(_PAUSE_SOFT)

"""Building and running with the C++ compiler's sanitizers."""

import ctypes
import os
import shlex
from pathlib import Path

from docc.errors import ToolchainError
from docc.runtime import compiler


def flags(sanitize: str) -> list[str]:
    """A finding ends the process, so that no test passes in spite of one."""
    if not sanitize:
        return []
    chosen = [f"-fsanitize={sanitize}", "-fno-sanitize-recover=all", "-fno-omit-frame-pointer"]
    if "address" in sanitize:
        chosen.append("-DDOCC_EXACT_BUFFERS")
    if compiler.is_clang():
        folder = os.path.dirname(_library_path(_clang_runtime("ubsan_standalone")))
        chosen += ["-shared-libsan", f"-Wl,-rpath,{folder}"]
    return [*chosen, "-g1"]


def _clang_runtime(name: str) -> str:
    return f"libclang_rt.{name}-{os.uname().machine}.so"


def _library_path(name: str) -> str:
    path = compiler.run([*compiler.command(), f"-print-file-name={name}"])[1].strip()
    if not os.path.isabs(path):
        raise ToolchainError(
            f"the C++ compiler has no {name}, which the option sanitize needs",
            "Install the package libasan (g++) or libclang-rt-dev (clang).",
        )
    return os.path.realpath(path)


def environment() -> dict[str, str]:
    """The variables with which Python must start for AddressSanitizer to work."""
    runtime = _clang_runtime("asan") if compiler.is_clang() else "libasan.so"
    return {
        # Without libstdc++ at the start, the sanitizer fails at the first exception.
        "LD_PRELOAD": f"{_library_path(runtime)}:libstdc++.so.6",
        # Python does not free all at its end, and a failed allocation is a MemoryError.
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
    }


def require_runtime(library: Path) -> None:
    """Loading a library with AddressSanitizer into any other process would end that process."""
    with open(library, "rb") as file:
        needs_it = b"\0__asan_init\0" in file.read()
    if needs_it and not hasattr(ctypes.CDLL(None), "__asan_init"):
        settings = " ".join(f"{name}={shlex.quote(text)}" for name, text in environment().items())
        raise ToolchainError(
            "sanitize='address' needs its runtime to be loaded before Python",
            f"Start Python with {settings}",
        )

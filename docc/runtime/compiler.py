"""Finding and running the C++ compiler."""

import contextlib
import functools
import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from docc.errors import InternalError, ToolchainError

PACKAGE = Path(__file__).parent.parent
INCLUDE = PACKAGE / "codegen" / "include"
_INSTALL = "Install the package g++ (apt install g++; dnf install gcc-c++), or name another in CXX."
# Without nodelete, closing a library can unload OpenMP under its own spinning threads.
_FLAGS = ("-std=c++17", "-shared", "-fPIC", "-fvisibility=hidden", "-pipe", "-Wl,-z,nodelete")
DEFAULT_TIME_LIMIT = 600
#: The system's `poll` takes milliseconds in 32 bits.
_LONGEST_WAIT = 2e6


def which(program: str) -> str | None:
    """As `shutil.which`, whose module takes a cache hit longer to import than this to run."""
    for folder in [""] if os.sep in program else os.get_exec_path():
        path = os.path.join(folder, program)
        if os.path.isfile(path) and os.access(path, os.X_OK):
            return os.path.abspath(path)
    return None


def command() -> tuple[str, ...]:
    """The compiler that `CXX` names, or else the first usual one on the path."""
    named = os.environ.get("CXX", "").strip()
    try:
        words = [named] if which(named) else shlex.split(named)
    except ValueError:  # an unmatched quote, so it can only be a path
        words = [named]
    for program in words[:1] or ["g++", "clang++", "c++"]:
        if path := which(program):
            return (path, *words[1:])
    problem = (
        f"the C++ compiler {named!r} that CXX names was not found"
        if named
        else "no C++ compiler was found"
    )
    raise ToolchainError(problem, _INSTALL)


def fingerprint() -> str:
    """Changes when the compiler does, without running it."""
    words = command()
    files = [os.stat(path) for path in map(which, words) if path]
    return repr((words, [(status.st_size, status.st_mtime_ns) for status in files]))


def is_clang() -> bool:
    return "clang" in _version(command())


@functools.cache
def _version(words: tuple[str, ...]) -> str:
    name = os.path.basename(os.path.realpath(words[-1]))
    return name if "g++" in name or "clang" in name else run([*words, "--version"])[1]


def time_limit() -> float:
    """The seconds that one run of a compiler may take."""
    text = os.environ.get("DOCC_COMPILER_TIMEOUT", "").strip()
    with contextlib.suppress(ValueError):
        if (seconds := float(text or DEFAULT_TIME_LIMIT)) > 0:
            return min(seconds, _LONGEST_WAIT)
    raise ToolchainError(
        f"DOCC_COMPILER_TIMEOUT is {text!r}", "Set it to a positive number of seconds."
    )


def run(
    words: Sequence[str], hint: str = _INSTALL, environment: Mapping[str, str] | None = None
) -> tuple[int, str]:
    """Run any toolchain's compiler, without a shell; its status, and all that it printed.

    At the time limit or on Ctrl-C it is ended, with all the processes that it has started.
    `hint` says what to install if it cannot be started.
    """
    import subprocess

    seconds = time_limit()
    try:
        process = subprocess.Popen(
            words,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=_without_sanitizer(os.environ if environment is None else environment),
            text=True,
            errors="replace",
            process_group=0,
        )
    except OSError as error:
        raise ToolchainError(f"the compiler {words[0]} could not be run: {error}", hint) from None
    with process:
        try:
            output, _ = process.communicate(timeout=seconds)
        except BaseException as error:
            _end_group(process.pid)
            if not isinstance(error, subprocess.TimeoutExpired):
                raise
            raise ToolchainError(
                f"the compiler {words[0]} was stopped after {seconds:g} seconds",
                "If it is slow and not stuck, set DOCC_COMPILER_TIMEOUT to more seconds.",
            ) from None
    return process.returncode, output


def _without_sanitizer(environment: Mapping[str, str]) -> Mapping[str, str]:
    """A sanitizer that was preloaded for Python would slow the compiler several times over."""
    preloaded = environment.get("LD_PRELOAD", "").replace(":", " ").split()
    kept = [path for path in preloaded if "asan" not in os.path.basename(path)]
    return environment if kept == preloaded else {**environment, "LD_PRELOAD": ":".join(kept)}


def _end_group(leader: int) -> None:
    import signal
    import time

    with contextlib.suppress(ProcessLookupError):
        try:
            os.killpg(leader, signal.SIGTERM)  # lets a driver remove its temporary files
            time.sleep(0.1)
        finally:
            os.killpg(leader, signal.SIGKILL)


def build_library(
    source: Path, library: Path, flags: Sequence[str], libraries: Sequence[str]
) -> None:
    def attempt(flags: Sequence[str], *more_libraries: str) -> tuple[int, str]:
        files = [f"-I{INCLUDE}", str(source), "-o", str(library)]
        # -w would also silence the warnings that have been made errors.
        quiet = [] if any(flag.startswith("-Werror") for flag in flags) else ["-w"]
        return run([*command(), *_FLAGS, *quiet, *flags, *files, *libraries, *more_libraries])

    status, output = attempt(flags)
    if status and "-lomp" in output:
        # Debian lets only one clang have its development files, but all can use the library.
        unlinked = [part for f in flags for part in (["-Xclang", f] if f == "-fopenmp" else [f])]
        status, output = attempt(unlinked, "-l:libomp.so.5")
    if status == 0 and library.exists():
        return
    excerpt = (
        "\n".join([line for line in output.splitlines() if "error" in line or "cannot" in line][:5])
        or output[:500]
    )
    if any(name in output for name in ("-lomp", "libomp", "libgomp")):
        hint = (
            "Install the package libomp-dev (clang) or libgomp1 (g++), or use target='sequential'."
        )
        raise ToolchainError(f"the compiler's OpenMP library is missing:\n{excerpt}", hint)
    if f"{source.name}:" in output:
        raise InternalError(
            f"the generated code does not compile:\n{excerpt}", "This is a fault in docc."
        )
    raise ToolchainError(
        f"the C++ compiler {command()[0]} failed with status {status}:\n{excerpt}".strip(), _INSTALL
    )

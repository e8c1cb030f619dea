"""Show the compilers, BLAS and devices that docc finds, and what each target lacks."""

import argparse
import ctypes
import functools
import importlib.metadata
import os
import platform
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

import docc
from docc import targets
from docc.errors import printable
from docc.options import Options
from docc.runtime import compiler, location
from docc.tools.cli import CommandError, counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--target", help="only this one")


def _compiler() -> str:
    words = compiler.command()
    version = compiler.run([*words, "--version"])[1].partition("\n")[0]
    return f"{' '.join(words)}: {version}"


def _blas() -> str:
    from docc.runtime.bridge import numpy_extension  # type: ignore[attr-defined]

    blas = np.show_config("dicts")["Build Dependencies"].get("blas", {})
    library = ctypes.CDLL(numpy_extension.__file__)
    # These are the spellings of `runtime/native/blas.h`.
    is_lent = any(hasattr(library, f"{prefix}cblas_dgemm64_") for prefix in ("scipy_", ""))
    use = "which products call" if is_lent else "which docc cannot call; products use its own code"
    return f"NumPy's {blas.get('name', 'own')} {blas.get('version', '')}, {use}"


def _package(name: str, use: str) -> str:
    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        return f"not installed; {use}"


def _host_state(name: str) -> str:
    """Only a build shows that the compiler has all that the target's flags ask for."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "probe.cpp")
        source.write_text("int main() {\n#pragma omp parallel\n{}\n}\n")
        targets.find(name).build(source, Path(folder, "libprobe.so"), Options(name))
    return "ready"


def _device_state(options: Options) -> str:
    found = targets.platform(options)
    assert found
    found.fingerprint()
    built_with = found.compiler() if hasattr(found, "compiler") else compiler.command()[0]
    try:
        count = found.runtime().count()
    except docc.DeviceError as error:
        return f"compiles only, with {built_with}: {error}"
    kind = "simulated device" if found.simulated else "device"
    return f"ready: {counted(count, kind)}, built with {built_with}"


def _show(title: str, describe: Callable[[], object]) -> None:
    try:
        text = str(describe())
    except docc.CompileError as error:
        text = f"lacking: {error}"
    lines = map(printable, text.splitlines())
    print(f"{title:<18}" + f"\n{'':<18}".join(lines), flush=True)


def run(arguments: argparse.Namespace) -> int:
    names = [arguments.target] if arguments.target else targets.names()
    try:
        found = {name: targets.find(name) for name in names}
    except ValueError as error:
        raise CommandError(error) from None
    cores = len(os.sched_getaffinity(0))
    _show("docc", lambda: f"{docc.__version__} in {compiler.PACKAGE}")
    _show("Python", lambda: f"{platform.python_version()}, NumPy {np.__version__}")
    _show("processor", lambda: f"{platform.machine()}, {counted(cores, 'core')}")
    _show("C++ compiler", _compiler)
    _show("OpenMP threads", docc.get_num_threads)
    _show("BLAS", _blas)
    _show("PyTorch", lambda: _package("torch", "`e2e` needs it"))
    _show("Graphviz", lambda: compiler.which("dot") or "not installed; drawings need it")
    _show("cache", location.chosen_folder)
    print()
    for name, target in found.items():
        if not hasattr(target, "platform"):
            _show(name, functools.partial(_host_state, name))
            continue
        for choice in targets.platform_names(name) or [""]:
            options = Options(name, platform=choice)
            _show(f"{name} {choice}", functools.partial(_device_state, options))
    return 0

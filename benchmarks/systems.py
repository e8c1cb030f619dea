"""How each system is given a kernel. None of them gets a source of its own."""

import ast
import importlib.metadata
import importlib.util
import inspect
import math
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

import docc
from benchmarks.kernels import Kernel
from docc import options, targets
from docc.targets.device.platform import Platform

Function = Callable[..., Any]

_PYTHRAN_FLAGS = ("-O3", "-march=native", "-fopenmp", "-ffast-math", "-DUSE_XSIMD")


class RefusalError(Exception):
    """A system does not accept a kernel's source."""


@dataclass(frozen=True)
class Setting:
    size: str
    target: str
    #: Scratch space for one run of the suite.
    folder: Path


def device_platform(target: str) -> Platform | None:
    return targets.platform(options.resolve({"target": target}))


class System:
    """Plain NumPy, and the base of the compilers."""

    package = "numpy"
    compiles = False
    #: Whether types and dtypes must be NumPy's too, besides the values.
    exact = True
    builds_ahead = False
    #: Whether it is a peer only for a target on a device.
    needs_device = False
    install = "pip install '.[peers]'"

    def version(self) -> str | None:
        """None when it is not installed."""
        if importlib.util.find_spec(self.package) is None:
            return None
        return importlib.metadata.version(self.package)

    def applies_to(self, kernel: Kernel) -> bool:
        return True

    def build(self, kernel: Kernel, setting: Setting) -> None:
        """Compile into the scratch folder, if the system `builds_ahead`."""
        raise NotImplementedError

    def load(self, kernel: Kernel, setting: Setting) -> Function:
        return kernel.function

    def place(self, argument: Any) -> Any:
        """An argument in the form that the system works on. This is not timed."""
        return argument

    def fetch(self, value: Any) -> Any:
        """An argument or a result, on the host. Nor is this timed."""
        return value

    def restore(self, argument: Any, original: Any) -> None:
        argument[...] = original

    def refusals(self) -> tuple[type[Exception], ...]:
        return (RefusalError,)


class Docc(System):
    compiles = True
    #: On a device, the arrays are there before the clock starts.
    worker: docc.Worker | None = None

    def version(self) -> str:
        return docc.__version__

    def load(self, kernel: Kernel, setting: Setting) -> Function:
        on_device = device_platform(setting.target)
        self.worker = docc.Worker(setting.target).init() if on_device else None
        return docc.program(kernel.function, target=setting.target)

    def place(self, argument: Any) -> Any:
        if self.worker and isinstance(argument, np.ndarray):
            return self.worker.to_device(argument)
        return argument

    def fetch(self, value: Any) -> Any:
        if self.worker and isinstance(value, docc.DeviceArray):
            return self.worker.to_host(value)
        return value

    def restore(self, argument: Any, original: Any) -> None:
        (self.worker.copy if self.worker else np.copyto)(argument, original)

    def refusals(self) -> tuple[type[Exception], ...]:
        return (docc.CompileError,)


class Peer(System):
    compiles = True
    exact = False


@dataclass
class Numba(Peer):
    parallel: bool
    package = "numba"

    def load(self, kernel: Kernel, setting: Setting) -> Function:
        import numba

        return _rebound(kernel, np, numba.njit(parallel=self.parallel))

    def refusals(self) -> tuple[type[Exception], ...]:
        import numba

        return (numba.core.errors.NumbaError,)


class Pythran(Peer):
    package = "pythran"
    builds_ahead = True

    def build(self, kernel: Kernel, setting: Setting) -> None:
        types = ", ".join(map(_pythran_type, kernel.problem("tiny").arguments))
        library = self._library(kernel, setting)
        source = library.with_suffix(".py")
        source.write_text(
            f"# pythran export {kernel.name}({types})\n"
            f"import math\nimport numpy as np\n{bare_source(kernel.function)}\n"
        )
        command = [sys.executable, "-m", "pythran.run", *_PYTHRAN_FLAGS]
        if importlib.util.find_spec("scipy_openblas64"):
            command += ["--config", "compiler.blas=scipy-openblas"]
        done = subprocess.run([*command, source, "-o", library], capture_output=True, text=True)
        if done.returncode:
            lines = (done.stderr + done.stdout).strip().splitlines() or ["no message"]
            reason = next((line for line in lines if "error: " in line), lines[-1])
            raise RefusalError(reason.rpartition("error: ")[2])

    def load(self, kernel: Kernel, setting: Setting) -> Function:
        library = self._library(kernel, setting)
        spec = importlib.util.spec_from_file_location(library.stem, library)
        assert spec is not None
        function: Function = getattr(importlib.util.module_from_spec(spec), kernel.name)
        return function

    def _library(self, kernel: Kernel, setting: Setting) -> Path:
        return setting.folder / f"pythran_{kernel.name}.so"


class Jax(Peer):
    package = "jax"

    def applies_to(self, kernel: Kernel) -> bool:
        return kernel.pure

    def load(self, kernel: Kernel, setting: Setting) -> Function:
        import jax

        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_platforms", "cpu")
        arguments = kernel.problem("tiny").arguments
        counts = [place for place, value in enumerate(arguments) if isinstance(value, int)]
        traced = jax.jit(_rebound(kernel, jax.numpy, lambda f: f), static_argnums=counts)
        return lambda *values: jax.block_until_ready(traced(*values))

    def place(self, argument: Any) -> Any:
        import jax

        if isinstance(argument, np.ndarray):
            return jax.block_until_ready(jax.numpy.array(argument))
        return argument


class Cupy(Peer):
    package = "cupy"
    needs_device = True
    install = "pip install cupy-cuda13x, or the build for your toolkit"

    def version(self) -> str | None:
        """Its distributions are named after the toolkit."""
        if importlib.util.find_spec(self.package) is None:
            return None
        return str(importlib.import_module(self.package).__version__)

    def applies_to(self, kernel: Kernel) -> bool:
        return kernel.style == "array"  # A loop would launch a kernel for each element.

    def load(self, kernel: Kernel, setting: Setting) -> Function:
        import cupy

        function = _rebound(kernel, cupy, lambda f: f)

        def finished(*values: Any) -> Any:
            result = function(*values)
            cupy.cuda.runtime.deviceSynchronize()
            return result

        return finished

    def place(self, argument: Any) -> Any:
        import cupy

        return cupy.asarray(argument) if isinstance(argument, np.ndarray) else argument

    def fetch(self, value: Any) -> Any:
        import cupy

        return cupy.asnumpy(value) if isinstance(value, cupy.ndarray) else value

    def restore(self, argument: Any, original: Any) -> None:
        import cupy

        argument[...] = cupy.asarray(original)
        cupy.cuda.runtime.deviceSynchronize()


SYSTEMS: dict[str, System] = {
    "numpy": System(),
    "docc": Docc(),
    "numba": Numba(parallel=False),
    "numba-parallel": Numba(parallel=True),
    "pythran": Pythran(),
    "jax": Jax(),
    "cupy": Cupy(),
}


def bare_source(function: Function) -> str:
    """A function after the helpers that it calls, without annotations."""
    return "\n\n".join(map(_without_annotations, _with_helpers(function)))


def _with_helpers(function: Function) -> list[Function]:
    named = (function.__globals__.get(name) for name in function.__code__.co_names)
    helpers = [
        f for value in named if isinstance(value, FunctionType) for f in _with_helpers(value)
    ]
    return list(dict.fromkeys([*helpers, function]))


def _without_annotations(function: Function) -> str:
    tree = ast.parse(inspect.getsource(function))
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.FunctionDef):
            node.returns = None
    return ast.unparse(tree)


def _rebound(kernel: Kernel, numpy: ModuleType, wrap: Callable[[Function], Function]) -> Function:
    """The kernel with `np` bound to a module, and with itself and its helpers wrapped."""
    names: dict[str, Any] = {"np": numpy, "math": math, "__name__": kernel.function.__module__}
    for function in _with_helpers(kernel.function):
        names[function.__name__] = wrap(FunctionType(function.__code__, names))
    wrapped: Function = names[kernel.name]
    return wrapped


def _pythran_type(argument: Any) -> str:
    if not isinstance(argument, np.ndarray):
        return type(argument).__name__
    # Unless told the order of a matrix, Pythran builds a version for each.
    order = " order(C)" if argument.ndim == 2 else ""
    return f"{argument.dtype}[{','.join(':' * argument.ndim)}]{order}"

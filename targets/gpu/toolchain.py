"""Building GPU programs: with nvcc, with hipcc, or with the host's compiler for the simulator."""

import functools
import os
import sys
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path

from docc.errors import ToolchainError, suggestion
from docc.options import Options, switched_on
from docc.runtime import cache, compiler
from docc.targets.device.platform import (
    INCLUDE,
    TARGETS,
    Platform,
    build_error,
    check_simulator_settings,
)
from docc.targets.device.runtime import Runtime
from docc.targets.gpu.dialects import CUDA, HIP, Dialect, warp_width

_GPU = TARGETS / "gpu"
_SIMULATOR_INCLUDE = _GPU / "sim" / "include"
#: The host's part of a program, which runs on one thread.
_HOST_FLAGS = ("-fwrapv", "-fno-strict-aliasing", "-fno-math-errno")
_TRY_THE_SIMULATOR = "platform='sim' runs the same code on the CPU, for testing."


def named_platform(dialect: Dialect, name: str) -> "GpuPlatform":
    kinds = {"gpu": Nvcc if dialect is CUDA else Hipcc, "sim": Simulator}
    if name not in kinds:
        raise ValueError(
            f"target {dialect.target!r} has no platform {name!r}. {suggestion(name, kinds)}"
        )
    return kinds[name](dialect)


@functools.cache
def _runtime_sources() -> str:
    return cache.hash_of_files([_GPU / "include", _GPU / "native", _GPU / "sim"])


class GpuPlatform(Platform):
    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.dlpack_device, self.dlpack_stream = dialect.dlpack_device, dialect.dlpack_stream
        self.no_device = f"no {dialect.vendor} GPU can be used: {{reason}}\n{_TRY_THE_SIMULATOR}"

    @property
    def architecture(self) -> str:
        return self.dialect.chosen_architecture() or self.dialect.default_architecture

    @property
    def _debugs(self) -> bool:
        return switched_on(self.dialect.debug_variable)

    def _program_flags(self) -> list[str]:
        return [
            f"-I{INCLUDE}",
            f"-I{_GPU / 'include'}",
            f"-DDOCC_WARP_WIDTH={warp_width(self.architecture)}",
            f"-DDOCC_DEBUG_VARIABLE={self.dialect.debug_variable}",
            *["-DDOCC_DEVICE_DEBUG"] * self._debugs,
            *["-DDOCC_HIP"] * (self.dialect is HIP),
        ]


class Simulator(GpuPlatform):
    name, library_name = "sim", "docc_gpu_sim"
    simulated = True

    def __init__(self, dialect: Dialect) -> None:
        super().__init__(dialect)
        check_simulator_settings()

    def fingerprint(self) -> str:
        return f"sim {compiler.fingerprint()} {self.architecture} {self._debugs}"

    def build(self, source: Path, library: Path, options: Options) -> None:
        flags = [
            *(["-g", "-O0"] if options.debug_build else ["-O1"]),
            *_HOST_FLAGS,
            "-ffp-contract=off",
            "-fsanitize=alignment,bounds",
            "-fsanitize-undefined-trap-on-error",
            "-DDOCC_SIMULATED",
            f"-I{_SIMULATOR_INCLUDE}",
            *self._program_flags(),
        ]
        compiler.build_library(source, library, flags, [*self._linking(), "-lm"])

    def _runtime_key(self) -> object:
        return self.library_name, _runtime_sources()

    def _build_runtime(self, library: Path) -> None:
        folders = (TARGETS, INCLUDE, _GPU / "include", _SIMULATOR_INCLUDE)
        flags = ["-O2", "-DDOCC_SIMULATED", "-fcf-protection=none", *(f"-I{f}" for f in folders)]
        linking = [f"-Wl,-soname={library.name}", "-pthread", "-ldl"]
        compiler.build_library(_GPU / "sim" / "simulator.cpp", library, flags, linking)


class Toolkit(GpuPlatform):
    """A vendor's compiler, and real GPUs."""

    name = "gpu"

    def __init__(self, dialect: Dialect) -> None:
        super().__init__(dialect)
        self.library_name = f"docc_{dialect.target}"

    @functools.cached_property
    def _hardware(self) -> tuple[str, str]:
        if chosen := self.dialect.chosen_architecture():
            return chosen, ""
        return self.dialect.detect() or (self.dialect.default_architecture, "")

    @property
    def architecture(self) -> str:
        return self._hardware[0]

    @property
    def _hint(self) -> str:
        variable = self.dialect.compiler.upper()
        return f"{self.dialect.install}, or name the compiler in {variable}. {_TRY_THE_SIMULATOR}"

    def _usual_folders(self) -> list[str]:
        homes = filter(None, map(os.environ.get, self.dialect.home_variables))
        return [*(f"{home}/bin" for home in homes), *os.get_exec_path(), f"{self.dialect.home}/bin"]

    def compiler(self) -> str:
        program = self.dialect.compiler
        named = os.environ.get(program.upper(), "").strip()
        for path in [named] if named else [os.path.join(f, program) for f in self._usual_folders()]:
            if found := compiler.which(path):
                return found
        which = f"{named!r}, which {program.upper()} names," if named else program
        raise ToolchainError(
            f"target {self.dialect.target!r} needs {self.dialect.vendor}'s toolkit, "
            f"but the compiler {which} was not found",
            self._hint,
        )

    def _runtime_key(self) -> object:
        status = os.stat(path := self.compiler())
        return path, status.st_size, status.st_mtime_ns, _runtime_sources()

    def fingerprint(self) -> str:
        return repr((self._runtime_key(), self._hardware, self._debugs))

    def _prepare(self, runtime: Runtime) -> None:
        runtime.library.docc_gpu_use_blas(os.fsencode(":".join(self.blas_candidates())))

    def blas_candidates(self) -> list[str]:
        """The vendor's BLAS libraries to try, when the first large product needs one."""
        variable = f"DOCC_{self.dialect.target.upper()}_BLAS"
        if named := os.environ.get(variable, "").strip():
            if named != "none" and not os.path.isfile(named):
                raise ToolchainError(f"{variable} is {named!r}", "Set it to a library, or to none.")
            return [] if named == "none" else [os.path.abspath(named)]
        folders = [Path(self.compiler()).resolve().parent, *map(Path, self._usual_folders())]
        name = self.dialect.blas
        found = [str(file) for f in folders for file in sorted(f.parent.glob(f"lib*/{name}*"))]
        return [*dict.fromkeys(found), name]

    @abstractmethod
    def _flags(self, options: Options) -> list[str]:
        """Those for any library. They end by saying in which language the source is."""

    def _run(self, source: Path, library: Path, options: Options, more: Sequence[str]) -> str:
        words = [self.compiler(), "-std=c++17", "-shared", "-w", f"-I{compiler.INCLUDE}"]
        words += [*self._flags(options), str(source), "-o", str(library), *more]
        words += ["-Xlinker", "-znodelete"]
        # Without the variable, hipcc hands over to nvcc where that is installed.
        status, output = compiler.run(words, self._hint, {**os.environ, "HIP_PLATFORM": "amd"})
        if status == 0 and library.exists():
            return output
        raise build_error(
            output, source, f"{words[0]} failed to build for {self.architecture}", self._hint
        )

    def build(self, source: Path, library: Path, options: Options) -> None:
        """What the compiler says of each kernel's registers and spills is kept beside it."""
        report = self._run(source, library, options, [*self._program_flags(), *self._linking()])
        source.with_suffix(".resources.txt").write_text(report, encoding="utf-8")

    def _build_runtime(self, library: Path) -> None:
        flags = [f"-I{folder}" for folder in (TARGETS, INCLUDE, _GPU / "include")]
        flags += ["-Xlinker", f"-soname={library.name}", "-ldl"]
        flags += ["-DDOCC_HIP"] * (self.dialect is HIP)
        self._run(_GPU / "native" / "runtime.cpp", library, Options(), flags)


class Nvcc(Toolkit):
    def _usual_folders(self) -> list[str]:
        wheels = [os.path.join(folder, "nvidia", "cu13", "bin") for folder in sys.path]
        return [*super()._usual_folders(), *wheels]

    def _flags(self, options: Options) -> list[str]:
        host = ",".join(("-fPIC", "-fvisibility=hidden", "-ffp-contract=off", *_HOST_FLAGS))
        return [
            *(["-g", "-G", "-O0"] if options.debug_build else ["-O3"]),
            f"-arch={self.architecture}",
            f"--fmad={'false' if options.math == 'strict' else 'true'}",
            f"-Xcompiler={host}",
            "-Xcompiler=-fopenmp-simd",
            "-Xptxas=-v",
            "-Werror=cross-execution-space-call",  # Otherwise such a call is silently left out.
            f"-L{Path(self.compiler()).resolve().parent.parent / 'lib'}",  # where wheels have it
            *("-x", "cu"),
        ]


class Hipcc(Toolkit):
    """With -fopenmp-simd, clang 15 would put kernels' variables in OpenMP's missing runtime."""

    def _flags(self, options: Options) -> list[str]:
        return [
            *(["-g", "-O0"] if options.debug_build else ["-O3"]),
            f"--offload-arch={self.architecture}",
            f"-ffp-contract={'off' if options.math == 'strict' else 'fast'}",
            *("-fPIC", "-fvisibility=hidden", *_HOST_FLAGS),
            "-Rpass-analysis=kernel-resource-usage",
            *("-x", "hip"),
        ]

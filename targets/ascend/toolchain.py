"""Building Ascend programs: with bisheng, or with the host's compiler for the simulator."""

import ctypes
import functools
import os
from pathlib import Path

from docc.errors import ToolchainError, suggestion
from docc.options import Options, switched_on
from docc.runtime import cache, compiler
from docc.targets.ascend.chips import A2A3, FAMILIES, Chip, Family
from docc.targets.device.platform import (
    INCLUDE,
    TARGETS,
    Platform,
    build_error,
    check_simulator_settings,
)
from docc.targets.device.runtime import Runtime

_ASCEND = TARGETS / "ascend"
_INCLUDES = (f"-I{INCLUDE}", f"-I{_ASCEND / 'include'}")
#: g++ only warns of the narrowing in a braced list that bisheng refuses.
_SIMULATOR_FLAGS = ("-DDOCC_SIMULATED", "-Werror=narrowing", f"-I{_ASCEND / 'sim' / 'include'}")
_HOST_FLAGS = ("-fwrapv", "-fno-strict-aliasing", "-fno-math-errno", "-ffp-contract=off")
_TRY_THE_SIMULATORS = (
    "The platforms 'a2a3sim' and 'a5sim' run the same code on the CPU, for testing."
)
_DEBUG_VARIABLE = "DOCC_ASCEND_DEBUG"
_WAIT_VARIABLE, _KERNEL_VARIABLE = "DOCC_STREAM_SYNC_TIMEOUT_MS", "DOCC_OP_EXECUTE_TIMEOUT_US"
_DEFAULT_HOME = "/usr/local/Ascend/cann"
#: DLPack has no number for an NPU. This is the one for a device that it does not know.
_EXTENSION_DEVICE = 12


def platform(options: Options) -> "AscendPlatform":
    return named_platform(options.platform or A2A3.name)


def named_platform(name: str) -> "AscendPlatform":
    known = {family.name + ending: family for family in FAMILIES for ending in ("", "sim")}
    if name not in known:
        raise ValueError(f"target 'ascend' has no platform {name!r}. {suggestion(name, known)}")
    return (Simulator if name.endswith("sim") else Cann)(known[name])


def time_limits() -> tuple[int, int]:
    """The milliseconds that a wait for the device may take, and the microseconds for one kernel."""
    wait = _positive(_WAIT_VARIABLE, 50_000, 2**31 - 1)
    kernel = _positive(_KERNEL_VARIABLE, 45_000_000, 2**63 - 1)
    if kernel >= 1000 * wait:
        raise ToolchainError(
            f"{_KERNEL_VARIABLE} ({kernel} µs) must be less than {_WAIT_VARIABLE} ({wait} ms)",
            "Otherwise the host stops waiting while the device still runs a hung kernel.",
        )
    return wait, kernel


def _positive(variable: str, default: int, most: int) -> int:
    text = os.environ.get(variable, "").strip() or str(default)
    if text.isascii() and text.isdigit() and len(text) < 20 and 0 < int(text) <= most:
        return int(text)
    raise ToolchainError(f"{variable} is {text!r}", f"Set it to a whole number from 1 to {most}.")


@functools.cache
def _runtime_sources() -> str:
    return cache.hash_of_files([_ASCEND / "native", _ASCEND / "sim"]) + cache.file_digest(
        _ASCEND / "include" / "docc" / "ascend" / "abi.h"
    )


class AscendPlatform(Platform):
    dlpack_device = _EXTENSION_DEVICE
    no_device = f"no Ascend NPU can be used: {{reason}}\n{_TRY_THE_SIMULATORS}"

    def __init__(self, family: Family) -> None:
        self.family = family

    def compiler_flags(self) -> list[str]:
        """The headers and macros of a program."""
        return [
            *_INCLUDES,
            *(_SIMULATOR_FLAGS if self.simulated else ()),
            *_HOST_FLAGS,
            f"-DDOCC_NPU_ARCH={self.family.architecture}",
            f"-DDOCC_DEBUG_VARIABLE={_DEBUG_VARIABLE}",
            *["-DDOCC_DEVICE_DEBUG"] * switched_on(_DEBUG_VARIABLE),
        ]

    def _prepare(self, runtime: Runtime) -> None:
        wait, kernel = time_limits()
        runtime.library.docc_ascend_limit_time(wait, ctypes.c_uint64(kernel))


class Simulator(AscendPlatform):
    simulated = True

    def __init__(self, family: Family) -> None:
        super().__init__(family)
        check_simulator_settings()
        self.name, self.library_name = f"{family.name}sim", f"docc_npu_{family.architecture}_sim"

    def chip(self) -> Chip:
        """`DOCC_SIM_CHIP` may name one chip of each family."""
        names = os.environ.get("DOCC_SIM_CHIP", "").replace(",", " ").split()
        known = {chip.name: chip for family in FAMILIES for chip in family.chips}
        for name in names:
            if name not in known:
                raise ToolchainError(
                    f"DOCC_SIM_CHIP names no chip: {name!r}", suggestion(name, known)
                )
        chosen = [known[name] for name in names if known[name] in self.family.chips]
        return (chosen or self.family.chips)[0]

    def fingerprint(self) -> str:
        return f"{self.name} {compiler.fingerprint()} {switched_on(_DEBUG_VARIABLE)}"

    def build(self, source: Path, library: Path, options: Options) -> None:
        level = ["-g", "-O0"] if options.debug_build else ["-O1"]
        flags = [*level, *self.compiler_flags()]
        compiler.build_library(source, library, flags, [*self._linking(), "-lm"])

    def _runtime_key(self) -> object:
        return self.library_name, _runtime_sources()

    def _build_runtime(self, library: Path) -> None:
        if self.family is not A2A3:
            # The chip is chosen on loading, so the libraries differ only in their names.
            first = Simulator(A2A3).runtime_library()
            library.write_bytes(
                first.read_bytes().replace(first.name.encode(), library.name.encode())
            )
            return
        flags = ["-O2", "-fopenmp-simd", "-fcf-protection=none", f"-I{TARGETS}"]
        flags += [*_INCLUDES, *_SIMULATOR_FLAGS]
        # Bound to itself, it keeps its own ACL in a process that has loaded the real one.
        linking = [f"-Wl,-soname={library.name}", "-Wl,-Bsymbolic", "-pthread", "-lrt", "-lm"]
        source = _ASCEND / "sim" / "simulator.cpp"
        compiler.build_library(source, library, [*flags, *_HOST_FLAGS], linking)

    def _prepare(self, runtime: Runtime) -> None:
        super()._prepare(runtime)
        chip, family = self.chip(), self.family
        sizes = chip.cube_cores, chip.vector_cores, family.unified_buffer_bytes
        runtime.library.docc_ascend_simulate(chip.name.encode(), family.architecture, *sizes)


class Cann(AscendPlatform):
    """Huawei's toolkit, and real NPUs."""

    library_name = "docc_ascend"
    _hint = f"Install CANN 9, and set ASCEND_HOME_PATH to its folder. {_TRY_THE_SIMULATORS}"

    def __init__(self, family: Family) -> None:
        super().__init__(family)
        self.name = family.name

    @property
    def _home(self) -> Path:
        return Path(os.environ.get("ASCEND_HOME_PATH", "").strip() or _DEFAULT_HOME).absolute()

    def compiler(self) -> str:
        for folder in ("bin", "compiler/ccec_compiler/bin", "tools/ccec_compiler/bin"):
            if found := compiler.which(str(self._home / folder / "bisheng")):
                return found
        raise ToolchainError(
            f"the platform {self.name!r} needs Huawei's toolkit CANN, "
            f"but its compiler bisheng was not found in {self._home}",
            self._hint,
        )

    def _runtime_key(self) -> object:
        status = os.stat(path := self.compiler())
        return path, status.st_size, status.st_mtime_ns, _runtime_sources()

    def fingerprint(self) -> str:
        return repr((self.name, self._runtime_key(), switched_on(_DEBUG_VARIABLE)))

    def _toolkit(self, *libraries: str) -> list[str]:
        folder = self._home / "lib64"
        return [f"-L{folder}", *(f"-l{name}" for name in libraries), "-Xlinker", f"-rpath={folder}"]

    def build(self, source: Path, library: Path, options: Options) -> None:
        words = [self.compiler(), "-std=c++17", "-shared", "-fPIC", "-w", f"-I{compiler.INCLUDE}"]
        words += ["-g", "-O0"] if options.debug_build else ["-O2"]
        words += [f"--npu-arch=dav-{self.family.architecture}", *self.compiler_flags()]
        words += ["-x", "asc", str(source), "-o", str(library), *self._linking()]
        words += [*self._toolkit("tiling_api", "register", "platform", "graph_base"), "-lm", "-ldl"]
        status, output = compiler.run([*words, "-Xlinker", "-znodelete"], self._hint)
        if status or not library.exists():
            raise build_error(
                output, source, f"{words[0]} failed to build for {self.name}", self._hint
            )

    def _build_runtime(self, library: Path) -> None:
        """It has no kernel, so the host's compiler builds it."""
        flags = ["-O2", f"-I{TARGETS}", *_INCLUDES, f"-I{self._home / 'include'}"]
        linking = [f"-Wl,-soname={library.name}", "-pthread", *self._toolkit("ascendcl")]
        compiler.build_library(_ASCEND / "native" / "runtime.cpp", library, flags, linking)

"""What a device target builds for and runs on: a vendor's toolkit and hardware, or a simulator."""

from __future__ import annotations

import functools
import os
import re
from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING

from docc.errors import InternalError, ToolchainError
from docc.runtime import cache, compiler, location
from docc.targets.device.runtime import Runtime

if TYPE_CHECKING:
    from docc.options import Options

TARGETS = compiler.PACKAGE / "targets"
INCLUDE = TARGETS / "device" / "include"
_RECORD = "runtime.record"
#: By `library_name`. The loader would give programs the first library of a name in any case.
_runtimes: dict[str, Runtime] = {}


class Platform(ABC):
    """Its programs link to one runtime library, which implements `docc/device/abi.h`."""

    #: The value of the option `platform` that chooses it.
    name: str
    simulated = False
    #: Platforms with the same one share their devices.
    library_name: str
    #: DLPack's number for the kind of device, and that of the stream on which all work runs.
    dlpack_device: int
    dlpack_stream: int | None = None
    #: What to say where there is no device.
    no_device: str

    @abstractmethod
    def fingerprint(self) -> str:
        """What decides a program's binary. It must be quick, and must run no compiler."""

    @abstractmethod
    def build(self, source: Path, library: Path, options: Options) -> None: ...

    @abstractmethod
    def _runtime_key(self) -> object:
        """What decides the binary of the runtime library."""

    @abstractmethod
    def _build_runtime(self, library: Path) -> None: ...

    def _prepare(self, runtime: Runtime) -> None:  # noqa: B027
        """Act on a runtime library that has just been loaded."""

    def runtime_library(self) -> Path:
        """The library's path. It is built once for each cache."""
        key = cache.digest(self._runtime_key(), _abi(), os.uname().machine)[:16]
        name, file = f"device-{key}", f"lib{self.library_name}.so"

        def built() -> Path | None:
            for root in location.roots():
                cache.pin(root, name)
                folder = root / cache.SHARED / name
                record = cache.read_record(folder / _RECORD, key)
                if record and record["library"] == cache.file_digest(folder / file):
                    cache.mark_used(folder / _RECORD)
                    return folder / file
            return None

        def build() -> Path:
            with cache.building(name), cache.staging_folder() as staged:
                if library := built():  # by the process that this one waited for
                    return library
                self._build_runtime(staged / file)
                cache.write_record(staged / _RECORD, key, library=cache.file_digest(staged / file))
                cache.publish(staged, cache.shared_folder() / name, last=_RECORD)
            return cache.shared_folder() / name / file

        return built() or location.with_room(build)

    def _linking(self) -> list[str]:
        folder = self.runtime_library().parent
        return [f"-L{folder}", f"-l{self.library_name}", "-Xlinker", f"-rpath={folder}"]

    def runtime(self) -> Runtime:
        if self.library_name not in _runtimes:
            loaded = Runtime(self.runtime_library(), self.no_device)
            self._prepare(loaded)
            _runtimes.setdefault(self.library_name, loaded)
        return _runtimes[self.library_name]


def check_simulator_settings() -> None:
    for variable in ("DOCC_SIM_MEMORY", "DOCC_SIM_SEED"):  # The library reads them.
        if not re.fullmatch("[0-9]{0,13}", text := os.environ.get(variable, "")):
            raise ToolchainError(f"{variable} is {text!r}", "Set it to up to 13 digits.")


def build_error(output: str, source: Path, failure: str, hint: str) -> Exception:
    """Blames docc or the toolkit, by what a vendor's compiler has printed."""
    errors = [line for line in output.splitlines() if "error" in line or "fatal" in line]
    excerpt = "\n".join(errors[:5]) or output[:500]
    if any(name in excerpt for name in (source.name, "include/docc/")):
        return InternalError(
            f"the generated code does not compile:\n{excerpt}", "This is a fault in docc."
        )
    return ToolchainError(f"{failure}:\n{excerpt}".strip(), hint)


@functools.cache
def _abi() -> str:
    return cache.hash_of_files([TARGETS / "device" / "native", INCLUDE])

"""What a device target builds for and runs on: a vendor's toolkit and hardware, or a simulator."""

from __future__ import annotations

import functools
import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING

from docc.runtime import cache, compiler
from docc.targets.device.runtime import Runtime

if TYPE_CHECKING:
    from docc.options import Options

TARGETS = compiler.PACKAGE / "targets"
INCLUDE = TARGETS / "device" / "include"
#: By `library_name`. The loader would give programs the first library of a name in any case.
_runtimes: dict[str, Runtime] = {}


class Platform(ABC):
    """Its programs link to one runtime library, which implements `docc/device/abi.h`."""

    #: The value of the option `platform` that chooses it.
    name: str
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
        library = cache.shared_folder() / f"device-{key}" / f"lib{self.library_name}.so"
        if not library.exists():
            with cache.staging_folder() as staged:
                self._build_runtime(staged / library.name)
                cache.publish(staged, library.parent, last=library.name)
        return library

    def runtime(self) -> Runtime:
        if self.library_name not in _runtimes:
            loaded = Runtime(self.runtime_library(), self.no_device)
            self._prepare(loaded)
            _runtimes.setdefault(self.library_name, loaded)
        return _runtimes[self.library_name]


@functools.cache
def _abi() -> str:
    return cache.hash_of_files([TARGETS / "device" / "native", INCLUDE])

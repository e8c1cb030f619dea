"""The targets that run on the host: `openmp`, `sequential` and `none`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from docc.runtime import compiler, machine, sanitizers
from docc.targets.cpu import toolchain

if TYPE_CHECKING:
    from collections.abc import Sequence
    from pathlib import Path

    from docc.codegen import Sources
    from docc.options import Options
    from docc.passes.base import Stage
    from docc.sdfg import StructuredSDFG


class CpuTarget:
    def __init__(self, optimises: bool, threads: bool) -> None:
        self.optimises = self.speculates = optimises
        self.threads = threads

    def fingerprint(self) -> str:
        return f"{compiler.fingerprint()} {machine.processor_features()}"

    def stages(self) -> Sequence[Stage]:
        from docc.targets.cpu.schedule import stages

        return stages(self.optimises, self.threads)

    def emit(self, sdfg: StructuredSDFG, stem: str, symbol: str, options: Options) -> Sources:
        from docc.codegen import generate

        return generate(sdfg, stem, symbol, line_directives=options.debug_build)

    def build(self, source: Path, library: Path, options: Options) -> None:
        flags, libraries = toolchain.flags(options, self.optimises, self.threads)
        flags += sanitizers.flags(options.sanitize)
        compiler.build_library(source, library, flags, libraries)

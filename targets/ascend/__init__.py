"""The target `ascend`: Ascend C for Huawei's NPUs."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Sequence
    from pathlib import Path

    from docc.codegen import Sources
    from docc.options import Options
    from docc.passes.base import Stage
    from docc.sdfg import StructuredSDFG
    from docc.targets.ascend.toolchain import AscendPlatform


class AscendTarget:
    speculates = True
    platform_names = ("a2a3", "a5", "a2a3sim", "a5sim")

    def platform(self, options: Options) -> AscendPlatform:
        from docc.targets.ascend import toolchain

        return toolchain.platform(options)

    def fingerprint(self) -> str:
        return ""  # The platform has it.

    def stages(self) -> Sequence[Stage]:
        from docc.targets.ascend.schedule import stages

        return stages()

    def emit(self, sdfg: StructuredSDFG, stem: str, symbol: str, options: Options) -> Sources:
        from docc.targets.ascend.printer import generate

        return generate(sdfg, stem, symbol, options.debug_build, self.platform(options).family)

    def build(self, source: Path, library: Path, options: Options) -> None:
        self.platform(options).build(source, library, options)

"""The target `ascend`: Ascend C for Huawei's NPUs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from docc.targets.device.target import DeviceTarget

if TYPE_CHECKING:
    from collections.abc import Sequence

    from docc.codegen import Sources
    from docc.options import Options
    from docc.passes.base import Stage
    from docc.sdfg import StructuredSDFG
    from docc.targets.ascend.toolchain import AscendPlatform


class AscendTarget(DeviceTarget):
    platform_names = ("a2a3", "a5", "a2a3sim", "a5sim")

    def platform(self, options: Options) -> AscendPlatform:
        from docc.targets.ascend import toolchain

        return toolchain.platform(options)

    def stages(self) -> Sequence[Stage]:
        from docc.targets.ascend.schedule import stages

        return stages()

    def emit(self, sdfg: StructuredSDFG, stem: str, symbol: str, options: Options) -> Sources:
        from docc.targets.ascend.printer import unit_for

        unit = unit_for(self.platform(options).family)
        return unit.generate(sdfg, stem, symbol, options.debug_build)

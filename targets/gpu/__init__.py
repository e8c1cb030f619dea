"""The targets `cuda` and `rocm`. They share a schedule and a printer."""

from __future__ import annotations

from typing import TYPE_CHECKING

from docc.targets.device.target import DeviceTarget

if TYPE_CHECKING:
    from collections.abc import Sequence

    from docc.codegen import Sources
    from docc.options import Options
    from docc.passes.base import Stage
    from docc.sdfg import StructuredSDFG
    from docc.targets.device.platform import Platform


class GpuTarget(DeviceTarget):
    platform_names = ("gpu", "sim")

    def __init__(self, dialect: str) -> None:
        self.dialect = dialect

    def platform(self, options: Options) -> Platform:
        from docc.targets.gpu import dialects, toolchain

        dialect = dialects.CUDA if self.dialect == dialects.CUDA.target else dialects.HIP
        return toolchain.named_platform(dialect, options.platform or "gpu")

    def stages(self) -> Sequence[Stage]:
        from docc.targets.gpu.schedule import stages

        return stages()

    def emit(self, sdfg: StructuredSDFG, stem: str, symbol: str, options: Options) -> Sources:
        from docc.targets.gpu.printer import GpuUnit

        return GpuUnit.generate(sdfg, stem, symbol, options.debug_build)

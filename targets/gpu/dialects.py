"""All that differs between CUDA and HIP outside `include/docc/gpu/runtime.h`."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from docc.errors import ToolchainError
from docc.targets.device import dlpack


class Dialect(NamedTuple):
    target: str
    vendor: str
    compiler: str
    #: The variables that may name the toolkit's folder, and where it is by default.
    home_variables: tuple[str, ...]
    home: str
    install: str
    blas: str
    architecture_pattern: str
    #: For a machine without a GPU.
    default_architecture: str
    #: The architecture of this machine's GPUs if there are any, and a description for the cache.
    detect: Callable[[], tuple[str, str] | None]
    dlpack_device: int
    dlpack_stream: int

    @property
    def debug_variable(self) -> str:
        return f"DOCC_{self.target.upper()}_DEBUG"

    def chosen_architecture(self) -> str:
        """What the user has asked for, or nothing."""
        variable = f"DOCC_{self.target.upper()}_ARCH"
        chosen = os.environ.get(variable, "").strip()
        if chosen and not re.fullmatch(self.architecture_pattern, chosen):
            raise ToolchainError(
                f"{variable} is {chosen!r}",
                f"Set it to one architecture, such as {self.default_architecture}.",
            )
        return chosen


def warp_width(architecture: str) -> int:
    """AMD's GPUs before RDNA, and those for data centres, have the wide warps."""
    return 64 if re.fullmatch(r"gfx[6-9]\w\w(:.*)?", architecture) else 32


def _values(folder: Path, pattern: str, key: str) -> list[str]:
    found = []
    for file in sorted(folder.glob(pattern)):
        try:
            found += re.findall(rf"^{key}\s+(.*)", file.read_text(), re.MULTILINE)
        except OSError:  # A container may list GPUs that it has not been given.
            continue
    return found


def detect_nvidia(folder: Path = Path("/proc/driver/nvidia/gpus")) -> tuple[str, str] | None:
    models = _values(folder, "*/information", "Model:")
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "")
    return ("native", f"{models} {visible * (len(set(models)) > 1)}") if models else None


def detect_amd(folder: Path = Path("/sys/class/kfd/kfd/topology/nodes")) -> tuple[str, str] | None:
    for version in map(int, _values(folder, "*/properties", "gfx_target_version")):
        if version:  # Processors are listed too, with zero.
            return f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}", ""
    return None


CUDA = Dialect(
    target="cuda",
    vendor="NVIDIA",
    compiler="nvcc",
    home_variables=("CUDA_HOME", "CUDA_PATH"),
    home="/usr/local/cuda",
    install="Install the CUDA toolkit or docc's extra `cuda`",
    blas="libcublas.so",
    architecture_pattern=r"(sm|compute)_\d+[a-z]?",
    default_architecture="sm_75",  # with its PTX, which newer GPUs compile on loading
    detect=detect_nvidia,
    dlpack_device=dlpack.CUDA,
    dlpack_stream=1,
)
HIP = Dialect(
    target="rocm",
    vendor="AMD",
    compiler="hipcc",
    home_variables=("ROCM_PATH", "HIP_PATH"),
    home="/opt/rocm",
    install="Install ROCm (apt install hipcc)",
    blas="librocblas.so",
    architecture_pattern=r"gfx[0-9a-f]{3,4}(:[a-z]+[+-])*",
    default_architecture="gfx90a",
    detect=detect_amd,
    dlpack_device=dlpack.ROCM,
    dlpack_stream=0,
)

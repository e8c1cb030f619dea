"""Compiling and linking with the vendors' compilers, which needs no GPU: `make test-gpu-builds`."""

import re
from pathlib import Path

import numpy as np
import pytest

import docc
from benchmarks.kernels import KERNELS
from support.devices import Cases, gpu_platform, needs_toolkit

pytestmark = pytest.mark.slow
#: Stencils, reductions, rows, products, gathers, masks and scatters.
FOR_HIPCC = [
    "heat_plate",
    "triad",
    "power_iteration",
    "conjugate_gradient",
    "attention",
    "layer_norm_gelu",
    "sigma_clip",
    "k_means",
    "cloud_in_cell",
]


@pytest.fixture
def toolkit(request, monkeypatch):
    def choose(target):
        if request.config.getoption("--require-toolkits"):
            gpu_platform(target, "gpu").compiler()
        needs_toolkit(target)

    monkeypatch.setenv("DOCC_CUDA_ARCH", "sm_90")
    monkeypatch.setenv("DOCC_ROCM_ARCH", "gfx90a")
    return choose


def spills(folder):
    """For each function that the compiler has reported on: bytes on NVIDIA, registers on AMD."""
    (report,) = folder.glob("*.resources.txt")
    found = re.findall(r"(\d+) bytes spill stores|VGPRs Spill: (\d+)", report.read_text())
    return [int(nvidia or amd) for nvidia, amd in found]


@pytest.mark.parametrize(
    ("target", "name"), [*(("cuda", n) for n in KERNELS), *(("rocm", n) for n in FOR_HIPCC)]
)
def test_a_benchmark_kernel_builds_without_spills(toolkit, target, name):
    toolkit(target)
    kernel = KERNELS[name]
    program = docc.program(kernel.function, target=target, platform="gpu")
    folder = Path(program.compile(*kernel.problem("tiny").arguments).lib_path).parent
    found = spills(folder)
    assert not any(found)
    assert len(found) >= next(folder.glob("*.cpp")).read_text().count("__global__")


@pytest.mark.parametrize("target", ["cuda", "rocm"])
def test_a_loop_that_sets_a_flag_builds_without_spills(toolkit, target):
    def clip(x, changed):
        for i in range(len(x)):
            if x[i] > 1:
                x[i], changed = 1, True
        return changed

    toolkit(target)
    kernel = docc.program(clip, target=target, platform="gpu").compile(np.ones(9), False)
    assert set(spills(Path(kernel.lib_path).parent)) == {0}


@pytest.mark.parametrize("name", ["runtime.cpp", "products.cpp", "scalars.cpp"])
@pytest.mark.parametrize("target", ["cuda", "rocm"])
def test_the_runtimes_own_kernels_build_without_spills(toolkit, target, name):
    toolkit(target)
    assert set(spills(Cases(name, target, "gpu").folder)) == {0}


@pytest.mark.parametrize("target", ["cuda", "rocm"])
def test_spills_would_be_noticed(toolkit, target):
    toolkit(target)
    assert any(spills(Cases("spills.cpp", target, "gpu").folder))


@pytest.mark.parametrize("target", ["cuda", "rocm"])
def test_a_debug_build(toolkit, target, monkeypatch):
    toolkit(target)
    monkeypatch.setenv(f"DOCC_{target.upper()}_DEBUG", "1")
    program = docc.program(
        KERNELS["triad"].function, target=target, debug_build=True, math="strict"
    )
    library = Path(program.compile(*KERNELS["triad"].problem("tiny").arguments).lib_path)
    assert b".debug_line" in library.read_bytes()
    assert b"finds where it arose" not in library.read_bytes()

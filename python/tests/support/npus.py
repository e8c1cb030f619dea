"""Running programs and C++ cases on the simulated NPUs, and judging kernels as bisheng would."""

import copy
import re
import shutil
import subprocess

import numpy as np
import pytest

from docc.runtime import compiler
from docc.targets.ascend import toolchain
from docc.tools.comparison import Outcome, outcome_differences
from support.devices import built_cases, program_for

#: Both run the same library, so the second can wait for the long suite.
SIMULATORS = ["a2a3sim", pytest.param("a5sim", marks=pytest.mark.slow)]


def npu_cases(file, platform="a2a3sim"):
    return built_cases(f"npu_{file}.cpp", "ascend", platform)


#: As CUDA, clang keeps the host's functions from kernels, and gives the kernels' code alone.
_AS_DEVICE_CODE = """\
#undef __CUDA_ARCH__
#pragma clang force_cuda_host_device begin
#include <kernel_operator.h>
#define ASCENDC_CUBE_ONLY
#include <lib/matmul_intf.h>
#pragma clang force_cuda_host_device end
#include <docc/ascend/runtime.h>
#undef DOCC_START
#define DOCC_START(...)
#undef __global__
#define __global__ __attribute__((global))
#undef __aicore__
#define __aicore__ __attribute__((device))
"""
_CLANG_FLAGS = (
    "-std=c++17 -w -x cuda --cuda-device-only -nocudainc -nocudalib -S -emit-llvm -o - "
    "-Xclang -fno-cuda-host-device-constexpr"
)
_SIMULATORS_OWN = re.compile(r"_ZZ?NK?(7AscendC|4docc3npu|4docc4half|4half)")
_MISSING = {
    "double": r"\b(f(add|sub|mul|div|rem|neg|cmp|pext|ptrunc|pto[su]i)|[su]itofp)\b.*\bdouble\b",
    "unsigned cast": r"\b(uitofp|fptoui) (?!i1 )",
    "libm": r"@(llvm\.)?(exp2?|log(2|10)?|sin|cos|tanh?|pow|fmod)(f\(|\(|\.f)",
}


def device_faults(source, platform="a2a3sim"):
    """What bisheng refuses in the kernels of a C++ file, and the host's compiler cannot see."""
    if not (clang := shutil.which("clang++")):
        pytest.skip("needs clang++")
    flags = [*toolchain.named_platform(platform).compiler_flags(), f"-I{compiler.INCLUDE}"]
    text = f'{_AS_DEVICE_CODE}#include "{source}"\n'
    words = [clang, *_CLANG_FLAGS.split(), *flags, "-"]
    done = subprocess.run(words, input=text, text=True, capture_output=True, check=False)
    if done.returncode:
        return [line for line in done.stderr.splitlines() if "error:" in line] or [done.stderr]
    functions = re.findall(r"^define .*?@(\w+)\((.*?)^}", done.stdout, re.MULTILINE | re.DOTALL)
    kernels = source.read_text().count("__global__")
    assert done.stdout.count('!"kernel"') + done.stdout.count("ptx_kernel") >= kernels
    return [
        f"{fault} in {name}"
        for name, body in functions
        for fault, pattern in _MISSING.items()
        if not _SIMULATORS_OWN.match(name) and re.search(pattern, body)
    ]


def npu_program(function, platform="a2a3sim", **options):
    return program_for(function, target="ascend", platform=platform, **options)


def random(shape, dtype=np.float32, seed=0, low=0, high=1):
    return np.random.default_rng(seed).uniform(low, high, shape).astype(dtype)


def agrees_on_device(function, platform, *arguments, launches=None, **options):
    """Compare with NumPy, on copies. Without a number of launches, there must be some."""
    program = npu_program(function, platform, **options)
    wanted, found = (Outcome.of(f, copy.deepcopy(arguments)) for f in (function, program))
    if found.error:
        raise found.error
    assert not list(outcome_differences(wanted, found))
    assert program.last_run.launches if launches is None else program.last_run.launches == launches
    return program

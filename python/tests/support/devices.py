"""Running tests on simulated and real GPUs, and building C++ test cases for them."""

import contextlib
import ctypes
import functools
import tempfile
from pathlib import Path

import pytest

import docc
from docc.errors import DeviceError, ToolchainError
from docc.options import Options
from docc.runtime import cache
from docc.targets.ascend import toolchain as npu
from docc.targets.gpu import toolchain
from docc.targets.gpu.dialects import CUDA, HIP

DIALECTS = {"cuda": CUDA, "rocm": HIP}
NATIVE = Path(__file__).parent.parent / "python" / "targets" / "native"


def gpu_platform(target, platform):
    return toolchain.named_platform(DIALECTS[target], platform)


def needs_toolkit(target):
    try:
        gpu_platform(target, "gpu").compiler()
    except ToolchainError as error:
        pytest.skip(error.message)


def needs_gpu(target):
    needs_toolkit(target)
    try:
        gpu_platform(target, "gpu").runtime().require(0)
    except DeviceError as error:
        pytest.skip(str(error).splitlines()[0])


def needs_no_gpu(target):
    """But its toolkit."""
    needs_toolkit(target)
    with contextlib.suppress(DeviceError):
        gpu_platform(target, "gpu").runtime().require(0)
        pytest.skip("this machine has a GPU")


def place(target, platform, *marks):
    if platform == "gpu":
        marks = (*marks, getattr(pytest.mark, target))
    return pytest.param((target, platform), marks=marks, id=f"{target}-{platform}")


#: Parameters for `opened`: both simulated dialects, and both kinds of hardware.
SIMULATED = [place(target, "sim") for target in DIALECTS]
EVERYWHERE = [*SIMULATED, *(place(target, "gpu") for target in DIALECTS)]
#: Targets for the tests of a vendor's compiler and math, which no simulator has.
REAL_GPUS = [pytest.param(t, marks=(pytest.mark.slow, getattr(pytest.mark, t))) for t in DIALECTS]


def opened(parameter):
    """The options for one of `EVERYWHERE`. Skips where its hardware is missing."""
    target, platform = parameter
    if platform == "gpu":
        needs_gpu(target)
    return {"target": target, "platform": platform}


class ErrorRecord(ctypes.Structure):
    _fields_ = (
        ("exception", ctypes.c_char_p),
        ("message", ctypes.c_char_p),
        ("file", ctypes.c_char_p),
        ("line", ctypes.c_int32),
    )


class Cases:
    """A file of `native/`, built. Each CASE in it is a method, on arrays and integers."""

    def __init__(self, name, target, platform):
        on_npu = target == "ascend"
        self.platform = npu.named_platform(platform) if on_npu else gpu_platform(target, platform)
        if self.platform.simulated:
            self.platform.runtime()  # which chooses an NPU's chip
        self.folder = Path(tempfile.mkdtemp(dir=cache.shared_folder()))
        self.path = self.folder / "cases.so"
        for file in (name, "cases.h", "npu.h"):
            (self.folder / file).write_bytes((NATIVE / file).read_bytes())
        self.platform.build(self.folder / name, self.path, Options())
        self._library = ctypes.CDLL(str(self.path))

    def __getattr__(self, name):
        return functools.partial(run_case, self._library, name)


def run_case(library, name, *arguments):
    words = [value if isinstance(value, int) else value.ctypes.data for value in arguments]
    record = ErrorRecord()
    if getattr(library, name)((ctypes.c_int64 * 32)(*words), ctypes.byref(record)):
        kind = MemoryError if b"MemoryError" in record.exception else DeviceError
        error = kind(record.message.decode().format())
        error.add_note(f"{record.file.decode()}:{record.line}")
        raise error


built_cases = functools.cache(Cases)


@functools.cache
def program_for(function, **options):
    """One program for all the tests that use it."""
    return docc.program(function, **options)

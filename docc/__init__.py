"""docc compiles ordinary NumPy functions to native code, through a stateful dataflow graph."""

import importlib
from typing import TYPE_CHECKING, Any

from docc.debug_operations import device_assert, device_print, static_assert, static_print
from docc.decorator import program
from docc.errors import CompileError, DeviceError, DoccPerformanceWarning, DoccWarning
from docc.markers import ConstExpr, prange
from docc.runtime.bridge import release_memory
from docc.runtime.openmp import get_num_threads, set_num_threads

if TYPE_CHECKING:
    from docc.targets.device.arrays import DeviceArray
    from docc.targets.device.worker import Worker
    from docc.tools.verification import verify
from docc.targets import register as register_target

__version__ = "0.1.0"
__all__ = [
    "CompileError",
    "ConstExpr",
    "DeviceArray",
    "DeviceError",
    "DoccPerformanceWarning",
    "DoccWarning",
    "Worker",
    "__version__",
    "device_assert",
    "device_print",
    "get_num_threads",
    "prange",
    "program",
    "register_target",
    "release_memory",
    "set_num_threads",
    "static_assert",
    "static_print",
    "verify",
]


def __getattr__(name: str) -> Any:
    if name in ("sdfg", "testing"):  # on demand, as a cache hit does not need them
        return importlib.import_module(f"docc.{name}")
    if name == "verify":
        return importlib.import_module("docc.tools.verification").verify
    if name in ("DeviceArray", "Worker"):
        return getattr(importlib.import_module("docc.targets.device.worker"), name)
    raise AttributeError(f"module 'docc' has no attribute {name!r}")

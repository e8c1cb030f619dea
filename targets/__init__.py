"""The registry of targets. A target's code is imported only when something must be compiled."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, Protocol

from docc.errors import suggestion
from docc.options import Options
from docc.targets.ascend import AscendTarget
from docc.targets.cpu import CpuTarget
from docc.targets.gpu import GpuTarget

if TYPE_CHECKING:
    from collections.abc import Sequence
    from pathlib import Path

    from docc.codegen import Sources
    from docc.passes.base import Stage
    from docc.sdfg import StructuredSDFG
    from docc.targets.device.calls import DeviceCalls
    from docc.targets.device.platform import Platform


class Target(Protocol):
    """One for a device also has the members of `DeviceTarget`."""

    #: Whether it builds a fast version behind a precondition, besides the checked one.
    speculates: bool

    def fingerprint(self) -> str:
        """What decides the binary besides the program: the compiler and the hardware. It is
        part of the cache key, so it must be quick and must run no compiler."""

    def stages(self) -> Sequence[Stage]:
        """The passes that expand, optimise and schedule a parsed SDFG."""

    def emit(self, sdfg: StructuredSDFG, stem: str, symbol: str, options: Options) -> Sources: ...

    def build(self, source: Path, library: Path, options: Options) -> None: ...


_REQUIRED = ("speculates", "fingerprint", "stages", "emit", "build")
_TARGETS: dict[str, Target] = {
    "openmp": CpuTarget(optimises=True, threads=True),
    "sequential": CpuTarget(optimises=True, threads=False),
    "none": CpuTarget(optimises=False, threads=False),
    "cuda": GpuTarget("cuda"),
    "rocm": GpuTarget("rocm"),
    "hip": GpuTarget("rocm"),
    "ascend": AscendTarget(),
}


def register(name: str, target: Target) -> None:
    """Let programs name a further target. `examples/custom_target.py` has one."""
    if not isinstance(name, str) or not re.fullmatch(r"[\w.-]{1,40}", name, re.ASCII):
        raise ValueError(f"a target's name is up to 40 letters, digits, _, . and -, not {name!r}")
    if isinstance(target, type):
        raise TypeError(f"a target is an instance; pass {target.__name__}()")
    if missing := [member for member in _REQUIRED if not hasattr(target, member)]:
        raise TypeError(f"the target {name!r} lacks {', '.join(missing)}")
    if _TARGETS.setdefault(name, target) is not target:
        raise ValueError(f"there is already a target named {name!r}")


def find(name: str) -> Target:
    if name not in _TARGETS:
        raise ValueError(f"unknown target {name!r}. {suggestion(name, _TARGETS)}")
    return _TARGETS[name]


def names() -> list[str]:
    return list(_TARGETS)


def platform_names(target: str) -> Sequence[str]:
    """The values of the option `platform` that a target knows."""
    return getattr(find(target), "platform_names", ())


def platform(options: Options) -> Platform | None:
    """What these options build for and run on, unless that is the host."""
    method = getattr(find(options.target), "platform", None)
    return method(options) if method else None


def device_calls(given: dict[str, Any]) -> DeviceCalls | None:
    """For a program with these options, if its target is a device."""
    method = getattr(find(Options(**given).target), "platform", None)
    if method is None:
        return None
    from docc.targets.device.calls import DeviceCalls

    return DeviceCalls(method, given)

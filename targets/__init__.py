"""The registry of targets. A target's code is imported only when something must be compiled."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

from docc.errors import suggestion
from docc.targets.cpu import CpuTarget

if TYPE_CHECKING:
    from collections.abc import Sequence
    from pathlib import Path

    from docc.codegen import Sources
    from docc.options import Options
    from docc.passes.base import Stage
    from docc.sdfg import StructuredSDFG


class Target(Protocol):
    #: Whether it builds a fast version behind a precondition, besides the checked one.
    speculates: bool

    def fingerprint(self) -> str:
        """What decides the binary besides the program: the compiler and the hardware. It is
        part of the cache key, so it must be quick and must run no compiler."""

    def stages(self) -> Sequence[Stage]:
        """The passes that expand, optimise and schedule a parsed SDFG."""

    def emit(self, sdfg: StructuredSDFG, stem: str, symbol: str, options: Options) -> Sources: ...

    def build(self, source: Path, library: Path, options: Options) -> None: ...


_TARGETS: dict[str, Target] = {
    "openmp": CpuTarget(optimises=True, threads=True),
    "sequential": CpuTarget(optimises=True, threads=False),
    "none": CpuTarget(optimises=False, threads=False),
}


def register(name: str, target: Target) -> None:
    if _TARGETS.setdefault(name, target) is not target:
        raise ValueError(f"there is already a target named {name!r}")


def find(name: str) -> Target:
    if name not in _TARGETS:
        raise ValueError(f"unknown target {name!r}. {suggestion(name, _TARGETS)}")
    return _TARGETS[name]

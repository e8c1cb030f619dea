"""What every target with a memory of its own has."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Sequence
    from pathlib import Path

    from docc.options import Options
    from docc.targets.device.platform import Platform


class DeviceTarget(ABC):
    """A subclass adds `stages` and `emit`. Its platform builds and runs the code."""

    speculates = True
    #: The values of the option `platform` that it knows.
    platform_names: Sequence[str]

    @abstractmethod
    def platform(self, options: Options) -> Platform:
        """Raises ValueError for an unknown one."""

    def fingerprint(self) -> str:
        return ""  # The platform has it.

    def build(self, source: Path, library: Path, options: Options) -> None:
        self.platform(options).build(source, library, options)

"""What is asked of every case in a run."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from docc.runtime.cache import safe_name


@dataclass(frozen=True)
class Settings:
    #: "kernel", "capi" or "e2e".
    mode: str = "kernel"
    options: dict[str, Any] = field(default_factory=dict)
    #: `VALID`, `PREPARED` or `COMPILED`, to go no further than that.
    stop_at: str = ""
    plugin: str = ""
    cpu: bool = False
    runs: int = 1
    warmups: int = 0
    seed: int = 0
    distribution: str = "uniform"
    method: str | None = None
    golden_mode: str = "Enable"
    #: Seconds and bytes. Zero is no bound.
    timeout: float = 600
    memory_limit: float = 0
    #: Some of "in", "out" and "golden".
    dump: frozenset[str] = frozenset()
    dump_format: str = "bin"
    dump_on_fail: bool = False
    folder: Path = Path("docc-cases")
    replay: tuple[Path, ...] = ()

    def case_folder(self, name: str) -> Path:
        return self.folder / folder_name(name)


def folder_name(name: str) -> str:
    """One of its own for each name of a case."""
    plain = portable(name)
    return name if name == plain else f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def portable(text: str) -> str:
    """Text as part of a file name that any machine can open, whatever its locale."""
    return safe_name(text.encode("ascii", "replace").decode()).strip("._") or "_"

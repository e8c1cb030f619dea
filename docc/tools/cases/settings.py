"""What is asked of every case in a run, and what comes of each."""

import hashlib
import signal
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from docc.runtime.cache import safe_name

PASS, FAIL, ERROR, CRASH, TIMEOUT, SKIP = "PASS", "FAIL", "ERROR", "CRASH", "TIMEOUT", "SKIP"
#: For a case that has done all that was asked, where that was less than a comparison.
VALID, PREPARED, COMPILED, RAN = "VALID", "PREPARED", "COMPILED", "RAN"
FAILURES = (FAIL, ERROR, CRASH, TIMEOUT)
STATUSES = (PASS, VALID, PREPARED, COMPILED, RAN, SKIP, *FAILURES)


class CaseError(Exception):
    """A case cannot be run as it is written. It is shown without a traceback."""


class CrashError(CaseError):
    """A process that a case has started has died."""


def ending(status: int) -> str:
    if status >= 0:
        return f"ended with status {status}"
    return f"was ended by signal {-status} ({signal.strsignal(-status)})"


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


@dataclass
class Result:
    status: str
    detail: str = ""
    target: str = ""
    platform: str = ""
    method: str = ""
    precision: str = ""
    compile_seconds: float | None = None
    #: Of each measured run. A simulator's are left out, as they say nothing of the device.
    seconds: list[float] = field(default_factory=list)
    #: All that the case has printed.
    output: str = ""
    #: After a fault, a device refuses all further work of that process.
    spoils_process: bool = False

    @property
    def failed(self) -> bool:
        return self.status in FAILURES

"""What comes of a case."""

import signal
from dataclasses import dataclass, field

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

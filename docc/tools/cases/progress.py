"""Showing cases as they finish."""

import collections
import signal
import sys
import time
from collections.abc import Iterable

from docc.errors import printable
from docc.tools.cases import results, status
from docc.tools.cases.settings import Settings
from docc.tools.cases.status import Result

_SHOWN_OUTPUT_LINES = 60
_UNLOGGED = ("output", "spoils_process")


class Progress:
    """Prints a line for each case. With `logging`, what a case has printed goes to a file."""

    def __init__(self, total: int, logging: Settings | None = None) -> None:
        self._total, self._logging, self._start = total, logging, time.monotonic()
        self._counts: collections.Counter[str] = collections.Counter()
        self.has_failure = False

    def add(self, name: str, result: Result, in_full: bool = False) -> None:
        self._counts[result.status] += 1
        self.has_failure |= result.failed
        done = str(self._counts.total()).rjust(len(str(self._total)))
        elapsed = results.microseconds(result) if not result.failed else ""
        line = printable(f"{result.status:<8} {name}") + f"  {elapsed} us" * bool(elapsed)
        output = result.output.splitlines()
        if self._logging:
            (folder := self._logging.case_folder(name)).mkdir(parents=True, exist_ok=True)
            facts = [f"{key}: {x}" for key, x in vars(result).items() if key not in _UNLOGGED]
            log = "\n".join([line, *facts, "", result.output])
            (folder / "case.log").write_text(log, encoding="utf-8", errors="backslashreplace")
            output = []
        elif not in_full and (more := len(output) - _SHOWN_OUTPUT_LINES) > 0:
            output[_SHOWN_OUTPUT_LINES:] = [f"and {more} more lines, which --single-log keeps"]
        print(
            f"[{done}/{self._total}] {line}",
            *_indented([*result.detail.splitlines(), *output]),
            sep="\n",
        )
        sys.stdout.flush()

    def interrupted(self) -> int:
        """Say so, and give the exit status."""
        print(f"interrupted; {self.summary()}")
        return 128 + signal.SIGINT

    def summary(self) -> str:
        counts = [f"{self._counts[name]} {name}" for name in status.STATUSES if self._counts[name]]
        return f"{', '.join(counts) or 'no cases'} in {time.monotonic() - self._start:.1f} s"


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"    {printable(line.expandtabs())}" for line in lines]

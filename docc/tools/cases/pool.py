"""Handing cases to worker processes, and watching their time and memory."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Generator, Sequence
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Self, TypeVar

from docc import options
from docc.runtime import compiler, sanitizers
from docc.tools.cases import execution
from docc.tools.cases.casefile import Case
from docc.tools.cases.settings import Settings
from docc.tools.cases.status import CRASH, ERROR, TIMEOUT, Result, ending

C = TypeVar("C", bound=Case | execution.Loadable)
_STARTING = "starting"
_POLL_SECONDS = 0.05
_MOST_OUTPUT = 2**20


def _resident_pages(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1])


class _Worker:
    def __init__(self, settings: Settings) -> None:
        environment = {**os.environ, "PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"}
        # A program that a golden calls must run as Python. `execution` enables the one under test.
        environment |= {"DOCC_DISABLE": "1", "DOCC_DRY_RUN": "0"}
        if "address" in options.resolve(settings.options).sanitize:
            environment |= sanitizers.environment()
        self._settings = settings
        self._output = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        ours, theirs = socket.socketpair()
        start = (
            f"import sys; sys.path[:] = {[os.fspath(folder) for folder in sys.path]!a}; "
            f"from docc.tools.cases.worker import serve; serve({theirs.fileno()})"
        )
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", start],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                env=environment,
                pass_fds=[theirs.fileno()],
                process_group=0,
            )
        self.connection = Connection(ours.detach())

    @property
    def is_alive(self) -> bool:
        return not self.connection.closed and self._process.poll() is None

    def begin(self, case: Case | execution.Loadable, device: int) -> None:
        self._phase, self._since, self._spent = _STARTING, time.monotonic(), 0.0
        self._held = case.input_bytes if isinstance(case, Case) else 0
        self._resident = 0
        with contextlib.suppress(OSError):  # `poll` will tell why it has gone.
            self.connection.send((case, self._settings, device))

    def poll(self) -> Result | None:
        """The result of its case, once there is one."""
        if result := self._received() or self._overrun():
            size = self._output.seek(0, os.SEEK_END)
            self._output.seek(max(size - _MOST_OUTPUT, 0))
            result.output = self._output.read().decode(errors="replace")
            self._output.truncate(0)
            if result.spoils_process:
                self.stop(gently=True)
        return result

    @property
    def _is_timed(self) -> bool:
        """A cold cache or a busy compiler does not make a case hang."""
        return self._phase not in (_STARTING, execution.COMPILING)

    def _received(self) -> Result | None:
        has_ended = self._process.poll() is not None
        try:
            while self.connection.poll():
                if isinstance(message := self.connection.recv(), Result):
                    return message
                now = time.monotonic()
                self._spent += (now - self._since) * self._is_timed
                self._phase, self._since, self._resident = message, now, self._memory()
        except (EOFError, OSError):
            has_ended = True
        if not has_ended:
            return None
        self.stop(gently=True)
        return Result(CRASH, f"the process {ending(self._process.returncode)} while {self._phase}")

    def _memory(self) -> int:
        """With that of its children, such as the C driver."""
        pid, pages = self._process.pid, 0
        with contextlib.suppress(OSError):
            pages += _resident_pages(pid)
            for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
                pages += _resident_pages(int(child))
        return pages * os.sysconf("SC_PAGE_SIZE")

    def _is_beyond(self, limit: float) -> bool:
        # It may have begun to compile just now, and a compiler's memory is not the case's.
        return self._held + self._memory() - self._resident > limit and not self.connection.poll()

    def _overrun(self) -> Result | None:
        timeout, limit = self._settings.timeout, self._settings.memory_limit
        elapsed = time.monotonic() - self._since + self._spent * self._is_timed
        if timeout and not self._is_timed:
            timeout = max(timeout, 2 * compiler.time_limit())
        is_computing = self._phase in (execution.PREPARING, execution.RUNNING)
        if timeout and elapsed > timeout:
            result = Result(TIMEOUT, f"it was stopped after {timeout:g} s, while {self._phase}")
        elif limit and is_computing and self._is_beyond(limit):
            result = Result(ERROR, f"it took more than {limit / 1e9:g} GB, while {self._phase}")
        else:
            return None
        self.stop(gently=False)
        return result

    def stop(self, gently: bool) -> None:
        """End it, with any process that it has started."""
        if self.connection.closed:
            return
        self.connection.close()
        if not gently:
            self._process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(5 if gently else 0.5)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def close(self, gently: bool) -> None:
        self.stop(gently)
        self._output.close()


class Pool:
    """Workers start on need and serve many cases. The devices are dealt out among them."""

    def __init__(self, settings: Settings, size: int = 1, devices: Sequence[int] = (0,)) -> None:
        self._settings, self._size, self._devices = settings, size, devices
        self._workers: dict[int, _Worker] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        while self._workers:
            self._workers.popitem()[1].close(gently=not exception[0])

    def _worker(self, slot: int) -> _Worker:
        if slot in self._workers and not self._workers[slot].is_alive:
            self._workers.pop(slot).close(gently=False)
        if slot not in self._workers:
            self._workers[slot] = _Worker(self._settings)
        return self._workers[slot]

    def run(self, cases: Sequence[C]) -> Generator[tuple[C, Result], None, None]:
        """Each case with its result, as they finish."""
        waiting = deque(cases)
        busy: dict[int, C] = {}
        try:
            while waiting or busy:
                for slot in range(min(self._size, len(cases))):
                    if waiting and slot not in busy:
                        worker, busy[slot] = self._worker(slot), waiting.popleft()
                        worker.begin(busy[slot], self._devices[slot % len(self._devices)])
                wait([self._workers[slot].connection for slot in busy], _POLL_SECONDS)
                for slot in list(busy):
                    if result := self._workers[slot].poll():
                        yield busy.pop(slot), result
        finally:
            for slot in busy:  # The answer would be taken for that of its next case.
                self._workers.pop(slot).close(gently=False)

"""Calling a function in a process of its own, so that a crash or a hang costs one figure."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

_ROOT = Path(__file__).absolute().parent.parent


def isolated(job: Callable[[], T], cache: Path, timeout: float) -> T:
    """The result of a job that can be pickled, with docc's cache in `cache`.

    Raises TimeoutError, or ChildProcessError with the last line of the job's output.
    """
    with tempfile.TemporaryDirectory() as folder:
        exchange, log = Path(folder, "exchange"), Path(folder, "log")
        exchange.write_bytes(pickle.dumps(job))
        with log.open("wb") as output:
            process = subprocess.Popen(
                [sys.executable, "-m", "benchmarks.isolation", str(exchange)],
                cwd=_ROOT,
                env={**os.environ, "DOCC_TMP": str(cache)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            status = process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise TimeoutError(f"no result after {timeout:g} s") from None
        finally:
            if process.returncode is None:
                # The whole group, or a C++ compiler would run on and disturb the next timing.
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        if status:
            last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
            ending = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            raise ChildProcessError(f"{ending}: {last_line}".rstrip(": "))
        result: T = pickle.loads(exchange.read_bytes())
        return result


if __name__ == "__main__":
    _exchange = Path(sys.argv[1])
    _exchange.write_bytes(pickle.dumps(pickle.loads(_exchange.read_bytes())()))

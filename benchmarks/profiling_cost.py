"""What a profile adds to a call of about 10 ms. The status is 1 if that is 5% or more."""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import docc
from benchmarks import report
from benchmarks.kernels.base import Array
from docc import options
from docc.runtime import profiling

AIM, SECONDS = 0.05, 0.01


def one_sweep(x: Array, y: Array) -> None:
    y[:] = np.sin(x) * np.exp(-x)


def time_steps(u: Array, v: Array, steps: int) -> None:
    for _ in range(steps):
        v[1:-1] = 0.5 * (u[:-2] + u[2:])
        top = v.max()
        u[1:-1] = v[1:-1] / top


def tiny_passes(a: Array, b: Array, passes: int) -> None:
    for k in range(passes):
        for i in range(1, len(a)):
            a[i] = 0.5 * a[i - 1] + k
        for i in range(1, len(b)):
            b[i] = 0.5 * b[i - 1] + a[i]


#: Each kernel, from the easiest to time to the hardest, with its arguments for an amount of work.
KERNELS: dict[Callable[..., None], Callable[[int], tuple[Any, ...]]] = {
    one_sweep: lambda work: (np.linspace(0, 1, 1000 * work), np.zeros(1000 * work)),
    time_steps: lambda work: (np.ones(100_000), np.ones(100_000), 1 + work // 20),
    tiny_passes: lambda work: (np.ones(16), np.ones(16), 100 * work),
}


def _seconds(program: Callable[..., None], arguments: Sequence[Any]) -> float:
    start = time.perf_counter()
    program(*arguments)
    return time.perf_counter() - start


def _calibrated(plain: Callable[..., None], make: Callable[[int], Any]) -> Any:
    work = 200
    for _ in range(4):
        arguments = make(work)
        best = min(_seconds(plain, arguments) for _ in range(5))
        work = max(1, round(work * SECONDS / best))
    return make(work)


def measure(
    function: Callable[..., None], level: int, calls: int, given: dict[str, Any]
) -> tuple[float, float, float]:
    """The seconds of a call, the share that the profile adds, and the seconds for each call that
    the timeline takes to write afterwards. The two take turns, so that noise meets both alike."""
    plain = docc.program(function, enable_swimlane=0, **given)
    profiled = docc.program(function, enable_swimlane=level, **given)
    arguments = _calibrated(plain, KERNELS[function])
    with tempfile.TemporaryDirectory(prefix="docc-benchmarks-") as folder:
        with profiling.saving_in(Path(folder)):
            profiled(*arguments)
            pairs = []
            for number in range(calls):
                turn = 1 if number % 2 else -1
                pairs.append([_seconds(p, arguments) for p in (plain, profiled)[::turn]][::turn])
            start = time.perf_counter()
        writing = (time.perf_counter() - start) / (calls + 1)
    added = statistics.median(on / off for off, on in pairs) - 1
    return statistics.median(off for off, _ in pairs), added, writing


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.profiling_cost", description=__doc__
    )
    add = parser.add_argument
    add("--level", type=int, default=1, choices=options.SWIMLANE_LEVELS, help="0 shows the noise")
    add("--calls", type=int, default=100, help="of each version; default: %(default)s")
    add("--target", default="openmp", help="default: %(default)s")
    chosen = parser.parse_args(arguments)
    if chosen.calls < 1:
        parser.error("--calls must be at least 1")
    try:
        docc.program(target=chosen.target)
    except ValueError as error:
        parser.error(str(error))

    rows, worst = [], 0.0
    for function in KERNELS:
        print(f"measuring {function.__name__}", file=sys.stderr, flush=True)
        call, added, writing = measure(
            function, chosen.level, chosen.calls, {"target": chosen.target}
        )
        worst = max(worst, added)
        milliseconds = [report.number(1e3 * seconds) for seconds in (call, writing)]
        rows.append([function.__name__, milliseconds[0], f"{added:+.1%}", milliseconds[1]])
    head = ["kernel", "call, ms", f"added by level {chosen.level}", "timeline at exit, ms a call"]
    print(report.table(head, rows))
    return int(worst >= AIM)


if __name__ == "__main__":
    sys.exit(main())

"""This machine's limits, measured with NumPy or CuPy alone so that they do not depend on docc."""

import os
import platform
import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.results import Machine

#: The length of each streamed vector, and the side of the matrices, for each benchmark size.
_EXTENTS = {"tiny": (2**18, 200), "full": (2**25, 2000)}


def core_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def measure(size: str) -> Machine:
    length, side = _EXTENTS[size]
    return Machine(_processor(), core_count(), _bandwidth(length), _dgemm_peak(side))


def measure_gpu(size: str) -> Machine:
    import cupy

    def best_seconds(action: Callable[[], object]) -> float:
        return _best_seconds(lambda: (action(), cupy.cuda.runtime.deviceSynchronize()))

    # Enough work that a launch's own time does not count.
    length, side = (2 * extent for extent in _EXTENTS[size])
    x, y = cupy.ones(length), cupy.ones(length)
    bandwidth = 3 * x.nbytes / best_seconds(lambda: cupy.add(x, y, x))
    a = cupy.ones((side, side))
    peak = 2 * side**3 / best_seconds(lambda: a @ a)
    device = cupy.cuda.runtime.getDeviceProperties(0)
    return Machine(device["name"].decode(), device["multiProcessorCount"], bandwidth, peak)


def _processor() -> str:
    description = Path("/proc/cpuinfo")
    for line in description.read_text().splitlines() if description.exists() else ():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def _best_seconds(action: Callable[[], object]) -> float:
    return min(timeit.repeat(action, number=1, repeat=7))


def _bandwidth(length: int) -> float:
    """The better of an update in place and a dot product, each on all cores."""
    x, y = np.ones(length), np.ones(length)
    cores = core_count()
    xs, ys = np.array_split(x, cores), np.array_split(y, cores)
    with ThreadPoolExecutor(cores) as pool:
        update = _best_seconds(lambda: list(pool.map(np.add, xs, ys, xs)))
    return max(3 * x.nbytes / update, 2 * x.nbytes / _best_seconds(lambda: x @ y))


def _dgemm_peak(side: int) -> float:
    a, b, c = (np.ones((side, side)) for _ in range(3))
    return 2 * side**3 / _best_seconds(lambda: np.matmul(a, b, out=c))

"""Measures WAXPBY against its goals: throughput, small calls, start-up and installation.

It needs Numba (`pip install -e '.[dev,peers]'`) and an idle machine. The exit status is 1 if a
goal is missed.
"""

import argparse
import ctypes
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import docc
from docc.runtime import compiler

CHECKOUT = Path(__file__).resolve().parent.parent
LARGE, SMALL = 10_000_000, 8

BY_HAND = """
extern "C" void waxpby(long n, double alpha, const double* __restrict x, double beta,
                       const double* __restrict y, double* __restrict w) {
#pragma omp parallel for simd schedule(static)
  for (long i = 0; i < n; ++i) w[i] = alpha * x[i] + beta * y[i];
}
"""
SCRIPT = """
import numpy as np
import {package}

@{decorator}
def waxpby(alpha, x, beta, y, w):
    w[:] = alpha * x + beta * y

x, y, w = np.arange(8.0), np.ones(8), np.zeros(8)
waxpby(2.0, x, 3.0, y, w)
assert (w == 2 * x + 3).all()
"""
WITH_DOCC = SCRIPT.format(package="docc", decorator="docc.program(target='openmp')")
WITH_NUMBA = SCRIPT.format(package="numba", decorator="numba.njit(parallel=True)")
#: The peak of a process's own memory. `ru_maxrss` would start from that of its parent.
FOOTPRINT = f"""
import os

def peak():
    with open("/proc/self/status") as file:
        return next(int(line.split()[1]) * 1024 for line in file if line.startswith("VmHWM"))

{WITH_DOCC.replace("waxpby(2.0", "threads = set(os.listdir('/proc/self/task')); waxpby(2.0")}
started = len(set(os.listdir("/proc/self/task")) - threads)
x, y, w = (np.ones({LARGE}) for _ in range(3))
before = peak()
waxpby(2.0, x, 3.0, y, w)
print(started, peak() - before)
"""


class Goal(NamedTuple):
    text: str
    value: float
    limit: float

    @property
    def met(self) -> bool:
        return self.value <= self.limit


def waxpby(alpha: float, x: Any, beta: float, y: Any, w: Any) -> None:
    w[:] = alpha * x + beta * y


def waxpby_loop(alpha: float, x: Any, beta: float, y: Any, w: Any) -> None:
    for i in range(len(w)):
        w[i] = alpha * x[i] + beta * y[i]


def interleaved(
    title: str, rivals: Mapping[str, Callable[[], float]], rounds: int, unit: str
) -> dict[str, float]:
    """The median seconds of each rival. They take turns, so that drift hits them all alike."""
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, measure in rivals.items():
            times[name].append(measure())
    print(f"\n{title}: median (least to most) of {rounds} rounds")
    scale = {"ms": 1e3, "ns": 1e9}[unit]
    for name, its in times.items():
        median, least, most = (scale * pick(its) for pick in (statistics.median, min, max))
        print(f"  {name:<28}{median:9.2f} {unit}  ({least:.2f} to {most:.2f})")
    return {name: statistics.median(its) for name, its in times.items()}


def timer(function: Callable[..., None], arrays: Any, calls: int) -> Callable[[], float]:
    """Check a function's result, and give what times it."""
    x, y, w = arrays
    w[:] = np.nan
    function(2.0, x, 3.0, y, w)
    np.testing.assert_allclose(w, 2.0 * x + 3.0 * y, rtol=1e-15)
    names = {"function": function, "x": x, "y": y, "w": w}
    repeated = timeit.Timer("function(2.0, x, 3.0, y, w)", globals=names)

    def measure() -> float:
        time.sleep(0.05)  # The threads of the rival before may still be spinning.
        return min(repeated.repeat(3, calls)) / calls

    return measure


def vectors(size: int) -> list[Any]:
    generator = np.random.default_rng(0)
    return [generator.random(size) for _ in range(3)]


def hand_written(folder: Path) -> Callable[..., None]:
    source, library = folder / "by_hand.cpp", folder / "by_hand.so"
    source.write_text(BY_HAND)
    processor = "-march=native" if os.uname().machine == "x86_64" else "-mcpu=native"
    compiler.build_library(
        source, library, ["-O3", processor, "-fopenmp", "-fvisibility=default"], []
    )
    loop = ctypes.CDLL(str(library)).waxpby
    number, address = ctypes.c_double, ctypes.c_void_p
    loop.argtypes, loop.restype = [ctypes.c_long, number, address, number, address, address], None
    return lambda a, x, b, y, w: loop(len(w), a, x.ctypes.data, b, y.ctypes.data, w.ctypes.data)


def throughput(folder: Path, rounds: int) -> Iterator[Goal]:
    import numba

    arrays = vectors(LARGE)
    rivals = {
        "docc": timer(docc.program(waxpby), arrays, 1),
        "hand-written OpenMP SIMD": timer(hand_written(folder), arrays, 1),
        "Numba parallel": timer(numba.njit(parallel=True)(waxpby), arrays, 1),
        "NumPy": timer(waxpby, arrays, 1),
    }
    t = interleaved(f"{LARGE:,} doubles", rivals, 4 * rounds, "ms")
    yield Goal("large: docc / hand-written", t["docc"] / t["hand-written OpenMP SIMD"], 1.1)
    yield Goal("large: docc / Numba parallel", t["docc"] / t["Numba parallel"], 1.0)


def small_calls(rounds: int) -> Iterator[Goal]:
    import numba

    functions = {
        "docc": docc.program(waxpby),
        "numba.njit": numba.njit(waxpby),
        "numba.njit, as a loop": numba.njit(waxpby_loop),
        "NumPy": waxpby,
    }
    arrays = vectors(SMALL)
    rivals = {name: timer(function, arrays, 10_000) for name, function in functions.items()}
    t = interleaved(f"{SMALL} doubles", rivals, 4 * rounds, "ns")
    yield Goal("small: docc / numba.njit", t["docc"] / t["numba.njit"], 0.7)


def run_script(folder: Path, text: str, python: str = sys.executable, **variables: str) -> str:
    script = folder / "script.py"
    script.write_text(text)
    environment = {**os.environ, **variables}
    return subprocess.check_output([python, script], cwd=folder, env=environment, text=True)


def footprint(folder: Path) -> Iterator[Goal]:
    started, grown = map(int, run_script(folder, FOOTPRINT).split())
    yield Goal("large: growth of peak memory / size of w", grown / (8 * LARGE), 0.05)
    yield Goal("small: threads started", started, 0)


def start_up(folder: Path, rounds: int) -> Iterator[Goal]:
    def seconds(text: str, empty_cache: bool = False) -> float:
        cache = tempfile.mkdtemp(dir=folder) if empty_cache else os.environ["DOCC_TMP"]
        start = time.perf_counter()
        run_script(folder, text, DOCC_TMP=cache)
        return time.perf_counter() - start

    seconds(WITH_DOCC)
    rivals = {
        "import numpy": partial(seconds, "import numpy"),
        "docc, warm cache": partial(seconds, WITH_DOCC),
        "docc, empty cache": partial(seconds, WITH_DOCC, empty_cache=True),
        "Numba parallel": partial(seconds, WITH_NUMBA),
    }
    t = interleaved("A fresh process, to the end of the first call", rivals, rounds, "ms")
    yield Goal("cold start: docc / Numba parallel", t["docc, empty cache"] / t["Numba parallel"], 1)
    yield Goal("warm start: ms over NumPy", 1e3 * (t["docc, warm cache"] - t["import numpy"]), 100)


def installation(folder: Path) -> Iterator[Goal]:
    """Both routes install the last commit, each into a new virtual environment."""

    def run(*words: str | Path) -> None:
        subprocess.run(words, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    os.environ.pop("PYTHONPATH", None)
    run("git", "clone", "--quiet", CHECKOUT, "clone")
    run(sys.executable, "-m", "build", "--outdir", "wheels", "clone")
    routes = {"wheel": str(next(folder.glob("wheels/*.whl"))), "git": f"git+{CHECKOUT.as_uri()}"}
    for route, requirement in routes.items():
        python = str(folder / route / "bin" / "python")
        script = f"{WITH_DOCC}assert docc.__file__.startswith({str(folder / route)!r})"
        status = 0
        try:
            run(sys.executable, "-m", "venv", route)
            run(python, "-m", "pip", "install", "--quiet", requirement)
            run_script(folder, script, python, DOCC_TMP=str(folder / f"{route}-cache"))
        except subprocess.CalledProcessError as error:
            status = abs(error.returncode)
        yield Goal(f"install by {route} and run: exit status", status, 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skip-install", action="store_true", help="build and install nothing")
    parser.add_argument("--rounds", type=int, default=7, help="how often each process is timed")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        os.environ["DOCC_TMP"] = str(folder / "cache")
        goals = [
            *throughput(folder, options.rounds),
            *small_calls(options.rounds),
            *footprint(folder),
            *start_up(folder, options.rounds),
            *(() if options.skip_install else installation(folder)),
        ]
    print("\nGoals")
    for goal in goals:
        verdict = "met" if goal.met else "MISSED"
        print(f"  {goal.text:<44}{goal.value:8.3f}  at most {goal.limit:<6g}{verdict}")
    return int(not all(goal.met for goal in goals))


if __name__ == "__main__":
    sys.exit(main())

"""How docc's time and memory grow when a kernel is given ten times the work."""

import argparse
import copy
import math
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import partial
from pathlib import Path

import numpy as np

import docc
from benchmarks import measuring, report
from benchmarks.isolation import isolated
from benchmarks.kernels import KERNELS
from benchmarks.kernels.base import SIZES, Kernel, Problem
from benchmarks.systems import Function

FACTOR = 10
_CALLS, _ROUNDS = 3, 5
_TIMEOUT = 300.0


@dataclass(frozen=True)
class Cost:
    flops: int
    seconds: float
    peak_bytes: int


def _problem(kernel: Kernel, size: str, stretch: float) -> Problem:
    first, *others = kernel.extents[size]
    return kernel.maker(np.random.default_rng(0), round(first * stretch), *others)


def _seconds(program: Function, problem: Problem) -> float:
    fresh = partial(copy.deepcopy, problem.arguments)
    return min(measuring.timed_call(program, fresh())[1] for _ in range(_CALLS))


def _cost(program: Function, problem: Problem, seconds: Sequence[float]) -> Cost:
    held = sum(x.nbytes for x in problem.arguments if isinstance(x, np.ndarray))
    growth = measuring.observed_call(program, copy.deepcopy(problem.arguments))[2]
    return Cost(problem.flops, min(seconds), held + (growth or 0))


def measure(name: str, size: str) -> tuple[Cost, Cost]:
    """At the given size, and with the first extent stretched to about ten times the operations."""
    kernel = KERNELS[name]
    usual = _problem(kernel, size, 1)
    degree = max(round(math.log2(usual.flops / _problem(kernel, size, 0.5).flops)), 1)
    program = docc.program(kernel.function)
    large = _problem(kernel, size, FACTOR ** (1 / degree))
    # In turns, so that a slow spell of the machine falls on both.
    rounds = [(_seconds(program, usual), _seconds(program, large)) for _ in range(_ROUNDS)]
    of_usual, of_large = zip(*rounds, strict=True)
    return _cost(program, usual, of_usual), _cost(program, large, of_large)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.growth", description=__doc__)
    parser.add_argument("kernels", nargs="*", metavar="kernel", help="default: all")
    parser.add_argument("--size", choices=SIZES, default="full", help="default: %(default)s")
    chosen = parser.parse_args(arguments)
    if unknown := [name for name in chosen.kernels if name not in KERNELS]:
        parser.error(f"no such kernel: {', '.join(unknown)}")
    rows = []
    with tempfile.TemporaryDirectory(prefix="docc-benchmarks-") as cache:
        for name in chosen.kernels or KERNELS:
            print(f"measuring {name}", file=sys.stderr, flush=True)
            usual, large = isolated(partial(measure, name, chosen.size), Path(cache), _TIMEOUT)
            ratios = (a / b for a, b in zip(astuple(large), astuple(usual), strict=True))
            rows.append([name, report.number(1e3 * usual.seconds), *map(report.number, ratios)])
    print(report.table(["kernel", "usual, ms", "x operations", "x time", "x memory"], rows))
    return 0


if __name__ == "__main__":
    from benchmarks import growth  # A job must be found under its module's name.

    sys.exit(growth.main())

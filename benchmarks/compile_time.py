"""Cold compile time of generated programs, to show how it grows with their length."""

import argparse
import random
import runpy
import sys
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

import docc
from benchmarks import measuring, report
from benchmarks.isolation import isolated
from docc import targets
from docc.tools.comparison import Outcome, outcome_differences

# Each statement reads the result of the one before, so none is dead, and keeps values in [0, 1].
_ELEMENTWISE = (
    "{new} = {c} * {last} + (1.0 - {c}) * {other}",
    "{new} = np.sqrt({last} * {other} + {c}) / 2.0",
    "{new} = 0.5 * ({last} + np.maximum({other}, {c}))",
)
_LOOP = (
    "for i in range(1, len(a)):\n        {last}[i] = {c} * {last}[i] + (1.0 - {c}) * {other}[i - 1]"
)
_STENCIL = "{last}[1:-1] = 0.5 * {last}[1:-1] + {c} / 4.0 * ({other}[:-2] + {other}[2:])"
_REDUCTION = "{new} = {last} / (1.0 + {c} * np.sum({other} ** 2) / len(a))"
SHAPES = {
    "elementwise": _ELEMENTWISE,
    "mixed": (*_ELEMENTWISE, _STENCIL, _REDUCTION, _LOOP),
}


def generate(shape: str, statements: int) -> str:
    """The source of `generated(a, b)`, whose body has so many statements before its `return`."""
    chooser = random.Random(0)
    names = ["a", "b"]
    lines = ["import numpy as np", "def generated(a, b):"]
    for number in range(statements):
        form = SHAPES[shape][number % len(SHAPES[shape])]
        other, constant = chooser.choice(names[-5:-1]), chooser.randrange(100, 900) / 1000
        lines.append(
            "    " + form.format(new=f"t{number}", last=names[-1], other=other, c=constant)
        )
        if "{new}" in form:
            names.append(f"t{number}")
    return "\n".join([*lines, f"    return {names[-1]}\n"])


def first_call_seconds(source: Path, target: str) -> float:
    function = runpy.run_path(str(source))["generated"]
    arguments = [np.random.default_rng(seed).random(100) for seed in (0, 1)]
    wanted = Outcome.of(function, [array.copy() for array in arguments])
    start = time.perf_counter()
    found = Outcome.of(docc.program(function, target=target), arguments)
    seconds = time.perf_counter() - start
    if problem := next(outcome_differences(wanted, found), None):
        raise AssertionError(" ".join(problem.split()))
    return seconds


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compile_time", description=__doc__)
    add = parser.add_argument
    add("statements", nargs="*", type=int, default=[50, 500], help="default: 50 500")
    add("--target", default="openmp", help="default: %(default)s")
    add("--timeout", type=float, default=300, metavar="SECONDS", help="per program; default: 300")
    options = parser.parse_args(arguments)
    if min(options.statements) < 1:
        parser.error("a program needs at least one statement")
    try:
        targets.find(options.target)
    except ValueError as error:
        parser.error(str(error))

    # By its importable name, as another process cannot unpickle a function of `__main__`.
    from benchmarks.compile_time import first_call_seconds as job

    rows, status = [], 0
    with tempfile.TemporaryDirectory(prefix="docc-benchmarks-") as name:
        folder = Path(name)
        isolated(partial(measuring.prepare_docc, options.target), folder, 300)
        for shape in SHAPES:
            for count in dict.fromkeys(options.statements):
                print(f"compiling {count} {shape} statements", file=sys.stderr, flush=True)
                source = folder / f"{shape}_{count}.py"
                source.write_text(generate(shape, count))
                try:
                    seconds = isolated(
                        partial(job, source, options.target), folder, options.timeout
                    )
                    figures = [report.number(seconds), report.number(1e3 * seconds / count)]
                except (TimeoutError, ChildProcessError) as error:
                    print(error, file=sys.stderr)
                    figures, status = ["-", "-"], 1
                rows.append([shape, str(count), *figures])
    print(report.table(["program", "statements", "compile time, s", "ms per statement"], rows))
    return status


if __name__ == "__main__":
    sys.exit(main())

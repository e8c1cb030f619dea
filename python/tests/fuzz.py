"""Run random programs compiled against CPython. The exit status is 0 when all agree."""

import argparse
import gc
import multiprocessing
import os
import random
import sys
import tempfile
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import hypothesis
import numpy as np
from hypothesis import strategies as st

import docc
from support.agreement import define
from support.fuzzing.oracle import problem_of, suitable_program
from support.fuzzing.programs import Argument, Call, Program
from support.fuzzing.reduction import reduced

SECONDS_PER_PROGRAM = 300
#: Needs isl, and the library's most common composites.
WARM_UP = """
def f(x):
    for i in range(1, len(x)):
        x[i] = x[i - 1] + np.outer(x[0], x[0]).max() + max(i, np.argmax(x))
    return x[x > 0], x @ x
"""


def judged_apart(program, target):
    """`problem_of`, in a process that may crash or hang."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sender.send(problem_of(program, target))
    )
    child.start()
    sender.close()
    try:
        if receiver.poll(SECONDS_PER_PROGRAM):
            return receiver.recv()
        child.kill()
        return f"crashed: no answer in {SECONDS_PER_PROGRAM} s", None
    except EOFError:
        child.join()
        return f"crashed: exit status {child.exitcode}", None
    finally:
        child.join()


def examined(given, options):
    """A saved program, or the one that a random stream gives, and its problem."""
    program = given if isinstance(given, Program) else suitable_program(given)
    problem = judged_apart(program, options.target)
    if not problem:
        return program, None
    text, call = problem
    program = program._replace(calls=(call,)) if call else program

    def still_fails(candidate):
        found = judged_apart(candidate, options.target)
        return found is not None and found[0].split()[:2] == text.split()[:2]

    return reduced(program, still_fails) if options.reduce else program, text


def report(program, text, options):
    print(f"\n{text}\n{program.source}{program._replace(source='...')}\n", flush=True)
    if options.save:
        options.save.mkdir(parents=True, exist_ok=True)
        path = options.save / f"{options.seed}-{len(list(options.save.iterdir()))}.txt"
        path.write_text(repr(program))
        print(f"saved as {path}", flush=True)


def random_streams(count, seed):
    """Hypothesis would spend most compilations on near copies of one program, and on shrinking,
    if it made each choice. So it draws a stream for each program, and `reduction.py` shrinks."""
    streams = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=count + 1,
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(st.binary(min_size=16, max_size=16))
    def draw(entropy):
        streams.append(random.Random(entropy))

    draw()
    return streams[1:]  # The first is the same for every seed.


def run(options):
    names = {kind.__name__: kind for kind in (Argument, Call, Program)}
    saved = [eval(path.read_text(), names) for path in options.replay]
    work = saved or random_streams(options.programs, options.seed)
    # Loads the compiler once, for all the processes that are forked. It starts no threads.
    docc.program(target=options.target)(define(WARM_UP)).compile(np.ones((3, 3)))
    gc.freeze()  # A collection in a child would copy every page that it shares.
    counts = Counter()
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("fork")) as workers:
        for program, text in workers.map(partial(examined, options=options), work):
            counts[text.partition(":")[0] if text else "agreed"] += 1
            if text:
                report(program, text, options)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--target", default="openmp")
    parser.add_argument("--jobs", type=int, default=1, help="how many programs to judge at once")
    parser.add_argument("--reduce", action="store_true", help="shrink each failing program")
    parser.add_argument("--save", type=Path, help="a folder for the failing programs")
    parser.add_argument("--replay", type=Path, nargs="+", default=[], help="run saved programs")
    options = parser.parse_args()
    if min(options.programs, options.jobs) < 1:
        parser.error("--programs and --jobs must be positive")
    os.environ.setdefault("OMP_NUM_THREADS", "3")
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    warnings.simplefilter("ignore", docc.DoccPerformanceWarning)
    with tempfile.TemporaryDirectory() as os.environ["DOCC_TMP"]:
        counts = run(options)
    totals = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
    print(f"{counts.total()} programs on {options.target}, seed {options.seed}: {totals}")
    return counts["agreed"] != counts.total()


if __name__ == "__main__":
    sys.exit(main())

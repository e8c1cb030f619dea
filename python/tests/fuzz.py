"""Run random programs compiled against CPython. The exit status is 0 when all agree."""

import argparse
import multiprocessing
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

import hypothesis

import docc
from support.agreement import define
from support.fuzzing.oracle import problem_of, suitable_calls
from support.fuzzing.programs import Argument, Call, Program, programs
from support.fuzzing.reduction import reduced

SECONDS_PER_PROGRAM = 300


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


def report(program, problem, options):
    text, call = problem
    program = program._replace(calls=(call,)) if call else program
    if options.reduce:

        def still_fails(candidate):
            found = judged_apart(candidate, options.target)
            return found is not None and found[0].split()[:2] == text.split()[:2]

        program = reduced(program, still_fails)
    print(f"\n{text}\n{program.source}{program._replace(source='...')}\n", flush=True)
    if options.save:
        options.save.mkdir(parents=True, exist_ok=True)
        path = options.save / f"{options.seed}-{len(list(options.save.iterdir()))}.txt"
        path.write_text(repr(program))
        print(f"saved as {path}", flush=True)


def run(options):
    counts = Counter()

    def judge(program):
        problem = judged_apart(program, options.target)
        counts[problem[0].partition(":")[0] if problem else "agreed"] += 1
        if problem:
            report(program, problem, options)

    @hypothesis.seed(options.seed)
    @hypothesis.settings(
        max_examples=options.programs,
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(programs())
    def sweep(program):
        program = program._replace(calls=suitable_calls(program))
        hypothesis.assume(len(program.calls) > 1)
        judge(program)

    # Loads the compiler once, for all the processes that are forked. It starts no threads.
    docc.program(target=options.target)(define("def f(x): return x + 1")).compile(1)
    for path in options.replay:
        judge(eval(path.read_text(), {c.__name__: c for c in (Argument, Call, Program)}))
    if not options.replay:
        sweep()
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--target", default="openmp")
    parser.add_argument("--reduce", action="store_true", help="shrink each failing program")
    parser.add_argument("--save", type=Path, help="a folder for the failing programs")
    parser.add_argument("--replay", type=Path, nargs="+", default=[], help="run saved programs")
    options = parser.parse_args()
    os.environ.setdefault("OMP_NUM_THREADS", "3")
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    with tempfile.TemporaryDirectory() as os.environ["DOCC_TMP"]:
        counts = run(options)
    totals = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
    print(f"{counts.total()} programs on {options.target}, seed {options.seed}: {totals}")
    return counts["agreed"] != counts.total()


if __name__ == "__main__":
    sys.exit(main())

"""Every function of `support/cases`, compiled against CPython."""

import sys

import numpy as np
import pytest

import docc
from docc.tools.comparison import Outcome, outcome_differences
from support import cases

CASES = cases.all_cases()
TARGETS = ["openmp", *(pytest.param(t, marks=pytest.mark.slow) for t in ("sequential", "none"))]


def files_run_by(function, arguments):
    files, tracer = set(), sys.gettrace()
    sys.settrace(lambda frame, event, argument: files.add(frame.f_code.co_filename))
    try:
        Outcome.of(function, arguments)
    finally:
        sys.settrace(tracer)
    return files


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", CASES)
def test_case(name, target):
    function = CASES[name]
    program = docc.program(target=target, debug=cases.asserts(function) or None)(function)

    def arguments(seed):
        return function.make_args(np.random.default_rng(seed))

    for seed in (0, 1):
        wanted, found = (Outcome.of(f, arguments(seed)) for f in (function, program))
        if isinstance(found.error, docc.CompileError):
            raise found.error
        assert list(outcome_differences(wanted, found)) == []
    assert function.__code__.co_filename not in files_run_by(program, arguments(0))
    assert isinstance(program.last_sdfg, docc.sdfg.StructuredSDFG)


def test_the_trace_sees_a_python_body_that_runs():
    function = CASES["control.zero_trip_loop"]
    assert function.__code__.co_filename in files_run_by(function, (np.zeros(0), 0))

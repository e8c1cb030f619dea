"""A golden owes nothing to the code under test, and a case nothing to those before it."""

import os
from pathlib import Path

import pytest

from support.case_runs import case

slow = pytest.mark.slow
STATEFUL = """
import numpy as np
TOTAL, RNG = np.zeros(40, np.float32), np.random.default_rng()

def accumulate(x, y):
    TOTAL[:] += x + y
    return TOTAL

def wrongly(x, y):
    TOTAL[:] += x - y
    return TOTAL

def from_zero(x, y):
    assert not TOTAL.any()
    return accumulate(x, y)

def unstored(x, y):
    return x + y

def noisy(x, y):
    return x + RNG.random(40) + np.random.rand(40)
"""


@pytest.mark.parametrize("command", ["kernel", pytest.param("capi", marks=slow)])
def test_global_arrays_are_outputs_and_start_afresh(runs, command):
    Path("mine.py").write_text(STATEFUL)
    goldens = "wrongly", "accumulate", "unstored", "from_zero"
    runs.write(*(case(g, op_name="mine:accumulate", golden_api=f"mine:{g}") for g in goldens))
    rows = runs.run("--warmup", 2, "--run", 2, command=command, status=1)
    assert [row["status"] for row in rows.values()] == ["FAIL", "PASS", "FAIL", "PASS"]
    assert rows["wrongly"]["detail"].startswith("result[0] is ")
    assert rows["unstored"]["detail"].startswith("the golden leaves global TOTAL unchanged")


@slow
def test_the_golden_draws_the_same_random_numbers(runs):
    Path("mine.py").write_text(STATEFUL)
    runs.write(case("noisy", op_name="mine:noisy"))
    assert runs.statuses("--run", 2) == {"noisy": "PASS"}


def test_a_program_that_the_golden_calls_runs_as_python(runs, monkeypatch):
    Path("mine.py").write_text(
        "import docc\n"
        "helper = docc.program(lambda x, y: x + y)\n"
        "def outer(x, y): return helper(x, y)\n"
    )
    runs.write(case("own", op_name="mine:outer"), case("other", golden_api="mine:outer"))
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert {*runs.statuses("--no-prof", "--target", "cuda").values()} == {"PREPARED"}


@slow
def test_a_device_s_fault_ends_its_process(runs):
    Path("mine.py").write_text(
        "import os, docc\n"
        "def fault(x, y): raise docc.DeviceError(os.getpid())\n"
        "def error(x, y): raise docc.CompileError(str(os.getpid()))\n"
    )
    goldens = "error", "fault", "error"
    runs.write(*(case(f"c{n}", golden_api=f"mine:{g}") for n, g in enumerate(goldens)))
    first, second, third = (int(row["detail"]) for row in runs.run(status=1).values())
    assert first == second != third


@slow
def test_building_the_checked_version_is_not_the_case_s_time(runs, own_cache, monkeypatch):
    Path("mine.py").write_text("def head(x, out, n):\n    out[:n] = x[:n]\n")
    Path("slowly").write_text('#!/bin/sh\ncase "$*" in *head_sdfg*) sleep 3; esac\nexec g++ "$@"\n')
    os.chmod("slowly", 0o755)
    monkeypatch.setenv("CXX", os.path.abspath("slowly"))
    runs.write(case("checked", op_name="mine:head", attributes="{'n': 99}"))
    row = runs.run("--proc-timeout", 2)["checked"]
    assert float(row["compile_s"]) > 3 and float(row["median_us"]) < 1e6
    assert (own_cache.entries()[0] / "checked").is_dir()

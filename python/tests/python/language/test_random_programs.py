"""Seeded runs of `python/tests/fuzz.py`, which takes any number of programs, seed and target."""

import subprocess
import sys
from pathlib import Path

import pytest

from support.agreement import TARGETS

COMMAND = [sys.executable, str(Path(__file__).parents[2] / "fuzz.py")]


def all_agree(programs, seed, target, jobs=1):
    options = [f"--programs={programs}", f"--seed={seed}", f"--target={target}", f"--jobs={jobs}"]
    run = subprocess.run(COMMAND + options, capture_output=True, text=True, check=False)
    assert run.stdout.endswith(f": {programs} agreed\n"), run.stdout + run.stderr


def test_a_few_programs_agree():
    all_agree(8, 0, "openmp", jobs=2)


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
def test_many_programs_agree(target):
    all_agree(150, 1 + TARGETS.index(target), target)

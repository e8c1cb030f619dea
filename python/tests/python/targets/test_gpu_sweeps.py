"""The conformance cases, the benchmark kernels and random programs, on the GPU targets."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import docc
from benchmarks.kernels import KERNELS
from support.agreement import agrees_on
from support.cases import all_cases, asserts
from support.devices import EVERYWHERE, opened

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::docc.DoccPerformanceWarning")]
CASES = all_cases()
#: The kernels whose main loop is a recurrence. All others must leave no heavy work on the host.
RECURRENCES = {"poisson_sor", "cholesky", "pivoted_lu", "edit_distance", "knapsack"}


@pytest.mark.parametrize("where", EVERYWHERE)
@pytest.mark.parametrize("name", CASES)
def test_case(name, where):
    function = CASES[name]
    for seed in (0, 1):
        agrees_on(
            function,
            lambda seed=seed: function.make_args(np.random.default_rng(seed)),
            debug=asserts(function) or None,
            **opened(where),
        )


@pytest.mark.parametrize("where", EVERYWHERE)
@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_agrees_with_numpy(name, where, recwarn):
    kernel = KERNELS[name]
    size = "tiny" if where[1] == "sim" else "full"
    program, wanted = agrees_on(
        kernel.function, lambda: kernel.problem(size).arguments, **opened(where)
    )
    assert wanted.error is None
    warned = any(found.category is docc.DoccPerformanceWarning for found in recwarn)
    assert warned == (name in RECURRENCES)
    assert warned or program.last_run.launches


@pytest.mark.parametrize(("target", "seed"), [("cuda", 4), ("rocm", 5)])
def test_random_programs_agree(target, seed):
    command = [sys.executable, str(Path(__file__).parents[2] / "fuzz.py"), f"--target={target}"]
    command += ["--programs=15", f"--seed={seed}"]
    environment = {**os.environ, "DOCC_PLATFORM": "sim"}
    run = subprocess.run(command, capture_output=True, text=True, check=False, env=environment)
    assert run.stdout.endswith(": 15 agreed\n"), run.stdout + run.stderr

"""The conformance cases on the simulated NPUs, wherever each part of them runs."""

import numpy as np
import pytest

from support.agreement import agrees_on
from support.cases import all_cases, asserts

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::docc.DoccPerformanceWarning")]
CASES = all_cases()


@pytest.mark.parametrize("platform", ["a2a3sim", "a5sim"])
@pytest.mark.parametrize("name", CASES)
def test_case(name, platform):
    function = CASES[name]
    for seed in (0, 1):
        agrees_on(
            function,
            lambda seed=seed: function.make_args(np.random.default_rng(seed)),
            debug=asserts(function) or None,
            target="ascend",
            platform=platform,
        )

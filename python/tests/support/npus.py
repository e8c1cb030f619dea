"""Running C++ test cases on the simulated NPUs."""

import pytest

from support.devices import built_cases

#: Both run the same library, so the second can wait for the long suite.
SIMULATORS = ["a2a3sim", pytest.param("a5sim", marks=pytest.mark.slow)]


def npu_cases(file, platform="a2a3sim"):
    return built_cases(f"npu_{file}.cpp", "ascend", platform)

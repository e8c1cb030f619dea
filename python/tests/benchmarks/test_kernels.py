import itertools
from collections import Counter

import numpy as np
import pytest

from benchmarks.kernels import KERNELS
from docc.tools.comparison import Outcome, differences
from support.agreement import TARGETS, agrees_on

MARKED_TARGETS = [
    pytest.param(target, marks=() if target == "openmp" else pytest.mark.slow) for target in TARGETS
]


@pytest.mark.parametrize("target", MARKED_TARGETS)
@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_agrees_with_numpy(name, target):
    kernel = KERNELS[name]
    _, wanted = agrees_on(kernel.function, lambda: kernel.problem("tiny").arguments, target=target)
    assert wanted.error is None


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_leaves_something_to_compare(name):
    kernel = KERNELS[name]
    outcome = Outcome.of(kernel.function, kernel.problem("tiny").arguments)
    changed = list(differences(kernel.problem("tiny").arguments, outcome.arguments))
    assert changed or outcome.result is not None
    assert not (kernel.pure and changed)


def test_half_of_the_kernels_are_in_each_style():
    styles = Counter(kernel.style for kernel in KERNELS.values())
    assert styles["array"] == styles["loops"] >= 15


def resized(arguments, place, axis, change):
    array = arguments[place]
    longer = np.concatenate([array, array.max(axis, keepdims=True)], axis)
    changed = longer.take(range(array.shape[axis] + change), axis)
    return *arguments[:place], changed, *arguments[place + 1 :]


@pytest.mark.slow
@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_agrees_with_numpy_when_one_extent_is_off(name):
    kernel = KERNELS[name]
    for place, argument in enumerate(kernel.problem("tiny").arguments):
        for axis, change in itertools.product(range(np.ndim(argument)), (-1, 1)):
            agrees_on(
                kernel.function,
                lambda how=(place, axis, change): resized(kernel.problem("tiny").arguments, *how),
            )

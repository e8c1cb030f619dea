"""`itertools` and `functools`."""

import functools
import itertools

import numpy as np

from support.agreement import agrees, raises_alike


def test_a_product_reads_its_iterables_first():
    def f(x):
        for place, value in itertools.product(range(len(x)), x):
            x[place] += value
        return list(itertools.combinations(x, 3))

    agrees(f, np.arange(4.0))


def test_reducing_nothing_raises():
    def f(x):
        return functools.reduce(max, x[x > 9])

    raises_alike(TypeError, f, np.arange(4.0))

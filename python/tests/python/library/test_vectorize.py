"""`np.vectorize`."""

import numpy as np
import pytest

import docc
from support.agreement import agrees_at_sizes


@np.vectorize
def tent(x, height=2):
    return height * x if x < 0.5 else height * (1 - x)


def test_a_decorated_helper():
    def f(x):
        return tent(x), tent(x[:, None], np.arange(2)), tent(0.25)

    agrees_at_sizes(f, [(np.linspace(0, 1, n),) for n in (5, 0)])


def test_a_dtype_that_depends_on_the_data_is_refused():
    """NumPy would truncate every result if the first element were negative."""
    with pytest.raises(docc.CompileError, match="otypes"):
        docc.program(lambda x: np.vectorize(lambda v: v if v > 0 else 0)(x)).to_sdfg(np.ones(3))

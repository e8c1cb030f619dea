"""Where releases of NumPy differ, docc follows the one that is installed."""

import numpy as np


def numpy_is_at_least(major: int, minor: int) -> bool:
    version = np.lib.NumpyVersion(np.__version__)
    return (version.major, version.minor) >= (major, minor)

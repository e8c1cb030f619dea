"""Random inputs for a case."""

import math
import zlib
from typing import Any

import numpy as np

from docc.tools.cases.cells import Range, Shape
from docc.tools.comparison import Array

DISTRIBUTIONS = ("uniform", "normal")
DEFAULT_RANGE = (-2, 2)


def generator(seed: int, name: str) -> np.random.Generator:
    """A case gets the same data whichever others run, and in whichever process."""
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def random_array(
    rng: np.random.Generator, shape: Shape, dtype: Any, limits: Range | None, distribution: str
) -> Array:
    dtype, (low, high, *forced) = np.dtype(dtype), limits or DEFAULT_RANGE
    array = np.empty(shape, dtype)

    def reals() -> Array:
        if distribution == "uniform":
            share = rng.random(shape)
        else:  # The range is three standard deviations each way.
            share = np.clip(rng.normal(0.5, 1 / 6, shape), 0, 1)
        return np.asarray(np.clip(low * (1 - share) + high * share, float(low), float(high)))

    if dtype.kind in "fc":
        array.real = reals()
        if dtype.kind == "c":
            array.imag = reals()
    else:
        whole = np.dtype("uint8") if dtype.kind == "b" else dtype
        low = max(math.ceil(low), np.iinfo(whole).min)
        high = min(math.floor(high), 1 if dtype.kind == "b" else np.iinfo(whole).max)
        if distribution == "uniform":
            array[...] = rng.integers(low, high, shape, whole, endpoint=True)
        else:
            with np.errstate(invalid="ignore"):  # The largest 64-bit ints round up as floats.
                array[...] = np.clip(np.rint(reals()).astype(whole), low, high)
    if forced := forced[: array.size]:
        places = rng.choice(array.size, len(forced), replace=False)
        array.flat[places] = np.array(forced, dtype)
    return array

"""The values that the sample calls of the library's entries are written in."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Point:
    x: float
    y: float


def sample_values():
    rng = np.random.default_rng(7)
    square = rng.standard_normal((4, 4))
    return {
        "x": rng.standard_normal(5),
        "y": rng.random(5) + 0.5,
        "m": rng.standard_normal((4, 5)),
        "t": rng.standard_normal((3, 4, 5)),
        "spd": square @ square.T + 4 * np.eye(4),
        "holes": np.array([[1.0, np.nan, 3.0], [np.nan, -2.0, 0.5], [4.0, 4.0, -7.0]]),
        "f": rng.random(5, dtype=np.float32),
        "z": rng.standard_normal(5) + 1j * rng.standard_normal(5),
        "k": np.array([3, -2, 0, 4, 3]),
        "j": np.array([1, 4, 2, 1, 3], dtype=np.int32),
        "p": np.array([True, False, True, True, False]),
        "n": 3,
        "s": 1.5,
        "rng": np.random.default_rng(11),
    }

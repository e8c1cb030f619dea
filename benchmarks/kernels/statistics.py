"""Statistics of tables, with one sample in each row."""

import numpy as np

from benchmarks.kernels.base import Array, Problem, Random, inputs_of


def correlation(samples: Array) -> Array:
    """Pearson's coefficient between every two columns."""
    scores = (samples - samples.mean(axis=0)) / samples.std(axis=0)
    return scores.T @ scores / len(samples)


@inputs_of(correlation, "array", tiny=(13, 5), full=(40_000, 100), pure=True)
def _correlation(random: Random, n: int, columns: int) -> Problem:
    samples = random.standard_normal((n, columns)) + random.standard_normal((n, 1))
    return Problem((samples,), samples.nbytes + 8 * columns**2, samples.size * (columns + 6))


def running_moments(samples: Array) -> tuple[Array, Array]:
    """The mean and variance of each column in one pass, by Welford's update."""
    n, columns = samples.shape
    mean = np.zeros(columns)
    squares = np.zeros(columns)
    for i in range(n):
        for j in range(columns):
            step = samples[i, j] - mean[j]
            mean[j] += step / (i + 1)
            squares[j] += step * (samples[i, j] - mean[j])
    return mean, squares / (n - 1)


@inputs_of(running_moments, "loops", tiny=(13, 5), full=(8000, 250))
def _running_moments(random: Random, n: int, columns: int) -> Problem:
    samples = random.random((n, columns))
    return Problem((samples,), samples.nbytes + 16 * columns, 6 * samples.size)

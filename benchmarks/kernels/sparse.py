"""Sparse products, and conjugate gradients."""

import numpy as np

from benchmarks.kernels.base import Array, Problem, Random, inputs_of


def conjugate_gradient(values: Array, columns: Array, b: Array, steps: int) -> Array:
    """Solves with a matrix that stores the same number of entries in each row (ELLPACK)."""
    x = np.zeros_like(b)
    residual = direction = b
    error = residual @ residual
    for _ in range(steps):
        image = np.sum(values * direction[columns], axis=1)
        length = error / (direction @ image)
        x = x + length * direction
        residual = residual - length * image
        previous, error = error, residual @ residual
        direction = residual + error / previous * direction
    return x


@inputs_of(conjugate_gradient, "array", tiny=(5, 3), full=(400, 15), pure=True)
def _conjugate_gradient(random: Random, side: int, steps: int) -> Problem:
    n = side**2
    columns = (np.arange(n)[:, None] + np.array([-side, -1, 0, 1, side])) % n
    values = np.tile([-1.0, -1.0, 4.1, -1.0, -1.0], (n, 1))
    return Problem((values, columns, random.random(n), steps), 96 * n, 19 * n * steps)


def csr_product(starts: Array, columns: Array, values: Array, x: Array) -> Array:
    """A matrix in compressed sparse rows, times a vector."""
    y = np.zeros(len(starts) - 1)
    for row in range(len(y)):
        for entry in range(starts[row], starts[row + 1]):
            y[row] += values[entry] * x[columns[entry]]
    return y


@inputs_of(csr_product, "loops", tiny=(13, 3), full=(100_000, 30))
def _csr_product(random: Random, n: int, per_row: int) -> Problem:
    starts = np.concatenate([[0], np.cumsum(random.integers(2 * per_row + 1, size=n))])
    entries = int(starts[-1])
    columns = random.integers(n, size=entries, dtype=np.int32)
    arguments = starts, columns, random.random(entries), random.random(n)
    return Problem(arguments, 12 * entries + 24 * n, 2 * entries)

"""Masks, and writes to places that the data chooses."""

import numpy as np

from benchmarks.kernels.base import Array, Problem, Random, inputs_of


def sigma_clip(x: Array, limit: float, rounds: int) -> tuple[float, float]:
    """The mean and deviation of a sample, leaving out its outliers."""
    centre, spread = x.mean(), x.std()
    for _ in range(rounds):
        kept = x[np.abs(x - centre) < limit * spread]
        centre, spread = kept.mean(), kept.std()
    return centre, spread


@inputs_of(sigma_clip, "array", tiny=(41, 2), full=(2_000_000, 4))
def _sigma_clip(random: Random, n: int, rounds: int) -> Problem:
    return Problem((10.0 + random.standard_t(3, n), 2.0, rounds), 8 * n, (4 + 7 * rounds) * n)


def k_means(points: Array, centres: Array, steps: int) -> Array:
    """Lloyd's algorithm. Moves the centres, and returns the number of points around each."""
    counts = np.zeros(len(centres), dtype=np.int64)
    for _ in range(steps):
        distances = np.sum((points[:, None, :] - centres[None, :, :]) ** 2, axis=2)
        nearest = np.argmin(distances, axis=1)
        counts = np.bincount(nearest, minlength=len(centres))
        sums = np.zeros_like(centres)
        np.add.at(sums, nearest, points)
        centres[:] = sums / np.maximum(counts, 1)[:, None]
    return counts


@inputs_of(k_means, "array", tiny=(23, 3, 2, 2), full=(30_000, 16, 8, 4))
def _k_means(random: Random, n: int, k: int, width: int, steps: int) -> Problem:
    points = random.random((n, width))
    return Problem(
        (points, points[:k].copy(), steps),
        points.nbytes + 16 * k * width + 8 * k,
        (3 * k + 1) * points.size * steps,
    )


def cloud_in_cell(x: Array, y: Array, charge: Array, grid: Array) -> None:
    """Shares each charge between the four grid points around it."""
    for p in range(len(charge)):
        i, j = int(x[p]), int(y[p])
        s, t = x[p] - i, y[p] - j
        grid[i, j] += charge[p] * (1.0 - s) * (1.0 - t)
        grid[i + 1, j] += charge[p] * s * (1.0 - t)
        grid[i, j + 1] += charge[p] * (1.0 - s) * t
        grid[i + 1, j + 1] += charge[p] * s * t


@inputs_of(cloud_in_cell, "loops", tiny=(29, 5), full=(700_000, 128))
def _cloud_in_cell(random: Random, n: int, side: int) -> Problem:
    x, y = (random.uniform(0, side - 1, n) for _ in range(2))
    return Problem((x, y, random.random(n), np.zeros((side, side))), 24 * n + 16 * side**2, 14 * n)

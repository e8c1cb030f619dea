"""Vector, matrix-vector and matrix-matrix shapes."""

import math

import numpy as np

from benchmarks.kernels.base import Array, Problem, Random, inputs_of


def triad(x: Array, y: Array, z: Array, alpha: float, beta: float) -> Array:
    return x + alpha * y + beta * z


@inputs_of(triad, "array", tiny=(37,), full=(8_000_000,), pure=True)
def _triad(random: Random, n: int) -> Problem:
    return Problem((random.random(n), random.random(n), random.random(n), 1.5, 0.5), 32 * n, 4 * n)


def power_iteration(a: Array, v: Array, steps: int) -> tuple[Array, Array]:
    """The largest singular value, and its right vector."""
    for _ in range(steps):
        v = a.T @ (a @ v)
        v = v / np.sqrt(v @ v)
    return np.linalg.norm(a @ v), v


@inputs_of(power_iteration, "array", tiny=(9, 7, 2), full=(3500, 2500, 4), pure=True)
def _power_iteration(random: Random, m: int, n: int, steps: int) -> Problem:
    arguments = random.random((m, n)), random.random(n), steps
    return Problem(arguments, 8 * (m * n + 2 * n), (4 * steps + 2) * m * n)


def scaled_product(a: Array, b: Array, c: Array, alpha: float, beta: float) -> Array:
    return alpha * a @ b.T + beta * c


@inputs_of(scaled_product, "array", tiny=(7, 9, 5), full=(1000, 900, 600), pure=True)
def _scaled_product(random: Random, m: int, n: int, k: int) -> Problem:
    a, b, c = random.random((m, k)), random.random((n, k)), random.random((m, n))
    return Problem((a, b, c, 1.5, 0.5), a.nbytes + b.nbytes + 2 * c.nbytes, (2 * k + 3) * m * n)


def cosine_similarity(x: Array, y: Array) -> float:
    xy = xx = yy = 0.0
    for i in range(len(x)):
        xy += x[i] * y[i]
        xx += x[i] * x[i]
        yy += y[i] * y[i]
    return xy / math.sqrt(xx * yy)


@inputs_of(cosine_similarity, "loops", tiny=(37,), full=(3_000_000,))
def _cosine_similarity(random: Random, n: int) -> Problem:
    return Problem((random.random(n), random.random(n)), 16 * n, 6 * n)


def forward_substitution(lower: Array, b: Array) -> Array:
    x = np.empty_like(b)
    for i in range(len(b)):
        known = 0.0
        for j in range(i):
            known += lower[i, j] * x[j]
        x[i] = (b[i] - known) / lower[i, i]
    return x


@inputs_of(forward_substitution, "loops", tiny=(11,), full=(3500,))
def _forward_substitution(random: Random, n: int) -> Problem:
    lower = np.tril(random.random((n, n)))
    np.fill_diagonal(lower, n)
    return Problem((lower, random.random(n)), 4 * n * (n + 1) + 16 * n, n**2)


def matrix_product(a: Array, b: Array) -> Array:
    c = np.zeros((a.shape[0], b.shape[1]))
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            for k in range(a.shape[1]):
                c[i, j] += a[i, k] * b[k, j]
    return c


@inputs_of(matrix_product, "loops", tiny=(7, 9, 5), full=(170, 180, 160))
def _matrix_product(random: Random, m: int, n: int, k: int) -> Problem:
    arguments = random.random((m, k)), random.random((k, n))
    return Problem(arguments, 8 * (m * k + k * n + m * n), 2 * m * n * k)

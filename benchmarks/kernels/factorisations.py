"""Dense matrix factorisations."""

import math

import numpy as np

from benchmarks.kernels.base import Array, Problem, Random, inputs_of


def gram_schmidt(a: Array) -> tuple[Array, Array]:
    """QR, taking each finished column out of all the later ones."""
    q = a.copy()
    n = a.shape[1]
    r = np.zeros((n, n))
    for k in range(n):
        r[k, k] = np.sqrt(np.sum(q[:, k] ** 2))
        q[:, k] /= r[k, k]
        r[k, k + 1 :] = q[:, k] @ q[:, k + 1 :]
        q[:, k + 1 :] -= np.outer(q[:, k], r[k, k + 1 :])
    return q, r


@inputs_of(gram_schmidt, "array", tiny=(11, 6), full=(800, 250))
def _gram_schmidt(random: Random, m: int, n: int) -> Problem:
    return Problem((random.standard_normal((m, n)),), 8 * (2 * m * n + n**2), 2 * m * n**2)


def cholesky(a: Array) -> Array:
    n = len(a)
    lower = np.zeros_like(a)
    for i in range(n):
        for j in range(i + 1):
            rest = a[i, j]
            for k in range(j):
                rest -= lower[i, k] * lower[j, k]
            lower[i, j] = math.sqrt(rest) if i == j else rest / lower[j, j]
    return lower


@inputs_of(cholesky, "loops", tiny=(9,), full=(340,))
def _cholesky(random: Random, n: int) -> Problem:
    root = random.random((n, n))
    return Problem((root @ root.T + n * np.eye(n),), 12 * n**2, n**3 // 3)


def pivoted_lu(a: Array) -> Array:
    """Overwrites `a` with both factors, and returns the order of its rows."""
    n = len(a)
    order = np.arange(n)
    for k in range(n):
        best = k
        for i in range(k + 1, n):
            if abs(a[i, k]) > abs(a[best, k]):
                best = i
        if best != k:
            order[k], order[best] = order[best], order[k]
            for j in range(n):
                a[k, j], a[best, j] = a[best, j], a[k, j]
        for i in range(k + 1, n):
            a[i, k] /= a[k, k]
            for j in range(k + 1, n):
                a[i, j] -= a[i, k] * a[k, j]
    return order


@inputs_of(pivoted_lu, "loops", tiny=(9,), full=(240,))
def _pivoted_lu(random: Random, n: int) -> Problem:
    # Well conditioned, with its large entries off the diagonal so that rows must be swapped.
    a = random.permutation(random.random((n, n)) + n * np.eye(n))
    return Problem((a,), 16 * n**2 + 8 * n, 2 * n**3 // 3)

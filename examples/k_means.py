"""Clustering by k-means, with the best of several k-means++ starts."""

from dataclasses import dataclass

import numpy as np

import docc


@dataclass
class Result:
    centers: np.ndarray
    labels: np.ndarray
    inertia: float


def init_plusplus(X, k, rng):
    n = X.shape[0]
    centers = [X[rng.integers(n)]]
    for _ in range(1, k):
        d2 = np.min([np.sum((X - c) ** 2, axis=1) for c in centers], axis=0)
        probs = d2 / d2.sum()
        centers.append(X[rng.choice(n, p=probs)])
    return np.array(centers)


def lloyd(X, centers, max_iter, tol):
    k = len(centers)
    for _ in range(max_iter):
        dist = np.linalg.norm(X[:, None, :] - centers[None, :, :], axis=2)
        labels = dist.argmin(axis=1)
        new = np.array(
            [X[labels == j].mean(axis=0) if np.any(labels == j) else centers[j] for j in range(k)]
        )
        shift = np.linalg.norm(new - centers)
        centers = new
        if shift < tol:
            break
    inertia = ((X - centers[labels]) ** 2).sum()
    return Result(centers, labels, inertia)


@docc.program
def k_means(X, k, n_init=3, max_iter=20, tol=1e-6, seed=0):
    if k > len(X):
        raise ValueError(f"k={k} is larger than the number of samples {len(X)}")
    rng = np.random.default_rng(seed)
    best = None
    for _ in range(n_init):
        result = lloyd(X, init_plusplus(X, k, rng), max_iter, tol)
        if best is None or result.inertia < best.inertia:
            best = result
    return best


def main():
    rng = np.random.default_rng(1)
    X = 2 * rng.normal(size=(8, 6))[rng.integers(8, size=10_000)] + rng.normal(size=(10_000, 6))
    found, wanted = k_means(X, 8), k_means.py_func(X, 8)
    np.testing.assert_array_equal(found.labels, wanted.labels)
    np.testing.assert_allclose(found.centers, wanted.centers, rtol=1e-10)
    print(f"a clustering with inertia {found.inertia:.0f} agrees with NumPy")


if __name__ == "__main__":
    main()

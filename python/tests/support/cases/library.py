"""Library calls that everyday NumPy code takes for granted."""

import numpy as np

from support.cases import case


def positive_definite(rng, n):
    m = rng.random((n, n))
    return m + m.T + 4.0 * n * np.eye(n) + 8.0


def system(rng, n):
    m = positive_definite(rng, n)
    return m, m @ (rng.random(n) + 1.0)


@case(lambda rng: (rng.random((5, 7)), rng.random(7), rng.random(5), rng.random((5, 0))))
def matmul_vectors_and_empty(m, v, u, none):
    return m @ v, u @ m, v @ v, m @ v[:, None], none @ none.T, np.dot(none, v[:0])


# matmul broadcasts the leading axes; dot combines them.
@case(lambda rng: (rng.random((2, 1, 4, 5)), rng.random((3, 5, 6)), rng.random((6, 2))))
def matmul_batched(a, b, c):
    return a @ b, np.matmul(b, c), np.dot(a, b)


# Integer products are exact above 2**53 and keep their type.
@case(
    lambda rng: (
        rng.integers(2**27, 2**28, (6, 6)),
        rng.integers(0, 100, (6, 6), dtype=np.int8),
        rng.random((6, 6), dtype=np.float32),
    )
)
def matmul_integer_and_mixed(big, small, f):
    return big @ big, small @ small, small @ f, big @ f


# None of the operands is a dense C-order block, and the last product overwrites its inputs.
@case(lambda rng: (rng.random((40, 40)), rng.random((40, 40))))
def matmul_transposed_and_strided(a, b):
    p = a.T @ b[::-1]
    q = a[::2, 1::3] @ b[:13, ::2]
    b[10:30, :25] += a[10:30, :10] @ b[:10, :25]
    a[:] = a @ a
    return p, q


@case(lambda rng: (rng.random((3, 4, 5)), rng.random((3, 5, 2)), rng.random((4, 4))))
def einsum_and_outer(a, b, m):
    return (
        np.einsum("bij,bjk->bik", a, b),
        np.einsum("ii", m),
        np.einsum("ji", m),
        np.einsum("...j,...j->...", a, a),
        np.outer(m[0], b[0]),
    )


@case(
    lambda rng: (
        np.array([-2.0, 0.25, np.nan, 3.0, 0.75], dtype=np.float32),
        rng.integers(-9, 9, (3, 5), dtype=np.int16),
    )
)
def where_and_clip(x, k):
    return (
        np.where(x > 0, x, 0.0),
        np.where(k > 0, k, x),
        np.where(k < 0),
        np.clip(x, 0, 1),
        k.clip(None, 2),
        np.clip(k, -0.5, 2.5),
    )


@case(lambda rng: (rng.random((3, 4), dtype=np.float32), rng.integers(0, 9, (3, 4))))
def concatenate_and_stack(x, k):
    return (
        np.concatenate((x, k[:0], k)),
        np.concatenate([x, x[:, :1]], axis=-1),
        np.stack((x, x * 2), axis=1),
        np.vstack((k, k[0])),
        np.hstack((k[0], k[:, 0])),
    )


# NaN sorts last; the stable sort keeps ties in their original order.
@case(
    lambda rng: (
        np.array([2.0, np.nan, -1.0, 2.0, np.inf, 0.5], dtype=np.float32),
        rng.integers(0, 5, (4, 50)),
    )
)
def sort_and_search(x, k):
    ordered = np.sort(x)
    order = np.argsort(k, kind="stable")
    k.sort(axis=0)
    return (
        ordered,
        order,
        np.searchsorted(ordered, x),
        np.searchsorted(ordered[:-1], x, side="right"),
    )


@case(lambda rng: (rng.random((4, 5)), -7))
def roll_and_pad(a, shift):
    return (
        np.roll(a, 2),
        np.roll(a, shift, axis=1),
        np.pad(a, 1),
        np.pad(a, ((0, 2), (1, 0)), mode="edge"),
        np.pad(a[0], 3, mode="reflect"),
    )


# LAPACK works in place, yet the inputs must come back untouched.
@case(lambda rng: system(rng, 12))
def solve_cholesky_and_norm(m, b):
    return (
        np.linalg.solve(m, b),
        np.linalg.cholesky(m),
        np.linalg.norm(m),
        np.linalg.norm(m, axis=1),
        np.linalg.norm(b, np.inf),
    )


# An odd length, and a spike that keeps every bin well away from zero.
@case(lambda rng: (rng.random(45) + 1.0 + 100.0 * (np.arange(45) == 1),))
def fft_round_trip(x):
    spectrum = np.fft.rfft(x)
    return np.abs(np.fft.fft(x)), spectrum, np.fft.irfft(spectrum, n=len(x))

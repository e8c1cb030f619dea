"""Basic and advanced indexing."""

import numpy as np

from support.cases import case


@case(lambda rng: (rng.random((6, 7)), -2, -7))
def negative_index_from_argument(a, i, j):
    a[i, j] = -1.0
    return a[i], a[:, j], a[i - 1, -1], a[i:, : j + 2]


# The first iterations read from the far end.
@case(lambda rng: (rng.random(50),))
def index_goes_negative_in_loop(a):
    out = np.zeros(a.shape[0])
    for i in range(a.shape[0]):
        out[i] = a[i - 1] + 2.0 * a[i - 3]
    return out


@case(lambda rng: (rng.random(11),))
def negative_steps(a):
    return a[::-1], a[8:2:-2], a[:3:-3], a[4::-1], a[-2:-30:-4], a[2:8:-1], a[5:-1:-1]


# The defaults of start and stop depend on a sign known only at run time.
@case(lambda rng: (rng.random(20), -3, 4))
def step_known_at_run_time(a, s, t):
    return a[::s], a[::t], a[7::s], a[:7:t], a[::s][::-t]


@case(lambda rng: (rng.random((5, 4)), 9))
def slices_clamp(a, n):
    a[3:n] += 1.0
    return a[n:], a[:n], a[-n:2], a[4:1], a[:, n:].shape


# With a margin of zero, a[:-k] is empty and a[-k:] is everything.
@case(lambda rng: (rng.random(10), 0))
def minus_zero_slice_bound(a, k):
    return a[:-k], a[-k:], a[k:-k].sum()


@case(lambda rng: (rng.random((3, 4, 5)), rng.random(4)))
def newaxis_and_ellipsis(a, w):
    a[..., 0] = 2.0
    return a * w[:, None], a[None, ..., -1], a[1, ..., None, ::2], w[:, np.newaxis] + w[None, :]


# Selection runs in C order even when the array is laid out in Fortran order.
@case(lambda rng: (np.asfortranarray(rng.standard_normal((30, 20))),))
def two_dimensional_mask(a):
    picked = a[a > 0.5]
    a[a < 0.0] = 0.0
    a[a > 1.0] *= 2.0
    return picked, a[a > 99.0]


# The right-hand side is consumed in order, one value per True.
@case(lambda rng: (rng.random(300_000), rng.random(300_000) < 0.3))
def mask_assignment_from_packed_values(a, mask):
    a[mask] = np.arange(mask.sum())


@case(lambda rng: (rng.random((8, 9)), rng.integers(-8, 8, 12), rng.integers(-9, 9, 12)))
def gather_with_two_index_arrays(a, rows, cols):
    return a[rows, cols], a[rows[:, None], cols], a[rows][:, cols[:3]], a[[0, -1]]


# A repeated index is incremented once by +=, and every time by np.add.at.
@case(
    lambda rng: (
        np.zeros(500, dtype=np.int64),
        np.zeros(500, dtype=np.int64),
        rng.integers(0, 500, 200_000),
    )
)
def fancy_increment_with_duplicates(once, every, idx):
    once[idx] += 1
    np.add.at(every, idx, 1)


# The last value written to a repeated index wins.
@case(lambda rng: (np.zeros(50_000), rng.integers(0, 50_000, 300_000), rng.random(300_000)))
def scatter_last_write_wins(out, idx, values):
    out[idx] = values


# Advanced indices parted by a slice move their axis to the front.
@case(lambda rng: (rng.random((3, 4, 5)), np.array([4, 0])))
def advanced_indices_around_a_slice(a, idx):
    return a[1, :, idx], a[1][:, idx], a[:, 1, idx]


@case(lambda rng: (np.array(2.5), np.zeros((0, 3)), rng.random(3)))
def zero_dimensional_and_empty(s, none, row):
    s[...] = s * 2.0
    s += 1.0
    return s[()], s.shape, np.sum(s), none + row, none.T, len(none)

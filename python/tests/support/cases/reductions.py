"""Reductions and scans: axes, result types, NaN, ties, accuracy."""

import numpy as np

from support.cases import case


def with_values(a, where, value):
    a[where] = value
    return a


@case(lambda rng: (rng.random((4, 5, 6)),))
def axis_tuples_and_keepdims(a):
    return (
        a.sum(axis=(0, 2)),
        np.max(a, axis=(-1, 1), keepdims=True),
        a.mean(axis=-2),
        a.min(keepdims=True),
        np.prod(a, 0),
    )


# On a square input a lost keepdims gives the right shape and the wrong values.
@case(lambda rng: (rng.standard_normal((64, 64), dtype=np.float32),))
def softmax_rows(x):
    e = np.exp(x - x.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


# An OpenMP max reduction would drop the NaN.
@case(lambda rng: (with_values(rng.random(300_000), [170_001, 250_000], np.nan),))
def nan_wins_min_and_max(a):
    return a.max(), np.min(a), a.argmax(), np.argmin(a), a.reshape(300, 1000).max(axis=1)


@case(lambda rng: (with_values(rng.random((6, 7)), ([0, 2, 5], [0, 3, 3]), np.nan),))
def nan_skipping_reductions(a):
    return np.nansum(a), np.nanmax(a, axis=1), np.nanmean(a, axis=0), np.nanargmin(a)


# Neither zero nor the largest finite value will do as a starting point.
@case(
    lambda rng: (
        np.full(10, np.inf),
        -rng.random(10) - 1.0,
        rng.integers(-90, -10, 10, dtype=np.int8),
    )
)
def identity_of_min_and_max(infinite, negative, small):
    return infinite.min(), (-infinite).max(), (-infinite).argmax(), negative.max(), small.max()


# Among ties the first position wins, whichever thread finds it.
@case(lambda rng: (rng.integers(0, 50, (500, 600)),))
def argmax_takes_first_tie(a):
    return a.argmax(), a.argmin(), np.argmax(a, axis=0), a.argmin(axis=1), a.T.argmax()


# A running float32 total is off by whole per cents here.
@case(lambda rng: (np.full(10_000_000, 0.1, dtype=np.float32),))
def float32_sum_of_ten_million(a):
    return a.sum(), a.mean()


@case(
    lambda rng: (
        rng.integers(100, 128, 1000, dtype=np.int8),
        rng.integers(200, 256, 1000, dtype=np.uint8),
        rng.random(1000) < 0.5,
        rng.random(1000, dtype=np.float32),
    )
)
def result_types_of_sums(i8, u8, flags, f32):
    return (
        i8.sum(),
        u8.sum(),
        flags.sum(),
        i8.sum(dtype=np.int8),
        u8.max(),
        i8.mean(),
        f32 / f32.mean(),
    )


@case(lambda rng: (rng.integers(0, 100, (500, 400), dtype=np.int16), rng.random(20) + 0.5))
def cumulative_sums(k, x):
    return (
        k.cumsum(),
        np.cumsum(k, axis=0),
        k.T.cumsum(axis=-1),
        np.cumprod(x),
        np.maximum.accumulate(x),
    )


# The offset ruins the one-pass formula mean(x*x) - mean(x)**2.
@case(lambda rng: (rng.random((200, 6)) + 1.0e5,))
def std_with_ddof_and_offset(a):
    return a.std(), a.std(axis=0, ddof=1), np.var(a, ddof=1)


@case(lambda rng: (np.zeros((0, 4)), np.zeros(0, dtype=np.int32)))
def reductions_of_nothing(a, k):
    return (
        a.sum(),
        a.sum(axis=0),
        a.max(axis=1),
        k.prod(),
        (k > 0).all(),
        k.any(),
        k.max(initial=-5),
        k.cumsum(),
    )

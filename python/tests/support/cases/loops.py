"""Loops that tempt a compiler to parallelise, fuse, interchange or split them wrongly."""

import numpy as np

from support.cases import case

N = 200_000


@case(lambda rng: (rng.random(N),))
def running_total_in_place(a):
    for i in range(1, len(a)):
        a[i] += a[i - 1]


# Each iteration must read its neighbour before a later one overwrites it.
@case(lambda rng: (rng.random(N + 1000), 1000))
def anti_dependence_at_run_time_distance(a, gap):
    for i in range(len(a) - gap):
        a[i] = a[i + gap] + 1.0


# Few bins, so the increments collide all the time.
@case(lambda rng: (rng.random(N), 8))
def histogram_by_loop(x, bins):
    counts = np.zeros(bins, dtype=np.int64)
    for i in range(len(x)):
        counts[int(x[i] * bins)] += 1
    return counts


# Starting values count once, not once per thread.
@case(lambda rng: (rng.random(N),))
def conditional_reductions(x):
    count = 5
    balance = 1.0e6
    for i in range(len(x)):
        count += 1
        if x[i] > 0.7:
            count += 2
            balance -= x[i]
    return count, balance


# The counter looks like a reduction but is also an index.
@case(lambda rng: (rng.random(N), np.zeros(N)))
def compact_with_counter(x, out):
    k = 0
    for i in range(len(x)):
        if x[i] > 0.5:
            out[k] = x[i]
            k += 1
    return k


# t can be private to each thread, but its final value is still needed.
@case(lambda rng: (rng.random(N), np.zeros(N)))
def private_temporary_and_last_value(x, out):
    last = -1
    for i in range(len(x)):
        t = x[i] + 1.0
        out[i] = t * t
        if t > 1.99:
            last = i
    return t, last


# held is assigned only sometimes, so it cannot be made private.
@case(lambda rng: (rng.random(N), np.zeros(N)))
def forward_fill(x, out):
    held = 0.0
    for i in range(len(x)):
        if x[i] > 0.999:
            held = x[i]
        out[i] = held


# One buffer serves every row, and the caller sees what the last row left in it.
@case(lambda rng: (rng.random((2000, 128)), np.zeros(128)))
def shared_scratch_row(a, scratch):
    out = np.zeros(a.shape[0])
    for i in range(a.shape[0]):
        scratch[:] = a[i] * a[i]
        out[i] = scratch.sum()
    return out


@case(lambda rng: (rng.random((4000, 64)),))
def accumulate_rows_into_one(a):
    total = np.ones((2, a.shape[1]))
    for i in range(a.shape[0]):
        total[1, :] += a[i]
    return total


# Fusion trap: the second loop reads ahead of the first.
@case(lambda rng: (rng.random(N), np.zeros(N), np.zeros(N)))
def second_loop_reads_ahead(a, b, c):
    for i in range(len(a) - 1):
        b[i] = 2.0 * a[i]
    for i in range(len(a) - 1):
        c[i] = b[i] + b[i + 1]


# Fusion trap: each reduction must finish before its result is used.
@case(lambda rng: (rng.random(N),))
def normalise_by_own_reduction(a):
    b = a / a.max()
    b += b.sum()
    return b


# Interchange trap: the dependence has direction (+, -).
@case(lambda rng: (rng.random((450, 450)),))
def skewed_dependence(a):
    for j in range(1, a.shape[1]):
        for i in range(a.shape[0] - 1):
            a[i, j] = a[i + 1, j - 1] + 1.0


# Distribution trap: the two statements feed each other.
@case(lambda rng: (rng.integers(0, 9, N), rng.integers(0, 9, N)))
def statements_form_a_cycle(a, b):
    for i in range(1, len(a)):
        a[i] = b[i - 1] + 1
        b[i] = a[i] + 2


# Distinct (i, j) pairs land on the same element.
@case(lambda rng: (rng.integers(0, 9, 450), rng.integers(0, 9, 450)))
def polynomial_product(p, q):
    out = np.zeros(len(p) + len(q) - 1, dtype=np.int64)
    for i in range(len(p)):
        c = p[i]
        for j in range(len(q)):
            out[i + j] += c * q[j]
    return out

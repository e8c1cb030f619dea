"""Aliasing, overlap, memory layout and what a name refers to."""

import numpy as np

from support.cases import case


def twice(a):
    return a, a


def shifted_pair(a):
    return a[1:], a[:-1]


def triple_in_place(v):
    v *= 3.0


@case(lambda rng: (rng.random(300_000),))
def shift_right_in_place(a):
    a[1:] = a[:-1]


@case(lambda rng: (rng.random(300_001),))
def reverse_in_place(a):
    a[:] = a[::-1]


@case(lambda rng: (rng.random((500, 500)),))
def add_own_transpose(a):
    a += a.T


# The first row is overwritten while it is still the divisor of all the others.
@case(lambda rng: (rng.random((600, 400)) + 1.0,))
def divide_by_own_first_row(a):
    a /= a[0]


@case(lambda rng: twice(rng.random(300_000)))
def same_array_as_input_and_output(dst, src):
    dst[1:-1] = 0.5 * (src[:-2] + src[2:])


# Looks independent, but the arguments overlap and make it a recurrence.
@case(lambda rng: shifted_pair(rng.integers(0, 9, 200_001)))
def overlapping_arguments_in_loop(dst, src):
    for i in range(dst.shape[0]):
        dst[i] = src[i] + 1


# No view is read again, yet none of the stores is dead.
@case(lambda rng: (rng.random((20, 20)),))
def writes_through_views(a):
    t = a.T
    t[:2, 5] = -1.0
    alias = np.asarray(a[10:])
    alias[0, 0] = 99.0
    triple_in_place(a[3:9:2, ::-3])


# Whether reshape and ravel give a view depends on the strides.
@case(lambda rng: (rng.random((6, 8)), rng.random((6, 8))))
def reshape_view_or_copy(a, b):
    flat = a.ravel()
    flat += 1.0
    a.reshape(4, 12)[1] = 0.0
    c = b.T.reshape(-1)
    c[0] = -1.0
    d = b.flatten()
    d[1] = -2.0
    return c, d


# "a = a + 1" leaves the caller's array alone; "b += 1" does not.
@case(lambda rng: (rng.random(30), rng.random(30)))
def rebind_versus_mutate(a, b):
    old = b
    a = a + 1.0
    a[0] = 7.0
    b += 1.0
    b = b * 2.0
    return a, b, old


# After an odd number of swaps the names have changed places.
@case(lambda rng: (rng.random(200_000), np.zeros(200_000), 5))
def swap_buffers_each_step(u, v, steps):
    for _ in range(steps):
        v[1:-1] = 0.25 * u[:-2] + 0.5 * u[1:-1] + 0.25 * u[2:]
        u, v = v, u
    return u


# Elements are values and swap; rows are views, so the second one is duplicated.
@case(lambda rng: (rng.random(5), rng.random((4, 3))))
def tuple_swap_of_elements_and_rows(v, m):
    v[0], v[1] = v[1], v[0]
    m[0], m[1] = m[1], m[0]


# An expression is a snapshot and a slice is not; acc is first a view, then an array of its own.
@case(lambda rng: (rng.random(12), 4))
def expression_is_evaluated_eagerly(a, n):
    doubled = a * 2.0
    acc = a[:3]
    a[:] = a[::-1] + 1.0
    for i in range(n):
        acc = acc + a[i : i + 3]
    return doubled, acc


@case(
    lambda rng: (
        np.asfortranarray(rng.random((12, 10))),
        rng.random((12, 10, 3))[:, :, 1],
        rng.random((24, 10))[::-2, ::-1],
    )
)
def fortran_strided_and_reversed_inputs(f, s, r):
    s += f * r
    r[0, :] = f[-1, :]
    return (f + s).reshape(-1), s.reshape(10, 12), np.copy(f, order="F").ravel(order="K")


# Zero strides, no write permission, and a length-1 axis with a misleading stride.
@case(
    lambda rng: (
        np.broadcast_to(rng.random(7), (5, 7)),
        rng.random((5, 1)),
        rng.random((1, 9))[:, :7],
    )
)
def broadcast_read_only_inputs(rows, col, line):
    own = rows.copy()
    own[0] = 0.0
    return rows * col + line, rows.sum(axis=0), own

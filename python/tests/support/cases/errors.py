"""Every case here raises; the arguments must be left as CPython leaves them."""

import numpy as np

from support.cases import case


def read_only(a):
    a.flags.writeable = False
    return a


def one_negative(a, i):
    a[i] = -1.0
    return a


def checked_root(v):
    if v < 0.0:
        raise ValueError("negative input")
    return v**0.5


# IndexError on the very last iteration, after every other store has happened.
@case(lambda rng: (rng.random(200_000), np.zeros(200_000)))
def loop_runs_one_past_the_end(a, out):
    for i in range(len(a)):
        out[i] = a[i + 1]


# IndexError, although the flat offset lies inside the buffer.
@case(lambda rng: (rng.random((5, 4)), 4))
def column_out_of_range(a, j):
    return a[1, j]


# IndexError: a negative index wraps only once.
@case(lambda rng: (rng.random(10), np.array([0, -10, -11, 3])))
def gather_too_negative(a, idx):
    return a[idx]


# ValueError from the second statement; the first has already taken effect.
@case(lambda rng: (rng.random((3, 4)), rng.random(3)))
def shapes_do_not_broadcast(a, b):
    b *= 2.0
    return a + b


# ValueError
@case(lambda rng: (rng.random((3, 4)), rng.random((5, 2))))
def matmul_inner_mismatch(a, b):
    return a @ b


# ValueError
@case(lambda rng: (rng.random(10),))
def max_of_empty_selection(a):
    return a[a > 2.0].max()


# ZeroDivisionError, because both operands are Python numbers.
@case(lambda rng: (rng.random(10), 1.0))
def python_scalar_division_by_zero(a, length):
    return a * (length / (len(a) - 10))


# A TypeError subclass: floats cannot be cast back into an integer array.
@case(lambda rng: (rng.integers(0, 9, 10),))
def in_place_cast_refused(k):
    k *= 1.5


# OverflowError: the Python int does not fit the array's type.
@case(lambda rng: (rng.integers(0, 9, 10, dtype=np.uint8), 300))
def python_int_out_of_range(pixels, offset):
    return pixels + offset


# ValueError
@case(lambda rng: (read_only(rng.random(10)),))
def write_to_read_only(a):
    a[2:5] = 0.0


# ValueError in mid-loop must reach the caller, with the tail of out unwritten.
@case(lambda rng: (one_negative(rng.random(200_000), 130_000), np.zeros(200_000)))
def helper_raises_in_large_loop(a, out):
    for i in range(len(a)):
        out[i] = checked_root(a[i])


# AssertionError
@case(lambda rng: (one_negative(rng.random(200_000), 199_000),))
def assert_inside_reduction(a):
    total = 0.0
    for i in range(len(a)):
        assert a[i] >= 0.0, "weights must not be negative"
        total += a[i]
    return total

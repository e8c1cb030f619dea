"""Python control flow, scoping and calls."""

import numpy as np

from support.cases import case

GAIN = 1.5
TAPS = np.array([0.25, 0.5, 0.25])


def affine(x, scale=2.0, shift=0.0, *, square=False):
    y = x * scale + shift
    if square:
        return y * y
    return y


def tick(counter):
    counter[0] += 1
    return counter[0]


def tree_sum(a, lo, hi):
    if hi - lo == 1:
        return a[lo]
    mid = (lo + hi) // 2
    return tree_sum(a, lo, mid) + tree_sum(a, mid, hi)


@case(lambda rng: (rng.integers(1, 50, 200), 900))
def while_with_break_and_continue(a, limit):
    i = -1
    total = 0
    while True:
        i += 1
        if i == len(a):
            break
        if a[i] % 3 == 0:
            continue
        total += a[i]
        if total > limit:
            break
    return i, total


# The else belongs to the inner loop and also runs when that loop is empty.
@case(lambda rng: (60,))
def for_else_finds_primes(n):
    prime = np.zeros(n, dtype=np.bool_)
    for k in range(2, n):
        for d in range(2, k):
            if k % d == 0:
                break
        else:
            prime[k] = True
    return prime


# The first hit wins, and nothing after it may be written.
@case(lambda rng: (rng.random((500, 500)), 0.9999))
def early_return_from_nest(a, level):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            if a[i, j] > level:
                return i, j
            a[i, j] = 0.0
    return -1, -1


# The variable keeps its last value, not the one past the end.
@case(lambda rng: (rng.random(20),))
def loop_variable_after_loop(a):
    for i in range(1, len(a), 4):
        a[i] = 0.0
    for j in range(10, -1, -3):
        a[j] += 1.0
    return i, j


# The invariant load and division would both fail if hoisted out of the loop.
@case(lambda rng: (np.zeros(0), 0))
def zero_trip_loop(a, n):
    i = 42
    total = 1.5
    for i in range(n):  # noqa: B007
        total += a[0] + 10 // n
    for i in range(5, n):  # noqa: B007
        total = 0.0
    return i, total


# range() is evaluated once; the body cannot steer the loop.
@case(lambda rng: (np.zeros(16, dtype=np.int64), 6))
def body_assigns_index_and_bound(out, n):
    for i in range(n):
        out[i] += 1
        i += 5
        n -= 1
        out[i] += 10
    return i, n


@case(lambda rng: (rng.random(40), rng.random(40, dtype=np.float32), 7))
def variable_changes_type(a, single, n):
    total = 0
    narrow = 0.0
    for i in range(len(a)):
        total += a[i]
        narrow += single[i]
    half = n // 2
    n /= 2
    return total, narrow, half, n


# The guards keep an IndexError and a ZeroDivisionError from happening.
@case(lambda rng: (rng.random(10) + 1.0, 0))
def short_circuit_guards(a, d):
    i = 0
    while i < len(a) and a[i] > 0.0:
        i += 1
    return i, d == 0 or 10 // d > 1, d or 8, i and 3, 1.0 / d if d else -1.0


# The middle operand is evaluated once, the last one only if needed.
@case(lambda rng: (np.zeros(1, dtype=np.int64), 3))
def chained_comparison(counter, n):
    first = 0 < tick(counter) <= 1
    second = n < 2 < tick(counter)
    return first, second, n > 2 > 1, 1 < n != 3


# zip stops at the shorter input; iterating over a matrix yields writable rows.
@case(lambda rng: (rng.random((6, 4)), rng.random(5)))
def enumerate_and_zip(m, weights):
    lo, hi = 0.0, 1.0
    for k, (row, w) in enumerate(zip(m, weights), start=1):  # noqa: B905
        row *= w * k
        lo, hi = hi, lo + hi * w
    return k, (lo, hi)


# One helper, specialised for several types and ways of passing arguments.
@case(lambda rng: (rng.random(10), rng.integers(0, 9, 10)))
def helper_defaults_and_keywords(x, k):
    return affine(x), affine(k, 3, 1), affine(shift=1.0, x=x[0]), affine(x, square=True, scale=0.5)


@case(lambda rng: (rng.random(101),))
def recursive_helper(a):
    return tree_sum(a, 0, len(a))


@case(lambda rng: (rng.random(30),))
def reads_module_globals(a):
    return GAIN * (TAPS[0] * a[:-2] + TAPS[1] * a[1:-1] + TAPS[2] * a[2:])


# Names that are harmless in Python but mean something in generated C.
@case(lambda rng: (rng.random(8), 2.0, 3))
def names_reserved_in_c(double, y0, long):
    default = double * y0
    for signed in range(long):
        default[signed] += 1.0
    NULL, σ = default.sum(), 0.5
    return default, NULL * σ

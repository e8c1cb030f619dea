"""Promotion, wrap-around and the operators whose C namesakes behave differently."""

import math

import numpy as np

from support.cases import case


# Python scalars are weak, as literals and as arguments: nothing widens here.
@case(
    lambda rng: (
        rng.random(100, dtype=np.float32),
        rng.integers(0, 99, 100, dtype=np.int32),
        0.1,
        3,
    )
)
def python_scalars_are_weak(x, k, scale, offset):
    return x * scale + offset, x**3, k + offset, k * 2, x[0] * 2.5


# NumPy scalars are strong, although np.float64 is a subclass of float.
@case(
    lambda rng: (
        rng.random(100, dtype=np.float32),
        rng.integers(0, 99, 100, dtype=np.int8),
        np.float64(0.1),
        np.int64(3),
    )
)
def numpy_scalars_are_strong(x, k, scale, offset):
    return x * scale, k * offset, x * np.sqrt(2.0), x * math.sqrt(2.0)


@case(
    lambda rng: (
        rng.integers(1, 100, 50, dtype=np.int8),
        rng.integers(1, 250, 50, dtype=np.uint8),
        rng.integers(1, 9999, 50, dtype=np.int32),
        rng.integers(1, 9999, 50, dtype=np.uint64),
        rng.random(50, dtype=np.float32),
    )
)
def mixed_array_promotion(i8, u8, i32, u64, f32):
    return i8 + u8, i8 * f32, i32 * f32, u64 + i32, i8 / u8, u8 * 0.5


# The intermediate wraps at 8 bits; C would carry it in an int.
@case(
    lambda rng: (
        rng.integers(0, 256, (40, 50), dtype=np.uint8),
        rng.integers(0, 256, (40, 50), dtype=np.uint8),
    )
)
def uint8_intermediate_wraps(p, q):
    return (p + q) // 2, p - q > 100, -p, ~p >> 1


# Signed overflow is defined in NumPy, so x + 1 > x must not fold to True.
@case(
    lambda rng: (
        np.array([-128, -1, 0, 100, 127], dtype=np.int8),
        np.array([2147483647, -2147483648, 5, 65536], dtype=np.int32),
    )
)
def signed_overflow_wraps(small, big):
    return np.abs(small), small * 3, big + 1 > big, big * 2 // 2, big * big


# Values above 2**53 must not take a detour through float64.
@case(
    lambda rng: (
        np.array([2**60 + 1, 2**60 + 2, 7], dtype=np.uint64),
        np.array([2**60, 2**60 + 2, -1], dtype=np.int64),
        3,
    )
)
def uint64_stays_exact(u, s, step):
    return u + step, u[0] + step, u[0] & 0xFF, u > s, u == s, u > -1


# For boolean arrays + is "or" and * is "and"; Python bools add up as ints.
@case(lambda rng: (rng.random(64) < 0.5, rng.random(64) < 0.5, True))
def bool_arithmetic(p, q, flag):
    return p + q, p * q, ~p, (p + q) * 3, p + 1, flag + flag


# Every float16 operation rounds: at 2048 the spacing is 2. All results are exact.
@case(lambda rng: (np.array([2048.0, 1.0, 0.5, 4096.0], dtype=np.float16),))
def float16_rounds_each_step(h):
    return (h + 1) + 1, h * 0.25, h + h.astype(np.float32)


@case(
    lambda rng: (
        (rng.random(60) + 1j * rng.random(60) + (1 + 1j)).astype(np.complex64),
        rng.random(60, dtype=np.float32) + 1,
    )
)
def complex64_stays_single(z, r):
    return z * 2j, z / r, np.abs(z), z.conj() * z.real, r + 1j, z / (z + 5)


@case(
    lambda rng: (
        np.array([7, -7, 7, -7, 0, -8, 8, -1]),
        np.array([2, 2, -2, -2, -3, -4, -4, 5]),
        -17,
        5,
    )
)
def floor_division_and_modulo_signs(a, b, m, n):
    return a // b, a % b, a // 4, a % 4, np.fmod(a, b), m // n, m % n, -m % -n


# 1.0 // 0.1 is 9, whereas floor(1.0 / 0.1) is 10.
@case(lambda rng: (np.array([1.0, -7.5, 7.5, -0.25, 6.0]), np.array([0.1, 2.0, -2.0, 1.0, -3.0])))
def float_floor_division(x, y):
    return x // y, x % y


# Arrays only warn here; the same division in C kills the process.
@case(lambda rng: (np.array([5, -5, 0, 9, np.iinfo(np.int64).min]), np.array([0, 0, 0, 2, -1])))
def array_division_by_zero(a, b):
    return a // b, a % b, a / b


# A negative exponent makes a Python int a float; 3**39 is too wide for pow().
@case(lambda rng: (np.array([0, 1, 2, 3, -3]), 2, -3))
def integer_powers(a, base, exponent):
    return a**39, a**0, 2 ** np.abs(a), base**exponent, 10**-3, -(base**2)


# Shifting by the full width or more is defined in NumPy but not in C.
@case(
    lambda rng: (
        np.array([1, -1, -77, 123456, 1, -9], dtype=np.int32),
        np.array([31, 4, 2, 32, 40, 35], dtype=np.int32),
    )
)
def shifts_past_the_width(a, n):
    return a << n, a >> n, 1 << 40


# Ties go to the even neighbour; int() and astype truncate towards zero.
@case(lambda rng: (np.array([0.5, 1.5, 2.5, -0.5, -1.5, -2.5, -2.7, 3.2]), 2.5))
def rounding_and_truncation(x, t):
    return (
        np.round(x),
        x.astype(np.int32),
        np.floor(x),
        round(t),
        round(-t),
        int(-t),
        math.floor(-t),
    )


# None of this survives fast-math.
@case(lambda rng: (np.array([np.nan, 1.0, np.inf, -np.inf, -0.0]),))
def nan_and_infinity_identities(x):
    return (
        x != x,
        ~(x < 1.0),
        x >= 1.0,
        x * 0.0,
        np.isfinite(x),
        np.maximum(x, 0.5),
        np.fmax(x, 0.5),
        np.signbit(x[1:]),
    )

"""The comparison methods, on each side of their limits."""

import numpy as np
import pytest

from docc.tools.precision import METHODS, Tolerance, judge, method_for

GOLDEN = np.linspace(1, 2, 20000, dtype=np.float32)


def passes(method, golden, found, plain=None, same_dtype=False, **bounds):
    golden, found = np.asarray(golden), np.asarray(found)
    plain = golden if plain is None else np.asarray(plain)
    return not judge("y", golden, found, Tolerance(method, **bounds), plain, same_dtype).problem


def changed(count, by, array=GOLDEN):
    found = array.copy()
    found[:count] += by
    return found


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64", "int8", "int64"])
def test_every_method_tells_right_from_wrong(method, dtype):
    golden = np.arange(-20, 20).astype(dtype)
    assert passes(method, golden, golden.copy())
    assert passes(method, golden[:0], golden[:0])
    assert passes(method, golden * 0, golden * 0)
    assert passes(method, golden[3], golden[3])
    for wrong in (golden[::-1], golden * 0, golden[1:], golden.reshape(1, -1), golden != 0):
        assert not passes(method, golden, wrong)
    assert not passes(method, golden[20], golden[30])  # a lone zero


@pytest.mark.parametrize("method", METHODS)
def test_nan_and_infinity_must_be_in_the_same_places(method):
    golden = np.float32([1, np.nan, np.inf, -np.inf])
    assert passes(method, golden, golden.copy())
    for place, value in [(0, np.nan), (0, np.inf), (1, 1), (2, -np.inf), (3, np.nan)]:
        found = golden.copy()
        found[place] = value
        assert not passes(method, golden, found)


def test_close_allows_a_share():
    assert passes("close", GOLDEN, changed(2, 1))
    assert not passes("close", GOLDEN, changed(3, 1))
    assert not passes("close", GOLDEN, changed(1, 1), ptol=0)
    assert passes("close", GOLDEN, GOLDEN * 1.00009)
    assert not passes("close", GOLDEN, GOLDEN * 1.00011)
    assert passes("close", GOLDEN, GOLDEN + 0.5, atol=0.6)


def test_a_pass_says_when_it_proves_little():
    def caveat(golden, found):
        return judge("y", golden, found, Tolerance("close")).caveat

    assert caveat(GOLDEN, GOLDEN) == caveat(changed(5, np.nan), changed(5, np.nan)) == ""
    assert caveat(GOLDEN, changed(2, 1e6)) == "y has 2 of 20000 values wrong, which ptol allows"
    assert "no finite value" in caveat(GOLDEN * np.nan, GOLDEN * np.nan)


def test_stat_rel_err_bounds_the_mean_and_the_largest():
    limit = 2.0**-13
    assert passes("stat_rel_err", GOLDEN, GOLDEN * (1 + 0.9 * limit))
    assert not passes("stat_rel_err", GOLDEN, GOLDEN * (1 + 1.1 * limit))
    assert passes("stat_rel_err", GOLDEN, changed(1, 9 * limit))
    assert not passes("stat_rel_err", GOLDEN, changed(1, 11 * limit))
    assert passes("stat_rel_err", GOLDEN, GOLDEN * 1.01, threshold=0.02)


def test_cosine_sees_only_the_direction():
    assert passes("cosine", [1.0, 0], [1, 0.14])
    assert not passes("cosine", [1.0, 0], [1, 0.15])
    assert passes("cosine", [1e300, 2e300], [1e-300, 2e-300])


def test_binary_sees_one_bit_and_the_sign_of_zero():
    assert not passes("binary", GOLDEN, np.nextafter(GOLDEN, 9))
    assert not passes("binary", [0.0], [-0.0])
    assert passes("binary", np.int64([5]), np.uint8([5]))
    assert not passes("binary", np.int64([261]), np.uint8([5]))
    assert not passes("binary", np.int64([5]), np.uint8([5]), same_dtype=True)


def test_requant_allows_one_step():
    golden = np.zeros(2000, np.int8)
    assert passes("requant", golden, golden + 1)
    assert passes("requant", golden, changed(2, 2, golden))
    assert not passes("requant", golden, changed(3, 2, golden))
    assert not passes("requant", np.int8([127]), np.int8([-128]))
    assert not passes("close", golden, changed(1, 1, golden))


def test_cross_check_holds_the_error_against_numpy_s():
    golden = GOLDEN.astype(np.float64)
    assert passes("cross_check", golden, GOLDEN * 1.014, plain=GOLDEN * 1.01)
    assert not passes("cross_check", golden, GOLDEN * 1.016, plain=GOLDEN * 1.01)
    assert passes("cross_check", golden, GOLDEN * 1.016, plain=GOLDEN * 1.01, level="L0")
    assert not passes("cross_check", golden, GOLDEN * 1.014, plain=GOLDEN)
    zeros = np.zeros(10, np.float32)
    assert passes("cross_check", zeros, changed(2, 1e-6, zeros))
    assert not passes("cross_check", zeros, changed(3, 1e-6, zeros))
    assert not passes("cross_check", zeros, changed(1, 1.0, zeros))


def test_a_golden_may_be_wider_but_not_narrower():
    assert passes("close", np.float64([1, 1e9]), np.float16([1, np.inf]))
    assert not passes("close", np.float16([1]), np.float64([1]))
    assert not passes("close", np.float64([1]), np.float16([1]), same_dtype=True)


@pytest.mark.parametrize(
    ("dtype", "tolerance", "method"),
    [
        ("float32", Tolerance(), "verify"),
        ("float32", Tolerance(rtol=0.1), "close"),
        ("float32", Tolerance("requant"), "verify"),
        ("float64", Tolerance("cross_check"), "verify"),
        ("complex64", Tolerance("stat_rel_err"), "close"),
        ("int32", Tolerance("requant"), "binary"),
        ("bool", Tolerance("cosine"), "binary"),
    ],
)
def test_the_choice_of_method(dtype, tolerance, method):
    assert method_for(np.dtype(dtype), tolerance) == method

"""Every ufunc and cast, for every dtype, on the values at the edges."""

import itertools

import numpy as np
import pytest

from docc.library.table import TABLE
from support.devices import REAL_GPUS
from support.lines import all_agree

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = ["bool", *INTEGERS, "float16", "float32", "float64", "complex64", "complex128"]
UFUNCS = sorted(
    {u for u in vars(np).values() if isinstance(u, np.ufunc) and u in TABLE and not u.signature},
    key=lambda ufunc: ufunc.__name__,
)
#: Where the operands are zeros of both signs, NumPy's choice depends on the processor.
CHOOSING = ("minimum", "maximum", "fmin", "fmax")


def swept(*by_default):
    return [d if d in by_default else pytest.param(d, marks=pytest.mark.slow) for d in DTYPES]


def edge_values(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "c":
        parts = [0.0, -0.0, 1.0, -2.5, np.inf, -np.inf, np.nan]
        return np.array([complex(*pair) for pair in itertools.product(parts, parts)], dtype)
    if dtype.kind == "f":
        limits = np.finfo(dtype)
        sizes = [0, limits.smallest_subnormal, limits.tiny, 0.1, 0.5, 1, 1.5, 2, 2.5, 3, 7, 100]
        sizes = np.array([*sizes, limits.max, np.inf], dtype)
        return np.array([*sizes, *-sizes, np.nan], dtype)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    values = [low, low + 1, -7, -2, -1, 0, 1, 2, 3, 7, 8, 31, 32, 63, 64, high - 1, high]
    return np.array([value for value in values if low <= value <= high], dtype)


def all_pairs(left, right):
    x, y = np.meshgrid(edge_values(left), edge_values(right), indexing="ij")
    return {"x": x.ravel(), "y": y.ravel()}


def call_of(ufunc, *operands):
    text = f"np.{ufunc.__name__}({', '.join(operands[: ufunc.nin])})"
    return f"{text} + np.False_" if ufunc.__name__ in CHOOSING else text


@pytest.mark.parametrize(
    "target", ["openmp", pytest.param("none", marks=pytest.mark.slow), *REAL_GPUS]
)
@pytest.mark.parametrize("dtype", swept("float64"))
def test_every_ufunc(dtype, target):
    lines = [call_of(ufunc, "x", "y") for ufunc in UFUNCS] + ["x ** (y & 63)", "np.ldexp(x, k)"]
    values = all_pairs(dtype, dtype)
    values["k"] = np.resize([0, 1, -1, 20, -150, 2000, 2**40, -(2**40)], values["x"].shape)
    all_agree(lines, values, ulps=8, target=target)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_powers_on_a_simulated_gpu(dtype):
    all_agree(["np.power(x, y)"], all_pairs(dtype, dtype), ulps=8, target="cuda", platform="sim")


@pytest.mark.parametrize("target", ["openmp", *REAL_GPUS])
@pytest.mark.parametrize("dtype", swept("uint64"))
def test_mixed_dtypes(dtype, target):
    values = {"x": edge_values(dtype)[:, None], **{name: edge_values(name) for name in DTYPES}}
    operators = ["+", "//", "<", "==", ">>"]
    lines = [f"x {sign} {name}" for name in DTYPES for sign in operators]
    all_agree(lines, values, target=target)


@pytest.mark.parametrize("target", ["openmp", *REAL_GPUS])
@pytest.mark.parametrize("dtype", swept("float32"))
def test_casts(dtype, target):
    x = edge_values(dtype)
    # A float that no integer holds converts to whatever the processor gives.
    values = {"x": x, "modest": x[(x.real >= 0) & (x.real < 127)]}
    sources = {
        name: "modest" if name in INTEGERS and x.dtype.kind in "fc" else "x" for name in DTYPES
    }
    lines = [f"{source}.astype('{name}')" for name, source in sources.items()]
    all_agree(lines, values, ulps=0, target=target)


@pytest.mark.parametrize("dtype", swept("int32"))
def test_operators_on_numpy_scalars(dtype):
    values = edge_values(dtype)[:: 3 if dtype.startswith("complex") else 1]
    if dtype.startswith("complex"):  # NumPy orders these one way in arrays, another as scalars.
        values = values[~np.isnan(values.imag)]
    signs = "+ - * / // % ** << >> & | ^ < <= == !=".split()
    lines = [f"x {sign} y" for sign in signs] + ["-x", "~x", "abs(x)", "x ** 2", "x ** 0.5"]
    all_agree(lines, *({"x": x, "y": y} for x in values for y in values))


@pytest.mark.parametrize("dtype", swept("uint8"))
def test_python_scalars_are_weak(dtype):
    scalars = ["n", "s", "z", "flag", "-1", "300", "2**63", "2**70", "1e300", "True"]
    forms = ["x + {}", "{} - x[1]", "x < {}", "{} == x[1]", "np.where(x > 0, x, {})"]
    forms += ["x += {}", "x[1] = {}", "x[:] = {}", "x[x > 0] = {}", "x[[1]] = {}"]
    lines = [form.format(scalar) for form in forms for scalar in scalars]
    # The other powers of complex zeros and infinities depend on the order of the products.
    powers = [-1, 0, 2, 3, 0.5] + ["n", "s", 1, 2.0, -1.0] * (not dtype.startswith("complex"))
    lines += [f"x ** {power}" for power in powers]
    if dtype == "bool":  # The first has a dtype that depends on n. The others have two errors.
        lines = [line for line in lines if line not in ("x ** n", "x += 2**63", "x += 2**70")]
    pairs = [(2, 0.5), (-1, -1.5), (200, 1e30), (2**40, np.nan), (-(2**63), np.inf), (0, 2.0)]
    x = edge_values(dtype)
    all_agree(lines, *({"x": x, "n": n, "s": s, "z": 1 - 2j, "flag": True} for n, s in pairs))


def test_a_power_of_one_half_is_a_root():
    x = edge_values("float32")
    all_agree(["x ** s", "x ** 0.5"], {"x": x, "s": 0.5}, {"x": x, "s": 1.5})


@pytest.mark.parametrize("dtype", swept())
def test_storing_numpy_scalars(dtype):
    forms = ["x[0] = {}", "x[:] = {}", "x[[0]] = {}", "x[x == 0] = {}"]
    lines = [form.format(name) for name in DTYPES for form in forms]

    def values(number):
        return {"x": np.zeros(2, dtype), **{d: np.array(number).astype(d)[()] for d in DTYPES}}

    all_agree(lines, values(0), values(3), values(100))
    whole = [line for line in lines if "int" in line]
    all_agree(whole, values(-1), values(200), values(2**31), values(-(2**63)))

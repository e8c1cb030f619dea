"""What the Ascend target lowers to vector instructions, against NumPy on the simulators."""

import numpy as np
import pytest

import docc
from docc.targets.ascend import log
from docc.tools.comparison import Outcome, outcome_differences
from support.agreement import define
from support.npus import SIMULATORS, agrees_on_device, device_faults, npu_program, random

slow = pytest.mark.slow
pytestmark = pytest.mark.filterwarnings("error::docc.DoccPerformanceWarning")
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.5, 1e-5, -1e-5, 0.999, 30.0, -30.0, 6e4, -6e4]
SPECIAL += [np.inf, -np.inf, np.nan]


@pytest.fixture(params=SIMULATORS)
def platform(request):
    return request.param


def returning(parameters, *expressions):
    return define(f"def f({parameters}):\n    return {', '.join(expressions)},")


def same_bits(found, wanted, what):
    assert found.dtype == wanted.dtype, what
    np.testing.assert_array_equal(found, wanted, err_msg=what)
    zero = wanted == 0
    np.testing.assert_array_equal(np.signbit(found[zero]), np.signbit(wanted[zero]), err_msg=what)


def on_all_pairs(expressions, values, dtype, platform):
    x, y = (grid.ravel() for grid in np.meshgrid(*[np.array(values, dtype)] * 2))
    function = returning("x, y", *expressions)
    program = npu_program(function, platform)
    with np.errstate(all="ignore"):
        results = zip(expressions, program(x, y), function(x, y), strict=True)
    assert program.last_run.launches
    return results


EXACT = ["x + y", "x - y", "2 - x", "x - 2", "x * y", "x / y", "3 / x", "-x", "abs(x)"]
EXACT += ["np.sqrt(x)", "np.floor(x)", "np.ceil(x)", "np.trunc(x)", "np.rint(x)", "np.sign(x)"]
EXACT += ["np.where(x < y, x, 7)", "np.where(x >= 1, -0.0, y)", "np.heaviside(x, y)"]
TRUTHS = ["x < y", "x <= y", "x == y", "x != y", "1 < x", "x > 1", "~(x >= y)", "np.isnan(x)"]
TRUTHS += ["np.isinf(x)", "np.isfinite(x)", "(x < 0) & (y > 0)", "(x < 0) ^ (y < 0)"]
TRUTHS += ["x.astype(bool)", "(x < 0) == (y < 0)", "np.where(x < 0, y < 0, y > 1)"]
#: NumPy leaves open which of two zeros these give.
EXTREMES = ["np.maximum(x, y)", "np.minimum(x, 1)", "np.fmax(x, y)", "np.clip(x, -1, 2)"]
FLOATS = [np.float32, pytest.param(np.float16, marks=slow)]


@pytest.mark.parametrize("dtype", FLOATS)
def test_arithmetic_keeps_nan_infinity_and_the_sign_of_zero(dtype, platform):
    for what, found, wanted in on_all_pairs(EXACT, SPECIAL, dtype, platform):
        same_bits(found, wanted, what)


@pytest.mark.parametrize("dtype", FLOATS)
def test_comparisons_and_extremes(dtype, platform):
    for what, found, wanted in on_all_pairs(TRUTHS + EXTREMES, SPECIAL, dtype, platform):
        np.testing.assert_array_equal(found, wanted, err_msg=what, strict=True)


@slow
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_mathematical_functions(dtype, platform):
    names = "exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh"
    calls = [f"np.{name}(x)" for name in (*names.split(), "arcsinh", "arccosh", "arctanh")]
    calls += [f"np.{name}(x, y)" for name in ("power", "arctan2", "hypot", "logaddexp")]
    for what, found, wanted in on_all_pairs(calls, SPECIAL, dtype, platform):
        limits = np.finfo(dtype)
        # The logarithm of a sum near one is accurate only beside its terms.
        atol = limits.eps if "logaddexp" in what else limits.smallest_normal
        np.testing.assert_allclose(found, wanted, 4 * limits.eps, atol, err_msg=what, strict=True)


@slow
def test_functions_keep_their_accuracy_near_zero(platform):
    x = np.geomspace(1e-30, 80, 20_001, dtype=np.float32)
    x = np.concatenate([x, -x, np.linspace(-2, 2, 20_001, dtype=np.float32), np.float32([-0.0])])
    function = returning("x", "np.tanh(x)", "np.sinh(x)")
    results = npu_program(function, platform)(x)
    for found, wanted in zip(results, function(x.astype(np.float64)), strict=True):
        np.testing.assert_array_max_ulp(found, wanted.astype(np.float32), 4)
        np.testing.assert_array_equal(np.signbit(found), np.signbit(x))


@slow
def test_subnormal_sides_have_a_hypotenuse_and_an_angle(platform):
    values = [0, 1e-40, -3e-41, 2e-38]
    calls = ["np.hypot(x, y)", "np.arctan2(x, y)"]
    for what, found, wanted in on_all_pairs(calls, values, np.float32, platform):
        np.testing.assert_allclose(found, wanted, rtol=5e-7, atol=3e-45, err_msg=what)


@slow
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_remainders_and_signs_are_exact(dtype, platform):
    expressions = ["x % 1", "x % 8", "np.fmod(x, 2)", "np.copysign(x, y)", "np.copysign(3, x)"]
    expressions += ["np.where(np.signbit(x), y, 5)"]
    limits = np.finfo(dtype)
    values = [*SPECIAL, -16, -limits.smallest_subnormal, 1 / limits.eps - 0.5, limits.min]
    for what, found, wanted in on_all_pairs(expressions, values, dtype, platform):
        same_bits(found, wanted, what)


@slow
def test_a_remainder_that_the_library_would_round_is_the_hosts():
    x, function = np.float32([1, 0.3, 1e9, -7]), returning("x", "np.fmod(x, 0.1)")
    with pytest.warns(docc.DoccPerformanceWarning, match="no fmod of float32"):
        [found] = npu_program(function)(x)
    same_bits(found, np.fmod(x, 0.1), "fmod")


@slow
def test_beyond_the_librarys_range(platform):
    x = np.array([1e5, -3e30, 2], np.float32)
    sine, area = npu_program(returning("x", "np.sin(x)", "np.arcsinh(x)"), platform)(x)
    np.testing.assert_allclose(sine, [np.nan, np.nan, np.sin(2)], rtol=1e-6)
    np.testing.assert_allclose(area, np.arcsinh(x), rtol=1e-6)


def test_int32_wraps_and_compares_exactly(platform):
    values = [0, 1, -1, 7, 2**24 + 1, 2**24, 2**31 - 1, -(2**31)]
    expressions = ["x + y", "x - y", "5 - x", "x * y", "-x", "abs(x)", "np.sign(x)", "x ^ y", "~x"]
    expressions += ["x < y", "x <= 7", "x == y", "x != y", "np.where(x > y, x, 3)", "x | 12"]
    expressions += ["np.maximum(x, y)", "x.astype(np.float32)", "x.astype(np.float16)"]
    for what, found, wanted in on_all_pairs(expressions, values, np.int32, platform):
        np.testing.assert_array_equal(found, wanted, err_msg=what, strict=True)


@slow
def test_shifts_and_short_integers(platform):
    values = [0, 1, -1, -7, 127, 128, -129, 256, 32768, -32769, 2**31 - 1, -(2**31)]
    expressions = [
        "x >> 2",
        "x << 3",
        "y << 31",
        "x // 4",
        "x % 8",
        "x // 2**30",
        "x + (y[3] << 29)",
    ]
    expressions += [f"x.astype(np.{name})" for name in ("uint8", "int8", "int16")]
    for what, found, wanted in on_all_pairs(expressions, values, np.int32, platform):
        np.testing.assert_array_equal(found, wanted, err_msg=what, strict=True)

    def quantised(x):
        levels = np.rint(x * 255 - 128).astype(np.int8)
        pixels, masked = (x * 255).astype(np.uint8), np.where(x > 0.5, 0, -np.inf)
        return pixels, levels, levels.astype(np.int16), masked.astype(np.float32)

    agrees_on_device(quantised, platform, np.linspace(0, 1, 3001, dtype=np.float32))


@slow
@pytest.mark.parametrize("dtype", [np.int32, np.uint8])
def test_integers_compare_with_any_python_int(dtype, platform):
    function = returning("x, n", "x < n", "x >= n", "x == n", "n != x", "n < x")
    limits = np.iinfo(dtype)
    x = np.array([0, 7, 8, limits.min, limits.max], dtype)
    for bound in (7, limits.min, limits.max, limits.max + 1, 2**32 + 7, 7 - 2**32, -(2**63)):
        agrees_on_device(function, platform, x, bound)


@slow
def test_a5_computes_in_int64():
    values = [0, -1, 2**40 + 1, 2**63 - 1, -(2**63)]
    expressions = ["x + y", "x * y", "x < y", "np.where(x > y, x, 3)", "x.astype(np.float32)"]
    expressions += ["x + np.arange(len(x)) * 3", "x.sum()", "y.max()", "x & y"]
    for what, found, wanted in on_all_pairs(expressions, values, np.int64, "a5sim"):
        np.testing.assert_array_equal(found, wanted, err_msg=what, strict=True)


@slow
def test_casts(platform):
    x = np.array([*SPECIAL, 65519.9, 65520, 2049, 2051, 3e9, -3e9, 1e-7], np.float32)
    function = returning("x", "x.astype(np.float16)", "x.astype(np.int32)")
    halves, integers = npu_program(function, platform)(x)
    with np.errstate(all="ignore"):
        same_bits(halves, x.astype(np.float16), "float16")
        fits = abs(x) < 2**31
        np.testing.assert_array_equal(integers, np.where(fits, x.astype(np.int32), -(2**31)))

    function = returning("a, b, c, d", "a.astype(np.float32) / 255", "b * x32", "c > 5", "d * x32")
    function.__globals__["x32"] = np.float32(2)
    counts = np.arange(300)
    shorts = [counts.astype(dtype) for dtype in (np.uint8, np.int8, np.int16)]
    agrees_on_device(function, platform, *shorts, counts % 3 == 0)


def broadcasting(cube, row, column, plane, scale):
    return (cube + row) * column[:, None] - plane[:, None, :] * scale[0]


def masked_update(x, y):
    y[x > 0.5] = 1
    x[y < 0.25] = 0


def by_position(x):
    return np.tril(x, 1) + np.arange(x.shape[1], dtype=np.float32)


def whole_reductions(x):
    return x.sum(), x.mean(), x.max(), x.min(), (x > 0.5).sum(), (x > 0.99).any(), (x > 0.1).all()


def column_reductions(x):
    return x.sum(axis=0), x.max(axis=0), x.std(axis=0), (x > 0.5).any(axis=0)


def row_reductions(x):
    return x.sum(axis=1), x.min(axis=1), x.std(axis=1), (x > 0.5).sum(axis=1), (x > 0.9).any(axis=1)


def middle_axis(x):
    return x.mean(axis=1), x.max(axis=(0, 2)), x.sum(axis=(1, 2))


def column_softmax(x):
    e = np.exp(x - x.max(axis=0))
    return e / e.sum(axis=0)


def normalise_in_place(x):
    x -= x.mean(axis=1, keepdims=True)
    x /= np.abs(x).max(axis=1, keepdims=True)


def sums_in_loops(x, columns, rows):
    total = np.float32(0)
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            columns[j] += x[i, j]
            total += x[i, j]
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            rows[i] += x[i, j] * x[i, j]
    return total


def recurrence(x, out, steps):
    for i in range(len(x)):
        a, b = x[i], np.float32(1)
        for step in range(steps):
            a, b = b, a + b
            if step % 2:
                b = b * np.float32(0.5)
        out[i] = a - b if a > b else b


def sweeps_over_rows(x, totals):
    for i in range(len(x)):
        for _ in range(3):
            x[i] = x[i] * 0.5 + totals[i]
            totals[i] += x[i, 1:].max()


def last_row_wins(x, out):
    for i in range(x.shape[1]):
        for step in range(len(x)):
            for row in range(len(out)):
                out[row, i] = x[step, i] + row


def look_up_rows(table, x, shift):
    out = np.empty_like(x)
    for i in range(x.shape[0]):
        out[i] = x[i] + table[(i + shift) % len(table)]
    return out


def triangle(x, out):
    for i in range(x.shape[0]):
        out[i] = x[i, : i + 1].sum()


def shift_in_place(x):
    x[1:] = x[:-1] * 2
    x[0] = x[-1]


def stencil_3d(u):
    return u[2:, 1:-1, 1:-1] + u[1:-1, :-2, 1:-1] - 2 * u[1:-1, 1:-1, 2:]


def many_streams(x):
    near = x[:-11] + x[1:-10] + x[2:-9] + x[3:-8] + x[4:-7] + x[5:-6]
    return near + x[6:-5] + x[7:-4] + x[8:-3] + x[9:-2] + x[10:-1] + x[11:]


def reserved_names(tile, count, half, Add, pipe, npu):
    grid = tile * half + count.sum(axis=1, keepdims=True)
    return grid * Add + pipe - npu


def matrix_and_vectors(a, x, y):
    return a @ x, y @ a


def matrix(seed=0):
    return random((131, 70), seed=seed)


PROGRAMS = {
    broadcasting: (random((3, 50, 21)), random(21), random(50), random((3, 21)), random(2)),
    masked_update: (random(3001), random(3001, seed=1)),
    whole_reductions: (random((301, 703))[:, :-1],),
    column_reductions: (matrix(),),
    row_reductions: (matrix(),),
}
MORE_PROGRAMS = {
    by_position: (random((300, 270)),),
    middle_axis: (random((5, 70, 33)),),
    column_softmax: (matrix(),),
    normalise_in_place: (matrix(),),
    sums_in_loops: (matrix(), random(70), random(131)),
    recurrence: (random(1001), random(1001), 5),
    sweeps_over_rows: (matrix(), random(131)),
    last_row_wins: (random((6, 300)), random((3, 300))),
    look_up_rows: (random((7, 70)), matrix(), -3),
    triangle: (random((70, 70)), random(70)),
    shift_in_place: (matrix(),),
    stencil_3d: (random((5, 700, 11)),),
    many_streams: (random(5001),),
    reserved_names: (matrix(), matrix(1), 2.0, 3, matrix(2), np.float32(1)),
    matrix_and_vectors: (matrix(), random(70), random(131)),
}


@pytest.mark.parametrize(
    "function", [*PROGRAMS, *(pytest.param(f, marks=slow) for f in MORE_PROGRAMS)]
)
def test_a_program_runs_on_the_device(function, platform):
    agrees_on_device(function, platform, *(PROGRAMS | MORE_PROGRAMS)[function])


@slow
@pytest.mark.parametrize("function", [whole_reductions, column_reductions, row_reductions])
def test_reductions_keep_nan_and_infinity(function, platform):
    x = matrix()
    for place, value in (((5, 3), np.inf), ((7, 9), np.nan), ((130, 69), -np.inf)):
        x[place] = value
        agrees_on_device(function, platform, x)


@slow
def test_a_long_float32_sum_is_as_accurate_as_numpys(platform):
    x = np.full((30_001, 7), 0.1, np.float32)
    function = returning("x", "x[:, 1:].sum()", "x.sum(axis=1).sum()")
    exact = np.float64(x[0, 0]) * len(x) * np.array([6, 7])
    np.testing.assert_allclose(npu_program(function, platform)(x), exact, rtol=2e-6)


@slow
@pytest.mark.parametrize("columns", [7, 8])
def test_a_sum_over_many_short_rows_is_as_accurate(columns, platform):
    x = np.full((2, 10_001, columns), 0.1, np.float32)[:, :, :7]
    [found] = npu_program(returning("x", "x.sum(axis=(1, 2))"), platform)(x)
    np.testing.assert_allclose(found, np.float64(x[0, 0, 0]) * x[0].size, rtol=2e-6)


@slow
def test_adjacent_reduced_axes_travel_together(platform, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCC_SIM_LOG_PATH", str(tmp_path))
    x, function = random((3, 5, 7, 9)), returning("x", "x[:, :, 1:].mean(axis=(2, 3))")
    agrees_on_device(function, platform, x)
    steps = [step for block in log.read(tmp_path)[0].blocks for step in block.trace]
    assert [step.bytes for step in steps if step.pipe == "MTE2" and step.memory] == [6 * 9 * 4] * 15


@slow
def test_stores_to_different_rows_do_not_drain_the_pipes(platform, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCC_SIM_LOG_PATH", str(tmp_path))
    function = returning("x, gain", "(x + x.max(axis=(1, 2), keepdims=True)) * gain")
    agrees_on_device(function, platform, random((3, 5, 70)), random(70), launches=1)
    pipes = [step.pipe for step in log.read(tmp_path)[0].blocks[0].trace]
    assert "MTE3" in pipes
    assert "ALL" not in pipes


def axpy_into(x, y, out):
    out[:] = 2 * x + y


@slow
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(
    "views",
    [
        lambda a, b, c: (a[:, ::2], b[:, 1::2], c[:, ::2]),
        lambda a, b, c: (a[:, ::-2], b[::-1, 1::2], c[::-1, ::-2]),
        lambda a, b, c: (a[:, :90], b[:, :90].T, c[:, 3:93]),
        lambda a, b, c: (a[::-1, :50], np.broadcast_to(b[0, :50], (90, 50)), c[:, :50]),
        lambda a, b, c: (a.ravel()[::3], np.broadcast_to(b[0, 0], 5400), c.ravel()[1::3]),
        lambda a, b, c: (a[1:], a[:-1], a[:-1]),
    ],
    ids=["strided", "reversed", "transposed", "repeated rows", "long", "overlapping"],
)
def test_layouts(views, dtype, platform):
    program, outcomes = npu_program(axpy_into, platform), []
    for function in (axpy_into, program):
        arrays = [random((90, 180), dtype, seed) for seed in range(3)]
        function(*views(*arrays))
        outcomes.append(Outcome(None, None, arrays))
    assert not list(outcome_differences(*outcomes))
    assert program.last_run.launches


@pytest.mark.parametrize("dtype", FLOATS)
@slow
def test_products_of_any_layout(dtype, platform):
    def products(a, b, c, batch):
        c += 2 * (a @ b)
        return a.T @ c, c @ b.T, a[::-1, 1:] @ b[1:, 2:], batch @ b

    shapes = [(37, 19), (19, 45), (37, 45), (3, 5, 19)]
    agrees_on_device(products, platform, *(random(shape, dtype) for shape in shapes))


@slow
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_kernels_use_nothing_that_a_core_lacks(dtype, platform, tmp_path):
    def everything(x, pixels, alpha):
        spread = np.sqrt(x.var(axis=1, keepdims=True) + 1e-5) + pixels[:, :1]
        scaled = np.exp(alpha) * (x - x.mean(axis=1, keepdims=True)) / spread
        return scaled.astype(x.dtype) @ x.T, (x > 0).sum(), x.sum(), np.tril(x)[:, ::2] * 2

    arguments = random((9, 9), dtype), np.ones((9, 9), np.uint8), dtype(2)
    npu_program(everything, platform).compile(*arguments, output_folder=tmp_path)
    [source] = tmp_path.glob("*.cpp")
    assert source.read_text().count("__global__") >= 2
    assert not device_faults(source, platform)

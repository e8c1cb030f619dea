"""What the Ascend simulator computes and logs for kernels that keep its rules."""

import json
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from docc.errors import DeviceError
from docc.targets.ascend import log
from support.npus import SIMULATORS, npu_cases

#: In the order of npu_kernels.cpp.
ARITHMETIC = [
    *(np.add, np.subtract, np.multiply, np.maximum, np.minimum),
    *(lambda a, b, f=f: f(a, 3) for f in (np.add, np.multiply, np.maximum, np.minimum)),
    lambda a, b: np.full_like(a, 3),
    lambda a, b: np.arange(3, 3 + a.size, dtype=a.dtype),
    lambda a, b: np.maximum(a, 0),
]
UNARY = "abs exp log sqrt tanh sin cos tan erf arcsin arccos arctan sinh cosh arcsinh arccosh"
REAL = [
    "divide",
    *UNARY.split(),
    "arctanh",
    "floor",
    "ceil",
    "rint",
    "trunc",
    "sign",
    "power",
    "fmod",
]
#: The vendor's formula, and operands for which its rounding in float32 spoils the result.
BY_FORMULA = {
    "tanh": (lambda a, b: (np.exp(2 * a) - 1) / (np.exp(2 * a) + 1), 1e-9, 1),
    "sinh": (lambda a, b: np.exp(a) / 2 - np.exp(-a) / 2, 1e-9, 1),
    "fmod": (lambda a, b: a - np.trunc(a / b) * b, 1, 0.1),
}
NONE, RINT, FLOOR, CEIL, ROUND, TRUNC, ODD = range(7)


@pytest.fixture(params=SIMULATORS)
def kernels(request):
    return npu_cases("kernels", request.param)


@pytest.fixture
def logged(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCC_SIM_LOG_PATH", str(folder := tmp_path / "new" / "log"))
    return folder


def bench(case, which, a, b=None, dtype=None, results=None):
    c = np.zeros(a.size if results is None else results, dtype or a.dtype)
    case(a, a if b is None else b, c, a.size, c.size, which)
    return c


def add_twice(kernels, size, blocks):
    x, y = np.arange(size, dtype="f4"), np.ones(size, "f4")
    kernels.add_twice(x, y, size, blocks)
    np.testing.assert_array_equal(y, 2 * x + 1)


@pytest.mark.parametrize(
    ("size", "blocks"), [(0, 1), (1, 48), (257, 1), (10_001, 3), (99_999, 100)]
)
def test_a_pipeline_of_tiles(kernels, size, blocks):
    add_twice(kernels, size, blocks)


def test_threads_share_a_device(kernels):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda size: add_twice(kernels, 5000 + size % 3, 4), range(40)))


@pytest.mark.parametrize(
    "dtype", ["float32", "float16", "int32", pytest.param("int64", marks=pytest.mark.slow)]
)
def test_arithmetic_is_exact(dtype):
    kernels = npu_cases("kernels", "a5sim" if dtype == "int64" else "a2a3sim")
    rng = np.random.default_rng(0)
    if dtype.startswith("int"):
        a, b = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (2, 777), dtype)
    else:
        a, b = rng.normal(0, 99, (2, 777)).astype(dtype)
        a[:3], b[2:5] = (np.nan, np.inf, -np.inf), (np.inf, np.nan, 0)
    for which, function in enumerate(ARITHMETIC):
        with np.errstate(all="ignore"):
            wanted = function(a, b)
        np.testing.assert_array_equal(bench(getattr(kernels, f"on_{dtype}"), which, a, b), wanted)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("name", [name for name in REAL if name not in BY_FORMULA])
def test_a_function_is_within_an_ulp(kernels, dtype, name):
    ranges = {"arccosh": (1, 9), "arcsin": (-1, 1), "arccos": (-1, 1), "arctanh": (0.01, 0.98)}
    a = np.linspace(*ranges.get(name, (-4, 4.5)), 301).astype(dtype)
    b = np.linspace(1, 3, 301).astype(dtype)
    function = np.frompyfunc(math.erf, 1, 1) if name == "erf" else getattr(np, name)
    with np.errstate(all="ignore"):
        wanted = function(*[a.astype("f8"), b.astype("f8")][: function.nin]).astype("f8")
    found = bench(getattr(kernels, f"on_{dtype}"), len(ARITHMETIC) + REAL.index(name), a, b)
    np.testing.assert_allclose(found, wanted, rtol=np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("name", BY_FORMULA)
def test_a_function_is_no_better_than_its_documented_formula(kernels, dtype, name):
    formula, *spoilt = BY_FORMULA[name]
    which = len(ARITHMETIC) + REAL.index(name)
    a, b = np.linspace(-4, 4.5, 301).astype(dtype), np.linspace(1, 3, 301).astype(dtype)
    found = bench(getattr(kernels, f"on_{dtype}"), which, a, b)
    wanted = formula(a.astype("f8"), b.astype("f8"))
    np.testing.assert_allclose(found, wanted, np.finfo(dtype).eps, 2 * np.finfo("f4").eps)
    assert bench(kernels.on_float32, which, *np.float32(spoilt)[:, None]) == 0


def test_the_estimates_are_coarse(kernels):
    a, first = np.linspace(1, 9, 99, dtype="f4"), len(ARITHMETIC) + len(REAL)
    for which, wanted in [(first, a**-0.5), (first + 1, 1 / a)]:
        assert 1e-4 < abs(bench(kernels.on_float32, which, a) / wanted - 1).max() < 2e-3


def test_only_a5_flushes_subnormals(kernels):
    found = bench(kernels.on_float32, len(ARITHMETIC) + REAL.index("exp"), np.float32([-100]))
    assert (found[0] == 0) == (kernels.platform.name == "a5sim")


def test_bits(kernels):
    a, b = np.random.default_rng(0).integers(-(2**15), 2**15, (2, 99), "i2")
    for which, wanted in enumerate([a & b, a | b, ~a, a << 3, a >> 3]):
        np.testing.assert_array_equal(bench(kernels.on_int16, which, a, b), wanted)


@pytest.mark.slow
def test_what_only_a5_has():
    case = npu_cases("kernels", "a5sim").only_on_a5
    a, b = np.int64([7, -7, 2**60 + 1, 5]), np.int64([2, 2, 1, -1])
    for which, wanted in enumerate([[3, -3, 2**60 + 1, -5], -a, abs(a), a - 3]):
        np.testing.assert_array_equal(bench(case, which, a, b), wanted)
    with pytest.raises(DeviceError, match="garbage reaches global memory"):
        bench(case, 0, a, 0 * b)


@pytest.mark.parametrize(
    ("mode", "wanted"),
    [
        (RINT, [-2, -2, 0, 2, 3]),
        (FLOOR, [-3, -2, 0, 1, 2]),
        (CEIL, [-2, -1, 1, 2, 3]),
        (ROUND, [-3, -2, 1, 2, 3]),
        (TRUNC, [-2, -1, 0, 1, 2]),
    ],
)
def test_a_cast_rounds_and_saturates(kernels, mode, wanted):
    a = np.float32([-2.5, -1.5, 0.5, 1.5, 2.75, np.nan, 3e9, -np.inf])
    found = bench(kernels.float32_to_int32, mode, a, dtype="i4")
    assert found.tolist() == [*wanted, 0, 2**31 - 1, -(2**31)]
    np.testing.assert_array_equal(bench(kernels.float32_to_float32, mode, a), [*wanted, *a[5:]])
    found = bench(kernels.float16_to_uint8, mode, np.float16([*a[:5], 300]), dtype="u1")
    assert found.tolist() == [*np.maximum(wanted, 0), 255]


@pytest.mark.parametrize(
    ("mode", "wanted"),
    [
        (NONE, [2048, -2052, np.inf, 0]),
        (FLOOR, [2048, -2052, 65504, 0]),
        (CEIL, [2050, -2050, np.inf, 2**-24]),
        (ROUND, [2050, -2052, np.inf, 0]),
        (TRUNC, [2048, -2050, 65504, 0]),
        (ODD, [2050, -2050, 65504, 2**-24]),
    ],
)
def test_a_cast_to_half_rounds(kernels, mode, wanted):
    a = np.float32([2049, -2051, 1e6, 1e-9])
    assert bench(kernels.float32_to_float16, mode, a, dtype="f2").tolist() == wanted


def test_casts_to_float(kernels):
    halves = np.arange(0, 65536, 17, dtype="u2").view("f2")[::2].copy()
    np.testing.assert_array_equal(
        bench(kernels.float16_to_float32, NONE, halves, dtype="f4"), halves
    )
    # Through a double, the first would be rounded twice.
    wide = np.int64([2**60 + 2**36 + 1, -(2**63), 0])
    found = bench(kernels.int64_to_float32, RINT, wide, dtype="f4")
    assert found.tolist() == [2.0**60 + 2.0**37, -(2.0**63), 0]


def test_comparisons_select(kernels):
    a, b = np.random.default_rng(0).choice(np.float32([-1, 0, 2, np.nan]), (2, 333))
    for which, mask in enumerate([a < b, a > b, a == b, a <= b, a >= b, a != b]):
        np.testing.assert_array_equal(bench(kernels.where, which, a, b), np.where(mask, a, -1))
    np.testing.assert_array_equal(bench(kernels.at_least_zero, 0, a, b), np.where(a >= 0, a, b))


@pytest.mark.parametrize("size", [1, 63, 65, 2000])
def test_reductions(kernels, size):
    a = np.random.default_rng(size).integers(-99, 99, size).astype("f4")
    assert bench(kernels.reduce, 0, a, results=1) == a.sum()
    for which, index in [(1, a.argmax()), (2, a.argmin())]:
        found = bench(kernels.reduce, which, a, results=2)
        assert (found[0], found.view("u4")[1]) == (a[index], index)
    a[-1] = np.nan
    assert all(np.isnan(bench(kernels.reduce, which, a, results=1)) for which in range(3))


def test_gather(kernels):
    a, places = np.arange(100, dtype="f4"), np.arange(100, dtype="u4")[::-1] % 7
    np.testing.assert_array_equal(bench(kernels.take, 8, a, 4 * places), a[2 + places])


def test_brcb_fills_a_block_with_each_element(kernels):
    a = np.arange(16, dtype="f4")
    found = bench(kernels.spread, 0, a, results=128)
    np.testing.assert_array_equal(found, a.reshape(2, 8).T.repeat(8))


def test_rows_are_padded(kernels):
    source, found = np.arange(21, dtype="i4").reshape(3, 7), np.full((3, 9), 99, "i4")
    kernels.padded_rows(source, found)
    assert found.tolist() == [[-1, *row[:5], -1, -1, 99] for row in source]


def test_cores_meet_after_atomic_stores(kernels):
    parts, totals = np.arange(320, dtype="f4").reshape(40, 8), np.ones(8, "f4")
    wanted = parts.sum(axis=0) + 1
    kernels.all_reduce(parts, totals, 40)
    np.testing.assert_array_equal([totals, *parts], [wanted] * 41)


def test_scalar_writes_reach_memory(kernels):
    values = np.repeat(np.int64([[10], [20], [30]]), 8, axis=1)
    kernels.scalar_lines(values)
    np.testing.assert_array_equal(values, values[:, :1] + np.arange(8))


def test_printing(kernels, capfd):
    kernels.print_blocks(np.int32([4, -5]), 1)
    lines = ["block 0, 0.500000 and text", "DumpTensor 7: [4, -5]"]
    assert capfd.readouterr().out.splitlines() == [f"[AIV Block 0/1] {line}" for line in lines]


def test_blocks_run_backwards_or_shuffled(kernels, capfd, monkeypatch):
    def order(seed):
        monkeypatch.setenv("DOCC_SIM_SEED", seed)
        kernels.print_blocks(np.int32([0, 0]), 9)
        lines = capfd.readouterr().out.splitlines()
        return [int(line.split("block ")[1][0]) for line in lines if "text" in line]

    assert order("") == list(range(9))[::-1]
    assert order("1") == order("1") != order("2")
    assert sorted(order("1")) == list(range(9)) != order("1")


def test_the_log_has_each_core_and_pipe(kernels, logged):
    add_twice(kernels, 1000, 3)
    add_twice(kernels, 1, 70)
    first, second = log.read(logged)
    assert (first.kernel, first.kind, first.device, first.fault) == ("axpy", "vector", 0, "")
    assert first.chip == kernels.platform.chip().name
    assert first.bytes_by_core("MTE2") == {0: 8 * (256 + 232), 1: 8 * 256, 2: 8 * 256}
    assert (first.bytes("MTE3"), first.bytes("S")) == (4000, 0)
    block = first.blocks[1]
    assert block.buffers == [("VECIN", 2, 2048), ("VECOUT", 2, 1024)]
    assert (block.buffer_bytes, block.pipes["V"]) == (6144, (2, 2048))
    work = [step for step in block.trace if step.bytes]
    assert [step.pipe for step in work] == ["MTE2", "MTE2", "V", "V", "MTE3"]
    assert (work[2].name, work[3].name, work[3].line - work[2].line) == ("Muls", "Add", 2)
    assert work[0].memory != work[1].memory == work[4].memory
    assert work[4].memory[1:4] == (1024, 1024, 1)
    assert "PipeBarrier" in [step.name for step in block.trace]
    assert len(second.blocks) == 70
    assert len(second.bytes_by_core("MTE2")) == kernels.platform.chip().vector_cores


def test_the_log_keeps_a_launch_that_failed(kernels, logged):
    with pytest.raises(DeviceError, match="garbage") as caught:
        bench(kernels.on_float32, 0, np.ones(3, "f4"), results=4)
    [launch] = log.read(logged)
    assert "garbage" in launch.fault and launch.fault in str(caught.value)
    assert launch.blocks[0].trace[-1].pipe == "MTE3"


def test_a_log_that_cannot_be_written_is_an_error(kernels, logged):
    logged.parent.write_text("a file")
    with pytest.raises(DeviceError, match="DOCC_SIM_LOG_PATH names: Not a directory"):
        add_twice(kernels, 1, 1)


SAMPLE = {
    **{"format": "docc-ascend-log", "format_version": 1, "time_ns": 5, "chip": "Ascend910B1"},
    **{"device": 0, "kind": "vector", "kernel": "k", "fault": ""},
    "blocks": [
        {
            **{"number": 0, "core": 0, "buffer_bytes": 32, "pipes": {"MTE2": [1, 8]}},
            "buffers": [["VECIN", 1, 32]],
            "trace": [["MTE2", "DataCopyPad", 7, 8, [0, 4, 4, 2, 16]], ["V", "DeQue", 8, 0]],
        }
    ],
}


def test_a_log_of_version_1_is_read(tmp_path):
    (tmp_path / "ascend-1.jsonl").write_text(json.dumps(SAMPLE))
    (tmp_path / "ascend-2.jsonl").write_text(json.dumps({**SAMPLE, "time_ns": 4, "kernel": "j"}))
    (tmp_path / "notes.txt").write_text("not a log")
    earlier, later = log.read(tmp_path)
    assert (earlier.kernel, later.kernel, later.bytes("MTE2")) == ("j", "k", 8)
    assert [step.memory for step in later.blocks[0].trace] == [log.Rows(0, 4, 4, 2, 16), None]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (json.dumps({**SAMPLE, "format_version": 2}), "its format and version are"),
        (json.dumps({**SAMPLE, "blocks": [{}]}), "it lacks 'number'"),
        (json.dumps(SAMPLE)[:-9], "Expecting"),
        ("[]", ""),
    ],
)
def test_a_bad_log_is_an_error(tmp_path, line, message):
    (tmp_path / "ascend-1.jsonl").write_text(f"{json.dumps(SAMPLE)}\n{line}\n")
    with pytest.raises(ValueError, match=f"ascend-1.jsonl:2 is no launch of a log: {message}"):
        log.read(tmp_path)

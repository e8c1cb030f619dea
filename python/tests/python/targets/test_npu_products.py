"""The simulator's Matmul API: its results, and each of its rules on a kernel that breaks it."""

import numpy as np
import pytest

from docc.errors import DeviceError
from docc.targets.ascend import log
from support.npus import SIMULATORS, npu_cases

#: In the order of `Flaw` in npu_products.cpp.
FLAWS = [
    "the matrix . is .* of a buffer of",
    "IterateAll at line .*: End does not follow it",
    "SetOrgShape .* must come before the matrices",
    "REGIST_MATMUL_OBJ has not been called",
    "SetTail .* from 1 to the tiling's",
    "the tiling was made for other types",
    "SetTensorA .* the transposition differs",
    "not from a GetTiling that succeeded",
    r"block \d+ writes byte .* and block \d+ writes it",
    "the matrix B is a GlobalTensor that has no buffer",
    "the tiling has no bias",
]


@pytest.fixture(params=SIMULATORS)
def products(request):
    return npu_cases("products", request.param)


def whole_numbers(dtype, *shape):
    return np.random.default_rng(shape).integers(-9, 10, shape).astype(dtype)


def multiply(case, m, n, k, flaw=0):
    a, b, c = whole_numbers("f4", m, k), whole_numbers("f4", k, n), np.zeros((m, n), "f4")
    case(a, b, 0, c, m, n, k, 0, flaw)
    np.testing.assert_array_equal(c, a @ b)


@pytest.mark.parametrize(("m", "n", "k"), [(1, 1, 1), (16, 16, 16), (131, 75, 33), (3, 500, 7)])
@pytest.mark.parametrize("dtype", ["float32", "float16", "int8"])
@pytest.mark.parametrize("adds", [0, 1])
def test_a_product_agrees_with_numpy(products, dtype, m, n, k, adds):
    wide = "i4" if dtype == "int8" else "f4"
    a, b = whole_numbers(dtype, m, k), whole_numbers(dtype, k, n)
    bias, c = whole_numbers(wide, n), whole_numbers(wide, m, n)
    wanted = a.astype(wide) @ b.astype(wide) + adds * (bias + c)
    stored = (a.T.copy() if dtype == "float16" else a), (b.T.copy() if dtype == "int8" else b)
    getattr(products, dtype)(*stored, bias if adds else 0, c, m, n, k, adds, 0)
    np.testing.assert_array_equal(c, wanted)


@pytest.mark.parametrize(("flaw", "message"), list(enumerate(FLAWS, 1)))
def test_a_flawed_product_is_an_error(products, flaw, message):
    with pytest.raises(DeviceError, match=f"{message}.*ACL error 507015"):
        multiply(products.float32, 131, 75, 33, flaw)


def test_an_empty_product_has_no_tiling(products):
    with pytest.raises(DeviceError, match="not from a GetTiling that succeeded"):
        multiply(products.float32, 3, 3, 0)


def test_a_vector_kernel_cannot_multiply(products):
    with pytest.raises(DeviceError, match="it needs a __cube__ kernel"):
        multiply(products.on_vector_cores, 3, 3, 3)


def test_long_rows_need_their_option_before_a5(products):
    multiply(products.float32, 1, 1, 65535)
    multiply(products.long_rows, 1, 1, 65536)
    if products.platform.name == "a5sim":
        multiply(products.float32, 1, 1, 65536)
    else:
        with pytest.raises(DeviceError, match="more than 65535 need intrinsicsCheck"):
            multiply(products.float32, 1, 1, 65536)


def test_the_tiling_cuts_both_axes(products, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCC_SIM_LOG_PATH", str(tmp_path))
    multiply(products.float32, 131, 75, 33)
    [launch] = log.read(tmp_path)
    stores = [block.trace[-1].memory for block in launch.blocks]
    assert launch.kind == "cube"
    assert all(rows.number < 131 and rows.bytes < 4 * 75 for rows in stores)
    assert sum(rows.number * rows.bytes for rows in stores) == 4 * 131 * 75

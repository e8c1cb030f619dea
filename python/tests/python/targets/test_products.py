"""The GPUs' matrix product: our own kernel, and the call of the vendor's library."""

import itertools

import numpy as np
import pytest

from docc.errors import DeviceError
from support.devices import EVERYWHERE, built_cases, opened, place

DTYPES = ["float32", "float64", "complex64", "complex128"]
#: Each makes a view of a shape within a buffer of twice the size on each axis.
LAYOUTS = {
    "rows": lambda buffer, m, n: buffer[: m * n].reshape(m, n),
    "columns": lambda buffer, m, n: buffer[: m * n].reshape(n, m).T,
    "padded": lambda buffer, m, n: buffer.reshape(2 * m, 2 * n)[m:, 1 : n + 1],
    "reversed": lambda buffer, m, n: buffer.reshape(2 * m, 2 * n)[::-2, ::-2],
}
BLAS_LAYOUTS = ["rows", "columns", "padded"]


@pytest.fixture(params=[EVERYWHERE[0], place("rocm", "sim", pytest.mark.slow), *EVERYWHERE[2:]])
def products(request):
    return built_cases("products.cpp", **opened(request.param))


def check(products, dtype, shape, layouts=("rows",) * 3, scale=1, accumulate=False, spoil=None):
    """Small whole numbers make every order of summation exact."""
    random, (m, k, n) = np.random.default_rng(0), shape
    buffers, views, words = [], [], []
    for layout, (rows, columns) in zip(layouts, [(m, n), (m, k), (k, n)], strict=True):
        real, imaginary = random.integers(-3, 4, (2, 4 * rows * columns))
        buffer = (real + 1j * imaginary if "complex" in dtype else real).astype(dtype)
        view = LAYOUTS[layout](buffer, rows, columns)
        offset = view.ctypes.data - buffer.ctypes.data if view.size else 0
        offset, down, across = (size // view.itemsize for size in (offset, *view.strides))
        words += [buffer, buffer.size, offset, rows, down, columns, across]
        buffers.append(buffer)
        views.append(view)
    c, a, b = views
    if spoil:
        a[0, -1] = spoil
    if not accumulate:
        c[...] = np.nan
    wanted = buffers[0].copy()
    with np.errstate(invalid="ignore"):
        product = scale * np.einsum("ik,kj", a, b)
    LAYOUTS[layouts[0]](wanted, m, n)[...] = c + product if accumulate else product
    getattr(products, dtype)(*words, np.array(scale, dtype), int(accumulate))
    np.testing.assert_array_equal(buffers[0], wanted)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "shape", [(0, 3, 3), (3, 0, 3), (3, 3, 0), (1, 1, 1), (64, 8, 64), (131, 17, 135), (3, 2051, 5)]
)
def test_sizes(products, dtype, shape):
    check(products, dtype, shape)
    check(products, dtype, shape, scale=-2, accumulate=True)


@pytest.mark.parametrize("shape", [(67, 9, 5), (2, 1100, 3)])
def test_layouts(products, shape):
    for layouts in itertools.product(LAYOUTS, repeat=3):
        check(products, "float64", shape, layouts, accumulate=True)


@pytest.mark.parametrize(("scale", "spoil"), [(1, np.inf), (0, np.nan)])
def test_what_is_not_finite_stays_in_its_row(products, scale, spoil):
    check(products, "float64", (70, 61, 66), scale=scale, spoil=spoil)


@pytest.mark.parametrize("target", ["cuda", "rocm"])
def test_the_vendors_library_is_used_where_it_suits(target):
    """The library is a stand-in, which checks its arguments as the real ones do."""
    products = built_cases("products.cpp", target="cuda", platform="sim")
    blas, large = built_cases("blas.cpp", target, "sim"), (70, 61, 66)
    use = products.platform.runtime().library.docc_gpu_use_blas

    def calls(status=0):
        blas.swap_state(count := np.zeros(1, np.int64), status)
        return count[0]

    use(bytes(blas.folder / "missing.so") + b":" + bytes(blas.path))
    try:
        for layouts in itertools.product(BLAS_LAYOUTS, repeat=3):
            check(products, "float64", large, layouts, scale=2, accumulate=True)
        for dtype in DTYPES:
            check(products, dtype, large)
        assert calls() == 27 + 4
        check(products, "float64", (8, 8, 8))
        check(products, "float64", large, ("rows", "reversed", "rows"))
        check(products, "float64", large, scale=0, spoil=np.nan)
        assert calls(status=13) == 0
        with pytest.raises(DeviceError, match=r"gemm(_v2)? failed with status 13"):
            check(products, "float64", large)
    finally:
        calls()
        use(b"")

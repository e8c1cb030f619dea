import numpy as np
import pytest

import docc
from benchmarks.kernels import KERNELS
from support.agreement import agrees, define

INF, NAN = np.inf, np.nan


def raised(program, *arguments):
    """The message, and the line within the function."""
    with pytest.raises(FloatingPointError) as caught:
        program(*arguments)
    line = int(caught.value.__notes__[0].rpartition(":")[2])
    return caught.value.args[0], line - program.py_func.__code__.co_firstlineno


@pytest.mark.parametrize("target", ["openmp", "none"])
def test_the_first_statement_that_makes_a_nan_raises(target):
    def f(x, out):
        out[0] = 1
        y = np.log(x) + 1
        out[1] = 1
        z = y - y
        return z.sum()

    program, out = docc.program(check_nan=True, target=target)(f), np.zeros(2)
    x = np.array([[1.0, 0.0, NAN], [2.0, 3.0, -1.0]])
    assert raised(program, x, out) == ("log made a NaN at [1, 2] of its result", 2)
    assert out.tolist() == [1, 0]
    assert raised(program, abs(x), out) == ("sub made a NaN at [0, 1] of its result", 4)
    assert program(np.ones((2, 3)), out) == 0
    assert np.isnan(docc.program(target=target)(f)(x, out))


MAKERS = {
    "x *= 0": "imul",
    "x[1] -= x[1]": "isub",
    "return float(x[1]) + float(x[2])": "add",
    "return x.sum()": "sum",
    "return x @ x[::-1].clip(0, 0)": "matmul",
    "return np.std(x)": "std",
    "return np.mean(x[:0])": "mean",
    "np.sqrt(x, out=x)": "sqrt",
    "np.add.at(x, np.array([1]), -np.inf)": "at",
    "return np.divmod(x, 2)[0]": "divmod",
    "return np.fft.fft(x)": "fft",
    "return sum(np.sin(v) for v in x)": "sin",
    "return np.sum([v for v in x])": "sum",
    "return np.inf - np.inf": "sub",
}


def test_each_kind_of_operation_is_watched():
    cases = [f"    if k == {k}:\n        {line}\n" for k, line in enumerate(MAKERS)]
    f = define("def f(x, k):\n" + "".join(cases))
    program = docc.program(check_nan=True, target="none")(f)
    for k, name in enumerate(MAKERS.values()):
        message, line = raised(program, np.array([1.0, INF, -INF]), k)
        assert (message.split()[0], line) == (name, 2 * k + 2)


def test_a_nan_that_is_passed_or_spelt_out_goes_through():
    def f(x):
        marks, scratch = np.full(3, np.nan), np.empty_like(x)
        scratch[:] = np.where(x > 1, x, float("nan"))
        scratch += marks
        total = 0.0
        for i in range(3):
            total += x[i] * 2
        kept = np.sqrt(-x, out=np.zeros(3), where=x < 0)
        return scratch, total, np.nanmean(x), x @ x, kept, sum(v for v in x), list(x).pop(1)

    agrees(f, np.array([1.0, NAN, 2.0]), check_nan=True)


def test_a_loop_stops_at_the_iteration_and_a_helper_is_named():
    def ratio(a, b):
        return a / b

    def f(x, out):
        for i in range(len(x)):
            out[i] = ratio(x[i], x[i])

    x, out = np.ones(100_000), np.zeros(100_000)
    x[[70_000, 90_000]] = 0
    assert raised(docc.program(check_nan=True)(f), x, out) == ("truediv made a NaN", -2)
    assert out[:70_000].all() and not out[70_000:].any()


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in KERNELS if KERNELS[name].style == "array"])
def test_a_kernel_that_makes_no_nan_gives_the_same_results(name):
    agrees(KERNELS[name].function, *KERNELS[name].problem("tiny").arguments, check_nan=True)

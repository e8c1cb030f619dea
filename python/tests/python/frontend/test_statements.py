"""Records, strings, dicts, imports, exceptions, names, and long or deep source."""

import dataclasses
import enum
import sys
from typing import NamedTuple

import numpy as np
import pytest

import docc
from support.agreement import agrees, define


class Point(NamedTuple):
    x: float
    y: float = 2.0

    def norm(self):
        return abs(self.x) + abs(self.y)


@dataclasses.dataclass
class State:
    position: float
    steps: int = 0


class Mode(enum.Enum):
    UP = 1
    DOWN = 2


class LimitError(Exception):
    def __init__(self, value, *, limit):
        super().__init__(f"{value} exceeds {limit}")


def test_named_tuples():
    def f(p, n):
        for _ in range(n):
            p = p._replace(x=p.x + p.norm())
        return p, Point(y=1.0, x=p.y), Point(0.5).y

    agrees(f, Point(1.0), 3)


def test_dataclasses():
    @docc.program
    def f(n):
        state = State(1.0)
        state.position *= 3
        for _ in range(n):
            state = State(state.position / 2, steps=state.steps + 1)
        return state

    assert f(2) == State(0.75, 2)


def test_enums_dicts_and_strings():
    def f(x, mode, name, table):
        gains = {"up": 2.0, **table}
        gains["x"] = x[0]
        squares = {i: x[i] ** 2 for i in range(2)}
        signs = sum(m.value for m in Mode if m is not mode)
        label = f"{name.upper()}-{mode.name}:{3:02d}"
        total = sum(v for key, v in gains.items() if key in {"up", "x"})
        return gains[name], squares[1], signs, label, f"{x[0]:.2f}", total, Mode(2)

    agrees(f, np.arange(1.0, 4), Mode.UP, "down", {"down": -1.0})


def test_imports_and_errstate():
    def f(x):
        import math
        from cmath import pi

        with np.errstate(divide="ignore"):
            return math.sqrt(pi) / x

    agrees(f, np.arange(3.0))


def test_errstate_that_raises_is_refused():
    def f(x):
        with np.errstate(all="raise"):
            return 1 / x

    with pytest.raises(docc.CompileError, match="errstate"):
        docc.program(f).to_sdfg(np.zeros(2))


@pytest.mark.parametrize(("debug", "printed"), [(False, ""), (True, "x|[1. 1.]|2.00\n")])
def test_print_is_a_debug_operation(capsys, debug, printed):
    @docc.program(debug=debug)
    def f(x):
        print("x", x, f"{x.sum():.2f}", sep="|")

    f(np.ones(2))
    assert capsys.readouterr().out == printed


def test_messages_and_exception_classes():
    @docc.program(debug=True)
    def f(n):
        assert n != 0, f"n is {n}"
        if n == 1:
            raise LimitError(n, limit=0.5) from None
        if n == 2:
            raise KeyError(n)
        message = "bad " + str(n)
        raise ValueError(message)

    for n, error in enumerate(
        [AssertionError("n is 0"), LimitError(1, limit=0.5), KeyError(2), ValueError("bad 3")]
    ):
        with pytest.raises(type(error)) as caught:
            f(n)
        assert caught.value.args == error.args


def test_any_identifier():
    source = """
    def 函数(θ, x, x_buffer, pool, int64_t, docc_depth):
        def template(this):
            return this if this < 1 else template(this - 1) + docc_depth
        new, errno, EOF, u03b8, NAN = x[::2], θ * 2.0, x * pool, θ + 0.5, θ / 3
        for operator in range(int64_t):
            EOF[operator] += errno * u03b8 + NAN
        return new, EOF + x_buffer, template(pool)
    """
    agrees(define(source, "函数"), 1.5, np.ones(4), np.ones(4), 2, 3, 4)


def test_source_that_is_too_deep_is_refused(monkeypatch):
    monkeypatch.setattr("docc.sdfg.depth._FRAMES", 1000)
    function = define("def f(x):\n    return " + "x + " * 600 + "x")
    limit = sys.getrecursionlimit()
    with pytest.raises(docc.CompileError, match="too deeply"):
        docc.program(function).to_sdfg(1.0)
    assert sys.getrecursionlimit() == limit


def test_no_source():
    namespace = {}
    exec("def f(x): return x", namespace)
    with pytest.raises(docc.CompileError, match="source of f"):
        docc.program(namespace["f"])(1)


LONG_BODIES = {
    "statements": "".join(f"    x = x * 0.5 + {i}\n" for i in range(500)) + "    return x\n",
    "elif": "    if n < 0: y = x\n"
    + "".join(f"    elif n == {i}: y = x * {i}\n" for i in range(150))
    + "    else: y = -x\n    return y\n",
    "sum": "    return " + " + ".join(f"x * {i}" for i in range(200)) + "\n",
}


@pytest.mark.parametrize(
    "kind", ["statements", "sum", pytest.param("elif", marks=pytest.mark.slow)]
)
def test_long_source(kind):
    agrees(define("def f(x, n):\n" + LONG_BODIES[kind]), 1.5, 77)


def test_a_quotient_after_a_product_keeps_its_parentheses():
    def f(a):
        table = np.zeros((3, len(a) // 2))
        for i in range(3):
            for j in range(len(a) // 2):
                table[i, j] = i + a[j]
        return table, 3 * (len(a) // 2) * (len(a) // 4)

    agrees(f, np.arange(7.0))

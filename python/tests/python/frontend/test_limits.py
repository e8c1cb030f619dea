"""Source past a stated limit is refused before it is compiled."""

import cProfile

import numpy as np
import pytest

import docc
from docc.frontend import limits
from docc.sdfg import memo
from support.agreement import define


def refusal(source):
    with pytest.raises(docc.CompileError) as raised:
        docc.program(define(source)).to_sdfg(1.5)
    assert raised.value.hint and raised.value.position.line
    return raised.value.message


def helpers(count, body):
    """`f` calls the last of them, and each calls the one before it as `h`."""
    lines = [f"def h{i + 1}(x): return {body.replace('h', f'h{i}')}" for i in range(count)]
    return "\n".join(["def h0(x): return x", *lines, f"def f(x): return h{count}(x)"])


def test_size():
    source = "def f(x):\n" + "    x = x + 1\n" * 7000
    assert refusal(source) == "f() has more than 50,000 syntax nodes"


def test_size_of_a_helper():
    source = f"def f(x): return table(x)\ndef table(x): return [{'x, ' * 26_000}]"
    assert refusal(source) == "table() has more than 50,000 syntax nodes"


def test_nesting():
    source = "def f(x): return " + "+".join("x" * 1001)
    assert refusal(source) == "f() is nested more than 1,000 deep"
    assert docc.program(define(source[:-20])).to_sdfg(1.5).body


@pytest.mark.parametrize("count", [64, 2000])
def test_depth_of_calls(count):
    assert refusal(helpers(count, "h(x)")).startswith("calls are nested more than 64 deep")


@pytest.mark.parametrize("limit", [2000, pytest.param(limits.MAX_STEPS, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "source",
    [
        helpers(40, "h(h(x))"),
        "def f(x): return " + "[" * 6 + "'s'" + " for _ in range(60)]" * 6,
    ],
    ids=["inlined", "unrolled"],
)
def test_short_source_that_stands_for_endless_code(source, limit, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STEPS", limit)
    assert f"more than {limit:,} statements and expressions" in refusal(source)


def calls_to_parse(line, count):
    """The work in function calls, which no other load on the machine changes."""
    body = "".join(f"    {line.format(i=i)}\n" for i in range(count))
    program = docc.program(define(f"def f(n, m, a):\n{body}    return n"))
    memo.forget()
    with cProfile.Profile() as profile:
        program.to_sdfg(1, 2, np.ones(5))
    return sum(entry.callcount for entry in profile.getstats())


@pytest.mark.parametrize(
    "line",
    [
        "n = n * 3 + 1",
        pytest.param("a[{i}] = a[n + {i}] + 1", marks=pytest.mark.slow),
        pytest.param("a[{i}:] += a[{i}]", marks=pytest.mark.slow),
        pytest.param("for j in range(n): a[j + {i}] += 1", marks=pytest.mark.slow),
        pytest.param("n = int(a[{i}]); a[n] = a[m + {i}]", marks=pytest.mark.slow),
    ],
)
def test_parsing_is_linear_in_the_length_of_a_function(line):
    calls_to_parse(line, 1)  # imports the frontend
    assert calls_to_parse(line, 200) < 2.3 * calls_to_parse(line, 100)


@pytest.mark.slow
def test_a_long_chain_of_int_arithmetic():
    """As one polynomial, its coefficient would have more digits than Python prints."""
    program = docc.program(
        define("def f(n):\n" + "    n = n * 2**60 + (2**60 - 1)\n" * 250 + "    return n")
    )
    assert program(-1) == -1
    with pytest.raises(OverflowError):
        program(0)


@pytest.mark.slow
def test_checks_stay_right_past_the_bounds_that_the_prover_keeps():
    body = "".join(f"    a[n + {i}] += b[{i}][n]\n" for i in range(30))
    source = f"def f(n, a, b):\n{body}    a[n] += b[0][n + 1]"
    program, a = docc.program(define(source), target="sequential"), np.zeros(32)
    program(2, a, tuple(np.ones(4) for _ in range(30)))
    assert a.tolist() == [0, 0, 2, *[1] * 29]
    with pytest.raises(IndexError):
        program(2, a, tuple(np.ones(3) for _ in range(30)))

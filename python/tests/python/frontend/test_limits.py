"""Source past a stated limit is refused before it is compiled."""

import pytest

import docc
from docc.frontend import limits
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

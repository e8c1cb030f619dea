import pickle

import numpy as np
import pytest

import docc
from support.agreement import raises_alike


def waxpby(alpha, x, beta, y, w):
    w[:] = alpha * x + beta * y


def test_unsupported_code_is_shown_in_a_few_lines(project):
    script = project.write(
        "bad.py",
        """\
        import docc

        @docc.program
        def bad(x):
            return x + open("é")

        bad(1.0)
        """,
    )
    lines = project.run(script, status=1).stderr.splitlines()
    headline, source, caret, hint = lines[-4:]
    assert headline.startswith(f"docc.CompileError: {project.folder / 'bad.py'}:5: ")
    assert "open" in headline
    assert source == '    return x + open("é")'
    assert caret == "               ^"
    assert hint
    assert sum(line.startswith("  File ") for line in lines) <= 2
    assert len(lines) <= 11


def test_nothing_runs_before_a_compile_error():
    @docc.program
    def late(x):
        x[0] = 1.0
        return open("file")

    x = np.zeros(2)
    for attempt in (late, late.compile, late.to_sdfg):
        with pytest.raises(docc.CompileError) as raised:
            attempt(x)
        assert len(raised.traceback) <= 2
    assert not x.any()
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


@pytest.mark.parametrize(
    ("variables", "problem"),
    [
        ({"PATH": "", "CXX": ""}, "no C\\+\\+ compiler was found"),
        ({"CXX": "no-such-c++"}, "'no-such-c\\+\\+' that CXX names was not found"),
        ({"CXX": "false"}, "failed with status 1"),
    ],
)
def test_missing_compiler_names_the_package(own_cache, monkeypatch, variables, problem):
    monkeypatch.chdir(own_cache.folder)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(docc.CompileError, match=problem) as raised:
        docc.program(lambda x: x + 1)(1)
    assert "apt install g++" in str(raised.value)
    assert not own_cache.entries()


@pytest.mark.parametrize(
    ("x", "reason"),
    [
        ((1.0,) * 1000, "use an array"),
        ([[1.0] * 200] * 200, "use an array"),
        (np.ma.array([1.0, 2.0]), "MaskedArray"),
        (np.array([1.0, 2.0], object), "dtype object"),
        (np.array(["a", "b"]), "dtype <U1"),
        (np.ones(2, np.longdouble), "dtype float128"),
        (np.ones(2, np.dtype(float).newbyteorder()), "byte order"),
        (np.datetime64("2020"), "datetime64"),
        ({1.0, 2.0}, "set"),
        (1 << 20_000, "bits"),
        (type("Metres", (float,), {})(2.0), "Metres"),
        (np.poly1d([1, 2]), "poly1d"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_value_is_refused_by_name_even_after_a_good_call(x, reason):
    program, w = docc.program(waxpby), np.zeros(2)
    program(0.0, np.ones(2), 0.0, np.ones(2), w)
    with pytest.raises(docc.CompileError, match=f"argument 'x.*{reason}"):
        program(2.0, x, 3.0, np.ones(2), w)
    assert not w.any()


def test_list_that_holds_itself_is_refused():
    endless = []
    endless += [endless] * 100
    with pytest.raises(docc.CompileError, match="argument 'x' has too many"):
        docc.program(lambda x: x[0])(endless)


def test_huge_int_is_never_truncated():
    program = docc.program(lambda x, count: x + count)
    assert program(np.arange(2), 1).tolist() == [1, 2]
    with pytest.raises(OverflowError):
        program(np.arange(2), 2**64 + 1)
    assert program(np.zeros(2), 2**64).tolist() == [2.0**64] * 2


def test_mismatched_shapes_and_a_bad_index_raise_as_in_numpy():
    raises_alike(ValueError, waxpby, 2.0, np.ones(3), 3.0, np.ones(4), np.zeros(3))
    raises_alike(ValueError, waxpby, 2.0, np.ones(3), 3.0, np.ones(3), np.zeros(4))
    raises_alike(IndexError, lambda x, i: x[i], np.ones(3), 3)


def test_read_only_output_raises_and_names_the_line():
    w = np.zeros(3)
    w.flags.writeable = False
    with pytest.raises(ValueError, match="read-only") as raised:
        docc.program(waxpby)(2.0, np.ones(3), 3.0, np.ones(3), w)
    assert raised.value.__notes__[0].endswith(f"{__file__}:{waxpby.__code__.co_firstlineno + 1}")
    assert not w.any()

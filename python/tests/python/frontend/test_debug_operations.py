import inspect
import re
import sys
import warnings

import numpy as np
import pytest

import docc
from docc import device_assert, device_print, static_assert, static_print
from support.agreement import agrees, define

TARGETS = ("openmp", "sequential", "none")
LIMIT = 3


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return first + next(place for place, line in enumerate(lines) if text in line)


def shape_of(sdfg):
    """Its text, without the numbers that make names unique."""
    return re.sub(r"_\d+\b", "", str(sdfg))


@pytest.mark.parametrize("target", TARGETS)
def test_printing_is_as_in_python_and_in_program_order(capsys, target):
    def f(x, m, k):
        device_print("start", k, x, None, (k, 1.5), x.dtype, x[0] > 0, sep="|")
        y = x * 2
        device_print(y, m.T[::2], end="")
        y += 1
        device_print()
        for i in docc.prange(len(x)):
            x[i] = y[i] + i
            print(f"{i}: {x[i]:6.2f} {k!r} {{}}", x, flush=True)
        print("trouble", k, file=sys.stderr)
        return y

    def arguments():
        return np.arange(3, dtype=np.float32) / 3, np.arange(6).reshape(2, 3), 7

    f(*arguments())
    wanted = capsys.readouterr()
    docc.program(debug=True, target=target)(f)(*arguments())
    assert capsys.readouterr() == wanted
    assert wanted.out.startswith("start|7|[0. ") and wanted.err == "trouble 7\n"


@pytest.mark.parametrize("target", TARGETS)
def test_an_assertion_stops_the_run_after_the_writes_before_it(target):
    def f(x, out):
        for i in range(len(x)):
            device_assert(x[i] >= 0, "negative {input}")
            out[i] = np.sqrt(x[i])

    program, out = docc.program(debug=True, target=target)(f), np.zeros(4)
    with pytest.raises(AssertionError) as caught:
        program(np.array([4.0, 9.0, -1.0, 16.0]), out)
    assert caught.value.args == ("negative {input}",)
    assert caught.value.__notes__[0].endswith(f"{__file__}:{line_of(f, 'device_assert')}")
    assert out.tolist() == [2, 3, 0, 0]
    program(np.ones(4), out)
    assert out.tolist() == [1] * 4


def test_each_form_of_assertion_is_as_in_python():
    f = define(
        """
        def f(x, k):
            assert k != 0
            assert k != 1, "one"
            assert k != 2, (k, x[0])
            assert k != 3, f"k is {k}"
            assert k < 100, x[k]
            docc.device_assert(k != 4)
            docc.device_assert(x < k, message=f"{x} reaches {k}")
            assert k != 9, ""
            return k
        """,
        docc=docc,
    )
    program, x = docc.program(debug=True)(f), np.arange(6)
    for k, line in {0: 1, 1: 2, 2: 3, 3: 4, 4: 6, 5: 7, 9: 8}.items():
        with pytest.raises(AssertionError) as wanted:
            f(x, k)
        with pytest.raises(AssertionError) as found:
            program(x, k)
        assert found.value.args == wanted.value.args
        assert found.value.__notes__[0].endswith(f":{f.__code__.co_firstlineno + line}")
    assert program(x, 50) == 50  # `x[50]` is not evaluated


@pytest.mark.parametrize("target", ["openmp", "none"])
def test_without_debug_nothing_is_left(target):
    def noisy(x, m, where):
        y = x * 2
        print(f"{y.sum():.2f}", x[where[0]], np.linalg.det(m), x[7])
        device_print(np.sort(y), [v for v in x if v > 0])
        assert y[3] > 0, "no"
        device_assert(np.all(y + m[0] > 0), f"{y}")
        return y + 1

    def quiet(x, m, where):
        y = x * 2
        return y + 1

    arguments = np.ones(2), np.eye(3), np.array([9])
    ours, theirs = (docc.program(debug=False, target=target)(f) for f in (noisy, quiet))
    assert shape_of(ours.to_sdfg(*arguments)).replace("noisy", "quiet") == shape_of(
        theirs.to_sdfg(*arguments)
    )
    assert ours(*arguments).tolist() == [3, 3]


def test_a_dropped_print_still_changes_what_its_arguments_change():
    def bump(x):
        x[0] += 1
        return x[0]

    def add_key(table):
        table["b"] = 2

    def f(x, rng):
        fixed, grown, table = [1, 2, 3], list(x), {"a": 1}
        print(bump(x))
        print(bump(x.reshape(-1, 1)))
        print(total := x.sum())
        print(fixed.pop())
        print(grown.pop())
        print(add_key(table))
        print(rng.random())
        return total, fixed, grown, len(table), rng.random()

    agrees(f, np.ones(3), np.random.default_rng(0), debug=False)


def test_a_dropped_builtin_warns_once_also_from_the_cache(own_cache):
    def f(x):
        device_print(x)
        print(x)
        assert x
        return x

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        docc.program(debug=False)(f)(1)
        assert not caught
        program = docc.program(f)
        assert [program(1), program(2), program(1.5)] == [1, 2, 1.5]
    [warning] = caught
    assert warning.category is docc.DoccWarning
    assert re.search("`print`.*debug=True.*debug=False", str(warning.message))
    assert (warning.filename, warning.lineno) == (__file__, line_of(f, " print(x)"))
    assert len(own_cache.entries()) == 2


def test_only_builtins_warn():
    def explicit(x):
        device_print(x)
        device_assert(x)

    def builtin(x):
        assert x

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        docc.program(explicit)(0)
        with pytest.raises(docc.DoccWarning, match="`assert`"):
            docc.program(builtin)(0)


def test_static_print_runs_once_for_each_compilation(own_cache, capsys):
    def f(x, n: docc.ConstExpr[int], axis):
        static_print("n", n, x.dtype, x.ndim, (n + 1, [None]), f"{n:03}", sep=";")
        total = 0
        for i in range(len(x)):
            static_print(type(total), file=sys.stderr, end="!")
            static_assert(type(total) is np.float64)
            total += x[i + axis, 0]
        return total + x.sum(axis)

    program = docc.program(debug_dump=True)(f)
    program(np.ones((2, 2)), 5, 0)
    assert capsys.readouterr() == ("n;5;float64;2;(6, [None]);005\n", f"{np.float64}!")
    with pytest.raises(IndexError):  # from the checked version
        program(np.ones((2, 0)), 5, 0)
    docc.program(debug_dump=True)(f)(np.ones((2, 2)), 5, 0)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("debug", [None, False, True])
def test_static_assert_fails_the_compilation(debug):
    def f(x, n: docc.ConstExpr[int]):
        x[0] = 1
        static_assert(x.dtype == np.float64 and x.ndim == 1)
        static_assert(n % 4 == 0, f"{n} is no multiple of 4")

    program, x = docc.program(debug=debug)(f), np.zeros(2)
    program.to_sdfg(x, 8)
    with pytest.raises(AssertionError) as caught:
        program(x, 6)
    assert caught.value.args == ("6 is no multiple of 4",)
    assert f"{__file__}:{line_of(f, 'n % 4')}" in caught.value.__notes__[0]
    assert not x.any()
    with pytest.raises(AssertionError):
        program(x.astype(np.float32), 8)


@pytest.mark.parametrize(
    "statement",
    [
        "static_assert(n > 0)",
        "static_assert(True, n)",
        "static_print(x)",
        "static_print((1, [len(x)]))",
        "static_print(f'{n}')",
        "static_print(1, end=str(n))",
    ],
)
def test_a_run_time_value_in_a_static_operation_is_refused(statement):
    f = define(f"def f(x, n):\n    docc.{statement}", docc=docc)
    with pytest.raises(docc.CompileError, match=r"(?s)only at run time.*ConstExpr") as caught:
        docc.program(f).to_sdfg(np.ones(2), 1)
    assert caught.value.position.line == f.__code__.co_firstlineno + 1


def test_static_operations_come_before_a_later_error(capsys):
    def f(x):
        static_print(x.dtype)
        static_assert(x.ndim == 1, "a vector, please")
        return open(x)

    with pytest.raises(docc.CompileError, match="open"):
        docc.program(f).to_sdfg(np.ones(2))
    with pytest.raises(AssertionError, match="a vector"):
        docc.program(f).to_sdfg(np.ones((2, 2), int))
    assert capsys.readouterr().out == "float64\nint64\n"


def test_a_bad_keyword_of_static_print_raises_as_in_python():
    def f():
        static_print(1, colour="red")

    with pytest.raises(TypeError, match="colour"):
        docc.program(f).to_sdfg()


def test_a_global_that_changes_is_still_static(monkeypatch):
    @docc.program
    def f():
        static_assert(LIMIT < 5)
        return LIMIT

    assert f() == 3
    monkeypatch.setitem(globals(), "LIMIT", 4)
    assert f() == 4
    monkeypatch.setitem(globals(), "LIMIT", 5)
    with pytest.raises(AssertionError):
        f()


def test_operations_in_a_recursive_function(capsys):
    def count_down(n):
        static_print("compiling", type(n).__name__)
        device_print(n, end=" ")
        return count_down(n - 1) if n else 0

    docc.program(debug=True)(lambda n: count_down(n))(2)
    assert capsys.readouterr().out == "compiling int\n2 1 0 "


def test_printing_elsewhere_is_refused():
    def f(x):
        print(x, file=sys.stdin)

    with pytest.raises(docc.CompileError, match=r"sys\.stdout and sys\.stderr"):
        docc.program(debug=True)(f).to_sdfg(1)


def test_all_four_work_in_plain_python(capsys):
    device_print(1, 2, sep="-", end="|")
    static_print(3, 4, file=sys.stderr)
    assert capsys.readouterr() == ("1-2|", "3 4\n")
    for operation in (device_assert, static_assert):
        operation(1, "fine")
        with pytest.raises(AssertionError, match=r"^no$"):
            operation(0, "no")
    device_assert(np.ones(2))
    with pytest.raises(AssertionError, match=r"^$"):
        device_assert(np.arange(2))

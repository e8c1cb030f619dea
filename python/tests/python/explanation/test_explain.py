"""`program.explain`. Lines are counted from 1 at the `def`."""

import array
import contextlib
import inspect
import io
import math
import re
from collections import defaultdict

import numpy as np
import pytest

import docc
from benchmarks.kernels import KERNELS
from docc import targets
from docc.explanation import findings as findings_module
from docc.explanation import loops as loops_module
from docc.passes.base import Stage, with_body
from docc.sdfg import nodes as n
from docc.sdfg.traverse import walk
from docc.targets.cpu import CpuTarget
from support.agreement import define

LARGE, SMALL, SQUARE = np.ones(1_000_000), np.ones(8), np.ones((300, 300))
INDICES = np.zeros(1_000_000, int)
SCALE = np.ones(3)


class Explained:
    def __init__(self, function, *arguments, **options):
        function = define(function, docc=docc) if isinstance(function, str) else function
        self.program, shift = (
            docc.program(**options)(function),
            function.__code__.co_firstlineno - 1,
        )
        with contextlib.redirect_stdout(io.StringIO()) as output:
            assert self.program.explain(*arguments) is None
        self.raw = output.getvalue()
        self.text = re.sub(
            r"\blines? [\d, ]*\d(?: and \d+)?",
            lambda lines: re.sub(r"\d+", lambda number: str(int(number[0]) - shift), lines[0]),
            re.sub(r"\n +\| +(?=[^^ ])", " ", self.raw),
        )
        self.heading, self.lines = self.text.split("\n\n")[0], defaultdict(list)
        for number, finding in re.findall(r"^ *(\d*) \| *(?:\^ (.*))?", self.text, re.M):
            if number:
                current = int(number) - shift
            else:
                self.lines[current].append(finding)


def test_the_whole_listing():
    f = define(
        """
        def f(alpha, x, w, n: docc.ConstExpr[int]):
            t = alpha * x
            unused = x + n

            u = np.exp(t)
            w[:] = u
            return u.sum()
        """,
        docc=docc,
    )
    assert Explained(f, 2.0, LARGE, LARGE.copy(), 5).raw == (
        f"""f: target openmp, math default

{f.__code__.co_filename}:4
 4 | def f(alpha, x, w, n: docc.ConstExpr[int]):
   | ^ alpha: float, x: float64[:], w: float64[:], n: int = 5
 5 |     t = alpha * x
   |     ^ t: float64[:]
   |     ^ fused into line 8
 6 |     unused = x + n
   |     ^ unused: float64[:]
   |     ^ no code is left of it
 7 |
 8 |     u = np.exp(t)
   |     ^ u: float64[:]
   |     ^ fused with lines 9 and 10, parallel on threads, vectorised
 9 |     w[:] = u
   |     ^ fused with lines 8 and 10, parallel on threads, vectorised
10 |     return u.sum()
   |     ^ returns float64
   |     ^ fused with lines 8 and 9, parallel on threads, vectorised
"""
    )


REASONS = {
    "a[i] = a[i - 1] + 1": "line 4 reads a[i - 1], which line 4 wrote one iteration earlier",
    "p = a[i - k]\na[i] = p": "line 4 reads a[i - k], which line 5 wrote k iterations earlier",
    "a[i - 2] = a[i]": (
        "line 4 overwrites a[i - 2], which line 4 read as a[i] 2 iterations earlier"
    ),
    "m[i, :] = m[i - 1] * 2": "line 4 reads m[i - 1, :], which line 4 wrote one iteration earlier",
    "a[where[i]] = i": (
        "line 4 overwrites a[where[i]], which line 4 may have written in an earlier iteration"
    ),
    "a[i] = s\ns = s * 0.5 + 1": "line 4 reads s, which line 5 set in an earlier iteration",
    "if a[i] > 0: s = a[i]": "line 4 sets s, whose last value is needed after the loop",
    "if a[i] > 0: break": "line 4 may leave it early",
    "a[where[i]] += 1": "line 4 may raise IndexError",
    "a[i] = np.median(m[i])": "line 4 calls numpy.median in the interpreter",
    "print(i)": "line 4 calls print in the interpreter",
}


@pytest.mark.parametrize("body", REASONS)
def test_a_serial_loop_names_what_keeps_it_so(body):
    statements = body.replace("\n", "\n        ")
    source = (
        f"def f(a, m, where, k):\n    s = 0.0\n    for i in range(k, 300):\n        {statements}"
    )
    found = Explained(f"{source}\n    return s", LARGE, SQUARE, INDICES, 3, debug=True)
    assert [text for text in found.lines[3] if "serial" in text] == [f"serial: {REASONS[body]}"]


def test_a_descending_loop_and_a_while_loop():
    def f(a):
        for i in range(len(a) - 2, -1, -1):
            a[i] += a[i + 1]
        while a[0] > 1:
            a[0] /= 2

    found = Explained(f, LARGE).lines
    assert found[2] == ["serial: line 3 reads a[i + 1], which line 3 wrote one iteration earlier"]
    assert found[4] == ["serial: its iterations cannot be counted before it starts"]


def summing(x):
    total = 0.0
    for i in range(len(x)):
        total += x[i]
    return total


@pytest.mark.parametrize(
    ("x", "options", "wanted"),
    [
        (LARGE, {}, "parallel on threads, vectorised"),
        (SMALL, {}, "parallel but too small for threads, vectorised"),
        (LARGE, {"target": "sequential"}, "vectorised"),
        (LARGE, {"math": "strict"}, "serial: line 4 reads total, which line 4 set in an earlier"),
        (LARGE, {"target": "none"}, "serial: line 4 reads total, which line 4 set in an earlier"),
    ],
)
def test_the_schedule_is_that_for_these_arguments_and_options(x, options, wanted):
    [finding] = Explained(summing, x, **options).lines[3]
    assert finding.removesuffix(" iteration") == wanted


def test_a_map_that_runs_innermost_is_vectorised():
    def f(a):
        for row in range(len(a)):
            for i in range(1, a.shape[1]):
                a[row, i] += a[row, i - 1]

    assert Explained(f, np.ones((1000, 1000))).lines[2][0] == "parallel on threads, vectorised"


def test_loops_that_are_no_longer_there():
    def f(x, out, a, b, c):
        for i in range(len(x)):
            out[i] = x[i] * 2
        for i in range(len(x)):
            out[i] += 1
        for i in range(3):
            out[i] = 0
        for i in range(len(x)):
            _ = x[i] * 2
        for i in range(len(a)):
            for j in range(len(a)):
                for k in range(len(a)):
                    c[i, j] += a[i, k] * b[k, j]

    found = Explained(f, LARGE, LARGE.copy(), SQUARE, SQUARE, SQUARE.copy()).lines
    assert found[4] == ["fused with line 2, parallel on threads, vectorised"]
    assert (found[6], found[8]) == (["unrolled"], ["no loop is left of it"])
    assert found[11] == found[12] == ["becomes part of a matrix product"]
    assert found[13][0].startswith("matrix product by BLAS")


def test_routines_temporaries_and_checks():
    def f(a, v, where):
        c = a @ a
        for t in range(10):
            a[1:] = a[:-1] * 0.5
            v[0] = v[where[t]]
        s = np.sort(v)
        q = np.cumsum(s)
        print(q)
        return c, q

    found = Explained(f, SQUARE, LARGE, INDICES).lines
    assert found[2][1:] == [
        "matrix product by BLAS",
        "allocates the result c: float64[300, 300] (720 kB)",
    ]
    assert found[4][1].startswith("not fused with the map of line 4: a[")
    assert found[4][2] == (
        "allocates temporary: float64[299, 300] (718 kB), in each iteration of line 3"
    )
    assert found[5] == ["checks for IndexError, in each iteration of line 3"]
    assert found[6] == ["s: float64[:]", "calls numpy.sort in the interpreter"]
    assert "serial: a step depends on those before it" in found[7]
    assert found[8] == ["this print is dropped, as debug is not True"]


def test_what_a_pass_did_and_a_later_one_undid_is_not_reported(monkeypatch):
    def drop_the_schedule(sdfg, context):
        return context.origin

    class Undoing(CpuTarget):
        def stages(self):
            return [*super().stages(), Stage("undone", [drop_the_schedule])]

    monkeypatch.setitem(targets._TARGETS, "undoing", Undoing(optimises=True, threads=True))
    [finding] = Explained(summing, LARGE, target="undoing").lines[3]
    assert finding.startswith("serial")


def test_a_target_speaks_through_the_remarks_of_its_passes(monkeypatch):
    def offload(sdfg, context):
        for node in sdfg.body:
            if isinstance(node, n.Map):
                context.did(node, "runs on the abacus")
                context.declined(node, "not in base_60: too few beads")
        return sdfg

    class Abacus(CpuTarget):
        def stages(self):
            return [*super().stages()[:-1], Stage("py5.post_sched", [offload])]

    monkeypatch.setitem(targets._TARGETS, "abacus", Abacus(optimises=True, threads=False))
    assert Explained(summing, LARGE, target="abacus").lines[3] == [
        "its iterations are independent",
        "runs on the abacus",
        "not in base_60: too few beads",
    ]


def test_a_dependence_that_a_target_got_round_is_not_reported(monkeypatch):
    def scan(sdfg, context):
        [loop] = [node for node in sdfg.body if isinstance(node, n.Loop)]
        context.did(loop, "is a parallel scan")
        parallel = n.Map(loop.index, loop.start, loop.stop, loop.body, position=loop.position)
        return with_body(sdfg, [parallel if node is loop else node for node in sdfg.body])

    class Scanning(CpuTarget):
        def stages(self):
            return [*super().stages(), Stage("scan", [scan])]

    def f(a):
        for i in range(1, len(a)):
            a[i] += a[i - 1]

    monkeypatch.setitem(targets._TARGETS, "scanning", Scanning(optimises=True, threads=False))
    found = Explained(f, LARGE, target="scanning")
    assert found.lines[2][-1] == "is a parallel scan" and "serial" not in found.text


def shifted(x, pair, k):
    pair[0][:] = x[k:] + SCALE[0]


@pytest.mark.parametrize(
    ("arguments", "broken"),
    [
        (lambda x: (x, (np.ones(6),), 2), None),
        (lambda x: (x, (x[:6],), 2), "x and pair[0] lie apart in memory"),
        (lambda x: (x, (np.ones(2),), -2), "k"),
        (lambda x: (x, (np.ones(12)[::2],), 2), None),
        (
            lambda x: (x, (np.lib.stride_tricks.as_strided(np.ones(1), (6,), (0,)),), 2),
            "the elements of pair[0] do not overlap each other",
        ),
    ],
)
def test_it_tells_when_the_checked_version_runs(own_cache, arguments, broken):
    found = Explained(shifted, *arguments(np.ones(8)))
    assert not own_cache.entries()
    found.program(*arguments(np.ones(8)))
    [entry] = own_cache.entries()
    assert (entry / "checked").exists() == ("checked version" in found.heading) == bool(broken)
    assert not broken or broken in found.heading.split("\n", 2)[2]


@pytest.mark.parametrize(
    ("result", "fine", "too_much"),
    [
        ("x * x * x * x", 3, 2**20),
        ("1 << x", 62, 63),
        pytest.param("3**x", 39, 40, marks=pytest.mark.slow),
        pytest.param("math.exp(x)", 1.0, 1000.0, marks=pytest.mark.slow),
        pytest.param("math.log(math.cos(x))", 1.0, 3.0, marks=pytest.mark.slow),
        pytest.param("int(x)", 1.5, math.inf, marks=pytest.mark.slow),
    ],
)
def test_it_works_out_assumptions_on_numbers(own_cache, result, fine, too_much):
    f = define(f"def f(x): return {result}", math=math)
    assert "\n" not in Explained(f, fine).heading
    found = Explained(f, too_much)
    with pytest.raises((OverflowError, ValueError)):
        found.program(too_much)
    [entry] = own_cache.entries()
    assert (entry / "checked").exists() == ("These arguments run the checked" in found.heading)


def test_an_assumption_that_it_cannot_work_out_is_named():
    f = define("def f(x): return math.log(math.erf(x))", math=math)
    assert "The checked one runs instead, unless:\n" in Explained(f, -1.0).heading


def test_other_libraries_arrays():
    x = array.array("d", range(8))
    assert "x and pair[0] lie apart" in Explained(shifted, x, (memoryview(x)[:6],), 2).heading


def test_types_layouts_and_helpers():
    def halves(v):
        return v[::2], len(v) // 2

    def f(a, b, flag):
        part, count = halves(a)
        best = None
        if flag:
            best = b[0, 0]
        return part if best is None else np.zeros((count, 2), np.int8).ravel() * a[0]

    found = Explained(f, SMALL[::2], np.ones((2, 3), np.float32).T, True)
    assert found.lines[1] == [
        "a: float64[:] (strided), b: float32[:, :] (axis 0 fastest), flag: bool"
    ]
    assert found.lines[2] == ["part: float64[:] view, count: int"]
    assert found.lines[5] == ["best: float32"]
    assert found.lines[-1] == ["returns (float64[:] view, int)"]


def test_a_recursive_helper_is_explained():
    def depth(x, k):
        for i in range(1, len(x)):
            x[i] += x[i - 1]
        return depth(x, k - 1) + 1 if k else 0

    def f(x):
        return depth(x, 3)

    found = Explained(f, LARGE)
    assert "calls the recursive function depth" in found.lines[2]
    assert found.lines[-3][0].startswith("serial: line -2 reads x[i - 1]")


def test_it_runs_nothing_and_is_the_same_after_a_cache_hit(project):
    script = project.waxpby(
        """
        w = np.zeros(8)
        waxpby.explain(2.0, w + 1, 3.0, y=w + 1, w=w)
        assert not w.any()
        check()
        print("===")
        waxpby.explain(2.0, w + 1, 3.0, w + 1, w)
        """
    )
    outputs = [project.run(script, PYTHONHASHSEED=seed).stdout for seed in "12"]
    [text] = {half for output in outputs for half in output.split("===\n")}
    assert "vectorised" in text and len(project.entries()) == 1


def test_bad_arguments_are_refused_as_in_a_call():
    program = docc.program(summing)
    with pytest.raises(TypeError, match="missing 1 required"):
        program.explain()
    with pytest.raises(docc.CompileError, match="argument 'x'"):
        program.explain(object())


def holds_a_statement(loop):
    """Not so the loops that only clear and combine the partial results of a `for` statement."""
    return any(not x.position.source_line().lstrip().startswith("for ") for x in walk(loop.body))


@pytest.mark.slow
@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_is_explained_as_its_library_was_scheduled(name):
    arguments = KERNELS[name].problem("tiny").arguments
    found = Explained(KERNELS[name].function, *arguments)
    found.program.compile(*arguments)
    nodes = list(walk(found.program.last_sdfg.body))
    maps = [node for node in nodes if isinstance(node, n.Map)]
    products = any(isinstance(node, n.MatMul) for node in nodes)
    assert ("BLAS" in found.text) == products
    assert ("in the interpreter" in found.text) == any(isinstance(x, n.Call) for x in nodes)
    for word, is_so in (
        ("vectorised", any(m.simd and holds_a_statement(m) for m in maps)),
        ("threads", any(m.threads for m in maps)),
    ):
        assert (word in found.text) == is_so or products
    assert "checked version" not in found.heading


def test_the_passes_that_it_knows_by_name_exist():
    sources = "".join(map(inspect.getsource, (findings_module, loops_module)))
    named = {*re.findall(r'(?:changed_by\(|__name__ == )"(\w+)"', sources)}
    assert "sink_maps" in named
    named |= findings_module._NOT_SHOWN | findings_module._ABOUT_ONE_OPERATION
    stages = targets.find("openmp").stages()
    assert named <= {step.__name__ for stage in stages for step in stage.passes}

import array as plain_array
import dataclasses
import functools
import sys
import threading
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import docc
from docc.sdfg import nodes as n
from docc.tools.copies import copied_together
from docc.tools.verification.history import History
from docc.tools.verification.trials import Trials
from support.agreement import define
from support.faults import (
    changing_constant,
    dropping_checks,
    faulty,
    skipping_last_iteration,
    target_with,
)

slow = pytest.mark.slow


def smooth(u, out, steps):
    v = np.zeros_like(u)
    for _ in range(steps):
        v[1:-1] = 0.25 * (u[2:] + u[:-2])
        u[1:-1] = v[1:-1] + 0.5 * v[2:]
    out[:] = u[::-1] * 3.0
    return v.max()


def line_of(function, offset):
    return function.__code__.co_firstlineno + offset


def arguments():
    return np.linspace(1, 2, 12) ** 2, np.zeros(12), 3


def planted(monkeypatch, function, rule, stage="py3.opt", when=lambda *_: True, **options):
    target = target_with(monkeypatch, {stage: [faulty("planted", rule, when)]})
    return docc.program(target=target, **options)(function)


def test_a_right_program_is_ok_and_its_arguments_are_untouched():
    u, out, steps = arguments()
    report = docc.verify(docc.program(smooth), u, out, steps=steps)
    assert report.ok and report and not report.differences and report.faulty_pass is None
    assert str(report) == "smooth() on openmp agrees with Python"
    assert np.array_equal(u, arguments()[0]) and not out.any()


@pytest.mark.parametrize(
    "stage",
    [
        "py3.2.post-fusion",
        *(pytest.param(s, marks=slow) for s in ("py2.expanded", "py4.norm", "py5.post_sched")),
    ],
)
def test_names_the_element_the_pass_and_the_line(monkeypatch, stage):
    program = planted(monkeypatch, smooth, changing_constant(3.0, 4.0), stage)
    report = docc.verify(program, *arguments())
    assert not report.ok and not report
    [difference] = report.differences
    assert (difference.output, difference.index) == ("out", (0,))
    assert (difference.expected, difference.found) == (12.0, 16.0)
    assert (report.faulty_pass, report.stage) == ("planted", stage)
    assert [at.line for at in report.lines] == [line_of(smooth, 5)]
    assert "out[0] is 16.0, expected 12.0 (12 of 12 values differ)" in str(report)
    assert f"{__file__}:{line_of(smooth, 5)}: out[:] = u[::-1] * 3.0" in str(report)


class Tank:
    __slots__ = ("level", "spill")

    def get_state(self):
        return self.level


def fill(tank, same, layers):
    tank.level += 3.0
    tank.spill = same.level
    layers[0] = layers[0] + len(layers)
    layers[1] = Tank()
    layers[1].spill = layers


def test_assigned_members_are_compared_and_put_back(monkeypatch):
    tank, layers = Tank(), [np.ones(2), None]
    tank.level = 1.0
    right = docc.program(fill)
    for _ in range(2):  # The second time, the signature passes the containers by address.
        assert docc.verify(right, tank, tank, layers).ok
    report = docc.verify(
        planted(monkeypatch, fill, changing_constant(3.0, 4.0)), tank, tank, layers
    )
    assert [(d.output, d.expected, d.found) for d in report.differences] == [
        ("tank.level", 4.0, 5.0),
        ("tank.spill", 4.0, 5.0),
    ]
    assert report.faulty_pass == "planted"
    assert (tank.level, hasattr(tank, "spill"), layers[0].tolist()) == (1.0, False, [1, 1])


@slow
def test_blames_the_first_of_two_faults_and_not_a_harmless_pass(monkeypatch):
    harmless = faulty("harmless", lambda node: [dataclasses.replace(node)])
    first = faulty("first", skipping_last_iteration(line_of(smooth, 4)))
    second = faulty("second", changing_constant(3.0, 4.0))
    target = target_with(monkeypatch, {"py3.opt": [harmless, first], "py4.norm": [second]})
    report = docc.verify(docc.program(target=target)(smooth), *arguments())
    assert report.faulty_pass == "first"
    assert [at.line for at in report.lines] == [line_of(smooth, 4)]


@slow
def test_of_the_lines_that_a_pass_changed_only_the_wrong_one_is_given(monkeypatch):
    def rule(node):
        [node] = changing_constant(0.25, np.nextafter(0.25, 1).item())(node)
        return changing_constant(0.5, 0.6)(node)

    report = docc.verify(planted(monkeypatch, smooth, rule), *arguments())
    assert [at.line for at in report.lines] == [line_of(smooth, 4)]


@slow
def test_every_state_of_a_sound_pipeline_is_right(tmp_path):
    """Bisection relies on it."""
    source = """
    def f(a, v, k):
        for i in range(1, len(a)):
            for j in range(1, a.shape[1]):
                a[i, j] += 0.5 * a[i - 1, j] + 0.25 * a[i, j - 1]
        for i in range(len(k)):
            v[k[i]] += 1.0
        m = (a @ a.T) ** 2
        return (m @ v).sum(), v[v > 1.5], np.abs(v * 1j + v)
    """
    random = np.random.default_rng(0)
    values = random.random((9, 7)), random.random(9), random.integers(0, 9, 20)
    program = docc.program(define(source))
    trials = Trials(program, values)
    entry, _ = program._library(values)
    history, wanted = History(trials, entry, entry.options, tmp_path), trials.python()
    assert len({change.step for change in history.changes}) > 10
    for state in range(history.last + 1):
        assert trials.compare(wanted, history.outcome(state)) == (), state


@slow
def test_a_real_pass_that_ignores_a_dependence(own_cache, monkeypatch):
    source = """
    def f(x, y, z):
        x += 1.0
        y[:] = x * 2.0
        z[:] = y[::-1] + x
        return np.sort(z) * 3.0
    """
    monkeypatch.setattr("docc.passes.fuse.maps._obstacle", lambda *given: None)
    program = docc.program(define(source), target="sequential")
    report = docc.verify(program, np.arange(50.0), np.zeros(50), np.zeros(50))
    assert (report.faulty_pass, report.stage) == ("fuse_maps", "py3.2.post-fusion")
    lines = [at.source_line().strip() for at in report.lines]
    assert "z[:] = y[::-1] + x" in lines and "return np.sort(z) * 3.0" not in lines


def shift(a, b):
    for i in range(len(a)):
        a[i] = b[i] * 2.0
    return a[1:]


@slow
def test_a_fault_that_only_overlapping_arguments_reach(monkeypatch):
    def checked(sdfg, context):
        return not sdfg.assumes_disjoint

    program = planted(monkeypatch, shift, changing_constant(2.0, 3.0), when=checked)
    x = np.arange(1.0, 7.0)
    assert docc.verify(program, x[1:], x[:-1].copy()).ok
    report = docc.verify(program, x[1:], x[:-1])
    assert report.faulty_pass == "planted" and "checked version" in str(report)
    assert (report.differences[0].expected, report.differences[0].found) == (4.0, 9.0)
    assert np.array_equal(x, np.arange(1.0, 7.0))


def test_copies_keep_strides_alignment_flags_and_overlaps():
    base = np.arange(24.0).reshape(4, 6)
    misaligned = np.frombuffer(bytearray(range(33)), np.int64, offset=1)
    repeated = np.broadcast_to(base[0], (3, 6))
    arrays = [base, base.T[::-2], base[2, 3, ...], repeated, misaligned, base[:0], np.ones(3)]
    copies = copied_together(arrays)
    for array in arrays:
        made = copies[id(array)]
        assert np.array_equal(made, array) and made.strides == array.strides
        assert made.flags.aligned == array.flags.aligned
        assert made.flags.writeable == array.flags.writeable
        for other in arrays:
            assert not np.shares_memory(made, other)
            assert np.shares_memory(made, copies[id(other)]) == np.shares_memory(array, other)


def guarded(x):
    x[0] = 5.0
    if x[1] < 0:
        raise ValueError("negative")
    x[2] = 7.0


def test_raising_alike_is_agreement():
    report = docc.verify(docc.program(guarded), -np.ones(3))
    assert report.ok and "Both raise ValueError" in str(report)


@slow
def test_a_lost_exception_and_a_wrong_write_before_one(monkeypatch):
    report = docc.verify(planted(monkeypatch, guarded, dropping_checks), -np.ones(3))
    [difference] = report.differences
    assert difference.output == "exception" and isinstance(difference.expected, ValueError)
    assert report.faulty_pass == "planted"
    assert line_of(guarded, 3) in [at.line for at in report.lines]

    report = docc.verify(planted(monkeypatch, guarded, changing_constant(5.0, 6.0)), -np.ones(3))
    assert [str(d) for d in report.differences] == [
        "x[0] is 6.0, expected 5.0 (1 of 3 values differ)"
    ]


Pair = namedtuple("Pair", "left right")


@dataclasses.dataclass(frozen=True, slots=True)
class Grid:
    u: np.ndarray

    @docc.program
    def scale(self, *pairs, by, table):
        self.u[:] *= by(pairs[0].left)
        table["sum"][:] += pairs[0].right[0]
        return Grid(self.u + 1)


def test_methods_containers_and_keywords_are_copied_too():
    arrays = [np.ones(3) for _ in range(5)]
    by = functools.partial(np.add, arrays[4])
    pair = Pair(arrays[1], [arrays[2]])
    assert docc.verify(Grid(arrays[0]).scale, pair, by=by, table={"sum": arrays[3]}).ok
    assert np.all(np.array(arrays) == 1)


NOISY = """
def f(x, rng):
    TOTAL[:] += x * 2.0 + rng.random(3) + np.random.rand(3)
    return TOTAL[1:], x
"""


def test_globals_and_generators_are_put_back():
    total, rng = np.ones(4), np.random.default_rng(1)
    np.random.seed(2)
    assert docc.verify(docc.program(define(NOISY, TOTAL=total[:3])), total[1:], rng).ok
    assert np.all(total == 1)
    assert rng.random() == np.random.default_rng(1).random()
    assert np.random.rand() == np.random.RandomState(2).rand()


@slow
def test_a_wrong_global_is_named(monkeypatch):
    total = np.zeros(3)
    program = planted(monkeypatch, define(NOISY, TOTAL=total), changing_constant(2.0, 3.0))
    report = docc.verify(program, np.ones(3), np.random.default_rng(1))
    assert [difference.output for difference in report.differences] == ["result[0]", "TOTAL"]
    assert report.faulty_pass == "planted" and not total.any()


def test_a_helper_that_is_a_program_runs_as_python(monkeypatch):
    helper = planted(monkeypatch, define("def f(x): return x * 2.0"), changing_constant(2.0, 3.0))
    program = docc.program(define("def f(x): return helper(x) + 1", helper=helper))
    assert docc.verify(program, np.ones(3)).ok
    assert helper(np.ones(3))[0] == 3


@slow
def test_a_fault_in_a_recursive_helper(monkeypatch):
    source = """
    def halve(x, depth):
        if depth == 0:
            return x.sum()
        return halve(x * 0.5, depth - 1)
    def f(x, depth):
        return halve(x + 1, depth) * x
    """
    program = planted(monkeypatch, define(source), changing_constant(0.5, 0.4), "py2.expanded")
    report = docc.verify(program, np.ones(4), 3)
    assert report.faulty_pass == "planted"
    assert [at.source_line().strip() for at in report.lines] == ["return halve(x * 0.5, depth - 1)"]


def residual(x):
    """Zero but for the rounding of a serial sum, which no other order of addition repeats."""
    total = 0.0
    for value in x:
        total += value
    return (total - x.sum()) * 1e12


def long_sum(x):
    total = np.float32(0)
    for value in x:
        total += value
    return total


def chaos(steps):
    x = 0.3
    for _ in range(steps):
        x = 3.9 * x - 3.9 * x * x
    return x


@pytest.mark.parametrize(
    ("function", "argument"),
    [
        (residual, np.random.default_rng(0).random(1000)),
        pytest.param(long_sum, np.full(200_000, 0.1, np.float32), marks=slow),
    ],
)
def test_magnified_rounding_is_no_failure(function, argument):
    report = docc.verify(docc.program(function), argument)
    assert report.ok and report.differences and "rounding" in str(report)


@slow
def test_fused_multiply_adds_are_no_failure():
    program = docc.program(chaos)
    if program(200) == chaos(200):
        pytest.skip("this processor does not fuse multiply-adds")
    report = docc.verify(program, 200)
    assert report.ok and "multiply-adds" in str(report)


@slow
@pytest.mark.parametrize(
    ("formula", "old", "new"),
    [
        ("x * 3.0", 3.0, 3.0000001),  # small, but far above rounding
        ("np.floor(x * 3.0)", 3.0, 2.9999),  # a jump that a nudged input also makes
        ("(x * 3.0 - (x * 0.5).mean() * 6.0).sum()", 3.0, 3.0 + 2**-51),  # as small as rounding
    ],
)
def test_a_fault_is_not_taken_for_rounding(monkeypatch, formula, old, new):
    function = define(f"def f(x): return {formula}")
    x = np.arange(1.0, 50.0)
    report = docc.verify(planted(monkeypatch, function, changing_constant(old, new)), x)
    assert not report.ok and report.faulty_pass == "planted"


@slow
def test_a_fault_that_strict_math_hides_is_found(monkeypatch):
    def relaxed(sdfg, context):
        return context.may_reorder

    function = define("def f(x): return np.floor(x * 3.0)")
    program = planted(monkeypatch, function, changing_constant(3.0, 2.9999), when=relaxed)
    assert docc.verify(program, np.arange(1.0, 50.0)).faulty_pass == "planted"


@slow
def test_a_fault_in_the_printer_blames_no_pass(monkeypatch):
    target = target_with(monkeypatch, {})
    emit = docc.targets.find(target).emit

    def misprint(*given):
        sources = emit(*given)
        return dataclasses.replace(sources, code=sources.code.replace("0.25", "0.35"))

    monkeypatch.setattr(docc.targets.find(target), "emit", misprint)
    source = "def f(x, y):\n    t = x * 0.25\n    y[:] = x + 1\n    x[:] = t"
    report = docc.verify(docc.program(target=target)(define(source)), np.ones(3), np.ones(3))
    assert not report.ok and report.faulty_pass is None and report.stage == "py0.parsed"
    assert "cannot be left out: expand_to_maps." in str(report)
    assert [at.source_line().strip() for at in report.lines] == ["t = x * 0.25", "x[:] = t"]


@slow
def test_a_state_that_cannot_be_built_is_passed_over(monkeypatch):
    def wrap(node):
        if isinstance(node, n.Assign) and node.position.line == line_of(guarded, 1):
            return [n.Elementwise((), node.target, node.value, position=node.position)]

    def unwrap(node):
        is_wrapped = isinstance(node, n.Elementwise)
        return [n.Assign(node.target, node.value, position=node.position)] if is_wrapped else None

    steps = [faulty("wrap", wrap), faulty("wrong", changing_constant(5.0, 6.0))]
    target = target_with(monkeypatch, {"py4.norm": [*steps, faulty("unwrap", unwrap)]})
    report = docc.verify(docc.program(target=target)(guarded), np.ones(3))
    assert report.faulty_pass == "unwrap" and "could not be tried alone: wrap, wrong" in str(report)


@slow
def test_a_bad_cached_library_is_told_from_a_bad_pass(monkeypatch):
    faults = {"py3.opt": [faulty("planted", changing_constant(5.0, 6.0))]}
    program = docc.program(target=target_with(monkeypatch, faults))(guarded)
    program(np.ones(3))
    faults.clear()
    report = docc.verify(program, np.ones(3))
    assert not report.ok and "the cached library is bad" in str(report)


@slow
@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return x + np.random.default_rng().random(3)", "another result each time"),
        ("assert x[0] < 0", "needs debug=True"),
    ],
)
def test_causes_outside_the_compiler(body, reason):
    report = docc.verify(docc.program(debug=False)(define(f"def f(x): {body}")), np.ones(3))
    assert not report.ok and report.faulty_pass is None and reason in str(report)


def test_another_librarys_array_is_copied_too():
    given = plain_array.array("d", [1.0, 1.0, 1.0])
    assert docc.verify(docc.program(guarded), given).ok
    assert list(given) == [1.0, 1.0, 1.0]


def test_wrong_calls():
    with pytest.raises(TypeError, match=r"under @docc\.program"):
        docc.verify(guarded, np.ones(3))
    with pytest.raises(TypeError, match="missing 1 required"):
        docc.verify(docc.program(guarded))
    with pytest.raises(docc.CompileError, match="dtype object"):
        docc.verify(docc.program(guarded), np.ones(3, object))


@pytest.mark.parametrize("variable", ["DOCC_DRY_RUN", "DOCC_DISABLE"])
def test_it_does_not_pass_without_running_compiled_code(monkeypatch, variable):
    monkeypatch.setenv(variable, "1")
    with pytest.raises(RuntimeError, match=variable):
        docc.verify(docc.program(guarded), np.ones(3))


def talkative(x):
    docc.static_print("compiling")
    print("out")
    print("error", file=sys.stderr)
    return np.log(x)


def test_it_shows_the_compilation_and_keeps_no_trace_of_the_runs(
    own_cache, capsys, monkeypatch, tmp_path
):
    monkeypatch.setenv("DOCC_CAPTURE_PATH", str(tmp_path / "captures"))
    program = docc.program(talkative, debug=True, capture_args=True, check_nan=True)
    assert docc.verify(program, np.ones(3))
    assert tuple(capsys.readouterr()) == ("compiling\n", "")
    assert not (tmp_path / "captures").exists()
    report = docc.verify(program, -np.ones(3))
    assert not report and report.explanation.startswith("check_nan=True stops")


def test_other_threads_keep_their_output(capsys):
    def elsewhere():
        thread = threading.Thread(target=print, args=("theirs",))
        thread.start()
        thread.join()
        print("mine")

    Trials(docc.program(smooth), arguments()).run(lambda *_: elsewhere())
    assert capsys.readouterr().out == "theirs\n"


def test_verifying_on_many_threads_puts_everything_back():
    helper = docc.program(smooth)
    program = docc.program(lambda u, out, steps: helper(u, out, steps))
    before = sys.stdout, sys.stderr, helper.__call__
    u = np.ones(200_000)
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda _: docc.verify(program, u, u.copy(), 3), range(12)))
    assert (sys.stdout, sys.stderr, helper.__call__) == before

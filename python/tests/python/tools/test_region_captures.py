import json
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest

import docc
from benchmarks.kernels import KERNELS
from docc.analysis.regions import find_regions, walk_regions
from docc.sdfg import nodes as n
from docc.sdfg.traverse import walk
from docc.tools import cli
from docc.tools.captures import Run, compare_call
from docc.tools.comparison import Outcome, outcome_differences
from support.agreement import define
from support.cases.library import where_and_clip
from support.faults import changing_constant, dropping_checks, faulty, target_with

SAMPLE = Path(__file__).parent / "samples" / "captures-version-1"
RELAX = """
def f(a, out, steps):
    b = a * 2.0
    total = b.sum()
    for _ in range(steps):
        b = b + b[::-1] * 0.25
        a[1:] += b[:-1] / b.max()
    out[:] = np.sort(a) * 3.0
    return b, {"total": total}
"""
relax = define(RELAX)
#: The line of its `def`.
TOP = relax.__code__.co_firstlineno


def arguments(steps=3, size=6):
    return np.arange(1.0, size + 1), np.zeros(size), steps


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCC_CAPTURE_PATH", str(tmp_path / "runs"))
    return tmp_path / "runs"


@pytest.fixture
def command(capsys):
    def run(*words, status=0):
        assert cli.main(["captures", *map(str, words)]) == status
        output = capsys.readouterr()
        return output.err if status == 2 else output.out

    return run


def capturing(function=relax, target="openmp"):
    return docc.program(function, target=target, capture_args=True)


def captured(folder, target, *given, function=relax):
    Outcome.of(capturing(function, target), given or arguments())
    return folder / f"f-{target}-1"


def values(record):
    return {value.name: value.load() for value in record.values}


def size_of(folder):
    return sum(file.stat().st_size for file in folder.iterdir())


@pytest.mark.parametrize(
    ("target", "offsets"),
    [
        ("none", {"1": [1], "2": [2], "3.1": [4], "3.2": [5], "3.3": [3], "4": [6], "5": [7]}),
        ("openmp", {"1": [1, 2], "2": [3, 4, 5], "3": [6], "4": [7]}),
    ],
)
def test_regions_follow_the_statements_and_their_fusion(target, offsets):
    program = docc.program(relax, target=target)
    program.compile(*arguments())
    top = find_regions(program.last_sdfg.body)
    assert tuple(node for region in top for node in region.nodes) == program.last_sdfg.body
    innermost = (region for region in walk_regions(top) if not region.inner)
    assert {r.number: [at.line - TOP for at in r.lines] for r in innermost} == offsets


def test_saves_inputs_and_outputs_with_region_lines_and_call(folder):
    program = capturing()
    wanted, found = (Outcome.of(f, arguments()) for f in (relax, program))
    assert not list(outcome_differences(wanted, found))
    program(*arguments(steps=0))
    run = Run.open(folder / "f-openmp-1")
    assert (run.function, run.target, list(run.calls)) == ("f", "openmp", [1, 2])
    _, enter, leave, *_, last = run.calls[1]
    assert list(enter.lines.values()) == ["b = a * 2.0", "total = b.sum()"]
    assert np.array_equal(values(enter)["a"], arguments()[0]) and values(leave)["total"] == 42
    assert np.array_equal(values(last)["result[0]"], found.result[0])
    assert np.array_equal(values(last)["out"], found.arguments[1])
    assert values(last)["result[1]['total']"] == 42


def test_it_is_off_by_default_and_has_a_debug_flag(folder, monkeypatch):
    docc.program(relax)(*arguments())
    assert not folder.exists()
    monkeypatch.setenv("DOCC_DEBUG", "capture")
    docc.program(relax)(*arguments())
    assert len(Run.open(folder / "f-openmp-1").calls) == 1


def test_capturing_changes_no_schedule():
    def loops(program):
        program.compile(*arguments())
        found = (node for node in walk(program.last_sdfg.body) if isinstance(node, n.Map))
        return [(loop.index, loop.threads, loop.simd, len(loop.body)) for loop in found]

    assert loops(capturing()) == loops(docc.program(relax)) != []


def test_an_earlier_run_is_never_overwritten(folder):
    shutil.copytree(SAMPLE, folder / "f-openmp-1")
    capturing()(*arguments())
    assert size_of(folder / "f-openmp-1") == size_of(SAMPLE)
    assert Run.open(folder / "f-openmp-2").calls


def test_calls_on_several_threads_stay_apart(folder):
    program = capturing()
    threads = [threading.Thread(target=program, args=arguments(size=k)) for k in range(200, 204)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    calls = Run.open(folder / "f-openmp-1").calls.values()
    shapes = [{v.shape for r in call for v in r.values} - {()} for call in calls]
    assert sorted(map(list, shapes)) == [[(k,)] for k in range(200, 204)]


def test_only_the_first_passes_of_a_loop_are_saved(folder):
    [call] = Run.open(captured(folder, "none", *arguments(steps=30))).calls.values()
    assert [r.visit for r in call if (r.event, r.region) == ("leave", "3.1")] == [*range(1, 9)]
    assert [r.visit for r in call if (r.event, r.region) == ("leave", "3")] == [1]


def test_two_sound_targets_agree(folder, command):
    runs = [captured(folder, target) for target in ("openmp", "none")]
    assert command(*runs).startswith("the runs agree on")
    found = compare_call(*(Run.open(run).calls[1] for run in runs))
    assert found.checked >= {"1", "2", "3"} and found.first is None


@pytest.mark.parametrize(
    ("constant", "text", "name"),
    [
        (0.25, "b = b + b[::-1] * 0.25", "b[0]"),
        pytest.param(2.0, "b = a * 2.0", "b[0]", marks=pytest.mark.slow),
        pytest.param(3.0, "out[:] = np.sort(a) * 3.0", "out[0]", marks=pytest.mark.slow),
    ],
)
def test_finds_the_first_region_that_differs(folder, command, monkeypatch, constant, text, name):
    target = target_with(monkeypatch, {"py4.norm": [faulty("x", changing_constant(constant, 7.0))]})
    output = command(captured(folder, target), captured(folder, "none"), status=1)
    assert "call 1 first differs at region" in output and text in output
    assert f"  {name} is " in output


@pytest.mark.slow
def test_a_call_that_raises_in_one_run_only(folder, command, monkeypatch):
    function = define("def f(x, k):\n    x += 1\n    if k[0] < 0: raise ValueError\n    x *= 2")
    target = target_with(monkeypatch, {"py4.norm": [faulty("x", dropping_checks)]})
    given = [(np.ones(3), -np.ones(2)) for _ in range(2)]
    runs = [
        captured(folder, t, *a, function=function)
        for t, a in zip((target, "none"), given, strict=True)
    ]
    assert f"raised or crashed in {runs[1]} only" in command(*runs, status=1)
    assert "no return was saved" in command(runs[1])


@pytest.mark.slow
def test_a_sum_that_starts_in_another_region_is_no_difference(folder):
    given = where_and_clip.make_args(np.random.default_rng(0))
    for target in ("openmp", "none"):
        capturing(where_and_clip, target)(*given)
    assert compare_call(*(Run.open(run).calls[1] for run in folder.iterdir())).regions == []


def test_an_array_that_shrinks_is_not_read_by_its_first_shape(folder):
    source = """
    def f(x, steps):
        y = x * 2.0
        for _ in range(steps):
            y = y[::2]
            x[: len(y)] += y
            x[:] = np.sort(x)
        return y + 1
    """
    function = define(source)
    [call] = Run.open(captured(folder, "none", np.ones(64), 3, function=function)).calls.values()
    assert np.array_equal(values(call[-1])["result"], function(np.ones(64), 3))
    saved = [v.load() for r in call for v in r.values if v.name.startswith("y") and v.shape]
    assert saved and all(np.all(y == 2) for y in saved)
    assert not [v for r in call if r.loops for v in r.values if v.name == "y"]


def test_other_arguments_are_pointed_out_and_a_call_can_be_chosen(folder, command):
    for target, steps in (("openmp", 3), ("none", 2)):
        capturing(target=target)(*arguments())
        capturing(target=target)(*arguments(steps))
    runs = folder / "f-openmp-1", folder / "f-none-1"
    output = command(*runs, status=1)
    assert output.startswith("call 2 ") and "differed too: steps is 3, expected 2" in output
    assert "in 1 call" in command(*runs, "--call", 1)
    assert "has no call 3" in command(*runs, "--call", 3, status=2)


@pytest.mark.parametrize(("megabytes", "size", "calls"), [(0.1, 3000, 1), (0.02, 6, 20)])
def test_a_run_stays_within_its_bound(folder, command, monkeypatch, megabytes, size, calls):
    monkeypatch.setenv("DOCC_CAPTURE_LIMIT", str(megabytes))
    program = capturing()
    with pytest.warns(docc.DoccWarning, match="DOCC_CAPTURE_LIMIT") as warned:
        results = [program(*arguments(size=size))[0] for _ in range(calls)]
    assert len(warned) == 1 and np.allclose(results[-1], relax(*arguments(size=size))[0])
    run = folder / "f-openmp-1"
    assert megabytes * 0.5e6 < size_of(run) <= megabytes * 1e6
    assert "by the size bound" in command(run)
    assert "were not compared" in command(run, run)


@pytest.mark.parametrize("text", ["1GB", "-1", "nan", "inf"])
def test_a_bad_bound_is_refused_before_anything_runs(folder, monkeypatch, text):
    monkeypatch.setenv("DOCC_CAPTURE_LIMIT", text)
    given = arguments()
    with pytest.raises(ValueError, match="DOCC_CAPTURE_LIMIT must be"):
        capturing()(*given)
    assert not given[1].any() and not folder.exists()


def test_a_run_of_version_1_still_opens(folder, command):
    listing = command(SAMPLE)
    assert "f(), target none, math default, 1 call" in listing
    assert "region 3.2, pass 1" in listing and "a[1:] += b[:-1] / b.max()" in listing
    [call] = Run.open(SAMPLE).calls.values()
    assert np.array_equal(values(call[-1])["result[0]"], relax(*arguments(1, 3))[0])
    assert "the runs agree" in command(captured(folder, "openmp", *arguments(1, 3)), SAMPLE)


def edit_index(old, new):
    def edit(run):
        text = (run / "index.jsonl").read_text()
        assert old in text
        (run / "index.jsonl").write_text(text.replace(old, new))

    return edit


def edit_arrays(change):
    return lambda run: [change(file) for file in run.glob("*.npy")]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "no folder"),
        (lambda run: (run / "index.jsonl").unlink(), "has no index.jsonl"),
        (lambda run: (run / "index.jsonl").write_bytes(b""), "not an index"),
        (lambda run: (run / "index.jsonl").write_bytes(b"\x89PNG\xff\n"), "not an index"),
        (edit_index("docc-captures", "docc-sdfg"), "not an index"),
        (edit_index('"format_version": 1', '"format_version": 2'), "format version 2"),
        (edit_index('"values"', '"other"'), "damaged"),
        (edit_index('"shape": [3]', '"shape": 3'), "damaged"),
        (edit_index('"file": "', '"file": "../'), "damaged"),
        (edit_index('"function": "f"', '"function": "g"'), "runs of g() and of f()"),
        (edit_arrays(Path.unlink), "is missing"),
        (edit_arrays(lambda file: file.write_bytes(file.read_bytes()[:-4])), "not the array"),
        (edit_arrays(lambda file: file.write_bytes(b"PK\x03\x04 no zip")), "not the array"),
        (edit_arrays(lambda file: np.save(file, np.array([None]))), "not the array"),
    ],
)
def test_a_missing_or_foreign_file_gets_one_line(tmp_path, command, damage, message):
    run = shutil.copytree(SAMPLE, tmp_path / "run")
    damage(run)
    [line] = command(run, SAMPLE, status=2).splitlines()
    assert line.startswith("docc captures: ") and message in line


def test_a_damaged_run_does_not_hide_the_others(tmp_path, capsys):
    for name in ("bad", "good"):
        shutil.copytree(SAMPLE, tmp_path / "runs" / name)
    (tmp_path / "runs/bad/index.jsonl").write_text("cut")
    assert cli.main(["captures", str(tmp_path / "runs")]) == 0
    printed = capsys.readouterr()
    assert "a run is left out" in printed.err and "good: f(), target" in printed.out


def test_listing_what_is_no_run(folder, command):
    assert "no folder" in command(status=2)
    assert "not an index" in command(__file__, status=2)


def test_an_index_that_a_crash_cut_short_opens(tmp_path, command):
    run = shutil.copytree(SAMPLE, tmp_path / "run")
    lines = (run / "index.jsonl").read_text().splitlines(keepends=True)
    (run / "index.jsonl").write_text("".join(lines[:5]) + lines[5][:20])
    assert json.loads(lines[4])["region"] == "2"
    assert "only, at region 2" in command(run, SAMPLE, status=1)


@pytest.mark.slow
@pytest.mark.parametrize("name", list(KERNELS)[::3])
def test_no_region_of_a_sound_kernel_differs(folder, name):
    kernel = KERNELS[name]
    wanted = Outcome.of(kernel.function, kernel.problem("tiny").arguments)
    for target in ("openmp", "none"):
        found = Outcome.of(capturing(kernel.function, target), kernel.problem("tiny").arguments)
        assert not list(outcome_differences(wanted, found))
    found = compare_call(*(Run.open(run).calls[1] for run in folder.iterdir()))
    assert found.has_all_results and found.first is None


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_a_device_is_captured_and_prints_without_a_warning_of_cost(monkeypatch, tmp_path, capsys):
    def doubled(x):
        x *= 2
        print(x)

    monkeypatch.setenv("DOCC_CAPTURE_PATH", str(tmp_path))
    docc.program(doubled, target="cuda", platform="sim", capture_args=True, debug=True)(np.ones(3))
    assert capsys.readouterr().out == "[2. 2. 2.]\n"
    assert [2, 2, 2] in [np.load(file).tolist() for file in tmp_path.glob("*/*.npy")]

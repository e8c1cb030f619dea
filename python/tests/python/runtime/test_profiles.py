"""What the profiling options record on the host."""

import json
import os
import re
import shutil
import threading
import warnings
from pathlib import Path

import numpy as np
import pytest

import docc
from benchmarks import profiling_cost
from benchmarks.kernels import KERNELS
from docc import options
from docc.runtime import capture, profiling
from docc.runtime.profiling import records
from docc.tools import captures
from docc.tools.profiles.finding import runs_at
from docc.tools.profiles.summary import Summary
from support import cases
from support.agreement import agrees_on
from support.profiled import EVERYTHING, json_lines, place_of, profiled, trace_of

CASES = cases.all_cases()
N, STEPS = 200_000, 4


def steps(x, y, count):
    norm = np.sqrt((x * x).sum())
    ranked = np.sort(y)
    for _ in range(count):
        top = x.max()
        x[:] = x / top + y
    return ranked / norm


def inputs(size=N):
    return np.linspace(1.0, 2.0, size), np.linspace(1.0, 0.0, size), STEPS


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    return profiled(tmp_path_factory.mktemp("runs"), steps, *inputs(), rounds=2, **EVERYTHING)[0]


def test_a_profile_changes_neither_the_schedule_nor_the_result(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCC_PROFILE_PATH", str(tmp_path / "runs"))
    plain, observed = docc.program(steps), docc.program(steps, enable_swimlane=True)
    wanted = plain(*inputs())
    assert not (tmp_path / "runs").exists()
    library = plain.compile(*inputs()).lib_path
    assert b"clock_gettime" not in Path(library).read_bytes()
    assert np.array_equal(observed(*inputs()), wanted)
    assert observed.last_sdfg == plain.last_sdfg
    files = {file.name for file in (tmp_path / "runs" / "steps-openmp-1").iterdir()}
    assert files == {"profile.json", "rounds.bin", "swimlane.json"}


def test_every_visit_of_every_region_is_on_the_timeline(full):
    trace = [e for e in trace_of(full.run.folder) if e["args"]["round"] == 2]
    regions = [e for e in trace if e["cat"] == "region"]
    inner = [e["name"].partition(" ")[2] for e in regions if "." in e["args"]["region"]]
    assert inner == ["top = x.max()", "x[:] = x / top + y"] * STEPS
    spans = {e["args"]["region"]: (e["ts"], e["ts"] + e["dur"]) for e in regions}
    assert spans.keys() == {region.number for region in full.run.regions}
    for event in regions[1:]:
        begin, end = spans[event["args"]["region"].rpartition(".")[0]]
        assert begin <= event["ts"] <= event["ts"] + event["dur"] <= end + 1e-3
    assert sum(row.time for row in full.lines) + full.own_time(0) == pytest.approx(full.time)
    assert [e["args"]["bytes"] for e in trace if e["cat"] == "allocation"][-1] == 8 * N
    assert sum(e["cat"] == "routine" for e in trace) == 1


THREADS = """\
import numpy as np
import docc

@docc.program(enable_swimlane={level})
def both(x, m):
    x[:] = np.sin(x)
    return m @ m

both(np.ones(500_000), np.ones((150, 150)))
both(np.ones(500_000), np.ones((150, 150)))
"""


@pytest.mark.parametrize(("level", "phases"), [(1, []), (2, ["dispatch", "wait"])])
def test_each_thread_has_a_lane_and_the_timeline_is_complete_at_exit(project, level, phases):
    project.run(project.write("both.py", THREADS.format(level=level)), OMP_NUM_THREADS="3")
    trace = trace_of(project.folder / "docc-profiles" / "both-openmp-1")
    trace = [e for e in trace if e["args"]["round"] == 2 and e["cat"] != "region"]
    for lane in ("thread 0", "thread 1", "thread 2"):
        own = [e for e in trace if e["lane"] == lane]
        assert [e["cat"] for e in own] == [*phases[:1], "share", *phases[1:]] * 2
        assert [e["args"]["region"] for e in own if e["cat"] == "share"] == ["1", "2"]


def test_bytes_and_operations_are_those_of_the_arrays(full):
    def counted(text):
        return [full.mean[column][place_of(full, text)] for column in ("bytes", "flops")]

    assert counted("x[:] = ") == [STEPS * 24 * N, STEPS * 2 * N]
    assert counted("norm = ") == pytest.approx([8 * N, 2 * N], rel=0.01)
    assert full.mean["uncounted"][place_of(full, "np.sort")]


def shapes_of_work(a, m, rows):
    for i in range(len(m)):
        for j in range(i):
            m[i, j] = m[i, j] * 2.0
    for _ in range(7):
        a[:] = a * 0.5 + 1.0
    total = 0.0
    for i in range(len(rows) - 1):
        for j in range(rows[i], rows[i + 1]):
            total += a[j]
    return total, m @ m


def test_triangles_repeats_and_products_are_counted_and_data_is_not_guessed(tmp_path):
    arguments = np.ones(1000), np.ones((100, 100)), np.array([0, 10, 500])
    summary, _ = profiled(tmp_path, shapes_of_work, *arguments, target="none", enable_dep_gen=True)
    rows = {row.text: row for row in summary.lines}
    assert rows["m[i, j] = m[i, j] * 2.0"].flops == pytest.approx(4950, rel=0.01)
    assert rows["a[:] = a * 0.5 + 1.0"].flops >= 7 * 2000
    assert rows["a[:] = a * 0.5 + 1.0"].bytes >= 7 * 16_000
    assert rows["return total, m @ m"].flops == 2e6
    assert rows["total += a[j]"].rate(1.0) is None


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["heat_plate", "triad", "matrix_product", "gram_schmidt", "pivoted_lu", "attention"]
)
def test_operations_agree_with_the_formulas_of_the_benchmarks(tmp_path, name):
    problem = KERNELS[name].problem("full")
    summary, _ = profiled(tmp_path, KERNELS[name].function, *problem.arguments, enable_swimlane=2)
    assert sum(row.flops for row in summary.lines) == pytest.approx(problem.flops, rel=0.1)
    assert sum(row.bytes for row in summary.lines) >= 0.95 * problem.bytes_moved


def test_dependencies_follow_the_data(full):
    deps = json.loads((full.run.folder / "deps.json").read_text())
    norm, ranked, loop, top, update, result = (
        full.run.regions[place_of(full, text)].number
        for text in ("norm = ", "np.sort", "for _", "x.max", "x[:] = ", "return")
    )
    assert {tuple(edge.values()) for edge in deps["edges"]} == {
        (norm, loop, "anti", "x"),
        (norm, result, "flow", full.run.regions[place_of(full, "norm = ")].writes[-1]),
        (ranked, result, "flow", "ranked"),
        (top, update, "flow", "top"),
        (top, update, "anti", "x"),
        (update, top, "carried", "x"),
    }
    assert next(r for r in deps["regions"] if r["region"] == top)["reads"] == ["x"]
    assert {"name": "x", "dtype": "float64", "shape": ["x_size0"], "argument": True} in deps["data"]


def test_scopes_have_the_bytes_that_the_call_holds(full):
    head, *entries = json_lines(full.run.folder / "scope_stats.jsonl")
    assert (head["format"], head["format_version"]) == ("docc-scope-stats", 1)

    def held(text):
        number = full.run.regions[place_of(full, text)].number if text else ""
        [entry] = [e for e in entries if (e["round"], e["region"]) == (2, number)]
        return [entry[f"host_{moment}_bytes"] for moment in ("begin", "peak", "end")]

    assert held("np.sort") == [0, 8 * N, 8 * N]
    assert held("x[:] = ") == [8 * N] * 3
    assert held("return")[:2] == [8 * N, 16 * N]
    assert held("")[:2] == [0, 16 * N]


def test_memory_that_is_let_go_leaves_the_count(tmp_path):
    def windows(x):
        first = np.sort(x * 2.0)[0]
        second = np.sort(x[:10] + first)[0]
        return second

    summary, _ = profiled(tmp_path, windows, np.ones(5000), enable_scope_stats=True)
    peaks = [summary.mean["host_peak"][place_of(summary, x)] for x in ("first = ", "second = ")]
    assert peaks[0] == 80_000 and summary.mean["host_end"][0] <= 160


def test_counters_are_read_or_their_lack_is_explained(tmp_path):
    def fresh(size):
        return np.ones(size)

    with profiling.saving_in(tmp_path), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        docc.program(fresh, enable_pmu=True)(8_000_000)
    [run] = runs_at(tmp_path)
    [one], (_, *entries) = run.rounds(), json_lines(run.folder / "pmu.jsonl")
    counted = [entry for entry in entries if entry.get("region")]
    for name in records.COUNTERS:
        assert all((name in entry) != (name in one.counter_errors) for entry in counted)
    for name in {"instructions", "page_faults"} - one.counter_errors.keys():
        assert sum(entry[name] for entry in counted) >= 8  # 64 MB, in pages of up to 2 MB
    messages = [entry["message"] for entry in entries if "message" in entry]
    assert [str(w.message) for w in caught] == [f"enable_pmu: {m}" for m in messages]
    assert bool(messages) == bool(one.counter_errors.keys() & records.HARDWARE_COUNTERS)


def short_passes(a, b, count, stop):
    total = 0.0
    for k in range(count):
        for i in range(1, len(a)):
            a[i] = a[i - 1] * 0.5 + k
        if k == stop:
            break
        for i in range(1, len(b)):
            b[i] = b[i - 1] * 0.5 + a[i]
    for i in range(len(b)):
        total += b[i]
    return total


def test_the_first_level_times_some_of_many_short_passes(tmp_path):
    def arguments():
        return np.ones(4), np.ones(4), 10**9, 300_000

    summary, result = profiled(tmp_path, short_passes, *arguments(), enable_swimlane=1)
    assert result == short_passes(*arguments())
    first, last = place_of(summary, "a[i] = "), place_of(summary, "total += ")
    visits = summary.mean["visits"]
    assert 100 <= visits[first] <= 400 + summary.time / 8000 and visits[last] == 1
    estimates = {row.text[:4]: row.is_estimate for row in summary.lines}
    assert estimates["a[i]"] and estimates["b[i]"] and not estimates["tota"]
    assert sum(row.time for row in summary.lines) + summary.own_time(0) == pytest.approx(
        summary.time
    )


@pytest.mark.slow
def test_higher_levels_time_every_pass_and_count_the_events_that_do_not_fit(tmp_path):
    arguments = np.ones(4), np.ones(4), 10**9, 50_000
    summary, _ = profiled(tmp_path, short_passes, *arguments, enable_swimlane=2)
    [one] = summary.rounds
    assert one.totals["visits"][place_of(summary, "a[i] = ")] == 50_001
    assert one.dropped and len(one.events()) + one.dropped == sum(one.totals["visits"])
    assert {0, place_of(summary, "total += ")} <= {event.region for event in one.events()}


def test_captures_and_profiles_name_the_same_regions(tmp_path, full):
    with capture.saving_in(tmp_path / "captures"):
        both, _ = profiled(tmp_path, steps, *inputs(50), capture_args=True, enable_dep_gen=True)
    [records_of_call] = captures.Run.open(next((tmp_path / "captures").iterdir())).calls.values()
    captured = {record.region: record.lines for record in records_of_call if record.region}
    assert captured.keys() == {region.number for region in both.run.regions[1:]}
    for region in both.run.regions[1:]:
        assert region.lines.keys() <= captured[region.number].keys()
    assert [r.lines for r in both.run.regions] == [r.lines for r in full.run.regions]


def pick(x, i):
    x[:] = x + 1.0
    return x[i]


def test_a_call_that_raises_is_left_out_and_the_checked_version_has_its_own_run(tmp_path):
    program, x = docc.program(pick, enable_swimlane=1), np.zeros(3)
    with profiling.saving_in(tmp_path):
        assert program(x, 0) == 1
        with pytest.raises(IndexError):
            program(x, 3)
        assert program(x, 0) == 3
    assert sum(len(run.rounds()) for run in runs_at(tmp_path)) == 2


def test_callers_on_several_threads_get_lanes_of_their_own(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCC_PROFILE_PATH", str(tmp_path))
    program, meeting = docc.program(pick, enable_swimlane=1), threading.Barrier(3)

    def work():
        for _ in range(20):
            program(np.zeros(1000), 0)
        meeting.wait(60)

    threads = [threading.Thread(target=work) for _ in range(3)]
    for act in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            act(thread)
    profiling.end_runs()
    calls = [e for e in trace_of(tmp_path / "pick-openmp-1") if e["name"] == "pick"]
    assert len(calls) == 60 and len({e["lane"] for e in calls}) == 3


def test_a_run_keeps_to_its_size_and_a_failure_to_save_loses_no_result(tmp_path, monkeypatch):
    program = docc.program(pick, enable_swimlane=1)
    monkeypatch.setenv("DOCC_PROFILE_LIMIT", "0.01")
    with profiling.saving_in(tmp_path), pytest.warns(docc.DoccWarning, match="0.01 MB") as caught:
        assert [program(np.zeros(3), 0) for _ in range(40)] == [1] * 40
    [run] = runs_at(tmp_path)
    assert len(caught) == 1 and os.path.getsize(run.folder / "rounds.bin") <= 10_016
    assert run.rounds()[0].has_events and run.rounds()[-1].dropped

    (tmp_path / "file").touch()
    with profiling.saving_in(tmp_path / "file"), pytest.warns(docc.DoccWarning, match="be saved"):
        assert program(np.zeros(3), 0) == program(np.zeros(3), 0) == 1
    monkeypatch.setenv("DOCC_PROFILE_LIMIT", "much")
    with profiling.saving_in(tmp_path), pytest.warns(docc.DoccWarning, match="not 'much'"):
        assert program(np.zeros(3), 0) == 1


def test_levels_and_the_flags_of_the_environment(monkeypatch):
    with pytest.raises(ValueError, match="level from 0 to 4"):
        docc.program(pick, enable_swimlane=5)
    monkeypatch.setenv("DOCC_DEBUG", "swimlane;dep_gen;scope_stats;pmu")
    assert options.resolve({}) == options.Options(**{**EVERYTHING, "enable_swimlane": 1})
    monkeypatch.setenv("DOCC_DEBUG", "swimlane=3")
    assert options.resolve({}).enable_swimlane == 3
    monkeypatch.setenv("DOCC_DEBUG", "swimlane=all")
    with pytest.warns(docc.DoccWarning, match="level from 0 to 4"):
        assert not options.resolve({}).profiles


@pytest.mark.slow
@pytest.mark.parametrize("name", list(CASES)[::4])
def test_probes_fit_into_any_control_flow(name, tmp_path):
    function = CASES[name]
    chosen = EVERYTHING | {"enable_pmu": False} if len(name) % 2 else {"enable_swimlane": 1}
    with profiling.saving_in(tmp_path):
        _, outcome = agrees_on(
            function,
            lambda: function.make_args(np.random.default_rng(0)),
            debug=cases.asserts(function) or None,
            **chosen,
        )
    if outcome.error is None:
        summary = Summary(runs_at(tmp_path)[-1])
        assert sum(map(summary.own_time, summary.visited())) == pytest.approx(summary.time)


def halves(x):
    if len(x) <= 100_000:
        return np.sin(x).sum() + np.sort(x)[0]
    return halves(x[: len(x) // 2]) + halves(x[len(x) // 2 :])


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_a_recursive_helper_counts_for_its_caller(tmp_path, monkeypatch, compiler):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    monkeypatch.setenv("CXX", compiler)
    summary, result = profiled(tmp_path, halves, np.ones(400_000), **EVERYTHING)
    assert result == pytest.approx(halves(np.ones(400_000)))
    assert summary.total("forks") == 4 and summary.mean["host_peak"][0] == 800_000


@pytest.mark.slow
def test_the_benchmark_of_the_cost_has_a_row_for_each_kernel(capsys):
    profiling_cost.main(["--calls", "2"])
    output = capsys.readouterr().out
    assert all(re.search(rf"{f.__name__} .*[-+][\d.]+%", output) for f in profiling_cost.KERNELS)

"""The readings of `docc profile`, and the files that it reads."""

import json
import os
import re
import shutil
import sys
from xml.etree import ElementTree

import pytest

from docc.runtime.profiling import exports
from docc.runtime.profiling.records import Run
from support.dumped import Commands
from support.pages import ROOT, run_page
from support.profiled import SAMPLES, json_lines, made_up, trace_of

MS = 1_000_000
HEADINGS = ("Time per line", "Host against", "Critical path", "Overhead against", "Dependencies")


@pytest.fixture
def command(capsys):
    return Commands(capsys)


@pytest.fixture
def sample(tmp_path):
    return shutil.copytree(SAMPLES / "relax-openmp-1", tmp_path / "runs" / "relax-openmp-1")


def rows(output):
    return [" ".join(line.split()) for line in output.splitlines()]


@pytest.mark.parametrize("stored", sorted(SAMPLES.iterdir()), ids=lambda path: path.name)
def test_stored_runs_keep_opening_and_give_the_same_files(stored, command, tmp_path):
    output = command("profile", stored, "-o", tmp_path).out
    assert all(heading in output for heading in (*HEADINGS, "Peak memory", "Count"))
    assert trace_of(tmp_path) == trace_of(stored)
    run = Run.open(stored)
    assert exports.dependencies(run) == json.loads((stored / "deps.json").read_text())
    for name, entries in (("scope_stats.jsonl", exports.scopes), ("pmu.jsonl", exports.counters)):
        wanted = json_lines(stored / name)[1:]
        assert [entry for one in run.rounds() for entry in entries(run, one)] == wanted
    for file in stored.iterdir():
        assert "Time per line" in command("profile", file, "--lines", "-o", tmp_path).out
    bars = ElementTree.parse(tmp_path / "scope_peaks.svg").findall("{*}rect[@x]")
    assert len(bars) == len(run.regions) * len(exports.sides(run))
    assert (tmp_path / "deps.dot").read_text().count("->") == len({e[:3] for e in run.edges})


def test_rates_are_the_work_over_the_time(command, tmp_path):
    totals = {"": {"time": 5 * MS}, "1": {"time": 4 * MS, "bytes": 48 * MS, "flops": 2 * MS}}
    totals["2"] = {"time": MS, "bytes": MS, "uncounted": 1}
    found = rows(command("profile", made_up(tmp_path, totals), "--lines").out)
    assert "made.py:1 4.00 ms 80.0% 12.0 0.50 step 1" in found
    assert "made.py:2 1.00 ms 20.0% - - step 2" in found


def test_passes_that_were_not_timed_are_shared_out_and_marked(command, tmp_path):
    totals = {"": {"time": 10 * MS}, "1": {"time": 10 * MS, "untimed": 6 * MS}}
    totals |= {"1.1": {"time": MS, "flops": MS}, "1.2": {"time": 2 * MS}}
    found = rows(command("profile", made_up(tmp_path, totals), "--lines").out)
    assert "made.py:1 1.00 ms 10.0% - - step 1" in found
    assert "made.py:2 ~3.00 ms 30.0% - 1.00 step 1.1" in found
    assert "made.py:3 ~6.00 ms 60.0% - - step 1.2" in found


def test_lines_whose_time_is_mostly_that_of_the_probes_are_named(command, tmp_path):
    totals = {"": {"time": 10 * MS}, "1": {"time": 10 * MS}}
    totals["1.1"] = {"time": 2 * MS, "visits": 20_000}
    totals["1.2"] = {"time": 7 * MS, "visits": 2000}
    totals["1.3"] = {"time": 10_000, "visits": 100}
    assert (
        "Each visit of made.py:2 is so short" in command("profile", made_up(tmp_path, totals)).out
    )


def test_the_critical_path_is_the_longest_chain(command, tmp_path):
    times = {"": 21, "1": 1, "2": 5, "3": 9, "3.1": 2, "3.2": 3, "3.3": 4, "4": 2, "5": 4}
    edges = [("1", "3", "flow"), ("2", "4", "flow"), ("3", "4", "anti"), ("3.1", "3.2", "output")]
    edges += [("3.3", "3.1", "carried"), ("3.2", "3.3", "carried")]
    run = made_up(tmp_path, {number: {"time": t * MS} for number, t in times.items()}, edges)
    output = command("profile", run, "--critical-path").out
    assert re.findall(r"step (\S+)", output) == ["1", "3", "3.1", "3.2", "4"]
    assert "takes 8.00 ms, which is 38.1% of the 21.0 ms" in output


@pytest.mark.parametrize(
    ("whole", "busiest", "mean", "wanted"),
    [
        (8, 7, 4, "Verdict: imbalance, most of it at made.py:2 step 2"),
        (8, 4, 3, "Verdict: overhead, most of it at made.py:2 step 2"),
        (8, 8, 8, "Verdict: neither. Each takes less than 10% of the call."),
        (
            1,
            1,
            1,
            "Verdict: neither. Each takes less than 10% of the call. Most of the time is serial.",
        ),
    ],
)
def test_the_verdict_names_the_larger_loss(command, tmp_path, whole, busiest, mean, wanted):
    threads = {"fork_time": whole * MS, "busiest_time": busiest * MS, "mean_busy_time": mean * MS}
    totals = {"": {"time": 10 * MS}, "1": {"time": 2 * MS}}
    totals["2"] = {"time": 8 * MS, "forks": 1, "threads": 4, **threads}
    found = rows(command("profile", made_up(tmp_path, totals), "--verdict").out)
    assert wanted in found
    shares = [float(share) for share in re.findall(r"s ([\d.]+)% ", "\n".join(found))]
    assert sum(shares) == pytest.approx(100)


ON_A_DEVICE = {
    "": {"time": 10 * MS},
    "1": {"time": MS, "issue_time": MS, "launches": 3, "kernel_time": 2 * MS, "bytes": 200 * MS},
    "2": {"time": 9 * MS, "issue_time": 9 * MS, "copy_time": 7 * MS, "bytes_to_host": 5000},
}


def test_a_device_has_its_own_time_and_rates(command, tmp_path):
    found = rows(command("profile", made_up(tmp_path, ON_A_DEVICE, platform="gpu")).out)
    assert "made.py:1 1.00 ms 10.0% 3 2.00 ms 100.0 - step 1" in found
    assert "1 10.0 ms 10.0 ms 9.00 ms 2.00 ms 7.00 ms 3 0 B 5.00 kB" in found
    assert any(row.startswith("Verdict: overhead, from copies") for row in found)


def test_the_same_numbers_from_a_simulator_are_never_a_device_time(command, tmp_path):
    output = command("profile", made_up(tmp_path, ON_A_DEVICE, (), "sim", simulated=True)).out
    assert "made.py:1 1.00 ms 10.0% 3 - - step 1" in rows(output)
    assert "2.00 ms" not in output and "7.00 ms" not in output
    assert "There is no device time: it is simulated." in output and "Verdict: none" in output


def test_choosing_runs_and_rounds(command, sample, monkeypatch):
    monkeypatch.setenv("DOCC_PROFILE_PATH", str(sample.parent))
    (newer := sample.parent / "case" / "made-any-1").mkdir(parents=True)
    made_up(newer, {"": {"time": MS}})
    assert "made(), target any, 1 round\nThis is the newest of 2" in command("profile").out
    assert re.findall(r"(\w+)\(\)", command("profile", "--list").out) == ["relax", "made"]
    assert "(round 1)" in command("profile", sample, "--round", "1").out
    assert "no round 9; its last is 2" in command.refusal("profile", sample, "--round", "9")
    assert "enable_pmu" in command.refusal("profile", newer, "--counters")
    assert "enable_scope_stats" in command.refusal("profile", newer, "--scopes")


@pytest.mark.parametrize("name", ["profile.json", "rounds.bin"])
def test_a_damaged_run_does_not_hide_the_others(command, sample, name):
    folder = sample.parent
    for other, age in (("older", 1), ("newer", 2**32)):
        shutil.copytree(sample, folder / other)
        (folder / other / name).write_bytes((sample / name).read_bytes()[:20])
        os.utime(folder / other / "rounds.bin", (age, age))
    printed = command("profile", folder, "--lines")
    assert printed.out.startswith(f"{sample}: relax()")
    assert re.findall(r"a run is left out: .*/(\w+)/", printed.err) == ["newer"]
    printed = command("profile", folder, "--list")
    assert len(printed.out.splitlines()) == 1 and printed.err.count("left out") == 2
    shutil.rmtree(sample)
    assert "has no run that can be read" in command("profile", folder, status=2).err


def test_a_round_that_a_crash_has_cut_is_left_out(command, sample):
    (sample / "rounds.bin").write_bytes((sample / "rounds.bin").read_bytes()[:-13])
    assert "1 round\n" in command("profile", sample).out


def test_missing_and_foreign_paths_are_refused(command, sample, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "docc-profiles: no such file or folder" in command.refusal("profile")
    (tmp_path / "empty").mkdir()
    assert "has no profile" in command.refusal("profile", "empty")
    for content in (
        b"",
        b"\xff\x00",
        b'{"traceEvents": []}',
        b'{"format": "x", "format_version": 1}',
    ):
        (sample / "other.json").write_bytes(content)
        assert "not a file of a docc profile" in command.refusal("profile", sample / "other.json")
    shutil.copy(sample / "deps.json", tmp_path)
    assert "profile.json is missing" in command.refusal("profile", "deps.json")
    newer = (sample / "deps.json").read_text().replace('_version": 1', '_version": 2')
    (sample / "deps.json").write_text(newer)
    assert "format version 2" in command.refusal("profile", sample / "deps.json")


@pytest.mark.parametrize(
    ("name", "change", "wanted"),
    [
        ("profile.json", lambda data: data[:50], "is not JSON"),
        ("profile.json", lambda data: b"[1]", "not a profile of docc"),
        ("profile.json", lambda data: data.replace(b'_version": 1', b'_version": 7'), "version 7"),
        ("profile.json", lambda data: data.replace(b'"pred": "', b'"pred": "9.'), "is damaged"),
        ("profile.json", lambda data: data.replace(b'"parent": ""', b'"parent": 1'), "is damaged"),
        ("profile.json", lambda data: data.replace(b'"flops"', b'"other"'), "is damaged"),
        ("profile.json", None, "has no profile.json"),
        ("rounds.bin", lambda data: b"PK" + data, "not docc's record of rounds"),
        ("rounds.bin", lambda data: data[:20], "no complete round"),
        ("rounds.bin", lambda data: data[:16] + b"\xff" * len(data), "damaged in round 1"),
        ("rounds.bin", None, "no such file"),
    ],
)
def test_a_damaged_run_is_refused(command, sample, name, change, wanted):
    if change:
        (sample / name).write_bytes(change((sample / name).read_bytes()))
    else:
        (sample / name).unlink()
    assert wanted in command.refusal("profile", sample)


def test_text_from_a_run_cannot_steer_the_terminal_or_break_a_drawing(command, sample):
    text = json.dumps('\x1b[2J </text> \\"; ')[1:-1]
    file = sample / "profile.json"
    file.write_text(file.read_text().replace("top", text))
    printed = command("profile", sample)
    assert "\x1b" not in printed.out and "\\x1b[2J" in printed.out
    for drawing in sample.glob("*.svg"):
        assert "</text>" in "".join(ElementTree.parse(drawing).getroot().itertext())


def test_the_flags_of_the_case_runner_give_each_case_its_run(project):
    project.write("ops.py", "def double(x):\n    return x * 2\n")
    rows = ["testcase_name,op_name,input_shapes,input_dtypes"]
    rows += [f'{name},ops:double,"(({size},),)",float64' for name, size in (("a", 5), ("b", 9))]
    project.write("cases.csv", "\n".join(rows))
    flags = "--enable-swimlane --enable-dep-gen --enable-scope-stats --enable-pmu --dump-args"
    words = [sys.executable, "-m", "docc", "kernel", "-i", "cases.csv", "--run", "3"]
    output = project.run(*words, *flags.split()).stdout
    assert "python -m docc profile" in output
    for name, size in (("a", 5), ("b", 9)):
        run = project.folder / "docc-profiles" / name / "double-openmp-1"
        assert {e["args"]["round"] for e in trace_of(run)} == {1, 2, 3}
        assert json_lines(run / "scope_stats.jsonl")[1]["host_peak_bytes"] == 8 * size
        assert (run / "deps.json").exists() and (run / "pmu.jsonl").exists()
        assert (project.folder / "docc-captures" / name / run.name / "index.jsonl").exists()


def test_a_driver_in_c_cannot_be_profiled(command, monkeypatch):
    monkeypatch.chdir(ROOT / "examples")
    assert "use `kernel`" in command.refusal("capi", "-i", "cases.csv", "--enable-swimlane", "2")


def test_the_page_of_the_docs(project):
    run_page(project, "docs/profiling.md", OMP_NUM_THREADS="2")
    assert 'data-panel="profile"' in (project.folder / "dumps" / "report.html").read_text()

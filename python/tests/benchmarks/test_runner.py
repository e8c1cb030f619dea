import json
import math
import os
import pickle
import sys
import time
from functools import partial

import numpy as np
import pytest

from benchmarks import compile_time, growth, measuring, report, runner
from benchmarks.__main__ import main
from benchmarks.isolation import isolated
from benchmarks.kernels import KERNELS
from benchmarks.results import Machine, Measurement, Results, Row
from benchmarks.systems import SYSTEMS, Peer, Setting, bare_source
from docc.tools.comparison import Outcome, outcome_differences


def example_results():
    def row(name, style, *times):
        found = [Measurement("ok", seconds=t) if t else Measurement("refused", "no") for t in times]
        return Row(name, style, 10**9, 10**9, False, dict(zip(systems, found, strict=True)))

    systems = dict.fromkeys(["numpy", "docc", "numba", "numba-parallel", "pythran"], "1")
    rows = [
        row("first", "array", 4.0, 2.0, 8.0, 6.0, None),
        row("second", "loops", 32.0, 1.0, None, None, 0.25),
    ]
    return Results("full", "openmp", Machine("CPU", 2, 2e9, 8e9), systems, [], rows)


def cells(text, label):
    line = next(line for line in text.splitlines() if line.startswith(f"| {label} "))
    return [cell.strip() for cell in line.split("|")[2:-1]]


def test_one_kernel_end_to_end(tmp_path, capsys):
    options = ["--systems", "docc", "--size", "tiny", "--chart", "none", "--output", str(tmp_path)]
    assert main(["heat_plate", *options]) == 0
    printed = capsys.readouterr()
    (row,) = Results.from_json((tmp_path / "results.json").read_text()).rows
    statuses = {system: found.status for system, found in row.measurements.items()}
    assert statuses == {"numpy": "ok", "docc": "ok"}
    assert row.measurements["docc"].compile_seconds is not None
    assert "[1/1] heat_plate" in printed.err
    assert "docc over NumPy" in printed.out
    assert printed.out.strip() == (tmp_path / "results.md").read_text().strip()


@pytest.mark.slow
@pytest.mark.parametrize("peer", ["numba", "numba-parallel", "pythran", "jax"])
def test_a_peer_end_to_end(peer):
    pytest.importorskip(SYSTEMS[peer].package)
    results = runner.run(["triad"], [peer], "tiny", "openmp", 300, save=id)
    assert results.rows[0].measurements[peer].status == "ok"


def test_a_missing_peer_is_skipped_with_a_note(monkeypatch):
    monkeypatch.setattr(SYSTEMS["jax"], "package", "a_package_that_is_absent")
    results = runner.run(["triad"], ["jax"], "tiny", "openmp", 60, save=id)
    assert list(results.rows[0].measurements) == ["numpy"]
    assert "jax is skipped" in report.markdown(results)


def measured(monkeypatch, folder, function):
    """`heat_plate` under a system that runs this function in its place."""
    system = Peer()
    system.load = lambda kernel, setting: function
    monkeypatch.setitem(SYSTEMS, "other", system)
    setting = Setting("tiny", "openmp", folder)
    measuring.measure("heat_plate", "numpy", setting)
    return measuring.measure("heat_plate", "other", setting)


def test_a_wrong_argument_gets_no_time(monkeypatch, tmp_path):
    found = measured(monkeypatch, tmp_path, lambda u, rate, steps: None)
    assert (found.status, found.seconds) == ("wrong", None)
    assert "arguments[0]" in found.note


def test_every_timed_call_gets_the_same_inputs(monkeypatch, tmp_path):
    seen = []

    def recording(*arguments):
        seen.append(pickle.dumps(arguments))
        KERNELS["heat_plate"].function(*arguments)

    found = measured(monkeypatch, tmp_path, recording)
    assert len(seen) == found.calls + 1
    assert len(set(seen)) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="read from /proc")
def test_peak_memory_counts_a_freed_temporary(monkeypatch, tmp_path):
    def wasteful(*arguments):
        np.ones(2_500_000)
        KERNELS["heat_plate"].function(*arguments)

    assert 17e6 < measured(monkeypatch, tmp_path, wasteful).peak_bytes < 25e6


@pytest.mark.parametrize(
    ("result", "valid_for_a_peer"),
    [
        ((1.5, np.array([1, 2], np.int32)), True),
        ((1.5, np.array([1, 3])), False),
        ((1.5, np.array([1.0, 2.5])), False),
        ((1.5, np.array([[1, 2]])), False),
        ((1.5,), False),
        (None, False),
    ],
)
def test_only_a_peer_may_differ_in_type(result, valid_for_a_peer):
    wanted = Outcome((np.float64(1.5), np.array([1, 2])), None, [])
    difference = partial(measuring.first_difference, wanted, Outcome(result, None, []))
    assert difference(SYSTEMS["docc"])
    assert (difference(SYSTEMS["numba"]) is None) == valid_for_a_peer


@pytest.mark.parametrize("name", KERNELS)
def test_the_source_for_peers_stands_alone(name):
    kernel, names = KERNELS[name], {"np": np, "math": math}
    exec(bare_source(kernel.function), names)
    wanted, found = (
        Outcome.of(function, kernel.problem("tiny").arguments)
        for function in (kernel.function, names[name])
    )
    assert not list(outcome_differences(wanted, found))


def test_a_hang_and_a_crash_stay_in_their_process(tmp_path):
    with pytest.raises(TimeoutError):
        isolated(partial(time.sleep, 60), tmp_path, 0.2)
    with pytest.raises(ChildProcessError, match="exit status 3"):
        isolated(partial(os._exit, 3), tmp_path, 60)


def test_means_and_shares():
    text = report.markdown(example_results())
    assert cells(text, "docc over NumPy") == ["8", "2", "32", "2 of 2", "0"]
    assert cells(text, "docc over the better Numba mode") == ["3", "3", "-", "1 of 2", "0"]
    assert cells(text, "docc over the best peer") == ["0.707", "2", "0.25", "2 of 2", "1"]
    assert cells(text, "first")[-3:] == ["refused", "500 memory", "25%"]


def test_redrawing(tmp_path):
    pytest.importorskip("matplotlib")
    saved = tmp_path / "saved.json"
    saved.write_text(example_results().to_json())
    assert main(["--redraw", str(saved), "--output", str(tmp_path)]) == 0
    assert (tmp_path / "results.md").read_text() == report.markdown(example_results())
    assert "geometric mean" in (tmp_path / "results.svg").read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps({"format_version": 99}), "format version 99"),
        ("[]", "does not hold benchmark results"),
        ("{", "cannot read"),
    ],
)
def test_a_foreign_file_is_refused(tmp_path, capsys, text, message):
    (tmp_path / "saved.json").write_text(text)
    with pytest.raises(SystemExit, match="2"):
        main(["--redraw", str(tmp_path / "saved.json")])
    assert message in capsys.readouterr().err


def test_a_misspelt_kernel_gets_a_suggestion(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["cholesky_"])
    assert "'cholesky'" in capsys.readouterr().err


def test_compile_time_of_short_programs(capsys):
    assert compile_time.main(["6"]) == 0
    printed = capsys.readouterr().out
    assert [cells(printed, shape)[0] for shape in compile_time.SHAPES] == ["6", "6"]


def test_growth_stretches_a_kernel_to_ten_times_its_operations():
    usual, large = growth.measure("matrix_product", "tiny")
    assert 8 < large.flops / usual.flops < 12 and large.peak_bytes > 0

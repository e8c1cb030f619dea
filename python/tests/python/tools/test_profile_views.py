"""A profile in the HTML report, and in Perfetto."""

import json
import shutil

import numpy as np
import pytest

import docc
from docc import targets
from docc.options import Options
from docc.pipeline import Driver
from docc.tools.report import sources
from support.browser import chromium, opened
from support.dumped import LOOP, ROOT, UPDATE, Commands, dumped, smooth
from support.perfetto import trace_processor
from support.profiled import SAMPLES, profiled, trace_of

ARGUMENTS = np.linspace(0.0, 3.0, 300_000), 0.5


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """The dumps, and a run."""
    folder = tmp_path_factory.mktemp("out")
    summary, _ = profiled(folder, smooth, *ARGUMENTS, rounds=2, enable_swimlane=2)
    return dumped(folder / "dumps", arguments=ARGUMENTS, enable_swimlane=2), summary


def test_the_report_has_the_times_and_a_timeline_that_leads_to_the_source(out, capsys):
    folder, summary = out
    Commands(capsys)("report", folder, "--no-graphs", "--profile", summary.run.folder.parent)
    with chromium() as browser, opened(browser, folder / "report.html") as page:
        assert page.locator("#line-times tr").count() == 1 + len(summary.lines)
        loop = page.locator("#line-times tr", has_text=f"dumped.py:{LOOP},{UPDATE}")
        beside = page.locator(f"#source .row:has(i:text-is('{UPDATE}')) .badge.time")
        assert beside.inner_text() == loop.locator(".number").first.inner_text()
        assert page.locator(".slice").count() == len(summary.rounds[-1].events())
        page.locator(".slice.region", has_text="np.sqrt").dispatch_event("click")
        assert page.locator("#source .lit i").all_text_contents() == [str(ROOT)]
        before = page.locator("#lanes").bounding_box()["width"]
        page.get_by_label("Longer timeline").click()
        assert page.locator("#lanes").bounding_box()["width"] == pytest.approx(4 * before, abs=1)


def test_the_report_takes_no_profile_of_other_code(out, capsys, tmp_path):
    command, (folder, summary) = Commands(capsys), out
    words = ["report", folder, "--no-graphs", "-o", tmp_path / "page.html", "--profile"]
    assert "No profile is of this smooth()" in command(*words, SAMPLES).err
    edited = shutil.copytree(summary.run.folder, tmp_path / "run") / "profile.json"
    edited.write_text(edited.read_text().replace("np.sqrt", "np.exp"))
    assert "another version of the source" in command(*words, edited.parent).err
    assert 'line-times"' not in (tmp_path / "page.html").read_text()
    assert "no such file" in command.refusal(*words, tmp_path / "missing")


def test_a_line_that_runs_on_a_device_says_so():
    parsed = docc.program(smooth).to_sdfg(*ARGUMENTS)
    last = Driver(parsed, Options(target="cuda")).run(targets.find("cuda").stages())
    found = {at.line: {b.text for b in own} for at, own in sources.badges(parsed, last).items()}
    assert "kernel" in found[ROOT] and found[LOOP] == {"serial"}


def many_regions(u, v, steps):
    for _ in range(steps):
        v[1:-1] = 0.5 * (u[:-2] + u[2:])
        top = v.max()
        u[:] = v / top


@pytest.mark.slow
def test_perfetto_reads_every_slice_and_nests_them(tmp_path):
    arguments = np.ones(100_000), np.ones(100_000), 300
    summary, _ = profiled(tmp_path, many_regions, *arguments, rounds=2, enable_swimlane=4)
    with trace_processor() as load:
        for folder in (summary.run.folder, *SAMPLES.iterdir()):
            query, trace = load(folder / "swimlane.json"), trace_of(folder)
            assert query("select name from stats where value > 0 and severity != 'info'") == []
            slices = query(
                "select thread.name, category, extract_arg(s.arg_set_id, 'args.region'), depth "
                "from slice s join thread_track t on t.id = track_id join thread using (utid)"
            )
            wanted = sorted([e["lane"], e["cat"], e["args"]["region"]] for e in trace)
            assert sorted([lane, kind, region or ""] for lane, kind, region, _ in slices) == wanted
            for lane, kind, region, depth in slices:
                own = region.count(".") + 1 if region else 0
                if lane != "thread 0":
                    assert depth == 0
                else:
                    assert depth == own if kind == "region" else depth > own
            assert json.loads((folder / "swimlane.json").read_text())["otherData"]["rounds"] == 2

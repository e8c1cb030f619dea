"""Running a function under a profile, and making up runs whose numbers are known."""

import json
import struct
import tempfile
import warnings
from pathlib import Path

import docc
from docc.runtime import profiling
from docc.runtime.profiling import records
from docc.tools.profiles.finding import runs_at
from docc.tools.profiles.summary import Summary

EVERYTHING = {
    "enable_swimlane": 4,
    "enable_dep_gen": True,
    "enable_scope_stats": True,
    "enable_pmu": True,
}
SAMPLES = Path(__file__).parent.parent / "python" / "tools" / "samples" / "profiles-version-1"


def profiled(parent, function, *arguments, rounds=1, **options):
    """The summary of a fresh run, and the last result."""
    folder = Path(tempfile.mkdtemp(dir=parent))
    program = docc.program(function, **options)
    with profiling.saving_in(folder), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "enable_pmu")
        warnings.simplefilter("ignore", docc.DoccPerformanceWarning)
        for _ in range(rounds):
            result = program(*arguments)
    [run] = runs_at(folder)
    return Summary(run), result


def place_of(summary, text):
    """That of the one region that has a line with this text."""
    regions = enumerate(summary.run.regions[1:], 1)
    [place] = [i for i, region in regions if any(text in x for x in region.lines.values())]
    return place


def json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def trace_of(folder):
    """The slices of the timeline, each with the names of its process and its thread."""
    events = json.loads((folder / "swimlane.json").read_text())["traceEvents"]
    names = {(e["pid"], e.get("tid")): e["args"]["name"] for e in events if e["ph"] == "M"}
    return [
        {**e, "process": names[e["pid"], None], "lane": names[e["pid"], e["tid"]]}
        for e in events
        if e["ph"] == "X"
    ]


def made_up(folder, totals, edges=(), platform="", simulated=False):
    """A run of one round. `totals` has the columns of each region under its number; the source
    line of each is its place."""
    regions = [
        {
            "region": number,
            "parent": number.rpartition(".")[0] if number else None,
            "body": number.count("."),
            "lines": [["made.py", place, f"step {number}"]],
            "reads": [],
            "writes": [],
        }
        for place, number in enumerate(totals)
    ]
    about = {"function": "made", "target": "any", "platform": platform, "simulated": simulated}
    about |= {"swimlane": 0, "dep_gen": True, "scope_stats": False, "pmu": False, "data": []}
    about["edges"] = [{"pred": p, "succ": s, "kind": kind, "data": "x"} for p, s, kind in edges]
    records.create(folder, {**about, "regions": regions})
    numbers = [0] * len(records.HEAD)
    numbers += [{"visits": 1, **row}.get(c, 0) for row in totals.values() for c in records.COLUMNS]
    with open(folder / records.ROUNDS, "ab") as file:
        file.write(struct.pack(f"<{len(numbers)}q", *numbers))
    return folder

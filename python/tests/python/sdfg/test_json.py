"""The JSON format. A file in `samples` is never changed: each later docc must read it."""

import json
from pathlib import Path

import numpy as np
import pytest

import docc
from docc.sdfg import StructuredSDFG
from docc.sdfg.serialize import FORMAT_VERSION, FormatError
from docc.sdfg.traverse import walk
from docc.sdfg.verify import verify
from support.agreement import define

SAMPLES = Path(__file__).parent / "samples"
VARIED = """
def varied(a, u, steps):
    v = u.copy()
    for _ in range(steps):
        v[1:] = u[:-1] * 0.5
        if v.max() < -np.inf:
            break
        u, v = v, u
    while steps > 0:
        steps -= 2
    return a @ a, np.sort(u[u > 0]), (1j, np.nan, -0.0, "text", None)
"""


def holds(whole, part):
    """Whether one JSON value has all that another has, and perhaps further fields."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], part[key]) for key in part)
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def test_every_stage_loads_back_equal(tmp_path):
    program = docc.program(debug_dump=True)(define(VARIED, "varied"))
    program.compile(np.ones((3, 3)), np.ones(4), 2, output_folder=tmp_path)
    texts = [file.read_text() for file in sorted(tmp_path.glob("*.json"))]
    graphs = [StructuredSDFG.from_json(text) for text in texts]
    assert [graph.to_json() for graph in graphs] == texts
    assert str(graphs[0]) == str(program.to_sdfg(np.ones((3, 3)), np.ones(4), 2))
    assert graphs[0] != graphs[-1] == program.last_sdfg


@pytest.mark.parametrize(
    ("stage", "kinds"),
    [
        ("parsed", "Elementwise Reduce Nonzero Call Loop While Branch Bind Exit Return"),
        ("scheduled", "Map MatMul Assign Check Allocate"),
    ],
)
def test_version_1_still_loads(stage, kinds):
    text = (SAMPLES / f"version-1.{stage}.json").read_text()
    sdfg = StructuredSDFG.from_json(text)
    verify(sdfg)
    assert set(kinds.split()) <= {type(node).__name__ for node in walk(sdfg.body)}
    assert holds(json.loads(sdfg.to_json()), {**json.loads(text), "format_version": FORMAT_VERSION})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 1', '"format_version": 99', "format_version: .* not 99"),
        ('"docc-sdfg"', '"other"', "format: expected 'docc-sdfg'"),
        ('"kind": "Loop"', '"kind": "Lop"', r"sdfg\.body\[\d+\].*kind: 'Lop'"),
        ('"parameters"', '"arguments"', "sdfg.arguments: StructuredSDFG has no such field"),
        ('"sdfg": {', '"sdfg": ', "not JSON"),
    ],
)
def test_damaged_file_is_refused_with_the_place(old, new, message):
    text = (SAMPLES / "version-1.parsed.json").read_text()
    with pytest.raises(FormatError, match=message):
        StructuredSDFG.from_json(text.replace(old, new))

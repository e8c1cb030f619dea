import json

import numpy as np
import pytest

import docc
from docc.manifest import Manifest, ManifestError

PRIVATE = "a line of this file that belongs to no compiled function"


def doubled(x):
    return 2 * x


def running(x):
    for i in range(1, x.size):
        x[i] += x[i - 1]
    return doubled(x)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("dumps")
    docc.program(debug_dump=True, math="strict")(running).compile(np.ones(4), output_folder=made)
    return made


def test_manifest_explains_the_compilation(folder):
    text = (folder / "running_sdfg.manifest").read_text()
    manifest = Manifest.from_json(text)
    assert manifest.to_json() == text and json.loads(text)["format_version"] == 1
    assert manifest.options["math"] == "strict"
    assert [excerpt.function for excerpt in manifest.sources] == ["running", "doubled"]
    assert manifest.sources[1].lines == ["def doubled(x):", "    return 2 * x"]
    assert PRIVATE not in text
    refusals = [(r.stage, r.line) for r in manifest.remarks if r.step == "find_maps"]
    assert ("py4.norm", running.__code__.co_firstlineno + 1) in refusals
    assert "find_maps" in manifest.seconds["py4.norm"]
    for name in ("running_sdfg.cpp", "running_sdfg.py4.norm.json"):
        assert manifest.vouches_for(name, (folder / name).read_bytes())
        assert not manifest.vouches_for(name, b"other")


def test_cache_hit_keeps_the_time_of_the_real_build(folder, tmp_path):
    program = docc.program(debug_dump=True, math="strict")(running)
    program.compile(np.ones(4), output_folder=tmp_path)
    first, second = (
        Manifest.from_json((place / "running_sdfg.manifest").read_text())
        for place in (folder, tmp_path)
    )
    assert first.seconds["C++ compiler"] == second.seconds["C++ compiler"]
    assert (first.remarks, first.files) == (second.remarks, second.files)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": "other"}, "format: expected"),
        ({"format_version": 2}, "this docc reads 1, not 2"),
        ({"sources": [{"function": "f"}]}, r"sources\[0\].file: missing"),
        ({"remarks": 3}, "remarks: expected list"),
        ({"seconds": {"stage": {"": float("nan")}}}, "expected seconds"),
    ],
)
def test_foreign_manifest_is_refused(change, message):
    valid = json.loads(Manifest("f", "f_sdfg").to_json())
    with pytest.raises(ManifestError, match=message):
        Manifest.from_json(json.dumps(valid | change))


def test_field_of_a_later_docc_is_ignored():
    manifest = Manifest("f", "f_sdfg")
    later = json.loads(manifest.to_json()) | {"new": 1}
    assert Manifest.from_json(json.dumps(later)) == manifest

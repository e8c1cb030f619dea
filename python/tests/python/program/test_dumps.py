import json

import numpy as np

import docc
from docc.sdfg import StructuredSDFG

STAGES = (
    *("py0.parsed", "py2.expanded", "py3.1.pre-fusion", "py3.2.post-fusion"),
    *("py3.opt", "py4.norm", "py5.post_sched"),
)


def dumps_in(folder):
    return {file.name for file in folder.iterdir() if file.suffix in (".json", ".dot")}


def names_of_dumps(function):
    return {f"{function}_sdfg.{stage}.{kind}" for stage in STAGES for kind in ("json", "dot")}


def test_cached_function_is_dumped_without_a_compiler(project):
    script, compiler = project.waxpby(), project.logging_compiler()
    project.run(script, CXX=compiler)
    (entry,) = project.entries()
    assert not dumps_in(entry)
    for _ in range(2):
        project.run(script, CXX=compiler, DOCC_DEBUG="dump")
        assert project.entries() == [entry]
        assert dumps_in(entry) == names_of_dumps("waxpby")
        (entry / "waxpby_sdfg.py4.norm.json").unlink()
    assert project.compiler_log() == ["start", "end"]


def test_each_stage_does_work_and_its_dump_loads(tmp_path):
    @docc.program(debug_dump=True)
    def busy(a, b, c, scale):
        for i in range(a.shape[0]):
            for j in range(a.shape[1]):
                half = 0.5
                a[i, j] = half * a[i, j] * np.sqrt(scale) + np.sqrt(scale)
        b[:] = c + 1.0
        c[:] = b * 2.0

    arguments = np.ones((3, 3)), np.ones(3), np.ones(3), 2.0
    busy.compile(*arguments, output_folder=tmp_path)
    assert dumps_in(tmp_path) == names_of_dumps("busy")
    texts = [(tmp_path / f"busy_sdfg.{stage}.json").read_text() for stage in STAGES]
    graphs = [StructuredSDFG.from_json(text) for text in texts]
    assert [graph.to_json() for graph in graphs] == texts
    assert {json.loads(text)["format_version"] for text in texts} == {1}
    assert len(set(map(str, graphs))) == len(STAGES)
    assert graphs[0] == busy.to_sdfg(*arguments)
    assert graphs[-1] == busy.last_sdfg

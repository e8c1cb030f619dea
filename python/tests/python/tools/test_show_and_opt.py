import importlib.util
import json
import linecache
import os
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest

import docc
from docc import compilation
from docc.cache_entry import CacheEntry
from docc.manifest import Manifest
from docc.passes.stages import PARSED, STAGE_NAMES
from docc.sdfg import StructuredSDFG
from support.dumped import ARGUMENTS, LOOP, Commands, dumped, smooth
from support.pages import run_page


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return dumped(tmp_path_factory.mktemp("out"))


@pytest.fixture
def command(capsys):
    return Commands(capsys)


def dump(folder, stage, function="smooth"):
    return folder / f"{function}_sdfg.{stage}.json"


def loaded(path):
    return StructuredSDFG.from_json(path.read_text())


@pytest.fixture
def resumed(command, monkeypatch, tmp_path):
    """Resumes from a dump, and gives a program that runs the library which that built."""

    def resume(function, *words):
        built, build = [], compilation.build_sdfg
        monkeypatch.setattr(
            compilation, "build_sdfg", lambda *a: built.append(build(*a)) or built[0]
        )
        printed = command("opt", *words, "--resume", "-o", tmp_path / "again")
        library = built[0]._replace(folder=tmp_path / "again")
        assert printed.out == f"{library.path}\n"
        library.sdfg_path.write_text(
            dump(library.folder, STAGE_NAMES[-1], function.__name__).read_text()
        )
        monkeypatch.setattr(CacheEntry, "library", lambda entry: library)
        return docc.program(function)

    return resume


def test_show_prints_each_form(out, command, tmp_path):
    path = dump(out, "py4.norm")
    assert command("show", path).out == f"{loaded(path)}\n"
    assert command("show", path, "-f", "json").out == path.read_text()
    assert command("show", path, "-o", tmp_path / "g.dot").out == ""
    assert (tmp_path / "g.dot").read_text() == path.with_suffix(".dot").read_text()


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_show_draws(out, command, tmp_path):
    command("show", dump(out, PARSED), "-o", tmp_path / "g.svg")
    drawing = ElementTree.parse(tmp_path / "g.svg").getroot()
    assert drawing.tag == "{http://www.w3.org/2000/svg}svg"
    assert "sqrt" in "".join(drawing.itertext())


def test_drawing_without_dot_is_refused(out, command, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "install Graphviz" in command.refusal(
        "show", dump(out, PARSED), "-o", tmp_path / "g.svg"
    )
    assert not list(tmp_path.iterdir())


def test_show_compares_two_dumps(out, command):
    first, second = dump(out, PARSED), dump(out, "py2.expanded")
    lines = command("show", second, "--diff", first).out.splitlines()
    assert any(line.startswith("-  elementwise") for line in lines)
    assert any(line.startswith("+  map") for line in lines)
    assert command("show", first, "--diff", first).out == ""


def test_source_is_quoted_as_it_was_compiled(command, tmp_path):
    file = tmp_path / "kernel.py"
    file.write_text("def twice(x):\n    return x + x\n")
    spec = importlib.util.spec_from_file_location("kernel", file)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    out = dumped(tmp_path / "out", module.twice, [np.ones(3)], target="none")
    file.write_text("edited\nsince\n")

    linecache.checkcache(str(file))
    assert "# 2: return x + x\n" in command("show", dump(out, PARSED, "twice"), "--source").out
    assert linecache.getline(str(file), 2) == "since\n"


def test_opt_runs_the_named_passes_and_no_others(out, command, tmp_path):
    text = command("opt", dump(out, PARSED), "-p", "inline_producers").out
    assert "allocate shifted" in str(loaded(dump(out, PARSED)))
    assert "allocate shifted" not in text and "elementwise" in text
    command("opt", dump(out, PARSED), "-p", "inline_producers", "-o", tmp_path / "one.json")
    assert f"{loaded(tmp_path / 'one.json')}\n" == text
    chained = command("opt", tmp_path / "one.json", "-p", "expand_to_maps")
    assert "no manifest" in chained.err and "elementwise" not in chained.out
    assert (
        command("opt", dump(out, PARSED), "-p", "inline_producers,expand_to_maps").out
        == chained.out
    )


def test_opt_says_why_a_pass_declined(out, command):
    printed = command("opt", dump(out, "py3.opt"), "-p", "find_maps", "--diff")
    assert printed.out == ""
    assert f"dumped.py:{LOOP}: find_maps declined: " in printed.err
    assert printed.err.endswith("find_maps changed nothing\n") and "warning" not in printed.err


def test_opt_warns_of_what_the_pipeline_would_not_do(out, command):
    printed = command("opt", dump(out, "py2.expanded"), "-p", "vectorise", "--math", "strict")
    assert "never runs vectorise next to py2.expanded" in printed.err
    assert "ran with math default" in printed.err


def test_opt_lists_the_passes_of_a_target(command):
    assert "assign_threads" in command("opt", "--list").out
    assert "assign_threads" not in command("opt", "--list", "--target", "sequential").out


@pytest.mark.parametrize(
    "stage",
    [
        stage if stage == "py3.opt" else pytest.param(stage, marks=pytest.mark.slow)
        for stage in (PARSED, *STAGE_NAMES)
    ],
)
def test_resuming_gives_the_same_code(out, resumed, tmp_path, stage):
    program = resumed(smooth, dump(out, stage))
    np.testing.assert_allclose(program(*ARGUMENTS), smooth(*ARGUMENTS), rtol=1e-12)
    again = tmp_path / "again"
    for name in ("smooth_sdfg.cpp", "smooth_sdfg.h", "smooth_sdfg.py5.post_sched.json"):
        assert (again / name).read_text() == (out / name).read_text()
    manifests = [Manifest.from_json((f / "smooth_sdfg.manifest").read_text()) for f in (out, again)]
    assert {r.text for r in manifests[0].remarks} == {r.text for r in manifests[1].remarks}


def test_resuming_builds_an_edited_dump_without_the_skipped_passes(out, resumed, tmp_path):
    edited = tmp_path / "edited.json"
    edited.write_text(dump(out, PARSED).read_text().replace('"sqrt"', '"negative"'))
    program = resumed(smooth, edited, "--stage", PARSED, "--skip", "assign_threads,vectorise")
    np.testing.assert_allclose(program(*ARGUMENTS), -(smooth(*ARGUMENTS) ** 2), rtol=1e-12)
    assert "#pragma omp" in (out / "smooth_sdfg.cpp").read_text()
    assert "#pragma omp" not in (tmp_path / "again/smooth_sdfg.cpp").read_text()


def halving_sum(x):
    if x.size < 4:
        return (2 * x).sum()
    return halving_sum(x[: x.size // 2]) + halving_sum(x[x.size // 2 :])


def test_resuming_keeps_options_and_what_passes_did_to_procedures(resumed, tmp_path):
    x = np.arange(20.0)
    out = dumped(tmp_path / "out", halving_sum, [x], target="sequential", math="strict")
    program = resumed(halving_sum, dump(out, PARSED, "halving_sum"), "-p", "expand_to_maps")
    assert program(x) == 380
    first = loaded(dump(tmp_path / "again", PARSED, "halving_sum"))
    assert first.procedures and "reduce" not in str(first)
    options = json.loads((tmp_path / "again/halving_sum_sdfg.manifest").read_text())["options"]
    assert (options["target"], options["math"]) == ("sequential", "strict")


def test_failed_build_leaves_nothing(out, command, tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", "false")
    command("opt", dump(out, "py4.norm"), "--resume", "-o", tmp_path / "again", status=1)
    assert not (tmp_path / "again").exists()


@pytest.mark.parametrize("words", [["show"], ["opt", "-p", "propagate"]])
def test_missing_and_foreign_files_are_refused(out, command, tmp_path, words):
    valid = dump(out, PARSED).read_text()
    contents = {
        "": "not JSON",
        '{"name": "a package"}': "expected 'docc-sdfg'",
        valid[: len(valid) // 2]: "not JSON",
        valid.replace('"format_version": 1', '"format_version": 99'): "not 99",
        valid.replace('"Allocate"', '"Other"'): "cannot stand here",
    }
    for content, message in contents.items():
        (tmp_path / "file.json").write_text(content)
        assert message in command.refusal(*words, tmp_path / "file.json")
    os.mkfifo(tmp_path / "pipe")
    paths = {
        tmp_path / "two\nlines": "no such file",
        tmp_path / "pipe": "not a regular file",
        out: "is a folder",
        out / "libsmooth_sdfg.so": "not an SDFG",
        out / "smooth_sdfg.manifest": "not an SDFG",
    }
    for path, message in paths.items():
        assert message in command.refusal(*words, path)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("opt -p propagate", "name a dump"),
        ("opt {late}", "give --passes"),
        ("opt {late} -p fuse_map", "Did you mean 'fuse_maps'"),
        ("opt {late} -p propagate --target openmb", "Did you mean 'openmp'"),
        ("opt {late} -p propagate --stage py7", "unknown stage"),
        ("opt {late} -p propagate --skip vectorise", "goes with --resume"),
        ("opt {late} -p propagate -o {late}", "the dump itself"),
        ("opt {late} --resume", "needs --output"),
        ("opt {late} --resume -o {out}", "original compilation"),
        ("opt {late} --resume -o {early}", "not a folder"),
        ("opt {late} --resume -o {new} --diff", "do not go with --resume"),
        ("opt {late} --resume -o {new} --skip vectorize", "Did you mean 'vectorise'"),
        ("opt {late} --resume -o {new} --skip find_maps", "does not run after py4.norm"),
        ("opt {early} --resume -o {new} --skip expand_to_maps", "cannot be skipped"),
        ("show {late} -o {new}.png", "or give --format"),
        ("show {late} -o {late}", "the dump itself"),
        ("show {late} -o {new}/deeper/g.txt", "cannot be written"),
        ("show {late} --diff {early} -f svg", "go with text"),
        ("show {late} --diff {new}", "no such file"),
    ],
)
def test_wrong_calls_are_refused(out, command, tmp_path, words, message):
    places = {"early": dump(out, PARSED), "late": dump(out, "py4.norm"), "new": tmp_path / "new"}
    assert message in command.refusal(*(w.format(out=out, **places) for w in words.split()))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "not a manifest"),
        ({"symbol": "f(); int g"}, "not a C name"),
        ({"options": {"math": 3}}, "must be of type str"),
        ({"options": {"target": "abacus"}}, "unknown target"),
    ],
)
def test_foreign_manifest_is_refused(out, command, tmp_path, change, message):
    shutil.copy(dump(out, PARSED), tmp_path)
    manifest = json.loads((out / "smooth_sdfg.manifest").read_text())
    (tmp_path / "smooth_sdfg.manifest").write_text(json.dumps(manifest | change))
    assert message in command.refusal("opt", dump(tmp_path, PARSED), "-p", "propagate")


def test_resuming_needs_the_stage(out, command, tmp_path):
    renamed = shutil.copy(dump(out, PARSED), tmp_path / "renamed.json")
    assert "give --stage" in command.refusal("opt", renamed, "--resume", "-o", tmp_path / "again")


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_the_commands_of_the_manual_run(project):
    run_page(project, "docs/workbench.md")
    assert "<svg" in (project.folder / "out/report.html").read_text()

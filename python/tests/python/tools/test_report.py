import html
import importlib.util
import json
import re
import shutil

import numpy as np
import pytest

import docc
from docc import targets
from docc.errors import Position
from docc.options import Options
from docc.passes.stages import PARSED, STAGE_NAMES
from docc.pipeline import Driver
from docc.sdfg import StructuredSDFG
from docc.sdfg.traverse import bodies, walk
from docc.tools import cli
from docc.tools.report import drawings, listings, sources
from support.browser import chromium, opened
from support.dumped import LOOP, ROOT, SHIFT, SQUARE, UPDATE, Commands, dumped

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = dumped(tmp_path_factory.mktemp("out"))
    assert cli.main(["report", str(folder)]) == 0
    return folder


@pytest.fixture
def copy(out, tmp_path):
    return shutil.copytree(out, tmp_path / "copy", ignore=shutil.ignore_patterns("*.html"))


@pytest.fixture
def command(capsys):
    return Commands(capsys)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser, out):
    with opened(browser, out / "report.html") as shown:
        yield shown


def imported(path, text):
    path.write_text(text, encoding="utf-8")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def line(page, number):
    return page.locator(f"#source .row:has(i:text-is('{number}'))")


def texts(page, selector):
    return page.locator(f"{selector} >> visible=true").all_text_contents()


def lit_code(page):
    return "\n".join(texts(page, "#output .lit code"))


def stage_text(folder, stage):
    return str(StructuredSDFG.from_json((folder / f"smooth_sdfg.{stage}.json").read_text()))


@needs_dot
def test_a_source_line_lights_up_its_nodes_and_its_code(page):
    assert page.locator(".lit").count() == 0
    line(page, UPDATE).click()
    (node,) = texts(page, "#stage .node.lit")
    assert "+=" in node and "alpha" in node
    comment, statement = lit_code(page).splitlines()
    assert f"// {UPDATE}: y[i] +=" in comment and "+= alpha *" in statement
    for pane in ("#stage", "#output .scroller >> visible=true"):
        frame, lit = (page.locator(s).first.bounding_box() for s in (pane, f"{pane} >> .lit"))
        assert frame["y"] <= lit["y"] <= frame["y"] + frame["height"] - lit["height"]
    colour = "row => getComputedStyle(row).backgroundColor"
    assert line(page, UPDATE).evaluate(colour) != line(page, ROOT).evaluate(colour)

    line(page, ROOT).click()
    assert "sqrt" in lit_code(page) and "alpha *" not in lit_code(page)
    page.keyboard.press("Escape")
    assert page.locator(".lit").count() == 0


@needs_dot
def test_nodes_code_and_remarks_lead_back_to_the_source(page):
    page.locator("#stage .node", has_text="sqrt").click()
    assert texts(page, "#source .lit i") == [str(ROOT)]
    page.locator("#output .row", has_text="+= alpha *").last.click()
    assert texts(page, "#source .lit i") == [str(UPDATE)]
    page.keyboard.press("Escape")
    page.locator(".remark", has_text="find_maps declined").click()
    assert texts(page, "#source .lit i") == [str(LOOP)]
    assert texts(page, "#stages [aria-pressed=true] .name") == ["py4.norm"]


def test_text_and_diff_show_each_stage(page, out):
    assert texts(page, "#stages .name") == [PARSED, *STAGE_NAMES]
    page.click(f"[data-stage='{PARSED}']")
    for stage in (PARSED, *STAGE_NAMES):
        page.keyboard.press("t")
        assert "\n".join(texts(page, "#stage code")) == stage_text(out, stage)
        page.keyboard.press("ArrowRight")
    page.click("#stages [data-stage='py2.expanded']")
    page.click("button[data-view=diff]")
    before, after = (set(stage_text(out, s).splitlines()) for s in (PARSED, "py2.expanded"))
    assert set(texts(page, "#stage .removed code")) == before - after
    assert set(texts(page, "#stage .added code")) == after - before


def test_lines_show_what_became_of_them(page):
    def badges(number):
        return line(page, number).locator(".badge").all_text_contents()

    assert badges(LOOP) == ["serial"] and badges(SHIFT) == ["merged"] and badges(UPDATE) == []
    assert badges(ROOT) == badges(SQUARE) == ["threads", "SIMD", "allocates"]
    line(page, SHIFT).click()
    assert PARSED in page.inner_text("#absent")
    everything = page.locator(".remark").count()
    line(page, LOOP).click()
    assert page.is_hidden("#absent")
    assert all(f"line {LOOP} " in remark for remark in texts(page, ".remark small"))
    assert 0 < len(texts(page, ".remark")) < everything


def test_code_and_times_are_there_and_the_address_keeps_the_view(page, out):
    assert texts(page, "#output code") == (out / "smooth_sdfg.cpp").read_text().splitlines()
    line(page, LOOP).click()
    line(page, ROOT).click(modifiers=["Shift"])
    page.click("button[data-panel=times]")
    page.reload()
    assert texts(page, "#source .lit i") == [str(LOOP), str(UPDATE), str(ROOT)]
    seconds = json.loads((out / "smooth_sdfg.manifest").read_text())["seconds"]
    times = page.inner_text("#times")
    assert f"C++ compiler\t{seconds['C++ compiler'][''] * 1e3:.1f} ms" in times
    assert f"vectorise\t{seconds['py5.post_sched']['vectorise'] * 1e3:.1f} ms" in times


@needs_dot
def test_controls(page):
    def width(selector):
        return page.locator(selector).bounding_box()["width"]

    before = width("#stage svg")
    page.click("[data-zoom=in]")
    assert width("#stage svg") > before
    page.click("[data-zoom=fit]")
    assert width("#stage svg") <= width("#stage")
    before = width("#sdfg")
    page.click("button[data-wide=sdfg]")
    assert width("#sdfg") > 2 * before and page.is_hidden("#output")
    assert texts(page, ".applied")
    page.check("#only-declined")
    assert texts(page, ".declined") and not texts(page, ".applied")
    line(page, LOOP).click()
    page.keyboard.press("ArrowDown")
    assert texts(page, "#source .lit i") == [str(UPDATE)]


def test_without_dot_the_stages_are_text(browser, copy, command, monkeypatch):
    monkeypatch.setenv("PATH", str(copy))
    assert "install Graphviz" in command("report", copy).err
    with opened(browser, copy / "report.html") as page:
        assert "install Graphviz" in page.inner_text(".notice")
        assert page.is_disabled("button[data-view=graph]")
        line(page, UPDATE).click()
        (node,) = texts(page, "#stage .lit code")
        assert "+=" in node and "+= alpha *" in lit_code(page)


def test_two_files_two_functions_and_markup_in_the_source(browser, copy, command, tmp_path):
    markup = "</script></template><img src=missing.png> & \u00e9"
    helper = imported(tmp_path / "helper.py", "def bump(y):\n    y[0] = 17.0\n")
    kernel = imported(
        tmp_path / "kernel.py", f"def f(x, y):\n    x[0] = 42.0  # {markup}\n    bump(y)\n"
    )
    kernel.bump = helper.bump
    dumped(copy, kernel.f, [np.ones(3), np.ones(3)], target="none", debug_build=True)
    command("report", copy, "--no-graphs")
    with opened(browser, copy / "report.html") as page:
        first, second = line(page, 2).all()
        assert markup in first.inner_text()
        first.click()
        assert "42.0" in lit_code(page) and "17.0" not in lit_code(page)
        second.click()
        assert "17.0" in lit_code(page) and "42.0" not in lit_code(page)
        page.select_option("#choice", index=1)
        assert page.inner_text("h1").startswith("smooth(")
    command("report", copy, "--no-graphs", "--function", "smooth")
    assert "42.0" not in (copy / "report.html").read_text()


def long_program(statements):
    patterns = [
        "a[1:] += {k} * b[:-1]",
        "t = a * {k} + b",
        "b[:] = np.tanh(t) + c",
        "s += t.sum()",
        "c[:] = np.where(b > {k}, a, c)",
    ]
    body = [patterns[i % len(patterns)].format(k=i / 1000) for i in range(statements)]
    lines = "".join(f"    {text}\n" for text in ["s = 0.0", *body, "return s"])
    return f"import numpy as np\ndef long(a, b, c):\n{lines}"


@needs_dot
@pytest.mark.slow
def test_two_hundred_statements(browser, command, tmp_path):
    function = imported(tmp_path / "long.py", long_program(200)).long
    out = dumped(tmp_path / "out", function, [np.ones(9) for _ in range(3)])
    assert command("report", out).err == ""
    with opened(browser, out / "report.html") as page:
        assert page.locator("#source .row").count() == 203
        line(page, 199).click()
        assert "0.195" in line(page, 199).inner_text()
        assert "0.195" in lit_code(page) and "0.005" not in lit_code(page)
        for stage in (PARSED, *STAGE_NAMES):
            page.click(f"#stages [data-stage='{stage}']")
            assert "0.195" in "".join(texts(page, "#stage .node.lit"))


def nested(a):
    for i in range(a.size):
        if a[i] > 5:
            break
        elif a[i] > 0:
            a[i] = a[0] + a[1] + a[2] + a[3]
        else:
            a[i] = a[0] * a[1] * a[2] * a[3]
    return a.sum()


def mixed(a, b, m, places):
    a[:] = a + 1
    b[:] = a * 2
    a[places[0]] = 0
    product = m @ m
    return product, np.fft.fft(a)


def test_badges_name_what_each_line_became():
    program = docc.program(mixed)
    parsed = program.to_sdfg(np.ones(9), np.ones(9), np.ones((9, 9)), np.zeros(2, int))
    last = Driver(parsed, Options()).run(targets.find("openmp").stages())
    found = {
        place.line - mixed.__code__.co_firstlineno: {badge.text for badge in own}
        for place, own in sources.badges(parsed, last).items()
    }
    assert (found[1], found[2], found[3]) == ({"threads", "SIMD"}, {"fused"}, {"check"})
    assert "matmul" in found[4] and "host call" in found[5]


def test_parts_hold_each_node_once_and_in_order(monkeypatch):
    def leaves(sdfg):
        return [node for node in walk(sdfg.body) if not bodies(node)]

    sdfg = docc.program(nested).to_sdfg(np.ones(4))
    assert list(drawings.parts(sdfg)) == [sdfg]
    monkeypatch.setattr(drawings, "PART_SIZE", 3)
    parts = list(drawings.parts(sdfg))
    assert [leaf for part in parts for leaf in leaves(part)] == leaves(sdfg)
    assert max(len(leaves(part)) for part in parts) <= 3
    assert all("digraph" in part.to_dot() for part in parts)


def plain_text(folder):
    return html.unescape(re.sub(r"<[^>]*>", "", (folder / "report.html").read_text()))


def test_without_a_manifest_no_source_file_is_read(copy, command):
    (copy / "smooth_sdfg.manifest").unlink()
    assert "manifest is missing" in command("report", copy, "--no-graphs").err
    assert f"{UPDATE}y[i] += alpha * y[i - 1]" in plain_text(copy)  # as the C++ quotes it
    assert "shifted = x - 1.0" not in plain_text(copy)


def test_files_of_another_compilation_are_pointed_out(copy, command):
    assert command("report", copy, "--no-graphs").err == ""
    (copy / "smooth_sdfg.cpp").write_text("int other;\n")
    (copy / "smooth_sdfg.py3.opt.json").unlink()
    warnings = command("report", copy, "--no-graphs").err
    for notice in (
        "another compilation: smooth_sdfg.cpp.",
        "Not in the folder: smooth_sdfg.py3.opt",
    ):
        assert notice in warnings and notice in plain_text(copy)


def test_a_folder_of_entries_is_searched(copy, command):
    shutil.copytree(copy, copy.parent / ".staged")
    shutil.copytree(copy.parent / ".staged", copy / "checked")
    command("report", copy.parent, "--no-graphs")
    options = re.findall("<option>(.*)</option>", (copy.parent / "report.html").read_text())
    assert options == ["smooth (copy)", "smooth (checked)"]


def test_a_failed_build_can_be_reported_and_resumed(command, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("DOCC_DUMP_PATH", str(tmp_path / "dumps"))
        patch.setattr(targets.find("none"), "build", refuse_to_build)
        with pytest.raises(docc.CompileError, match="planted"):
            docc.program(nested, target="none").compile(np.ones(4))
    assert command("report", tmp_path / "dumps", "--no-graphs").err == ""
    assert "target=none" in plain_text(tmp_path / "dumps")
    (last,) = tmp_path.glob("dumps/*/*.py5.post_sched.json")
    assert command("opt", last, "--resume", "-o", tmp_path / "again").err == ""
    assert (tmp_path / "again/libnested_sdfg.so").exists()


def refuse_to_build(*arguments):
    raise docc.CompileError("planted")


def test_missing_and_foreign_input_is_refused(copy, command, tmp_path):
    code, empty = copy / "smooth_sdfg.cpp", tmp_path / "empty"
    empty.mkdir()
    (empty / "package.json").write_text("{}")
    assert "no such folder" in command.refusal("report", tmp_path / "missing")
    assert "not a folder" in command.refusal("report", code)
    assert "debug_dump=True" in command.refusal("report", empty)
    assert "only of: smooth" in command.refusal("report", copy, "--function", "other")
    assert "not an HTML file" in command.refusal("report", copy, "-o", code)
    (copy / "smooth_sdfg.manifest").write_text("[]")
    assert "not a manifest" in command.refusal("report", copy)
    (copy / "smooth_sdfg.py3.opt.json").write_bytes(b"\xff\x00")
    assert "py3.opt.json: not an SDFG" in command.refusal("report", copy)
    assert not (copy / "report.html").exists()


def test_a_diff_folds_what_is_far_from_a_change():
    def rows(numbers):
        return listings.rows([(f"x = {number}", Position()) for number in numbers], "sdfg")

    merged = listings.with_changes(rows(range(11)), rows([*range(5), 99, *range(6, 11)]))
    side = ["far", "far", "", "", ""]
    assert [row.change for row in merged] == [*side, "removed", "added", *side[::-1]]


def test_a_closing_brace_belongs_to_the_line_that_opened_it():
    code = "void f() {\n// 1: for\nfor (;;) {\n// 2: d = {\ng();\n}\n}\nint other;\n"
    located = listings.located_code(code, lambda number, text: Position("file", number))
    assert [position.line for _, position in located] == [0, 1, 1, 2, 2, 1, 0, 0]

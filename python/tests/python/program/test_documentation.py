import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

from docc.options import Options
from support.pages import ROOT, blocks, run_page

QUICK = "architecture cache debugging ecosystem migrating options processes quickstart".split()
#: These build a simulator.
SLOW = ["gpu", "ascend", "ascend-schedule"]
#: The tests of their tools run these, and look at more than the output.
RUN_ELSEWHERE = ["profiling", "testing", "why-slow", "workbench", "wrong-result"]
PAGES = ["README.md", *(f"docs/{name}.md" for name in QUICK)]
SLOW_PAGES = [f"docs/{name}.md" for name in SLOW]
#: The blocks that cannot run: parts of functions, and commands that install, measure or need a GPU.
NOT_RUN = {
    ("README.md", "sh"),
    ("docs/gpu.md", "sh"),
    ("docs/semantics.md", "python"),
    ("benchmarks/README.md", "python"),
    ("benchmarks/README.md", "sh"),
}
ALL_PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("benchmarks/*.md")]


@pytest.mark.parametrize(
    "page", [*PAGES, *(pytest.param(page, marks=pytest.mark.slow) for page in SLOW_PAGES)]
)
def test_examples_run(project, page, pytestconfig):
    run_page(project, page, update=pytestconfig.getoption("--update-pages"))


def test_no_example_is_left_out():
    left_out = set()
    for path in (path for path in ALL_PAGES if path.stem not in RUN_ELSEWHERE):
        page = str(path.relative_to(ROOT))
        languages = ["sh"] if page in PAGES + SLOW_PAGES else ["sh", "python", "console"]
        left_out |= {(page, language) for language in languages if blocks(page, language)}
    assert left_out == NOT_RUN
    for page, language in NOT_RUN:
        for text in blocks(page, language):
            if language == "python":
                ast.parse(text)
            else:
                subprocess.run(["bash", "-n", "-c", text], check=True)


def test_every_option_and_variable_is_documented():
    sources = "".join(file.read_text() for file in (ROOT / "docc").rglob("*.py"))
    names = {*Options._fields, *re.findall(r'"(DOCC_[A-Z_]+)"', sources)}
    page = (ROOT / "docs/options.md").read_text()
    assert {name for name in names if f"| `{name}` |" not in page} == set()


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)
    headings = re.findall(r"^#+ (.*)", prose, re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = []
    for page in ALL_PAGES:
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            if (path and not target.exists()) or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_demo_prints_both_speeds_and_where_the_dumps_are(project):
    output = project.run(str(ROOT / "benchmarks/quickstart.py")).stdout
    assert re.search(r"NumPy +[\d.]+ ms\n +docc +[\d.]+ ms", output)
    assert Path(re.search(r"dot -Tsvg (.*) -o", output)[1]).parent == project.entries()[0]


@pytest.mark.parametrize(("marker", "status"), [("cuda", 0), ("slow", 5)])
def test_only_hardware_may_have_no_tests(project, marker, status):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-m", marker, __file__]
    project.run(*command, status=status)

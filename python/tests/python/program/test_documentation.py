import re
import sys
from pathlib import Path

import pytest

from docc.options import Options

ROOT = Path(__file__).parents[4]
PAGES = (
    "README.md",
    "docs/quickstart.md",
    "docs/options.md",
    "docs/cache.md",
    "docs/processes.md",
    "docs/debugging.md",
    pytest.param("docs/gpu.md", marks=pytest.mark.slow),
    pytest.param("docs/ascend.md", marks=pytest.mark.slow),
)


@pytest.mark.parametrize("page", [*PAGES, "docs/ecosystem.md", "docs/migrating.md"])
def test_examples_run(project, page):
    examples = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)
    assert examples
    project.run(project.write("examples.py", "\n".join(examples)))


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
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("benchmarks/*.md")):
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

"""The commands of docs/wrong-result.md, with a sound compiler and with the fault that it shows."""

import shlex
import sys

import pytest

from support.pages import ROOT, blocks

PAGE = "docs/wrong-result.md"
PLANT = f"""
import runpy, sys
sys.path.append({str(ROOT / "python/tests")!r})
from docc import targets
from support.faults import Planted, changing_constant, faulty
bad_pass = faulty("bad_pass", changing_constant(0.25, 0.5))
targets._TARGETS["openmp"] = Planted({{"py3.opt": [bad_pass]}})
runpy.run_path("heat.py")
"""


def follow_page(project, script, last_status):
    project.write("heat.py", "".join(blocks(PAGE, "python")))
    commands = [shlex.split(line, comments=True) for line in blocks(PAGE, "sh")[0].splitlines()]
    assert commands[0] == ["python", "heat.py"]
    outputs = [project.run(script).stdout]
    for words in commands[1:]:
        status = last_status if words is commands[-1] else 0
        outputs.append(project.run(sys.executable, *words[1:], status=status).stdout)
    return outputs


def test_with_a_sound_compiler(project):
    verified, runs, listing, compared = follow_page(project, "heat.py", 0)
    assert f"`{verified.strip()}`" in (ROOT / PAGE).read_text()
    assert "heat-none-1" in runs and "heat-openmp-1" in runs
    assert "heat.py:9: flux[1:] = u[1:] - u[:-1]" in listing
    assert compared.startswith("the runs agree on")


@pytest.mark.slow
def test_with_the_planted_fault(project):
    verified, _, _, compared = follow_page(project, project.write("plant.py", PLANT), 1)
    assert [verified, compared] == blocks(PAGE, "text")

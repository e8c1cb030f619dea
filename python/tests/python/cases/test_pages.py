"""The how-to runs, and the reference lists just what there is."""

import argparse
import importlib
import re

import pytest

from docc.tools import pytest_plugin
from docc.tools.cases import casefile, flags, results, scenes, status, subjects
from docc.tools.precision import METHODS
from support.pages import ROOT, run_page

REFERENCE = (ROOT / "docs/testing-reference.md").read_text()


def section(title):
    return re.search(rf"^(#+) {title}\n(.*?)(?=^(?!\1#)#+ |\Z)", REFERENCE, re.S | re.M)[2]


def listed(*titles):
    """The names in the first column of these sections' tables."""
    cells = re.findall(r"^\| (`.*?) \|", "".join(map(section, titles)), re.M)
    return set(re.findall(r"`([\w-]+)", " ".join(cells)))


def flags_of(command):
    parser = argparse.ArgumentParser(add_help=False)
    importlib.import_module(f"docc.tools.commands.{command}").add_arguments(parser)
    return set(parser._option_string_actions)


@pytest.mark.slow
def test_the_how_to(project):
    run_page(project, "docs/testing.md", PYTEST_ADDOPTS=f"-p {pytest_plugin.__name__}")


def test_the_reference_has_the_flags_of_the_parsers():
    assert listed("Flags of the commands") == flags_of("e2e")
    assert flags_of("kernel") == flags_of("capi") == flags_of("e2e") - {"--cpu"}
    assert listed("Selection") == flags_of("list")
    assert listed("Compiling", "Scenes") == {*flags.scene_flags(), "-p", *scenes.SceneCase._fields}


def test_the_reference_has_the_columns_methods_and_hooks():
    assert listed("The case file") == {*casefile.COLUMNS}
    assert listed("The result file") == {*results.COLUMNS}
    assert listed("Comparison") == {*METHODS}
    assert listed("Plugins") == {*subjects.HOOKS}
    assert set(re.findall(r"`([A-Z]+)`", section("The result file"))) == {*status.STATUSES}

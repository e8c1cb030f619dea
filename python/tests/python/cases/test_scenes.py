"""`docc.testing.scene_test`, under pytest and alone."""

import re
import sys
import tomllib
from pathlib import Path

import pytest

import docc
from docc.tools import pytest_plugin
from docc.tools.cases import scenes

PYTEST = sys.executable, "-m", "pytest", "-p", pytest_plugin.__name__, "-v"
SCENES = """
import ctypes
import numpy as np
import docc

@docc.program
def add(x, y):
    return x + y

CASES = [
    {"name": "small", "params": {"size": 5}},
    {"name": "large", "params": {"size": 5000}, "manual": True},
    {"name": "device", "params": {"size": 9}, "platforms": ["sim"]},
]

@docc.testing.scene_test(add, cases=CASES)
def test_add(rng, size):
    return rng.random(size), rng.random(size)

@docc.testing.scene_test(add, golden=lambda x, y: ctypes.string_at(0))
def test_crash():
    return np.ones(3), np.ones(3)

@docc.testing.scene_test(add, golden=np.subtract)
def test_wrong():
    return {"y": np.ones(3), "x": np.ones(3)}

def test_ordinary():
    assert add.py_func(1, 2) == 3

if __name__ == "__main__":
    docc.testing.main()
"""


def outcomes(project, *words, status=0):
    printed = project.run(*PYTEST, *words, status=status, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1").stdout
    return dict(re.findall(r"^\S+::test_(\S+) ([A-Z]+)", printed, re.M)), printed


def test_under_pytest(project):
    project.write("test_scenes.py", SCENES)
    found, printed = outcomes(project, "--rounds", "2", status=1)
    assert found == {
        "add[small]": "PASSED",
        "add[device]": "SKIPPED",
        "crash[default]": "FAILED",
        "wrong[default]": "FAILED",
        "ordinary": "PASSED",
    }
    assert "FAIL: result[0] is 2.0, expected 0.0" in printed and "signal 11" in printed


@pytest.mark.slow
def test_a_scene_in_a_package_may_skip_or_fail_as_pytest_does(project):
    (project.folder / "package").mkdir()
    project.write("package/__init__.py", "def add(x, y): return x + y")
    project.write(
        "package/test_inner.py",
        """
        import docc, pytest
        from . import add

        @docc.testing.scene_test(add)
        def test_lacking(): pytest.importorskip("no_such_module")

        @docc.testing.scene_test(add)
        def test_bad(): pytest.fail("no data")
        """,
    )
    # `python -m pytest` would put the folder on the path.
    words = sys.executable, "-P", *PYTEST[1:], "--import-mode=importlib"
    printed = project.run(*words, status=1).stdout
    assert "test_lacking[default] SKIPPED" in printed
    assert re.search(r"ERROR: while loading: Failed: no data\nraised at \S+test_inner.py", printed)


PARAMETRIZED = """
import enum, numpy as np, pytest, docc

Sign = enum.IntEnum("Sign", {"PLUS": 1, "MINUS": -1})

def absolute(x):
    return abs(x)

@pytest.mark.parametrize("sign", Sign, ids=lambda sign: sign.name)
@docc.testing.scene_test(absolute, cases=[{"name": "a", "params": {"size": 3}}], golden=np.copy)
@pytest.mark.parametrize("scale, shift", [(2, 0)])
def test_sign(size, sign, scale, shift):
    return np.full(size, sign * scale + shift)

@pytest.mark.parametrize("make", [lambda: 1], ids=["local"])
@docc.testing.scene_test(absolute)
def test_unpicklable(make):
    return make()
"""


def test_parametrize_and_a_path_after_the_swimlane_flag(project):
    project.write("test_other.py", "def test_other(): pass")
    path = project.write("test_signs.py", PARAMETRIZED)
    found, printed = outcomes(project, "--enable-swimlane", path, status=1)
    assert found == {
        "sign[a-2-0-PLUS]": "PASSED",
        "sign[a-2-0-MINUS]": "FAILED",
        "unpicklable[default-local]": "ERROR",
    }
    assert "result[0] is 2, expected -2" in printed and "must pickle" in printed
    assert len(list(project.folder.glob("docc-profiles/*/*/swimlane.json"))) == 2


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["--enable-swimlane", "--docc-enable-swimlane"])
def test_the_swimlane_flag_takes_only_a_number_for_its_level(project, flag):
    project.write("test_other.py", "def test_other(): pass")
    text = "def test_level(pytestconfig): print('level', pytestconfig.option.docc_enable_swimlane)"
    path = project.write("test_level.py", text)
    for words, level in ([flag, path], 1), ([flag, "3", path], 3), ([path, flag, "-q"], 1):
        printed = outcomes(project, "-s", *words)[1]
        assert f"level {level}" in printed and "1 passed" in printed
    project.write("test_scenes.py", SCENES)
    project.run(*PYTEST, flag, "9", status=pytest.ExitCode.USAGE_ERROR)


@pytest.mark.slow
def test_only_pytest_runs_parametrize(project):
    script = project.write("signs.py", PARAMETRIZED + "docc.testing.main()")
    assert project.run(script).stdout.count("only pytest runs `parametrize`") == 2


def test_it_is_inert_and_leaves_a_project_its_own_flags(project):
    (project.folder / "checks").mkdir()
    project.write("pytest.ini", "[pytest]\ntestpaths = checks")
    project.write(
        "checks/conftest.py", "def pytest_addoption(parser): parser.addoption('--device')"
    )
    project.write(
        "checks/test_plain.py",
        """
        import sys
        def test_flags(pytestconfig):
            values = map(pytestconfig.getoption, ["device", "docc_device", "docc_rounds"])
            assert list(values) == ["mps", (1, 2), 3]
            assert "docc.tools.cases.scenes" not in sys.modules
        """,
    )
    words = "--device mps --docc-device 1-2 --rounds 3".split()
    assert outcomes(project, *words)[0] == {"flags": "PASSED"}


@pytest.mark.slow
def test_platform_devices_and_skipping_the_golden(project):
    project.write("test_scenes.py", SCENES)
    words = "--platform sim --device 4-7 --manual include --skip-golden".split()
    assert list(outcomes(project, *words)[0].values()) == ["PASSED"] * 6
    assert ["-cuda-" in entry.name for entry in project.entries()] == [True]
    project.run(*PYTEST, "--case", "smal", status=pytest.ExitCode.USAGE_ERROR)


@pytest.mark.slow
def test_the_sanitizer_is_loaded_for_the_cases_of_each_xdist_process(project):
    project.write("test_scenes.py", SCENES)
    words = "-n 2 --sanitizer address --case small,large".split()
    assert "3 passed" in project.run(*PYTEST, *words).stdout
    (library,) = project.cache.glob("*/libadd_sdfg.so")
    assert b"__asan_init" in library.read_bytes()


@pytest.mark.slow
def test_alone(project):
    script = project.write("test_scenes.py", SCENES)
    printed = project.run(script, "-p", "none", "--case", "large,test_wrong::*", status=1).stdout
    assert re.findall(r"/2\] (\w+) +(\S+)", printed) == [
        ("PASS", "test_add[large]"),
        ("FAIL", "test_wrong[default]"),
    ]
    assert "-none-" in project.entries()[0].name


@pytest.mark.parametrize(
    ("patterns", "manual", "chosen"),
    [
        (None, None, [True, False]),
        (None, "include", [True, True]),
        (None, "only", [False, True]),
        (["*"], None, [True, False]),
        (["t::b"], None, [False, True]),
        (["b"], "exclude", [False, False]),
    ],
)
def test_selection(patterns, manual, chosen):
    cases = [("t", scenes.SceneCase("a")), ("t", scenes.SceneCase("b", manual=True))]
    assert scenes.chosen(cases, {"case": patterns, "manual": manual}) == chosen


@pytest.mark.parametrize(
    ("keywords", "problem"),
    [
        ({"cases": [{"size": 3}]}, "go in 'params'"),
        ({"cases": [{}, {}]}, "a name of its own"),
        ({"cases": [{"platforms": ["sym"]}]}, "Did you mean 'sim'"),
        ({"tolerance": {"rtoll": 1}}, "Did you mean 'rtol'"),
    ],
)
def test_a_wrong_scene_is_refused_when_it_is_defined(keywords, problem):
    with pytest.raises((TypeError, ValueError), match=problem):
        docc.testing.scene_test(lambda x: x, **keywords)


def test_installing_docc_installs_the_plugin():
    settings = tomllib.loads((Path(__file__).parents[4] / "pyproject.toml").read_text())
    name = pytest_plugin.__name__
    assert settings["project"]["entry-points"]["pytest11"] == {name: name}

"""Debuggers, coverage, doctest, type checkers and packaging see a program as a function."""

import json
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[4]
CLIPPED = """\
import array
import docc

@docc.program
def clip(x, *, limit):
    if x.max() > limit:
        x[x > limit] = limit
    else:
        limit = 0
    return limit

x = array.array("d", [1, 5])
assert clip(x, limit=2) == 2 and list(x) == [1, 2]
"""
PLAIN = {"DOCC_DISABLE": "1", "CXX": "no-such-compiler"}


def test_disabled_for_coverage(project):
    coverage = sys.executable, "-m", "coverage"
    project.run(*coverage, "run", "--include=clip.py", project.write("clip.py", CLIPPED), **PLAIN)
    report = json.loads(project.run(*coverage, "json", "-q", "-o", "-").stdout)
    assert report["files"]["clip.py"]["missing_lines"] == [9]
    assert not project.entries()


def test_disabled_for_pdb(project):
    commands = [f"-c{command}" for command in ("break 7", "continue", "p 'saw', limit", "quit")]
    script = project.write("clip.py", CLIPPED)
    assert (
        "('saw', 2)" in project.run(sys.executable, "-m", "pdb", *commands, script, **PLAIN).stdout
    )


@pytest.mark.parametrize(("value", "plain"), [("1", True), ("0", False)])
def test_disabled_after_compiling_ahead(project, value, plain):
    script = """\
        import docc

        @docc.program
        def talk(x):
            print("plain")

        talk.compile(1)(1)
        talk(1)
        """
    output = project.run(project.write("talk.py", script), DOCC_DISABLE=value).stdout
    assert output == "plain\nplain\n" * plain


def test_methods_help_and_doctest(project):
    script = '''\
        import doctest, inspect, pydoc
        import docc

        class Circle:
            turns = 2

            def __init__(self, radius):
                self.radius = radius

            @docc.program
            def arc(self, angle: float = 1.0) -> float:
                """The length of an arc.

                >>> Circle(2.0).arc(3.0), Circle.arc(Circle(1.0)), Circle(3.0).width
                (6.0, 1.0, 6.0)
                >>> Circle.half(3.0), Circle(1.0).half(5.0), Circle.whole(4.0)
                (1.5, 2.5, 8.0)
                """
                return self.radius * angle

            @property
            @docc.program
            def width(self):
                return 2 * self.radius

            @staticmethod
            @docc.program
            def half(x):
                return x / 2

            @classmethod
            @docc.program
            def whole(cls, x):
                return cls.turns * x

        assert doctest.testmod() == (0, 2)
        assert str(inspect.signature(Circle(1.0).arc)) == "(angle: float = 1.0) -> float"
        assert "self.radius * angle" in inspect.getsource(Circle.arc)
        assert "arc(self, angle: float = 1.0)" in pydoc.plain(pydoc.render_doc(Circle))
        '''
    project.run(project.write("circle.py", script))


TYPED = """\
import docc
from docc.python import native

@docc.program
def bare(x: float, *, n: int = 1) -> float:
    return x * n

@native(target="none")
def with_options(x: float) -> int:
    return int(x)

class Spring:
    @docc.program
    def force(self, x: float) -> float:
        return -x

    @staticmethod
    @docc.program
    def half(x: float) -> float:
        return x / 2

good: float = bare(1.0, n=2) + with_options(1.0) + Spring().force(1.0) + Spring().half(1.0)
good = bare.py_func(1.0) + bare.compile(1.0)(2.0) + Spring.force(Spring(), 1.0)
bare("text")  # wrong
bare(1.0, m=2)  # wrong
text: str = with_options(1.0)  # wrong
text = Spring().force(1.0)  # wrong
bare.compile(1.0)("text")  # wrong
"""


@pytest.mark.slow
def test_a_type_checker_sees_the_signature_through_the_wheel(project, extra, pytestconfig):
    is_old = int(extra("setuptools").__version__.split(".")[0]) < 77
    if is_old and not pytestconfig.getoption("--require-extras"):
        pytest.skip("needs setuptools 77")
    clone, site = project.folder / "clone", project.folder / "site"
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "python")
    shutil.copytree(ROOT, clone, symlinks=True, ignore=ignored)
    project.run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", ".", str(clone))
    with zipfile.ZipFile(next(project.folder.glob("*.whl"))) as wheel:
        assert "docc/py.typed" in wheel.namelist()
        native = [f for f in (clone / "targets").rglob("*") if f.suffix in (".h", ".cpp", ".jinja")]
        assert {f"docc/{file.relative_to(clone)}" for file in native} <= set(wheel.namelist())
        wheel.extractall(site)
    command = sys.executable, "-m", "mypy", "--strict", project.write("typed.py", TYPED)
    output = project.run(*command, status=1, PYTHONPATH=str(site)).stdout
    found = {int(line.split(":")[1]) for line in output.splitlines() if ": error:" in line}
    lines = enumerate(TYPED.splitlines(), 1)
    assert found == {number for number, line in lines if line.endswith("# wrong")}, output

"""What Python has gained since 3.11 compiles, or is refused with its line."""

import sys

import pytest


def since(minor, name, source):
    newer = pytest.mark.skipif(sys.version_info < (3, minor), reason=f"needs Python 3.{minor}")
    return pytest.param(source, id=name, marks=newer)


@pytest.mark.parametrize(
    "source",
    [
        since(12, "type parameters", "@docc.program\ndef f[T](x: T) -> T:\n    return x + 1"),
        since(
            12,
            "nested type parameters",
            "@docc.program\ndef f(x):\n    def g[T](y: T): return y + 1\n    return g(x)",
        ),
        since(
            14, "deferred annotations", "@docc.program\ndef f(x: Later) -> Never:\n    return x + 1"
        ),
        since(
            14,
            "deferred ConstExpr",
            "@docc.program\ndef f(x: docc.ConstExpr[int], y: Later = 0):\n"
            "    docc.static_assert(x == 1)\n    return x + 1",
        ),
        since(15, "lazy module", "lazy import helper\nf = docc.program(lambda x: helper.more(x))"),
        since(15, "lazy name", "lazy from helper import more\nf = docc.program(lambda x: more(x))"),
    ],
)
def test_compiles(project, source):
    project.write("helper.py", "lazy import numpy as np\ndef more(x): return np.abs(x) + 1")
    project.run(project.write("script.py", f"import docc\n{source}\nassert f(1) == f(1) == 2"))


@pytest.mark.parametrize(
    "source",
    [
        since(12, "type statement", "type Pair = tuple"),
        since(14, "template string", "return t'{x}'"),
        since(15, "unpacking in a comprehension", "return [*pair for pair in ((x, x), (x, x))]"),
        since(15, "unpacking in a dict comprehension", "return {**d for d in ({1: x}, {2: x})}"),
    ],
)
def test_is_refused(project, source):
    script = project.write("script.py", f"import docc\ndef f(x):\n    {source}\ndocc.program(f)(1)")
    error = project.run(script, status=1).stderr
    assert f"docc.CompileError: {project.folder / script}:3: " in error

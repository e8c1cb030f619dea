import copy
import inspect
import pickle

import numpy as np
import pytest

import docc
from docc.sdfg import StructuredSDFG
from docc.sdfg import nodes as n
from docc.sdfg.traverse import walk
from support.agreement import TARGETS, agrees


def waxpby(alpha, x, beta, y, w):
    """A weighted sum."""
    w[:] = alpha * x + beta * y


def arguments(size=8):
    return 2.0, np.arange(float(size)), 3.0, np.ones(size), np.zeros(size)


@docc.program
def doubled(x):
    return 2 * x


@pytest.mark.parametrize("target", TARGETS)
def test_each_target_agrees_with_numpy(target):
    program = agrees(waxpby, *arguments(100_003), target=target)
    maps = [node for node in walk(program.last_sdfg.body) if isinstance(node, n.Map)]
    assert any(loop.threads for loop in maps) == (target == "openmp")
    assert any(loop.simd for loop in maps) == (target != "none")


@pytest.mark.parametrize(("target", "allocates"), [("openmp", False), ("none", True)])
def test_only_the_reference_target_keeps_temporaries(target, allocates):
    program = docc.program(target=target)(waxpby)
    program.compile(*arguments())
    assert any(isinstance(node, n.Allocate) for node in walk(program.last_sdfg.body)) == allocates


def test_bare_decorator_targets_openmp_and_keeps_the_function_s_face():
    program = docc.program(waxpby)
    assert "-waxpby-openmp-" in program.compile(*arguments()).lib_path
    assert (program.__name__, program.__doc__) == ("waxpby", "A weighted sum.")
    assert inspect.signature(program) == inspect.signature(waxpby)
    assert program.py_func is waxpby


def test_keywords_and_defaults():
    @docc.program
    def line(x, /, slope=2.0, *, offset=1.0):
        return slope * x + offset

    @docc.program
    def scaled(x, factor=2.0):
        return factor * x

    assert [line(3.0), line(3.0, 4.0), line(3.0, offset=0.5, slope=1.0)] == [7.0, 13.0, 3.5]
    assert [scaled(3.0), scaled(3.0, 4.0), scaled(factor=5.0, x=3.0)] == [6.0, 12.0, 15.0]
    with pytest.raises(TypeError, match=r"line\(\) takes from 1 to 2 positional"):
        line(3.0, 4.0, 5.0)
    with pytest.raises(TypeError, match=r"scaled\(\) missing 1 required positional argument: 'x'"):
        scaled()
    with pytest.raises(TypeError, match="unexpected keyword argument 'fator'"):
        scaled(3.0, fator=1.0)


def test_method():
    class Spring:
        def __init__(self, stiffness):
            self.stiffness = stiffness

        @docc.program
        def force(self, x):
            return -self.stiffness * x

    assert [Spring(k).force(2.0) for k in (1.0, 4.0)] == [-2.0, -8.0]


def test_pickled_and_copied_by_name():
    assert copy.deepcopy(doubled) is doubled
    assert pickle.loads(pickle.dumps(doubled)) is doubled


def test_to_sdfg_is_the_parsed_one_and_needs_no_compiler(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    program, given = docc.program(waxpby), arguments()
    sdfg = program.to_sdfg(*given)
    assert isinstance(sdfg, StructuredSDFG)
    assert any(isinstance(node, n.Elementwise) for node in walk(sdfg.body))
    assert program.last_sdfg is None
    assert not given[-1].any()

import numpy as np
import pytest

import docc
from docc.options import Options, resolve, switched_on


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        (
            {"debug_dumps": True},
            TypeError,
            "unknown option 'debug_dumps'. Did you mean 'debug_dump'",
        ),
        ({"target": "opnemp"}, ValueError, "unknown target 'opnemp'. Did you mean 'openmp'"),
        ({"target": "xyz"}, ValueError, "Choose from: .*none, openmp, .*sequential"),
        ({"math": "fats"}, ValueError, "Did you mean 'fast'"),
        ({"debug_dump": "yes"}, TypeError, "'debug_dump' must be of type bool"),
        ({"build_thread_count": -1}, ValueError, "must not be negative"),
    ],
)
def test_bad_option_is_refused_at_decoration(given, error, message):
    with pytest.raises(error, match=message):
        docc.program(**given)


@pytest.mark.parametrize("thing", ["openmp", np.add, int])
def test_only_python_functions_are_taken(thing):
    with pytest.raises(TypeError, match="takes a Python function"):
        docc.program(thing)


@pytest.mark.parametrize(
    "flags",
    ["dump;build;build_threads=3", "build_threads=3:build:dump", " dump ; build:build_threads=3;"],
)
def test_flags_combine(monkeypatch, flags):
    monkeypatch.setenv("DOCC_DEBUG", flags)
    assert resolve({}) == Options(debug_dump=True, debug_build=True, build_thread_count=3)


def test_options_beat_the_environment(own_cache, monkeypatch):
    monkeypatch.setenv("DOCC_DEBUG", "dump;build")
    assert docc.program(debug_dump=False)(lambda x: x + 1)(1) == 2
    (entry,) = own_cache.entries()
    assert not list(entry.glob("*.dot"))
    assert "#line" in next(entry.glob("*.cpp")).read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [("dmup", "unknown flag 'dmup'.*Did you mean 'dump'"), ("build_threads=x", "whole number")],
)
def test_bad_flag_warns_and_the_call_goes_on(monkeypatch, flags, message):
    monkeypatch.setenv("DOCC_DEBUG", flags)
    with pytest.warns(docc.DoccWarning, match=message):
        assert docc.program(lambda x: x + 1)(1) == 2


@pytest.mark.parametrize(("value", "on"), [("1", True), ("0", False), ("", False), ("Off", False)])
def test_switches(monkeypatch, value, on):
    monkeypatch.setenv("DOCC_STATISTICS", value)
    assert switched_on("DOCC_STATISTICS") == on

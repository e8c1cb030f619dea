import pkgutil
import shutil
from pathlib import Path

import numpy as np
import pytest

import docc
from docc.errors import ToolchainError
from docc.runtime import sanitizers
from support import cases

FAULTS = """
    import sys
    import numpy as np, docc
    from numpy.lib.stride_tricks import as_strided

    @docc.program(sanitize=sys.argv[1])
    def made(x, flags):
        if x[0] < 0:
            raise ValueError
        return np.where(flags, x, 0.0)

    flags = np.ones(3, bool)
    result = made(np.ones(3), flags)
    assert result.tolist() == [1, 1, 1]
    try:
        made(-result, flags)
    except ValueError:
        print("sound", flush=True)
    if sys.argv[1] == "undefined":  # The second element lies at address zero.
        made(as_strided(result, (2,), (-result.ctypes.data,)), flags[:2])
    else:  # One element past a buffer that docc has allocated.
        made(as_strided(result, (4,)), np.ones(4, bool))
"""
CLANG = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("clang++"), reason="needs clang++")]


@pytest.fixture(params=["g++", pytest.param("clang++", marks=CLANG)])
def compiler(request, monkeypatch):
    monkeypatch.setenv("CXX", request.param)


def test_address_sanitizer_finds_a_read_past_a_buffer(project, compiler):
    script = project.write("faults.py", FAULTS)
    done = project.run(script, "address,undefined", status=1, **sanitizers.environment())
    assert done.stdout == "sound\n"
    assert "heap-buffer-overflow" in done.stderr and "made_sdfg.cpp:" in done.stderr


def test_undefined_behaviour_is_found_without_preloading(project, compiler):
    done = project.run(project.write("faults.py", FAULTS), "undefined", status=1)
    assert done.stdout == "sound\n"
    assert "runtime error: load of null pointer" in done.stderr


def test_address_sanitizer_says_how_to_start_python():
    with pytest.raises(ToolchainError, match=r"LD_PRELOAD=/.*asan"):
        docc.program(sanitize="address")(lambda x: x + 1)(np.ones(3))


@pytest.mark.parametrize("text", ["adress", "address,", "address -o x", "thread"])
def test_unknown_sanitizer_is_refused(text):
    with pytest.raises(ValueError, match="unknown sanitizer"):
        docc.program(sanitize=text)


def test_environment_switches_them_on(monkeypatch):
    monkeypatch.setenv("DOCC_DEBUG", "sanitize=address,undefined")
    with pytest.raises(ToolchainError, match="LD_PRELOAD"):
        docc.program(lambda x: x + 1)(1)
    assert docc.program(sanitize="")(lambda x: x + 1)(1) == 2


@pytest.mark.slow
@pytest.mark.parametrize("module", [module.name for module in pkgutil.iter_modules(cases.__path__)])
def test_conformance_cases_run_clean(project, module):
    script = project.write(
        "sweep.py",
        f"""
        import sys
        sys.path.insert(0, {str(Path(cases.__file__).parents[2])!r})

        import numpy as np, docc
        from support.agreement import agrees_on
        from support.cases import {module} as module

        for name, case in vars(module).items():
            if hasattr(case, "make_args"):
                print(name, flush=True)
                agrees_on(
                    case,
                    lambda: case.make_args(np.random.default_rng(0)),
                    sanitize="address,undefined",
                    debug=True,
                )
        """,
    )
    done = project.run(script, **sanitizers.environment())
    assert done.stdout and "Sanitizer" not in done.stderr and "runtime error" not in done.stderr

"""Choosing an Ascend platform, its settings, and the vendor's build against a stand-in toolkit."""

import sys

import numpy as np
import pytest

from docc.errors import InternalError, ToolchainError
from docc.options import Options
from docc.targets.ascend import chips, toolchain
from support.devices import NATIVE
from support.npus import SIMULATORS, npu_cases


def test_platforms_are_named():
    assert toolchain.platform(Options()).name == "a2a3"
    found = [toolchain.named_platform(name) for name in ("a2a3", "a2a3sim", "a5", "a5sim")]
    assert [platform.simulated for platform in found] == [False, True, False, True]
    assert [platform.family.architecture for platform in found] == [2201, 2201, 3510, 3510]
    assert found[1].fingerprint() != found[3].fingerprint()
    with pytest.raises(ValueError, match=r"no platform 'a5_sim'.*a5sim"):
        toolchain.named_platform("a5_sim")


@pytest.mark.parametrize("name", ["a2a3", "a5"])
def test_without_the_toolkit_the_error_names_the_simulators(name, tmp_path, monkeypatch):
    monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path))
    with pytest.raises(ToolchainError, match=f"bisheng was not found in {tmp_path}") as caught:
        toolchain.named_platform(name).fingerprint()
    assert all(word in str(caught.value) for word in ("ASCEND_HOME_PATH", "a2a3sim", "a5sim"))


@pytest.mark.parametrize("name", SIMULATORS)
def test_the_simulator_has_the_cores_of_its_chip(name):
    npu_cases("kernels", name).count_cores(found := np.zeros(2, np.int64))
    assert found.tolist() == {"a2a3sim": [24, 48], "a5sim": [32, 64]}[name]


def test_a_chip_can_be_chosen(monkeypatch):
    older, newer = map(toolchain.Simulator, chips.FAMILIES)
    monkeypatch.setenv("DOCC_SIM_CHIP", "Ascend910B4")
    assert (older.chip().vector_cores, newer.chip().vector_cores) == (40, 64)
    monkeypatch.setenv("DOCC_SIM_CHIP", "Ascend910B4,Ascend950PR_959")
    assert (older.chip().vector_cores, newer.chip().vector_cores) == (40, 72)
    monkeypatch.setenv("DOCC_SIM_CHIP", "Ascend910b4")
    with pytest.raises(ToolchainError, match="DOCC_SIM_CHIP names no chip"):
        older.chip()


@pytest.mark.parametrize(
    ("wait", "kernel", "outcome"),
    [
        ("", "", (50_000, 45_000_000)),
        (" 2 ", "1999", (2, 1999)),
        ("2", "2000", "must be less than DOCC_STREAM_SYNC_TIMEOUT_MS"),
        ("1000", "", r"\(45000000 µs\) must be less than"),
        ("0", "", "DOCC_STREAM_SYNC_TIMEOUT_MS is '0'"),
        (str(2**31), "", "DOCC_STREAM_SYNC_TIMEOUT_MS is '2147483648'"),
        ("", "-1", "DOCC_OP_EXECUTE_TIMEOUT_US is '-1'"),
        ("", "45s", "DOCC_OP_EXECUTE_TIMEOUT_US is '45s'"),
    ],
)
def test_the_time_limits_are_checked(wait, kernel, outcome, monkeypatch):
    monkeypatch.setenv("DOCC_STREAM_SYNC_TIMEOUT_MS", wait)
    monkeypatch.setenv("DOCC_OP_EXECUTE_TIMEOUT_US", kernel)
    if isinstance(outcome, tuple):
        assert toolchain.time_limits() == outcome
        return
    monkeypatch.setattr("docc.targets.device.platform._runtimes", {})
    for _ in range(2):
        with pytest.raises(ToolchainError, match=outcome):
            toolchain.named_platform("a2a3sim").runtime()


def install_bisheng(home, script):
    (home / "bin").mkdir(parents=True)
    (home / "bin" / "bisheng").write_text(script)
    (home / "bin" / "bisheng").chmod(0o755)


@pytest.mark.parametrize(
    ("output", "kind"), [("k.cpp:3: error: no", InternalError), ("no licence", ToolchainError)]
)
def test_a_failure_of_bisheng_is_reported(output, kind, tmp_path, monkeypatch):
    install_bisheng(tmp_path, f'#!/bin/sh\necho "$@" > "$0.words"; echo {output}; exit 1')
    monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path))
    monkeypatch.setattr(toolchain.Cann, "runtime_library", lambda self: tmp_path / "runtime.so")
    with pytest.raises(kind, match=output):
        toolchain.named_platform("a5").build(tmp_path / "k.cpp", tmp_path / "k.so", Options())
    words = (tmp_path / "bin" / "bisheng.words").read_text()
    assert "--npu-arch=dav-3510" in words and f"-x asc {tmp_path}/k.cpp" in words
    assert "DOCC_SIMULATED" not in words and "sim/include" not in words


#: Turns the chevrons into the simulator's launch, and leaves the rest to the host's compiler.
STAND_IN = r"""#!{python}
import re, subprocess, sys
words = [word for word in sys.argv[1:] if word not in ("-x", "asc", "--npu-arch=dav-2201")]
[source] = [word for word in words if word.endswith(".cpp")]
flags = [word for word in words if word[:2] in ("-I", "-D")] + ["-I{home}/include"]
text = subprocess.check_output(["g++", "-std=c++17", "-E", *flags, source], text=True)
launch = r'docc::npu::launch("\1", \2, \3, \1, '
text, launches = re.subn(r"(\w+)<<<(.*?), 0, (.*?)>>>\(", launch, text)
assert launches
open(source + ".ii", "w").write(text)
sys.exit(subprocess.call(["g++", *(word + ".ii" * (word == source) for word in words)]))
"""


@pytest.mark.slow
def test_the_vendors_build_runs_on_a_stand_in_toolkit(project):
    """This shows that the commands and the runtime fit together, not that CANN accepts them."""
    home, simulator = project.folder / "cann", toolchain.named_platform("a2a3sim")
    install_bisheng(home, STAND_IN.format(python=sys.executable, home=home))
    (home / "include").symlink_to(toolchain.TARGETS / "ascend" / "sim" / "include")
    (home / "lib64").mkdir()
    library = simulator.runtime_library()
    for name in ("ascendcl", "tiling_api", "register", "platform", "graph_base"):
        (home / "lib64" / f"lib{name}.so").symlink_to(library)
    script = f"""
        import ctypes, pathlib, numpy as np
        from docc.options import Options
        from docc.targets.ascend import toolchain

        ctypes.CDLL("{library}").docc_ascend_simulate(b"stand-in", 2201, 2, 4, 188160)
        for name in ("npu_kernels.cpp", "npu.h", "cases.h"):
            pathlib.Path(name).write_bytes(pathlib.Path("{NATIVE}", name).read_bytes())
        platform, built = toolchain.named_platform("a2a3"), pathlib.Path("k.so").absolute()
        platform.build(pathlib.Path("npu_kernels.cpp"), built, Options(debug_build=True))
        platform.runtime().require(0)
        x, y = np.arange(999, dtype="f4"), np.ones(999, "f4")
        words = (ctypes.c_int64 * 4)(x.ctypes.data, y.ctypes.data, 999, 3)
        assert ctypes.CDLL(built).add_twice(words, ctypes.create_string_buffer(4096)) == 0
        assert (y == 2 * x + 1).all()
        with platform.runtime().on(0):
            print(platform.runtime().thread().launches, platform.runtime().usage())
    """
    done = project.run(sys.executable, project.write("run.py", script), ASCEND_HOME_PATH=str(home))
    assert done.stdout == "1 (0, 8192)\n"

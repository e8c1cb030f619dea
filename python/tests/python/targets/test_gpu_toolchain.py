"""Choosing a platform, finding its compiler, and what goes into the cache key."""

import sys

import numpy as np
import pytest

import docc
from docc.errors import ToolchainError
from docc.targets.gpu import dialects, toolchain
from support.devices import gpu_platform, needs_no_gpu, program_for

TARGETS = {"cuda": ("NVCC", "NVIDIA", "sm_80"), "rocm": ("HIPCC", "AMD", "gfx1030")}


def doubled(x):
    return 2 * x


def fake_program(path, text="exit 0"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


@pytest.mark.parametrize("target", TARGETS)
def test_a_missing_toolkit_is_an_error_and_not_a_simulation(target, monkeypatch):
    variable, vendor, _ = TARGETS[target]
    monkeypatch.setenv(variable, "/nowhere/compiler")
    with pytest.raises(docc.CompileError, match=f"(?s){vendor}'s toolkit.*platform='sim'"):
        docc.program(doubled, target=target).compile(np.ones(3))


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
def test_compiling_needs_no_device_but_calling_does(target, monkeypatch):
    needs_no_gpu(target)
    program, x = docc.program(doubled, target=target), np.ones(3)
    for action in (program.compile(x), program, lambda x: docc.Worker(target).init()):
        with pytest.raises(docc.DeviceError, match=f"no {TARGETS[target][1]} GPU can be used: .+"):
            action(x)
    refused = pytest.raises(ValueError, match="belongs to another target or platform")
    with docc.Worker(target, platform="sim") as worker, refused:
        program(worker.to_device(x))
    monkeypatch.setenv("DOCC_DRY_RUN", "1")
    assert docc.program(doubled, target=target)(x) is None


@pytest.mark.parametrize(("target", "platform"), [("cuda", "sim"), ("ascend", "a2a3sim")])
def test_sanitizers_are_not_silently_ignored(target, platform, monkeypatch):
    with pytest.warns(docc.DoccWarning, match="ignores sanitize"):
        docc.program(doubled, target=target, platform=platform, sanitize="undefined")
    monkeypatch.setenv("DOCC_DEBUG", "sanitize=address")
    with pytest.warns(docc.DoccWarning, match="ignores sanitize"):
        docc.program(doubled, target=target).to_sdfg(np.ones(2))


def test_the_environment_chooses_the_platform_once(monkeypatch):
    monkeypatch.setenv("DOCC_PLATFORM", "sim")
    program = docc.program(doubled, target="cuda")
    assert program(np.ones(2)).tolist() == [2, 2]
    monkeypatch.setenv("DOCC_PLATFORM", "other")
    assert program(3) == 6
    assert program_for(doubled, target="cuda", platform="sim")(np.ones(2)).tolist() == [2, 2]
    with pytest.raises(ValueError, match="no platform 'other'"):
        docc.program(doubled, target="cuda")(np.ones(2))


def test_an_unknown_platform_is_refused_at_decoration():
    with pytest.raises(ValueError, match=r"no platform 'simu'\. Did you mean 'sim'"):
        docc.program(doubled, target="rocm", platform="simu")


@pytest.mark.parametrize("target", TARGETS)
def test_what_changes_the_binary_changes_the_key(target, tmp_path, monkeypatch):
    compiler, _, architecture = TARGETS[target]
    monkeypatch.setenv(compiler, fake_program(tmp_path / "compiler"))

    def keys():
        programs = (docc.program(doubled, target=target, platform=p) for p in ("gpu", "sim"))
        return {p._specialiser.apply(lambda entry: entry.key, [np.ones(2)]) for p in programs}

    seen = keys()
    assert keys() == seen
    for name, value in [("DEBUG", "1"), ("ARCH", architecture)]:
        monkeypatch.setenv(f"DOCC_{target.upper()}_{name}", value)
        seen |= keys()
    fake_program(tmp_path / "compiler", "exit 0 # a newer one")
    assert len(seen | keys()) == 7


@pytest.mark.parametrize(
    "setting",
    ["CUDA_ARCH=90", "CUDA_ARCH=sm_90 -G", "CUDA_ARCH=gfx90a", "SIM_MEMORY=2G", "SIM_SEED=-1"],
)
def test_a_bad_setting_is_refused(monkeypatch, setting):
    variable, value = f"DOCC_{setting}".split("=")
    monkeypatch.setenv(variable, value)
    with pytest.raises(docc.CompileError, match=f"{variable} is '{value}'"):
        docc.program(doubled, target="cuda", platform="sim")(np.ones(2))


def test_a_failing_compiler_is_quoted(tmp_path, monkeypatch):
    failure = "echo 'nvcc fatal : Unsupported gpu architecture'; exit 1"
    monkeypatch.setenv("NVCC", fake_program(tmp_path / "nvcc", failure))
    monkeypatch.setenv("DOCC_CUDA_ARCH", "sm_11")
    with pytest.raises(ToolchainError, match=r"for sm_11:\n.*Unsupported gpu architecture"):
        docc.program(doubled, target="cuda").compile(np.ones(2))


def test_where_nvcc_and_cublas_are_looked_for(tmp_path, monkeypatch):
    for name in ("NVCC", "CUDA_HOME", "CUDA_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    platform = toolchain.Nvcc(dialects.CUDA._replace(home=str(tmp_path / "usual")))
    with pytest.raises(ToolchainError, match="the compiler nvcc was not found"):
        platform.compiler()
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "home"))
    for folder in ("nvidia/cu13/bin", "usual/bin", "path", "home/bin"):
        assert fake_program(tmp_path / folder / "nvcc") == platform.compiler()

    wheel = fake_program(tmp_path / "nvidia/cu13/lib/libcublas.so.13")
    assert platform.blas_candidates() == [wheel, "libcublas.so"]
    for value, wanted in [("none", []), (wheel, [wheel])]:
        monkeypatch.setenv("DOCC_CUDA_BLAS", value)
        assert platform.blas_candidates() == wanted
    monkeypatch.setenv("DOCC_CUDA_BLAS", "absent.so")
    with pytest.raises(ToolchainError, match="DOCC_CUDA_BLAS"):
        platform.blas_candidates()


def test_the_architecture_is_read_from_the_driver(tmp_path):
    assert dialects.detect_amd(tmp_path) is dialects.detect_nvidia(tmp_path) is None
    fake_program(tmp_path / "0" / "properties", "simd_count 0\ngfx_target_version 0")
    for version, name, width in [(90010, "gfx90a", 64), (110000, "gfx1100", 32)]:
        fake_program(tmp_path / "1" / "properties", f"gfx_target_version {version}")
        assert (dialects.detect_amd(tmp_path)[0], dialects.warp_width(name)) == (name, width)
    fake_program(tmp_path / "0" / "information", "Model: \t\t NVIDIA H100\nIRQ: 9")
    architecture, description = dialects.detect_nvidia(tmp_path)
    assert (architecture, "NVIDIA H100" in description) == ("native", True)


def test_the_runtime_is_built_once_and_again_when_damaged(own_cache, monkeypatch):
    built, platform = [], gpu_platform("cuda", "sim")

    def build(library):
        built.append(library.write_bytes(b"whole"))

    monkeypatch.setattr(platform, "_build_runtime", build)
    library = platform.runtime_library()
    assert gpu_platform("rocm", "sim").runtime_library() == library
    library.write_bytes(b"cut")
    assert platform.runtime_library().read_bytes() == b"whole"
    assert len(built) == 2


@pytest.mark.slow
def test_a_fresh_process_finds_all_in_the_cache_and_reads_the_simulators_settings(project):
    script = """
        import sys
        import numpy as np, docc

        @docc.program(target="cuda", platform="sim")
        def doubled(x):
            return 2 * x

        assert doubled(np.ones(1000)).sum() == 2000
        print(sorted({"networkx", "islpy", "jinja2", "graphviz"} & set(sys.modules)))
        try:
            doubled(np.ones(100_000))
        except MemoryError as error:
            print(error)
    """
    name, compiler = project.write("run.py", script), project.logging_compiler()
    assert "unable" not in project.run(name, CXX=compiler).stdout
    runs = project.compiler_log()
    lines = project.run(name, CXX=compiler, DOCC_SIM_MEMORY="1000000").stdout.splitlines()
    assert project.compiler_log() == runs
    assert lines[0] == "[]"
    assert "unable to allocate 800000 bytes on device 0" in lines[1]

import itertools
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import docc
from docc.sdfg import StructuredSDFG
from support.agreement import define
from support.processes import WAXPBY_LINE


def scale(factor, x, out):
    out[:] = factor * x


def test_compile_builds_without_running(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program, x, out = docc.program(scale), np.arange(4.0), np.zeros(4)
    kernel = program.compile(2.0, x, out=out, output_folder="./deep/out")
    assert not out.any()
    assert kernel.lib_path == str(tmp_path / "deep/out/libscale_sdfg.so")
    names = {file.name for file in Path("deep/out").iterdir()}
    assert names == {"libscale_sdfg.so", "scale_sdfg.cpp", "scale_sdfg.h"}
    shutil.rmtree("deep")
    assert isinstance(program.last_sdfg, StructuredSDFG)
    kernel(3.0, x=x, out=out)
    assert out.tolist() == [0, 3, 6, 9]


def test_output_folder_keeps_other_files_and_runs_the_new_code(tmp_path):
    (tmp_path / "notes").mkdir()
    mine = [tmp_path / "f_sdfg.txt", tmp_path / "notes" / "today"]
    for file in mine:
        file.write_text("mine")
    kernels, libraries = [], []
    for body in ("x + 1", "x * 5"):
        program = docc.program(define(f"def f(x): return {body}"))
        kernels.append(program.compile(1.0, output_folder=tmp_path))
        libraries.append((tmp_path / "libf_sdfg.so").read_bytes())
    assert [kernel(2.0) for kernel in kernels] == [3.0, 10.0]
    assert kernels[0].lib_path == kernels[1].lib_path
    assert libraries[0] != libraries[1]
    assert [file.read_text() for file in mine] == ["mine", "mine"]


def test_kernel_checks_its_arguments():
    x, out = np.arange(4.0), np.zeros(4)
    kernel = docc.program(scale).compile(2.0, x, out)
    for wrong, message in [
        (x.astype(np.float32), "compiled for a 1-d float64 array, but is a 1-d float32 array"),
        (x.reshape(2, 2), "but is a 2-d float64 array"),
        (x.tolist(), "but is list"),
        (x.astype(object), "has dtype object"),
        (np.ma.array(x), "is a MaskedArray"),
        (None, "NoneType"),
    ]:
        with pytest.raises(TypeError, match=f"argument 'x' .*{message}"):
            kernel(2.0, wrong, out)
    with pytest.raises(TypeError, match="missing 1 required"):
        kernel(2.0, x)
    with pytest.raises(ValueError, match="broadcast"):
        kernel(2.0, np.ones(5), out)
    assert not out.any()
    kernel(2.0, x[::-1], out)
    assert out.tolist() == [6, 4, 2, 0]


@pytest.mark.parametrize(
    "compiler", ["g++", "clang++", pytest.param("clang++-19", marks=pytest.mark.slow)]
)
def test_compiler_builds_threaded_code(project, compiler):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    shutil.rmtree(project.cache)
    script = project.waxpby("""
        import os

        @docc.program
        def mixed(a, z):
            return np.exp(a).sum(), a @ a, z * z, a.astype(np.float16) + 1

        before = len(os.listdir("/proc/self/task"))
        check(1_000_000)
        assert len(os.listdir("/proc/self/task")) > before
        a, z = np.linspace(0, 1, 90_000).reshape(300, 300), np.arange(3) + 1j
        for found, wanted in zip(mixed(a, z), mixed.py_func(a, z)):
            np.testing.assert_allclose(found, wanted, rtol=1e-12)
    """)
    project.run(script, CXX=compiler, OMP_NUM_THREADS="2")
    library = next(project.cache.glob("*/libwaxpby_sdfg.so")).read_bytes()
    assert (b"clang version" in library) == ("clang" in compiler)


@pytest.mark.parametrize(
    ("flags", "options", "most"),
    [("build_threads=1", "", 1), ("build_threads=1", "build_thread_count=2", 2)],
)
def test_build_threads_limit_the_compilers_that_run_at_once(project, flags, options, most):
    shutil.rmtree(project.cache)  # so that the bridge is a second unit
    compiler = project.logging_compiler(pause=2)
    project.run(project.waxpby(options=options), CXX=compiler, DOCC_DEBUG=flags)
    steps = [1 if event == "start" else -1 for event in project.compiler_log()]
    assert len(steps) == 4
    assert max(itertools.accumulate(steps)) == most


@pytest.mark.slow  # docs/debugging.md stops at a line too.
@pytest.mark.skipif(not shutil.which("gdb"), reason="gdb is not installed")
def test_gdb_stops_at_a_python_line(project):
    script = project.waxpby()
    commands = ["set breakpoint pending on", f"break {script}:{WAXPBY_LINE}", "run", "print alpha"]
    commands.append("print *x@4")
    words = [word for command in commands for word in ("-ex", command)]
    gdb = ["gdb", "-nx", "-batch", *words, "--args", sys.executable, script]
    output = project.run(*gdb, DOCC_DEBUG="build", DEBUGINFOD_URLS="").stdout
    assert re.search(rf"Breakpoint 1.* at \S*waxpby.py:{WAXPBY_LINE}\n", output)
    assert "w[:] = alpha * x + beta * y" in output
    assert "$1 = 2" in output
    assert "$2 = {0, 1, 2, 3}" in output


def test_statistics(own_cache, monkeypatch, capsys):
    arguments = 2.0, np.ones(3), np.ones(3)
    monkeypatch.setenv("DOCC_STATISTICS", "1")
    docc.program(scale)(*arguments)
    printed = capsys.readouterr()
    assert not printed.out
    for name in ("py0.parsed", "py3.2.post-fusion", "py5.post_sched", "fuse_maps", "C++ compiler"):
        assert re.search(rf"{re.escape(name)} +\d+\.\d+ ms", printed.err)
    assert re.search(r"pipeline fusion: \d+ iteration", printed.err)
    docc.program(scale)(*arguments)
    assert f"cached in {own_cache.entries()[0]}" in capsys.readouterr().err
    monkeypatch.delenv("DOCC_STATISTICS")
    docc.program(scale)(*arguments)
    assert capsys.readouterr() == ("", "")

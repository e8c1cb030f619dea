"""`DOCC_DRY_RUN` and `DOCC_DUMP_PATH`."""

import numpy as np
import pytest

import docc
from docc.passes.stages import PARSED, STAGE_NAMES


def fill(x, k):
    x[k] = 1
    return x.sum()


def test_a_dry_run_compiles_and_does_not_launch(own_cache, monkeypatch):
    monkeypatch.setenv("DOCC_DRY_RUN", "1")
    program, x = docc.program(fill), np.zeros(3)
    assert [program(x, 0), program(x, k=1), program.compile(x, 0)(x, 2)] == [None] * 3
    assert not x.any()
    [entry] = own_cache.entries()
    assert (entry / "libfill_sdfg.so").exists() and program.last_sdfg.name == "fill"
    with pytest.raises(docc.CompileError):
        program(x, object())
    monkeypatch.setenv("DOCC_DRY_RUN", "0")
    assert program(x, 0) == 1
    assert own_cache.entries() == [entry]


def test_the_dump_path_gets_each_library_with_its_dumps(own_cache, monkeypatch, tmp_path):
    wanted = {"fill_sdfg.cpp", "fill_sdfg.h", "libfill_sdfg.so"} | {
        f"fill_sdfg.{stage}.{form}" for stage in (PARSED, *STAGE_NAMES) for form in ("json", "dot")
    }
    docc.program(fill)(np.zeros(3), 0)
    monkeypatch.setenv("DOCC_DUMP_PATH", str(tmp_path / "a" / "b"))
    program = docc.program(fill)
    program(np.zeros(3), 0)  # from the cache
    with pytest.raises(IndexError):
        program(np.zeros(3, int), 3)
    kept = sorted((tmp_path / "a" / "b").iterdir())
    assert [folder.name for folder in kept] == [entry.name for entry in own_cache.entries()]
    [checked] = [folder / "checked" for folder in kept if (folder / "checked").exists()]
    for folder in (*kept, checked):
        assert wanted <= {file.name for file in folder.iterdir()}


def test_the_dump_path_keeps_what_a_failed_build_made(own_cache, monkeypatch, tmp_path):
    monkeypatch.setenv("DOCC_DUMP_PATH", str(tmp_path / "kept"))
    monkeypatch.setenv("CXX", "g++ --no-such-flag")
    monkeypatch.setattr("docc.runtime.bridge.is_built", lambda: True)
    with pytest.raises(docc.CompileError):
        docc.program(fill)(np.zeros(3), 0)
    [folder] = (tmp_path / "kept").iterdir()
    assert (folder / "fill_sdfg.cpp").exists() and (folder / f"fill_sdfg.{PARSED}.json").exists()


def test_an_unusable_dump_path_is_named(monkeypatch, tmp_path):
    (tmp_path / "file").write_text("mine")
    monkeypatch.setenv("DOCC_DUMP_PATH", str(tmp_path / "file"))
    with pytest.raises(docc.CompileError, match=r"(?s)cannot write to .*file.*DOCC_DUMP_PATH"):
        docc.program(fill)(np.zeros(3), 0)
    assert (tmp_path / "file").read_text() == "mine"

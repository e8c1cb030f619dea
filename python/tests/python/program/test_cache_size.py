"""The bound on the cache's size, and what `DOCC_STATISTICS` says about a new entry."""

import os
import sys

import numpy as np
import pytest

import docc
from docc.runtime import inventory
from support.agreement import define


def run(name):
    """Call a new program, so that the cache is asked."""
    program = docc.program(target="none")(define(f"def {name}(x): return x + 1", name))
    assert program(1) == 2
    return program


def names(project):
    return "".join(entry.name.split("-")[-3] for entry in sorted(project.entries(), key=by_name))


def by_name(entry):
    return entry.name.split("-")[-3]


def total_size(project):
    return sum(file.stat().st_size for file in project.cache.rglob("*") if file.is_file())


def test_longest_unused_entries_go_first(own_cache, monkeypatch):
    evicted = [run(name) for name in "abcd"][1]
    limit = total_size(own_cache) + 1000
    monkeypatch.setenv("DOCC_CACHE_SIZE", str(limit))
    run("a")
    assert names(own_cache) == "abcd"
    run("e")
    assert names(own_cache) in ("ade", "ae")
    assert total_size(own_cache) <= limit
    assert evicted(5) == 6


def test_pruning_removes_only_what_docc_wrote(own_cache, monkeypatch):
    @docc.program(debug_dump=True)
    def shift(x, y):
        x += y

    x = np.ones(4)
    shift(x[1:], x[:-1])  # builds the checked version too
    (entry,) = own_cache.entries()
    assert list(entry.glob("checked/*.dot"))
    elsewhere = own_cache.folder / "elsewhere"
    mine = [
        *(entry / name for name in ("notes.txt", "shift_sdfg.py0.parsed.dot.svg", "old/x_sdfg.h")),
        *(own_cache.cache / name for name in ("thesis.tex", ".docc/notes", "copy/f_sdfg.record")),
        own_cache.cache / "run-f-0123456789abcdef" / "libf_sdfg.so",
        elsewhere / "f_sdfg.record",
    ]
    for file in mine:
        file.parent.mkdir(exist_ok=True)
        file.write_text("mine")
        os.utime(file, (0, 0))
    (own_cache.cache / "link-f-none-0123456789abcdef").symlink_to(elsewhere)
    monkeypatch.setenv("DOCC_CACHE_SIZE", "0")
    run("a")
    assert [file.read_text() for file in mine] == ["mine"] * len(mine)
    assert {path.name for path in entry.iterdir()} == {"old", *(file.name for file in mine[:2])}
    assert list(own_cache.cache.glob("*-a-none-*/liba_sdfg.so"))


def test_entry_stays_while_another_process_uses_it(own_cache):
    kernel = docc.program(target="none")(define("def a(x): return -x", "a")).compile(1)
    script = own_cache.write("b.py", "import docc; docc.program(lambda x: x, target='none')(1)")
    own_cache.run(script, DOCC_CACHE_SIZE="0")
    assert len(own_cache.entries()) == 2
    cleared = own_cache.run(sys.executable, "-m", "docc", "cache", "clear").stdout
    assert "removed 1 entry" in cleared
    assert "kept 1 entry" in cleared
    assert os.path.exists(kernel.lib_path)


@pytest.mark.parametrize(
    ("text", "size"), [("", 2**30), ("0", 0), ("500m", 500 * 2**20), (" 1.5 GiB", 3 * 2**29)]
)
def test_size_is_read_with_its_unit(monkeypatch, text, size):
    monkeypatch.setenv("DOCC_CACHE_SIZE", text)
    assert inventory.limit() == size


@pytest.mark.parametrize("text", ["-1", "lots", "1e9", "9" * 400])
def test_size_that_makes_no_sense_is_ignored(monkeypatch, text):
    monkeypatch.setenv("DOCC_CACHE_SIZE", text)
    with pytest.warns(docc.DoccWarning, match="DOCC_CACHE_SIZE"):
        assert inventory.limit() == 2**30


def test_statistics_say_why_a_function_is_compiled_again(own_cache):
    def reason(body="RATE * x", argument=1.0, options="", **variables):
        own_cache.write("helpers.py", f"RATE = {rate}\nMODE = {mode!r}\ndef g(x): return {body}")
        script = f"""
            import docc, numpy as np, helpers
            program = docc.program({options})(lambda x: helpers.g(x) if helpers.MODE else x)
            program({argument})
        """
        variables |= {"DOCC_STATISTICS": "1", "PYTHONDONTWRITEBYTECODE": "1"}
        errors = own_cache.run(own_cache.write("main.py", script), **variables).stderr
        return errors.partition("  compiled because ")[2].strip()

    rate, mode = 2, "secret"
    assert reason() == "the cache has no entry for it"
    assert reason(argument="np.ones(3)") == "x was any float and is float64[n] (dense)"
    assert reason(body="RATE + x") == "the source of helpers.g() has changed"
    rate, mode = 3, "hidden"
    assert reason() == "helpers.MODE has changed; RATE was 2 and is 3"
    assert not any(b"secret" in file.read_bytes() for file in own_cache.cache.glob("*/*.record"))


def test_statistics_name_an_option_the_compiler_and_the_checked_version(
    own_cache, monkeypatch, capsys
):
    def add(x, y):
        x += y

    def reasons(x, y, **options):
        docc.program(add, target="sequential", **options)(x, y)
        lines = capsys.readouterr().err.splitlines()
        return [line.partition("because ")[2] for line in lines if "because" in line]

    monkeypatch.setenv("DOCC_STATISTICS", "1")
    x, y = np.ones(4), np.ones(4)
    assert reasons(x, y) == ["the cache has no entry for it"]
    assert reasons(x[1:], x[:-1]) == ["the arguments break an assumption of the fast version"]
    assert reasons(x, y, math="strict") == ["the option math was 'default' and is 'strict'"]
    monkeypatch.setenv("CXX", own_cache.logging_compiler())
    assert reasons(x, y) == ["the compiler has changed"]

"""The command line's entry point, and its `cache` command."""

import importlib.metadata
import os
import pkgutil
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import docc
from docc.tools import cli, commands
from docc.tools.commands import cache as cache_command

DOCC = (sys.executable, "-m", "docc")


def test_version(project):
    assert project.run(*DOCC, "--version").stdout == f"docc {docc.__version__}\n"


def test_console_script_is_the_same_entry_point():
    settings = tomllib.loads((Path(__file__).parents[4] / "pyproject.toml").read_text())
    script = importlib.metadata.EntryPoint("docc", settings["project"]["scripts"]["docc"], "")
    assert script.load() is cli.main


def test_help_lists_every_command_and_each_has_its_own(capsys):
    def help_of(*words):
        with pytest.raises(SystemExit, match=r"^0$"):
            cli.main([*words, "--help"])
        return capsys.readouterr().out

    overview = help_of()
    for command in pkgutil.iter_modules(commands.__path__):
        assert re.search(rf"^ +{command.name} +\w", overview, re.M)
        assert help_of(command.name).startswith(f"usage: docc {command.name}")


@pytest.mark.parametrize("words", [[], ["cash"], ["cache", "purge"], ["cache", "--all"]])
def test_wrong_call_shows_the_usage(capsys, words):
    with pytest.raises(SystemExit, match=r"^2$"):
        cli.main(words)
    printed = capsys.readouterr()
    assert printed.err.startswith("usage: docc")
    assert not printed.out


@pytest.mark.parametrize(
    ("error", "status", "text"),
    [
        (cli.CommandError("two\nlines"), 2, "two lines"),
        (PermissionError(13, "Permission denied", "f"), 2, "[Errno 13] Permission denied: 'f'"),
        (docc.CompileError("refused", "a hint"), 1, "refused\na hint"),
    ],
)
def test_error_is_shown_without_a_traceback(monkeypatch, capsys, error, status, text):
    def fail(arguments):
        raise error

    monkeypatch.setattr(cache_command, "run", fail)
    assert cli.main(["cache"]) == status
    assert capsys.readouterr() == ("", f"docc cache: {text}\n")


def test_closed_pipe_ends_a_command_quietly(project):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as output:
        done = subprocess.run(
            [*DOCC, "cache"], env=project.environment(), stdout=output, stderr=subprocess.PIPE
        )
    assert (done.returncode, done.stderr) == (1, b"")


def test_cache_is_listed_and_cleared(project):
    def cache(*words):
        return project.run(*DOCC, "cache", *words).stdout

    script = project.write(
        "two.py",
        """
        import docc, numpy as np
        def total(a, axis): return a.sum(axis=axis)
        def negate(x): return -x
        docc.program(total, target="none")(np.ones((2, 2)), 0)
        docc.program(negate, target="none")(1)
        """,
    )
    project.run(script)
    negate, total = (entry.name for entry in project.entries())
    *rows, summary = cache().splitlines()
    assert [row.split()[-1] for row in rows] == [total, negate]
    assert re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d +[\d.]+ KiB  \S+", rows[0])
    assert re.fullmatch(rf"2 entries, [\d.]+ KiB of at most 1.0 GiB, in {project.cache}", summary)
    assert cache("clear", "neg*none").startswith("removed 1 entry, ")
    assert [entry.name for entry in project.entries()] == [total]

    (project.cache / total / "total_sdfg.record").write_text("damaged")
    (project.cache / "mine.txt").touch()
    (project.cache / ".docc" / ".build.0123456789ab").mkdir()
    cache("clear")
    left = {path.name for path in project.cache.rglob("*")}
    assert left == {"mine.txt", ".docc", "lock", "usage"}


def test_cache_command_makes_no_folder(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("DOCC_TMP", str(folder := tmp_path / "none"))
    assert [cli.main(["cache", action]) for action in ("path", "list", "clear")] == [0, 0, 0]
    assert capsys.readouterr().out.splitlines() == [
        str(folder),
        f"0 entries, 0 B of at most 1.0 GiB, in {folder}",
        f"removed 0 entries, 0 B, from {folder}",
    ]
    assert not folder.exists()
    assert cli.main(["cache", "clear", ""]) == 2
    folder.touch()
    assert cli.main(["cache"]) == 2
    assert capsys.readouterr().err.endswith(f"docc cache: {folder} is not a folder\n")


def test_listing_says_that_a_folder_is_not_trusted(tmp_path, monkeypatch, capsys):
    monkeypatch.delenv("DOCC_TMP")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "docc").mkdir()
    (tmp_path / "docc").chmod(0o775)
    assert cli.main(["cache"]) == 0
    assert capsys.readouterr().out.endswith("not use this folder: other users can write to it\n")

"""Names, strings, messages and paths cannot change the C++, the DOT or a command line."""

import subprocess
import sys
import types
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import docc
from support.agreement import define
from support.hostile import HOSTILE, MARK, code_outside_text

TEXTS = [HOSTILE, "{} {0} {x} }{ 100%d", "before\0after", "\ud800 \udcff", "??/", "x" * 70_000]
SCRIPT = """\
import sys
import numpy as np
import docc

@docc.program(debug_dump=True, debug_build=True)
def größe(α):  # */ injected() /* "%s \\
    α[0] += 1  # ??/ </script><injected> \x1b[2J
    α[1] += 1  # \\
    return α[5]

try:
    größe(x := np.zeros(2))
except IndexError as error:
    assert error.__notes__[0].endswith(f"{__file__}:9"), error.__notes__
assert x.tolist() == [1, 1]
größe.compile(x, output_folder=sys.argv[1])
größe.explain(x)
"""


def drawn_words(dot):
    svg = subprocess.run(["dot", "-Tsvg"], input=dot.encode(), capture_output=True, check=True)
    assert not svg.stderr
    texts = ElementTree.fromstring(svg.stdout).iterfind(".//{*}text")
    return "".join("".join(text.text or "" for text in texts).split())


def assert_only_text(folder):
    for file in (*folder.glob("*.cpp"), *folder.glob("*.h")):
        assert MARK not in code_outside_text(file.read_bytes().decode())
    assert list(folder.glob("*.cpp"))


def test_paths(project):
    """Those of the script, the cache, the output, the compiler and its temporary files."""
    name = "-o @a $(touch ran) `touch ran`;<injected>" + HOSTILE.replace("/", "")
    folder = project.folder / name
    folder.mkdir()
    script, compiler = folder / f"{name}.py", folder / "the g++"
    script.write_text(SCRIPT, encoding="utf-8")
    compiler.write_text('#!/bin/sh\nexec g++ "$@"\n')
    compiler.chmod(0o755)
    cache = project.cache.rename(folder / name)
    output = folder / f"out{name}"
    explained = project.run(
        str(script), str(output), DOCC_TMP=str(cache), CXX=str(compiler), TMPDIR=str(folder)
    )
    assert_only_text(output)
    assert "größe(α:" in drawn_words(next(output.glob("*post_sched.dot")).read_text("utf-8"))

    command = sys.executable, "-m", "docc"
    shown = project.run(*command, "show", "--source", str(next(output.glob("*parsed.json"))))
    for text in (explained.stdout, shown.stdout):
        assert "<injected>" in text and all(line.isprintable() for line in text.split("\n"))
    project.run(*command, "report", str(output))
    parser, tags, words = HTMLParser(), [], []
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), words.append
    parser.feed((output / "report.html").read_text("utf-8"))
    assert "injected" not in tags and tags.count("script") == 1
    assert "</script><injected>" in "".join(words)
    assert list(project.folder.iterdir()) == [folder] and not (folder / "ran").exists()


def test_messages_and_results_come_back_unchanged(tmp_path):
    lines = ["def f(chosen, x):"]
    for i, text in enumerate(TEXTS):
        lines += [
            f"    if chosen == {3 * i}: raise ValueError({text!r})",
            f"    if chosen == {3 * i + 1}: raise KeyError({text!r} f'{{x}}')",
            f"    if chosen == {3 * i + 2}: return {text!r}",
        ]
    kernel = docc.program(define("\n".join(lines))).compile(0, 1.5, output_folder=tmp_path)
    assert_only_text(tmp_path)
    for i, text in enumerate(TEXTS):
        for offset, (exception, message) in enumerate(
            [(ValueError, text), (KeyError, text + "1.5")]
        ):
            with pytest.raises(exception) as raised:
                kernel(3 * i + offset, 1.5)
            assert raised.value.args == (message,)
        assert kernel(3 * i + 2, 1.5) == text


def test_printed_text(capfd):
    @docc.program(debug=True)
    def show(x, text):
        print(text, x)
        assert x > 0, text

    with pytest.raises(AssertionError) as raised:
        show(-1, HOSTILE)
    assert raised.value.args == (HOSTILE,)
    assert capfd.readouterr().out == f"{HOSTILE} -1\n"


def test_keys_and_names_of_classes(tmp_path):
    error = type(HOSTILE, (Exception,), {})

    @docc.program
    def add(table, key, other):
        if other.x < 0:
            raise error("negative")
        return table[key] + table["é"] + table["u00e9"] + table[""] + other.x

    table = {HOSTILE: np.ones(2), "é": 2.0, "u00e9": 4.0, "": 8.0}
    kernel = add.compile(table, HOSTILE, types.SimpleNamespace(x=16), output_folder=tmp_path)
    assert_only_text(tmp_path)
    assert kernel(table, HOSTILE, types.SimpleNamespace(x=16)).tolist() == [31, 31]
    with pytest.raises(error, match="negative"):
        kernel(table, HOSTILE, types.SimpleNamespace(x=-1))


@pytest.mark.parametrize("name", [HOSTILE, "../../1st", "3d", "-o", "", "名" * 300], ids=range(6))
def test_name_of_the_function(own_cache, name):
    function = define("def f(x): return x + 1")
    function.__name__ = name
    kernel = docc.program(function).compile(1)
    assert kernel(1) == 2
    (entry,) = own_cache.entries()
    assert Path(kernel.lib_path).parent == entry
    assert_only_text(entry)


def test_a_drawing_shows_text_as_it_is():
    function = define("def f(x): return x + 1")
    function.__name__ = '"];a->b[label="<b>&lt;\\N\\l{|}%s\\'
    assert function.__name__ in drawn_words(docc.program(function).to_sdfg(1).to_dot())
    function.__name__ = "".join(TEXTS)
    assert MARK in drawn_words(docc.program(function).to_sdfg(1).to_dot())


def test_an_error_cannot_steer_the_terminal(tmp_path):
    function = define("def f(x): return open('\x1b[2J\x07')")
    with pytest.raises(docc.CompileError) as raised:
        docc.program(function).to_sdfg(1)
    assert "open('\\x1b[2J\\x07')" in str(raised.value)

"""Running the examples of a page of the docs, as a reader would who follows it from the top."""

import doctest
import os
import re
import shutil
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)
_FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
_OPTIONAL_PROGRAMS = ("gdb", "dot")


def blocks(page, language):
    found = _BLOCK.findall((ROOT / page).read_text())
    return [text for kind, text in found if kind == language]


def run_page(project, page, update=False, **variables):
    """Run a page's fenced blocks in the project's folder.

    - A `python` block whose first line is `# name.py` is saved under that name. The others add
      up to `script.py`, which is run at the end.
    - A `csv` block is saved as `cases.csv`.
    - In a `console` block each `$ command` must succeed, and print (on either stream) the lines
      below it, in which `...` stands for anything. Without such lines, any output will do.
      A command that ends in `# fails` must fail. `update` rewrites the lines that have no `...`.
    """
    script, commands = [], []

    def followed(example):
        command, shown = re.split(r"(?<!\\)\n", example, maxsplit=1)
        if any(word in _OPTIONAL_PROGRAMS and not shutil.which(word) for word in command.split()):
            return f"$ {example}"
        commands.append(command)
        output = _run(project, command, variables)
        if shown.strip() and not doctest.OutputChecker().check_output(shown, output, _FLAGS):
            problem = f"$ {command}\n{output}\n{page} has:\n{shown}"
            assert "..." not in shown, problem
            assert update, f"{problem}\n`make docs` updates it."
            shown = output
        return f"$ {command}\n{shown}"

    def visit(block):
        language, text = block.groups()
        if language == "python" and (named := re.match(r"# (\w+\.py)\n", text)):
            project.write(named[1], text)
        elif language == "python":
            script.append(text)
            project.write("script.py", "\n\n".join(script))
        elif language == "csv":
            project.write("cases.csv", text)
        elif language == "console":
            text = "".join(map(followed, re.split(r"^\$ ", text, flags=re.M)[1:]))
        return f"```{language}\n{text}```"

    current = _BLOCK.sub(visit, (ROOT / page).read_text())
    assert script or commands, f"{page} has no examples"
    if script:
        project.run("script.py", **variables)
    if update:
        (ROOT / page).write_text(current)


def _run(project, command, variables):
    negation = "! " * command.endswith("# fails")
    script = f'python() {{ "$PYTHON" "$@"; }}; set -o pipefail; exec 2>&1; {negation}{command}'
    path = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    own = {"PYTHON": sys.executable, "PATH": path, "PYTHONUNBUFFERED": "1", "DEBUGINFOD_URLS": ""}
    return project.run("bash", "-c", script, **own, **variables).stdout

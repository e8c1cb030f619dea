"""Running the examples of a page of the docs, as a reader would who follows it from the top."""

import doctest
import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]


def run_page(project, page, **variables):
    """Run a page's fenced blocks in the project's folder, and return each command's output.

    - A `python` block whose first line is `# name.py` is saved under that name.
    - In a `console` block each `$ command` must succeed, and print (on either stream) the lines
      below it, in which `...` stands for anything. Without such lines, any output will do.
      A command that ends in `# fails` must fail.

    Other blocks are left alone.
    """
    outputs = {}
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)
    for language, text in blocks:
        if language == "python" and (named := re.match(r"# (\w+\.py)\n", text)):
            project.write(named[1], text)
        elif language == "console":
            for example in re.split(r"^\$ ", text, flags=re.M)[1:]:
                command, _, shown = example.partition("\n")
                outputs[command] = output = _run(project, command, variables)
                flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
                agrees = doctest.OutputChecker().check_output(shown, output, flags)
                assert agrees or not shown.strip(), f"$ {command}\n{output}\nThe page has:\n{shown}"
    assert outputs, f"{page} has no commands"
    return outputs


def _run(project, command, variables):
    negation = "! " * command.endswith("# fails")
    script = f'python() {{ "$PYTHON" "$@"; }}; set -o pipefail; exec 2>&1; {negation}{command}'
    variables = {"PYTHON": sys.executable, "PYTHONUNBUFFERED": "1", **variables}
    return project.run("bash", "-c", script, **variables).stdout

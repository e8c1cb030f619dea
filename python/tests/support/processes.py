"""Using docc as a user does: from a script, in a fresh process, with a cache of its own."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import docc
from docc.runtime import bridge, cache

WAXPBY = """\
import numpy as np
import docc

@docc.program({options})
def waxpby(alpha, x, beta, y, w):
    w[:] = alpha * x + beta * y

def check(size=8, kernel=waxpby):
    x, y, w = np.arange(float(size)), np.ones(size), np.zeros(size)
    kernel(2.0, x, 3.0, y, w)
    assert np.array_equal(w, 2 * x + 3)
"""
#: The line of its assignment.
WAXPBY_LINE = 6


class Project:
    """A folder with scripts and a cache."""

    def __init__(self, folder):
        self.folder, self.cache = folder, folder / "cache"

    def lend_bridge(self):
        """Save the time of building the bridge again."""
        if not bridge.is_built():
            bridge.build()
        shared = self.cache / cache.shared_folder().name
        shared.mkdir(parents=True)
        for file in cache.shared_folder().glob("bridge-*.so"):
            shutil.copy(file, shared)

    def write(self, name, text):
        (self.folder / name).write_text(textwrap.dedent(text), encoding="utf-8")
        return name

    def waxpby(self, then="check()", options=""):
        return self.write("waxpby.py", WAXPBY.format(options=options) + textwrap.dedent(then))

    def environment(self, **variables):
        path = str(Path(docc.__file__).parent.parent)
        merged = {**os.environ, "DOCC_TMP": str(self.cache), "PYTHONPATH": path, **variables}
        return {name: value for name, value in merged.items() if value is not None}

    def start(self, *words, **variables):
        """Start a script, or another program. A variable given as None is unset."""
        return subprocess.Popen(
            [sys.executable, *words] if words[0].endswith(".py") else words,
            cwd=self.folder,
            env=self.environment(**variables),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def finish(self, process, status=0):
        try:
            output, errors = process.communicate(timeout=180)
        finally:
            process.kill()
        assert process.returncode == status, output + errors
        return subprocess.CompletedProcess(process.args, status, output, errors)

    def run(self, *words, status=0, **variables):
        return self.finish(self.start(*words, **variables), status)

    def entries(self):
        return sorted(path for path in self.cache.iterdir() if not path.name.startswith("."))

    def logging_compiler(self, pause=0):
        """A `CXX` that notes when each of its runs starts and ends; see `compiler_log`."""
        log, wrapper = self.folder / "compiler.log", self.folder / "logging-g++"
        log.touch()
        wrapper.write_text(
            f"#!/bin/sh\necho start >> '{log}'\nsleep {pause}\n"
            f"g++ \"$@\"\nstatus=$?\necho end >> '{log}'\nexit $status\n"
        )
        wrapper.chmod(0o755)
        return str(wrapper)

    def compiler_log(self):
        return (self.folder / "compiler.log").read_text().split()

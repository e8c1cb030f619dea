"""Running case files through the command line, in a folder of their own."""

import csv
import os
import sys
from pathlib import Path

from docc.tools import cli

EXAMPLES = Path(__file__).parents[3] / "examples"
KERNELS = """
import ctypes, os, time
import numpy as np
import docc

def add(x, y):
    return x + y

def subtract(x, y):
    return x - y

def add_into(x, y, out):
    out[:] = x + y

def returns_sum(x, y, out):
    return x + y

def cancelling(x, y):
    total = x.dtype.type(0)
    for value in x - x.mean():
        total += value
    return total

def cancelling_in_pairs(x, y):
    return (x - x.mean()).sum()

def cancelling_wrongly(x, y):
    return (x - x.mean()).sum() + x.dtype.type(0.05)

def crash(x, y):
    print("last words")
    ctypes.string_at(0)

def leave(x, y):
    os._exit(3)

def greedy(x, y):
    held = np.ones(50_000_000)
    time.sleep(100)

def endless(x, y):
    while x[0] < 10:
        y[0] += 1

def refused(x, y):
    return open("file")
"""


def case(name, function="add", shapes="((40,), (40,))", dtypes="float32", **more):
    if "golden" in more:
        more["golden_api"] = f"kernels:{more.pop('golden')}"
    row = {"testcase_name": name, "op_name": f"kernels:{function}"}
    return {**row, "input_shapes": shapes, "input_dtypes": dtypes, **more}


class Runs:
    """One module of kernels serves all tests, so that they share its libraries."""

    def __init__(self, folder, monkeypatch, capsys):
        monkeypatch.chdir(folder)
        monkeypatch.setattr(sys, "path", [os.path.abspath(entry) for entry in sys.path])
        self.folder, self._capsys = folder, capsys

    def write(self, *rows):
        with open("cases.csv", "w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list({key: 0 for row in rows for key in row}))
            writer.writeheader()
            writer.writerows(rows)

    def command(self, *words, status=0):
        """All that it prints."""
        try:
            found = cli.main(list(map(str, words)))
        except SystemExit as leaving:
            found = leaving.code
        self.printed = "".join(self._capsys.readouterr())
        assert found == status, self.printed
        return self.printed

    def run(self, *words, status=0, command="kernel"):
        """The rows of the result file, by name."""
        self.command(command, "-i", "cases.csv", "-o", "results.csv", *words, status=status)
        with open("results.csv", newline="", encoding="utf-8") as file:
            return {row["testcase_name"]: row for row in csv.DictReader(file)}

    def statuses(self, *words, **keywords):
        return {name: row["status"] for name, row in self.run(*words, **keywords).items()}

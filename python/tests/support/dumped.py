"""A small function with its dumps, for the tests of the commands that read them."""

import numpy as np

import docc
from docc.tools import cli


def square(x):
    return x * x


def smooth(x, alpha):
    shifted = x - 1.0
    y = square(shifted)
    for i in range(1, y.size):
        y[i] += alpha * y[i - 1]
    return np.sqrt(y)


ARGUMENTS = np.linspace(0.0, 3.0, 50), 0.5
SQUARE = square.__code__.co_firstlineno + 1
SHIFT, CALL, LOOP, UPDATE, ROOT = (smooth.__code__.co_firstlineno + i for i in range(1, 6))


def dumped(folder, function=smooth, arguments=ARGUMENTS, **options):
    docc.program(debug_dump=True, **options)(function).compile(*arguments, output_folder=folder)
    return folder


class Commands:
    """Runs the command line in this process."""

    def __init__(self, capsys):
        self.capsys = capsys

    def __call__(self, *words, status=0):
        self.capsys.readouterr()
        found = cli.main([str(word) for word in words])
        printed = self.capsys.readouterr()
        assert found == status, printed
        return printed

    def refusal(self, *words):
        """The one line of an error."""
        printed = self(*words, status=cli.WRONG_CALL)
        (line,) = printed.err.splitlines()
        assert line.startswith(f"docc {words[0]}: ") and not printed.out
        return line

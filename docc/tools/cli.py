"""The command line: `docc` and `python -m docc`."""

import argparse
import codecs
import importlib
import io
import os
import pkgutil
import sys
from collections.abc import Sequence

import docc
from docc.errors import CompileError, printable
from docc.tools import commands

FAILED, WRONG_CALL = 1, 2


class CommandError(Exception):
    """A wrong call or file. It is shown as one line, without a traceback."""


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def warn(command: str, message: str) -> None:
    print(printable(f"docc {command}: warning: {message}"), file=sys.stderr)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="docc", description=docc.__doc__)
    parser.add_argument("-v", "--version", action="version", version=f"docc {docc.__version__}")
    choices = parser.add_subparsers(title="commands", dest="command", required=True)
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        description = module.__doc__ or ""
        own = choices.add_parser(
            found.name, help=description.partition("\n")[0], description=description
        )
        module.add_arguments(own)
        own.set_defaults(run_command=module.run)
    return parser


def main(words: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    arguments = _parser().parse_args(words)
    if isinstance(sys.stdout, io.TextIOWrapper):
        if codecs.lookup(sys.stdout.encoding).name != "utf-8":  # Names may be in any script.
            sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = arguments.run_command(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `docc show ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except (CommandError, OSError) as error:
        print(f"docc {arguments.command}: {' '.join(str(error).splitlines())}", file=sys.stderr)
        return WRONG_CALL
    except CompileError as error:
        print(f"docc {arguments.command}: {error}", file=sys.stderr)
        return FAILED
    return status

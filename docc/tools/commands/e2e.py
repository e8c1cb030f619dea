"""As `kernel`, but on PyTorch tensors, against a PyTorch function."""

import argparse

from docc.tools.cases import command
from docc.tools.cases.command import run

__all__ = ["add_arguments", "run"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    command.add_arguments(parser)
    parser.add_argument(
        "--cpu",
        action="store_true",
        help="keep the tensors on the CPU, and the programs too unless --target or --platform "
        "is given",
    )

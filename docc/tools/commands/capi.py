"""As `kernel`, but call each library from a C program, through its generated header."""

from docc.tools.cases.command import add_arguments, run

__all__ = ["add_arguments", "run"]

"""Compile and run the cases of a CSV file, and compare them with their goldens.

The status is 1 if a case fails, and 2 for a wrong call or file.
"""

from docc.tools.cases.command import add_arguments, run

__all__ = ["add_arguments", "run"]

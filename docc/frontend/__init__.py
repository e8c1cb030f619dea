"""Python source to SDFG, by interpreting the function on symbolic values.

The interpreter is built in layers, each a subclass of the last: `Builder` (emitting, facts and
checks), `ListForms`, `Flow` (branches and loops), `Outside` (the caller's containers),
`Expressions`, `Statements`, `Handlers`, `Loops`, `Generators`, `Debugging`, `NanChecks`,
`Interpreter` (calls) and `Recursion`.
"""

from docc.frontend.notes import Notes
from docc.frontend.parse import parse

__all__ = ["Notes", "parse"]

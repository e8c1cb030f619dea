"""What `docc.verify` found."""

from dataclasses import dataclass

from docc.errors import Position, printable
from docc.tools.comparison import Difference

_MAX_SHOWN = 10


@dataclass(frozen=True, repr=False)
class Report:
    """It is true when `ok` is, and prints as a short account."""

    ok: bool
    #: What was run, as "f() on openmp".
    subject: str
    #: Each output that differs beyond the usual tolerance. With `ok`, rounding explains them all.
    differences: tuple[Difference, ...] = ()
    explanation: str = ""
    #: The first pass after which the program is wrong, and its stage; None if it is no pass.
    faulty_pass: str | None = None
    stage: str | None = None
    #: The source lines concerned.
    lines: tuple[Position, ...] = ()

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        verdict = "agrees with" if self.ok else "differs from"
        text = [f"{self.subject} {verdict} Python"]
        text += [f"  {difference}" for difference in self.differences[:_MAX_SHOWN]]
        if len(self.differences) > _MAX_SHOWN:
            text.append(f"  and {len(self.differences) - _MAX_SHOWN} more")
        text += self.explanation.splitlines()
        text += [printable(f"  {at}: {at.source_line().strip()}") for at in self.lines]
        return "\n".join(text)

"""Unique names that stay close to the user's."""

from collections.abc import Iterable

from docc.sdfg.expr import Expr, Var
from docc.sdfg.nodes import Block
from docc.sdfg.ranges import Range
from docc.sdfg.structured import StructuredSDFG
from docc.sdfg.traverse import operands, walk
from docc.sdfg.types import INT, MAX_EXTENT, Array, ScalarType

#: The name of a value that the user did not name.
TEMPORARY = "tmp"


class Namer:
    def __init__(self, taken: Iterable[str] = ()) -> None:
        #: Each name, with the number of names given out before it.
        self.serials = {name: serial for serial, name in enumerate(dict.fromkeys(taken))}
        self._suffixes: dict[str, int] = {}

    @classmethod
    def avoiding(cls, sdfg: StructuredSDFG) -> "Namer":
        taken = [node.label for node in walk(sdfg.body) if isinstance(node, Block)]
        for holder in (sdfg.parameters, *walk(sdfg.body)):
            for operand in operands(holder):
                if isinstance(operand, Expr):
                    taken += [variable.name for variable in operand.variables]
                else:
                    taken.append(operand.name)
        return cls(taken)

    def fresh(self, hint: str) -> str:
        name = hint
        if name in self.serials:
            stem = stem_of(hint)
            while name in self.serials:
                self._suffixes[stem] = self._suffixes.get(stem, 0) + 1
                name = f"{stem}_{self._suffixes[stem]}"
        self.serials[name] = len(self.serials)
        return name

    def variable(self, hint: str, type: ScalarType, range: Range | None = None) -> Var:
        return Var(self.fresh(hint), type, range)

    def index(self, hint: str = "i") -> Var:
        """A variable that holds an extent, or a position along one."""
        return self.variable(hint, INT, (0, MAX_EXTENT))

    def array(self, hint: str, type: ScalarType, order: Iterable[int]) -> Array:
        return Array(self.fresh(hint), type, tuple(order))


def stem_of(name: str) -> str:
    """A name without the suffix that made it unique."""
    stem, _, suffix = name.rpartition("_")
    return stem if stem and suffix.isdigit() else name

"""The SDFG as a whole."""

from __future__ import annotations

from dataclasses import dataclass

from docc.errors import Position
from docc.sdfg.depth import deep_recursion
from docc.sdfg.expr import Expr, Var
from docc.sdfg.nodes import Body, Parameter
from docc.sdfg.types import Array

_NOWHERE = Position()


@dataclass(frozen=True, eq=False, repr=False)
class StructuredSDFG:
    """A compiled function: a tree of control flow whose leaves are dataflow states."""

    name: str
    parameters: tuple[Var | Parameter, ...]
    body: Body
    #: What the body takes for granted. Where one fails, the checked version runs instead.
    precondition: tuple[Expr, ...] = ()
    #: Whether it is also taken for granted that no array it writes overlaps another parameter.
    assumes_disjoint: bool = False
    position: Position = _NOWHERE
    #: The recursive functions that it, or one of them, calls. Each returns a flat tuple.
    procedures: tuple[StructuredSDFG, ...] = ()

    @property
    def arrays(self) -> list[Array]:
        """The array parameters."""
        return [p.array for p in self.parameters if isinstance(p, Parameter)]

    @property
    def symbols(self) -> list[Var]:
        """The variables that have their values on entry."""
        groups = [p.symbols if isinstance(p, Parameter) else (p,) for p in self.parameters]
        return [symbol for group in groups for symbol in group]

    @property
    def units(self) -> tuple[StructuredSDFG, ...]:
        """Itself, and its procedures."""
        return self, *self.procedures

    def to_json(self) -> str:
        from docc.sdfg.serialize import dumps

        with deep_recursion():
            return dumps(self)

    @staticmethod
    def from_json(text: str | bytes) -> StructuredSDFG:
        """Read what `to_json` wrote. Anything else raises a `ValueError` that names the field."""
        from docc.sdfg.loader import loads

        with deep_recursion():
            return loads(text)

    def to_dot(self) -> str:
        """The graph in Graphviz's language."""
        from docc.sdfg.dot import to_dot

        with deep_recursion():
            return to_dot(self)

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        """What Jupyter shows: the drawing, or the text form where there can be none."""
        from docc.sdfg.dot import DrawingError, to_svg

        try:
            return {"image/svg+xml": to_svg(self.to_dot()), "text/plain": str(self)}
        except DrawingError as error:
            return {"text/plain": f"{self}\n\n# Not drawn: {error}"}

    def __str__(self) -> str:
        from docc.sdfg.text import to_text

        with deep_recursion():
            return to_text(self)

    def __repr__(self) -> str:
        return f"<StructuredSDFG {self.name}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, StructuredSDFG) and self.to_json() == other.to_json()

    def __hash__(self) -> int:
        return hash(self.name)

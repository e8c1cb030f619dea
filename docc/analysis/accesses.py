"""The array accesses in a piece of code, each with the loops and conditions around it."""

from collections.abc import Iterator
from dataclasses import dataclass

from docc.errors import Position
from docc.sdfg import nodes as n
from docc.sdfg import ops
from docc.sdfg.effects import axes_of, inputs, outputs
from docc.sdfg.expr import ONE, ZERO, Expr, Load, Var
from docc.sdfg.text import show
from docc.sdfg.traverse import bodies
from docc.sdfg.types import Array

#: An index, with its start, stop and step.
Range = tuple[Var, Expr, Expr, Expr]


@dataclass(frozen=True)
class Access:
    array: Array
    #: None where any element may be accessed.
    subscripts: tuple[Expr, ...] | None
    writes: bool
    #: For an accumulation, which reads and writes, its operation.
    combine: str
    ranges: tuple[Range, ...]
    conditions: tuple[Expr, ...]
    position: Position

    def __str__(self) -> str:
        return (
            f"{self.array}[...]"
            if self.subscripts is None
            else show(Load(self.array, self.subscripts))
        )


def accesses(
    body: n.Body, ranges: tuple[Range, ...] = (), conditions: tuple[Expr, ...] = ()
) -> Iterator[Access]:
    for node in body:
        yield from _own_accesses(node, ranges, conditions)
        if isinstance(node, n.Loop):
            yield from accesses(
                node.body, (*ranges, (node.index, node.start, node.stop, node.step)), conditions
            )
        elif isinstance(node, n.Branch):
            yield from accesses(node.then, ranges, conditions + ops.conjuncts(node.condition))
            yield from accesses(
                node.otherwise, ranges, conditions + ops.conjuncts(ops.negate(node.condition))
            )
        else:
            for inner in bodies(node):
                yield from accesses(inner, ranges, conditions)


def _own_accesses(
    node: n.Node, ranges: tuple[Range, ...], conditions: tuple[Expr, ...]
) -> Iterator[Access]:
    ranges += tuple((axis.index, ZERO, axis.extent, ONE) for axis in axes_of(node))
    combine, read = "", inputs(node)
    if isinstance(node, n.Assign) and node.combine:
        combine, read = node.combine, [node.value, *node.target.args]
    for load in dict.fromkeys(load for expr in read for load in expr.loads):
        known = None if isinstance(node, n.Bind) else load.args
        yield Access(load.array, known, False, "", ranges, conditions, node.position)
    for out in outputs(node):
        if not isinstance(out, Var):
            array, subscripts = (out.array, out.args) if isinstance(out, Load) else (out, None)
            yield Access(array, subscripts, True, combine, ranges, conditions, node.position)

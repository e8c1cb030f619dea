"""Loop nests seen as sweeps over the rows of arrays: the slices along their slowest axis."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from docc.analysis.accesses import accesses
from docc.analysis.cost import trip_count
from docc.sdfg import nodes as n
from docc.sdfg import ops
from docc.sdfg.effects import Name, effects, names_in
from docc.sdfg.expr import ONE, Const, Expr, const
from docc.sdfg.types import Array

FARTHEST_ROW = 16


@dataclass(frozen=True)
class Touch:
    """An access to the row that lies `offset` rows from where the code stands."""

    array: Array
    offset: int
    writes: bool


def row_subscripts(node: n.Node, arrays: Collection[Name], depth: int = 0) -> list[Expr | None]:
    """The row of each access to one of the arrays; None where it is not known. With a `depth`, its
    subscript on a faster axis."""
    return [
        access.subscripts[access.array.order[depth]] if access.subscripts else None
        for access in accesses((node,))
        if access.array in arrays
    ]


def touches(node: n.Node, arrays: Collection[Name], position: Expr) -> set[Touch] | None:
    """A node's accesses to the arrays, if each is a few rows from the position."""
    found = set()
    relevant = [access for access in accesses((node,)) if access.array in arrays]
    for access, row in zip(relevant, row_subscripts(node, arrays), strict=True):
        offset = None if row is None else row - position
        if not isinstance(offset, Const) or abs(offset.value) > FARTHEST_ROW:
            return None
        found.add(Touch(access.array, offset.value, access.writes))
    return found


def distances(earlier: Collection[Touch], later: Collection[Touch]) -> set[int]:
    """How far from its own position the later code needs the earlier code to have run."""
    return {
        second.offset - first.offset
        for first in earlier
        for second in later
        if first.array == second.array and (first.writes or second.writes)
    }


def row_bytes(sweeps: Sequence[n.Map], varying: Collection[Name]) -> Expr:
    """An estimate of the memory that the sweeps use at one position, in all their arrays."""
    sizes: dict[Array, Expr] = {}
    for sweep in sweeps:
        unknown = {*varying, *effects(sweep).changes}
        for access in accesses((sweep,)):
            used = frozenset().union(*map(names_in, access.subscripts or ()))
            if sweep.index not in used:
                continue
            size: Expr = const(access.array.type.size)
            indices = {index for index, *_ in access.ranges}
            for index, start, stop, step in access.ranges[1:]:
                trips = trip_count(n.Loop(index, start, stop, (), step))
                if index in used and names_in(trips).isdisjoint(unknown | indices):
                    size *= trips
            if size.size > sizes.get(access.array, ONE).size or access.array not in sizes:
                sizes[access.array] = size
    return ops.maximum(sum(sizes.values(), const(0)), 1)

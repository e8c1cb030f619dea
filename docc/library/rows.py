"""Lists that are items of a list of run-time length.

Such a *row* is a number, so that any list or variable can refer to it. Its items lie in the *arena*
for their type, which lasts until the function returns. `docc.library.growing` works on both kinds.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from docc.library.values import GrowingList, ItemType
from docc.sdfg.expr import Expr
from docc.sdfg.types import INT

#: The columns of an arena's headers.
START, LENGTH, CAPACITY = range(3)


class Rows(NamedTuple):
    """The form of items that are rows."""

    origins: frozenset[object] = frozenset()


def holding(origins: frozenset[object] = frozenset()) -> ItemType:
    return ItemType((INT,), Rows(origins))


@dataclass(eq=False)
class Arena:
    cells: GrowingList
    #: For each row, where its cells start, how many it has, and how many it has room for.
    headers: GrowingList
    #: For each origin, how many resizes have been compiled of rows that others may refer to.
    resizes: Counter[object] = field(default_factory=Counter)


@dataclass(eq=False, kw_only=True)
class Row(GrowingList):
    """Its columns and variables are those of the arena's cells."""

    arena: Arena
    number: Expr
    #: While nothing else refers to it, how many loops were open when it was made.
    private_depth: int | None = None

    @classmethod
    def of(cls, arena: Arena, number: Expr, origins: frozenset[object]) -> "Row":
        cells = arena.cells
        shared = cells.item_type, cells.columns, cells.length, cells.capacity
        return cls(*shared, origins, arena=arena, number=number)

    def note_resize(self) -> None:
        self.resizes += 1
        if self.private_depth is None:
            self.arena.resizes.update(self.origins)

    @property
    def resize_count(self) -> int:
        others = self.origins if self.private_depth is None else ()
        return self.resizes + sum(self.arena.resizes[origin] for origin in others)


def holds_rows(value: object) -> bool:
    return isinstance(value, GrowingList) and isinstance(value.item_type.form, Rows)

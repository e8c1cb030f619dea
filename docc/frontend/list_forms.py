"""Deciding how each list is held: item by item, in buffers of its own, or as a row."""

import functools
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NoReturn, cast

from docc.errors import CompileError
from docc.frontend.builder import Builder, Restart
from docc.library import growing
from docc.library.context import Context
from docc.library.rows import Arena, Row
from docc.library.values import GrowingList, ItemType, ListValue, NdArray, Value, describe
from docc.sdfg.expr import ONE
from docc.sdfg.nodes import Assign, Bind, Binding, Node
from docc.sdfg.types import PYTHON_TYPES

#: How many iterations in all are unrolled to keep a list's items apart: by choice, and by need.
_UNROLLED_FOR_NUMBERS, _UNROLLED_AT_MOST = 8, 256


class ListForms(Builder):
    def __init__(self, speculates: bool, decisions: dict[Any, Any]) -> None:
        super().__init__(speculates, decisions)
        self._arenas: dict[ItemType, Arena] = {}
        #: What runs before the function's first statement.
        self.prologue: list[Node] = []

    def make_changeable(self, target: ListValue, added: Sequence[Value]) -> NoReturn:
        origins = target.origins or frozenset()
        unsuitable = [item for item in (*target.items, *added) if not growing.can_hold(item)]
        fixed = any(("fixed", origin) in self.decisions for origin in origins)
        loops, epoch = [], self.epoch
        for loop in reversed(self.counted_loops):
            if epoch is not target.epoch and loop.epoch_inside is epoch:
                loops.append(loop)
                epoch = loop.epoch_outside
        if loops and epoch is target.epoch:
            for loop in loops if fixed else ():
                self.constant(loop.count, "the length of this list")
            limit = _UNROLLED_AT_MOST if unsuitable or fixed else _UNROLLED_FOR_NUMBERS
            if all(loop.unrollable for loop in loops) and (
                math.prod(loop.count.range[1] for loop in loops) <= limit
            ):
                self.decisions.update({loop.key: True for loop in loops})
                raise Restart
        if not self.stacks_at_once:
            unsuitable = [item for item in unsuitable if not growing.can_copy(item)]
        if origins and unsuitable:
            raise growing.UnsuitableItemError(describe(unsuitable[0]))
        self.let_grow([target], added)

    def let_grow(self, lists: Sequence[ListValue], added: Sequence[Value] = ()) -> NoReturn:
        """Start again with these lists made as `GrowingList`s."""
        origins = [origin for target in lists for origin in target.origins or ()]
        if any(("fixed", origin) in self.decisions for origin in origins):
            raise CompileError(
                "the length of this list depends on run-time values, but is needed at compile time",
                "Use the list as it is, or as an array.",
            )
        new = [("list", origin) for origin in origins if ("list", origin) not in self.decisions]
        if not new or not all(target.origins for target in lists):
            raise CompileError(
                "this list cannot be changed here: it comes from outside the function",
                "Change a copy, made with list(...), or use an array.",
            )
        type = ItemType()  # Each item type that is found only later costs another attempt.
        with suppress(growing.UnsuitableItemError):
            for item in (*lists[0].items, *added) if len(lists) == 1 else ():
                type = growing.joined(type, growing.type_of(item, self.on_entry))
        self.decisions.update(dict.fromkeys(new, type))
        raise Restart

    def read_only_list(self, label: str, items: NdArray, kind: type) -> GrowingList:
        """A long list of the caller's, given an array of its items."""
        origin, type = growing.Outsider(label), ItemType((PYTHON_TYPES.get(kind, items.type),))
        made = growing.declare(self.names, "list", type, frozenset([origin]))
        self.emit(Bind((Binding(made.columns[0], items.first, (ONE,)),)))
        for size in (made.length, made.capacity):
            self.emit(Assign(size, items.shape[0]))
        return made

    def widen(self, lists: Sequence[GrowingList], type: ItemType) -> None:
        for target in lists:
            type = growing.joined(type, target.item_type)
        if any(target.item_type != type for target in lists):
            for target in lists:
                if target.item_type != type:
                    growing.refuse_outsiders(target.origins, "meet items of another type")
                self.decisions.update({("list", origin): type for origin in target.origins})
            raise Restart

    def make_rows(self, lists: Sequence[Value]) -> None:
        if others := [one for one in lists if not isinstance(one, Row)]:
            origins = [origin for one in others for origin in one.origins or ()]
            growing.refuse_outsiders(origins, "be an item of a list of run-time length")
            if all(one.origins for one in others):
                for origin in origins:
                    self.decisions.setdefault(("list", origin), ItemType())
                self.decide("row", origins)
            raise CompileError(
                "this list cannot become an item of a list of run-time length",
                "Use a copy, made with list(...), or a tuple.",
            )

    def item_type_at(self, origins: Iterable[object]) -> ItemType:
        types = (self.decisions.get(("list", origin), ItemType()) for origin in origins)
        return functools.reduce(growing.joined, types, ItemType())

    def arena(self, type: ItemType) -> Arena:
        if type not in self._arenas:
            nodes, self.nodes = self.nodes, self.prologue
            self._arenas[type] = growing.new_arena(cast(Context, self), type)
            self.nodes = nodes
        return self._arenas[type]

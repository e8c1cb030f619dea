"""What a library function may ask of the frontend."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NoReturn, Protocol, TypeVar

from docc.errors import Position
from docc.library.rows import Arena
from docc.library.values import Container, GrowingList, ItemType, ListValue, Value
from docc.options import Options
from docc.sdfg.expr import Expr, Var
from docc.sdfg.names import TEMPORARY, Namer
from docc.sdfg.nodes import Axis, Item, Node
from docc.sdfg.types import Array

T = TypeVar("T")


class Context(Protocol):
    names: Namer
    options: Options
    position: Position
    #: Stays the same object for as long as control has only one way to get here.
    epoch: object
    #: How many loops enclose this point.
    loop_depth: int
    #: The lists that a join has copied to other variables, and that must not be used again.
    moved: frozenset[GrowingList]
    #: The list whose length each of these variables held.
    lengths: dict[Var, GrowingList]
    #: The arrays that stand for an item of a growing list, from where their key is assigned.
    listed: dict[Var, Array]
    #: The indices of the loops over a range whose step is known only at run time.
    block_counters: set[Var]
    #: How many joins so far have promoted numbers of different dtypes.
    promotions: int
    #: Whether this is compiled for the case that a value of several kinds is None.
    supposes_none: bool
    #: The value of each capture of the signature, by the id of its holder and its name.
    captures: dict[tuple[int, str], Value]

    def emit(self, node: Node) -> None:
        """Append a node to the program, at the current source position."""

    def define(self, value: Expr, hint: str = TEMPORARY) -> Var:
        """Evaluate an expression now. A value must hold no `Load`, which a store would outdate."""

    def compact(self, value: Expr) -> Expr:
        """The expression, or a variable for it where it has grown large or reads memory."""

    def simplify(self, value: Expr) -> Expr: ...

    def proves(self, condition: Expr) -> bool: ...

    def assume(self, condition: Expr) -> bool:
        """Whether a likely condition may be relied on: it is proved, or joins the precondition."""

    def on_entry(self, value: Expr) -> Expr | None:
        """The value in terms of the arguments alone, where it is known in those."""

    def learn(self, condition: Expr) -> None:
        """Record a condition that holds from here on, by construction."""

    def check(
        self, condition: Expr, exception: type[BaseException], message: str, *values: Item
    ) -> None:
        """Raise `exception(message.format(*values))` at run time unless the condition holds."""

    def fail(self, exception: type[BaseException], message: str, *values: Item) -> NoReturn:
        """Raise at run time if control gets here, as NumPy would. What follows is not compiled."""

    def caught_classes(self) -> list[tuple[type[BaseException], ...]]:
        """What each `except` clause around this point catches, in the order they are tried."""

    def handle(self, number: Expr) -> None:
        """Go to the clause with this number, counted from one. With zero, go on."""

    def fits(self, result: Expr) -> bool:
        """Whether a Python int is known to lie within 64 bits."""

    def constant(self, value: Value, what: str) -> Any:
        """The Python object for a value needed at compile time; specialises on arguments."""

    def is_negative(self, value: Expr) -> bool | None:
        """The sign of an int, specialising on it for an argument; None where it is computed."""

    def within(self, step: object) -> AbstractContextManager[None]:
        """A site of its own, for one of several things that one expression makes."""

    def inside(self, axes: Sequence[Axis]) -> AbstractContextManager[None]:
        """A scope in which the indices of the axes are known to be in range."""

    def branch(
        self, condition: Expr, then: Callable[[], Value], otherwise: Callable[[], Value]
    ) -> Value:
        """`then() if condition else otherwise()`."""

    def call(self, function: Value, /, *args: Value, **keywords: Value) -> Value:
        """Call anything that compiled code can call. Python numbers are accepted as values."""

    def decide(self, what: str, origins: Iterable[object]) -> None:
        """Start again, with this decided for the sites; return if it is already."""

    def is_decided(self, what: str) -> bool:
        """Whether an earlier attempt decided this for the current site."""

    def note_made(self, container: Container, followed: bool = False) -> None:
        """Record that it is made here, and whether its members are sure to be assigned in loops."""

    def growing_list(self, type: ItemType) -> GrowingList:
        """An empty list of run-time length, whose items have at least this type."""

    def may_assign_in(self, container: Container) -> bool:
        """Whether its members can be assigned here. Starts again if that makes it so."""

    def assign_outside(self, container: Value, key: Any, value: Value) -> bool:
        """Whether the container is the caller's, in which case the caller sees the assignment."""

    def make_changeable(self, target: ListValue, added: Sequence[Value]) -> NoReturn:
        """Start again in a way that lets a list take these items here, or refuse."""

    def make_rows(self, lists: Sequence[Value]) -> None:
        """Start again with these lists made as rows, unless they are."""

    def arena(self, type: ItemType) -> Arena: ...

    def item_type_at(self, origins: Iterable[object]) -> ItemType:
        """That of the lists from these sites."""

    def widen(self, lists: Sequence[GrowingList], type: ItemType) -> None:
        """Start again, with one wider type for all their items, unless that is what they have."""

    def attribute(self, owner: Value, name: str) -> Value: ...

    def assign_attribute(self, owner: Value, name: str, value: Value) -> None: ...

    def sequence(self, value: Value) -> list[Value]:
        """The items of an iterable whose length is known at compile time."""


def each(b: Context, function: Callable[[Context, Value], T], values: Iterable[Value]) -> list[T]:
    """Apply a function that may make lists. Those made at one site would share an item type."""
    results = []
    for place, value in enumerate(values):
        with b.within(place):
            results.append(function(b, value))
    return results

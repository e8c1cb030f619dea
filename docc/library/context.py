"""What a library function may ask of the frontend."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NoReturn, Protocol

from docc.errors import Position
from docc.library.values import GrowingList, ItemType, ListValue, Value
from docc.sdfg.expr import Expr, Var
from docc.sdfg.names import TEMPORARY, Namer
from docc.sdfg.nodes import Axis, Item, Node
from docc.sdfg.types import Array


class Context(Protocol):
    names: Namer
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

    def learn(self, condition: Expr) -> None:
        """Record a condition that holds from here on, by construction."""

    def check(
        self, condition: Expr, exception: type[BaseException], message: str, *values: Item
    ) -> None:
        """Raise `exception(message.format(*values))` at run time unless the condition holds."""

    def fail(self, exception: type[BaseException], message: str, *values: Item) -> NoReturn:
        """Raise at run time if control gets here, as NumPy would. What follows is not compiled."""

    def fits(self, result: Expr) -> bool:
        """Whether a Python int is known to lie within 64 bits."""

    def constant(self, value: Value, what: str) -> Any:
        """The Python object for a value needed at compile time; specialises on arguments."""

    def is_negative(self, value: Expr) -> bool | None:
        """The sign of an int, specialising on it for an argument; None where it is computed."""

    def inside(self, axes: Sequence[Axis]) -> AbstractContextManager[None]:
        """A scope in which the indices of the axes are known to be in range."""

    def branch(
        self, condition: Expr, then: Callable[[], Value], otherwise: Callable[[], Value]
    ) -> Value:
        """`then() if condition else otherwise()`."""

    def call(self, function: Value, /, *args: Value, **keywords: Value) -> Value:
        """Call anything that compiled code can call. Python numbers are accepted as values."""

    def make_changeable(self, target: ListValue, added: Sequence[Value]) -> NoReturn:
        """Start again in a way that lets a list take these items here, or refuse."""

    def widen(self, lists: Sequence[GrowingList], type: ItemType) -> None:
        """Start again, with one wider type for all their items, unless that is what they have."""

    def sequence(self, value: Value) -> list[Value]:
        """The items of an iterable whose length is known at compile time."""

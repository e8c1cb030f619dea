"""Walking and rewriting the tree. A rewrite that changes nothing returns the same object."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import Any, TypeVar, cast

from docc.sdfg import ops
from docc.sdfg.expr import FALSE, Expr, Load, Var
from docc.sdfg.nodes import Block, Body, Branch, Check, Exit, Loop, Node, Part, Return, While
from docc.sdfg.types import Array

T = TypeVar("T")
N = TypeVar("N", bound=Node)
_BODY_FIELDS = ("body", "then", "otherwise")


@cache
def _own_fields(kind: Any) -> tuple[str, ...]:
    skipped = (*_BODY_FIELDS, "position")
    return tuple(field.name for field in dataclasses.fields(kind) if field.name not in skipped)


def same_items(new: Iterable[T], old: tuple[T, ...]) -> tuple[T, ...]:
    """`old` itself where `new` holds the same objects."""
    items = tuple(new)
    unchanged = len(items) == len(old) and all(a is b for a, b in zip(items, old, strict=True))
    return old if unchanged else items


def updated(holder: T, **changes: Any) -> T:
    """`dataclasses.replace`, but the same object where nothing changes."""
    if all(getattr(holder, name) is value for name, value in changes.items()):
        return holder
    return cast(T, dataclasses.replace(cast(Any, holder), **changes))


def bodies(node: Node) -> tuple[Body, ...]:
    if isinstance(node, Branch):
        return node.then, node.otherwise
    return (node.body,) if isinstance(node, Loop | While | Block) else ()


def map_bodies(node: N, change: Callable[[Body], Iterable[Node]]) -> N:
    """Replace each body directly inside a node."""
    old = {name: getattr(node, name) for name in _BODY_FIELDS if hasattr(node, name)}
    return updated(node, **{name: same_items(change(body), body) for name, body in old.items()})


def walk(body: Iterable[Node]) -> Iterator[Node]:
    """Every node, in program order, parents first."""
    for node in body:
        yield node
        for inner in bodies(node):
            yield from walk(inner)


def rewrite_bodies(body: Body, rule: Callable[[Body], Iterable[Node]]) -> Body:
    """Apply `rule` to every body, the innermost first."""
    nodes = (map_bodies(node, lambda inner: rewrite_bodies(inner, rule)) for node in body)
    return same_items(rule(same_items(nodes, body)), body)


def rewrite_nodes(body: Body, rule: Callable[[Node], Iterable[Node] | None]) -> Body:
    """Replace each node, the innermost first, by what `rule` returns; None keeps it."""

    def rewrite(nodes: Body) -> Iterator[Node]:
        for node in nodes:
            replacement = rule(node)
            yield from (node,) if replacement is None else replacement

    return rewrite_bodies(body, rewrite)


def operands(holder: Any) -> Iterator[Expr | Array]:
    """The expressions and arrays in a node's own fields, without those in its bodies."""
    if isinstance(holder, Expr | Array):
        yield holder
    elif isinstance(holder, tuple):
        for item in holder:
            yield from operands(item)
    elif isinstance(holder, Node | Part):
        for name in _own_fields(cast(Any, type(holder))):
            yield from operands(getattr(holder, name))


def map_operands(
    holder: T, change: Callable[[Expr], Expr], arrays: Mapping[Array, Array] | None = None
) -> T:
    """Replace the expressions, and perhaps the bare arrays, in a node's own fields."""

    def visit(value: Any) -> Any:
        if isinstance(value, Expr):
            return change(value)
        if isinstance(value, Array):
            return arrays.get(value, value) if arrays else value
        if isinstance(value, tuple):
            return same_items(map(visit, value), value)
        if isinstance(value, Node | Part):
            names = _own_fields(cast(Any, type(value)))
            return updated(value, **{name: visit(getattr(value, name)) for name in names})
        return value

    return cast(T, visit(holder))


def map_expressions(body: Body, change: Callable[[Expr], Expr]) -> Body:
    return rewrite_nodes(body, lambda node: [map_operands(node, change)])


def substitute(body: Body, values: Mapping[Var, Expr]) -> Body:
    """Replace variables everywhere, also where they are assigned."""
    return map_expressions(body, lambda expr: ops.substitute(expr, values)) if values else body


def map_loads(expr: Expr, change: Callable[[Load], Expr]) -> Expr:
    if not expr.loads:
        return expr
    return ops.transform(expr, lambda part: change(part) if isinstance(part, Load) else part)


def rename_arrays(body: Body, arrays: Mapping[Array, Array]) -> Body:
    def rename(expr: Expr) -> Expr:
        return map_loads(expr, lambda load: Load(arrays.get(load.array, load.array), load.args))

    return rewrite_nodes(body, lambda node: [map_operands(node, rename, arrays)])


def never_continues(node: Node) -> bool:
    """Whether control cannot reach what follows the node."""
    if isinstance(node, Branch):
        return all(body and never_continues(body[-1]) for body in bodies(node))
    if isinstance(node, Check):
        return node.condition is FALSE
    return isinstance(node, Exit | Return | While)

"""Walking and rewriting the tree. A rewrite that changes nothing returns the same object."""

import dataclasses
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, TypeVar, cast

from docc.sdfg import ops
from docc.sdfg.expr import FALSE, Expr, Load, Var
from docc.sdfg.memo import per_node, recent
from docc.sdfg.nodes import Block, Body, Branch, Check, Exit, Loop, Node, Part, Return, While
from docc.sdfg.types import Array

T = TypeVar("T")
N = TypeVar("N", bound=Node)
_BODY_FIELDS = ("body", "then", "otherwise")
_WITH_ONE_BODY = (Loop, While, Block)


@recent
def _own_fields(kind: Any) -> tuple[str, ...]:
    skipped = (*_BODY_FIELDS, "position")
    return tuple(field.name for field in dataclasses.fields(kind) if field.name not in skipped)


@recent
def _body_fields(kind: Any) -> tuple[str, ...]:
    return tuple(field.name for field in dataclasses.fields(kind) if field.name in _BODY_FIELDS)


def same_items(new: Iterable[T], old: tuple[T, ...]) -> tuple[T, ...]:
    """`old` itself where `new` holds the same objects."""
    items = tuple(new)
    unchanged = len(items) == len(old) and all(map(operator.is_, items, old))
    return old if unchanged else items


def updated(holder: T, **changes: Any) -> T:
    """`dataclasses.replace`, but the same object where nothing changes."""
    for name, value in changes.items():
        if getattr(holder, name) is not value:
            return cast(T, dataclasses.replace(cast(Any, holder), **changes))
    return holder


def bodies(node: Node) -> tuple[Body, ...]:
    if isinstance(node, Branch):
        return node.then, node.otherwise
    return (node.body,) if isinstance(node, _WITH_ONE_BODY) else ()


def map_bodies(node: N, change: Callable[[Body], Iterable[Node]]) -> N:
    """Replace each body directly inside a node."""
    changes = {}
    for name in _body_fields(node.__class__):
        old = getattr(node, name)
        if (new := same_items(change(old), old)) is not old:
            changes[name] = new
    return updated(node, **changes) if changes else node


def walk(body: Iterable[Node]) -> Iterator[Node]:
    """Every node, in program order, parents first."""
    for node in body:
        yield node
        if _body_fields(node.__class__):
            yield from _descendants(node)


@per_node
def _descendants(node: Node) -> Body:
    return tuple(inner for body in bodies(node) for inner in walk(body))


def rewrite_bodies(body: Body, rule: Callable[[Body], Iterable[Node]]) -> Body:
    """Apply `rule` to every body, the innermost first."""
    inside = partial(rewrite_bodies, rule=rule)
    nodes = [map_bodies(node, inside) for node in body]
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
        for name in _own_fields(holder.__class__):
            yield from operands(getattr(holder, name))


def map_operands(
    holder: T, change: Callable[[Expr], Expr], arrays: Mapping[Array, Array] | None = None
) -> T:
    """Replace the expressions, and perhaps the bare arrays, in a node's own fields."""
    value: Any = holder
    if isinstance(value, Expr):
        value = change(value)
    elif isinstance(value, (Node, Part)):
        changes = {}
        for name in _own_fields(value.__class__):
            old = getattr(value, name)
            if (new := map_operands(old, change, arrays)) is not old:
                changes[name] = new
        value = updated(value, **changes) if changes else value
    elif isinstance(value, tuple):
        value = same_items([map_operands(item, change, arrays) for item in value], value)
    elif arrays and isinstance(value, Array):
        value = arrays.get(value, value)
    return value  # type: ignore[no-any-return]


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

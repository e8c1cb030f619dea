"""What a node reads and writes, by name. `docc.analysis.aliasing` knows which names overlap."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from docc.sdfg import nodes as n
from docc.sdfg.expr import Expr, Load, Var
from docc.sdfg.memo import lazy, per_node, recent
from docc.sdfg.traverse import bodies, operands, walk
from docc.sdfg.types import Array

Name = Var | Array


@dataclass(frozen=True)
class Effects:
    reads: frozenset[Name] = frozenset()
    #: Variables that are assigned and arrays whose elements are.
    writes: frozenset[Name] = frozenset()
    #: Arrays that get another buffer, or lose theirs.
    rebinds: frozenset[Array] = frozenset()
    #: The labels of the enclosing blocks that it may leave.
    exits: frozenset[str] = frozenset()
    #: Whether it may raise or return, or calls the host.
    interrupts: bool = False

    @lazy
    def changes(self) -> frozenset[Name]:
        return self.writes | self.rebinds

    @lazy
    def mentions(self) -> frozenset[Name]:
        return self.reads | self.writes | self.rebinds

    @property
    def may_leave(self) -> bool:
        return self.interrupts or bool(self.exits)


@recent
def names_in(expr: Expr) -> frozenset[Name]:
    return expr.variables | {load.array for load in expr.loads}


@per_node
def effects(node: n.Node) -> Effects:
    """The effects of a node and of everything inside it."""
    inner = [effects(child) for body in bodies(node) for child in body]
    if not inner:
        return own_effects(node)
    found = _union([own_effects(node), *inner])
    reads = found.reads.difference(bound_indices(node))
    exits = found.exits - {node.label} if isinstance(node, n.Block) else found.exits
    return Effects(reads, found.writes, found.rebinds, exits, found.interrupts)


def body_effects(body: Iterable[n.Node]) -> Effects:
    return _union([effects(node) for node in body])


def _union(parts: list[Effects]) -> Effects:
    if len(parts) == 1:
        return parts[0]
    return Effects(
        frozenset().union(*[part.reads for part in parts]),
        frozenset().union(*[part.writes for part in parts]),
        frozenset().union(*[part.rebinds for part in parts]),
        frozenset().union(*[part.exits for part in parts]),
        any(part.interrupts for part in parts),
    )


def views_in(item: n.Item) -> Iterator[n.View]:
    if isinstance(item, n.View):
        yield item
    elif isinstance(item, n.Pack):
        for inner in item.items:
            yield from views_in(inner)


def views_of(node: n.Node) -> list[n.View]:
    """The windows whose addresses a node hands to a routine or to the caller."""
    match node:
        case n.MatMul():
            return [node.target, node.left, node.right]
        case n.Return():
            return list(views_in(node.value))
        case n.Call():
            return list(views_in(n.Pack("tuple", node.arguments)))
        case n.Check():
            return list(views_in(n.Pack("tuple", node.values)))
    return []


@per_node
def axes_of(node: n.Node) -> tuple[n.Axis, ...]:
    """The axes that a library node ranges over."""
    if isinstance(node, n.Reduce):
        return node.axes + node.reduced
    if isinstance(node, n.Elementwise | n.Nonzero):
        return node.axes
    return tuple(axis for view in views_of(node) for axis in view.axes)


def bound_indices(node: n.Node) -> list[Var]:
    return [node.index] if isinstance(node, n.Loop) else [axis.index for axis in axes_of(node)]


def indices_within(body: n.Body) -> set[Var]:
    """Those that the nodes bind, at any depth."""
    return {index for node in walk(body) for index in bound_indices(node)}


def inputs(node: n.Node) -> list[Expr]:
    """The expressions that a node evaluates, without those in its bodies."""
    extents = [axis.extent for axis in axes_of(node)]
    match node:
        case n.Assign():
            return [node.value, *([node.target] if node.combine else node.target.args)]
        case n.Elementwise():
            old = [node.target] if node.combine else node.target.args
            return [*extents, node.where, node.value, *old]
        case n.Reduce():
            return [*extents, node.initial, node.where, node.value, *node.target.args]
        case n.MatMul():
            old = [node.target.element] if node.accumulate else node.target.element.args
            return [*extents, node.scale, node.left.element, node.right.element, *old]
        case n.Loop():
            threads = node.threads if isinstance(node, n.Map) else None
            estimates = [threads.worthwhile] if threads else []
            if isinstance(node, n.Map):
                estimates += [node.streams, *(stretch.count for stretch in node.prefetches)]
            estimates += [node.poll.work, node.poll.may_lag] if node.poll else []
            return [node.start, node.stop, node.step, *estimates]
    held = operands(node.arguments if isinstance(node, n.Call) else node)
    return [operand for operand in held if isinstance(operand, Expr)]


def outputs(node: n.Node) -> list[Var | Load | Array]:
    """What a node assigns. A bare array is written at places that are not known."""
    match node:
        case n.Assign() | n.Elementwise() | n.Reduce():
            return [node.target]
        case n.MatMul():
            return [node.target.element]
        case n.Nonzero():
            return list(node.coordinates)
        case n.Call():
            symbols = [r.symbols if isinstance(r, n.Parameter) else (r,) for r in node.results]
            return [*node.mutates, *(symbol for group in symbols for symbol in group)]
    return []


def rebound(node: n.Node) -> list[Array]:
    match node:
        case n.Allocate() | n.Free():
            return [node.array]
        case n.Bind():
            return [binding.target for binding in node.bindings]
        case n.Call():
            return [result.array for result in node.results if isinstance(result, n.Parameter)]
    return []


@per_node
def own_effects(node: n.Node) -> Effects:
    """The effects of a node without those of its bodies."""
    reads: frozenset[Name] = frozenset().union(*map(names_in, inputs(node)))
    return Effects(
        reads - set(bound_indices(node)),
        frozenset(out.array if isinstance(out, Load) else out for out in outputs(node)),
        frozenset(rebound(node)),
        frozenset([node.label] if isinstance(node, n.Exit) else []),
        isinstance(node, n.Check | n.Return | n.Call),
    )

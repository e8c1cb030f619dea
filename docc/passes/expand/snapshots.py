"""Copies the rows and columns that a store reads from its own target, so that the store needs
no copy of the whole: `a[:] = f(a, a[k])` then saves one row, and updates `a` in place."""

from collections.abc import Iterator

from docc.passes.base import Context, with_body
from docc.passes.simplify.share import always_evaluated
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import Name, effects
from docc.sdfg.expr import TRUE, Expr, Load, Var
from docc.sdfg.traverse import rewrite_bodies, updated


def snapshot_broadcasts(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def visit(body: n.Body) -> Iterator[n.Node]:
        stores = [node for node in body if isinstance(node, n.Elementwise)]
        stored_into: dict[Name, set[Name]] = {}
        for store in stores:
            for name in effects(store).reads:
                stored_into.setdefault(name, set()).add(store.target.array)
        for node in body:
            if isinstance(node, n.Elementwise) and node.where is TRUE and not node.ordered:
                targets = {node.target.array, *stored_into.get(node.target.array, ())}
                yield from _with_snapshots(node, context.aliasing.overlapping(targets), context)
            else:
                yield node

    return with_body(sdfg, rewrite_bodies(sdfg.body, visit))


def _with_snapshots(
    node: n.Elementwise, overwritten: frozenset[Name], context: Context
) -> Iterator[n.Node]:
    saved: dict[Expr, Expr] = {}
    certain = always_evaluated(node.value)
    for load in node.value.loads:
        axes = [axis for axis in node.axes if axis.index in load.variables]
        if load.array in overwritten and load in certain and len(axes) < len(node.axes):
            own = tuple(n.Axis(context.names.index(), axis.extent) for axis in axes)
            renamed: dict[Var, Expr] = {a.index: b.index for a, b in zip(axes, own, strict=True)}
            array = context.names.array(f"{load.array}_before", load.type, range(len(axes)))
            yield n.Allocate(array, tuple(axis.extent for axis in axes), position=node.position)
            # Where another axis is empty nothing is read, and the element need not exist.
            needed = ops.all_of(ops.less(0, a.extent) for a in node.axes if a not in axes)
            element = Load(array, [axis.index for axis in own])
            copy = n.Elementwise(
                own, element, ops.substitute(load, renamed), position=node.position
            )
            yield n.Branch(needed, (copy,), position=node.position)
            saved[load] = Load(array, [axis.index for axis in axes])
    yield updated(node, value=ops.replace_parts(node.value, saved))

"""Reductions down columns: a thread for each column, so that a warp reads along a row.

Where the columns are too few to fill the device, the rows are dealt out to several threads for
each, and a second kernel combines their totals in a fixed order.
"""

from collections.abc import Iterator

from docc.passes.base import Context, with_body
from docc.passes.expand.to_maps import in_memory_order, nest
from docc.passes.loops import duplicate
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import effects
from docc.sdfg.expr import FALSE, TRUE, Expr, Load, Var, product
from docc.sdfg.traverse import map_bodies, rewrite_nodes, substitute

_THREADS_WANTED = 1 << 17
_FEWEST_ROWS_EACH = 32


def reduce_columns(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def visit(body: n.Body, indices: frozenset[Var]) -> Iterator[n.Node]:
        for node in body:
            if isinstance(node, n.Reduce) and node.reduced:
                order = in_memory_order([*node.axes, *node.reduced], node)
                if order[-1] in node.axes:
                    # One that follows a loop's index may end up inside that loop's kernel.
                    may_split = indices.isdisjoint(effects(node).reads)
                    yield from _Columns(node, order, context).expanded(may_split)
                    continue
            inner = indices | {node.index} if isinstance(node, n.Loop) else indices
            yield map_bodies(node, lambda part, inner=inner: visit(part, inner))  # type: ignore[misc]

    return sdfg if context.in_helper else with_body(sdfg, visit(sdfg.body, frozenset()))


def reduce_innermost(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    """For a device without atomics: the kept axes go outside all reduced ones, so that each
    result has one owner."""

    def rule(node: n.Node) -> n.Body | None:
        if not isinstance(node, n.Reduce):
            return None
        order = in_memory_order([*node.axes, *node.reduced], node)
        if set(order[: len(node.axes)]) == set(node.axes):
            return None
        return _Columns(node, order, context).expanded(may_split=False)

    return sdfg if context.in_helper else with_body(sdfg, rewrite_nodes(sdfg.body, rule))


class _Columns:
    def __init__(self, node: n.Reduce, order: list[n.Axis], context: Context) -> None:
        self.node, self.context, self.names, self.at = node, context, context.names, node.position
        self.kept = [axis for axis in order if axis in node.axes]
        self.reduced = [axis for axis in order if axis in node.reduced]
        self.type = node.initial.type
        self.in_order = not context.may_reorder and self.type.kind in "fc"
        self.total = self.names.variable("total", self.type)

    def expanded(self, may_split: bool) -> n.Body:
        node, rows = self.node, self.reduced[0].extent
        steps = self.folded(self.reduced, node.value, node.where, node.initial, node.target)
        whole = nest(self.kept, steps, node)
        columns = ops.maximum(product(axis.extent for axis in self.kept), 1)
        wanted = ops.minimum(
            ops.floor_divide(_THREADS_WANTED, columns), ops.floor_divide(rows, _FEWEST_ROWS_EACH)
        )
        if self.in_order or not may_split or ops.less(1, wanted) is FALSE:
            return whole
        self.context.did(node, "several threads share a column where the columns are few")
        parts = self.names.index("parts")
        return (
            n.Assign(parts, wanted, position=self.at),
            n.Branch(ops.less(1, parts), self.in_parts(parts), whole, position=self.at),
        )

    def folded(
        self, axes: list[n.Axis], value: Expr, where: Expr, initial: Expr, target: Var | Load
    ) -> n.Body:
        total, combine, at = self.total, self.node.combine, self.at
        step: n.Node = n.Assign(total, value, combine, position=at)
        if self.in_order:
            step = n.Assign(total, ops.apply(combine, [total, value], self.type), position=at)
        step = step if where is TRUE else n.Branch(where, (step,), position=at)
        return (
            n.Assign(total, initial, position=at),
            *nest(axes, (step,), self.node, self.in_order, (n.Reduction(total, combine),)),
            n.Assign(target, ops.cast(total, target.type), position=at),
        )

    def in_parts(self, parts: Var) -> n.Body:
        node, names, (rows, *others) = self.node, self.names, self.reduced
        part = n.Axis(names.index("part"), parts)
        axes = [part, *self.kept]
        partials = names.array("partials", self.type.strong, range(len(axes)))
        partial = Load(partials, [axis.index for axis in axes])
        count = ops.ceil_divide(rows.extent - part.index, ops.maximum(parts, 1))
        turn = n.Axis(names.index(), count)
        identity = ops.identity_of(node.combine, self.type)
        first = substitute(
            self.folded([turn, *others], node.value, node.where, identity, partial),
            {rows.index: part.index + turn.index * parts},
        )
        second = self.folded([part], ops.cast(partial, self.type), TRUE, node.initial, node.target)
        return (
            n.Allocate(partials, tuple(axis.extent for axis in axes), position=self.at),
            *duplicate(nest(axes, first, node), [self.total], names),
            *duplicate(nest(self.kept, second, node), [self.total], names),
        )

"""Lets the sizes at run time choose between one kernel for a map and kernels for its iterations.

A few long rows would leave most of the device idle with a block each. Many small matrix products
would be a launch each.
"""

from collections.abc import Iterator

from docc.passes.base import Context, with_body
from docc.passes.expand.to_maps import nest
from docc.passes.loops import duplicate
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import effects, indices_within
from docc.sdfg.expr import FALSE, TRUE, Expr, Load, const, product
from docc.sdfg.traverse import map_bodies, rewrite_nodes, walk
from docc.sdfg.types import FLOAT
from docc.targets.device.nests import grid_and_body
from docc.targets.gpu.kernels import is_coalesced
from docc.targets.gpu.limits import obstacle
from docc.targets.gpu.teams import Teamwork

#: The multiplications from which a matrix product pays for a launch of its own.
_LARGE_PRODUCT = float(1 << 21)
#: The elements that one block goes through in the time of a launch and a wait.
_ROW_PER_LAUNCH = float(1 << 15)


def version_by_size(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def visit(body: n.Body) -> Iterator[n.Node]:
        for node in body:
            if not isinstance(node, n.Map):
                yield node if isinstance(node, n.Loop) and node.cold else map_bodies(node, visit)
            elif any(isinstance(inner, n.MatMul) for inner in walk(node.body)):
                yield _by_product_size(node, context) or map_bodies(node, visit)
            else:
                yield _by_row_length(node, context) or node

    return sdfg if context.in_helper else with_body(sdfg, visit(sdfg.body))


def _is_known_before(loop: n.Map, size: Expr) -> bool:
    indices = indices_within((loop,))
    return not size.loads and (effects(loop).changes | indices).isdisjoint(size.variables)


def _real_product(factors: list[Expr]) -> Expr:
    total = ops.cast(factors[0], FLOAT)
    for factor in factors[1:]:
        total = ops.apply("multiply", [total, ops.cast(factor, FLOAT)], FLOAT)
    return total


def _in_order(loop: n.Map, depth: int, context: Context) -> n.Body:
    """A copy of a nest, whose first maps are loops on the host."""

    def demoted(level: n.Node, left: int) -> n.Node:
        if not left or not isinstance(level, n.Map):
            return level
        body = (*level.body[:-1], demoted(level.body[-1], left - 1))
        return n.Loop(level.index, level.start, level.stop, body, position=level.position)

    return duplicate((demoted(loop, depth),), context.scopes.private[loop], context.names)


def _by_product_size(loop: n.Map, context: Context) -> n.Node | None:
    products = [node for node in walk(loop.body) if isinstance(node, n.MatMul)]
    sizes = [_real_product([a.extent for a in (*p.target.axes, p.left.axes[1])]) for p in products]
    if not all(_is_known_before(loop, size) for size in sizes):
        return None
    [plain] = rewrite_nodes((loop,), lambda x: _as_maps(x, context) if x in products else None)
    assert isinstance(plain, n.Map)
    private = context.scopes.private[loop] | (effects(plain).writes - effects(loop).writes)
    if obstacle(plain, private):
        return None
    large = ops.any_of(ops.less_equal(const(_LARGE_PRODUCT), size) for size in sizes)
    return n.Branch(large, _in_order(loop, 1, context), (plain,), position=loop.position)


def _as_maps(node: n.Node, context: Context) -> n.Body:
    assert isinstance(node, n.MatMul)
    names, at, type = context.names, node.position, node.scale.type
    i, j, k = (n.Axis(names.index(), a.extent) for a in (*node.target.axes, node.left.axes[1]))

    def element(view: n.View, *axes: n.Axis) -> Load:
        values = {old.index: new.index for old, new in zip(view.axes, axes, strict=True)}
        return Load(view.element.array, [ops.substitute(s, values) for s in view.element.args])

    total = names.variable("total", type)
    term = ops.apply("multiply", [element(node.left, i, k), element(node.right, k, j)], type)
    step = n.Assign(total, term, "add", position=at)
    is_scaled = node.scale is not ops.number(1, type)
    value = ops.apply("multiply", [node.scale, total], type) if is_scaled else total
    steps = (
        n.Assign(total, ops.number(0, type), position=at),
        n.Loop(k.index, const(0), k.extent, (step,), position=at),
        n.Assign(element(node.target, i, j), value, "add" * node.accumulate, position=at),
    )
    return nest([i, j], steps, node)


def _by_row_length(loop: n.Map, context: Context) -> n.Node | None:
    if obstacle(loop, context.scopes.private[loop]):
        return None
    levels, body = grid_and_body(loop, context)
    spread = list(Teamwork(loop, context).spread_loops(body))
    if is_coalesced(levels[-1].index, spread, effects(loop).rebinds):
        return None  # These are columns.
    rows = [row.stop - row.start for row in spread if row in body and isinstance(row, n.Map)]
    rows = [row for row in dict.fromkeys(rows) if _is_known_before(loop, row)]
    if not rows or any(row.range[1] < _ROW_PER_LAUNCH for row in rows):
        return None
    needed = _real_product([product(x.stop - x.start for x in levels), const(_ROW_PER_LAUNCH)])
    few = ops.all_of(ops.less(needed, ops.cast(row, FLOAT)) for row in rows)
    if few is FALSE or few is TRUE:
        return None
    return n.Branch(few, _in_order(loop, len(levels), context), (loop,), position=loop.position)

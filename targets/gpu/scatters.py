"""Stores to places that the data chooses, as in `x[indices] = values`.

Where places repeat, the last store must win. Each iteration first bids for its place with its
number, and then stores only if its bid was the highest.
"""

from collections.abc import Iterator

from docc.passes.base import Context, with_body
from docc.passes.loops import duplicate, perfect_nest
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import effects
from docc.sdfg.expr import ONE, TRUE, ZERO, Expr, Load
from docc.sdfg.traverse import map_bodies, walk
from docc.sdfg.types import INT64
from docc.targets.gpu.limits import statement_obstacle


def order_scatters(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def visit(body: n.Body) -> Iterator[n.Node]:
        for node in body:
            if isinstance(node, n.Map) or (isinstance(node, n.Loop) and node.cold):
                yield node
            else:
                maps = _as_maps(node, context) if isinstance(node, n.Loop) else None
                yield from maps or [map_bodies(node, visit)]

    return sdfg if context.in_helper else with_body(sdfg, visit(sdfg.body))


def _as_maps(loop: n.Loop, context: Context) -> n.Body | None:
    nest, done, aliasing = perfect_nest(loop), effects(loop), context.aliasing
    if not nest[-1].body:
        return None
    *scalars, store = nest[-1].body
    where: Expr = TRUE
    if isinstance(store, n.Branch) and len(store.then) == 1 and not store.otherwise:
        where, [store] = store.condition, store.then
    if not isinstance(store, n.Assign) or not isinstance(target := store.target, Load):
        return None
    array, private = target.array, context.scopes.private[loop]
    indices = {level.index for level in nest}
    chosen_by_data = len(target.loads) > 1 or not private.isdisjoint(target.variables)
    suits = (
        chosen_by_data
        and not store.combine
        and all(isinstance(node, n.Assign) and node.target in private for node in scalars)
        and not any(statement_obstacle(node) for node in walk(loop.body))
        and all(level.step is ONE for level in nest)
        and all(indices.isdisjoint(x.start.variables | x.stop.variables) for x in nest)
        and aliasing.overlapping([array]).isdisjoint(done.reads)
        and aliasing.has_distinct_elements(array)
        and array in context.extents
    )
    if not suits:
        return None

    at, names = loop.position, context.names

    def everywhere(step: n.Node, condition: Expr = TRUE, *reductions: n.Reduction) -> n.Body:
        condition = ops.all_of([where, condition])
        body: n.Body = (
            *scalars,
            step if condition is TRUE else n.Branch(condition, (step,), position=at),
        )
        for x in reversed(nest):
            body = (n.Map(x.index, x.start, x.stop, body, reductions=reductions, position=at),)
        return duplicate(body, private, names)

    context.did(loop, "scatters in parallel; where places repeat, the last store wins")
    if (indices | private).isdisjoint(store.value.variables):
        return everywhere(store)  # All store the same value.
    number: Expr = ZERO
    for level in nest:
        number = number * (level.stop - level.start) + (level.index - level.start)
    bids = names.array("last_store", INT64, array.order)
    bid, own = Load(bids, target.args), ops.cast(number, INT64)
    return (
        n.Allocate(bids, context.extents[array], zeroed=True, position=at),
        *everywhere(n.Assign(bid, own, "maximum", position=at), TRUE, n.Reduction(bids, "maximum")),
        *everywhere(store, ops.equal(bid, own)),
    )

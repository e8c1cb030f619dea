"""Cuts a copy or a fill down to its borders, where its interior is overwritten unread."""

from collections.abc import Iterator, Sequence

from docc.analysis.facts import Facts
from docc.passes.base import Context, rewrite_with_facts, with_body
from docc.passes.expand.to_maps import nest
from docc.passes.loops import duplicate
from docc.passes.schedule.boxes import Box, borders_left, plain_store
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.expr import Load
from docc.sdfg.names import Namer
from docc.sdfg.traverse import updated


def trim_overwritten(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def visit(body: n.Body, facts: Facts) -> Iterator[n.Node]:
        for place, node in enumerate(body):
            zeroed = isinstance(node, n.Allocate) and node.zeroed
            store = (
                zero_fill(node, context.names) if isinstance(node, n.Allocate) and zeroed else node
            )
            box = plain_store(store, context.aliasing)
            widths = box and borders_left(box, body[place + 1 :], context.aliasing)
            if not box or not widths:
                yield node
                continue
            context.did(
                node, f"stores only the part of {box.element.array} that is not overwritten"
            )
            yield from [updated(node, zeroed=False)] if zeroed else []
            yield from only_borders(box, widths, facts, context.names)

    return with_body(sdfg, rewrite_with_facts(sdfg.body, context.facts, visit))


def zero_fill(allocation: n.Allocate, names: Namer) -> n.Node:
    array = allocation.array
    axes = [n.Axis(names.index(), extent) for extent in allocation.shape]
    element = Load(array, [axis.index for axis in axes])
    store = n.Assign(element, ops.number(0, array.type), position=allocation.position)
    return nest([axes[axis] for axis in array.order], (store,), allocation)[0]


def only_borders(box: Box, widths: Sequence[tuple[int, int]], facts: Facts, names: Namer) -> n.Body:
    body: n.Body = ()
    for depth in reversed(range(len(box.loops))):
        loop, (before, after) = box.loops[depth], widths[depth]
        low = updated(loop, stop=facts.simplify(ops.minimum(loop.start + before, loop.stop)))
        high = updated(loop, start=facts.simplify(ops.maximum(loop.stop - after, loop.start)))
        slabs = [slab for slab, width in ((low, before), (high, after)) if width]
        body = (
            *(duplicate((slab,), (), names)[0] for slab in slabs),
            *([updated(loop, body=body)] if body else []),
        )
    return body

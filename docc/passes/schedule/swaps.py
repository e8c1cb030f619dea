"""Turns the copy of a whole grid in each step of a loop into a swap of two buffers.

After `old = u.copy()` or `u[:] = new` both arrays hold the same. If the source's interior is then
overwritten, the two may as well change buffers, and copy only the borders back.
"""

from collections.abc import Iterator, Sequence

from docc.analysis.aliasing import escaping_in, is_dense
from docc.analysis.facts import Facts
from docc.passes.base import Context, map_bodies_with_facts, with_body
from docc.passes.loops import duplicate, rebuild_nest
from docc.passes.schedule.boxes import Box, borders_left, plain_store
from docc.passes.schedule.trim import only_borders
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import Name, body_effects, effects, names_in
from docc.sdfg.expr import FALSE, TRUE, ZERO, Load, Var
from docc.sdfg.traverse import rename_arrays, updated, walk
from docc.sdfg.types import PY_BOOL, Array


def swap_buffers(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def visit(body: n.Body, facts: Facts) -> Iterator[n.Node]:
        for place, node in enumerate(body):
            changed = node if isinstance(node, n.Map) else map_bodies_with_facts(node, facts, visit)
            swapping = changed is node and _Swapping(body, place, facts, context).result()
            yield from swapping or [changed]

    return with_body(sdfg, visit(sdfg.body, context.facts))


def _repeated(node: n.Node) -> n.Loop | n.While | None:
    """The loop that a node is, or that it holds to give it a way out."""
    inner = node.body[-1] if isinstance(node, n.Block) and node.body else node
    is_loop = isinstance(inner, n.Loop) and not isinstance(inner, n.Map) and not inner.cold
    if (is_loop or isinstance(inner, n.While)) and not effects(node).exits:
        assert isinstance(inner, n.Loop | n.While)
        return inner
    return None


class _Swapping:
    def __init__(self, body: n.Body, place: int, facts: Facts, context: Context) -> None:
        self.body, self.place, self.facts, self.context = body, place, facts, context
        self.node = body[place]

    def result(self) -> n.Body | None:
        loop = _repeated(self.node)
        if loop is None or any(isinstance(x, n.Return) for x in walk((self.node,))):
            return None
        for place, node in enumerate(loop.body):
            copy = plain_store(node, self.context.aliasing)
            if copy and (source := self.source_of(copy)):
                back = n.Assign(
                    Load(source, copy.element.args), copy.element, position=node.position
                )
                backwards = plain_store(rebuild_nest(copy.loops, (back,)), self.context.aliasing)
                later = loop.body[place + 1 :]
                if not self.is_needed_later(source):  # It may be overwritten in the next step.
                    later = tuple(x for x in later + loop.body[:place] if not _only_leaves(x))
                widths = backwards and borders_left(backwards, later, self.context.aliasing)
                if backwards and widths:
                    return self.swapped(loop, place, copy, backwards, widths)
        return None

    def is_needed_later(self, array: Array) -> bool:
        local = array in {*self.context.scopes.local_arrays(self.body), *self.private()}
        return not local or array in body_effects(self.body[self.place + 1 :]).mentions

    def private(self) -> frozenset[Name]:
        return self.context.scopes.private[self.node]

    def source_of(self, copy: Box) -> Array | None:
        """What is copied, if it is all of an array that can change places with the target."""
        value, context, done = copy.store.value, self.context, effects(self.node)
        if not isinstance(value, Load) or value.args != copy.element.args:
            return None
        source, target = value.array, copy.element.array
        strided = [
            p.array
            for p in context.sdfg.parameters
            if isinstance(p, n.Parameter) and not is_dense(p)
        ]
        whole = {
            axis: (ZERO, extent) for axis, extent in enumerate(context.extents.get(source, ()))
        }
        for array in (source, target):
            if array in strided or context.aliasing.overlapping([array]) != {array}:
                return None
            if array in escaping_in(walk(self.body[: self.place + 1])):
                return None
        if updated(source, name=target.name) != target or source in done.rebinds:
            return None
        if copy.spans != whole or context.extents.get(target) != context.extents[source]:
            return None
        if any(not done.changes.isdisjoint(names_in(extent)) for extent in context.extents[source]):
            return None
        needed = [array for array in (source, target) if self.is_needed_later(array)]
        seen = done.interrupts and not context.aliasing.visible.isdisjoint(needed)
        return None if len(needed) > 1 or seen else source

    def swapped(
        self,
        loop: n.Loop | n.While,
        place: int,
        copy: Box,
        backwards: Box,
        widths: Sequence[tuple[int, int]],
    ) -> n.Body | None:
        names, at = self.context.names, copy.store.position
        source, target = backwards.element.array, copy.element.array
        allocations = [
            x for x in loop.body[:place] if isinstance(x, n.Allocate) and x.array == target
        ]
        if target in effects(self.node).rebinds:
            if not allocations or allocations[0].zeroed or target not in self.private():
                return None
        held = {array: updated(array, name=names.fresh(array.name)) for array in (source, target)}
        strides = ops.dense_strides(self.context.extents[source], source.order)

        def bind(pairs: dict[Array, Array]) -> n.Bind:
            origin = [ZERO] * source.rank
            bindings = (n.Binding(new, Load(old, origin), strides) for new, old in pairs.items())
            return n.Bind(tuple(bindings), position=at)

        # Copies, and not a negation, so that an even number of steps is seen to change nothing.
        swapped, unswapped, was = (
            names.variable(x, PY_BOOL) for x in ("swapped", "unswapped", "was")
        )
        swap = (
            bind({held[source]: held[target], held[target]: held[source]}),
            *(
                n.Assign(*pair, position=at)
                for pair in ((was, swapped), (swapped, unswapped), (unswapped, was))
            ),
            *only_borders(backwards, widths, self.facts, names),
        )
        steps = (
            *(x for x in loop.body[:place] if x not in allocations),
            *swap,
            *loop.body[place + 1 :],
        )
        changed: n.Node = updated(loop, body=steps)
        if isinstance(self.node, n.Block):
            changed = updated(self.node, body=(*self.node.body[:-1], changed))
        restore: n.Body = ()
        for array in filter(self.is_needed_later, held):
            element = Load(array, copy.element.args)
            store = n.Assign(element, Load(held[array], element.args), position=at)
            home = duplicate((rebuild_nest(copy.loops, (store,)),), (), names)
            restore = (n.Branch(swapped, home, position=at),)
        self.context.did(copy.store, f"{source} and {target} swap their buffers in place of a copy")
        return (
            *allocations,
            bind({new: old for old, new in held.items()}),
            n.Assign(swapped, FALSE, position=at),
            n.Assign(unswapped, TRUE, position=at),
            *rename_arrays((changed,), held),
            *restore,
        )


def _only_leaves(node: n.Node) -> bool:
    done = effects(node)
    return bool(done.exits) and not done.changes and all(isinstance(x, Var) for x in done.reads)

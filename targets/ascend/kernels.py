"""Makes the outermost maps kernels, and chooses which of their maps become vector instructions.

A choice is tried by printing it, so the printer alone knows what the device can do.
"""

import itertools
from collections.abc import Iterator
from functools import cached_property, partial

from docc.analysis.extents import in_bounds
from docc.analysis.facts import Facts
from docc.analysis.scopes import Scopes, definition_counts
from docc.passes.base import Context, facts_inside, map_bodies_with_facts, with_body
from docc.passes.loops import rebuild_nest
from docc.passes.simplify.share import always_evaluated
from docc.sdfg import StructuredSDFG
from docc.sdfg import nodes as n
from docc.sdfg.device import Launch
from docc.sdfg.effects import Name, body_effects, effects, inputs
from docc.sdfg.expr import ONE, ZERO, Load, Var
from docc.sdfg.traverse import bodies, map_bodies, rewrite_nodes, substitute, updated, walk
from docc.sdfg.types import INT
from docc.targets.ascend import toolchain
from docc.targets.ascend.kernel_printer import Kernel
from docc.targets.ascend.printer import AscendUnit, unit_for
from docc.targets.ascend.rows import with_resident_rows
from docc.targets.ascend.sums import with_short_sums
from docc.targets.ascend.values import UnsupportedError
from docc.targets.device.footprints import lasting_extents
from docc.targets.device.host_work import report_host_work
from docc.targets.device.nests import grid_and_body, is_short, left_behind, too_small
from docc.targets.device.transfers import has_launch


def form_kernels(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    if context.in_helper:
        return sdfg
    offloader, reasons = Offloader(context), dict[Var, str]()

    def offloaded(loop: n.Map, facts: Facts, around: tuple[n.Node, ...]) -> n.Node | None:
        try:
            launch = offloader.launch(loop, facts)
            if reason := too_small(loop, around):
                raise UnsupportedError(reason)
        except UnsupportedError as error:
            reasons[loop.index] = error.advice(context.options)
            context.declined(loop, f"the map is not a kernel: {reasons[loop.index]}")
            return None
        context.did(loop, "is a kernel of vector instructions")
        return with_resident_rows(launch, offloader.unit, context)

    def visit(body: n.Body, facts: Facts, around: tuple[n.Node, ...] = ()) -> Iterator[n.Node]:
        for node in body:
            if isinstance(node, Launch) or (isinstance(node, n.Loop) and node.cold):
                yield node
            elif isinstance(node, n.Map) and (launch := offloaded(node, facts, around)):
                yield launch
            elif isinstance(node, n.Map) and not any(map(has_launch, node.body)):
                yield node  # Its rows would each be a launch, and travel to and fro.
            else:
                inner = (*around, node) if isinstance(node, n.Loop | n.While) else around
                yield map_bodies_with_facts(node, facts, partial(visit, around=inner))

    body = tuple(visit(sdfg.body, context.facts))
    report_host_work(body, reasons, context, blames_maps=True)
    if not any(map(has_launch, body)):
        body = tuple(offloader.lone_elements(body))
    return with_body(sdfg, body)


def has_product(loop: n.Map) -> bool:
    return any(isinstance(node, n.MatMul) for node in walk(loop.body))


class Offloader:
    def __init__(self, context: Context) -> None:
        self.context, self.extents = context, lasting_extents(context.sdfg)

    @cached_property
    def unit(self) -> AscendUnit:
        family = toolchain.platform(self.context.options).family
        return unit_for(family)(self.context.sdfg, "trial", False)

    def launch(self, loop: n.Map, facts: Facts) -> Launch:
        """Raises UnsupportedError, with the reason that the most natural choice fails for."""
        self.check(loop, facts)
        strided, errors = [], []
        for choice in self.choices(loop):
            try:
                if not Kernel(self.unit, choice).memory.is_strided:
                    return choice
                strided.append(choice)
            except UnsupportedError as error:
                errors.append(error)
        if not strided:
            raise errors[0]
        return strided[0]

    def check(self, loop: n.Map, facts: Facts) -> None:
        if effects(loop).may_leave:
            raise UnsupportedError("it may raise or call NumPy")
        if has_product(loop):
            raise UnsupportedError("it has a matrix product, which is a kernel of its own")
        if reason := left_behind(loop, self.context.scopes.private[loop]):
            raise UnsupportedError(reason)
        self.check_loads((loop,), facts)

    def check_loads(self, body: n.Body, facts: Facts) -> None:
        """A vector instruction computes both arms of a choice."""
        for node in body:
            for expr in inputs(node):
                certain = always_evaluated(expr)
                for load in expr.loads:
                    if load not in certain and not in_bounds(load, self.extents, facts):
                        raise UnsupportedError(f"it reads {load.array} only under a condition")
            for inner, known in zip(bodies(node), facts_inside(node, facts), strict=True):
                self.check_loads(inner, known)

    def choices(self, loop: n.Map) -> Iterator[Launch]:
        nest, body = grid_and_body(loop, self.context)
        private = self.context.scopes.private[loop]
        body = _inlined(rewrite_nodes(body, _for_device), private)
        body = with_short_sums(body, private, self.context.names)
        totals = tuple(r for r in loop.reductions if isinstance(r.target, Var))
        grid = [updated(x, poll=None, reductions=totals) for x in nest if _sums_to_scalars(x)]
        if in_order := [level for level in nest if not _sums_to_scalars(level)]:
            _check_interchange(in_order, grid, body)
            body = (rebuild_nest(list(map(_serial, in_order)), body),)

        def launch(levels: list[n.Map], inside: n.Body) -> Launch:
            return Launch((rebuild_nest(levels, inside),), len(levels), position=loop.position)

        by_points = _with_sweeps(body)
        sweeps = [node for node in walk(by_points) if isinstance(node, n.Map)]
        if not all(map(is_short, sweeps)):
            yield launch(grid, by_points)
        for level in reversed(grid):
            others = [other for other in grid if other is not level]
            yield launch([*others, updated(level, simd=True)], _all_serial(body))
        if sweeps and all(map(is_short, sweeps)):
            yield launch(grid, by_points)

    def lone_elements(self, body: n.Body) -> Iterator[n.Node]:
        """Operations on arrays of one element have no map left, but use the device all the same."""

        def launch(nodes: n.Body) -> Launch:
            at = nodes[0].position
            once = n.Map(self.context.names.index(), ZERO, ONE, nodes, position=at)
            return Launch((once,), 1, position=at)

        def is_store(node: n.Node) -> bool:
            if not isinstance(node, n.Assign) or not isinstance(node.target, Load):
                return False
            try:
                self.check_loads((node,), self.context.facts)
                Kernel(self.unit, launch((node,)))
            except UnsupportedError:
                return False
            return node.target.type.kind == "f"

        for stores, run in itertools.groupby(body, is_store):
            nodes = tuple(run)
            if stores:
                self.context.did(nodes[0], "is a kernel on one core")
            yield from [launch(nodes)] if stores else nodes


def _for_device(node: n.Node) -> list[n.Node] | None:
    if isinstance(node, n.Loop | n.While):
        return [updated(node, poll=None)]
    if isinstance(node, n.Allocate):
        return [updated(node, on_stack=False)]
    return [] if isinstance(node, n.Free) else None


def _inlined(body: n.Body, private: frozenset[Name]) -> n.Body:
    """Without the variables for index arithmetic and constants, so that strides can be seen."""
    while True:
        counts, changed = definition_counts(body), body_effects(body).changes
        declared = Scopes(body).declared_at
        for node in walk(body):
            if (
                isinstance(node, n.Assign)
                and isinstance(target := node.target, Var)
                and (target.type is INT or not node.value.variables)
                and target in private
                and counts[target] == 1
                and target in declared.get(node, ())
                and not (node.combine or node.value.loads)
                and changed.isdisjoint(node.value.variables)
            ):
                rest = rewrite_nodes(body, lambda other, gone=node: [] if other is gone else None)  # type: ignore[misc]
                body = substitute(rest, {target: node.value})
                break
        else:
            return body


def _sums_to_scalars(loop: n.Map) -> bool:
    return all(isinstance(reduction.target, Var) for reduction in loop.reductions)


def _check_interchange(in_order: list[n.Map], grid: list[n.Map], body: n.Body) -> None:
    """Maps that accumulate into an array go inside the others, if each point of those then has
    elements of its own."""
    targets = [r.target for level in in_order for r in level.reductions]
    arrays = {t.array if isinstance(t, Load) else t for t in targets if not isinstance(t, Var)}
    moving = body_effects(body).writes | {level.index for level in in_order}
    for node in walk(body):
        if isinstance(node, n.Assign) and isinstance(store := node.target, Load):
            own = grid and len(store.loads) == 1 and moving.isdisjoint(store.variables)
            if store.array in arrays and not own:
                raise UnsupportedError(f"its iterations accumulate into {store.array}")


def _serial(loop: n.Loop) -> n.Loop:
    return n.Loop(loop.index, loop.start, loop.stop, loop.body, position=loop.position)


def _all_serial(body: n.Body) -> n.Body:
    return rewrite_nodes(body, lambda node: [_serial(node)] if isinstance(node, n.Map) else None)


def _with_sweeps(body: n.Body) -> n.Body:
    """The innermost maps as sweeps, and the others as loops."""

    def change(node: n.Node) -> n.Node:
        node = map_bodies(node, _with_sweeps)
        if not isinstance(node, n.Map):
            return node
        is_innermost = not any(isinstance(inner, n.Map) for inner in walk(node.body))
        return (
            updated(node, simd=True) if is_innermost and _sums_to_scalars(node) else _serial(node)
        )

    return tuple(map(change, body))

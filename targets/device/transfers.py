"""Places the transfers between host and device by what each node reads and writes.

A transfer says what must be current where, and the runtime moves only what is stale, so it is
right whichever arrays turn out to share memory. Transfers leave the loops that use an array on
one side only: data stays on the device across a time loop.
"""

from collections.abc import Iterable, Iterator

from docc.analysis.accesses import Access, accesses
from docc.analysis.facts import Facts
from docc.errors import CompileError
from docc.passes.base import Context, map_bodies_with_facts, required, with_body
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.device import Launch, Transfer
from docc.sdfg.effects import axes_of, effects, inputs, views_of
from docc.sdfg.expr import FALSE, Expr
from docc.sdfg.traverse import bodies, map_bodies, updated, walk
from docc.sdfg.types import Array
from docc.targets.device.footprints import bounding_box, fills_box, lasting_extents, neighbourhoods

Touched = dict[Array, list[Access]]


@required
def place_transfers(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    for node in walk(sdfg.body):
        if isinstance(node, n.Call) and node.keeps:
            raise CompileError(
                "a device target cannot change an object, a dict or a list from outside",
                "Write into the arrays that it holds, or return the new values.",
                node.position,
            )
    if context.in_helper:  # The caller of a recursive helper brings its arguments.
        return sdfg
    return with_body(sdfg, _Placement(sdfg, context).body(sdfg.body, context.facts, frozenset()))


def has_launch(node: n.Node) -> bool:
    return any(isinstance(inner, Launch) for inner in walk((node,)))


def _by_array(body: n.Body) -> Touched:
    found: Touched = {}
    for access in accesses(body):
        found.setdefault(access.array, []).append(access)
    return found


def _on_side(body: n.Body, on_device: bool) -> Iterator[n.Node]:
    """A body with only the accesses that one side makes to elements. The conditions and bounds
    around a launch count for both."""
    for node in body:
        if isinstance(node, Launch):
            yield node if on_device else _evaluating(_launch_arguments(node), node)
        elif bodies(node):
            yield map_bodies(node, lambda part: _on_side(part, on_device))
        elif on_device:
            continue
        elif isinstance(node, n.Bind):
            used = (e for b in node.bindings for e in (*b.origin.args, *b.strides))
            yield _evaluating(used, node)
        else:
            yield node


def _evaluating(items: Iterable[n.Item], origin: n.Node) -> n.Node:
    """A stand-in for a node, with only some of its reads."""
    return n.Return(n.Pack("tuple", tuple(items)), position=origin.position)


def _launch_arguments(launch: Launch) -> Iterator[Expr]:
    """The elements that the host reads in order to launch."""
    header: n.Node = launch.body[0]
    evaluated = [launch.lanes, *launch.bin_counts]
    if isinstance(header, n.MatMul):
        evaluated += [header.scale, *(axis.extent for axis in axes_of(header))]
        evaluated += [subscript for view in views_of(header) for subscript in view.element.args]
    else:
        evaluated += inputs(header)
    return (load for expr in evaluated for load in expr.loads)


class _Placement:
    def __init__(self, sdfg: StructuredSDFG, context: Context) -> None:
        self.aliasing, self.extents = context.aliasing, lasting_extents(sdfg)
        launches = [effects(node) for node in walk(sdfg.body) if isinstance(node, Launch)]
        shared = [name for done in launches for name in done.mentions - done.rebinds]
        #: The buffers that may have a copy on the device. Any argument may come from there.
        self.mirrored = self.aliasing.roots([*shared, *sdfg.arrays])
        self.written = sorted(self.aliasing.written_parameters(sdfg.body), key=repr)

    def is_mirrored(self, array: Array) -> bool:
        return not self.mirrored.isdisjoint(self.aliasing.roots([array]))

    def touched(self, node: n.Node, on_device: bool) -> Touched:
        found = _by_array(tuple(_on_side((node,), on_device)))
        return {array: its for array, its in found.items() if self.is_mirrored(array)}

    def body(self, body: n.Body, facts: Facts, settled: frozenset[Array]) -> Iterator[n.Node]:
        """`settled` has the arrays that a transfer further out has seen to."""
        for node in body:
            if isinstance(node, n.Allocate) and node.array in self.mirrored:
                node = updated(node, on_stack=False)
            elif isinstance(node, n.Check) and node.condition is not FALSE:
                if self.touched(updated(node, condition=FALSE), False):  # for its message
                    failing = (updated(node, condition=FALSE),)
                    node = n.Branch(ops.negate(node.condition), failing, position=node.position)
            yield from self.node(node, facts, settled)

    def node(self, node: n.Node, facts: Facts, settled: frozenset[Array]) -> Iterator[n.Node]:
        if isinstance(node, n.Return):
            yield from self.returning(node, facts, settled)
        elif isinstance(node, Launch):
            header = _evaluating(_launch_arguments(node), node)
            yield from self.transfers(header, self.touched(header, False), False, facts, settled)
            yield from self.transfers(node, self.touched(node, True), True, facts, settled)
            yield node
        elif not bodies(node):
            yield from self.transfers(node, self.touched(node, False), False, facts, settled)
            yield node
        else:
            on_device = has_launch(node)
            hoisted = self.hoistable(node, on_device) if isinstance(node, n.Loop | n.While) else {}
            yield from self.transfers(node, hoisted, on_device, facts, settled)
            settled = settled.union(hoisted)
            header = map_bodies(node, lambda _: ())
            yield from self.transfers(header, self.touched(header, False), False, facts, settled)
            yield map_bodies_with_facts(node, facts, lambda b, f: self.body(b, f, settled))

    def hoistable(self, loop: n.Node, on_device: bool) -> Touched:
        rebound = effects(loop).rebinds
        found = {a: its for a, its in self.touched(loop, on_device).items() if a not in rebound}
        if not on_device:
            return found
        on_host = self.touched(loop, False)
        # An empty view may point into any buffer, and its transfer then moves that.
        if not self.aliasing.sources.keys().isdisjoint(on_host):
            return {}
        contested = self.aliasing.overlapping(on_host)
        # What a loop only writes may need no upload at all, which each launch knows best.
        return {
            array: its
            for array, its in found.items()
            if array not in contested and any(not a.writes or a.combine for a in its)
        }

    def transfers(
        self,
        node: n.Node,
        touched: Touched,
        to_device: bool,
        facts: Facts,
        settled: frozenset[Array],
    ) -> list[Transfer]:
        placed = []
        for array, its in touched.items():
            if array in settled:
                continue
            for group in neighbourhoods(its, node, facts):
                box = bounding_box(group, node, self.extents.get(array), facts) or ((), ())
                use = "updates" if any(access.writes for access in group) else "reads"
                if self.overwrites(array, its if to_device else group, node, to_device, facts):
                    use = "overwrites"
                placed.append(Transfer(array, to_device, use, *box, position=node.position))
        # Nothing that can fail comes between giving up the old values and writing the new.
        return sorted(placed, key=lambda transfer: transfer.use == "overwrites")

    def overwrites(
        self, array: Array, touched: list[Access], node: n.Node, to_device: bool, facts: Facts
    ) -> bool:
        aliases = self.aliasing.overlapping([array]) - {array}
        return (
            isinstance(node, Launch if to_device else n.Assign)
            and self.aliasing.has_distinct_elements(array)
            and aliases.isdisjoint(effects(node).mentions)
            and fills_box(touched, node)
            and bounding_box(touched, node, None, facts) is not None
        )

    def returning(self, node: n.Return, facts: Facts, settled: frozenset[Array]) -> n.Body:
        views = views_of(node)
        scalars = _evaluating(_evaluated(node.value), node)
        arrays = [view.element.array for view in views if self.is_mirrored(view.element.array)]
        return (
            *self.transfers(scalars, self.touched(scalars, False), False, facts, settled),
            *(
                Transfer(array, False, "returns", position=node.position)
                for array in dict.fromkeys([*arrays, *self.written])
            ),
            node,
        )


def _evaluated(item: n.Item) -> Iterator[n.Item]:
    """The parts of a result for which the host reads memory. It only describes a view."""
    if isinstance(item, n.Pack):
        for member in item.items:
            yield from _evaluated(member)
    elif isinstance(item, n.View):
        yield from (*item.element.args, *(axis.extent for axis in item.axes), item.writeable)
    else:
        yield item

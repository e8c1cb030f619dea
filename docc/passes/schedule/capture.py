"""With `capture_args`, hands what each region reads and writes to `docc.runtime.capture`."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from docc import literals
from docc.analysis.regions import Region, find_regions
from docc.analysis.shapes import ReadableArrays, Shapes
from docc.errors import Position
from docc.host_plans import Expected, Plan
from docc.passes.base import Context, required, with_body
from docc.runtime import capture
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import Name, body_effects, own_effects
from docc.sdfg.expr import FALSE, ZERO, Const, Load, Var
from docc.sdfg.traverse import bodies, never_continues, rewrite_nodes, updated, walk
from docc.sdfg.types import HANDLE, INT, Array

#: How many times in one call a region inside a loop is captured.
MAX_VISITS = 8
_BEGIN = Plan(literals.qualified_name(capture.begin), [], [[Expected(INT.name)]]).text()
_RECORD = Plan(literals.qualified_name(capture.record), [], [[]]).text()


@required
def capture_regions(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    """It runs after the schedule, so that it changes no decision of the optimiser, and before
    buffers and transfers are placed, which then serve its host calls like any others."""
    if not context.options.capture_args or context.in_helper:
        return sdfg
    if any(isinstance(node, n.Call) and node.function == _BEGIN for node in walk(sdfg.body)):
        return sdfg
    return with_body(sdfg, rewrite_nodes(_Capturer(sdfg, context).body(), _zeroed))


def _zeroed(node: n.Node) -> n.Body | None:
    """Elements that are not written yet must not differ from run to run."""
    return (updated(node, zeroed=True),) if isinstance(node, n.Allocate) else None


def _initialises(node: n.Node) -> bool:
    """The start of a sum stays behind when its loop is fused into a later region."""
    match node:
        case n.Assign(target=Var(), value=Const(), combine=""):
            return True
    return False


def _mentions(body: n.Body) -> Counter[Name]:
    return Counter(name for node in walk(body) for name in own_effects(node).mentions)


def _text(data: Any) -> n.Literal:
    return n.Literal(json.dumps(json.dumps(data)))


class _Capturer:
    def __init__(self, sdfg: StructuredSDFG, context: Context) -> None:
        self.sdfg, self.context = sdfg, context
        self.readable = ReadableArrays(sdfg, context.aliasing)
        self.mentions = _mentions(sdfg.body)
        self.call = context.names.variable("capture", INT)
        self.counters: list[Var] = []
        #: The scalars that have a value by now.
        self.assigned: set[Name] = {p for p in sdfg.parameters if isinstance(p, Var)}

    def body(self) -> n.Body:
        sdfg, options, shapes = self.sdfg, self.context.options, self.readable.on_entry
        run = {"function": sdfg.name, "file": sdfg.position.file, "line": sdfg.position.line}
        run.update(target=options.target, math=options.math)
        read = self.context.aliasing.roots(reads := body_effects(sdfg.body).reads) | reads
        begin = n.Call(_BEGIN, (_text(run),), (self.call,), position=sdfg.position)
        given = self.record("call", [sdfg.position], self.known(read, shapes), shapes)
        body = tuple(self.regions(find_regions(sdfg.body), shapes, []))
        counters = [n.Assign(counter, ZERO, position=sdfg.position) for counter in self.counters]
        return (begin, given, *counters, *rewrite_nodes(body, self.returning))

    def returning(self, node: n.Node) -> n.Body | None:
        if not isinstance(node, n.Return):
            return None
        written = self.context.aliasing.written_parameters(self.sdfg.body)
        shapes = self.readable.on_entry
        last = self.record("return", [node.position], self.known(written, shapes), shapes)
        return updated(last, arguments=(*last.arguments, node.value)), node

    def regions(
        self, regions: Sequence[Region], shapes: Shapes, loops: list[int]
    ) -> Iterator[n.Node]:
        """`loops` has the lines of the loops around them."""
        for region in regions:
            place: dict[str, Any] = {"region": region.number, "loops": loops}
            inputs = self.known(body_effects(region.nodes).reads, shapes)
            enter = self.record("enter", region.lines, inputs, shapes, **place)
            nodes = []
            for node in region.nodes:
                nodes.append(self.with_inner(region, node, shapes, loops))
                shapes = self.readable.after(node, shapes)
                self.assigned |= {v for v in body_effects([node]).writes if isinstance(v, Var)}
            outputs = self.last_writers(region)
            written_at = [outputs[name].line for name in self.known(outputs, shapes)]
            leave = self.record(
                "leave", region.lines, self.known(outputs, shapes), shapes, written_at, **place
            )
            ending = [nodes.pop()] if never_continues(nodes[-1]) and not bodies(nodes[-1]) else []
            before, after = self.limited(enter, leave) if loops else ([enter], [leave])
            yield from (*before, *nodes, *after, *ending)

    def with_inner(self, region: Region, node: n.Node, shapes: Shapes, loops: list[int]) -> n.Node:
        if node in region.inner and isinstance(node, n.Loop | n.While):
            shapes, loops = self.readable.after(node, shapes), [*loops, node.position.line]
        index = {node.index} if isinstance(node, n.Loop) else set()
        self.assigned |= index
        changed = region.with_inner(node, lambda inner: self.regions(inner, shapes, loops))
        self.assigned -= index
        return changed

    def limited(self, enter: n.Node, leave: n.Node) -> tuple[list[n.Node], list[n.Node]]:
        """Later passes of a loop then cost no host call."""
        visits, at = self.context.names.variable("visits", INT), enter.position
        self.counters.append(visits)
        wanted = ops.less_equal(visits, MAX_VISITS)
        counting = n.Assign(visits, visits + 1, position=at)
        first, last = (n.Branch(wanted, (node,), position=at) for node in (enter, leave))
        return [counting, first], [last]

    def last_writers(self, region: Region) -> dict[Name, Position]:
        """What a region changes for later code, and the last line to change each. That line
        identifies the value in another schedule, which has other regions."""
        aliasing, inside = self.context.aliasing, _mentions(region.nodes)
        found: dict[Name, Position] = {}
        for node in walk(region.nodes):
            if _initialises(node):
                continue
            own = own_effects(node)
            written, near = aliasing.roots(own.writes), aliasing.overlapping(own.writes)
            names = {*own.writes, *(x for x in near if written & aliasing.roots([x]))}
            names.update(() if isinstance(node, n.Allocate | n.Free) else own.rebinds)
            found.update(dict.fromkeys(names, node.position))
        return {
            name: position
            for name, position in found.items()
            if self.mentions[name] > inside[name] or name in self.readable.on_entry
        }

    def known(self, names: Iterable[Name], shapes: Shapes) -> list[Name]:
        kept = (x for x in names if (x in shapes or x in self.assigned) and x.type is not HANDLE)
        return sorted(kept, key=lambda name: name.name)

    def record(
        self,
        event: str,
        lines: Sequence[Position],
        names: Sequence[Name],
        shapes: Shapes,
        written_at: Sequence[int] = (),
        **place: Any,
    ) -> n.Call:
        values: list[dict[str, Any]] = [{"name": name.name} for name in names]
        for value, line in zip(values, written_at, strict=False):
            value["written_at"] = line
        site = {"event": event, **place, "lines": [at[:2] for at in lines], "values": values}
        items = [self.view(name, shapes) if isinstance(name, Array) else name for name in names]
        position = lines[0] if lines else self.sdfg.position
        return n.Call(_RECORD, (self.call, _text(site), *items), (), position=position)

    def view(self, array: Array, shapes: Shapes) -> n.View:
        axes = tuple(n.Axis(self.context.names.index(), extent) for extent in shapes[array])
        return n.View(axes, Load(array, [axis.index for axis in axes]), FALSE)

"""Adds the probes of a profile to a finished SDFG, where they change no decision of a target."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from docc import literals
from docc.analysis.aliasing import Aliasing
from docc.analysis.region_flow import RegionFlow
from docc.analysis.regions import Region, does_work, find_regions, is_capture, source_lines
from docc.analysis.shapes import ReadableArrays, Shapes
from docc.analysis.tally import tally
from docc.errors import Position
from docc.host_plans import Plan
from docc.options import Options
from docc.runtime import profiling
from docc.sdfg import StructuredSDFG
from docc.sdfg import nodes as n
from docc.sdfg.depth import deep_recursion
from docc.sdfg.device import Launch
from docc.sdfg.effects import Name
from docc.sdfg.expr import const, product
from docc.sdfg.names import Namer
from docc.sdfg.probes import Held, Probe, Profile, Timed
from docc.sdfg.text import show
from docc.sdfg.traverse import bodies, map_bodies, rewrite_nodes, updated, walk
from docc.sdfg.types import Array

_RECORD = Plan(literals.qualified_name(profiling.record), [], [[]]).text()


@deep_recursion()
def with_probes(
    sdfg: StructuredSDFG, options: Options, platform: str, simulated: bool
) -> StructuredSDFG:
    """`platform` is empty on the host."""
    placer = _Placer(sdfg)
    body = tuple(placer.regions(find_regions(sdfg.body), placer.readable.on_entry, 0, 1, False))
    description = {
        "function": sdfg.name,
        "target": options.target,
        "platform": platform,
        "simulated": simulated,
        "swimlane": options.enable_swimlane,
        "dep_gen": options.enable_dep_gen,
        "scope_stats": options.enable_scope_stats,
        "pmu": options.enable_pmu,
        "regions": placer.described,
        "data": [_describe(name, sdfg) for name in placer.data],
        "edges": placer.edges,
    }
    start = Profile(
        _RECORD,
        json.dumps(json.dumps(description)),
        len(placer.described),
        options.enable_swimlane,
        options.enable_scope_stats,
        options.enable_pmu and not simulated,  # The host would count the simulator's own work.
    )
    if not options.enable_scope_stats:
        return updated(sdfg, body=(start, *body))
    procedures = (updated(p, body=rewrite_nodes(p.body, _with_sizes)) for p in sdfg.procedures)
    body = rewrite_nodes(body, _with_sizes)
    return updated(sdfg, body=(start, *body), procedures=tuple(procedures))


def _with_sizes(node: n.Node) -> n.Body | None:
    if not isinstance(node, n.Call) or node.returns_views or node.is_procedure:
        return None
    made = [result for result in node.results if isinstance(result, n.Parameter)]
    return node, *(Held(x.array, product(x.shape) * x.array.type.size) for x in made)


def _describe(name: Name, sdfg: StructuredSDFG) -> dict[str, Any]:
    results = (r for node in walk(sdfg.body) if isinstance(node, n.Call) for r in node.results)
    makers = (*sdfg.parameters, *walk(sdfg.body), *results)
    shapes = (
        x.shape for x in makers if isinstance(x, n.Parameter | n.Allocate) and x.array == name
    )
    return {
        "name": name.name,
        "dtype": name.type.name,
        "shape": list(map(show, next(shapes, ()))) if isinstance(name, Array) else [],
        "argument": name in sdfg.arrays or name in sdfg.symbols,
    }


def _own_lines(region: Region) -> list[Position]:
    """Those of its work, without the regions inside and the scalar code around."""
    nodes = [node for node in region.nodes if not any(map(is_capture, walk([node])))]
    working = [node for node in nodes if node not in region.inner and does_work([node])]
    return source_lines([*region.inner, *walk(working)]) or source_lines(walk(nodes))


def _probe(method: str, *arguments: int) -> Probe:
    return Probe(method, tuple(map(const, arguments)))


class _Placer:
    def __init__(self, sdfg: StructuredSDFG) -> None:
        aliasing = Aliasing(sdfg)
        self.readable, self.flow = ReadableArrays(sdfg, aliasing), RegionFlow(sdfg, aliasing)
        self.names = Namer.avoiding(sdfg)
        self.small = {x.array for x in walk(sdfg.body) if isinstance(x, n.Allocate) and x.on_stack}
        call = {"region": "", "parent": None, "body": 0, "lines": [sdfg.position[:2]]}
        #: The call, and then each region before those inside it. Probes name them by their place.
        self.described: list[dict[str, Any]] = [{**call, "reads": [], "writes": []}]
        self.data: dict[Name, None] = {}
        self.edges: list[dict[str, str]] = []
        self.bodies = 0

    def regions(
        self, regions: Sequence[Region], shapes: Shapes, parent: int, depth: int, repeats: bool
    ) -> Iterator[n.Node]:
        self.bodies += 1
        place = {"parent": self.described[parent]["region"], "body": self.bodies}
        self.edges += [
            {"pred": e.pred.number, "succ": e.succ.number, "kind": e.kind, "data": e.data.name}
            for e in self.flow.edges(regions, repeats)
        ]
        for region in regions:
            number = self.describe(region, place)
            yield _probe("enter", number, depth)
            for node in region.nodes:
                if node in region.inner:
                    yield self.divided(region, node, shapes, number, depth)
                    yield from [_probe("resume", depth)] * (node is not region.nodes[-1])
                else:
                    yield from self.counted(node, shapes, depth)
                shapes = self.readable.after(node, shapes)

    def describe(self, region: Region, place: Mapping[str, Any]) -> int:
        reads, writes = self.flow.data(region)
        self.data.update(dict.fromkeys([*reads, *writes]))
        self.described.append(
            {
                "region": region.number,
                **place,
                "lines": [at[:2] for at in _own_lines(region)],
                "reads": [name.name for name in reads],
                "writes": [name.name for name in writes],
            }
        )
        return len(self.described) - 1

    def divided(
        self, region: Region, node: n.Node, shapes: Shapes, number: int, depth: int
    ) -> n.Node:
        repeats = isinstance(node, n.Loop | n.While)
        shapes = self.readable.after(node, shapes) if repeats else shapes
        # Beside a launch a probe costs nothing, and each launch needs its region.
        may_skip = repeats and not any(isinstance(inner, Launch) for inner in walk([node]))
        first = [_probe("pass", depth)] * may_skip
        return region.with_inner(
            node, lambda inner: (*first, *self.regions(inner, shapes, number, depth + 1, repeats))
        )

    def counted(self, node: n.Node, shapes: Shapes, depth: int) -> Iterator[n.Node]:
        """The node, after what counts its work."""

        def each(body: n.Body) -> Iterator[n.Node]:
            known = shapes
            for inner in body:
                yield from self.counted(inner, known, depth)
                known = self.readable.after(inner, known)

        if not does_work([node]):
            yield node
        elif bodies(node) and not isinstance(node, n.Loop | n.While | Launch):
            yield map_bodies(node, each)
        else:
            found = tally(node, shapes, self.small, self.names)
            steps = (*found.steps, Probe("count", found[1:])) if found else (Probe("uncounted"),)
            yield from (Timed(steps, depth=depth), node)

"""The data that regions read and write, and the order that this forces on neighbours."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from docc.analysis.aliasing import Aliasing
from docc.analysis.regions import Region, is_capture
from docc.analysis.scopes import definition_counts
from docc.sdfg import StructuredSDFG
from docc.sdfg import nodes as n
from docc.sdfg.device import Transfer
from docc.sdfg.effects import Name, own_effects
from docc.sdfg.expr import Const, Var
from docc.sdfg.traverse import walk
from docc.sdfg.types import Array


class Edge(NamedTuple):
    pred: Region
    succ: Region
    #: "flow": `succ` reads what `pred` wrote. "anti": it overwrites what `pred` read. "output":
    #: both write. "carried": a flow into the next pass of the loop around them.
    kind: str
    data: Name


class RegionFlow:
    def __init__(self, sdfg: StructuredSDFG, aliasing: Aliasing) -> None:
        self._aliasing = aliasing
        self._settings, self._owners = _settings(sdfg), _owners(sdfg)
        self._mentions = self._count(sdfg.body)
        results = tuple(node for node in walk(sdfg.body) if isinstance(node, n.Return))
        self._mentions.update([*sdfg.arrays, *self._count(results)])  # The caller knows these.
        self._found: dict[Region, tuple[list[Name], list[Name]]] = {}

    def _used(self, node: n.Node) -> tuple[set[Name], set[Name]]:
        if isinstance(node, n.Bind | Transfer) or is_capture(node):
            return set(), set()
        own = own_effects(node)
        made = own.rebinds if isinstance(node, n.Call) else frozenset()
        return self._buffers(own.reads), self._buffers(own.writes | made)

    def _buffers(self, names: frozenset[Name]) -> set[Name]:
        """A descriptor stands for the buffers that it may point at."""
        scalars = {name for name in names if isinstance(name, Var)} - self._settings
        return {*scalars, *self._aliasing.roots(names) & self._owners}

    def _count(self, body: n.Body) -> Counter[Name]:
        return Counter(name for node in walk(body) for names in self._used(node) for name in names)

    def data(self, region: Region) -> tuple[list[Name], list[Name]]:
        """What it reads and what it writes, without what no other code knows."""
        if region not in self._found:
            inside = self._count(region.nodes)
            reads: set[Name] = set()
            writes: set[Name] = set()
            fresh: set[Name] = set()
            for node in walk(region.nodes):
                read, written = self._used(node)
                reads |= read - fresh
                fresh |= _begun_by(node, region)
                writes |= set() if _starts_a_sum(node, region) else written
            shared = {x for x in inside if self._mentions[x] > inside[x]}
            self._found[region] = _sorted(reads & shared), _sorted(writes & shared)
        return self._found[region]

    def edges(self, regions: Sequence[Region], repeats: bool) -> Iterator[Edge]:
        """Those between the regions of one body. Writes may be partial, so they form a chain."""
        writer: dict[Name, Region] = {}
        readers: dict[Name, list[Region]] = {}
        inherited: list[tuple[Region, Name]] = []
        for region in regions:
            reads, writes = self.data(region)
            for name in reads:
                if name in writer:
                    yield Edge(writer[name], region, "flow", name)
                else:
                    inherited.append((region, name))
            for name in writes:
                if name in writer and name not in reads:
                    yield Edge(writer[name], region, "output", name)
                yield from (Edge(x, region, "anti", name) for x in readers.pop(name, ()))
            for name in self._aliasing.overlapping(writes):
                writer[name] = region
            for name in self._aliasing.overlapping(x for x in reads if x not in writes):
                readers.setdefault(name, []).append(region)
        for region, name in inherited if repeats else ():
            if writer.get(name, region) is not region:
                yield Edge(writer[name], region, "carried", name)


def _sorted(names: Iterable[Name]) -> list[Name]:
    return sorted(names, key=lambda name: name.name)


def _begun_by(node: n.Node, region: Region) -> frozenset[Name]:
    """What surely has no value from before the region, once the node has run."""
    if node not in region.nodes:
        return frozenset()
    match node:
        case n.Assign(target=Var() as target, combine=""):
            return frozenset([target])
        case n.Allocate() | n.Call(returns_views=False):
            return own_effects(node).rebinds
    return frozenset()


def _starts_a_sum(node: n.Node, region: Region) -> bool:
    """Such a statement stays behind when its loop is fused into a later region."""
    match node:
        case n.Assign(target=Var(), value=Const(), combine=""):
            return node in region.nodes
    return False


def _settings(sdfg: StructuredSDFG) -> set[Name]:
    """The scalars that follow from the arguments and the indices alone, such as extents."""
    counts = definition_counts(sdfg.body)
    found: set[Name] = {x for x in sdfg.symbols if not counts[x]}
    for node in walk(sdfg.body):
        if isinstance(node, n.Loop):
            found.add(node.index)
        elif isinstance(node, n.Call):
            found.update(x for r in node.results if isinstance(r, n.Parameter) for x in r.symbols)
        elif isinstance(node, n.Assign) and isinstance(node.target, Var) and not node.combine:
            if counts[node.target] == 1 and own_effects(node).reads <= found:
                found.add(node.target)
    return found


def _owners(sdfg: StructuredSDFG) -> set[Array]:
    made = (own_effects(x).rebinds for x in walk(sdfg.body) if isinstance(x, n.Allocate | n.Call))
    return set(sdfg.arrays).union(*made)

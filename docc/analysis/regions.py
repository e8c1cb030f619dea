"""Regions: the pieces of a scheduled SDFG that tools capture, time or count.

A region is a run of nodes that does the work of some source lines, with the scalar code that sets
it up. Statements that were fused share one. A serial loop or a branch around several pieces of work
is a region with regions inside it. No region lies inside a map or a kernel, so the calling thread
enters and leaves each one.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count

from docc.errors import Position
from docc.sdfg import nodes as n
from docc.sdfg.device import Launch
from docc.sdfg.traverse import bodies, map_bodies, walk

_WORK = (n.Loop, n.While, *n.LIBRARY_NODES)


@dataclass(frozen=True, eq=False)
class Region:
    #: "3" is the third region of the function, and "3.1" the first inside that.
    number: str
    nodes: n.Body
    #: For each of its nodes that has regions inside, those of each body.
    inner: Mapping[n.Node, Sequence[Sequence["Region"]]]

    @property
    def lines(self) -> list[Position]:
        return source_lines(walk(self.nodes))

    def with_inner(
        self, node: n.Node, change: Callable[[Sequence["Region"]], Iterable[n.Node]]
    ) -> n.Node:
        """One of its nodes, with each body replaced by what `change` makes of its regions."""
        if node not in self.inner:
            return node
        remaining = iter(self.inner[node])
        return map_bodies(node, lambda body: change(next(remaining)))


def source_lines(nodes: Iterable[n.Node]) -> list[Position]:
    """The lines of some nodes, in order. Buffers are often made far from their line's work."""
    placed = [node for node in nodes if node.position.line]
    doing = [node for node in placed if not isinstance(node, n.Allocate | n.Free)]
    return sorted({Position(*node.position[:2]) for node in doing or placed})


def find_regions(body: n.Body) -> list[Region]:
    """The regions that make up a function's body, in order."""
    return _regions(body, "", count(1))


def walk_regions(regions: Iterable[Region]) -> Iterator[Region]:
    """Every region, parents first."""
    for region in regions:
        yield region
        for parts in region.inner.values():
            for part in parts:
                yield from walk_regions(part)


def _regions(body: n.Body, prefix: str, numbers: Iterator[int]) -> list[Region]:
    found = []
    for run in _runs(body):
        number, own_numbers = f"{prefix}{next(numbers)}", count(1)
        inner = {
            node: [_regions(part, f"{number}.", own_numbers) for part in bodies(node)]
            for node in run
            if _is_divided(node)
        }
        found.append(Region(number, tuple(run), inner))
    return found


def is_capture(node: n.Node) -> bool:
    """Whether `capture_args` has added it. A profile of such code has the regions of the rest."""
    return isinstance(node, n.Call) and node.function.startswith('["docc.runtime.capture:')


def does_work(nodes: Iterable[n.Node]) -> bool:
    return any(isinstance(node, _WORK) and not is_capture(node) for node in walk(nodes))


def _is_divided(node: n.Node) -> bool:
    if isinstance(node, n.Map | Launch) or (isinstance(node, n.Loop) and node.cold):
        return False
    return any(
        sum(map(does_work, _runs(body))) > 1 or any(map(_is_divided, body)) for body in bodies(node)
    )


def _runs(body: n.Body) -> list[list[n.Node]]:
    """Work joins the run before it if they share a line. Other nodes do so only if that run has
    all their lines, and wait for the next work otherwise."""
    runs: list[list[n.Node]] = []
    waiting: list[n.Node] = []
    lines: set[Position] = set()
    for node in body:
        own = set(source_lines(walk([node])))
        if does_work([node]):
            if own.isdisjoint(lines):
                runs.append([])
                lines = set()
            runs[-1] += [*waiting, node]
            lines |= own
            waiting = []
        elif runs and not waiting and (own <= lines or isinstance(node, n.Free)):
            runs[-1].append(node)
        else:
            waiting.append(node)
    return [*runs, waiting] if waiting else runs

"""One compilation, and where the nodes of each source position are at its start and end."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from docc import compilation, passes, targets
from docc.analysis.obstacles import Obstacle
from docc.analysis.parallelism import links
from docc.cache_entry import CacheEntry
from docc.errors import Position
from docc.frontend import Notes
from docc.passes.base import Context, Remark, facts_inside
from docc.pipeline import Driver
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.expr import Expr
from docc.sdfg.names import Namer
from docc.sdfg.traverse import bodies

AnyLoop = n.Loop | n.While
_NORMAL_FORM = "py4.norm"


@dataclass(frozen=True)
class Placed:
    node: n.Node
    #: The loops around it, the outermost first.
    loops: tuple[AnyLoop, ...]
    #: The conditions under which passes chose it among several versions of one piece of source.
    choices: tuple[Expr, ...]


class Trace:
    def __init__(self, entry: CacheEntry) -> None:
        self.signature, self.options, self.notes = entry.signature, entry.options, Notes()
        self.parsed = compilation.parse(entry, self.notes)
        stages = targets.find(self.options.target).stages()
        results: dict[str, StructuredSDFG] = {}
        driver = Driver(self.parsed, self.options)
        self.final = driver.run(stages, results.__setitem__)
        self._normal = results.get(_NORMAL_FORM, self.final)
        steps = {step.__name__: step for stage in stages for step in stage.passes}
        #: Each remark, with the pass that made it.
        self.remarks = [(steps[name], remark) for name, remark in driver.remarks]

    @cached_property
    def before(self) -> list[Placed]:
        return [placed for sdfg in self.parsed.units for placed in _placed(sdfg.body, (), ())]

    @cached_property
    def after(self) -> list[Placed]:
        """Without the fallbacks, which run only on the way to an exception."""
        return [placed for sdfg in self.final.units for placed in _placed(sdfg.body, (), ())]

    @cached_property
    def of_the_target(self) -> list[Remark]:
        """The remarks of the passes that are not docc's general ones."""
        general = f"{passes.__name__}."
        return [remark for step, remark in self.remarks if not step.__module__.startswith(general)]

    def changed_by(self, name: str) -> set[Position]:
        """Where a pass says that it did something."""
        return {r.position for step, r in self.remarks if step.__name__ == name and r.applied}

    def serial_loops(self) -> Iterator[tuple[n.Loop, list[Obstacle]]]:
        """The loops that did not become maps, and why. They are taken from the normal form, as
        scheduling cuts them into pieces that the user would not know."""
        for sdfg in self._normal.units:
            context = Context(sdfg, self.options, Namer())
            waiting = [(node, context.facts) for node in reversed(sdfg.body)]
            while waiting:
                node, facts = waiting.pop()
                if _is_cold(node):
                    continue
                if isinstance(node, n.Loop) and not isinstance(node, n.Map):
                    found = links(node, context.scopes.private[node], context.aliasing, facts)
                    yield node, [link for link in found if isinstance(link, Obstacle)]
                for body, known in zip(bodies(node), facts_inside(node, facts), strict=True):
                    waiting += [(inner, known) for inner in reversed(body)]


def _is_cold(node: n.Node) -> bool:
    return isinstance(node, n.Loop) and node.cold


def _placed(
    body: n.Body, loops: tuple[AnyLoop, ...], guards: tuple[tuple[Position, Expr], ...]
) -> Iterator[Placed]:
    for node in body:
        if _is_cold(node):
            continue
        yield Placed(node, loops, tuple(test for at, test in guards if at == node.position))
        if isinstance(node, n.Branch):
            tests = node.condition, ops.negate(node.condition)
            for arm, test in zip(bodies(node), tests, strict=True):
                yield from _placed(arm, loops, (*guards, (node.position, test)))
            continue
        for inner in bodies(node):
            yield from _placed(
                inner, (*loops, node) if isinstance(node, AnyLoop) else loops, guards
            )

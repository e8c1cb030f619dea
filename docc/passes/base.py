"""What a pass is: a function from an SDFG and a context to an SDFG."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from docc.analysis.aliasing import Aliasing
from docc.analysis.extents import Extents, known_extents
from docc.analysis.facts import Facts
from docc.analysis.scopes import Scopes, definition_counts
from docc.analysis.speculation import Precondition
from docc.errors import Position
from docc.options import Options
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg.effects import Name, effects
from docc.sdfg.expr import Expr
from docc.sdfg.names import Namer
from docc.sdfg.nodes import Body, Branch, Loop, Node
from docc.sdfg.traverse import bodies, map_bodies, same_items, updated


@dataclass(frozen=True)
class Remark:
    """What a pass did, or declined to do and why."""

    position: Position
    applied: bool
    text: str
    #: Whether it costs so much that the user is warned.
    costly: bool = False


@dataclass
class Context:
    """The analyses of one SDFG, made on demand, and what passes share."""

    sdfg: StructuredSDFG
    options: Options
    names: Namer
    remarks: list[Remark] = field(default_factory=list)
    #: What the pipeline began with. None in a recursive helper.
    origin: StructuredSDFG | None = None
    #: The passes that have run on this SDFG and left it as it is.
    idle_passes: set["Pass"] = field(default_factory=set)
    #: For each node that `propagate` has left as it is, what it knew there.
    settled: dict[Node, object] = field(default_factory=dict)

    @cached_property
    def aliasing(self) -> Aliasing:
        return Aliasing(self.sdfg)

    @cached_property
    def scopes(self) -> Scopes:
        return Scopes(self.sdfg.body)

    @cached_property
    def definitions(self) -> Counter[Name]:
        return definition_counts(self.sdfg.body)

    @cached_property
    def extents(self) -> Extents:
        return known_extents(self.sdfg)

    @cached_property
    def facts(self) -> Facts:
        """What holds on entry."""
        return Precondition.of(self.sdfg.symbols, self.sdfg.precondition).facts

    def following(self, result: StructuredSDFG) -> "Context":
        """The context for what a pass has made of this SDFG, with what is still true of it."""
        context = Context(
            result, self.options, self.names, origin=self.origin, settled=self.settled
        )
        old = self.sdfg
        if result.parameters is old.parameters and result.precondition is old.precondition:
            context.facts = self.facts
        return context

    @property
    def in_helper(self) -> bool:
        """Whether this is a recursive helper, which always runs on the host."""
        return self.origin is None

    @property
    def may_reorder(self) -> bool:
        """Whether floating-point reductions and products may be rearranged."""
        return self.options.math != "strict"

    def did(self, node: Node, text: str) -> None:
        self.remarks.append(Remark(node.position, True, text))

    def declined(self, node: Node, text: str) -> None:
        self.remarks.append(Remark(node.position, False, text))


#: Returns the SDFG that it was given where it changes nothing.
Pass = Callable[[StructuredSDFG, Context], StructuredSDFG]


def required(step: Pass) -> Pass:
    """Marks a pass without which the printed code would be missing or wrong. Any others may be
    left out: `docc.verify` follows a part of the pipeline with only the required ones."""
    vars(step)["required"] = True
    return step


def is_required(step: Pass) -> bool:
    return getattr(step, "required", False)


@dataclass(frozen=True)
class Repeat:
    """Passes that run in turn until none of them changes anything."""

    name: str
    passes: Sequence[Pass]


@dataclass(frozen=True)
class Stage:
    """The steps that lead to one dump."""

    name: str
    steps: Sequence[Pass | Repeat]

    @property
    def passes(self) -> list[Pass]:
        groups = (step.passes if isinstance(step, Repeat) else [step] for step in self.steps)
        return [step for group in groups for step in group]


def followed_by(stages: Sequence[Stage], *steps: Pass | Repeat) -> list[Stage]:
    """A pipeline with more steps at the end of its last stage."""
    *earlier, last = stages
    return [*earlier, Stage(last.name, [*last.steps, *steps])]


def with_body(sdfg: StructuredSDFG, body: Iterable[Node]) -> StructuredSDFG:
    return updated(sdfg, body=same_items(body, sdfg.body))


def facts_inside(node: Node, facts: Facts) -> list[Facts]:
    """What is known in each of a node's bodies."""
    if isinstance(node, Loop):
        return [facts.in_loop(node)]
    if not isinstance(node, Branch):
        return [facts] * len(bodies(node))

    def lasting(condition: Expr) -> list[Expr]:
        return [c for c in ops.conjuncts(condition) if effects(node).writes.isdisjoint(c.variables)]

    return [facts.given(*lasting(c)) for c in (node.condition, ops.negate(node.condition))]


def map_bodies_with_facts(
    node: Node, facts: Facts, change: Callable[[Body, Facts], Iterable[Node]]
) -> Node:
    known = iter(facts_inside(node, facts))
    return map_bodies(node, lambda body: change(body, next(known)))


def rewrite_with_facts(
    body: Body, facts: Facts, rule: Callable[[Body, Facts], Iterable[Node]]
) -> Body:
    """Apply `rule` to every body, the innermost first, with what is known there."""
    nodes = (
        map_bodies_with_facts(node, facts, lambda b, f: rewrite_with_facts(b, f, rule))
        for node in body
    )
    return same_items(rule(same_items(nodes, body), facts), body)


def rewrite_loops(
    sdfg: StructuredSDFG, context: Context, rule: Callable[[Loop, Facts, Context], Body | None]
) -> StructuredSDFG:
    """Offer each loop to `rule`, the outermost first. What it returns is not visited again."""

    def visit(body: Body, facts: Facts) -> Iterator[Node]:
        for node in body:
            replacement = rule(node, facts, context) if isinstance(node, Loop) else None
            yield from replacement or [map_bodies_with_facts(node, facts, visit)]

    return with_body(sdfg, visit(sdfg.body, context.facts))

"""The assignments on one edge into a join."""

from dataclasses import dataclass, field

from docc.frontend.builder import Builder
from docc.library.values import GrowingList
from docc.sdfg import ops
from docc.sdfg.expr import Expr, Var
from docc.sdfg.nodes import Assign, Bind, Binding, Node


@dataclass
class Moves:
    """What one edge assigns. All of it happens at once."""

    checks: list[Node] = field(default_factory=list)
    bindings: list[Binding] = field(default_factory=list)
    scalars: list[tuple[Var, Expr]] = field(default_factory=list)
    cleared: list[Node] = field(default_factory=list)
    #: The lists whose variables are copied.
    lists: list[GrowingList] = field(default_factory=list)

    def in_sequence(self, b: Builder) -> list[Node]:
        nodes = [*self.checks, *([Bind(tuple(self.bindings))] if self.bindings else [])]
        waiting = [(target, value) for target, value in self.scalars if target is not value]
        while waiting:
            for place, (target, value) in enumerate(waiting):
                if not any(target in v.variables for t, v in waiting if t is not target):
                    nodes.append(Assign(target, value))
                    del waiting[place]
                    break
            else:  # a cycle, as in a swap
                target = waiting[0][0]
                saved = b.names.variable(target.name, target.type, target.range)
                nodes.append(Assign(saved, target))
                waiting = [(t, ops.substitute(v, {target: saved})) for t, v in waiting]
        return nodes + self.cleared

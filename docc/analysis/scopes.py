"""Where each variable and array lives, and how often it is defined."""

from collections import Counter
from collections.abc import Collection

from docc.sdfg.effects import Name, body_effects, effects, outputs, own_effects, rebound
from docc.sdfg.expr import Var
from docc.sdfg.nodes import Body, Node
from docc.sdfg.traverse import bodies, walk
from docc.sdfg.types import Array


def definition_counts(body: Body) -> Counter[Name]:
    """How many nodes assign each variable, or give each array a buffer."""
    counts: Counter[Name] = Counter()
    for node in walk(body):
        counts.update(out for out in outputs(node) if isinstance(out, Var))
        counts.update(rebound(node))
    return counts


def defined_in(body: Body) -> frozenset[Name]:
    found = body_effects(body)
    return frozenset(name for name in found.writes if isinstance(name, Var)) | found.rebinds


class Scopes:
    """A name is local to the innermost body that holds all its mentions."""

    def __init__(self, body: Body, parameters: Collection[Name] = ()) -> None:
        #: The names to declare just before each node.
        self.declared_at: dict[Node, list[Name]] = {}
        #: For each node with bodies, the names that are local to them, at any depth.
        self.private: dict[Node, frozenset[Name]] = {}
        self._place(body, defined_in(body).difference(parameters))

    def _place(self, body: Body, names: frozenset[Name]) -> None:
        users: dict[Name, list[Node]] = {}
        for node in body:
            for name in effects(node).mentions & names:
                users.setdefault(name, []).append(node)
        alone: dict[Node, set[Name]] = {}
        for name, nodes in users.items():
            if len(nodes) == 1 and bodies(nodes[0]):
                alone.setdefault(nodes[0], set()).add(name)
            else:
                self.declared_at.setdefault(nodes[0], []).append(name)
        for node in body:
            inner = [body_effects(part).mentions & alone.get(node, set()) for part in bodies(node)]
            if inner:
                shared = own_effects(node).mentions | (inner[0] & inner[1] if inner[1:] else set())
                self.declared_at.setdefault(node, []).extend(alone.get(node, set()) & shared)
                self.private[node] = frozenset().union(*inner) - shared
                for part, local in zip(bodies(node), inner, strict=True):
                    self._place(part, local - shared)
            self.declared_at.get(node, []).sort(key=lambda name: name.name)

    def local_arrays(self, body: Body) -> list[Array]:
        declared = (name for node in body for name in self.declared_at.get(node, ()))
        return [name for name in declared if isinstance(name, Array)]

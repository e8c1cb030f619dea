"""Where each variable and array lives, and how often it is defined."""

from collections import Counter
from collections.abc import Collection

from docc.sdfg.effects import Name, body_effects, effects, outputs, own_effects, rebound
from docc.sdfg.expr import Var
from docc.sdfg.memo import per_node
from docc.sdfg.nodes import Body, Node
from docc.sdfg.traverse import bodies
from docc.sdfg.types import Array


def definition_counts(body: Body) -> Counter[Name]:
    """How many nodes assign each variable, or give each array a buffer."""
    return Counter([name for node in body for name in _definitions(node)])


@per_node
def _definitions(node: Node) -> tuple[Name, ...]:
    assigned = [out for out in outputs(node) if isinstance(out, Var)]
    inner = [name for body in bodies(node) for child in body for name in _definitions(child)]
    return (*assigned, *rebound(node), *inner)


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
        first_user: dict[Name, Node] = {}
        repeated: set[Name] = set()
        for node in body if names else ():
            mentioned = effects(node).mentions & names
            repeated.update(first_user.keys() & mentioned)
            first_user.update(dict.fromkeys(mentioned - repeated, node))
        first_used: dict[Node, set[Name]] = {}
        for name, node in first_user.items():
            first_used.setdefault(node, set()).add(name)
        for node in body:
            declared = first_used.get(node, set())
            if bodies(node):
                declared -= self._place_inside(node, frozenset(declared - repeated))
            if declared:
                self.declared_at[node] = sorted(declared, key=lambda name: name.name)

    def _place_inside(self, node: Node, alone: frozenset[Name]) -> frozenset[Name]:
        """Of the names that only this node mentions, those that go into one of its bodies."""
        inner = [body_effects(part).mentions & alone if alone else alone for part in bodies(node)]
        shared = own_effects(node).mentions | (inner[0] & inner[1] if inner[1:] else set())
        private = self.private[node] = frozenset().union(*inner) - shared
        for part, local in zip(bodies(node), inner, strict=True):
            self._place(part, local - shared)
        return private

    def local_arrays(self, body: Body) -> list[Array]:
        declared = (name for node in body for name in self.declared_at.get(node, ()))
        return [name for name in declared if isinstance(name, Array)]

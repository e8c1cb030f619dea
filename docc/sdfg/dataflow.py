"""States, and the dataflow graph of access nodes and memlets that each one implies."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from docc.sdfg.effects import Name, bound_indices, inputs, outputs, rebound
from docc.sdfg.expr import Expr, Load
from docc.sdfg.nodes import CONTROL_FLOW, Body, Node
from docc.sdfg.types import Array

if TYPE_CHECKING:
    import networkx as nx


@dataclass(frozen=True)
class AccessNode:
    """A variable or an array between two writes."""

    data: Name
    version: int


@dataclass(frozen=True)
class State:
    """A run of compute nodes with no control flow between them, in program order."""

    nodes: Body

    def graph(self) -> nx.MultiDiGraph[Node | AccessNode]:
        """Edges join compute nodes and access nodes. Each has a `memlet`: the element or
        variable that moves, or a bare array where the elements are not known."""
        import networkx as nx

        graph: nx.MultiDiGraph[Node | AccessNode] = nx.MultiDiGraph()
        versions: dict[Name, int] = {}
        for node in self.nodes:
            graph.add_node(node)
            for data, memlet in _reads(node).items():
                for element in memlet:
                    graph.add_edge(AccessNode(data, versions.get(data, 0)), node, memlet=element)
            for written in (*outputs(node), *rebound(node)):
                data = written.array if isinstance(written, Load) else written
                versions[data] = versions.get(data, 0) + 1
                graph.add_edge(node, AccessNode(data, versions[data]), memlet=written)
        return graph


def _reads(node: Node) -> dict[Name, dict[Expr | Array, None]]:
    found: dict[Name, dict[Expr | Array, None]] = {}
    indices = set(bound_indices(node))
    for expr in inputs(node):
        for load in expr.loads:
            found.setdefault(load.array, {})[load] = None
        for variable in sorted(expr.variables - indices, key=repr):
            found[variable] = {variable: None}
    return found


def blocks(body: Body) -> Iterator[State | Node]:
    """A body as a sequence of states and control-flow nodes."""
    for is_control, run in itertools.groupby(body, lambda node: isinstance(node, CONTROL_FLOW)):
        nodes = tuple(run)
        yield from nodes if is_control else [State(nodes)]

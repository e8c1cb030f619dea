"""An SDFG as a Graphviz drawing."""

import itertools
import textwrap

import graphviz

from docc.sdfg import nodes as n
from docc.sdfg.dataflow import AccessNode, State, blocks
from docc.sdfg.expr import Expr, Load, Var
from docc.sdfg.structured import StructuredSDFG
from docc.sdfg.text import declaration, headline, show
from docc.sdfg.types import Array

_LABEL_WIDTH = 60
_CONTROL_EDGE = {"color": "#1f5fa8", "penwidth": "1.6"}


def to_dot(sdfg: StructuredSDFG) -> str:
    graph = graphviz.Digraph("sdfg", graph_attr={"compound": "true", "ranksep": "0.3"})
    for kind in ("graph", "node", "edge"):
        graph.attr(kind, fontname="Helvetica", fontsize="11")
    lines = [f"{sdfg.name}({', '.join(map(declaration, sdfg.parameters))})"]
    lines += [f"assume {show(condition)}" for condition in sdfg.precondition]
    lines += ["assume disjoint arguments"] * sdfg.assumes_disjoint
    graph.node("entry", _label(*lines), shape="note")
    _Drawing(graph, sdfg).body(graph, sdfg.body, [("entry", {})])
    source: str = graph.source
    return source


def _label(*lines: str) -> str:
    wrapped = [part for line in lines for part in textwrap.wrap(line, _LABEL_WIDTH)]
    return str(graphviz.nohtml("\\n".join(graphviz.escape(line) for line in wrapped)))


#: A node that control leaves, and the attributes of the edge that leaves it.
_Tail = tuple[str, dict[str, str]]


class _Drawing:
    def __init__(self, root: graphviz.Digraph, sdfg: StructuredSDFG) -> None:
        self.root = root
        self.arguments = set(sdfg.arrays)
        #: Loop indices and sizes label memlets, and would only clutter the states as nodes.
        self.hidden = set(sdfg.symbols) - {p for p in sdfg.parameters if isinstance(p, Var)}
        self.numbers = itertools.count()
        self.states = itertools.count()
        self.exits: dict[str, list[_Tail]] = {}

    def name(self, prefix: str = "n") -> str:
        return f"{prefix}{next(self.numbers)}"

    def connect(self, tails: list[_Tail], head: str, **attributes: str) -> None:
        for tail, own in tails:
            self.root.edge(tail, head, **{**_CONTROL_EDGE, **own, **attributes})

    def step(self, graph: graphviz.Digraph, tails: list[_Tail], text: str, **style: str) -> str:
        name = self.name()
        graph.node(name, _label(text), style="filled", **style)
        self.connect(tails, name)
        return name

    def body(self, graph: graphviz.Digraph, body: n.Body, tails: list[_Tail]) -> list[_Tail]:
        for block in blocks(body):
            if isinstance(block, State):
                tails = self.state(graph, block, tails)
            else:
                tails = self.control(graph, block, tails)
        return tails

    def control(self, graph: graphviz.Digraph, node: n.Node, tails: list[_Tail]) -> list[_Tail]:
        match node:
            case n.Loop() | n.While():
                return self.loop(graph, node, tails)
            case n.Branch():
                test = self.step(graph, tails, headline(node), shape="hexagon", fillcolor="#fff2cc")
                taken = self.body(graph, node.then, [(test, {"label": " true"})])
                return taken + self.body(graph, node.otherwise, [(test, {"label": " false"})])
            case n.Block():
                return self.body(graph, node.body, tails) + self.exits.pop(node.label, [])
            case n.Exit():
                self.exits.setdefault(node.label, []).extend(tails)
            case _:
                self.step(graph, tails, headline(node), shape="box", fillcolor="#e8e8e8")
        return []

    def loop(
        self, graph: graphviz.Digraph, loop: n.Loop | n.While, tails: list[_Tail]
    ) -> list[_Tail]:
        if isinstance(loop, n.Loop):
            self.hidden.add(loop.index)
        is_map = isinstance(loop, n.Map)
        colour = "#d9ead3" if is_map else "#fce5cd"
        scope = graphviz.Digraph(self.name("cluster_"))
        scope.attr(label="", style="rounded,dashed", color="#777777")
        shape = "trapezium" if is_map else "box"
        entry = self.step(scope, tails, headline(loop), shape=shape, fillcolor=colour)
        ends = self.body(scope, loop.body, [(entry, {})])
        shape, text = ("invtrapezium", "end map") if is_map else ("box", "next")
        end = self.step(scope, ends, text, shape=shape, fillcolor=colour)
        if not is_map:
            self.connect([(end, {})], entry, constraint="false", style="dashed")
        graph.subgraph(scope)
        return [] if isinstance(loop, n.While) else [(end, {})]

    def state(self, graph: graphviz.Digraph, state: State, tails: list[_Tail]) -> list[_Tail]:
        cluster = self.name("cluster_")
        scope = graphviz.Digraph(cluster)
        label = f"state {next(self.states)}, line {state.nodes[0].position.line}"
        scope.attr(label=label, labeljust="l", style="filled", fillcolor="#eaf2fb", color="#1f5fa8")
        flow = state.graph()
        flow.remove_nodes_from([AccessNode(symbol, 0) for symbol in self.hidden])
        names = {node: self.name() for node in flow}
        # Control edges attach to two invisible points, which keep states in program order.
        top, bottom = self.name(), self.name()
        for anchor in (top, bottom):
            scope.node(anchor, shape="point", style="invis")
        for node, name in names.items():
            scope.node(name, **self.appearance(node))
            if not flow.in_degree(node):
                scope.edge(top, name, style="invis")
            if not flow.out_degree(node):
                scope.edge(name, bottom, style="invis")
        for source, target, memlet in flow.edges(data="memlet"):
            text = show(memlet) if isinstance(memlet, Expr) else f"{memlet}[...]"
            colour = "black" if isinstance(memlet, Load | Array) else "#777777"
            scope.edge(names[source], names[target], _label(text), color=colour)
        graph.subgraph(scope)
        self.connect(tails, top, lhead=cluster, minlen="2")
        return [(bottom, {"ltail": cluster})]

    def appearance(self, node: n.Node | AccessNode) -> dict[str, str]:
        if isinstance(node, AccessNode):
            width = "2" if node.data in self.arguments else "1"
            look = {"label": _label(node.data.name), "shape": "ellipse", "penwidth": width}
        else:
            shape = "folder" if isinstance(node, n.LIBRARY_NODES) else "octagon"
            look = {"label": _label(headline(node)), "shape": shape}
        return {**look, "style": "filled", "fillcolor": "white"}

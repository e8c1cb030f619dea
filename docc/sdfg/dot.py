"""An SDFG as a Graphviz drawing."""

import itertools
import re
import subprocess
import textwrap
from collections.abc import Callable, Iterator, Sequence

import graphviz

from docc import literals
from docc.errors import Position, printable
from docc.sdfg import nodes as n
from docc.sdfg.dataflow import AccessNode, State, blocks
from docc.sdfg.device import Scope
from docc.sdfg.expr import Load, Var
from docc.sdfg.structured import StructuredSDFG
from docc.sdfg.text import declaration, headline, show
from docc.sdfg.types import Array

_LABEL_WIDTH = 56
#: Graphviz refuses a string of more than 16 kB.
_LABEL_LINES = 40
_DRAWING_SECONDS = 60
_MAP_COLOUR = "#d9ead3"
_CONTROL_EDGE = {"color": "#1f5fa8", "penwidth": "1.6"}
#: Names the SVG class of whatever comes from a place in the source.
Marker = Callable[[Position], str]


def to_dot(sdfg: StructuredSDFG, marker: Marker | None = None) -> str:
    graph = graphviz.Digraph("sdfg", graph_attr={"compound": "true", "ranksep": "0.2"})
    for kind in ("graph", "node", "edge"):
        graph.attr(kind, fontname="Helvetica", fontsize="11")
    graph.attr("node", height="0.3", margin="0.08,0.03")
    graph.attr("edge", fontsize="10", arrowsize="0.7")
    numbers = itertools.count()
    for place, part in enumerate((sdfg, *sdfg.procedures)):
        entry = f"entry{place or ''}"
        lines = [f"{part.name}({', '.join(map(declaration, part.parameters))})"]
        lines += [f"assume {show(condition)}" for condition in part.precondition]
        lines += ["assume disjoint arguments"] * part.assumes_disjoint
        drawing = _Drawing(graph, part, numbers, marker)
        graph.node(entry, _label(*lines), shape="note", **drawing.marks(part))
        drawing.body(graph, part.body, [(entry, {})])
    source: str = graph.source
    return source


class DrawingError(Exception):
    """Graphviz's `dot` is missing, failed or took too long."""


def to_svg(dot: str) -> str:
    """A drawing from `to_dot` as an `<svg>` element. `graphviz.pipe` has no time limit."""
    try:
        done = subprocess.run(
            ["dot", "-Tsvg"], input=dot.encode(), capture_output=True, timeout=_DRAWING_SECONDS
        )
    except OSError:
        raise DrawingError("the program `dot` was not found; install Graphviz") from None
    except subprocess.TimeoutExpired:
        raise DrawingError(f"`dot` took more than {_DRAWING_SECONDS} seconds") from None
    _, start, rest = done.stdout.decode(errors="replace").partition("<svg")
    if done.returncode or not start:
        raise DrawingError(f"`dot` failed: {done.stderr.decode(errors='replace').strip()[:200]}")
    return start + rest


def _label(*lines: str) -> str:
    wrapped = [part for line in lines for part in textwrap.wrap(printable(line), _LABEL_WIDTH)]
    if len(wrapped) > _LABEL_LINES:
        wrapped[_LABEL_LINES:] = ["..."]
    # Graphviz reads `&lt;` as an entity even in a plain label.
    escaped = (graphviz.escape(re.sub(r"&(?=\S)", "&amp;", line)) for line in wrapped)
    return str(graphviz.nohtml("".join(line + "\\n" for line in escaped)))


#: A node that control leaves, and the attributes of the edge that leaves it.
_Tail = tuple[str, dict[str, str]]


def _flat_nest(outer: n.Map) -> list[n.Map]:
    """The maps of a perfect nest with no control flow inside; none for any other."""
    nest = [outer]
    while len(nest[-1].body) == 1 and isinstance(inner := nest[-1].body[0], n.Map):
        nest.append(inner)
    body = nest[-1].body
    return nest if body and not any(isinstance(node, n.CONTROL_FLOW) for node in body) else []


class _Drawing:
    def __init__(
        self,
        root: graphviz.Digraph,
        sdfg: StructuredSDFG,
        numbers: Iterator[int],
        marker: Marker | None,
    ) -> None:
        self.root, self.marker = root, marker
        self.arguments = set(sdfg.arrays)
        #: Loop indices and sizes label memlets, and would only clutter the states as nodes.
        self.hidden = set(sdfg.symbols) - {p for p in sdfg.parameters if isinstance(p, Var)}
        self.numbers = numbers
        self.states = itertools.count()
        self.exits: dict[str, list[_Tail]] = {}

    def name(self, prefix: str = "n") -> str:
        return f"{prefix}{next(self.numbers)}"

    def marks(self, *nodes: n.Node | StructuredSDFG) -> dict[str, str]:
        if not self.marker:
            return {}
        return {"class": " ".join(sorted({self.marker(node.position) for node in nodes}))}

    def connect(self, tails: list[_Tail], head: str, **attributes: str) -> None:
        for tail, own in tails:
            self.root.edge(tail, head, **{**_CONTROL_EDGE, **own, **attributes})

    def step(
        self, graph: graphviz.Digraph, tails: list[_Tail], node: n.Node, text: str, **style: str
    ) -> str:
        name = self.name()
        graph.node(name, _label(text), style="filled", **style, **self.marks(node))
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
            case n.Map() if nest := _flat_nest(node):
                return self.state(graph, State(nest[-1].body), tails, nest)
            case n.Loop() | n.While():
                return self.loop(graph, node, tails)
            case n.Branch():
                look = {"shape": "hexagon", "fillcolor": "#fff2cc"}
                test = self.step(graph, tails, node, headline(node), **look)
                taken = self.body(graph, node.then, [(test, {"label": " true"})])
                return taken + self.body(graph, node.otherwise, [(test, {"label": " false"})])
            case Scope():
                return self.device_scope(graph, node, tails)
            case n.Block():
                return self.body(graph, node.body, tails) + self.exits.pop(node.label, [])
            case n.Exit():
                self.exits.setdefault(node.label, []).extend(tails)
            case _:
                bare = isinstance(node, n.Return) and node.value == n.Literal(literals.NONE)
                text = "return" if bare else headline(node)
                self.step(graph, tails, node, text, shape="box", fillcolor="#e8e8e8")
        return []

    def device_scope(self, graph: graphviz.Digraph, node: Scope, tails: list[_Tail]) -> list[_Tail]:
        scope = graphviz.Digraph(self.name("cluster_"))
        scope.attr(label="", style="rounded,bold", color="#674ea7")
        entry = self.step(scope, tails, node, headline(node), shape="box", fillcolor="#d9d2e9")
        ends = self.body(scope, node.body, [(entry, {})])
        graph.subgraph(scope)
        return ends

    def loop(
        self, graph: graphviz.Digraph, loop: n.Loop | n.While, tails: list[_Tail]
    ) -> list[_Tail]:
        if isinstance(loop, n.Loop):
            self.hidden.add(loop.index)
        is_map = isinstance(loop, n.Map)
        colour = _MAP_COLOUR if is_map else "#fce5cd"
        scope = graphviz.Digraph(self.name("cluster_"))
        scope.attr(label="", style="rounded,dashed", color="#777777")
        shape = "trapezium" if is_map else "box"
        entry = self.step(scope, tails, loop, headline(loop), shape=shape, fillcolor=colour)
        ends = self.body(scope, loop.body, [(entry, {})])
        shape, text = ("invtrapezium", "end map") if is_map else ("box", "next")
        end = self.step(scope, ends, loop, text, shape=shape, fillcolor=colour)
        if not is_map:
            self.connect([(end, {})], entry, constraint="false", style="dashed")
        graph.subgraph(scope)
        return [] if isinstance(loop, n.While) else [(end, {})]

    def state(
        self, graph: graphviz.Digraph, state: State, tails: list[_Tail], maps: Sequence[n.Map] = ()
    ) -> list[_Tail]:
        cluster = self.name("cluster_")
        scope = graphviz.Digraph(cluster)
        first, last = (end(node.position.line for node in state.nodes) for end in (min, max))
        lines = f"line {first}" if first == last else f"lines {first}-{last}"
        scope.attr(label=f"state {next(self.states)}, {lines}", labeljust="l", fontsize="10")
        scope.attr(style="filled", fillcolor="#eaf2fb", color="#1f5fa8")
        self.hidden.update(loop.index for loop in maps)
        edges = self.dataflow(scope, state, maps)
        # Control edges attach to two invisible points, which keep states in program order.
        top, bottom = self.name(), self.name()
        for anchor in (top, bottom):
            scope.node(anchor, shape="point", style="invis", height="0", width="0")
        for name, (before, after) in edges.items():
            if not before:
                scope.edge(top, name, style="invis")
            if not after:
                scope.edge(name, bottom, style="invis")
        graph.subgraph(scope)
        self.connect(tails, top, lhead=cluster, minlen="2")
        return [(bottom, {"ltail": cluster})]

    def dataflow(
        self, scope: graphviz.Digraph, state: State, maps: Sequence[n.Map]
    ) -> dict[str, list[bool]]:
        """Draw a state's graph; for each node, whether an edge enters and whether one leaves."""
        flow = state.graph()
        flow.remove_nodes_from([AccessNode(symbol, 0) for symbol in self.hidden])
        # An allocation shows as the declaration on the array's first access node.
        declared: dict[Array, n.Allocate] = {}
        for allocation in [node for node in state.nodes if isinstance(node, n.Allocate)]:
            declared[allocation.array] = allocation
            (fresh,) = flow.successors(allocation)
            flow.remove_node(allocation)
            others = [v for v in flow if isinstance(v, AccessNode) and v.data == allocation.array]
            if len(others) > 1 and not flow.degree(fresh):
                flow.remove_node(fresh)
        names = {node: self.name() for node in flow}
        entry, leave = self.name(), self.name()
        joined = {name: [False, False] for name in names.values()}

        def edge(source: str, target: str, text: str = "", **style: str) -> None:
            colour = "black" if text else "#777777"
            scope.edge(source, target, _label(f" {text}") if text else None, color=colour, **style)
            joined[source][1] = joined[target][0] = True

        for node, name in names.items():
            scope.node(name, **self.appearance(node, declared))
        if maps:
            look = {"style": "filled", "fillcolor": _MAP_COLOUR, **self.marks(*maps)}
            scope.node(entry, _label(*map(headline, maps)), shape="trapezium", **look)
            scope.node(leave, "end map", shape="invtrapezium", **look)
            joined |= {entry: [False, False], leave: [False, False]}
        # What a map takes from outside passes through its entry, and what it leaves, its exit.
        ends = [
            node for node in flow if maps and isinstance(node, AccessNode) and flow.degree(node)
        ]
        taken = [node for node in ends if not flow.in_degree(node)]
        left = [node for node in ends if not flow.out_degree(node)]
        for node in taken:
            edge(names[node], entry, _whole(node.data))
        for node in left:
            edge(leave, names[node], _whole(node.data))
        for source, target, attributes in flow.edges(data=True):
            memlet = attributes["memlet"]
            text = show(memlet) if isinstance(memlet, Load) else _whole(memlet)
            passes = source in taken or target in left
            edge(
                entry if source in taken else names[source],
                leave if target in left else names[target],
                text or (str(memlet) if passes else ""),
            )
        for node in state.nodes if maps else ():
            if node in names and not joined[names[node]][0]:
                edge(entry, names[node], style="dotted")
            if node in names and not joined[names[node]][1]:
                edge(names[node], leave, style="dotted")
        return joined

    def appearance(
        self, node: n.Node | AccessNode, declared: dict[Array, n.Allocate]
    ) -> dict[str, str]:
        if isinstance(node, AccessNode):
            allocation = declared.pop(node.data, None) if isinstance(node.data, Array) else None
            text = headline(allocation) if allocation else node.data.name
            width = "2" if node.data in self.arguments else "1"
            look = {"label": _label(text), "shape": "ellipse", "penwidth": width}
            look |= self.marks(allocation) if allocation else {}
        else:
            shape = "folder" if isinstance(node, n.LIBRARY_NODES) else "octagon"
            look = {"label": _label(headline(node)), "shape": shape, **self.marks(node)}
        return {**look, "style": "filled", "fillcolor": "white"}


def _whole(data: object) -> str:
    """The memlet of an array whose elements are not named. A scalar's edge needs no label."""
    return f"{data}[...]" if isinstance(data, Array) else ""

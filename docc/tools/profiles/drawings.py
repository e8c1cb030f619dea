"""The dependency graph as DOT, and the peaks of the scopes as SVG."""

from html import escape

import graphviz

from docc.tools.profiles import text
from docc.tools.profiles.readings import scope_peaks
from docc.tools.profiles.summary import Summary

_STYLES = {"flow": "solid", "carried": "dashed"}
_COLOURS = {"host": "#1f5fa8", "device": "#c96a00"}
_LABELS, _BARS, _VALUES, _ROW = 520, 320, 110, 16


def dependency_graph(summary: Summary) -> str:
    """A loop or a branch is a node in a box with its regions. The critical path is red."""
    run, on_path = summary.run, set(summary.critical_path()[1])

    def add(graph: graphviz.Digraph, place: int) -> None:
        region = run.regions[place]
        spent = text.duration(summary.busy_time(place)) + " on the host" * run.simulated
        rows = [f"{region.number}  {region.site}  {spent}", text.shortened(region.text)]
        label = graphviz.nohtml("\\n".join(row.replace("\\", "\\\\") for row in rows))
        colour = "#b3261e" if place in on_path else "#667385"
        if not summary.children[place]:
            graph.node(str(place), label, color=colour)
            return
        with graph.subgraph(name=f"cluster{place}") as box:
            box.attr(color="#d9dfe7")
            box.node(str(place), label, color=colour, style="rounded")
            for child in summary.children[place]:
                add(box, child)

    font = {"fontname": "Helvetica", "fontsize": "10"}
    graph = graphviz.Digraph(node_attr={"shape": "box", **font}, edge_attr=font)
    for place in summary.children[0]:
        add(graph, place)
    joined: dict[tuple[int, int, str], list[str]] = {}
    for edge in run.edges:
        joined.setdefault((edge.pred, edge.succ, edge.kind), []).append(edge.data)
    for (pred, succ, kind), data in joined.items():
        label = graphviz.escape(", ".join(data) + f" ({kind})" * (kind != "flow"))
        style, ranks = _STYLES.get(kind, "dotted"), str(kind != "carried").lower()
        graph.edge(str(pred), str(succ), label, style=style, constraint=ranks)
    return str(graph.source)


def scope_plot(summary: Summary) -> str:
    peaks = scope_peaks(summary)
    highest = max(max(sides.values()) for sides in peaks.values()) or 1
    heading = f"Peak memory per scope: {summary.run.function}(), {summary.run.where}"
    parts, y = [f'<text x="8" y="18" font-weight="bold">{escape(heading)}</text>'], 32
    for place, sides in peaks.items():
        region = summary.run.regions[place]
        name = escape(f"{region.number} {text.title(summary.run, place)}")
        parts.append(f'<text x="{8 + 10 * region.depth}" y="{y + 11}">{name}</text>')
        for side, peak in sides.items():
            width = _BARS * peak / highest
            value = text.size(peak) + f" {side}" * (len(sides) > 1)
            parts += [
                f'<rect x="{_LABELS}" y="{y}" width="{width:.1f}" height="{_ROW - 3}" '
                f'fill="{_COLOURS[side]}"/>',
                f'<text x="{_LABELS + width + 5:.1f}" y="{y + 11}">{value}</text>',
            ]
            y += _ROW
        y += 4
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_LABELS + _BARS + _VALUES}" '
        f'height="{y + 4}" font-family="Helvetica, sans-serif" font-size="11">\n'
        '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )

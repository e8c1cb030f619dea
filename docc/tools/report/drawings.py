"""The graphs of a report. Graphviz needs minutes for a large stage, so that is drawn in parts."""

import re
from collections.abc import Iterator
from dataclasses import replace

from markupsafe import Markup

from docc.sdfg import StructuredSDFG
from docc.sdfg import nodes as n
from docc.sdfg.dot import to_svg
from docc.sdfg.traverse import walk

#: The most nodes in a part, besides the loops and branches around them.
PART_SIZE = 80
#: A third of Graphviz's output: its own names, and a font that the style sheet sets once.
_NEEDLESS = re.compile(r'<!--.*?-->|<title>.*?</title>| (id|font-family)="[^"]*"|\n')


def _size(body: n.Body) -> int:
    return sum(1 for _ in walk(body))


def _opened(node: n.Node) -> Iterator[n.Node]:
    """Copies of a node, each with a part of what is inside it."""
    if isinstance(node, n.Branch):
        yield from (replace(node, then=part, otherwise=()) for part in _split(node.then))
        yield from (replace(node, then=(), otherwise=part) for part in _split(node.otherwise))
    elif isinstance(node, n.Loop | n.While | n.Block):
        yield from (replace(node, body=part) for part in _split(node.body))
    else:
        yield node


def _split(body: n.Body) -> Iterator[n.Body]:
    part: n.Body = ()
    filled = 0
    for node in body:
        size = _size((node,))
        if part and filled + size > PART_SIZE:
            yield part
            part, filled = (), 0
        if size > PART_SIZE:
            yield from ((copy,) for copy in _opened(node))
        else:
            part, filled = (*part, node), filled + size
    if part:
        yield part


def parts(sdfg: StructuredSDFG) -> Iterator[StructuredSDFG]:
    """Only for drawing: a part is not a program."""
    for function in sdfg.units:
        alone = replace(function, procedures=())
        for place, body in enumerate(list(_split(function.body)) or [()]):
            if place == 1:
                name = f"... {function.name}"
                alone = replace(alone, name=name, precondition=(), assumes_disjoint=False)
            yield replace(alone, body=body)


def drawn(graph: str) -> Markup:
    return Markup(_NEEDLESS.sub("", to_svg(graph)))

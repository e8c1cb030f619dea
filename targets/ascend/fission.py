"""Splits a map that cannot be a kernel, if a part of it can.

Fusion does not know the device, so one float64 statement would keep all its neighbours on the host.
"""

import itertools
from collections.abc import Iterator

import networkx as nx

from docc.analysis.aliasing import Aliasing
from docc.passes.base import Context, with_body
from docc.passes.loops import duplicate
from docc.sdfg import StructuredSDFG
from docc.sdfg import nodes as n
from docc.sdfg.effects import Name, body_effects, effects
from docc.sdfg.expr import Load
from docc.sdfg.traverse import bodies, rewrite_nodes, updated
from docc.targets.ascend.kernels import has_product
from docc.targets.ascend.precision import possible_kernels


def split_mixed_maps(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    if context.in_helper:
        return sdfg
    splits: dict[n.Node, list[n.Node]] = {}
    for loop in _outermost_maps(sdfg.body):
        private = context.scopes.private[loop]
        parts = [] if effects(loop).may_leave else _parts(loop, private, context.aliasing)
        if len(parts) > 1:
            splits[loop] = [duplicate((part,), (), context.names)[0] for part in parts]
    for whole in possible_kernels(context) if splits else ():
        splits.pop(whole, None)
    if not splits:
        return sdfg
    trial = with_body(sdfg, rewrite_nodes(sdfg.body, splits.get))
    possible = possible_kernels(Context(trial, context.options, context.names))
    useful = {loop: parts for loop, parts in splits.items() if not possible.isdisjoint(parts)}
    for loop in useful:
        context.did(loop, "is split, so that parts of it can be kernels")
    return with_body(sdfg, rewrite_nodes(sdfg.body, useful.get))


def _outermost_maps(body: n.Body) -> Iterator[n.Node]:
    for node in body:
        if isinstance(node, n.Map) and not has_product(node):
            yield node
        else:
            for inner in bodies(node):
                yield from _outermost_maps(inner)


def _parts(loop: n.Node, private: frozenset[Name], aliasing: Aliasing) -> list[n.Node]:
    """The most maps that a map can be split into."""
    if not isinstance(loop, n.Map):
        return [loop]
    body = [part for node in loop.body for part in _parts(node, private, aliasing)]
    parts: list[n.Node] = []
    for run in (run for group in _unrelated(body, aliasing) for run in _runs(group, private)):
        written = body_effects(run).writes
        reductions = tuple(
            r
            for r in loop.reductions
            if (r.target.array if isinstance(r.target, Load) else r.target) in written
        )
        parts.append(updated(loop, body=run, reductions=reductions))
    return parts


def _unrelated(body: list[n.Node], aliasing: Aliasing) -> list[n.Body]:
    """The statements in groups, none of which changes anything that another uses."""
    graph = nx.empty_graph(len(body))
    for (first, one), (second, other) in itertools.combinations(enumerate(body), 2):
        if not aliasing.may_swap(effects(one), effects(other)):
            graph.add_edge(first, second)
    groups = sorted(map(sorted, nx.connected_components(graph)))
    return [tuple(body[place] for place in group) for group in groups]


def _runs(body: n.Body, private: frozenset[Name]) -> list[n.Body]:
    """Cut wherever nothing private passes from the statements before to those after."""
    cuts = [
        place
        for place in range(1, len(body))
        if private.isdisjoint(
            body_effects(body[:place]).mentions & body_effects(body[place:]).mentions
        )
    ]
    return [body[start:stop] for start, stop in itertools.pairwise([0, *cuts, len(body)])]

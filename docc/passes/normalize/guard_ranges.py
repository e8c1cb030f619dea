"""Skips an empty map whose trip count could overflow, as that of `range(big, -big)` does.

The passes that cut a map into tiles or vectors may then take its trip count as it comes.
"""

from collections.abc import Iterator

from docc.analysis.cost import trip_count
from docc.analysis.facts import Facts
from docc.passes.base import Context, rewrite_with_facts, with_body
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.types import INT


def guard_ranges(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def visit(body: n.Body, facts: Facts) -> Iterator[n.Node]:
        for node in body:
            if isinstance(node, n.Map) and _may_wrap(node, facts):
                node = n.Branch(ops.less(node.start, node.stop), (node,), position=node.position)
            yield node

    return with_body(sdfg, rewrite_with_facts(sdfg.body, context.facts, visit))


def _may_wrap(loop: n.Map, facts: Facts) -> bool:
    trips = trip_count(loop)
    return facts.range_of(trips)[0] < INT.limits[0] and not facts.non_negative(trips + 2**62)

"""Merges the variables of a copy where their values are never needed at the same time.

The frontend gives each value its own variable and copies them where paths meet. This turns
`next = total + x; total = next` back into `total = total + x`.
"""

from docc.passes.base import Context, with_body
from docc.sdfg import StructuredSDFG
from docc.sdfg import nodes as n
from docc.sdfg.effects import effects, own_effects
from docc.sdfg.expr import Expr, Var
from docc.sdfg.names import TEMPORARY, stem_of
from docc.sdfg.ranges import hull
from docc.sdfg.traverse import bodies, never_continues, substitute, walk

Live = frozenset[Var]


def coalesce_copies(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    assigned = {node.target for node in walk(sdfg.body) if isinstance(node, n.Assign)}
    copies = [
        (node.target, node.value)
        for node in walk(sdfg.body)
        if isinstance(node, n.Assign) and not node.combine
        if isinstance(node.target, Var) and isinstance(node.value, Var) and node.value in assigned
    ]
    if not copies:
        return sdfg
    interference = _Interference(frozenset(variable for copy in copies for variable in copy))
    interference.before(sdfg.body, frozenset())
    groups = {variable: [variable] for variable in interference.tracked}
    for target, source in reversed(copies):
        ours, theirs = groups[target], groups[source]
        if ours is not theirs and not any(
            (a, b) in interference.pairs for a in ours for b in theirs
        ):
            ours += theirs
            groups.update(dict.fromkeys(theirs, ours))

    merged: dict[Var, Expr] = {}
    for variable, group in groups.items():
        if len(group) > 1:
            name = min(
                (v.name for v in group),
                key=lambda name: (stem_of(name) == TEMPORARY, len(name), name),
            )
            merged[variable] = Var(name, variable.type, hull([v.range for v in group]))
    return with_body(sdfg, substitute(sdfg.body, merged))


class _Interference:
    """Backward liveness. Two variables interfere if one is assigned while the other is live."""

    def __init__(self, tracked: Live) -> None:
        self.tracked = tracked
        self.pairs: set[tuple[Var, Var]] = set()
        self.at_label: dict[str, Live] = {}
        self.at_head: dict[n.Node, Live] = {}

    def before(self, body: n.Body, live: Live) -> Live:
        for node in reversed(body):
            live = self._before(node, frozenset() if never_continues(node) else live)
        return live

    def _before(self, node: n.Node, live: Live) -> Live:
        own = own_effects(node) if bodies(node) else effects(node)
        reads = self.tracked & own.reads
        match node:
            case n.Exit():
                return self.at_label[node.label]
            case n.Block():
                self.at_label[node.label] = live
                return self.before(node.body, live)
            case n.Branch():
                return reads | self.before(node.then, live) | self.before(node.otherwise, live)
            case n.Loop() | n.While():
                head = self.at_head.get(node, frozenset()) | live | reads
                while not (entering := self.before(node.body, head)) <= head:
                    head |= entering
                self.at_head[node] = head
                # Not even a copy of a bound may become an assignment to it.
                for written in self.tracked & effects(node).writes:
                    self.pairs.update(p for r in reads for p in ((written, r), (r, written)))
                return head
        writes = self.tracked & own.writes
        # Only a plain assignment has read all its operands before it writes.
        others = live if isinstance(node, n.Assign) else live | reads
        copied = node.value if isinstance(node, n.Assign) and not node.combine else None
        for written in writes:
            for other in others - {written, copied}:
                self.pairs.update([(written, other), (other, written)])
        return (live - writes) | reads

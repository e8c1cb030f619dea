"""Replaces the branches in innermost maps by selects, which the C++ compiler can vectorise."""

from collections.abc import Iterator

from docc.analysis.accesses import accesses
from docc.analysis.cost import expression_cost
from docc.analysis.extents import in_bounds, may_store_back
from docc.analysis.facts import Facts
from docc.passes.base import Context, rewrite_with_facts, with_body
from docc.passes.loops import is_innermost
from docc.passes.schedule.sink_maps import can_sink
from docc.passes.simplify.share import always_evaluated
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import Name, inputs
from docc.sdfg.expr import TRUE, Const, Expr, Load, Var, is_op
from docc.sdfg.traverse import updated, walk
from docc.sdfg.types import INT, PY_BOOL

#: Beyond this cost, skipping a branch is likely to gain more than vectors do.
_MOST_WASTED_WORK = 160


def branches_to_selects(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def convert(body: n.Body, facts: Facts) -> Iterator[n.Node]:
        for node in body:
            if isinstance(node, n.Loop) and is_innermost(node) and _is_vectorised(node, context):
                flat = _Flattening(node, facts.in_loop(node), context).body(node.body)
                node = node if list(node.body) == flat else updated(node, body=tuple(flat))
            yield node

    return with_body(sdfg, rewrite_with_facts(sdfg.body, context.facts, convert))


def _maps_around(loop: n.Loop, context: Context) -> list[n.Map]:
    """The maps that hold a loop, and the loop itself if it is one."""
    maps = (node for node in walk(context.sdfg.body) if isinstance(node, n.Map))
    return [outer for outer in maps if outer is loop or loop in walk(outer.body)]


def _is_vectorised(loop: n.Loop, context: Context) -> bool:
    """Whether it is a map, or a recurrence that a map around it can be sunk into."""
    return isinstance(loop, n.Map) or any(map(can_sink, _maps_around(loop, context)[-1:]))


def _follows(subscript: Expr, index: Var) -> bool:
    return isinstance(subscript - index, Const)


class _Flattening:
    def __init__(self, loop: n.Loop, facts: Facts, context: Context) -> None:
        self.loop, self.facts, self.context = loop, facts, context

    def is_safe(self, load: Load) -> bool:
        # Only the loop's own index is sure to be in its range when the condition fails.
        local = load.variables & self.context.scopes.private.get(self.loop, frozenset())
        return not local and in_bounds(load, self.context.extents, self.facts)

    def body(self, body: n.Body) -> list[n.Node]:
        flat: list[n.Node] = []
        for node in body:
            if isinstance(node, n.Branch) and self.may_flatten(node):
                flat += self.predicated((node,), TRUE, self.context.scopes.private[node])
            else:
                flat.append(node)
        return [part for node in flat for part in self.with_loads_first(node)]

    def may_flatten(self, branch: n.Branch) -> bool:
        inside = list(walk((*branch.then, *branch.otherwise)))
        if not all(isinstance(node, n.Assign | n.Branch) for node in inside):
            return False
        evaluated = [expr for node in inside for expr in inputs(node)]
        stores = [
            node.target
            for node in inside
            if isinstance(node, n.Assign) and isinstance(node.target, Load)
        ]
        divides = any(
            part.type is INT and is_op(part, "floor_divide", "remainder")
            for e in evaluated
            for part in e.walk()
        )
        return (
            not divides
            and sum(map(expression_cost, evaluated)) <= _MOST_WASTED_WORK
            and all(
                map(self.is_safe, [*stores, *(load for expr in evaluated for load in expr.loads)])
            )
            and all(self.has_one_writer(store) for store in stores)
            and all(may_store_back(s.array, self.context.sdfg, self.facts) for s in stores)
        )

    def has_one_writer(self, store: Load) -> bool:
        """Whether writing an element's old value back cannot disturb another iteration, of this
        map or of one around it: each has its own element, and touches no other of that array."""
        aliasing = self.context.aliasing
        for outer in _maps_around(self.loop, self.context):
            if store.array in self.context.scopes.private[outer]:
                continue
            axes = [axis for axis, s in enumerate(store.args) if _follows(s, outer.index)]
            for access in accesses(outer.body):
                if aliasing.may_alias(access.array, store.array):
                    alike = access.array == store.array and access.subscripts is not None
                    if not (alike and any(access.subscripts[a] is store.args[a] for a in axes)):  # type: ignore[index]
                        return False
        return aliasing.has_distinct_elements(store.array)

    def predicated(self, body: n.Body, condition: Expr, local: frozenset[Name]) -> Iterator[n.Node]:
        for node in body:
            if isinstance(node, n.Branch):
                holds = self.context.names.variable("holds", PY_BOOL)
                yield n.Assign(holds, node.condition, position=node.position)
                yield from self.predicated(node.then, ops.all_of([condition, holds]), local)
                yield from self.predicated(
                    node.otherwise, ops.all_of([condition, ops.negate(holds)]), local
                )
            elif isinstance(node, n.Assign):
                if node.target in local and self.context.definitions[node.target] == 1:
                    yield node
                    continue
                value = self.context.names.variable("value", node.value.type)
                yield n.Assign(value, node.value, position=node.position)
                kept = ops.identity_of(node.combine, value.type) if node.combine else node.target
                yield updated(node, value=ops.select(condition, value, kept))

    def with_loads_first(self, node: n.Node) -> Iterator[n.Node]:
        """Load unconditionally what a select would load only sometimes."""
        named: dict[Expr, Expr] = {}
        if isinstance(node, n.Assign):
            certain = always_evaluated(node.value)
            for load in node.value.loads:
                if load not in certain and self.is_safe(load):
                    variable = named[load] = self.context.names.variable(
                        f"{load.array}_item", load.type
                    )
                    yield n.Assign(variable, load, position=node.position)
            node = updated(node, value=ops.replace_parts(node.value, named))
        yield node

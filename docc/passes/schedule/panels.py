"""Blocks a loop in which each row is solved for against all the rows before it.

That is a Cholesky or LU factorisation, row by row. What the rows of a block owe to earlier blocks
does not depend on each other. They are copied into a panel with one row to each vector lane, and
solved for together. Most of their remaining sums is then one matrix product.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from docc.analysis.accesses import accesses
from docc.analysis.cost import trip_count
from docc.analysis.dependence import BELOW, Dependences
from docc.analysis.extents import in_bounds
from docc.analysis.facts import Facts
from docc.passes.base import Context, map_bodies_with_facts, with_body
from docc.passes.lanes import Lanes
from docc.passes.loops import duplicate, replaced
from docc.passes.normalize.product_sums import ProductSum, product_sums
from docc.passes.simplify.propagate import propagated
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import Name, body_effects, effects, names_in, own_effects
from docc.sdfg.expr import ONE, ZERO, Const, Expr, Load, Var, const
from docc.sdfg.ranges import within
from docc.sdfg.traverse import map_expressions, map_loads, updated, walk
from docc.sdfg.types import INT, MAX_EXTENT

_ROWS = 16
_MOST_NODES = 24
_PLAIN = n.Assign | n.Branch | n.Loop | n.Check | n.Allocate


def solve_in_panels(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def visit(body: n.Body, facts: Facts) -> Iterator[n.Node]:
        for node in body:
            match node:
                case n.Loop(body=(n.Loop() as solve, *_)) if _is_triangle(node, solve, facts):
                    blocking = _Blocking(node, solve, facts, context)
                    if panel := blocking.panel():
                        context.did(node, f"solves for {_ROWS} rows at a time")
                        yield blocking.code(panel)
                        continue
            yield map_bodies_with_facts(node, facts, visit)

    return with_body(sdfg, visit(sdfg.body, context.facts)) if context.may_reorder else sdfg


def _is_triangle(rows: n.Loop, solve: n.Loop, facts: Facts) -> bool:
    """Whether each row begins with a recurrence of sums that runs up to the diagonal."""
    if any(isinstance(x, n.Map) or x.cold or x.step is not ONE for x in (rows, solve)):
        return False
    return (
        solve.stop - rows.index in (ZERO, ONE)
        and isinstance(solve.start, Const)
        and not isinstance(trip_count(rows), Const)
        and all(
            within(facts.range_of(e), (-MAX_EXTENT, MAX_EXTENT)) for e in (rows.start, rows.stop)
        )
        and any(isinstance(node, n.Map) and node.reductions for node in solve.body)
        and all(isinstance(node, _PLAIN) for node in walk(rows.body))
    )


def _is_even_sum(node: n.Node, varying: set[Name]) -> bool:
    """Whether it is a map of plain statements, which has the same range in every row."""
    return (
        isinstance(node, n.Map)
        and all(isinstance(statement, n.Assign) for statement in node.body)
        and own_effects(node).reads.isdisjoint(varying)
    )


@dataclass(frozen=True)
class _Panel:
    #: The recurrence of one row, over the columns before its block.
    solve: n.Loop
    #: The element that each step stores.
    element: Load
    column_axis: int

    def column_of(self, load: Load) -> Expr | None:
        """Where in the panel's row a load lies."""
        row_axis = 1 - self.column_axis
        is_own = (
            load.array == self.element.array and load.args[row_axis] is self.element.args[row_axis]
        )
        return load.args[self.column_axis] if is_own else None


class _Blocking:
    """The short block comes first. It runs as written, as there is nothing before it."""

    def __init__(self, rows: n.Loop, solve: n.Loop, facts: Facts, context: Context) -> None:
        self.rows, self.solve, self.context, self.at = rows, solve, context, rows.position
        self.first = first = context.names.variable("first_row", INT)
        self.private = context.scopes.private[rows]
        #: What holds in each later block.
        self.facts = facts.given(
            ops.less(rows.start, first),
            ops.less(solve.start, first),
            ops.less_equal(first + _ROWS, rows.stop),
        )
        self.changed = context.aliasing.overlapping(effects(rows).changes)
        self.dependences = Dependences(context.aliasing, self.facts, self.changed)

    def in_block(self, body: n.Body) -> n.Loop:
        return updated(self.rows, start=self.first, stop=self.first + _ROWS, body=body)

    def panel(self) -> _Panel | None:
        rows, context, whole = self.rows, self.context, self.in_block(self.rows.body)
        if not self.private >= effects(rows).rebinds:
            return None
        if not self.facts.proves(ops.less_equal(self.solve.start, rows.start)):
            return None
        # A check may fail in a row before those that have already been solved for.
        if effects(rows).interrupts and context.aliasing.is_visible(effects(self.solve)):
            return None
        inside = self.facts.in_loop(whole)
        match propagated((updated(self.solve, stop=self.first),), inside, context):
            case (n.Loop() as solve,) if panel := self.as_panel(solve):
                early = list(accesses((self.in_block((solve,)),)))
                order = {rows.index: BELOW}
                if not any(self.dependences.conflicts(list(accesses((whole,))), early, order)):
                    return panel if self.holds_all(panel) else None
        return None

    def as_panel(self, solve: n.Loop) -> _Panel | None:
        row, nodes = self.rows.index, list(walk(solve.body))
        carried = (effects(solve).mentions & self.changed) - self.context.scopes.private[self.solve]
        if len(nodes) > _MOST_NODES or any(isinstance(name, Var) for name in carried):
            return None
        varying = {row, *effects(solve).writes}
        if not all(isinstance(x, n.Assign) or _is_even_sum(x, varying) for x in solve.body):
            return None
        stores = {x.target for x in nodes if isinstance(x, n.Assign) and isinstance(x.target, Load)}
        match list(stores):
            case [element] if {row, solve.index} == set(element.args) and element.array.rank == 2:
                always = any(isinstance(x, n.Assign) and x.target is element for x in solve.body)
                if always and element.type.kind == "f":
                    return _Panel(solve, element, element.args.index(solve.index))
        return None

    def holds_all(self, panel: _Panel) -> bool:
        """Whether the recurrence reaches its own row only in the panel."""
        solve, block = panel.solve, self.in_block((panel.solve,))
        stored, others = [], []
        for access in accesses((block,)):
            column = panel.column_of(Load(access.array, access.subscripts or ()))
            if column is None:
                others.append(access)
                continue
            stored += [access] * access.writes
            facts = self.facts
            for bounds in access.ranges:
                facts = facts.in_range(*bounds)
            ends = ops.less_equal(solve.start, column), ops.less(column, solve.stop)
            if not self.changed.isdisjoint(names_in(column)) or not facts.proves(ops.all_of(ends)):
                return False
        return not any(self.dependences.conflicts(others, stored, {}))

    def solved(self, panel: _Panel) -> n.Body:
        names, row, solve = self.context.names, self.rows.index, panel.solve
        at = solve.body[-1].position
        held = names.array("panel", panel.element.type, [0, 1])

        def in_panel(load: Load) -> Load:
            column = panel.column_of(load)
            return load if column is None else Load(held, [column - solve.start, row - self.first])

        def copy(target: Load, value: Load) -> n.Body:
            store = n.Assign(target, value, position=at)
            rows = n.Map(row, self.first, self.first + _ROWS, (store,), position=at)
            nest = updated(solve, body=(rows,))
            return duplicate((nest,), (), names)

        def in_order(node: n.Node) -> n.Node:
            if not isinstance(node, n.Map):
                return node
            return n.Loop(node.index, node.start, node.stop, node.body, position=node.position)

        private = self.context.scopes.private[self.solve]
        serial = updated(solve, body=tuple(map(in_order, solve.body)))
        steps = duplicate(
            map_expressions((serial,), lambda e: map_loads(e, in_panel)), private, names
        )
        scalars = {name for name in body_effects(steps).writes if isinstance(name, Var)}
        lanes = Lanes(row, steps, scalars, _ROWS, names, at)
        return (
            n.Allocate(held, (ops.maximum(trip_count(solve), 0), const(_ROWS)), position=at),
            *copy(in_panel(panel.element), panel.element),
            *lanes.code(self.first, const(_ROWS)),
            *copy(panel.element, in_panel(panel.element)),
        )

    def is_ready(self, found: ProductSum, rest: n.Loop) -> bool:
        """Whether the terms before the block exist in every row, and are final."""
        over, columns = found.over, found.columns
        loads = [load for left, right, _ in found.operands for load in (left, right)]
        # The products are made ahead of the block, where only elements may differ from later on.
        fixed = [over.stop, *found.ends, *(scale for *_, scale in found.operands)]
        fixed += (subscript for load in loads for subscript in load.args)
        if any(not self.changed.isdisjoint(names_in(part)) for part in fixed):
            return False
        if not effects(self.rows).rebinds.isdisjoint(load.array for load in loads):
            return False
        inside = self.facts.in_loop(rest)
        inside = inside if columns in over.body else inside.in_loop(columns)
        ends = ops.less_equal(over.start, self.first), ops.less_equal(self.first, over.stop)
        if not isinstance(over.start, Const) or not inside.proves(ops.all_of(ends)):
            return False
        uses = tuple(n.Assign(Var("unused", load.type), load) for load in loads)
        terms = n.Loop(over.index, over.start, self.first, uses)
        covered = n.Loop(columns.index, *found.covered(self.first, const(_ROWS)), (terms,))
        inside = self.facts.in_loop(rest).in_loop(covered).in_loop(terms)
        reads = list(accesses((self.in_block((covered,)),)))
        return all(in_bounds(load, self.context.extents, inside) for load in loads) and not any(
            self.dependences.conflicts(reads, [a for a in accesses((rest,)) if a.writes], {})
        )

    def code(self, panel: _Panel) -> n.Loop:
        rows, first, names, at = self.rows, self.first, self.context.names, self.at
        block, blocks = names.index("block"), ops.ceil_divide(trip_count(rows), _ROWS)
        rest = self.in_block((updated(self.solve, start=first), *rows.body[1:]))
        ahead, body = list(self.solved(panel)), rest.body
        for found in product_sums(rest, self.context):
            if self.is_ready(found, rest):
                products, added = found.for_tile(first, const(_ROWS), first, names)
                [own] = duplicate((added,), (), names)
                ahead += products
                body = replaced(body, found.over, (own, updated(found.over, start=first)))
        short = duplicate((updated(rows, stop=first + _ROWS),), self.private, names)
        steps = (
            n.Assign(first, rows.stop - (blocks - block) * _ROWS, position=at),
            n.Branch(ops.less(0, block), (*ahead, updated(rest, body=body)), short, position=at),
        )
        return n.Loop(block, ZERO, blocks, steps, position=at)

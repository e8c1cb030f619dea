"""Marks the innermost maps for SIMD, and gives their reductions one accumulator per lane."""

from collections.abc import Callable, Iterable

from docc.analysis.accesses import accesses
from docc.analysis.cost import trip_count, work
from docc.passes.base import Context, with_body
from docc.passes.loops import duplicate, is_innermost
from docc.passes.schedule import hardware
from docc.passes.schedule.partials import Location, always, has_array_reduction, redirect
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import Name, effects
from docc.sdfg.expr import ONE, ZERO, Const, Expr, Load, Op, Var, const, is_op
from docc.sdfg.ranges import within
from docc.sdfg.traverse import map_expressions, rewrite_nodes, substitute, updated, walk
from docc.sdfg.types import FLOAT64, INT, TYPES, Array

#: The work of setting the lanes up, and of adding up across them.
_FOLDING_COST = 72
_LARGE_BODY = 32
_BYTE = TYPES["uint8"]
#: Four vectors hide the latency of an addition, and eight still fit the registers.
_VECTORS_PER_REDUCTION = {1: 4, 2: 4, 3: 2, 4: 2}


def vectorise(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def rule(node: n.Node) -> n.Body | None:
        if not isinstance(node, n.Map) or not is_innermost(node) or has_array_reduction(node):
            return None
        # A branch that is still here guards an access, and would keep the lanes scalar.
        allowed = n.Assign if node.reductions else n.Assign | n.Branch
        if not all(isinstance(inner, allowed) for inner in walk(node.body)):
            return None
        context.did(node, "vectorised")
        private = context.scopes.private.get(node, frozenset())
        node = updated(node, body=_with_vector_conversions(node, context))
        if not node.reductions:
            return (updated(node, simd=True),)
        if any(reduction.target.type.kind not in "iu" for reduction in node.reductions):
            return _Accumulators(node, private, context).expand()
        # The C++ compiler may reorder integer reductions itself, but gives up on a large body.
        in_scalars = all(isinstance(reduction.target, Var) for reduction in node.reductions)
        return (updated(node, simd=in_scalars and _iteration_cost(node) >= _LARGE_BODY),)

    return with_body(sdfg, rewrite_nodes(sdfg.body, rule))


def _iteration_cost(loop: n.Map) -> int:
    return int(sum(map(work, loop.body), ONE + 0).range[0])


def _with_vector_conversions(loop: n.Map, context: Context) -> n.Body:
    """One conversion that has no vector instruction would keep the whole loop scalar."""
    varying = {loop.index, *effects(loop).writes}

    def rule(expr: Expr) -> Expr:
        if not is_op(expr, "cast") or expr.type.kind != "f" or varying.isdisjoint(expr.variables):
            return expr
        [value] = expr.args
        is_exact = within(context.facts.range_of(value), (-(2**53), 2**53))
        if value.type.dtype != INT.dtype or not (expr.type.size == 8 or is_exact):
            return expr
        return ops.cast(Op("as_double_in_lanes", [value], FLOAT64), expr.type)

    return map_expressions(loop.body, lambda expr: ops.transform(expr, rule))


class _Accumulators:
    def __init__(self, loop: n.Map, private: frozenset[Name], context: Context) -> None:
        self.private = private
        self.loop, self.names, self.at = loop, context.names, loop.position
        # Compilers do not vectorise accumulation in bool.
        types = {r: _BYTE if r.target.type.kind == "b" else r.target.type for r in loop.reductions}
        self.arrays = {r: self.names.array("lanes", type.strong, [0]) for r, type in types.items()}
        self.narrow = max(
            2, hardware.VECTOR_BYTES // max(r.target.type.size for r in loop.reductions)
        )
        # A loop that loads bytes is vectorised only if it fills a vector with them.
        sizes = [a.array.type.size for a in accesses(loop.body) if a.subscripts]
        filling = hardware.VECTOR_BYTES // min(sizes, default=hardware.VECTOR_BYTES)
        self.wide = max(self.narrow * _VECTORS_PER_REDUCTION.get(len(self.arrays), 1), filling)

    def each_lane(self, count: int, make: Callable[[Var], Iterable[n.Node]]) -> n.Map:
        lane = self.names.variable("lane", INT, (0, count - 1))
        return n.Map(lane, ZERO, const(count), tuple(make(lane)), simd=True, position=self.at)

    def update(
        self, count: int, value: Callable[[n.Reduction, Array, Var], Expr], combines: bool
    ) -> n.Map:
        def statements(lane: Var) -> Iterable[n.Node]:
            for r, array in self.arrays.items():
                element, combine = Load(array, [lane]), r.combine if combines else ""
                yield n.Assign(element, value(r, array, lane), combine, position=self.at)

        return self.each_lane(count, statements)

    def folds(self, width: int, down_to: int) -> n.Body:
        if width == down_to:
            return ()
        half = width // 2
        return self.update(
            half, lambda _, array, lane: Load(array, [lane + half]), True
        ), *self.folds(half, down_to)

    def groups(self, first: Expr, count: Expr, width: int) -> n.Loop:
        group = self.names.index("group")

        def step(lane: Var) -> n.Body:
            body = duplicate(self.loop.body, self.private, self.names)
            body = redirect(
                body, {r: always(Load(array, [lane])) for r, array in self.arrays.items()}
            )
            return substitute(body, {self.loop.index: first + group * width + lane})

        return n.Loop(group, ZERO, count, (self.each_lane(width, step),), position=self.at)

    def expand(self) -> n.Body | None:
        loop, at, wide, narrow = self.loop, self.at, self.wide, self.narrow
        trips = trip_count(loop)
        if isinstance(trips, Const) and trips.value < wide:
            return None
        count = self.names.index("count")
        in_wide, in_narrow = ops.floor_divide(count, wide), ops.floor_divide(count, narrow)
        is_long = ops.less_equal(max(narrow, _FOLDING_COST // _iteration_cost(loop)), count)
        done = ops.select(is_long, in_narrow * narrow, ZERO)
        leftover = self.groups(
            loop.start + in_wide * wide, in_narrow - in_wide * (wide // narrow), narrow
        )
        totals: list[n.Node] = []
        for reduction, array in self.arrays.items():
            assert isinstance(reduction.target, Location)
            total = ops.cast(Load(array, [ZERO]), reduction.target.type)
            totals.append(n.Assign(reduction.target, total, reduction.combine, position=at))
        vectors = (
            *(
                n.Allocate(array, (const(wide),), on_stack=True, position=at)
                for array in self.arrays.values()
            ),
            self.update(wide, lambda r, array, _: ops.identity_of(r.combine, array.type), False),
            self.groups(loop.start, in_wide, wide),
            *self.folds(wide, narrow),
            *([leftover] if wide > narrow else []),
            *self.folds(narrow, 1),
            *totals,
        )
        return (
            n.Assign(count, ops.maximum(trips, 0), position=at),
            n.Branch(is_long, vectors, position=at),
            n.Loop(loop.index, loop.start + done, loop.stop, loop.body, position=at),
        )

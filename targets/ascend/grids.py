"""The grid of a launch, and how its axes become the planes, rows and columns of tiles."""

from collections.abc import Callable

from docc.sdfg import nodes as n
from docc.sdfg import ops
from docc.sdfg.device import Launch
from docc.sdfg.effects import inputs
from docc.sdfg.expr import ONE, Expr, Load, Var, product
from docc.sdfg.traverse import map_expressions, map_loads, rewrite_nodes, updated, walk
from docc.sdfg.types import FLOAT32
from docc.targets.ascend.sums import is_widened, unwidened


def _extent(levels: list[n.Map]) -> Expr:
    return product(ops.maximum(level.stop - level.start, 0) for level in levels)


class Grid:
    def __init__(self, launch: Launch) -> None:
        [nest] = launch.body
        assert isinstance(nest, n.Map)
        given = {r.target: r.combine for r in nest.reductions if isinstance(r.target, Var)}
        steps = [node for node in walk(launch.body) if isinstance(node, n.Assign)]
        widened = {step.target for step in steps if is_widened(step.value)}
        #: The host's variable that each of the kernel's totals is added to.
        self.outer = {Var(v.name, FLOAT32) if v in widened else v: v for v in given}
        self.totals = {total: given[outer] for total, outer in self.outer.items()}
        rows = [x.array for x in walk(launch.body) if isinstance(x, n.Allocate) and x.on_stack]
        #: The rows that stay in the Unified Buffer. Each fits a tile, so it acts as a variable.
        self.resident = frozenset(Var(array.name, array.type) for array in rows)

        def in_kernel(node: n.Node) -> list[n.Node] | None:
            if isinstance(node, n.Assign) and isinstance(node.target, Var):
                if node.target in widened:
                    total = Var(node.target.name, FLOAT32)
                    return [updated(node, target=total, value=unwidened(node.value))]
            return [] if isinstance(node, n.Allocate) and node.on_stack else None

        def element(load: Load) -> Expr:
            return Var(load.array.name, load.type) if load.array in rows else load

        body = rewrite_nodes(launch.body, in_kernel)
        self.whole = body = map_expressions(body, lambda expr: map_loads(expr, element))
        self.levels: list[n.Map] = []
        for _ in range(launch.depth):
            [level] = body
            assert isinstance(level, n.Map)
            self.levels.append(level)
            body = level.body
        self.body = body
        #: Whether the innermost level is a sweep.
        self.is_swept = self.levels[-1].simd
        self.planes: list[n.Map] = []
        self.rows: n.Map | None = None
        #: The levels that continue the innermost one in memory, and so only make it longer.
        self.merged: list[n.Map] = []
        self.several_rows = False

    def arrange(
        self, stride: Callable[[Load, Var], Expr | None], host_knows: Callable[[Expr], bool]
    ) -> None:
        *outer, last = self.levels
        nodes = list(walk(self.body))
        used = [expr for node in nodes for expr in inputs(node)]
        targets = [node.target for node in nodes if isinstance(node, n.Assign)]
        streams = [x for e in used + targets for x in e.loads if last.index in x.variables]
        # An index that only moves the streams needs no value of its own for each element.
        hidden: dict[Expr, Expr] = {load: Var("<stream>", load.type) for load in streams}
        evaluated = [e for node in nodes for e in _values(node)]
        needed = {v for expr in evaluated for v in ops.replace_parts(expr, hidden).variables}
        is_plain = all(stride(load, last.index) is ONE for load in streams)

        length = last.stop - last.start
        while outer and is_plain and needed.isdisjoint((last.index, outer[-1].index)):
            if any(stride(load, outer[-1].index) is not length for load in streams):
                break
            self.merged.append(level := outer.pop())
            length *= level.stop - level.start
        self.rows, self.planes = (outer[-1] if outer else None), outer[:-1]
        if self.rows and is_plain and needed.isdisjoint((last.index, self.rows.index)):
            strides = [stride(load, self.rows.index) for load in streams]
            # The padding between rows would go into a total.
            self.several_rows = not self.totals and all(
                step is not None and host_knows(step) for step in strides
            )

    def sizes(self) -> list[Expr]:
        """How many planes, rows and columns there are; without a sweep, how many points."""
        if not self.is_swept:
            return [_extent(self.levels)]
        rows = [self.rows] if self.rows else []
        return [_extent(self.planes), _extent(rows), _extent([*self.merged, self.levels[-1]])]


def _values(node: n.Node) -> list[Expr]:
    return [node.value, node.target] if isinstance(node, n.Assign) else inputs(node)

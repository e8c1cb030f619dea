"""The grid of a launch, and how its axes become the planes, rows and columns of tiles."""

from collections.abc import Callable, Sequence

from docc.sdfg import nodes as n
from docc.sdfg import ops
from docc.sdfg.device import Launch
from docc.sdfg.effects import effects, inputs
from docc.sdfg.expr import ONE, Expr, Load, Var, product
from docc.sdfg.traverse import map_expressions, map_loads, rewrite_nodes, updated, walk
from docc.sdfg.types import FLOAT32, Array
from docc.targets.ascend.sums import is_widened, unwidened

Stride = Callable[[Load, Var], Expr | None]


def extent(levels: Sequence[n.Loop]) -> Expr:
    return product(ops.maximum(level.stop - level.start, 0) for level in levels)


class Streams:
    """The elements that move with a sweep's index."""

    def __init__(self, sweep: n.Loop, stride: Stride) -> None:
        self.sweep, self.stride = sweep, stride
        nodes = list(walk(sweep.body))
        used = [expr for node in nodes for expr in _values(node)]
        self.loads = [x for expr in used for x in expr.loads if sweep.index in x.variables]
        hidden: dict[Expr, Expr] = {load: Var("<stream>", load.type) for load in self.loads}
        self.needed = {v for expr in used for v in ops.replace_parts(expr, hidden).variables}
        self.is_plain = all(stride(load, sweep.index) is ONE for load in self.loads)

    def only_moves(self, index: Var) -> bool:
        """Whether one tile can hold the elements for several values of an outer index."""
        return self.is_plain and self.needed.isdisjoint((self.sweep.index, index))

    def continuing(self, outer: Sequence[n.Loop]) -> int:
        """How many loops around the sweep continue it in memory, and so only make it longer."""
        length = self.sweep.stop - self.sweep.start
        for count, level in enumerate(reversed(outer)):
            strides = (self.stride(load, level.index) for load in self.loads)
            if not self.only_moves(level.index) or any(step is not length for step in strides):
                return count
            length *= level.stop - level.start
        return len(outer)


def as_one_sweep(loop: n.Loop, stride: Stride) -> list[n.Loop] | None:
    """The nest of a reduction over several axes, if its elements are all adjacent."""
    nest = [loop]
    while len(nest[-1].body) == 1 and isinstance(inner := nest[-1].body[0], n.Loop):
        nest.append(inner)
    *outer, last = nest
    changing = effects(loop).changes | {level.index for level in nest}
    bounds = [bound for level in nest[1:] for bound in (level.start, level.stop)]
    if (
        not isinstance(last, n.Map)
        or any(isinstance(name, Array) for name in changing)
        or any(level.step is not ONE for level in nest)
        or any(bound.loads or not changing.isdisjoint(bound.variables) for bound in bounds)
    ):
        return None
    return nest if Streams(last, stride).continuing(outer) == len(outer) else None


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

    def arrange(self, stride: Stride, host_knows: Callable[[Expr], bool]) -> None:
        *outer, last = self.levels
        streams = Streams(last, stride)
        kept = len(outer) - streams.continuing(outer)
        outer, self.merged = outer[:kept], outer[kept:]
        self.rows, self.planes = (outer[-1] if outer else None), outer[:-1]
        if self.rows and streams.only_moves(self.rows.index):
            strides = [stride(load, self.rows.index) for load in streams.loads]
            # The padding between rows would go into a total.
            self.several_rows = not self.totals and all(
                step is not None and host_knows(step) for step in strides
            )

    def sizes(self) -> list[Expr]:
        """How many planes, rows and columns there are; without a sweep, how many points."""
        if not self.is_swept:
            return [extent(self.levels)]
        rows = [self.rows] if self.rows else []
        return [extent(self.planes), extent(rows), extent([*self.merged, self.levels[-1]])]


def _values(node: n.Node) -> list[Expr]:
    return [node.value, node.target] if isinstance(node, n.Assign) else inputs(node)

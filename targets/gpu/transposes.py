"""Stages a transposed operand through a tile of scratch memory, so that both the loads and the
stores of a warp are to neighbouring elements."""

from docc.analysis.cost import stride_penalty
from docc.passes.base import Context, with_body
from docc.passes.loops import perfect_nest
from docc.passes.simplify.share import always_evaluated
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.device import Launch
from docc.sdfg.effects import effects, inputs, names_in
from docc.sdfg.expr import ZERO, Expr, Load, Var, const
from docc.sdfg.traverse import map_expressions, rewrite_nodes, substitute, updated
from docc.sdfg.types import INT
from docc.targets.device.nests import is_short
from docc.targets.gpu.kernels import as_kernel

_SIDE = 32
_MOST_TILES = 3
_FAR = 8


def tile_transposes(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def rule(node: n.Node) -> list[n.Node] | None:
        if not isinstance(node, Launch) or not isinstance(loop := node.body[0], n.Map):
            return None
        tiled = _tiled(loop, context) if node.depth == len(perfect_nest(loop)) else None
        launch = as_kernel(tiled, context) if isinstance(tiled, n.Map) else None
        return [launch] if launch else None

    return with_body(sdfg, rewrite_nodes(sdfg.body, rule))


def _tiled(loop: n.Map, context: Context) -> n.Node | None:
    nest = perfect_nest(loop)
    *outer, columns = nest
    body, indices = columns.body, {level.index for level in nest}
    is_plain = all(isinstance(x, n.Map) and x.reductions == loop.reductions for x in nest)
    if not is_plain or not all(isinstance(node, n.Assign) for node in body) or is_short(columns):
        return None
    if any(indices & (level.start.variables | level.stop.variables) for level in nest):
        return None
    changed = context.aliasing.overlapping(effects(loop).changes)
    evaluated = {part for node in body for e in inputs(node) for part in always_evaluated(e)}
    crossing = [
        load
        for load in dict.fromkeys(x for node in body for e in inputs(node) for x in e.loads)
        if load in evaluated
        and len(load.loads) == 1
        and changed.isdisjoint(names_in(load))
        and stride_penalty(columns.index, load) >= _FAR
    ]
    for rows in reversed(outer):
        staged = [load for load in crossing if stride_penalty(rows.index, load) == 1]
        if staged and not is_short(rows):
            context.did(loop, f"{staged[0].array} is transposed through a tile in shared memory")
            return _Tiling(rows, columns, loop, context).nest(outer, staged[:_MOST_TILES])
    return None


class _Tiling:
    def __init__(self, rows: n.Loop, columns: n.Loop, loop: n.Map, context: Context) -> None:
        self.axes, self.reductions, self.names = (rows, columns), loop.reductions, context.names
        self.tiles = [self.names.index("tile") for _ in self.axes]
        self.at = loop.position

    def over_tile(self, body: n.Body, across: bool, reduces: bool) -> n.Map:
        """A map over one tile, along its rows or `across` them."""
        cell = self.names.variable("cell", INT, (0, _SIDE**2 - 1))
        within = [ops.floor_divide(cell, _SIDE), ops.remainder(cell, _SIDE)][:: -1 if across else 1]
        values: dict[Var, Expr] = {
            axis.index: axis.start + tile * _SIDE + offset
            for axis, tile, offset in zip(self.axes, self.tiles, within, strict=True)
        }
        exists = ops.all_of(ops.less(values[axis.index], axis.stop) for axis in self.axes)
        guarded = n.Branch(exists, substitute(body, values), position=self.at)
        reductions = self.reductions if reduces else ()
        return n.Map(
            cell, ZERO, const(_SIDE**2), (guarded,), reductions=reductions, position=self.at
        )

    def nest(self, outer: list[n.Loop], staged: list[Load]) -> n.Node:
        (rows, columns), at = self.axes, self.at
        place = [a.index - a.start - t * _SIDE for a, t in zip(self.axes, self.tiles, strict=True)]
        copies: dict[Expr, Load] = {
            load: Load(self.names.array(f"{load.array}_tile", load.type, [0, 1]), place)
            for load in staged
        }
        # The extra column puts the elements of a column in different banks.
        shape = const(_SIDE), const(_SIDE + 1)
        saves = tuple(n.Assign(copy, load, position=at) for load, copy in copies.items())
        body: n.Body = (
            *(n.Allocate(copy.array, shape, position=at) for copy in copies.values()),
            self.over_tile(saves, across=True, reduces=False),
            self.over_tile(
                map_expressions(columns.body, lambda expr: ops.replace_parts(expr, copies)),
                across=False,
                reduces=True,
            ),
        )
        for axis, tile in reversed(list(zip(self.axes, self.tiles, strict=True))):
            count = ops.ceil_divide(axis.stop - axis.start, _SIDE)
            body = (updated(axis, index=tile, start=ZERO, stop=count, body=body),)
        for level in reversed(outer):
            body = body if level is rows else (updated(level, body=body),)
        return body[0]

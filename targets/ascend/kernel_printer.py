"""Prints one vector kernel, or says why there can be none.

A *sweep* is a map whose iterations are the elements of tiles. Either the innermost map of the
grid is the sweep, and the cores share its tiles; or the cores share the grid's points, such as the
rows of a softmax, and each point has sweeps of its own.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from docc.analysis.scopes import Scopes, definition_counts
from docc.codegen.statements import Statements
from docc.sdfg import nodes as n
from docc.sdfg import ops
from docc.sdfg.device import Launch
from docc.sdfg.effects import Name, body_effects, effects
from docc.sdfg.expr import ONE, ZERO, Expr, Load, Op, Var, is_op, product
from docc.sdfg.names import stem_of
from docc.sdfg.traverse import walk
from docc.sdfg.types import FLOAT16, FLOAT32, INT64
from docc.targets.ascend.folds import FOLDS, Lanes, lane_operation
from docc.targets.ascend.grids import Grid, as_one_sweep, extent
from docc.targets.ascend.lowering import FIRST, LANES, Lowering, constant
from docc.targets.ascend.memory import Memory
from docc.targets.ascend.operations import COMMUTATIVE
from docc.targets.ascend.segments import Buffers, Instruction
from docc.targets.ascend.values import (
    Scalar,
    Tile,
    UnsupportedError,
    Value,
    element_name,
    held,
    in_tiles,
    scalar_name,
)

if TYPE_CHECKING:
    from docc.targets.ascend.printer import AscendUnit


class Kernel:
    def __init__(self, unit: AscendUnit, launch: Launch) -> None:
        self.unit, self.names, self.out = unit, unit.names, Statements(unit)
        self.buffers = Buffers(self.out, unit.family)
        self.grid = Grid(launch)
        body = self.grid.whole
        indices = {node.index for node in walk(body) if isinstance(node, n.Loop)}
        self.local = body_effects(body).changes | indices | {FIRST, *LANES.values()}
        self.scopes = Scopes(body, [*self.grid.totals, *self.grid.resident])
        self.definitions = definition_counts(body)
        self.is_straight = self.grid.is_swept and all(
            isinstance(node, n.Assign) for node in self.grid.body
        )
        self.memory = Memory(self, body)
        self.compensated = self.long_sums()
        #: What the host computes and passes in.
        self.parameters: dict[Expr, Scalar] = {}
        #: The index of the sweep that is being printed, and the one along the rows of its tiles.
        self.index: Var | None = None
        self.row_index: Var | None = None
        #: The variables that differ between the elements of a tile.
        self.varying: set[Var] = set()
        self.current: dict[Var, Value] = {}
        self.homes: dict[Var, Tile] = {}
        self.lanes: dict[Var, Lanes] = {}
        self.values = Lowering(self)
        self.print(launch)
        self.lines = [f"  {line}" for line in self.buffers.declarations()] + self.out.lines

    @cached_property
    def single(self) -> Tile:
        """Where the vector unit leaves a result for the scalar unit."""
        return self.buffers.reserve(FLOAT32, "single")

    def host_knows(self, expr: Expr) -> bool:
        return not expr.loads and self.local.isdisjoint(expr.variables)

    def is_uniform(self, expr: Expr) -> bool:
        """Whether it is the same for all elements of a tile."""
        return self.index not in expr.variables and self.varying.isdisjoint(expr.variables)

    def parameter(self, expr: Expr) -> Scalar:
        if expr not in self.parameters:
            type, stems = held(expr.type), sorted(stem_of(v.name) for v in expr.variables)
            hint = f"{'_'.join(stems[:2])}_{type}"
            name = self.names.of(expr) if isinstance(expr, Var) else self.names.fresh(hint)
            value = self.unit.only_value(expr)
            fits_half = is_op(value, "cast") and value.args[0].type is FLOAT16
            self.parameters[expr] = Scalar(name, type, fits_half)
        return self.parameters[expr]

    def variable(self, variable: Var) -> Value:
        if variable is FIRST:
            assert self.index is not None
            return Scalar(self.names.of(self.index), INT64)
        if variable in self.current:
            return self.current[variable]
        if variable in self.grid.resident:
            return self.home(variable)
        if variable in self.varying:  # Both arms of a branch assign it, one after the other.
            return constant(ops.number(0, variable.type))
        return self.on_scalar_unit(variable)

    def on_scalar_unit(self, variable: Var) -> Scalar:
        name = self.names.of(variable)
        return Scalar(name + ".value()" * (variable in self.compensated), held(variable.type))

    def home(self, variable: Var) -> Tile:
        """The tile that holds a variable from one segment to the next."""
        if variable not in self.homes:
            type = in_tiles(variable.type, self.unit.family)
            self.homes[variable] = self.buffers.reserve(type, f"{stem_of(variable.name)}_tile")
        return self.homes[variable]

    def flush(self, live: frozenset[Name] = frozenset(), ends_sweep: bool = False) -> None:
        """End the segment. Of its variables, only those in `live` are kept."""
        vector, following = self.values.vector, self.memory.add_stores(ends_sweep)
        kept = [v for v in self.current if v in live or v in self.grid.resident]
        vector.segment.keep({self.home(v): vector.tile(self.current[v]) for v in kept})
        self.current = {variable: self.home(variable) for variable in kept}
        vector.segment.print()
        for line in following:
            self.out.line(line)
        self.values = Lowering(self)

    @contextmanager
    def braces(self, head: str, live: frozenset[Name] = frozenset()) -> Iterator[None]:
        self.flush(live)
        with self.out.braces(head):
            yield
            self.flush(live)

    def print(self, launch: Launch) -> None:
        grid, line = self.grid, self.out.line
        self.out.locate(launch.position)
        for array, shape in self.memory.scratch.items():
            size = self.values.scalar(product(shape)).text
            line(f"{self.names.of(array)} += GetBlockIdx() * {size};")
        for total, combine in grid.totals.items():
            start = constant(ops.identity_of(combine, total.type)).text
            plain = f"{scalar_name(total.type)} {self.names.of(total)} = {start};"
            line(f"npu::Sum {self.names.of(total)};" if total in self.compensated else plain)
        if grid.is_swept:
            self.swept_grid()
        else:
            line("const npu::Share share(grid.tiles);")
            with self.braces("for (int64_t point = share.begin; point < share.end; ++point)"):
                self.define_indices(grid.levels, "point")
                self.body(grid.body, frozenset())
        for total in grid.totals:
            self.buffers.has_cell = True
            type = element_name(FLOAT32 if total.type is FLOAT16 else total.type)
            value = self.on_scalar_unit(total).text
            line(f"cell.write<{type}>({self.names.of(total, 'parts')} + GetBlockIdx(), {value});")

    def long_sums(self) -> set[Var]:
        """The float32 sums that take a term from each of any number of points or sweeps."""
        sums: set[Expr] = {total for total, combine in self.grid.totals.items() if combine == "add"}
        for loop in walk(self.grid.body):
            if type(loop) is n.Loop and any(isinstance(x, n.Map) for x in walk(loop.body)):
                steps = (x for x in walk(loop.body) if isinstance(x, n.Assign))
                sums |= {x.target for x in steps if x.combine == "add"} - self.scopes.private[loop]
        return {total for total in sums if isinstance(total, Var) and total.type is FLOAT32}

    def define_indices(self, levels: Sequence[n.Loop], point: str) -> None:
        for place, level in enumerate(levels):
            inner = product(x.stop - x.start for x in levels[place + 1 :])
            text = point if inner is ONE else f"{point} / {self.values.scalar(inner).text}"
            if place:
                text += f" % {self.values.scalar(level.stop - level.start).text}"
            self.define_index(level, text)

    def define_index(self, level: n.Loop, steps: str) -> None:
        start = "" if level.start is ZERO else f"{self.values.scalar(level.start).text} + "
        self.out.line(f"const int64_t {self.names.of(level.index)} = {start}{steps};")

    def swept_grid(self) -> None:
        grid = self.grid
        grid.arrange(self.memory.stride, self.host_knows)
        self.row_index = grid.rows.index if grid.rows and grid.several_rows else None
        with self.sweep(grid.levels[-1], "grid"):
            self.define_indices(grid.planes, "tiles.plane")
            if grid.rows:
                self.define_index(grid.rows, "tiles.row")
            self.start_indices(grid.merged)

    def start_indices(self, merged: Sequence[n.Loop]) -> None:
        """The sweep's own index goes through all that they would."""
        for level in merged:
            start = self.values.text(level.start)
            self.out.line(f"const int64_t {self.names.of(level.index)} = {start};")

    @contextmanager
    def sweep(self, loop: n.Loop, tiles: str) -> Iterator[None]:
        """What the caller prints comes first for each tile."""
        self.flush()
        self.index, private = loop.index, self.scopes.private[loop]
        steps = [
            node
            for node in walk(loop.body)
            if isinstance(node, n.Assign) and isinstance(node.target, Var)
        ]
        self.varying = set(self.grid.resident)
        while more := {
            step.target
            for step in steps
            if isinstance(step.target, Var)
            and step.target in private - self.varying
            and not self.is_uniform(step.value)
        }:
            self.varying |= more
        looped = set(walk(node for node in walk(loop.body) if isinstance(node, n.Loop)))
        for total in dict.fromkeys(step.target for step in steps):
            if isinstance(total, Var) and total not in private | self.grid.resident:
                its = [step for step in steps if step.target is total]
                in_loop = not looped.isdisjoint(its)
                combine, type = lane_operation(total, its, in_loop, self.unit.family)
                tile = self.buffers.reserve(type, f"{stem_of(total.name)}_lanes")
                self.lanes[total] = Lanes(tile, combine)
        with self.out.braces(f"for (npu::Tiles tiles({tiles}); tiles.next();)"):
            self.out.line("const int32_t count = tiles.count, padded = tiles.padded;")
            yield
            self.define_index(loop, "tiles.column")
            self.start_lanes()
            self.body(loop.body, frozenset())
            self.flush(ends_sweep=True)
            self.fold_lanes()
        self.index, self.varying, self.lanes, self.current = None, set(), {}, {}

    def start_lanes(self) -> None:
        if self.lanes:
            with self.out.braces("if (tiles.starts_batch())"):
                self.values.vector.segment.barrier()
                for lanes in self.lanes.values():
                    start = constant(ops.identity_of(lanes.combine, lanes.tile.type)).text
                    self.out.line(f"Duplicate({lanes.tile.name}, {start}, tiles.lanes());")

    def fold_lanes(self) -> None:
        if self.lanes:
            self.buffers.has_spare = True
            with self.out.braces("if (tiles.ends_batch())"):
                for total, lanes in self.lanes.items():
                    text = f"npu::{FOLDS[lanes.combine]}({lanes.tile.name}, spare, tiles.lanes())"
                    self.accumulate(total, lanes.combine, Scalar(text, lanes.tile.type))

    def accumulate(self, total: Var, combine: str, term: Scalar) -> None:
        name = self.names.of(total)
        if combine == "add" and total.type is term.type is FLOAT32:
            self.out.line(f"{name} += {term.text};")
        else:
            value = self.values.combined(combine, self.on_scalar_unit(total), term)
            self.out.line(f"{name} = {value.text};")

    def body(self, body: n.Body, live: frozenset[Name]) -> None:
        """`live` has the variables that may be read after it."""
        for place, node in enumerate(body):
            after = live | body_effects(body[place + 1 :]).reads
            declared = self.scopes.declared_at.get(node, [])
            scalars = [v for v in declared if isinstance(v, Var) and v not in self.varying]
            is_constant = isinstance(node, n.Assign) and scalars == [node.target]
            is_constant = is_constant and self.definitions[scalars[0]] == 1
            for variable in [] if is_constant else scalars:
                name = self.names.of(variable)
                plain = f"{scalar_name(held(variable.type))} {name} = 0;"
                self.out.line(f"npu::Sum {name};" if variable in self.compensated else plain)
            if self.index is None:
                self.out.locate(node.position)
            self.values.vector.position = node.position
            if isinstance(node, n.Assign):
                self.assign(node, after | effects(node).reads, is_constant)
            elif not isinstance(node, n.Allocate) or self.index is not None:
                self.control(node, after)

    def control(self, node: n.Node, after: frozenset[Name]) -> None:
        live = (after | effects(node).reads) - self.scopes.private.get(node, frozenset())
        if isinstance(node, n.Map):
            with self.sweep(node, f"{self.values.text(node.stop - node.start)}, tile"):
                pass
        elif isinstance(node, n.Loop) and (nest := as_one_sweep(node, self.memory.stride)):
            with self.sweep(nest[-1], f"{self.values.text(extent(nest))}, tile"):
                self.start_indices(nest[:-1])
        elif isinstance(node, n.Loop):
            self.flush(live)
            start = self.values.text(node.start, "the start of a loop")
            stop = self.values.scalar(node.stop, "the length of a loop").text
            index, (before, step) = self.names.of(node.index), "<+" if node.step is ONE else ">-"
            head = f"for (int64_t {index} = {start}; {index} {before} {stop}; {step * 2}{index})"
            self.give_homes(node, live)
            with self.braces(head, live):
                self.body(node.body, live)
        elif isinstance(node, n.Branch):
            self.flush(live)
            condition = self.values.text(node.condition, "the condition of a branch")
            self.give_homes(node, live)
            with self.braces(f"if ({condition})", live):
                self.body(node.then, live)
            if node.otherwise:
                with self.braces("else", live):
                    self.body(node.otherwise, live)
        else:
            kinds = {n.While: "a while loop", n.Allocate: "an array for each element"}
            found = kinds.get(type(node), "a break, a continue or a choice of arrays")
            raise UnsupportedError(f"line {node.position.line} has {found}")

    def give_homes(self, node: n.Node, live: frozenset[Name]) -> None:
        """A variable that a loop or branch assigns is in its home on every path through it."""
        for variable in sorted(self.varying & live & effects(node).writes, key=repr):
            self.current[variable] = self.home(variable)

    def assign(self, node: n.Assign, live: frozenset[Name], is_constant: bool) -> None:
        target = node.target
        is_scalar = isinstance(target, Var) and target not in (*self.varying, *self.lanes)
        # Scalar statements are printed ahead of the instructions that are waiting.
        if self.memory.must_wait(node) or (is_scalar and not is_constant):
            self.flush(live)
            self.values.vector.position = node.position
        values = self.values
        if isinstance(target, Var) and target in self.lanes:
            lanes = self.lanes[target]
            term = values.vector.tile(values.value(lanes.term(node.value)))
            template = f"{COMMUTATIVE[lanes.combine]}({{0}}, {{1}}, {{2}}, count)"
            step = Instruction(template, lanes.tile, (lanes.tile, term), node.position)
            values.vector.segment.instructions.append(step)
            return
        if isinstance(target, Var) and target in self.grid.totals:
            self.accumulate(target, node.combine, values.scalar(node.value))
            return
        combined = Op(node.combine, [target, node.value], target.type)
        value = values.value(combined if node.combine else node.value)
        if isinstance(target, Load):
            self.memory.store(target, value)
            return
        values.forget(target)
        if isinstance(value, Scalar) and is_scalar:
            declaration = f"const {scalar_name(value.type)} " * is_constant
            self.out.line(f"{declaration}{self.names.of(target)} = {value.text};")
        else:
            self.current[target] = value

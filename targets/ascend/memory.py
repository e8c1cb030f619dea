"""A kernel's accesses to global memory, and the order that they must keep."""

from __future__ import annotations

from typing import TYPE_CHECKING

from docc.analysis.accesses import Access, accesses
from docc.sdfg import nodes as n
from docc.sdfg import ops
from docc.sdfg.effects import body_effects, inputs
from docc.sdfg.expr import ONE, ZERO, Expr, Load, Var, split_linear
from docc.sdfg.traverse import walk
from docc.sdfg.types import BOOL, FLOAT16, Array
from docc.targets.ascend.lowering import FIRST
from docc.targets.ascend.segments import Copy
from docc.targets.ascend.values import (
    UINT8,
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
    from docc.targets.ascend.kernel_printer import Kernel

_FENCE = "PipeBarrier<PIPE_ALL>();"


class Memory:
    def __init__(self, kernel: Kernel, body: n.Body) -> None:
        self.kernel, self.unit, self.aliasing = kernel, kernel.unit, kernel.unit.aliasing
        #: The shape of each array that a point makes for itself. Each core has room for one.
        self.scratch: dict[Array, tuple[Expr, ...]] = {}
        for node in walk(body):
            if isinstance(node, n.Allocate):
                if node.zeroed or not all(map(kernel.host_knows, node.shape)):
                    raise UnsupportedError(f"each iteration makes its own {node.array}")
                if self.scratch.setdefault(node.array, node.shape) != node.shape:
                    raise UnsupportedError(f"{node.array} changes its size")
        self.written = self.aliasing.overlapping(body_effects(body).writes)
        self.fenced = self._fenced(body)
        self.used: dict[Array, None] = {}
        #: What the segment stores at its end.
        self.pending: dict[Load, Value] = {}
        #: Whether any elements that share a tile are not adjacent.
        self.is_strided = False

    def _fenced(self, body: n.Body) -> set[Array]:
        """The arrays in which a core may come back to what it has stored. Loads and stores run
        in different pipes, so it must then wait for the store."""
        found = list(accesses(body))
        serial = {x.index for x in walk(body) if isinstance(x, n.Loop) and not isinstance(x, n.Map)}
        fenced = set(self.scratch)
        for array in {access.array for access in found if access.writes}:
            its = [access for access in found if self.aliasing.may_alias(access.array, array)]
            if (
                len({(access.array, access.subscripts) for access in its}) > 1
                or any(self._may_repeat(access, serial) for access in its)
                or (len(its) > 1 and not self.kernel.is_straight)
            ):
                fenced.add(array)
        return fenced

    def _may_repeat(self, access: Access, serial: set[Var]) -> bool:
        """Whether two iterations of a serial loop around it may reach one element."""

        def follows(subscript: Expr, index: Var) -> bool:
            return any(self.kernel.host_knows(subscript + step) for step in (index, -index))

        places = access.subscripts if self.aliasing.has_distinct_elements(access.array) else None
        return not all(
            any(follows(subscript, index) for subscript in places or ())
            for index, *_ in access.ranges
            if index in serial
        )

    def offset(self, load: Load) -> Expr:
        array = load.array
        if array.packed:
            raise UnsupportedError(f"the elements of {array} are misaligned")
        if array in self.scratch:
            strides = list(ops.dense_strides(self.scratch[array], array.order))
        else:
            strides = self.unit.layouts.strides[array]
        pairs = zip(load.args, strides, strict=True)
        return self.unit.canonical(sum((place * stride for place, stride in pairs), ZERO + 0))

    def stride(self, load: Load, index: Var) -> Expr | None:
        """How far a step of the index moves an element, if that is the same everywhere."""
        slope, rest = split_linear(self.offset(load), index) or (None, ZERO)
        return None if slope is None or index in rest.variables else slope

    def address(self, load: Load) -> str:
        offset, index = self.offset(load), self.kernel.index
        offset = offset if index is None else ops.substitute(offset, {index: FIRST})
        self.used[load.array] = None
        name = self.unit.names.of(load.array)
        return name if offset is ZERO else f"{name} + {self.kernel.values.scalar(offset).text}"

    def placement(self, load: Load) -> tuple[str, str | None]:
        """The arguments of a tile's copy after the tile; and the stride, unless it is one."""
        kernel = self.kernel
        assert kernel.index is not None
        in_tiles(load.type, kernel.buffers.family)
        step = self.stride(load, kernel.index)
        if step is None or not kernel.is_uniform(self.offset(load) - step * kernel.index):
            raise UnsupportedError(f"it gathers or scatters the elements of {load.array}")
        if step is ONE:
            rows = None if kernel.row_index is None else self.stride(load, kernel.row_index)
            return "tiles" if rows is None else f"tiles, {kernel.values.text(rows)}", None
        if load.type.size not in (2, 4):
            raise UnsupportedError(f"the {load.type} elements of {load.array} are not adjacent")
        self.is_strided = True
        return f"tiles, {kernel.values.text(step)}", kernel.values.scalar(step).text

    def load(self, load: Load) -> Value:
        kernel, type = self.kernel, held(load.type)
        values, name = kernel.values, self.unit.names.of(load.array)
        if load in self.pending:
            return self.pending[load]
        if kernel.is_uniform(load):
            address = self.address(load)
            text = f"npu::global({address}).GetValue(0)"
            if load.array in self.written:
                text, kernel.buffers.has_cell = f"cell.read({address})", True
            if type in (FLOAT16, BOOL):
                text = f"static_cast<{scalar_name(type)}>({text})"
            return values.named(Scalar(text, type), f"{name}_item")
        arguments, stride = self.placement(load)
        tile = Tile(UINT8 if type is BOOL else type)
        call = f"npu::load{'_spread' * bool(stride)}({{0}}, {self.address(load)}, {arguments});"
        values.vector.segment.loads.append(Copy(call, tile, name, bool(stride)))
        if stride:
            template = f"npu::pack({{0}}, {{1}}, spare, count, {stride} < 0)"
            return values.vector.emit(template, type, tile)
        return values.vector.from_bytes(tile) if type is BOOL else tile

    def must_wait(self, node: n.Assign) -> bool:
        """Whether a statement may touch, by another name, an element that is still to be stored."""
        touched = [load for expr in (*inputs(node), node.target) for load in expr.loads]
        return any(
            load is not stored and self.aliasing.may_alias(load.array, stored.array)
            for stored in self.pending
            for load in touched
        )

    def store(self, target: Load, value: Value) -> None:
        kernel = self.kernel
        if kernel.index is None:
            assert isinstance(value, Scalar)
            kernel.buffers.has_cell = True
            text = f"uint8_t({value.text})" if value.type is BOOL else value.operand
            write = f"cell.write<{element_name(value.type)}>({self.address(target)}, {text});"
            for line in [_FENCE, write, _FENCE] if target.array in self.fenced else [write]:
                kernel.out.line(line)
        elif kernel.is_uniform(target):
            raise UnsupportedError(f"its iterations write the same element of {target.array}")
        else:
            self.pending[target] = value
        for name in self.aliasing.overlapping([target.array]):
            kernel.values.forget(name)

    def add_stores(self, ends_sweep: bool) -> list[str]:
        """Give the segment its stores. Returns the lines that must follow it."""
        vector, stored = self.kernel.values.vector, self.pending
        self.pending = {}
        for target, value in stored.items():
            arguments, stride = self.placement(target)
            tile = vector.to_bytes(value) if value.type is BOOL else vector.tile(value)
            if stride:
                tile = vector.emit("npu::spread({0}, {1}, count)", tile.type, tile)
            address, name = self.address(target), self.unit.names.of(target.array)
            call = f"npu::store{'_spread' * bool(stride)}({address}, {{0}}, {arguments});"
            vector.segment.store(Copy(call, tile, name, bool(stride)))
        interrupted = self.kernel.is_straight and not ends_sweep
        return [_FENCE] * any(interrupted or target.array in self.fenced for target in stored)

"""Prints a scheduled SDFG as one file of CUDA or HIP: its kernels, and the host's code."""

import re
from collections.abc import Iterator

from docc.codegen import boundary
from docc.codegen.spelling import type_name
from docc.codegen.unit import Function
from docc.sdfg import StructuredSDFG
from docc.sdfg import nodes as n
from docc.sdfg.device import Atomic, Launch
from docc.sdfg.effects import body_effects
from docc.sdfg.expr import Var
from docc.sdfg.traverse import walk
from docc.sdfg.types import Array
from docc.targets.device.printer import DeviceUnit, HostStatements, identifiers_avoiding
from docc.targets.gpu.kernel_printer import KernelLayout, KernelStatements

#: What may be a macro or a built-in variable, once the vendor's and the C library's headers are in.
_TAKEN = re.compile(
    r"[A-Z]_|[A-Z][A-Z0-9]+($|_)|(PRI|SCN)[a-zX]|(cuda|hip|CU)[A-Z]|(sa|si|sigev|st)_"
    r"|(errno|std(in|out|err)|math_errhandling|sched_priority|dim3|warpSize"
    r"|threadIdx|blockIdx|blockDim|gridDim)$"
)
#: The type of a kernel's parameter, its name, and what the host passes for it.
Argument = tuple[str, str, str]


class GpuUnit(DeviceUnit):
    identifiers = identifiers_avoiding(_TAKEN)

    def __init__(self, sdfg: StructuredSDFG, symbol: str, line_directives: bool) -> None:
        super().__init__(sdfg, symbol, line_directives)
        # Strides that the precondition makes equal then share their index arithmetic.
        for array in sdfg.arrays:
            self.layouts.strides[array] = list(map(self.canonical, self.layouts.strides[array]))

    def main_statements(self) -> HostStatements:
        return _Launches(self)

    def includes(self) -> list[str]:
        return ["gpu/plan", *sorted(self.headers), *["gpu/complex"] * ("complex" in self.headers)]

    def declarations(self) -> Iterator[str]:
        yield from super().declarations()
        launches = (node for node in walk(self.sdfg.body) if isinstance(node, Launch))
        if any(launch.depth and KernelLayout(launch).totals for launch in launches):
            yield f"docc::gpu::BlockCounter {self.own_name('counter')};"


class _Launches(HostStatements):
    unit: GpuUnit

    def launch(self, node: Launch) -> None:
        if isinstance(product := node.body[0], n.MatMul):
            self.matrix_product(product)
            return
        layout, plan = KernelLayout(node), self.unit.own_name("plan")
        kernel = KernelStatements(self.unit, node, layout)
        shape = f"{layout.ranges(self.cpp)}, {self.cpp(node.lanes)}, {node.unroll}"
        with self.braces(f"if (docc::gpu::Plan<{node.depth}> {plan}{{{shape}}})"):
            planned = list(self.planned(node, layout, kernel))
            for type, name, value in planned:
                self.line(f"const {type} {name} = {value};")
            arguments = [
                (f"docc::gpu::Grid<{node.depth}>", self.unit.own_name("grid"), f"{plan}.grid"),
                *((type, name, name) for type, name, _ in planned),
                *self.operands(node, layout),
            ]
            kernel.kernel()
            name = self.kernel_name(node)
            parameters = [(type, name) for type, name, _ in arguments]
            self.unit.functions.append(
                Function(name, parameters, [], kernel.lines, False, "DOCC_KERNEL")
            )
            sizes = f"{plan}.blocks, docc::gpu::block_size, {plan}.shared_bytes"
            values = ", ".join(value for _, _, value in arguments)
            self.line(f"DOCC_LAUNCH_SHARED({name}, {sizes}, {values});")
            self.add_totals(layout, kernel)

    def planned(
        self, node: Launch, layout: KernelLayout, kernel: KernelStatements
    ) -> Iterator[Argument]:
        own_name = self.unit.own_name
        plan = own_name("plan")
        for array, count in zip(node.binned, node.bin_counts, strict=True):
            bins = f"{plan}.bins<{type_name(array.type)}>({self.cpp(count)})"
            yield "docc::gpu::Bins", self.names.of(array, "bins"), bins
        for scratch in layout.scratch:
            shape = ", ".join(map(self.cpp.exact, scratch.shape))
            offset = f"{plan}.reserve<{type_name(scratch.array.type)}>({shape})"
            yield "int64_t", kernel.scratch_offset(scratch), offset
        if layout.scratch:
            yield "docc::gpu::Scratch", own_name("scratch"), f"{plan}.scratch()"
        if layout.totals:
            totals = f"{plan}.totals({layout.total_bytes}, {own_name('counter')})"
            yield "docc::gpu::Totals", own_name("totals"), totals

    def operands(self, node: Launch, layout: KernelLayout) -> Iterator[Argument]:
        done, unit = body_effects(node.body), self.unit
        outside = unit.taken_by(layout.nest[0]).difference(layout.totals)
        written = unit.aliasing.overlapping(done.writes)
        atomic = any(isinstance(inner, Atomic) for inner in walk(node.body))
        for name in sorted(outside, key=lambda name: (isinstance(name, Var), name.name)):
            given = self.names.of(name)
            if not isinstance(name, Array):
                yield type_name(name.type), given, given
                continue
            type = self.layouts.pointer_type(name)
            if not name.packed:
                # The compiler moves accesses through such a pointer across barriers.
                alone = name not in written or (
                    not (layout.has_teams or atomic)
                    and unit.aliasing.overlapping([name]).isdisjoint(done.mentions - {name})
                )
                constant = "const " * (name not in done.writes)
                type = f"{constant}{type_name(name.type)}*{' __restrict' * alone}"
            received = self.names.of(name, "global") if name in node.binned else given
            yield type, received, self.on_device(given)

    def add_totals(self, layout: KernelLayout, kernel: KernelStatements) -> None:
        if not layout.totals:
            return
        results, totals = self.unit.own_name("outcome"), self.unit.own_name("totals")
        self.line(f"const docc::gpu::Results<{layout.total_bytes}> {results}({totals});")
        for variable, offset in layout.totals.items():
            combine = kernel.combiner(layout.combines[variable], variable.type)
            self.line(f"{results}.add_to({self.cpp(variable)}, {offset}, {combine});")

    def matrix_product(self, node: n.MatMul) -> None:
        self.unit.headers.add("gpu/matmul")
        parts = []
        for view in (node.target, node.left, node.right):
            _, strides = boundary.window(view, self.cpp)
            pairs = zip(view.axes, strides, strict=True)
            sizes = [self.cpp(e) for axis, stride in pairs for e in (axis.extent, stride)]
            parts.append(f"{{{self.start_on_device(view)}, {', '.join(sizes)}}}")
        parts += [self.cpp(node.scale), str(node.accumulate).lower()]
        self.line(f"docc::gpu::matmul<{type_name(node.scale.type)}>({', '.join(parts)});")

"""Prints a scheduled SDFG as one file of Ascend C: its kernels, and the host's code."""

import re
from functools import cached_property

from docc.codegen.spelling import type_name
from docc.codegen.unit import Function
from docc.sdfg import nodes as n
from docc.sdfg import ops
from docc.sdfg.device import Launch
from docc.sdfg.expr import Expr, Var, product
from docc.sdfg.traverse import walk
from docc.sdfg.types import FLOAT16, FLOAT32
from docc.targets.ascend.chips import Family
from docc.targets.ascend.kernel_printer import Kernel
from docc.targets.ascend.products import is_transposed
from docc.targets.ascend.values import element_name, scalar_name
from docc.targets.device.printer import DeviceUnit, HostStatements, identifiers_avoiding

#: The names of the vendor's API, of the C library's macros, and of what every kernel has.
_TAKEN = re.compile(
    r"[A-Z]\w|acl[A-Zr]|(sa|si|sigev|st)_|(errno|std(in|out|err)|half|npu|matmul|block_(idx|num)"
    r"|tiles?|grid|plan|point|count|padded|pipe|in|out|inputs|outputs|work|spare(_buffer)?|cell)$"
)


class AscendUnit(DeviceUnit):
    identifiers = identifiers_avoiding(_TAKEN)
    family: Family

    def main_statements(self) -> HostStatements:
        return _Launches(self)

    def includes(self) -> list[str]:
        return ["ascend/plan", *sorted(self.headers)]

    @cached_property
    def _values(self) -> dict[Expr, Expr]:
        steps = (node for node in walk(self.sdfg.body) if isinstance(node, n.Assign))
        return {
            step.target: step.value
            for step in steps
            if isinstance(step.target, Var)
            and self.definitions[step.target] == 1
            and step.target not in self.sdfg.symbols
            and not step.combine
        }

    def only_value(self, expr: Expr) -> Expr:
        """What a variable is assigned, if that happens in one place."""
        return self._values.get(expr, expr)


def unit_for(chosen: Family) -> type[AscendUnit]:
    class ChipUnit(AscendUnit):
        family = chosen

    return ChipUnit


class _Launches(HostStatements):
    unit: AscendUnit

    def launch(self, node: Launch) -> None:
        if isinstance(node.body[0], n.MatMul):
            self.matrix_product(node.body[0])
            return
        kernel = Kernel(self.unit, node)
        if kernel.memory.is_strided:
            self.unit.headers.add("ascend/strides")
        grid, sizes = kernel.grid, [self.cpp(size) for size in kernel.grid.sizes()]
        if grid.is_swept:
            sizes += [str(kernel.buffers.capacity), str(grid.several_rows).lower()]
        with self.braces(f"if (const npu::Plan plan{{{', '.join(sizes)}}})"):
            #: The type of each parameter, its name, and what the host passes.
            arguments = [("npu::Grid", "grid", "plan.grid")]
            for array in dict.fromkeys([*kernel.memory.used, *kernel.memory.scratch]):
                name, type = self.names.of(array), element_name(array.type)
                if array in kernel.memory.scratch:
                    size = self.cpp(product(kernel.memory.scratch[array]))
                    self.line(f"const npu::PerBlock<{type}> {name}(plan, {size});")
                    value = f"{name}.data()"
                else:
                    value = f"({type}*){self.on_device(name)}"
                arguments.append((f"__gm__ {type}*", name, value))
            for total in grid.totals:
                name = self.names.of(total, "parts")
                type = element_name(FLOAT32 if total.type is FLOAT16 else total.type)
                self.line(f"const npu::PerBlock<{type}> {name}(plan, 1);")
                arguments.append((f"__gm__ {type}*", name, f"{name}.data()"))
            for expr, scalar in kernel.parameters.items():
                passed = ops.cast(expr, FLOAT32) if expr.type is FLOAT16 else expr
                arguments.append((scalar_name(scalar.type), scalar.text, self.cpp.exact(passed)))
            name = self.kernel_name(node)
            parameters = [(type, parameter) for type, parameter, _ in arguments]
            qualifiers = 'extern "C" __global__ __vector__'
            self.unit.functions.append(
                Function(name, parameters, [], kernel.lines, False, qualifiers)
            )
            self.line(f"DOCC_LAUNCH({name}, plan.blocks, {', '.join(a[2] for a in arguments)});")
            for total, combine in grid.totals.items():
                self.add_parts(total, grid.outer[total], combine)

    def add_parts(self, total: Var, outer: Var, combine: str) -> None:
        part = Var("block part", FLOAT32 if total.type is FLOAT16 else total.type)
        parameter = f"{type_name(part.type)} {self.names.of(part)}"
        with self.braces(f"{self.names.of(total, 'parts')}.each([&]({parameter})"):
            self.assign(n.Assign(outer, ops.cast(part, outer.type), combine))
        self.lines[-1] += ");"

    def matrix_product(self, node: n.MatMul) -> None:
        self.unit.headers.add("ascend/matmul")
        type, addresses = element_name(node.left.element.type), []
        for view in (node.target, node.left, node.right):
            addresses.append(f"({element_name(view.element.type)}*)({self.start_on_device(view)})")
        flags = ", ".join(
            str(is_transposed(view, self.layouts)).lower() for view in (node.left, node.right)
        )
        name = self.kernel_name(node)
        parameters = [("npu::Split", "split"), ("__gm__ float*", "c")]
        parameters += [(f"__gm__ {type}*", "a"), (f"__gm__ {type}*", "b")]
        lines = [f"  npu::multiply<{type}, {flags}>(split, c, a, b);"]
        qualifiers = 'extern "C" __global__ __cube__'
        self.unit.functions.append(Function(name, parameters, [], lines, False, qualifiers))
        sizes = ", ".join(self.cpp(axis.extent) for axis in (*node.target.axes, node.left.axes[1]))
        plan = f"npu::ProductPlan<{type}, {flags}> plan{{{addresses[0]}, {sizes}}}"
        with self.braces(f"if (const {plan})"):
            values = ", ".join(["plan.split", *addresses])
            self.line(f"DOCC_LAUNCH({name}, plan.blocks, {values});")

"""Prints the code that runs on a GPU. The same text is CUDA and HIP."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from docc.codegen.expressions import _ATOM, Expressions, Text
from docc.codegen.spelling import type_name
from docc.codegen.statements import Statements
from docc.sdfg import nodes as n
from docc.sdfg import ops
from docc.sdfg.device import Atomic, Barrier, Fold, Launch, Leader, Scan, Spread
from docc.sdfg.effects import Name
from docc.sdfg.expr import ONE, Op, Var, product
from docc.sdfg.traverse import walk
from docc.sdfg.types import INT, Array, ScalarType
from docc.targets.device.printer import DeviceUnit

_WRAPPING = {"add": "plus", "subtract": "minus", "multiply": "times", "negative": "minus"}
_OWN_COMPLEX = frozenset(("sqrt", "exp", "exp2", "log", "log2", "log10", "power"))


class KernelExpressions(Expressions):
    def _operation(self, expr: Op) -> Text:
        type = expr.type
        if type.kind == "c" and expr.name in _OWN_COMPLEX:
            return f"docc::gpu::complex_{expr.name}({', '.join(map(self.exact, expr.args))})", _ATOM
        if expr.name not in _WRAPPING or not type.is_integer or type is INT:
            return super()._operation(expr)
        operands = ", ".join(["0", *map(self, expr.args)][-2:])
        return f"docc::gpu::{_WRAPPING[expr.name]}<{type_name(type)}>({operands})", _ATOM


def grid_of(launch: Launch) -> list[n.Map]:
    nest, body = [], launch.body
    for _ in range(launch.depth):
        [level] = body
        assert isinstance(level, n.Map)
        nest.append(level)
        body = level.body
    return nest


class KernelLayout:
    """What the two sides of a launch must agree on."""

    def __init__(self, launch: Launch) -> None:
        self.nest = grid_of(launch)
        reductions = self.nest[0].reductions
        self.combines = {r.target: r.combine for r in reductions}
        variables = [r.target for r in reductions if isinstance(r.target, Var)]
        #: The offset of each total. The widest come first, so that all are aligned.
        self.totals: dict[Var, int] = {}
        self.total_bytes = 0
        for variable in sorted(dict.fromkeys(variables), key=lambda v: -v.type.size):
            self.totals[variable] = self.total_bytes
            self.total_bytes += variable.type.size
        nodes = list(walk(launch.body))
        self.scratch = [x for x in nodes if isinstance(x, n.Allocate) and not x.on_stack]
        together = Barrier | Fold | Leader | Scan | Spread
        self.has_teams = bool(self.scratch) or any(isinstance(x, together) for x in nodes)
        self.has_teams |= launch.lanes is not ONE

    def ranges(self, cpp: Expressions) -> str:
        return "{" + ", ".join(f"{{{cpp(m.start)}, {cpp(m.stop)}}}" for m in self.nest) + "}"


class KernelStatements(Statements):
    def __init__(self, unit: DeviceUnit, launch: Launch, layout: KernelLayout) -> None:
        super().__init__(unit)
        self.cpp = KernelExpressions(self.names, self.layouts)
        self.launch, self.layout, self.own_name = launch, layout, unit.own_name
        self.team = unit.own_name("team")

    def scratch_offset(self, node: n.Allocate) -> str:
        return self.names.of(node.array, f"offset{self.layout.scratch.index(node) or ''}")

    def kernel(self) -> None:
        launch, layout, grid = self.launch, self.layout, self.own_name("grid")
        self.locate(launch.position)
        if layout.has_teams:
            self.line(f"const docc::gpu::Team {self.team}({grid}.team_shift);")
        for variable in layout.totals:
            start = self.identity(layout.combines[variable], variable.type)
            self.line(f"{type_name(variable.type)} {self.cpp(variable)} = {start};")
        for array in launch.binned:
            opened = f"{self.names.of(array, 'bins')}.open({self.bin_arguments(array)})"
            self.line(f"auto* const {self.names.of(array)} = {opened};")
        each = f"each({self.team}, " if layout.has_teams else f"each<{launch.unroll}>("
        with self.closure(f"{grid}.{each}{layout.ranges(self.cpp)}, ", layout.nest):
            self.body(layout.nest[-1].body)
        for array in launch.binned:
            combine = self.atomic_combiner(layout.combines[array], array.type)
            self.line(
                f"{self.names.of(array, 'bins')}.close({self.bin_arguments(array)}, {combine});"
            )
        if layout.totals:
            self.totals()

    def bin_arguments(self, array: Array) -> str:
        identity = self.identity(self.layout.combines[array], array.type)
        return f"{self.names.of(array, 'global')}, {identity}"

    def totals(self) -> None:
        totals, combines = self.own_name("totals"), self.layout.combines
        for variable, offset in self.layout.totals.items():
            combine = self.combiner(combines[variable], variable.type)
            self.line(f"{totals}.contribute({offset}, {self.cpp(variable)}, {combine});")
        with self.braces(f"if ({totals}.is_last_block())"):
            for variable, offset in self.layout.totals.items():
                operation = combines[variable], variable.type
                start, combine = self.identity(*operation), self.combiner(*operation)
                self.line(f"{totals}.conclude({offset}, {start}, {combine});")

    @contextmanager
    def closure(self, call: str, loops: Sequence[n.Loop]) -> Iterator[None]:
        """The body of some loops, as the last argument of a call."""
        outer = self.breaks, self.continues
        self.breaks = self.continues = frozenset()
        indices = ", ".join(f"int64_t {self.cpp(loop.index)}" for loop in loops)
        with self.braces(f"{call}[&]({indices})"):
            yield
        self.lines[-1] += ");"
        self.breaks, self.continues = outer

    def identity(self, combine: str, type: ScalarType) -> str:
        return f"{type_name(type)}({self.cpp(ops.identity_of(combine, type))})"

    def combiner(self, combine: str, type: ScalarType) -> str:
        operands = [Var("left", type), Var("right", type)]
        declared = ", ".join(f"{type_name(type)} {self.cpp(operand)}" for operand in operands)
        value = self.cpp(Op(combine, operands, type))
        return f"[]({declared}) -> {type_name(type)} {{ return {value}; }}"

    def atomic_combiner(self, combine: str, type: ScalarType) -> str:
        is_native = combine == "add" and type.size >= 4
        return "docc::gpu::Add()" if is_native else self.combiner(combine, type)

    def node(self, node: n.Node, ending: frozenset[str]) -> None:
        team = self.team
        match node:
            case Atomic(target=target) if not isinstance(target, Var):
                value = f"{type_name(target.type)}({self.cpp(node.value)})"
                combine = self.atomic_combiner(node.combine, target.type)
                self.line(f"docc::gpu::atomic({self.cpp.address(target)}, {value}, {combine});")
            case Spread():
                call = f"{team}.each<{node.unroll}>({self.cpp(node.start)}, {self.cpp(node.stop)}, "
                with self.closure(call, [node]):
                    self.body(node.body)
            case Scan():
                self.scan(node)
            case Fold():
                self.fold(node)
            case Leader():
                with self.braces(f"if ({team}.leads())"):
                    self.body(node.body)
            case Barrier():
                self.line(f"{team}.wait();")
            case _:
                super().node(node, ending)

    def assign(self, node: n.Assign) -> None:
        if (
            node.combine in _WRAPPING
            and node.target.type.is_integer
            and node.target.type is not INT
        ):
            node = n.Assign(
                node.target, Op(node.combine, [node.target, node.value], node.value.type)
            )
        super().assign(node)

    def scan(self, node: Scan) -> None:
        operation = node.combine, node.carried.type
        increment = (
            f"[&](int64_t {self.cpp(node.index)}) {{ return {self.cpp.exact(node.increment)}; }}"
        )
        parts = [*map(self.cpp, (node.start, node.stop, node.carried)), self.identity(*operation)]
        separator = ",\n" + "  " * (self.depth + 2)
        arguments = separator.join([", ".join(parts), self.combiner(*operation), increment, ""])
        with self.closure(f"{self.team}.scan({arguments}", [node]):
            self.body(node.body)

    def fold(self, node: Fold) -> None:
        totals = [(r.target, r.combine) for r in node.reductions if isinstance(r.target, Var)]
        for variable, combine in totals:
            start = self.identity(combine, variable.type)
            self.line(f"if (!{self.team}.leads()) {self.cpp(variable)} = {start};")
        self.body(node.body)
        for variable, combine in totals:
            name = self.cpp(variable)
            self.line(
                f"{name} = {self.team}.total({name}, {self.combiner(combine, variable.type)});"
            )

    def declare(self, name: Name) -> None:
        if isinstance(name, Var):
            return super().declare(name)
        self.line(f"{type_name(name.type)}* {self.names.of(name)}{{}};")
        for stride in self.layouts.stride_variables[name].values():
            self.declare(stride)

    def allocate(self, node: n.Allocate, declares: bool) -> None:
        if node.on_stack:
            return super().allocate(node, declares)
        name, element = self.names.of(node.array), type_name(node.array.type)
        place = (
            f"{self.own_name('scratch')}.of<{element}>({self.team}, {self.scratch_offset(node)})"
        )
        self.line(f"{f'{element}* const ' * declares}{name} = {place};")
        strides = ops.dense_strides(node.shape, node.array.order)
        self.set_strides(node.array, strides, "int64_t " * declares)
        if node.zeroed:
            index = self.own_name("element")
            store = f"[&](int64_t {index}) {{ {name}[{index}] = {element}{{}}; }}"
            self.line(f"{self.team}.each<1>(0, {self.cpp(product(node.shape))}, {store});")

"""The statements of one C++ function."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from docc.codegen import boundary, polls, probes, procedures, streams, threads
from docc.codegen.spelling import comment, dtype_code, kind_code, string_literal, type_name
from docc.errors import CompileError, Position
from docc.sdfg import nodes as n
from docc.sdfg import ops
from docc.sdfg.effects import Name
from docc.sdfg.expr import FALSE, ONE, Expr, Op, Var, is_op, product
from docc.sdfg.types import FLOAT16, Array

if TYPE_CHECKING:
    from docc.codegen.unit import Unit

_COMPOUND = {"add": "+", "multiply": "*", "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"}
_OPENMP = _COMPOUND | {"minimum": "min", "maximum": "max"}
_MAX_ERROR_VALUES = 48


class Statements:
    def __init__(self, unit: Unit) -> None:
        self.unit, self.cpp, self.names, self.layouts = unit, unit.cpp, unit.names, unit.layouts
        self.lines: list[str] = []
        self.depth = 1
        self.position = Position()
        #: The labels that `break` and `continue` would reach from here.
        self.breaks: frozenset[str] = frozenset()
        self.continues: frozenset[str] = frozenset()
        self.goto_targets: set[str] = set()
        #: The statements that store somewhere on the way to their targets.
        self.places: dict[n.Node, str] = {}
        #: The loops that run over a part of their range, which the function is given.
        self.given_bounds: dict[n.Node, tuple[str, str]] = {}
        #: Whether the function needs a meter for its polls.
        self.polls = False
        #: The declarations of what its shortcuts remember.
        self.sites: list[str] = []

    def line(self, text: str) -> None:
        if self.unit.line_directives and self.position.line and not text.startswith("//"):
            self.lines.append(f"#line {self.position.line} {string_literal(self.position.file)}")
        self.lines.append("  " * self.depth + text)

    @contextmanager
    def braces(self, head: str) -> Iterator[None]:
        self.line(f"{head} {{".lstrip())
        self.depth += 1
        yield
        self.depth -= 1
        self.lines.append("  " * self.depth + "}")

    def body(self, body: n.Body, ending: frozenset[str] = frozenset()) -> None:
        """`ending` has the labels of the blocks that end where this body does."""
        for node in body:
            self.locate(node.position)
            declared = self.unit.scopes.declared_at.get(node, [])
            if not self.defines_in_place(node, declared):
                for name in declared:
                    self.declare(name)
                self.node(node, ending if node is body[-1] else frozenset())

    def locate(self, position: Position) -> None:
        if position.line and position[:2] != self.position[:2]:
            self.line(comment(f"{position.line}: {position.source_line().strip()}"))
            self.position = position

    def declare(self, name: Name) -> None:
        if isinstance(name, Var):
            self.line(f"{type_name(name.type)} {self.names.of(name)}{{}};")
            return
        self.line(f"{self.layouts.pointer_type(name)} {self.names.of(name)}{{}};")
        if name in self.layouts.counted:
            self.line(f"docc::Buffer {self.layouts.buffer(name)};")
        for stride in self.layouts.stride_variables[name].values():
            self.declare(stride)

    def defines_in_place(self, node: n.Node, declared: Sequence[Name]) -> bool:
        """Print a declaration and its first value as one, where the node allows."""
        if (
            isinstance(node, n.Assign)
            and isinstance(node.target, Var)
            and declared == [node.target]
        ):
            constant = "const " * (
                self.unit.definitions[node.target] == 1 and node.target.type.kind != "O"
            )
            variable = f"{constant}{type_name(node.target.type)} {self.cpp(node.target)}"
            self.line(f"{variable} = {self.cpp(node.value)};")
            return True
        if isinstance(node, n.Allocate) and declared == [node.array]:
            self.allocate(node, declares=True)
            return True
        return False

    def node(self, node: n.Node, ending: frozenset[str]) -> None:
        polls.before(self, node)
        match node:
            case _ if isinstance(node, probes.NODES):
                probes.write(self, node)
            case n.Assign():
                self.assign(node)
            case n.Check():
                self.check(node)
            case n.Allocate():
                self.allocate(node, declares=False)
            case n.Free():
                if node.array in self.layouts.counted:
                    self.line(f"{self.layouts.buffer(node.array)}.reset();")
            case n.Bind():
                self.bind(node)
            case n.MatMul():
                self.matmul(node)
            case n.Call(is_procedure=True):
                procedures.call(self, node)
            case n.Call():
                self.call(node)
            case n.Map(threads=n.Threads()):
                threads.write(self, node)
            case n.Loop():
                own = self.cpp(node.start), self.cpp.comparand(node.stop)
                self.loop(node, *self.given_bounds.get(node, own), ending)
            case n.While():
                self.repeat("while (true)", node, ending)
            case n.Branch():
                self.branch(node)
            case n.Block():
                self.block(node, ending)
            case n.Exit():
                self.exit(node.label)
            case n.Return() if self.unit.is_procedure:
                procedures.set_results(self, node)
                self.line("return;")
            case n.Return():
                probes.before_return(self)
                self.write("results", [node.value])
                self.line("return;")
            case _:
                raise NotImplementedError(
                    f"{type(node).__name__} must be expanded before it is printed"
                )

    def assign(self, node: n.Assign) -> None:
        target, type = self.places.get(node) or self.cpp.place(node.target), node.target.type
        if node.combine in _COMPOUND and type.kind in "iuf" and type is not FLOAT16:
            self.line(f"{target} {_COMPOUND[node.combine]}= {self.cpp(node.value)};")
        elif is_op(node.value, "make_complex") and not node.combine and node.value.size == 3:
            real, imaginary = map(self.cpp, node.value.args)
            self.line(f"{target}.re = {real}, {target}.im = {imaginary};")
        else:
            value = (
                Op(node.combine, [node.target, node.value], type) if node.combine else node.value
            )
            self.line(f"{target} = {self.cpp(value)};")

    def write(self, destination: str, items: Sequence[n.Item]) -> None:
        calls = [call for item in items for call in boundary.writes(item, self.cpp)]
        if calls:
            separator = "" if len(calls) == 1 else "\n" + "  " * (self.depth + 2)
            self.line(separator.join([f"docc::Writer{{{destination}}}", *calls]) + ";")

    def check(self, node: n.Check) -> None:
        if node.condition is not FALSE:
            with self.braces(f"if ({self.cpp(ops.negate(node.condition))})"):
                self.check(
                    n.Check(
                        FALSE, node.exception, node.message, node.values, position=node.position
                    )
                )
            return
        if sum(map(boundary.value_count, node.values)) > _MAX_ERROR_VALUES:
            raise CompileError(
                f"a message may show up to {_MAX_ERROR_VALUES} values", position=node.position
            )
        self.write("error->values", node.values)
        texts = map(string_literal, (node.exception, node.message, node.position.file))
        self.line(
            f"docc::raise(error, {', '.join(texts)}, {node.position.line}, {len(node.values)});"
        )

    def allocate(self, node: n.Allocate, declares: bool) -> None:
        array, name, element = node.array, self.names.of(node.array), type_name(node.array.type)
        if node.on_stack:
            size = self.cpp(product(node.shape))
            self.line(f"alignas(32) {element} {name}[{size}]{'{}' * node.zeroed};")
        else:
            if declares:
                self.line(f"docc::Buffer {self.layouts.buffer(array)};")
            arguments = ", ".join([self.layouts.buffer(array), *map(self.cpp.exact, node.shape)])
            call = f"pool.{'zeros' if node.zeroed else 'empty'}<{element}>({arguments})"
            self.line(f"{f'{element}* ' * declares}{name} = {call};")
        self.set_strides(array, ops.dense_strides(node.shape, array.order), "int64_t " * declares)

    def set_strides(self, array: Array, strides: Sequence[Expr], prefix: str = "") -> None:
        for axis, variable in self.layouts.stride_variables[array].items():
            self.line(f"{prefix}{self.cpp(variable)} = {self.cpp(strides[axis])};")

    def bind(self, node: n.Bind) -> None:
        moves: list[tuple[str, str]] = []
        for binding in node.bindings:
            target, source = binding.target, binding.origin.array
            address = self.cpp.address(binding.origin)
            if target.type is not source.type or target.packed != source.packed:
                shifted = f"(char*)({address}) + {binding.byte_offset}"
                address = f"({self.layouts.pointer_type(target)})({shifted})"
            elif target.packed:
                address = f"{self.layouts.pointer_type(target)}({address})"
            moves.append((self.names.of(target), address))
            if target in self.layouts.counted:
                moves.append((self.layouts.buffer(target), self.layouts.buffer(source)))
            for axis, variable in self.layouts.stride_variables[target].items():
                moves.append((self.cpp(variable), self.cpp.exact(binding.strides[axis])))
        targets = {binding.target for binding in node.bindings}
        if not any(binding.origin.array in targets for binding in node.bindings):
            for name, value in moves:
                self.line(f"{name} = {value};")
            return
        with self.braces(""):
            saved = [self.names.fresh(f"new_{name}") for name, _ in moves]
            for temporary, (_, value) in zip(saved, moves, strict=True):
                self.line(f"const auto {temporary} = {value};")
            for temporary, (name, _) in zip(saved, moves, strict=True):
                self.line(f"{name} = {temporary};")

    def matmul(self, node: n.MatMul) -> None:
        self.unit.headers.add("matmul")
        parts = ["host"]
        for view in (node.target, node.left, node.right):
            address, strides = boundary.window(view, self.cpp)
            sizes = [
                self.cpp(e)
                for axis, stride in zip(view.axes, strides, strict=True)
                for e in (axis.extent, stride)
            ]
            parts.append(f"{{{address}, {', '.join(sizes)}}}")
        parts += [self.cpp(node.scale), str(node.accumulate).lower(), str(node.threaded).lower()]
        self.line(f"docc::matmul<{type_name(node.scale.type)}>({', '.join(parts)});")

    def call(self, node: n.Call) -> None:
        given, received = self.names.fresh("given"), self.names.fresh("received")
        capacity = sum(map(boundary.value_count, node.arguments))
        with self.braces(""):
            self.line(
                f"docc_value {given}[{max(capacity, 1)}], {received}[{max(len(node.results), 1)}];"
            )
            self.write(given, node.arguments)
            for place, result in enumerate(node.results):
                type = result.type if isinstance(result, Var) else result.array.type
                kind = kind_code(type) if isinstance(result, Var) else "DOCC_ARRAY"
                value = f"{received}[{place}]"
                self.line(f"{value}.kind = {kind}, {value}.dtype = {dtype_code(type)};")
            counts = f"{len(node.arguments)}, {given}, {len(node.results)}, {received}"
            routine, unless = string_literal(node.function), ""
            if node.shortcut:
                self.unit.headers.add(node.shortcut.partition("::")[0])
                if node.results[1:]:  # The last may be the number of an `except` clause.
                    self.line(f"{received}[{len(node.results) - 1}].as.integer = 0;")
                site = self.names.fresh("site")
                self.sites.append(f"  docc::Site {site}{{host, {routine}}};")
                exchange = f"docc::Exchange{{{site}, {given}, {given} + {capacity}, {received}}}"
                routine, unless = f"{site}.routine", f"if (!docc::{node.shortcut}({exchange})) "
            self.line(f"{unless}docc::call_host(host, error, {routine}, {counts});")
            for place, result in enumerate(node.results):
                value = f"{received}[{place}]"
                for variable, text in boundary.reads(result, value):
                    self.line(f"{self.cpp(variable)} = {text};")
                if isinstance(result, n.Parameter):
                    address = boundary.pointer(result.array, value, self.cpp)
                    self.line(f"{self.names.of(result.array)} = {address};")
                    self.line(f"{self.layouts.buffer(result.array)}.reset({value}.block);")
                    self.set_strides(result.array, result.strides)

    def loop(
        self, node: n.Loop, start: str, stop: str, ending: frozenset[str] = frozenset()
    ) -> None:
        index = self.cpp(node.index)
        before, advance = ("<", "++") if node.step is ONE else (">", "--")
        for stretch in node.prefetches if isinstance(node, n.Map) else ():
            self.line(
                f"docc::prefetch({self.cpp.address(stretch.first)}, {self.cpp(stretch.count)});"
            )
        with (
            polls.strips(self, node, start, stop) as strip,
            streams.parts(self, node, *strip) as (begin, end),
        ):
            if isinstance(node, n.Map) and node.simd:
                self.simd_pragma(node)
            head = f"for (int64_t {index} = {begin}; {index} {before} {end}; {advance}{index})"
            self.repeat(head, node, frozenset() if polls.has_strips(node) else ending)

    def simd_pragma(self, node: n.Map) -> None:
        """It is left out where OpenMP could not be told of a reduction."""
        clauses = [
            f" reduction({_OPENMP[r.combine]}: {self.names.of(r.target)})"
            for r in node.reductions
            if isinstance(r.target, Var) and r.target.type.is_integer and r.combine in _OPENMP
        ]
        if len(clauses) == len(node.reductions):
            self.line(f"#pragma omp simd{''.join(clauses)}")

    def repeat(self, head: str, loop: n.Loop | n.While, ending: frozenset[str]) -> None:
        outer = self.breaks, self.continues
        last = loop.body[-1] if loop.body else None
        self.breaks, self.continues = (
            ending,
            frozenset([last.label] if isinstance(last, n.Block) else []),
        )
        with self.braces(head):
            polls.in_iteration(self, loop)
            self.body(loop.body)
        self.breaks, self.continues = outer

    def branch(self, node: n.Branch) -> None:
        with self.braces(f"if ({self.cpp(node.condition)})"):
            self.body(node.then)
        if node.otherwise:
            self.lines.pop()
            with self.braces("} else"):
                self.body(node.otherwise)

    def block(self, node: n.Block, ending: frozenset[str]) -> None:
        with self.braces(""):
            self.body(node.body, ending | {node.label})
        if node.label in self.goto_targets:
            self.line(f"{self.names.label(node.label)}:;")

    def exit(self, label: str) -> None:
        if label in self.breaks or label in self.continues:
            self.line("break;" if label in self.breaks else "continue;")
        else:
            self.goto_targets.add(label)
            self.line(f"goto {self.names.label(label)};")

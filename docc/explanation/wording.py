"""The parts of an SDFG, called what the user's source calls them."""

import ast
import os
import re
from functools import cached_property

from docc import host_plans
from docc.analysis.accesses import Access, accesses
from docc.analysis.obstacles import Words
from docc.errors import Position
from docc.explanation.trace import Trace
from docc.frontend.definitions import definition_of
from docc.runtime.specs import ArraySpec, HandleSpec, ScalarSpec
from docc.sdfg import nodes as n
from docc.sdfg.effects import Name, axes_of
from docc.sdfg.expr import Expr, Var
from docc.sdfg.names import TEMPORARY, stem_of
from docc.sdfg.text import show

_CALLBACKS = {"docc.callbacks.print_to_stderr": "print", "docc.callbacks.raise_at": "raise"}


class SourceWords(Words):
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        signature = trace.signature
        self._home = signature.function.__code__.co_filename
        #: The syntax of the program and of those helpers that it runs.
        self._syntax: dict[Position, list[ast.AST]] = {}
        used = {placed.node.position[:2] for placed in trace.before}
        for function, *_ in signature.definitions:
            code = function.__code__
            if any((code.co_filename, line) in used for _, _, line in code.co_lines()):
                for node in ast.walk(definition_of(function)):
                    if isinstance(node, ast.expr | ast.stmt | ast.arg):
                        position = Position(code.co_filename, node.lineno, node.col_offset)
                        self._syntax.setdefault(position, []).append(node)

    def is_loop_statement(self, position: Position) -> bool:
        return any(isinstance(node, ast.For | ast.While) for node in self._syntax.get(position, ()))

    def is_raise_statement(self, position: Position) -> bool:
        return any(isinstance(node, ast.Raise) for node in self._syntax.get(position, ()))

    def place(self, position: Position) -> str:
        elsewhere = f" of {os.path.basename(position.file)}" * (position.file != self._home)
        return f"line {position.line}{elsewhere}"

    def mention(self, name: Name, sets: bool, node: n.Node, loop: n.Node) -> str:
        """Passes merge statements, so the loop's source is asked first."""
        spelt, lines = self.respelt(name.name), []
        for statement in self._syntax.get(loop.position, ()):
            body = getattr(statement, "body", ())
            for part in (part for inner in body for part in ast.walk(inner)):
                updates = isinstance(part, ast.AugAssign)
                used = getattr(part, "target", None) if updates else part
                if isinstance(used, ast.Name) and used.id == spelt:
                    lines += [used.lineno] * (updates or isinstance(used.ctx, ast.Store) == sets)
        if not lines:
            return self.place(node.position)
        return self.place(loop.position._replace(line=max(lines) if sets else min(lines)))

    def knows(self, name: str) -> bool:
        """Whether the source has a name of the SDFG."""
        return name in self._parameters or self.respelt(name) in self._names

    def name(self, name: Name) -> str:
        spelt = self.respelt(name.name)
        return "an intermediate value" if spelt == TEMPORARY else spelt

    def expression(self, expr: Expr) -> str:
        return self.respelt(show(expr))

    def respelt(self, text: str) -> str:
        """Text with the SDFG's names replaced."""
        implicit = {index.name for index in self._implicit_indices}

        def spelling(match: re.Match[str]) -> str:
            name = match[0]
            if name in implicit:  # Without their numbers, they would all be called i.
                return name
            return self._parameters.get(name) or (name if name in self._names else stem_of(name))

        return re.sub(r"[^\W\d]\w*", spelling, text)

    @cached_property
    def _names(self) -> set[str]:
        nodes = (node for group in self._syntax.values() for node in group)
        return {getattr(node, "id", None) or getattr(node, "arg", "") for node in nodes}

    @cached_property
    def _parameters(self) -> dict[str, str]:
        specs = self._trace.signature.specs()
        labels = [s.label for s in specs if isinstance(s, ArraySpec | ScalarSpec | HandleSpec)]
        spelt: dict[str, str] = {}
        for label, parameter in zip(labels, self._trace.parsed.parameters, strict=True):
            if isinstance(parameter, Var):
                spelt[parameter.name] = label
                continue
            spelt[parameter.array.name] = label
            described = [
                *((f"shape[{axis}]", extent) for axis, extent in enumerate(parameter.shape)),
                *((f"strides[{axis}]", stride) for axis, stride in enumerate(parameter.strides)),
                ("flags.writeable", parameter.writeable),
            ]
            for attribute, symbol in described:
                if isinstance(symbol, Var) and symbol in parameter.symbols:
                    spelt.setdefault(symbol.name, f"{label}.{attribute}")
        return spelt

    def access(self, access: Access) -> tuple[str, str]:
        """Passes move a load into the statement that uses it, so its place is looked up."""
        alike = [
            written
            for written in self._written
            if (written.array, written.writes) == (access.array, access.writes)
        ]
        near = [written for written in alike if written.position[:2] == access.position[:2]]
        same = [written for written in (*near, *alike) if written.subscripts == access.subscripts]
        if not same and near and not all(self._is_plain(s) for s in access.subscripts or ()):
            same = [w for w in near if not all(map(self._is_plain, w.subscripts or ()))]
            same = same if len({self._subscript_at(w.position) for w in same}) == 1 else []
        if same:
            return self.place(same[0].position), self._subscript_at(same[0].position) or ""
        parts = [
            ":" if subscript.variables & self._implicit_indices else self.expression(subscript)
            for subscript in access.subscripts or ()
        ]
        text = self.name(access.array) + f"[{', '.join(parts)}]" * bool(set(parts) - {":"})
        return self.place(access.position), text

    @staticmethod
    def _is_plain(subscript: Expr) -> bool:
        return not subscript.loads and "(" not in show(subscript)

    @cached_property
    def _written(self) -> list[Access]:
        """The accesses to single elements, as they were parsed."""
        single = (placed.node for placed in self._trace.before if isinstance(placed.node, n.Assign))
        return [a for a in accesses(tuple(single)) if self._subscript_at(a.position)]

    @cached_property
    def _implicit_indices(self) -> set[Var]:
        return {axis.index for placed in self._trace.before for axis in axes_of(placed.node)}

    def _subscript_at(self, position: Position) -> str | None:
        nodes = self._syntax.get(position, ())
        return next((ast.unparse(node) for node in nodes if isinstance(node, ast.Subscript)), None)

    def interruption(self, node: n.Node) -> str:
        return self.call(node) if isinstance(node, n.Call) else super().interruption(node)

    def call(self, node: n.Call) -> str:
        if node.is_procedure:
            return f"calls the recursive function {stem_of(node.function)}"
        if node.keeps and "callbacks:store" in node.function:
            return "assigns to an object of the caller's"
        name = host_plans.parse(node.function).dotted_name.removeprefix("builtins.")
        name = f"the method {name[1:]}" if name.startswith(".") else _CALLBACKS.get(name, name)
        return f"calls {name} in the interpreter"

"""Python statements."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Sequence

from docc.errors import CompileError
from docc.frontend.builder import Unreachable
from docc.frontend.expressions import Expressions, operator_for
from docc.frontend.flow import Header
from docc.frontend.frames import UNBOUND, Join
from docc.frontend.liveness import assigned_names
from docc.library import attributes, boundary, iterables
from docc.library.conversions import literal
from docc.library.values import ListValue, NdArray, RangeValue, Value
from docc.options import Options
from docc.sdfg import ops
from docc.sdfg.expr import ONE, ZERO, Const, Expr, Var, const
from docc.sdfg.names import TEMPORARY, stem_of
from docc.sdfg.nodes import Item, Return
from docc.sdfg.types import INT

_MAX_UNROLLED = 64


class Statements(Expressions):
    options: Options
    #: The user's name for each temporary that was assigned to one.
    given_names: dict[str, str]

    def run(self, body: Sequence[ast.stmt]) -> None:
        for node in body:
            with self.at(node):
                getattr(self, f"execute_{type(node).__name__}", self.refuse)(node)

    def execute_Pass(self, node: ast.Pass) -> None:
        pass

    def execute_Expr(self, node: ast.Expr) -> None:
        self.evaluate(node.value)

    def execute_FunctionDef(self, node: ast.FunctionDef) -> None:
        decorators = [self.evaluate(decorator) for decorator in node.decorator_list]
        function = self.evaluate_Lambda(node)
        for decorator in reversed(decorators):
            function = self.call(decorator, function)
        self.frame.variables[node.name] = function

    def execute_Assign(self, node: ast.Assign) -> None:
        value = self.evaluate(node.value)
        for target in node.targets:
            self.assign(target, value)

    def execute_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.assign(node.target, self.evaluate(node.value))

    def execute_AugAssign(self, node: ast.AugAssign) -> None:
        update = getattr(operator, f"i{operator_for(node.op).__name__.rstrip('_')}")
        target = node.target
        if isinstance(target, ast.Subscript):
            container, index = self.evaluate(target.value), self.evaluate(target.slice)
            old = self.call(operator.getitem, container, index)
            new = self.call(update, old, self.evaluate(node.value))
            self.call(operator.setitem, container, index, new)
            return
        if isinstance(target, ast.Attribute):
            owner = self.evaluate(target.value)
            old = self.for_each_kind([owner], lambda one: self.attribute(one, target.attr))
            self.assign_attribute(
                owner, target.attr, self.call(update, old, self.evaluate(node.value))
            )
            return
        self.assign(target, self.call(update, self.evaluate(target), self.evaluate(node.value)))

    def execute_Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if not isinstance(target, ast.Name):
                self.refuse(node)
            self.evaluate(target)
            self.frame.variables[target.id] = UNBOUND

    def assign(self, target: ast.expr, value: Value) -> None:
        with self.at(target):
            match target:
                case ast.Name():
                    self.frame.variables[target.id] = self._named(self.adopted(value), target.id)
                case ast.Subscript():
                    container, index = self.evaluate(target.value), self.evaluate(target.slice)
                    self.call(operator.setitem, container, index, value)
                case ast.Tuple() | ast.List():
                    parts = self.for_each_kind([value], lambda v: self._unpack(target.elts, v))
                    for element, part in zip(target.elts, parts, strict=True):
                        self.assign(
                            element.value if isinstance(element, ast.Starred) else element, part
                        )
                case ast.Attribute():
                    self.assign_attribute(self.evaluate(target.value), target.attr, value)
                case _:
                    self.refuse(target)

    def assign_attribute(self, owner: Value, name: str, value: Value) -> None:
        self.for_each_kind(
            [owner], lambda one: attributes.assign(self, one, name, value, self.arguments)
        )

    def _named(self, value: Value, name: str) -> Value:
        """Let the generated code call a value by the user's name."""
        # Ints and conditions stay expressions, which range facts can see through.
        if isinstance(value, Expr) and value.args and value.type.kind in "fc":
            return self.define(value, name)
        held = value.storage.array if isinstance(value, NdArray) and value.whole else value
        if isinstance(value, Var | NdArray) and stem_of(getattr(held, "name", "")) == TEMPORARY:
            self.given_names.setdefault(held.name, name)
        return value

    def _unpack(self, targets: Sequence[ast.expr], value: Value) -> tuple[Value, ...]:
        stars = [place for place, target in enumerate(targets) if isinstance(target, ast.Starred)]
        if not stars:
            items = iterables.items(self, value)
            message = f"cannot unpack {{}} values into {len(targets)} targets"
            self.check(ops.equal(items.length, len(targets)), ValueError, message, items.length)
            return tuple(items.item(const(place)) for place in range(len(targets)))
        values = self.sequence(value)
        start, stop = stars[0], len(values) - (len(targets) - stars[0] - 1)
        if stop < start:
            self.fail(ValueError, "not enough values to unpack")
        return (*values[:start], ListValue(values[start:stop], self.epoch), *values[stop:])

    def execute_Return(self, node: ast.Return) -> None:
        self.leave(node.value and self.evaluate(node.value))

    def leave(self, result: Value) -> None:
        if self.frame.returns:
            self.jump(self.frame.returns, result)

        def hand_over(value: Value) -> None:
            self.emit(Return(boundary.to_item(self, value)))
            raise Unreachable

        self.for_each_kind([result], hand_over)

    def execute_Raise(self, node: ast.Raise) -> None:
        if node.exc is None or node.cause:
            self.refuse(node)
        made = node.exc if isinstance(node.exc, ast.Call) else ast.Call(node.exc, [], [])
        exception = self.evaluate(made.func)
        if not (isinstance(exception, type) and issubclass(exception, BaseException)):
            raise CompileError(
                "only an exception class can be raised", 'Write raise ValueError("...").'
            )
        if len(made.args) > 1 or made.keywords:
            raise CompileError(
                "an exception takes one message here", "Join the parts in an f-string."
            )
        message, values = self.message(made.args[0] if made.args else None)
        self.fail(exception, message, *values)

    def execute_Assert(self, node: ast.Assert) -> None:
        def fail() -> None:
            message, values = self.message(node.msg)
            self.fail(AssertionError, message, *values)

        if self.options.debug:
            self.branch(self.condition(node.test), lambda: None, fail)

    def message(self, node: ast.expr | None) -> tuple[str, list[Item]]:
        """A template for `str.format`, and its values."""
        text, values = "", []
        for part in node.values if isinstance(node, ast.JoinedStr) else filter(None, [node]):
            value = self.evaluate(part.value if isinstance(part, ast.FormattedValue) else part)
            if isinstance(value, str) and not isinstance(part, ast.FormattedValue):
                text += literal(value)
                continue
            values.append(boundary.to_item(self, value))
            style = ""
            if isinstance(part, ast.FormattedValue):
                spec, nested = self.message(part.format_spec)
                style = (f"!{chr(part.conversion)}" if part.conversion > 0 else "") + f":{spec}"
                values += nested
            text += f"{{{style}}}"
        return text, values

    def execute_If(self, node: ast.If) -> None:
        test, live = self.condition(node.test), self.frame.liveness.after[node]
        self.branch(test, lambda: self.run(node.body), lambda: self.run(node.orelse), live)

    def execute_Break(self, node: ast.Break) -> None:
        self.jump(self.frame.loops[-1][0])

    def execute_Continue(self, node: ast.Continue) -> None:
        self.jump(self.frame.loops[-1][1])

    def _iteration(self, node: ast.For | ast.While, broken: Join, continued: Join) -> None:
        self.frame.loops.append((broken, continued))
        try:
            self.run(node.body)
        finally:
            self.frame.loops.pop()

    def execute_While(self, node: ast.While) -> None:
        liveness = self.frame.liveness

        def whole(broken: Join) -> None:
            def repeat(exhausted: Join) -> None:
                def body(continued: Join) -> None:
                    self.branch(
                        self.condition(node.test), lambda: None, lambda: self.jump(exhausted)
                    )
                    self._iteration(node, broken, continued)

                self.loop(
                    None, assigned_names([node.test, *node.body]), liveness.at_head[node], body
                )

            if node.orelse:
                self.block("done", repeat, None)
                self.run(node.orelse)
            else:
                repeat(broken)

        self.block("done", whole, liveness.after[node])

    def execute_For(self, node: ast.For) -> None:
        def over(iterable: Value) -> None:
            def whole(broken: Join) -> None:
                self._iterate(node, iterable, broken)
                self.run(node.orelse)

            self.block("done", whole, self.frame.liveness.after[node])

        self.for_each_kind([self.evaluate(node.iter)], over)

    def _iterate(self, node: ast.For, iterable: Value, broken: Join) -> None:
        live = self.frame.liveness.at_head[node]
        item: Callable[[Expr], Value]
        if isinstance(iterable, RangeValue) and iterable.step in (ONE, -ONE):
            start, stop, step, item = iterable.start, iterable.stop, iterable.step, lambda at: at
            unrolled = False
        else:
            items = iterables.items(self, iterable)
            start, stop, step, item, unrolled = ZERO, items.length, ONE, items.item, items.unrolled

        def body(at: Expr, continued: Join) -> None:
            self.assign(node.target, item(at))
            self._iteration(node, broken, continued)

        count = (stop - start) * step
        few = isinstance(count, Const) and count.value <= _MAX_UNROLLED
        if unrolled or (few and self.decisions.get(node)):
            for position in range(self.constant(count, "the length of this loop")):
                at = start + step * position
                self.block("next", lambda continued, at=at: body(at, continued), live)  # type: ignore[misc]
        elif not self.proves(ops.less_equal(count, 0)):
            header = self._header(node, start, stop, step, isinstance(iterable, RangeValue))
            if few:
                self.unrollable[header[0]] = node
            assigned = assigned_names([node.target, *node.body])
            independent = isinstance(iterable, RangeValue) and iterable.independent
            self.loop(header, assigned, live, lambda at: body(header[0], at), independent)

    def _header(self, node: ast.For, start: Expr, stop: Expr, step: Expr, is_range: bool) -> Header:
        first, last = (start, stop - 1) if step is ONE else (stop + 1, start)
        low, high = (
            self.facts.range_of(self.simplify(first))[0],
            self.facts.range_of(self.simplify(last))[1],
        )
        hint = node.target.id if is_range and isinstance(node.target, ast.Name) else "i"
        return self.names.variable(hint, INT, (low, max(low, high))), start, stop, step

"""Spells complex arithmetic in innermost maps with real numbers, which compilers can vectorise."""

import math
from collections.abc import Iterator

from docc.passes.base import Context, with_body
from docc.passes.loops import is_innermost
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import inputs
from docc.sdfg.expr import Const, Expr, Op, Var
from docc.sdfg.traverse import map_bodies, rewrite_nodes, updated, walk

Parts = tuple[Expr, Expr]


def split_complex(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    def rule(loop: n.Node) -> list[n.Node] | None:
        if not isinstance(loop, n.Map) or not is_innermost(loop):
            return None
        nodes = list(walk(loop.body))
        if not all(isinstance(node, n.Assign | n.Branch) for node in nodes):
            return None
        if not any(
            part.type.kind == "c" for node in nodes for e in inputs(node) for part in e.walk()
        ):
            return None
        sums = [r for r in loop.reductions if r.target.type.kind == "c"]
        if not all(isinstance(r.target, Var) and r.combine == "add" for r in sums):
            return None
        return _Splitting(loop, context).around(sums)

    return with_body(sdfg, rewrite_nodes(sdfg.body, rule))


def _op(name: str, *args: Expr) -> Expr:
    return ops.apply(name, args, args[0].type)


def _multiply(a: Parts, b: Parts) -> Parts:
    real = _op("subtract", _op("multiply", a[0], b[0]), _op("multiply", a[1], b[1]))
    return real, _op("add", _op("multiply", a[0], b[1]), _op("multiply", a[1], b[0]))


def _exp(real: Expr, imaginary: Expr) -> Parts:
    """With C99's values at zero and infinity. Halving the exponent delays overflow as far."""
    zero, infinity = (ops.number(value, real.type) for value in (0, math.inf))
    root = _op("exp", _op("multiply", real, ops.number(0.5, real.type)))
    x, y = (_op("multiply", _op("multiply", root, _op(f, imaginary)), root) for f in ("cos", "sin"))
    lost = ops.negate(ops.less(_op("absolute", imaginary), infinity))
    x = ops.select(ops.all_of([lost, ops.equal(_op("absolute", real), infinity)]), root, x)
    vanishes = ops.all_of([lost, ops.equal(real, _op("negative", infinity))])
    y = ops.select(vanishes, _op("copysign", zero, imaginary), y)
    return x, ops.select(ops.equal(imaginary, zero), imaginary, y)


class _Splitting:
    def __init__(self, loop: n.Map, context: Context) -> None:
        self.loop, self.names = loop, context.names
        self.known: dict[Expr, Parts] = {}
        self.done: dict[Expr, Expr] = {}
        for node in walk(loop.body):
            if isinstance(node, n.Assign) and isinstance(node.target, Var):
                if node.target.type.kind == "c" and node.target not in self.known:
                    self.known[node.target] = self.variables(node.target.name, node.target)

    def variables(self, name: str, like: Expr) -> tuple[Var, Var]:
        type = like.type.real
        return self.names.variable(f"{name}_re", type), self.names.variable(f"{name}_im", type)

    def around(self, sums: list[n.Reduction]) -> list[n.Node]:
        at, before, after = self.loop.position, [], []
        reductions = [r for r in self.loop.reductions if r not in sums]
        for target in (r.target for r in sums if isinstance(r.target, Var)):
            for part in self.known[target]:
                assert isinstance(part, Var)
                before.append(n.Assign(part, ops.identity_of("add", part.type), position=at))
                reductions.append(n.Reduction(part, "add"))
            after.append(n.Assign(target, self.whole(target), "add", position=at))
        loop = updated(
            self.loop, body=tuple(self.body(self.loop.body)), reductions=tuple(reductions)
        )
        return [*before, loop, *after]

    def body(self, body: n.Body) -> Iterator[n.Node]:
        for node in body:
            if isinstance(node, n.Branch):
                yield map_bodies(updated(node, condition=self.real(node.condition)), self.body)
            elif isinstance(node, n.Assign) and node.value.type.kind == "c":
                yield from self.assignment(node)
            elif isinstance(node, n.Assign):
                yield updated(node, target=self.real(node.target), value=self.real(node.value))

    def assignment(self, node: n.Assign) -> Iterator[n.Node]:
        target, value, at = node.target, node.value, node.position
        by_parts = isinstance(target, Var) and node.combine in ("", "add")
        if node.combine and not by_parts:
            value = Op(node.combine, [target, value], value.type)
        results = self.variables("value", value)
        yield from (
            n.Assign(*pair, position=at) for pair in zip(results, self.parts(value), strict=True)
        )
        if isinstance(target, Var):
            for part, result in zip(self.known[target], results, strict=True):
                assert isinstance(part, Var)
                yield n.Assign(part, result, node.combine if by_parts else "", position=at)
        else:
            yield updated(
                node,
                target=self.with_real_operands(target),
                value=Op("make_complex", results, value.type),
                combine="",
            )

    def whole(self, expr: Expr) -> Expr:
        return Op("make_complex", self.parts(expr), expr.type)

    def with_real_operands(self, expr: Expr) -> Expr:
        return ops.rebuild(
            expr, [self.whole(a) if a.type.kind == "c" else self.real(a) for a in expr.args]
        )

    def real(self, expr: Expr) -> Expr:
        """An expression of a real type, without complex numbers inside where possible."""
        if expr not in self.done:
            self.done[expr] = self.with_real_operands(expr)
            if isinstance(expr, Op) and expr.args[0].type.kind == "c":
                parts = self.parts(expr.args[0])
                if expr.name in ("real", "imag"):
                    self.done[expr] = parts[expr.name == "imag"]
                elif expr.name == "absolute":
                    self.done[expr] = Op("modulus", parts, expr.type)
        return self.done[expr]

    def parts(self, expr: Expr) -> Parts:
        if expr not in self.known:
            self.known[expr] = self._parts(expr)
        return self.known[expr]

    def _parts(self, expr: Expr) -> Parts:
        type = expr.type.real
        if isinstance(expr, Const):
            return ops.number(expr.value.real, type), ops.number(expr.value.imag, type)
        args = [self.parts(arg) for arg in expr.args if arg.type.kind == "c"]
        match expr.name if isinstance(expr, Op) else "", args:
            case "cast", []:
                return ops.cast(self.real(expr.args[0]), type), ops.number(0, type)
            case "cast", [(x, y)]:
                return ops.cast(x, type), ops.cast(y, type)
            case "make_complex", _:
                return self.real(expr.args[0]), self.real(expr.args[1])
            case ("add" | "subtract" | "negative") as name, _:
                return _op(name, *(x for x, _ in args)), _op(name, *(y for _, y in args))
            case "conjugate", [(x, y)]:
                return x, _op("negative", y)
            case "multiply", [a, b]:
                return _multiply(a, b)
            case "divide", [a, b]:
                return Op("quotient_real", a + b, type), Op("quotient_imag", a + b, type)
            case "exp", [a]:
                return _exp(*a)
            case "select", [a, b]:
                condition = self.real(expr.args[0])
                return ops.select(condition, a[0], b[0]), ops.select(condition, a[1], b[1])
        opaque = self.with_real_operands(expr)
        return Op("real", [opaque], type), Op("imag", [opaque], type)

"""Code that counts the bytes and the floating-point operations of a loop nest, without running it.

It is the nest's skeleton: a loop whose iterations all do the same becomes a factor, and any other
is sampled at a few iterations. The bytes are those that must move: each element of an array once if
it is read and once if it is written, and again for each pass of a loop that only repeats the nest.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from docc.analysis.duration import trips
from docc.analysis.shapes import Shapes
from docc.sdfg import device, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import body_effects, effects, inputs
from docc.sdfg.expr import ZERO, Expr, Load, Op, Var, const, product
from docc.sdfg.names import Namer
from docc.sdfg.traverse import bodies, walk
from docc.sdfg.types import FLOAT, INT, Array

_NO_ARITHMETIC = frozenset(
    "select cast negative positive absolute real imag conjugate make_complex copysign sign".split()
)
_ON_COMPLEX = {"add": 2, "subtract": 2, "multiply": 6, "divide": 11}
_WITHOUT_WORK = (n.Allocate, n.Free, n.Bind, n.Exit, device.Transfer, device.Barrier)
_LARGEST_BOUND = 400
#: An array and whether it is written; None stands for the operations.
_Key = tuple[Array, bool] | None
_Known = Mapping[Var, Expr]


class Tally(NamedTuple):
    steps: n.Body
    #: Their values after the steps, as floats.
    bytes: Expr
    flops: Expr


class _DependsOnDataError(Exception):
    pass


def tally(node: n.Node, shapes: Shapes, small: Collection[Array], names: Namer) -> Tally | None:
    """In terms of what is known just before the node; None where data decides how much it does.
    `small` has the arrays that stay in a cache."""
    scratch = {inner.array for inner in walk([node]) if isinstance(inner, n.Allocate)}
    skeleton = _Skeleton(node, scratch.union(small), names)
    try:
        steps = tuple(skeleton.body((node,), {}, const(1.0)))
        sweeps = _real(skeleton.value(_sweeps(node), {}))
    except _DependsOnDataError:
        return None
    moved: Expr = const(0.0)
    for key, count in skeleton.counters.items():
        if key:
            array = key[0]
            elements: Expr = count
            if array in shapes:
                most = _times(sweeps, _real(product(shapes[array])))
                elements = ops.apply("minimum", [count, most], FLOAT)
            moved = ops.apply("add", [moved, _times(elements, _real(array.type.size))], FLOAT)
    zeros = (n.Assign(counter, const(0.0)) for counter in skeleton.counters.values())
    return Tally((*zeros, *steps), moved, skeleton.counters.get(None, const(0.0)))


def _real(value: Expr | int) -> Expr:
    return const(float(value)) if isinstance(value, int) else ops.cast(value, FLOAT)


def _times(left: Expr, right: Expr) -> Expr:
    return right if left is const(1.0) else ops.apply("multiply", [left, right], FLOAT)


def _loops(nodes: Iterable[n.Node]) -> bool:
    return any(isinstance(node, n.Loop | n.While | n.MatMul) for node in walk(nodes))


def _sweeps(node: n.Node) -> Expr:
    """How often the outermost loops repeat what is inside them."""
    if not isinstance(node, n.Loop) or node.index in body_effects(node.body).reads:
        return const(1)
    inner = [part for part in node.body if _loops([part])]
    count = ops.maximum(trips(node), 0) if inner else const(1)
    return count * _sweeps(inner[0]) if len(inner) == 1 else count


def _flops(name: str, kind: str) -> int:
    if kind not in "fc" or not name or name in _NO_ARITHMETIC:
        return 0
    return _ON_COMPLEX.get(name, 2) if kind == "c" else 1


class _Skeleton:
    def __init__(self, node: n.Node, ignored: Collection[Array], names: Namer) -> None:
        self.ignored, self.names = ignored, names
        indices = {inner.index for inner in walk([node]) if isinstance(inner, n.Loop)}
        self.changing = effects(node).writes | indices
        self.counters: dict[_Key, Var] = {}

    def is_known(self, expr: Expr, known: _Known) -> bool:
        return not expr.loads and all(v in known for v in expr.variables if v in self.changing)

    def value(self, expr: Expr, known: _Known) -> Expr:
        if not self.is_known(expr, known):
            raise _DependsOnDataError
        found = ops.substitute(expr, known)
        if found.size > _LARGEST_BOUND:
            raise _DependsOnDataError
        return found

    def add(self, key: _Key, amount: Expr) -> Iterator[n.Node]:
        if key is None or key[0] not in self.ignored:
            if key not in self.counters:
                self.counters[key] = self.names.variable("moved" if key else "flops", FLOAT)
            yield n.Assign(self.counters[key], amount, "add")

    def body(self, body: n.Body, given: _Known, weight: Expr) -> Iterator[n.Node]:
        known, counts = dict(given), Counter[_Key]()
        for node in body:
            lasting = {v: x for v, x in known.items() if v not in effects(node).writes}
            match node:
                case n.Loop(cold=True):
                    pass
                case n.Loop():
                    yield from self.loop(node, known, lasting, weight)
                case n.MatMul():
                    yield from self.matmul(node, known, weight)
                case n.Branch() if self.is_known(node.condition, known):
                    then, otherwise = (tuple(self.body(x, known, weight)) for x in bodies(node))
                    if then or otherwise:
                        yield n.Branch(self.value(node.condition, known), then, otherwise)
                case n.Branch():
                    yield from self.either(node, known, weight)
                    counts += _own_counts(node)
                case n.Block():
                    yield from self.body(node.body, known, weight)
                case n.Assign(target=Var() as target, combine="") if target.type.kind in "biu":
                    counts += _own_counts(node)
                    if self.is_known(node.value, known) and node.value.size <= _LARGEST_BOUND:
                        lasting[target] = self.value(node.value, known)
                case n.Assign() | n.Check():
                    counts += _own_counts(node)
                case _ if not isinstance(node, _WITHOUT_WORK):
                    raise _DependsOnDataError
            known = lasting
        for key, count in counts.items():
            yield from self.add(key, _times(weight, _real(count)))

    def either(self, branch: n.Branch, known: _Known, weight: Expr) -> Iterator[n.Node]:
        """Where data chooses between two runs of statements, the longer counts."""
        hot = [x for x in (*branch.then, *branch.otherwise) if not getattr(x, "cold", False)]
        if _loops(hot):
            falls_back = [any(getattr(x, "cold", False) for x in walk(y)) for y in bodies(branch)]
            if sum(falls_back) != 1:
                raise _DependsOnDataError
            return self.body(bodies(branch)[falls_back.index(False)], known, weight)
        return self.body(max(bodies(branch), key=lambda x: len(list(walk(x)))), known, weight)

    def loop(self, loop: n.Loop, before: _Known, inside: _Known, weight: Expr) -> Iterator[n.Node]:
        if effects(loop).exits:
            raise _DependsOnDataError
        start, count = self.value(loop.start, before), self.names.variable("trips", INT)
        index, each = self.names.variable("at", INT), self.names.variable("weight", FLOAT)
        steps = tuple(self.body(loop.body, {**inside, loop.index: index}, each))
        if not steps:
            return
        yield n.Assign(count, ops.maximum(self.value(trips(loop), before), 0))
        if index not in body_effects(steps).reads:
            yield from (n.Assign(each, _times(weight, _real(count))), *steps)
            return
        k = self.names.index("k")
        place = n.Assign(index, start + loop.step * Op("profile::sample", [k, count], INT))
        share = n.Assign(each, _times(weight, Op("profile::weight", [k, count], FLOAT)))
        yield n.Loop(k, ZERO, Op("profile::samples", [count], INT), (place, share, *steps))

    def matmul(self, node: n.MatMul, known: _Known, weight: Expr) -> Iterator[n.Node]:
        def size(*axes: n.Axis) -> Expr:
            total = weight
            for axis in axes:
                total = _times(total, _real(self.value(axis.extent, known)))
            return total

        kind = node.scale.type.kind
        if each := _flops("multiply", kind) + _flops("add", kind):
            yield from self.add(
                None, _times(size(*node.target.axes, node.left.axes[1]), _real(each))
            )
        for view in (node.left, node.right, *[node.target] * node.accumulate):
            yield from self.add((view.element.array, False), size(*view.axes))
        yield from self.add((node.target.element.array, True), size(*node.target.axes))


def _own_counts(node: n.Node) -> Counter[_Key]:
    parts = dict.fromkeys(part for expr in inputs(node) for part in expr.walk())
    counts = Counter[_Key]((part.array, False) for part in parts if isinstance(part, Load))
    counts[None] = sum(_flops(part.name, part.type.kind) for part in parts if isinstance(part, Op))
    if isinstance(node, n.Assign):
        counts[None] += _flops(node.combine, node.target.type.kind)
        if isinstance(node.target, Load):
            counts[node.target.array, True] += 1
    return counts

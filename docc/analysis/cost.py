"""Rough costs, in units of one vector lane doing one simple operation."""

from collections.abc import Iterable

from docc.sdfg import nodes as n
from docc.sdfg import ops
from docc.sdfg.effects import body_effects, inputs, names_in
from docc.sdfg.expr import ONE, ZERO, Const, Expr, Load, Op, Var, const, product, split_linear
from docc.sdfg.traverse import bodies
from docc.sdfg.types import INT

_CHEAP = frozenset(
    "add subtract multiply negative absolute minimum maximum fmin fmax select cast and or not less "
    "less_equal equal not_equal bitwise_and bitwise_or bitwise_xor invert left_shift right_shift "
    "floor ceil trunc rint sign real imag conjugate make_complex isnan isinf isfinite "
    "copysign".split()
)
_MODERATE = {
    "divide": 6,
    "sqrt": 8,
    "modulus": 16,
    "scaled_squares": 6,
    "as_double_in_lanes": 1,
    "reciprocal": 6,
    "floor_divide": 12,
    "remainder": 12,
}
_LIBRARY_FUNCTION = 24
#: What stands in for a trip count that is not known on entry to the enclosing loop.
_GUESSED_TRIPS = 32


def expression_cost(expr: Expr) -> int:
    """Index arithmetic is free: the C++ compiler reduces it to increments."""
    total = len(expr.loads)
    for part in expr.walk():
        if isinstance(part, Op) and part.type is not INT:
            each = 1 if part.name in _CHEAP else _MODERATE.get(part.name, _LIBRARY_FUNCTION)
            total += each * (4 if part.args[0].type.kind == "c" else 1)
    return total


def trip_count(loop: n.Loop) -> Expr:
    distance = loop.stop - loop.start
    return distance * loop.step if loop.step in (ONE, -ONE) else const(_GUESSED_TRIPS)


def work(node: n.Node) -> Expr:
    """An estimate of all that a node does, in terms of what is known just before it."""
    if isinstance(node, n.MatMul):
        return product(axis.extent for axis in (*node.target.axes, node.left.axes[1]))
    if not bodies(node):
        return const(1 + sum(map(expression_cost, inputs(node))))
    inside = _work_of(part for body in bodies(node) for part in body)
    if not isinstance(node, n.Loop):
        return inside * (_GUESSED_TRIPS if isinstance(node, n.While) else 1)
    if node.index in inside.variables:
        inside = ops.substitute(inside, {node.index: ops.floor_divide(node.start + node.stop, 2)})
    return inside * trip_count(node)


def _work_of(nodes: Iterable[n.Node]) -> Expr:
    body = tuple(nodes)
    total = sum(map(work, body), ZERO + 0)
    unknown = [v for v in names_in(total) & body_effects(body).writes if isinstance(v, Var)]
    guessed = ops.substitute(total, {v: ops.number(_GUESSED_TRIPS, v.type) for v in unknown})
    # Bounds such as rows[i + 1] - rows[i] cancel once both are guessed.
    return guessed + _GUESSED_TRIPS if unknown else guessed


def stride_penalty(index: Var, load: Load) -> int:
    """How badly stepping an index walks through memory: zero if it stays on one element."""
    penalty = 0
    for place, axis in enumerate(reversed(load.array.order)):
        subscript = load.args[axis]
        if index in subscript.variables:
            slope = (split_linear(subscript, index) or (ZERO, ZERO))[0]
            adjacent = isinstance(slope, Const) and abs(slope.value) == 1
            penalty = (1 if adjacent else 4) if place == 0 else 8 + place
    return penalty

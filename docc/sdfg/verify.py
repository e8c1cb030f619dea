"""The rules that every SDFG obeys, between any two passes."""

from docc.sdfg import nodes as n
from docc.sdfg.effects import Name, effects, inputs, own_effects
from docc.sdfg.expr import ONE, Affine, Expr, Load, Op, Var
from docc.sdfg.memo import per_node, recent
from docc.sdfg.ops import COMPARISONS
from docc.sdfg.structured import StructuredSDFG
from docc.sdfg.text import headline
from docc.sdfg.traverse import bodies
from docc.sdfg.types import INT, PY_BOOL, ScalarType

_SAME_TYPE = ("add", "subtract", "multiply", "divide", "minimum", "maximum", "negative")


class VerificationError(Exception):
    def __init__(self, message: str, node: n.Node | None = None) -> None:
        super().__init__(message)
        #: The node at fault; None for the precondition.
        self.node = node


def verify(sdfg: StructuredSDFG) -> None:
    verifier = _Verifier({*sdfg.symbols, *sdfg.arrays})
    for condition in sdfg.precondition:
        if condition.loads or not condition.variables <= verifier.defined:
            raise VerificationError(f"the precondition {condition!r} is not known on entry")
    verifier.body(sdfg.body, frozenset())


class _Verifier:
    def __init__(self, defined: set[Name]) -> None:
        self.defined = defined

    def body(self, body: n.Body, labels: frozenset[str]) -> None:
        for node in body:
            if problem := self.problem(node, labels):
                message = f"{problem}, in `{headline(node)}` from {node.position}"
                raise VerificationError(message, node)
            if isinstance(node, n.Loop):
                self.defined.add(node.index)
            for inner in bodies(node):
                self.body(inner, labels | {node.label} if isinstance(node, n.Block) else labels)
            if isinstance(node, n.Loop):
                self.defined.remove(node.index)

    def problem(self, node: n.Node, labels: frozenset[str]) -> str | None:
        own = own_effects(node)
        if not _needed(node) <= self.defined:
            return f"{min(map(repr, _needed(node) - self.defined))} is used before it is defined"
        self.defined |= own.changes
        if not own.exits <= labels:
            return "the exit is outside its block"
        if isinstance(node, n.Loop) and node.index in self.defined:
            return "the index is that of an enclosing loop"
        return _problem_anywhere(node)


@per_node
def _needed(node: n.Node) -> frozenset[Name]:
    own = own_effects(node)
    return own.reads | {name for name in own.writes if not isinstance(name, Var)}


@per_node
def _problem_anywhere(node: n.Node) -> str | None:
    """What is wrong with a node wherever it stands."""
    if problem := next(filter(None, map(_type_problem, inputs(node))), None):
        return problem
    match node:
        case n.Assign() | n.Elementwise() if node.target.type is not node.value.type:
            return f"a {node.value.type} is stored in a {node.target.type}"
        case n.Branch() | n.Check() if node.condition.type is not PY_BOOL:
            return "the condition is not a truth value"
        case n.Loop():
            return _loop_problem(node)
    return None


def _loop_problem(loop: n.Loop) -> str | None:
    inside = effects(loop)
    if inside.changes & (own_effects(loop).reads | {loop.index}):
        return "the body changes the index or a bound"
    if isinstance(loop, n.Map) and (loop.step is not ONE or inside.exits):
        return "a map has a step, or an exit"
    return None


@recent
def _type_problem(expr: Expr) -> str | None:
    for arg in expr.args:
        if problem := _type_problem(arg):
            return problem
    types, wanted = [arg.type for arg in expr.args], operand_types(expr)
    return None if types == wanted else f"{expr!r} has operands {types}, not {wanted}"


def operand_types(expr: Expr) -> list[ScalarType]:
    """The types that an expression's operands must have, where there is a rule."""
    types = [arg.type for arg in expr.args]
    if isinstance(expr, Load | Affine):
        return [INT] * (expr.array.rank if isinstance(expr, Load) else len(types))
    if isinstance(expr, Op):
        if expr.name == "select":
            return [PY_BOOL, expr.type, expr.type]
        if expr.name in ("and", "or", "not", *_SAME_TYPE):
            return [expr.type] * len(types)
        if expr.name in COMPARISONS:
            return [types[0]] * 2
    return types

"""What docc's own SDFGs meet by construction, and one from a file must be shown to meet.

With `docc.sdfg.verify`, these rules make an SDFG safe to print, draw and compile. The printer
escapes names, labels and messages, so they may be any text. It prints the name of an operation and
the form of a pack as they are, so those are restricted here.

They do not make it safe to run: an SDFG can index out of bounds, and can call any Python routine.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from docc.sdfg import nodes as n
from docc.sdfg.effects import rebound
from docc.sdfg.expr import FALSE, ONE, Affine, Const, Expr, Load, Op, split_linear
from docc.sdfg.ops import COMPARISONS
from docc.sdfg.structured import StructuredSDFG
from docc.sdfg.traverse import operands, walk
from docc.sdfg.types import HANDLE, INT, PY_BOOL, Array, ScalarType
from docc.sdfg.verify import operand_types

#: A field, and what is wrong with it.
Problem = tuple[str, str]

_MAX_RANK = 32
#: An operation is a function in the C++ namespace `docc`, or in one inside it.
_OPERATION = re.compile(r"[a-z][a-z0-9_]*(::[a-z][a-z0-9_]*)?")
#: How many operands the operations take that are not NumPy's ufuncs.
_OPERAND_COUNTS = {"cast": 1, "not": 1, "real": 1, "imag": 1, "make_complex": 2, "select": 3}
_PACK_FORMS = ("tuple", "list", "call")


def expression_problems(expr: Expr) -> Iterator[Problem]:
    if isinstance(expr, Affine) and 0 in expr.coefficients:
        yield "coefficients", "one is zero"
    if isinstance(expr, Op):
        if not _OPERATION.fullmatch(expr.name):
            yield "name", f"{expr.name[:40]!r} is not the name of an operation"
        if not _takes(expr.name, len(expr.args), expr.type):
            yield "args", f"{expr.name} does not take {len(expr.args)} operands"
        if expr.name in (*COMPARISONS, "and", "or", "not") and expr.type.kind != "b":
            yield "type", f"{expr.name} gives a truth value"
        if expr.name != "select" and any(part.type is HANDLE for part in (expr, *expr.args)):
            yield "args", "a handle takes part in no operation"
        if expr.type is INT and expr.name in ("floor_divide", "remainder"):
            yield from _typed("args", expr.args, INT)
    found, wanted = [arg.type for arg in expr.args], operand_types(expr)
    if found != wanted:
        yield "args", f"expected the types {wanted}, found {found}"


def _takes(name: str, count: int, type: ScalarType) -> bool:
    if name in ("and", "or") or (name == "multiply" and type is INT):
        return count >= 2
    ufunc = vars(np).get(name)
    return count == (ufunc.nin if isinstance(ufunc, np.ufunc) else _OPERAND_COUNTS.get(name, count))


def _typed(field: str, exprs: Expr | Iterable[Expr], type: ScalarType) -> Iterator[Problem]:
    for expr in [exprs] if isinstance(exprs, Expr) else exprs:
        if expr.type is not type:
            yield field, f"expected a value of type {type}, found one of type {expr.type}"


def _for_each_axis(field: str, exprs: Sequence[Expr], array: Array) -> Iterator[Problem]:
    if len(exprs) != array.rank:
        yield field, f"expected one for each of the {array.rank} axes of {array}"
    yield from _typed(field, exprs, INT)


def problems(record: object) -> Iterator[Problem]:
    """Those of an array, a node or a part of one, whose own parts have none."""
    combine = getattr(record, "combine", "")
    if combine or isinstance(record, n.Reduce | n.Reduction):
        ufunc = vars(np).get(combine)
        if not (isinstance(ufunc, np.ufunc) and ufunc.nin == 2):
            yield "combine", f"{combine[:40]!r} is not an operation on two values"
    if isinstance(record, n.Elementwise | n.Reduce):
        yield from _typed("where", record.where, PY_BOOL)
    if isinstance(record, n.Node):
        yield from _node_problems(record)
    match record:
        case Array():
            if sorted(record.order) != list(range(record.rank)) or record.rank > _MAX_RANK:
                yield "order", f"expected each of up to {_MAX_RANK} axes once"
        case n.Axis():
            yield from _typed("index", record.index, INT)
            yield from _typed("extent", record.extent, INT)
        case n.View():
            yield from _typed("writeable", record.writeable, PY_BOOL)
            if len(record.axes) > _MAX_RANK:
                yield "axes", f"more than {_MAX_RANK}"
            if not all(split_linear(s, a.index) for s in record.element.args for a in record.axes):
                yield "element", "it is not linear in the indices of the axes"
        case n.Literal():
            try:
                json.loads(record.text)
            except ValueError:
                yield "text", "it does not hold JSON"
        case n.Pack():
            if record.form not in _PACK_FORMS:
                yield "form", f"expected one of {', '.join(_PACK_FORMS)}"
            if record.form == "call" and not record.items:
                yield "items", "there is nothing to call"
        case n.Parameter():
            yield from _for_each_axis("shape", record.shape, record.array)
            yield from _for_each_axis("strides", record.strides, record.array)
            yield from _typed("writeable", record.writeable, PY_BOOL)
            if not {*record.symbols} <= {*record.shape, *record.strides, record.writeable}:
                yield "symbols", "one is not an extent, a stride or the flag of this array"
        case n.Binding():
            yield from _for_each_axis("strides", record.strides, record.target)
        case n.Threads():
            yield from _typed("worthwhile", record.worthwhile, PY_BOOL)
        case n.Poll():
            yield from _typed("work", record.work, INT)
            yield from _typed("may_lag", record.may_lag, PY_BOOL)
            if record.place not in ("iteration", "strip", "count"):
                yield "place", "expected iteration, strip or count"
        case n.Stretch():
            yield from _typed("count", record.count, INT)
        case StructuredSDFG():
            yield from _typed("precondition", record.precondition, PY_BOOL)


def _node_problems(node: n.Node) -> Iterator[Problem]:
    if isinstance(node, n.Map) and node.streams is not FALSE:
        yield from _typed("streams", node.streams, PY_BOOL)
        last = node.body[-1] if node.body else None
        if not node.threads:
            yield "streams", "the map is not on threads"
        if not isinstance(last, n.Assign) or not isinstance(last.target, Load) or last.combine:
            yield "streams", "the map does not end with a store"
    if isinstance(node, n.Map) and node.threads and node.threads.either_level:
        if node.threads.uneven or not (node.body and isinstance(node.body[-1], n.Map)):
            yield "threads", "sharing either level needs even iterations that end with a map"
    match node:
        case n.Allocate():
            yield from _for_each_axis("shape", node.shape, node.array)
            if node.on_stack and not all(isinstance(extent, Const) for extent in node.shape):
                yield "shape", "the size of an array on the stack must be constant"
        case n.Nonzero():
            yield from _typed("condition", node.condition, PY_BOOL)
            yield from _typed("count", node.count, INT)
            if [array.rank for array in node.coordinates] != [1] * len(node.axes):
                yield "coordinates", "expected one vector for each axis"
        case n.Reduce():
            yield from _typed("initial", node.initial, node.value.type)
        case n.MatMul():
            for field in ("target", "left", "right"):
                if len(getattr(node, field).axes) != 2:
                    yield field, "expected a view with two axes"
        case n.Loop():
            for field in ("index", "start", "stop"):
                yield from _typed(field, getattr(node, field), INT)
            if node.step is not ONE and node.step is not -ONE:
                yield "step", "expected 1 or -1"


def linking_problems(
    part: StructuredSDFG, whole: StructuredSDFG
) -> Iterator[tuple[n.Node | None, Problem]]:
    """The problems between the nodes of an SDFG, or of one of its procedures. Each comes with the
    node that has the field; None stands for `part` itself."""
    procedures = {procedure.name: procedure for procedure in whole.procedures}
    if len(procedures) != len(whole.procedures):
        yield None, ("procedures", "two have the same name")
    if part is not whole and part.procedures:
        yield None, ("procedures", "a procedure has none of its own")
    given = [*part.arrays, *part.symbols]
    if len(set(given)) != len(given):
        yield None, ("parameters", "an array or a variable is defined twice")
    held = [p for p in operands(part.parameters) if isinstance(p, Expr)]
    if any(expr.loads or not expr.variables <= set(given) for expr in held):
        yield None, ("parameters", "a size is not known on entry")
    # A `Free` may clear an array on a path where it has no value, or that never has one.
    nodes = [node for node in walk(part.body) if not isinstance(node, n.Free)]
    laid_out = set(part.arrays).union(*map(rebound, nodes))
    for node in nodes:
        for array in set(_arrays_in(node)) - laid_out:
            yield node, ("kind", f"{array} is never allocated or bound")
        if isinstance(node, n.Call) and node.shortcut:
            if "::" not in node.shortcut or not _OPERATION.fullmatch(node.shortcut):
                yield node, ("shortcut", "this is not a function of the runtime")
        if isinstance(node, n.Call) and node.is_procedure:
            for problem in _call_problems(node, procedures.get(node.function)):
                yield node, problem
        if isinstance(node, n.Return) and part is not whole:
            if _returned(node) is None or _returned(node) != _results(part):
                yield node, ("value", "a procedure always returns the same kind of flat tuple")


def _arrays_in(node: n.Node) -> Iterator[Array]:
    for operand in operands(node):
        yield from [operand] if isinstance(operand, Array) else (x.array for x in operand.loads)


#: What crosses a call of a procedure: a scalar's dtype, or an array's with its rank.
_Passed = tuple[str, int | None]


def _passed(thing: n.Item | n.Parameter) -> _Passed | None:
    if isinstance(thing, n.View):
        return thing.element.type.dtype.name, len(thing.axes)
    if isinstance(thing, n.Parameter):
        return thing.array.type.dtype.name, thing.array.rank
    return (thing.type.dtype.name, None) if isinstance(thing, Expr) else None


def _returned(node: n.Return) -> list[_Passed | None] | None:
    if not isinstance(node.value, n.Pack):
        return None
    items = list(map(_passed, node.value.items))
    return None if None in items else items


def _results(procedure: StructuredSDFG) -> list[_Passed | None] | None:
    returns = (node for node in walk(procedure.body) if isinstance(node, n.Return))
    return next(map(_returned, returns), None)


def _call_problems(call: n.Call, callee: StructuredSDFG | None) -> Iterator[Problem]:
    if callee is None:
        yield "function", f"there is no procedure {call.function[:40]!r}"
        return
    given = call.arguments[: len(callee.parameters)]
    if list(map(_passed, given)) != list(map(_passed, callee.parameters)):
        yield "arguments", "they are not those that the procedure takes"
    if _results(callee) and list(map(_passed, call.results)) != _results(callee):
        yield "results", "they are not those that the procedure returns"

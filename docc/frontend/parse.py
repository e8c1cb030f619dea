"""From a signature to the parsed SDFG."""

from contextlib import suppress
from typing import Any

from docc.analysis.speculation import Precondition
from docc.errors import CompileError, Position
from docc.frontend.builder import Restart, Unreachable
from docc.frontend.definitions import definition_of
from docc.frontend.frames import Pending, Refused
from docc.frontend.inputs import Inputs
from docc.frontend.interpreter import Interpreter, new_frame
from docc.options import Options
from docc.runtime.signature import Signature
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg.effects import body_effects
from docc.sdfg.expr import Expr, Var
from docc.sdfg.nodes import Body
from docc.sdfg.traverse import map_expressions, rename_arrays, rewrite_nodes, updated
from docc.sdfg.types import Array


def parse(signature: Signature, options: Options, speculate: bool) -> StructuredSDFG:
    """The fast version of a function, or, without `speculate`, the one that assumes nothing."""
    decisions: dict[Any, Any] = {}
    while True:
        with suppress(Restart):
            return _parse_once(signature, options, Interpreter(speculate, decisions))


def _parse_once(signature: Signature, options: Options, b: Interpreter) -> StructuredSDFG:
    function = signature.function
    definition = definition_of(function)
    b.position = Position(function.__code__.co_filename, definition.lineno, definition.col_offset)
    b.options, b.given_names = options, {}
    inputs = Inputs(b)
    arguments = {spec.label: inputs.value(spec) for spec in signature.arguments}
    for value in arguments.values():
        if isinstance(value, Refused):
            raise CompileError(f"argument {value.reason}", position=b.position)
    b.captures = {(id(c.holder), c.name): inputs.value(c.spec) for c in signature.captures}
    empty = StructuredSDFG(function.__name__, tuple(inputs.parameters), (), position=b.position)
    b.precondition = Precondition(tuple(empty.symbols))
    b.frame = new_frame(function, definition, arguments)
    b.frame.hidden = False
    with suppress(Unreachable):
        b.run_frame()

    body = rewrite_nodes(tuple(b.nodes), lambda n: n.nodes if isinstance(n, Pending) else None)
    body = _with_given_names(b, map_expressions(body, b.precondition.canonical))
    return updated(
        empty, body=body, precondition=b.precondition.conditions, assumes_disjoint=b.speculates
    )


def _with_given_names(b: Interpreter, body: Body) -> Body:
    defined = {name.name: name for name in body_effects(body).changes}
    variables: dict[Var, Expr] = {}
    arrays: dict[Array, Array] = {}
    for old, wanted in b.given_names.items():
        name = defined.get(old)
        if isinstance(name, Var):
            variables[name] = b.names.variable(wanted, name.type, name.range)
        elif name:
            arrays[name] = updated(name, name=b.names.fresh(wanted))
    return rename_arrays(
        map_expressions(body, lambda expr: ops.substitute(expr, variables)), arrays
    )

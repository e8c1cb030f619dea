"""From the nodes that an interpreter has emitted to the body of an SDFG."""

from docc.frontend.frames import Pending
from docc.frontend.interpreter import Interpreter
from docc.frontend.listed_arrays import refuse_changes
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg.effects import body_effects
from docc.sdfg.expr import Expr, Var
from docc.sdfg.nodes import Body
from docc.sdfg.traverse import map_expressions, rename_arrays, rewrite_nodes, updated
from docc.sdfg.types import Array


def finished(b: Interpreter, empty: StructuredSDFG) -> StructuredSDFG:
    body = rewrite_nodes(
        (*b.prologue, *b.nodes), lambda n: n.nodes if isinstance(n, Pending) else None
    )
    refuse_changes(body, b.listed)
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

"""Runs a nest over dense arrays of one shape as a single map, so that short rows fill vectors.

Its last subscripts then run on past the end of a row, into the next. No later pass may ask
whether two accesses meet.
"""

from docc.analysis.extents import stride_definitions
from docc.analysis.speculation import Precondition
from docc.passes.base import Context, with_body
from docc.passes.loops import is_innermost, reduced_arrays
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.effects import body_effects, effects, own_effects
from docc.sdfg.expr import ZERO, Expr, Load, Var
from docc.sdfg.traverse import map_expressions, map_loads, rewrite_nodes, updated, walk


def flatten_nests(sdfg: StructuredSDFG, context: Context) -> StructuredSDFG:
    strides = stride_definitions(sdfg)
    symbols = frozenset(sdfg.symbols)
    canonical = Precondition.of(sdfg.symbols, sdfg.precondition).canonical

    def in_one_row(load: Load, outer: n.Map, inner: n.Map, place: Var) -> Load:
        """The load by its place in the whole nest, if its rows follow each other."""
        array, args = load.array, list(load.args)
        rows = [axis for axis, subscript in enumerate(args) if subscript is outer.index]
        last = array.unit_axis
        if last is None or args[last] is not inner.index or len(rows) != 1:
            return load
        steps = {canonical(each[rows[0]]) for each in strides[array]}
        # A length that is computed in a loop may have changed since the array was made.
        if steps != {canonical(inner.stop)} or not (
            array in context.extents or inner.stop.variables <= symbols
        ):
            return load
        args[rows[0]], args[last] = ZERO, place
        return Load(array, args)

    def rule(outer: n.Node) -> list[n.Node] | None:
        match outer:
            case n.Map(body=(n.Map() as inner,)) if _is_plain(outer, inner, context):
                place = context.names.index(inner.index.name)

                def moved(expr: Expr) -> Expr:
                    return map_loads(expr, lambda load: in_one_row(load, outer, inner, place))

                body = map_expressions(inner.body, moved)
                reads = body_effects(body).reads
                if place in reads and reads.isdisjoint({outer.index, inner.index}):
                    context.did(outer, f"runs as one map with that of line {inner.position.line}")
                    count = ops.maximum(outer.stop, 0) * ops.maximum(inner.stop, 0)
                    return [updated(outer, index=place, stop=count, body=body)]
        return None

    return with_body(sdfg, rewrite_nodes(sdfg.body, rule))


def _is_plain(outer: n.Map, inner: n.Map, context: Context) -> bool:
    """Whether two maps from zero hold only statements, and the inner one's length never changes."""
    length = own_effects(inner).reads
    return (
        outer.start is inner.start is ZERO
        and not outer.threads
        and is_innermost(inner)
        and all(isinstance(node, n.Assign | n.Branch) for node in walk(inner.body))
        and set(outer.reductions) == set(inner.reductions)
        and not reduced_arrays(outer)
        and not inner.stop.loads
        and length.isdisjoint({outer.index, *effects(outer).changes})
        and all(context.definitions[name] <= 1 for name in length)
    )

"""The extents of arrays, where they are known throughout their lives, and their strides."""

from docc.analysis.facts import Facts
from docc.analysis.scopes import definition_counts
from docc.analysis.speculation import Precondition
from docc.sdfg import StructuredSDFG, ops
from docc.sdfg import nodes as n
from docc.sdfg.expr import Expr, Load
from docc.sdfg.traverse import walk
from docc.sdfg.types import Array

Extents = dict[Array, tuple[Expr, ...]]


def known_extents(sdfg: StructuredSDFG) -> Extents:
    canonical = Precondition.of(sdfg.symbols, sdfg.precondition).canonical
    found = {
        p.array: tuple(map(canonical, p.shape))
        for p in sdfg.parameters
        if isinstance(p, n.Parameter)
    }
    counts = definition_counts(sdfg.body)
    for node in walk(sdfg.body):
        if isinstance(node, n.Allocate) and counts[node.array] == 1:
            if all(counts[variable] <= 1 for extent in node.shape for variable in extent.variables):
                found[node.array] = node.shape
    return found


def stride_definitions(sdfg: StructuredSDFG) -> dict[Array, list[tuple[Expr, ...]]]:
    """The strides that each array is given, wherever it is given some."""
    found: dict[Array, list[tuple[Expr, ...]]] = {}
    received = [*sdfg.parameters]
    for node in walk(sdfg.body):
        if isinstance(node, n.Allocate):
            strides = ops.dense_strides(node.shape, node.array.order)
            found.setdefault(node.array, []).append(strides)
        elif isinstance(node, n.Bind):
            for binding in node.bindings:
                found.setdefault(binding.target, []).append(binding.strides)
        elif isinstance(node, n.Call):
            received += node.results
    for parameter in received:
        if isinstance(parameter, n.Parameter):
            found.setdefault(parameter.array, []).append(parameter.strides)
    return found


def in_bounds(load: Load, extents: Extents, facts: Facts) -> bool:
    """Whether an element exists, whatever condition it was loaded under."""
    return (
        load.array in extents
        and len(load.loads) == 1
        and all(
            facts.non_negative(subscript) and facts.proves(ops.less(subscript, extent))
            for subscript, extent in zip(load.args, extents[load.array], strict=True)
        )
    )


def writeable(array: Array, sdfg: StructuredSDFG) -> Expr:
    """Whether the memory of an array with known extents may be stored to at all."""
    given = (p for p in sdfg.parameters if isinstance(p, n.Parameter) and p.array == array)
    return ops.all_of(parameter.writeable for parameter in given)


def may_store_back(array: Array, sdfg: StructuredSDFG, facts: Facts) -> bool:
    """Whether an element may be given its old value where the program stores nothing."""
    flag = writeable(array, sdfg)
    assumed = (facts.simplify(c) for c in sdfg.precondition if flag in c.variables)
    return facts.proves(flag) or flag in assumed

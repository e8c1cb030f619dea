"""Loops that update values under a mask, and change nothing more once the mask is false."""

from collections import Counter
from collections.abc import Collection

from docc.sdfg import nodes as n
from docc.sdfg import ops
from docc.sdfg.effects import effects
from docc.sdfg.expr import FALSE, Expr, Var

_LARGEST_EXPRESSION = 256


def settling_flag(loop: n.Loop, lasting: Collection[Var]) -> Var | None:
    """A flag such that a step which leaves it false changed nothing, and the next would not.
    `lasting` has the scalars that are used outside the loop too."""
    statements = [node for node in loop.body if isinstance(node, n.Assign)]
    if isinstance(loop, n.Map) or len(statements) < len(loop.body):
        return None
    # A name is assigned once in each step, before any use.
    stores = Counter(statement.target for statement in statements)
    named: set[Var] = set()
    read: set[object] = set()
    for statement in statements:
        read |= effects(statement).reads
        if isinstance(target := statement.target, Var) and stores[target] == 1:
            named |= {target}.difference(read, lasting)
    moving: set[Var] = {loop.index}
    for statement in statements:
        if not isinstance(target := statement.target, Var) or target not in named:
            continue
        if not moving.isdisjoint(statement.value.variables):
            moving.add(target)
        elif target.type.kind == "b" and _is_idle_without(target, statements, named):
            return target
    return None


def _is_idle_without(flag: Var, statements: list[n.Assign], named: set[Var]) -> bool:
    """A name may stand for its value across stores, since each of them changes nothing."""
    known: dict[Var, Expr] = {}
    for statement in statements:
        target, value = statement.target, ops.substitute(statement.value, known)
        if target is flag:
            known[flag] = ops.cast(FALSE, flag.type)
        elif isinstance(target, Var) and target in named:
            if value.size <= _LARGEST_EXPRESSION:
                known[target] = value
        elif flag not in known:
            return False
        elif statement.combine:
            if value is not ops.identity_of(statement.combine, target.type):
                return False
        elif value is not ops.substitute(target, known):
            return False
    return True

"""Exact questions about integer points. This is the only package that imports isl."""

from collections.abc import Iterable
from functools import lru_cache

from docc.sdfg.expr import Const, Expr, is_op, terms_of

_MAX_OPERATIONS = 200_000


def may_be_satisfied(non_negative: Iterable[Expr], zero: Iterable[Expr]) -> bool:
    """Whether some integers meet all the constraints. An atom that isl cannot express counts
    as an unknown of its own."""
    unknowns: dict[Expr, str] = {}

    def spell(expr: Expr) -> str:
        terms, offset = terms_of(expr)
        return " + ".join(
            [*(f"{factor}*{spell_atom(atom)}" for atom, factor in terms.items()), str(offset)]
        )

    def spell_atom(atom: Expr) -> str:
        if is_op(atom, "minimum", "maximum"):
            return f"{repr(atom)[:3]}({spell(atom.args[0])}, {spell(atom.args[1])})"
        if is_op(atom, "floor_divide", "remainder"):
            divisor = atom.args[1]
            if isinstance(divisor, Const) and divisor.value > 0:
                form = "floor(({})/{})" if is_op(atom, "floor_divide") else "(({}) mod {})"
                return form.format(spell(atom.args[0]), divisor.value)
        return unknowns.setdefault(atom, f"x{len(unknowns)}")

    parts = [*(f"{spell(e)} = 0" for e in zero), *(f"{spell(e)} >= 0" for e in non_negative)]
    parts += [f"{name} >= 0" for atom, name in unknowns.items() if atom.range[0] >= 0]
    return _has_point(f"{{ [{', '.join(unknowns.values())}] : {' and '.join(parts)} }}")


@lru_cache(maxsize=4096)
def _has_point(text: str) -> bool:
    import islpy  # Slow to load, and most programs never get here.

    context = islpy.Context()
    context.set_max_operations(_MAX_OPERATIONS)
    try:
        return not islpy.Set.read_from_str(context, text).is_empty()
    except islpy.Error:
        return True

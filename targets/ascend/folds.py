"""Reductions along a sweep: each lane accumulates over the tiles, and then the lanes are folded."""

from collections.abc import Sequence
from dataclasses import dataclass

from docc.sdfg import nodes as n
from docc.sdfg import ops
from docc.sdfg.expr import Const, Expr, Var, is_op
from docc.sdfg.types import BOOL, FLOAT32, ScalarType
from docc.targets.ascend.chips import A5, Family
from docc.targets.ascend.values import INT32, Tile, UnsupportedError, in_tiles

FOLDS = {"add": "sum_of", "maximum": "largest_of", "minimum": "smallest_of"}
_OF_TRUTHS = {"bitwise_or": "maximum", "bitwise_and": "minimum"}
#: With more statements that count, the total of a batch of tiles might not be exact in float32.
_MOST_COUNTING = 16


@dataclass(frozen=True)
class Lanes:
    tile: Tile
    combine: str

    def term(self, value: Expr) -> Expr:
        """What the lanes accumulate for a statement's value."""
        if value.type.kind != "f" and self.tile.type is FLOAT32:
            return _as_float(value)
        return ops.cast(value, self.tile.type)


def _as_float(value: Expr) -> Expr:
    if is_op(value, "select"):
        return ops.select(value.args[0], *map(_as_float, value.args[1:]))
    return _as_float(value.args[0]) if _is_cast_truth(value) else ops.cast(value, FLOAT32)


def _is_cast_truth(value: Expr) -> bool:
    return is_op(value, "cast") and value.args[0].type.kind == "b"


def _counts(value: Expr) -> bool:
    if is_op(value, "select"):
        return all(map(_counts, value.args[1:]))
    return _is_cast_truth(value) or (isinstance(value, Const) and value.value in (0, 1))


def lane_operation(
    total: Var, steps: Sequence[n.Assign], in_loop: bool, family: Family
) -> tuple[str, ScalarType]:
    """How, and in which type, the lanes accumulate what these statements give a variable."""
    combine, type = steps[0].combine, total.type.strong
    if not combine or any(step.combine != combine for step in steps):
        raise UnsupportedError(f"{total} passes from one iteration to the next")
    if type is BOOL and combine in _OF_TRUTHS:
        return _OF_TRUTHS[combine], FLOAT32
    if combine not in FOLDS or type is BOOL:
        raise UnsupportedError(f"the device has no reduction by {combine}")
    counts = all(_counts(step.value) for step in steps) and len(steps) <= _MOST_COUNTING
    if type.kind == "i" and combine == "add" and counts and not in_loop:
        return combine, FLOAT32
    if in_tiles(type, family).kind == "f":
        return combine, FLOAT32
    if family is not A5 or type.size < INT32.size:
        raise UnsupportedError(f"the device has no reduction of {type}")
    return combine, type

"""Sums over `k` of `left[row, k] * right[k, column]` in a loop over rows, however they are spelled,
and the `MatMul` that makes them for a tile of rows.

The columns may be a triangle: the product then covers the widest row of the tile.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from docc.analysis.cost import trip_count
from docc.passes.base import Context
from docc.passes.expand.blas import BLAS_TYPES, factors, is_strided
from docc.passes.loops import without_scalars
from docc.sdfg import nodes as n
from docc.sdfg import ops
from docc.sdfg.effects import effects
from docc.sdfg.expr import ONE, Const, Expr, Load, Var, is_op, split_linear
from docc.sdfg.names import Namer
from docc.sdfg.traverse import updated
from docc.sdfg.types import BOOL, INT

_SMALLEST_EXTENT = 16


@dataclass(frozen=True)
class ProductSum:
    """A map over `k` that does nothing but add up products, in or around a loop over columns."""

    row: Var
    over: n.Map
    columns: n.Loop
    #: With the scalars that its value reads filled in.
    statement: n.Assign
    #: `a[:, i:]` counts its columns from the diagonal. With this they count from the edge.
    shift: Expr
    #: The two matrices and the scale of each product, in columns that count from the edge.
    operands: tuple[tuple[Load, Load, Expr], ...]

    @property
    def ends(self) -> tuple[Expr, Expr]:
        return self.columns.start + self.shift, self.columns.stop + self.shift

    @property
    def slopes(self) -> list[Expr]:
        """How far each end of the columns moves from one row to the next."""
        return [(split_linear(end, self.row) or (self.row,))[0] for end in self.ends]

    def covered(self, first_row: Expr, height: Expr) -> tuple[Expr, Expr]:
        """The range of the columns that any row of a tile has."""
        low, high = (
            [ops.substitute(end, {self.row: row}) for row in (first_row, first_row + height - 1)]
            for end in self.ends
        )
        return ops.minimum(*low), ops.maximum(*high)

    def _starts_positive(self) -> bool:
        """Whether the sum starts from a constant without a minus sign, as most do."""
        body, target = self.columns.body, self.statement.target
        if self.over not in body or not isinstance(target, Var):
            return False
        for node in reversed(body[: body.index(self.over)]):
            if target in effects(node).writes:
                match node:
                    case n.Assign(value=Const(value=start), combine=""):
                        return not np.signbit([start.real, start.imag]).any()
                break
        return False

    def for_tile(
        self, first_row: Expr, height: Expr, stop: Expr, names: Namer
    ) -> tuple[n.Body, n.Node]:
        """The code that makes a tile's sums up to the term `stop`, and the code that takes the
        place of `over` to add them."""
        at, over, columns = self.statement.position, self.over, self.columns
        first_column, width = names.variable("first_column", INT), names.index("width")
        low, high = self.covered(first_row, height)
        sums = names.array("sums", self.operands[0][0].type, [0, 1])
        steps: list[n.Node] = [
            n.Assign(first_column, low, position=at),
            n.Assign(width, ops.maximum(high - first_column, 0), position=at),
            n.Allocate(sums, (height, width), position=at),
        ]
        for place, (left, right, scale) in enumerate(self.operands):
            extents = height, width, ops.maximum(stop - over.start, 0)
            i, j, k = (n.Axis(names.index(), extent) for extent in extents)
            point = {
                self.row: first_row + i.index,
                columns.index: first_column + j.index,
                over.index: over.start + k.index,
            }
            a, b = (
                Load(load.array, [ops.substitute(s, point) for s in load.args])
                for load in (left, right)
            )
            target = n.View((i, j), Load(sums, [i.index, j.index]))
            views = target, n.View((i, k), a), n.View((k, j), b)
            steps.append(n.MatMul(*views, scale, place > 0, position=at))

        total = Load(sums, [self.row - first_row, columns.index + self.shift - first_column])
        added: n.Node = updated(self.statement, value=total)
        if not self._starts_positive():
            # A sum stays -0.0 only if each term is, which the total does not tell.
            term = names.index(over.index.name)
            value = ops.substitute(self.statement.value, {over.index: term})
            step = updated(self.statement, value=value)
            in_turn = n.Loop(term, over.start, stop, (step,), cold=True, position=at)
            is_unclear = _adds_zero_to_negative_zero(total, step.target)
            added = n.Branch(is_unclear, (in_turn,), (added,), position=at)
        if columns in over.body:
            added = updated(columns, body=(added,))
        # The target need not exist if the sum is empty.
        return tuple(steps), n.Branch(ops.less(over.start, stop), (added,), position=at)


def _adds_zero_to_negative_zero(total: Expr, target: Expr) -> Expr:
    if total.type.kind == "c":
        type = total.type.real
        parts = ([ops.apply(name, [x], type) for x in (total, target)] for name in ("real", "imag"))
        return ops.any_of(_adds_zero_to_negative_zero(*pair) for pair in parts)
    zeros = [ops.equal(x, ops.number(0, x.type)) for x in (total, target)]
    return ops.all_of([*zeros, ops.truth(ops.apply("signbit", [target], BOOL))])


def product_sums(rows: n.Loop, context: Context) -> Iterator[ProductSum]:
    """Those of a type and size for BLAS. Their operands may change as the loop runs."""
    for over, columns, statement in _sums(rows, context):
        value = statement.value
        extents = [trip_count(loop) for loop in (rows, over, columns)]
        if value.type not in BLAS_TYPES or any(
            isinstance(extent, Const) and extent.value < _SMALLEST_EXTENT for extent in extents
        ):
            continue
        if over.index in columns.start.variables | columns.stop.variables:
            continue
        for shift in (rows.index * slope for slope in (0, 1, -1)):
            moved = ops.substitute(value, {columns.index: columns.index - shift})
            if operands := _operands(moved, rows.index, columns.index, over.index):
                found = ProductSum(rows.index, over, columns, statement, shift, operands)
                if all(isinstance(slope, Const) for slope in found.slopes):
                    yield found
                break


def _sums(rows: n.Loop, context: Context) -> Iterator[tuple[n.Map, n.Loop, n.Assign]]:
    """The map that adds, the columns, and the statement."""
    counts = context.definitions
    for outer, known in without_scalars(rows.body, {}, counts):
        if not isinstance(outer, n.Loop) or outer.step is not ONE:
            continue
        parts = list(without_scalars(outer.body, known, counts))
        for inner, known in parts:
            match inner, list(without_scalars(getattr(inner, "body", ()), known, counts)):
                case n.Map() as inner, [(n.Assign(combine="add") as statement, known)]:
                    value, target = ops.substitute(statement.value, known), statement.target
                    statement = updated(statement, value=value)
                    if ops.substitute(target, known) is not target:
                        continue
                    if inner.index not in target.variables:
                        yield inner, outer, statement
                    elif isinstance(outer, n.Map) and len(parts) == 1:
                        if outer.index not in target.variables:
                            yield outer, inner, statement


def _terms(value: Expr, negative: bool = False) -> Iterator[tuple[bool, list[Expr]]]:
    """The sign and the factors of each product in a sum."""
    if is_op(value, "add", "subtract"):
        yield from _terms(value.args[0], negative)
        yield from _terms(value.args[1], negative != is_op(value, "subtract"))
    elif is_op(value, "negative"):
        yield from _terms(value.args[0], not negative)
    else:
        yield negative, factors(value)


def _operands(value: Expr, row: Var, column: Var, k: Var) -> tuple[tuple[Load, Load, Expr], ...]:
    """The two matrices and the scale of each product; none unless the value is all such."""
    indices, operands = {row, column, k}, []
    for negative, parts in _terms(value):
        varying = sorted(
            (p for p in parts if indices & p.variables), key=lambda p: column in p.variables
        )
        loads = [part for part in varying if isinstance(part, Load) and len(part.loads) == 1]
        if loads != varying or [indices & x.variables for x in loads] != [{row, k}, {k, column}]:
            return ()
        if not all(is_strided(load, [row, column, k]) for load in loads):
            return ()
        scale: Expr = ops.number(-1 if negative else 1, value.type)
        for part in parts:
            if part not in varying:
                scale = ops.apply("multiply", [scale, part], value.type)
        operands.append((loads[0], loads[1], scale))
    return tuple(operands)

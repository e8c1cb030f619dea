"""Reads one period of a time loop as stages, each of which needs only rows near its own.

On a periodic grid the last rows are near the first. Rows are then counted round a ring: two
accesses to one row are also at one place on any ring, so whichever length brings them near will do.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from docc.analysis import rows
from docc.analysis.accesses import accesses
from docc.passes.loops import duplicate
from docc.sdfg import nodes as n
from docc.sdfg import ops
from docc.sdfg.effects import Name, effects, indices_within, names_in, own_effects
from docc.sdfg.expr import ZERO, Const, Expr, is_op, terms_of
from docc.sdfg.names import Namer
from docc.sdfg.traverse import updated
from docc.sdfg.types import Array

_MOST_CHOICES = 3


@dataclass(frozen=True)
class Stage:
    """A sweep over rows, or code that works around the one row `position`."""

    node: n.Node
    position: Expr
    touches: set[rows.Touch]

    @property
    def sweep(self) -> n.Map | None:
        node = self.node
        return node if isinstance(node, n.Map) and node.index is self.position else None

    @property
    def row(self) -> n.Body:
        """What it does at one position."""
        return self.sweep.body if self.sweep else (self.node,)


@dataclass(frozen=True)
class Edge:
    """How far each stage keeps away from one end of a band, and how much further each period."""

    lags: Sequence[int]
    slope: int

    @classmethod
    def of(cls, stages: Sequence[Stage], side: int) -> "Edge":
        needs = {
            (p, q): max(distance * side for distance in found)
            for p, earlier in enumerate(stages)
            for q, later in enumerate(stages)
            if (found := rows.distances(earlier.touches, later.touches))
        }
        lags: list[int] = []
        for q in range(len(stages)):
            lags.append(max([0, *(lags[p] + needs[p, q] for p in range(q) if (p, q) in needs)]))
        return cls(lags, max([0, *(lags[p] + need - lags[q] for (p, q), need in needs.items())]))

    def after(self, periods: Expr) -> Expr:
        return periods * self.slope + max(self.lags)


@dataclass(frozen=True)
class Staging:
    stages: Sequence[Stage]
    #: After how many rows the grid wraps round, if it does.
    ring: Expr | None
    left: Edge
    right: Edge

    @property
    def slope(self) -> int:
        """How many rows a band loses in each period."""
        return self.left.slope + self.right.slope


def staging_of(
    body: n.Body, changed: set[Array], varying: Collection[Name], names: Namer
) -> Staging | None:
    def on(ring: Expr | None) -> Staging | None:
        stages = Reader(changed, varying, ring, names).all_stages(body)
        if stages is None:
            return None
        return Staging(stages, ring, Edge.of(stages, -1), Edge.of(stages, 1))

    if plain := on(None):
        return plain
    found = filter(None, map(on, dict.fromkeys(_ring_lengths(body, changed, varying))))
    return min(found, key=lambda staging: staging.slope, default=None)


def _choices(row: Expr) -> list[Expr]:
    """The values that a subscript chooses among."""
    selects = [part for part in row.walk() if is_op(part, "select")]
    if not 0 < len(selects) <= _MOST_CHOICES:
        return [row]
    arms = (ops.replace_parts(row, {selects[0]: arm}) for arm in selects[0].args[1:])
    return [choice for arm in arms for choice in _choices(arm)]


def _ring_lengths(body: n.Body, changed: set[Array], varying: Collection[Name]) -> Iterator[Expr]:
    indices = indices_within(body)
    for row in (row for node in body for row in rows.row_subscripts(node, changed)):
        for choice in () if row is None else _choices(row):
            moduli = [atom.args[1] for atom in terms_of(choice)[0] if is_op(atom, "remainder")]
            jump = ops.substitute(choice, dict.fromkeys(choice.variables & indices, ZERO))
            for length in moduli or [x for x in (jump, -jump) if x.range[0] >= -rows.FARTHEST_ROW]:
                fixed = not length.loads and length.variables.isdisjoint({*varying, *indices})
                if fixed and length.range[1] > 2 * rows.FARTHEST_ROW:
                    yield length


@dataclass(frozen=True)
class Reader:
    changed: set[Array]
    varying: Collection[Name]
    ring: Expr | None
    names: Namer
    #: Which axis holds the rows, counted from the slowest.
    depth: int = 0

    def all_stages(self, body: n.Body) -> list[Stage] | None:
        found: list[Stage] = []
        for node in body:
            if (stages := self.stages(node)) is None:
                return None
            found += stages
        return found

    def stages(self, node: n.Node) -> list[Stage] | None:
        if isinstance(node, n.Map) and not node.reductions:
            fixed = own_effects(node).reads.isdisjoint(self.varying)
            if fixed and (found := self.touches(node, node.index)):
                return [Stage(node, node.index, found)]
        row = next(iter(rows.row_subscripts(node, self.changed, self.depth)), None)
        moving = {*self.varying, *indices_within((node,))}
        if row is not None and not row.loads and names_in(row).isdisjoint(moving):
            if found := self.touches(node, row):
                return [Stage(node, row, found)]
        # The two borders of a grid may have been fused.
        if not isinstance(node, n.Map) or node.reductions:
            return None
        if len(node.body) < 2 or not effects(node).changes <= self.changed:
            return None
        alone = (updated(node, body=(part,)) for part in node.body)
        return self.all_stages(tuple(duplicate((part,), (), self.names)[0] for part in alone))

    def touches(self, node: n.Node, position: Expr) -> set[rows.Touch] | None:
        """The rows that a node may touch, if each is near the position."""
        found = set()
        relevant = [access for access in accesses((node,)) if access.array in self.changed]
        subscripts = rows.row_subscripts(node, self.changed, self.depth)
        for access, row in zip(relevant, subscripts, strict=True):
            if row is None:
                return None
            for choice in _choices(row - position):
                clamped = _clamped_between(choice + position, node, position)
                if not (offsets := clamped or self.offsets(choice)):
                    return None
                found |= {rows.Touch(access.array, offset, access.writes) for offset in offsets}
        return found

    def offsets(self, distance: Expr) -> list[int]:
        ways = [distance]
        if self.ring is not None:
            for atom, factor in terms_of(distance)[0].items():
                if is_op(atom, "remainder") and atom.args[1] is self.ring:
                    distance += (atom.args[0] - atom) * factor
            ways = [distance + self.ring * turns for turns in (0, -1, 1)]
        return _near(ways)[:1]


def _near(distances: Sequence[Expr]) -> list[int]:
    known = (distance.value for distance in distances if isinstance(distance, Const))
    return [value for value in known if abs(value) <= rows.FARTHEST_ROW]


def _clamped_between(row: Expr, node: n.Node, position: Expr) -> list[int]:
    """For a row such as `min(i + 1, n - 1)`, two distances between which all of its own lie.
    They cannot be counted round a ring, which would leave out those between them."""
    if not isinstance(node, n.Map) or node.index is not position:
        return []
    for clamp in terms_of(row)[0]:
        if is_op(clamp, "minimum", "maximum"):
            end = node.stop - 1 if is_op(clamp, "minimum") else node.start
            free, bound = sorted(clamp.args, key=lambda arg: position not in arg.variables)
            shift = row - clamp
            if len(ends := _near([free + shift - position, bound + shift - end])) == 2:
                return ends
    return []

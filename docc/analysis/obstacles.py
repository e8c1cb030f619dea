"""What keeps a loop in order, as data and in words."""

from collections.abc import Callable
from dataclasses import dataclass

from docc.analysis.accesses import Access
from docc.errors import Position
from docc.sdfg import nodes as n
from docc.sdfg.effects import Name, effects, names_in, own_effects
from docc.sdfg.expr import ONE, ZERO, Const, Expr, Load, Op, linear, split_linear, terms_of
from docc.sdfg.text import show
from docc.sdfg.traverse import walk


class Words:
    """How the things in a reason are named: here, as the SDFG names them."""

    def place(self, position: Position) -> str:
        return f"line {position.line}"

    def access(self, access: Access) -> tuple[str, str]:
        """Where it is, and what it touches."""
        return self.place(access.position), str(access)

    def mention(self, name: Name, sets: bool, node: n.Node, loop: n.Node) -> str:
        """Where in a loop a name is set or read, given a node that does so."""
        return self.place(node.position)

    def name(self, name: Name) -> str:
        return name.name

    def expression(self, expr: Expr) -> str:
        return show(expr)

    def interruption(self, node: n.Node) -> str:
        """What a node does that iterations must not do out of order."""
        if isinstance(node, n.Check):
            return f"may raise {node.exception.rpartition(':')[2]}"
        return "makes a call" if isinstance(node, n.Call) else "may leave it early"


@dataclass(frozen=True)
class Obstacle:
    """Why a loop must run in order."""

    loop: n.Loop | n.While

    def worded(self, words: Words) -> str:
        raise NotImplementedError

    @property
    def reason(self) -> str:
        return self.worded(Words())

    def _nodes(self, test: Callable[[n.Node], bool]) -> list[n.Node]:
        return list(filter(test, walk(self.loop.body)))


class Fallback(Obstacle):
    def worded(self, words: Words) -> str:
        return "it is a fallback"


class Interruption(Obstacle):
    """The loop may raise, call Python or end early."""

    @property
    def culprits(self) -> list[n.Node]:
        """The nodes that do so, those that no pass can take out of a loop first."""
        exits = effects(self.loop).exits
        found = self._nodes(lambda x: own_effects(x).interrupts or _leaves(x, exits))
        return sorted(found, key=lambda node: isinstance(node, n.Check))

    def worded(self, words: Words) -> str:
        culprit = self.culprits[0]
        return f"{words.place(culprit.position)} {words.interruption(culprit)}"


@dataclass(frozen=True)
class Carried(Obstacle):
    """A variable, or the buffer of an array, that outlives an iteration."""

    name: Name

    @property
    def readers(self) -> list[n.Node]:
        """The nodes that may read what an earlier iteration left."""
        found: list[n.Node] = []
        for top in self.loop.body:
            found += [node for node in walk((top,)) if self.name in own_effects(node).reads]
            if self.name in own_effects(top).changes:
                break
        return found

    def worded(self, words: Words) -> str:
        writer = self._nodes(lambda node: self.name in own_effects(node).changes)[-1]
        name, there = words.name(self.name), words.mention(self.name, True, writer, self.loop)
        if readers := self.readers:
            here = words.mention(self.name, False, readers[0], self.loop)
            return f"{here} reads {name}, which {there} set in an earlier iteration"
        return f"{there} sets {name}, whose last value is needed after the loop"


@dataclass(frozen=True)
class Dependence(Obstacle):
    """Two accesses that may meet, `higher` at a higher value of the loop's index."""

    loop: n.Loop
    lower: Access
    higher: Access

    @property
    def in_order(self) -> tuple[Access, Access]:
        descends = isinstance(self.loop.step, Const) and self.loop.step.value < 0
        return (self.higher, self.lower) if descends else (self.lower, self.higher)

    def _is_affine(self, subscript: Expr) -> bool:
        changes = effects(self.loop).changes
        indices = {index for index, *_ in self.lower.ranges + self.higher.ranges}
        return changes.isdisjoint(names_in(subscript)) and not any(
            isinstance(atom, Op | Load) and not indices.isdisjoint(atom.variables)
            for atom in terms_of(subscript)[0]
        )

    @property
    def is_certain(self) -> bool:
        """Whether the subscripts alone make them meet, and not some values of the data."""
        ours, theirs = self.lower.subscripts, self.higher.subscripts
        if ours is None or theirs is None or self.lower.array != self.higher.array:
            return False
        return all(map(self._is_affine, ours + theirs))

    @property
    def distance(self) -> Expr | None:
        """How many iterations apart they meet, where one axis decides that."""
        earlier, later = self.in_order
        if earlier.array != later.array or self.loop.step not in (ONE, -ONE):
            return None
        inner = {index for index, *_ in earlier.ranges + later.ranges}
        for pair in zip(earlier.subscripts or (), later.subscripts or (), strict=False):
            ours, theirs = (split_linear(subscript, self.loop.index) for subscript in pair)
            if not (ours and theirs and all(map(self._is_affine, pair))):
                continue
            slope, gap = ours[0] * self.loop.step, ours[1] - theirs[1]
            if ours[0] is not theirs[0] or slope is ZERO or not isinstance(slope, Const):
                continue
            terms, offset = terms_of(gap)
            whole = not any(factor % slope.value for factor in (*terms.values(), offset))
            if whole and inner.isdisjoint(ours[1].variables | theirs[1].variables):
                parts = [(atom, factor // slope.value) for atom, factor in terms.items()]
                return linear(parts, offset // slope.value)
        return None

    def worded(self, words: Words) -> str:
        (earlier, later), distance = self.in_order, self.distance
        (there, old), (here, new) = words.access(earlier), words.access(later)
        when = "in an earlier iteration"
        if distance is ONE:
            when = "one iteration earlier"
        elif distance is not None and distance is not ZERO:  # zero if an array overlaps itself
            when = f"{words.expression(distance)} iterations earlier"
        verb = "updates" if later.combine else "overwrites" if later.writes else "reads"
        past, participle = ("wrote", "written") if earlier.writes else ("read", "read")
        did = past if self.is_certain else f"may have {participle}"
        is_plain = distance is not None and self.is_certain and not later.writes
        spelling = "" if old == new or is_plain or "[" not in old else f" as {old}"
        return f"{here} {verb} {new}, which {there} {did}{spelling} {when}"


def _leaves(node: n.Node, labels: frozenset[str]) -> bool:
    return isinstance(node, n.Exit) and node.label in labels

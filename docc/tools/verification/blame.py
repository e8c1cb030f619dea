"""The source lines at which a wrong result arises."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from docc.analysis.aliasing import Aliasing
from docc.analysis.regions import source_lines
from docc.errors import CompileError, Position
from docc.runtime import capture
from docc.sdfg import StructuredSDFG
from docc.sdfg import nodes as n
from docc.sdfg.effects import Name, own_effects
from docc.sdfg.text import headline
from docc.sdfg.traverse import walk
from docc.tools.captures import Record, Run, compare_call, has_returned
from docc.tools.comparison import Difference
from docc.tools.verification.history import History


def lines_of_change(history: History, right: int, wrong: int, folder: Path) -> list[Position]:
    """A pass changes many places. Those that count lie in the first region that differs."""
    changed = _changed_lines(history.sdfg(right), history.sdfg(wrong))
    try:
        before, after = (_captured(history, state, folder) for state in (right, wrong))
    except CompileError:
        return changed
    if not (before and after):
        return changed
    if first := compare_call(after, before).first:
        region = [*first.record.lines, *first.reference.lines] if first.record.region else []
    else:  # One of them raised.
        region = [at for side in (before, after) if not has_returned(side) for at in side[-1].lines]
    return [at for at in changed if at in region] or changed or sorted(set(region))


def _captured(history: History, state: int, parent: Path) -> list[Record]:
    folder = Path(tempfile.mkdtemp(dir=parent))
    with capture.saving_in(folder):
        history.outcome(state, captures=True)
    return [r for run in folder.iterdir() for call in Run.open(run).calls.values() for r in call]


def _nodes(sdfg: StructuredSDFG) -> Iterator[n.Node]:
    for part in sdfg.units:
        yield from walk(part.body)


def _changed_lines(before: StructuredSDFG, after: StructuredSDFG) -> list[Position]:
    """The lines whose own nodes were added, removed or rewritten; or else moved."""
    old, new = ([(x.position, headline(x), x) for x in _nodes(sdfg)] for sdfg in (before, after))
    kept = {entry[:2] for entry in old} & {entry[:2] for entry in new}
    changed = [entry[2] for entry in (*old, *new) if entry[:2] not in kept]
    moved = (x[2] for a, b in zip(old, new, strict=False) if a[:2] != b[:2] for x in (a, b))
    return source_lines(changed or moved)


def lines_behind(difference: Difference, parsed: StructuredSDFG) -> list[Position]:
    """The lines that an output's value is computed by, without regard to their order."""
    nodes, aliasing = list(walk(parsed.body)), Aliasing(parsed)
    found: list[n.Node] = [node for node in nodes if isinstance(node, n.Return)]
    needed: set[Name] = {name for node in found for name in own_effects(node).reads}
    if not difference.output.startswith("result"):
        words = re.findall(r"[^\W_]+", difference.output)
        named = [array for array in parsed.arrays if re.findall(r"[^\W_]+", array.name) == words]
        found, needed = [], set(named)
    while True:
        memory = needed | aliasing.roots(needed)
        waiting = [node for node in nodes if node not in found]
        changes = ((node, own_effects(node).changes) for node in waiting)
        more = [x for x, names in changes if not memory.isdisjoint(names | aliasing.roots(names))]
        if not more:
            return source_lines(found)
        found += more
        needed.update(*(own_effects(node).reads for node in more))

"""What there is to say about each line. It is read from the final SDFG wherever that shows it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

from docc.analysis.aliasing import Aliasing
from docc.errors import Position
from docc.explanation.actuals import Actuals
from docc.explanation.loops import Finding, LoopFindings
from docc.explanation.trace import Placed, Trace
from docc.explanation.wording import SourceWords
from docc.frontend.notes import Dropped, Typed
from docc.runtime.specs import ArraySpec, ConstantSpec
from docc.sdfg import nodes as n
from docc.sdfg.device import BLOCK_SIZE, Atomic, Launch
from docc.sdfg.effects import views_of
from docc.sdfg.expr import FALSE, Const, product
from docc.sdfg.names import stem_of
from docc.sdfg.traverse import bodies, walk
from docc.sdfg.types import Array

#: The passes whose remarks are not shown: the SDFG says whether their work has lasted, or they
#: would mark nearly every line.
_NOT_SHOWN = {
    *("recognise_matrix_products", "recognise_nested_products", "contract_temporaries"),
    *("fuse_maps", "privatise_scratch", "unroll_tiny_loops", "find_maps"),
    *("assign_threads", "vectorise", "flatten_nests", "stream_stores"),
}
_ABOUT_ONE_OPERATION = {"share_arrays", "hoist_reductions"}
_LAYOUTS = {"rows": "with gaps between rows", "strided": "strided", "packed": "misaligned"}
_TEAMS = {1: "a thread", BLOCK_SIZE: "a block"}
#: The results of the chunks of a reduction, which are no more than a few numbers.
_CHUNK_RESULTS = "partials"


class Findings:
    def __init__(self, trace: Trace, actuals: Actuals, words: SourceWords) -> None:
        self.trace, self.actuals, self.words = trace, actuals, words
        self.loops = LoopFindings(trace, actuals, words)

    def by_line(self) -> dict[Position, list[str]]:
        found: dict[Position, dict[str, None]] = defaultdict(dict)
        for position, text in chain(
            self._types(),
            self.loops.findings(),
            self._refused_fusions(),
            self._remarks(),
            self._routines(),
            self._arrays(),
            self._checks(),
        ):
            found[position.whole_line][text] = None
        return {line: list(texts) for line, texts in found.items()}

    def _types(self) -> Iterator[Finding]:
        lines: dict[Position, dict[str, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
        headers = {
            p.node.position.whole_line
            for p in self.trace.before
            if isinstance(p.node, n.Loop) and self.words.is_loop_statement(p.node.position)
        }
        for note in self.trace.notes.found:
            if isinstance(note, Typed) and not (
                note.type == "int" and note.position.whole_line in headers
            ):
                text = note.type + self._particulars(note)
                lines[note.position.whole_line][note.name][text] = None
            elif isinstance(note, Dropped):
                yield note.position, f"this {note.operation} is dropped, as debug is not True"
        for line, names in lines.items():
            parts = [(name, " | ".join(types)) for name, types in names.items() if name != "_"]
            if parts:
                yield line, ", ".join(f"{k}: {t}" if k else f"returns {t}" for k, t in parts)

    def _particulars(self, note: Typed) -> str:
        """What an argument is specialised on, besides its type."""
        if note.position != self.trace.parsed.position:
            return ""
        spec = next(spec for spec in self.trace.signature.arguments if spec.label == note.name)
        if isinstance(spec, ConstantSpec) and isinstance(spec.value, int | float | str):
            return f" = {spec.value!r}"
        if not isinstance(spec, ArraySpec):
            return ""
        moving = [axis for axis in spec.order if not spec.ones[axis]]
        notes = [_LAYOUTS[spec.layout]] if spec.layout in _LAYOUTS else []
        notes += [f"axis {moving[-1]} fastest"] if moving != sorted(moving) else []
        return f" ({', '.join(notes)})" if notes else ""

    def _remarks(self) -> Iterator[Finding]:
        """All that a target's own passes say, and what the others say of code that is left."""
        own = set(self.trace.of_the_target)
        left = {placed.node.position for placed in self.trace.after}
        for step, remark in self.trace.remarks:
            if remark in own:
                yield remark.position, remark.text
            elif step.__name__ in _ABOUT_ONE_OPERATION:
                if not remark.text.endswith(f" line {remark.position.line}"):
                    is_part = remark.position.whole_line in (
                        at.whole_line for at in self.loops.work
                    )
                    yield remark.position, "part of it " * is_part + remark.text
            elif step.__name__ not in _NOT_SHOWN and remark.position in left:
                yield remark.position, self.words.respelt(remark.text)

    def _refused_fusions(self) -> Iterator[Finding]:
        """For a line whose loop is still its own, the last reason in the user's own names."""
        reasons: dict[Position, str] = {}
        for step, remark in self.trace.remarks:
            subject = re.match(r"not fused .*?: (\w+)", remark.text)
            if step.__name__ == "fuse_maps" and subject and self.words.knows(subject[1]):
                if remark.position in self.loops.loops:
                    reasons[remark.position.whole_line] = self.words.respelt(remark.text)
        yield from reasons.items()

    def _repeatedly(self, placed: Placed) -> str:
        """Says in which of the user's loops a node is, if any."""
        written = [x for x in placed.loops if self.words.is_loop_statement(x.position)]
        if written:
            return f", in each iteration of {self.words.place(written[-1].position)}"
        return ", repeatedly" if placed.loops else ""

    def _routines(self) -> Iterator[Finding]:
        launched = {p.node.body[0] for p in self.trace.after if isinstance(p.node, Launch)}
        reached = set(self._launches(self.trace.final.body))
        for placed in self.trace.after:
            node = placed.node
            if isinstance(node, Launch):
                if node in reached:
                    yield node.position, self._kernel(node) + self._repeatedly(placed)
            elif isinstance(node, n.MatMul) and node not in launched:
                yield node.position, f"matrix product by BLAS{self._repeatedly(placed)}"
            elif isinstance(node, n.Call) and not self.words.is_raise_statement(node.position):
                yield node.position, self.words.call(node) + self._repeatedly(placed)

    def _launches(self, body: n.Body) -> Iterator[Launch]:
        """Those that these arguments may reach."""
        for node in body:
            arms = bodies(node)
            if isinstance(node, Launch):
                yield node
            elif isinstance(node, n.Branch):
                if isinstance(test := self.actuals.value(node.condition), Const):
                    arms = (node.then if test.value else node.otherwise,)
            for arm in arms:
                yield from self._launches(arm)

    def _kernel(self, launch: Launch) -> str:
        if not launch.depth:
            return "matrix product on the device"
        lanes = self.actuals.value(launch.lanes)
        team = _TEAMS.get(lanes.value, "a warp") if isinstance(lanes, Const) else "a team"
        notes = [f"kernel with {team} for each iteration"]
        notes += ["atomic updates"] * any(isinstance(x, Atomic) for x in walk(launch.body))
        return ", ".join(notes)

    def _results(self) -> set[Array]:
        results: set[Array] = set()
        for sdfg in self.trace.final.units:
            returns = (node for node in walk(sdfg.body) if isinstance(node, n.Return))
            views = [view.element.array for node in returns for view in views_of(node)]
            results.update(name for name in Aliasing(sdfg).roots(views) if isinstance(name, Array))
        return results

    def _arrays(self) -> Iterator[Finding]:
        results = self._results()
        found: dict[Finding, set[Array]] = defaultdict(set)
        for placed in self.trace.after:
            node = placed.node
            if not isinstance(node, n.Allocate) or node.on_stack:
                continue
            is_skipped = FALSE in map(self.actuals.value, placed.choices)
            if stem_of(node.array.name) != _CHUNK_RESULTS and not is_skipped:
                role = self._role(node.array, node.array in results)
                text = f"{role}: {self._size(node)}{self._repeatedly(placed)}"
                found[node.position.whole_line, text].add(node.array)
        for (line, text), arrays in found.items():
            yield line, f"allocates {f'{len(arrays)} x ' * (len(arrays) > 1)}{text}"

    def _role(self, array: Array, is_result: bool) -> str:
        if stem_of(array.name).endswith(f"_{_CHUNK_RESULTS}"):
            return "partial results for the threads"
        name = self.words.name(array)
        is_named = self.words.knows(array.name) and name != "result"
        return ("the result" if is_result else "temporary") + f" {name}" * is_named

    def _size(self, node: n.Allocate) -> str:
        shape = [self.actuals.value(extent) for extent in node.shape]
        extents = [self.words.expression(e) if isinstance(e, Const) else ":" for e in shape]
        text, count = f"{node.array.type}[{', '.join(extents) or '()'}]", product(shape)
        if not isinstance(count, Const):
            return text
        size = count.value * node.array.type.size
        power = min(3, (len(str(size)) - 1) // 3)
        return f"{text} ({size / 1000**power:.3g} {('bytes', 'kB', 'MB', 'GB')[power]})"

    def _checks(self) -> Iterator[Finding]:
        found: dict[Finding, dict[str, None]] = defaultdict(dict)
        for placed in self.trace.after:
            node = placed.node
            if isinstance(node, n.Check) and not self.words.is_raise_statement(node.position):
                where = node.position.whole_line, self._repeatedly(placed)
                found[where][node.exception.rpartition(":")[2]] = None
        for (line, when), exceptions in found.items():
            yield line, f"checks for {' and '.join(exceptions)}{when}"

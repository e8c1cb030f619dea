"""The Python lines that a report shows, and what became of each."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from docc.errors import Position, printable
from docc.manifest import Excerpt
from docc.sdfg import StructuredSDFG
from docc.sdfg import nodes as n
from docc.sdfg.device import Launch
from docc.sdfg.traverse import bodies, walk
from docc.tools.dumps import Compilation
from docc.tools.report import listings


@dataclass(frozen=True)
class Badge:
    text: str
    #: "fast", "slow", "plain" or "time".
    tone: str
    meaning: str


_THREADS = Badge("threads", "fast", "A loop is shared among threads when it is large enough")
_SIMD = Badge("SIMD", "fast", "A loop is marked for vectorisation")
_KERNEL = Badge("kernel", "fast", "A loop nest or a product runs on the device")
_PRODUCT = Badge("matmul", "fast", "A matrix product goes to the target's routine")
_FUSED = Badge("fused", "fast", "It has no loop of its own: it runs in another's, or is unrolled")
_SERIAL = Badge("serial", "slow", "A loop runs in order; see the remarks for why")
_HOST = Badge("host call", "slow", "Python runs a routine, under the GIL")
_ALLOCATES = Badge("allocates", "slow", "An array is allocated on the heap")
_CHECK = Badge("check", "slow", "A test that may raise remains in the code")
_MERGED = Badge("merged", "plain", "No node is left: the work went into other lines, or was dead")
BADGES = (_THREADS, _SIMD, _KERNEL, _PRODUCT, _FUSED, _SERIAL, _HOST, _ALLOCATES, _CHECK, _MERGED)


def _nodes(sdfg: StructuredSDFG) -> Iterator[n.Node]:
    for part in sdfg.units:
        yield from walk(part.body)


def _earned(body: n.Body) -> Iterator[tuple[n.Node, Badge]]:
    for node in body:
        match node:
            case n.Loop(cold=True):
                continue
            case Launch():  # Its own loops, buffers and checks are no cost on the host.
                yield node, _KERNEL
                yield from ((x, _PRODUCT) for x in node.body if isinstance(x, n.MatMul))
                yield from ((x, _KERNEL) for x in walk(node.body) if isinstance(x, n.Loop))
                continue
            case n.Map():
                yield from [(node, _THREADS)] * (node.threads is not None)
                yield from [(node, _SIMD)] * node.simd
            case n.Loop() | n.While():
                yield node, _SERIAL
            case n.MatMul():
                yield node, _PRODUCT
            case n.Call(is_procedure=False):
                yield node, _HOST
            case n.Allocate(on_stack=False):
                yield node, _ALLOCATES
            case n.Check():
                yield node, _CHECK
        for inner in bodies(node):
            yield from _earned(inner)


def badges(first: StructuredSDFG, last: StructuredSDFG) -> dict[Position, list[Badge]]:
    def lines(sdfg: StructuredSDFG, *kinds: type) -> set[Position]:
        return {node.position.whole_line for node in _nodes(sdfg) if isinstance(node, kinds)}

    looping = (n.Loop, n.While, *n.LIBRARY_NODES)
    found = {line: {_FUSED} for line in lines(first, *looping) - lines(last, *looping)}
    found |= {line: {_MERGED} for line in lines(first, n.Node) - lines(last, n.Node)}
    for part in last.units:
        for node, badge in _earned(part.body):
            found.setdefault(node.position.whole_line, set()).add(badge)
    for own in found.values():
        if own & {_THREADS, _SIMD}:  # chunks and remainders are serial loops of the same line
            own.discard(_SERIAL)
    return {line: sorted(own, key=BADGES.index) for line, own in found.items()}


class Sources:
    """The stored source, and a stand-in for each other line that a dump mentions. No source
    file is read: it may have changed, and a dump from elsewhere may name any file."""

    def __init__(self, compilation: Compilation) -> None:
        manifest = compilation.manifest
        self.excerpts = list(manifest.sources) if manifest else []
        self._by_number: dict[int, dict[str, str]] = {}
        for excerpt in self.excerpts:
            for number, text in enumerate(excerpt.lines, excerpt.first_line):
                self._by_number.setdefault(number, {})[excerpt.file] = text
        graphs = [dump.sdfg for dump in compilation.dumps]
        mentioned = {node.position.whole_line for sdfg in graphs for node in _nodes(sdfg)}
        mentioned |= {sdfg.position.whole_line for sdfg in graphs}
        self.files = sorted({p.file for p in mentioned} | {e.file for e in self.excerpts})
        self.stand_ins = self._stand_ins(mentioned, compilation.code.values())

    def _stand_ins(self, mentioned: set[Position], code: Iterable[str]) -> list[Position]:
        missing = sorted(
            p for p in mentioned if p.line and p.file not in self._by_number.get(p.line, {})
        )
        quoted: dict[int, set[str]] = {}
        for number, text in (pair for file in code for pair in listings.quotations(file)):
            quoted.setdefault(number, set()).add(text)
        for file, number, _ in missing:
            self._by_number.setdefault(number, {})[file] = ""
        for file, number, _ in missing:
            if len(self._by_number[number]) == len(quoted.get(number, ())) == 1:
                (self._by_number[number][file],) = quoted[number]
        return missing

    def text(self, position: Position) -> str:
        return self._by_number[position.line][position.file]

    def contradicts(self, position: Position, text: str) -> bool:
        """Whether the line is known to have had other text, which is given as a profile has it."""
        known = self._by_number.get(position.line, {}).get(position.file, "").strip()
        return bool(known and text) and printable(known) != text

    def resolve(self, number: int, quotation: str) -> Position:
        """The place of a line that generated code quotes without naming its file."""
        files = self._by_number.get(number, {})
        quoting = (file for file, text in files.items() if text.strip().startswith(quotation))
        file = next(quoting, next(iter(files), None))
        return Position() if file is None else Position(file, number)

    def marker(self, position: Position) -> str:
        """The CSS class of all that comes from a line."""
        if not position.line or position.file not in self.files:
            return ""
        return f"at-{self.files.index(position.file)}-{position.line}"

    def sections(self) -> Iterator[tuple[str, str, list[listings.Row]]]:
        """The function's name, the file and the rows of each stretch of source."""
        for excerpt in self.excerpts:
            yield excerpt.function, excerpt.file, _rows(excerpt)
        for file in self.files:
            places = [place for place in self.stand_ins if place.file == file]
            lines = [Excerpt("", file, p.line, [self.text(p) or "..."]) for p in places]
            if lines:
                yield "source not stored", file, [row for line in lines for row in _rows(line)]


def _rows(excerpt: Excerpt) -> list[listings.Row]:
    head = excerpt.lines[0] if excerpt.lines else ""
    indent = head[: len(head) - len(head.lstrip())]
    located = [
        (text.removeprefix(indent), Position(excerpt.file, number))
        for number, text in enumerate(excerpt.lines, excerpt.first_line)
    ]
    return listings.rows(located, "python", excerpt.first_line)

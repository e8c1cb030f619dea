"""Highlighted lines of Python, SDFG and C++, each tied to the source line that it comes from."""

import difflib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import pygments
from markupsafe import Markup
from pygments import token
from pygments.formatters import HtmlFormatter
from pygments.lexers import CppLexer, PythonLexer

from docc.errors import Position, printable

#: The unchanged lines that a diff keeps on each side of a change.
_CONTEXT = 3
#: The generator's comment before the code of each Python line.
_QUOTATION = re.compile(r"\s*// (\d{1,9}):(?: (.*))?")
_SDFG_WORDS = frozenset(
    "sdfg assume map repeat block exit check allocate free bind elementwise reduce nonzero matmul"
    " call".split()
)
_SCHEDULE_WORDS = frozenset({"threads", "simd"})

Located = tuple[str, Position]


@dataclass(frozen=True)
class Row:
    number: int | None
    html: Markup
    position: Position
    #: The spaces that it begins with, which a line that wraps must keep clear of.
    indent: int
    #: "added", "removed", "far" from any change, or "".
    change: str = ""


def _highlighted(lines: Sequence[str], language: str) -> list[Markup]:
    lexer = (CppLexer if language == "c++" else PythonLexer)(stripnl=False)
    tokens = lexer.get_tokens("".join(printable(line) + "\n" for line in lines))
    if language == "sdfg":
        kinds = dict.fromkeys(_SDFG_WORDS, token.Keyword)
        kinds |= dict.fromkeys(_SCHEDULE_WORDS, token.Name.Decorator)
        tokens = ((kinds.get(text, kind), text) for kind, text in tokens)
    # What keeps the colour of the text needs no element, which halves the page.
    plain = (token.Name, token.Punctuation, token.Operator, token.Whitespace, token.Error)
    tokens = ((token.Text if kind in plain else kind, text) for kind, text in tokens)
    html = pygments.format(tokens, HtmlFormatter(nowrap=True))
    return [Markup(line) for line in html.split("\n")[: len(lines)]]


def rows(lines: Sequence[Located], language: str, first: int = 1) -> list[Row]:
    texts = [text.expandtabs(4) for text, _ in lines]
    html = _highlighted(texts, language)
    return [
        Row(first + i, html[i], position, len(texts[i]) - len(texts[i].lstrip(" ")))
        for i, (_, position) in enumerate(lines)
    ]


def with_changes(before: Sequence[Row], after: Sequence[Row]) -> list[Row]:
    """The later rows, marked, with the rows that they replace."""
    old, new = ([str(row.html) for row in side] for side in (before, after))
    # Exact matching is quadratic in the lines that repeat.
    matcher = difflib.SequenceMatcher(None, old, new, autojunk=len(new) > 3000)
    merged: list[Row] = []
    for operation, old_start, old_end, start, end in matcher.get_opcodes():
        if operation != "equal":
            merged += [replace(r, number=None, change="removed") for r in before[old_start:old_end]]
            merged += [replace(row, change="added") for row in after[start:end]]
            continue
        low = start + _CONTEXT * (start > 0 or old_start > 0)
        high = end - _CONTEXT * (end < len(new) or old_end < len(old))
        merged += [replace(after[i], change="far" * (low <= i < high)) for i in range(start, end)]
    return merged


def quotations(code: str) -> Iterator[tuple[int, str]]:
    """The Python lines that generated code quotes, with their numbers."""
    for line in code.split("\n"):
        if quoted := _QUOTATION.fullmatch(line):
            yield int(quoted[1]), quoted[2] or ""


def located_code(code: str, resolve: Callable[[int, str], Position]) -> Iterator[Located]:
    """Each line of generated code belongs to the last Python line quoted in its function, and a
    closing brace to the line that opened it."""
    current = Position()
    opened: list[Position] = []
    for line in code.removesuffix("\n").split("\n"):
        text = line.strip()
        if quoted := _QUOTATION.fullmatch(line):
            current = resolve(int(quoted[1]), quoted[2] or "")
        own = current
        if text.startswith("}") and opened:
            own = opened.pop()
        if text.endswith("{") and not quoted:
            opened.append(own)
        if not opened:
            current = Position()
        yield line, own

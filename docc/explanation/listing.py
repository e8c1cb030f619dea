"""The layout of an explanation."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence

from docc.errors import Position, printable
from docc.manifest import Excerpt

_WIDTH = 100
_MARK = "^ "


def listing(
    heading: Sequence[str], excerpts: Sequence[Excerpt], findings: Mapping[Position, Sequence[str]]
) -> str:
    """The program, and those of its helpers that have findings."""
    lines, left = list(heading), dict(findings)
    for excerpt in excerpts:
        numbers = range(excerpt.first_line, excerpt.first_line + len(excerpt.lines))
        own = {number: left.pop(Position(excerpt.file, number), ()) for number in numbers}
        if any(own.values()) or excerpt is excerpts[0]:
            lines += ["", f"{excerpt.file}:{excerpt.first_line}", *_annotated(excerpt, own)]
    return "\n".join(map(printable, lines))


def _annotated(excerpt: Excerpt, findings: Mapping[int, Sequence[str]]) -> Iterator[str]:
    margin = len(excerpt.lines[0]) - len(excerpt.lines[0].lstrip())
    digits = len(str(max(findings)))
    for (number, found), line in zip(findings.items(), excerpt.lines, strict=True):
        text = (line.lstrip() if line[:margin].strip() else line[margin:]).expandtabs(4)
        yield f"{number:>{digits}} | {text}".rstrip()
        indent = f"{'':{digits}} | {'':{len(text) - len(text.lstrip())}}"
        for finding in found:
            yield from textwrap.wrap(
                finding,
                max(_WIDTH, len(indent) + 60),
                initial_indent=indent + _MARK,
                subsequent_indent=indent + "  " * len(_MARK),
                break_long_words=False,
                break_on_hyphens=False,
            )

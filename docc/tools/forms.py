"""The forms in which `show` and `opt` write an SDFG."""

import argparse
import difflib
import sys
from collections.abc import Iterator
from pathlib import Path

from docc.errors import Position, printable
from docc.runtime import cache
from docc.sdfg import StructuredSDFG
from docc.sdfg.depth import deep_recursion
from docc.sdfg.text import located_lines
from docc.tools.cli import CommandError
from docc.tools.dumps import refusal

_FORM_OF_SUFFIX = {".txt": "text", ".json": "json", ".dot": "dot", ".svg": "svg"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-f",
        "--format",
        choices=list(_FORM_OF_SUFFIX.values()),
        help="by default, what the output's name ends in, or text",
    )
    parser.add_argument("--source", action="store_true", help="quote the Python lines in the text")


def chosen_form(arguments: argparse.Namespace) -> str:
    output = arguments.output
    form: str | None = arguments.format or (
        _FORM_OF_SUFFIX.get(output.suffix) if output else "text"
    )
    if form is None:
        raise refusal(output, f"end the name in {', '.join(_FORM_OF_SUFFIX)}, or give --format")
    if form != "text" and (arguments.diff or arguments.source):
        raise CommandError(f"--diff and --source go with text, not with {form}")
    return form


def rendered(sdfg: StructuredSDFG, form: str, with_source: bool) -> str:
    if form == "text":
        return "".join(f"{line}\n" for line in _lines(sdfg, with_source))
    if form == "json":
        return sdfg.to_json()
    if form == "dot":
        return sdfg.to_dot()
    from docc.sdfg.dot import DrawingError, to_svg

    try:
        return to_svg(sdfg.to_dot())
    except DrawingError as error:
        raise CommandError(str(error)) from None


def difference(
    before: StructuredSDFG, after: StructuredSDFG, titles: tuple[str, str], with_source: bool
) -> str:
    old, new = (list(_lines(sdfg, with_source)) for sdfg in (before, after))
    lines = difflib.unified_diff(old, new, printable(titles[0]), printable(titles[1]), lineterm="")
    return "".join(f"{line}\n" for line in lines)


def _lines(sdfg: StructuredSDFG, with_source: bool) -> Iterator[str]:
    with deep_recursion():
        located = list(located_lines(sdfg))
    quoted = Position()
    for text, position in located:
        if with_source and position.line and position[:2] != quoted[:2]:
            indent = text[: len(text) - len(text.lstrip())]
            source = printable(position.source_line().strip())
            yield f"{indent}# {position.line}: {source}".rstrip()
            quoted = position
        yield text


def write(text: str, output: Path | None) -> None:
    """To a file, which is replaced whole or not at all, or else to standard output."""
    content = text.encode(errors="backslashreplace")
    if output is None:
        sys.stdout.write(content.decode())
        return
    try:
        if output.exists() and not output.is_file():  # such as /dev/stdout, not to be replaced
            output.write_bytes(content)
        else:
            cache.write_file(output.resolve(), content)
    except OSError as error:
        raise refusal(output, f"cannot be written: {error.strerror}") from None

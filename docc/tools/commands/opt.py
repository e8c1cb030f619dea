"""Run named passes on a dumped SDFG, or resume from it to a library."""

import argparse
from pathlib import Path
from typing import Any

from docc.options import MATH_MODES
from docc.tools import forms
from docc.tools.cases.flags import words
from docc.tools.cli import CommandError
from docc.tools.dumps import Dump, quoting, refusal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("dump", type=Path, nargs="?", help="a .json file that debug_dump wrote")
    listed: dict[str, Any] = {"type": words, "action": "extend", "default": [], "metavar": "A,B"}
    add("-p", "--passes", help="run these passes, once each", **listed)
    add("--resume", action="store_true", help="then run the remaining stages, and build")
    add("--skip", help="leave these passes out of those stages", **listed)
    add("--list", action="store_true", help="list the target's stages and passes")
    add("-o", "--output", type=Path, help="the file to write; with --resume, the folder")
    add("--diff", action="store_true", help="show only what the passes changed")
    add("--stage", help="the stage that the dump is from, where its name does not say")
    add("--target", help="by default, that of the dump's compilation")
    add("--math", choices=MATH_MODES, help="by default, that of the dump's compilation")
    forms.add_arguments(parser)


def _check(arguments: argparse.Namespace) -> None:
    if not arguments.dump:
        raise CommandError("name a dump")
    if not (arguments.passes or arguments.resume):
        raise CommandError("give --passes, --resume or both; --list names the passes")
    if not arguments.resume:
        if arguments.skip:
            raise CommandError("--skip goes with --resume")
        if arguments.output and arguments.output.resolve() == arguments.dump.resolve():
            raise refusal(arguments.output, "is the dump itself; choose another name")
    elif not arguments.output:
        raise CommandError("--resume needs --output, a folder for the library")
    elif arguments.diff or arguments.format or arguments.source:
        raise CommandError("--diff, --format and --source do not go with --resume")
    elif arguments.output.resolve() == arguments.dump.parent.resolve():
        raise refusal(arguments.output, "holds the original compilation; choose another folder")


def run(arguments: argparse.Namespace) -> int:
    from docc.tools import replay

    if not arguments.list:
        _check(arguments)
    dump = Dump.load(arguments.dump) if arguments.dump else None
    manifest = dump.manifest() if dump else None
    options = replay.options_of(manifest, target=arguments.target, math=arguments.math)
    if arguments.list:
        print(replay.listing(options))
        return 0
    assert dump
    form = "" if arguments.resume else forms.chosen_form(arguments)
    session = replay.Replay(dump, manifest, options, arguments.stage or dump.stage)
    with quoting(manifest.sources if manifest else []):
        if arguments.resume:
            print(session.resume(arguments.passes, arguments.skip, arguments.output))
            return 0
        result = session.apply(arguments.passes)
        if arguments.diff:
            titles = str(dump.path), f"after {', '.join(arguments.passes)}"
            text = forms.difference(dump.sdfg, result, titles, arguments.source)
        else:
            text = forms.rendered(result, form, arguments.source)
    forms.write(text, arguments.output)
    return 0

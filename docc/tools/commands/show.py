"""Print or draw a dumped SDFG."""

import argparse
from pathlib import Path

from docc.tools import forms
from docc.tools.dumps import Dump, quoting, refusal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dump", type=Path, help="a .json file that debug_dump wrote")
    parser.add_argument("-o", "--output", type=Path, help="write to this file")
    parser.add_argument(
        "--diff", type=Path, metavar="EARLIER", help="show only what changed since another dump"
    )
    forms.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    form, dump = forms.chosen_form(arguments), Dump.load(arguments.dump)
    output = arguments.output
    for given in filter(None, (dump.path, arguments.diff)):
        if output and output.resolve() == given.resolve():
            raise refusal(output, "is the dump itself; choose another name")
    manifest = dump.manifest() if arguments.source else None
    with quoting(manifest.sources if manifest else []):
        if arguments.diff:
            earlier, titles = Dump.load(arguments.diff), (str(arguments.diff), str(dump.path))
            text = forms.difference(earlier.sdfg, dump.sdfg, titles, arguments.source)
        else:
            text = forms.rendered(dump.sdfg, form, arguments.source)
    forms.write(text, output)
    return 0

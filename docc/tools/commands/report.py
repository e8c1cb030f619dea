"""Write one self-contained HTML page about the compilations dumped in a folder."""

import argparse
import functools
from pathlib import Path

from docc.runtime.profiling.records import ProfileError
from docc.tools import forms
from docc.tools.cli import CommandError, warn
from docc.tools.dumps import compilations_in, refusal

_warn = functools.partial(warn, "report")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="an output_folder or a cache folder, with dumps")
    parser.add_argument("-o", "--output", type=Path, help="by default, report.html in the folder")
    parser.add_argument("--function", metavar="NAME", help="leave out the folder's other functions")
    parser.add_argument("--no-graphs", action="store_true", help="do not run Graphviz")
    parser.add_argument(
        "--profile",
        type=Path,
        metavar="RUN",
        help="show the times of a run, or of a folder of runs",
    )


def run(arguments: argparse.Namespace) -> int:
    from docc.tools.profiles.finding import runs_at
    from docc.tools.report.page import render

    output = arguments.output or arguments.folder / "report.html"
    if output.is_file() and output.suffix not in (".html", ".htm"):
        raise refusal(output, "exists and is not an HTML file; choose another name")
    compilations = compilations_in(arguments.folder, arguments.function)
    try:
        runs = runs_at(arguments.profile, _warn) if arguments.profile else []
        page, notices = render(compilations, not arguments.no_graphs, runs)
    except ProfileError as error:
        raise CommandError(error) from None
    forms.write(page, output)
    for notice in notices:
        _warn(notice)
    print(output)
    return 0

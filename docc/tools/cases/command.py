"""What the commands `kernel`, `capi` and `e2e` share: their flags, and the run itself."""

import argparse
import contextlib
import dataclasses
import importlib.util
from pathlib import Path
from typing import Any

from docc.errors import printable
from docc.options import Options
from docc.runtime import capture, profiling
from docc.tools.cases import flags, results, selection, status
from docc.tools.cases.casefile import Case
from docc.tools.cases.inputs import DISTRIBUTIONS
from docc.tools.cases.progress import Progress
from docc.tools.cases.settings import Settings
from docc.tools.cases.status import CaseError
from docc.tools.cases.subjects import plugin_hooks
from docc.tools.cli import FAILED, WRONG_CALL, CommandError
from docc.tools.precision import METHODS

_ROLES = ("in", "out", "golden")


def _roles(text: str) -> frozenset[str]:
    if not (roles := flags.words(text.lower())) or {*roles} - {"full", *_ROLES}:
        raise argparse.ArgumentTypeError(f"{text!r} is not full, or some of in,out,golden")
    return frozenset(roles)


def _warmups(text: str) -> int:
    return flags.count({"true": "1", "false": "0"}.get(text.lower(), text))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    selection.add_arguments(parser)
    add = parser.add_argument_group("compiling").add_argument
    for flag in flags.OPTION_FLAGS:
        add(flag.flag, default=None, **flag.details)
    add("--compile-opts", **flags.COMPILE_OPTS)
    add = parser.add_mutually_exclusive_group().add_argument
    shapes: dict[str, Any] = {"dest": "static_shapes", "action": "store_const"}
    add("-d", "--dynamic", const=False, help="one library serves all sizes", **shapes)
    add("-c", "--const", const=True, help="build each case's extents in", **shapes)

    add = parser.add_mutually_exclusive_group().add_argument
    stop: dict[str, Any] = {"dest": "stop_at", "action": "store_const", "default": ""}
    add("--validate", const=status.VALID, help="only check the file and its functions", **stop)
    add("--compile-only", "--co", const=status.COMPILED, help="run nothing", **stop)
    add("--no-prof", const=status.PREPARED, help="only prepare inputs and goldens", **stop)

    add = parser.add_argument_group("running").add_argument
    add("--plugin", default="", metavar="FILE", help="supplies inputs, goldens and tolerances")
    add("--device", type=flags.devices, default=(0,), metavar="4-7", help="the devices to use")
    number: dict[str, Any] = {"type": flags.positive_count, "metavar": "N"}
    add("--process-count", "--pc", help="by default, one for each device", **number)
    bound: dict[str, Any] = {"type": flags.amount, "metavar": "SECONDS"}
    add("--proc-timeout", default=Settings.timeout, help="for each case; 0 is none", **bound)
    add("-l", "--limit", type=flags.amount, default=0, metavar="GB", help="of memory for a case")
    add("--run", default=1, help="how many calls are timed and compared", **number)
    add("--warmup", nargs="?", type=_warmups, const=1, default=0, metavar="N", help="calls first")
    add("--input-dist", choices=DISTRIBUTIONS, default="uniform", help="of the random inputs")
    add("--compare", choices=METHODS, help="by default, the tolerances of docc.verify")
    add(
        "--golden-mode",
        type=str.capitalize,
        choices=("Enable", "Disable", "Promote"),
        default="Enable",
        help="Disable compares nothing; Promote computes the golden in wider floats",
    )

    add = parser.add_argument_group("data and results").add_argument
    add("--dump", type=_roles, default=frozenset(), metavar="WHAT", help="full, or in,out,golden")
    add("--dump-format", choices=("bin", "npy", "pt", "print"), default="bin", help="of dumps")
    add("--dump-on-fail", action="store_true", help="dump all data of a case that fails")
    add("--dump-dir", type=Path, metavar="DIR", help=f"by default, {Settings.folder}")
    add("--single-log", action="store_true", help="write a log for each case, beside its dumps")
    add(
        "--manual-data-dirs",
        nargs="+",
        action="extend",
        default=[],
        metavar="DIR",
        help="replay the data in these folders; with --no-prof, prepare it there",
    )
    add("-o", "--output", type=Path, metavar="FILE", help="the result file, a CSV")
    add("--title", type=flags.words, metavar="A,B", help="the columns of the result file")
    add("--csv-preserve", action="store_true", help="begin it with the case file's columns")


def _data_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    texts = arguments.manual_data_dirs
    folders = [
        Path(f) for text in texts for f in ([text] if Path(text).exists() else flags.words(text))
    ]
    folder, dump = arguments.dump_dir or Settings.folder, arguments.dump
    if arguments.stop_at == status.PREPARED:
        if "out" in dump:
            raise CommandError("--no-prof runs nothing, so there is no `out` to dump")
        if len(folders) + bool(arguments.dump_dir) > 1:
            raise CommandError("--no-prof prepares its data in one folder")
        if folders and (arguments.dump_format == "print" or dump == {"golden"}):
            raise CommandError("a replay needs the inputs in files: give --dump in,golden")
        folder, folders, dump = [*folders, folder][0], [], dump or {"full"}
    for source in folders:
        if not source.is_dir():
            raise CommandError(f"{source} is not a folder; --no-prof prepares one")
        writes = (dump or arguments.dump_on_fail) and arguments.dump_format != "print"
        if writes and source.resolve() == folder.resolve():
            raise CommandError(f"dumps would replace the data in {source}; give another --dump-dir")
    if dump == {"golden"} and arguments.golden_mode == "Disable":
        raise CommandError("--golden-mode Disable leaves no golden to dump")
    return {
        "dump": frozenset(_ROLES if "full" in dump else dump),
        "dump_format": arguments.dump_format,
        "dump_on_fail": arguments.dump_on_fail,
        "folder": folder.absolute(),
        "replay": tuple(source.absolute() for source in folders),
    }


def _settings(arguments: argparse.Namespace) -> Settings:
    plugin_hooks(arguments.plugin)  # First, as it may register a target.
    needs_torch = arguments.command == "e2e" or arguments.dump_format == "pt"
    if needs_torch and not importlib.util.find_spec("torch"):
        raise CommandError("this needs PyTorch: pip install torch")
    given = flags.program_options(vars(arguments))
    asked = Options(**given)
    if arguments.command == "capi" and (asked.profiles or asked.capture_args):
        raise CommandError("profiles and captures are saved by Python; use `kernel` for them")
    return Settings(
        mode=arguments.command,
        options=given,
        stop_at=arguments.stop_at,
        plugin=arguments.plugin,
        cpu=getattr(arguments, "cpu", False),
        runs=arguments.run,
        warmups=arguments.warmup,
        seed=arguments.seed,
        distribution=arguments.input_dist,
        method=arguments.compare,
        golden_mode=arguments.golden_mode,
        timeout=arguments.proc_timeout,
        memory_limit=arguments.limit * 1e9,
        **_data_settings(arguments),
    )


def _check_output(arguments: argparse.Namespace) -> None:
    if not (output := arguments.output):
        if arguments.title or arguments.csv_preserve:
            raise CommandError("--title and --csv-preserve go with -o")
        return
    for source in filter(None, (arguments.input, arguments.rerun)):
        if output.exists() and output.samefile(source):
            raise CommandError(f"the results would replace {source}; give -o another name")


def _dump_inputs(lost: list[Case], settings: Settings) -> None:
    """For cases that did not live to do it."""
    from docc.tools.cases.pool import Pool

    if settings.dump_on_fail or "in" in settings.dump:
        only_inputs = dataclasses.replace(
            settings, stop_at=status.PREPARED, golden_mode="Disable", dump=frozenset({"in"})
        )
        with Pool(only_inputs) as pool:
            for _, result in pool.run(lost):
                print(result.output, end="")


def run(arguments: argparse.Namespace) -> int:
    from docc.tools.cases.pool import Pool

    chosen = selection.selected(arguments)
    _check_output(arguments)
    try:
        settings = _settings(arguments)
        columns = results.chosen_columns(arguments.title, chosen.titles, arguments.csv_preserve)
    except (ValueError, CaseError) as error:
        raise CommandError(error) from None
    cases = [case for case in chosen.cases if case.is_enabled]
    if chosen.cases and not cases:
        raise CommandError("all these cases are disabled")
    size = arguments.process_count or len(arguments.device)
    progress = Progress(len(cases), settings if arguments.single_log else None)
    with contextlib.ExitStack() as stack:
        writer, lost = None, []
        if output := arguments.output:
            output.parent.mkdir(parents=True, exist_ok=True)
            file = output.open("w", encoding="utf-8", errors="backslashreplace", newline="")
            writer = results.ResultWriter(stack.enter_context(file), columns)
        pool = stack.enter_context(Pool(settings, size, arguments.device))
        try:
            for case, result in stack.enter_context(contextlib.closing(pool.run(cases))):
                if writer:
                    writer.add(case, result)
                if result.status in (status.CRASH, status.TIMEOUT):
                    lost.append(case)
                progress.add(case.name, result, arguments.dump_format == "print")
            _dump_inputs(lost, settings)
        except KeyboardInterrupt:
            return progress.interrupted()
    disabled = len(chosen.cases) - len(cases)
    print(progress.summary() + f"; {disabled} disabled" * bool(disabled))
    asked = Options(**settings.options)
    for reader, is_on, root in (
        ("profile", asked.profiles, profiling.root()),
        ("captures", asked.capture_args, capture.root()),
    ):
        if is_on and root.is_dir() and not settings.stop_at:
            print(printable(f"read each case with: python -m docc {reader} {root / 'CASE'}"))
    if not progress.has_failure:
        return 0
    return WRONG_CALL if settings.stop_at == status.VALID else FAILED

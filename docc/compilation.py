"""Building a cache entry. A cache hit does not import this module, or anything slow behind it."""

import functools
import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from docc import frontend, targets
from docc.cache_entry import CacheEntry
from docc.errors import CompileError, Position
from docc.frontend import Notes
from docc.manifest import Manifest, Recorder
from docc.options import Options, switched_on
from docc.passes.stages import PARSED
from docc.pipeline import Driver, Statistics
from docc.runtime import bridge, cache, cache_misses
from docc.runtime.overload import Library
from docc.sdfg import StructuredSDFG, memo
from docc.sdfg.depth import rare_collections
from docc.sdfg.faults import blaming


def parse(entry: CacheEntry, notes: Notes | None = None) -> StructuredSDFG:
    speculate = targets.find(entry.options.target).speculates and not entry.checked
    code = entry.signature.function.__code__
    with blaming("the frontend", Position(code.co_filename, code.co_firstlineno)):
        return frontend.parse(entry.signature, entry.options, speculate, notes)


def parse_aloud(entry: CacheEntry) -> StructuredSDFG:
    """As `parse`, for a user who asked for it: `static_print` prints."""
    return parse(entry, Notes(aloud=True))


def _optimise(
    entry: CacheEntry, recorder: Recorder | None, statistics: Statistics, notes: Notes | None = None
) -> tuple[StructuredSDFG, list[tuple[str, str, int]]]:
    """The scheduled SDFG, and the costly remarks with their places."""

    def dump(stage: str, sdfg: StructuredSDFG) -> None:
        if recorder:
            recorder.dump(stage, sdfg, driver)

    with statistics.timing(PARSED):
        parsed = parse(entry, notes)
    driver = Driver(parsed, entry.options, statistics)
    sdfg = driver.run(targets.find(entry.options.target).stages(), dump)
    return sdfg, [(r.text, r.position.file, r.position.line) for _, r in driver.remarks if r.costly]


def add_dumps(entry: CacheEntry) -> None:
    """Write the dumps of an entry that is built already."""
    recorder, statistics = Recorder(Manifest.of(entry), entry.folder, entry.stem), Statistics()
    recorder.keep_times()
    _optimise(entry, recorder, statistics)
    recorder.finish(statistics.seconds)


def build_sdfg(
    sdfg: StructuredSDFG, options: Options, folder: Path, stem: str, symbol: str
) -> Library:
    """Print and compile a scheduled SDFG in an existing folder, outside the cache. A process
    can load a path only once, so each library that it is to run needs a folder of its own."""
    library = _emit(sdfg, options, folder, stem, symbol)
    targets.find(options.target).build(library.source_path, library.path, options)
    return library


def _emit(sdfg: StructuredSDFG, options: Options, folder: Path, stem: str, symbol: str) -> Library:
    """Write the source and the header of a library that is yet to be built."""
    sources = targets.find(options.target).emit(sdfg, stem, symbol, options)
    library = Library(folder, stem, symbol, sources.result_capacity, sources.bounded_work)
    library.source_path.with_suffix(".h").write_text(sources.header, encoding="utf-8")
    library.source_path.write_text(sources.code, encoding="utf-8")
    return library


def _with_probes(sdfg: StructuredSDFG, options: Options) -> StructuredSDFG:
    if not options.profiles:
        return sdfg
    from docc.passes.schedule.probes import with_probes

    device = targets.platform(options)
    return with_probes(sdfg, options, *((device.name, device.simulated) if device else ("", False)))


def _reason(entry: CacheEntry, parts: cache_misses.Parts) -> str:
    if damage := entry.damage():
        return f"its entry was damaged ({damage})"
    if entry.checked:
        return "the arguments break an assumption of the fast version"
    return cache_misses.why_compiled(entry.title, entry.record_name, parts)


@contextmanager
def _staging_folder(
    entry: CacheEntry, statistics: Statistics
) -> Iterator[tuple[Path, Recorder | None]]:
    """What a failed build has written is what is needed to find out why it failed."""
    with cache.staging_folder() as staged:
        dumps = entry.options.debug_dump
        recorder = Recorder(Manifest.of(entry), staged, entry.stem) if dumps else None
        try:
            yield staged, recorder
        except CompileError:
            if staged.exists() and any(staged.iterdir()):
                if recorder:
                    with suppress(OSError):  # the first error is the one to show
                        recorder.finish(statistics.seconds)
                entry.keep_files(staged)
            raise


@rare_collections()
def build(entry: CacheEntry) -> Library:
    options, target, statistics = entry.options, targets.find(entry.options.target), Statistics()
    parts = cache_misses.parts_of(entry.signature, options, entry.toolchain)
    reason = _reason(entry, parts) if switched_on("DOCC_STATISTICS") else ""
    notes = Notes(aloud=not entry.checked)
    with (
        ThreadPoolExecutor(1) as background,
        _staging_folder(entry, statistics) as (staged, recorder),
    ):
        bridge_build = None if bridge.is_built() else background.submit(bridge.build)
        sdfg, costly = _optimise(entry, recorder, statistics, notes)
        blame = functools.partial(blaming, position=sdfg.position, given=lambda: sdfg)
        with statistics.timing("code generation"), blame("code generation"):
            library = _emit(_with_probes(sdfg, options), options, staged, entry.stem, entry.symbol)
        with statistics.timing("C++ compiler"):
            if bridge_build and (options.build_thread_count or os.cpu_count()) == 1:
                bridge_build.result()
            with blame("building"):
                target.build(library.source_path, library.path, options)
            if bridge_build:
                bridge_build.result()
        library.sdfg_path.write_text(sdfg.to_json(), encoding="utf-8")
        if recorder:
            recorder.finish(statistics.seconds)
        library = entry.publish(library._replace(dropped=notes.first_dropped, costly=costly), parts)
    memo.forget()
    if reason:
        statistics.report(f"{sdfg.name} ({options.target}{', checked version' * entry.checked})")
        print(f"  compiled because {reason}", file=sys.stderr)
    return library

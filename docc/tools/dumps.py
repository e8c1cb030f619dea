"""Reading dumps, and what lies beside them, for the commands that work on them."""

import linecache
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from docc.errors import printable
from docc.manifest import CODE_SUFFIXES, SUFFIX, Excerpt, Manifest, ManifestError
from docc.sdfg import StructuredSDFG
from docc.sdfg.serialize import FormatError
from docc.tools.cli import CommandError

_DUMP_NAME = re.compile(r"(?P<stem>[\w.-]+_sdfg)\.(?P<stage>py\d.*)\.json")


def refusal(path: Path, problem: object) -> CommandError:
    return CommandError(printable(f"{path}: {problem}"))


def _read(path: Path) -> bytes:
    if path.is_dir():
        raise refusal(path, "is a folder; name one of the .json dumps in it")
    if not path.is_file():
        raise refusal(path, "not a regular file" if path.exists() else "no such file")
    return path.read_bytes()


@dataclass(frozen=True)
class Dump:
    path: Path
    sdfg: StructuredSDFG
    #: What the file's name says; empty where it is not named as docc names its dumps.
    stem: str
    stage: str

    @staticmethod
    def load(path: Path) -> "Dump":
        try:
            sdfg = StructuredSDFG.from_json(_read(path))
        except FormatError as error:
            raise refusal(path, f"not an SDFG that docc can read ({error})") from None
        named = _DUMP_NAME.fullmatch(path.name)
        stem, stage = named.groups() if named else ("", "")
        return Dump(path, sdfg, stem, stage)

    def manifest(self) -> Manifest | None:
        path = self.path.with_name(self.stem + SUFFIX)
        if not (self.stem and path.exists()):
            return None
        try:
            return Manifest.from_json(_read(path))
        except ManifestError as error:
            raise refusal(path, f"not a manifest that docc can read ({error})") from None


@dataclass
class Compilation:
    """All that a folder holds about one function."""

    dumps: list[Dump]
    manifest: Manifest | None
    #: The text of each generated file, by name.
    code: dict[str, str] = field(default_factory=dict)
    #: What a reader must know before trusting the rest.
    notices: list[str] = field(default_factory=list)

    @staticmethod
    def load(paths: Iterable[Path]) -> "Compilation":
        dumps = [Dump.load(path) for path in paths]
        folder, stem, manifest = dumps[0].path.parent, dumps[0].stem, dumps[0].manifest()
        code = [path for ending in CODE_SUFFIXES if (path := folder / (stem + ending)).is_file()]
        found = Compilation(dumps, manifest)
        found.code = {path.name: path.read_text("utf-8", errors="replace") for path in code}
        if manifest is None:
            found.notices.append(f"{stem}{SUFFIX} is missing, so there are no remarks or times.")
            return found
        order = {stage: place for place, stage in enumerate(manifest.names)}
        dumps.sort(key=lambda dump: order.get(dump.stage, len(order)))
        files = [*(dump.path for dump in dumps), *code]
        if changed := [p.name for p in files if not manifest.vouches_for(p.name, p.read_bytes())]:
            found.notices.append(f"Edited, or from another compilation: {', '.join(changed)}.")
        if missing := sorted(manifest.files.keys() - {path.name for path in files}):
            found.notices.append(f"Not in the folder: {', '.join(missing)}.")
        return found


def compilations_in(folder: Path, function: str | None = None) -> list[Compilation]:
    """Those in a folder, and down to the checked versions of the cache entries in it."""
    if not folder.is_dir():
        raise refusal(folder, "not a folder" if folder.exists() else "no such folder")
    groups: dict[tuple[Path, str], list[Path]] = {}
    for pattern in ("*.json", "*/*.json", "*/checked/*.json"):
        for path in sorted(folder.glob(pattern)):
            named = _DUMP_NAME.fullmatch(path.name)
            if named and not path.relative_to(folder).parts[0].startswith("."):
                groups.setdefault((path.parent, named["stem"]), []).append(path)
    if not groups:
        raise refusal(folder, "has no dumps; compile with debug_dump=True or DOCC_DEBUG=dump")
    chosen = [key for key in sorted(groups) if function is None or key[1] == f"{function}_sdfg"]
    if not chosen:
        names = ", ".join(sorted({stem.removesuffix("_sdfg") for _, stem in groups}))
        raise refusal(folder, f"has no dumps of {function!r}, only of: {names}")
    return [Compilation.load(groups[key]) for key in chosen]


@contextmanager
def quoting(excerpts: Iterable[Excerpt]) -> Iterator[None]:
    """Make `Position.source_line` quote the source as it was compiled, and not whatever file has
    that name now."""
    files: dict[str, list[str]] = {}
    for excerpt in excerpts:
        lines, start = files.setdefault(excerpt.file, []), excerpt.first_line - 1
        lines += [""] * (start - len(lines))
        lines[start : start + len(excerpt.lines)] = excerpt.lines
    saved = {file: linecache.cache[file] for file in files if file in linecache.cache}
    linecache.cache.update({file: (0, None, lines, file) for file, lines in files.items()})
    try:
        yield
    finally:
        for file in files:
            linecache.cache.pop(file, None)
        linecache.cache.update(saved)

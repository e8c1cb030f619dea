"""What is stored beside the dumps, so that their folder alone explains a compilation.

`docs/workbench.md` describes the format.
"""

from __future__ import annotations

import dataclasses
import hashlib
import json
import typing
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import FunctionType
from typing import TYPE_CHECKING, Any

from docc.errors import Position
from docc.runtime import cache, source

if TYPE_CHECKING:
    from docc.cache_entry import CacheEntry
    from docc.pipeline import Driver
    from docc.sdfg import StructuredSDFG

FORMAT = "docc-manifest"
FORMAT_VERSION = 1
SUFFIX = ".manifest"
#: The endings of generated code, the main file's first.
CODE_SUFFIXES = (".cpp", ".h")
_LAST_LINE = 10_000_000


class ManifestError(ValueError):
    """The text is not a manifest that this version of docc can read."""


@dataclass
class Excerpt:
    """The lines of one Python function."""

    function: str
    file: str
    first_line: int
    lines: list[str]


@dataclass
class StoredRemark:
    stage: str
    step: str
    file: str
    line: int
    applied: bool
    text: str

    @property
    def position(self) -> Position:
        return Position(self.file, self.line)


@dataclass
class Manifest:
    function: str
    symbol: str
    options: dict[str, Any] = field(default_factory=dict)
    checked: bool = False
    #: The program first, then its helpers.
    sources: list[Excerpt] = field(default_factory=list)
    remarks: list[StoredRemark] = field(default_factory=list)
    #: By stage, and by pass within it; the pass "" is the whole stage.
    seconds: dict[str, dict[str, float]] = field(default_factory=dict)
    #: The SHA-256 of each dump and code file, which tells them from those of another build.
    files: dict[str, str] = field(default_factory=dict)
    #: The names that each stage took. A resumed compilation must avoid them to choose the same.
    names: dict[str, list[str]] = field(default_factory=dict)

    @staticmethod
    def of(entry: CacheEntry) -> Manifest:
        signature = entry.signature
        functions = [definition.function for definition in signature.definitions]
        excerpts = {function.__code__: _excerpt(function) for function in functions}
        sources = [excerpt for excerpt in excerpts.values() if excerpt.lines]
        options = entry.options._asdict()
        return Manifest(signature.function.__name__, entry.symbol, options, entry.checked, sources)

    def to_json(self) -> str:
        heading = {"format": FORMAT, "format_version": FORMAT_VERSION}
        return json.dumps(heading | dataclasses.asdict(self), indent=1, default=str) + "\n"

    @staticmethod
    def from_json(text: str | bytes) -> Manifest:
        try:
            document = json.loads(text)
        except (ValueError, RecursionError):
            raise ManifestError("not JSON") from None
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise ManifestError(f"format: expected {FORMAT!r}")
        if (version := document.get("format_version")) != FORMAT_VERSION:
            raise ManifestError(
                f"format_version: this docc reads {FORMAT_VERSION}, not {version!r:.20}"
            )
        manifest: Manifest = _typed(document, Manifest, "manifest")
        if not all(0 < excerpt.first_line <= _LAST_LINE for excerpt in manifest.sources):
            raise ManifestError("manifest.sources: first_line is not a line number")
        return manifest

    def vouches_for(self, name: str, content: bytes) -> bool:
        return self.files.get(name) == _digest(content)


def _typed(data: Any, expected: Any, path: str) -> Any:
    """JSON data as a value of the expected type. Unknown fields, from a later docc, are dropped."""
    if expected is Any:
        return data
    kind = dict if dataclasses.is_dataclass(expected) else typing.get_origin(expected) or expected
    if kind is float and type(data) in (int, float) and 0 <= data < 1e9:
        return float(data)
    if type(data) is not kind or kind is float:
        raise ManifestError(f"{path}: expected {'seconds' if kind is float else kind.__name__}")
    if isinstance(expected, type) and dataclasses.is_dataclass(expected):
        hints = typing.get_type_hints(expected)
        given = {k: _typed(data[k], hint, f"{path}.{k}") for k, hint in hints.items() if k in data}
        try:
            return expected(**given)
        except TypeError:
            missing = next(name for name in hints if name not in given)
            raise ManifestError(f"{path}.{missing}: missing") from None
    if kind not in (list, dict):
        return data
    inner = typing.get_args(expected)[-1]
    if kind is list:
        return [_typed(item, inner, f"{path}[{i}]") for i, item in enumerate(data)]
    return {key: _typed(item, inner, f"{path}.{key}") for key, item in data.items()}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _excerpt(function: FunctionType) -> Excerpt:
    """Only the function's own lines: a report gets passed around, and a file may hold secrets."""
    code = function.__code__
    texts = [line.rstrip("\r\n") for line in source.own_lines(function)]
    return Excerpt(code.co_name, code.co_filename, code.co_firstlineno, texts)


class Recorder:
    """Writes the dumps of one run of the pipeline, and then their manifest."""

    def __init__(self, manifest: Manifest, folder: Path, stem: str) -> None:
        self.manifest, self.folder, self.stem = manifest, folder, stem
        self.path = folder / f"{stem}{SUFFIX}"
        self._remarks_seen = 0

    def dump(self, stage: str, sdfg: StructuredSDFG, driver: Driver) -> None:
        """Store a stage's result, and what the driver has done since the previous one."""
        cache.write_file(self.folder / f"{self.stem}.{stage}.json", sdfg.to_json().encode())
        cache.write_file(self.folder / f"{self.stem}.{stage}.dot", sdfg.to_dot().encode())
        for step, remark in list(driver.remarks)[self._remarks_seen :]:
            file, line, _ = remark.position
            stored = StoredRemark(stage, step, file, line, remark.applied, remark.text)
            self.manifest.remarks.append(stored)
        self._remarks_seen = len(driver.remarks)
        names = self.manifest.names
        taken = set(driver.context.names.serials).difference(*names.values())
        names[stage] = sorted({*taken, *names.get(stage, [])})

    def keep_times(self) -> None:
        """Dumping a cached library runs no C++ compiler, so keep the time of the real build."""
        with suppress(OSError, ManifestError):
            self.manifest.seconds = Manifest.from_json(self.path.read_bytes()).seconds

    def finish(self, seconds: Mapping[str, Mapping[str, float]]) -> None:
        """Write the manifest, once the generated code is in the folder."""
        manifest = self.manifest
        manifest.seconds |= {stage: dict(times) for stage, times in seconds.items()}
        for ending in (*(f".{stage}.json" for stage in manifest.names), *CODE_SUFFIXES):
            with suppress(FileNotFoundError):
                name = self.stem + ending
                manifest.files[name] = _digest((self.folder / name).read_bytes())
        cache.write_file(self.path, manifest.to_json().encode())

"""Running the pipeline, or passes of it, from a dump."""

import dataclasses
import re
import sys
import tempfile
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from docc import compilation, targets
from docc.cache_entry import stem_and_symbol
from docc.errors import printable
from docc.manifest import Manifest, Recorder
from docc.options import Options, validated
from docc.passes.base import Pass, Repeat, Stage, is_required
from docc.passes.stages import PARSED
from docc.pipeline import Driver, named_passes, stages_after
from docc.runtime import cache
from docc.sdfg import StructuredSDFG
from docc.sdfg.names import Namer
from docc.tools.cli import CommandError, warn
from docc.tools.dumps import Dump, refusal


@contextmanager
def _checking_names() -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        raise CommandError(printable(str(error))) from None


def _tell(text: str) -> None:
    print(printable(text), file=sys.stderr)


def options_of(manifest: Manifest | None, **given: str | None) -> Options:
    """Those given, over those of the dump's compilation, over the defaults."""
    stored = manifest.options if manifest else {}
    with _checking_names():
        known = validated({name: stored.get(name) for name in Options._fields})
        options = Options(**(known | validated(given)))
        targets.find(options.target)
    return options


def listing(options: Options) -> str:
    """Each stage of the target with its passes, in order. Brackets hold those that repeat."""

    def named(step: Pass | Repeat) -> str:
        if isinstance(step, Repeat):
            return f"[{' '.join(map(named, step.passes))}]"
        return step.__name__

    return "\n".join(
        textwrap.fill(
            f"{stage.name:<19}{' '.join(map(named, stage.steps))}", 100, subsequent_indent=" " * 19
        )
        for stage in targets.find(options.target).stages()
    )


def _without(stage: Stage, skipped: Sequence[str]) -> Stage:
    steps: list[Pass | Repeat] = []
    for step in stage.steps:
        if isinstance(step, Repeat):
            steps.append(Repeat(step.name, [p for p in step.passes if p.__name__ not in skipped]))
        elif step.__name__ not in skipped:
            steps.append(step)
    return Stage(stage.name, steps)


class Replay:
    """A driver, in the state in which it wrote a dump. The stage is empty where it is unknown."""

    def __init__(self, dump: Dump, manifest: Manifest | None, options: Options, stage: str) -> None:
        self.dump, self.original, self.options, self.stage = dump, manifest, options, stage
        self.stages = targets.find(options.target).stages()
        with _checking_names():
            self.remaining = stages_after(self.stages, stage) if stage else self.stages
        self.manifest = self._manifest_so_far()
        self.driver = Driver(dump.sdfg, options)
        taken = [name for names in self.manifest.names.values() for name in names]
        self.driver.context.names = Namer([*taken, *self.driver.context.names.serials])

    def _manifest_so_far(self) -> Manifest:
        name, original = self.dump.sdfg.name, self.original
        if original is None:
            return Manifest(name, stem_and_symbol(name)[1], self.options._asdict())
        if not re.fullmatch(r"[A-Za-z_]\w*", original.symbol, re.ASCII):
            raise refusal(self.dump.path, "the symbol in its manifest is not a C name")
        done = {PARSED, *(s.name for s in self.stages)} - {s.name for s in self.remaining}
        return dataclasses.replace(
            original,
            options=self.options._asdict(),
            remarks=[remark for remark in original.remarks if remark.stage in done],
            names={stage: names for stage, names in original.names.items() if stage in done},
            seconds={},
            files={},
        )

    def _warnings(self, passes: Sequence[str]) -> Iterator[str]:
        options = self.options
        if self.original is None:
            yield f"no manifest beside the dump; using target {options.target}, math {options.math}"
        elif self.stage != PARSED:
            for name in ("target", "math"):
                if (before := self.original.options.get(name)) != getattr(options, name):
                    yield f"the stages up to this dump ran with {name} {before}"
        near = [*(s for s in self.stages if s.name == self.stage), *self.remaining[:1]]
        expected = {step.__name__ for stage in near for step in stage.passes}
        for name in passes:
            if self.stage and name not in expected:
                yield f"the pipeline never runs {name} next to {self.stage}, so check the result"

    def apply(self, passes: Sequence[str]) -> StructuredSDFG:
        """Run the passes once each, and say on stderr what they did."""
        with _checking_names():
            stage = named_passes(self.stages, passes)
        for warning in self._warnings(passes):
            warn("opt", warning)
        changed: set[str] = set()
        result = self.driver.run([stage], on_change=lambda c: changed.add(c.step.__name__))
        for step, remark in self.driver.remarks:
            outcome = "" if remark.applied else " declined"
            _tell(f"{remark.position}: {step}{outcome}: {remark.text}")
        for name in dict.fromkeys(passes):
            if name not in changed:
                _tell(f"{name} changed nothing")
        return result

    def resume(self, passes: Sequence[str], skipped: Sequence[str], folder: Path) -> Path:
        """Run the passes and the remaining stages, and build. The folder gets the library, the
        code and the dumps from here on, once all of that has succeeded."""
        if not self.stage:
            raise refusal(self.dump.path, "its name does not say the stage; give --stage")
        with _checking_names():
            named_passes(self.stages, skipped)
        left = {step.__name__: step for stage in self.remaining for step in stage.passes}
        for name in skipped:
            if name not in left:
                raise CommandError(f"{name} does not run after {self.stage}; take an earlier dump")
            if is_required(left[name]):
                raise CommandError(f"{name} cannot be skipped: the code would be missing or wrong")
        if folder.exists() and not folder.is_dir():
            raise refusal(folder, "not a folder")
        # A new driver, as the first would begin again from the procedures of the dump.
        driver = Driver(self.apply(passes), self.options, self.driver.statistics)
        driver.context.names, driver.remarks = self.driver.context.names, self.driver.remarks
        stem = self.dump.stem or stem_and_symbol(self.dump.sdfg.name)[0]
        with tempfile.TemporaryDirectory(prefix="docc-") as temporary:
            recorder = Recorder(self.manifest, Path(temporary), stem)

            def dump(stage: str, sdfg: StructuredSDFG) -> None:
                recorder.dump(self.stage if stage == PARSED else stage, sdfg, driver)

            result = driver.run([_without(stage, skipped) for stage in self.remaining], dump)
            with driver.statistics.timing("code generation and C++ compiler"):
                library = compilation.build_sdfg(
                    result, self.options, recorder.folder, stem, self.manifest.symbol
                )
            recorder.finish(driver.statistics.seconds)
            cache.copy_files(recorder.folder, folder)
        return folder / library.path.name

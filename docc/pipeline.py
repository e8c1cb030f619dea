"""The one driver of passes. It owns dumping, timing, verification and the cap on iterations."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

from docc.errors import suggestion
from docc.options import Options
from docc.passes.base import Context, Pass, Remark, Repeat, Stage, is_required
from docc.passes.stages import PARSED
from docc.sdfg import StructuredSDFG
from docc.sdfg.depth import deep_recursion
from docc.sdfg.faults import blaming
from docc.sdfg.names import Namer
from docc.sdfg.traverse import same_items, updated
from docc.sdfg.verify import verify

MAX_ITERATIONS = 12
#: Is given each stage's name and result.
Observer = Callable[[str, StructuredSDFG], None]


class Change(NamedTuple):
    """One application of a pass that changed something."""

    stage: Stage
    step: Pass
    #: The whole SDFG after it, with its procedures.
    result: StructuredSDFG
    #: The passes that the whole SDFG has been through. Its procedures take each stage first.
    done: frozenset[Pass]


def stages_after(stages: Sequence[Stage], name: str) -> Sequence[Stage]:
    """What is left to do for the dump of this stage."""
    names = [PARSED, *(stage.name for stage in stages)]
    if name not in names:
        raise ValueError(f"unknown stage {name!r}. {suggestion(name, names)}")
    return stages[names.index(name) :]


def named_passes(stages: Sequence[Stage], names: Sequence[str]) -> Stage:
    """A stage that runs these passes of a pipeline, once each."""
    known = {step.__name__: step for stage in stages for step in stage.passes}
    for name in names:
        if name not in known:
            raise ValueError(f"unknown pass {name!r}. {suggestion(name, known)}")
    return Stage("+".join(names), [known[name] for name in names])


def finishing_stage(stages: Sequence[Stage], last: Change | None = None) -> Stage:
    """The least that makes an SDFG printable: a parsed one, or the result of a change."""
    steps = [step for stage in stages for step in stage.passes if is_required(step)]
    return Stage("finish", [step for step in steps if not (last and step in last.done)])


class Statistics:
    """Where the time of one compilation went."""

    def __init__(self) -> None:
        #: By stage, and by pass within it; the pass "" is the whole stage.
        self.seconds: dict[str, Counter[str]] = {}
        self.iterations: dict[str, list[tuple[str, int]]] = {}

    @contextmanager
    def timing(self, stage: str, step: str = "") -> Iterator[None]:
        times, start = self.seconds.setdefault(stage, Counter()), time.perf_counter()
        yield
        times[step] += time.perf_counter() - start  # type: ignore[assignment]

    def report(self, title: str) -> None:
        lines = [f"docc statistics for {title}"]
        for stage, times in self.seconds.items():
            lines.append(f"  {stage:<34}{times[''] * 1e3:9.2f} ms")
            lines += [
                f"    {step:<32}{spent * 1e3:9.2f} ms" for step, spent in times.items() if step
            ]
            lines += [
                f"    pipeline {name}: {n} iteration{'s' * (n != 1)}"
                for name, n in self.iterations.get(stage, [])
            ]
        print("\n".join(lines), file=sys.stderr)


class Driver:
    def __init__(
        self, parsed: StructuredSDFG, options: Options, statistics: Statistics | None = None
    ) -> None:
        self.context = Context(parsed, options, Namer.avoiding(parsed), origin=parsed)
        self.statistics = statistics or Statistics()
        #: What each pass had to say, under its name.
        self.remarks: dict[tuple[str, Remark], None] = {}
        self._done: frozenset[Pass] = frozenset()
        self._changed: Callable[[Stage, Pass], None] = lambda stage, step: None
        self._whole: Callable[[], StructuredSDFG] = lambda: self.context.sdfg

    def run(
        self,
        stages: Sequence[Stage],
        observe: Observer = lambda name, sdfg: None,
        on_change: Callable[[Change], None] | None = None,
    ) -> StructuredSDFG:
        procedures = [
            Driver(procedure, self.context.options, self.statistics)
            for procedure in self.context.sdfg.procedures
        ]

        def whole() -> StructuredSDFG:
            current = (driver.context.sdfg for driver in procedures)
            main = self.context.sdfg
            return updated(main, procedures=same_items(current, main.procedures))

        for driver in procedures:
            driver.context.origin = None
        with deep_recursion():
            for driver in (self, *procedures):
                driver._whole = whole
                if on_change:
                    driver._changed = lambda stage, step: on_change(
                        Change(stage, step, whole(), self._done)
                    )
                with driver._blaming("the frontend"):
                    verify(driver.context.sdfg)
            result = self.context.sdfg
            observe(PARSED, result)
            for stage in stages:
                for driver in (*procedures, self):
                    driver._run_stage(stage)
                    self.remarks.update(driver.remarks)
                result = whole()
                observe(stage.name, result)
        return result

    def _run_stage(self, stage: Stage) -> None:
        with self.statistics.timing(stage.name):
            for step in stage.steps:
                if isinstance(step, Repeat):
                    self._repeat(stage, step)
                else:
                    self._apply(stage, step)

    def _repeat(self, stage: Stage, group: Repeat) -> None:
        """Every pass keeps the program right, so stopping at the cap only leaves it slower."""
        count, changed = 0, True
        while changed and count < MAX_ITERATIONS:
            count += 1
            changed = any([self._apply(stage, step) for step in group.passes])  # noqa: C419
        self.statistics.iterations.setdefault(stage.name, []).append((group.name, count))

    def _apply(self, stage: Stage, step: Pass) -> bool:
        """Run one pass; whether it changed anything."""
        before = self.context
        if step in before.idle_passes:
            return False
        with (
            self.statistics.timing(stage.name, step.__name__),
            self._blaming(f"the pass {step.__name__}"),
        ):
            result = step(before.sdfg, before)
            if result is not before.sdfg:
                verify(result)
                self.context = before.following(result)
            else:
                before.idle_passes.add(step)
        self.remarks.update(dict.fromkeys((step.__name__, remark) for remark in before.remarks))
        before.remarks.clear()
        self._done |= {step}
        if result is not before.sdfg:
            self._changed(stage, step)
        return result is not before.sdfg

    def _blaming(self, culprit: str) -> AbstractContextManager[None]:
        return blaming(culprit, self.context.sdfg.position, self._whole)

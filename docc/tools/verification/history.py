"""The states of a program between passes, each of which can be built and run."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from docc import compilation, targets
from docc.cache_entry import CacheEntry
from docc.errors import CompileError
from docc.options import Options
from docc.passes.base import Stage, is_required
from docc.passes.schedule.capture import capture_regions
from docc.pipeline import Change, Driver, finishing_stage
from docc.runtime.compile_lock import compiling
from docc.runtime.overload import Library, Overload
from docc.sdfg import StructuredSDFG
from docc.tools.comparison import Outcome
from docc.tools.verification.trials import Trials


def run_library(
    trials: Trials, entry: CacheEntry, library: Library, build_checked: Callable[[], Library]
) -> Outcome:
    dispatch = Overload(entry.signature, library, build_checked).runner()
    device = trials.program._device
    outcome = trials.run(
        (lambda *values: device.call(dispatch, values, lambda run: None)) if device else dispatch
    )
    if isinstance(outcome.error, CompileError):
        raise outcome.error
    return outcome


class History:
    """State 0 is the parsed SDFG, and state k what the k-th change made of it."""

    def __init__(self, trials: Trials, entry: CacheEntry, options: Options, folder: Path) -> None:
        self._trials, self._entry, self._options, self._folder = trials, entry, options, folder
        self._stages = targets.find(options.target).stages()
        self.changes: list[Change] = []
        with compiling:
            self._parsed = compilation.parse(entry)
            Driver(self._parsed, options).run(self._stages, on_change=self.changes.append)
        self.last = len(self.changes)
        #: Those that did something to this program.
        self.required_passes = dict.fromkeys(c.step for c in self.changes if is_required(c.step))

    def sdfg(self, state: int) -> StructuredSDFG:
        return self.changes[state - 1].result if state else self._parsed

    def outcome(self, state: int, math: str = "strict", captures: bool = False) -> Outcome:
        """Finish a state with the required passes alone, and run it. `math` is for the C++
        compiler, which by default then adds no rounding of its own."""
        entry, options = self._entry, self._options
        steps = finishing_stage(self._stages, self.changes[state - 1] if state else None).steps
        if captures:
            steps, options = [*steps, capture_regions], options._replace(capture_args=True)
        with compiling:
            sdfg = Driver(self.sdfg(state), options).run([Stage("finish", steps)])
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        library = compilation.build_sdfg(
            sdfg, options._replace(math=math), folder, entry.stem, entry.symbol
        )
        return run_library(self._trials, entry, library, entry.checked_version().library)

    def bisect(self, is_right: Callable[[Outcome], bool]) -> tuple[int, int]:
        """A right state and the wrong one after it, given that the first is right and the last
        wrong. Any states between the two cannot be built."""
        right, wrong = 0, self.last
        untried = list(range(1, wrong))
        while untried:
            state = untried.pop(len(untried) // 2)
            try:
                outcome = self.outcome(state)
            except (CompileError, NotImplementedError):
                continue
            right, wrong = (state, wrong) if is_right(outcome) else (right, state)
            untried = [other for other in untried if right < other < wrong]
        return right, wrong

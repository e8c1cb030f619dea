"""From a difference to its cause."""

import operator
import os
import tempfile
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from types import MethodType
from typing import Any

from docc.cache_entry import CacheEntry
from docc.decorator import Program
from docc.errors import CompileError, WithoutOwnFrames
from docc.options import is_dry_run
from docc.passes.stages import PARSED
from docc.runtime import cache, capture, foreign
from docc.runtime.overload import Library
from docc.tools.comparison import Outcome
from docc.tools.verification.blame import lines_behind, lines_of_change
from docc.tools.verification.history import History, run_library
from docc.tools.verification.report import Report
from docc.tools.verification.trials import Trials

#: A verification replaces `sys.stdout` and the calls of helpers, and must put back the originals.
_verifying = threading.RLock()
os.register_at_fork(after_in_child=_verifying._at_fork_reinit)  # type: ignore[attr-defined]


def verify(program: Callable[..., Any], /, *args: Any, **keywords: Any) -> Report:
    """Run a program and its Python function on copies of the arguments, and compare all that they
    do. Where they differ by more than rounding, find the first pass that makes the program wrong.

    A program that cannot be compiled raises `CompileError`, as it does when it is called.
    """
    if isinstance(program, MethodType):
        return verify(program.__func__, program.__self__, *args, **keywords)
    if not isinstance(program, Program):
        raise TypeError(f"docc.verify takes a function under @docc.program; got {program!r}")
    if program._disabled or is_dry_run():
        variable = "DOCC_DISABLE" if program._disabled else "DOCC_DRY_RUN"
        raise RuntimeError(f"docc.verify must run the compiled code, which {variable} prevents")
    values = foreign.viewed(program._bind(*args, **keywords))
    if program._device and any(map(operator.is_not, program._device.stand_ins(values), values)):
        raise TypeError("docc.verify runs NumPy too, so its arrays must be on the host")
    # Its calls would be counted among the user's own under `capture_args`.
    with _verifying, tempfile.TemporaryDirectory() as unwanted, capture.saving_in(Path(unwanted)):
        return _verified(Trials(program, values))


def _verified(trials: Trials) -> Report:
    program = trials.program
    # Before any run is muted, so that warnings and `static_print` are seen.
    with WithoutOwnFrames():
        entry, _ = program._library(trials.fresh_values())
    found = trials.compiled()
    if isinstance(found.error, CompileError):
        raise found.error
    wanted = trials.python()
    differences = trials.compare(wanted, found)
    subject = f"{program.py_func.__name__}() on {entry.options.target}"
    report = Report(not differences, subject, differences)
    if report.ok:
        raised = f"Both raise {type(found.error).__name__}." if found.error else ""
        return replace(report, explanation=raised)
    with cache.staging_folder() as folder:
        return _Diagnosis(trials, entry, wanted, found, report, folder).conclusion()


class _Diagnosis:
    def __init__(
        self,
        trials: Trials,
        entry: CacheEntry,
        wanted: Outcome,
        found: Outcome,
        report: Report,
        folder: Path,
    ) -> None:
        self.trials, self.entry, self.report, self.folder = trials, entry, report, folder
        self.wanted, self.found = wanted, found

    def same(self, one: Outcome, other: Outcome) -> bool:
        return not self.trials.compare(one, other)

    def because(self, explanation: str, **details: Any) -> Report:
        return replace(self.report, explanation=explanation, **details)

    def conclusion(self) -> Report:
        trials, wanted, options = self.trials, self.wanted, self.entry.options
        if isinstance(wanted.error, AssertionError) and not options.debug and not self.found.error:
            return self.because("An assert fails in Python. Compiled, it needs debug=True.")
        error = self.found.error
        if options.check_nan and isinstance(error, FloatingPointError) and "NaN" in str(error):
            return self.because("check_nan=True stops at a NaN that Python carries on with.")
        if not self.same(wanted, trials.python()):
            return self.because(
                "The Python function itself gives another result each time. Look for a random "
                "generator without a seed, or an np.empty that is read before it is written."
            )
        again = self.run_noting_version()
        history = History(trials, self.entry, options, self.folder)
        strict_flags = history.outcome(history.last)
        is_close, is_strict = trials.within_rounding_of(wanted), options.math == "strict"
        if is_close(strict_flags):
            rebuilt = strict_flags if is_strict else history.outcome(history.last, options.math)
            if not (self.same(self.found, again) and self.same(self.found, rebuilt)):
                return self.because(
                    "Another run, or a new build, gives another result. Either the compiled code "
                    'has a race (try target="sequential") or reads memory that was never written,'
                    f"\nor the cached library is bad: delete {self.entry.folder}."
                )
            if self.same(wanted, strict_flags):
                return self.rounded("the C++ compiler's fused multiply-adds or vector math")
        else:
            if not is_close(history.outcome(0)):
                return self.before_passes(history)
            return self.bisected(history, is_close)
        # However sensitive the function, no pass may change its result under math="strict".
        if not is_strict:
            history = History(trials, self.entry, options._replace(math="strict"), self.folder)
        plain = history.outcome(0)
        if self.same(plain, strict_flags if is_strict else history.outcome(history.last)):
            return self.rounded("another order of operations, to which the Python is as sensitive")
        return self.bisected(history, lambda outcome: self.same(plain, outcome))

    def run_noting_version(self) -> Outcome:
        """Run the cached library. If it hands over to the checked version, that is the suspect."""
        fast = self.entry

        def checked() -> Library:
            self.entry = fast.checked_version()
            return self.entry.library()

        return run_library(self.trials, fast, fast.library(), checked)

    def rounded(self, source: str) -> Report:
        return self.because(f"That is rounding, magnified. It comes from {source}.", ok=True)

    def before_passes(self, history: History) -> Report:
        needed = ", ".join(step.__name__ for step in history.required_passes)
        return self.because(
            "No optimisation is to blame: the program differs with none of them. Either this is a "
            "difference that docs/semantics.md lists,\nor the fault is in the frontend, the "
            f"printer, or a pass that cannot be left out: {needed}.",
            stage=PARSED,
            lines=tuple(lines_behind(self.report.differences[0], history.sdfg(0))),
        )

    def bisected(self, history: History, is_right: Callable[[Outcome], bool]) -> Report:
        if not history.changes:
            return self.before_passes(history)
        right, wrong = history.bisect(is_right)
        *others, change = history.changes[right:wrong]
        name, version = change.step.__name__, " of the checked version" * self.entry.checked
        text = f"The first pass to change the result is {name}, in {change.stage.name}{version}."
        if others:
            names = ", ".join(other.step.__name__ for other in others)
            text += f" The passes just before it could not be tried alone: {names}."
        lines = tuple(lines_of_change(history, right, wrong, self.folder))
        return self.because(text, faulty_pass=name, stage=change.stage.name, lines=lines)

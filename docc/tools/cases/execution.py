"""Running one case, in the process of a worker."""

import contextlib
import functools
import os
import sys
import sysconfig
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

import docc
from docc import options, targets
from docc.decorator import Program
from docc.runtime import capture, profiling
from docc.runtime.reflection import python_function
from docc.targets.device.loans import chosen_devices
from docc.tools.cases import data, flags, outputs, status
from docc.tools.cases.callers import Call, Caller, TorchCaller
from docc.tools.cases.casefile import Case
from docc.tools.cases.inputs import generator
from docc.tools.cases.outputs import Arrays, Golden
from docc.tools.cases.settings import Settings, folder_name
from docc.tools.cases.status import CaseError, CrashError, Result
from docc.tools.cases.subjects import Subject, input_names, subject_of
from docc.tools.copies import overlapping_groups
from docc.tools.rounding import Change, Sensitivity

LOADING, PREPARING, COMPILING, RUNNING = "loading", "computing the golden", "compiling", "running"
_PACKAGE = str(Path(docc.__file__).parent)
_INSTALLED = sysconfig.get_path("stdlib"), sysconfig.get_path("purelib")


class Loadable(Protocol):
    """A case that does not come from a file."""

    def subject(self) -> Subject: ...


def run_case(
    case: Case | Loadable, settings: Settings, device: int, announce: Callable[[str], None]
) -> Result:
    """`announce` is told of each phase as it begins."""
    result, phase = Result(status.ERROR), LOADING

    def begin(name: str) -> None:
        nonlocal phase
        announce(phase := name)

    try:
        begin(LOADING)
        subject = subject_of(case, settings) if isinstance(case, Case) else case.subject()
        size = case.input_bytes if isinstance(case, Case) else 0
        if settings.stop_at == status.VALID:
            return Result(status.VALID)
        if 0 < settings.memory_limit < size:
            return Result(status.SKIP, f"its inputs take {size / 1e9:.3g} GB, more than --limit")
        _Execution(subject, settings, result, begin).run(device)
    except (CaseError, docc.CompileError, docc.DeviceError) as error:
        result.status = status.CRASH if isinstance(error, CrashError) else status.ERROR
        result.detail, result.spoils_process = str(error), isinstance(error, docc.DeviceError)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # pytest's `skip` and `fail` raise no `Exception`.
        if (pytest := sys.modules.get("pytest")) and isinstance(error, pytest.skip.Exception):
            return Result(status.SKIP, str(error))
        result.status, result.detail = status.ERROR, f"while {phase}: {_described(error)}"
    return result


def _described(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [f for f in frames if not f.filename.startswith((_PACKAGE, "<"))]
    theirs = [f for f in theirs if not f.filename.startswith(_INSTALLED)] or theirs
    places = [f"raised at {frame.filename}:{frame.lineno}" for frame in theirs[-1:]]
    notes = getattr(error, "__notes__", places)
    return "\n".join([f"{type(error).__name__}: {error}", *notes])


@functools.cache
def _program(function: Any, asked: tuple[tuple[str, Any], ...], cpu: bool) -> Program[..., Any]:
    """One for all the cases of a function, so that a signature is looked up once."""
    own = flags.own_options(function)
    if cpu and targets.platform(options.resolve(own)):
        del own["target"]
    try:
        given = flags.merged(own, dict(asked))
    except ValueError as error:
        raise CaseError(error) from None
    os.environ["DOCC_DISABLE"] = "0"  # for this program alone
    try:
        return docc.program(python_function(function), **given)
    finally:
        os.environ["DOCC_DISABLE"] = "1"


def _caller(subject: Subject, settings: Settings) -> Caller:
    program = _program(subject.function, tuple(settings.options.items()), settings.cpu)
    if settings.mode == "capi":
        from docc.tools.cases.c_caller import CCaller

        return CCaller(program, subject.attributes)
    if settings.mode == "e2e":
        return TorchCaller(program, subject.attributes, settings.cpu)
    return Caller(program, subject.attributes)


class _Execution:
    def __init__(
        self, subject: Subject, settings: Settings, result: Result, begin: Callable[[str], None]
    ) -> None:
        self.subject, self.settings, self.result, self.begin = subject, settings, result, begin
        self.caller = _caller(subject, settings)
        self.golden: Golden | None = None
        self.found: Arrays | None = None
        self.caller.compiling = self._compiling
        if settings.replay:
            stored = data.load(settings.replay, subject)
            assert stored.inputs is not None
            self.names = input_names(subject, subject.input_count)
            self.inputs = [stored.inputs.pop(name, None) for name in self.names]
            if stored.inputs:
                raise CaseError(f"it has no parameter for the prepared {', '.join(stored.inputs)}")
            self.golden = stored.golden if settings.golden_mode != "Disable" else None
        else:
            self.inputs = subject.make_inputs(generator(settings.seed, subject.name))
            self.names = input_names(subject, len(self.inputs))
        self.before = outputs.named_inputs(self.inputs, self.names)
        np.random.seed(generator(0, subject.name).integers(2**32))  # The same in a replay.
        self.caller.note_surroundings(self.inputs)
        #: All that a call could change, as it is before each.
        self.unchanged = self.before | self.caller.surroundings.before

    def run(self, device: int) -> None:
        settings, result, platform = self.settings, self.result, self.caller.platform
        result.target, result.platform = (
            self.caller.options.target,
            platform.name if platform else "",
        )
        try:
            if settings.stop_at != status.PREPARED:
                self.begin(COMPILING)
                start = time.perf_counter()
                self.caller.compile(self.inputs)
                result.compile_seconds = time.perf_counter() - start
            if settings.stop_at != status.COMPILED and settings.golden_mode != "Disable":
                self.begin(PREPARING)
                self._prepare_golden()
            if settings.stop_at:
                result.status = settings.stop_at
            else:
                self.begin(RUNNING)
                with self._on(device), self._in_own_folders():
                    self._measure()
        finally:
            self.caller.surroundings.restore()
            self._dump()

    @contextlib.contextmanager
    def _compiling(self) -> Iterator[None]:
        self.begin(COMPILING)
        yield
        self.begin(RUNNING)

    @contextlib.contextmanager
    def _on(self, device: int) -> Iterator[None]:
        """A simulator stands for any device, so that one command line serves for both."""
        if not (platform := self.caller.platform):
            yield
            return
        try:
            runtime = platform.runtime()
            self.caller.device = device % runtime.count() if platform.simulated else device
            runtime.require(self.caller.device)
        except docc.DeviceError as error:  # A new process would lack it too.
            raise CaseError(error) from None
        token = chosen_devices.set(((platform.library_name, self.caller.device),))
        try:
            yield
        finally:
            chosen_devices.reset(token)

    @contextlib.contextmanager
    def _in_own_folders(self) -> Iterator[None]:
        """Cases share a program, but not its profile or its captures."""
        name = folder_name(self.subject.name)
        with profiling.saving_in(profiling.root() / name), capture.saving_in(capture.root() / name):
            yield

    def _outputs(self, call: Call) -> Arrays:
        after = outputs.named_inputs(call.inputs, self.names, self.caller.as_array)
        after |= self.caller.surroundings.now
        return outputs.outputs_of(call.result, after, self.unchanged, self.caller.as_array)

    def _reference(self, golden: Callable[..., Any] | None, inputs: Sequence[Any]) -> Arrays:
        """The program's own Python was written for NumPy, so it never gets tensors."""
        function = python_function(golden or self.subject.function)
        arguments = self.caller.arguments(inputs) if golden else outputs.fresh(inputs)
        return self._outputs(self.caller.call(function, arguments))

    def _prepare_golden(self) -> None:
        subject, method = self.subject, self.settings.method
        methods = [method] if method else [t.method for t in subject.by_dtype.values()]
        is_crossed = "cross_check" in methods
        if self.golden:
            if is_crossed and self.golden.outputs and not self.golden.plain:
                raise CaseError("cross_check needs data that was prepared with that method")
            return
        inputs = self.inputs
        if is_crossed or self.settings.golden_mode == "Promote":
            inputs = outputs.promoted(inputs, "float64" if is_crossed else "float32")
        same_dtypes = inputs is self.inputs and not subject.golden
        self.golden = Golden(self._reference(subject.golden, inputs), same_dtypes)
        overlaps = any(len(group) > 1 for group in overlapping_groups(outputs.arrays_in(inputs)))
        self.golden.sensitivity = Sensitivity(functools.partial(self._probe, inputs), overlaps)
        if is_crossed:
            # Of the golden too: a wrong program would be no worse than its own Python.
            plain = self.golden.plain = self._reference(subject.golden, self.inputs)
            self.golden.outputs |= {n: x for n, x in plain.items() if x.dtype.kind not in "fc"}

    def _probe(self, inputs: Sequence[Any], change: Change) -> Arrays:
        try:
            return self._reference(self.subject.golden, outputs.changed(inputs, change))
        except Exception:  # as where the golden does not take a wider type
            return {}

    def _measure(self) -> None:
        settings, result, platform = self.settings, self.result, self.caller.platform
        for number in range(1, settings.runs + 1):
            warmups = settings.warmups if number == 1 or self.caller.warms_each_run else 0
            call = self.caller.run(self.inputs, warmups)
            if not (platform and platform.simulated):
                result.seconds.append(call.seconds)
            self.found = self._outputs(call)
            if self.golden and (problems := self._compare(self.golden, self.found)):
                result.status = status.FAIL
                result.detail = f"in run {number}: " * (number > 1) + "\n".join(problems)
                return
        result.status = status.PASS if self.golden else status.RAN
        if self.golden and not (self.golden.outputs or self.found):
            result.detail = "neither it nor its golden returns or changes anything"

    def _compare(self, golden: Golden, found: Arrays) -> list[str]:
        method = self.settings.method
        judged = dict(outputs.verdicts(self.subject, method, golden, found, self.unchanged))
        self.result.method = ",".join(dict.fromkeys(v.method for v in judged.values() if v.method))
        figures = [f"{name}: {v.figures}" for name, v in judged.items() if v.figures]
        self.result.precision = " | ".join(figures)
        self.result.detail = "\n".join(v.caveat for v in judged.values() if v.caveat)
        return [verdict.problem for verdict in judged.values() if verdict.problem]

    def _dump(self) -> None:
        settings = self.settings
        is_all = settings.dump_on_fail and self.result.failed
        if not (is_all or settings.dump):
            return
        parts = {"in": self.before, "out": self.found, "golden": self.golden}
        chosen: list[Any] = [x if is_all or r in settings.dump else None for r, x in parts.items()]
        if settings.dump_format == "print":
            data.show(data.Data(*chosen))
        else:
            folder = settings.case_folder(self.subject.name)
            try:
                data.save(folder, self.subject, data.Data(*chosen), settings.dump_format)
            except OSError as error:
                problem = f"its data cannot be dumped in {folder}: {error.strerror}"
                if not self.result.failed:
                    raise CaseError(problem) from None
                print(problem)  # Why it has failed matters more.

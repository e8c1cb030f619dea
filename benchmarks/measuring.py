"""Validating and timing one kernel under one system. Each job here gets a process of its own."""

import ctypes
import pickle
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import docc
from benchmarks.kernels import KERNELS
from benchmarks.results import Measurement, Row
from benchmarks.systems import SYSTEMS, Function, Setting, System
from docc.tools.comparison import Outcome, differences, outcome_differences

_MOST_CALLS = 15
_BUDGET_SECONDS = 0.5


def describe(name: str, size: str) -> Row:
    kernel = KERNELS[name]
    problem = kernel.problem(size)
    single = any(array.dtype == np.float32 for array in _arrays(problem.arguments))
    return Row(name, kernel.style, problem.bytes_moved, problem.flops, single)


def reference_file(name: str, setting: Setting) -> Path:
    """Where the NumPy job leaves its outcome for the other systems to be compared with."""
    return setting.folder / f"{name}.reference"


def prepare_docc(target: str) -> str:
    """Build what docc builds once for a machine, which is no part of a kernel's compile time.
    Gives the reason if the target cannot run here."""

    def double(x: Any) -> Any:
        return 2 * x

    try:
        docc.program(double, target=target)(np.ones(3))
    except (docc.CompileError, docc.DeviceError) as error:
        return str(error)
    return ""


def build(name: str, system_name: str, setting: Setting) -> Measurement:
    system = SYSTEMS[system_name]
    start = time.perf_counter()
    try:
        system.build(KERNELS[name], setting)
    except system.refusals() as error:
        return Measurement("refused", _summary(error))
    return Measurement("ok", compile_seconds=time.perf_counter() - start)


def measure(name: str, system_name: str, setting: Setting) -> Measurement:
    kernel, system = KERNELS[name], SYSTEMS[system_name]
    function = system.load(kernel, setting)
    inputs = kernel.problem(setting.size).arguments
    arguments = [system.place(x.copy() if isinstance(x, np.ndarray) else x) for x in inputs]

    found, first_seconds, growth = observed_call(function, arguments)
    if found.error:
        refused = isinstance(found.error, system.refusals())
        return Measurement("refused" if refused else "failed", _summary(found.error))
    found = Outcome(_fetched(found.result, system), None, _fetched(arguments, system))
    if system_name == "numpy":
        reference_file(name, setting).write_bytes(pickle.dumps(found))
    elif problem := first_difference(
        pickle.loads(reference_file(name, setting).read_bytes()), found, system
    ):
        return Measurement("wrong", problem)
    states = zip(arguments, found.arguments, inputs, strict=True)
    changed = [(argument, old) for argument, new, old in states if not np.array_equal(new, old)]
    del found, states

    times = [] if system.compiles else [first_seconds]
    while len(times) < _MOST_CALLS and sum(times) < _BUDGET_SECONDS:
        for argument, original in changed:
            system.restore(argument, original)
        if len(times) == (0 if system.compiles else 1):
            # The second call, as the first holds the compiler's memory and that of thread pools.
            seconds, growth = observed_call(function, arguments)[1:]
        else:
            seconds = timed_call(function, arguments)[1]
        times.append(seconds)

    return Measurement(
        "ok",
        seconds=min(times),
        calls=len(times),
        compile_seconds=max(first_seconds - min(times), 0.0) if system.compiles else None,
        peak_bytes=None if growth is None else growth + sum(x.nbytes for x in _arrays(inputs)),
    )


def _fetched(value: Any, system: System) -> Any:
    if type(value) in (tuple, list):
        return type(value)(_fetched(item, system) for item in value)
    return system.fetch(value)


def first_difference(wanted: Outcome, found: Outcome, system: System) -> str | None:
    if system.exact:
        return next(outcome_differences(wanted, found), None)
    for where in ("result", "arguments"):
        pair = _values(getattr(wanted, where)), _values(getattr(found, where))
        if problem := next(differences(pair[0], _cast_like(*pair), where), None):
            return problem
    return None


def _values(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_values(item) for item in value]
    return None if value is None else np.asarray(value)


def _cast_like(wanted: Any, found: Any) -> Any:
    """Another width of the same kind of number is no difference in value."""
    if isinstance(wanted, list) and isinstance(found, list) and len(wanted) == len(found):
        return list(map(_cast_like, wanted, found))
    both_arrays = isinstance(wanted, np.ndarray) and isinstance(found, np.ndarray)
    if both_arrays and np.can_cast(found.dtype, wanted.dtype, "same_kind"):
        return found.astype(wanted.dtype, copy=False)
    return found


def _arrays(values: Sequence[Any]) -> list[np.ndarray[Any, Any]]:
    return [value for value in values if isinstance(value, np.ndarray)]


def timed_call(function: Function, arguments: Sequence[Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    result = function(*arguments)
    return result, time.perf_counter() - start


def observed_call(
    function: Function, arguments: Sequence[Any]
) -> tuple[Outcome, float, int | None]:
    """What a call did, its time, and how far it raised the resident memory."""
    before = _reset_peak_memory()
    try:
        result, seconds = timed_call(function, arguments)
    except Exception as error:
        return Outcome(None, error, arguments), 0.0, None
    growth = None if before is None else max(_peak_memory() - before, 0)
    return Outcome(result, None, arguments), seconds, growth


def _reset_peak_memory() -> int | None:
    """None on a system other than Linux with glibc."""
    if docc := sys.modules.get("docc"):
        docc.release_memory()
    try:
        ctypes.CDLL(None).malloc_trim(0)  # Or a call could reuse freed memory unseen.
        Path("/proc/self/clear_refs").write_text("5")
    except (AttributeError, OSError):
        return None
    return _peak_memory()


def _peak_memory() -> int:
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def _summary(error: Exception) -> str:
    text = " ".join(str(error).split()).replace(f"{Path(__file__).parent}/", "")
    return f"{type(error).__name__}: {text}"[:240]

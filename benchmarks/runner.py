"""Running the chosen kernels under the chosen systems."""

import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks import machine, measuring
from benchmarks.isolation import isolated
from benchmarks.kernels import KERNELS
from benchmarks.results import Measurement, Results
from benchmarks.systems import SYSTEMS, Setting, device_platform

#: For the steps before the kernels, which a short `timeout` is not meant for.
_SETUP_TIMEOUT = 300.0


def run(
    kernels: Sequence[str],
    systems: Sequence[str],
    size: str,
    target: str,
    timeout: float,
    save: Callable[[Results], object],
) -> Results:
    """NumPy always runs, as the reference. `save` gets the results so far after each kernel."""
    platform = device_platform(target)
    found = {
        name: system.version()
        for name, system in SYSTEMS.items()
        if name in ("numpy", *systems) and (platform or not system.needs_device)
    }
    versions = {name: version for name, version in found.items() if version}
    notes = [
        f"{name} is skipped, as it is not installed: {SYSTEMS[name].install}"
        for name in found
        if name not in versions
    ]
    measure_limits = machine.measure
    if platform and platform.simulated:
        notes.append("docc ran on a simulator, so its times say nothing of a device")
    elif platform and "cupy" in versions:
        measure_limits = machine.measure_gpu
    elif platform:
        notes.append("the limits are the host's, as measuring the device's takes CuPy")
    for note in notes:
        _progress(note)

    with tempfile.TemporaryDirectory(prefix="docc-benchmarks-") as folder:
        setting = Setting(size, target, Path(folder))
        if "docc" in versions:
            prepare = partial(measuring.prepare_docc, target)
            if problem := isolated(prepare, setting.folder, _SETUP_TIMEOUT):
                raise ValueError(problem)
        _progress("measuring the bandwidth and the dgemm peak")
        limits = isolated(partial(measure_limits, size), setting.folder, _SETUP_TIMEOUT)
        builds = {
            system: _build_all(kernels, system, setting, timeout)
            for system in versions
            if SYSTEMS[system].builds_ahead
        }
        results = Results(size, target, limits, versions, notes, [])
        for number, name in enumerate(kernels, 1):
            row = measuring.describe(name, size)
            for system in versions:
                built = builds[system][name] if system in builds else None
                row.measurements[system] = done = _measure(name, system, built, setting, timeout)
                figure = f"{done.seconds * 1e3:.3f} ms" if done.seconds else done.status
                _progress(f"[{number}/{len(kernels)}] {name:22}{system:16}{figure}")
            measuring.reference_file(name, setting).unlink(missing_ok=True)
            results.rows.append(row)
            save(results)
    return results


def _build_all(
    kernels: Sequence[str], system: str, setting: Setting, timeout: float
) -> dict[str, Measurement]:
    """One build on each core, before anything is timed."""

    def build(name: str) -> Measurement:
        done = _attempt(partial(measuring.build, name, system, setting), setting, timeout)
        _progress(f"building {name} with {system}: {done.status}")
        return done

    with ThreadPoolExecutor(machine.core_count()) as pool:
        return dict(zip(kernels, pool.map(build, kernels), strict=True))


def _measure(
    name: str, system: str, built: Measurement | None, setting: Setting, timeout: float
) -> Measurement:
    if not SYSTEMS[system].applies_to(KERNELS[name]):
        return Measurement("n/a")
    if built and built.status != "ok":
        return built
    if system != "numpy" and not measuring.reference_file(name, setting).exists():
        return Measurement("failed", "NumPy gave no result to compare with")
    done = _attempt(partial(measuring.measure, name, system, setting), setting, timeout)
    if built and done.status == "ok":
        return replace(done, compile_seconds=built.compile_seconds)
    return done


def _attempt(job: Callable[[], Measurement], setting: Setting, timeout: float) -> Measurement:
    try:
        return isolated(job, setting.folder, timeout)
    except TimeoutError as error:
        return Measurement("time-out", str(error))
    except ChildProcessError as error:
        return Measurement("failed", str(error))


def _progress(line: str) -> None:
    print(f"{line}\n", end="", file=sys.stderr, flush=True)  # One write, as threads share it.

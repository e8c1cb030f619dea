"""Profiles of programs on devices."""

from collections import Counter

import numpy as np
import pytest

import docc
from docc.runtime import profiling
from docc.runtime.profiling import exports
from docc.targets.ascend import log
from docc.tools.profiles import verdict
from support import devices
from support.profiled import EVERYTHING, place_of, profiled, trace_of

N, STEPS = 3000, 3
GPUS = [
    devices.place("cuda", "sim"),
    devices.place("rocm", "sim", pytest.mark.slow),
    *(devices.place(target, "gpu") for target in devices.DIALECTS),
]


def relax(u, source, steps):
    for _ in range(steps):
        top = u.max()
        u[:] = u / top + source
    return u * 2


def inputs(size=N, steps=STEPS):
    return np.linspace(1, 2, size, dtype=np.float32), np.ones(size, np.float32), steps


@pytest.fixture(scope="module", params=GPUS)
def gpu(request):
    return devices.opened(request.param)


def test_launches_and_copies_are_on_the_stream(gpu, tmp_path):
    summary, result = profiled(tmp_path, relax, *inputs(), **gpu, **EVERYTHING)
    np.testing.assert_allclose(result, relax(*inputs()), rtol=1e-5)
    program = docc.program(relax, **gpu, **EVERYTHING)
    with profiling.saving_in(tmp_path / "again"):
        program(*inputs())
    assert tuple(program.last_run) == tuple(map(summary.total, program.last_run._fields))
    assert summary.mean["launches"][place_of(summary, "u[:] = ")] == STEPS
    assert summary.mean["bytes"][place_of(summary, "u[:] = ")] == STEPS * 12 * N
    assert 12 * N <= summary.mean["device_peak"][0] < 16 * N

    trace = trace_of(summary.run.folder)
    stream = [e for e in trace if e["lane"].endswith("stream")]
    kinds = [e["cat"].partition(",")[0] for e in stream]
    assert kinds.count("kernel") == program.last_run.launches
    sent = [
        e["args"]["bytes"] for e, kind in zip(stream, kinds, strict=True) if kind == "to_device"
    ]
    assert sent == [4 * N, 4 * N]
    assert {"dispatch", "wait"} <= {e["cat"] for e in trace if e["process"] == "host"}

    is_simulated = gpu["platform"] == "sim"
    assert {"simulated" in e["cat"] and "simulat" in e["process"] for e in stream} == {is_simulated}
    assert any(row.device_time for row in summary.lines) != is_simulated
    assert ("launches" in exports.counts(summary.run, summary.rounds[0])) == is_simulated


def test_more_steps_than_one_batch_of_events(gpu, tmp_path):
    summary, _ = profiled(tmp_path, relax, *inputs(40, 400), **gpu, **EVERYTHING)
    [one] = summary.rounds
    kernels = [event for event in one.events() if event.kind == "kernel"]
    assert len(kernels) == summary.total("launches") > 800 and not one.dropped
    assert sum(event.end - event.begin for event in kernels) == summary.total("kernel_time")
    call = next(event for event in one.events() if event.region == 0)
    assert all(call.begin - 50_000 <= event.begin <= call.end for event in kernels)


def products(a, b):
    return (a @ b).sum()


@pytest.mark.slow
@pytest.mark.parametrize("target", devices.DIALECTS)
def test_the_vendors_compilers_build_a_profile(target):
    devices.needs_toolkit(target)
    program = docc.program(products, target=target, platform="gpu", **EVERYTHING)
    with open(program.compile(np.ones((9, 9)), np.ones((9, 9))).lib_path, "rb") as library:
        assert b"docc.runtime.profiling:record" in library.read()


def test_simulated_cores_have_the_counts_of_the_log(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCC_SIM_LOG_PATH", str(tmp_path / "log"))
    npu = {"target": "ascend", "platform": "a2a3sim"}
    summary, result = profiled(tmp_path, relax, *inputs(40_000), **npu, **EVERYTHING)
    np.testing.assert_allclose(result, relax(*inputs(40_000)), rtol=1e-5)
    wanted, found, launches = Counter(), Counter(), log.read(tmp_path / "log")
    for block in (block for launch in launches for block in launch.blocks):
        for name, work in block.pipes.items():
            wanted.update({(block.core, name, unit): x for unit, x in work._asdict().items() if x})
    [one] = summary.rounds
    for pipe in one.pipes:
        counts = {"instructions": pipe.instructions, "bytes": pipe.bytes}
        found.update({(pipe.core, pipe.name, unit): x for unit, x in counts.items() if x})
    assert found == wanted and summary.total("launches") == len(launches)
    assert exports.counts(summary.run, one)["MTE3_bytes"][place_of(summary, "u * 2")] == 160_000

    cores = [e for e in trace_of(summary.run.folder) if "instructions" in e["args"]]
    assert {e["lane"] for e in cores} == {f"simulated vector core {core}" for core, *_ in wanted}
    assert sum(e["args"]["instructions"] for e in cores) == sum(x.instructions for x in one.pipes)
    assert not any(row.device_time or (row.launches and row.rate(1)) for row in summary.lines)
    assert "a simulator's counts" in list(verdict.verdict(summary))[-1]

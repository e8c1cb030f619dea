"""Each check of the GPU simulator, on a program with that fault."""

import faulthandler
import re
import shutil
import signal
import sys

import numpy as np
import pytest

from docc.errors import DeviceError
from support.devices import NATIVE, Cases, built_cases, place


@pytest.fixture(params=[place("cuda", "sim"), place("rocm", "sim", pytest.mark.slow)])
def faults(request):
    return built_cases("faults.cpp", *request.param)


def ramp():
    return np.arange(256.0)


@pytest.mark.parametrize(
    ("count", "index", "message"),
    [
        (4, 4, r"an access at byte 32 of a buffer of 32 bytes, by thread \(0, 0, 0\) in block"),
        (3, 3, "a write at byte 24 of a buffer of 24 bytes"),
        (4, -1, "a write at byte -8 of a buffer of 32 bytes"),
        (4, -1000, "an access at byte -8000 of a buffer"),
        (4, 1 << 24, "in no buffer of this device"),
        (0, 0, "at byte 0 of a buffer of 0 bytes"),
    ],
)
def test_a_write_outside_a_buffer_is_an_error(faults, count, index, message):
    with pytest.raises(DeviceError, match=f"kernel store: .*{message}"):
        faults.write_at(count, index)
    faults.write_at(4, 3)


def test_a_read_outside_a_buffer_is_an_error_or_poison(faults):
    found = np.zeros(1)
    with pytest.raises(DeviceError, match="at byte 32 of a buffer of 32 bytes"):
        faults.read_at(4, 4, found)
    for index, wanted in [(3, np.nan), (2, 0), (-1, np.nan)]:
        faults.read_at(3, index, found)
        np.testing.assert_equal(found[0], wanted)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_buffer_from_the_pool_is_poisoned(faults, dtype):
    found = np.zeros(4).view(dtype)
    faults.unwritten(found)
    assert np.isnan(found).all()


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("misaligned", "a misaligned access"),
        ("after_free", "of a freed buffer"),
        ("host_pointer", "argument 1 points to the memory of the host"),
        ("other_device", "argument 1 points to the memory of another device"),
        ("long_copy", "the destination is 33 bytes at byte 0 of a buffer of 32 bytes"),
        ("long_fill", "the destination is 33 bytes at byte 0 of a buffer of 32 bytes"),
        ("reversed_copy", "the destination is device memory"),
        ("overlapping_copy", "the source overlaps the destination"),
        ("short_pitch", "a pitch is less than a row"),
    ],
)
def test_a_bad_pointer_is_an_error(faults, case, message):
    with pytest.raises(DeviceError, match=message):
        getattr(faults, case)(ramp())


@pytest.mark.parametrize(
    "shape",
    [
        (0, 1, 1, 1, 1, 1),
        (1 << 31, 1, 1, 1, 1, 1),
        (1, 65536, 1, 1, 1, 1),
        (1, 1, 65536, 1, 1, 1),
        (1, 1, 1, 0, 1, 1),
        (1, 1, 1, 1025, 1, 1),
        (1, 1, 1, 33, 32, 1),
        (1, 1, 1, 1, 1, 65),
    ],
)
def test_a_launch_beyond_the_limits_is_refused(faults, shape):
    with pytest.raises(DeviceError, match=r"invalid launch: a (grid|block) cannot have"):
        faults.shaped(*shape)


def test_a_launch_at_the_limits_runs(faults):
    counters = faults.platform.runtime().thread()
    before = counters.launches
    faults.shaped(1, 65535, 1, 1, 1, 1)
    faults.shaped(1, 1, 1, 16, 1, 64)
    assert counters.launches == before + 2


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("return_before_barrier", r"waits at the barrier in line \d+, but .* has returned"),
        ("different_barriers", r"barrier in line (\d+), but .* barrier in line (?!\1)"),
        ("divergent_shuffle", "has returned, but .* waits at a shuffle_down"),
        ("shuffle_width", "a shuffle has the width (64|128)"),
        ("shared_overrun", r"an index outside a shared .* by thread \(255, 0, 0\)"),
        ("dynamic_overrun", "beyond the 2048 bytes of dynamic shared memory"),
        ("much_dynamic", "a block cannot have 49153 bytes of shared memory"),
        ("much_static", "more than 49152 bytes of shared memory"),
        ("division", "an integer division by zero"),
        ("stack_overflow", "an access at 0x"),
    ],
)
def test_a_faulty_kernel_is_an_error(faults, case, message):
    with pytest.raises(DeviceError, match=message):
        getattr(faults, case)(ramp(), 1)
    getattr(faults, case)(ramp(), 0)


def test_a_mask_must_name_the_whole_warp():
    faults = built_cases("faults.cpp", "cuda", "sim")
    faults.partial_mask(ramp(), 0)
    with pytest.raises(DeviceError, match="does not name the whole warp"):
        faults.partial_mask(ramp(), 1)


@pytest.mark.parametrize(
    ("case", "wanted"),
    [
        ("missing_barrier", ramp()[::-1]),
        ("missing_second_barrier", ramp()[::-1]),
        ("missing_warp_barrier", np.arange(256) ^ 1),
    ],
)
def test_a_missing_barrier_shows_in_every_launch(faults, case, wanted):
    for faulty in [0, 1, 1, 1, 0]:
        getattr(faults, case)(x := ramp(), faulty)
        assert np.array_equal(x, wanted) != faulty


def test_blocks_do_not_run_in_order(faults):
    faults.ordered_blocks(x := np.zeros(256), 0)
    assert np.array_equal(x, ramp())
    outcomes = set()
    for _ in range(5):
        faults.ordered_blocks(x := np.zeros(256), 1)
        outcomes.add(x.tobytes())
    assert len(outcomes) > 2


def test_the_hosts_thread_local_data_survives_a_launch(faults):
    faults.host_data(found := np.zeros(1, np.int64))
    assert found[0] == 5


def test_a_fault_is_an_error_after_another_handler_was_installed(faults, tmp_path):
    faults.write_at(4, 0)
    was_enabled = faulthandler.is_enabled()
    with open(tmp_path / "log", "w") as log:
        faulthandler.disable()
        faulthandler.enable(log)
        try:
            with pytest.raises(DeviceError):
                faults.write_at(4, 4)
        finally:
            faulthandler.disable()
            if was_enabled:
                faulthandler.enable(2)
    assert not (tmp_path / "log").read_text()


@pytest.mark.parametrize("handler", [None, "1"])
def test_the_host_cannot_read_device_memory(project, handler):
    script = f"""
        import ctypes, resource
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        words = (ctypes.c_int64 * 1)(ctypes.addressof(found := ctypes.c_double()))
        cases = ctypes.CDLL({str(built_cases("faults.cpp", "cuda", "sim").path)!r})
        cases.host_reads_device(words, ctypes.create_string_buffer(64))
    """
    name = project.write("read.py", script)
    errors = project.run(name, status=-signal.SIGSEGV, PYTHONFAULTHANDLER=handler).stderr
    assert "the host touched device memory" in errors
    assert ("Fatal Python error" in errors) == bool(handler)


def test_a_fault_is_noticed_late_unless_debugging(faults, monkeypatch):
    variable = faults.platform.dialect.debug_variable
    with pytest.raises(DeviceError, match=f"noticed in a wait.*{variable}=1") as late:
        faults.write_at(4, 4)
    assert late.value.__notes__ == ["user.py:9"]

    monkeypatch.setenv(variable, "1")
    with pytest.raises(DeviceError) as prompt:
        Cases("faults.cpp", faults.platform.dialect.target, "sim").write_at(4, 4)
    line = int(re.search(r"\nin store, at faults.cpp:(\d+)$", str(prompt.value))[1])
    assert "DOCC_LAUNCH(store" in (NATIVE / "faults.cpp").read_text().splitlines()[line - 1]
    assert prompt.value.__notes__ == ["user.py:7"]


def test_the_seed_decides_the_order(project):
    script = f"""
        import ctypes
        x = (ctypes.c_double * 256)()
        cases = ctypes.CDLL({str(built_cases("faults.cpp", "cuda", "sim").path)!r})
        cases.ordered_blocks((ctypes.c_int64 * 2)(ctypes.addressof(x), 1), None)
        print(list(x))
    """
    name = project.write("order.py", script)
    first, again, other = (project.run(name, DOCC_SIM_SEED=seed).stdout for seed in "112")
    assert first == again != other


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["clang++", "g++ -DDOCC_PORTABLE_FIBERS"])
def test_it_is_as_strict_under_clang_and_with_portable_fibers(project, compiler):
    if not shutil.which(compiler.split()[0]):
        pytest.skip(f"needs {compiler}")
    chosen = "cuda-sim and (faulty_kernel or outside or missing_barrier or bad_pointer)"
    command = sys.executable, "-m", "pytest", "-p", "no:cacheprovider", __file__, "-k", chosen
    assert " passed" in project.run(*command, CXX=compiler).stdout

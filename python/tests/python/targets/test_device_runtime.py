"""The C++ runtime under correct programs, on the simulator and on hardware."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.devices import EVERYWHERE, built_cases, opened


@pytest.fixture(params=EVERYWHERE)
def cases(request):
    return built_cases("runtime.cpp", **opened(request.param))


def warp_width(cases):
    cases.warp_width(width := np.zeros(1, np.int64))
    return int(width[0])


def allocate(cases, size):
    cases.allocate(size, address := np.zeros(1, np.int64))
    return address[0]


@pytest.mark.parametrize(("target", "width"), [("cuda", 32), ("rocm", 64)])
def test_the_dialects_differ_in_warp_width(target, width):
    assert warp_width(built_cases("runtime.cpp", target=target, platform="sim")) == width


def test_each_thread_runs_once(cases):
    cases.indices(found := np.ones(24 * 105, np.int64))
    assert np.array_equal(found, np.arange(found.size) + 1)


@pytest.mark.parametrize("width", [8, None])
def test_shuffles(cases, width):
    warp = warp_width(cases)
    width = width or warp
    cases.shuffles(found := np.zeros((128, 5)), width)
    own = np.arange(128)
    lane = own % width
    wanted = [
        own - lane + 3,
        np.where(lane >= 2, own - 2, own),
        np.where(lane < width - 2, own + 2, own),
        own ^ 5,
        (own % 3 == 0).reshape(-1, warp).sum(axis=1).repeat(warp),
    ]
    assert np.array_equal(found.T, wanted)


@pytest.mark.parametrize("size", [0, 1, 1025, 100_000])
def test_a_reduction_and_its_counters(cases, size):
    state = cases.platform.runtime().thread()
    before = np.array([state.launches, state.bytes_to_device, state.bytes_to_host])
    cases.total(np.arange(float(size)), size, total := np.ones(1))
    assert total[0] == size * (size - 1) // 2
    after = [state.launches, state.bytes_to_device, state.bytes_to_host]
    assert list(after - before) == [1, 8 * size, 8]


def test_threads_share_a_device(cases):
    def total(size):
        cases.total(np.ones(size), size, found := np.zeros(1))
        return found[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(total, range(2000, 2016))) == list(range(2000, 2016))


def test_dynamic_shared_memory(cases):
    cases.dynamic_shared(found := np.arange(256.0))
    assert np.array_equal(found, np.arange(256) ^ (warp_width(cases) - 1))


def test_a_kernel_can_follow_a_pointer_in_device_memory(cases):
    cases.pointer_in_memory(found := np.arange(8.0))
    assert np.array_equal(found, np.arange(8) + 1)


def test_copies_of_rows_leave_the_gaps(cases):
    wanted = np.arange(20.0).reshape(4, 5)
    cases.rows(found := wanted.copy())
    assert np.array_equal(found, wanted[:, [0, 1, 0, 1, 2]])


def test_buffers_are_pooled_within_bounds(cases):
    runtime = cases.platform.runtime()
    with runtime.on(0):
        runtime.trim()
        used, idle = runtime.usage()
        assert idle == 0
        assert allocate(cases, 1 << 20) == allocate(cases, 1 << 20)
        assert runtime.usage() == (used, 1 << 20)
        for size in range(1 << 20, 1 << 23, 1 << 16):
            allocate(cases, size)
        assert runtime.usage()[1] <= 3 * (used + (1 << 23))


@pytest.mark.parametrize("size", [1 << 50, -1])
def test_too_large_a_buffer_is_a_memory_error(cases, size):
    with pytest.raises(MemoryError, match=f"unable to allocate {size % 2**64} bytes on device 0"):
        allocate(cases, size)
    assert allocate(cases, 8) % 16 == 0

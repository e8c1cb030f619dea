"""The shared device runtime on ACL: workers, copies and memory, on the simulated NPUs."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import docc
from support.devices import program_for
from support.npus import SIMULATORS, npu_program


def doubled(x):
    return 2 * x


@pytest.fixture(params=SIMULATORS)
def platform(request):
    return request.param


def test_copies_keep_to_their_rows(platform):
    values = np.arange(60, dtype="f4").reshape(6, 10)
    wanted = np.zeros_like(values)
    with docc.Worker("ascend", platform=platform) as worker:
        array, other = worker.to_device(wanted), worker.to_device(values)
        worker.copy(array[1:4, 2:7], values[:3, :5])
        worker.copy(array[4:, 1:4], other[:2, 6:9])
        wanted[1:4, 2:7], wanted[4:, 1:4] = values[:3, :5], values[:2, 6:9]
        np.testing.assert_array_equal(worker.to_host(array), wanted)
        np.testing.assert_array_equal(worker.to_host(array[1:, 3:6]), wanted[1:, 3:6])
        assert worker.to_host(worker.to_device(np.zeros(0))).shape == (0,)


def test_fresh_memory_is_poison_and_runs_out(platform):
    with docc.Worker("ascend", platform=platform) as worker:
        worker.free(worker.to_device(np.ones(9, "f4")))
        assert np.isnan(worker.to_host(worker.malloc(9, "f4"))).all()
        with pytest.raises(MemoryError, match="ACL error 207001"):
            worker.malloc(1 << 40)
        assert (
            worker.to_host(npu_program(doubled, platform)(worker.to_device(np.ones(2, "f4"))))[1]
            == 2
        )


def test_threads_work_on_both_devices(platform):
    def work(number):
        with docc.Worker("ascend", device=number % 2, platform=platform) as worker:
            array = worker.to_device(np.full(999, number, "f4"))
            for _ in range(3):
                array = npu_program(doubled, platform)(array)
            return array.device, set(worker.to_host(array))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(12))) == [(n % 2, {8 * n}) for n in range(12)]
    with pytest.raises(docc.DeviceError, match="there is no device 2"):
        docc.Worker("ascend", device=2, platform=platform).init()


@pytest.mark.slow
def test_the_simulators_share_a_process_and_no_memory():
    ones = np.ones(9, "f4")
    programs = [npu_program(doubled, name) for name in ("a2a3sim", "a5sim")]
    for program in 2 * [*programs, program_for(doubled, target="cuda", platform="sim")]:
        np.testing.assert_array_equal(program(ones), 2 * ones)
    with (
        docc.Worker("ascend", platform="a5sim") as worker,
        pytest.raises((TypeError, ValueError), match="another target or platform"),
    ):
        programs[0](worker.to_device(ones))

"""`docc.Worker`, and programs on arrays that are on the device already."""

import functools
import gc
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import docc
from support.devices import EVERYWHERE, opened, place, program_for

SIMULATOR = {"target": "cuda", "platform": "sim"}
slow = pytest.mark.slow
pytestmark = pytest.mark.filterwarnings("ignore::docc.DoccPerformanceWarning")


@pytest.fixture(params=[EVERYWHERE[0], place("rocm", "sim", slow), *EVERYWHERE[2:]])
def options(request):
    return opened(request.param)


@pytest.fixture
def worker(options):
    with docc.Worker(**options) as made:
        yield made


@pytest.fixture
def compiled(options):
    return functools.partial(program_for, **options)


def used_bytes(worker):
    gc.collect()
    with (runtime := worker._platform.runtime()).on(worker.device):
        return runtime.usage()[0]


def add_into(x, y):
    y += 2 * x


def doubled(x):
    return 2 * x


def test_arrays_on_the_device_need_no_transfer(worker, compiled):
    program, ramp = compiled(add_into), np.arange(1000.0)
    x, y = worker.to_device(ramp), worker.to_device(np.ones(1000))
    for _ in range(2):
        program(x, y=y)
        assert program.last_run == (1, 0, 0)
    assert np.array_equal(worker.to_host(y), 1 + 4 * ramp)

    program(ramp, y)
    assert program.last_run == (1, 8000, 0)
    program(x, on_host := np.ones(1000))
    assert program.last_run == (1, 8000, 8000)
    assert np.array_equal(on_host, 1 + 2 * ramp)


def test_results_stay_where_the_arguments_are(worker, compiled):
    program, before = compiled(doubled), used_bytes(worker)
    result = program(program(worker.to_device(np.arange(64.0))))
    assert program.last_run == (1, 0, 0)
    assert (result.shape, result.dtype, result.device) == ((64,), np.float64, 0)
    assert np.array_equal(worker.to_host(result), 4 * np.arange(64))
    assert used_bytes(worker) == before + 512
    del result
    assert used_bytes(worker) == before
    assert program(worker.malloc(0)).shape == (0,)
    assert type(program(np.ones(3))) is np.ndarray


def test_a_kernel_is_compiled_for_device_arrays_and_counts_its_own_runs(worker, compiled):
    x = worker.to_device(np.ones(5))
    kernel = compiled(doubled).compile(x)
    assert kernel.last_run is None
    assert np.array_equal(worker.to_host(kernel(x)), [2] * 5)
    assert kernel.last_run.launches == 1
    kernel(np.ones(5))
    assert (kernel.last_run.bytes_to_device, kernel.last_run.bytes_to_host) == (40, 40)


def test_a_host_target_has_no_runs_and_refuses_device_arrays(worker):
    program = program_for(doubled, target="none", platform="sim")
    assert program(np.ones(2)).tolist() == [2, 2]
    assert program.last_run is None
    with pytest.raises(docc.CompileError, match="DeviceArray"):
        program(worker.malloc(2))


@slow
def test_overlapping_arguments_act_as_in_numpy(worker, compiled):
    wanted = np.arange(100.0)
    whole = worker.to_device(wanted)
    for array, function in [(whole, compiled(add_into)), (wanted, add_into)]:
        function(array[:-1], array[1:])
        function(array[::-2], array[::2])
        function(array, array)
    assert np.array_equal(worker.to_host(whole), wanted)


class Pair(NamedTuple):
    first: np.ndarray
    second: np.ndarray


@dataclass(frozen=True)
class Record:
    values: np.ndarray


def many_results(pair, on_host):
    x, y = pair
    total, ordered = x + y, np.sort(x)
    return x, Pair(y[1::2], total), [total[::-1], on_host[1:]], Record(ordered), ordered[2:], x[0]


def test_results_keep_their_identity_and_sharing(worker, compiled):
    values, on_host = np.array([3.0, 1, 2, 0]), np.zeros(3)
    x, y = worker.to_device(values), worker.to_device(np.ones(4))
    same, pair, (backwards, of_host), record, tail, number = compiled(many_results)(
        Pair(x, y), on_host
    )
    assert same is x
    assert (type(number), number) == (np.float64, 3)
    assert of_host.base is on_host
    assert worker.to_host(pair.second).tolist() == [4, 2, 3, 1]
    for view in (pair.first, backwards[:1], tail):
        worker.copy(view, -1.0)
    assert worker.to_host(y).tolist() == [1, -1, 1, -1]
    assert worker.to_host(pair.second).tolist() == [4, 2, 3, -1]
    assert worker.to_host(record.values).tolist() == [0, 1, -1, -1]


def write_then_raise(x):
    x[:] = np.sort(x)
    x[0] = 7
    raise KeyError("late")


def test_what_the_host_wrote_before_an_exception_reaches_the_device(worker, compiled):
    x, program = worker.to_device([3.0, 1, 2]), compiled(write_then_raise)
    before = used_bytes(worker)
    with pytest.raises(KeyError, match="late") as raised:
        program(x)
    assert worker.to_host(x).tolist() == [7, 2, 3]
    assert program.last_run.bytes_to_host == 24
    assert used_bytes(worker) == before
    worker.free(x)
    assert raised.tb and used_bytes(worker) < before


VIEWS = [
    lambda a: a,
    lambda a: a.T,
    lambda a: a[1:, ::-2],
    lambda a: a[2],
    lambda a: a[..., None, -1],
    lambda a: a[1, 2, ...],
    lambda a: a[:0],
    lambda a: a.reshape(2, -1)[::-1],
]


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("dtype", [np.int8, np.complex128])
def test_copies_to_and_from_views(worker, view, dtype):
    wanted = np.arange(24).reshape(4, 6).astype(dtype)
    whole = worker.to_device(wanted)
    assert view(whole).shape == view(wanted).shape
    np.testing.assert_array_equal(worker.to_host(view(whole)), view(wanted), strict=True)
    np.testing.assert_array_equal(worker.to_host(worker.to_device(view(wanted))), view(wanted))
    new = -view(wanted)
    worker.copy(view(whole), new)
    view(wanted)[...] = new
    assert np.array_equal(worker.to_host(whole), wanted)


def test_copies_on_the_device(worker):
    x, y = worker.to_device(np.arange(4.0)), worker.malloc(4)
    worker.copy(y, x)
    worker.copy(x[1:], x[:-1])
    assert worker.to_host(y).tolist() == [0, 1, 2, 3]
    assert worker.to_host(x).tolist() == [0, 0, 1, 2]
    assert worker.to_host(worker.to_device(np.ones((2, 3), order="F"))).flags.f_contiguous
    assert worker.to_host(worker.to_device(np.arange(3, dtype=">i4"))).tolist() == [0, 1, 2]


def read_only():
    return np.frombuffer(bytes(32))


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda w, x: w.malloc(-1), ValueError, "negative"),
        (lambda w, x: w.malloc(2, object), TypeError, "not object"),
        (lambda w, x: w.malloc(1 << 50), MemoryError, "unable to allocate"),
        (lambda w, x: w.copy(x, np.ones(5)), ValueError, "broadcast"),
        (lambda w, x: w.copy(x, np.ones(4, complex)), TypeError, "same_kind"),
        (lambda w, x: w.copy(read_only(), x), ValueError, "read-only"),
        (lambda w, x: w.copy(np.ones(4), np.ones(4)), TypeError, "neither array"),
        (lambda w, x: w.free(np.ones(4)), TypeError, "not ndarray"),
        (lambda w, x: np.asarray(x), TypeError, "to_host"),
        (lambda w, x: pickle.dumps(x), TypeError, "to_host"),
        (lambda w, x: x[[0, 1]], TypeError, "integers and slices"),
        (lambda w, x: x[4], IndexError, "out of bounds"),
        (lambda w, x: x.reshape(2, 2).T.reshape(4), ValueError, "copy"),
    ],
)
def test_misuse_is_an_error_and_loses_nothing(worker, action, error, message):
    x = worker.to_device(np.arange(4.0))
    with pytest.raises(error, match=message):
        action(worker, x)
    assert worker.to_host(x).tolist() == [0, 1, 2, 3]


def test_freeing_and_closing(options, compiled):
    worker, program = docc.Worker(**options), compiled(doubled)
    with pytest.raises(ValueError, match="not open"):
        worker.malloc(1)
    before = used_bytes(worker.init())
    x, y = worker.malloc(64), worker.malloc(64)
    view, result = x[1:], program(y)
    worker.free(x)
    assert used_bytes(worker) == before + 1024
    for action in (worker.free, worker.to_host, program):
        with pytest.raises(ValueError, match="has been freed"):
            action(view)
    worker.close()
    worker.close()
    assert used_bytes(worker) == before
    with pytest.raises(ValueError, match="has been closed"):
        program(result)


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ({"target": "openmp"}, ValueError, "runs on the host"),
        ({"target": "cuad"}, ValueError, "Did you mean 'cuda'"),
        ({"platform": "simu"}, ValueError, "Did you mean 'sim'"),
        ({"device": "0"}, TypeError, "must be an int"),
        ({"device": 2}, docc.DeviceError, "no device 2; the last is 1"),
        ({"device": -1}, docc.DeviceError, "no device -1"),
    ],
)
def test_a_bad_worker_is_refused(given, error, message):
    with pytest.raises(error, match=message):
        docc.Worker(**{**SIMULATOR, **given}).init()


def test_two_devices_side_by_side():
    program, together = program_for(add_into, **SIMULATOR), threading.Barrier(2, timeout=120)

    def work(device):
        with docc.Worker(device=device, **SIMULATOR) as worker:
            x, y = worker.to_device(np.full(5000, device + 1.0)), worker.to_device(np.zeros(5000))
            for _ in range(10):
                together.wait()
                program(x, y)
            assert worker._platform.runtime().device_holding(y._layout.address) == device
            return set(worker.to_host(y))

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(work, [0, 1])) == [{20}, {40}]


def test_a_with_block_chooses_the_device():
    program, first = program_for(add_into, **SIMULATOR), docc.Worker(**SIMULATOR).init()
    with docc.Worker(device=1, **SIMULATOR) as second:
        runtime = second._platform.runtime()
        program(np.ones(100), np.ones(100))
        with runtime.on(1):
            assert runtime.usage() == (0, 1600)
        x = first.to_device(np.ones(100))
        program(x, np.ones(100))
        with pytest.raises(ValueError, match=r"different devices: \[0, 1\]"):
            program(x, second.malloc(100))
        with pytest.raises(ValueError, match="does not belong"):
            second.to_host(x)
    first.close()

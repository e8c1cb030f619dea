"""Sharing device arrays with other libraries. Without a GPU, stand-ins speak their protocols."""

import ctypes
import gc
import re
from pathlib import Path

import numpy as np
import pytest

import docc
from docc.targets.device import dlpack
from support.devices import needs_gpu, program_for


def add_into(x, y):
    y += 2 * x
    return y, x + 1


@pytest.fixture
def worker():
    with docc.Worker("cuda", platform="sim") as made:
        yield made


@pytest.fixture
def program():
    return program_for(add_into, target="cuda", platform="sim")


class Interfaced:
    def __init__(self, array, **changes):
        self.array = array
        self.__cuda_array_interface__ = {**array.__cuda_array_interface__, **changes}


class Packed:
    def __init__(self, array):
        self.array, self.streams = array, []

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, stream=None, **keywords):
        self.streams.append(stream)
        return self.array.__dlpack__(**keywords)


class OldPacked(Packed):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


class OldTensor(OldPacked):
    """As PyTorch before DLPack 1.0."""

    @property
    def __cuda_array_interface__(self):
        return self.array.__cuda_array_interface__


@pytest.mark.parametrize(
    "wrap", [Interfaced, lambda a: Interfaced(a, strides=None, stream=1), Packed, OldTensor]
)
def test_another_librarys_arrays_are_used_in_place(worker, program, wrap):
    x, y = worker.to_device(np.arange(9.0)), worker.to_device(np.ones(9))
    wrapped = wrap(y[1:])
    same, result = program(wrap(x[:-1]), wrapped)
    assert program.last_run[1:] == (0, 0)
    assert same is wrapped
    assert worker.to_host(y).tolist() == [1, *range(1, 17, 2)]
    assert worker.to_host(result).tolist() == list(range(1, 9))


@pytest.mark.slow
@pytest.mark.parametrize("wrap", [Interfaced, Packed])
def test_strides_and_overlap_are_kept(worker, program, wrap):
    wanted = np.arange(16.0).reshape(4, 4)
    x = worker.to_device(wanted)
    program(wrap(x.T[::-1]), wrap(x))
    add_into(wanted.T[::-1], wanted)
    assert np.array_equal(worker.to_host(x), wanted)


@pytest.mark.parametrize(("target", "device", "stream"), [("cuda", 2, 1), ("rocm", 10, 0)])
def test_the_exporter_is_told_our_stream(target, device, stream):
    with docc.Worker(target, device=1, platform="sim") as worker:
        x = Packed(worker.malloc(4))
        docc.program(add_into, target=target, platform="sim").to_sdfg(x, x)
        assert (x.__dlpack_device__(), x.streams) == ((device, 1), [stream])
        assert hasattr(x.array, "__cuda_array_interface__") == (target == "cuda")


def read_only(array):
    return Interfaced(array, data=(array.__cuda_array_interface__["data"][0], True))


@pytest.mark.parametrize("wrap", [read_only, OldPacked])
def test_what_is_not_known_to_be_writeable_is_only_read(worker, program, wrap):
    x, y = worker.to_device(np.ones(4)), worker.to_device(np.ones(4))
    program(wrap(x), y)
    with pytest.raises(ValueError, match="read-only"):
        program(x, wrap(y))
    assert worker.to_host(y).tolist() == [3] * 4


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mask": object()}, "it has a mask"),
        ({"typestr": "|V2"}, "it has dtype"),
        ({"data": (ctypes.addressof(ctypes.c_double()), False)}, "no device of the platform 'sim'"),
    ],
)
def test_what_cannot_be_shared_is_refused(worker, program, changes, message):
    with pytest.raises(TypeError, match=f"Interfaced cannot be shared: .*{message}"):
        program(Interfaced(worker.malloc(4), **changes), np.ones(4))


def fill_both(x, y):
    x[:] = 1
    y[:] = 2


@pytest.mark.parametrize("debug", ["0", "1"])
def test_a_fault_on_the_device_is_an_exception_that_debugging_locates(worker, monkeypatch, debug):
    monkeypatch.setenv("DOCC_CUDA_DEBUG", debug)
    too_long = Interfaced(worker.malloc(4), shape=(40,))
    arguments = too_long, worker.malloc((3, 3))
    kernel = docc.program(fill_both, target="cuda", platform="sim").compile(*arguments)
    with pytest.raises(docc.DeviceError, match="of a buffer of 32 bytes") as raised:
        kernel(*arguments)
    assert ("DOCC_CUDA_DEBUG=1 finds" in str(raised.value)) == (debug == "0")
    if debug == "1":
        file, line = re.search(r"at (\S+):(\d+)$", str(raised.value)).groups()
        code = Path(kernel.lib_path).with_name(file).read_text().splitlines()
        assert "LAUNCH" in code[int(line) - 1]
        assert raised.value.__notes__[0].endswith(f".py:{fill_both.__code__.co_firstlineno + 1}")


@pytest.mark.parametrize("version", [None, (1, 0)])
@pytest.mark.parametrize("dtype", [bool, np.uint16, np.int64, np.float16, np.complex64])
def test_capsules_are_read_as_numpy_writes_them(version, dtype):
    array = np.zeros((4, 6), dtype)[::-1, 1::2]
    array.flags.writeable = not version
    found = dlpack.read(array.__dlpack__(max_version=version))
    assert found == (array.ctypes.data, (4, 3), array.strides, dtype, version and False)


def test_a_capsule_keeps_its_memory(worker):
    runtime, x = worker._platform.runtime(), worker.malloc(128)
    with pytest.raises(BufferError):
        x.__dlpack__(dl_device=(1, 0))
    capsule = x.__dlpack__()
    tensor, _ = dlpack._opened(capsule)
    assert (tensor.device_type, tensor.device) == (2, 0)
    with runtime.on(0):
        gc.collect()
        before = runtime.usage()[0]
        worker.free(x)
        assert runtime.usage()[0] == before
        del capsule
        assert runtime.usage()[0] == before - 1024


@pytest.mark.parametrize("library", ["cupy", "torch"])
@pytest.mark.parametrize(
    "target", [pytest.param(name, marks=getattr(pytest.mark, name)) for name in ("cuda", "rocm")]
)
def test_the_real_libraries(library, target):
    needs_gpu(target)
    module = pytest.importorskip(library)
    if library == "torch" and not module.cuda.is_available():
        pytest.skip("PyTorch is built without a GPU")
    where = {"device": "cuda"} if library == "torch" else {}
    x, y = (module.arange(1000, dtype=module.float32, **where) for _ in range(2))
    program = docc.program(add_into, target=target, platform="gpu")
    same, result = program(x, y)
    assert same is y
    assert program.last_run[1:] == (0, 0)
    assert (y == 3 * x).all()
    assert (module.from_dlpack(result) == x + 1).all()

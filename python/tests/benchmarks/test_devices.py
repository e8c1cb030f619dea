"""The runner with a target on a device."""

import importlib.util
import os
import sys

import pytest

from benchmarks import machine, report, runner
from benchmarks.__main__ import main
from support.devices import needs_gpu, needs_no_gpu

#: Like CuPy's, its arrays do not turn into NumPy's unasked.
STAND_IN = """
from types import SimpleNamespace
import numpy
from numpy.lib.mixins import NDArrayOperatorsMixin

__version__ = "0"
add = numpy.add
device = {"name": b"stand-in", "multiProcessorCount": 3}
runtime = SimpleNamespace(deviceSynchronize=lambda: None, getDeviceProperties=lambda _: device)
cuda = SimpleNamespace(runtime=runtime)

def asnumpy(array): return array.held if isinstance(array, ndarray) else array
def ones(shape): return asarray(numpy.ones(shape))
def asarray(array): return ndarray(numpy.array(array))

class ndarray(NDArrayOperatorsMixin):
    def __init__(self, held): self.held, self.nbytes = held, held.nbytes
    def __array__(self, *_, **__): raise TypeError("no implicit conversion")
    def __getitem__(self, index): return ndarray(self.held[index])
    def __setitem__(self, index, value): self.held[index] = value.held
    def __array_ufunc__(self, ufunc, method, *inputs, out=()):
        return ndarray(ufunc(*map(asnumpy, (*inputs, *out))))
"""


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    (tmp_path / "cupy.py").write_text(STAND_IN)
    spec = importlib.util.spec_from_file_location("cupy", tmp_path / "cupy.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    monkeypatch.setitem(sys.modules, "cupy", module)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)


def statuses(results):
    return [[found.status for found in row.measurements.values()] for row in results.rows]


@pytest.mark.slow
def test_a_simulated_run_says_so(stand_in, monkeypatch):
    monkeypatch.setenv("DOCC_PLATFORM", "sim")
    results = runner.run(["heat_plate", "cholesky"], ["docc", "cupy"], "tiny", "cuda", 120, id)
    assert statuses(results) == [["ok", "ok", "ok"], ["ok", "ok", "n/a"]]
    text = report.markdown(results)
    assert "docc over CuPy" in text
    assert "ran on a simulator" in text


def test_the_limits_of_a_gpu_are_named_after_it(stand_in):
    limits = machine.measure_gpu("tiny")
    assert (limits.processor, limits.cores) == ("stand-in", 3)


@pytest.mark.slow
def test_a_missing_gpu_stops_the_run(tmp_path, capsys):
    needs_no_gpu("cuda")
    with pytest.raises(SystemExit, match="2"):
        main(["triad", "--target", "cuda", "--output", str(tmp_path)])
    assert "no NVIDIA GPU can be used" in capsys.readouterr().err


@pytest.mark.parametrize(
    "target", [pytest.param(name, marks=getattr(pytest.mark, name)) for name in ("cuda", "rocm")]
)
def test_a_run_on_hardware(target):
    needs_gpu(target)
    pytest.importorskip("cupy")
    results = runner.run(["triad"], ["docc", "cupy"], "tiny", target, 300, id)
    assert statuses(results) == [["ok", "ok", "ok"]]

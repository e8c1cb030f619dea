"""The ways to call a program under test: on arrays, and on PyTorch tensors."""

import contextlib
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from docc import options, targets
from docc.decorator import Program
from docc.targets.device import dlpack
from docc.targets.device.arrays import DeviceArray
from docc.tools.cases import outputs
from docc.tools.cases.data import import_torch
from docc.tools.cases.subjects import bound
from docc.tools.cases.surroundings import Surroundings
from docc.tools.comparison import Array

#: PyTorch calls both "cuda".
_TORCH_GPUS = (dlpack.CUDA, dlpack.ROCM)


class Call(NamedTuple):
    result: Any
    #: As the call has left them.
    inputs: list[Any]
    seconds: float


class Caller:
    """Calls from Python, on NumPy arrays. No method changes the inputs that it is given."""

    #: Whether each run is in a new process.
    warms_each_run = False

    def __init__(self, program: Program[..., Any], attributes: Mapping[str, Any]) -> None:
        self.program, self.attributes = program, attributes
        self.options = options.resolve(program._given)
        self.platform = targets.platform(self.options)
        self.device = 0
        #: Entered for a compilation that only a run shows to be needed.
        self.compiling: Callable[[], contextlib.AbstractContextManager[Any]]
        self.compiling = contextlib.nullcontext
        self._paused = 0.0

    def note_surroundings(self, inputs: Sequence[Any]) -> None:
        positional, keywords = bound(self.program.py_func, inputs, self.attributes)
        values = self.program._example(*positional, **keywords)
        self.surroundings = Surroundings(self.program._specialiser.signature(values))

    def arguments(self, inputs: Sequence[Any]) -> list[Any]:
        return outputs.fresh(inputs)

    def as_array(self, value: Any) -> Array:
        return np.asarray(value)

    def compile(self, inputs: Sequence[Any]) -> None:
        positional, keywords = bound(self.program.py_func, self.arguments(inputs), self.attributes)
        built = self.program.compile(*positional, **keywords)._built
        load = built.load_checked_version

        def load_off_the_clock() -> None:
            start = time.perf_counter()
            with self.compiling():
                load()
            self._paused += time.perf_counter() - start

        vars(built)[load.__name__] = load_off_the_clock

    def call(self, function: Callable[..., Any], arguments: list[Any]) -> Call:
        (attributes,) = outputs.fresh([self.attributes])
        positional, keywords = bound(function, arguments, attributes)
        self.surroundings.restore()
        with np.errstate(all="ignore"):
            self._paused, start = 0.0, time.perf_counter()
            result = function(*positional, **keywords)
            return Call(result, arguments, time.perf_counter() - start - self._paused)

    def run(self, inputs: Sequence[Any], warmups: int) -> Call:
        for _ in range(warmups):
            self.call(self.program, self.arguments(inputs))
        return self.call(self.program, self.arguments(inputs))


class TorchCaller(Caller):
    """The tensors are on the GPU if the program runs on a real one that PyTorch can use."""

    def __init__(
        self, program: Program[..., Any], attributes: Mapping[str, Any], cpu: bool
    ) -> None:
        super().__init__(program, attributes)
        self._torch, platform = import_torch(), self.platform
        is_gpu = platform and not platform.simulated and platform.dlpack_device in _TORCH_GPUS
        self._on_gpu = bool(is_gpu and not cpu and self._torch.cuda.is_available())

    def arguments(self, inputs: Sequence[Any]) -> list[Any]:
        place = f"cuda:{self.device}" if self._on_gpu else "cpu"
        return outputs.converted(inputs, lambda x: self._torch.from_numpy(x.copy("K")).to(place))

    def as_array(self, value: Any) -> Array:
        if isinstance(value, DeviceArray):
            value = self._torch.from_dlpack(value)
        is_tensor = isinstance(value, self._torch.Tensor)
        return np.asarray(value.numpy(force=True) if is_tensor else value)

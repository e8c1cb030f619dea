"""`docc.Worker`: memory on one device, which stays there from call to call."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from docc import options, targets
from docc.runtime.specs import DTYPES
from docc.targets.device.arrays import Allocation, Array, DeviceArray, Layout, Memory, Shadow
from docc.targets.device.loans import chosen_devices
from docc.targets.device.runtime import TO_DEVICE, TO_HOST, WITHIN_DEVICE, Runtime

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import ArrayLike, DTypeLike


class Worker:
    """One device of a target. As a context manager it calls `init` and `close`, and makes programs
    that are given no device array run on its device."""

    __module__ = "docc"

    def __init__(self, target: str, device: int = 0, *, platform: str | None = None) -> None:
        given = options.validated({"target": target, "platform": platform})
        found = targets.platform(options.resolve(given))
        if found is None:
            raise ValueError(f"the target {target!r} runs on the host, so it needs no worker")
        if isinstance(device, bool) or not isinstance(device, int | np.integer):
            raise TypeError(f"device must be an int, not {device!r}")
        self.target, self.device, self._platform = target, int(device), found
        self._memories: weakref.WeakSet[Memory] | None = None

    def __repr__(self) -> str:
        return f"<docc.Worker {self.target} ({self._platform.name}) device {self.device}>"

    def init(self) -> Self:
        """Raises `docc.DeviceError` if there is no such device."""
        if self._memories is None:
            with self._platform.runtime().on(self.device):
                self._memories = weakref.WeakSet()
        return self

    def close(self) -> None:
        """Free its arrays and the results made from them, and empty the device's pool."""
        memories, self._memories = self._memories, None
        if memories is not None:
            for memory in list(memories):
                memory.free()
            with (runtime := self._platform.runtime()).on(self.device):
                runtime.trim()

    def __enter__(self) -> Self:
        self.init()
        chosen_devices.set((*chosen_devices.get(), (self._platform.library_name, self.device)))
        return self

    def __exit__(self, *exception: object) -> None:
        chosen_devices.set(chosen_devices.get()[:-1])
        self.close()

    @property
    def _runtime(self) -> Runtime:
        if self._memories is None:
            raise ValueError("this worker is not open; use it in a with block, or call init()")
        return self._platform.runtime()

    def malloc(self, shape: int | Sequence[int], dtype: DTypeLike = np.float64) -> DeviceArray:
        """An array in C's order, whose elements are not initialised."""
        element = np.dtype(dtype)
        if element not in DTYPES:
            raise TypeError(
                f"a device holds bool, integer, float and complex arrays, not {element}"
            )
        like = np.broadcast_to(np.empty((), element), shape)  # NumPy checks the shape.
        with (runtime := self._runtime).on(self.device):
            allocation = Allocation(runtime, self.device, runtime.allocate(like.nbytes))
        memory = Memory(self._platform, self.device, allocation, self._memories)
        return DeviceArray(memory, Layout.dense(allocation.address, like.shape, element))

    def free(self, array: DeviceArray) -> None:
        """Free an array with all its views. One that is no longer referred to frees itself."""
        self._held(array)
        array._memory.free()

    def to_device(self, array: ArrayLike) -> DeviceArray:
        """A copy on the device, in Fortran's order if the array is."""
        source = np.asarray(array)
        if source.flags.f_contiguous and not source.flags.c_contiguous:
            return self.to_device(source.T).T
        made = self.malloc(source.shape, source.dtype.newbyteorder("="))
        self.copy(made, source)
        return made

    def to_host(self, array: DeviceArray) -> Array:
        """A copy on the host, with its axes in the same order."""
        self._held(array)
        made = np.empty_like(Shadow(array._layout.span()).array(array._layout))
        self.copy(made, array)
        return made

    def copy(self, destination: DeviceArray | Array, source: DeviceArray | ArrayLike) -> None:
        """As `np.copyto`, where either array or both are on this device."""
        ends: tuple[Any, Any] = destination, source
        on_device = tuple(isinstance(end, DeviceArray) for end in ends)
        if not any(on_device):
            raise TypeError("neither array is on a device")
        keepers = [self._held(end) for end in ends if isinstance(end, DeviceArray)]
        with (runtime := self._runtime).on(self.device):
            if not _copy_directly(runtime, destination, source):
                _copy_through_host(runtime, destination, source)
        del keepers  # Another thread could have freed them meanwhile.

    def _held(self, array: DeviceArray) -> object:
        if not isinstance(array, DeviceArray):
            raise TypeError(f"expected a docc.DeviceArray, not {type(array).__name__}")
        if array._memory.platform.runtime() is not self._runtime or array.device != self.device:
            raise ValueError(f"{array!r} does not belong to {self!r}")
        return array._memory.keeper()


def _layout(array: Any) -> Layout | None:
    if isinstance(array, DeviceArray):
        return array._layout
    return Layout.of(array) if type(array) is np.ndarray else None


def _is_dense(layout: Layout) -> bool:
    step = layout.dtype.itemsize
    for stride, extent in sorted(zip(map(abs, layout.strides), layout.shape, strict=True)):
        if extent > 1 and stride != step:
            return False
        step *= extent
    return True


def _copy_directly(runtime: Runtime, destination: Any, source: Any) -> bool:
    """Whether the two lie alike, so that one copy of bytes has done it."""
    to, of = _layout(destination), _layout(source)
    if not (to and of and to.moved(of.address - to.address) == of._replace(writeable=True)):
        return False
    written, read = to.span(), of.span()
    if not _is_dense(to) or (written.start < read.stop and read.start < written.stop):
        return False
    if not isinstance(destination, DeviceArray):
        direction = TO_HOST
    else:
        direction = WITHIN_DEVICE if isinstance(source, DeviceArray) else TO_DEVICE
    runtime.copy(written.start, read.start, len(written), direction)
    return True


def _copy_through_host(runtime: Runtime, destination: Any, source: Any) -> None:
    def image(array: DeviceArray, filled: bool) -> tuple[Shadow, Array]:
        shadow = Shadow(span := array._layout.span())
        if filled:
            runtime.copy(span.start + shadow.distance, span.start, len(span), TO_HOST)
        return shadow, shadow.array(array._layout)

    if isinstance(source, DeviceArray):
        _, source = image(source, filled=True)
    if not isinstance(destination, DeviceArray):
        np.copyto(destination, source)
        return
    shadow, staged = image(destination, filled=not _is_dense(destination._layout))
    np.copyto(staged, source)
    span = shadow.span
    runtime.copy(span.start, span.start + shadow.distance, len(span), TO_DEVICE)

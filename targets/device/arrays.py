"""Arrays in a device's memory."""

from __future__ import annotations

import math
import mmap
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from docc.errors import DeviceError
from docc.targets.device import dlpack
from docc.targets.device.platform import Platform
from docc.targets.device.runtime import ALL_STREAMS, Runtime

Array = np.ndarray[Any, Any]
#: Elements are aligned alike on the host and on the device, up to this.
ALIGNMENT = 16
_NO_RESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000)


class Layout(NamedTuple):
    """Where the elements of an array are, in any memory."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]
    writeable: bool = True

    @staticmethod
    def of(array: Array) -> Layout:
        address = array.__array_interface__["data"][0]
        return Layout(address, array.shape, array.strides, array.dtype, array.flags.writeable)

    @staticmethod
    def dense(address: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Layout:
        strides = (dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        return Layout(address, shape, tuple(strides), dtype)

    def span(self) -> range:
        """The addresses from its first byte to its last."""
        if 0 in self.shape:
            return range(self.address, self.address)
        reaches = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        low, high = (sum(pick(reach, 0) for reach in reaches) for pick in (min, max))
        return range(self.address + low, self.address + high + self.dtype.itemsize)

    def moved(self, distance: int) -> Layout:
        return self._replace(address=self.address + distance)


class Shadow:
    """Host addresses for a stretch of device memory. A page costs nothing until it is touched."""

    def __init__(self, span: range) -> None:
        self.span = span
        self._pages = mmap.mmap(-1, len(span) + ALIGNMENT, mmap.MAP_PRIVATE | _NO_RESERVE)
        self._start = span.start - span.start % ALIGNMENT
        #: From a device address to the host's.
        self.distance = Layout.of(np.frombuffer(self._pages, np.uint8)).address - self._start

    def array(self, layout: Layout) -> Array:
        offset = layout.address - self._start
        array: Array = np.ndarray(layout.shape, layout.dtype, self._pages, offset, layout.strides)
        array.flags.writeable = layout.writeable
        return array


class Allocation:
    """A buffer, which goes back to the pool when the last reference to it is gone."""

    def __init__(self, runtime: Runtime, device: int, address: int) -> None:
        self.runtime, self.device, self.address = runtime, device, address
        #: Whether another library has been given it, whose streams the pool does not know.
        self.exported = False

    def __del__(self) -> None:
        try:
            if self.exported:
                with self.runtime.on(self.device):
                    self.runtime.wait(ALL_STREAMS)
        except DeviceError:  # The process is ending, or its next use of the device will say so.
            return
        self.runtime.free(self.address)


class Memory:
    """What an array and its views share. A running program holds the keeper itself."""

    def __init__(
        self,
        platform: Platform,
        device: int,
        keeper: object,
        members: weakref.WeakSet[Memory] | None = None,
    ) -> None:
        self.platform, self.device, self._keeper = platform, device, keeper
        #: The memories that its worker will free, if it has one.
        self.members = members
        if members is not None:
            members.add(self)

    def keeper(self) -> object:
        keeper = self._keeper
        if keeper is None:
            raise ValueError("this device array has been freed, or its worker has been closed")
        return keeper

    def free(self) -> None:
        self._keeper = None


class DeviceArray:
    """An array that programs take and return without a transfer. `docc.Worker` makes them."""

    __module__ = "docc"

    def __init__(self, memory: Memory, layout: Layout) -> None:
        self._memory, self._layout = memory, layout
        self._exported: object = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self._layout.shape

    @property
    def strides(self) -> tuple[int, ...]:
        return self._layout.strides

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._layout.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def device(self) -> int:
        return self._memory.device

    def __repr__(self) -> str:
        return f"<docc.DeviceArray {self.dtype} {self.shape} on device {self.device}>"

    def _view(self, make: Callable[[Array], Any]) -> DeviceArray:
        shadow = Shadow(self._layout.span())
        view = make(shadow.array(self._layout))
        if not view.size:
            return DeviceArray(self._memory, Layout.of(view)._replace(address=self._layout.address))
        return DeviceArray(self._memory, Layout.of(view).moved(-shadow.distance))

    def __getitem__(self, index: Any) -> DeviceArray:
        parts = index if isinstance(index, tuple) else (index,)
        for part in parts:
            basic = isinstance(part, int | np.integer | slice) or part is None or part is ...
            if not basic or isinstance(part, bool):
                raise TypeError("a device array takes integers and slices only; index in a program")
        return self._view(lambda whole: whole[parts if ... in parts else (*parts, ...)])

    @property
    def T(self) -> DeviceArray:
        return self._view(np.transpose)

    def reshape(self, *shape: Any) -> DeviceArray:
        """A view. Where NumPy would copy, this raises `ValueError`."""
        return self._view(lambda whole: whole.reshape(*shape, copy=False))

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        raise TypeError("a device array is not copied to the host unasked; use worker.to_host")

    def __reduce__(self) -> str:
        raise TypeError("a device array cannot be pickled or copied so; use worker.to_host")

    def _export(self) -> tuple[object, dict[str, Any]]:
        keeper, layout = self._memory.keeper(), self._layout
        if isinstance(keeper, Allocation):
            keeper.exported = True
        return keeper, {
            "version": 3,
            "data": (layout.address, not layout.writeable),
            "typestr": layout.dtype.str,
            "shape": layout.shape,
            "strides": layout.strides,
        }

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        """It names no stream, as a call has finished when it returns."""
        if self._memory.platform.dlpack_device != dlpack.CUDA:
            raise AttributeError("only an array on a CUDA device has __cuda_array_interface__")
        self._exported, interface = self._export()  # The reader holds nothing but this object.
        return interface if self.size else {**interface, "data": (0, False)}

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._memory.platform.dlpack_device, self.device

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("a device array is only shared, on its own device")
        return dlpack.export(*self._export(), self.__dlpack_device__(), max_version)

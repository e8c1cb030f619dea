"""Python's side of a platform's runtime library; see `include/docc/device/abi.h`."""

import contextlib
import ctypes
from collections.abc import Iterator
from ctypes import POINTER, byref, c_char, c_int, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from docc.errors import DeviceError, ToolchainError

TO_DEVICE, TO_HOST, WITHIN_DEVICE = range(3)
ALL_STREAMS = -1
_OUT_OF_MEMORY = 2


class Twin(ctypes.Structure):
    _fields_ = (("host", c_size_t), ("device", c_size_t), ("bytes", c_size_t))


class Thread(ctypes.Structure):
    _fields_ = (
        ("launches", c_int64),
        ("bytes_to_device", c_int64),
        ("bytes_to_host", c_int64),
        ("device", c_int32),
        ("results_stay", c_int32),
        ("lent", c_size_t),
        ("lent_count", c_int64),
        ("left", POINTER(Twin)),
        ("left_count", c_int64),
        ("error", c_void_p),
        ("file", c_void_p),
        ("line", c_int32),
        ("message", c_char * 2048),
    )


class Runtime:
    def __init__(self, path: Path, no_device: str) -> None:
        try:
            self.library = ctypes.CDLL(str(path))
        except OSError as error:
            raise ToolchainError(
                f"the device runtime cannot be loaded: {error}",
                f"If the toolkit has changed, delete {path.parent}.",
            ) from None
        self.library.docc_device_this_thread.restype = POINTER(Thread)
        self._no_device = no_device
        self._count = 0

    def thread(self) -> Thread:
        state: Thread = self.library.docc_device_this_thread().contents
        return state

    def _check(self, status: int) -> None:
        if status:
            kind = MemoryError if status == _OUT_OF_MEMORY else DeviceError
            raise kind(self.thread().message.decode(errors="replace"))

    def _answer(self, function: Any, *arguments: Any) -> int:
        answer = c_int()
        self._check(function(*arguments, byref(answer)))
        return answer.value

    def count(self) -> int:
        """How many devices there are. Raises `DeviceError` for none."""
        if not self._count:
            try:
                self._count = self._answer(self.library.docc_device_count)
            except DeviceError as error:
                raise DeviceError(self._no_device.format(reason=error)) from None
        if not self._count:
            raise DeviceError(self._no_device.format(reason="the driver lists none"))
        return self._count

    def require(self, device: int) -> None:
        """Raise `DeviceError` unless this device exists."""
        if not 0 <= device < self.count():
            raise DeviceError(f"there is no device {device}; the last is {self._count - 1}")

    @contextlib.contextmanager
    def on(self, device: int) -> Iterator[None]:
        """The methods below act on this device, and have finished when the block ends."""
        self.require(device)
        previous = self._answer(self.library.docc_device_enter, device)
        try:
            yield
            self.wait()
        finally:
            self.library.docc_device_leave(previous)

    def allocate(self, size: int) -> int:
        memory = c_size_t()
        self._check(self.library.docc_device_allocate(c_size_t(size), byref(memory)))
        return memory.value

    def copy(self, to: int, source: int, size: int, direction: int) -> None:
        addresses = c_void_p(to), c_void_p(source)
        self._check(self.library.docc_device_copy(*addresses, c_size_t(size), direction))

    def wait(self, stream: int = 0) -> None:
        self._check(self.library.docc_device_wait(c_void_p(stream)))

    def trim(self) -> None:
        self._check(self.library.docc_device_trim())

    def usage(self) -> tuple[int, int]:
        """The bytes that are in use, and those that are idle in the pool."""
        used, idle = c_size_t(), c_size_t()
        self.library.docc_device_usage(byref(used), byref(idle))
        return used.value, idle.value

    def free(self, address: int) -> None:
        """Give a buffer of any device back to its pool."""
        self.library.docc_device_free(c_void_p(address))

    def device_holding(self, address: int) -> int | None:
        device = self._answer(self.library.docc_device_holding, c_void_p(address))
        return device if device >= 0 else None

"""Other libraries' device arrays, such as CuPy's and PyTorch's, seen as ours without a copy."""

from typing import Any

import numpy as np

from docc.runtime import foreign
from docc.targets.device import dlpack
from docc.targets.device.arrays import DeviceArray, Layout, Memory
from docc.targets.device.platform import Platform

_INTERFACE = "__cuda_array_interface__"


def device_array(value: Any, platform: Platform) -> DeviceArray | None:
    """The value as an array on a device of this kind, or None if it is no such array."""
    if isinstance(value, DeviceArray):
        return value
    if isinstance(value, np.ndarray | np.generic | int | float | type):
        return None
    try:
        if hasattr(type(value), "__dlpack_device__"):
            kind, device = value.__dlpack_device__()
            if (dlpack.CUDA if kind == dlpack.CUDA_MANAGED else kind) != platform.dlpack_device:
                return None
            return _through_dlpack(value, platform, device)
        if platform.dlpack_device == dlpack.CUDA and hasattr(value, _INTERFACE):
            return _through_interface(value, platform)
    except foreign.DECLINED as error:
        raise TypeError(f"a {type(value).__name__} cannot be shared: {error}") from None
    return None


def _through_dlpack(value: Any, platform: Platform, device: int) -> DeviceArray:
    """The exporter makes our stream wait for its own work."""
    if problem := foreign.hidden_sign(value):
        raise BufferError(problem)
    try:
        capsule = value.__dlpack__(stream=platform.dlpack_stream, max_version=(1, 0), copy=False)
    except TypeError:  # An exporter from before DLPack 1.0 takes neither.
        capsule = value.__dlpack__(stream=platform.dlpack_stream)
    described = dlpack.read(capsule)
    if described.writeable is None:
        _, read_only = getattr(value, _INTERFACE, {"data": (0, True)})["data"]
        described = described._replace(writeable=not read_only)
    return _checked(described, capsule, platform, device)


def _through_interface(value: Any, platform: Platform) -> DeviceArray:
    interface = getattr(value, _INTERFACE)
    if interface.get("mask") is not None:
        raise BufferError("it has a mask")
    address, read_only = interface["data"]
    shape, strides = tuple(interface["shape"]), interface.get("strides")
    described = dlpack.Described(
        address or 0,
        shape,
        strides and tuple(strides),
        np.dtype(interface["typestr"]),
        not read_only,
    )
    array = _checked(described, value, platform, None)
    if (stream := interface.get("stream")) and array.size:
        with (runtime := platform.runtime()).on(array.device):
            runtime.wait(stream)
    return array


def _checked(
    described: dlpack.Described, keeper: object, platform: Platform, device: int | None
) -> DeviceArray:
    if described.dtype.kind not in "biufc":
        raise BufferError(f"it has dtype {described.dtype}")
    layout = Layout.dense(described.address, described.shape, described.dtype)
    layout = layout._replace(
        strides=described.strides or layout.strides, writeable=bool(described.writeable)
    )
    if layout.span():
        holder = platform.runtime().device_holding(layout.address)
        if holder is None:
            raise BufferError(f"its memory is on no device of the platform {platform.name!r}")
        device = holder if device is None else device
    return DeviceArray(Memory(platform, device or 0, keeper), layout)

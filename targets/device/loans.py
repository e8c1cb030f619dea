"""Lending a call the arrays that are on the device already.

Compiled code knows only host arrays. One that is on the device is passed as a stand-in, whose
addresses the runtime maps to the device's. Results that stay there come back in the same way.
"""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from docc.errors import InternalError
from docc.runtime import foreign
from docc.targets.device import borrowing
from docc.targets.device.arrays import ALIGNMENT, Allocation, DeviceArray, Layout, Memory, Shadow
from docc.targets.device.runtime import TO_DEVICE, Runtime, Twin

if TYPE_CHECKING:
    from docc.targets.device.platform import Platform

#: The runtime library and the device of each worker whose with block is running.
chosen_devices: ContextVar[tuple[tuple[str, int], ...]] = ContextVar("docc devices", default=())
#: A signature refuses what is deeper.
_DEEPEST_ARGUMENT = 10


def _mapped(value: Any, change: Callable[[Any], Any], depth: int) -> Any:
    """With each thing in its tuples, lists and dicts changed. The rest is not rebuilt."""
    kind = type(value)
    is_named_tuple = isinstance(value, tuple) and hasattr(kind, "_fields")
    if not depth or not (kind in (tuple, list, dict) or is_named_tuple):
        return change(value)
    old = list(value.values()) if kind is dict else value
    new = [_mapped(item, change, depth - 1) for item in old]
    if all(map(operator.is_, old, new)):
        return value
    if kind is dict:
        return dict(zip(value, new, strict=True))
    return kind._make(new) if is_named_tuple else kind(new)


def _merged(spans: Iterable[range]) -> list[range]:
    """Those that overlap, as one each."""
    merged: list[range] = []
    for span in sorted(filter(None, spans), key=lambda span: span.start):
        if merged and span.start < merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, span.stop))
        else:
            merged.append(span)
    return merged


class Stretch(NamedTuple):
    """Host addresses whose values are on the device."""

    host: range
    distance: int
    memory: Memory

    def array(self, layout: Layout) -> DeviceArray:
        return DeviceArray(self.memory, layout.moved(self.distance))


class Loan:
    """The arguments of one call, with stand-ins for those that are on the device."""

    def __init__(self, values: Sequence[Any], platform: Platform) -> None:
        self.platform, self.values = platform, tuple(values)
        #: These keep the memory, should another thread free it during the call.
        self.keepers: list[object] = []
        self._others: list[Any] = []
        self._lent: dict[int, tuple[Any, DeviceArray]] = {}
        _mapped(self.values, self._note, _DEEPEST_ARGUMENT)
        self.arrays = [array for _, array in self._lent.values()]
        if not self.arrays:
            return
        self.keepers += [array._memory.keeper() for array in self.arrays]
        self._shadows = list(map(Shadow, _merged(array._layout.span() for array in self.arrays)))
        self._stretches: list[Stretch] = []
        stand_ins = {key: self._stand_in(array) for key, (_, array) in self._lent.items()}
        self._results = {id(stand_ins[key]): value for key, (value, _) in self._lent.items()}
        self.values = _mapped(self.values, lambda v: stand_ins.get(id(v), v), _DEEPEST_ARGUMENT)

    def _note(self, value: Any) -> Any:
        if id(value) not in self._lent:
            if (array := borrowing.device_array(value, self.platform)) is None:
                self._others.append(value)
            else:
                self._lent[id(value)] = value, array
        return value

    def _stand_in(self, array: DeviceArray) -> np.ndarray[Any, Any]:
        span = array._layout.span()
        if not span:
            return Shadow(span).array(array._layout)
        shadow = next(shadow for shadow in self._shadows if span.start in shadow.span)
        host = range(span.start + shadow.distance, span.stop + shadow.distance)
        self._stretches.append(Stretch(host, -shadow.distance, array._memory))
        return shadow.array(array._layout)

    def twins(self) -> list[Twin]:
        return [Twin(s.span.start + s.distance, s.span.start, len(s.span)) for s in self._shadows]

    def device(self) -> int:
        for array in self.arrays:
            if array._memory.platform.library_name != self.platform.library_name:
                raise ValueError(
                    f"{array!r} belongs to another target or platform than the program, "
                    f"whose platform is {self.platform.name!r}"
                )
        devices = sorted({array.device for array in self.arrays if array.size})
        if len(devices) > 1:
            raise ValueError(f"the arguments are on different devices: {devices}")
        ours = [d for name, d in chosen_devices.get() if name == self.platform.library_name]
        return (devices or ours or [array.device for array in self.arrays] or [0])[-1]

    def memory(self, allocation: Allocation) -> Memory:
        """For a result. It belongs to the worker that the arguments belong to."""
        owners = (array._memory.members for array in self.arrays)
        members = next((members for members in owners if members is not None), None)
        return Memory(self.platform, allocation.device, allocation, members)

    def result(self, value: Any, left: list[Stretch], runtime: Runtime, device: int) -> Any:
        """With its arrays on the device, but for views of the host's arguments."""
        returned: list[np.ndarray[Any, Any]] = []

        def note(array: np.ndarray[Any, Any]) -> Any:
            returned.append(array)
            return array

        self._each_array(value, note)
        hosts = [v for v in map(foreign.viewed, self._others) if isinstance(v, np.ndarray)]
        layouts = {
            id(array): Layout.of(array)
            for array in returned
            if id(array) not in self._results
            and not any(array is host or np.may_share_memory(array, host) for host in hosts)
        }
        for stretch in left:
            if not any(
                stretch.host.start <= a.address <= stretch.host.stop for a in layouts.values()
            ):
                raise InternalError("a result on the device was lost", "This is a fault in docc.")
        stretches = [*self._stretches, *left]

        def holder(layout: Layout) -> Stretch | None:
            return next((stretch for stretch in stretches if layout.address in stretch.host), None)

        def uploaded(span: range) -> Stretch:
            lead = span.start % ALIGNMENT
            with runtime.on(device):
                allocation = Allocation(runtime, device, runtime.allocate(lead + len(span)))
                runtime.copy(allocation.address + lead, span.start, len(span), TO_DEVICE)
            return Stretch(span, allocation.address + lead - span.start, self.memory(allocation))

        stretches += map(uploaded, _merged(a.span() for a in layouts.values() if not holder(a)))
        for key, layout in layouts.items():
            self._results[key] = (holder(layout) or uploaded(layout.span())).array(layout)
        return self._each_array(value, lambda array: self._results.get(id(array), array))

    def _each_array(self, result: Any, change: Callable[[Any], Any]) -> Any:
        def visit(value: Any) -> Any:
            is_record = dataclasses.is_dataclass(type(value))
            if is_record and not any(value is other for other in self._others):
                for field in dataclasses.fields(value):
                    member = self._each_array(getattr(value, field.name), change)
                    object.__setattr__(value, field.name, member)
            return change(value) if isinstance(value, np.ndarray) else value

        return _mapped(result, visit, depth=-1)

"""Calling a program of a device target.

Compiled code knows only host arrays. One that is on the device is passed as a stand-in, whose
addresses the runtime maps to the device's. Results that stay there come back in the same way.
"""

from __future__ import annotations

import dataclasses
import operator
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from ctypes import addressof
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from docc import options
from docc.errors import DoccWarning, InternalError
from docc.runtime import foreign
from docc.targets.device import borrowing
from docc.targets.device.arrays import ALIGNMENT, Allocation, DeviceArray, Layout, Memory, Shadow
from docc.targets.device.runtime import TO_DEVICE, Runtime, Thread, Twin

if TYPE_CHECKING:
    from docc.targets.device.platform import Platform

R = TypeVar("R")

#: The runtime library and the device of each worker whose with block is running.
chosen_devices: ContextVar[tuple[tuple[str, int], ...]] = ContextVar("docc devices", default=())
#: A signature refuses what is deeper.
_DEEPEST_ARGUMENT = 10


class Run(NamedTuple):
    """What one call has done on the device."""

    launches: int
    bytes_to_device: int
    bytes_to_host: int


def _counters(thread: Thread) -> Run:
    return Run(thread.launches, thread.bytes_to_device, thread.bytes_to_host)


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


class _Stretch(NamedTuple):
    """Host addresses whose values are on the device."""

    host: range
    distance: int
    memory: Memory

    def array(self, layout: Layout) -> DeviceArray:
        return DeviceArray(self.memory, layout.moved(self.distance))


class _Loan:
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
        self._stretches: list[_Stretch] = []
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
        self._stretches.append(_Stretch(host, -shadow.distance, array._memory))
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

    def result(self, value: Any, left: list[_Stretch], runtime: Runtime, device: int) -> Any:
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

        def holder(layout: Layout) -> _Stretch | None:
            return next((stretch for stretch in stretches if layout.address in stretch.host), None)

        def uploaded(span: range) -> _Stretch:
            lead = span.start % ALIGNMENT
            with runtime.on(device):
                allocation = Allocation(runtime, device, runtime.allocate(lead + len(span)))
                runtime.copy(allocation.address + lead, span.start, len(span), TO_DEVICE)
            return _Stretch(span, allocation.address + lead - span.start, self.memory(allocation))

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


class DeviceCalls:
    """What a program of a device target does round each call."""

    def __init__(self, find: Callable[[options.Options], Platform], given: dict[str, Any]) -> None:
        self._find, self._given = find, given
        if given.get("platform"):
            _ = self.platform  # An unknown one is refused at once.

    @cached_property
    def platform(self) -> Platform:
        """It becomes one of the program's options, so that all its libraries share a runtime."""
        chosen = options.resolve(self._given)
        found = self._find(chosen)
        if chosen.sanitize:
            message = f"target {chosen.target!r} ignores sanitize; its simulator checks its kernels"
            warnings.warn(message, DoccWarning, stacklevel=1)
        self._given["platform"] = found.name
        return found

    def stand_ins(self, values: Sequence[Any]) -> tuple[Any, ...]:
        """Arguments with the same signature, for compiling."""
        return _Loan(values, self.platform).values

    def call(
        self, run: Callable[..., R], values: Sequence[Any], report: Callable[[Run], None]
    ) -> R:
        runtime, loan = self.platform.runtime(), _Loan(values, self.platform)
        device = loan.device()
        if not options.is_dry_run():
            runtime.require(device)
        twins = loan.twins() if loan.arrays else []
        lent, thread = (Twin * len(twins))(*twins), runtime.thread()
        # A host call of another program may have led here.
        outer = thread.device, thread.results_stay, thread.lent, thread.lent_count
        before, first_left = _counters(thread), thread.left_count
        try:
            thread.device, thread.results_stay = device, bool(loan.arrays)
            thread.lent, thread.lent_count = addressof(lent), len(lent)
            try:
                result = run(*loan.values)
            finally:
                thread.device, thread.results_stay, thread.lent, thread.lent_count = outer
                left = [
                    _Stretch(
                        range(twin.host, twin.host + twin.bytes),
                        twin.device - twin.host,
                        loan.memory(Allocation(runtime, device, twin.device)),
                    )
                    for twin in thread.left[first_left : thread.left_count]
                ]
                thread.left_count = first_left
            if loan.arrays:
                result = loan.result(result, left, runtime, device)
            return result
        finally:
            loan.keepers.clear()  # A traceback would keep them.
            report(Run(*(now - then for now, then in zip(_counters(thread), before, strict=True))))

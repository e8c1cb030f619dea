"""Calling a program of a device target."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from ctypes import addressof
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from docc import options
from docc.errors import DoccWarning
from docc.targets.device.arrays import Allocation
from docc.targets.device.loans import Loan, Stretch
from docc.targets.device.runtime import Thread, Twin

if TYPE_CHECKING:
    from docc.targets.device.platform import Platform

R = TypeVar("R")


class Run(NamedTuple):
    """What one call has done on the device."""

    launches: int
    bytes_to_device: int
    bytes_to_host: int


def _counters(thread: Thread) -> Run:
    return Run(thread.launches, thread.bytes_to_device, thread.bytes_to_host)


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
        return Loan(values, self.platform).values

    def call(
        self, run: Callable[..., R], values: Sequence[Any], report: Callable[[Run], None]
    ) -> R:
        runtime, loan = self.platform.runtime(), Loan(values, self.platform)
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
                    Stretch(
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

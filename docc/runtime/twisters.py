"""Lends the generators of Python's `random` to compiled code, which draws by `docc/twister.h`."""

import ctypes
import functools
import random
import threading
import weakref
from typing import Any

#: What the Pythons that `twister.h` follows draw from the seed 0.
_KNOWN_DRAWS = [0.941715405, -1.396578105, -0.183868221, 0.357977375, 1.809868275, 62, 528142679431]
_LOCKS: weakref.WeakKeyDictionary[random.Random, threading.Lock] = weakref.WeakKeyDictionary()


class _State(ctypes.Structure):
    _fields_ = (("used", ctypes.c_int), ("words", ctypes.c_uint32 * 624))


class _Spare(ctypes.Structure):
    _fields_ = (("is_held", ctypes.c_int), ("value", ctypes.c_double))


def _state_address(generator: random.Random) -> int:
    return id(generator) + object.__basicsize__


@functools.cache
def _is_as_known() -> bool:
    """A later Python is free to change its steps, and where it keeps the state."""
    probe = random.Random(0)
    drawn = [probe.gauss(), probe.gauss(), probe.normalvariate(), probe.expovariate(2)]
    drawn += [probe.uniform(1, 3), probe.randrange(5, 99, 3), probe.getrandbits(40)]
    if random.Random.__basicsize__ < object.__basicsize__ + ctypes.sizeof(_State):
        return False
    state = _State.from_address(_state_address(probe))
    is_in_place = probe.getstate()[1] == (*state.words, state.used)
    return is_in_place and [round(value, 9) for value in drawn] == _KNOWN_DRAWS


def can_lend(generator: Any) -> bool:
    """Not one whose methods have been replaced."""
    return vars(generator).keys() == {"gauss_next"} and _is_as_known()


def used_by(routine: str, first_argument: Any) -> random.Random | None:
    """The generator that a host call draws from, if it is one of Python's."""
    if type(first_argument) is random.Random:
        return first_argument
    uses_shared = routine.startswith("random:") or routine.endswith(":drawn_places")
    return vars(random)["_inst"] if uses_shared else None


def lock_of(generator: random.Random) -> threading.Lock:
    return _LOCKS.setdefault(generator, threading.Lock())


class Loan:
    """The spare normal deviate is a Python object, so compiled code works on a copy of it."""

    def __init__(self, generator: Any) -> None:
        self.generator, self._spare = generator, _Spare()
        self.lock = lock_of(generator)
        self.addresses = _state_address(generator), ctypes.addressof(self._spare), 0

    def acquire(self) -> None:
        self.lock.acquire()
        spare = self.generator.gauss_next
        self._spare.is_held, self._spare.value = spare is not None, spare or 0.0

    def release(self) -> None:
        self.generator.gauss_next = self._spare.value if self._spare.is_held else None
        self.lock.release()

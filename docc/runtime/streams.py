"""Lends NumPy's random generators to compiled code, which draws by `docc/random.h`."""

import ctypes
import functools
import random
import sys
from typing import Any

import numpy as np

from docc.host_plans import parse
from docc.runtime import twisters

#: The methods whose steps `random.h` spells out.
_COMPOSED = ("choice", "permutation", "shuffle")
#: The routine in C that each method is built on, where their names differ.
_BUILT_ON = {
    **dict.fromkeys(("random", "random_sample", "rand", "uniform"), "standard_uniform"),
    **dict.fromkeys(("normal", "randn"), "standard_normal"),
    **dict.fromkeys(("integers", "randint", *_COMPOSED), "bounded_uint64_fill"),
    "exponential": "standard_exponential",
}
#: Those for which RandomState's stream is Generator's, or `random.h` knows the difference.
_LEGACY = {*_BUILT_ON.values(), "poisson"}
_UNAVAILABLE = (0, 0, 0)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Legacy(ctypes.Structure):
    _fields_ = (("bits", ctypes.c_void_p), ("has_spare", ctypes.c_int), ("spare", ctypes.c_double))


@functools.cache
def _address_of(routine: str) -> int:
    try:
        library = ctypes.CDLL(sys.modules[np.random.Generator.__module__].__file__)
        return ctypes.cast(getattr(library, f"random_{routine}"), ctypes.c_void_p).value or 0
    except (OSError, AttributeError):
        return 0


@functools.cache
def _legacy_offset() -> int | None:
    """Where a RandomState holds its spare normal deviate, found by planting one."""
    state, planted = np.random.RandomState(0), 0.123456789
    state.set_state({**state.get_state(legacy=False), "has_gauss": 1, "gauss": planted})
    size = np.random.RandomState.__basicsize__
    for offset in range(0, size - ctypes.sizeof(_Legacy) + 1, ctypes.sizeof(ctypes.c_void_p)):
        found = _Legacy.from_address(id(state) + offset)
        if (found.has_spare, found.spare) == (1, planted) and 0 < found.bits - id(state) < size:
            return offset
    return None


@functools.cache
def _steps_hold() -> bool:
    """A later NumPy is free to change how a Generator shuffles and chooses."""
    probe = np.random.Generator(np.random.PCG64(0))
    drawn = [*probe.permutation(5), *probe.choice(99, 3, replace=False), probe.choice(99)]
    return [*drawn, probe.choice(4, p=[0.1, 0.2, 0.3, 0.4])] == [2, 4, 3, 0, 1, 7, 1, 17, 90, 3]


class Leases:
    """The locks that one call holds, except while the interpreter works for it."""

    def __init__(self) -> None:
        #: The bit generator that each call site draws from.
        self._sources: dict[int, Any] = {}
        self._loans: dict[int, twisters.Loan] = {}
        self._held: list[Any] = []

    def lease(self, plan: int, site: int, generator: Any) -> tuple[int, int, int]:
        """The addresses of a C routine, of a bit generator, and of what a RandomState adds.
        `plan` is the address of the host call's description."""
        routine = parse(ctypes.string_at(plan).decode()).routine
        if twister := twisters.used_by(routine, generator):
            return self._lend(site, twister)
        method = routine.replace(":", ".").rpartition(".")[2]
        name = _BUILT_ON.get(method, method)
        generator = np.random.mtrand._rand if generator is None else generator
        if not hasattr(generator, method):
            return _UNAVAILABLE
        if type(generator) is np.random.Generator and (method not in _COMPOSED or _steps_hold()):
            source = generator.bit_generator
            state = _capsule_pointer(source.capsule, b"BitGenerator"), 0
        elif type(generator) is np.random.RandomState and name in _LEGACY and _legacy_offset():
            source, legacy = generator._bit_generator, id(generator) + (_legacy_offset() or 0)
            state = _Legacy.from_address(legacy).bits, legacy
        else:
            return _UNAVAILABLE
        self._sources[site] = source
        return _address_of(name), *state

    def _lend(self, site: int, generator: random.Random) -> tuple[int, int, int]:
        if not twisters.can_lend(generator):
            return _UNAVAILABLE
        lent = (loan for loan in self._loans.values() if loan.generator is generator)
        self._loans[site] = next(lent, None) or twisters.Loan(generator)
        return self._loans[site].addresses

    def acquire(self) -> None:
        """In one order, so that two threads cannot wait for each other."""
        locks = {id(source.lock): source.lock for source in self._sources.values()}
        locks |= {id(loan.lock): loan for loan in self._loans.values()}
        for _, lock in sorted(locks.items()):
            lock.acquire()
            self._held.append(lock)

    def release(self) -> None:
        while self._held:
            self._held.pop().release()

    __del__ = release

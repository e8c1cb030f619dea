"""Putting back what a call changes beside its arguments."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from docc.tools.comparison import Array


class SavedState:
    def __init__(
        self, arrays: Iterable[Array], generators: Iterable[Any], containers: Iterable[Any]
    ) -> None:
        #: Each that can be written, with a copy of it.
        self.arrays = [(array, array.copy()) for array in arrays if array.flags.writeable]
        self._states = [(generator, state_of(generator)) for generator in generators]
        held = (getattr(container, "__dict__", container) for container in containers)
        self._members = [(one, one.copy()) for one in held if type(one) in (list, dict)]

    def restore(self) -> None:
        for container, members in self._members:
            if isinstance(container, list):
                container[:] = members
            else:
                for key in container.keys() - members.keys():
                    del container[key]
                container.update(members)
        for array, saved in self.arrays:
            if array.shape != saved.shape:
                array.shape = saved.shape
            if array.tobytes() != saved.tobytes():
                array[...] = saved
        for generator, state in self._states:
            if hasattr(generator, "set_state"):
                generator.set_state(state)
            elif state is not None:
                getattr(generator, "bit_generator", generator).state = state


def state_of(generator: Any) -> Any:
    if hasattr(generator, "get_state"):
        return generator.get_state(legacy=False)
    source = getattr(generator, "bit_generator", generator)
    return source.state if isinstance(source, np.random.BitGenerator) else None

"""What describes a kernel: its source, its inputs and the least work that it takes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

# NumPy's stubs give up on most array expressions, so a narrower type would need casts in the
# kernels, which the compilers would then have to read.
Array: TypeAlias = Any
Random: TypeAlias = np.random.Generator
Style: TypeAlias = Literal["array", "loops"]

SIZES = ("tiny", "full")


@dataclass(frozen=True)
class Problem:
    arguments: tuple[Any, ...]
    #: Each input read once and each output written once, as with a cache of any size.
    bytes_moved: int
    #: Arithmetic operations and comparisons. A division, root or exponential counts as one.
    flops: int


@dataclass(frozen=True)
class Kernel:
    function: Callable[..., Any]
    style: Style
    #: Writes to no array, and no shape depends on data: what JAX can trace.
    pure: bool
    maker: Callable[..., Problem]
    extents: dict[str, tuple[int, ...]]

    @property
    def name(self) -> str:
        return self.function.__name__

    def problem(self, size: str) -> Problem:
        """Fresh arguments, with the same values at every call."""
        return self.maker(np.random.default_rng(0), *self.extents[size])


def inputs_of(
    function: Callable[..., Any],
    style: Style,
    *,
    tiny: tuple[int, ...],
    full: tuple[int, ...],
    pure: bool = False,
) -> Callable[[Callable[..., Problem]], Kernel]:
    """Add a kernel by decorating its input maker, which takes a generator and the extents."""
    return lambda maker: Kernel(function, style, pure, maker, {"tiny": tiny, "full": full})

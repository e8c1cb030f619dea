"""Room for the compiler's own objects, and for its recursion, which follows the user's nesting."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from docc.errors import CompileError

#: Deep enough for an `elif` chain of several hundred arms, and safe on a stack of 8 MB.
_FRAMES = 12_000
_OBJECTS_PER_COLLECTION = 200_000


@contextmanager
def rare_collections() -> Iterator[None]:
    """The compiler makes many objects and little cyclic garbage, so looking for it is wasted."""
    usual = gc.get_threshold()
    raises = 0 < usual[0] < _OBJECTS_PER_COLLECTION  # Not so while another thread compiles.
    if raises:
        gc.set_threshold(_OBJECTS_PER_COLLECTION, *usual[1:])
    try:
        yield
    finally:
        if raises:
            gc.set_threshold(*usual)


@contextmanager
def deep_recursion() -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _FRAMES))
    try:
        yield
    except RecursionError:
        raise CompileError(
            "the function is nested too deeply to compile",
            "Split its longest expression or `elif` chain, or look values up in an array.",
        ) from None
    finally:
        sys.setrecursionlimit(limit)

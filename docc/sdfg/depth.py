"""Room for the compiler's own recursion, which follows the nesting of the user's source."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from docc.errors import CompileError

#: Deep enough for an `elif` chain of several hundred arms, and safe on a stack of 8 MB.
_FRAMES = 12_000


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

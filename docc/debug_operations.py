"""The debug operations, as plain Python runs them. The frontend gives them their compiled form."""

from typing import Any

import numpy as np


def device_print(*values: Any, sep: str | None = None, end: str | None = None) -> None:
    """Print while the kernel runs, in program order. Compiled only with `debug=True`."""
    print(*values, sep=sep, end=end)


def device_assert(test: Any, message: Any = None) -> None:
    """Raise `AssertionError` unless the test, or each element of it, holds. Compiled only with
    `debug=True`."""
    static_assert(test.all() if isinstance(test, np.ndarray) else test, message)


def static_print(
    *values: Any, sep: str | None = None, end: str | None = None, **kwargs: Any
) -> None:
    """Print compile-time values while the function is compiled."""
    print(*values, sep=sep, end=end, **kwargs)


def static_assert(test: Any, message: Any = None) -> None:
    """Raise `AssertionError` while the function is compiled, unless a compile-time test holds."""
    if not test:
        raise AssertionError if message is None else AssertionError(message)

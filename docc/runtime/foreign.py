"""Other libraries' arrays, seen as NumPy's through DLPack or the buffer protocol, with no copy."""

from typing import Any

import numpy as np

DECLINED = (BufferError, RuntimeError, TypeError, ValueError)


def is_array(value: Any) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return False
    if hasattr(type(value), "__dlpack__"):
        return True
    try:
        memoryview(value).release()
    except DECLINED as error:
        return not isinstance(error, TypeError)  # A closed file's map is a buffer that fails.
    return True


def hidden_sign(value: Any) -> str:
    """PyTorch exports a tensor's memory without a sign that it has yet to apply."""
    negated = hasattr(type(value), "resolve_neg") and value.is_neg()
    return "its negative bit is set; pass tensor.resolve_neg()" if negated else ""


def view(value: Any) -> np.ndarray[Any, Any] | str:
    """An array on the same memory, or why there is none. The bridge calls this on each call."""
    try:
        if not hasattr(type(value), "__dlpack__"):
            return np.asarray(memoryview(value))
        if problem := hidden_sign(value):
            return problem
        try:
            return np.from_dlpack(value, copy=False)
        except TypeError:  # An exporter from before DLPack 1.0 takes no `copy`, and makes none.
            return np.from_dlpack(value)
    except DECLINED as error:
        return str(error)


def viewed(argument: Any, depth: int = 8) -> Any:
    """An argument as compiled code sees it, for the plain function."""
    if type(argument) in (tuple, list, dict):
        places = argument if type(argument) is dict else range(len(argument))
        items = {place: viewed(argument[place], depth - 1) for place in (places if depth else ())}
        if all(item is argument[place] for place, item in items.items()):
            return argument
        return items if type(argument) is dict else type(argument)(items.values())
    array = view(argument) if is_array(argument) else ""
    return argument if isinstance(array, str) else array

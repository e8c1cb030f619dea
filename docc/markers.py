"""What a program can tell the compiler. None of it changes what plain Python does."""

import inspect
import re
import sys
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeVar

T = TypeVar("T")
_MARK = "docc.ConstExpr"

#: Annotates a scalar parameter whose value is built in: `n: docc.ConstExpr[int]`.
ConstExpr = Annotated[T, _MARK]


def prange(*bounds: int) -> range:
    """`range`, with the promise that the iterations of the loop over it are independent."""
    return range(*bounds)


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    if sys.version_info >= (3, 14):  # An annotation may name what is not defined yet, or ever.
        from annotationlib import Format

        lenient = Format.FORWARDREF
        return inspect.signature(function, follow_wrapped=False, annotation_format=lenient)
    return inspect.signature(function, follow_wrapped=False)


def constant_parameters(parameters: Mapping[str, inspect.Parameter]) -> list[str]:
    """The names of the parameters that are annotated with `ConstExpr`, also in a string."""
    return [
        name
        for name, parameter in parameters.items()
        if re.search(r"\bConstExpr\b", str(parameter.annotation))
    ]

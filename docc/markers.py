"""What a program can tell the compiler. None of it changes what plain Python does."""

import inspect
import re
from collections.abc import Mapping
from typing import Annotated, TypeVar

T = TypeVar("T")
_MARK = "docc.ConstExpr"

#: Annotates a scalar parameter whose value is built in: `n: docc.ConstExpr[int]`.
ConstExpr = Annotated[T, _MARK]


def prange(*bounds: int) -> range:
    """`range`, with the promise that the iterations of the loop over it are independent."""
    return range(*bounds)


def constant_parameters(parameters: Mapping[str, inspect.Parameter]) -> list[str]:
    """The names of the parameters that are annotated with `ConstExpr`, also in a string."""
    return [
        name
        for name, parameter in parameters.items()
        if re.search(r"\bConstExpr\b", str(parameter.annotation))
    ]

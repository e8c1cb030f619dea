"""Questions about types, all answered at compile time."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from docc.library.context import Context
from docc.library.conversions import literal
from docc.library.creation import operand
from docc.library.table import primitive
from docc.library.values import NdArray, Value, lift, python_type
from docc.sdfg.expr import Expr, const


def _stand_in(b: Context, value: Value) -> Any:
    """An object of the same type as a value. Since NumPy 2, no answer depends on the contents."""
    if isinstance(value, NdArray):
        return np.zeros((1,) * value.rank, value.type.dtype)
    return python_type(value)(0) if isinstance(value, Expr) else b.constant(value, "a dtype")


def _ask(function: Callable[..., Any], b: Context, /, *args: Value, **keywords: Value) -> Value:
    given = [_stand_in(b, value) for value in args]
    named = {name: _stand_in(b, value) for name, value in keywords.items()}
    try:
        return lift(function(*given, **named))
    except (TypeError, ValueError) as error:
        b.fail(TypeError if isinstance(error, TypeError) else ValueError, literal(str(error)))


_QUESTIONS: dict[Callable[..., Any], list[str]] = {
    np.result_type: ["np.result_type(f, s)", "np.result_type(j, np.float32, n)"],
    np.promote_types: ["np.promote_types(j.dtype, 'f4')"],
    np.can_cast: ["np.can_cast(k.dtype, float)", "np.can_cast(x, np.float32, casting='same_kind')"],
    np.issubdtype: ["np.issubdtype(f.dtype, np.floating)", "np.issubdtype(p.dtype, np.integer)"],
    np.isdtype: ["np.isdtype(j.dtype, ('bool', 'integral'))"],
    np.finfo: ["np.finfo(f.dtype).eps", "np.finfo(float).tiny", "np.finfo(s).bits"],
    np.iinfo: ["np.iinfo(j.dtype).max", "np.iinfo(int).min"],
}
for _function, _samples in _QUESTIONS.items():
    primitive(_function, samples=_samples)(partial(_ask, _function))


@primitive(np.isscalar, samples=["np.isscalar(s)", "np.isscalar(x)", "np.isscalar(x[0])"])
def isscalar(b: Context, element: Value) -> Expr:
    return const(issubclass(python_type(element), int | float | complex | str | np.generic))


@primitive(np.iscomplexobj, samples=["np.iscomplexobj(z)", "np.iscomplexobj([s, n])"])
def iscomplexobj(b: Context, x: Value) -> Expr:
    return const(operand(b, x).type.kind == "c")


@primitive(np.isrealobj, samples=["np.isrealobj(z)", "np.isrealobj(s)"])
def isrealobj(b: Context, x: Value) -> Expr:
    return const(operand(b, x).type.kind != "c")

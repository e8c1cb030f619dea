"""Host calls: NumPy's own routines, run on views of our buffers."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from docc import literals
from docc.library import arrays
from docc.library.boundary import to_item
from docc.library.context import Context
from docc.library.values import NdArray, Shape, Storage, Value
from docc.sdfg import ops
from docc.sdfg.expr import TRUE, Expr, Var
from docc.sdfg.names import TEMPORARY
from docc.sdfg.nodes import Call, Parameter
from docc.sdfg.types import INT, PY_BOOL, Array, ScalarType


@dataclass(frozen=True)
class ArrayResult:
    """An array that a routine returns. An extent of None is learnt from the result."""

    type: ScalarType
    shape: Sequence[Expr | None]


def call(
    b: Context,
    function: Callable[..., Any],
    args: Sequence[Value],
    keywords: Mapping[str, Value],
    results: Sequence[ScalarType | ArrayResult],
    mutates: Sequence[NdArray] = (),
) -> list[Expr | NdArray]:
    """Call a routine that returns new values: the given ones, after nested tuples are flattened.
    A result of another type or rank raises at run time. Arrays arrive dense and in C order."""
    received: list[Var | Parameter] = []
    values: list[Expr | NdArray] = []
    for result in results:
        if isinstance(result, ScalarType):
            variable = b.names.variable(TEMPORARY, result)
            received.append(variable)
            values.append(variable)
            continue
        shape = tuple(b.names.index("n") if extent is None else extent for extent in result.shape)
        learnt = [e for e, given in zip(shape, result.shape, strict=True) if given is None]
        order = arrays.ones_first(shape, range(len(shape)))
        storage = Storage.dense(b.names.array(TEMPORARY, result.type, order), shape)
        received.append(_parameter(storage, TRUE, learnt))
        values.append(NdArray.of(storage).view(whole=True, epoch=b.epoch))
    changed = tuple(array.storage.array for array in mutates)
    items = tuple(to_item(b, value) for value in (*args, *keywords.values()))
    text = _description(function, keywords, received, dense=True)
    b.emit(Call(text, items, tuple(received), changed))
    return values


def view_call(
    b: Context, function: Callable[..., Any], array: NdArray, args: Sequence[Value], shape: Shape
) -> NdArray:
    """Call a routine that returns a view of its first argument, or a copy, of a known shape."""
    strides = tuple(b.names.variable("stride", INT) for _ in shape)
    order = arrays.ones_first(shape, range(len(shape)))
    target = Array(b.names.fresh(TEMPORARY), array.type, order, False, array.storage.array.packed)
    storage = Storage(target, shape, strides)
    writeable = b.names.variable("writeable", PY_BOOL)
    received = _parameter(storage, writeable, [*strides, writeable])
    items = tuple(to_item(b, value) for value in (array, *args))
    text = _description(function, {}, [received], dense=False)
    b.emit(Call(text, items, (received,), returns_views=True))
    return NdArray.of(storage, ops.truth(writeable), whole=False)


def _parameter(storage: Storage, writeable: Expr, learnt: Sequence[Expr]) -> Parameter:
    symbols = tuple(symbol for symbol in learnt if isinstance(symbol, Var))
    return Parameter(storage.array, storage.shape, storage.strides, writeable, symbols)


def _description(
    function: Callable[..., Any],
    keywords: Mapping[str, Value],
    results: Sequence[Var | Parameter],
    dense: bool,
) -> str:
    """The text that `docc.runtime.host` reads."""
    expected = [
        [r.type.name, None] if isinstance(r, Var) else [r.array.type.name, r.array.rank]
        for r in results
    ]
    name = literals.qualified_name(function)
    return json.dumps(
        {"call": name, "keywords": list(keywords), "results": expected, "dense": dense}
    )

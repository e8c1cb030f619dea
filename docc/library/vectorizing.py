"""`np.vectorize`, as a loop."""

import numpy as np

from docc.errors import CompileError
from docc.library.context import Context
from docc.library.creation import as_array
from docc.library.table import method, primitive
from docc.library.values import Instance, NdArray, Value, items_of
from docc.sdfg.expr import Expr


@primitive(np.vectorize, samples=["np.vectorize(lambda a, b: a if a > b else 0, [float])(m, y)"])
def vectorize(b: Context, pyfunc: Value, otypes: Value = None) -> Instance:
    return Instance(np.vectorize, {"pyfunc": pyfunc, "otypes": otypes})


def _on_first_elements(function: Value, arrays: Value) -> Value:
    if any([array.size == 0 for array in arrays]):  # noqa: C419
        raise ValueError("cannot call `vectorize` on size 0 inputs unless `otypes` is set")
    return function(*[array.flat[0] for array in arrays])


def _on_each_element(function: Value, arrays: Value, dtype: Value) -> Value:
    arrays = np.broadcast_arrays(*arrays)
    result = np.empty_like(arrays[0], dtype)
    for at in np.ndindex(result.shape):
        result[at] = function(*[array[at].item() for array in arrays])
    return result


def _first_dtype(b: Context, function: Value, arrays: tuple[NdArray, ...]) -> Value:
    before = b.promotions
    first = b.call(_on_first_elements, function, arrays)
    if b.promotions != before or not isinstance(first, Expr):
        raise CompileError(
            "np.vectorize takes its dtype from the first result, whose type depends on the data",
            "Give it otypes=[float], and return one number.",
        )
    return first.type.dtype


@primitive(method("__call__", np.vectorize), samples=["np.vectorize(lambda a: max(a, 0.0))(m.T)"])
def call(b: Context, self: Instance, /, *args: Value) -> Value:
    function, otypes = self.attributes["pyfunc"], self.attributes["otypes"]
    dtypes = None if otypes is None else items_of(otypes) or list(otypes)
    options = [self.attributes.get(name) for name in ("excluded", "signature", "cache")]
    if not args or any(b.constant(tuple(options), "an option")) or len(dtypes or ()) > 1:
        raise CompileError(
            "np.vectorize is supported with one result, and no option but otypes", "Write a loop."
        )
    arrays = tuple(as_array(b, arg) for arg in args)
    dtype = dtypes[0] if dtypes else _first_dtype(b, function, arrays)
    return b.call(_on_each_element, function, arrays, dtype)

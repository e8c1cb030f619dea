"""Finding what a routine returns by running it, at compile time, on tiny stand-in arguments."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from docc.errors import CompileError
from docc.host_plans import leaves
from docc.library.conversions import supported
from docc.library.host import ArrayResult, Result
from docc.library.values import ListValue, NdArray, Value, items_of
from docc.sdfg.expr import Expr
from docc.sdfg.types import HANDLE, PYTHON_TYPES

#: Tried in turn for all axes at once. Three shows the memory order of results and leaves room
#: for complex eigenvalues; one makes any shapes agree, and any weights add up to one.
_EXTENTS = (3, 1, 2)
#: A handle's class is not known. Where both have a method, it has the same result types in both.
_GENERATORS = (np.random.default_rng, np.random.RandomState)

#: Gives the elements of a stand-in, or of a scalar for the shape ().
Filler = Callable[[tuple[int, ...]], Any]


@dataclass(frozen=True)
class Known:
    """An argument that the probe is given as it is."""

    value: Any


@dataclass(frozen=True)
class Finding:
    """What a probe returned, and the result to expect for each of its leaves."""

    returned: Any
    results: Sequence[Result]
    #: For each leaf, the argument that it is, if any.
    arguments: Sequence[NdArray | None]

    def assemble(self, received: Iterator[Value]) -> Value:
        """The routine's value, given one for each result that is wanted."""
        values = (next(received) if given is None else given for given in self.arguments)

        def like(model: Any) -> Value:
            if not isinstance(model, tuple | list):
                return None if model is None else next(values)
            items = [like(item) for item in model]
            if isinstance(model, list):
                return ListValue(items)
            return tuple(items) if type(model) is tuple else type(model)(*items)

        return like(self.returned)


def identity(shape: tuple[int, ...]) -> Any:
    """Ones, or a stack of identity matrices."""
    return np.eye(shape[-2], shape[-1]) if len(shape) > 1 else 1


def probe(
    function: Callable[..., Any],
    args: Sequence[tuple[str, Value]],
    keywords: Mapping[str, Value],
    fillers: Mapping[str, Filler | float],
) -> Finding | None:
    """None where the routine refuses all stand-ins: it then refuses these types, ranks or flags."""
    for generator in _GENERATORS:
        for extent in _EXTENTS:
            maker = _StandIns(extent, generator, fillers)
            positional = [maker.make(name, value) for name, value in args]
            named = {name: maker.make(name, value) for name, value in keywords.items()}
            try:
                with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                    returned = function(*positional, **named)
            except Exception:
                continue
            return maker.finding(returned)
    return None


class _StandIns:
    def __init__(
        self, extent: int, generator: Callable[[int], Any], fillers: Mapping[str, Filler | float]
    ) -> None:
        self.extent, self.generator, self.fillers = extent, generator, fillers
        self.arrays: list[tuple[np.ndarray[Any, Any], NdArray]] = []

    def make(self, name: str, value: Value) -> Any:
        if isinstance(value, Known):
            return value.value
        if (items := items_of(value)) is not None:
            return (tuple if isinstance(value, tuple) else list)(self.make(name, i) for i in items)
        if not isinstance(value, Expr | NdArray):
            return value
        if value.type is HANDLE:
            return self.generator(0)
        shape = (self.extent,) * value.rank if isinstance(value, NdArray) else ()
        filler = self.fillers.get(name, identity)
        elements = filler(shape) if callable(filler) else filler
        if isinstance(elements, float) and value.type.kind in "biu":
            elements = math.ceil(elements)
        array = np.broadcast_to(elements, shape).astype(value.type.dtype)
        if isinstance(value, Expr):
            return array.item() if value.type.weak else array[()]
        moving = value.moving_axes
        places = iter(moving)
        order = [next(places) if axis in moving else axis for axis in range(value.rank)]
        array = array.transpose(order).copy().transpose(np.argsort(order))
        self.arrays.append((array, value))
        return array

    def finding(self, returned: Any) -> Finding:
        found = leaves(returned)
        same = [next((v for array, v in self.arrays if array is leaf), None) for leaf in found]
        results = [None if v else self._result(leaf) for leaf, v in zip(found, same, strict=True)]
        return Finding(returned, results, same)

    def _result(self, leaf: Any) -> Result:
        if isinstance(leaf, np.generic):
            return supported(leaf.dtype)
        if type(leaf) in PYTHON_TYPES:
            return PYTHON_TYPES[type(leaf)]
        if type(leaf) is not np.ndarray:
            raise CompileError(
                f"this call returns a {type(leaf).__name__}, which is not supported",
                "Call it outside the compiled function and pass its result.",
            )
        base = next((v for array, v in self.arrays if np.may_share_memory(array, leaf)), None)
        order = list(range(leaf.ndim))
        if not leaf.flags.c_contiguous:
            order.sort(key=lambda axis: -abs(leaf.strides[axis]))
        return ArrayResult(supported(leaf.dtype), (None,) * leaf.ndim, order, base)

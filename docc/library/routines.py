"""Host calls in one line each. A probe finds the types, ranks and structure of the results."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from docc.errors import CompileError, Limitation
from docc.host_plans import find_routine
from docc.library import arrays, host, shortcuts, table
from docc.library.context import Context
from docc.library.conversions import as_ints
from docc.library.creation import as_array
from docc.library.host import ArrayResult, Result
from docc.library.probing import Filler, Finding, Known, probe
from docc.library.values import NdArray, Value, describe, items_of, lift, python_type, shape_of
from docc.sdfg import ops
from docc.sdfg.expr import Expr

Extents = Sequence[Expr | None]
#: Given the arguments by name, the shapes of the first results wherever the call succeeds.
ShapeRule = Callable[[Context, Mapping[str, Value]], Sequence[Extents]]

#: Parameters that decide the structure of a result, and so are needed at compile time.
_STRUCTURAL = frozenset(
    "axis axes keepdims dtype ind full full_matrices compute_uv overwrite_input "
    "return_index return_inverse return_counts return_indices".split()
)
#: Parameters that take a sequence of ints, whose length is the rank of a result.
_SHAPES = frozenset({"size", "s"})
#: Parameters for which a tuple or list does not stand for an array.
_SEQUENCES = _SHAPES | {
    "bins",
    "range",
    "keys",
    "sample",
    "out",
    "l_and_u",
    "c_and_lower",
    "lu_and_piv",
}


@dataclass(frozen=True)
class Routine:
    #: `module:name`, or a dot and the name of a method of the first argument.
    name: str
    #: The names of its positional parameters; by default those of its signature.
    parameters: Sequence[str] = ()
    shapes: ShapeRule | None = None
    #: The parameters, other than `out`, whose arrays it changes.
    mutates: Sequence[str] = ()
    #: More parameters that are needed at compile time.
    constants: Sequence[str] = ()
    #: Valid elements for the parameters that ones and identity matrices do not suit.
    fillers: Mapping[str, Filler | float] = field(default_factory=dict)
    #: Where the data decides the result types: fillers that lead to each of the other outcomes.
    other_outcomes: Sequence[Mapping[str, Filler | float]] = ()
    #: What to probe in its place, where running it would have an effect.
    double: Callable[..., Any] | None = None
    shortcut: shortcuts.Rule | None = None
    #: A composite for a call whose last argument is a list, which it changes.
    on_list: Callable[..., Any] | None = None

    def __call__(self, b: Context, /, *args: Value, **keywords: Value) -> Value:
        if self.on_list and args and python_type(args[-1]) is list and not keywords:
            return b.call(self.on_list, *args)
        names = self.parameters or positional_names(find_routine(self.name))
        names = [*names, *(f"#{place}" for place in range(len(names), len(args)))]
        positional = [(n, self._prepare(b, n, v)) for n, v in zip(names, args, strict=False)]
        keywords = {name: self._prepare(b, name, value) for name, value in keywords.items()}
        findings = self._findings(positional, keywords)

        args = tuple(_as_value(value) for _, value in positional)
        keywords = {name: _as_value(value) for name, value in keywords.items()}
        given = {**dict(zip(names, args, strict=False)), **keywords}
        changed = list(self._changed(b, given))
        if not findings:  # The routine itself raises, with its own type and words.
            host.call(b, self.name, args, keywords, [], changed)
            b.fail(
                TypeError, Limitation(f"docc could not find what this call of {self.name} returns")
            )
        shapes = self.shapes(b, given) if self.shapes else ()
        outcomes = [_with_shapes(b, finding.results, shapes) for finding in findings]
        native = ""
        if self.shortcut and (found := self.shortcut(b, given)):
            native, args, keywords = found.name, tuple(found.args), {}
        received = iter(
            host.call_with_outcomes(b, self.name, args, keywords, outcomes, changed, native)
        )
        if len(findings) == 1:
            return findings[0].assemble(received)
        actual = next(received)
        assert isinstance(actual, Expr)
        return _choose(b, actual, [finding.assemble(received) for finding in findings])

    def _prepare(self, b: Context, name: str, value: Value) -> Value:
        if name in _STRUCTURAL or name in self.constants:
            return Known(b.constant(value, name))
        if name in self.mutates and not isinstance(value, NdArray | Expr):
            raise CompileError(f"{describe(value)} cannot be changed in place", "Use an array.")
        if name in _SHAPES and isinstance(value, NdArray) and value.rank == 1:
            return tuple(as_ints(b, value))
        stays = value is None or isinstance(value, Expr | str | type | np.dtype)
        if stays or (name in _SEQUENCES and items_of(value) is not None):
            return value
        return as_array(b, value)

    def _findings(
        self, args: Sequence[tuple[str, Value]], keywords: Mapping[str, Value]
    ) -> list[Finding]:
        function = self.double or find_routine(self.name)
        distinct: dict[tuple[object, ...], Finding] = {}
        for fillers in ({}, *self.other_outcomes):
            if finding := probe(function, args, keywords, {**self.fillers, **fillers}):
                types = tuple(getattr(result, "type", result) for result in finding.results)
                distinct.setdefault(types, finding)
        return list(distinct.values())

    def _changed(self, b: Context, given: Mapping[str, Value]) -> Iterator[NdArray]:
        overwrites = b.constant(given.get("overwrite_input"), "overwrite_input")
        for name in (*self.mutates, "out", *(["a"] if overwrites else [])):
            for value in items_of(given.get(name)) or [given.get(name)]:
                if isinstance(value, NdArray):
                    yield value


def routine(name: str, *samples: str, keys: Sequence[Any] = (), **details: Any) -> None:
    """Register a host call, by default under the function that it names. See `Routine`."""
    table.register("host", keys or [find_routine(name)], samples)(Routine(name, **details))


def positional_names(function: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]


def first_shape(given: Mapping[str, Value], name: str = "a") -> tuple[Expr, ...]:
    """The shape of an argument; of the first one, where none has this name."""
    return shape_of(given[name] if name in given else next(iter(given.values())))


def like_first(b: Context, given: Mapping[str, Value]) -> Sequence[Extents]:
    return [first_shape(given)]


def broadcast(b: Context, given: Mapping[str, Value], names: Sequence[str]) -> tuple[Expr, ...]:
    return arrays.broadcast_shapes(b, [shape_of(given[name]) for name in names])


def _as_value(value: Value) -> Value:
    return lift(value.value) if isinstance(value, Known) else value


def _with_shapes(b: Context, results: Sequence[Result], shapes: Sequence[Extents]) -> list[Result]:
    """A rule need not cover the calls whose results have another rank, such as a flattened one."""
    shaped = list(results)
    for place, (result, shape) in enumerate(zip(results, shapes, strict=False)):
        if isinstance(result, ArrayResult) and len(shape) == len(result.shape):
            extents = [None if extent is None else b.simplify(extent) for extent in shape]
            shaped[place] = dataclasses.replace(result, shape=extents)
    return shaped


def _choose(b: Context, actual: Expr, values: Sequence[Value]) -> Value:
    *others, last = values
    if not others:
        return last
    is_last = ops.equal(actual, len(others))
    return b.branch(is_last, lambda: last, lambda: _choose(b, actual, others))

"""Host calls: NumPy's own routines, run on views of our buffers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from docc import literals
from docc.host_plans import IGNORED, Expected, Plan
from docc.library import arrays
from docc.library.boundary import to_item
from docc.library.context import Context, each
from docc.library.values import NdArray, Storage, Value
from docc.sdfg import ops
from docc.sdfg.expr import ONE, TRUE, Expr, Var
from docc.sdfg.names import TEMPORARY
from docc.sdfg.nodes import Call, Parameter
from docc.sdfg.types import INT, PY_BOOL, Array, ScalarType

#: A function, or its name as a `Plan` has it.
Callee = Callable[..., Any] | str


@dataclass(frozen=True)
class ArrayResult:
    """An array that a routine returns. An extent of None is learnt from the result."""

    type: ScalarType
    shape: Sequence[Expr | None]
    #: The axes, from the slowest in memory to the fastest; C order by default.
    order: Sequence[int] | None = None
    #: The argument that it may be a view of. Any other result is made dense and unshared.
    base: NdArray | None = None


#: None stands for a result that is not wanted.
Result = ScalarType | ArrayResult | None


def call(
    b: Context,
    function: Callee,
    args: Sequence[Value],
    keywords: Mapping[str, Value],
    results: Sequence[Result],
    mutates: Sequence[NdArray] = (),
) -> list[Expr | NdArray]:
    """Call a routine that returns the given results, after nested tuples are flattened.
    A result of another type, rank or shape raises at run time."""
    return call_with_outcomes(b, function, args, keywords, [results], mutates)


def call_with_outcomes(
    b: Context,
    function: Callee,
    args: Sequence[Value],
    keywords: Mapping[str, Value],
    outcomes: Sequence[Sequence[Result]],
    mutates: Sequence[NdArray] = (),
    shortcut: str = "",
) -> list[Expr | NdArray]:
    """Call a routine whose result types may depend on the data. With several outcomes, the values
    are the number of the actual one and then the results of each; only its own may be used."""
    results = [result for outcome in outcomes for result in outcome if result is not None]
    catches = [list(map(literals.qualified_name, classes)) for classes in b.caught_classes()]
    wanted = [*[INT] * (len(outcomes) > 1), *results, *[INT] * bool(catches)]
    pairs = [_receive(b, result) for result in wanted]
    shapes = tuple(tuple(r.shape) if isinstance(r, ArrayResult) else () for r in outcomes[0])
    has_shapes = any(extent is not None for shape in shapes for extent in shape)
    given = (*args, *keywords.values(), *[shapes] * has_shapes)
    name = function if isinstance(function, str) else literals.qualified_name(function)
    expected = [[_expected(result) for result in outcome] for outcome in outcomes]
    b.emit(
        Call(
            Plan(name, list(keywords), expected, has_shapes, catches).text(),
            tuple(each(b, to_item, given)),
            tuple(received for received, _ in pairs),
            tuple(array.storage.array for array in mutates),
            any(isinstance(r, ArrayResult) and r.base is not None for r in results),
            shortcut=shortcut if all(map(_is_plain, results)) else "",
        )
    )
    if catches:
        clause = pairs.pop()[0]
        assert isinstance(clause, Var)
        b.handle(clause)
    return [value for _, value in pairs]


def keep(b: Context, function: Callee, args: Sequence[Value]) -> None:
    """Call a routine that gives its arguments to one of the caller's objects."""
    name = function if isinstance(function, str) else literals.qualified_name(function)
    b.emit(Call(Plan(name, [], [[]]).text(), tuple(each(b, to_item, args)), (), keeps=True))


def _order_of(result: ArrayResult) -> Sequence[int]:
    return range(len(result.shape)) if result.order is None else result.order


def _is_plain(result: Result) -> bool:
    """Whether a shortcut can give it: a number, or a new array of a known shape in C order."""
    if not isinstance(result, ArrayResult):
        return True
    moving = [axis for axis in _order_of(result) if result.shape[axis] is not ONE]
    known = bool(result.shape) and all(extent is not None for extent in result.shape)
    return known and result.base is None and moving == sorted(moving)


def _expected(result: Result) -> Expected:
    if isinstance(result, ArrayResult):
        return Expected(result.type.name, list(_order_of(result)), result.base is not None)
    return Expected(IGNORED if result is None else result.name)


def _receive(
    b: Context, result: ScalarType | ArrayResult
) -> tuple[Var | Parameter, Expr | NdArray]:
    """What the node defines for a result, and the value that later code sees."""
    if isinstance(result, ScalarType):
        variable = b.names.variable(TEMPORARY, result)
        return variable, variable
    learnt = {axis: b.names.index("n") for axis, n in enumerate(result.shape) if n is None}
    shape = tuple(learnt[axis] if n is None else n for axis, n in enumerate(result.shape))
    order = arrays.ones_first(shape, _order_of(result))
    if result.base is None:
        storage = Storage.dense(b.names.array(TEMPORARY, result.type, order), shape)
        parameter = Parameter(storage.array, shape, storage.strides, TRUE, tuple(learnt.values()))
        return parameter, NdArray.of(storage).view(whole=True, epoch=b.epoch)
    strides = tuple(b.names.variable("stride", INT) for _ in shape)
    packed = result.base.storage.array.packed
    array = Array(b.names.fresh(TEMPORARY), result.type, order, False, packed)
    writeable = b.names.variable("writeable", PY_BOOL)
    symbols = (*learnt.values(), *strides, writeable)
    value = NdArray.of(Storage(array, shape, strides), ops.truth(writeable), whole=False)
    return Parameter(array, shape, strides, writeable, symbols), value

"""The primitives that every array operation is made of: allocate, tabulate, store, broadcast."""

from collections.abc import Callable, Iterable, Sequence

from docc.library.context import Context
from docc.library.conversions import convert_for_store, shape_item
from docc.library.values import NdArray, Shape, Storage, Value, shape_of
from docc.sdfg import ops
from docc.sdfg.expr import ONE, TRUE, ZERO, Expr, Load
from docc.sdfg.names import TEMPORARY
from docc.sdfg.nodes import Allocate, Assign, Axis, Elementwise
from docc.sdfg.types import INT, ScalarType

#: The element of an array, or of a value broadcast to one, at given indices.
Reader = Callable[[Sequence[Expr]], Expr]


def make_axes(b: Context, shape: Shape) -> tuple[Axis, ...]:
    return tuple(Axis(b.names.index(), extent) for extent in shape)


def indices_of(axes: Iterable[Axis]) -> list[Expr]:
    return [ZERO if axis.extent is ONE else axis.index for axis in axes]


def ones_first(shape: Shape, order: Iterable[int]) -> tuple[int, ...]:
    """An order of axes in which the fastest is one that moves."""
    return tuple(sorted(order, key=lambda axis: shape[axis] is not ONE))


def allocate(
    b: Context,
    shape: Shape,
    type: ScalarType,
    order: Iterable[int] | None = None,
    zeroed: bool = False,
) -> NdArray:
    """A new array, in C order unless another is given."""
    shape = tuple(map(b.simplify, shape))
    axes = ones_first(shape, range(len(shape)) if order is None else order)
    array = b.names.array(TEMPORARY, type.strong, axes)
    b.emit(Allocate(array, shape, zeroed))
    result = NdArray.of(Storage.dense(array, shape))
    result.epoch = b.epoch
    return result


def tabulate(
    b: Context, shape: Shape, element: Reader, order: Iterable[int] | None = None
) -> NdArray:
    """A new array with the given elements. `element` must emit nothing that uses its indices."""
    axes = make_axes(b, tuple(map(b.simplify, shape)))
    with b.inside(axes):
        value = b.simplify(element(indices_of(axes)))
    result = allocate(b, shape, value.type, order)
    _write(b, axes, result.at(indices_of(axes)), ops.cast(value, result.type), TRUE)
    return result


def fill(b: Context, target: NdArray, element: Reader, where: Reader | None = None) -> None:
    """Overwrite an array. All elements are computed before any is written."""
    check_writeable(b, target)
    axes = make_axes(b, tuple(map(b.simplify, target.shape)))
    indices = indices_of(axes)
    with b.inside(axes):
        value = b.simplify(ops.cast(element(indices), target.type))
    mask = TRUE if where is None else ops.truth(where(indices))
    _write(b, axes, target.at(indices), value, mask)


def _write(b: Context, axes: tuple[Axis, ...], target: Load, value: Expr, where: Expr) -> None:
    moving = tuple(axis for axis in axes if axis.extent is not ONE)
    if moving or where is not TRUE:
        b.emit(Elementwise(moving, target, value, where))
    else:
        b.emit(Assign(target, value))


def check_writeable(b: Context, target: NdArray) -> None:
    b.check(target.writeable, ValueError, "assignment destination is read-only")


def broadcast_shapes(
    b: Context, shapes: Sequence[Shape], error: type[Exception] = ValueError
) -> Shape:
    """The shape of an operation on operands of these shapes."""
    listed = [shape_item(shape) for shape in shapes]
    message = "operands could not be broadcast together with shapes" + " {}" * len(shapes)
    rank = max(map(len, shapes), default=0)
    result: list[Expr] = [ONE] * rank
    for shape in shapes:
        for axis, extent in enumerate(map(b.simplify, shape), rank - len(shape)):
            known = b.simplify(result[axis])
            if known is ONE or extent is ONE:
                result[axis] = extent if known is ONE else known
            elif not b.assume(ops.equal(known, extent)):
                stretched = [b.simplify(ops.equal(side, 1)) for side in (known, extent)]
                b.check(ops.any_of([ops.equal(known, extent), *stretched]), error, message, *listed)
                result[axis] = b.compact(ops.select(stretched[0], extent, known))
    return tuple(map(b.simplify, result))


def check_broadcasts_to(b: Context, source: Shape, target: Shape) -> None:
    """Axes of the source beyond the target's rank must have extent one."""
    padded = (ONE,) * (len(source) - len(target)) + target
    for extent, wanted in zip(reversed(source), reversed(padded), strict=False):
        if b.simplify(extent) is not ONE and not b.assume(ops.equal(extent, wanted)):
            b.check(
                ops.any_of([ops.equal(extent, wanted), ops.equal(extent, 1)]),
                ValueError,
                "could not broadcast input array from shape {} into shape {}",
                shape_item(source),
                shape_item(target),
            )


def stretch(b: Context, array: NdArray, shape: Shape) -> NdArray:
    """A view of an array in a shape that it is known to broadcast to."""
    steps = [array.no_step] * len(shape)
    for back in range(1, min(array.rank, len(shape)) + 1):
        extent, step = b.simplify(array.shape[-back]), array.steps[-back]
        if extent is not ONE:
            fixed = b.proves(ops.equal(extent, shape[-back]))
            moves = ONE if fixed else ops.cast(b.simplify(ops.not_equal(extent, 1)), INT)
            steps[-back] = tuple(distance * moves for distance in step)
    return array.view(shape=shape, steps=tuple(steps))


def reader(b: Context, value: Expr | NdArray, shape: Shape) -> Reader:
    """Reads a value as if it had a shape that it is known to broadcast to."""
    return stretch(b, value, shape).at if isinstance(value, NdArray) else lambda _: value


def result_order(b: Context, operands: Sequence[Value], shape: Shape) -> list[int]:
    """The memory order that NumPy gives a result: that of the operands, or C where they differ."""
    arrays = [stretch(b, value, shape) for value in operands if isinstance(value, NdArray)]
    orders = [array.moving_axes for array in arrays]
    fastest_first: list[int] = []
    for axis in reversed(range(len(shape))):
        place = len(fastest_first)
        for earlier in reversed(range(len(fastest_first))):
            other = fastest_first[earlier]
            votes = [o.index(axis) > o.index(other) for o in orders if axis in o and other in o]
            if votes and not all(votes):
                break
            if votes:
                place = earlier
        fastest_first.insert(place, axis)
    return fastest_first[::-1]


def map_elements(
    b: Context, operation: Callable[..., Expr], *operands: Expr | NdArray, keep_0d: bool = False
) -> Expr | NdArray:
    """Apply a scalar operation to broadcast operands. A result of rank zero is a NumPy scalar."""
    shape = broadcast_shapes(b, [shape_of(operand) for operand in operands])
    readers = [reader(b, operand, shape) for operand in operands]

    def element(indices: Sequence[Expr]) -> Expr:
        return operation(*(read(indices) for read in readers))

    if shape or keep_0d:
        return tabulate(b, shape, element, result_order(b, operands, shape))
    value = element([])
    return b.compact(ops.cast(value, value.type.strong))


def source_for(b: Context, value: Expr | NdArray, shape: Shape, type: ScalarType) -> Reader:
    """Reads the right side of an assignment to elements of this shape and type."""
    if isinstance(value, NdArray):
        check_broadcasts_to(b, value.shape, shape)
        return reader(b, value, shape)
    return reader(b, b.compact(convert_for_store(b, value, type)), shape)


def assign(b: Context, target: NdArray, value: Expr | NdArray) -> None:
    """`target[...] = value`."""
    check_writeable(b, target)
    is_same = isinstance(value, NdArray) and same_elements(value, target)
    if not is_same:  # `a[i:] += x` ends by assigning a view to itself
        fill(b, target, source_for(b, value, target.shape, target.type))


def same_elements(one: NdArray, other: NdArray) -> bool:
    return (one.first, one.steps, one.shape) == (other.first, other.steps, other.shape)


def copy(
    b: Context, array: NdArray, order: Iterable[int] | None = None, type: ScalarType | None = None
) -> NdArray:
    return tabulate(b, array.shape, lambda at: ops.cast(array.at(at), type or array.type), order)

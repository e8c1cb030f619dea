"""Basic, boolean and integer-array indexing, for reading and for writing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from docc.library import arrays
from docc.library.context import Context
from docc.library.conversions import as_int, convert_for_store
from docc.library.creation import as_array, operand
from docc.library.folding import fold
from docc.library.slicing import checked_index, resolve_slice
from docc.library.table import method, primitive
from docc.library.values import NdArray, Shape, Value, items_of, shape_of
from docc.sdfg import ops
from docc.sdfg.expr import ONE, TRUE, ZERO, Expr, Load, const
from docc.sdfg.nodes import Assign, Elementwise, Nonzero
from docc.sdfg.types import INT, INT64, MAX_EXTENT

_VALID = (
    "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) and integer or "
    "boolean arrays are valid indices"
)


@dataclass
class Selection:
    """What an index picks: a view, some of whose axes are still to be indexed by arrays."""

    view: NdArray
    #: By axis of the view: its index array, and whether that may hold negative values.
    gathers: dict[int, tuple[NdArray, bool]] = field(default_factory=dict)
    #: Where the axes of the index arrays stand in the result.
    place: int = 0
    index_shape: Shape = ()
    is_element: bool = False

    @property
    def shape(self) -> Shape:
        plain = [extent for axis, extent in enumerate(self.view.shape) if axis not in self.gathers]
        return (*plain[: self.place], *self.index_shape, *plain[self.place :])

    def at(self, indices: Sequence[Expr]) -> Load:
        end = self.place + len(self.index_shape)
        plain = iter([*indices[: self.place], *indices[end:]])
        positions = []
        for axis, extent in enumerate(self.view.shape):
            if axis not in self.gathers:
                positions.append(next(plain))
                continue
            array, wraps = self.gathers[axis]
            index = ops.cast(array.at(indices[self.place : end]), INT)
            positions.append(
                ops.select(ops.less(index, 0), index + extent, index) if wraps else index
            )
        return self.view.at(positions)


def coordinates(b: Context, mask: NdArray) -> list[NdArray]:
    """For each axis, the positions of an array's non-zero elements, in C order."""
    count = b.names.index("count")
    flags = fold(b, mask.shape, lambda at: ops.cast(ops.truth(mask.at(at)), INT), "add", ZERO)
    b.emit(Assign(count, flags))
    vectors = [arrays.allocate(b, (count,), INT64) for _ in mask.shape]
    axes = arrays.make_axes(b, mask.shape)
    condition = ops.truth(mask.at(arrays.indices_of(axes)))
    b.emit(Nonzero(axes, condition, tuple(vector.storage.array for vector in vectors), count))
    return vectors


@primitive(np.nonzero, method("nonzero"), samples=["np.nonzero(m > 0)", "k.nonzero()"])
def nonzero(b: Context, a: Value) -> tuple[NdArray, ...]:
    array = as_array(b, a)
    if not array.rank:
        b.fail(ValueError, "Calling nonzero on 0d arrays is not allowed.")
    return tuple(coordinates(b, array))


def _normalised(b: Context, key: Value) -> Value:
    """One part of an index as None, Ellipsis, a slice, an int or an array."""
    if key is None or key is Ellipsis or isinstance(key, slice):
        return key
    if isinstance(key, Expr) and key.type.is_integer:
        return as_int(b, key, IndexError)
    if isinstance(key, str) or (isinstance(key, Expr) and key.type.kind != "b"):
        b.fail(IndexError, _VALID)
    array = as_array(b, key, INT64 if items_of(key) is not None and not items_of(key) else None)
    if array.type.kind not in "biu":
        b.fail(IndexError, "arrays used as indices must be of integer (or boolean) type")
    return array


def _axes_taken(key: Value) -> int:
    if isinstance(key, NdArray) and key.type.kind == "b":
        return key.rank
    return 0 if key is None or key is Ellipsis else 1


class _Selector:
    """Works through the parts of an index, from left to right."""

    def __init__(self, b: Context, array: NdArray) -> None:
        self.b = b
        self.array = array
        self.first: list[Expr] = []
        self.shape: list[Expr] = []
        self.steps: list[Shape] = []
        self.gathers: dict[int, tuple[NdArray, bool]] = {}
        self.unchecked: list[tuple[NdArray, int]] = []

    @property
    def axis(self) -> int:
        return len(self.first)

    def keep(self, start: Expr = ZERO, step: Expr = ONE, length: Expr | None = None) -> None:
        self.shape.append(self.array.shape[self.axis] if length is None else length)
        self.steps.append(tuple(distance * step for distance in self.array.steps[self.axis]))
        self.first.append(start)

    def new_axis(self) -> None:
        self.shape.append(ONE)
        self.steps.append(self.array.no_step)

    def take(self, key: Value) -> None:
        b = self.b
        if key is None:
            self.new_axis()
        elif isinstance(key, slice):
            self.keep(*resolve_slice(b, key, self.array.shape[self.axis]))
        elif isinstance(key, Expr):
            self.first.append(
                checked_index(b, key, self.array.shape[self.axis], _bounds_message(self.axis))
            )
        elif key.type.kind == "b":
            self.take_mask(key)
        else:
            self.gathers[len(self.shape)] = key, _may_be_negative(key)
            self.unchecked.append((key, self.axis))
            self.keep()

    def take_mask(self, mask: NdArray) -> None:
        if not mask.rank:
            mask = mask.view(shape=(ONE,), steps=(mask.no_step,))
            self.gathers[len(self.shape)] = coordinates(self.b, mask)[0], False
            self.new_axis()
            return
        for axis, extent in enumerate(mask.shape, self.axis):
            check_mask_extent(self.b, axis, self.array.shape[axis], extent)
        for vector in coordinates(self.b, mask):
            self.gathers[len(self.shape)] = vector, False
            self.keep()

    def check_index_arrays(self, index_shape: Shape) -> None:
        b = self.b
        unused = ops.any_of(ops.equal(extent, 0) for extent in index_shape)
        for key, axis in self.unchecked:
            extent, message = self.array.shape[axis], _bounds_message(axis)

            def read(at: Sequence[Expr], key: NdArray = key) -> Expr:
                return ops.cast(key.at(at), INT)

            highest = fold(b, key.shape, read, "maximum", ops.number(-2 * MAX_EXTENT, INT))
            b.check(
                ops.any_of([ops.less(highest, extent), unused]),
                IndexError,
                message,
                highest,
                extent,
            )
            if _may_be_negative(key):
                lowest = fold(b, key.shape, read, "minimum", ZERO)
                b.check(
                    ops.any_of([ops.less_equal(-extent, lowest), unused]),
                    IndexError,
                    message,
                    lowest,
                    extent,
                )


def _may_be_negative(key: NdArray) -> bool:
    """NumPy reads uint64 indices as signed."""
    return key.type.kind == "i" or key.type.size == INT.size


def _bounds_message(axis: int) -> str:
    return f"index {{}} is out of bounds for axis {axis} with size {{}}"


def select(b: Context, array: NdArray, index: Value, written: Shape = ()) -> Selection:
    """A `written` shape that does not fit index arrays is reported before a bad index is."""
    keys = [_normalised(b, key) for key in (index if isinstance(index, tuple) else [index])]
    taken = sum(map(_axes_taken, keys))
    if sum(key is Ellipsis for key in keys) > 1:
        b.fail(IndexError, "an index can only have a single ellipsis ('...')")
    if taken > array.rank:
        b.fail(IndexError, f"too many indices: {taken} for an array of {array.rank} dimensions")
    is_element = len(keys) == array.rank and all(map(_is_integer, keys))
    if is_element:
        keys = [as_int(b, key) for key in keys]

    selector = _Selector(b, array)
    place = None
    for key in keys if any(key is Ellipsis for key in keys) else [*keys, Ellipsis]:
        if place is None and isinstance(key, NdArray | Expr):
            place = len(selector.shape)
        if key is Ellipsis:
            for _ in range(array.rank - taken):
                selector.keep()
        else:
            selector.take(key)
    origin = array.at(selector.first).args
    view = array.view(
        origin=origin, shape=tuple(selector.shape), steps=tuple(selector.steps), epoch=b.epoch
    )
    if not selector.gathers:
        return Selection(view, is_element=is_element)

    shape = arrays.broadcast_shapes(
        b, [key.shape for key, _ in selector.gathers.values()], IndexError
    )
    gathers = {
        axis: (arrays.stretch(b, key, shape), wraps)
        for axis, (key, wraps) in selector.gathers.items()
    }
    # Index arrays and integers that stand together keep their place; parted, they come first.
    advanced = [position for position, key in enumerate(keys) if isinstance(key, NdArray | Expr)]
    together = advanced[-1] - advanced[0] == len(advanced) - 1
    selection = Selection(view, gathers, (place or 0) if together else 0, shape)
    arrays.check_broadcasts_to(b, written, selection.shape)
    selector.check_index_arrays(shape)
    return selection


def _is_integer(key: Value) -> bool:
    return isinstance(key, Expr) or (
        isinstance(key, NdArray) and not key.rank and key.type.is_integer
    )


def read(b: Context, array: NdArray, index: Value) -> Expr | NdArray:
    """`array[index]`."""
    selection = select(b, array, index)
    if selection.is_element:
        return b.define(selection.view.first)
    if not selection.gathers:
        return selection.view
    return arrays.tabulate(b, selection.shape, selection.at, _gathered_order(b, selection))


def _gathered_order(b: Context, selection: Selection) -> list[int]:
    """NumPy lays out the axes of the index arrays slowest, and the others as they were."""
    view, place, rank = selection.view, selection.place, len(selection.index_shape)
    plain = [axis for axis in range(view.rank) if axis not in selection.gathers]
    moving = [plain.index(axis) for axis in view.moving_axes if axis in plain]
    others = moving + [axis for axis in range(len(plain)) if axis not in moving]
    keys = [] if moving else [key for key, _ in selection.gathers.values()]
    indexed = arrays.result_order(b, keys, selection.index_shape)
    return [place + axis for axis in indexed] + [axis + rank * (axis >= place) for axis in others]


def write(b: Context, array: NdArray, index: Value, value: Value) -> None:
    """`array[index] = value`."""
    arrays.check_writeable(b, array)
    if value is None and array.type.kind in "fcb":
        value = const(
            {"f": math.nan, "c": complex(math.nan, math.nan), "b": False}[array.type.kind]
        )
    source = as_array(b, value, array.type) if items_of(value) is not None else operand(b, value)
    if _is_plain_mask(array, index) and isinstance(source, Expr):
        _write_where(b, array, index, source)
        return
    if _is_plain_mask(array, index) and len(shape_of(source)) > 1:
        differs = ops.any_of(map(ops.not_equal, array.shape, shape_of(index)))
        b.check(
            differs, TypeError, "assigning through a mask takes a value of at most one dimension"
        )
    selection = select(b, array, index, shape_of(source))
    if selection.is_element and isinstance(source, NdArray) and source.rank:
        b.fail(ValueError, "setting an array element with a sequence.")
    if selection.gathers:
        if isinstance(source, Expr) and not source.type.weak:
            source = ops.cast(source, array.type)
        scatter(b, selection, arrays.source_for(b, source, selection.shape, array.type))
    else:
        arrays.assign(b, selection.view, source)


def scatter(b: Context, selection: Selection, source: arrays.Reader, combine: str = "") -> None:
    """Write to the selected elements in C order, so that the last of equal indices wins."""
    axes = arrays.make_axes(b, selection.shape)
    indices = arrays.indices_of(axes)
    value = ops.cast(source(indices), selection.view.type)
    b.emit(Elementwise(axes, selection.at(indices), value, TRUE, combine, ordered=True))


def _is_plain_mask(array: NdArray, index: Value) -> bool:
    return isinstance(index, NdArray) and index.type.kind == "b" and 0 < index.rank == array.rank


def _write_where(b: Context, array: NdArray, mask: NdArray, value: Expr) -> None:
    for axis, (wanted, extent) in enumerate(zip(array.shape, mask.shape, strict=True)):
        check_mask_extent(b, axis, wanted, extent)
    element = convert_for_store(b, value, array.type) if value.type.weak else value
    arrays.fill(b, array.view(shape=mask.shape), lambda _: element, mask.at)


def check_mask_extent(b: Context, axis: int, wanted: Expr, extent: Expr) -> None:
    """NumPy lets an empty axis of a mask stand for one of any length."""
    if b.assume(ops.equal(wanted, extent)):
        return
    message = (
        f"boolean index did not match indexed array along axis {axis}; "
        "size of axis is {} but size of corresponding boolean axis is {}"
    )
    fits = ops.any_of([ops.equal(wanted, extent), ops.equal(extent, 0)])
    b.check(fits, IndexError, message, wanted, extent)
    b.learn(ops.less_equal(extent, wanted))

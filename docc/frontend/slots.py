"""Where paths meet: variables and descriptors that can hold the value from any of them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from docc import literals
from docc.frontend.frames import UNBOUND, Closure, Variant
from docc.frontend.list_forms import ListForms
from docc.frontend.moves import Moves
from docc.library import growing
from docc.library.conversions import promote
from docc.library.iterables import DictView, Items
from docc.library.objects import Super
from docc.library.rows import Row
from docc.library.values import (
    UNSEEN,
    Container,
    DictValue,
    Generator,
    GrowingList,
    Instance,
    ListValue,
    Method,
    NdArray,
    RangeValue,
    Refused,
    Storage,
    Text,
    Value,
    describe,
    python_type,
)
from docc.sdfg import ops
from docc.sdfg.expr import ONE, TRUE, ZERO, Const, Expr, Load, Var, const, terms_of
from docc.sdfg.nodes import Binding, Check, Free
from docc.sdfg.ranges import Range, hull, within
from docc.sdfg.types import HANDLE, INT, INT64, MAX_EXTENT, Array, ScalarType

#: The bound of an int that starts small and moves by small steps: it cannot get that far.
_COUNTER = 2**61
_COUNTER_START = (-(2**57), 2**57)
_COUNTER_STEP = 1024
_MAX_ALTERNATIVES = 6


class Slot(ABC):
    #: What the joined name holds from the join on.
    value: Value

    @abstractmethod
    def accepts(self, value: Value) -> bool: ...

    def fill(self, value: Value, moves: Moves) -> None:  # noqa: B027
        """Add the assignments that put a value in."""

    def clear(self, moves: Moves) -> None:  # noqa: B027
        """Give its variables harmless values, on an edge where another alternative holds."""


class Fixed(Slot):
    """The same value on every path."""

    def __init__(self, b: ListForms, value: Value) -> None:
        self.b, self.value = b, value

    def accepts(self, value: Value) -> bool:
        return type(self.value) is Refused or _same(self.b, self.value, value)


class ScalarSlot(Slot):
    value: Var

    def __init__(self, variable: Var) -> None:
        self.value = variable

    def accepts(self, value: Value) -> bool:
        if not isinstance(value, Expr) or _kind(value) != _kind(self.value):
            return False
        if joined_type([self.value, value]) is not self.value.type:
            return False
        low, high = self.value.range
        if high == _COUNTER:
            return _counts(value) and (low < 0 or value.range[0] >= 0)
        return (low, high) == self.value.type.limits or within(value.range, (low, high))

    def fill(self, value: Value, moves: Moves) -> None:
        type = self.value.type
        if value.type is INT and type.is_integer and type.limits != INT.limits:
            low, high = (int(limit) for limit in type.limits)
            fits = ops.all_of(
                [ops.less_equal(low, value), ops.less_equal(value, min(high, 2**63 - 1))]
            )
            if fits is not TRUE and not (isinstance(value, Const) and value.value <= high):
                message = (
                    f"Python integer {{}} out of bounds for {type}, this variable's other type"
                )
                moves.checks.append(
                    Check(fits, literals.qualified_name(OverflowError), message, (value,))
                )
        moves.scalars.append((self.value, ops.cast(value, type)))

    def clear(self, moves: Moves) -> None:
        moves.scalars.append((self.value, neutral_value(self.value)))


def neutral_value(variable: Var) -> Const:
    low, high = variable.range
    if variable.type is HANDLE:
        return Const(0, HANDLE)
    return ops.number(min(max(0, low), high), variable.type)


class ArraySlot(Slot):
    """A run-time descriptor. What is the same on all paths stays known."""

    value: NdArray

    def __init__(self, maker: SlotMaker, arrays: Sequence[NdArray]) -> None:
        b = self.b = maker.b
        flags = [array.writeable for array in arrays]
        if _take_turns(maker, arrays):
            for other in arrays[1:]:
                b.assume(ops.all_of(map(ops.equal, arrays[0].shape, other.shape)))
            flags = [TRUE if b.assume(flag) else flag for flag in flags]
        self.shape = [
            maker.size(extents) for extents in zip(*(a.shape for a in arrays), strict=True)
        ]
        shape = tuple(slot.value for slot in self.shape)
        moving = max((array.moving_axes for array in arrays), key=len)
        axes = range(len(shape))
        order = [axis for axis in axes if axis not in moving] + moving
        if any(axis not in moving and shape[axis] is not ONE for axis in axes):
            order = sorted(axes, key=lambda axis: shape[axis] is not ONE)
        self.packed = any(array.storage.array.packed for array in arrays)
        self.order = tuple(order)
        self.dense = all(map(self._is_dense, arrays))
        self.strides: list[Slot] = []
        strides = ops.dense_strides(shape, order)
        if not self.dense:
            by_axis = zip(*map(self._strides_of, arrays), strict=True)
            self.strides = [maker.size(choices, "stride", None) for choices in by_axis]
            strides = tuple(slot.value for slot in self.strides)
        self.writeable = maker.slot(flags, "writeable")
        unit_stride = not self.packed and (not order or strides[order[-1]] is ONE)
        array = Array(
            b.names.fresh(maker.hint), arrays[0].type, self.order, unit_stride, self.packed
        )
        whole = any(array.whole for array in arrays)
        self.value = NdArray.of(Storage(array, shape, strides), self.writeable.value, whole)
        if maker.repeats or any(array.epoch is not UNSEEN for array in arrays):
            self.value.epoch = None

    def _strides_of(self, array: NdArray) -> tuple[Expr, ...]:
        scale = array.type.size if self.packed and not array.storage.array.packed else 1
        return tuple(self.b.precondition.canonical(stride * scale) for stride in array.strides)

    def _is_dense(self, array: NdArray) -> bool:
        wanted = ops.dense_strides(array.shape, self.order)
        return (
            not self.packed
            and not array.storage.array.packed
            and all(
                extent is ONE or _same(self.b, stride, dense)
                for extent, stride, dense in zip(array.shape, array.strides, wanted, strict=True)
            )
        )

    def _parts(self, array: NdArray) -> Iterator[tuple[Slot, Expr]]:
        yield from zip(self.shape, array.shape, strict=True)
        yield from zip(self.strides, self._strides_of(array), strict=False)
        yield self.writeable, array.writeable

    def accepts(self, value: Value) -> bool:
        return (
            _kind(value) == _kind(self.value)
            and (self.packed or not value.storage.array.packed)
            and (self._is_dense(value) or not self.dense)
            and all(
                isinstance(slot, SizeSlot) or slot.accepts(part)
                for slot, part in self._parts(value)
            )
        )

    def fill(self, value: Value, moves: Moves) -> None:
        value.epoch = None  # The descriptor is a copy, which would not see a new `.shape`.
        if value is self.value:
            return
        strides = (
            ops.dense_strides(value.shape, self.order) if self.dense else self._strides_of(value)
        )
        moves.bindings.append(Binding(self.value.storage.array, value.first, strides))
        for slot, part in self._parts(value):
            slot.fill(part, moves)

    def clear(self, moves: Moves) -> None:
        moves.cleared.append(Free(self.value.storage.array))
        for slot in (*self.shape, *self.strides, self.writeable):
            slot.clear(moves)


def _take_turns(maker: SlotMaker, arrays: Sequence[NdArray]) -> bool:
    """Whether a loop swaps these buffers, which then all but surely have one shape."""
    return (
        maker.repeats
        and len({array.storage.array for array in arrays}) > 1
        and all(array.whole and maker.in_scope(array) for array in arrays)
    )


class SizeSlot(ScalarSlot):
    """An extent or a stride, whose range is known from what it is."""


class GroupSlot(Slot):
    """A tuple, list, dict, record, range or slice, joined item by item."""

    def __init__(self, maker: SlotMaker, values: Sequence[Value]) -> None:
        columns = zip(*(_members(value) or () for value in values), strict=True)
        self.slots = [maker.slot(column) for column in columns]
        model, members = values[0], [slot.value for slot in self.slots]
        origins = [getattr(value, "origins", None) or frozenset() for value in values]
        known = frozenset().union(*origins) if all(origins) else frozenset()
        if isinstance(model, ListValue):
            self.value = ListValue(members, origins=known)
        elif isinstance(model, Instance):
            attributes = dict(zip(model.attributes, members, strict=True))
            self.value = Instance(model.python_type, attributes, is_local=True, origins=known)
        elif isinstance(model, dict):
            self.value = DictValue(zip(model, members, strict=True), known)
        else:
            self.value = tuple(members) if type(model) is tuple else type(model)(*members)

    def accepts(self, value: Value) -> bool:
        return _kind(value) == _kind(self.value) and all(
            slot.accepts(member)
            for slot, member in zip(self.slots, _members(value) or (), strict=True)
        )

    def fill(self, value: Value, moves: Moves) -> None:
        if isinstance(value, Container):
            value.epoch = None
        for slot, member in zip(self.slots, _members(value) or (), strict=True):
            slot.fill(member, moves)

    def clear(self, moves: Moves) -> None:
        for slot in self.slots:
            slot.clear(moves)


class ListSlot(Slot):
    """Takes over the buffers of a growing list, which must not be used after that."""

    value: GrowingList

    def __init__(self, maker: SlotMaker, lists: Sequence[GrowingList]) -> None:
        maker.b.widen(lists, lists[0].item_type)
        origins = frozenset().union(*(one.origins for one in lists))
        self.value = growing.declare(maker.b.names, maker.hint, lists[0].item_type, origins)

    def accepts(self, value: Value) -> bool:
        return (
            type(value) is type(self.value)
            and value.item_type == self.value.item_type
            and value.origins <= self.value.origins
        )

    def fill(self, value: Value, moves: Moves) -> None:
        moves.lists.append(value)
        if value is not self.value:
            for new, old in zip(growing.layers(self.value), growing.layers(value), strict=True):
                for ours, theirs in zip(new.columns, old.columns, strict=True):
                    moves.bindings.append(Binding(ours, Load(theirs, [ZERO]), (ONE,)))
                moves.scalars += [(new.length, old.length), (new.capacity, old.capacity)]

    def clear(self, moves: Moves) -> None:
        for layer in growing.layers(self.value):
            moves.cleared += map(Free, layer.columns)
            moves.scalars += [(layer.length, ZERO), (layer.capacity, ZERO)]


class RowSlot(ListSlot):
    value: Row

    def __init__(self, maker: SlotMaker, lists: Sequence[Row]) -> None:
        maker.b.widen(lists, lists[0].item_type)
        maker.b.decide(
            "shared", (o for one in lists if one.private_depth is not None for o in one.origins)
        )
        self.number = ScalarSlot(maker.b.names.index(maker.hint))
        origins = frozenset().union(*(one.origins for one in lists))
        self.value = Row.of(lists[0].arena, self.number.value, origins)

    def fill(self, value: Value, moves: Moves) -> None:
        self.number.fill(value.number, moves)

    def clear(self, moves: Moves) -> None:
        self.number.clear(moves)


class VariantSlot(Slot):
    value: Variant

    def __init__(self, tag: Var, slots: Sequence[Slot]) -> None:
        self.slots = slots
        self.value = Variant(tag, dict(enumerate(slot.value for slot in slots)))

    def _place(self, value: Value) -> int | None:
        return next((place for place, slot in enumerate(self.slots) if slot.accepts(value)), None)

    def accepts(self, value: Value) -> bool:
        return all(self._place(alternative) is not None for alternative in alternatives(value))

    def fill(self, value: Value, moves: Moves) -> None:
        cases = value.alternatives if isinstance(value, Variant) else {0: value}
        places = {old: self._place(alternative) or 0 for old, alternative in cases.items()}
        tag: Expr | None = None
        for old, place in places.items():
            self.slots[place].fill(cases[old], moves)
            tag = (
                const(place)
                if tag is None
                else ops.select(ops.equal(value.tag, old), const(place), tag)
            )
        assert tag is not None
        unchanged = isinstance(value, Variant) and all(old == new for old, new in places.items())
        moves.scalars.append((self.value.tag, value.tag if unchanged else tag))
        for place, slot in enumerate(self.slots):
            if place not in places.values():
                slot.clear(moves)

    def clear(self, moves: Moves) -> None:
        moves.scalars.append((self.value.tag, const(0)))
        for slot in self.slots:
            slot.clear(moves)


@dataclass(frozen=True)
class SlotMaker:
    b: ListForms
    #: Names given out from here on are out of scope at the join.
    mark: int
    hint: str
    #: Whether the join is the head of a loop, so that ranges must allow for further iterations.
    repeats: bool = False

    def slot(self, values: Sequence[Value], hint: str | None = None) -> Slot:
        first = values[0]
        if all(_same(self.b, first, value) for value in values) and self.in_scope(first):
            return Fixed(self.b, first)
        groups: dict[object, list[Value]] = {}
        for value in values:
            for alternative in alternatives(value):
                groups.setdefault(_kind(alternative), []).append(alternative)
        lists = [v for group in groups.values() for v in group if isinstance(v, ListValue)]
        lengths = {len(one.items) for one in lists}
        if (
            lists
            and (GrowingList in groups or (self.repeats and len(lengths) > 1))
            and all(one.origins and all(map(growing.can_hold, one.items)) for one in lists)
        ):
            self.b.let_grow(lists)
        if len(groups) > 1:
            slots = [self.slot(group) for group in groups.values()]
            refused = next((slot for slot in slots if type(slot.value) is Refused), None)
            if len(groups) > _MAX_ALTERNATIVES:
                refused = Fixed(self.b, Refused(f"{self.hint!r} takes too many different types"))
            tag = self.b.names.variable(f"{self.hint}_kind", INT, (0, len(groups) - 1))
            return refused or VariantSlot(tag, slots)
        [values] = groups.values()
        first = values[0]
        if isinstance(first, Expr):
            return self.scalar(values, hint)
        if isinstance(first, NdArray):
            return ArraySlot(self, values)
        if any(isinstance(value, Row) for value in values):
            self.b.make_rows(values)
            return RowSlot(self, values)
        if isinstance(first, GrowingList):
            return ListSlot(self, values)
        if _members(first) is not None:
            return GroupSlot(self, values)
        if self.in_scope(first):
            return Fixed(self.b, first)
        reason = f"{describe(first)} that is made in a branch or a loop cannot be used after it"
        return Fixed(self.b, Refused(reason))

    def scalar(self, values: Sequence[Expr], hint: str | None = None) -> Slot:
        type = joined_type(values)
        self.b.promotions += any(value.type.dtype != type.dtype for value in values)
        bounds: Range | None = None
        if type is INT:
            bounds = hull([value.range for value in values])
            if all(map(_counts, values)) and (self.repeats or not within(bounds, _COUNTER_START)):
                bounds = 0 if bounds[0] >= 0 else -_COUNTER, _COUNTER
            elif self.repeats or bounds[1] == _COUNTER:
                bounds = None
        return ScalarSlot(self.b.names.variable(hint or self.hint, type, bounds))

    def size(
        self, values: Sequence[Expr], hint: str = "size", bounds: Range | None = (0, MAX_EXTENT)
    ) -> Slot:
        first = self.b.precondition.canonical(values[0])
        if self.in_scope(first) and all(_same(self.b, first, value) for value in values):
            return Fixed(self.b, first)
        return SizeSlot(self.b.names.variable(f"{self.hint}_{hint}", INT, bounds))

    def in_scope(self, value: Value) -> bool:
        serials = self.b.names.serials
        if isinstance(value, Expr):
            return all(serials[variable.name] < self.mark for variable in value.variables)
        if isinstance(value, NdArray):
            parts = (value.shape, value.origin, value.steps, value.writeable)
            return serials[value.storage.array.name] < self.mark and self.in_scope(parts)
        if isinstance(value, Variant):
            return self.in_scope((value.tag, *value.alternatives.values()))
        if isinstance(value, Closure | Generator):
            return value.serial < self.mark
        if isinstance(value, GrowingList):
            return self.in_scope(value.number if isinstance(value, Row) else value.length)
        if isinstance(value, Container) and value.serial is not None:
            return value.serial < self.mark or not self.repeats
        if isinstance(value, Text | DictView):
            return self.in_scope(value.args if isinstance(value, Text) else value.source)
        if isinstance(value, Method | Super):
            return self.in_scope(value.receiver)
        members = list(value.values()) if isinstance(value, dict) else _members(value)
        return not isinstance(value, Items) and all(map(self.in_scope, members or ()))


def alternatives(value: Value) -> list[Value]:
    return list(value.alternatives.values()) if isinstance(value, Variant) else [value]


def joined_type(values: Sequence[Expr]) -> ScalarType:
    """The promoted type; wider where a constant would not fit that."""
    if values[0].type is HANDLE:
        return HANDLE
    type = promote(*(value.type for value in values))
    constants = [value for value in values if isinstance(value, Const) and value.type is INT]
    too_small = type.is_integer and not all(within(c.range, type.limits) for c in constants)
    return INT64 if too_small and not type.weak else type


def _counts(value: Expr) -> bool:
    if within(value.range, _COUNTER_START):
        return True
    if value.type is not INT:
        return False
    terms, _ = terms_of(value)
    counters = [atom for atom in terms if isinstance(atom, Var) and atom.range[1] == _COUNTER]
    return len(counters) == 1 and within(
        (value - counters[0]).range, (-_COUNTER_STEP, _COUNTER_STEP)
    )


def _members(value: Value) -> Sequence[Value] | None:
    if isinstance(value, Container) and value.serial is not None:
        return None  # It stays itself.
    if isinstance(value, RangeValue | slice):
        return value.start, value.stop, value.step
    if isinstance(value, ListValue):
        return value.items
    if isinstance(value, Instance) and value.is_local:
        return list(value.attributes.values())
    if isinstance(value, DictValue):
        return list(value.values())
    return value if isinstance(value, tuple) else None


def _kind(value: Value) -> object:
    """Values of one kind can share a slot."""
    if isinstance(value, Expr):
        return "handle" if value.type is HANDLE else "number"
    if isinstance(value, NdArray):
        return value.type, value.rank
    if (members := _members(value)) is not None:
        keyed = value.attributes if isinstance(value, Instance) else value
        return python_type(value), tuple(keyed) if isinstance(keyed, dict) else len(members)
    if isinstance(value, GrowingList):
        return GrowingList
    return (type(value), value) if isinstance(value, str) or value is UNBOUND else id(value)


def _same(b: ListForms, one: Value, other: Value) -> bool:
    if isinstance(one, Expr) and isinstance(other, Expr):
        return b.precondition.canonical(one) is b.precondition.canonical(other)
    if type(one) is type(other) and isinstance(one, tuple):
        return len(one) == len(other) and all(
            _same(b, *pair) for pair in zip(one, other, strict=True)
        )
    return one is other or (isinstance(one, str) and _kind(one) == _kind(other))

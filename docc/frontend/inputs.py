"""The values of a signature: parameters of the SDFG, and constants."""

import random
from types import BuiltinMethodType, MethodType

from docc.frontend.outside import Appendable, Given, Outside
from docc.library import table
from docc.library.values import (
    DictValue,
    Instance,
    ListValue,
    Method,
    NdArray,
    RangeValue,
    Refused,
    Storage,
    Value,
    holding,
    lift,
)
from docc.runtime.long_lists import AllItems
from docc.runtime.methods import BoundProgram
from docc.runtime.specs import (
    ArraySpec,
    ConstantSpec,
    GroupSpec,
    RefusedSpec,
    RepeatSpec,
    ScalarSpec,
    Spec,
)
from docc.sdfg import ops
from docc.sdfg.expr import ONE, ZERO, Expr, Var, const
from docc.sdfg.nodes import Parameter
from docc.sdfg.types import HANDLE, INT, INT_MAX, INT_MIN, MAX_EXTENT, PY_BOOL, TYPES, Array


class Inputs:
    """Makes parameters in the order in which it is given specs."""

    def __init__(self, b: Outside) -> None:
        self.b = b
        self.parameters: list[Var | Parameter] = []
        #: The containers that are passed by address.
        self._addressed: list[Value] = []

    def value(self, spec: Spec) -> Value:
        match spec:
            case ConstantSpec():
                return lift(spec.value)
            case RefusedSpec():
                reason = f"{spec.label!r} {spec.reason}"
                return (
                    Appendable(reason, spec.label) if spec.python_type is list else Refused(reason)
                )
            case RepeatSpec():
                return self._addressed[spec.number]
            case ArraySpec():
                return self._array(spec)
            case GroupSpec():
                return self._container(spec)
            case ScalarSpec():
                bounds = {None: None, True: (INT_MIN, -1), False: (0, INT_MAX)}[spec.negative]
                variable = self.b.names.variable(_identifier(spec), TYPES[spec.type], bounds)
                self.b.labels[variable] = spec.label
            case _:
                variable = self.b.names.variable(_identifier(spec), HANDLE)
        self.parameters.append(variable)
        return holding(random.Random, variable) if spec.python_type is random.Random else variable

    def _container(self, spec: GroupSpec) -> Value:
        handle, number = None, len(self._addressed)
        if spec.is_by_address:
            handle = self.value(spec.members[0])
            spec = spec._replace(keys=spec.keys[1:], members=spec.members[1:])
            self._addressed.append(Refused(f"{spec.label!r} is reached from within itself"))
        members = [self.value(member) for member in spec.members]
        made: Value
        if spec.keys and isinstance(key := spec.keys[0], AllItems):
            made = self.b.read_only_list(spec.label, members[0], key.kind)
            self.b.given[id(made)] = Given(made, spec.label, handle)
        else:
            made = _group(spec, members)
        if spec.is_opaque:
            reason = f"{spec.label!r} is appended to, so its items and its length cannot be used"
            made = Appendable(reason, spec.label, handle)
        elif isinstance(made, ListValue | dict | Instance):
            if handle is not None:
                if isinstance(made, dict):
                    made = DictValue(made)
                    made.is_outside = True
                self.b.followed.add(made, self.b.names.serials[handle.name])
            self.b.given[id(made)] = Given(made, spec.label, handle)
        if handle is not None:
            self._addressed[number] = made
        return made

    def _array(self, spec: ArraySpec) -> NdArray:
        names = self.b.names
        name = names.fresh(_identifier(spec))
        unit_stride = spec.layout in ("dense", "rows")
        array = Array(name, TYPES[spec.dtype], spec.order, unit_stride, spec.layout == "packed")

        def extent(axis: int) -> Expr:
            if spec.shape or spec.ones[axis]:
                return const(spec.shape[axis]) if spec.shape else ONE
            size = names.index(f"{name}_size{axis}")
            self.b.learn(ops.not_equal(size, 1))
            return size

        shape = tuple(map(extent, range(array.rank)))

        def stride(axis: int) -> Expr:
            if spec.ones[axis] or axis == array.unit_axis:
                return ZERO if spec.ones[axis] else ONE
            return names.variable(f"{name}_stride{axis}", INT, (-MAX_EXTENT, MAX_EXTENT))

        dense = spec.layout == "dense"
        strides = (
            ops.dense_strides(shape, spec.order) if dense else tuple(map(stride, range(array.rank)))
        )
        writeable = names.variable(f"{name}_writeable", PY_BOOL)
        described = (*shape, *(() if dense else strides), writeable)
        symbols = tuple(part for part in described if isinstance(part, Var))
        self.parameters.append(Parameter(array, shape, strides, writeable, symbols))
        value = NdArray.of(Storage(array, shape, strides), writeable)
        value.epoch = self.b.epoch
        self.b.arguments.append(value)
        return value


def _identifier(spec: Spec) -> str:
    words = "".join(c if f"_{c}".isidentifier() else " " for c in spec.label).split()
    return "_".join(words) or "argument"


def _group(spec: GroupSpec, members: list[Value]) -> Value:
    kind = spec.python_type
    if kind is tuple:
        return tuple(members)
    if issubclass(kind, tuple):
        return tuple.__new__(kind, members)
    if kind is list:
        return ListValue(members)
    if kind is dict:
        return dict(zip(spec.keys, members, strict=True))
    if kind is BuiltinMethodType:
        return Method(table.method(members[0], random.Random), members[1])
    makers = {slice: slice, range: RangeValue, MethodType: Method, BoundProgram: Method}
    if kind in makers:
        return makers[kind](*members)
    return Instance(kind, dict(zip(spec.keys, members, strict=True)), lacks=spec.inherited)

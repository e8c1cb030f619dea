"""A signature as the words that the bridge matches arguments against; see `native/match.h`."""

import struct
from collections.abc import Iterator, Sequence
from types import BuiltinFunctionType, CellType
from typing import Any

import numpy as np

from docc.runtime import foreign
from docc.runtime.long_lists import AllItems
from docc.runtime.signature import Signature
from docc.runtime.specs import (
    DTYPE_NAMES,
    DTYPES,
    LAYOUTS,
    ArraySpec,
    ConstantSpec,
    GroupSpec,
    HandleSpec,
    RepeatSpec,
    ScalarSpec,
    Spec,
)

_ARRAY, _SCALAR, _SAME_OBJECT, _EQUAL_OBJECT, _ANY_OF_TYPE, _ITEMS, _ATTRIBUTES, _ENTRIES = range(8)
_FOREIGN_ARRAY, _SHAPED_ARRAY, _BY_ADDRESS, _MET_BEFORE = range(8, 12)
_NAMESPACE, _CELL, _OBJECT, _NOT_IN_NAMESPACE, _DEFINITION = range(5)
_ANY, _NOT_NEGATIVE, _NEGATIVE, _FIXED = range(4)
_NUMPY, _PYTHON, _HANDLE = 1, 2, 3
_PYTHON_DTYPES = {bool: "bool", int: "int64", float: "float64", complex: "complex128"}
_HEAD = struct.Struct("4q")


def encode(signature: Signature, overload: object) -> bytearray:
    """The plan holds addresses, so the signature and the overload must outlive it."""
    specs = list(signature.specs())
    captures = signature.captures
    lookups = len(captures) + sum(len(s.keys) for s in specs if isinstance(s, GroupSpec))
    lookups += sum(map(_is_foreign, specs))
    values, addresses = 0, []
    for spec in specs:
        if isinstance(spec, GroupSpec) and spec.is_by_address:
            addresses.append(values)
        values += isinstance(spec, ArraySpec | ScalarSpec | HandleSpec)
    words = [0] * 4 + [
        len(signature.arguments),
        len(captures) + len(signature.undefined) + len(signature.definitions),
        values,
        lookups,
        id(overload),
    ]
    for spec in signature.arguments:
        words += _pattern(spec, addresses)
    for holder, name, spec in captures:
        kind = (
            _NAMESPACE
            if isinstance(holder, dict)
            else _CELL
            if isinstance(holder, CellType)
            else _OBJECT
        )
        words += [kind, id(holder), id(name), *_pattern(spec, addresses)]
    for namespace, name in signature.undefined:
        words += [_NOT_IN_NAMESPACE, id(namespace), id(name)]
    for definition in signature.definitions:
        words += [_DEFINITION, *(0 if part is None else id(part) for part in definition)]
    return bytearray(struct.pack(f"{len(words)}q", *words))


def add_version(plan: bytearray, entry: int, result_capacity: int, bounded_work: bool) -> None:
    """Enter the fast version's library, or after that the checked one's."""
    fast, _, capacity, bounded = _HEAD.unpack_from(plan)
    if fast:
        _HEAD.pack_into(
            plan, 0, fast, entry, max(capacity, result_capacity), bounded and bounded_work
        )
    else:
        _HEAD.pack_into(plan, 0, entry, 0, result_capacity, bounded_work)


def _scalar(kind: type, restriction: int, fixed: bytes = b"") -> list[int]:
    name = _PYTHON_DTYPES.get(kind) or DTYPES[np.dtype(kind)]
    family = _PYTHON if kind in _PYTHON_DTYPES else _NUMPY
    return [
        _SCALAR,
        id(kind),
        family,
        DTYPE_NAMES.index(name),
        restriction,
        *struct.unpack("2q", fixed.ljust(16, b"\0")),
    ]


def _constant(value: Any) -> list[int]:
    if type(value) in (float, complex) or isinstance(value, np.number):  # by bits: -0.0, NaN
        return _scalar(type(value), _FIXED, np.asarray(value).tobytes())
    by_value = isinstance(value, str | int | set | np.dtype | BuiltinFunctionType)
    return [_EQUAL_OBJECT if by_value else _SAME_OBJECT, id(value)]


def _is_foreign(spec: Spec) -> bool:
    return isinstance(spec, ArraySpec) and not issubclass(spec.python_type, np.ndarray)


def _pattern(spec: Spec, addresses: Sequence[int] = ()) -> Iterator[int]:
    """`addresses` are the places, among the values, of the containers that are passed as such."""
    match spec:
        case ArraySpec() if _is_foreign(spec):
            yield from (_FOREIGN_ARRAY, id(spec.python_type), id(foreign.view))
            yield from _pattern(spec._replace(python_type=np.ndarray))
        case ArraySpec(shape=tuple(shape)):
            yield from (_SHAPED_ARRAY, id(spec.python_type), len(shape), *shape)
            yield from _pattern(spec._replace(shape=None))
        case ArraySpec():
            ones = sum(one << axis for axis, one in enumerate(spec.ones))
            yield from (_ARRAY, id(spec.python_type), DTYPE_NAMES.index(spec.dtype), len(spec.ones))
            yield from (ones, LAYOUTS.index(spec.layout), *spec.order)
        case ScalarSpec():
            yield from _scalar(
                spec.python_type, {None: _ANY, False: _NOT_NEGATIVE, True: _NEGATIVE}[spec.negative]
            )
        case HandleSpec():
            yield from (_SCALAR, id(spec.python_type), _HANDLE, 0, _ANY, 0, 0)
        case ConstantSpec():
            yield from _constant(spec.value)
        case RepeatSpec():
            yield from (_MET_BEFORE, id(spec.python_type), addresses[spec.number])
        case GroupSpec() if spec.is_by_address:
            yield from (_BY_ADDRESS, id(spec.python_type))
            yield from _pattern(
                spec._replace(keys=spec.keys[1:], members=spec.members[1:]), addresses
            )
        case GroupSpec(keys=(AllItems() as convert,)):
            yield from (_FOREIGN_ARRAY, id(list), id(convert), *_pattern(spec.members[0]))
        case GroupSpec() if not spec.is_opaque:
            kind = spec.python_type
            other = _ENTRIES if kind is dict else _ATTRIBUTES
            yield from (
                _ITEMS if issubclass(kind, tuple | list) else other,
                id(kind),
                len(spec.keys),
            )
            for key, member in zip(spec.keys, spec.members, strict=True):
                yield from (id(key), *_pattern(member, addresses))
            yield from (len(spec.inherited), *map(id, spec.inherited))
        case _:
            yield from (_ANY_OF_TYPE, id(spec.python_type))

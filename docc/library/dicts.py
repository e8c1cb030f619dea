"""Dicts whose keys are known at compile time. One that is given another key starts the parse
again, as a table of `docc.library.hashing`."""

import operator
from functools import partial

from docc.errors import CompileError
from docc.library import hashing, iterables
from docc.library.context import Context
from docc.library.conversions import literal
from docc.library.table import composite, method, primitive
from docc.library.values import DictValue, HashedDict, Value, lift
from docc.sdfg.expr import const

_COMPUTED = object()


def _key(b: Context, key: Value) -> Value:
    """The Python object, or `_COMPUTED` for ints that only run time knows."""
    try:
        found = b.constant(key, "a key other than an int or a tuple of ints")
    except CompileError:
        if hashing.is_key(key):
            return _COMPUTED
        raise
    if isinstance(found, list | dict):
        b.fail(TypeError, "unhashable type")
    return found


def _put_all(target: Value, source: Value) -> None:
    for key, value in source.items() if isinstance(source, dict) else source:
        target[key] = value


@primitive(method("update", dict), samples=["((d := {'a': s}).update({2: n}, a=x), d)"])
def update(b: Context, target: Value, source: Value = (), /, **keywords: Value) -> None:
    if isinstance(source, dict) and isinstance(target, dict):
        for key, value in list(source.items()):
            write(b, target, lift(key), value)
    else:
        b.call(_put_all, target, source)
    for key, value in keywords.items():
        b.call(operator.setitem, target, key, value)


@primitive(
    dict,
    method("copy", dict),
    samples=["dict(a=s, b=n)['b']", "dict([(1, s)])[1]", "dict(zip(k, x))"],
)
def dict_function(b: Context, source: Value = (), /, **keywords: Value) -> Value:
    made: Value
    if b.is_decided("hashed"):
        made = hashing.new(b, HashedDict)
    else:
        b.note_made(made := DictValue())
    update(b, made, source, **keywords)
    return made


def write(b: Context, target: Value, key: Value, value: Value) -> None:
    name = _key(b, key)
    if name in target and target[name] is value:  # `table[key] += 1` on an array
        return
    if name is _COMPUTED or not b.assign_outside(target, name, value):
        _change(b, target, key, alters_keys=name not in target)
    target[name] = value


def _change(b: Context, target: Value, key: Value, alters_keys: bool) -> None:
    """Return if the change can be made at compile time."""
    if isinstance(target, DictValue) and not target.is_outside:
        on_some_paths = alters_keys and target.epoch is not b.epoch
        if hashing.is_key(key) and (on_some_paths or _key(b, key) is _COMPUTED):
            b.decide("hashed", target.origins)
        elif b.may_assign_in(target):
            return
    raise CompileError(
        "this dict cannot be changed in this way: "
        "it comes from outside the function, or from an earlier iteration",
        "Change a copy, made with dict(...), or write into its arrays: `d[key][...] = value`.",
    )


def _search(source: Value, wanted: Value, default: Value) -> Value:
    for key, value in source.items():
        if key == wanted:
            return value
    if default:
        return default[0]
    raise KeyError(wanted)


def read(b: Context, source: Value, key: Value, *default: Value) -> Value:
    name = _key(b, key)
    if name is _COMPUTED:
        return b.call(_search, source, key, default)
    if name not in source and not default:
        b.fail(KeyError, literal(str(name)))
    return source.get(name, *default)


def contains(b: Context, source: Value, key: Value) -> Value:
    name = _key(b, key)
    if name is _COMPUTED:
        return b.call(operator.contains, lift(tuple(source)), key)
    return const(name in source)


@primitive(method("get", dict), samples=["{'a': s}.get('b', n)", "{3: s, 4: 0.5}.get(k[0])"])
def get(b: Context, source: Value, key: Value, default: Value = None, /) -> Value:
    return read(b, source, key, default)


@primitive(method("pop", dict), samples=["((d := {'a': s, 'b': n}).pop('a'), d.pop('c', 0), d)"])
def pop(b: Context, target: Value, key: Value, /, *default: Value) -> Value:
    value = read(b, target, key, *default)
    name = _key(b, key)
    if name is _COMPUTED or name in target:
        _change(b, target, key, alters_keys=True)
        del target[name]
    return value


@composite(
    *(method("setdefault", kind) for kind in (dict, HashedDict)),
    samples=["((d := {'a': s}).setdefault('b', n), d)"],
)
def setdefault(target: Value, key: Value, default: Value = None, /) -> Value:
    if key not in target:
        target[key] = default
    return target[key]


def _view(name: str, b: Context, source: Value, /) -> Value:
    return iterables.DictView(source, name)


for _name in ("keys", "values", "items"):
    primitive(method(_name, dict), samples=[f"tuple({{'a': s, 2: n}}.{_name}())"])(
        partial(_view, _name)
    )

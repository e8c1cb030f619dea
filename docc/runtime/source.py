"""The source text of a function, as it was when docc first saw the function."""

import hashlib
import linecache
import weakref
from collections.abc import Iterator
from types import CodeType, FunctionType

_snapshots: weakref.WeakKeyDictionary[FunctionType, tuple[CodeType, list[str]]]
_snapshots = weakref.WeakKeyDictionary()
#: The lines that came with pickled programs, by the `code_key` of each function.
received: dict[str, list[str]] = {}


def file_lines(function: FunctionType) -> list[str]:
    """The lines of the file or cell that defines a function; none where there is no source."""
    code = function.__code__
    snapshot = _snapshots.get(function)
    if snapshot is None or snapshot[0] is not code:
        linecache.checkcache(code.co_filename)
        lines = received.get(code_key(code)) if received else None
        snapshot = code, lines or linecache.getlines(code.co_filename, function.__globals__)
        _snapshots[function] = snapshot
    return snapshot[1]


def code_objects(code: CodeType) -> Iterator[CodeType]:
    """A code object and all that are nested in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_objects(constant)


def code_key(top: CodeType) -> str:
    """A hash of a function's line and bytecode. Not of its file's name, which cloudpickle drops."""
    digest = hashlib.sha256(str(top.co_firstlineno).encode())
    for code in code_objects(top):
        constants = [
            sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant
            for constant in code.co_consts
            if not isinstance(constant, CodeType)
        ]
        names = code.co_qualname, code.co_names, code.co_varnames
        scope = code.co_freevars, code.co_cellvars, code.co_argcount, code.co_posonlyargcount
        digest.update(ascii((names, scope, constants, code.co_code)).encode())
    return digest.hexdigest()


def own_lines(function: FunctionType) -> list[str]:
    """Those of `file_lines` that its definition spans."""
    first = function.__code__.co_firstlineno
    spans = (span for code in code_objects(function.__code__) for span in code.co_positions())
    last = max([first, *(end for _, end, _, _ in spans if end)])
    return file_lines(function)[first - 1 : last]


def fingerprint(function: FunctionType) -> str:
    """A hash of a function's place, text and bytecode."""
    parts = function.__code__.co_filename, code_key(function.__code__), own_lines(function)
    return hashlib.sha256(ascii(parts).encode()).hexdigest()

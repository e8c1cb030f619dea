"""Finding the syntax tree of a function object."""

import ast
import dis
import functools
import warnings
from types import CodeType, FunctionType

from docc.errors import CompileError, Position
from docc.frontend import limits
from docc.runtime import source
from docc.runtime.signature import is_library

Definition = ast.FunctionDef | ast.Lambda


@functools.lru_cache(maxsize=64)
def _parse(text: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python has reported them once already.
        return ast.parse(text)


@functools.lru_cache(maxsize=64)
def _definitions_by_line(text: str) -> dict[int, list[Definition]]:
    found: dict[int, list[Definition]] = {}
    for node in ast.walk(_parse(text)):
        if isinstance(node, Definition):
            decorators = node.decorator_list if isinstance(node, ast.FunctionDef) else []
            found.setdefault(min(part.lineno for part in (node, *decorators)), []).append(node)
    return found


@functools.lru_cache(maxsize=64)
def _compiled(text: str) -> tuple[CodeType, ...]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        code = compile(_parse(text), "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    return tuple(source.code_objects(code))


def definition_of(function: FunctionType) -> Definition:
    code = function.__code__
    position = Position(code.co_filename, code.co_firstlineno)
    text = "".join(source.file_lines(function))
    if not text:
        raise CompileError(
            f"the source of {code.co_name}() is not available",
            "Define it in a file or a notebook cell, not with exec() or at a bare prompt.",
            position,
        )
    try:
        candidates = [
            node
            for node in _definitions_by_line(text).get(code.co_firstlineno, [])
            if getattr(node, "name", "<lambda>") == code.co_name
        ]
        if excess := any(candidates) and min(map(limits.excess, candidates)):
            hint = "Split it into helpers, and keep tables of numbers in arrays outside it."
            raise CompileError(f"{code.co_name}() {excess}", hint, position)
        current = bool(candidates) and (is_library(function) or _is_current(code, text))
    except SyntaxError:
        current = False
    if not current:
        raise CompileError(
            f"the source of {code.co_name}() is not that of a plain function as it was imported",
            "If the file has changed since, reload its module. `async def` is not supported.",
            position,
        )
    return max(candidates, key=lambda node: _fit(node, code))


def _fit(node: Definition, code: CodeType) -> tuple[int, int]:
    """Among lambdas on one line, the right one is the innermost that holds all the code."""
    start, end = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
    spans = [span for span in code.co_positions() if span[3]]
    inside = sum(start <= (s[0] or 0, s[2] or 0) and (s[1] or 0, s[3] or 0) <= end for s in spans)
    return inside, node.col_offset


def _is_current(code: CodeType, text: str) -> bool:
    if any("@py" in name for name in code.co_names):
        return True  # pytest has rewritten its assertions, so the bytecode cannot be compared.
    wanted = _meaning(code)
    return any(
        other.co_firstlineno == code.co_firstlineno and _meaning(other) == wanted
        for other in _compiled(text)
    )


def _meaning(code: CodeType) -> list[str]:
    """The operands of the bytecode. Its opcodes depend on the code around the function."""
    return [
        repr(sorted(map(repr, step.argval)) if isinstance(step.argval, frozenset) else step.argval)
        for part in source.code_objects(code)
        for step in dis.get_instructions(part)
        if step.opname.startswith(("LOAD", "STORE", "BINARY", "COMPARE", "UNARY", "RETURN"))
        and not isinstance(step.argval, CodeType)
    ]

"""Finding the syntax tree of a function object."""

import ast
import bisect
import dis
import functools
import inspect
import warnings
from types import CodeType, FunctionType

from docc.errors import CompileError, Position
from docc.frontend import limits
from docc.frontend.rewriting import simplified
from docc.runtime import source
from docc.runtime.reflection import is_library

Definition = ast.FunctionDef | ast.Lambda
#: A method of an imported module is called in another way when a notebook compiles it alone.
_INCIDENTAL = {"PUSH_NULL", "EXTENDED_ARG", "NOP"}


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

    def candidates_at(line: int) -> list[Definition]:
        nodes = _definitions_by_line(text).get(line, [])
        found = [node for node in nodes if getattr(node, "name", "<lambda>") == code.co_name]
        if excess := any(found) and min(map(limits.excess, found)):
            hint = "Split it into helpers, and keep tables of numbers in arrays outside it."
            raise CompileError(f"{code.co_name}() {excess}", hint, position)
        return found

    try:
        candidates = candidates_at(code.co_firstlineno)  # first, as it refuses excess quickly
        current = code if is_library(function) else _counterpart(code, text)
        if current and current.co_firstlineno != code.co_firstlineno:
            candidates = candidates_at(current.co_firstlineno)
    except SyntaxError:
        current, candidates = None, []
    if not (current and candidates):
        raise CompileError(
            f"the source of {code.co_name}() is not that of a plain function as it was imported",
            "If the file has changed since, reload its module. `async def` is not supported.",
            position,
        )
    found: Definition = simplified(max(candidates, key=lambda node: _fit(node, current)))
    return found


def _fit(node: Definition, code: CodeType) -> tuple[int, int]:
    """Among lambdas on one line, the right one is the innermost that holds all the code."""
    start, end = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
    spans = [span for span in code.co_positions() if span[3]]
    inside = sum(start <= (s[0] or 0, s[2] or 0) and (s[1] or 0, s[3] or 0) <= end for s in spans)
    return inside, node.col_offset


def _counterpart(code: CodeType, text: str) -> CodeType | None:
    """The same function in the file's text, which may have been edited since the import."""
    if any("@py" in name for name in code.co_names):
        return code  # pytest has rewritten its assertions, so the bytecode cannot be compared.

    def distance(other: CodeType) -> tuple[int, bool]:
        lines = abs(other.co_firstlineno - code.co_firstlineno)
        return lines, not lines and set(other.co_positions()) != set(code.co_positions())

    wanted = _meaning(code)
    namesakes = sorted((c for c in _compiled(text) if c.co_name == code.co_name), key=distance)
    return next((other for other in namesakes if _meaning(other) == wanted), None)


def _meaning(code: CodeType) -> list[object]:
    """The bytecode, without its positions and without what the code around it decides."""
    meaning: list[object] = []
    for part in source.code_objects(code):
        stars = part.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
        counts = part.co_posonlyargcount, part.co_argcount, part.co_kwonlyargcount
        meaning.append((part.co_varnames, counts, stars))
        steps = [step for step in dis.get_instructions(part) if step.opname not in _INCIDENTAL]
        offsets = [step.offset for step in steps]
        for step in steps:
            operand = part.co_consts[step.arg or 0] if step.opcode in dis.hasconst else step.argval
            if step.opcode in dis.hasjrel:
                operand = bisect.bisect_left(offsets, operand)
            elif isinstance(operand, frozenset):
                operand = sorted(map(repr, operand))
            name = step.opname.replace("LOAD_METHOD", "LOAD_ATTR").replace("_BORROW", "")
            meaning.append((name, None if isinstance(operand, CodeType) else repr(operand)))
    return meaning

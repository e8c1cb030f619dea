"""How much source the frontend takes. `docs/semantics.md` states these limits."""

import ast
import functools

from docc.errors import CompileError

#: Of one function's syntax tree. Each `elif`, and each operator of a chain, is one level.
MAX_NODES = 50_000
MAX_NESTING = 1000
#: The statements and expressions met in all, with helpers inlined and loops unrolled.
MAX_STEPS = 100_000
MAX_INLINING_DEPTH = 64


@functools.lru_cache(maxsize=512)
def excess(definition: ast.AST) -> str:
    """How a function passes a limit, or nothing."""
    level, count = [definition], 0
    for _ in range(MAX_NESTING):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
        count += len(level)
        if count > MAX_NODES:
            return f"has more than {MAX_NODES:,} syntax nodes"
        if not level:
            return ""
    return f"is nested more than {MAX_NESTING:,} deep"


def too_many_steps() -> CompileError:
    return CompileError(
        f"the function has more than {MAX_STEPS:,} statements and expressions once its helpers "
        "are inlined and its loops unrolled",
        "Call a repeated helper from a loop, or compile the parts as programs of their own.",
    )

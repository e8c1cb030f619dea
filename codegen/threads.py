"""How a map on threads is printed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from docc.codegen import polls, probes
from docc.sdfg import nodes as n

if TYPE_CHECKING:
    from docc.codegen.statements import Statements
    from docc.codegen.unit import Function


def write(out: Statements, node: n.Map) -> None:
    """The map is a function of its own, so that a small call skips OpenMP altogether."""
    assert node.threads
    out.unit.headers.add("threads")
    function = out.unit.outline(node)
    levels = [node, node.body[-1]] if node.threads.either_level else [node]
    ends = [
        out.cpp(e) for loop in levels if isinstance(loop, n.Loop) for e in (loop.start, loop.stop)
    ]
    with out.braces(f"if ({out.cpp(node.threads.worthwhile)})"):
        if node.threads.uneven:
            out.line(f"docc::Queue queue({', '.join(ends)});")
        if function.throws:
            out.line("docc::Failure failure;")
        probes.before_threads(out)
        with polls.parallel_region(out, node):
            with out.braces("try" * function.throws):
                probes.on_each_thread(out)
                _own_part(out, node.threads, function, ", ".join(ends))
            if function.throws:
                out.lines[-1] += " catch (...) { failure.note(); }"
        if function.throws:
            out.line("failure.raise_if_any();")
    out.lines.pop()
    with out.braces("} else"):
        out.line(f"{function.call(*ends)};")


def _own_part(out: Statements, threads: n.Threads, function: Function, ends: str) -> None:
    if threads.uneven:
        call = function.call("begin", "end")
        out.line(f"for (int64_t begin, end; queue.take(begin, end);) {call};")
        return
    kind = "NestShare" if threads.either_level else "Share"
    shares = ["share.outer", "share.inner"] if threads.either_level else ["share"]
    out.line(f"const docc::{kind} share({ends});")
    out.line(
        f"{function.call(*(f'{share}.{end}' for share in shares for end in ('begin', 'end')))};"
    )

"""How the stores that `docc.passes.schedule.streams` has chosen are printed."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from docc.codegen.spelling import type_name
from docc.sdfg import nodes as n
from docc.sdfg import ops
from docc.sdfg.expr import FALSE, Load

if TYPE_CHECKING:
    from docc.codegen.statements import Statements

STREAM, BUFFER, STREAMING = "docc_stream", "docc_buffer", "docc_streaming"


def _store(node: n.Map) -> n.Assign:
    store = node.body[-1]
    assert isinstance(store, n.Assign)
    return store


def decide(out: Statements, node: n.Map) -> None:
    """At the start of the function that runs a threaded map from `begin` to `end`."""
    if node.streams is not FALSE:
        share = f"(end - begin) * {_store(node).target.type.size}"
        out.line(f"const docc::Streaming {STREAMING}({out.cpp(node.streams)}, {share});")


@contextmanager
def parts(out: Statements, node: n.Loop, start: str, stop: str) -> Iterator[tuple[str, str]]:
    """Gives the bounds for the loop itself, whose last statement then stores into a part."""
    if not isinstance(node, n.Map) or node.streams is FALSE:
        yield start, stop
        return
    store = _store(node)
    origin = ops.substitute(store.target, {node.index: ops.number(0, node.index.type)})
    assert isinstance(origin, Load)
    kind, row = f"docc::Stream<{type_name(origin.type)}>", f"{out.cpp.address(origin)} + ({start})"
    out.unit.headers.add("streams")
    out.places[store] = f"{STREAM}.place[{out.cpp(node.index)} - {STREAM}.begin]"
    with out.braces(""):
        out.line(f"{kind}::Buffer {BUFFER};")
        out.line(f"{kind} {STREAM}({row}, {start}, {stop}, {BUFFER}, {STREAMING}.is_on);")
        with out.braces("do"):
            yield f"{STREAM}.begin", f"{STREAM}.end"
        out.lines[-1] += f" while ({STREAM}.next());"
